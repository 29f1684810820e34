//! Tells when a pass would decide nothing, at the cost of only the nodes whose pods have changed.
//!
//! In a cluster with no pod pending and no node to remove, a pod that comes or goes matters only if it takes its node
//! down to the threshold.

use super::Plan;
use super::builder::PlanBuilder;
use super::cluster_state::{ClusterState, NodeView};
use super::disruption::threshold;
use crate::policy::weight;
use crate::report::NodeState;
use crate::{Config, Memory, Snapshot, Time};

/// What a pass that had nothing to do relied on.
#[derive(Clone, Debug)]
pub struct Idle {
    /// The snapshot's, when it was last looked at.
    revision: u64,
    /// Per node. `None` where it is not autoscaled.
    thresholds: Vec<Option<f64>>,
}

/// The revision depends on the order in which objects arrived, which must not show in a plan.
impl PartialEq for Idle {
    fn eq(&self, other: &Idle) -> bool {
        self.thresholds == other.thresholds
    }
}

fn has_pods_to_decide_on(snapshot: &Snapshot) -> bool {
    snapshot.unbound_pods().next().is_some() || snapshot.steered_pods().len() + snapshot.detached_pods().len() > 0
}

impl Idle {
    /// For a pass that has ended without a candidate for removal.
    pub(super) fn after(cluster: &ClusterState<'_>, builder: &PlanBuilder) -> Option<Idle> {
        let (snapshot, policy) = (cluster.snapshot, &cluster.config.policy);
        let weighs_pods = policy.consolidation.enabled
            || policy.steering
            || !policy.headroom.is_empty()
            || cluster.outdated.iter().any(|outdated| outdated.is_due)
            || !snapshot.provisioning_requests.is_empty()
            || !snapshot.devices().counts.is_empty();
        let is_settled = builder.actions.is_empty()
            && builder.memory.disruptions.is_empty()
            && cluster.hold.is_none()
            && !cluster.has_upcoming_nodes()
            && !snapshot.machine_index().has_exceptions
            && cluster.nodes.iter().all(|view| view.state == NodeState::Ready);
        let of_node = |id| cluster.node_group_of(id)?.bounds().and_then(|_| threshold(cluster, id));
        (is_settled && !weighs_pods && !has_pods_to_decide_on(snapshot)).then(|| Idle {
            revision: snapshot.revision(),
            thresholds: (0..cluster.nodes.len()).map(of_node).collect(),
        })
    }
}

impl Plan {
    /// Stands in for a pass if that would decide nothing, and returns whether it did. The report stays as it was.
    ///
    /// The snapshot, the config and the memory must be those of this plan. Only the snapshot may have been changed.
    pub fn renew(&mut self, snapshot: &Snapshot, config: &Config, memory: &mut Memory, now: Time) -> bool {
        let is_due = self.wake_at.is_some_and(|at| at <= now) || has_pods_to_decide_on(snapshot);
        let Some(idle) = self.idle.as_mut().filter(|_| !is_due) else { return false };
        let Some(mut changed) = snapshot.nodes_with_other_pods_since(idle.revision) else { return false };
        let mut builder = PlanBuilder::new(std::mem::take(memory), config, now);
        let is_idle = changed.all(|(id, entry)| {
            let (_, share) = NodeView::new(entry).measure(None, config, &mut builder).decisive();
            idle.thresholds[id].is_none_or(|threshold| share > threshold)
        });
        *memory = builder.memory;
        if is_idle {
            memory.load.note(weight(&snapshot.requested()), now);
            idle.revision = snapshot.revision();
            self.wake_at = self.wake_at.into_iter().chain(builder.wake_at).min();
        }
        is_idle
    }
}
