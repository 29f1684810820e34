//! First fit that never looks twice at a node without room.

use super::{DemandId, NodeId, SimulatedCluster};

/// One demand's progress through a list of nodes. Positions index that list, which may grow but not reorder.
#[derive(Default)]
pub(crate) struct Search {
    frontier: usize,
    /// Positions behind the frontier that had room when last seen, in ascending order.
    with_room: Vec<usize>,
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
        let mut at = 0;
        while let Some(&position) = self.with_room.get(at) {
            if !sim.topology_allows(demand, order[position]) {
                at += 1;
            } else if sim.has_room(demand, order[position]) {
                return Some(position);
            } else {
                self.with_room.remove(at);
            }
        }
        loop {
            self.frontier = skip(self.frontier);
            let node_id = *order.get(self.frontier)?;
            self.frontier += 1;
            if sim.has_room(demand, node_id) {
                self.with_room.push(self.frontier - 1);
                if sim.topology_allows(demand, node_id) {
                    return Some(self.frontier - 1);
                }
            }
        }
    }

    pub(super) fn passed_over(&self) -> &[usize] {
        &self.with_room
    }

    /// Looks at a position again, after a rollback gave it room.
    pub(super) fn reconsider(&mut self, position: usize) {
        if position < self.frontier
            && let Err(at) = self.with_room.binary_search(&position)
        {
            self.with_room.insert(at, position);
        }
    }
}
