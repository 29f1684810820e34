//! One pass of the planner.
//!
//! The order of the steps is the order in which room is promised: first to what the scheduler has decided, then to
//! pending pods, then to the pods of nodes that go.

mod desk;
mod down;
mod ledger;
mod rehearsal;
mod repair;
mod survey;
mod template;
mod up;

use std::sync::Arc;

use desk::Desk;
use survey::{NodeView, Survey};
pub use template::{Difference, difference};

use crate::fit::{Board, Move};
use crate::model::{Pod, Str};
use crate::report::{Report, Setback, Template};
use crate::{Action, Config, Memory, Snapshot, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// Independent of one another, so they may run in any order or at once.
    pub actions: Vec<Action>,
    pub setbacks: Vec<Setback>,
    pub report: Report,
    /// The trial placements that the decisions rest on, in the order in which they were made.
    pub trial: Vec<Step>,
    /// When a timer is next due. Until then, only a change to the snapshot or an outcome can change the plan.
    pub wake_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// A node that is on its way, or ordered by this plan.
    Add { template: Arc<Template> },
    /// A starting node makes way for its template.
    Remove { node: Str },
    /// A node is tainted and loses its pods.
    Vacate { node: Str },
    /// `count` pods that schedule like `pod`. Unless `forced` by the scheduler's own choice, they pass every filter.
    Place { pod: Arc<Pod>, count: i64, on: Place, forced: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Node(Str),
    /// The node of the `Add` step with this index among all `Add` steps.
    Added(usize),
}

/// Decides what to do now. The returned memory assumes that every action is attempted and its outcome recorded.
pub fn plan(snapshot: &Snapshot, config: &Config, memory: Memory, now: Time) -> (Plan, Memory) {
    pass(snapshot, config, memory, now, Depth::Plain)
}

/// Decides exactly as [`plan`] does, and saves time by leaving the trial and the report's nodes empty.
pub fn plan_in_brief(snapshot: &Snapshot, config: &Config, memory: Memory, now: Time) -> (Plan, Memory) {
    pass(snapshot, config, memory, now, Depth::Brief)
}

/// Decides exactly as [`plan`] does, and takes the time to find every blocker of every node.
pub fn plan_in_detail(snapshot: &Snapshot, config: &Config, memory: Memory, now: Time) -> (Plan, Memory) {
    pass(snapshot, config, memory, now, Depth::Detailed)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Brief,
    Plain,
    Detailed,
}

fn pass(snapshot: &Snapshot, config: &Config, memory: Memory, now: Time, depth: Depth) -> (Plan, Memory) {
    let desk = &mut Desk::new(memory, config, now);
    let survey = &Survey::take(snapshot, config, desk, depth == Depth::Detailed);
    let spare_pods = up::spare_pods(survey);
    let scale = |desk: &mut Desk| {
        let mut board = Board::new(snapshot, config.pods.priority_cutoff);
        let bought = up::scale_up(survey, &mut board, desk, &spare_pods);
        let kept = down::scale_down(survey, &mut board, desk, &bought, depth);
        (board, bought, kept)
    };

    repair::withdraw_failed(survey, desk);
    let is_closed = |view: &NodeView<'_>| view.has_deletion_taint || view.has_removal_note;
    let before = (!desk.memory.removals.is_empty() || survey.nodes.iter().any(is_closed)).then(|| desk.clone());
    let (mut board, mut bought, mut kept) = scale(desk);
    // Scale-down comes second, and may give back a node that makes the purchase needless.
    if let Some(mut before) = before.filter(|_| bought.basket.total > 0)
        && before.adopt_undoings(desk)
    {
        *desk = before;
        (board, bought, kept) = scale(desk);
    }
    repair::lift_stray_marks(survey, desk);

    let report = Report {
        cluster: survey.cluster_report(kept.cooldown),
        groups: survey.group_reports(&kept.verdicts),
        nodes: if depth == Depth::Brief { Vec::new() } else { survey.node_reports(kept.verdicts) },
        pending: bought.pending,
        savings: kept.savings,
    };
    let plan = Plan {
        actions: std::mem::take(&mut desk.actions),
        setbacks: std::mem::take(&mut desk.setbacks),
        report,
        trial: if depth == Depth::Brief { Vec::new() } else { trial(&board, survey.nodes.len()) },
        wake_at: desk.wake_at,
    };
    (plan, std::mem::take(&mut desk.memory))
}

fn trial(board: &Board<'_>, real_nodes: usize) -> Vec<Step> {
    let name = |slot: usize| board.slots()[slot].node.name.clone();
    let step = |played: &Move<'_>| match *played {
        Move::Added { slot } => board.slots()[slot].template.map(|template| Step::Add { template: template.clone() }),
        Move::Removed { slot, vacated: true, .. } => Some(Step::Vacate { node: name(slot) }),
        Move::Removed { slot, .. } => Some(Step::Remove { node: name(slot) }),
        Move::Placed { pod, slot, count, forced, .. } => {
            let on = slot.checked_sub(real_nodes).map_or_else(|| Place::Node(name(slot)), Place::Added);
            Some(Step::Place { pod: pod.clone(), count, on, forced })
        }
    };
    board.moves().iter().filter_map(step).collect()
}
