//! Brings the remembered disruptions into line with the nodes.
//!
//! The memory may be stale or lost, and the watch may lag behind our writes. A node's deletion taint and the annotation
//! beside it always say whether it is being removed.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;

use super::advance::time_allowed;
use super::{methods, rollback};
use crate::action::RemovalReason;
use crate::fit::NodeId;
use crate::memory::{Disruption, Phase, Subject, Target};
use crate::model::{Kind, Str};
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::ClusterState;
use crate::report::{NodeState, RollbackReason};

/// Returns the disruptions, each node with its id in this pass. No node is in two of them.
pub(super) fn with_nodes(cluster: &ClusterState<'_>, builder: &mut PlanBuilder) -> Vec<Disruption> {
    let now = builder.now;
    builder.memory.evictions.follow_clock(now);
    let mut is_known = vec![false; cluster.nodes.len()];
    let mut all = Vec::new();
    for mut disruption in find_nodes(cluster, builder, &mut is_known) {
        // The clock may have been turned back.
        disruption.since = disruption.since.min(now);
        disruption.deadline = disruption.deadline.map(|at| at.min(now + time_allowed(cluster, &disruption)));
        if !disruption.has_started() {
            resume_if_annotated(cluster, builder, &mut disruption, &mut all);
        }
        match disruption.phase {
            Phase::Done(_) if disruption.deadline.is_none_or(|at| builder.reached(at)) => continue,
            Phase::AwaitingReplacements if disruption.is_order_lost => disruption.propose_again(),
            _ if disruption.has_started() => follow_taints(cluster, builder, &mut disruption, &mut all),
            _ => {}
        }
        if !disruption.is_spent() {
            all.push(disruption);
        }
    }
    for (id, view) in cluster.nodes.iter().enumerate() {
        if view.flags.has_removal_note && !is_known[id] {
            all.push(adopt(cluster, builder, id));
        } else if is_leftover(cluster, id) && !is_known[id] {
            let mut adopted = adopt(cluster, builder, id);
            adopted.enter(Phase::rolling_back(RollbackReason::Leftover), None);
            all.push(adopted);
        }
    }
    all
}

/// A deletion taint without our annotation is the stock autoscaler's.
fn is_leftover(cluster: &ClusterState<'_>, id: NodeId) -> bool {
    let view = &cluster.nodes[id];
    view.flags.has_deletion_taint
        && !view.flags.has_removal_note
        && cluster.node_group_of(id).is_some_and(|node_group| node_group.bounds().is_some())
}

/// Looks each disruption's nodes up. One that is missing is forgotten, unless the list of nodes is incomplete.
fn find_nodes(cluster: &ClusterState<'_>, builder: &mut PlanBuilder, is_known: &mut [bool]) -> Vec<Disruption> {
    let by_uid =
        LazyCell::new(|| cluster.nodes.iter().map(|view| &view.node.uid).zip(0..).collect::<FxHashMap<_, _>>());
    let find = |uid: &Str, last_id: NodeId| match cluster.nodes.get(last_id) {
        Some(view) if view.node.uid == *uid => Some(last_id),
        _ => by_uid.get(uid).copied(),
    };
    let is_list_incomplete = cluster.snapshot.unsynced().any(|kind| kind == Kind::Node);
    let mut disruptions = std::mem::take(&mut builder.memory.disruptions);
    for disruption in &mut disruptions {
        let has_started = disruption.has_started();
        let mut missing = Vec::new();
        disruption.nodes.retain_mut(|node| {
            let Some(id) = find(&node.uid, node.id) else {
                missing.extend(is_list_incomplete.then(|| node.clone()));
                return false;
            };
            node.id = id;
            (has_started || !is_leftover(cluster, id)) && !std::mem::replace(&mut is_known[id], true)
        });
        if !missing.is_empty() {
            builder.memory.disruptions.push(Disruption { nodes: missing, ..disruption.clone() });
        }
    }
    disruptions
}

/// The memory was saved before these nodes were tainted, or after a rollback that did not last.
fn resume_if_annotated(
    cluster: &ClusterState<'_>,
    builder: &PlanBuilder,
    disruption: &mut Disruption,
    all: &mut Vec<Disruption>,
) {
    let is_annotated = |node: &Target| cluster.nodes[node.id].flags.has_removal_note;
    if !disruption.nodes.iter().any(is_annotated) {
        return;
    }
    let annotated: Vec<_> = disruption.nodes.extract_if(.., |node| is_annotated(node)).map(|node| node.id).collect();
    let adopted = annotated.into_iter().map(|id| adopt(cluster, builder, id));
    match &disruption.phase {
        Phase::Done(why) => all.extend(adopted.map(|mut adopted| {
            adopted.enter(Phase::rolling_back(why.clone()), None);
            adopted
        })),
        _ if !methods::of(disruption.reason).searches() => {
            all.extend(adopted);
        }
        _ => {
            disruption.nodes = adopted.flat_map(|adopted| adopted.nodes).collect();
            disruption.is_resumed = true;
            disruption.phase = Phase::Tainted;
            disruption.deadline = Some(builder.now + time_allowed(cluster, disruption));
        }
    }
}

/// A removal of which only the node tells. Its reason is the one that would apply now.
fn adopt(cluster: &ClusterState<'_>, builder: &PlanBuilder, id: NodeId) -> Disruption {
    let (view, now) = (&cluster.nodes[id], builder.now);
    let is_empty = cluster.pods_to_evict(id, now).next().is_none();
    let reason = match view.state {
        NodeState::Unready => RemovalReason::Unready,
        _ if let Some(reason) = cluster.due_for(id) => reason,
        _ if is_empty => RemovalReason::Empty,
        _ if cluster.config.policy.consolidation.enabled && methods::over_threshold(cluster, id).is_some() => {
            RemovalReason::Consolidated
        }
        _ => RemovalReason::Underutilized,
    };
    let node = Target { was_empty: is_empty, tainted_at: Some(now), ..Target::new(view.node, id) };
    let mut adopted = Disruption::propose(reason, vec![node], Vec::new(), now);
    adopted.is_resumed = true;
    adopted.phase = Phase::Tainted;
    adopted.deadline = Some(now + time_allowed(cluster, &adopted));
    adopted
}

/// Notes the taints that the watch has shown, and ends the removal of each node that has none and will get none.
fn follow_taints(
    cluster: &ClusterState<'_>,
    builder: &mut PlanBuilder,
    disruption: &mut Disruption,
    all: &mut Vec<Disruption>,
) {
    let now = builder.now;
    let mut never_tainted = Vec::new();
    for mut node in std::mem::take(&mut disruption.nodes) {
        let view = &cluster.nodes[node.id];
        if view.flags.has_deletion_taint {
            node.tainted_at = Some(node.tainted_at.map_or(now, |at| at.min(now)));
            node.is_taint_unseen = false;
        }
        let is_untainted = !view.flags.has_deletion_taint
            && !view.flags.has_removal_note
            && !builder.is_busy(&Subject::Taint(node.uid.clone()));
        let failure = match node.failed_write.take() {
            None if is_untainted && node.is_taint_unseen => Some("the taint did not show in time".into()),
            failure => failure,
        };
        let failure = failure.map(|message| RollbackReason::WriteFailed { message });
        if is_untainted && !node.is_taint_unseen {
            let why = disruption.phase.rollback_reason().cloned().or(failure);
            match why.or(node.tainted_at.map(|_| RollbackReason::TaintLifted)) {
                Some(why) => all.extend(rollback::finish(cluster, builder, disruption, node, why)),
                None => never_tainted.push(Target::new(view.node, node.id)),
            }
        } else if let Some(why) = failure.filter(|_| disruption.is_removing()) {
            all.extend(rollback::begin(builder, disruption, node, why));
        } else if view.state == NodeState::Deleting && disruption.is_removing() && disruption.phase != Phase::Deleting {
            all.push(disruption.split(node, Phase::Deleting, Some(now)));
        } else {
            disruption.nodes.push(node);
        }
    }
    // The write met a conflict or a busy server, so the removal is tried again.
    if disruption.nodes.is_empty() && !never_tainted.is_empty() {
        disruption.nodes = never_tainted;
        disruption.propose_again();
    }
}
