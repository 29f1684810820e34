//! The part of the memory that survives a restart. This is a stored format: later versions must go on reading it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::journal::Journal;
use super::{Delays, Dispute, GroupMemory, Memory};
use crate::Time;
use crate::model::{ObjectId, ObjectKey, Str};

pub const VERSION: u32 = 1;
/// Where it is kept, unless a flag names another ConfigMap.
pub const STATUS_CONFIG_MAP: &str = "cluster-autoscaler-status";
pub const MEMORY_KEY: &str = "memory.json";

/// After a longer gap a node may have been needed unseen, so its timer starts again.
const LONGEST_GAP: Duration = Duration::from_secs(10 * 60);
/// These keep the state far under the size of a ConfigMap. What is left out may cost a node after a restart.
const MOST_PODS: usize = 200;
const MOST_DEVICES: usize = 256;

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
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    disputes: BTreeMap<Str, Dispute>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    unmovable: BTreeMap<Str, ObjectKey>,
}

impl Memory {
    pub fn save(&self, now: Time) -> Saved {
        let mut groups: Vec<_> = self.groups.iter().map(|(id, group)| (id.clone(), group.clone())).collect();
        let mut room = MOST_DEVICES;
        for learned in groups.iter_mut().filter_map(|(_, group)| group.learned.as_mut()) {
            match room.checked_sub(learned.device_list.len()) {
                Some(left) => room = left,
                None => learned.device_list.clear(),
            }
        }
        let disputes = self.disputes.iter().filter(|(_, dispute)| dispute.believed.is_some()).take(MOST_PODS);
        Saved {
            version: VERSION,
            at: now,
            delays: self.delays,
            unneeded: self.unneeded.clone(),
            groups,
            drains: self.drains.clone(),
            journal: self.journal.clone(),
            disputes: disputes.map(|(uid, dispute)| (uid.clone(), dispute.clone())).collect(),
            unmovable: self.unmovable.iter().take(MOST_PODS).map(|(uid, key)| (uid.clone(), key.clone())).collect(),
        }
    }

    pub fn resume(saved: Saved, now: Time) -> Memory {
        let Saved { version: _, at, delays, mut unneeded, groups, drains, journal, disputes, unmovable } = saved;
        if now.since(at) > LONGEST_GAP {
            unneeded.clear();
        }
        Memory {
            groups: groups.into_iter().collect(),
            delays,
            unneeded,
            drains,
            journal,
            disputes,
            unmovable,
            ..Memory::default()
        }
    }
}
