//! Every blocker of each node that stays. It runs after all decisions, and changes none.

use std::sync::Arc;

use super::blockers::node::{Nearest, NoPlace};
use super::blockers::{Scope, When};
use super::{Planner, methods};
use crate::fit::{Misfit, NodeId};
use crate::model::Pod;
use crate::report::{Blocker, NodeState, NodeVerdict};

/// A full cluster has tens of thousands of pods without another place, and each search reads every node.
const NEAREST_PER_NODE: usize = 3;

impl<'a> Planner<'_, 'a> {
    pub(super) fn find_every_blocker(&mut self) {
        let cluster = self.cluster;
        for id in 0..cluster.nodes.len() {
            let Some(NodeVerdict::Stays { blockers }) = &self.removals.verdicts[id] else { continue };
            let first = blockers[0].clone();
            if matches!(first, Blocker::NotAutoscaled(_)) {
                continue;
            }
            let method = methods::selecting(cluster, id, self.builder.now);
            let scope = Scope::before_start(method.is_none_or(|method| method.is_stock()));
            let mut blockers = self.all_blockers(id, When::Always, scope);
            blockers.extend(self.all_blockers(id, When::BeforeStart, scope));
            blockers.extend(methods::over_threshold(cluster, id).filter(|_| method.is_none()));
            blockers.extend(self.all_blockers(id, When::InTrial, scope));
            if method.is_none() && cluster.config.policy.consolidation.enabled {
                // Only consolidation could take it, so what holds that back keeps it too.
                let further = self.all_blockers(id, When::InTrial, Scope::before_start(false));
                let further: Vec<_> = further.into_iter().filter(|blocker| !blockers.contains(blocker)).collect();
                blockers.extend(further);
            }
            if self.sim.nodes()[id].promised == 0 && cluster.nodes[id].state != NodeState::Starting {
                blockers.extend(self.unplaceable_pods(id));
            }
            let is_first = |blocker: &Blocker| match (blocker, &first) {
                (Blocker::NoPlace(found), Blocker::NoPlace(first)) => found.pod == first.pod,
                _ => blocker.code() == first.code(),
            };
            let in_detail = blockers.iter().position(is_first).map(|at| blockers.remove(at));
            blockers.insert(0, in_detail.unwrap_or(first));
            self.removals.verdicts[id] = Some(NodeVerdict::Stays { blockers });
        }
    }

    fn unplaceable_pods(&mut self, id: NodeId) -> Vec<Blocker> {
        let checkpoint = self.sim.checkpoint();
        let unplaceable = self.move_pods(id, &self.pods_to_evict(id), true);
        let blocker = |(rank, pod): (usize, &'a Arc<Pod>)| {
            let nearest = if rank < NEAREST_PER_NODE { self.nearest(pod) } else { None };
            NoPlace { pod: pod.key.clone(), nearest }.into()
        };
        let blockers = unplaceable.into_iter().enumerate().map(blocker).collect();
        self.undo_trial(checkpoint);
        blockers
    }

    /// The node that only lacks room, and the least of it. Failing that, the one with the most room, but never a
    /// tainted control plane node.
    fn nearest(&mut self, pod: &'a Pod) -> Option<Nearest> {
        let demand = self.sim.demand(pod);
        let (nodes, asked) = (self.sim.nodes(), self.sim.requests(demand));
        let lack = |asked: i64, free: i64| (asked - free).max(0) as f64 / asked.max(1) as f64;
        let mut best: Option<((bool, f64), Nearest)> = None;
        for &to in self.removals.trial.first_fit.order().iter().filter(|&&to| nodes[to].takes_pods) {
            let gap = lack(asked.milli_cpu, nodes[to].free.milli_cpu) + lack(asked.memory, nodes[to].free.memory);
            if best.as_ref().is_some_and(|(rank, _)| *rank <= (false, gap)) {
                continue;
            }
            let Some(misfit) = self.sim.misfit(demand, to) else { continue };
            if matches!(misfit, Misfit::Taint { .. }) && nodes[to].node.is_control_plane() {
                continue;
            }
            let rank = (matches!(misfit, Misfit::Taint { .. } | Misfit::Selector { .. }), gap);
            if best.as_ref().is_none_or(|(best, _)| rank < *best) {
                best = Some((rank, Nearest { node: nodes[to].node.name.clone(), misfit }));
            }
        }
        best.map(|(_, nearest)| nearest)
    }
}
