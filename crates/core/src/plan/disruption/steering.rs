//! Lets nodes empty by themselves, so that fewer pods are evicted.
//!
//! Some nodes wait in line to go. A soft taint keeps new pods off them, and their pods get a deletion cost, so that a
//! ReplicaSet that shrinks deletes those first. A node keeps its place in line, since each change of it is a write to
//! every one of its pods. The taint's value holds that place, so nothing has to be saved.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Planner;
use super::blockers::{Scope, When};
use crate::Time;
use crate::action::Action;
use crate::fit::NodeId;
use crate::model::{Kind, Pod, Str, keys};
use crate::plan::cluster_state::{ClusterState, NodeGroup, NodeView};
use crate::policy::weight;
use crate::report::{NodeState, NodeVerdict};

const INTERVAL: Duration = Duration::from_secs(30);
/// The most writes in one interval.
const MOST_TAINTS: usize = 10;
const MOST_PATCHES: usize = 60;
/// The pause in all patches after the role forbade one, and in those of a pod after the server rejected one.
const AFTER_FORBIDDEN: Duration = Duration::from_mins(10);
const AFTER_REJECTED: Duration = Duration::from_hours(1);
/// One in so many nodes of a pool is put in line, and one in so many may stay there as the pool shrinks.
const PUT_IN_LINE: usize = 4;
const KEPT_IN_LINE: usize = 3;
/// That of the first node in line. Each later one has one more, and all are below a pod's default of 0.
const LOWEST_COST: i32 = -1_000_000;
/// A used-up disruption budget or an unready workload passes, so neither takes a node out of line.
const SCOPE: Scope = Scope { is_stock: true, is_draining: true };

/// The deletion cost of each node in line.
type Line = BTreeMap<NodeId, i32>;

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

        let line = if cluster.config.policy.steering { self.line() } else { Line::new() };
        let changed = cluster.nodes.iter().enumerate().filter(|(id, view)| line.get(id) != view.deletion_cost.as_ref());
        for (id, view) in changed.filter(|(_, view)| view.state != NodeState::Deleting).take(MOST_TAINTS) {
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

    fn line(&mut self) -> Line {
        let cluster = self.cluster;
        let in_line = || cluster.nodes.iter().enumerate().filter_map(|(id, view)| Some((id, view.deletion_cost?)));
        let mut next_cost = in_line().map(|(_, cost)| cost + 1).max().unwrap_or(LOWEST_COST);
        let mut line: Line = in_line().filter(|(id, _)| self.is_being_removed(*id)).collect();
        for mut pool in pools(cluster) {
            pool.retain(|&id| cluster.nodes[id].state == NodeState::Ready && !self.is_being_removed(id));
            let size = pool.len();
            let mut rest = Rest::of(cluster, &pool);
            pool.sort_by_key(|&id| cluster.nodes[id].deletion_cost);
            let mut count = 0;
            for &id in &pool {
                if let Some(cost) = cluster.nodes[id].deletion_cost
                    && count < size / KEPT_IN_LINE
                    && rest.can_spare(id)
                    && self.can_empty(id)
                {
                    rest.remove(id);
                    line.insert(id, cost);
                    count += 1;
                }
            }

            let wanted = (size / PUT_IN_LINE).saturating_sub(count).min(MOST_TAINTS);
            pool.retain(|&id| wanted > 0 && cluster.nodes[id].deletion_cost.is_none() && self.may_join_line(id));
            pool.sort_by(|&a, &b| use_for_money(&cluster.nodes[a]).total_cmp(&use_for_money(&cluster.nodes[b])));
            for _ in 0..wanted {
                pool.retain(|&id| rest.can_spare(id));
                let Some(id) = rest.first_in_a_large_zone(&pool).map(|at| pool.remove(at)) else { break };
                rest.remove(id);
                line.insert(id, next_cost.min(-1));
                next_cost += 1;
            }
        }
        line
    }

    /// Pods of ReplicaSets and Jobs may go by themselves, whatever keeps them from being evicted.
    fn can_empty(&mut self, id: NodeId) -> bool {
        let stays = |pod: &Pod| !pod.workload().is_some_and(|owner| matches!(owner.kind, Kind::ReplicaSet | Kind::Job));
        self.first_blocker(id, When::Always, SCOPE).is_none() && !self.has_blocking_pod_among(id, SCOPE, stays)
    }

    /// A new node has yet to get its pods.
    fn may_join_line(&mut self, id: NodeId) -> bool {
        let view = &self.cluster.nodes[id];
        self.builder.reached(view.created + self.cluster.config.scale_down.unneeded_time)
            && self.first_blocker(id, When::BeforeStart, SCOPE).is_none()
            && self.can_empty(id)
    }

    /// Stale costs are removed first. A node's pods get theirs once the watch shows its taint.
    fn set_deletion_costs(&mut self, line: &Line) {
        let (cluster, now) = (self.cluster, self.builder.now);
        let shown = |id: NodeId| line.get(&id).copied().filter(|cost| cluster.nodes[id].deletion_cost == Some(*cost));
        let cost_of = |pod: &Pod| shown(self.sim.id_of(pod.node()?)?).filter(|_| may_steer(cluster, pod));
        let mut nodes: Vec<_> = line.keys().copied().filter(|&id| !self.is_being_removed(id)).collect();
        nodes.sort_by_key(|id| line[id]);
        let on_nodes = nodes.into_iter().flat_map(|id| &cluster.nodes[id].load.pods);
        // An unready pod is deleted first anyway.
        let unsteered = on_nodes.filter(|pod| pod.is_ready() && !pod.attributes.is_steered());
        let pods = cluster.snapshot.steered_pods().filter(|pod| pod.deletion.is_none()).chain(unsteered);

        let rejected = &mut self.builder.memory.steering.rejected;
        rejected.retain(|_, at| now.since(*at) < AFTER_REJECTED);
        let retry_at = rejected.values().min().map(|at| *at + AFTER_REJECTED);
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
        if let Some(at) = retry_at {
            self.builder.reached(at);
        }
    }
}

/// Only ReplicaSets heed a deletion cost. Where somebody orders a ReplicaSet's pods, any cost of ours would upset that.
fn may_steer(cluster: &ClusterState<'_>, pod: &Pod) -> bool {
    let owner = pod.workload().filter(|owner| owner.kind == Kind::ReplicaSet);
    owner.is_some_and(|owner| !cluster.snapshot.has_foreign_deletion_costs(&owner))
}

fn use_for_money(view: &NodeView<'_>) -> f64 {
    weight(&view.load.by_workloads()) / view.price
}

/// The nodes of the autoscaled groups, split where taints or GPUs set them apart, since each pool has its own load.
fn pools(cluster: &ClusterState<'_>) -> Vec<Vec<NodeId>> {
    let key =
        |node_group: &NodeGroup<'_>| (node_group.object.declared.taints.clone(), node_group.expected.has_accelerator());
    let mut pools = Vec::<(_, Vec<NodeId>)>::new();
    for node_group in cluster.node_groups.iter().filter(|node_group| node_group.bounds().is_some()) {
        let key = key(node_group);
        match pools.iter_mut().find(|(known, _)| *known == key) {
            Some((_, nodes)) => nodes.extend(&node_group.nodes),
            None => pools.push((key, node_group.nodes.clone())),
        }
    }
    pools.into_iter().map(|(_, nodes)| nodes).collect()
}

/// The nodes of a pool that are not in line.
struct Rest<'a> {
    cluster: &'a ClusterState<'a>,
    /// Per group, how many it has.
    counts: Vec<u32>,
    /// By zone, their millicores.
    zones: BTreeMap<Option<&'a Str>, i64>,
}

impl<'a> Rest<'a> {
    fn of(cluster: &'a ClusterState<'a>, pool: &[NodeId]) -> Self {
        let mut rest = Rest { cluster, counts: vec![0; cluster.node_groups.len()], zones: BTreeMap::new() };
        for &id in pool {
            rest.count(id, 1);
        }
        rest
    }

    fn zone_and_size(&self, id: NodeId) -> (Option<&'a Str>, i64) {
        let node = self.cluster.nodes[id].node;
        (node.label(keys::ZONE), node.capacity.milli_cpu.min(i32::MAX.into()))
    }

    fn count(&mut self, id: NodeId, times: i32) {
        let (zone, size) = self.zone_and_size(id);
        *self.zones.entry(zone).or_default() += size * i64::from(times);
        if let Some(node_group) = self.cluster.nodes[id].node_group {
            self.counts[node_group] = self.counts[node_group].saturating_add_signed(times);
        }
    }

    fn remove(&mut self, id: NodeId) {
        self.count(id, -1);
    }

    /// Whether its group keeps its minimum without it, and its zone a node for new pods.
    fn can_spare(&self, id: NodeId) -> bool {
        let ((zone, size), node_group) = (self.zone_and_size(id), self.cluster.nodes[id].node_group);
        self.zones[&zone] > size && node_group.is_some_and(|at| self.counts[at] > self.cluster.node_groups[at].min)
    }

    /// The position of the first of these whose zone is about the largest of theirs, so that zones shrink alike.
    fn first_in_a_large_zone(&self, nodes: &[NodeId]) -> Option<usize> {
        let sizes = || nodes.iter().map(|&id| self.zone_and_size(id)).map(|(zone, size)| (self.zones[&zone], size));
        let (largest_zone, largest_node) = (sizes().map(|(zone, _)| zone).max()?, sizes().map(|(_, node)| node).max()?);
        sizes().position(|(zone, _)| zone + largest_node / 2 >= largest_zone)
    }
}
