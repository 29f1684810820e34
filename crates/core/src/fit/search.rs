//! First fit that never looks twice at a node without room.

use super::{DemandId, NodeId, SimulatedCluster};

/// One demand's progress through a list of slots. Positions index that list, which may grow but not reorder.
#[derive(Default)]
pub(crate) struct Search {
    frontier: usize,
    /// Positions behind the frontier that had room when last seen, in ascending order.
    roomy: Vec<usize>,
}

impl Search {
    /// The first position that fits.
    pub fn find(&mut self, sim: &SimulatedCluster<'_>, demand: DemandId, order: &[NodeId]) -> Option<usize> {
        self.find_skipping(sim, demand, order, |position| position)
    }

    /// `skip` may move a position on, past slots that it knows to have no room.
    pub(super) fn find_skipping(
        &mut self,
        sim: &SimulatedCluster<'_>,
        demand: DemandId,
        order: &[NodeId],
        mut skip: impl FnMut(usize) -> usize,
    ) -> Option<usize> {
        let mut at = 0;
        while let Some(&position) = self.roomy.get(at) {
            if !sim.topology_allows(demand, order[position]) {
                at += 1;
            } else if sim.has_room(demand, order[position]) {
                return Some(position);
            } else {
                self.roomy.remove(at);
            }
        }
        loop {
            self.frontier = skip(self.frontier);
            let node_id = *order.get(self.frontier)?;
            self.frontier += 1;
            if sim.has_room(demand, node_id) {
                self.roomy.push(self.frontier - 1);
                if sim.topology_allows(demand, node_id) {
                    return Some(self.frontier - 1);
                }
            }
        }
    }

    pub(super) fn passed_over(&self) -> &[usize] {
        &self.roomy
    }

    /// Looks at a position again, after a rollback gave it room.
    pub(super) fn reconsider(&mut self, position: usize) {
        if position < self.frontier
            && let Err(at) = self.roomy.binary_search(&position)
        {
            self.roomy.insert(at, position);
        }
    }
}
