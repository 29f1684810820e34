//! One pass of the planner.
//!
//! The order of the steps is the order in which room is promised: first to what the scheduler has decided, then to
//! pending pods, then to the pods of nodes that go.

mod builder;
mod cluster_state;
mod down;
mod repair;
mod scheduler_simulation;
mod template;
mod totals;
mod up;

use std::sync::Arc;

use builder::PlanBuilder;
use cluster_state::{ClusterState, NodeView};
pub use template::{Difference, difference};

use crate::fit::{Move, SimulatedCluster};
use crate::model::{Pod, Str};
use crate::report::{FailedScaleUp, Report, Template};
use crate::{Action, Config, Memory, Snapshot, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// Independent of one another, so they may run in any order or at once.
    pub actions: Vec<Action>,
    pub failed_scale_ups: Vec<FailedScaleUp>,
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
    let builder = &mut PlanBuilder::new(memory, config, now);
    let cluster = &ClusterState::take(snapshot, config, builder, depth == Depth::Detailed);
    let spare_pods = up::spare_pods(cluster);
    let scale = |builder: &mut PlanBuilder| {
        let mut sim = SimulatedCluster::new(snapshot, config.pods.priority_cutoff);
        let bought = up::scale_up(cluster, &mut sim, builder, &spare_pods);
        let kept = down::scale_down(cluster, &mut sim, builder, &bought, depth);
        (sim, bought, kept)
    };

    repair::withdraw_failed(cluster, builder);
    let is_closed = |view: &NodeView<'_>| view.has_deletion_taint || view.has_removal_note;
    let before = (!builder.memory.removals.is_empty() || cluster.nodes.iter().any(is_closed)).then(|| builder.clone());
    let (mut sim, mut bought, mut kept) = scale(builder);
    // Scale-down comes second, and may give back a node that makes the purchase needless.
    if let Some(mut before) = before.filter(|_| bought.new_nodes.total > 0)
        && before.adopt_undoings(builder)
    {
        *builder = before;
        (sim, bought, kept) = scale(builder);
    }
    repair::lift_unused_marks(cluster, builder);

    let report = Report {
        cluster: cluster.cluster_report(kept.cooldown),
        groups: cluster.group_reports(&kept.verdicts),
        nodes: if depth == Depth::Brief { Vec::new() } else { cluster.node_reports(kept.verdicts) },
        pending: bought.pending,
        savings: kept.savings,
    };
    let plan = Plan {
        actions: std::mem::take(&mut builder.actions),
        failed_scale_ups: std::mem::take(&mut builder.failed_scale_ups),
        report,
        trial: if depth == Depth::Brief { Vec::new() } else { trial(&sim, cluster.nodes.len()) },
        wake_at: builder.wake_at,
    };
    (plan, std::mem::take(&mut builder.memory))
}

fn trial(sim: &SimulatedCluster<'_>, real_nodes: usize) -> Vec<Step> {
    let name = |node_id: usize| sim.nodes()[node_id].node.name.clone();
    let step = |played: &Move<'_>| match *played {
        Move::Added { node_id } => {
            sim.nodes()[node_id].template.map(|template| Step::Add { template: template.clone() })
        }
        Move::Removed { node_id, vacated: true, .. } => Some(Step::Vacate { node: name(node_id) }),
        Move::Removed { node_id, .. } => Some(Step::Remove { node: name(node_id) }),
        Move::Placed { pod, node_id, count, forced, .. } => {
            let on = node_id.checked_sub(real_nodes).map_or_else(|| Place::Node(name(node_id)), Place::Added);
            Some(Step::Place { pod: pod.clone(), count, on, forced })
        }
    };
    sim.moves().iter().filter_map(step).collect()
}
