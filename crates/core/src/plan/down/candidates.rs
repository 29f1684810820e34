//! Which nodes are worth a trial, and which of them prove unneeded.

use std::sync::Arc;

use super::Sweep;
use super::pins::Budgets;
use crate::action::Cause;
use crate::fit::SlotId;
use crate::model::Pod;
use crate::report::{Blocker, NodeState, NodeVerdict, Wait};

pub(super) struct Unneeded<'a> {
    pub slot: SlotId,
    pub cause: Cause,
    pub holders: Vec<&'a Arc<Pod>>,
}

impl<'a> Sweep<'_, 'a> {
    /// In the order of trial. Nodes whose timer runs come first, so that a newcomer does not take their pods' room.
    pub fn find_candidates(&mut self) -> Vec<SlotId> {
        let survey = self.survey;
        let mut candidates = Vec::new();
        for slot in 0..survey.nodes.len() {
            if self.verdicts[slot].is_some() {
                continue;
            }
            let blocker = self.standing_blockers(slot).next().or_else(|| self.passing_blockers(slot).next());
            match blocker.or_else(|| self.over_threshold(slot)) {
                Some(blocker) => self.keep(slot, blocker),
                None => candidates.push(slot),
            }
        }
        // Among equals, each group's surplus is spread evenly, the largest group giving first.
        let mut given = vec![0; survey.fleets.len()];
        let rank = |slot: SlotId| {
            let view = &survey.nodes[slot];
            let share = (view.utilization.decisive().1 * 20.0) as u32;
            (
                !self.desk.memory.unneeded.contains_key(&view.node.uid),
                view.load.workloads > 0,
                view.state == NodeState::Ready,
                share,
            )
        };
        let mut ranked: Vec<_> = candidates.into_iter().map(|slot| (rank(slot), 0, slot)).collect();
        ranked.sort_unstable();
        for (_, size_left, slot) in &mut ranked {
            if let Some(fleet) = survey.nodes[*slot].fleet {
                *size_left = given[fleet] - i64::from(survey.fleets[fleet].replicas);
                given[fleet] += 1;
            }
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., slot)| slot).collect()
    }

    pub fn try_candidates(&mut self, candidates: &[SlotId]) -> Vec<Unneeded<'a>> {
        let mut unneeded = Vec::new();
        for &slot in candidates {
            match self.try_removal(slot, Budgets::Heed) {
                Ok(holders) => {
                    self.verdicts[slot] = Some(NodeVerdict::Unneeded { since: self.desk.now, wait: Wait::Turn });
                    unneeded.push(Unneeded { slot, cause: self.cause(slot, holders.is_empty()), holders });
                }
                Err(blocker) => self.keep(slot, blocker),
            }
        }
        unneeded
    }

    pub fn cause(&self, slot: SlotId, empty: bool) -> Cause {
        match self.survey.nodes[slot].state {
            NodeState::Unready => Cause::Unready,
            _ if empty => Cause::Empty,
            _ => Cause::Underutilized,
        }
    }

    /// On success the node is off the board and out of the sums, and the pods that are returned have their places.
    pub fn try_removal(&mut self, slot: SlotId, budgets: Budgets) -> Result<Vec<&'a Arc<Pod>>, Blocker> {
        if let Some(blocker) = self.hindrance(slot, budgets) {
            return Err(blocker);
        }
        let holders = self.holders(slot);
        let checkpoint = self.board.checkpoint();
        if let Some(pod) = self.mover.vacate(self.board, slot, &holders, false).first() {
            self.mover.roll_back(self.board, checkpoint);
            return Err(Blocker::NoPlace { pod: pod.key.clone(), nearest: None });
        }
        self.spend_budgets(&holders);
        self.discount(slot);
        Ok(holders)
    }
}
