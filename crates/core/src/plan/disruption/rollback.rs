//! The way back from a removal: lifting the taint, and leaving the node alone for a while.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Planner;
use crate::action::Action;
use crate::fit::NodeId;
use crate::memory::{ANSWER_TIME, Disruption, Phase, Retry, Subject, Target};
use crate::model::RemovalNote;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::ClusterState;
use crate::plan::up::Unplaced;
use crate::report::*;

/// How long no replacement is ordered from a group, after one was ordered in vain.
pub(super) const PAUSE_AFTER_FAILED_REPLACEMENT: Duration = Duration::from_secs(60 * 60);

/// Begins to roll back a node that was taken out of `disruption`. Returns the disruptions that come of it.
pub(super) fn begin(
    builder: &mut PlanBuilder,
    disruption: &mut Disruption,
    node: Target,
    why: RollbackReason,
) -> Vec<Disruption> {
    let lacked_room = matches!(
        why,
        RollbackReason::Blocked { blocker: Blocker::NoPlace(_) }
            | RollbackReason::PodsPending { .. }
            | RollbackReason::NotRescheduled { .. }
    );
    if let Some(since) = node.tainted_at.filter(|_| lacked_room) {
        builder.memory.evictions.note_in_vain(&node.uid, since);
    }
    let pause = pause_replacements(builder, disruption, &why);
    [disruption.split(node, Phase::rolling_back(why), None)].into_iter().chain(pause).collect()
}

/// Ends the removal of a node that has lost its taint. Returns the disruptions that come of it.
pub(super) fn finish(
    cluster: &ClusterState<'_>,
    builder: &mut PlanBuilder,
    disruption: &mut Disruption,
    node: Target,
    why: RollbackReason,
) -> Vec<Disruption> {
    let now = builder.now;
    if why.is_failure() {
        builder.memory.delays.failed = Some(now);
        if let Some(node_group) = cluster.node_group_of(node.id) {
            builder.group(&node_group.object.id).delays.failed = Some(now);
        }
    }
    let mut ended = Vec::from_iter(pause_replacements(builder, disruption, &why));
    let until = now + cluster.config.scale_down.recheck_time;
    if why != RollbackReason::Leftover && !builder.reached(until) {
        ended.push(disruption.split(Target::new(cluster.nodes[node.id].node, node.id), Phase::Done(why), Some(until)));
    }
    ended
}

/// Moves a disruption's replacements to one that is done, so that their groups are not ordered from again at once.
pub(super) fn pause_replacements(
    builder: &mut PlanBuilder,
    disruption: &mut Disruption,
    why: &RollbackReason,
) -> Option<Disruption> {
    let replacements = Some(std::mem::take(&mut disruption.replacements)).filter(|groups| !groups.is_empty())?;
    // Drift and expiry have pauses of their own.
    if disruption.reason.is_rotation() {
        return None;
    }
    let until = builder.now + PAUSE_AFTER_FAILED_REPLACEMENT;
    builder.reached(until);
    let mut done = Disruption::propose(disruption.reason, Vec::new(), replacements, disruption.since);
    done.enter(Phase::Done(why.clone()), Some(until));
    Some(done)
}

impl<'a> Planner<'_, 'a> {
    /// Rolls back each node for which `why` gives a reason.
    pub(super) fn roll_back_where(
        &mut self,
        disruption: &mut Disruption,
        mut why: impl FnMut(&mut Self, &Disruption, &Target) -> Option<RollbackReason>,
    ) {
        let reasons: Vec<_> = disruption.nodes.iter().map(|node| why(self, disruption, node)).collect();
        for (node, reason) in std::mem::take(&mut disruption.nodes).into_iter().zip(reasons) {
            match reason {
                Some(why) => self.removals.disruptions.extend(begin(self.builder, disruption, node, why)),
                None => disruption.nodes.push(node),
            }
        }
    }

    /// Rolls back as many removals as pods without room can use, since a node that exists beats one that must boot.
    pub(super) fn give_back_for(&mut self, unplaced: &[Unplaced<'a>]) {
        if unplaced.is_empty() {
            return;
        }
        let now = self.builder.now;
        let is_returning = |disruption: &&Disruption| {
            matches!(disruption.phase, Phase::RollingBack(_)) && disruption.deadline.is_none_or(|until| now < until)
        };
        let disruptions = &self.removals.disruptions;
        let offered = disruptions.iter().filter(is_returning).chain(disruptions.iter().filter(|d| self.is_active(d)));
        let ids = offered.flat_map(Disruption::node_ids).filter(|&id| self.would_take_pods(id));
        let mut offers: Vec<_> = ids.map(|id| (id, self.sim.nodes()[id].free.clone())).collect();

        let mut wanted = BTreeMap::new();
        for &Unplaced { demand, pod, count } in unplaced {
            let (requests, mut left) = (self.sim.requests(demand), count as i64);
            for (id, free) in &mut offers {
                let taken = free.times(requests).min(left);
                if taken > 0 && self.sim.has_room_once_untainted(demand, *id) && self.sim.topology_allows(demand, *id) {
                    free.add(requests, -taken);
                    left -= taken;
                    wanted.entry(*id).or_insert(&pod.key);
                }
            }
        }
        self.each_disruption(|planner, disruption| {
            if planner.is_active(disruption) {
                let why = |id| Some(RollbackReason::PodsPending { pod: (*wanted.get(&id)?).clone() });
                planner.roll_back_where(disruption, |_, _, node| why(node.id));
            }
        });
    }

    /// Whether lifting our taint and cordon would open the node to pods.
    fn would_take_pods(&self, id: NodeId) -> bool {
        let view = &self.cluster.nodes[id];
        let is_cordon_ours = match view.node.removal_note {
            Some(note) => note == RemovalNote::Cordoned,
            None => view.flags.has_deletion_taint && self.cluster.config.drain.cordon,
        };
        view.state == NodeState::Ready && (is_cordon_ours || !view.flags.cordoned)
    }

    /// Lifts the taints of the nodes that are rolled back. Returns those that pending pods should wait for.
    pub(super) fn untaint(&mut self) -> Vec<NodeId> {
        let mut returning = Vec::new();
        self.each_disruption(|planner, disruption| {
            let is_awaited = planner.untaint_one(disruption);
            returning.extend(disruption.node_ids().filter(|&id| is_awaited && planner.would_take_pods(id)));
        });
        returning
    }

    /// The deadline of this phase ends only the pods' wait. The taint is lifted however long that takes.
    fn untaint_one(&mut self, disruption: &mut Disruption) -> bool {
        let (Phase::RollingBack(rollback), [node]) = (&mut disruption.phase, &disruption.nodes[..]) else {
            return false;
        };
        let (cluster, now) = (self.cluster, self.builder.now);
        let view = &cluster.nodes[node.id];
        if view.state == NodeState::Deleting {
            return false;
        }
        self.set_step(node.id, RemovalStep::Undoing);
        if cluster.is_unsynced() || cluster.config.policy.pause {
            // Nothing is written now, so the pods' wait has yet to begin.
            disruption.deadline = None;
            return false;
        }
        let deadline = disruption.deadline.get_or_insert(now + ANSWER_TIME);
        let may_be_tainted = node.is_taint_unseen && !self.builder.is_busy(&Subject::Taint(node.uid.clone()));
        if view.flags.has_removal_note || view.flags.has_deletion_taint || may_be_tainted {
            let is_issued = self.builder.issue(Action::Release {
                node: view.node.into(),
                uncordon: cluster.config.drain.cordon,
                why: rollback.why.clone(),
                machine: view.machine.map(|machine| machine.id.clone()),
                group: cluster.node_group_of(node.id).map(|node_group| node_group.object.id.clone()),
            });
            if is_issued && rollback.retry == Some(Retry::Due) && *deadline <= now {
                *deadline = now + ANSWER_TIME;
                rollback.retry = Some(Retry::Late);
            }
        }
        !self.builder.reached(*deadline)
    }
}
