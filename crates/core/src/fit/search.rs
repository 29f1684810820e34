//! First fit that never looks twice at a node without room.

use super::{Board, DemandId, SlotId};

/// One demand's progress through a list of slots. Positions index that list, which may grow but not reorder.
#[derive(Default)]
pub(crate) struct Search {
    frontier: usize,
    /// Positions behind the frontier that had room when last seen, in ascending order.
    roomy: Vec<usize>,
}

impl Search {
    /// The first position that fits. `steps` grows by the slots looked at.
    pub fn find(&mut self, board: &Board<'_>, demand: DemandId, order: &[SlotId], steps: &mut u64) -> Option<usize> {
        let mut at = 0;
        while let Some(&position) = self.roomy.get(at) {
            *steps += 1;
            if !board.topology_allows(demand, order[position]) {
                at += 1;
            } else if board.has_room(demand, order[position]) {
                return Some(position);
            } else {
                self.roomy.remove(at);
            }
        }
        while let Some(&slot) = order.get(self.frontier) {
            *steps += 1;
            self.frontier += 1;
            if board.has_room(demand, slot) {
                self.roomy.push(self.frontier - 1);
                if board.topology_allows(demand, slot) {
                    return Some(self.frontier - 1);
                }
            }
        }
        None
    }

    /// Looks at a position again, after a rollback gave it room.
    pub fn reconsider(&mut self, position: usize) {
        if position < self.frontier
            && let Err(at) = self.roomy.binary_search(&position)
        {
            self.roomy.insert(at, position);
        }
    }
}
