//! The load that is likely to come, for which the cost expander orders larger nodes than the pending pods need.
//!
//! The cheapest node for one pod is the smallest, and a cluster of those pays for reservations and DaemonSets many times
//! over. So while requests rise or keep moving, a node is valued by what it will hold of the cluster's own mix of requests.

use super::classes::PodClassId;
use super::offers::has_devices;
use super::placement::ScaleUp;
use crate::config::Expander;
use crate::memory::Trend;
use crate::model::Resources;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::NodeGroup;
use crate::policy::weight;
use crate::report::Template;

/// How many more times a trend is expected to repeat.
const REPEATS: f64 = 3.0;
/// The best size of a node grows with the square root of the load: larger ones share their overhead among more pods,
/// and leave more unused in the last one. This is the factor, for a load and a size in weight.
const SIZE_FACTOR: f64 = 0.5;

/// What is expected on the nodes that some pending pods can use.
#[derive(Clone)]
pub(super) struct Forecast {
    pub trend: Trend,
    /// The weight of the requests to come, beyond the room on the nodes that exist or are on their way.
    pub weight: f64,
    /// What the pods on those nodes and the pending ones request.
    mix: Resources,
    /// The most weight that one node is valued for.
    largest_node: f64,
}

/// The weight of a mix of pods that fits in this room. The last pod seldom fits exactly, so about one pod's room is lost.
fn fitting(mix: &Resources, free: &Resources) -> f64 {
    let amounts = |resources: &Resources| [resources.milli_cpu, resources.memory, resources.pods];
    let asked = amounts(free).into_iter().zip(amounts(mix)).filter(|(_, asked)| *asked > 0);
    let share = asked.map(|(free, asked)| free as f64 / asked as f64).reduce(f64::min).unwrap_or(0.0);
    weight(&Resources::new(mix.milli_cpu, mix.memory, 0, 0)) * (share - 1.0 / mix.pods.max(1) as f64).max(0.0)
}

impl Forecast {
    /// The weight of the requests to come that a new node holds beside its pending pods. Other new nodes have `taken` some.
    pub fn held_by(&self, template: &Template, pending: f64, taken: f64) -> f64 {
        (fitting(&self.mix, &template.free).min(self.largest_node) - pending).min(self.weight - taken).max(0.0)
    }

    /// The cores that so much weight of the mix requests.
    pub fn cores(&self, of_mix: f64) -> f64 {
        self.mix.milli_cpu as f64 / 1000.0 * of_mix / weight(&self.mix)
    }
}

/// The workloads' requests on each autoscaled group, while the load has a trend.
pub(super) struct GroupLoads {
    trend: Trend,
    by_group: Vec<Resources>,
    /// Per group, the weight of more such pods that its nodes have room for.
    room: Vec<f64>,
    /// Of these and of the pending pods.
    total_weight: f64,
}

impl ScaleUp<'_, '_> {
    /// `None` unless the load has a trend. An expander that the user names decides as the stock one does, but for the ties of
    /// the priority expander.
    pub(super) fn group_loads(&self, builder: &PlanBuilder) -> Option<GroupLoads> {
        let cluster = self.cluster;
        let is_free_to_choose = cluster.config.scale_up.expanders.iter().all(|named| *named == Expander::Priority);
        let trend = builder.memory.load.trend(builder.now).filter(|_| is_free_to_choose)?;
        let mut by_group = vec![Resources::default(); cluster.node_groups.len()];
        for (node_group, load) in cluster.node_groups.iter().zip(&mut by_group) {
            for &id in node_group.nodes.iter().filter(|_| node_group.bounds().is_some()) {
                load.add(&cluster.nodes[id].load.by_workloads(), 1);
            }
        }
        let pending = self.unserved().map(|id| self.classes[id].weight * self.left(id) as f64);
        let total_weight = by_group.iter().map(weight).chain(pending).sum();
        let mut mix = Resources::default();
        for load in &by_group {
            mix.add(load, 1);
        }
        let room_of = |node_group: &NodeGroup<'_>| {
            let open = node_group.nodes.iter().map(|&id| &self.sim.nodes()[id]).filter(|node| node.takes_pods);
            open.map(|node| fitting(&mix, &node.free)).sum()
        };
        Some(GroupLoads { trend, room: cluster.node_groups.iter().map(room_of).collect(), by_group, total_weight })
    }

    /// For a node with this template, which suits these classes. Groups that their pods cannot use have another mix, and
    /// are taken to have their share of the trend.
    pub(super) fn forecast(&self, loads: &GroupLoads, template: &Template, classes: &[PodClassId]) -> Option<Forecast> {
        let widest = classes.iter().map(|&id| &self.classes[id]).max_by_key(|class| class.suits.as_ref().map(Vec::len));
        let placement = &widest.filter(|_| !has_devices(template))?.pods[0].shape.placement;
        // Nodes that are too small for these pods still hold others like them.
        let is_usable = |id: usize| {
            let template = self.cluster.node_groups[id].template.as_ref();
            template.is_some_and(|template| !has_devices(template) && placement.admits(&template.node))
        };
        let usable = || (0..loads.by_group.len()).filter(|&id| is_usable(id));
        let mut all = Resources::default();
        for id in usable() {
            all.add(&loads.by_group[id], 1);
        }
        for &id in classes {
            all.add(self.sim.requests(self.classes[id].demand), self.left(id) as i64);
        }
        let mix = Resources::new(all.milli_cpu, all.memory, 0, all.pods);
        let load = Some(weight(&mix)).filter(|load| *load > 0.0)?;
        let expected = REPEATS * loads.trend.weight * (load / loads.total_weight).min(1.0);
        let largest_node = SIZE_FACTOR * (load + expected.min(load)).sqrt();
        let upcoming = usable().flat_map(|id| &self.upcoming[id]).map(|&id| fitting(&mix, &self.sim.nodes()[id].free));
        let room: f64 = usable().map(|id| loads.room[id]).chain(upcoming).sum();
        (expected > room).then_some(Forecast { trend: loads.trend, weight: expected - room, mix, largest_node })
    }
}
