//! Where the scheduler might send an evicted pod. Nothing steers it, so any node with room counts.

use rustc_hash::FxHashMap;

use super::Candidate;
use crate::action::might_be_member;
use crate::fit::{DemandId, NodeId};
use crate::model::{Node, Pod, Scaling, Str, keys};
use crate::plan::cluster_state::{ClusterState, NodeGroupId, NodeView};
use crate::report::NodeState;

/// What makes a node a worse place for a pod than the one that it has.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct NodeKind<'a> {
    pub architecture: Option<&'a Str>,
    pub is_spot: bool,
    /// Its group's, under the priority expander.
    pub priority: Option<i64>,
}

#[derive(Default)]
pub(in crate::plan::disruption) struct Destinations<'a> {
    /// The nodes that take pods, by kind. Sorted when first needed.
    by_kind: Option<Vec<(NodeKind<'a>, Vec<NodeId>)>>,
    /// For a demand and the index of a kind, a node with room.
    known: FxHashMap<(DemandId, usize), Option<NodeId>>,
}

fn kind_of<'a>(cluster: &ClusterState<'a>, node: &'a Node, node_group: Option<NodeGroupId>) -> NodeKind<'a> {
    let priority = node_group.and_then(|id| cluster.priority_of(id));
    NodeKind { architecture: node.label(keys::ARCH), is_spot: node.is_spot(), priority }
}

fn sort_by_kind<'a>(cluster: &ClusterState<'a>) -> Vec<(NodeKind<'a>, Vec<NodeId>)> {
    let mut by_kind = Vec::<(NodeKind<'a>, Vec<NodeId>)>::new();
    for (id, view) in cluster.nodes.iter().enumerate() {
        // A starting node takes pods as soon as its taints allow.
        if !view.flags.cordoned && (view.node.is_ready() || view.state == NodeState::Starting) {
            let mut kind = kind_of(cluster, view.node, view.node_group);
            if has_unreadable_group(cluster, view) {
                kind.priority = Some(i64::MIN);
            }
            match by_kind.iter_mut().find(|(known, _)| *known == kind) {
                Some((_, ids)) => ids.push(id),
                None => by_kind.push((kind, vec![id])),
            }
        }
    }
    by_kind
}

/// Its rank is not known, so it counts as the lowest.
fn has_unreadable_group(cluster: &ClusterState<'_>, view: &NodeView<'_>) -> bool {
    let is_invalid = view.node_group.is_some_and(|id| matches!(cluster.node_groups[id].scaling, Scaling::Invalid(_)));
    let machine = view.machine.filter(|_| view.node_group.is_none());
    is_invalid
        || machine.is_some_and(|it| cluster.snapshot.unreadable().any(|(group, _)| might_be_member(&it.id, group)))
}

/// A node of an unwanted kind that has room for the pod, among those that exist and the replacements on trial.
pub(super) fn might_move_to<'a>(
    node: &mut Candidate<'_, '_, 'a>,
    pod: &'a Pod,
    is_unwanted: impl Fn(&NodeKind<'a>) -> bool,
) -> Option<(Str, NodeKind<'a>)> {
    let (cluster, sim, trial) = (node.cluster, &mut *node.planner.sim, &mut node.planner.removals.trial);
    let Destinations { by_kind, known } = &mut trial.destinations;
    for (at, (kind, ids)) in by_kind.get_or_insert_with(|| sort_by_kind(cluster)).iter().enumerate() {
        if is_unwanted(kind) {
            let demand = sim.demand(pod);
            let find = || ids.iter().copied().find(|&id| sim.might_take(demand, id));
            if let Some(id) = *known.entry((demand, at)).or_insert_with(find) {
                return Some((cluster.nodes[id].node.name.clone(), *kind));
            }
        }
    }
    trial.replacements.clone().find_map(|id| {
        let template = sim.nodes()[id].template?;
        let node_group = cluster.node_groups.iter().position(|node_group| node_group.object.id == template.group);
        let kind = Some(kind_of(cluster, &template.node, node_group)).filter(&is_unwanted)?;
        let demand = sim.demand(pod);
        sim.might_take(demand, id).then(|| (template.node.name.clone(), kind))
    })
}
