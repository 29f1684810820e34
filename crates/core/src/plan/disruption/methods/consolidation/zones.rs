//! Keeps a move from drawing the cluster into its cheapest zone.

use std::collections::BTreeMap;

use super::Move;
use crate::model::{Node, Str, keys};
use crate::plan::cluster_state::ClusterState;
use crate::policy::weight;
use crate::report::NodeVerdict;

/// The capacity of the autoscaled nodes that stay, at the default prices.
#[derive(Clone, Default)]
pub(super) struct Zones<'a> {
    capacity: BTreeMap<&'a Str, f64>,
    largest_node: f64,
}

impl<'a> Zones<'a> {
    pub fn of(cluster: &'a ClusterState<'a>, verdicts: &[Option<NodeVerdict>]) -> Self {
        let mut zones = Zones::default();
        for node_group in cluster.node_groups.iter().filter(|node_group| node_group.bounds().is_some()) {
            if let Some(template) = &node_group.template {
                zones.add(&template.node, 0.0);
            }
            for &id in &node_group.nodes {
                if matches!(verdicts[id], None | Some(NodeVerdict::Stays { .. })) {
                    zones.add(cluster.nodes[id].node, 1.0);
                }
            }
        }
        zones
    }

    /// Whether the gap between the zones stays as it is, or within one node.
    pub fn allow(&self, cluster: &'a ClusterState<'a>, proposed: &Move) -> bool {
        let mut after = self.clone();
        for &id in &proposed.remove {
            after.add(cluster.nodes[id].node, -1.0);
        }
        for template in proposed.add.iter().filter_map(|&id| cluster.node_groups[id].template.as_ref()) {
            after.add(&template.node, 1.0);
        }
        after.skew() <= self.skew().max(self.largest_node * 1.05)
    }

    fn add(&mut self, node: &'a Node, times: f64) {
        let capacity = weight(&node.capacity) * times;
        if let Some(zone) = node.label(keys::ZONE) {
            *self.capacity.entry(zone).or_default() += capacity;
        }
        self.largest_node = self.largest_node.max(capacity);
    }

    fn skew(&self) -> f64 {
        let least = self.capacity.values().copied().fold(f64::MAX, f64::min);
        let most = self.capacity.values().copied().fold(0.0, f64::max);
        (most - least).max(0.0)
    }
}
