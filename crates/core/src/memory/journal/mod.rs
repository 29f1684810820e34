//! What was decided and what came of it, for `history` and `explain` to tell later. No decision reads it.
//!
//! A pass notes the facts behind each action, and the entry is made once the action has succeeded.

mod entry;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

pub use entry::*;
use serde::{Deserialize, Serialize};

use crate::Time;
use crate::action::{Action, Purpose, RemovalReason};
use crate::model::{Bounds, ObjectId, ObjectKey, Str};
use crate::report::NodeType;

/// What a simulation keeps. A controller takes the older entries out long before.
const CAPACITY: usize = 50_000;
const SAMPLE: usize = 3;
/// As many entries as a controller keeps at most.
const RECENT: usize = 50;
const MOST_CHANGES: usize = 20;
/// So that nodes which hover at the threshold do not push the scale-ups and removals out of the history.
const WAITS_PER_HOUR: u32 = 30;
/// A rollback that is written again within this time is the same one.
const SAME_ROLLBACK: Duration = Duration::from_secs(2 * 60);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Journal {
    pub(super) entries: VecDeque<Entry>,
    pub(crate) open: Open,
    /// How many of the last entries [`Journal::take_new`] has yet to give.
    new: usize,
    /// By group: the workloads and options of a scale-up that is being written.
    pub(crate) orders: BTreeMap<ObjectId, (Vec<WorkloadPods>, Vec<GroupsReason>)>,
    /// By uid: the pods that are being evicted.
    pub(crate) evicting: BTreeMap<Str, WorkloadPods>,
}

/// What later entries follow from. It is saved, so that a restart neither repeats an entry nor leaves one out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Open {
    /// Nodes that are older than this have had their entry. So have the `joined` ones.
    pub joined_before: Option<Time>,
    pub joined: BTreeSet<Str>,
    /// The nodes that are being deleted.
    pub deleting: BTreeSet<Str>,
    /// By node.
    pub removals: BTreeMap<Str, OpenRemoval>,
    /// By group: the replacements of outdated nodes that no removal has been charged for. One may serve for several.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub replacements: BTreeMap<Str, usize>,
    pub waits: Vec<OpenWait>,
    pub bounds: Option<Vec<(ObjectId, Bounds)>>,
    settings: Option<BTreeMap<Str, Str>>,
    /// When the hour began, and how many waits it has had.
    waits_since: (Time, u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OpenRemoval {
    pub group: Option<ObjectId>,
    pub machine: Str,
    pub cause: RemovalReason,
    pub node_type: NodeType,
    pub drain: Drain,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenWait {
    /// With the name of one of its pods.
    pub workload: WorkloadPods,
    /// A hash of the kinds of refusal.
    pub cause: u32,
    pub since: Time,
}

impl Journal {
    pub(super) fn resume(entries: VecDeque<Entry>, open: Open) -> Self {
        Journal { entries, open, ..Journal::default() }
    }

    /// Oldest first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> + ExactSizeIterator {
        self.entries.iter()
    }

    /// The entries since the last call.
    pub fn take_new(&mut self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().skip(self.entries.len().saturating_sub(std::mem::take(&mut self.new)))
    }

    /// Removes all but the latest entries, and returns them.
    pub fn take_older(&mut self, keep: usize) -> Vec<Entry> {
        self.entries.drain(..self.entries.len().saturating_sub(keep)).collect()
    }

    /// Takes the settings in force, each under the name that a user gives it.
    pub fn note_settings(&mut self, settings: &BTreeMap<Str, Str>, now: Time) {
        if self.open.settings.as_ref() != Some(settings)
            && let Some(before) = self.open.settings.replace(settings.clone())
        {
            self.add_changes(&before, settings, now);
        }
    }

    pub(crate) fn add_changes(&mut self, before: &BTreeMap<Str, Str>, after: &BTreeMap<Str, Str>, now: Time) {
        let change = |name: &Str| SettingChange {
            name: name.clone(),
            from: before.get(name).cloned(),
            to: after.get(name).cloned(),
        };
        let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let changes: Vec<_> = names.into_iter().map(change).filter(|change| change.from != change.to).collect();
        for changes in changes.chunks(MOST_CHANGES) {
            self.add(Entry::new(now, None, Decision::SettingsChanged { changes: changes.to_vec() }));
        }
    }

    pub(crate) fn add(&mut self, entry: Entry) {
        if self.entries.len() >= CAPACITY {
            self.entries.pop_front();
        }
        self.entries.push_back(entry);
        self.new += 1;
    }

    /// Whether one more wait that ends in no action may have an entry. If so, it is counted.
    pub(crate) fn admits_wait(&mut self, now: Time) -> bool {
        let (since, count) = &mut self.open.waits_since;
        if now < *since || now.since(*since) >= Duration::from_hours(1) {
            (*since, *count) = (now, 0);
        }
        *count = count.saturating_add(1).min(WAITS_PER_HOUR + 1);
        *count <= WAITS_PER_HOUR
    }

    pub(crate) fn add_removal(&mut self, node: Str, removal: OpenRemoval, at: Time) {
        let OpenRemoval { group, machine, cause, node_type, drain } = removal;
        if cause.is_rotation() {
            self.open.replacements.retain(|group, left| {
                *left = left.saturating_sub(drain.replacements.iter().filter(|used| *used == group).count());
                *left > 0
            });
        }
        let decision = Decision::Removed { machine, node: Some(node), cause, drain: Some(drain.into()) };
        self.add(Entry { at, group, decision, node_type: Some(node_type) });
    }

    /// Takes in an action that has succeeded.
    pub(super) fn record(&mut self, action: &Action, at: Time) {
        if let Action::Unmark { machine, .. } | Action::Release { machine: Some(machine), .. } = action {
            self.take_back_removal(&machine.key.name);
        }
        match action {
            Action::Grow { resize, purpose, template } => {
                let decision = self.scale_up(&resize.group, resize.from, resize.to, purpose);
                if matches!(decision, Decision::GrewToReplace { cause: Some(_), .. }) {
                    let left = self.open.replacements.entry(resize.group.key.name.clone()).or_default();
                    *left = left.saturating_add(resize.to.saturating_sub(resize.from) as usize);
                }
                let node_type = Some(NodeType::of(template));
                self.add(Entry { at, group: Some(resize.group.clone()), decision, node_type });
            }
            Action::Shrink { resize, machines } => {
                for gone in machines.iter().take(resize.from.saturating_sub(resize.to) as usize) {
                    let (machine, cause) = (gone.machine.key.name.clone(), gone.cause);
                    let node = gone.node.as_ref().map(|node| node.key.name.clone());
                    match node.as_ref().and_then(|node| self.open.removals.remove_entry(node)) {
                        Some((node, removal)) => self.add_removal(node, OpenRemoval { cause, ..removal }, at),
                        // The node went before the answer came.
                        None if self.since_removal(&machine).is_some() => {}
                        None => {
                            let decision = Decision::Removed { machine, node, cause, drain: None };
                            self.add(Entry::new(at, Some(resize.group.clone()), decision));
                        }
                    }
                }
            }
            Action::Evict { pod, node, .. } => {
                if let Some((pod, removal)) = self.evicting.remove(&pod.uid).zip(self.open.removals.get_mut(node)) {
                    removal.drain.evictions += 1;
                    pod.add_to(&mut removal.drain.evicted);
                }
            }
            Action::Release { node, why, group, .. } if !self.was_just_kept(&node.key.name, at) => {
                let drain = self.open.removals.remove(&node.key.name).map(|removal| Box::new(removal.drain));
                let decision = Decision::Kept { node: node.key.name.clone(), since: None, why: shortened(why), drain };
                self.add(Entry::new(at, group.clone(), decision));
            }
            _ => {}
        }
    }

    /// How many entries follow the machine's removal, if that is recent.
    fn since_removal(&self, name: &Str) -> Option<usize> {
        let is_it = |entry: &Entry| matches!(&entry.decision, Decision::Removed { machine, .. } if machine == name);
        self.entries.iter().rev().take(RECENT).position(is_it)
    }

    /// A machine outlives our resize if somebody raises the replicas again before its set has deleted it.
    fn take_back_removal(&mut self, machine: &Str) {
        let Some(later) = self.since_removal(machine) else { return };
        self.new -= usize::from(later < self.new);
        if let Some(Entry { group, decision, node_type: Some(node_type), .. }) =
            self.entries.remove(self.entries.len() - 1 - later)
            && let Decision::Removed { machine, node: Some(node), cause, drain: Some(drain) } = decision
        {
            self.open.removals.insert(node, OpenRemoval { group, machine, cause, node_type, drain: *drain });
        }
    }

    fn was_just_kept(&self, name: &Str, now: Time) -> bool {
        let mut latest = self.entries.iter().rev().take_while(|entry| now.since(entry.at) < SAME_ROLLBACK);
        !self.open.removals.contains_key(name)
            && latest.any(|entry| matches!(&entry.decision, Decision::Kept { node, since: None, .. } if node == name))
    }

    fn scale_up(&mut self, group: &ObjectId, from: u32, to: u32, purpose: &Purpose) -> Decision {
        match purpose {
            Purpose::Pods { pods, choice } => {
                let sample: Vec<ObjectKey> = pods.iter().take(SAMPLE).map(|pod| pod.key.clone()).collect();
                let (workloads, options) = self.orders.remove(group).unwrap_or_default();
                Decision::GrewForPods { from, to, pods: pods.len(), sample, choice: choice.clone(), workloads, options }
            }
            Purpose::Minimum => Decision::GrewToMinimum { from, to },
            Purpose::Headroom => Decision::GrewForHeadroom { from, to },
            Purpose::Replacement { nodes, cause } => {
                let sample = nodes.iter().take(SAMPLE).cloned().collect();
                Decision::GrewToReplace { from, to, sample, cause: cause.is_rotation().then_some(*cause) }
            }
            Purpose::Request { request } => Decision::GrewForRequest { from, to, request: request.clone() },
        }
    }
}
