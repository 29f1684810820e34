//! Nodes that report Ready before they have what the rest of their group has: labels and devices that agents add, room
//! that a storage driver reports, and no taint that an agent lifts. Taken for ready, they would seem to suit no pod.

use std::cell::LazyCell;
use std::ptr;

use rustc_hash::FxHashMap;

use super::sample::{self, MATURE};
use super::{Draft, copy, infer, per_node};
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::{ClusterState, NodeGroup, NodeView};
use crate::report::{NodeState, Origin};

/// The nodes that count as starting all the same.
pub(in crate::plan) fn awaiting_agents(cluster: &ClusterState<'_>, builder: &mut PlanBuilder) -> Vec<usize> {
    let (now, seen): (_, &PlanBuilder) = (builder.now, builder);
    let sample_nodes = LazyCell::new(|| sample::sample_nodes(cluster, seen, MATURE));
    let mut waiting = Vec::new();
    for node_group in cluster.node_groups.iter().filter(|node_group| node_group.bounds().is_some()) {
        let startup_time = node_group.startup_time(cluster.config);
        let is_young = |view: &NodeView<'_>| view.state == NodeState::Ready && now.since(view.created) < startup_time;
        let young: Vec<_> = node_group.nodes.iter().copied().filter(|&id| is_young(&cluster.nodes[id])).collect();
        if young.is_empty() {
            continue;
        }
        let learned = sample::remembered(node_group.object, seen)
            .or_else(|| sample::of_node_group(node_group, cluster, now, startup_time));
        let newest_seen = learned.as_ref().map(|learned| learned.history.as_ref().map_or(learned.seen, |h| h.newest));
        let expected = learned
            .map(|learned| copy(&learned, node_group))
            .or_else(|| infer::draft(node_group.object, &sample_nodes, cluster));
        let Some(expected) = expected else { continue };
        let mut by_class = FxHashMap::default();
        for id in young.into_iter().filter(|&id| cluster.nodes[id].is_current && !cluster.nodes[id].flags.cordoned) {
            let view = &cluster.nodes[id];
            // A taint that comes after the node was seen without it is nobody's startup taint.
            let is_unseen = newest_seen.is_some_and(|at| view.created > at);
            if lacks_devices(view, &expected, cluster)
                || view.node.taints.iter().any(|t| per_node::is_lifted_by_an_agent(&t.key))
            {
                waiting.push((id, view.created + startup_time));
            } else if *by_class.entry(ptr::from_ref(view.node_class)).or_insert_with(|| lacks_labels(view, &expected))
                || lacks_storage(view, &expected, cluster)
                || (is_unseen && has_odd_taint(view, &expected, node_group, cluster))
            {
                waiting.push((id, view.created + MATURE.min(startup_time)));
            }
        }
    }
    drop(sample_nodes);
    waiting.retain(|(_, until)| !builder.reached(*until));
    if !waiting.is_empty() {
        // What is expected of them changes as other nodes become old enough to be samples.
        for view in &cluster.nodes {
            builder.reached(view.created + MATURE);
        }
    }
    waiting.into_iter().map(|(id, _)| id).collect()
}

fn lacks_devices(view: &NodeView<'_>, expected: &Draft, cluster: &ClusterState<'_>) -> bool {
    let has = cluster.snapshot.devices().counts.get(&view.node.name);
    view.lacks_devices(&expected.node.allocatable, has) || view.lacks_devices(&expected.devices, has)
}

fn lacks_labels(view: &NodeView<'_>, expected: &Draft) -> bool {
    let is_late = |key: &Str, value: &Str| {
        let found = view.node.labels.get(key);
        let is_seen = || matches!(expected.origins.labels.get(key), Some(Origin::Seen { .. }));
        (found.is_none() || (found != Some(value) && per_node::healthy_value(key).is_some())) && is_seen()
    };
    // The kubelet registers with its role, so a node without this one is of another pool.
    expected.node.labels.iter().any(|(key, value)| &**key != keys::WORKER_ROLE && is_late(key, value))
}

fn lacks_storage(view: &NodeView<'_>, expected: &Draft, cluster: &ClusterState<'_>) -> bool {
    let has = |class: &Str| sample::own_storage(view, cluster.snapshot).any(|capacity| capacity.class == *class);
    !expected.local_storage.iter().all(|(class, _)| has(class))
}

fn has_odd_taint(
    view: &NodeView<'_>,
    expected: &Draft,
    node_group: &NodeGroup<'_>,
    cluster: &ClusterState<'_>,
) -> bool {
    let lasting = super::consensus::lasting_taints(view, &node_group.object.declared.taints, &cluster.config.templates);
    lasting.iter().any(|taint| !expected.node.taints.contains(taint))
}
