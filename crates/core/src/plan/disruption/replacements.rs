//! The new nodes that a disruption needs before its own are drained.
//!
//! A replacement is known only by its group, and any empty node of that group serves as one. So a replacement that was
//! ordered before a crash is found again, whatever was saved.

use std::time::Duration;

use super::{Planner, methods, rollback};
use crate::action::{Action, Purpose};
use crate::fit::NodeId;
use crate::memory::{Disruption, Phase, Subject};
use crate::model::ObjectId;
use crate::plan::cluster_state::{ClusterState, NodeGroupId};
use crate::report::*;

/// One entry for each replacement whose group still exists.
pub(super) fn groups_of(cluster: &ClusterState<'_>, disruption: &Disruption) -> Vec<NodeGroupId> {
    let find = |id: &ObjectId| cluster.node_groups.iter().position(|node_group| node_group.object.id == *id);
    disruption.replacements.iter().filter_map(find).collect()
}

/// Splits replacements into the empty nodes that serve as some of them, and the groups that must grow for the rest.
pub(super) fn reuse(
    cluster: &ClusterState<'_>,
    wanted: &[NodeGroupId],
    empty_nodes: &[NodeId],
) -> (Vec<NodeId>, Vec<NodeGroupId>) {
    let (mut reused, mut to_order) = (Vec::new(), Vec::new());
    for &node_group in wanted {
        let serves = |id: &&NodeId| cluster.nodes[**id].node_group == Some(node_group) && !reused.contains(*id);
        match empty_nodes.iter().find(serves) {
            Some(&id) => reused.push(id),
            None => to_order.push(node_group),
        }
    }
    (reused, to_order)
}

impl Planner<'_, '_> {
    /// Whether any of the groups is being resized, or has nodes on their way.
    pub(super) fn is_any_growing(&mut self, node_groups: &[NodeGroupId]) -> bool {
        node_groups.iter().map(|&id| &self.cluster.node_groups[id]).any(|node_group| {
            node_group.ordering
                || node_group.booting + node_group.counts.starting > 0
                || self.builder.is_busy(&Subject::Group(node_group.object.id.clone()))
        })
    }

    pub(super) fn order_replacements(&mut self, disruption: &mut Disruption, to_order: &[NodeGroupId]) {
        let cluster = self.cluster;
        let nodes: Vec<_> = disruption.node_ids().map(|id| cluster.nodes[id].node.name.clone()).collect();
        for (id, node_group) in cluster.node_groups.iter().enumerate() {
            let count = to_order.iter().filter(|&&wanted| wanted == id).count() as u32;
            let resize = node_group.resize(node_group.replicas + count).filter(|_| count > 0);
            if let Some((resize, template)) = resize.zip(node_group.template.clone()) {
                self.builder.issue(Action::Grow {
                    resize,
                    purpose: Purpose::Replacement { nodes: nodes.clone(), cause: disruption.reason },
                    template,
                });
            }
        }
        self.enter(disruption, Phase::AwaitingReplacements);
    }

    /// Taints the nodes once their replacements are ready, or gives the disruption up.
    ///
    /// The replacements are paid for, so the delay after a scale-up does not apply. Those of a disruption that is given
    /// up become empty nodes like any other.
    pub(super) fn await_replacements(&mut self, disruption: &mut Disruption) {
        if disruption.phase != Phase::AwaitingReplacements {
            return;
        }
        if self.cluster.snapshot.unsynced().next().is_some() || self.cluster.config.policy.pause {
            return self.restart_deadline(disruption);
        }
        let ids: Vec<_> = disruption.node_ids().collect();
        let try_to_start =
            if disruption.reason.is_rotation() { Self::try_to_start_rotation } else { Self::try_to_start };
        let wait = try_to_start(self, disruption).unwrap_or_else(|why| {
            self.removals.disruptions.extend(rollback::pause_replacements(self.builder, disruption, &why));
            disruption.nodes.clear();
            None
        });
        for id in ids.into_iter().filter(|&id| self.cluster.nodes[id].state != NodeState::Deleting) {
            match (disruption.has_started(), disruption.node_ids().any(|member| member == id)) {
                (true, true) => {}
                (false, false) => self.reconsider(id),
                _ => {
                    let wait = wait.clone().unwrap_or(Wait::Turn);
                    self.removals.verdicts[id] = Some(NodeVerdict::Unneeded { since: disruption.since, wait });
                }
            }
        }
    }

    /// `Ok(None)` once the nodes are being tainted.
    fn try_to_start(&mut self, disruption: &mut Disruption) -> Result<Option<Wait>, RollbackReason> {
        let (cluster, scope) = (self.cluster, self.scope_of(disruption));
        if !methods::of(disruption.reason).is_enabled(cluster.config) {
            return Err(RollbackReason::TurnedOff);
        }
        let mut why = RollbackReason::ReplacementFailed;
        disruption.nodes.retain(|node| {
            let blocker = self.blocker_before_start(node.id, scope);
            let may_go = blocker.is_none() && cluster.nodes[node.id].state == NodeState::Ready;
            if let Some(blocker) = blocker {
                why = RollbackReason::Blocked { blocker };
            }
            may_go
        });
        if disruption.nodes.is_empty() {
            return Err(why);
        }
        if self.closed_window(Duration::ZERO).is_some() {
            return Err(RollbackReason::WindowClosed);
        }
        let (ids, wanted): (Vec<_>, _) = (disruption.node_ids().collect(), groups_of(cluster, disruption));
        let is_promised = ids.iter().any(|&id| self.sim.nodes()[id].promised > 0);
        let wait = (self.is_any_growing(&wanted).then_some(Wait::Replacement))
            .or_else(|| ids.iter().find_map(|&id| self.unsettled_group(id)))
            .or((self.removals.budget.is_draining() || is_promised).then_some(Wait::Turn));
        if wait.is_some() && !self.is_overdue(disruption) {
            return Ok(wait);
        }
        if matches!(wait, Some(Wait::Settling | Wait::Turn)) {
            return Err(RollbackReason::Unsettled);
        }

        let mut kept = self.dry_run_removals(&ids, &[], scope);
        let going: Vec<_> = ids.iter().copied().filter(|id| !kept.contains_key(id)).collect();
        let is_empty =
            |id: &NodeId| cluster.nodes[*id].state == NodeState::Ready && cluster.nodes[*id].load.workloads == 0;
        let empty_nodes: Vec<_> = (0..cluster.nodes.len()).filter(is_empty).collect();
        let (arrived, missing) = reuse(cluster, &wanted, &empty_nodes);
        if going.is_empty() || !methods::of(disruption.reason).is_worthwhile(cluster, &going, &arrived) {
            let has_failed = missing.iter().any(|&id| cluster.node_groups[id].backoff.is_some());
            let blocked = kept.pop_first().filter(|_| !has_failed);
            return Err(blocked.map_or(why, |(_, blocker)| RollbackReason::Blocked { blocker }));
        }
        disruption.nodes.retain(|node| going.contains(&node.id));
        Ok((!self.place_pods_and_taint(disruption)).then_some(Wait::Turn))
    }
}
