//! The move that consolidation is making, and the pods that it has moved. None of it is saved: after a restart the
//! timers start again, and closed nodes are drained one by one.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Time;
use crate::model::{ObjectId, ObjectKey, Pod, Str};

const REMEMBERED_EVICTIONS: usize = 2000;
/// How long after a pod's end its successor may be made. Creation times are also cut to the second.
const SUCCESSION: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Consolidation {
    pub proposal: Option<Proposal>,
    /// A hash of the cluster at the last search.
    pub searched: u64,
    pub next_search: Option<Time>,
    pub pace: Option<Pace>,
    evictions: VecDeque<Eviction>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Proposal {
    /// Node uids.
    pub retire: Vec<Str>,
    /// One entry for each node.
    pub buy: Vec<ObjectId>,
    pub since: Time,
    pub ordered: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pace {
    /// The pods still to be evicted, and when that number last changed.
    pub left: usize,
    pub moved: Time,
    /// Whether a pod was shutting down, and when one last was.
    pub stopping: bool,
    pub progress: Time,
}

#[derive(Clone, Debug, PartialEq)]
struct Eviction {
    controller: ObjectKey,
    from: Time,
    until: Time,
    /// How often the pod and its forerunners have been evicted.
    count: u8,
}

impl Consolidation {
    pub fn note_eviction(&mut self, pod: &Pod, now: Time) {
        let Some(owner) = &pod.conduct.controller else { return };
        let awaited = if &*owner.kind == "StatefulSet" { pod.conduct.grace_seconds } else { 0 };
        let until = now + Duration::from_secs(awaited.into()) + SUCCESSION;
        let count = self.evictions_of(pod).saturating_add(1);
        self.evictions.push_back(Eviction { controller: pod.key.sibling(&owner.name), from: now, until, count });
        self.evictions.drain(..self.evictions.len().saturating_sub(REMEMBERED_EVICTIONS));
    }

    /// Nothing links a pod to the one that it replaces, so a pod that its controller made just after an eviction is
    /// taken for the successor. That errs high.
    pub fn evictions_of(&self, pod: &Pod) -> u8 {
        let Some(owner) = &pod.conduct.controller else { return 0 };
        let precedes = |eviction: &&Eviction| {
            eviction.from < pod.created + SUCCESSION
                && pod.created <= eviction.until
                && (&eviction.controller.name, &eviction.controller.namespace) == (&owner.name, &pod.key.namespace)
        };
        self.evictions.iter().filter(precedes).map(|eviction| eviction.count).max().unwrap_or(0)
    }
}
