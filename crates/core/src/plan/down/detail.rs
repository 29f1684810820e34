//! Every blocker of each node that stays. It runs after all decisions, and changes none.

use std::sync::Arc;

use super::Sweep;
use super::pins::Budgets;
use crate::fit::{Misfit, NodeId};
use crate::model::Pod;
use crate::report::{Blocker, Nearest, NodeState, NodeVerdict};

/// A full cluster has tens of thousands of pods without another place, and each search reads every node.
const NEAREST_PER_NODE: usize = 3;

impl<'a> Sweep<'_, 'a> {
    pub fn find_every_blocker(&mut self) {
        for node_id in 0..self.verdicts.len() {
            let Some(NodeVerdict::Stays { blockers }) = &self.verdicts[node_id] else { continue };
            let first = blockers[0].clone();
            if first == Blocker::NotAutoscaled {
                continue;
            }
            let mut blockers: Vec<_> = self.standing_blockers(node_id).collect();
            blockers.extend(
                self.passing_blockers(node_id).chain(self.over_threshold(node_id)).chain(self.size_blockers(node_id)),
            );
            let holders = self.holders(node_id);
            for pod in &holders {
                blockers.extend(self.pins(pod, Budgets::Heed).map(|pin| Blocker::Pod { pod: pod.key.clone(), pin }));
            }
            if self.sim.nodes()[node_id].promised == 0 && self.cluster.nodes[node_id].state != NodeState::Starting {
                blockers.extend(self.homeless(node_id, &holders));
            }
            let is_first = |blocker: &Blocker| match (blocker, &first) {
                (Blocker::NoPlace { pod, .. }, Blocker::NoPlace { pod: first, .. }) => pod == first,
                _ => std::mem::discriminant(blocker) == std::mem::discriminant(&first),
            };
            let lead = blockers.iter().position(is_first).map(|at| blockers.remove(at));
            blockers.insert(0, lead.unwrap_or(first));
            self.verdicts[node_id] = Some(NodeVerdict::Stays { blockers });
        }
    }

    fn homeless(&mut self, node_id: NodeId, holders: &[&'a Arc<Pod>]) -> Vec<Blocker> {
        let checkpoint = self.sim.checkpoint();
        let homeless = self.mover.vacate(self.sim, node_id, holders, true);
        let blocker = |(rank, pod): (usize, &'a Arc<Pod>)| {
            let nearest = if rank < NEAREST_PER_NODE { self.nearest(pod) } else { None };
            Blocker::NoPlace { pod: pod.key.clone(), nearest }
        };
        let blockers = homeless.into_iter().enumerate().map(blocker).collect();
        self.mover.roll_back(self.sim, checkpoint);
        blockers
    }

    /// The node that only lacks room, and the least of it; else the roomiest of all but tainted masters.
    fn nearest(&mut self, pod: &'a Pod) -> Option<Nearest> {
        let demand = self.sim.demand(pod);
        let (node_ids, asked) = (self.sim.nodes(), self.sim.requests(demand));
        let lack = |asked: i64, free: i64| (asked - free).max(0) as f64 / asked.max(1) as f64;
        let mut best: Option<((bool, f64), Nearest)> = None;
        for &to in self.mover.destinations.order().iter().filter(|&&to| node_ids[to].open) {
            let gap = lack(asked.milli_cpu, node_ids[to].free.milli_cpu) + lack(asked.memory, node_ids[to].free.memory);
            if best.as_ref().is_some_and(|(rank, _)| *rank <= (false, gap)) {
                continue;
            }
            let Some(misfit) = self.sim.misfit(demand, to) else { continue };
            if matches!(misfit, Misfit::Taint { .. }) && node_ids[to].node.is_control_plane() {
                continue;
            }
            let rank = (matches!(misfit, Misfit::Taint { .. } | Misfit::Selector { .. }), gap);
            if best.as_ref().is_none_or(|(best, _)| rank < *best) {
                best = Some((rank, Nearest { node: node_ids[to].node.name.clone(), misfit }));
            }
        }
        best.map(|(_, nearest)| nearest)
    }
}
