//! Chooses the nodes that are in line to go.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{MOST_TAINTS, heeds_deletion_cost};
use crate::fit::NodeId;
use crate::model::{Kind, Pod, Str, keys};
use crate::plan::cluster_state::{ClusterState, NodeGroup};
use crate::plan::disruption::Planner;
use crate::plan::disruption::blockers::{Scope, When};
use crate::policy::weight;
use crate::report::{Blocker, NodeState, NodeVerdict};

/// One in so many nodes of a pool is put in line, and one in so many may stay there as the pool shrinks.
const PUT_IN_LINE: usize = 4;
const KEPT_IN_LINE: usize = 3;
/// A node gives its place up to one that has so many times less use for its price, and has had the time to fill.
const FAR_LESS_USE: f64 = 1.5;
const AGE_TO_DISPLACE: Duration = Duration::from_hours(3);
/// That of the first node in line. Each later one has one more, and all are below a pod's default of 0.
const LOWEST_COST: i32 = -1_000_000;
/// A used-up disruption budget or an unready workload passes, so neither takes a node out of line.
const SCOPE: Scope = Scope { is_stock: true, is_draining: true };

/// The deletion cost of each node in line.
pub(super) type Line = BTreeMap<NodeId, i32>;

impl Planner<'_, '_> {
    pub(super) fn line(&mut self) -> Line {
        let cluster = self.cluster;
        let in_line = || cluster.nodes.iter().enumerate().filter_map(|(id, view)| Some((id, view.deletion_cost?)));
        let mut next_cost = in_line().map(|(_, cost)| cost + 1).max().unwrap_or(LOWEST_COST);
        let mut line: Line = in_line().filter(|(id, _)| self.is_being_removed(*id)).collect();
        for mut pool in pools(cluster) {
            pool.retain(|&id| cluster.nodes[id].state == NodeState::Ready && !self.is_being_removed(id));
            let mut rest = Rest::of(cluster, &pool);
            let kept = self.kept_in_line(&pool, &mut rest);
            line.extend(kept.iter().filter_map(|&id| Some((id, cluster.nodes[id].deletion_cost?))));

            let emptying: Vec<_> = kept.iter().copied().filter(|&id| !self.is_waiting_for_blocker(id)).collect();
            let places = (pool.len() / PUT_IN_LINE).saturating_sub(emptying.len()).min(pool.len() / 2 - kept.len());
            let use_of = |id: NodeId| weight(&cluster.nodes[id].load.by_workloads()) / cluster.nodes[id].price;
            // With no place free, the fullest node in line may have to give up its own.
            let fullest = emptying.into_iter().max_by(|&a, &b| use_of(a).total_cmp(&use_of(b))).filter(|_| places == 0);
            let is_wanted = |id| places > 0 || fullest.is_some_and(|full| use_of(id) * FAR_LESS_USE < use_of(full));
            let age = if places > 0 { cluster.config.scale_down.unneeded_time } else { AGE_TO_DISPLACE };
            pool.retain(|&id| {
                cluster.nodes[id].deletion_cost.is_none() && is_wanted(id) && self.may_join_line(id, age)
            });
            pool.sort_by(|&a, &b| use_of(a).total_cmp(&use_of(b)));
            for _ in 0..places.clamp(1, MOST_TAINTS) {
                pool.retain(|&id| rest.can_spare(id));
                let Some(id) = rest.first_in_a_large_zone(&pool).map(|at| pool.remove(at)) else { break };
                rest.remove(id);
                line.insert(id, next_cost.min(-1));
                next_cost += 1;
                if let Some(fullest) = fullest {
                    line.remove(&fullest);
                }
            }
        }
        line
    }

    /// The nodes of a pool that are in line and stay there. They are taken out of `rest`.
    fn kept_in_line(&mut self, pool: &[NodeId], rest: &mut Rest<'_>) -> Vec<NodeId> {
        let mut in_line: Vec<_> =
            pool.iter().filter_map(|&id| Some((self.cluster.nodes[id].deletion_cost?, id))).collect();
        in_line.sort_unstable();
        let (mut kept, mut emptying) = (Vec::new(), 0);
        for (_, id) in in_line {
            let has_place = emptying < pool.len() / KEPT_IN_LINE && kept.len() < pool.len() / 2;
            if has_place && rest.can_spare(id) && self.can_empty(id) {
                rest.remove(id);
                kept.push(id);
                emptying += usize::from(!self.is_waiting_for_blocker(id));
            }
        }
        kept
    }

    /// Such a node is under the utilization threshold and may stay for long, so another is put in line beside it.
    fn is_waiting_for_blocker(&self, id: NodeId) -> bool {
        matches!(self.blocker_of(id), Some(Blocker::BlockingPod(_) | Blocker::Headroom(_)))
    }

    fn blocker_of(&self, id: NodeId) -> Option<&Blocker> {
        if let Some(NodeVerdict::Stays { blockers }) = &self.removals.verdicts[id] { blockers.first() } else { None }
    }

    /// Pods of ReplicaSets and Jobs may go by themselves, whatever keeps them from being evicted.
    fn can_empty(&mut self, id: NodeId) -> bool {
        let stays =
            |pod: &Pod| !pod.workload().is_some_and(|owner| heeds_deletion_cost(&owner) || owner.kind == Kind::Job);
        !matches!(self.blocker_of(id), Some(Blocker::Replacement(_)))
            && self.first_blocker(id, When::Always, SCOPE).is_none()
            && !self.has_blocking_pod_among(id, SCOPE, stays)
    }

    /// A new node has yet to get its pods.
    fn may_join_line(&mut self, id: NodeId, age: Duration) -> bool {
        let view = &self.cluster.nodes[id];
        self.builder.reached(view.created + age)
            && !matches!(
                self.blocker_of(id),
                Some(Blocker::Headroom(_) | Blocker::Promised(_) | Blocker::ClusterMinimum(_))
            )
            && !self.builder.memory.steering.rejected.contains_key(&view.node.uid)
            && self.first_blocker(id, When::BeforeStart, SCOPE).is_none()
            && self.can_empty(id)
    }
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
