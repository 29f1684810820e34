//! First fit over thousands of nodes, for hundreds of demands, without checking every pair.
//!
//! A demand sees only the nodes that its taints and selectors admit, and passes over whole blocks of them that an
//! earlier search found too full.

use rustc_hash::FxHashMap;

use super::{DemandId, Move, NodeId, Search, SimulatedCluster};

const BLOCK: usize = 16;
const UNKNOWN: [i64; 2] = [i64::MAX; 2];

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
    node_ids: Vec<NodeId>,
    /// Per block, at least the most free CPU and memory of any of its nodes.
    ceilings: Vec<[i64; 2]>,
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
        let AdmittedNodes { node_ids, ceilings, freed, caught_up } =
            self.by_placement.entry(sim.demands[demand].placement).or_insert_with(|| {
                let node_ids: Vec<_> = admitted(&self.order, &self.by_class, sim, demand);
                let ceilings = vec![UNKNOWN; node_ids.len().div_ceil(BLOCK)];
                AdmittedNodes { node_ids, ceilings, freed: Vec::new(), caught_up: self.freed.len() }
            });
        for &node_id in &self.freed[std::mem::replace(caught_up, self.freed.len())..] {
            if let Ok(position) = node_ids.binary_search_by_key(&self.rank[node_id], |&other| self.rank[other]) {
                ceilings[position / BLOCK] = UNKNOWN;
                freed.push(position);
            }
        }
        let (search, seen) = self.searches.entry(demand).or_insert_with(|| (Search::default(), freed.len()));
        for &position in &freed[std::mem::replace(seen, freed.len())..] {
            if sim.has_room(demand, node_ids[position]) {
                search.reconsider(position);
            }
        }
        let asked = sim.requests(demand);
        let skip_full_blocks = |mut position: usize| {
            while position.is_multiple_of(BLOCK) && position < node_ids.len() {
                let covers = |[cpu, memory]: [i64; 2]| asked.milli_cpu <= cpu && asked.memory <= memory;
                let ceiling = &mut ceilings[position / BLOCK];
                if covers(*ceiling) {
                    *ceiling = sim.most_room(&node_ids[position..node_ids.len().min(position + BLOCK)]);
                    if covers(*ceiling) {
                        break;
                    }
                }
                position += BLOCK;
            }
            position
        };
        search.find_skipping(sim, demand, node_ids, skip_full_blocks).map(|position| node_ids[position])
    }

    /// The nodes on which only spread or affinity kept the demand from being placed.
    pub fn passed_over(&self, sim: &SimulatedCluster<'_>, demand: DemandId) -> Vec<NodeId> {
        let positions = self.searches.get(&demand).map_or(&[][..], |(search, _)| search.passed_over());
        positions.iter().map(|&position| self.by_placement[&sim.demands[demand].placement].node_ids[position]).collect()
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
        self.by_placement.values_mut().for_each(|admitted_nodes| admitted_nodes.ceilings.fill(UNKNOWN));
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
