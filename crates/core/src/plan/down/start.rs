//! Timers, delays and turns: when an unneeded node's removal begins.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Sweep;
use super::candidates::Unneeded;
use super::pins::must_move;
use super::removal::Running;
use crate::Time;
use crate::action::{Action, Cause};
use crate::fit::SlotId;
use crate::memory::{Delays, Removal};
use crate::model::{Node, keys};
use crate::report::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

impl<'a> Sweep<'_, 'a> {
    /// The cluster-wide delay that runs, if any.
    pub fn cooldown(&mut self) -> Option<Cooldown> {
        let (survey, now) = (self.survey, self.desk.now);
        self.desk.memory.drains.retain(|(at, _)| now.since(*at) < HOUR);
        let mut delays = self.desk.memory.delays;
        let is_growing = survey.fleets.iter().any(|fleet| fleet.ordering && fleet.replicas > fleet.group.replicas);
        if is_growing || self.bought.basket.total > 0 {
            delays.added = Some(now);
        }
        let cooldown = self.last_delay(delays).filter(|_| !survey.config.scale_down.delays_per_group);
        cooldown.filter(|cooldown| !self.desk.reached(cooldown.until))
    }

    pub fn start_removals(&mut self, unneeded: Vec<Unneeded<'a>>, cooldown: Option<Cooldown>, mut running: Running) {
        let (survey, now) = (self.survey, self.desk.now);
        let mut timers = BTreeMap::new();
        for candidate in unneeded {
            let node = survey.nodes[candidate.slot].node;
            let since = self.desk.memory.unneeded.get(&node.uid).copied().or(self.soft_tainted_at(node));
            let since = since.unwrap_or(now).min(now);
            timers.insert(node.uid.clone(), since);
            let wait = self
                .wait(&candidate, since, cooldown, &running)
                .or_else(|| (!self.begin(&candidate, &mut running)).then_some(Wait::Turn));
            let removing = NodeVerdict::Removing { step: RemovalStep::Tainting };
            self.verdicts[candidate.slot] = Some(wait.map_or(removing, |wait| NodeVerdict::Unneeded { since, wait }));
        }
        // A relist says nothing about whether a node was needed meanwhile, and is soon over.
        if survey.snapshot.unsynced().next().is_none() {
            let removals = &self.desk.memory.removals;
            timers.extend(
                self.desk
                    .memory
                    .unneeded
                    .iter()
                    .filter(|(uid, _)| removals.contains_key(*uid))
                    .map(|(uid, at)| (uid.clone(), *at)),
            );
            self.desk.memory.unneeded = timers;
        }
    }

    /// The delay that ends last.
    fn last_delay(&self, delays: Delays) -> Option<Cooldown> {
        let rules = &self.survey.config.scale_down;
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
        (self.desk.now.since(at) < self.survey.config.scale_down.soft_taint_ttl).then_some(at)
    }

    fn wait(
        &mut self,
        candidate: &Unneeded<'a>,
        since: Time,
        cooldown: Option<Cooldown>,
        running: &Running,
    ) -> Option<Wait> {
        if let Some(wait) = self.wait_for_time(candidate.slot, since, cooldown) {
            return Some(wait);
        }
        if let Some(pod) = candidate.holders.iter().find(|pod| pod.deletion.is_none() && !must_move(pod)) {
            return Some(Wait::Completion { pod: pod.key.clone() });
        }
        // Its pods might land on a node that consolidation drains next.
        let yields = candidate.cause == Cause::Underutilized && self.desk.memory.consolidation.proposal.is_some();
        if yields || running.removals >= self.survey.config.scale_down.max_parallel_removals {
            return Some(Wait::Turn);
        }
        if candidate.holders.is_empty() { None } else { self.wait_to_disrupt(candidate.holders.len() as u32, running) }
    }

    pub fn wait_for_time(&mut self, slot: SlotId, since: Time, cooldown: Option<Cooldown>) -> Option<Wait> {
        let (rules, fleet) = (&self.survey.config.scale_down, self.survey.fleet_of(slot)?);
        let length = match self.survey.nodes[slot].state {
            NodeState::Unready => fleet.group.options.unready_time.unwrap_or(rules.unready_time),
            _ => fleet.group.options.unneeded_time.unwrap_or(rules.unneeded_time),
        };
        // As in stock, a group's own delay holds its nodes' timers back too.
        let delays = self.desk.group(&fleet.group.id).delays;
        let own_delay = self.last_delay(delays).filter(|_| rules.delays_per_group);
        let until = own_delay.map_or(since, |delay| delay.until.max(since)) + length;
        if !self.desk.reached(until) {
            return Some(Wait::Timer { until });
        }
        let is_settling = !fleet.is_settled() || self.desk.group(&fleet.group.id).order.is_some();
        cooldown.map(|cooldown| Wait::Cooldown { cooldown }).or(is_settling.then_some(Wait::Settling))
    }

    pub fn wait_to_disrupt(&mut self, pods: u32, running: &Running) -> Option<Wait> {
        let (config, now) = (self.survey.config, self.desk.now);
        let policy = &config.policy.disruption;
        if !policy.windows.is_empty() && !policy.windows.iter().any(|window| self.desk.is_open(window)) {
            let opens = policy.windows.iter().filter_map(|window| window.next(now)).map(|(opens, _)| opens).min();
            return Some(Wait::Window { opens });
        }
        let drains = &self.desk.memory.drains;
        let (evicted, oldest) = (drains.iter().map(|(_, pods)| pods).sum::<u32>(), drains.first().map(|(at, _)| *at));
        if let Some(per_hour) = policy.evictions_per_hour.filter(|per_hour| evicted + pods > *per_hour) {
            oldest.into_iter().for_each(|at| _ = self.desk.reached(at + HOUR));
            return Some(Wait::EvictionBudget { per_hour });
        }
        let most = config.scale_down.max_parallel_drains.min(policy.max_nodes.unwrap_or(u32::MAX));
        (running.drains >= most).then_some(Wait::Turn)
    }

    pub fn begin(&mut self, Unneeded { slot, cause, holders }: &Unneeded<'a>, running: &mut Running) -> bool {
        let (view, now) = (&self.survey.nodes[*slot], self.desk.now);
        let (node, cordon) = (view.node.into(), self.survey.config.drain.cordon);
        let pods = holders.iter().map(|pod| (&***pod).into()).collect();
        if !self.desk.issue(Action::Taint { node, cordon, cause: *cause, utilization: view.utilization, pods }) {
            return false;
        }
        let memory = &mut self.desk.memory;
        let removal = Removal { unseen: true, ..Removal::new(*cause, holders.is_empty(), now) };
        memory.removals.insert(view.node.uid.clone(), removal);
        memory.delays.deleted = Some(now);
        memory.drains.extend((!holders.is_empty()).then_some((now, holders.len() as u32)));
        if let Some(fleet) = self.survey.fleet_of(*slot) {
            self.desk.group(&fleet.group.id).delays.deleted = Some(now);
        }
        running.count(holders.is_empty());
        true
    }

    /// Lifting comes first, and is not rationed where soft taints are off.
    pub fn soft_taint(&mut self) {
        let most = self.survey.config.scale_down.max_soft_taints as usize;
        if self.survey.snapshot.unsynced().next().is_some() {
            return;
        }
        let mut changes = Vec::new();
        for (view, verdict) in self.survey.nodes.iter().zip(&self.verdicts) {
            let on = most > 0 && matches!(verdict, Some(NodeVerdict::Unneeded { .. }));
            let leaving = matches!(verdict, Some(NodeVerdict::Removing { .. }));
            if !leaving && on != view.has_candidate_taint {
                changes.push((on, view.node));
            }
        }
        changes.sort_by_key(|(on, _)| *on);
        let issued = changes
            .into_iter()
            .filter(|(on, node)| self.desk.issue(Action::SoftTaint { node: (*node).into(), on: *on }));
        issued.take(if most == 0 { usize::MAX } else { most }).for_each(drop);
    }
}
