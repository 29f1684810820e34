//! The order in which a pod tries the nodes that do not exist yet. Classes with the same order share one list.

use rustc_hash::FxHashMap;

use super::classes::{PodClass, PodSource};
use super::new_nodes::NewNodes;
use crate::fit::{NodeId, NodeList, SimulatedCluster};
use crate::model::Resources;
use crate::plan::cluster_state::{ClusterState, NodeGroupId};
use crate::report::Template;

/// Valid until the simulated cluster is rolled back.
pub(super) struct UpcomingNodes<'a> {
    groups: Vec<GroupNodes<'a>>,
    /// How many sizes and prices there are among them.
    sizes: usize,
    /// By placement, the indexes of the groups whose taints and labels admit it.
    admitted: FxHashMap<usize, Vec<usize>>,
    /// By each group's index and the number of its nodes that are in the list.
    known: FxHashMap<Vec<(usize, usize)>, usize>,
    pub lists: Vec<NodeList>,
}

struct GroupNodes<'a> {
    id: NodeGroupId,
    template: &'a Template,
    size: usize,
    node_ids: Vec<NodeId>,
    /// How many of them, at the end, this pass orders.
    ordered: usize,
}

impl<'a> UpcomingNodes<'a> {
    pub fn new(cluster: &'a ClusterState<'a>, upcoming: &[Vec<NodeId>], new_nodes: &NewNodes) -> Self {
        let (mut groups, mut size_ids) = (Vec::new(), FxHashMap::default());
        for (id, node_ids) in upcoming.iter().enumerate().filter(|(_, node_ids)| !node_ids.is_empty()) {
            let Some(template) = cluster.node_groups[id].template.as_deref() else { continue };
            let next = size_ids.len();
            let size = *size_ids.entry((&template.free, template.price.to_bits())).or_insert(next);
            let ordered = new_nodes.counts[id] as usize;
            groups.push(GroupNodes { id, template, size, node_ids: node_ids.clone(), ordered });
        }
        UpcomingNodes {
            groups,
            sizes: size_ids.len(),
            admitted: FxHashMap::default(),
            known: FxHashMap::default(),
            lists: Vec::new(),
        }
    }

    /// The index of the list of nodes that the class may use. Those of another architecture come last, and none is
    /// ordered for it until that is allowed.
    pub fn cheapest_first(&mut self, sim: &SimulatedCluster<'_>, class: &PodClass<'_>) -> usize {
        let groups = &self.groups;
        let admitted = self.admitted.entry(sim.placement_of(class.demand)).or_insert_with(|| {
            (0..groups.len()).filter(|&at| sim.admits(class.demand, groups[at].node_ids[0])).collect()
        });
        let mut costs = vec![None; self.sizes];
        let offer = |&at: &usize| {
            let GroupNodes { id, template, size, node_ids, ordered } = &groups[at];
            let cost = (*costs[*size].get_or_insert_with(|| cost_share(template, sim.requests(class.demand))))?;
            let withheld = if class.avoids(*id) { *ordered } else { 0 };
            Some(((class.other_architecture.contains(id), cost), (at, node_ids.len() - withheld)))
        };
        let mut offered: Vec<_> =
            admitted.iter().filter(|_| class.source != PodSource::Check).filter_map(offer).collect();
        offered.sort_by_key(|(rank, _)| *rank);
        *self.known.entry(offered.into_iter().map(|(_, nodes)| nodes).collect()).or_insert_with_key(|order| {
            let node_ids = order.iter().flat_map(|&(at, count)| &groups[at].node_ids[..count]);
            self.lists.push(NodeList::new(node_ids.copied().collect()));
            self.lists.len() - 1
        })
    }
}

/// The price of the share of a node that a pod uses up, in steps so coarse that similar groups tie. `None` if it is too
/// large.
fn cost_share(template: &Template, requests: &Resources) -> Option<i32> {
    let share = |asked: i64, free: i64| asked as f64 / free.max(1) as f64;
    let free = &template.free;
    let share = share(requests.milli_cpu, free.milli_cpu).max(share(requests.memory, free.memory));
    free.covers(requests).then(|| ((template.price * share).ln() * 10.0).round() as i32)
}
