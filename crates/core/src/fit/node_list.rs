//! Nodes in the order in which they are filled, with bounds on their free room that let a search skip those too full.

use super::{DemandId, NodeId, Search, SimulatedCluster};
use crate::model::MIB;

/// So many nodes share a bound, and so many of those bounds share another.
const BLOCK: usize = 16;
const UNKNOWN: Room = [i64::MAX; 3];

/// CPU, memory, and the scarcer of the two. Most full nodes have one of them left, so the third rules out the most.
type Room = [i64; 3];

fn room(milli_cpu: i64, memory: i64) -> Room {
    [milli_cpu, memory, milli_cpu.min(memory / (4 * MIB))]
}

fn covers(room: &Room, asked: &Room) -> bool {
    (asked[0] <= room[0]) & (asked[1] <= room[1]) & (asked[2] <= room[2])
}

fn most(rooms: impl Iterator<Item = Room>) -> Room {
    rooms.fold([-1; 3], |most, room| [0, 1, 2].map(|at| most[at].max(room[at])))
}

/// Its bounds hold until a rollback gives one of its nodes room.
pub(crate) struct NodeList {
    pub node_ids: Vec<NodeId>,
    /// Per block of nodes, and per block of blocks, at least the most room of any of them.
    bounds: Vec<Room>,
    outer_bounds: Vec<Room>,
}

impl NodeList {
    pub fn new(node_ids: Vec<NodeId>) -> Self {
        let blocks = node_ids.len().div_ceil(BLOCK);
        NodeList { node_ids, bounds: vec![UNKNOWN; blocks], outer_bounds: vec![UNKNOWN; blocks.div_ceil(BLOCK)] }
    }

    pub fn find(&mut self, sim: &SimulatedCluster<'_>, demand: DemandId, search: &mut Search) -> Option<NodeId> {
        let NodeList { node_ids, bounds, outer_bounds } = self;
        let asked = room(sim.requests(demand).milli_cpu, sim.requests(demand).memory);
        let skip_full_blocks = |mut position: usize| {
            while position.is_multiple_of(BLOCK) && position < node_ids.len() {
                let block = position / BLOCK;
                if block.is_multiple_of(BLOCK) {
                    let outer = &mut outer_bounds[block / BLOCK];
                    if covers(outer, &asked) {
                        *outer = most(bounds[block..].iter().take(BLOCK).copied());
                    }
                    if !covers(outer, &asked) {
                        position += BLOCK * BLOCK;
                        continue;
                    }
                }
                if covers(&bounds[block], &asked) {
                    let free = node_ids[position..].iter().take(BLOCK).map(|&node_id| &sim.free_resources[node_id]);
                    bounds[block] = most(free.map(|free| room(free.milli_cpu, free.memory)));
                    if covers(&bounds[block], &asked) {
                        break;
                    }
                }
                position += BLOCK;
            }
            position
        };
        search.find_skipping(sim, demand, node_ids, skip_full_blocks).map(|position| node_ids[position])
    }

    pub(super) fn forget_bound(&mut self, position: usize) {
        self.bounds[position / BLOCK] = UNKNOWN;
        self.outer_bounds[position / BLOCK / BLOCK] = UNKNOWN;
    }

    pub(super) fn forget_bounds(&mut self) {
        self.bounds.fill(UNKNOWN);
        self.outer_bounds.fill(UNKNOWN);
    }
}
