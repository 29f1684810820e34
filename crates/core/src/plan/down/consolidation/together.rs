//! The nodes of one move are tried, and drained, as one.
//!
//! The room that is left for their pods is tight, and the scheduler would waste it on whichever came first. So pods
//! leave one at a time, largest first, each once the last has its new place.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::super::Sweep;
use super::super::mover::needs_room;
use super::super::pins::{Budgets, must_move};
use crate::action::RemovalReason;
use crate::fit::NodeId;
use crate::memory::{Pace, Subject};
use crate::model::Pod;
use crate::policy::weight;
use crate::report::{Blocker, RollbackReason};

/// The time that a controller gets to make the successor of an evicted pod.
const SUCCESSOR_TIME: Duration = Duration::from_secs(1);

/// What this pass found for the nodes that consolidation is removing.
#[derive(Default)]
pub(in crate::plan::down) struct Together<'a> {
    pub trials: BTreeMap<NodeId, Result<(), RollbackReason>>,
    pub next_to_leave: Option<&'a Arc<Pod>>,
}

impl<'a> Sweep<'_, 'a> {
    /// Like `try_removal` for several nodes, but leaves the disruption budgets unspent. Returns those that must stay.
    pub(super) fn try_together(&mut self, node_ids: &[NodeId], budgets: Budgets) -> BTreeMap<NodeId, Blocker> {
        let mut kept = BTreeMap::new();
        let sums = (self.floor.clone(), self.remaining.clone());
        loop {
            let mut going = Vec::new();
            for &node_id in node_ids {
                if kept.contains_key(&node_id) {
                    continue;
                }
                match self.hindrance(node_id, budgets) {
                    Some(blocker) => drop(kept.insert(node_id, blocker)),
                    None => {
                        self.discount(node_id);
                        going.push(node_id);
                    }
                }
            }
            let Err((node_id, pod)) = self.pack(&going, true).or_else(|_| self.pack(&going, false)) else {
                return kept;
            };
            kept.insert(node_id, Blocker::NoPlace { pod: pod.key.clone(), nearest: None });
            (self.floor, self.remaining) = sums.clone();
        }
    }

    fn largest_first(&self, node_ids: &[NodeId]) -> Vec<(NodeId, &'a Arc<Pod>)> {
        let mut pods: Vec<_> = node_ids
            .iter()
            .flat_map(|&node_id| self.holders(node_id).into_iter().map(move |pod| (node_id, pod)))
            .collect();
        pods.sort_by(|(_, a), (_, b)| weight(&b.shape.requests).total_cmp(&weight(&a.shape.requests)));
        pods
    }

    /// Puts each pod on the fullest node that fits, or else spreads them as the scheduler does.
    fn pack(&mut self, node_ids: &[NodeId], tightly: bool) -> Result<(), (NodeId, &'a Arc<Pod>)> {
        let checkpoint = self.sim.checkpoint();
        node_ids.iter().for_each(|&node_id| self.sim.vacate(node_id));
        let replacements = self.first_replacement..self.sim.nodes().len();
        for (from, pod) in self.largest_first(node_ids).into_iter().filter(|(_, pod)| needs_room(pod)) {
            let demand = self.sim.demand(pod);
            let (sim, asked) = (&*self.sim, self.sim.requests(demand));
            let rank = |to: &NodeId| {
                let (free, all) = (&sim.nodes()[*to].free, &sim.nodes()[*to].node.allocatable);
                let left = |free: i64, asked: i64, all: i64| (free - asked) as f64 / all.max(1) as f64;
                let (cpu, memory) =
                    (left(free.milli_cpu, asked.milli_cpu, all.milli_cpu), left(free.memory, asked.memory, all.memory));
                if tightly { cpu.max(memory) } else { -cpu.min(memory) }
            };
            let fitting = self
                .mover
                .destinations
                .order()
                .iter()
                .copied()
                .chain(replacements.clone())
                .filter(|&to| sim.fits(demand, to));
            match fitting.min_by(|a, b| rank(a).total_cmp(&rank(b))) {
                Some(to) => self.sim.place(pod, demand, to, 1),
                None if !must_move(pod) => {}
                None => {
                    self.mover.roll_back(self.sim, checkpoint);
                    return Err((from, pod));
                }
            }
        }
        Ok(())
    }

    pub(in crate::plan::down) fn review_together(&mut self, under_way: &[NodeId]) -> Together<'a> {
        let (cluster, now) = (self.cluster, self.builder.now);
        let removal = |node_id: NodeId| self.builder.memory.removals.get(&cluster.nodes[node_id].node.uid);
        let is_member = |&node_id: &NodeId| {
            removal(node_id).is_some_and(|removal| {
                removal.cause == RemovalReason::Consolidated && removal.undoing.is_none() && removal.drained.is_none()
            }) && self.standing_blockers(node_id).next().is_none()
        };
        let members: Vec<_> = under_way.iter().copied().filter(is_member).collect();
        let closed_at = |&node_id: &NodeId| Some(removal(node_id)?.tainted? + cluster.config.drain.delay_after_taint);
        let all_closed = members.iter().map(closed_at).all(|at| at.is_some_and(|at| at <= now));
        let last = self.builder.memory.consolidation.pace.take();
        if members.is_empty() {
            return Together::default();
        }

        let kept = self.try_together(&members, Budgets::Await);
        let going: Vec<_> = members.iter().copied().filter(|node_id| !kept.contains_key(node_id)).collect();
        let trial = |node_id: NodeId| {
            (
                node_id,
                kept.get(&node_id).map_or(Ok(()), |blocker| Err(RollbackReason::Blocked { blocker: blocker.clone() })),
            )
        };
        let mut together = Together { trials: members.into_iter().map(trial).collect(), next_to_leave: None };
        let pods = self.largest_first(&going);
        self.spend_budgets(&pods.iter().map(|(_, pod)| *pod).collect::<Vec<_>>());

        let left = pods.iter().filter(|(_, pod)| pod.deletion.is_none()).count();
        let mut pace = last.filter(|last| last.left == left && all_closed).unwrap_or(Pace {
            left,
            moved: now,
            stopping: false,
            progress: now,
        });
        if std::mem::replace(&mut pace.stopping, left < pods.len()) || pace.stopping {
            pace.progress = now;
        }
        if let Some(&(node_id, next)) = pods.iter().find(|(_, pod)| pod.deletion.is_none()) {
            let moves = &self.builder.memory.consolidation;
            let unplaced = cluster.snapshot.unbound_pods().any(|pod| moves.evictions_of(pod) > 0)
                || pods.iter().any(|(_, pod)| pod.deletion.is_some() && needs_room(pod));
            let in_flight = pods
                .iter()
                .any(|(_, pod)| pod.deletion.is_none() && self.builder.is_busy(&Subject::Pod(pod.uid.clone())));
            if !pace.stopping && self.builder.reached(pace.progress + cluster.config.drain.eviction_time) {
                together.trials.insert(node_id, Err(RollbackReason::DrainStalled { pod: next.key.clone() }));
            } else if !unplaced && !in_flight && self.builder.reached(pace.moved + SUCCESSOR_TIME) {
                together.next_to_leave = Some(next);
            }
        }
        self.builder.memory.consolidation.pace = Some(pace);
        together
    }
}
