//! The move that consolidation is making, and the pods that it has moved. None of it is saved: after a restart the
//! timers start again, and closed nodes are drained one by one.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Time;
use crate::model::{ObjectId, ObjectKey, Pod, Str};

const REMEMBERED_EVICTIONS: usize = 2000;
/// How long after a pod's end its successor is made, as a rule. Creation times are also cut to the second.
const SUCCESSION: Duration = Duration::from_secs(2);
/// How much longer a busy controller may take.
const LATE_SUCCESSION: Duration = Duration::from_secs(2 * 60);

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
        let Some(owner) = &pod.attributes.controller else { return };
        let awaited = if &*owner.kind == "StatefulSet" { pod.attributes.grace_seconds } else { 0 };
        let until = now + Duration::from_secs(awaited.into()) + SUCCESSION;
        let count = self.evictions_of(pod).saturating_add(1);
        self.evictions.push_back(Eviction { controller: pod.key.sibling(&owner.name), from: now, until, count });
        self.evictions.drain(..self.evictions.len().saturating_sub(REMEMBERED_EVICTIONS));
    }

    /// Nothing links a pod to the one that it replaces, so a pod that its controller made just after an eviction is
    /// taken for the successor. That errs high.
    pub fn evictions_of(&self, pod: &Pod) -> u8 {
        let Some(owner) = &pod.attributes.controller else { return 0 };
        let most_within = |delay: Duration| {
            let precedes = |eviction: &&Eviction| {
                eviction.from < pod.created + SUCCESSION
                    && pod.created <= eviction.until + delay
                    && (&eviction.controller.name, &eviction.controller.namespace) == (&owner.name, &pod.key.namespace)
            };
            self.evictions.iter().filter(precedes).map(|eviction| eviction.count).max()
        };
        most_within(Duration::ZERO).or_else(|| most_within(LATE_SUCCESSION)).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{Controller, PodAttributes};

    fn pod(created_seconds: i64) -> Pod {
        let controller = Some(Controller { kind: "ReplicaSet".into(), name: "web".into() });
        let attributes = Arc::new(PodAttributes { controller, ..PodAttributes::default() });
        Pod { created: Time(created_seconds * 1000), attributes, ..Pod::default() }
    }

    #[test]
    fn a_successor_that_is_made_late_still_inherits_the_count() {
        let mut moves = Consolidation::default();
        moves.note_eviction(&pod(0), Time(1_000_000));
        moves.note_eviction(&pod(1030), Time(2_000_000));
        moves.note_eviction(&pod(0), Time(2_020_000));
        let counts = [0, 1030, 1500, 2010, 2020].map(|created| moves.evictions_of(&pod(created)));
        assert_eq!(counts, [0, 1, 0, 2, 1]);
    }
}
