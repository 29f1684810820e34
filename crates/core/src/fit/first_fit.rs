//! First fit over thousands of nodes, for hundreds of demands, without checking every pair.
//!
//! A demand sees only the nodes that its taints and selectors admit, and passes over whole blocks of them that an
//! earlier search found too full.

use rustc_hash::FxHashMap;

use super::{DemandId, Move, NodeId, NodeList, Search, SimulatedCluster};

/// Nodes in the order in which they are filled. A rollback of pods placed by `find` must go through `roll_back`, or be
/// followed by `forget`.
#[derive(Default)]
pub(crate) struct FirstFit {
    order: Vec<NodeId>,
    /// Each node's position in `order`.
    rank: Vec<Option<usize>>,
    /// The positions in `order` of the nodes of each node class.
    by_class: Vec<Vec<usize>>,
    /// By the index of a demand's tolerations and node selectors.
    by_placement: FxHashMap<usize, AdmittedNodes>,
    /// Each demand's search, with how many entries of its [`AdmittedNodes::freed`] it has seen.
    searches: FxHashMap<DemandId, (Search, usize)>,
    /// The nodes to which a rollback gave room.
    freed: Vec<NodeId>,
}

/// The nodes that one placement admits.
struct AdmittedNodes {
    list: NodeList,
    /// The positions to which a rollback gave room, and how many entries of [`FirstFit::freed`] that covers.
    freed: Vec<usize>,
    caught_up: usize,
}

impl FirstFit {
    pub fn new(order: Vec<NodeId>, sim: &SimulatedCluster<'_>) -> Self {
        let (mut rank, mut by_class) = (vec![None; sim.node_infos.len()], Vec::<Vec<_>>::new());
        for (at, &node_id) in order.iter().enumerate() {
            let class = sim.free_resources[node_id].class as usize;
            by_class.resize_with(by_class.len().max(class + 1), Vec::new);
            by_class[class].push(at);
            rank[node_id] = Some(at);
        }
        FirstFit { order, rank, by_class, ..FirstFit::default() }
    }

    pub fn order(&self) -> &[NodeId] {
        &self.order
    }

    pub fn find(&mut self, sim: &SimulatedCluster<'_>, demand: DemandId) -> Option<NodeId> {
        let AdmittedNodes { list, freed, caught_up } =
            self.by_placement.entry(sim.demands[demand].placement).or_insert_with(|| {
                let list = NodeList::new(admitted(&self.order, &self.by_class, sim, demand));
                AdmittedNodes { list, freed: Vec::new(), caught_up: self.freed.len() }
            });
        for &node_id in &self.freed[std::mem::replace(caught_up, self.freed.len())..] {
            if let Ok(position) = list.node_ids.binary_search_by_key(&self.rank[node_id], |&other| self.rank[other]) {
                list.forget_bound(position);
                freed.push(position);
            }
        }
        let (search, seen) = self.searches.entry(demand).or_insert_with(|| (Search::default(), freed.len()));
        for &position in &freed[std::mem::replace(seen, freed.len())..] {
            search.reconsider(sim, demand, position, list.node_ids[position]);
        }
        list.find(sim, demand, search)
    }

    /// The nodes on which only spread or affinity kept the demand from being placed.
    pub fn passed_over(&self, sim: &SimulatedCluster<'_>, demand: DemandId) -> Vec<NodeId> {
        let positions = self.searches.get(&demand).map(|(search, _)| search.passed_over()).unwrap_or_default();
        positions.into_iter().map(|at| self.by_placement[&sim.demands[demand].placement].list.node_ids[at]).collect()
    }

    /// Undoes a few moves, and keeps what the searches have learnt of all other nodes.
    pub fn roll_back(&mut self, sim: &mut SimulatedCluster<'_>, checkpoint: usize) {
        let id_of =
            |(Move::Added { node_id } | Move::Removed { node_id, .. } | Move::Placed { node_id, .. }): &Move<'_>| {
                *node_id
            };
        let mut touched: Vec<_> = sim.moves()[checkpoint..].iter().map(id_of).collect();
        touched.retain(|&node_id| self.rank.get(node_id).is_some_and(Option::is_some));
        touched.sort_unstable();
        touched.dedup();
        self.freed.extend(touched);
        sim.roll_back(checkpoint);
    }

    /// Starts every search afresh, after a rollback that this did not see.
    pub fn forget(&mut self) {
        self.searches.clear();
        self.by_placement.values_mut().for_each(|admitted_nodes| admitted_nodes.list.forget_bounds());
    }
}

/// One node answers for its whole class, so a pod that selects one pool costs no walk over the other pools.
fn admitted(order: &[NodeId], by_class: &[Vec<usize>], sim: &SimulatedCluster<'_>, demand: DemandId) -> Vec<NodeId> {
    let admits = |&at: &usize| sim.admits(demand, order[at]);
    let mut places: Vec<_> = match sim.demands.verdicts[sim.demands[demand].placement].by_name {
        true => (0..order.len()).filter(admits).collect(),
        false => by_class.iter().filter(|like| like.first().is_some_and(admits)).flatten().copied().collect(),
    };
    if places.len() == order.len() {
        return order.to_vec();
    }
    places.sort_unstable();
    places.into_iter().map(|at| order[at]).collect()
}
