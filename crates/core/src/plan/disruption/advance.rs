//! Moves the disruptions that are under way from phase to phase.
//!
//! ```text
//! Proposed -> AwaitingReplacements -> Tainted -> Draining -> Deleting -> (the node is gone)
//! and from each of these, until the group's replicas are lowered: -> RollingBack -> Done
//! ```
//!
//! Every pass checks each removal afresh. A node that is drained, or has to stay, leaves its disruption for one of its
//! own, so a disruption's nodes are always in one phase.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::blockers::{Scope, When};
use super::trial::must_move;
use super::{Planner, drain, methods, rollback};
use crate::action::MachineDeletion;
use crate::fit::NodeId;
use crate::memory::{ANSWER_TIME, Disruption, Phase, Target};
use crate::model::Pod;
use crate::plan::cluster_state::{ClusterState, NodeGroupId};
use crate::plan::repair;
use crate::plan::up::Unplaced;
use crate::report::*;

/// How long a drained node waits for its group's replicas and machines to agree.
const SETTLING_TIME: Duration = Duration::from_secs(5 * 60);

/// The time from the start of the disruption's phase, or from the last progress of a drain, to its deadline.
pub(super) fn time_allowed(cluster: &ClusterState<'_>, disruption: &Disruption) -> Duration {
    let config = cluster.config;
    match disruption.phase {
        // Nothing has been written, and each pass proposes it anew or drops it.
        Phase::Proposed => Duration::MAX,
        Phase::AwaitingReplacements => {
            let groups = cluster.node_groups.iter().filter(|group| disruption.replacements.contains(&group.object.id));
            groups.map(|group| group.provision_time(config) + group.startup_time(config)).max().unwrap_or_default()
        }
        Phase::Tainted => 2 * ANSWER_TIME + config.drain.delay_after_taint,
        Phase::Draining => drain::time_without_progress(cluster, disruption),
        Phase::Deleting => config.drain.deletion_delay_timeout + SETTLING_TIME,
        Phase::RollingBack(_) => ANSWER_TIME,
        Phase::Done(_) if disruption.nodes.is_empty() => rollback::PAUSE_AFTER_FAILED_REPLACEMENT,
        Phase::Done(_) => config.scale_down.recheck_time,
    }
}

impl<'a> Planner<'_, 'a> {
    /// The pods without a node have their places already, so the pods of these nodes get the room that is left.
    /// Returns the nodes that are about to take pods again.
    pub fn advance(&mut self, unplaced: &[Unplaced<'a>], headroom: &[NodeId]) -> Vec<NodeId> {
        self.removals.trial.headroom = headroom.to_vec();
        if self.cluster.snapshot.unsynced().next().is_some() || self.cluster.config.policy.pause {
            self.each_disruption(Self::hold);
        } else {
            self.give_back_for(unplaced);
            self.each_disruption(Self::check_nodes);
            self.each_disruption(Self::next_phase);
            let evictions = self.choose_evictions();
            self.each_disruption(Self::find_room);
            self.each_disruption(|planner, disruption| planner.note_waiting(disruption, &evictions));
            self.each_disruption(Self::check_deadline);
            self.each_disruption(Self::evict_replaced);
            self.evict(&evictions);
            self.delete_drained();
        }
        self.removals.budget.count_running(self.cluster, &self.removals.disruptions);
        self.each_disruption(Self::await_replacements);
        self.untaint()
    }

    pub(super) fn enter(&mut self, disruption: &mut Disruption, phase: Phase) {
        disruption.phase = phase;
        self.restart_deadline(disruption);
    }

    pub(super) fn restart_deadline(&mut self, disruption: &mut Disruption) {
        disruption.deadline = Some(self.builder.now + time_allowed(self.cluster, disruption));
    }

    pub(super) fn is_overdue(&mut self, disruption: &Disruption) -> bool {
        disruption.deadline.is_some_and(|at| self.builder.reached(at))
    }

    pub(super) fn set_step(&mut self, id: NodeId, step: RemovalStep) {
        self.removals.verdicts[id] = Some(NodeVerdict::Removing { step });
    }

    /// While a list is incomplete, what seems to be missing is no reason to give up. Nor is a pause.
    fn hold(&mut self, disruption: &mut Disruption) {
        if !self.is_active(disruption) {
            return;
        }
        self.restart_deadline(disruption);
        for id in disruption.node_ids() {
            let pods = self.pods_to_evict(id).len();
            self.set_step(id, RemovalStep::Draining { pods });
        }
    }

    /// Whether the nodes are tainted to go, and their group has yet to be lowered.
    pub(super) fn is_active(&self, disruption: &Disruption) -> bool {
        let is_going = |id: NodeId| {
            // A surplus may be our own resize, which the watch has shown on the group and not yet on the machine.
            self.cluster.nodes[id].state == NodeState::Deleting
                || self.cluster.node_group_of(id).is_some_and(|node_group| node_group.has_surplus())
        };
        disruption.is_removing() && !(disruption.phase == Phase::Deleting && disruption.node_ids().all(is_going))
    }

    fn check_nodes(&mut self, disruption: &mut Disruption) {
        if self.is_active(disruption) {
            self.roll_back_where(disruption, Self::reason_to_keep);
        } else if disruption.is_removing() {
            disruption.node_ids().for_each(|id| self.set_step(id, RemovalStep::Deleting));
        }
    }

    fn reason_to_keep(&mut self, disruption: &Disruption, node: &Target) -> Option<RollbackReason> {
        if !self.cluster.nodes[node.id].flags.has_deletion_taint && node.tainted_at.is_some() {
            return Some(RollbackReason::TaintLifted);
        }
        if let Some(blocker) = self.first_blocker(node.id, When::Always, self.scope_of(disruption)) {
            return Some(RollbackReason::Blocked { blocker });
        }
        let pods = self.pods_to_evict(node.id);
        let drain_start = node.tainted_at.map(|at| at + self.cluster.config.drain.delay_after_taint);
        let is_drained = node.was_empty || disruption.phase == Phase::Deleting;
        // A pod that tolerates the taint would come back after every eviction.
        let is_newcomer = |pod: &Pod| {
            is_drained || !(must_move(pod) || pod.is_detached()) || drain_start.is_some_and(|at| pod.created > at)
        };
        if let Some(pod) = pods.iter().find(|pod| pod.deletion.is_none() && is_newcomer(pod)) {
            return Some(RollbackReason::PodArrived { pod: pod.key.clone() });
        }
        if let Some(pod) = pods.iter().find(|pod| self.outlasts_a_drain(pod)) {
            return Some(RollbackReason::StillTerminating { pod: pod.key.clone() });
        }
        if !pods.iter().any(|pod| must_move(pod)) {
            None
        } else if !methods::of(disruption.reason).is_enabled(self.cluster.config)
            || (disruption.reason.is_rotation() && self.cluster.due_for(node.id).is_none())
        {
            Some(RollbackReason::TurnedOff)
        } else if node.has_evicted {
            None
        } else if let Some(upgrade) = self.cluster.upgrade.clone().filter(|_| disruption.reason.is_rotation()) {
            Some(RollbackReason::Upgrade { upgrade })
        } else {
            self.closed_window(Duration::ZERO).map(|_| RollbackReason::WindowClosed)
        }
    }

    /// Tainted becomes Draining once the scheduler must have seen every taint. A drained node goes on to Deleting.
    fn next_phase(&mut self, disruption: &mut Disruption) {
        if disruption.phase == Phase::Tainted {
            let delay = self.cluster.config.drain.delay_after_taint;
            if disruption.nodes.iter().all(|node| node.tainted_at.is_some_and(|at| self.builder.reached(at + delay))) {
                self.enter(disruption, Phase::Draining);
            }
        }
        if disruption.phase != Phase::Draining {
            return;
        }
        let mut has_progressed = false;
        for mut node in std::mem::take(&mut disruption.nodes) {
            let pods = self.pods_to_evict(node.id);
            has_progressed |= std::mem::take(&mut node.has_progressed) || pods.iter().any(|pod| pod.deletion.is_some());
            // Until its evicted pods have other nodes, a ready node can still be given back to them.
            let is_ready = self.cluster.nodes[node.id].state == NodeState::Ready;
            if !pods.is_empty() || (is_ready && self.unscheduled_successor(&node).is_some()) {
                self.set_step(node.id, RemovalStep::Draining { pods: pods.len() });
                disruption.nodes.push(node);
                continue;
            }
            let mut drained = disruption.split(node, Phase::Deleting, None);
            self.restart_deadline(&mut drained);
            self.removals.disruptions.push(drained);
        }
        // The time allowed depends on the nodes, so they have to be back first.
        if has_progressed {
            self.restart_deadline(disruption);
        }
    }

    /// Places the nodes' pods, and rolls back each node that a pod, a minimum or a lack of room now keeps.
    fn find_room(&mut self, disruption: &mut Disruption) {
        if !self.is_active(disruption) {
            return;
        }
        let is_terminating = |pod: &&Arc<Pod>| pod.deletion.is_some();
        let has_evicted = |node: &Target| node.has_evicted || self.pods_to_evict(node.id).iter().any(is_terminating);
        let mut scope = self.scope_of(disruption);
        scope.is_draining = !scope.is_stock || disruption.is_resumed || disruption.nodes.iter().any(has_evicted);
        let mut kept = self.try_removals(&disruption.node_ids().collect::<Vec<_>>(), scope);
        self.roll_back_where(disruption, |_, _, node| {
            Some(RollbackReason::Blocked { blocker: kept.remove(&node.id)? })
        });
    }

    fn check_deadline(&mut self, disruption: &mut Disruption) {
        if !self.is_active(disruption) || !self.is_overdue(disruption) {
            return;
        }
        let why = match disruption.phase {
            Phase::Tainted => RollbackReason::WriteFailed { message: "the taint did not show in time".into() },
            Phase::Draining => self.why_stalled(disruption),
            _ => RollbackReason::Unsettled,
        };
        self.roll_back_where(disruption, |_, _, _| Some(why.clone()));
    }

    /// Lowers each group's replicas by its drained nodes, in one write.
    fn delete_drained(&mut self) {
        let mut by_group = BTreeMap::<NodeGroupId, Vec<MachineDeletion>>::new();
        self.each_disruption(|planner, disruption| {
            if disruption.phase != Phase::Deleting || !planner.is_active(disruption) {
                return;
            }
            let delayed_until = disruption.deadline.map_or(planner.builder.now, |at| at - SETTLING_TIME);
            for node in &mut disruption.nodes {
                let view = &planner.cluster.nodes[node.id];
                if !std::mem::replace(&mut node.has_evicted_daemons, true) {
                    planner.evict_daemons(node.id, node.was_empty);
                }
                if view.node.delays_deletion && !planner.builder.reached(delayed_until) {
                    planner.set_step(node.id, RemovalStep::Delayed { until: delayed_until });
                    continue;
                }
                planner.set_step(node.id, RemovalStep::Shrinking);
                if let Some((node_group, machine)) = view.node_group.zip(view.machine) {
                    by_group.entry(node_group).or_default().push(MachineDeletion {
                        machine: machine.id.clone(),
                        uid: machine.uid.clone(),
                        node: Some(view.node.into()),
                        cause: disruption.reason,
                    });
                }
            }
        });
        for (node_group, machines) in by_group {
            repair::delete(&self.cluster.node_groups[node_group], machines, self.builder);
        }
    }

    pub(super) fn scope_of(&self, disruption: &Disruption) -> Scope {
        Scope { is_stock: methods::is_stock(self.cluster, disruption), is_draining: false }
    }
}
