//! The part of the memory that survives a restart. This is a stored format: later versions must go on reading it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::evictions::Evictions;
use super::journal::{Entry, Journal, Open};
use super::load::LoadHistory;
use super::start_first::StartFirst;
use super::{Delays, Dispute, Disruption, GroupMemory, Memory, Phase, Target};
use crate::Time;
use crate::action::RemovalReason;
use crate::model::{ObjectId, ObjectKey, Str};
use crate::plan::is_timer_only;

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
    /// The proposals for single nodes, by uid, of which thousands have to fit.
    unneeded: BTreeMap<Str, Time>,
    /// All other disruptions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    disruptions: Vec<Disruption>,
    #[serde(default, skip_serializing_if = "Evictions::is_empty")]
    evictions: Evictions,
    groups: Vec<(ObjectId, GroupMemory)>,
    #[serde(default)]
    drains: Vec<(Time, u32)>,
    /// The latest entries. The history holds those before them.
    pub journal: VecDeque<Entry>,
    #[serde(default, rename = "openEntries")]
    open_entries: Open,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    disputes: BTreeMap<Str, Dispute>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    unmovable: BTreeMap<Str, ObjectKey>,
    #[serde(default, skip_serializing_if = "LoadHistory::is_empty")]
    load: LoadHistory,
    #[serde(default, rename = "derivationForbiddenAt", skip_serializing_if = "Option::is_none")]
    derivation_forbidden_at: Option<Time>,
    #[serde(default, rename = "startFirst", skip_serializing_if = "StartFirst::is_empty")]
    start_first: StartFirst,
}

impl Memory {
    pub fn save(&self, now: Time) -> Saved {
        let known = self.groups.iter().filter(|(_, group)| **group != GroupMemory::default());
        let mut groups: Vec<_> = known.map(|(id, group)| (id.clone(), group.clone())).collect();
        let mut room = MOST_DEVICES;
        for learned in groups.iter_mut().filter_map(|(_, group)| group.learned.as_mut()) {
            match room.checked_sub(learned.device_list.len()) {
                Some(left) => room = left,
                None => learned.device_list.clear(),
            }
        }
        let disputes = self.disputes.iter().filter(|(_, dispute)| dispute.believed.is_some()).take(MOST_PODS);
        let (timers, others): (Vec<_>, Vec<_>) =
            self.disruptions.iter().partition(|disruption| is_timer_only(disruption));
        let unneeded =
            timers.into_iter().flat_map(|timer| timer.nodes.iter().map(|node| (node.uid.clone(), timer.since)));
        Saved {
            version: VERSION,
            at: now,
            delays: self.delays,
            unneeded: unneeded.collect(),
            disruptions: others.into_iter().cloned().collect(),
            evictions: self.evictions.to_save(),
            groups,
            drains: self.drains.clone(),
            journal: self.journal.entries.clone(),
            open_entries: self.journal.open.clone(),
            disputes: disputes.map(|(uid, dispute)| (uid.clone(), dispute.clone())).collect(),
            unmovable: self.unmovable.iter().take(MOST_PODS).map(|(uid, key)| (uid.clone(), key.clone())).collect(),
            load: self.load.clone(),
            derivation_forbidden_at: self.derivation_forbidden_at,
            start_first: self.start_first.clone(),
        }
    }

    pub fn resume(saved: Saved, now: Time) -> Memory {
        let Saved {
            version: _,
            at,
            delays,
            unneeded,
            mut disruptions,
            evictions,
            groups,
            drains,
            journal,
            open_entries,
            disputes,
            unmovable,
            load,
            derivation_forbidden_at,
            start_first,
        } = saved;
        for disruption in &mut disruptions {
            disruption.is_resumed = disruption.has_started();
            // No removal is given up for the time in which nobody could carry it on.
            if !matches!(disruption.phase, Phase::Done(_)) {
                disruption.deadline = disruption.deadline.map(|deadline| deadline + now.since(at));
            }
        }
        // The next pass finds each node's own reason.
        disruptions.extend(unneeded.into_iter().map(|(uid, since)| {
            Disruption::propose(RemovalReason::Empty, vec![Target { uid, ..Target::default() }], Vec::new(), since)
        }));
        if now.since(at) > LONGEST_GAP {
            disruptions.retain(|disruption| disruption.phase != Phase::Proposed);
        }
        Memory {
            groups: groups.into_iter().collect(),
            delays,
            disruptions,
            evictions,
            drains,
            journal: Journal::resume(journal, open_entries),
            disputes,
            unmovable,
            load,
            derivation_forbidden_at,
            start_first,
            ..Memory::default()
        }
    }
}
