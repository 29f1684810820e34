//! The reasons for a removal, one to a file. A method only proposes: it writes nothing and knows of no phase.
//!
//! To add one, write a file like `underutilized.rs`, add a [`RemovalReason`], and list it in [`METHODS`].

mod consolidation;
mod drift;
mod empty;
mod expiry;
mod underutilized;
mod unready;

use std::time::Duration;

pub(super) use consolidation::next_saving;

use super::Planner;
use super::blockers::node::Utilized;
use crate::action::RemovalReason;
use crate::fit::NodeId;
use crate::memory::{Disruption, Phase};
use crate::model::Group;
use crate::plan::cluster_state::{ClusterState, NodeView};
use crate::plan::up::NewNodes;
use crate::report::{Blocker, NodeState};
use crate::{Config, Time};

/// A node goes for the reason of the first that selects it.
const METHODS: &[&dyn Method] = &[
    &unready::Unready,
    &empty::Empty,
    &underutilized::Underutilized,
    &consolidation::Consolidation,
    &drift::Drift,
    &expiry::Expiry,
];

/// What a method that selects single nodes is shown.
pub(super) struct NodeFacts<'a> {
    pub view: &'a NodeView<'a>,
    pub is_under_threshold: bool,
    cluster: &'a ClusterState<'a>,
    id: NodeId,
    now: Time,
}

impl NodeFacts<'_> {
    /// Whether it has no pod to evict. Looking at the pods is slow, so ask this last.
    pub fn is_empty(&self) -> bool {
        self.cluster.pods_to_evict(self.id, self.now).next().is_none()
    }
}

/// What a method that searches is told of the pass so far.
#[derive(Clone, Copy)]
pub(super) struct SearchInput<'i> {
    /// What scale-up orders in this pass.
    pub new_nodes: &'i NewNodes,
    /// The empty nodes that are about to go. One can serve as a replacement from its group, in place of an order.
    pub empty_nodes: &'i [NodeId],
}

/// Implement either [`Method::selects`], or [`Method::searches`] and [`Method::search`]. Drift and expiry need neither,
/// since the cluster state lists their nodes.
pub(super) trait Method {
    fn reason(&self) -> RemovalReason;

    /// Whether the stock autoscaler makes such removals. All others are drained one pod at a time, and move no pod to
    /// a spot node or a group of lower priority.
    fn is_stock(&self) -> bool {
        false
    }

    fn is_enabled(&self, _: &Config) -> bool {
        true
    }

    /// How long a proposal has to stand before its removal starts.
    fn timer(&self, group: &Group, config: &Config) -> Duration {
        group.options.unneeded_time.unwrap_or(config.scale_down.unneeded_time)
    }

    /// Whether the node should go, if nothing blocks it and its pods fit on the other nodes.
    fn selects(&self, _: &NodeFacts<'_>) -> bool {
        false
    }

    fn searches(&self) -> bool {
        false
    }

    /// Proposes several nodes at once, with replacements. `last` is the proposal that it made in the last pass, which
    /// keeps its timer if it is returned.
    fn search(&self, _: &mut Planner<'_, '_>, _last: Option<Disruption>, _: SearchInput<'_>) -> Option<Disruption> {
        None
    }

    /// Asked just before replacements are ordered: the proposal with one fewer, if that serves as well by now.
    fn with_fewer_replacements(
        &self,
        _: &mut Planner<'_, '_>,
        _: &Disruption,
        _: SearchInput<'_>,
    ) -> Option<Disruption> {
        None
    }

    /// Whether to go on where only these of the proposed nodes can go, now that these replacements are ready.
    fn is_worthwhile(&self, _: &ClusterState<'_>, _going: &[NodeId], _replacements: &[NodeId]) -> bool {
        true
    }
}

/// A reason that no method has, as in a damaged saved state, is treated like consolidation, which is the most careful.
pub(super) fn of(reason: RemovalReason) -> &'static dyn Method {
    METHODS.iter().copied().find(|method| method.reason() == reason).unwrap_or(&consolidation::Consolidation)
}

pub(super) fn selecting<'a>(cluster: &'a ClusterState<'a>, id: NodeId, now: Time) -> Option<&'static dyn Method> {
    let view = &cluster.nodes[id];
    let is_over_threshold = threshold(cluster, id).is_some_and(|threshold| view.utilization.decisive().1 > threshold);
    let facts = NodeFacts { view, is_under_threshold: !is_over_threshold, cluster, id, now };
    METHODS.iter().copied().find(|method| method.selects(&facts) && method.is_enabled(cluster.config))
}

pub(super) fn searching(config: &Config) -> impl Iterator<Item = &'static dyn Method> {
    METHODS.iter().copied().filter(|method| method.searches() && method.is_enabled(config))
}

pub(in crate::plan) fn threshold(cluster: &ClusterState<'_>, id: NodeId) -> Option<f64> {
    let (rules, options) = (&cluster.config.scale_down, &cluster.node_group_of(id)?.object.options);
    Some(match cluster.nodes[id].utilization.gpu {
        Some(_) => options.gpu_utilization_threshold.unwrap_or(rules.gpu_utilization_threshold),
        None => options.utilization_threshold.unwrap_or(rules.utilization_threshold),
    })
}

/// Why none of the stock autoscaler's methods selects a node.
pub(super) fn over_threshold(cluster: &ClusterState<'_>, id: NodeId) -> Option<Blocker> {
    let (threshold, (resource, share)) = (threshold(cluster, id)?, cluster.nodes[id].utilization.decisive());
    (share > threshold).then(|| Utilized { resource, share, threshold }.into())
}

/// Whether the stock autoscaler would make this removal. The reason of one that was begun before a restart may be
/// stale or guessed, so it counts only if no other method can have begun it.
pub(super) fn is_stock(cluster: &ClusterState<'_>, disruption: &Disruption) -> bool {
    let has_other_methods = || METHODS.iter().any(|method| !method.is_stock() && method.is_enabled(cluster.config));
    let is_uncertain = |id: NodeId| {
        cluster.nodes[id].state == NodeState::Ready && (has_other_methods() || over_threshold(cluster, id).is_some())
    };
    of(disruption.reason).is_stock() && !(disruption.is_resumed && disruption.node_ids().any(is_uncertain))
}

/// Whether a disruption is no more than the timer of one node, since each pass selects that node anew.
pub(crate) fn is_timer_only(disruption: &Disruption) -> bool {
    disruption.phase == Phase::Proposed && !of(disruption.reason).searches()
}
