//! What is going to happen, in order of time and then of entry.

use std::collections::BTreeMap;

use bellows_core::Time;
use bellows_core::model::{ObjectId, ObjectKey, Str};

use crate::scenario::Name;

/// An event may outlive its subject, so each handler checks that it still applies.
pub(super) enum Event {
    /// The machine's boot, GPU delay or pause between drain attempts is over.
    Machine(ObjectId),
    /// The node has been unready for as long as pods tolerate it.
    UnreadyTooLong(Str),
    PodReady(ObjectKey, u64),
    PodStops(ObjectKey, u64),
    PodFinishes(ObjectKey, u64),
    /// The next change of the load with this index.
    Load(usize),
    /// A proportional autoscaler may have a write due.
    Proportional,
    HpaSync,
    CronJob(Name),
    /// The notice of a machine's interruption is over.
    Reclaimed(ObjectId),
}

#[derive(Default)]
pub(super) struct EventQueue {
    events: BTreeMap<(Time, u64), Event>,
    entered: u64,
}

impl EventQueue {
    pub fn add(&mut self, at: Time, event: Event) {
        self.entered += 1;
        self.events.insert((at, self.entered), event);
    }

    pub fn next_time(&self) -> Option<Time> {
        self.events.first_key_value().map(|((at, _), _)| *at)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<Event> {
        self.events.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
