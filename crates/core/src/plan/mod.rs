//! One pass of the planner.
//!
//! Each step runs once, in a fixed order, which is also the order in which room is promised:
//!
//! 1. Read the cluster's state, and place the pending pods on the nodes that exist or are on their way.
//! 2. Advance the removals that are under way. One may be rolled back to make room.
//! 3. Scale up for the pods that are left.
//! 4. Propose new removals.

mod builder;
mod cluster_state;
mod derived_groups;
mod disruption;
mod idle;
mod journal;
mod repair;
mod scheduler_simulation;
mod template;
mod totals;
mod up;

use std::sync::Arc;

use builder::PlanBuilder;
use cluster_state::ClusterState;
use disruption::Removals;
pub use disruption::blockers;
pub(crate) use disruption::is_timer_only;
use idle::Idle;
pub use template::{Difference, difference, is_event_taint};
use up::ScaleUp;

use crate::derived::Offers;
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
    /// The simulated placements that the decisions rest on, in the order in which they were made.
    pub trial: Vec<Step>,
    /// When a timer is next due. Until then, only a change to the snapshot or an outcome can change the plan.
    pub wake_at: Option<Time>,
    /// Set if there was nothing to do. See [`Plan::renew`].
    pub idle: Option<Idle>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// A node that is on its way, or ordered by this plan.
    Add { template: Arc<Template> },
    /// A starting node is replaced by its group's template.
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

/// Decides exactly as [`plan`] does, and saves time by leaving [`Plan::trial`] and the report's nodes empty.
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
    let offers = &Offers::of(snapshot, &config.policy.derived_groups);
    let cluster = &ClusterState::take(snapshot, config, offers, builder, depth == Depth::Detailed);
    let spare_pods = up::spare_pods(cluster);
    repair::withdraw_failed(cluster, builder);
    let mut removals = Removals::read(cluster, builder, depth);
    let mut sim = SimulatedCluster::new(snapshot, config.pods.priority_cutoff);
    let tainted = removals.tainted_unseen(cluster);
    let mut scale_up = ScaleUp::place_pending(cluster, &mut sim, builder, &spare_pods, &tainted, removals.proposed());
    removals.planner(cluster, scale_up.sim, builder).find_candidates();

    let mut returning = Vec::new();
    if removals.is_any_under_way() {
        let (unplaced, headroom) = scale_up.fix_on_existing_nodes(builder);
        returning = removals.planner(cluster, scale_up.sim, builder).advance(&unplaced, &headroom);
    }

    let added = scale_up.add_nodes(builder, returning);

    let mut planner = removals.planner(cluster, &mut sim, builder);
    planner.propose(&added);
    let removed = planner.finish(&added.new_nodes);
    repair::taint_late_nodes(cluster, builder);
    repair::lift_unused_marks(cluster, builder);
    derived_groups::update_and_delete(cluster, offers, builder);
    journal::note(cluster, &removed.verdicts, &added.pending, builder);

    let report = Report {
        cluster: cluster.cluster_report(removed.cooldown),
        groups: cluster.group_reports(&removed.verdicts),
        nodes: if depth == Depth::Brief { Vec::new() } else { cluster.node_reports(removed.verdicts) },
        pending: added.pending,
        disruptions: removed.disruptions,
        savings: removed.savings,
        outdated: removed.outdated,
        stopped_rotations: removed.stopped_rotations,
        derivation_problems: if cluster.is_unsynced() { Vec::new() } else { offers.problems.clone() },
    };
    let plan = Plan {
        idle: if removals.has_candidates() { None } else { Idle::after(cluster, builder) },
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
    let step = |made: &Move<'_>| match *made {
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
