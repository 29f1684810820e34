//! First fit that never looks twice at a node without room.

use std::collections::VecDeque;

use super::{DemandId, NodeId, SimulatedCluster};

/// One demand's progress through a list of nodes. Positions index that list, which may grow but not reorder.
#[derive(Default)]
pub(crate) struct Search {
    frontier: usize,
    /// Positions behind the frontier that had room when last seen, in ascending order. Where spread and affinity judge
    /// all nodes of a class alike, each class has a list of its own, so that one look rules out a zone.
    with_room: Vec<WithRoom>,
    /// By node class, the index of its list.
    lists: Vec<Option<u32>>,
}

#[derive(Default)]
struct WithRoom {
    positions: VecDeque<usize>,
    /// Spread or affinity rule out its class, as of the last search.
    is_ruled_out: bool,
}

impl Search {
    /// The first position that fits.
    pub fn find(&mut self, sim: &SimulatedCluster<'_>, demand: DemandId, order: &[NodeId]) -> Option<usize> {
        self.find_skipping(sim, demand, order, |position| position)
    }

    /// `skip` may move a position on, past nodes that it knows to have no room.
    pub(super) fn find_skipping(
        &mut self,
        sim: &SimulatedCluster<'_>,
        demand: DemandId,
        order: &[NodeId],
        mut skip: impl FnMut(usize) -> usize,
    ) -> Option<usize> {
        let by_class = sim.demands[demand].is_judged_by_class;
        let first = self.with_room.iter_mut().filter_map(|list| list.first_fit(sim, demand, order, by_class)).min();
        if first.is_some() {
            return first;
        }
        loop {
            let position = skip(self.frontier);
            self.frontier = position;
            let node_id = *order.get(position)?;
            self.frontier += 1;
            if sim.has_room(demand, node_id) {
                let list = self.list_of(sim, demand, node_id);
                list.positions.push_back(position);
                if !list.is_ruled_out && sim.topology_allows(demand, node_id) {
                    return Some(position);
                }
                list.is_ruled_out = by_class;
            }
        }
    }

    fn list_of(&mut self, sim: &SimulatedCluster<'_>, demand: DemandId, node_id: NodeId) -> &mut WithRoom {
        let mut at = 0;
        if sim.demands[demand].is_judged_by_class {
            let class = sim.free_resources[node_id].class as usize;
            self.lists.resize(self.lists.len().max(class + 1), None);
            at = *self.lists[class].get_or_insert(self.with_room.len() as u32) as usize;
        }
        if at == self.with_room.len() {
            self.with_room.push(WithRoom::default());
        }
        &mut self.with_room[at]
    }

    pub(super) fn passed_over(&self) -> Vec<usize> {
        let mut positions: Vec<_> = self.with_room.iter().flat_map(|list| &list.positions).copied().collect();
        positions.sort();
        positions
    }

    /// Looks at a position again, after a rollback gave its node room.
    pub(super) fn reconsider(
        &mut self,
        sim: &SimulatedCluster<'_>,
        demand: DemandId,
        position: usize,
        node_id: NodeId,
    ) {
        if position < self.frontier && sim.has_room(demand, node_id) {
            let positions = &mut self.list_of(sim, demand, node_id).positions;
            if let Err(at) = positions.binary_search(&position) {
                positions.insert(at, position);
            }
        }
    }
}

impl WithRoom {
    fn first_fit(
        &mut self,
        sim: &SimulatedCluster<'_>,
        demand: DemandId,
        order: &[NodeId],
        by_class: bool,
    ) -> Option<usize> {
        self.is_ruled_out = false;
        let mut at = 0;
        loop {
            let position = *self.positions.get(at)?;
            if !sim.topology_allows(demand, order[position]) {
                self.is_ruled_out = by_class;
                at = if by_class { usize::MAX } else { at + 1 };
            } else if sim.has_room(demand, order[position]) {
                return Some(position);
            } else {
                self.positions.remove(at);
            }
        }
    }
}
