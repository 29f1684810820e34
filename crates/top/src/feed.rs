//! How the view learns of the cluster, from a thread that reads it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use anyhow::{Result, anyhow};
use bellows_explain::Case;

const FASTEST: u32 = 3840;

pub enum Update {
    /// With a few words on where a scenario stands.
    Cluster(Box<Case>, String),
    /// The last cluster is still current.
    Confirmed,
    /// Why it may not be.
    Trouble(String),
}

/// How a scenario is played, which the keys change.
pub struct Playback {
    /// Simulated seconds in a real one.
    speed: AtomicU32,
    is_paused: AtomicBool,
}

pub struct Feed {
    pub(crate) updates: Receiver<Update>,
    reader: Option<JoinHandle<Result<()>>>,
    pub(crate) is_live: bool,
    pub(crate) playback: Option<Arc<Playback>>,
}

impl Playback {
    pub fn new(speed: u32) -> Arc<Playback> {
        Arc::new(Playback { speed: speed.clamp(1, FASTEST).into(), is_paused: false.into() })
    }

    pub fn speed(&self) -> u32 {
        self.speed.load(Relaxed)
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused.load(Relaxed)
    }

    pub(crate) fn set_speed(&self, speed: u32) {
        self.speed.store(speed.clamp(1, FASTEST), Relaxed);
    }

    pub(crate) fn toggle_pause(&self) {
        self.is_paused.fetch_xor(true, Relaxed);
    }
}

impl Feed {
    /// `read` runs on a thread of its own, and should return once it cannot send.
    fn start(read: impl FnOnce(SyncSender<Update>) -> Result<()> + Send + 'static) -> Feed {
        // Each update holds a copy of the cluster, so none may pile up.
        let (sender, updates) = sync_channel(1);
        Feed { updates, reader: Some(std::thread::spawn(|| read(sender))), is_live: false, playback: None }
    }

    pub fn live(read: impl FnOnce(SyncSender<Update>) -> Result<()> + Send + 'static) -> Feed {
        Feed { is_live: true, ..Feed::start(read) }
    }

    pub fn played(
        playback: Arc<Playback>,
        read: impl FnOnce(SyncSender<Update>) -> Result<()> + Send + 'static,
    ) -> Feed {
        Feed { playback: Some(playback), ..Feed::start(read) }
    }

    pub fn still(case: Case) -> Feed {
        Feed::start(|updates| {
            // The view may be gone already.
            let _ = updates.send(Update::Cluster(case.into(), String::new()));
            Ok(())
        })
    }

    /// Fails if the reader has.
    pub(crate) fn check(&mut self) -> Result<()> {
        let ended = self.reader.take_if(|reader| reader.is_finished());
        ended.map_or(Ok(()), |reader| reader.join().unwrap_or_else(|_| Err(anyhow!("reading the cluster has failed"))))
    }
}
