//! Seats classes of pods on the nodes that exist, those on their way and those in the basket.

use std::sync::Arc;

use super::classes::{PodClass, PodClassId, PodSource};
use crate::fit::{FirstFit, NodeId, Search, SimulatedCluster};
use crate::memory::{Removal, Subject};
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::{ClusterState, NodeGroupId};
use crate::plan::totals::{NodeSize, ResourceTotals};
use crate::report::{NodeState, Template};

/// Buying and seating again nearly always agree at once. What is left after this many rounds waits for the next pass.
const ROUNDS: usize = 4;

/// The nodes that this pass would order.
#[derive(Clone)]
pub(in crate::plan) struct NewNodes {
    pub counts: Vec<u32>,
    pub total: u32,
    pub totals: ResourceTotals,
}

impl NewNodes {
    pub fn add(&mut self, node_group: NodeGroupId, template: &Template, count: i32) {
        self.counts[node_group] = self.counts[node_group].saturating_add_signed(count);
        self.total = self.total.saturating_add_signed(count);
        self.totals.add(NodeSize::of(&template.node), count.into());
    }
}

/// Where a class's pods sit, in the order of its pods.
#[derive(Clone, Default)]
pub(super) struct Placements {
    pub placed: usize,
    pub on_nodes: Vec<(NodeId, usize)>,
    /// While pods are left, the real nodes that have room for one but fail its spread or affinity.
    pub passed_over: Vec<NodeId>,
}

pub(super) struct ScaleUp<'s, 'a> {
    pub cluster: &'a ClusterState<'a>,
    pub sim: &'s mut SimulatedCluster<'a>,
    pub classes: Vec<PodClass<'a>>,
    pub placements_by_class: Vec<Placements>,
    pub new_nodes: NewNodes,
    /// Nothing more is bought for pending pods until the nodes on their way have landed.
    pub awaits_batch: bool,
    /// The closed nodes whose removal is being undone. Nothing is bought for pods that they may take.
    returning: Vec<NodeId>,
    /// Per group, the nodes that do not exist yet: starting, then booting, then in the basket.
    pub upcoming: Vec<Vec<NodeId>>,
    /// The real nodes that take pods, those least likely to be removed first. Sorted when first needed.
    existing: Option<FirstFit>,
    unneeded: Vec<Str>,
    /// The board before any node that is only booting.
    bare: usize,
}

impl<'s, 'a> ScaleUp<'s, 'a> {
    pub fn open(
        cluster: &'a ClusterState<'a>,
        sim: &'s mut SimulatedCluster<'a>,
        builder: &mut PlanBuilder,
        nominated: &[(&'a Arc<Pod>, NodeId)],
    ) -> Self {
        let mut upcoming = vec![Vec::new(); cluster.node_groups.len()];
        let (mut stand_ins, mut returning) = (Vec::new(), Vec::new());
        for (node_id, view) in cluster.nodes.iter().enumerate() {
            let node = view.node;
            // A taint that was seen and is gone has been lifted, and the scheduler uses the node again.
            let is_closing = |removal: &Removal| view.has_removal_note || removal.unseen;
            let removal = builder.memory.removals.get(&node.uid);
            let leaving = view.has_deletion_taint || removal.is_some_and(is_closing);
            let awaited = removal.and_then(|removal| removal.awaited);
            if leaving && view.state == NodeState::Ready && awaited.is_some_and(|until| !builder.reached(until)) {
                returning.push(node_id);
            }
            if leaving || view.state != NodeState::Ready {
                sim.close(node_id);
            }
            let starting = view.node_group.filter(|_| view.state == NodeState::Starting && !leaving && !node.cordoned);
            if let Some((node_group, template)) =
                starting.and_then(|id| Some((id, cluster.node_groups[id].template.as_ref()?)))
            {
                sim.remove(node_id);
                let stand_in = sim.add(template);
                let (cutoff, now) = (cluster.config.pods.priority_cutoff, builder.now);
                view.load
                    .pods
                    .iter()
                    .filter(|pod| pod.holds_node(cutoff, now))
                    .for_each(|pod| sim.force(pod, stand_in));
                upcoming[node_group].push(stand_in);
                stand_ins.push((node_id, stand_in));
            }
        }
        for &(pod, node_id) in nominated {
            sim.force(
                pod,
                stand_ins.iter().find(|(real, _)| *real == node_id).map_or(node_id, |(_, stand_in)| *stand_in),
            );
        }
        let new_nodes =
            NewNodes { counts: vec![0; cluster.node_groups.len()], total: 0, totals: cluster.totals.clone() };
        let unneeded = builder.memory.unneeded.keys().cloned().collect();
        let (classes, placements_by_class, bare) = (Vec::new(), Vec::new(), sim.checkpoint());
        let mut scale_up = ScaleUp {
            cluster,
            sim,
            classes,
            placements_by_class,
            new_nodes,
            awaits_batch: false,
            returning,
            upcoming,
            existing: None,
            unneeded,
            bare,
        };
        scale_up.place_again();
        scale_up
    }

    /// Seats more pods behind all earlier ones. Returns whether each found room.
    pub fn admit(&mut self, source: PodSource<'a>, pods: Vec<&'a Arc<Pod>>) -> bool {
        let first = self.classes.len();
        for class in PodClass::sort(source, pods, self.sim) {
            self.classes.push(class);
            self.placements_by_class.push(Placements::default());
        }
        self.place_from(first);
        self.all_placed_from(first)
    }

    pub fn all_placed_from(&self, first: PodClassId) -> bool {
        (first..self.classes.len()).all(|class| self.left(class) == 0)
    }

    pub fn left(&self, class: PodClassId) -> usize {
        self.classes[class].pods.len() - self.placements_by_class[class].placed
    }

    pub fn unserved(&self) -> impl Iterator<Item = PodClassId> {
        (0..self.classes.len()).filter(|&class| self.classes[class].source.buys() && self.left(class) > 0)
    }

    /// Whether room that needs no purchase is about to show for the class.
    pub fn awaits_room(&self, class: PodClassId) -> bool {
        let PodClass { source, demand, .. } = self.classes[class];
        let may_take = |&node_id: &NodeId| self.sim.has_room_once_released(demand, node_id);
        match source {
            PodSource::Pods if self.awaits_batch => true,
            // It would be told that there is no capacity.
            PodSource::Request(_) => false,
            _ => self.returning.iter().any(may_take),
        }
    }

    pub fn pods_unserved(&self) -> usize {
        self.unserved().map(|class| self.left(class)).sum()
    }

    pub fn nodes_used_by(&self, source: PodSource<'a>) -> impl Iterator<Item = NodeId> {
        let placements_by_class =
            self.classes.iter().zip(&self.placements_by_class).filter(move |(class, _)| class.source == source);
        placements_by_class.flat_map(|(_, placements)| placements.on_nodes.iter().map(|(node_id, _)| *node_id))
    }

    pub fn ordered_now(&self, node_group: NodeGroupId) -> &[NodeId] {
        let of_group = &self.upcoming[node_group];
        &of_group[of_group.len() - self.new_nodes.counts[node_group] as usize..]
    }

    /// Fills the basket until every pod has room or no group can give more.
    pub fn settle(&mut self, builder: &mut PlanBuilder) {
        if self.cluster.growth_hold().is_some() {
            return;
        }
        let before = self.new_nodes.clone();
        for _ in 0..ROUNDS {
            if !self.buy(builder) {
                break;
            }
            self.place_again();
        }
        if self.new_nodes.total > before.total {
            self.drop_empty_nodes(&before);
            self.lower_cost(&before, builder);
        }
    }

    fn drop_empty_nodes(&mut self, kept: &NewNodes) {
        let (full, unserved) = (self.new_nodes.clone(), self.pods_unserved());
        for (id, node_group) in self.cluster.node_groups.iter().enumerate() {
            let empty =
                self.upcoming[id].iter().filter(|&&node_id| self.sim.nodes()[node_id].promised == 0).count() as u32;
            let surplus = empty.min(self.new_nodes.counts[id] - kept.counts[id]);
            node_group.template.iter().for_each(|template| self.new_nodes.add(id, template, -(surplus as i32)));
        }
        if self.new_nodes.total < full.total {
            self.place_again();
            // An empty node can be what gives a spread constraint its domain.
            if self.pods_unserved() > unserved {
                self.new_nodes = full;
                self.place_again();
            }
        }
    }

    /// A group whose last resize is unconfirmed keeps its pods from a worse group, but cannot be resized yet.
    pub fn drop_unorderable(&mut self, builder: &mut PlanBuilder) {
        let total = self.new_nodes.total;
        for (id, node_group) in self.cluster.node_groups.iter().enumerate() {
            let count = self.new_nodes.counts[id] as i32;
            if count > 0 && (node_group.ordering || builder.is_busy(&Subject::Group(node_group.object.id.clone()))) {
                node_group.template.iter().for_each(|template| self.new_nodes.add(id, template, -count));
            }
        }
        if self.new_nodes.total < total {
            self.place_again();
        }
    }

    pub fn place_again(&mut self) {
        self.sim.roll_back(self.bare);
        self.existing.iter_mut().for_each(FirstFit::forget);
        let standing = self.sim.nodes().len();
        for (id, node_group) in self.cluster.node_groups.iter().enumerate() {
            self.upcoming[id].retain(|node_id| *node_id < standing);
            if let Some(template) = &node_group.template {
                self.upcoming[id]
                    .extend((0..node_group.booting + self.new_nodes.counts[id]).map(|_| self.sim.add(template)));
            }
        }
        self.placements_by_class.fill(Placements::default());
        self.place_from(0);
    }

    fn place_from(&mut self, first: PodClassId) {
        (first..self.classes.len()).for_each(|class| self.place(class));
        // A pod may have been waiting for one that it must run beside, or for its spread to even out.
        for class in first..self.classes.len() {
            let shape = &self.classes[class].pods[0].shape;
            if self.left(class) > 0 && !(shape.affinity.is_empty() && shape.spread.is_empty()) {
                self.place(class);
            }
        }
    }

    /// Real nodes first, then those of the groups on which the pod takes up the least money.
    fn place(&mut self, id: PodClassId) {
        let (class, placements) = (&self.classes[id], &mut self.placements_by_class[id]);
        let existing = self.existing.get_or_insert_with(|| existing(self.cluster, self.sim, &self.unneeded));
        let (mut coming, mut search) = (None, Search::default());
        while placements.placed < class.pods.len() {
            let real = if class.disagreement.is_some() { None } else { existing.find(self.sim, class.demand) };
            let found = real.or_else(|| {
                let order = coming.get_or_insert_with(|| cheapest_first(self.cluster, &self.upcoming, self.sim, class));
                search.find(self.sim, class.demand, order).map(|position| order[position])
            });
            let Some(node_id) = found else {
                if class.disagreement.is_none() {
                    placements.passed_over = existing.passed_over(self.sim, class.demand);
                }
                break;
            };
            let count = class.place(placements.placed, node_id, self.sim);
            placements.placed += count;
            placements.on_nodes.push((node_id, count));
        }
    }
}

/// The nodes to come that the class may use.
fn cheapest_first(
    cluster: &ClusterState<'_>,
    upcoming: &[Vec<NodeId>],
    sim: &SimulatedCluster<'_>,
    class: &PodClass<'_>,
) -> Vec<NodeId> {
    let admits = |of_group: &[NodeId]| of_group.first().is_some_and(|&node_id| sim.admits(class.demand, node_id));
    let offered = cluster
        .node_groups
        .iter()
        .zip(upcoming)
        .filter(|(_, of_group)| class.source != PodSource::Check && admits(of_group));
    let requests = sim.requests(class.demand);
    let mut upcoming: Vec<_> = offered
        .filter_map(|(node_group, of_group)| Some((cost_share(node_group.template.as_ref()?, requests)?, of_group)))
        .collect();
    upcoming.sort_by_key(|(cost_share, _)| *cost_share);
    upcoming.into_iter().flat_map(|(_, of_group)| of_group).copied().collect()
}

/// The price of the share of a node that a pod uses up, in steps so coarse that twins tie. `None` if it is too large.
fn cost_share(template: &Template, requests: &Resources) -> Option<i32> {
    let share = |asked: i64, free: i64| asked as f64 / free.max(1) as f64;
    let free = &template.free;
    let share = share(requests.milli_cpu, free.milli_cpu).max(share(requests.memory, free.memory));
    free.covers(requests).then(|| ((template.price * share).ln() * 10.0).round() as i32)
}

fn existing(cluster: &ClusterState<'_>, sim: &SimulatedCluster<'_>, unneeded: &[Str]) -> FirstFit {
    let mut existing: Vec<NodeId> = (0..cluster.nodes.len()).filter(|&node_id| sim.nodes()[node_id].open).collect();
    existing.sort_by_cached_key(|&node_id| {
        let view = &cluster.nodes[node_id];
        let autoscaled = cluster.node_group_of(node_id).is_some_and(|node_group| node_group.bounds().is_some());
        (unneeded.binary_search(&view.node.uid).is_ok(), autoscaled, (-1000.0 * view.utilization.decisive().1) as i32)
    });
    FirstFit::new(existing, sim)
}
