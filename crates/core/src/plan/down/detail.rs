//! Every blocker of each node that stays. It runs after all decisions, and changes none.

use std::sync::Arc;

use super::Sweep;
use super::pins::Budgets;
use crate::fit::{Misfit, SlotId};
use crate::model::Pod;
use crate::report::{Blocker, Nearest, NodeState, NodeVerdict};

/// A full cluster has tens of thousands of pods without another place, and each search reads every node.
const NEAREST_PER_NODE: usize = 3;

impl<'a> Sweep<'_, 'a> {
    pub fn find_every_blocker(&mut self) {
        for slot in 0..self.verdicts.len() {
            let Some(NodeVerdict::Stays { blockers }) = &self.verdicts[slot] else { continue };
            let first = blockers[0].clone();
            if first == Blocker::NotAutoscaled {
                continue;
            }
            let mut blockers: Vec<_> = self.standing_blockers(slot).collect();
            blockers
                .extend(self.passing_blockers(slot).chain(self.over_threshold(slot)).chain(self.size_blockers(slot)));
            let holders = self.holders(slot);
            for pod in &holders {
                blockers.extend(self.pins(pod, Budgets::Heed).map(|pin| Blocker::Pod { pod: pod.key.clone(), pin }));
            }
            if self.board.slots()[slot].promised == 0 && self.survey.nodes[slot].state != NodeState::Starting {
                blockers.extend(self.homeless(slot, &holders));
            }
            let is_first = |blocker: &Blocker| match (blocker, &first) {
                (Blocker::NoPlace { pod, .. }, Blocker::NoPlace { pod: first, .. }) => pod == first,
                _ => std::mem::discriminant(blocker) == std::mem::discriminant(&first),
            };
            let lead = blockers.iter().position(is_first).map(|at| blockers.remove(at));
            blockers.insert(0, lead.unwrap_or(first));
            self.verdicts[slot] = Some(NodeVerdict::Stays { blockers });
        }
    }

    fn homeless(&mut self, slot: SlotId, holders: &[&'a Arc<Pod>]) -> Vec<Blocker> {
        let checkpoint = self.board.checkpoint();
        let homeless = self.mover.vacate(self.board, slot, holders, true);
        let blocker = |(rank, pod): (usize, &'a Arc<Pod>)| {
            let nearest = if rank < NEAREST_PER_NODE { self.nearest(pod) } else { None };
            Blocker::NoPlace { pod: pod.key.clone(), nearest }
        };
        let blockers = homeless.into_iter().enumerate().map(blocker).collect();
        self.mover.roll_back(self.board, checkpoint);
        blockers
    }

    /// The node that only lacks room, and the least of it; else the roomiest of all but tainted masters.
    fn nearest(&mut self, pod: &'a Pod) -> Option<Nearest> {
        let demand = self.board.demand(pod);
        let (slots, asked) = (self.board.slots(), self.board.requests(demand));
        let lack = |asked: i64, free: i64| (asked - free).max(0) as f64 / asked.max(1) as f64;
        let mut best: Option<((bool, f64), Nearest)> = None;
        for &to in self.mover.destinations.order().iter().filter(|&&to| slots[to].open) {
            let gap = lack(asked.milli_cpu, slots[to].free.milli_cpu) + lack(asked.memory, slots[to].free.memory);
            if best.as_ref().is_some_and(|(rank, _)| *rank <= (false, gap)) {
                continue;
            }
            let Some(misfit) = self.board.misfit(demand, to) else { continue };
            if matches!(misfit, Misfit::Taint { .. }) && slots[to].node.is_control_plane() {
                continue;
            }
            let rank = (matches!(misfit, Misfit::Taint { .. } | Misfit::Selector { .. }), gap);
            if best.as_ref().is_none_or(|(best, _)| rank < *best) {
                best = Some((rank, Nearest { node: slots[to].node.name.clone(), misfit }));
            }
        }
        best.map(|(_, nearest)| nearest)
    }
}
