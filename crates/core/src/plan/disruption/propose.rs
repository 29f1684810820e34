//! Asks the methods for removals, tries them, and starts those that the budget admits.

use std::time::Duration;

use super::blockers::Scope;
use super::methods::{self, Method, SearchInput};
use super::trial::must_move;
use super::{Planner, replacements};
use crate::Time;
use crate::action::{Action, RemovalReason};
use crate::fit::NodeId;
use crate::memory::{Disruption, Phase, Target};
use crate::model::{Node, keys};
use crate::plan::up::ScaleUpResult;
use crate::report::*;

/// A node that may go, and the method that selected it.
type Candidate = (NodeId, &'static dyn Method);

impl Planner<'_, '_> {
    /// Finds the nodes that are worth a trial. It runs before any pod is moved on paper, so that pods go to other
    /// nodes first.
    pub fn find_candidates(&mut self) {
        let cluster = self.cluster;
        let mut ranked = Vec::new();
        for (id, view) in cluster.nodes.iter().enumerate() {
            if self.removals.verdicts[id].is_some() {
                continue;
            }
            let Some(method) = self.select(id) else { continue };
            // A node whose timer runs comes first, so that a newcomer does not take its pods' room.
            let is_new = self.removals.proposed_since[id].is_none();
            let share = (view.utilization.decisive().1 * 20.0) as u32;
            ranked.push(((is_new, view.load.workloads > 0, view.state == NodeState::Ready, share), 0, id, method));
        }
        // Among equals, each group's surplus is spread evenly, the largest group giving first.
        ranked.sort_unstable_by_key(|&(rank, _, id, _)| (rank, id));
        let mut given = vec![0; cluster.node_groups.len()];
        for (_, size_left, id, _) in &mut ranked {
            if let Some(node_group) = cluster.nodes[*id].node_group {
                *size_left = given[node_group] - i64::from(cluster.node_groups[node_group].replicas);
                given[node_group] += 1;
            }
        }
        ranked.sort_unstable_by_key(|&(rank, size_left, id, _)| (rank, size_left, id));
        self.removals.candidates = ranked.into_iter().map(|(.., id, method)| (id, method)).collect();
        self.order_destinations();
    }

    /// The method that would remove the node. Where there is none, or a blocker objects, the node gets its verdict.
    fn select(&mut self, id: NodeId) -> Option<&'static dyn Method> {
        let method = methods::selecting(self.cluster, id, self.builder.now);
        if method.is_none() && !self.needs_blocker(id) {
            self.removals.verdicts[id] = Some(NodeVerdict::Stays { blockers: Vec::new() });
            return None;
        }
        let scope = Scope::before_start(method.is_none_or(|method| method.is_stock()));
        let blocker = match (self.blocker_before_start(id, scope), method) {
            (None, Some(method)) => return Some(method),
            (Some(blocker), _) => blocker,
            (None, None) => methods::over_threshold(self.cluster, id).expect("else a method selects it"),
        };
        self.keep(id, blocker);
        None
    }

    /// Treats a node like any other, after it has left a disruption that had not tainted it.
    pub(super) fn reconsider(&mut self, id: NodeId) {
        self.removals.verdicts[id] = None;
        let method = self.select(id);
        self.removals.candidates.extend(method.map(|method| (id, method)));
    }

    pub fn propose(&mut self, scale_up: &ScaleUpResult) {
        let cluster = self.cluster;
        self.removals.trial.headroom = scale_up.headroom.clone();
        self.read_delays(&scale_up.new_nodes);
        // No other node's pods are promised room on a node that is about to be replaced.
        for disruption in self.removals.disruptions.iter().filter(|d| d.phase == Phase::AwaitingReplacements) {
            disruption.node_ids().for_each(|id| self.sim.exclude(id));
        }

        // A method that searches has the first choice of the ready nodes that have pods to move.
        let searching: Vec<_> = methods::searching(cluster.config).collect();
        self.removals.disruptions.retain(|disruption| {
            disruption.phase != Phase::Proposed || searching.iter().any(|method| method.reason() == disruption.reason)
        });
        let has_pods = |(id, _): &&Candidate| {
            cluster.nodes[*id].load.workloads > 0 && cluster.nodes[*id].state == NodeState::Ready
        };
        let (mut later, first): (Vec<Candidate>, Vec<Candidate>) =
            self.removals.candidates.iter().partition(|candidate| !searching.is_empty() && has_pods(candidate));
        let mut unneeded = self.try_candidates(first);
        let mut reused = Vec::new();
        for method in searching {
            reused.extend(self.propose_by_search(method, &unneeded, scale_up));
        }
        later.retain(|(id, _)| self.removals.verdicts[*id].is_none());
        unneeded.extend(self.try_candidates(later));
        let is_spare = |(id, method): &&Candidate| method.reason() == RemovalReason::Empty && !reused.contains(id);
        let spare: Vec<_> = unneeded.iter().filter(is_spare).map(|(id, _)| *id).collect();
        reused.extend(self.rotate(&scale_up.new_nodes, &spare));

        let earlier = std::mem::take(&mut self.removals.single_proposals);
        for (id, method) in unneeded {
            self.admit_single(id, method, reused.contains(&id));
        }
        // A relist says nothing about whether a node was needed meanwhile, and is soon over.
        if cluster.snapshot.unsynced().next().is_some() {
            self.removals.single_proposals = earlier;
        } else {
            self.set_soft_taints();
        }
        self.steer();
    }

    /// Returns the candidates whose pods find other places.
    fn try_candidates(&mut self, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
        candidates.retain(|&(id, method)| match self.try_removal(id, Scope::before_start(method.is_stock())) {
            Ok(()) => {
                self.removals.verdicts[id] = Some(NodeVerdict::Unneeded { since: self.builder.now, wait: Wait::Turn });
                true
            }
            Err(blocker) => {
                self.keep(id, blocker);
                false
            }
        });
        candidates
    }

    /// Starts the removal of an unneeded node, or lets its timer run. A node that `is_reused` as a replacement waits.
    fn admit_single(&mut self, id: NodeId, method: &dyn Method, is_reused: bool) {
        let (node, now) = (self.cluster.nodes[id].node, self.builder.now);
        let since = self.removals.proposed_since[id].or_else(|| self.soft_tainted_at(node)).unwrap_or(now).min(now);
        let mut disruption = Disruption::propose(method.reason(), vec![Target::new(node, id)], Vec::new(), since);
        let wait = self.wait_for_time(id, method, since).or_else(|| self.wait_to_drain(id, method, is_reused));
        match wait.or_else(|| (!self.taint(&mut disruption)).then_some(Wait::Turn)) {
            Some(wait) => {
                self.removals.verdicts[id] = Some(NodeVerdict::Unneeded { since, wait });
                self.removals.single_proposals.push(disruption);
            }
            None => self.removals.disruptions.push(disruption),
        }
    }

    pub(super) fn wait_for_completion(&mut self, id: NodeId) -> Option<Wait> {
        let mut pods = self.pods_to_evict(id).into_iter();
        let pod = pods.find(|pod| (pod.deletion.is_none() && !must_move(pod)) || self.outlasts_a_drain(pod))?;
        Some(Wait::Completion { pod: pod.key.clone() })
    }

    fn wait_to_drain(&mut self, id: NodeId, method: &dyn Method, is_reused: bool) -> Option<Wait> {
        let pods = self.pods_to_evict(id);
        if let Some(wait) = self.wait_for_completion(id) {
            return Some(wait);
        }
        if let Some(workload) = self.awaited_workload(id, false) {
            return Some(Wait::WorkloadNotReady { workload });
        }
        // Its pods might land on a node that is drained next. A rollout may take days, and is not waited for.
        let is_next = |disruption: &Disruption| {
            matches!(disruption.phase, Phase::Proposed | Phase::AwaitingReplacements)
                && !disruption.reason.is_rotation()
        };
        let yields = method.reason() == RemovalReason::Underutilized && self.removals.disruptions.iter().any(is_next);
        if yields || is_reused {
            return Some(Wait::Turn);
        }
        let by_policy = if pods.is_empty() { None } else { self.wait_for_policy(pods.len() as u32, Duration::ZERO) };
        by_policy.or(self.wait_for_turn(pods.is_empty()))
    }

    /// A recent soft taint restores a timer that was lost.
    fn soft_tainted_at(&self, node: &Node) -> Option<Time> {
        let at = Time(node.taint(keys::CANDIDATE_TAINT)?.value.parse::<i64>().ok()?.checked_mul(1000)?);
        (self.builder.now.since(at) < self.cluster.config.scale_down.soft_taint_ttl).then_some(at)
    }

    /// Lets a method propose a set of nodes, with replacements. It has one such disruption at a time. Returns the
    /// unneeded nodes that are to stay as its replacements.
    fn propose_by_search(
        &mut self,
        method: &dyn Method,
        unneeded: &[Candidate],
        scale_up: &ScaleUpResult,
    ) -> Vec<NodeId> {
        let cluster = self.cluster;
        let is_its = |disruption: &Disruption, phase| disruption.reason == method.reason() && disruption.phase == phase;
        let is_awaiting = self.removals.disruptions.iter().any(|d| is_its(d, Phase::AwaitingReplacements));
        if is_awaiting || cluster.hold.is_some() || cluster.snapshot.unsynced().next().is_some() {
            return Vec::new();
        }
        let is_empty = |(id, method): &Candidate| (method.reason() == RemovalReason::Empty).then_some(*id);
        let empty_nodes: Vec<_> = unneeded.iter().filter_map(is_empty).collect();
        let last = self.removals.disruptions.extract_if(.., |d| is_its(d, Phase::Proposed)).last();
        let input = SearchInput { new_nodes: &scale_up.new_nodes, empty_nodes: &empty_nodes };
        let Some(mut disruption) = method.search(self, last, input) else { return Vec::new() };

        let (ids, wanted): (Vec<_>, _) =
            (disruption.node_ids().collect(), replacements::groups_of(cluster, &disruption));
        let (reused, to_order) = replacements::reuse(cluster, &wanted, &empty_nodes);
        // A node of another group that is on its way may make the order needless, so the search is made again after it.
        if !to_order.is_empty() && cluster.has_upcoming_nodes() && !self.is_any_growing(&wanted) {
            self.builder.memory.search.is_stale = true;
            return Vec::new();
        }
        let boot_time = to_order.iter().map(|&id| cluster.node_groups[id].provision_time(cluster.config)).max();
        let evictions = ids.iter().map(|&id| self.pods_to_evict(id).len() as u32).sum();
        let by_policy = self.wait_for_policy(evictions, boot_time.unwrap_or_default());
        // The scheduler would send the evicted pods to any empty node that is still to go.
        let others_go_first = self.removals.budget.is_removing() || reused.len() < empty_nodes.len();
        let mut wait = (ids.iter().find_map(|&id| self.wait_for_time(id, method, disruption.since)))
            .or(by_policy.clone())
            .or_else(|| self.wait_for_turn(false).or(others_go_first.then_some(Wait::Turn)))
            .or_else(|| self.is_any_growing(&wanted).then_some(Wait::Replacement));
        if wait.is_none() && !wanted.is_empty() {
            if !to_order.is_empty()
                && let Some(smaller) = method.with_fewer_replacements(self, &disruption, input)
            {
                (disruption, wait) = (smaller, Some(Wait::Turn));
            } else {
                self.order_replacements(&mut disruption, &to_order);
                wait = Some(Wait::Replacement);
            }
            // If nothing was ordered, no change in the cluster would bring the next pass.
            self.builder.reached(self.builder.now + Duration::from_secs(1));
        }
        if let Some(wait) = wait.or_else(|| (!self.place_pods_and_taint(&mut disruption)).then_some(Wait::Turn)) {
            for id in disruption.node_ids() {
                self.sim.exclude(id);
                self.removals.verdicts[id] =
                    Some(NodeVerdict::Unneeded { since: disruption.since, wait: wait.clone() });
            }
        }
        self.removals.disruptions.push(disruption);
        // An empty node is not paid for until next week's window.
        if by_policy.is_some() { Vec::new() } else { reused }
    }

    /// Starts the removal of a set of nodes, whose pods have no places in this pass yet. Returns whether any starts.
    pub(super) fn place_pods_and_taint(&mut self, disruption: &mut Disruption) -> bool {
        let ids: Vec<_> = disruption.node_ids().collect();
        let kept = self.try_removals(&ids, self.scope_of(disruption));
        for id in ids {
            self.removals.verdicts[id] = Some(NodeVerdict::Unneeded { since: disruption.since, wait: Wait::Turn });
        }
        disruption.nodes.retain(|node| !kept.contains_key(&node.id));
        self.taint(disruption)
    }

    /// Taints all the nodes at once, so that no pod moves to one that is drained next. Returns whether any is.
    fn taint(&mut self, disruption: &mut Disruption) -> bool {
        let mut tainted = Vec::new();
        for id in disruption.node_ids() {
            let (view, pods) = (&self.cluster.nodes[id], self.pods_to_evict(id));
            let is_issued = self.builder.issue(Action::Taint {
                node: view.node.into(),
                cordon: self.cluster.config.drain.cordon,
                cause: disruption.reason,
                utilization: view.utilization,
                pods: pods.iter().map(|pod| (&***pod).into()).collect(),
            });
            if is_issued {
                self.spend_budget(id, pods.len(), disruption.reason);
                self.set_step(id, RemovalStep::Tainting);
                tainted.push(Target {
                    was_empty: pods.is_empty(),
                    is_taint_unseen: true,
                    ..Target::new(view.node, id)
                });
            }
        }
        if tainted.is_empty() {
            return false;
        }
        disruption.nodes = tainted;
        self.note_start(disruption);
        self.enter(disruption, Phase::Tainted);
        true
    }

    /// Puts the soft taint on unneeded nodes and lifts it from the rest. Lifting comes first, and is not limited where
    /// soft taints are off.
    fn set_soft_taints(&mut self) {
        let most = self.cluster.config.scale_down.max_soft_taints as usize;
        let mut changes = Vec::new();
        for (view, verdict) in self.cluster.nodes.iter().zip(&self.removals.verdicts) {
            let on = most > 0 && matches!(verdict, Some(NodeVerdict::Unneeded { .. }));
            let is_leaving = matches!(verdict, Some(NodeVerdict::Removing { .. }));
            if !is_leaving && on != view.flags.has_candidate_taint {
                changes.push((on, view.node));
            }
        }
        changes.sort_by_key(|(on, _)| *on);
        let mut issued = 0;
        for (on, node) in changes {
            issued += usize::from(self.builder.issue(Action::SoftTaint { node: node.into(), on }));
            if most > 0 && issued == most {
                break;
            }
        }
    }
}
