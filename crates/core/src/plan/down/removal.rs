//! A removal under way: taint, look again, drain, shrink. Every pass checks it afresh, and it can be undone at each step.
//!
//! The taint and the note beside it are the record. After a restart they are enough to carry on.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Sweep;
use super::drain::Round;
use super::pins::{Budgets, must_move};
use crate::action::{Action, Departure};
use crate::fit::SlotId;
use crate::memory::{ANSWER_TIME, Removal, Retry, Subject};
use crate::model::*;
use crate::plan::repair;
use crate::plan::survey::FleetId;
use crate::report::*;

/// How long a drained node waits for its group to settle.
const SETTLING_TIME: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub(super) struct Running {
    pub removals: u32,
    pub drains: u32,
}

impl Running {
    pub fn count(&mut self, empty: bool) {
        self.removals += 1;
        self.drains += u32::from(!empty);
    }
}

impl<'a> Sweep<'_, 'a> {
    /// The nodes that are being removed, or have a deletion taint to be lifted.
    pub fn find_removals(&mut self) -> Vec<SlotId> {
        let (survey, now) = (self.survey, self.desk.now);
        let mut known = std::mem::take(&mut self.desk.memory.removals);
        let mut under_way = Vec::new();
        for (slot, view) in survey.nodes.iter().enumerate() {
            let node = view.node;
            let tainted = view.has_deletion_taint;
            let mut removal = match known.remove(&node.uid) {
                Some(removal) => removal,
                None if view.has_removal_note => {
                    let empty = self.holders(slot).is_empty();
                    let undoing = self.desk.memory.abandoned.get(&node.uid).map(|(_, why)| why.clone());
                    Removal { tainted: Some(now), undoing, ..Removal::new(self.cause(slot, empty), empty, now) }
                }
                None if tainted && survey.fleet_of(slot).is_some_and(|fleet| fleet.bounds().is_some()) => {
                    Removal { undoing: Some(Abandonment::Leftover), ..Removal::new(self.cause(slot, true), true, now) }
                }
                None => continue,
            };
            if tainted {
                removal.tainted.get_or_insert(now);
                removal.unseen = false;
            } else if !view.has_removal_note && !self.desk.is_busy(&Subject::Taint(node.uid.clone())) {
                if !removal.unseen {
                    if let Some(why) = removal.undoing.take().or(removal.tainted.map(|_| Abandonment::TaintLifted)) {
                        self.hold_off(slot, why);
                    }
                    continue;
                }
                // The node looks open and may not be. It is no room for anybody until the taint is surely off.
                removal
                    .undoing
                    .get_or_insert(Abandonment::WriteFailed { message: "the taint did not show in time".into() });
            }
            if view.state != NodeState::Deleting {
                self.verdicts[slot] = Some(NodeVerdict::Removing { step: RemovalStep::Tainting });
                under_way.push(slot);
            }
            self.desk.memory.removals.insert(node.uid.clone(), removal);
        }
        if survey.snapshot.unsynced().any(|kind| kind == Kind::Node) {
            self.desk.memory.removals.append(&mut known);
        }
        under_way
    }

    pub fn carry_on(&mut self, under_way: &[SlotId]) -> Running {
        let mut running = Running::default();
        let mut drained = BTreeMap::<FleetId, Vec<Departure>>::new();
        let mut round = Round { together: self.review_together(under_way), asked: BTreeMap::new(), drains: 0 };
        for &slot in under_way {
            let view = &self.survey.nodes[slot];
            let Some(mut removal) = self.desk.memory.removals.remove(&view.node.uid) else { continue };
            let step = match removal.undoing.clone() {
                Some(why) => Err(why),
                None => self.advance(slot, &mut removal, &mut round),
            };
            let step = step.unwrap_or_else(|why| self.undo(slot, &mut removal, why));
            if let (RemovalStep::Shrinking, Some(fleet), Some(machine)) = (step, view.fleet, view.machine) {
                let (node, cause) = (Some(view.node.into()), removal.cause);
                let departure = Departure { machine: machine.id.clone(), uid: machine.uid.clone(), node, cause };
                drained.entry(fleet).or_default().push(departure);
            }
            if step != RemovalStep::Undoing {
                running.count(removal.empty);
            }
            self.verdicts[slot] = Some(NodeVerdict::Removing { step });
            self.desk.memory.removals.insert(view.node.uid.clone(), removal);
        }
        for (fleet, machines) in drained {
            repair::delete(&self.survey.fleets[fleet], machines, self.desk);
        }
        running
    }

    fn advance(
        &mut self,
        slot: SlotId,
        removal: &mut Removal,
        round: &mut Round<'a>,
    ) -> Result<RemovalStep, Abandonment> {
        let (view, rules, now) = (&self.survey.nodes[slot], &self.survey.config.drain, self.desk.now);
        if !view.has_deletion_taint && removal.tainted.is_some() {
            return Err(Abandonment::TaintLifted);
        }
        let holders = self.holders(slot);
        let blocked = |blocker| Abandonment::Blocked { blocker };
        // A surplus may be our own deletion, which the watch has shown on the group and not yet on the machine.
        let in_surplus =
            removal.drained.is_some() && self.survey.fleet_of(slot).is_some_and(|fleet| fleet.has_surplus());
        // While a list is incomplete, a group or machine that seems to be missing is no reason to give up.
        let blocker = self.standing_blockers(slot).next();
        if self.survey.is_blind()
            || matches!(blocker, Some(Blocker::Held { hold: Hold::Unsynced { .. } | Hold::Paused }))
        {
            removal.progress = now;
            removal.drained = removal.drained.map(|_| now);
            return Ok(RemovalStep::Draining { pods: holders.len() });
        }
        if in_surplus {
            return Ok(RemovalStep::Deleting);
        }
        if let Some(blocker) = blocker {
            return Err(blocked(blocker));
        }

        let closed_at = removal.tainted.map(|at| at + rules.delay_after_taint);
        // A pod that tolerates the taint would come back after every eviction.
        let is_newcomer = |pod: &Pod| removal.empty || !must_move(pod) || closed_at.is_some_and(|at| pod.created > at);
        if let Some(pod) = holders.iter().find(|pod| pod.deletion.is_none() && is_newcomer(pod)) {
            return Err(Abandonment::PodArrived { pod: pod.key.clone() });
        }
        let begun = !removal.evicted.is_empty() || holders.iter().any(|pod| pod.deletion.is_some());
        let budgets = if begun { Budgets::Await } else { Budgets::Heed };
        round
            .together
            .trials
            .remove(&slot)
            .unwrap_or_else(|| self.try_removal(slot, budgets).map(drop).map_err(blocked))?;
        let Some(closed_at) = closed_at.filter(|at| self.desk.reached(*at)) else { return Ok(RemovalStep::Tainting) };

        if !holders.is_empty() {
            removal.progress = removal.progress.max(closed_at);
            return self.drain(slot, &holders, removal, round);
        }
        if removal.drained.is_none() {
            self.evict_daemons(slot, removal.empty);
        }
        let until = *removal.drained.get_or_insert(now) + rules.deletion_delay_timeout;
        if view.node.delays_deletion && !self.desk.reached(until) {
            return Ok(RemovalStep::Delayed { until });
        }
        if self.desk.reached(until + SETTLING_TIME) { Err(Abandonment::Unsettled) } else { Ok(RemovalStep::Shrinking) }
    }

    fn undo(&mut self, slot: SlotId, removal: &mut Removal, why: Abandonment) -> RemovalStep {
        let view = &self.survey.nodes[slot];
        removal.undoing = Some(why.clone());
        if self.survey.is_blind() || self.survey.config.policy.pause {
            // Nothing is written now, so the pods' wait for the node has yet to begin.
            removal.awaited = None;
            return RemovalStep::Undoing;
        }
        // The clock may have been turned back since.
        let patience = self.desk.now + ANSWER_TIME;
        removal.awaited = Some(removal.awaited.map_or(patience, |until| until.min(patience)));
        let is_overdue = removal.unseen && !self.desk.is_busy(&Subject::Taint(view.node.uid.clone()));
        if view.has_removal_note || view.has_deletion_taint || is_overdue {
            let is_issued = self.desk.issue(Action::Release {
                node: view.node.into(),
                uncordon: self.survey.config.drain.cordon,
                why,
                machine: view.machine.map(|machine| machine.id.clone()),
                group: self.survey.fleet_of(slot).map(|fleet| fleet.group.id.clone()),
            });
            if is_issued && removal.retry == Some(Retry::Due) && removal.awaited <= Some(self.desk.now) {
                (removal.awaited, removal.retry) = (Some(patience), Some(Retry::Late));
            }
        }
        RemovalStep::Undoing
    }

    fn hold_off(&mut self, slot: SlotId, why: Abandonment) {
        let (survey, now) = (self.survey, self.desk.now);
        let uid = &survey.nodes[slot].node.uid;
        self.desk.memory.unneeded.remove(uid);
        if matches!(why, Abandonment::WriteFailed { .. } | Abandonment::DrainStalled { .. } | Abandonment::Unsettled) {
            self.desk.memory.delays.failed = Some(now);
            survey
                .fleet_of(slot)
                .into_iter()
                .for_each(|fleet| self.desk.group(&fleet.group.id).delays.failed = Some(now));
        }
        if why != Abandonment::Leftover {
            self.desk.memory.abandoned.insert(uid.clone(), (now + survey.config.scale_down.recheck_time, why));
        }
    }
}
