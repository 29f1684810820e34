//! Which of a group's machines will still deliver a node, and which have failed to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Fleet, Member, NodeView};
use crate::action::{Cause, Departure};
use crate::model::*;
use crate::plan::desk::Desk;
use crate::report::{Failure, NodeState};
use crate::{Config, Time};

/// A single refusal by the cloud may be a hiccup, so the provider gets to ask again.
const STOCK_GRACE: Duration = Duration::from_secs(30);
/// An error of the cloud's own gets longer to pass.
const ERROR_GRACE: Duration = Duration::from_secs(5 * 60);
/// A node whose readiness last changed this soon after it registered has never been ready.
const FIRST_REPORT: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Tally {
    /// Failed scale-ups, with the machine's uid and the moment.
    failures: Vec<(Str, Time, Failure)>,
    lost: BTreeMap<Str, Time>,
}

impl Fleet<'_> {
    /// While `blind`, absences prove nothing, so no failure is counted.
    pub(super) fn judge_arrivals(&mut self, nodes: &[NodeView<'_>], config: &Config, desk: &mut Desk, blind: bool) {
        let mut tally = Tally::default();
        for index in 0..self.members.len() {
            let member = self.members[index];
            match member.node {
                Some(node) => self.judge_joined(member.machine, &nodes[node], config, desk, &mut tally),
                None => self.judge_nodeless(member, config, desk, &mut tally),
            }
        }
        self.judge_missing(config, desk, &mut tally);
        self.withdrawing |= self.has_surplus() && !self.rollout;
        self.counts.unregistered = self.booting;
        self.booting = self.booting.saturating_sub((self.members.len() as u32).saturating_sub(self.replicas));
        if self.group.scaling == Scaling::Paused {
            self.booting = 0;
        }
        if !blind && self.bounds().is_some() {
            self.count_failures(tally, config, desk);
        }
        let backoff = desk.group(&self.group.id).backoff.as_ref().map(|backoff| backoff.state.clone());
        self.backoff = backoff.filter(|backoff| !desk.reached(backoff.until));
    }

    fn judge_joined(
        &mut self,
        machine: &Machine,
        view: &NodeView<'_>,
        config: &Config,
        desk: &mut Desk,
        tally: &mut Tally,
    ) {
        let node = view.node;
        if let Some(trouble) = machine.trouble.as_ref().filter(|trouble| trouble.kind == TroubleKind::Failed) {
            let (cutoff, now) = (config.pods.priority_cutoff, desk.now);
            if desk.reached(trouble.since + self.provision_time(config))
                && !node.scale_down_disabled
                && !view.load.pods.iter().any(|pod| pod.holds_node(cutoff, now))
            {
                self.give_up(machine, Some(node), Cause::Failed);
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
        desk: &mut Desk,
        tally: &mut Tally,
    ) {
        let (uid, after) = (machine.uid.clone(), self.provision_time(config));
        let trouble = machine.trouble.as_ref().map(|trouble| (trouble.kind, trouble.since, trouble.message.clone()));
        self.unborn += u32::from(!matches!(trouble, Some((TroubleKind::Failed, ..))));
        let refused_at = trouble.as_ref().and_then(|(kind, since, _)| match kind {
            TroubleKind::NoInstance => Some(*since + STOCK_GRACE),
            TroubleKind::Transient => Some((*since + ERROR_GRACE).min(machine.created + after)),
            TroubleKind::Throttled => Some(machine.created + after),
            TroubleKind::Failed | TroubleKind::Erring => None,
        });
        match trouble {
            Some((TroubleKind::Failed, since, message)) => {
                self.give_up(machine, None, Cause::Failed);
                if machine.node.is_none() {
                    tally.failures.push((uid, since, Failure::MachineFailed { message }));
                }
            }
            Some((_, _, message)) if let Some(at) = refused_at.filter(|at| desk.reached(*at)) => {
                self.give_up(machine, None, Cause::Failed);
                tally.failures.push((uid, at, Failure::NoInstance { message }));
            }
            _ if !desk.reached(machine.created + after) => self.booting += 1,
            // Its node was deleted under it, and the kubelet may register again.
            _ if machine.node.is_some() => {
                let since = desk.group(&self.group.id).lost.get(&uid).copied().unwrap_or(desk.now);
                tally.lost.insert(uid, since);
                if desk.reached(since + after) {
                    self.give_up(machine, None, Cause::Unregistered);
                }
            }
            _ => {
                self.give_up(machine, None, Cause::Unregistered);
                tally.failures.push((uid, machine.created + after, Failure::TimedOut { after }));
            }
        }
    }

    fn give_up(&mut self, machine: &Machine, node: Option<&Node>, cause: Cause) {
        self.counts.long_unregistered += u32::from(cause == Cause::Unregistered);
        if !machine.paused {
            let node = node.map(Into::into);
            self.failed.push(Departure { machine: machine.id.clone(), uid: machine.uid.clone(), node, cause });
        }
    }

    /// Replicas without a machine. A pool may keep no machines at all, and then its nodes tell.
    fn judge_missing(&mut self, config: &Config, desk: &mut Desk, tally: &mut Tally) {
        let is_pool = self.group.id.kind == Kind::CapiMachinePool;
        let made = if is_pool { self.members.len().max(self.nodes.len()) } else { self.members.len() };
        let missing = if self.scaling == Scaling::Paused { 0 } else { self.replicas.saturating_sub(made as u32) };
        let held_back = if is_pool { 0 } else { missing.min(self.lingering) };
        let (now, after, memory) = (desk.now, self.provision_time(config), desk.group(&self.group.id));
        let short = steady_since(&mut memory.short, (missing > 0).then_some((self.replicas, held_back)), now);
        let held = steady_since(&mut memory.held, (held_back > 0).then_some(self.replicas - held_back), now);
        let Some(since) = short else { return };
        self.unborn += missing;
        if desk.reached(since + after) {
            self.never_created = missing.min(self.replicas.saturating_sub(self.group.provider_ids.len() as u32));
            let failure = (self.group.uid.clone(), since + after, Failure::TimedOut { after });
            tally.failures.extend((missing > held_back).then_some(failure));
        } else if held.is_some_and(|since| desk.reached(since + after / 2)) {
            // The deletion may be stuck, or its drain waiting for the very room that it holds back.
            self.booting += missing - held_back;
        } else {
            self.booting += missing;
        }
    }

    fn count_failures(&self, Tally { failures, lost }: Tally, config: &Config, desk: &mut Desk) {
        let now = desk.now;
        let memory = desk.group(&self.group.id);
        memory.lost = lost;
        let current: BTreeSet<Str> = failures.iter().map(|(uid, ..)| uid.clone()).collect();
        let counted = std::mem::replace(&mut memory.failed, current);
        // An old failure says nothing about the cloud today. One that follows our order only looks old: our clock is ahead.
        let follows_order = |uid: &Str| memory.grown.is_some() && self.failed.iter().any(|gone| gone.uid == *uid);
        let is_recent = |uid: &Str, at: Time| now.since(at) < config.backoff.max || follows_order(uid);
        let mut fresh = failures.into_iter().filter(|(uid, at, _)| !counted.contains(uid) && is_recent(uid, *at));
        if let Some((.., failure)) = fresh.next() {
            self.suffer(failure, 1 + fresh.count() as u32, config, desk);
        }
    }
}

/// Since when `value` has been what it is, if it is anything.
fn steady_since<T: Copy + PartialEq>(last: &mut Option<(T, Time)>, value: Option<T>, now: Time) -> Option<Time> {
    *last = value.map(|value| last.filter(|(before, _)| *before == value).unwrap_or((value, now)));
    last.map(|(_, since)| since)
}
