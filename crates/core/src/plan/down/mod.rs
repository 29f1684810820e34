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
use super::builder::PlanBuilder;
use super::cluster_state::ClusterState;
use super::totals::ResourceTotals;
use super::up::ScaleUpResult;
use crate::action::RemovalReason;
use crate::fit::{NodeId, SimulatedCluster};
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
    cluster: &'a ClusterState<'a>,
    sim: &'s mut SimulatedCluster<'a>,
    builder: &'s mut PlanBuilder,
    bought: &'s ScaleUpResult,
    verdicts: Vec<Option<NodeVerdict>>,
    /// Whether anything reads why a node stays.
    notes_blockers: bool,
    /// Per group, what keeps all its nodes.
    group_blockers: Vec<Vec<Blocker>>,
    /// Per group, its replicas once the nodes chosen so far are gone.
    remaining: Vec<u32>,
    /// The sums over the nodes that are not chosen so far.
    floor: ResourceTotals,
    /// The disruptions that the nodes chosen so far take from each budget.
    spent: FxHashMap<&'a ObjectKey, i32>,
    kins: kin::Kins<'a>,
    mover: Mover,
    /// How many slots scale-up left on the board. Any beyond are replacements on trial.
    first_replacement: usize,
}

pub(super) fn scale_down<'a>(
    cluster: &'a ClusterState<'a>,
    sim: &mut SimulatedCluster<'a>,
    builder: &mut PlanBuilder,
    bought: &ScaleUpResult,
    depth: Depth,
) -> Kept {
    let (detailed, consolidating) = (depth == Depth::Detailed, cluster.config.policy.consolidation.enabled);
    let mut sweep = Sweep {
        cluster,
        first_replacement: sim.nodes().len(),
        sim,
        bought,
        verdicts: cluster.nodes.iter().map(|view| (view.state == NodeState::Deleting).then_some(DELETING)).collect(),
        notes_blockers: depth != Depth::Brief || consolidating,
        group_blockers: cluster.node_groups.iter().map(|node_group| blockers::of_group(node_group, cluster)).collect(),
        remaining: cluster.node_groups.iter().map(|node_group| node_group.replicas).collect(),
        floor: cluster.staying.clone(),
        spent: FxHashMap::default(),
        kins: kin::Kins::default(),
        mover: Mover::default(),
        builder,
    };
    let under_way = sweep.find_removals();
    let candidates = sweep.find_candidates();
    sweep.mover = Mover::new(cluster, sweep.sim, &candidates);
    let mut running = sweep.carry_on(&under_way);
    let cooldown = sweep.cooldown();

    // Where consolidation is on, it has the first choice of the nodes that have pods to move.
    let is_busy = |node_id: &NodeId| {
        cluster.nodes[*node_id].load.workloads > 0 && cluster.nodes[*node_id].state == NodeState::Ready
    };
    let (mut later, first): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|node_id| consolidating && is_busy(node_id));
    let mut unneeded = sweep.try_candidates(&first);
    if consolidating {
        let empties_wait = unneeded.iter().any(|candidate| candidate.cause == RemovalReason::Empty);
        sweep.consolidate(cooldown, empties_wait, &mut running);
    } else {
        sweep.builder.memory.consolidation.proposal = None;
    }
    later.retain(|&node_id| sweep.verdicts[node_id].is_none());
    unneeded.extend(sweep.try_candidates(&later));
    sweep.start_removals(unneeded, cooldown, running);
    sweep.soft_taint();
    // What follows only informs, so it sets no timer.
    let wake_at = sweep.builder.wake_at;
    let savings = sweep.savings(detailed);
    if detailed {
        sweep.find_every_blocker();
    }
    sweep.builder.wake_at = wake_at;
    let verdicts =
        sweep.verdicts.into_iter().map(|verdict| verdict.expect("every node is deleting, removed, blocked or tried"));
    Kept { verdicts: verdicts.collect(), cooldown, savings }
}

impl Sweep<'_, '_> {
    fn keep(&mut self, node_id: NodeId, blocker: Blocker) {
        let blockers = if self.notes_blockers { vec![blocker] } else { Vec::new() };
        self.verdicts[node_id] = Some(NodeVerdict::Stays { blockers });
    }

    /// Counts a node as gone, for the minimums.
    fn discount(&mut self, node_id: NodeId) {
        self.floor.add(self.cluster.size_of(node_id), -1);
        if let Some(node_group) = self.cluster.nodes[node_id].node_group {
            self.remaining[node_group] = self.remaining[node_group].saturating_sub(1);
        }
    }
}
