//! The one pipeline through which every node is removed.
//!
//! [`methods`] propose, [`blockers`] object, the [`budget`] admits and one engine [drains](drain). A removal is a
//! [`Disruption`] in the memory, which [`advance`] moves from phase to phase.
//!
//! Trials accumulate within a pass. The pods of each node that may go take up room and disruption budget, so whichever
//! of these nodes go, in whatever order, their pods have a place.

mod advance;
pub mod blockers;
mod budget;
mod detail;
mod drain;
mod journal;
mod methods;
mod owners;
mod propose;
mod reconcile;
mod replacements;
mod rollback;
mod rotation;
mod start_first;
mod steering;
mod trial;

use rustc_hash::FxHashMap;

use self::budget::Budget;
use self::methods::Method;
pub(crate) use self::methods::is_timer_only;
pub(super) use self::methods::threshold;
use self::trial::Trial;
use super::Depth;
use super::builder::PlanBuilder;
use super::cluster_state::{ClusterState, NodeView};
use crate::Time;
use crate::fit::{NodeId, SimulatedCluster};
use crate::memory::{Disruption, Phase};
use crate::model::ObjectId;
use crate::report::*;

pub(super) struct ScaleDownResult {
    /// One for each node.
    pub verdicts: Vec<NodeVerdict>,
    pub disruptions: Vec<DisruptionReport>,
    pub cooldown: Option<Cooldown>,
    pub savings: Option<Savings>,
    pub outdated: Vec<OutdatedNode>,
    pub stopped_rotations: Vec<StoppedRotation>,
}

/// What the steps of one pass know about removals.
pub(super) struct Removals<'a> {
    /// All but the proposals for single nodes. Both lists go back into the memory when the pass ends.
    disruptions: Vec<Disruption>,
    single_proposals: Vec<Disruption>,
    /// The nodes whose last removal was rolled back: until when they are left alone, and why.
    recently_rolled_back: FxHashMap<NodeId, (Time, RollbackReason)>,
    /// The groups from which replacements have been ordered.
    replacement_groups: Vec<ObjectId>,
    /// The nodes that have come to replace drifted or expired ones.
    replacements: Vec<NodeId>,
    /// What this pass found in the way of replacing such a node.
    rotation_statuses: FxHashMap<NodeId, RotationStatus>,
    /// Per node, since when its removal has been proposed.
    proposed_since: Vec<Option<Time>>,
    /// The nodes that were proposed and not yet tainted when the pass began, each with that time.
    waiting: Vec<(NodeId, Time)>,
    /// The nodes that a method selects and no blocker keeps, in the order in which they are tried.
    candidates: Vec<(NodeId, &'static dyn Method)>,
    verdicts: Vec<Option<NodeVerdict>>,
    trial: Trial<'a>,
    budget: Budget,
    depth: Depth,
}

/// What a step works on. The steps are in the files beside this one.
pub(in crate::plan) struct Planner<'s, 'a> {
    cluster: &'a ClusterState<'a>,
    sim: &'s mut SimulatedCluster<'a>,
    builder: &'s mut PlanBuilder,
    removals: &'s mut Removals<'a>,
}

impl<'a> Removals<'a> {
    /// Takes the disruptions out of the memory, and brings them into line with the nodes' taints.
    pub fn read(cluster: &'a ClusterState<'a>, builder: &mut PlanBuilder, depth: Depth) -> Self {
        let deleting = NodeVerdict::Removing { step: RemovalStep::Deleting };
        let verdicts = cluster.nodes.iter().map(|view| (view.state == NodeState::Deleting).then(|| deleting.clone()));
        let mut removals = Removals {
            disruptions: Vec::new(),
            single_proposals: Vec::new(),
            recently_rolled_back: FxHashMap::default(),
            replacement_groups: Vec::new(),
            replacements: Vec::new(),
            rotation_statuses: FxHashMap::default(),
            proposed_since: vec![None; cluster.nodes.len()],
            waiting: Vec::new(),
            candidates: Vec::new(),
            verdicts: verdicts.collect(),
            trial: Trial::new(cluster),
            budget: Budget::default(),
            depth,
        };
        for disruption in reconcile::with_nodes(cluster, builder) {
            if let Some(group) = rotation::group_of(cluster, &disruption) {
                removals.replacements.extend(rotation::replacements_in(cluster, builder, group));
            }
            removals.add(disruption);
        }
        removals
    }

    fn add(&mut self, disruption: Disruption) {
        for id in disruption.node_ids() {
            let verdict = match (&disruption.phase, disruption.deadline) {
                (Phase::Done(why), Some(until)) => {
                    self.recently_rolled_back.insert(id, (until, why.clone()));
                    continue;
                }
                (Phase::Proposed | Phase::Done(_), _) => None,
                (Phase::AwaitingReplacements, _) => {
                    Some(NodeVerdict::Unneeded { since: disruption.since, wait: Wait::Replacement })
                }
                _ => Some(NodeVerdict::Removing { step: RemovalStep::Tainting }),
            };
            self.proposed_since[id] = Some(disruption.since);
            if matches!(disruption.phase, Phase::Proposed | Phase::AwaitingReplacements) {
                self.waiting.push((id, disruption.since));
            }
            self.verdicts[id] = self.verdicts[id].take().or(verdict);
        }
        if disruption.phase == Phase::AwaitingReplacements && !disruption.reason.is_rotation() {
            self.replacement_groups.extend(disruption.replacements.iter().cloned());
        }
        if is_timer_only(&disruption) { &mut self.single_proposals } else { &mut self.disruptions }.push(disruption);
    }

    /// Whether any removal has got past its proposal and has not ended.
    pub fn is_any_under_way(&self) -> bool {
        self.disruptions.iter().any(|disruption| !matches!(disruption.phase, Phase::Proposed | Phase::Done(_)))
    }

    pub fn has_candidates(&self) -> bool {
        !self.candidates.is_empty()
    }

    /// The nodes that take no pods although they may show no deletion taint.
    pub fn tainted_unseen(&self, cluster: &ClusterState<'_>) -> Vec<NodeId> {
        let started = self.disruptions.iter().filter(|disruption| disruption.has_started());
        let targets = started.flat_map(|disruption| &disruption.nodes);
        // A starting node would be swapped for its template, and its removal could then not be tried.
        let is_closed = |view: &NodeView<'_>| view.flags.has_removal_note || view.state == NodeState::Starting;
        targets.filter(|node| node.is_taint_unseen || is_closed(&cluster.nodes[node.id])).map(|node| node.id).collect()
    }

    /// Per node, whether its removal has been proposed.
    pub fn proposed(&self) -> Vec<bool> {
        self.proposed_since.iter().map(Option::is_some).collect()
    }

    pub fn planner<'s>(
        &'s mut self,
        cluster: &'a ClusterState<'a>,
        sim: &'s mut SimulatedCluster<'a>,
        builder: &'s mut PlanBuilder,
    ) -> Planner<'s, 'a> {
        Planner { cluster, sim, builder, removals: self }
    }
}

impl Planner<'_, '_> {
    /// Whether anything reads why the node stays.
    fn needs_blocker(&self, id: NodeId) -> bool {
        let policy = &self.cluster.config.policy;
        self.removals.depth != Depth::Brief
            || policy.consolidation.enabled
            || policy.steering
            || self.removals.proposed_since[id].is_some()
    }

    fn keep(&mut self, id: NodeId, blocker: Blocker) {
        let blockers = if self.needs_blocker(id) { vec![blocker] } else { Vec::new() };
        self.removals.verdicts[id] = Some(NodeVerdict::Stays { blockers });
    }

    /// Runs a step on each disruption. A step may split nodes off into disruptions of their own.
    fn each_disruption(&mut self, mut step: impl FnMut(&mut Self, &mut Disruption)) {
        for mut disruption in std::mem::take(&mut self.removals.disruptions) {
            step(self, &mut disruption);
            if !disruption.is_spent() {
                self.removals.disruptions.push(disruption);
            }
        }
    }

    /// Reports on every node, and puts the disruptions back into the memory.
    pub fn finish(mut self, new_nodes: &super::up::NewNodes) -> ScaleDownResult {
        let is_detailed = self.removals.depth == Depth::Detailed;
        self.settle_detached_pods();
        self.note_dropped_proposals();
        let stopped_rotations = self.stopped_rotations();
        // What follows only informs, so it sets no timer.
        let wake_at = self.builder.wake_at;
        let savings = methods::next_saving(&mut self, new_nodes, is_detailed);
        let outdated = if self.removals.depth == Depth::Brief { Vec::new() } else { self.outdated_nodes() };
        if is_detailed {
            self.find_every_blocker();
        }
        self.builder.wake_at = wake_at;

        let removals = self.removals;
        let disruptions = removals.disruptions.iter().map(|disruption| report(self.cluster, disruption)).collect();
        self.builder.memory.disruptions.append(&mut removals.disruptions);
        self.builder.memory.disruptions.append(&mut removals.single_proposals);
        let verdicts = std::mem::take(&mut removals.verdicts).into_iter();
        let verdicts = verdicts.map(|verdict| verdict.expect("every node is being removed, blocked or tried"));
        let (verdicts, cooldown) = (verdicts.collect(), removals.budget.cooldown);
        ScaleDownResult { verdicts, disruptions, cooldown, savings, outdated, stopped_rotations }
    }
}

fn report(cluster: &ClusterState<'_>, disruption: &Disruption) -> DisruptionReport {
    DisruptionReport {
        reason: disruption.reason,
        phase: disruption.phase.name(),
        nodes: disruption.node_ids().map(|id| cluster.nodes[id].node.name.clone()).collect(),
        replacements: disruption.replacements.clone(),
        deadline: disruption.deadline,
        why: disruption.phase.rollback_reason().cloned(),
    }
}
