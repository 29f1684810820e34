//! Finds other places for the pods of a node that goes.

use std::sync::Arc;

use super::pins::must_move;
use crate::fit::{Board, Rooms, SlotId};
use crate::model::Pod;
use crate::plan::survey::Survey;
use crate::policy::weight;

#[derive(Default)]
pub(super) struct Mover {
    /// Ready nodes only: a pod is not evicted on the promise of a node to come.
    pub destinations: Rooms,
}

impl Mover {
    /// Nodes that stay anyway are filled first, then the candidates that are least likely to go.
    pub fn new(survey: &Survey<'_>, board: &Board<'_>, candidates: &[SlotId]) -> Self {
        let mut is_candidate = vec![false; survey.nodes.len()];
        candidates.iter().for_each(|&slot| is_candidate[slot] = true);
        let staying = (0..survey.nodes.len()).filter(|&slot| !is_candidate[slot]);
        let destinations = staying.chain(candidates.iter().rev().copied()).filter(|&slot| board.slots()[slot].open);
        Mover { destinations: Rooms::new(destinations.collect(), board) }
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
        let mut moving = Vec::with_capacity(pods.len());
        moving.extend(pods.iter().filter(|pod| needs_room(pod)).map(|pod| (weight(&pod.shape.requests), *pod)));
        moving.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let mut homeless = Vec::new();
        for (_, pod) in moving {
            let demand = board.demand(pod);
            match self.destinations.find(board, demand) {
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

    pub fn roll_back(&mut self, board: &mut Board<'_>, checkpoint: usize) {
        self.destinations.roll_back(board, checkpoint);
    }
}

/// A StatefulSet makes the successor only once the pod is gone, so its room has to be kept until then.
pub(super) fn needs_room(pod: &Pod) -> bool {
    must_move(pod)
        || (pod.deletion.is_some() && pod.conduct.controller.as_ref().is_some_and(|c| &*c.kind == "StatefulSet"))
}
