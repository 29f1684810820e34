//! Scale-up: one plan, across all groups, for every pod that has no room.
//!
//! The plan that a pass ends on is seated from scratch, exactly as the next pass will seat the same pods on the nodes
//! then on their way. So the next pass finds nothing more to buy, and needs no memory to know it.

mod batch;
mod classes;
mod cost_expander;
mod disputes;
mod expanders;
mod headroom;
mod offers;
mod outcome;
mod placement;
mod requests;

use std::sync::Arc;

pub(super) use headroom::spare_pods;
pub(super) use offers::may_order;

use self::classes::{PodSource, UnboundPods};
use self::placement::{NewNodes, ScaleUp};
use super::builder::PlanBuilder;
use super::cluster_state::ClusterState;
use crate::fit::{NodeId, SimulatedCluster};
use crate::model::Pod;
use crate::report::PendingPods;

pub(super) struct ScaleUpResult {
    pub pending: Vec<PendingPods>,
    /// The nodes that this pass orders.
    pub new_nodes: NewNodes,
    /// The nodes whose room makes up the headroom.
    pub headroom: Vec<NodeId>,
}

pub(super) fn scale_up<'a>(
    cluster: &'a ClusterState<'a>,
    sim: &mut SimulatedCluster<'a>,
    builder: &mut PlanBuilder,
    spare_pods: &'a [(Arc<Pod>, usize)],
) -> ScaleUpResult {
    let UnboundPods { mut settled, nominated, pending, waiting } = UnboundPods::of(cluster, builder);
    let mut scale_up = ScaleUp::open(cluster, sim, builder, &nominated);
    let bookings = requests::bookings(cluster, builder);
    scale_up.admit(PodSource::Booked, bookings);
    scale_up.admit(PodSource::Pods, pending);
    settled.extend(scale_up.review_disputes(builder));
    scale_up.raise_to_minimums();
    scale_up.settle_pods(builder);
    scale_up.serve_requests(builder);

    scale_up.admit(PodSource::Waiting, waiting);
    let spare = spare_pods.iter().flat_map(|(pod, count)| std::iter::repeat_n(pod, *count));
    if !scale_up.admit(PodSource::Headroom, spare.collect()) {
        scale_up.settle(builder);
    }
    scale_up.order(builder);
    let headroom = scale_up.nodes_used_by(PodSource::Headroom).collect();
    settled.extend(scale_up.verdicts());
    ScaleUpResult { pending: settled, new_nodes: scale_up.new_nodes, headroom }
}
