//! Lets nodes empty by themselves, so that fewer pods are evicted.
//!
//! Some nodes wait in line to go. A soft taint keeps new pods off them, and their pods get a deletion cost, so that a
//! ReplicaSet that shrinks deletes those first. A node keeps its place in line, since each change of it is a write to
//! every one of its pods. The taint's value holds that place, so nothing has to be saved.

mod line;

use std::time::Duration;

use self::line::Line;
use super::Planner;
use crate::Time;
use crate::action::Action;
use crate::fit::NodeId;
use crate::model::{Kind, ObjectId, Pod};
use crate::plan::cluster_state::ClusterState;
use crate::report::{NodeState, NodeVerdict};

const INTERVAL: Duration = Duration::from_secs(30);
/// The most writes in one interval.
const MOST_TAINTS: usize = 10;
const MOST_PATCHES: usize = 60;
/// The pause in all patches after the role forbade one, and in the writes to a node or pod after the server rejected one.
const AFTER_FORBIDDEN: Duration = Duration::from_mins(2);
const AFTER_REJECTED: Duration = Duration::from_hours(1);

impl Planner<'_, '_> {
    /// Runs once every node has its verdict. While steering is off, it removes what is left of it.
    pub(super) fn steer(&mut self) {
        let cluster = self.cluster;
        let has_work = cluster.config.policy.steering
            || cluster.snapshot.steered_pods().len() > 0
            || cluster.nodes.iter().any(|view| view.deletion_cost.is_some());
        if !has_work || cluster.hold.is_some() || cluster.snapshot.unsynced().next().is_some() {
            return;
        }
        if self.is_within(self.builder.memory.steering.at, INTERVAL) {
            return;
        }
        self.builder.memory.steering.at = Some(self.builder.now);

        let (now, rejected) = (self.builder.now, &mut self.builder.memory.steering.rejected);
        rejected.retain(|_, at| now.since(*at) < AFTER_REJECTED);
        if let Some(&oldest) = rejected.values().min() {
            self.builder.reached(oldest + AFTER_REJECTED);
        }

        let line = if cluster.config.policy.steering { self.line() } else { Line::new() };
        let rejected = &self.builder.memory.steering.rejected;
        let changed = cluster.nodes.iter().enumerate().filter(|(id, view)| {
            line.get(id) != view.deletion_cost.as_ref()
                && view.state != NodeState::Deleting
                && !rejected.contains_key(&view.node.uid)
        });
        for (id, view) in changed.take(MOST_TAINTS).collect::<Vec<_>>() {
            self.builder.issue(Action::SteeringTaint { node: view.node.into(), cost: line.get(&id).copied() });
        }
        if !self.is_within(self.builder.memory.steering.forbidden_at, AFTER_FORBIDDEN) {
            self.set_deletion_costs(&line);
        }
    }

    /// A time in the future means that the clock was turned back.
    fn is_within(&mut self, since: Option<Time>, span: Duration) -> bool {
        since.is_some_and(|at| at <= self.builder.now && !self.builder.reached(at + span))
    }

    fn is_being_removed(&self, id: NodeId) -> bool {
        matches!(self.removals.verdicts[id], Some(NodeVerdict::Removing { .. }))
    }

    /// Stale costs are removed first. A node's pods get theirs once the watch shows its taint.
    fn set_deletion_costs(&mut self, line: &Line) {
        let cluster = self.cluster;
        let shown = |id: NodeId| line.get(&id).copied().filter(|cost| cluster.nodes[id].deletion_cost == Some(*cost));
        let cost_of = |pod: &Pod| shown(self.sim.id_of(pod.node()?)?).filter(|_| may_steer(cluster, pod));
        let mut nodes: Vec<_> = line.keys().copied().filter(|&id| !self.is_being_removed(id)).collect();
        nodes.sort_by_key(|id| line[id]);
        let on_nodes = nodes.into_iter().flat_map(|id| &cluster.nodes[id].load.pods);
        // An unready pod is deleted first anyway.
        let unsteered = on_nodes.filter(|pod| pod.is_ready() && !pod.attributes.is_steered());
        let pods = cluster.snapshot.steered_pods().filter(|pod| pod.deletion.is_none()).chain(unsteered);

        let rejected = &self.builder.memory.steering.rejected;
        let mut actions = Vec::new();
        for pod in pods.filter(|pod| !rejected.contains_key(&pod.uid)) {
            let cost = cost_of(pod);
            let is_right = match cost {
                Some(cost) => pod.attributes.deletion_cost.as_ref().is_some_and(|set| set.parse() == Ok(cost)),
                None => !pod.attributes.is_steered(),
            };
            actions.extend((!is_right).then(|| Action::SetDeletionCost { pod: (&**pod).into(), cost }));
            if actions.len() == MOST_PATCHES {
                break;
            }
        }
        for action in actions {
            self.builder.issue(action);
        }
    }
}

fn heeds_deletion_cost(controller: &ObjectId) -> bool {
    matches!(controller.kind, Kind::ReplicaSet | Kind::ReplicationController)
}

/// Where somebody orders a ReplicaSet's pods, any cost of ours would upset that.
fn may_steer(cluster: &ClusterState<'_>, pod: &Pod) -> bool {
    let owner = pod.workload().filter(heeds_deletion_cost);
    owner.is_some_and(|owner| !cluster.snapshot.has_foreign_deletion_costs(&owner))
}
