//! The part of the memory that survives a restart. This is a stored format: later versions must go on reading it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::journal::Journal;
use super::{Delays, GroupMemory, Memory};
use crate::Time;
use crate::model::{ObjectId, Str};

pub const VERSION: u32 = 1;
/// Where it is kept, unless a flag names another ConfigMap.
pub const STATUS_CONFIG_MAP: &str = "cluster-autoscaler-status";
pub const MEMORY_KEY: &str = "memory.json";

/// After a longer gap a node may have been needed unseen, so its timer starts again.
const LONGEST_GAP: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub version: u32,
    pub at: Time,
    delays: Delays,
    unneeded: BTreeMap<Str, Time>,
    groups: Vec<(ObjectId, GroupMemory)>,
    #[serde(default)]
    drains: Vec<(Time, u32)>,
    journal: Journal,
}

impl Memory {
    pub fn save(&self, now: Time) -> Saved {
        Saved {
            version: VERSION,
            at: now,
            delays: self.delays,
            unneeded: self.unneeded.clone(),
            groups: self.groups.iter().map(|(id, group)| (id.clone(), group.clone())).collect(),
            drains: self.drains.clone(),
            journal: self.journal.clone(),
        }
    }

    pub fn resume(saved: Saved, now: Time) -> Memory {
        let Saved { version: _, at, delays, mut unneeded, groups, drains, journal } = saved;
        if now.since(at) > LONGEST_GAP {
            unneeded.clear();
        }
        Memory { groups: groups.into_iter().collect(), delays, unneeded, drains, journal, ..Memory::default() }
    }
}
