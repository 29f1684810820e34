//! Scale-down: carries on the removals under way, then finds the nodes that could go next.
//!
//! Trials accumulate. The pods of each node that may go take up room and disruption budget, so whichever of these
//! nodes go, in whatever order, their pods have a place.

mod blockers;
mod candidates;
mod consolidation;
mod detail;
mod drain;
mod kin;
mod mover;
mod pins;
mod removal;
mod start;

use rustc_hash::FxHashMap;

use self::mover::Mover;
use super::Depth;
use super::desk::Desk;
use super::ledger::Ledger;
use super::survey::Survey;
use super::up::Bought;
use crate::action::Cause;
use crate::fit::{Board, SlotId};
use crate::model::ObjectKey;
use crate::report::{Blocker, Cooldown, NodeState, NodeVerdict, RemovalStep, Savings};

const DELETING: NodeVerdict = NodeVerdict::Removing { step: RemovalStep::Deleting };

pub(super) struct Kept {
    /// One for each node.
    pub verdicts: Vec<NodeVerdict>,
    pub cooldown: Option<Cooldown>,
    pub savings: Option<Savings>,
}

/// The state of one pass's scale-down.
struct Sweep<'s, 'a> {
    survey: &'a Survey<'a>,
    board: &'s mut Board<'a>,
    desk: &'s mut Desk,
    bought: &'s Bought,
    verdicts: Vec<Option<NodeVerdict>>,
    /// Whether anything reads why a node stays.
    notes_blockers: bool,
    /// Per group, what keeps all its nodes.
    group_blockers: Vec<Vec<Blocker>>,
    /// Per group, its replicas once the nodes chosen so far are gone.
    remaining: Vec<u32>,
    /// The sums over the nodes that are not chosen so far.
    floor: Ledger,
    /// The disruptions that the nodes chosen so far take from each budget.
    spent: FxHashMap<&'a ObjectKey, i32>,
    kins: kin::Kins<'a>,
    mover: Mover,
    /// How many slots scale-up left on the board. Any beyond are replacements on trial.
    ordered_slots: usize,
}

pub(super) fn scale_down<'a>(
    survey: &'a Survey<'a>,
    board: &mut Board<'a>,
    desk: &mut Desk,
    bought: &Bought,
    depth: Depth,
) -> Kept {
    let (detailed, consolidating) = (depth == Depth::Detailed, survey.config.policy.consolidation.enabled);
    let mut sweep = Sweep {
        survey,
        ordered_slots: board.slots().len(),
        board,
        bought,
        verdicts: survey.nodes.iter().map(|view| (view.state == NodeState::Deleting).then_some(DELETING)).collect(),
        notes_blockers: depth != Depth::Brief || consolidating,
        group_blockers: survey.fleets.iter().map(|fleet| blockers::of_group(fleet, survey)).collect(),
        remaining: survey.fleets.iter().map(|fleet| fleet.replicas).collect(),
        floor: survey.staying.clone(),
        spent: FxHashMap::default(),
        kins: kin::Kins::default(),
        mover: Mover::default(),
        desk,
    };
    let under_way = sweep.find_removals();
    let candidates = sweep.find_candidates();
    sweep.mover = Mover::new(survey, sweep.board, &candidates);
    let mut running = sweep.carry_on(&under_way);
    let cooldown = sweep.cooldown();

    // Where consolidation is on, it has the first choice of the nodes that have pods to move.
    let is_busy =
        |slot: &SlotId| survey.nodes[*slot].load.workloads > 0 && survey.nodes[*slot].state == NodeState::Ready;
    let (mut later, first): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|slot| consolidating && is_busy(slot));
    let mut unneeded = sweep.try_candidates(&first);
    if consolidating {
        let empties_wait = unneeded.iter().any(|candidate| candidate.cause == Cause::Empty);
        sweep.consolidate(cooldown, empties_wait, &mut running);
    } else {
        sweep.desk.memory.consolidation.proposal = None;
    }
    later.retain(|&slot| sweep.verdicts[slot].is_none());
    unneeded.extend(sweep.try_candidates(&later));
    sweep.start_removals(unneeded, cooldown, running);
    sweep.soft_taint();
    // What follows only informs, so it sets no timer.
    let wake_at = sweep.desk.wake_at;
    let savings = sweep.savings(detailed);
    if detailed {
        sweep.find_every_blocker();
    }
    sweep.desk.wake_at = wake_at;
    let verdicts =
        sweep.verdicts.into_iter().map(|verdict| verdict.expect("every node is deleting, removed, blocked or tried"));
    Kept { verdicts: verdicts.collect(), cooldown, savings }
}

impl Sweep<'_, '_> {
    fn keep(&mut self, slot: SlotId, blocker: Blocker) {
        let blockers = if self.notes_blockers { vec![blocker] } else { Vec::new() };
        self.verdicts[slot] = Some(NodeVerdict::Stays { blockers });
    }

    /// Counts a node as gone, for the minimums.
    fn discount(&mut self, slot: SlotId) {
        self.floor.add(self.survey.footprint(slot), -1);
        if let Some(fleet) = self.survey.nodes[slot].fleet {
            self.remaining[fleet] = self.remaining[fleet].saturating_sub(1);
        }
    }
}
