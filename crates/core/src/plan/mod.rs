//! One pass of the planner.

use std::sync::Arc;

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
    /// A node leaves with its pods, or a starting one makes way for its template.
    Remove { node: Str },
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
pub fn plan(_snapshot: &Snapshot, _config: &Config, memory: Memory, _now: Time) -> (Plan, Memory) {
    (Plan::default(), memory)
}

/// Decides exactly as [`plan`] does, and takes the time to find every blocker of every node.
pub fn plan_in_detail(snapshot: &Snapshot, config: &Config, memory: Memory, now: Time) -> (Plan, Memory) {
    plan(snapshot, config, memory, now)
}
