//! A removal under way: taint, look again, drain, shrink. Every pass checks it afresh, and it can be undone at each step.
//!
//! The taint and the note beside it are the record. After a restart they are enough to carry on.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Sweep;
use super::drain::Round;
use super::pins::{Budgets, must_move};
use crate::action::{Action, MachineDeletion};
use crate::fit::NodeId;
use crate::memory::{ANSWER_TIME, Removal, Retry, Subject};
use crate::model::*;
use crate::plan::cluster_state::NodeGroupId;
use crate::plan::repair;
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
    pub fn find_removals(&mut self) -> Vec<NodeId> {
        let (cluster, now) = (self.cluster, self.builder.now);
        let mut known = std::mem::take(&mut self.builder.memory.removals);
        let mut under_way = Vec::new();
        for (node_id, view) in cluster.nodes.iter().enumerate() {
            let node = view.node;
            let tainted = view.has_deletion_taint;
            let mut removal = match known.remove(&node.uid) {
                Some(removal) => removal,
                None if view.has_removal_note => {
                    let empty = self.holders(node_id).is_empty();
                    let undoing = self.builder.memory.abandoned.get(&node.uid).map(|(_, why)| why.clone());
                    Removal { tainted: Some(now), undoing, ..Removal::new(self.cause(node_id, empty), empty, now) }
                }
                None if tainted
                    && cluster.node_group_of(node_id).is_some_and(|node_group| node_group.bounds().is_some()) =>
                {
                    Removal {
                        undoing: Some(RollbackReason::Leftover),
                        ..Removal::new(self.cause(node_id, true), true, now)
                    }
                }
                None => continue,
            };
            if tainted {
                removal.tainted.get_or_insert(now);
                removal.unseen = false;
            } else if !view.has_removal_note && !self.builder.is_busy(&Subject::Taint(node.uid.clone())) {
                if !removal.unseen {
                    if let Some(why) = removal.undoing.take().or(removal.tainted.map(|_| RollbackReason::TaintLifted)) {
                        self.hold_off(node_id, why);
                    }
                    continue;
                }
                // The node looks open and may not be. It is no room for anybody until the taint is surely off.
                removal
                    .undoing
                    .get_or_insert(RollbackReason::WriteFailed { message: "the taint did not show in time".into() });
            }
            if view.state != NodeState::Deleting {
                self.verdicts[node_id] = Some(NodeVerdict::Removing { step: RemovalStep::Tainting });
                under_way.push(node_id);
            }
            self.builder.memory.removals.insert(node.uid.clone(), removal);
        }
        if cluster.snapshot.unsynced().any(|kind| kind == Kind::Node) {
            self.builder.memory.removals.append(&mut known);
        }
        under_way
    }

    pub fn carry_on(&mut self, under_way: &[NodeId]) -> Running {
        let mut running = Running::default();
        let mut drained = BTreeMap::<NodeGroupId, Vec<MachineDeletion>>::new();
        let mut round = Round { together: self.review_together(under_way), asked: BTreeMap::new(), drains: 0 };
        for &node_id in under_way {
            let view = &self.cluster.nodes[node_id];
            let Some(mut removal) = self.builder.memory.removals.remove(&view.node.uid) else { continue };
            let step = match removal.undoing.clone() {
                Some(why) => Err(why),
                None => self.advance(node_id, &mut removal, &mut round),
            };
            let step = step.unwrap_or_else(|why| self.undo(node_id, &mut removal, why));
            if let (RemovalStep::Shrinking, Some(node_group), Some(machine)) = (step, view.node_group, view.machine) {
                let (node, cause) = (Some(view.node.into()), removal.cause);
                let departure = MachineDeletion { machine: machine.id.clone(), uid: machine.uid.clone(), node, cause };
                drained.entry(node_group).or_default().push(departure);
            }
            if step != RemovalStep::Undoing {
                running.count(removal.empty);
            }
            self.verdicts[node_id] = Some(NodeVerdict::Removing { step });
            self.builder.memory.removals.insert(view.node.uid.clone(), removal);
        }
        for (node_group, machines) in drained {
            repair::delete(&self.cluster.node_groups[node_group], machines, self.builder);
        }
        running
    }

    fn advance(
        &mut self,
        node_id: NodeId,
        removal: &mut Removal,
        round: &mut Round<'a>,
    ) -> Result<RemovalStep, RollbackReason> {
        let (view, rules, now) = (&self.cluster.nodes[node_id], &self.cluster.config.drain, self.builder.now);
        if !view.has_deletion_taint && removal.tainted.is_some() {
            return Err(RollbackReason::TaintLifted);
        }
        let holders = self.holders(node_id);
        let blocked = |blocker| RollbackReason::Blocked { blocker };
        // A surplus may be our own deletion, which the watch has shown on the group and not yet on the machine.
        let in_surplus = removal.drained.is_some()
            && self.cluster.node_group_of(node_id).is_some_and(|node_group| node_group.has_surplus());
        // While a list is incomplete, a group or machine that seems to be missing is no reason to give up.
        let blocker = self.standing_blockers(node_id).next();
        if self.cluster.is_unsynced()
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
            return Err(RollbackReason::PodArrived { pod: pod.key.clone() });
        }
        let begun = !removal.evicted.is_empty() || holders.iter().any(|pod| pod.deletion.is_some());
        let budgets = if begun { Budgets::Await } else { Budgets::Heed };
        round
            .together
            .trials
            .remove(&node_id)
            .unwrap_or_else(|| self.try_removal(node_id, budgets).map(drop).map_err(blocked))?;
        let Some(closed_at) = closed_at.filter(|at| self.builder.reached(*at)) else {
            return Ok(RemovalStep::Tainting);
        };

        if !holders.is_empty() {
            removal.progress = removal.progress.max(closed_at);
            return self.drain(node_id, &holders, removal, round);
        }
        if removal.drained.is_none() {
            self.evict_daemons(node_id, removal.empty);
        }
        let until = *removal.drained.get_or_insert(now) + rules.deletion_delay_timeout;
        if view.node.delays_deletion && !self.builder.reached(until) {
            return Ok(RemovalStep::Delayed { until });
        }
        if self.builder.reached(until + SETTLING_TIME) {
            Err(RollbackReason::Unsettled)
        } else {
            Ok(RemovalStep::Shrinking)
        }
    }

    fn undo(&mut self, node_id: NodeId, removal: &mut Removal, why: RollbackReason) -> RemovalStep {
        let view = &self.cluster.nodes[node_id];
        removal.undoing = Some(why.clone());
        if self.cluster.is_unsynced() || self.cluster.config.policy.pause {
            // Nothing is written now, so the pods' wait for the node has yet to begin.
            removal.awaited = None;
            return RemovalStep::Undoing;
        }
        // The clock may have been turned back since.
        let patience = self.builder.now + ANSWER_TIME;
        removal.awaited = Some(removal.awaited.map_or(patience, |until| until.min(patience)));
        let is_overdue = removal.unseen && !self.builder.is_busy(&Subject::Taint(view.node.uid.clone()));
        if view.has_removal_note || view.has_deletion_taint || is_overdue {
            let is_issued = self.builder.issue(Action::Release {
                node: view.node.into(),
                uncordon: self.cluster.config.drain.cordon,
                why,
                machine: view.machine.map(|machine| machine.id.clone()),
                group: self.cluster.node_group_of(node_id).map(|node_group| node_group.object.id.clone()),
            });
            if is_issued && removal.retry == Some(Retry::Due) && removal.awaited <= Some(self.builder.now) {
                (removal.awaited, removal.retry) = (Some(patience), Some(Retry::Late));
            }
        }
        RemovalStep::Undoing
    }

    fn hold_off(&mut self, node_id: NodeId, why: RollbackReason) {
        let (cluster, now) = (self.cluster, self.builder.now);
        let uid = &cluster.nodes[node_id].node.uid;
        self.builder.memory.unneeded.remove(uid);
        if matches!(
            why,
            RollbackReason::WriteFailed { .. } | RollbackReason::DrainStalled { .. } | RollbackReason::Unsettled
        ) {
            self.builder.memory.delays.failed = Some(now);
            cluster
                .node_group_of(node_id)
                .into_iter()
                .for_each(|node_group| self.builder.group(&node_group.object.id).delays.failed = Some(now));
        }
        if why != RollbackReason::Leftover {
            self.builder.memory.abandoned.insert(uid.clone(), (now + cluster.config.scale_down.recheck_time, why));
        }
    }
}
