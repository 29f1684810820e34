//! How many removals may be under way, and when one may start: timers, delays, windows and limits.

use std::time::Duration;

use super::Planner;
use super::methods::Method;
use crate::Time;
use crate::action::RemovalReason;
use crate::fit::NodeId;
use crate::memory::{Delays, Disruption};
use crate::plan::cluster_state::ClusterState;
use crate::plan::up::NewNodes;
use crate::policy::Window;
use crate::report::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub(super) struct Budget {
    /// The nodes that are being removed, and those of them that had pods to evict.
    removals: u32,
    drains: u32,
    /// The cluster-wide delay that runs.
    pub cooldown: Option<Cooldown>,
}

impl Budget {
    pub fn count_running(&mut self, cluster: &ClusterState<'_>, disruptions: &[Disruption]) {
        let nodes = disruptions.iter().filter(|disruption| disruption.is_removing()).flat_map(|d| &d.nodes);
        for node in nodes.filter(|node| cluster.nodes[node.id].state != NodeState::Deleting) {
            self.count(node.was_empty);
        }
    }

    fn count(&mut self, is_empty: bool) {
        self.removals += 1;
        self.drains += u32::from(!is_empty);
    }

    pub fn is_removing(&self) -> bool {
        self.removals > 0
    }

    pub fn is_draining(&self) -> bool {
        self.drains > 0
    }
}

impl Planner<'_, '_> {
    /// Finds the cluster-wide delay that runs. Nodes that this pass orders start the delay after a scale-up.
    pub(super) fn read_delays(&mut self, new_nodes: &NewNodes) {
        let (cluster, now) = (self.cluster, self.builder.now);
        self.builder.memory.drains.retain(|(at, _)| now.since(*at) < HOUR);
        let mut delays = self.builder.memory.delays;
        let is_growing =
            cluster.node_groups.iter().any(|group| group.ordering && group.replicas > group.object.replicas);
        if is_growing || new_nodes.total > 0 {
            delays.added = Some(now);
        }
        let cooldown = self.last_delay(delays).filter(|_| !cluster.config.scale_down.delays_per_group);
        self.removals.budget.cooldown = cooldown.filter(|cooldown| !self.builder.reached(cooldown.until));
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

    /// What a node that has been proposed since `since` still waits for: its timer, a delay, or its group.
    pub(super) fn wait_for_time(&mut self, id: NodeId, method: &dyn Method, since: Time) -> Option<Wait> {
        let (config, node_group) = (self.cluster.config, self.cluster.node_group_of(id)?);
        // As in stock, a group's own delay holds its nodes' timers back too.
        let delays = self.builder.group(&node_group.object.id).delays;
        let own_delay = self.last_delay(delays).filter(|_| config.scale_down.delays_per_group);
        let until = own_delay.map_or(since, |delay| delay.until.max(since)) + method.timer(node_group.object, config);
        if !self.builder.reached(until) {
            return Some(Wait::Timer { until });
        }
        self.removals.budget.cooldown.map(|cooldown| Wait::Cooldown { cooldown }).or_else(|| self.unsettled_group(id))
    }

    pub(super) fn unsettled_group(&mut self, id: NodeId) -> Option<Wait> {
        let node_group = self.cluster.node_group_of(id)?;
        let is_settling = !node_group.is_settled() || self.builder.group(&node_group.object.id).order.is_some();
        is_settling.then_some(Wait::Settling)
    }

    /// What keeps one more node from being removed, for the number of removals under way.
    pub(super) fn wait_for_turn(&self, is_empty: bool) -> Option<Wait> {
        let (config, running) = (self.cluster.config, &self.removals.budget);
        let most_drains =
            config.scale_down.max_parallel_drains.min(config.policy.disruption.max_nodes.unwrap_or(u32::MAX));
        let is_full = running.removals >= config.scale_down.max_parallel_removals;
        (is_full || (!is_empty && running.drains >= most_drains)).then_some(Wait::Turn)
    }

    /// What the policy has against evicting so many pods, after `lead_time` for replacements to boot.
    pub(super) fn wait_for_policy(&mut self, evictions: u32, lead_time: Duration) -> Option<Wait> {
        if let Some(wait) = self.closed_window(lead_time) {
            return Some(wait);
        }
        let drains = &self.builder.memory.drains;
        let evicted: u32 = drains.iter().map(|(_, pods)| pods).sum();
        let per_hour = self.cluster.config.policy.disruption.evictions_per_hour?;
        if evicted + evictions <= per_hour {
            return None;
        }
        if let Some(&(oldest, _)) = drains.first() {
            self.builder.reached(oldest + HOUR);
        }
        Some(Wait::EvictionBudget { per_hour })
    }

    /// `None` if a disruption window is open, and one will be after `lead_time`. The first half of a window always
    /// counts, or a short one would never allow a replacement.
    pub(super) fn closed_window(&mut self, lead_time: Duration) -> Option<Wait> {
        let (windows, now) = (&self.cluster.config.policy.disruption.windows, self.builder.now);
        let is_open_at = |at: Time| windows.iter().any(|window| window.next(at).is_some_and(|(opens, _)| opens <= at));
        let has_time = |window: &Window| {
            window.next(now).is_some_and(|(opens, closes)| is_open_at(now + lead_time.min(closes.since(opens) / 2)))
        };
        if windows.is_empty() || windows.iter().any(|window| self.builder.is_open(window) && has_time(window)) {
            return None;
        }
        let next_opening = |window: &Window| {
            let (opens, closes) = window.next(now)?;
            if now < opens { Some(opens) } else { Some(window.next(closes)?.0) }
        };
        Some(Wait::Window { opens: windows.iter().filter_map(next_opening).min() })
    }

    /// Counts a node whose removal starts now against the limits, and starts the delay after a removal.
    pub(super) fn spend_budget(&mut self, id: NodeId, evictions: usize, reason: RemovalReason) {
        let now = self.builder.now;
        self.removals.budget.count(evictions == 0);
        self.builder.memory.drains.extend((evictions > 0).then_some((now, evictions as u32)));
        // A rollout would otherwise keep scale-down off for as long as it lasts.
        if reason.is_rotation() {
            return;
        }
        self.builder.memory.delays.deleted = Some(now);
        if let Some(node_group) = self.cluster.node_group_of(id) {
            self.builder.group(&node_group.object.id).delays.deleted = Some(now);
        }
    }
}
