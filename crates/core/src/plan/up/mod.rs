//! Scale-up: one plan, across all groups, for every pod that has no room.
//!
//! The plan that a pass ends on is placed from scratch, exactly as the next pass will place the same pods on the nodes
//! then on their way. So the next pass finds nothing more to add, and needs no memory to know it.

mod architecture;
mod batch;
mod cancel;
mod choice;
mod classes;
mod cost_expander;
mod disputes;
mod expanders;
mod forecast;
mod headroom;
mod new_nodes;
mod offers;
mod outcome;
mod placement;
mod requests;
mod upcoming;

use std::sync::Arc;

pub(super) use headroom::spare_pods;
pub(super) use offers::with_orders;

use self::classes::{PodSource, UnboundPods};
pub(super) use self::new_nodes::NewNodes;
pub(super) use self::placement::ScaleUp;
use super::builder::PlanBuilder;
use super::cluster_state::ClusterState;
use crate::fit::{DemandId, NodeId, SimulatedCluster};
use crate::model::Pod;
use crate::report::PendingPods;

pub(super) struct ScaleUpResult {
    pub pending: Vec<PendingPods>,
    /// The nodes that this pass orders.
    pub new_nodes: NewNodes,
    /// The nodes whose room makes up the headroom.
    pub headroom: Vec<NodeId>,
}

/// So many pods like `pod` have no room on any node that exists.
#[derive(Clone, Copy)]
pub(super) struct Unplaced<'a> {
    pub demand: DemandId,
    pub pod: &'a Pod,
    pub count: usize,
}

impl<'s, 'a> ScaleUp<'s, 'a> {
    /// Places the pending pods on the nodes that exist or are on their way, and orders nothing yet. The `tainted` nodes
    /// take none, and those that are `unneeded` are used last.
    pub fn place_pending(
        cluster: &'a ClusterState<'a>,
        sim: &'s mut SimulatedCluster<'a>,
        builder: &mut PlanBuilder,
        spare_pods: &'a [(Arc<Pod>, usize)],
        tainted: &[NodeId],
        unneeded: Vec<bool>,
    ) -> Self {
        let UnboundPods { settled, nominated, pending, waiting } = UnboundPods::of(cluster, builder);
        let mut scale_up = ScaleUp::new(cluster, sim, builder, &nominated, tainted, unneeded);
        scale_up.later = placement::Later {
            verdicts: settled,
            waiting,
            spare: spare_pods.iter().flat_map(|(pod, count)| std::iter::repeat_n(pod, *count)).collect(),
            headroom: Vec::new(),
        };
        let bookings = requests::bookings(cluster, builder);
        scale_up.admit(PodSource::Booked, bookings);
        scale_up.admit(PodSource::Pods, pending);
        let disputed = scale_up.review_disputes(builder);
        scale_up.later.verdicts.extend(disputed);
        scale_up
    }

    /// Orders nodes for the pods that are left. None is ordered for a pod that fits a `returning` node, one whose
    /// removal is being rolled back.
    pub fn add_nodes(mut self, builder: &mut PlanBuilder, returning: Vec<NodeId>) -> ScaleUpResult {
        self.resume(returning);
        self.raise_to_minimums();
        self.settle_pods(builder);
        self.serve_requests(builder);

        let placement::Later { mut verdicts, waiting, spare, mut headroom } = std::mem::take(&mut self.later);
        self.admit(PodSource::Waiting, waiting);
        if !self.admit(PodSource::Headroom, spare) {
            self.settle(builder);
        }
        self.order(builder);
        self.cancel_unneeded(builder);
        headroom.extend(self.nodes_used_by(PodSource::Headroom));
        verdicts.extend(self.verdicts());
        ScaleUpResult { pending: verdicts, new_nodes: self.new_nodes, headroom }
    }
}
