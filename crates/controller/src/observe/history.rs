//! Logs each new entry of the journal, and moves the older ones into the compressed history.

use std::sync::Arc;

use bellows_client::{Registry, log};
use bellows_core::Time;
use bellows_core::memory::journal::Journal;
use bellows_ingest::history::Archive;
use bellows_ingest::settings::describe;

use super::series::{HISTORY_BYTES, HISTORY_START};

/// The saved state keeps at least this many entries as plain JSON, and at most twice as many.
const LATEST: usize = 25;

pub(crate) struct History {
    pub archive: Archive,
    arguments: Vec<String>,
    /// The policy as the journal last saw it.
    policy: Option<Arc<str>>,
}

impl History {
    pub fn new(archive: Archive, arguments: Vec<String>) -> Self {
        History { archive, arguments, policy: None }
    }

    pub fn keep(&mut self, journal: &mut Journal, policy: &Arc<str>, now: Time, registry: &Registry) {
        if self.policy.as_ref().is_none_or(|known| !Arc::ptr_eq(known, policy)) {
            journal.note_settings(&describe(&self.arguments, policy), now);
            self.policy = Some(policy.clone());
        }
        History::log(journal);
        if journal.entries().len() > 2 * LATEST {
            self.archive.append(journal.take_older(LATEST), now);
        }
        let oldest = self.archive.oldest().or(journal.entries().next().map(|entry| entry.at));
        registry.set(HISTORY_START, &[], oldest.unwrap_or(now).unix_seconds() as f64);
        registry.set(HISTORY_BYTES, &[], self.archive.bytes() as f64);
    }

    pub fn log(journal: &mut Journal) {
        for entry in journal.take_new() {
            log::info!(0, "History: {}", serde_json::to_string(entry).expect("an entry is plain data"));
        }
    }
}
