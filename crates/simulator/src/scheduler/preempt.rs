//! Preemption: the node on which the fewest and least important pods make way.

use std::cmp::Reverse;
use std::sync::Arc;

use bellows_core::Snapshot;
use bellows_core::fit::SimulatedCluster;
use bellows_core::model::{ObjectKey, Pod};

use super::{Class, ClassKey, NodeId, Round, Scheduler};

pub(crate) struct Preemption {
    pub pod: ObjectKey,
    pub node_id: NodeId,
    pub victims: Vec<ObjectKey>,
}

fn is_protected(snapshot: &Snapshot, pod: &Pod) -> bool {
    snapshot.budgets_of(pod).any(|(_, budget)| budget.allowed <= 0)
}

impl Scheduler {
    pub(super) fn may_preempt(&self, class: &Class) -> bool {
        !class.needs.never_preempts && class.needs.priority > self.lowest_priority
    }

    /// Finds victims for the first pod of a class that `round` refused.
    pub fn preemption(&self, snapshot: &Snapshot, round: &Round, key: ClassKey) -> Option<Preemption> {
        let class = self.queue.find(key).filter(|class| self.may_preempt(class))?;
        let pod = class.head(snapshot)?;
        // A simulated cluster with this cutoff shows the cluster without the pods that could be preempted.
        let exact = (!self.is_plain(snapshot, class)).then(|| {
            let mut sim = SimulatedCluster::new(snapshot, pod.shape.priority);
            (sim.demand(pod), sim)
        });
        let allows = |node_id: &NodeId| {
            let name = &self.node_infos[*node_id].name;
            !self.node_infos[*node_id].refuses
                && snapshot.node(name).is_some_and(|node| !node.cordoned && pod.shape.placement.admits(node))
                && exact.iter().all(|(demand, sim)| sim.id_of(name).is_some_and(|id| sim.fits(*demand, id)))
        };
        let node_ids = if class.stuck { round.gained_room.clone() } else { (0..self.node_infos.len()).collect() };
        let options = node_ids
            .into_iter()
            .filter(allows)
            .filter_map(|node_id| Some((node_id, self.victims(snapshot, pod, node_id)?)));
        let (node_id, victims) = options.min_by_key(|(_, victims)| {
            let priorities = || victims.iter().map(|victim| victim.shape.priority);
            (
                victims.iter().filter(|victim| is_protected(snapshot, victim)).count(),
                priorities().max(),
                priorities().map(|priority| i64::from(priority) - i64::from(i32::MIN)).sum::<i64>(),
                Reverse(victims.iter().map(|victim| victim.created).min()),
            )
        })?;
        Some(Preemption { pod: pod.key.clone(), node_id, victims: victims.iter().map(|pod| pod.key.clone()).collect() })
    }

    /// Takes every pod of lower priority off the node, then spares as many as still fit, the most important first.
    fn victims<'a>(&self, snapshot: &'a Snapshot, pod: &Pod, node_id: NodeId) -> Option<Vec<&'a Arc<Pod>>> {
        let (node_info, requests) = (&self.node_infos[node_id], &pod.shape.requests);
        let pods = snapshot.load(&node_info.name).pods.iter();
        let mut lower_priority: Vec<_> = pods.filter(|other| other.shape.priority < pod.shape.priority).collect();
        let mut free = node_info.free.clone();
        lower_priority.iter().for_each(|other| free.add(&other.shape.requests, 1));
        if !free.covers(requests) {
            return None;
        }
        lower_priority
            .sort_by_cached_key(|p| (p.deletion, !is_protected(snapshot, p), Reverse(p.shape.priority), p.created));
        lower_priority.retain(|other| {
            let clashes = other.shape.ports.iter().any(|taken| pod.shape.ports.iter().any(|port| port.clashes(taken)))
                || pod.shape.anti_affinity.iter().any(|term| snapshot.selects(&term.pods, &other.identity))
                || other.shape.anti_affinity.iter().any(|term| snapshot.selects(&term.pods, &pod.identity));
            let spared = !clashes && free.minus(&other.shape.requests).covers(requests);
            if spared {
                free.add(&other.shape.requests, -1);
            }
            !spared
        });
        (!lower_priority.is_empty()).then_some(lower_priority)
    }
}
