//! Which of a group's machines will still deliver a node, and which have failed to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Member, NodeGroup, NodeView};
use crate::action::{MachineDeletion, RemovalReason};
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::report::{Failure, NodeState};
use crate::{Config, Snapshot, Time};

/// Each awaited node is simulated, so a slip in `replicas` must not exhaust the memory. It is twice what Kubernetes supports.
const MOST_AWAITED: u32 = 10_000;

/// A single refusal by the cloud may pass, so the provider gets to ask again.
const OUT_OF_STOCK_GRACE: Duration = Duration::from_secs(30);
/// An error of the cloud's own gets longer to pass.
const ERROR_GRACE: Duration = Duration::from_secs(5 * 60);
/// A node whose readiness last changed this soon after it registered has never been ready.
const FIRST_REPORT: Duration = Duration::from_secs(60);
/// The time that a set's controller gets to begin deleting a surplus machine.
const DELETION_TIME: Duration = Duration::from_secs(2 * 60);

#[derive(Default)]
struct Tally {
    /// Failed scale-ups, with the machine's uid and the moment.
    failures: Vec<(Str, Time, Failure)>,
    lost: BTreeMap<Str, Time>,
}

impl NodeGroup<'_> {
    /// While a list is incomplete, absences prove nothing, so no failure is counted.
    pub(super) fn judge_arrivals(
        &mut self,
        nodes: &[NodeView<'_>],
        snapshot: &Snapshot,
        config: &Config,
        builder: &mut PlanBuilder,
    ) {
        let (mut tally, has_exceptions) = (Tally::default(), snapshot.machine_index().has_exceptions);
        for index in 0..self.members.len() {
            let member = self.members[index];
            match member.node {
                Some(node) if !has_exceptions && nodes[node].state != NodeState::Unready => {}
                Some(node) => self.judge_joined(member.machine, &nodes[node], config, builder, &mut tally),
                None => self.judge_nodeless(member, config, builder, &mut tally),
            }
        }
        self.judge_missing(config, builder, &mut tally);
        self.withdrawing |= self.has_surplus() && !self.rollout;
        let (now, memory) = (builder.now, builder.group(&self.object.id));
        let since = steady_since(&mut memory.withdrawing, self.withdrawing.then_some(()), now);
        self.is_stuck = since.is_some_and(|since| builder.reached(since + DELETION_TIME));
        self.counts.unregistered = self.booting;
        self.booting = self.booting.saturating_sub((self.members.len() as u32).saturating_sub(self.replicas));
        if self.object.scaling == Scaling::Paused {
            self.booting = 0;
        }
        if !snapshot.unsynced().any(Kind::counts_capacity) && self.bounds().is_some() {
            self.count_failures(tally, config, builder);
        }
        let backoff = builder.group(&self.object.id).backoff.as_ref().map(|backoff| backoff.state.clone());
        self.backoff = backoff.filter(|backoff| !builder.reached(backoff.until));
    }

    fn judge_joined(
        &mut self,
        machine: &Machine,
        view: &NodeView<'_>,
        config: &Config,
        builder: &mut PlanBuilder,
        tally: &mut Tally,
    ) {
        let node = view.node;
        if let Some(problem) = machine.problem.as_ref().filter(|problem| problem.kind == ProblemKind::Failed) {
            let (cutoff, now) = (config.pods.priority_cutoff, builder.now);
            if builder.reached(problem.since + self.provision_time(config))
                && !node.scale_down_disabled
                && !view.load.pods.iter().any(|pod| pod.holds_node(cutoff, now))
            {
                self.give_up(machine, Some(node), RemovalReason::Failed);
            }
        } else if view.state == NodeState::Unready && node.readiness_since <= node.created + FIRST_REPORT {
            let after = self.startup_time(config);
            tally.failures.push((machine.uid.clone(), node.created + after, Failure::TimedOut { after }));
        }
    }

    fn judge_nodeless(
        &mut self,
        Member { machine, .. }: Member<'_>,
        config: &Config,
        builder: &mut PlanBuilder,
        tally: &mut Tally,
    ) {
        let (uid, after) = (machine.uid.clone(), self.provision_time(config));
        let problem = machine.problem.as_ref().map(|problem| (problem.kind, problem.since, problem.message.clone()));
        self.expected_nodes += u32::from(!matches!(problem, Some((ProblemKind::Failed, ..))));
        let refused_at = problem.as_ref().and_then(|(kind, since, _)| match kind {
            ProblemKind::NoInstance => Some(*since + OUT_OF_STOCK_GRACE),
            ProblemKind::Transient => Some((*since + ERROR_GRACE).min(machine.created + after)),
            ProblemKind::Throttled => Some(machine.created + after),
            ProblemKind::Failed | ProblemKind::Erring => None,
        });
        match problem {
            Some((ProblemKind::Failed, since, message)) => {
                self.give_up(machine, None, RemovalReason::Failed);
                if machine.node.is_none() {
                    tally.failures.push((uid, since, Failure::MachineFailed { message }));
                }
            }
            Some((_, _, message)) if let Some(at) = refused_at.filter(|at| builder.reached(*at)) => {
                self.give_up(machine, None, RemovalReason::Failed);
                tally.failures.push((uid, at, Failure::NoInstance { message }));
            }
            _ if !builder.reached(machine.created + after) => self.booting += 1,
            // Its node was deleted under it, and the kubelet may register again.
            _ if machine.node.is_some() => {
                let since = builder.group(&self.object.id).lost.get(&uid).copied().unwrap_or(builder.now);
                tally.lost.insert(uid, since);
                if builder.reached(since + after) {
                    self.give_up(machine, None, RemovalReason::Unregistered);
                }
            }
            _ => {
                self.give_up(machine, None, RemovalReason::Unregistered);
                tally.failures.push((uid, machine.created + after, Failure::TimedOut { after }));
            }
        }
    }

    fn give_up(&mut self, machine: &Machine, node: Option<&Node>, cause: RemovalReason) {
        self.counts.long_unregistered += u32::from(cause == RemovalReason::Unregistered);
        if !machine.paused {
            let node = node.map(Into::into);
            self.failed.push(MachineDeletion { machine: machine.id.clone(), uid: machine.uid.clone(), node, cause });
        }
    }

    /// Replicas without a machine. A pool may keep no machines at all, and then its nodes tell.
    fn judge_missing(&mut self, config: &Config, builder: &mut PlanBuilder, tally: &mut Tally) {
        let is_pool = self.object.id.kind == Kind::CapiMachinePool;
        let made = if is_pool { self.members.len().max(self.nodes.len()) } else { self.members.len() };
        let missing = if self.scaling == Scaling::Paused { 0 } else { self.replicas.saturating_sub(made as u32) };
        let held_back = if is_pool { 0 } else { missing.min(self.terminating) };
        let (now, after, memory) = (builder.now, self.provision_time(config), builder.group(&self.object.id));
        let short = steady_since(&mut memory.short, (missing > 0).then_some((self.replicas, held_back)), now);
        let held = steady_since(&mut memory.held, (held_back > 0).then_some(self.replicas - held_back), now);
        let Some(since) = short else { return };
        self.expected_nodes += missing;
        if builder.reached(since + after) {
            self.never_created = missing.min(self.replicas.saturating_sub(self.object.provider_ids.len() as u32));
            let failure = (self.object.uid.clone(), since + after, Failure::TimedOut { after });
            tally.failures.extend((missing > held_back).then_some(failure));
        } else if held.is_some_and(|since| builder.reached(since + after / 2)) {
            // The deletion may be stuck, or its drain may be waiting for the very node that it delays.
            self.booting += (missing - held_back).min(MOST_AWAITED);
        } else {
            self.booting += missing.min(MOST_AWAITED);
        }
    }

    fn count_failures(&self, Tally { failures, lost }: Tally, config: &Config, builder: &mut PlanBuilder) {
        let now = builder.now;
        let memory = builder.group(&self.object.id);
        memory.lost = lost;
        let current: BTreeSet<Str> = failures.iter().map(|(uid, ..)| uid.clone()).collect();
        let counted = std::mem::replace(&mut memory.failed, current);
        // An old failure says nothing about the cloud today. One that follows our own scale-up only looks old: our
        // clock is ahead.
        let follows_order = |uid: &Str| memory.grown.is_some() && self.failed.iter().any(|gone| gone.uid == *uid);
        let is_recent = |uid: &Str, at: Time| now.since(at) < config.backoff.max || follows_order(uid);
        let mut fresh = failures.into_iter().filter(|(uid, at, _)| !counted.contains(uid) && is_recent(uid, *at));
        if let Some((.., failure)) = fresh.next() {
            self.record_failure(failure, 1 + fresh.count() as u32, config, builder);
        }
    }
}

/// Since when `value` has been what it is, if it is anything.
fn steady_since<T: Copy + PartialEq>(last: &mut Option<(T, Time)>, value: Option<T>, now: Time) -> Option<Time> {
    *last = value.map(|value| last.filter(|(before, _)| *before == value).unwrap_or((value, now)));
    last.map(|(_, since)| since)
}
