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
use crate::action::Cause;
use crate::fit::SlotId;
use crate::memory::{Pace, Subject};
use crate::model::Pod;
use crate::policy::weight;
use crate::report::{Abandonment, Blocker};

/// The time that a controller gets to make the successor of an evicted pod.
const SUCCESSOR_TIME: Duration = Duration::from_secs(1);

/// What this pass found for the nodes that consolidation is removing.
#[derive(Default)]
pub(in crate::plan::down) struct Together<'a> {
    pub trials: BTreeMap<SlotId, Result<(), Abandonment>>,
    pub next_to_leave: Option<&'a Arc<Pod>>,
}

impl<'a> Sweep<'_, 'a> {
    /// Like `try_removal` for several nodes, but leaves the disruption budgets unspent. Returns those that must stay.
    pub(super) fn try_together(&mut self, slots: &[SlotId], budgets: Budgets) -> BTreeMap<SlotId, Blocker> {
        let mut kept = BTreeMap::new();
        let sums = (self.floor.clone(), self.remaining.clone());
        loop {
            let mut going = Vec::new();
            for &slot in slots {
                if kept.contains_key(&slot) {
                    continue;
                }
                match self.hindrance(slot, budgets) {
                    Some(blocker) => drop(kept.insert(slot, blocker)),
                    None => {
                        self.discount(slot);
                        going.push(slot);
                    }
                }
            }
            let Err((slot, pod)) = self.pack(&going, true).or_else(|_| self.pack(&going, false)) else { return kept };
            kept.insert(slot, Blocker::NoPlace { pod: pod.key.clone(), nearest: None });
            (self.floor, self.remaining) = sums.clone();
        }
    }

    fn largest_first(&self, slots: &[SlotId]) -> Vec<(SlotId, &'a Arc<Pod>)> {
        let mut pods: Vec<_> =
            slots.iter().flat_map(|&slot| self.holders(slot).into_iter().map(move |pod| (slot, pod))).collect();
        pods.sort_by(|(_, a), (_, b)| weight(&b.shape.requests).total_cmp(&weight(&a.shape.requests)));
        pods
    }

    /// Puts each pod on the fullest node that fits, or else spreads them as the scheduler does.
    fn pack(&mut self, slots: &[SlotId], tightly: bool) -> Result<(), (SlotId, &'a Arc<Pod>)> {
        let checkpoint = self.board.checkpoint();
        slots.iter().for_each(|&slot| self.board.vacate(slot));
        let replacements = self.ordered_slots..self.board.slots().len();
        for (from, pod) in self.largest_first(slots).into_iter().filter(|(_, pod)| needs_room(pod)) {
            let demand = self.board.demand(pod);
            let (board, asked) = (&*self.board, self.board.requests(demand));
            let rank = |to: &SlotId| {
                let (free, all) = (&board.slots()[*to].free, &board.slots()[*to].node.allocatable);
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
                .filter(|&to| board.fits(demand, to));
            match fitting.min_by(|a, b| rank(a).total_cmp(&rank(b))) {
                Some(to) => self.board.place(pod, demand, to, 1),
                None if !must_move(pod) => {}
                None => {
                    self.mover.roll_back(self.board, checkpoint);
                    return Err((from, pod));
                }
            }
        }
        Ok(())
    }

    pub(in crate::plan::down) fn review_together(&mut self, under_way: &[SlotId]) -> Together<'a> {
        let (survey, now) = (self.survey, self.desk.now);
        let removal = |slot: SlotId| self.desk.memory.removals.get(&survey.nodes[slot].node.uid);
        let is_member = |&slot: &SlotId| {
            removal(slot).is_some_and(|removal| {
                removal.cause == Cause::Consolidated && removal.undoing.is_none() && removal.drained.is_none()
            }) && self.standing_blockers(slot).next().is_none()
        };
        let members: Vec<_> = under_way.iter().copied().filter(is_member).collect();
        let closed_at = |&slot: &SlotId| Some(removal(slot)?.tainted? + survey.config.drain.delay_after_taint);
        let all_closed = members.iter().map(closed_at).all(|at| at.is_some_and(|at| at <= now));
        let last = self.desk.memory.consolidation.pace.take();
        if members.is_empty() {
            return Together::default();
        }

        let kept = self.try_together(&members, Budgets::Await);
        let going: Vec<_> = members.iter().copied().filter(|slot| !kept.contains_key(slot)).collect();
        let trial = |slot: SlotId| {
            (slot, kept.get(&slot).map_or(Ok(()), |blocker| Err(Abandonment::Blocked { blocker: blocker.clone() })))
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
        if let Some(&(slot, next)) = pods.iter().find(|(_, pod)| pod.deletion.is_none()) {
            let moves = &self.desk.memory.consolidation;
            let unplaced = survey.snapshot.unbound_pods().any(|pod| moves.evictions_of(pod) > 0)
                || pods.iter().any(|(_, pod)| pod.deletion.is_some() && needs_room(pod));
            let in_flight =
                pods.iter().any(|(_, pod)| pod.deletion.is_none() && self.desk.is_busy(&Subject::Pod(pod.uid.clone())));
            if !pace.stopping && self.desk.reached(pace.progress + survey.config.drain.eviction_time) {
                together.trials.insert(slot, Err(Abandonment::DrainStalled { pod: next.key.clone() }));
            } else if !unplaced && !in_flight && self.desk.reached(pace.moved + SUCCESSOR_TIME) {
                together.next_to_leave = Some(next);
            }
        }
        self.desk.memory.consolidation.pace = Some(pace);
        together
    }
}
