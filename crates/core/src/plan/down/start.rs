//! Timers, delays and turns: when an unneeded node's removal begins.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Sweep;
use super::candidates::Unneeded;
use super::pins::must_move;
use super::removal::Running;
use crate::Time;
use crate::action::{Action, RemovalReason};
use crate::fit::NodeId;
use crate::memory::{Delays, Removal};
use crate::model::{Node, keys};
use crate::report::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

impl<'a> Sweep<'_, 'a> {
    /// The cluster-wide delay that runs, if any.
    pub fn cooldown(&mut self) -> Option<Cooldown> {
        let (cluster, now) = (self.cluster, self.builder.now);
        self.builder.memory.drains.retain(|(at, _)| now.since(*at) < HOUR);
        let mut delays = self.builder.memory.delays;
        let is_growing = cluster
            .node_groups
            .iter()
            .any(|node_group| node_group.ordering && node_group.replicas > node_group.object.replicas);
        if is_growing || self.bought.new_nodes.total > 0 {
            delays.added = Some(now);
        }
        let cooldown = self.last_delay(delays).filter(|_| !cluster.config.scale_down.delays_per_group);
        cooldown.filter(|cooldown| !self.builder.reached(cooldown.until))
    }

    pub fn start_removals(&mut self, unneeded: Vec<Unneeded<'a>>, cooldown: Option<Cooldown>, mut running: Running) {
        let (cluster, now) = (self.cluster, self.builder.now);
        let mut timers = BTreeMap::new();
        for candidate in unneeded {
            let node = cluster.nodes[candidate.node_id].node;
            let since = self.builder.memory.unneeded.get(&node.uid).copied().or(self.soft_tainted_at(node));
            let since = since.unwrap_or(now).min(now);
            timers.insert(node.uid.clone(), since);
            let wait = self
                .wait(&candidate, since, cooldown, &running)
                .or_else(|| (!self.begin(&candidate, &mut running)).then_some(Wait::Turn));
            let removing = NodeVerdict::Removing { step: RemovalStep::Tainting };
            self.verdicts[candidate.node_id] =
                Some(wait.map_or(removing, |wait| NodeVerdict::Unneeded { since, wait }));
        }
        // A relist says nothing about whether a node was needed meanwhile, and is soon over.
        if cluster.snapshot.unsynced().next().is_none() {
            let removals = &self.builder.memory.removals;
            timers.extend(
                self.builder
                    .memory
                    .unneeded
                    .iter()
                    .filter(|(uid, _)| removals.contains_key(*uid))
                    .map(|(uid, at)| (uid.clone(), *at)),
            );
            self.builder.memory.unneeded = timers;
        }
    }

    /// The delay that ends last.
    fn last_delay(&self, delays: Delays) -> Option<Cooldown> {
        let rules = &self.cluster.config.scale_down;
        let all = [
            (CooldownCause::Add, delays.added, rules.delay_after_add),
            (CooldownCause::Delete, delays.deleted, rules.delay_after_delete),
            (CooldownCause::Failure, delays.failed, rules.delay_after_failure),
        ];
        let started = all.into_iter().filter_map(|(after, at, length)| Some(Cooldown { after, until: at? + length }));
        started.max_by_key(|cooldown| cooldown.until)
    }

    fn soft_tainted_at(&self, node: &Node) -> Option<Time> {
        let at = Time(node.taint(keys::CANDIDATE_TAINT)?.value.parse::<i64>().ok()?.checked_mul(1000)?);
        (self.builder.now.since(at) < self.cluster.config.scale_down.soft_taint_ttl).then_some(at)
    }

    fn wait(
        &mut self,
        candidate: &Unneeded<'a>,
        since: Time,
        cooldown: Option<Cooldown>,
        running: &Running,
    ) -> Option<Wait> {
        if let Some(wait) = self.wait_for_time(candidate.node_id, since, cooldown) {
            return Some(wait);
        }
        if let Some(pod) = candidate.holders.iter().find(|pod| pod.deletion.is_none() && !must_move(pod)) {
            return Some(Wait::Completion { pod: pod.key.clone() });
        }
        // Its pods might land on a node that consolidation drains next.
        let yields =
            candidate.cause == RemovalReason::Underutilized && self.builder.memory.consolidation.proposal.is_some();
        if yields || running.removals >= self.cluster.config.scale_down.max_parallel_removals {
            return Some(Wait::Turn);
        }
        if candidate.holders.is_empty() { None } else { self.wait_to_disrupt(candidate.holders.len() as u32, running) }
    }

    pub fn wait_for_time(&mut self, node_id: NodeId, since: Time, cooldown: Option<Cooldown>) -> Option<Wait> {
        let (rules, node_group) = (&self.cluster.config.scale_down, self.cluster.node_group_of(node_id)?);
        let length = match self.cluster.nodes[node_id].state {
            NodeState::Unready => node_group.object.options.unready_time.unwrap_or(rules.unready_time),
            _ => node_group.object.options.unneeded_time.unwrap_or(rules.unneeded_time),
        };
        // As in stock, a group's own delay holds its nodes' timers back too.
        let delays = self.builder.group(&node_group.object.id).delays;
        let own_delay = self.last_delay(delays).filter(|_| rules.delays_per_group);
        let until = own_delay.map_or(since, |delay| delay.until.max(since)) + length;
        if !self.builder.reached(until) {
            return Some(Wait::Timer { until });
        }
        let is_settling = !node_group.is_settled() || self.builder.group(&node_group.object.id).order.is_some();
        cooldown.map(|cooldown| Wait::Cooldown { cooldown }).or(is_settling.then_some(Wait::Settling))
    }

    pub fn wait_to_disrupt(&mut self, pods: u32, running: &Running) -> Option<Wait> {
        let (config, now) = (self.cluster.config, self.builder.now);
        let policy = &config.policy.disruption;
        if !policy.windows.is_empty() && !policy.windows.iter().any(|window| self.builder.is_open(window)) {
            let opens = policy.windows.iter().filter_map(|window| window.next(now)).map(|(opens, _)| opens).min();
            return Some(Wait::Window { opens });
        }
        let drains = &self.builder.memory.drains;
        let (evicted, oldest) = (drains.iter().map(|(_, pods)| pods).sum::<u32>(), drains.first().map(|(at, _)| *at));
        if let Some(per_hour) = policy.evictions_per_hour.filter(|per_hour| evicted + pods > *per_hour) {
            oldest.into_iter().for_each(|at| _ = self.builder.reached(at + HOUR));
            return Some(Wait::EvictionBudget { per_hour });
        }
        let most = config.scale_down.max_parallel_drains.min(policy.max_nodes.unwrap_or(u32::MAX));
        (running.drains >= most).then_some(Wait::Turn)
    }

    pub fn begin(&mut self, Unneeded { node_id, cause, holders }: &Unneeded<'a>, running: &mut Running) -> bool {
        let (view, now) = (&self.cluster.nodes[*node_id], self.builder.now);
        let (node, cordon) = (view.node.into(), self.cluster.config.drain.cordon);
        let pods = holders.iter().map(|pod| (&***pod).into()).collect();
        if !self.builder.issue(Action::Taint { node, cordon, cause: *cause, utilization: view.utilization, pods }) {
            return false;
        }
        let memory = &mut self.builder.memory;
        let removal = Removal { unseen: true, ..Removal::new(*cause, holders.is_empty(), now) };
        memory.removals.insert(view.node.uid.clone(), removal);
        memory.delays.deleted = Some(now);
        memory.drains.extend((!holders.is_empty()).then_some((now, holders.len() as u32)));
        if let Some(node_group) = self.cluster.node_group_of(*node_id) {
            self.builder.group(&node_group.object.id).delays.deleted = Some(now);
        }
        running.count(holders.is_empty());
        true
    }

    /// Lifting comes first, and is not rationed where soft taints are off.
    pub fn soft_taint(&mut self) {
        let most = self.cluster.config.scale_down.max_soft_taints as usize;
        if self.cluster.snapshot.unsynced().next().is_some() {
            return;
        }
        let mut changes = Vec::new();
        for (view, verdict) in self.cluster.nodes.iter().zip(&self.verdicts) {
            let on = most > 0 && matches!(verdict, Some(NodeVerdict::Unneeded { .. }));
            let leaving = matches!(verdict, Some(NodeVerdict::Removing { .. }));
            if !leaving && on != view.has_candidate_taint {
                changes.push((on, view.node));
            }
        }
        changes.sort_by_key(|(on, _)| *on);
        let issued = changes
            .into_iter()
            .filter(|(on, node)| self.builder.issue(Action::SoftTaint { node: (*node).into(), on: *on }));
        issued.take(if most == 0 { usize::MAX } else { most }).for_each(drop);
    }
}
