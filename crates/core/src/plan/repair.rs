//! Deletes the machines of failed scale-ups, taints the nodes that join too late, and lifts the delete annotations that
//! a removal left behind.

use super::builder::PlanBuilder;
use super::cluster_state::{ClusterState, NodeGroup};
use crate::action::{Action, MachineDeletion, RemovalReason};
use crate::memory::Subject;
use crate::model::{Machine, Mark};
use crate::report::NodeState;

pub(super) fn withdraw_failed(cluster: &ClusterState<'_>, builder: &mut PlanBuilder) {
    if cluster.is_unsynced() {
        return;
    }
    for node_group in cluster.node_groups.iter().filter(|node_group| !node_group.rollout) {
        let has_work = node_group.never_created > 0 || !node_group.failed.is_empty();
        if !has_work || builder.is_busy(&Subject::Withdrawal(node_group.object.id.clone())) {
            continue;
        }
        let spare = node_group.replicas.saturating_sub(node_group.min);
        if node_group.never_created > 0 && spare > 0 {
            let resize = node_group.resize(node_group.replicas - node_group.never_created.min(spare));
            resize.into_iter().for_each(|resize| _ = builder.issue(Action::Shrink { resize, machines: Vec::new() }));
        } else {
            let mut machines = node_group.failed.clone();
            machines.sort_by_key(|gone| {
                !node_group.members.iter().any(|m| m.machine.uid == gone.uid && m.machine.goes_first())
            });
            // An unhealthy cluster may have lost its nodes to a partition, so only machines without one go.
            machines.retain(|gone| gone.node.is_none() || cluster.hold.is_none());
            // The set's controller picks among Failed machines as it likes, so where it may not take all, all are
            // annotated for deletion.
            let is_failed = |gone: &MachineDeletion| {
                node_group.members.iter().any(|m| m.machine.uid == gone.uid && m.machine.has_failed())
            };
            let tied = machines.iter().filter(|gone| is_failed(gone)).count();
            if tied > spare as usize {
                machines.retain(is_failed);
            } else {
                machines.truncate(spare as usize);
            }
            delete_some(node_group, machines.len().min(spare as usize), machines, builder);
        }
    }
}

/// Deletes exactly these machines, or none. Returns whether the action was issued.
pub(super) fn delete(node_group: &NodeGroup<'_>, machines: Vec<MachineDeletion>, builder: &mut PlanBuilder) -> bool {
    delete_some(node_group, machines.len(), machines, builder)
}

fn delete_some(
    node_group: &NodeGroup<'_>,
    count: usize,
    machines: Vec<MachineDeletion>,
    builder: &mut PlanBuilder,
) -> bool {
    let is_chosen = |machine: &Machine| machines.iter().any(|gone| gone.uid == machine.uid);
    let has_other_first =
        node_group.members.iter().any(|member| member.machine.goes_first() && !is_chosen(member.machine));
    // A delete annotation that is being lifted could vanish after we set it and before the replicas are lowered.
    let unmarking = machines.iter().any(|gone| builder.is_busy(&Subject::Machine(gone.uid.clone())));
    if count == 0 || has_other_first || unmarking || !node_group.is_settled() {
        return false;
    }
    let resize = node_group.resize(node_group.replicas - count as u32);
    resize.is_some_and(|resize| builder.issue(Action::Shrink { resize, machines }))
}

/// A machine that we deleted while it had no node may still register one. Its controller can be busy for a long time
/// before it cordons that, and would then drain whatever has been bound to it.
pub(super) fn taint_late_nodes(cluster: &ClusterState<'_>, builder: &mut PlanBuilder) {
    if cluster.counts.deleting == 0 || cluster.snapshot.unsynced().next().is_some() {
        return;
    }
    for (id, view) in cluster.nodes.iter().enumerate().filter(|(_, view)| view.state == NodeState::Deleting) {
        let is_lowered = cluster.node_group_of(id).is_some_and(|node_group| !node_group.ordering);
        let is_deleted_by_us = view.machine.is_some_and(|machine| {
            machine.mark == Some(Mark::Ours) && !machine.has_failed() && (machine.deleting || is_lowered)
        });
        let is_closed =
            view.flags.has_deletion_taint || view.flags.has_removal_note || view.flags.cordoned || view.node.deleting;
        let is_empty = view.load.workloads + view.load.unreadable == 0;
        if is_deleted_by_us && is_empty && !is_closed && !view.node.scale_down_disabled {
            let (node, utilization) = (view.node.into(), view.utilization);
            builder.issue(Action::Taint {
                node,
                cordon: false,
                cause: RemovalReason::Empty,
                utilization,
                pods: vec![],
            });
        }
    }
}

/// Runs last, so that a delete annotation which this pass puts to use stays.
pub(super) fn lift_unused_marks(cluster: &ClusterState<'_>, builder: &mut PlanBuilder) {
    let snapshot = cluster.snapshot;
    if !snapshot.machine_index().has_exceptions || snapshot.unsynced().any(|kind| kind.counts_capacity()) {
        return;
    }
    let is_writable = |machine: &Machine| !machine.deleting && !machine.paused && !snapshot.is_mirror_copy(&machine.id);
    for machine in snapshot.machines().filter(|machine| machine.mark == Some(Mark::Ours) && is_writable(machine)) {
        let group = snapshot.group_of(machine).map(|group| group.id.clone());
        let node_group = cluster.node_groups.iter().find(|node_group| Some(&node_group.object.id) == group.as_ref());
        let in_use = node_group.is_some_and(|node_group| {
            node_group.being_deleted.contains(&machine.uid)
                || node_group.has_surplus()
                || builder.group(&node_group.object.id).order.is_some()
        });
        if !in_use {
            builder.issue(Action::Unmark { machine: machine.id.clone(), uid: machine.uid.clone(), group });
        }
    }
}
