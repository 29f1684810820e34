//! The cluster at chosen moments of a run, for `top` and `history`.

use std::time::Duration;

use bellows_core::{Config, Memory, Snapshot, Time};

use super::World;

pub struct Frame {
    pub snapshot: Snapshot,
    pub config: Config,
    /// With the whole journal.
    pub memory: Memory,
    pub now: Time,
    /// Since the start of the run.
    pub elapsed: Duration,
    /// The name of the latest step.
    pub step: String,
    pub warnings: Vec<String>,
}

/// `show` gives the time since the start of the next frame that it wants, or `None` to end the run.
pub(super) struct Frames<'a> {
    pub next: Duration,
    pub show: &'a mut dyn FnMut(Frame) -> Option<Duration>,
}

#[derive(Debug)]
pub(super) struct Stopped;

impl std::fmt::Display for Stopped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the run was stopped")
    }
}

impl World {
    pub(super) fn frame(&self, step: &str) -> Frame {
        Frame {
            snapshot: self.snapshot.clone(),
            config: self.settings.config.clone(),
            memory: self.autoscaler.memory.clone(),
            now: self.now,
            elapsed: self.now.since(self.origin),
            step: step.into(),
            warnings: self.all_warnings(),
        }
    }
}
