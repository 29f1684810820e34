//! First fit over thousands of nodes, for hundreds of demands, without a look at every pair.
//!
//! A demand sees only the nodes that its taints and selectors admit, and passes over whole blocks of them that an
//! earlier search found too full.

use rustc_hash::FxHashMap;

use super::{Board, DemandId, Move, Search, SlotId};

const BLOCK: usize = 16;
const UNKNOWN: [i64; 2] = [i64::MAX; 2];

/// Nodes in the order in which they are filled. Whoever rolls the board back over a find must tell it.
#[derive(Default)]
pub(crate) struct Rooms {
    order: Vec<SlotId>,
    /// Each slot's place in `order`.
    rank: Vec<Option<usize>>,
    /// The places in `order` of the slots of each look.
    by_look: Vec<Vec<usize>>,
    /// By placement.
    lanes: FxHashMap<usize, Lane>,
    /// With how much of its lane's `freed` each has caught up on.
    searches: FxHashMap<DemandId, (Search, usize)>,
    /// The slots to which a rollback gave room.
    freed: Vec<SlotId>,
}

/// The nodes that one placement admits.
struct Lane {
    slots: Vec<SlotId>,
    /// Per block, at least the most free CPU and memory of any of its nodes.
    ceilings: Vec<[i64; 2]>,
    /// The positions to which a rollback gave room, and how much of the rooms' list that covers.
    freed: Vec<usize>,
    caught_up: usize,
}

impl Rooms {
    pub fn new(order: Vec<SlotId>, board: &Board<'_>) -> Self {
        let (mut rank, mut by_look) = (vec![None; board.slots.len()], Vec::<Vec<_>>::new());
        for (at, &slot) in order.iter().enumerate() {
            let look = board.gauges[slot].look as usize;
            by_look.resize_with(by_look.len().max(look + 1), Vec::new);
            by_look[look].push(at);
            rank[slot] = Some(at);
        }
        Rooms { order, rank, by_look, ..Rooms::default() }
    }

    pub fn order(&self) -> &[SlotId] {
        &self.order
    }

    pub fn find(&mut self, board: &Board<'_>, demand: DemandId) -> Option<SlotId> {
        let Lane { slots, ceilings, freed, caught_up } =
            self.lanes.entry(board.demands[demand].placement).or_insert_with(|| {
                let slots: Vec<_> = admitted(&self.order, &self.by_look, board, demand);
                let ceilings = vec![UNKNOWN; slots.len().div_ceil(BLOCK)];
                Lane { slots, ceilings, freed: Vec::new(), caught_up: self.freed.len() }
            });
        for &slot in &self.freed[std::mem::replace(caught_up, self.freed.len())..] {
            if let Ok(position) = slots.binary_search_by_key(&self.rank[slot], |&other| self.rank[other]) {
                ceilings[position / BLOCK] = UNKNOWN;
                freed.push(position);
            }
        }
        let (search, seen) = self.searches.entry(demand).or_insert_with(|| (Search::default(), freed.len()));
        for &position in &freed[std::mem::replace(seen, freed.len())..] {
            if board.has_room(demand, slots[position]) {
                search.reconsider(position);
            }
        }
        let asked = board.requests(demand);
        let skip_full_blocks = |mut position: usize| {
            while position.is_multiple_of(BLOCK) && position < slots.len() {
                let covers = |[cpu, memory]: [i64; 2]| asked.milli_cpu <= cpu && asked.memory <= memory;
                let ceiling = &mut ceilings[position / BLOCK];
                if covers(*ceiling) {
                    *ceiling = board.most_room(&slots[position..slots.len().min(position + BLOCK)]);
                    if covers(*ceiling) {
                        break;
                    }
                }
                position += BLOCK;
            }
            position
        };
        search.find_skipping(board, demand, slots, skip_full_blocks).map(|position| slots[position])
    }

    /// The nodes on which only spread or affinity kept the demand from being placed.
    pub fn passed_over(&self, board: &Board<'_>, demand: DemandId) -> Vec<SlotId> {
        let positions = self.searches.get(&demand).map_or(&[][..], |(search, _)| search.passed_over());
        positions.iter().map(|&position| self.lanes[&board.demands[demand].placement].slots[position]).collect()
    }

    /// Undoes a few moves, and keeps what the searches have learnt of all other nodes.
    pub fn roll_back(&mut self, board: &mut Board<'_>, checkpoint: usize) {
        let slot_of =
            |(Move::Added { slot } | Move::Removed { slot, .. } | Move::Placed { slot, .. }): &Move<'_>| *slot;
        let mut touched: Vec<_> = board.moves()[checkpoint..].iter().map(slot_of).collect();
        touched.retain(|&slot| self.rank.get(slot).is_some_and(Option::is_some));
        touched.sort_unstable();
        touched.dedup();
        self.freed.extend(touched);
        board.roll_back(checkpoint);
    }

    /// Starts every search afresh, after a rollback that this did not see.
    pub fn forget(&mut self) {
        self.searches.clear();
        self.lanes.values_mut().for_each(|lane| lane.ceilings.fill(UNKNOWN));
    }
}

/// One node answers for all of its look, so a pool's lane costs no walk over the other pools.
fn admitted(order: &[SlotId], by_look: &[Vec<usize>], board: &Board<'_>, demand: DemandId) -> Vec<SlotId> {
    let admits = |&at: &usize| board.admits(demand, order[at]);
    let mut places: Vec<_> = match board.demands.verdicts[board.demands[demand].placement].by_name {
        true => (0..order.len()).filter(admits).collect(),
        false => by_look.iter().filter(|like| like.first().is_some_and(admits)).flatten().copied().collect(),
    };
    if places.len() == order.len() {
        return order.to_vec();
    }
    places.sort_unstable();
    places.into_iter().map(|at| order[at]).collect()
}
