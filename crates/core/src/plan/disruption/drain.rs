//! The one engine that evicts pods, for all disruptions at once.
//!
//! A trial finds one arrangement of the pods, and the scheduler may choose another that leaves a pod without room. So
//! pods leave together only if they fit in any order. Otherwise the largest go first, and the rest are tried again once
//! those have their nodes.
//!
//! In a removal that the stock autoscaler would not have made, pods leave one at a time, and only from a workload whose
//! pods are all Ready. A pod that is replaced first is detached when its turn comes, and evicted later.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::trial::{must_move, needs_room};
use super::{Planner, methods, start_first};
use crate::action::{Action, RemovalReason};
use crate::config::Drain;
use crate::fit::NodeId;
use crate::memory::{Disruption, Eviction, Phase, Target};
use crate::model::{ObjectKey, Pod, Role};
use crate::plan::cluster_state::ClusterState;
use crate::report::{RemovalStep, RollbackReason};

/// How long a new pod may take to become Ready: a Deployment's default `progressDeadlineSeconds`.
const READY_TIME: Duration = Duration::from_secs(10 * 60);
/// The time that a controller gets to make the successor of an evicted pod.
const SUCCESSOR_TIME: Duration = Duration::from_secs(1);
/// How long the pod watch may take to show an eviction: longer than a silent watch counts as synced.
const CONFIRMATION_TIME: Duration = Duration::from_secs(2 * 60);
/// The least time past the end of its grace period that a pod gets to vanish.
const TERMINATION_TIME: Duration = Duration::from_secs(30);

/// A pod that is next to leave its node.
#[derive(Clone, Copy)]
pub(super) struct NextEviction<'a> {
    node: NodeId,
    pod: &'a Arc<Pod>,
    is_paced: bool,
    starts_first: bool,
}

impl NextEviction<'_> {
    fn is_of(&self, disruption: &Disruption) -> bool {
        disruption.node_ids().any(|id| id == self.node)
    }
}

pub(super) fn time_without_progress(cluster: &ClusterState<'_>, disruption: &Disruption) -> Duration {
    let eviction_time = cluster.config.drain.eviction_time;
    match start_first::min_ready_time(cluster, disruption) {
        None if methods::is_stock(cluster, disruption) => eviction_time,
        min_ready => eviction_time.max(READY_TIME + min_ready.unwrap_or_default()),
    }
}

/// The pod's step in `--drain-priority-config`, and that step's cap on the grace period. Zero is no cap.
fn priority_step(pod: &Pod, rules: &Drain) -> (usize, u32) {
    let step = rules.priorities.iter().rposition(|(priority, _)| *priority <= pod.shape.priority).unwrap_or(0);
    (step, rules.priorities.get(step).map_or(rules.max_grace_seconds, |(_, cap)| *cap))
}

impl<'a> Planner<'_, 'a> {
    /// Picks the pods to evict in this pass. It runs before they are placed on paper, so it sees the room as it is.
    pub(super) fn choose_evictions(&mut self) -> Vec<NextEviction<'a>> {
        let queue = self.eviction_queue();
        if queue.is_empty() {
            return queue;
        }
        if self.awaits_eviction_from_kept_node() {
            self.each_disruption(|planner, disruption| {
                if disruption.phase == Phase::Draining {
                    planner.restart_deadline(disruption);
                }
            });
            return Vec::new();
        }
        let pods: Vec<_> = queue.iter().map(|next| next.pod).collect();
        let mut safe = queue.len();
        while safe > 1 && !self.fit_in_any_order(&pods[..safe], None) {
            safe /= 2;
        }
        let is_settled = self.are_evictions_settled();
        let mut chosen = Vec::new();
        let mut has_paced = false;
        for (rank, next) in queue.iter().enumerate() {
            let is_retry = self.unconfirmed_evictions().any(|eviction| eviction.uid == next.pod.uid);
            let is_its_turn = rank < safe && (is_settled || (safe == queue.len() && !next.is_paced));
            if !is_retry && !is_its_turn {
                continue;
            }
            if next.is_paced || next.starts_first {
                let is_sibling = |other: &NextEviction<'_>| {
                    (&other.pod.key.namespace, other.pod.top_owner()) == (&next.pod.key.namespace, next.pod.top_owner())
                };
                let is_taken = if next.is_paced { has_paced } else { chosen.iter().any(is_sibling) };
                if is_taken || self.workload_not_ready(next.pod).is_some() {
                    continue;
                }
            }
            let starts_first = next.starts_first && self.fits_beside_itself(next.pod);
            if starts_first != next.starts_first && !self.can_spare(next.pod) {
                continue;
            }
            has_paced |= next.is_paced;
            chosen.push(NextEviction { starts_first, ..*next });
        }
        chosen
    }

    /// The pods of the draining nodes whose priority has its turn, largest first.
    fn eviction_queue(&mut self) -> Vec<NextEviction<'a>> {
        let (cluster, rules) = (self.cluster, &self.cluster.config.drain);
        let mut nodes = BTreeMap::new();
        let mut drains = 0;
        self.each_disruption(|planner, disruption| {
            if disruption.phase != Phase::Draining {
                return;
            }
            // More may have been found tainted after a restart than may be drained at once.
            drains += 1;
            if drains > cluster.config.scale_down.max_parallel_drains {
                return planner.restart_deadline(disruption);
            }
            for id in disruption.node_ids() {
                let step = planner.pods_to_evict(id).iter().map(|pod| priority_step(pod, rules).0).min();
                nodes.insert(id, (step, !methods::is_stock(cluster, disruption)));
            }
        });
        let pods = self.largest_first(&nodes.keys().copied().collect::<Vec<_>>()).into_iter();
        let due = pods.filter(|(node, pod)| must_move(pod) && Some(priority_step(pod, rules).0) == nodes[node].0);
        due.map(|(node, pod)| NextEviction {
            node,
            pod,
            is_paced: nodes[&node].1,
            starts_first: self.starts_first(pod),
        })
        .collect()
    }

    fn draining_nodes(&self) -> Vec<&Target> {
        let draining = self.removals.disruptions.iter().filter(|disruption| disruption.phase == Phase::Draining);
        draining.flat_map(|disruption| &disruption.nodes).collect()
    }

    fn recent_evictions(&self) -> impl Iterator<Item = &Eviction> {
        self.builder.memory.evictions.since(self.builder.now - READY_TIME)
    }

    /// The evictions that may have been made, although the watch still shows the pod running.
    fn unconfirmed_evictions(&self) -> impl Iterator<Item = &Eviction> {
        let is_running = |eviction: &&Eviction| {
            let pod = self.cluster.snapshot.pod(&eviction.pod);
            pod.is_some_and(|pod| pod.uid == eviction.uid && pod.deletion.is_none() && !pod.is_detached())
        };
        self.recent_evictions().filter(is_running)
    }

    /// Whether a pod may have been evicted from a node that is no longer drained. No trial keeps room for its successor.
    fn awaits_eviction_from_kept_node(&mut self) -> bool {
        let nodes = self.draining_nodes();
        let is_from_other = |eviction: &&Eviction| nodes.iter().all(|node| node.uid != eviction.node);
        let latest = self.unconfirmed_evictions().find(is_from_other).map(|eviction| eviction.at);
        latest.is_some_and(|at| !self.builder.reached(at + CONFIRMATION_TIME))
    }

    /// Whether every pod that was evicted from the draining nodes has a successor with a node.
    fn are_evictions_settled(&mut self) -> bool {
        let nodes = self.draining_nodes();
        let is_theirs = |eviction: &&Eviction| nodes.iter().any(|node| node.uid == eviction.node);
        let awaits_successor = |node: &&Target| {
            let is_stopping = |pod: &&Arc<Pod>| pod.deletion.is_some() && needs_room(pod);
            self.pods_to_evict(node.id).iter().any(is_stopping) || self.unscheduled_successor(node).is_some()
        };
        if nodes.iter().any(awaits_successor) || self.unconfirmed_evictions().any(|eviction| is_theirs(&eviction)) {
            return false;
        }
        let latest = self.recent_evictions().filter(is_theirs).map(|eviction| eviction.at).max();
        latest.is_none_or(|at| self.builder.reached(at + SUCCESSOR_TIME))
    }

    /// A pod without a node that stands in for one that was evicted from this node.
    pub(super) fn unscheduled_successor(&self, node: &Target) -> Option<&'a Arc<Pod>> {
        let since = node.tainted_at.filter(|_| node.has_evicted)?;
        let evictions: Vec<_> =
            self.builder.memory.evictions.since(since).filter(|eviction| eviction.node == node.uid).collect();
        let mut unbound = self.cluster.snapshot.unbound_pods().filter(|pod| pod.deletion.is_none());
        unbound.find(|pod| evictions.iter().any(|eviction| eviction.may_have_caused(pod)))
    }

    /// The pod's workload, if one more eviction would find it with a pod that is missing or not Ready.
    pub(super) fn workload_not_ready(&self, pod: &'a Pod) -> Option<ObjectKey> {
        let (_, name) = pod.top_owner()?;
        let status = self.cluster.workload_of(pod)?;
        let of_workload = |eviction: &&Eviction| eviction.uid != pod.uid && eviction.is_of_workload(pod);
        // Nothing says how many pods other controllers want, so they must have as many as before the last eviction.
        let is_counted = pod.workload().is_some();
        let before = self.recent_evictions().filter(of_workload).map(|eviction| eviction.ready_before).next();
        let is_ready = status.is_fully_ready()
            && (is_counted || before.is_none_or(|before| status.ready >= before))
            && !self.unconfirmed_evictions().any(|eviction| of_workload(&eviction));
        (!is_ready).then(|| ObjectKey::new(pod.key.namespace.clone(), name))
    }

    /// For a drain of which no pod is chosen.
    pub(super) fn note_waiting(&mut self, disruption: &mut Disruption, chosen: &[NextEviction<'a>]) {
        if disruption.phase != Phase::Draining || chosen.iter().any(|next| next.is_of(disruption)) {
            return;
        }
        if chosen.is_empty() {
            self.report_wait_for_workloads(disruption);
        } else {
            // Waiting for another drain's pods is no stall.
            self.restart_deadline(disruption);
        }
    }

    /// Evicts the chosen pods whose node is still to be drained, as far as their PodDisruptionBudgets allow.
    pub(super) fn evict(&mut self, chosen: &[NextEviction<'a>]) {
        let mut asked = BTreeMap::<&ObjectKey, i32>::new();
        self.each_disruption(|planner, disruption| {
            if disruption.phase != Phase::Draining {
                return;
            }
            for next in chosen.iter().filter(|next| next.is_of(disruption)) {
                if next.starts_first {
                    if planner.issue_detach(next.node, next.pod) {
                        planner.note_eviction(next, disruption.reason);
                    }
                    continue;
                }
                if let Some((key, budget)) =
                    planner.removals.trial.owners.of(next.pod, planner.cluster.snapshot).budgets[0]
                {
                    let asked = asked.entry(key).or_default();
                    *asked += 1;
                    if *asked > budget.allowed {
                        planner.report_wait_for_budget(next.node, key);
                        continue;
                    }
                }
                if planner.issue_eviction(next.node, next.pod) {
                    planner.note_eviction(next, disruption.reason);
                }
            }
        });
    }

    fn note_eviction(&mut self, next: &NextEviction<'a>, reason: RemovalReason) {
        let status = if next.is_paced || next.starts_first { self.cluster.workload_of(next.pod) } else { None };
        let (node, ready) = (&self.cluster.nodes[next.node].node.uid, status.map_or(0, |status| status.ready));
        let is_consolidation = reason == RemovalReason::Consolidated;
        self.builder.memory.evictions.note(next.pod, node, ready, is_consolidation, self.builder.now);
    }

    /// The workload that keeps a drain of this node waiting.
    pub(super) fn awaited_workload(&mut self, id: NodeId, is_paced: bool) -> Option<ObjectKey> {
        let mut pods = self.pods_to_evict(id).into_iter().filter(|pod| must_move(pod));
        pods.find_map(|pod| (is_paced || self.starts_first(pod)).then(|| self.workload_not_ready(pod))?)
    }

    fn report_wait_for_workloads(&mut self, disruption: &Disruption) {
        for id in disruption.node_ids() {
            if let Some(workload) = self.awaited_workload(id, !methods::is_stock(self.cluster, disruption)) {
                self.set_step(id, RemovalStep::AwaitingReady { pods: self.pods_to_evict(id).len(), workload });
            }
        }
    }

    pub(super) fn report_wait_for_budget(&mut self, id: NodeId, budget: &ObjectKey) {
        self.set_step(id, RemovalStep::AwaitingBudget { pods: self.pods_to_evict(id).len(), budget: budget.clone() });
    }

    /// Why a drain has made no progress.
    pub(super) fn why_stalled(&mut self, disruption: &Disruption) -> RollbackReason {
        let (ids, is_paced): (Vec<_>, _) =
            (disruption.node_ids().collect(), !methods::is_stock(self.cluster, disruption));
        if let Some(why) = self.give_up_new_pods(disruption) {
            why
        } else if let Some(pod) = disruption.nodes.iter().find_map(|node| self.unscheduled_successor(node)) {
            RollbackReason::NotRescheduled { pod: pod.key.clone() }
        } else if let Some(workload) = ids.iter().find_map(|&id| self.awaited_workload(id, is_paced)) {
            RollbackReason::WorkloadNotReady { workload }
        } else if let Some((_, pod)) = self.largest_first(&ids).first() {
            RollbackReason::DrainStalled { pod: pod.key.clone() }
        } else {
            RollbackReason::Unsettled
        }
    }

    /// Whether a terminating pod is stuck, or has a longer grace period than a drain would give it. No drain waits for
    /// such a pod, since other drains would have to wait too.
    pub(super) fn outlasts_a_drain(&mut self, pod: &Pod) -> bool {
        let Some(grace_ends) = pod.deletion else { return false };
        let rules = &self.cluster.config.drain;
        let (slack, (_, cap)) = (rules.eviction_time.max(TERMINATION_TIME), priority_step(pod, rules));
        let longest = Duration::from_secs(cap.into()) + slack;
        self.builder.reached(grace_ends + slack) || (cap > 0 && !self.builder.reached(grace_ends - longest))
    }

    /// They go last, since the other pods may need them to shut down. Their exit is not awaited.
    pub(super) fn evict_daemons(&mut self, id: NodeId, was_empty: bool) {
        let rules = &self.cluster.config.drain;
        let by_default = if was_empty { rules.evict_daemons_of_empty } else { rules.evict_daemons_of_occupied };
        for pod in &self.cluster.nodes[id].load.pods {
            let attributes = &pod.attributes;
            if attributes.role == Role::Daemon
                && pod.deletion.is_none()
                && attributes.daemon_eviction.unwrap_or(by_default)
            {
                self.issue_eviction(id, pod);
            }
        }
    }

    pub(super) fn issue_eviction(&mut self, id: NodeId, pod: &Pod) -> bool {
        let (own, (_, cap)) = (pod.attributes.grace_seconds, priority_step(pod, &self.cluster.config.drain));
        self.builder.issue(Action::Evict {
            pod: pod.into(),
            node: self.cluster.nodes[id].node.name.clone(),
            grace_seconds: if cap == 0 { own } else { own.min(cap) },
            daemon: pod.attributes.role == Role::Daemon,
        })
    }
}
