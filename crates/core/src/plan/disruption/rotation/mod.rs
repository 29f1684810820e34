//! Replaces drifted and expired nodes by new ones of their own groups.
//!
//! Each group has one such disruption at a time. Groups boot their replacements side by side, so that one whose
//! template cannot boot delays no other, and take turns to drain.

mod order;
mod report;
mod start;

use std::time::Duration;

use super::Planner;
use crate::fit::NodeId;
use crate::memory::{Disruption, Phase, Postponement, Rotation, Stop};
use crate::model::Str;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::{ClusterState, NodeGroupId, revision};
use crate::report::*;

/// The first stop after a replacement that did not work, and after one that left the pods too little room. Each further
/// stop lasts twice as long.
const STOP_AFTER_FAILURE: Duration = Duration::from_hours(1);
const STOP_FOR_ROOM: Duration = Duration::from_mins(1);
const LONGEST_STOP: Duration = Duration::from_hours(8);
const POSTPONEMENT: Duration = Duration::from_hours(1);
/// This keeps the saved state far under the size of a ConfigMap.
const MOST_POSTPONED: usize = 20;

/// The group's ready nodes that were ordered, or kept, to take the pods of outdated ones.
pub(super) fn replacements_in(
    cluster: &ClusterState<'_>,
    builder: &mut PlanBuilder,
    group: NodeGroupId,
) -> Vec<NodeId> {
    let node_group = &cluster.node_groups[group];
    let Some(order) = &builder.group(&node_group.object.id).rotation.order else { return Vec::new() };
    let is_replacement = |id: &NodeId| {
        let view = &cluster.nodes[*id];
        let is_new = view.machine.is_some_and(|machine| machine.created > order.newest_machine);
        (is_new || order.reused.contains(&view.node.uid))
            && view.state == NodeState::Ready
            && !view.flags.cordoned
            && !view.flags.has_deletion_taint
            && cluster.due_for(*id).is_none()
    };
    node_group.nodes.iter().copied().filter(is_replacement).collect()
}

/// The group in which this disruption is replacing nodes.
pub(super) fn group_of(cluster: &ClusterState<'_>, disruption: &Disruption) -> Option<NodeGroupId> {
    let is_under_way = disruption.phase == Phase::AwaitingReplacements || disruption.is_removing();
    let mut nodes = disruption.node_ids().filter(|_| is_under_way && disruption.reason.is_rotation());
    nodes.find(|&id| cluster.nodes[id].state != NodeState::Deleting).and_then(|id| cluster.nodes[id].node_group)
}

impl Planner<'_, '_> {
    fn rotation(&mut self, group: NodeGroupId) -> &mut Rotation {
        let group = self.cluster.node_groups[group].object;
        let rotation = &mut self.builder.group(&group.id).rotation;
        if rotation.revision.is_empty() {
            rotation.revision = revision(group);
        }
        rotation
    }

    fn stop_of(&mut self, group: NodeGroupId) -> Option<Stop> {
        let now = self.builder.now;
        let stop = self.builder.group(&self.cluster.node_groups[group].object.id).rotation.stop.as_mut()?;
        // The clock may have been turned back.
        stop.until = stop.until.min(now + stop.length);
        Some(stop.clone()).filter(|stop| !self.builder.reached(stop.until))
    }

    fn stop(&mut self, group: NodeGroupId, least: Duration, why: Str) {
        let now = self.builder.now;
        let stop = &mut self.rotation(group).stop;
        let length = stop.as_ref().map_or(least, |last| (last.length * 2).clamp(least, LONGEST_STOP));
        *stop = Some(Stop { until: now + length, length, why });
    }

    /// Keeps the same from being tried again at once: in the whole group, or for this node alone.
    fn note_given_up(&mut self, id: NodeId, why: &RollbackReason) {
        use RollbackReason::*;
        let (view, now) = (&self.cluster.nodes[id], self.builder.now);
        let Some(group) = view.node_group else { return };
        let least = match why {
            WindowClosed | Upgrade { .. } | TurnedOff | PodsPending { .. } => return,
            Blocked { blocker: Blocker::Held(_) | Blocker::Promised(_) } => return,
            // The new nodes may be at fault, and the next drain would harm another workload.
            ReplacementFailed | WorkloadNotReady { .. } | NotRescheduled { .. } => Some(STOP_AFTER_FAILURE),
            Blocked { blocker: Blocker::NoPlace(_) } => Some(STOP_FOR_ROOM),
            _ => None,
        };
        let backoff = self.cluster.node_groups[group].backoff.as_ref().filter(|_| *why == ReplacementFailed);
        let why: Str = match backoff {
            Some(backoff) => format!("a replacement did not become ready, as {}", backoff.failure).into(),
            None => format!("node {} stays, as {why}", view.node.name).into(),
        };
        match least {
            Some(least) if self.stop_of(group).is_none() => self.stop(group, least, why),
            None if self.rotation(group).postponed.len() < MOST_POSTPONED => {
                self.rotation(group)
                    .postponed
                    .insert(view.node.uid.clone(), Postponement { until: now + POSTPONEMENT, why });
            }
            None => self.stop(group, STOP_FOR_ROOM, why),
            Some(_) => {}
        }
    }

    /// Takes note of the drains that have ended since the last pass, either way.
    fn note_endings(&mut self) {
        self.each_disruption(|planner, disruption| {
            if !disruption.reason.is_rotation() || disruption.is_noted {
                return;
            }
            for id in disruption.node_ids() {
                let view = &planner.cluster.nodes[id];
                if let Some(why) = disruption.phase.rollback_reason() {
                    planner.note_given_up(id, why);
                } else if let Some(group) = view.node_group.filter(|_| view.state == NodeState::Deleting) {
                    let rotation = planner.rotation(group);
                    if rotation.order.as_ref().is_none_or(|order| order.nodes.contains(&view.node.uid)) {
                        (rotation.order, rotation.stop) = (None, None);
                    }
                }
            }
            disruption.is_noted = disruption.phase.rollback_reason().is_some();
        });
    }
}
