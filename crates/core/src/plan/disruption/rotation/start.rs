//! Waits for the replacements of outdated nodes, and starts the drain once they are ready and it has its turn.

use std::time::Duration;

use super::order::SCOPE;
use super::{group_of, replacements_in};
use crate::memory::Disruption;
use crate::plan::cluster_state::NodeGroupId;
use crate::plan::disruption::Planner;
use crate::report::*;

impl Planner<'_, '_> {
    /// `Ok(None)` once the nodes are being tainted.
    pub(in crate::plan::disruption) fn try_to_start_rotation(
        &mut self,
        disruption: &mut Disruption,
    ) -> Result<Option<Wait>, RollbackReason> {
        let first = disruption.node_ids().next();
        let result = self.start_when_ready(disruption);
        if let Some((id, why)) = first.zip(result.as_ref().err()) {
            self.note_given_up(id, why);
        }
        result
    }

    /// Whether no machine came of the order, good or bad, as after a crash just before the write.
    fn is_order_lost(&mut self, group: NodeGroupId) -> bool {
        let node_group = &self.cluster.node_groups[group];
        let newest = node_group.members.iter().map(|member| member.machine.created).max();
        node_group.backoff.is_none() && newest <= self.rotation(group).order.as_ref().map(|order| order.newest_machine)
    }

    fn start_when_ready(&mut self, disruption: &mut Disruption) -> Result<Option<Wait>, RollbackReason> {
        let cluster = self.cluster;
        disruption.nodes.retain(|node| cluster.due_for(node.id).is_some());
        // An edit of the template ends the order, since its machines have drifted too.
        let group = group_of(cluster, disruption).filter(|&group| self.rotation(group).order.is_some());
        let group = group.ok_or(RollbackReason::TurnedOff)?;
        if let Some(upgrade) = cluster.upgrade.clone() {
            return Err(RollbackReason::Upgrade { upgrade });
        }
        let is_overdue = self.is_overdue(disruption);
        if replacements_in(cluster, self.builder, group).len() < disruption.replacements.len() {
            return match (is_overdue, self.is_any_growing(&[group])) {
                (false, true) => Ok(Some(Wait::Replacement)),
                (false, false) if self.is_order_lost(group) => Err(RollbackReason::TurnedOff),
                _ => Err(RollbackReason::ReplacementFailed),
            };
        }
        let mut why = RollbackReason::TurnedOff;
        disruption.nodes.retain(|node| match self.blocker_before_start(node.id, SCOPE) {
            Some(blocker) => {
                why = RollbackReason::Blocked { blocker };
                false
            }
            None => cluster.nodes[node.id].state == NodeState::Ready,
        });
        if disruption.nodes.is_empty() {
            return Err(why);
        }
        if self.closed_window(Duration::ZERO).is_some() {
            return Err(RollbackReason::WindowClosed);
        }
        if self.removals.budget.is_draining() || self.wait_for_turn(false).is_some() {
            if self.removals.budget.is_removing() {
                // The removal that runs has deadlines of its own.
                self.restart_deadline(disruption);
            }
            return if self.is_overdue(disruption) { Err(RollbackReason::TurnedOff) } else { Ok(Some(Wait::Turn)) };
        }

        let ids: Vec<_> = disruption.node_ids().collect();
        let evictions = ids.iter().map(|&id| self.pods_to_evict(id).len() as u32).sum();
        let wait = (self.unsettled_group(ids[0]))
            .or_else(|| ids.iter().find_map(|&id| self.wait_for_completion(id)))
            .or_else(|| self.wait_for_policy(evictions, Duration::ZERO));
        if wait.is_some() {
            return if is_overdue { Err(RollbackReason::Unsettled) } else { Ok(wait) };
        }
        let mut kept = self.dry_run_removals(&ids, &[], SCOPE);
        if kept.len() == ids.len()
            && let Some((_, blocker)) = kept.pop_first()
        {
            // Most blockers pass, such as a disruption budget that another drain has just used.
            return match is_overdue || matches!(blocker, Blocker::NoPlace(_)) {
                true => Err(RollbackReason::Blocked { blocker }),
                false => Ok(Some(Wait::Blocked { blocker: Box::new(blocker) })),
            };
        }
        disruption.nodes.retain(|node| !kept.contains_key(&node.id));
        Ok((!self.place_pods_and_taint(disruption)).then_some(Wait::Turn))
    }
}
