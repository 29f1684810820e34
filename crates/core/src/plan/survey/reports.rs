//! The survey, as the plan reports it.

use super::{Fleet, NodeView, Survey};
use crate::report::*;

impl Survey<'_> {
    pub fn cluster_report(&self, cooldown: Option<Cooldown>) -> ClusterReport {
        let cost = self.nodes.iter().fold(0.0, |sum, view| sum + view.price);
        ClusterReport { hold: self.hold.clone(), counts: self.counts, limits: self.ledger.0.clone(), cooldown, cost }
    }

    pub fn group_reports(&self, verdicts: &[NodeVerdict]) -> Vec<GroupReport> {
        let is_unneeded = |node: &&usize| matches!(verdicts[**node], NodeVerdict::Unneeded { .. });
        let report = |fleet: &Fleet<'_>| GroupReport {
            id: fleet.group.id.clone(),
            scaling: fleet.scaling.clone(),
            replicas: fleet.replicas,
            counts: fleet.counts,
            upcoming: fleet.booting + fleet.counts.starting,
            unneeded: fleet.nodes.iter().filter(is_unneeded).count() as u32,
            healthy: fleet.is_healthy(self.config),
            backoff: fleet.backoff.clone(),
            rollout: fleet.rollout,
            template: fleet.template.clone(),
            warnings: fleet.group.warnings.clone(),
        };
        self.fleets.iter().map(report).collect()
    }

    pub fn node_reports(&self, verdicts: Vec<NodeVerdict>) -> Vec<NodeReport> {
        let report = |(view, verdict): (&NodeView<'_>, _)| NodeReport {
            name: view.node.name.clone(),
            group: view.fleet.map(|id| self.fleets[id].group.id.clone()),
            state: view.state,
            utilization: view.utilization,
            price: view.price,
            verdict,
        };
        self.nodes.iter().zip(verdicts).map(report).collect()
    }
}
