//! The latest evictions, which pace a drain and keep the same pod from being moved again and again.
//!
//! Nothing links a pod to the one that it replaces, so a pod that its workload made just after an eviction is taken
//! for the successor. That errs toward leaving pods alone. A pod that is detached first counts as evicted from then on.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::model::{ObjectKey, Pod, Str};

const REMEMBERED: usize = 2000;
/// This keeps the saved state far under the size of a ConfigMap.
const SAVED: usize = 200;
/// How long after a pod's end its successor is made, as a rule. Creation times are also cut to the second.
const SUCCESSION: Duration = Duration::from_secs(2);
/// How much longer a busy controller may take.
const LATE_SUCCESSION: Duration = Duration::from_secs(2 * 60);
/// The longest that a StatefulSet's pod is expected to take to stop.
const LONGEST_STOP: Duration = Duration::from_secs(60 * 60);

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Evictions(VecDeque<Eviction>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Eviction {
    pub pod: ObjectKey,
    pub uid: Str,
    /// The uid of the pod's node.
    pub node: Str,
    /// The name of its Deployment or other top owner.
    workload: Option<Str>,
    /// How many pods of the workload were Ready, where the drain waits for that.
    pub ready_before: u32,
    pub at: Time,
    /// When its successor should have been made.
    until: Time,
    counts: Counts,
    #[serde(skip)]
    is_retried: bool,
}

/// How often a pod's predecessors have been evicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Counts {
    pub consolidated: u8,
    /// By drains that were then rolled back for lack of room.
    pub in_vain: u8,
}

impl Eviction {
    pub fn is_of_workload(&self, pod: &Pod) -> bool {
        self.pod.namespace == pod.key.namespace
            && pod.top_owner().is_some_and(|(_, name)| self.workload.as_deref() == Some(name))
    }

    pub fn may_have_caused(&self, pod: &Pod) -> bool {
        self.precedes(pod, LATE_SUCCESSION)
    }

    fn precedes(&self, pod: &Pod, delay: Duration) -> bool {
        self.at < pod.created + SUCCESSION
            && pod.created <= self.until + delay
            && self.uid != pod.uid
            && self.is_of_workload(pod)
    }
}

impl Evictions {
    /// Notes an eviction that is being asked for. One that is asked for again is noted once.
    pub fn note(&mut self, pod: &Pod, node: &Str, ready_before: u32, is_consolidation: bool, now: Time) {
        if let Some(known) = self.0.iter_mut().rfind(|eviction| {
            eviction.uid == pod.uid && eviction.node == *node && now.since(eviction.at) < LATE_SUCCESSION
        }) {
            known.is_retried = true;
            return;
        }
        let owner = pod.top_owner();
        let is_stateful = owner.is_some_and(|(kind, _)| kind == "StatefulSet");
        let stop_time = Duration::from_secs(if is_stateful { pod.attributes.grace_seconds.into() } else { 0 });
        let mut counts = self.counts_of(pod);
        counts.consolidated = counts.consolidated.saturating_add(is_consolidation.into());
        self.0.push_back(Eviction {
            pod: pod.key.clone(),
            uid: pod.uid.clone(),
            node: node.clone(),
            workload: owner.map(|(_, name)| name.into()),
            ready_before,
            at: now,
            until: now + stop_time.min(LONGEST_STOP) + SUCCESSION,
            counts,
            is_retried: false,
        });
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED));
    }

    /// For a request that was refused. An earlier request for the same pod may still have been carried out.
    pub fn note_not_made(&mut self, pod_uid: &Str) {
        if let Some(at) =
            self.0.iter().rposition(|eviction| eviction.uid == *pod_uid).filter(|&at| !self.0[at].is_retried)
        {
            self.0.remove(at);
        }
    }

    /// For a pod that was detached, and stays after all.
    pub fn forget(&mut self, pod_uid: &Str) {
        self.0.retain(|eviction| eviction.uid != *pod_uid);
    }

    pub fn node_of(&self, pod_uid: &Str) -> Option<&Str> {
        self.0.iter().rfind(|eviction| eviction.uid == *pod_uid).map(|eviction| &eviction.node)
    }

    pub fn note_in_vain(&mut self, node: &Str, since: Time) {
        for eviction in self.0.iter_mut().filter(|eviction| eviction.node == *node && eviction.at >= since) {
            eviction.counts.in_vain = eviction.counts.in_vain.saturating_add(1);
        }
    }

    pub fn has_any_in_vain(&self) -> bool {
        self.0.iter().any(|eviction| eviction.counts.in_vain > 1)
    }

    /// Newest first.
    pub fn since(&self, time: Time) -> impl Iterator<Item = &Eviction> {
        self.0.iter().rev().take_while(move |eviction| eviction.at >= time)
    }

    pub fn counts_of(&self, pod: &Pod) -> Counts {
        let first = self.0.partition_point(|eviction| eviction.at + LONGEST_STOP + LATE_SUCCESSION < pod.created);
        let end = self.0.partition_point(|eviction| eviction.at < pod.created + SUCCESSION).max(first);
        let most_within = |delay: Duration| {
            let causes = self.0.range(first..end).filter(|eviction| eviction.precedes(pod, delay));
            causes.map(|eviction| eviction.counts).reduce(|a, b| Counts {
                consolidated: a.consolidated.max(b.consolidated),
                in_vain: a.in_vain.max(b.in_vain),
            })
        };
        most_within(Duration::ZERO).or_else(|| most_within(LATE_SUCCESSION)).unwrap_or_default()
    }

    /// Keeps the order of the times where the clock has been turned back.
    pub fn follow_clock(&mut self, now: Time) {
        for eviction in self.0.iter_mut().rev().take_while(|eviction| eviction.at > now) {
            eviction.at = now;
        }
    }

    /// The latest of those that bear on a later removal.
    pub fn to_save(&self) -> Evictions {
        let matters = |eviction: &&Eviction| eviction.counts != Counts::default() || eviction.ready_before > 0;
        let counted = self.0.iter().rev().filter(matters).take(SAVED);
        Evictions(counted.cloned().collect::<Vec<_>>().into_iter().rev().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{Controller, PodAttributes};

    fn pod(uid: &str, created_seconds: i64) -> Pod {
        let controller = Some(Controller { kind: "ReplicaSet".into(), name: "web".into() });
        let attributes = Arc::new(PodAttributes { controller, ..PodAttributes::default() });
        Pod { uid: uid.into(), created: Time(created_seconds * 1000), attributes, ..Pod::default() }
    }

    #[test]
    fn a_successor_that_is_made_late_still_inherits_the_count() {
        let mut evictions = Evictions::default();
        for (pod, at) in [(pod("a", 0), 1_000_000), (pod("b", 1030), 2_000_000), (pod("c", 0), 2_020_000)] {
            evictions.note(&pod, &"node".into(), 0, true, Time(at));
        }
        let counts = [0, 1030, 1500, 2010, 2020].map(|created| evictions.counts_of(&pod("next", created)).consolidated);
        assert_eq!(counts, [0, 1, 0, 2, 1]);
    }
}
