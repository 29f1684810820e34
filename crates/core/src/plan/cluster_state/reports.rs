//! The cluster state, as the plan reports it.

use super::{ClusterState, NodeGroup, NodeView};
use crate::report::*;

impl ClusterState<'_> {
    pub fn cluster_report(&self, cooldown: Option<Cooldown>) -> ClusterReport {
        let cost = self.nodes.iter().fold(0.0, |sum, view| sum + view.price);
        let estimated_cost = self.nodes.iter().filter(|view| view.is_estimate).fold(0.0, |sum, view| sum + view.price);
        let limits = self.totals.0.clone();
        ClusterReport { hold: self.hold.clone(), counts: self.counts, limits, cooldown, cost, estimated_cost }
    }

    pub fn group_reports(&self, verdicts: &[NodeVerdict]) -> Vec<GroupReport> {
        let is_unneeded = |node: &&usize| matches!(verdicts[**node], NodeVerdict::Unneeded { .. });
        let report = |node_group: &NodeGroup<'_>| GroupReport {
            id: node_group.object.id.clone(),
            scaling: node_group.scaling.clone(),
            replicas: node_group.replicas,
            counts: node_group.counts,
            upcoming: node_group.booting + node_group.counts.starting,
            unneeded: node_group.nodes.iter().filter(is_unneeded).count() as u32,
            healthy: node_group.is_healthy(self.config),
            backoff: node_group.backoff.clone(),
            rollout: node_group.rollout,
            template: node_group.template.clone(),
            warnings: node_group.object.warnings.clone(),
            derived: (node_group.object.derivation.as_ref().zip(node_group.derived))
                .map(|(derivation, state)| DerivedGroup { source: derivation.source.clone(), state }),
        };
        let mut reports: Vec<_> = self.node_groups.iter().map(report).collect();
        if !self.config.policy.derived_groups.is_empty() {
            reports.sort_by(|a, b| a.id.cmp(&b.id));
        }
        reports
    }

    pub fn node_reports(&self, verdicts: Vec<NodeVerdict>) -> Vec<NodeReport> {
        let report = |(view, verdict): (&NodeView<'_>, _)| NodeReport {
            name: view.node.name.clone(),
            group: view.node_group.map(|id| self.node_groups[id].object.id.clone()),
            state: view.state,
            is_terminating: view.is_terminating,
            utilization: view.utilization,
            price: view.price,
            is_estimate: view.is_estimate,
            deletion_cost: view.deletion_cost,
            verdict,
        };
        self.nodes.iter().zip(verdicts).map(report).collect()
    }
}
