//! Delays a further scale-up until the nodes already added for the same pods are ready.
//!
//! Halfway through, what is left over depends on which nodes happened to come first, and scaling up for it piecemeal
//! leaves nodes empty. A new pod or a failed machine ends the wait at once, and so does a restart.

use std::time::Duration;

use super::classes::PodSource;
use super::placement::ScaleUp;
use crate::memory::PendingBatch;
use crate::plan::builder::PlanBuilder;
use crate::report::NodeState;

/// The longest wait for the rest of a scale-up, once its first node is ready.
const BATCH_WAIT: Duration = Duration::from_secs(60);

impl ScaleUp<'_, '_> {
    pub(super) fn settle_pods(&mut self, builder: &mut PlanBuilder) {
        let earlier = builder.memory.batch.take();
        let Some(now) = self.batch_now() else { return self.settle(builder) };
        let has_failure = self.cluster.node_groups.iter().any(|node_group| !node_group.failed.is_empty())
            || !builder.failed_scale_ups.is_empty();
        let is_under_way = self.upcoming.iter().any(|of_group| !of_group.is_empty())
            || self.nodes_used_by(PodSource::Pods).any(|node_id| node_id < self.cluster.nodes.len());
        let batch = earlier
            .filter(|batch| now.pods <= batch.pods && now.newest <= batch.newest && is_under_way && !has_failure)
            .map(|batch| PendingBatch {
                first_ready_at: batch.first_ready_at.or((now.ready > batch.ready).then_some(builder.now)),
                ..now
            });
        self.awaits_batch =
            batch.and_then(|batch| batch.first_ready_at).is_some_and(|at| !builder.reached(at + BATCH_WAIT));

        let ordered = self.new_nodes.total;
        self.settle(builder);
        builder.memory.batch = batch.filter(|_| self.awaits_batch || self.new_nodes.total == ordered).or(Some(now));
    }

    /// `None` if no pod is pending.
    fn batch_now(&self) -> Option<PendingBatch> {
        let pods = || self.classes.iter().filter(|class| class.source == PodSource::Pods).flat_map(|class| &class.pods);
        let newest = pods().map(|pod| pod.created).max()?;
        let ready = self.cluster.nodes.iter().filter(|view| view.state == NodeState::Ready).count();
        Some(PendingBatch { pods: pods().count(), newest, ready, first_ready_at: None })
    }
}
