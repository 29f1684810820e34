//! Whether so many nodes are unready that scaling could make things worse.

use std::collections::BTreeMap;

use super::ClusterState;
use crate::Config;
use crate::model::{Str, keys};
use crate::report::{Hold, NodeCounts, NodeState};

/// The share of unready nodes at which Kubernetes' node controller takes a zone for unhealthy.
const ZONE_THRESHOLD: f64 = 0.55;

/// `failed` of the unready nodes have a Failed Machine. They are known to be gone, and say nothing of the others.
pub(super) fn is_healthy(counts: &NodeCounts, failed: u32, config: &Config) -> bool {
    is_within_limits(counts.unready - failed, counts.registered() - failed, config)
}

fn is_within_limits(unready: u32, total: u32, config: &Config) -> bool {
    unready <= config.health.tolerated_unready
        || f64::from(unready) <= config.health.max_unready_percentage / 100.0 * f64::from(total)
}

impl ClusterState<'_> {
    /// The zones in which most nodes have stopped reporting ready.
    pub(super) fn zones_down(&self) -> Vec<Str> {
        let mut zones = BTreeMap::<&Str, (u32, u32)>::new();
        for view in self.nodes.iter().filter(|_| self.counts.unready > 1) {
            if let Some(zone) = view.node.label(keys::ZONE) {
                let (unready, total) = zones.entry(zone).or_default();
                *unready += u32::from(view.state == NodeState::Unready && !view.node.conditions_ready);
                *total += 1;
            }
        }
        zones.retain(|_, (unready, total)| *unready > 1 && f64::from(*unready) >= ZONE_THRESHOLD * f64::from(*total));
        zones.into_keys().cloned().collect()
    }

    pub(super) fn health_hold(&self, zones_down: Vec<Str>) -> Option<Hold> {
        let (counts, config) = (&self.counts, self.config);
        if !config.scale_up.from_empty_cluster && self.nodes.iter().all(|view| view.state != NodeState::Ready) {
            return Some(if self.nodes.is_empty() { Hold::NoNodes } else { Hold::NoReadyNodes });
        }
        let paused = config.policy.pause.then_some(Hold::Paused);
        if is_healthy(counts, self.node_groups.iter().map(|node_group| node_group.failed_nodes).sum(), config) {
            return paused;
        }
        let is_elsewhere = |zone: Option<&Str>| zone.is_none_or(|zone| !zones_down.contains(zone));
        let rest: Vec<_> = self.nodes.iter().filter(|view| is_elsewhere(view.node.label(keys::ZONE))).collect();
        let count = |state| rest.iter().filter(|view| view.state == state).count() as u32;
        let (unready, total) = (counts.unready, counts.registered());
        if count(NodeState::Ready) > 0 && is_within_limits(count(NodeState::Unready), rest.len() as u32, config) {
            return paused.or(Some(Hold::ZonesDown { zones: zones_down, unready, total }));
        }
        Some(Hold::Unhealthy { unready, total })
    }

    /// What keeps every group from growing.
    pub fn growth_hold(&self) -> Option<&Hold> {
        self.hold.as_ref().filter(|hold| hold.stops_growth())
    }
}
