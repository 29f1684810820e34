//! Finds other places for the pods of a node that goes.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::pins::must_move;
use crate::fit::{Board, DemandId, Move, Search, SlotId};
use crate::model::Pod;
use crate::plan::survey::Survey;
use crate::policy::weight;

#[derive(Default)]
pub(super) struct Mover {
    /// Ready nodes only: a pod is not evicted on the promise of a node to come.
    pub destinations: Vec<SlotId>,
    position: FxHashMap<SlotId, usize>,
    /// With how much of `freed` each has caught up on.
    searches: FxHashMap<DemandId, (Search, usize)>,
    /// The positions to which a rollback gave room.
    freed: Vec<usize>,
}

/// A StatefulSet makes the successor only once the pod is gone, so its room has to be kept until then.
pub(super) fn needs_room(pod: &Pod) -> bool {
    must_move(pod)
        || (pod.deletion.is_some() && pod.conduct.controller.as_ref().is_some_and(|c| &*c.kind == "StatefulSet"))
}

impl Mover {
    /// Nodes that stay anyway are filled first, then the candidates that are least likely to go.
    pub fn new(survey: &Survey<'_>, board: &Board<'_>, candidates: &[SlotId]) -> Self {
        let mut is_candidate = vec![false; survey.nodes.len()];
        candidates.iter().for_each(|&slot| is_candidate[slot] = true);
        let staying = (0..survey.nodes.len()).filter(|&slot| !is_candidate[slot]);
        let destinations = staying.chain(candidates.iter().rev().copied()).filter(|&slot| board.slots()[slot].open);
        Mover { destinations: destinations.collect(), ..Mover::default() }
    }

    /// Empties the node and places its pods, largest first. Returns those that find no place, or just the
    /// first of them unless `thorough`. The caller rolls back if it does not want the result.
    pub fn vacate<'a>(
        &mut self,
        board: &mut Board<'a>,
        slot: SlotId,
        pods: &[&'a Arc<Pod>],
        thorough: bool,
    ) -> Vec<&'a Arc<Pod>> {
        board.vacate(slot);
        let mut moving: Vec<_> =
            pods.iter().filter(|pod| needs_room(pod)).map(|pod| (weight(&pod.shape.requests), *pod)).collect();
        moving.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let mut homeless = Vec::new();
        for (_, pod) in moving {
            let demand = board.demand(pod);
            match self.find(board, demand) {
                Some(to) => board.place(pod, demand, to, 1),
                None if must_move(pod) => homeless.push(pod),
                None => {}
            }
            if !homeless.is_empty() && !thorough {
                break;
            }
        }
        homeless
    }

    fn find(&mut self, board: &Board<'_>, demand: DemandId) -> Option<SlotId> {
        let (search, seen) = self.searches.entry(demand).or_insert_with(|| (Search::default(), self.freed.len()));
        for &position in &self.freed[std::mem::replace(seen, self.freed.len())..] {
            if board.has_room(demand, self.destinations[position]) {
                search.reconsider(position);
            }
        }
        search.find(board, demand, &self.destinations, &mut 0).map(|position| self.destinations[position])
    }

    pub fn roll_back(&mut self, board: &mut Board<'_>, checkpoint: usize) {
        if self.position.is_empty() {
            self.position = self.destinations.iter().copied().zip(0..).collect();
        }
        let slot_of =
            |(Move::Added { slot } | Move::Removed { slot, .. } | Move::Placed { slot, .. }): &Move<'_>| *slot;
        let mut touched: Vec<_> = board.moves()[checkpoint..].iter().map(slot_of).collect();
        touched.sort_unstable();
        touched.dedup();
        self.freed.extend(touched.iter().filter_map(|slot| self.position.get(slot)));
        board.roll_back(checkpoint);
    }
}
