//! Places pending pods on existing nodes, then on upcoming ones, then on nodes that this pass would add.

use std::sync::Arc;

use super::Unplaced;
use super::classes::{PodClass, PodClassId, PodSource};
use super::forecast::Forecast;
use super::new_nodes::NewNodes;
use super::upcoming::UpcomingNodes;
use crate::config::Expander;
use crate::fit::{FirstFit, NodeId, Search, SimulatedCluster};
use crate::memory::Subject;
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::{ClusterState, NodeGroupId};
use crate::report::{NodeState, PendingPods};

/// Choosing nodes and placing the pods again nearly always agree at once. What is left after this many rounds waits for
/// the next pass.
const ROUNDS: usize = 4;
/// Each costs one more placement of all pods. Among more groups than this, one spare node matters little.
const MOST_GROUPS_TO_TRIM: usize = 4;

/// Where a class's pods are placed, in the order of its pods.
#[derive(Clone, Default)]
pub(super) struct Placements {
    pub placed: usize,
    pub on_nodes: Vec<(NodeId, usize)>,
    /// While pods are left, the real nodes that have room for one but fail its spread or affinity.
    pub passed_over: Vec<NodeId>,
}

/// What is put aside until the pending pods have their nodes.
#[derive(Default)]
pub(super) struct Later<'a> {
    /// Of the pods that get no place.
    pub verdicts: Vec<PendingPods>,
    /// The pods that need room but cause no scale-up yet.
    pub waiting: Vec<&'a Arc<Pod>>,
    /// The policy's headroom, and the nodes that hold the part of it which is placed already.
    pub spare: Vec<&'a Arc<Pod>>,
    pub headroom: Vec<NodeId>,
}

pub(in crate::plan) struct ScaleUp<'s, 'a> {
    pub(super) cluster: &'a ClusterState<'a>,
    pub sim: &'s mut SimulatedCluster<'a>,
    pub(super) classes: Vec<PodClass<'a>>,
    pub(super) placements_by_class: Vec<Placements>,
    pub(super) new_nodes: NewNodes,
    /// Per group, the booting machines that this pass cancels.
    pub(super) cancelled: Vec<u32>,
    /// Per group, the forecast that its new nodes were chosen for.
    pub(super) forecasts: Vec<Option<Forecast>>,
    /// The new nodes come from the search for the cheapest mix.
    pub(super) is_mix_searched: bool,
    /// No more nodes are ordered for pending pods until those on their way are ready.
    pub(super) awaits_batch: bool,
    /// Per group, the nodes that do not exist yet: starting, then booting, then ordered by this pass.
    pub(super) upcoming: Vec<Vec<NodeId>>,
    pub(super) later: Later<'a>,
    /// The tainted nodes whose removal is being rolled back.
    returning: Vec<NodeId>,
    /// The real nodes that take pods, those least likely to be removed first. Sorted when first needed.
    existing: Option<FirstFit>,
    unneeded: Vec<bool>,
    /// The checkpoint from which pods are placed anew, and each class's placements from before it.
    start: usize,
    fixed: Option<Vec<Placements>>,
}

impl<'s, 'a> ScaleUp<'s, 'a> {
    pub(super) fn new(
        cluster: &'a ClusterState<'a>,
        sim: &'s mut SimulatedCluster<'a>,
        builder: &PlanBuilder,
        nominated: &[(&'a Arc<Pod>, NodeId)],
        tainted: &[NodeId],
        unneeded: Vec<bool>,
    ) -> Self {
        let mut upcoming = vec![Vec::new(); cluster.node_groups.len()];
        let mut stand_ins = Vec::new();
        for (node_id, view) in cluster.nodes.iter().enumerate() {
            let is_leaving = view.flags.has_deletion_taint || tainted.contains(&node_id);
            if is_leaving || view.state != NodeState::Ready {
                sim.exclude(node_id);
            }
            // A starting node lacks labels or devices that it will have, so its group's template stands in for it.
            let starting =
                view.node_group.filter(|_| view.state == NodeState::Starting && !is_leaving && !view.flags.cordoned);
            if let Some((node_group, template)) =
                starting.and_then(|id| Some((id, cluster.node_groups[id].template.as_ref()?)))
            {
                sim.remove(node_id);
                let stand_in = sim.add(template);
                for pod in
                    view.load.pods.iter().filter(|pod| pod.holds_node(cluster.config.pods.priority_cutoff, builder.now))
                {
                    sim.force(pod, stand_in);
                }
                upcoming[node_group].push(stand_in);
                stand_ins.push((node_id, stand_in));
            }
        }
        for &(pod, node_id) in nominated {
            let stand_in = stand_ins.iter().find(|(real, _)| *real == node_id);
            sim.force(pod, stand_in.map_or(node_id, |(_, stand_in)| *stand_in));
        }
        let mut scale_up = ScaleUp {
            cluster,
            start: sim.checkpoint(),
            sim,
            classes: Vec::new(),
            placements_by_class: Vec::new(),
            new_nodes: NewNodes::none(cluster),
            cancelled: vec![0; cluster.node_groups.len()],
            forecasts: vec![None; cluster.node_groups.len()],
            is_mix_searched: false,
            awaits_batch: false,
            upcoming,
            later: Later::default(),
            returning: Vec::new(),
            existing: None,
            unneeded,
            fixed: None,
        };
        scale_up.place_again();
        scale_up
    }

    /// Gives every pod without a node its place on the nodes that exist, for the rest of the pass, so that the pods of
    /// a removal can be placed behind them. Returns the pods that are left, and the nodes that hold the headroom.
    pub fn fix_on_existing_nodes(&mut self, builder: &PlanBuilder) -> (Vec<Unplaced<'a>>, Vec<NodeId>) {
        self.sim.roll_back(self.start);
        self.existing.iter_mut().for_each(FirstFit::forget);
        self.placements_by_class.fill(Placements::default());
        let upcoming = std::mem::take(&mut self.upcoming);
        self.place_from(0);
        let (first_later, Later { waiting, spare, .. }) = (self.classes.len(), &mut self.later);
        let (waiting, spare) = (std::mem::take(waiting), std::mem::take(spare));
        self.admit(PodSource::Waiting, waiting);
        self.admit(PodSource::Headroom, spare);
        self.upcoming = upcoming;
        self.later.headroom = self.nodes_used_by(PodSource::Headroom).collect();

        // No node that exists helps a pod that the scheduler is known to refuse on them.
        let disputes = &builder.memory.disputes;
        let is_refused = |pod: &&Arc<Pod>| disputes.get(&pod.uid).is_some_and(|dispute| dispute.believed.is_some());
        let mut unplaced = Vec::new();
        for (id, class) in self.classes.iter().enumerate() {
            let left = &class.pods[self.placements_by_class[id].placed..];
            if !left.is_empty() && class.disagreement.is_none() && !class.pods.iter().any(is_refused) {
                unplaced.push(Unplaced { demand: class.demand, pod: left[0], count: left.len() });
            }
            match class.source {
                PodSource::Waiting => self.later.waiting.extend(left),
                PodSource::Headroom => self.later.spare.extend(left),
                _ => {}
            }
        }
        self.classes.truncate(first_later);
        self.placements_by_class.truncate(first_later);
        self.fixed = Some(self.placements_by_class.clone());
        (unplaced, self.later.headroom.clone())
    }

    /// Goes on after the removals under way have taken their room.
    pub(super) fn resume(&mut self, returning: Vec<NodeId>) {
        self.returning = returning;
        if self.fixed.is_some() {
            self.start = self.sim.checkpoint();
            self.place_again();
        }
    }

    /// Places more pods behind all earlier ones. Returns whether each found room.
    pub(super) fn admit(&mut self, source: PodSource<'a>, pods: Vec<&'a Arc<Pod>>) -> bool {
        let first = self.classes.len();
        for class in PodClass::sort(source, pods, self.cluster, self.sim) {
            self.classes.push(class);
            self.placements_by_class.push(Placements::default());
        }
        self.place_from(first);
        self.all_placed_from(first)
    }

    pub(super) fn all_placed_from(&self, first: PodClassId) -> bool {
        (first..self.classes.len()).all(|class| self.left(class) == 0)
    }

    pub(super) fn left(&self, class: PodClassId) -> usize {
        self.classes[class].pods.len() - self.placements_by_class[class].placed
    }

    pub(super) fn unserved(&self) -> impl Iterator<Item = PodClassId> {
        (0..self.classes.len()).filter(|&class| self.classes[class].source.causes_scale_up() && self.left(class) > 0)
    }

    /// Whether room that needs no scale-up is about to show for the class.
    pub(super) fn awaits_room(&self, class: PodClassId) -> bool {
        let PodClass { source, demand, .. } = self.classes[class];
        let may_take =
            |&id: &NodeId| self.sim.has_room_once_untainted(demand, id) && self.sim.topology_allows(demand, id);
        match source {
            PodSource::Pods if self.awaits_batch => true,
            // It would be told that there is no capacity.
            PodSource::Request(_) => false,
            _ => self.returning.iter().any(may_take),
        }
    }

    pub(super) fn pods_unserved(&self) -> usize {
        self.unserved().map(|class| self.left(class)).sum()
    }

    pub(super) fn nodes_used_by(&self, source: PodSource<'a>) -> impl Iterator<Item = NodeId> {
        let placements_by_class =
            self.classes.iter().zip(&self.placements_by_class).filter(move |(class, _)| class.source == source);
        placements_by_class.flat_map(|(_, placements)| placements.on_nodes.iter().map(|(node_id, _)| *node_id))
    }

    pub(super) fn ordered_now(&self, node_group: NodeGroupId) -> &[NodeId] {
        let of_group = &self.upcoming[node_group];
        &of_group[of_group.len() - self.new_nodes.counts[node_group] as usize..]
    }

    /// Adds nodes until every pod has room or no group can give more.
    pub(super) fn settle(&mut self, builder: &mut PlanBuilder) {
        if self.cluster.growth_hold().is_some() {
            return;
        }
        let (before, expanders) = (self.new_nodes.clone(), &self.cluster.config.scale_up.expanders);
        self.add_in_rounds(expanders, builder);
        self.retry_with_larger_nodes(&before, builder);
        if self.allow_other_architectures() {
            self.add_in_rounds(expanders, builder);
        }
        if self.new_nodes.total > before.total {
            self.drop_empty_nodes(&before);
            self.drop_spare_nodes(&before);
            self.lower_cost(&before, builder);
        }
    }

    /// Cheap, small nodes can use up a shared maximum under which larger ones would have held the pods.
    fn retry_with_larger_nodes(&mut self, before: &NewNodes, builder: &mut PlanBuilder) {
        let (unserved, sizes) =
            (self.pods_unserved(), before.shared_replicas.iter().zip(&self.new_nodes.shared_replicas));
        let mut maximums = self.cluster.shared_maximums.iter().zip(sizes);
        if unserved == 0 || !maximums.any(|(shared, (earlier, now))| *earlier < shared.max && *now >= shared.max) {
            return;
        }
        let cheapest = std::mem::replace(&mut self.new_nodes, before.clone());
        self.place_again();
        self.add_in_rounds(&[Expander::Priority, Expander::MostPods], builder);
        if self.pods_unserved() >= unserved {
            self.new_nodes = cheapest;
            self.place_again();
        }
    }

    fn add_in_rounds(&mut self, expanders: &[Expander], builder: &mut PlanBuilder) {
        for _ in 0..ROUNDS {
            if !self.expand(expanders, builder) {
                break;
            }
            self.place_again();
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

    /// Nodes are chosen one group after another, and a later one may have room for all the pods of an earlier one.
    fn drop_spare_nodes(&mut self, kept: &NewNodes) {
        let mut grown: Vec<_> = (self.cluster.node_groups.iter().enumerate())
            .filter(|(id, _)| self.new_nodes.counts[*id] > kept.counts[*id])
            .filter_map(|(id, node_group)| Some((id, node_group.template.as_deref()?)))
            .collect();
        if !(2..=MOST_GROUPS_TO_TRIM).contains(&grown.len()) {
            return;
        }
        let lowest_priority = grown.iter().map(|(id, _)| self.cluster.priority_of(*id)).min();
        grown.retain(|(id, _)| Some(self.cluster.priority_of(*id)) == lowest_priority);
        grown.sort_by(|(_, a), (_, b)| b.price.total_cmp(&a.price));
        let unserved = self.pods_unserved();
        for (id, template) in grown {
            self.new_nodes.add(id, template, -1);
            self.place_again();
            if self.pods_unserved() > unserved {
                self.new_nodes.add(id, template, 1);
            }
        }
        self.place_again();
    }

    /// A group whose last resize is unconfirmed keeps its pods from a worse group, but cannot be resized yet.
    pub(super) fn drop_unorderable(&mut self, builder: &mut PlanBuilder) {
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

    pub(super) fn place_again(&mut self) {
        self.sim.roll_back(self.start);
        self.existing.iter_mut().for_each(FirstFit::forget);
        let lasting = self.sim.nodes().len();
        for (id, node_group) in self.cluster.node_groups.iter().enumerate() {
            self.upcoming[id].retain(|node_id| *node_id < lasting);
            if let Some(template) = &node_group.template {
                let count = node_group.booting - self.cancelled[id] + self.new_nodes.counts[id];
                self.upcoming[id].extend((0..count).map(|_| self.sim.add(template)));
            }
        }
        self.placements_by_class.fill(Placements::default());
        if let Some(fixed) = &self.fixed {
            self.placements_by_class[..fixed.len()].clone_from_slice(fixed);
        }
        self.place_from(0);
    }

    fn place_from(&mut self, first: PodClassId) {
        if first == self.classes.len() {
            return;
        }
        let mut upcoming = UpcomingNodes::new(self.cluster, &self.upcoming, &self.new_nodes);
        (first..self.classes.len()).for_each(|class| self.place(class, &mut upcoming));
        // A pod may have been waiting for one that it must run beside, or for its spread to even out.
        for class in first..self.classes.len() {
            let shape = &self.classes[class].pods[0].shape;
            if self.left(class) > 0 && !(shape.affinity.is_empty() && shape.spread.is_empty()) {
                self.place(class, &mut upcoming);
            }
        }
    }

    /// Real nodes first, then upcoming ones, starting with the group where the pod's share of a node costs least.
    fn place(&mut self, id: PodClassId, upcoming: &mut UpcomingNodes<'a>) {
        let (class, placements) = (&self.classes[id], &mut self.placements_by_class[id]);
        let existing = self.existing.get_or_insert_with(|| existing(self.cluster, self.sim, &self.unneeded));
        let (mut coming, mut search) = (None, Search::default());
        while placements.placed < class.pods.len() {
            let real = if class.disagreement.is_some() { None } else { existing.find(self.sim, class.demand) };
            let found = real.or_else(|| {
                let list = *coming.get_or_insert_with(|| upcoming.cheapest_first(self.sim, class));
                upcoming.lists[list].find(self.sim, class.demand, &mut search)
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

fn existing(cluster: &ClusterState<'_>, sim: &SimulatedCluster<'_>, unneeded: &[bool]) -> FirstFit {
    let mut existing: Vec<NodeId> =
        (0..cluster.nodes.len()).filter(|&node_id| sim.nodes()[node_id].takes_pods).collect();
    existing.sort_by_cached_key(|&node_id| {
        let view = &cluster.nodes[node_id];
        let autoscaled = cluster.node_group_of(node_id).is_some_and(|node_group| node_group.bounds().is_some());
        (unneeded[node_id], autoscaled, (-1000.0 * view.utilization.decisive().1) as i32)
    });
    FirstFit::new(existing, sim)
}
