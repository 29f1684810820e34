//! Says of each outdated node what it waits for. It runs after all decisions, and changes none.

use super::group_of;
use crate::fit::NodeId;
use crate::plan::disruption::Planner;
use crate::report::*;

impl Planner<'_, '_> {
    pub(in crate::plan::disruption) fn outdated_nodes(&mut self) -> Vec<OutdatedNode> {
        let cluster = self.cluster;
        let is_ours = |disruption: &&crate::memory::Disruption| group_of(cluster, disruption).is_some();
        let replacing: Vec<_> = self.removals.disruptions.iter().filter(is_ours).flat_map(|it| it.node_ids()).collect();
        let mut nodes = Vec::new();
        for outdated in &cluster.outdated {
            let (id, view) = (outdated.node, &cluster.nodes[outdated.node]);
            let Some(node_group) = cluster.node_group_of(id) else { continue };
            let status = match &self.removals.verdicts[id] {
                Some(NodeVerdict::Removing { step }) => RotationStatus::Removing { step: step.clone() },
                Some(NodeVerdict::Unneeded { wait, .. }) if replacing.contains(&id) => {
                    RotationStatus::Replacing { wait: wait.clone() }
                }
                _ if !outdated.is_due => RotationStatus::Off,
                _ => self.status_before_start(id),
            };
            nodes.push(OutdatedNode {
                name: view.node.name.clone(),
                group: node_group.object.id.clone(),
                reason: outdated.reason,
                differences: outdated.differences.clone(),
                status,
            });
        }
        nodes
    }

    fn status_before_start(&mut self, id: NodeId) -> RotationStatus {
        let stop = self.cluster.nodes[id].node_group.and_then(|group| self.stop_of(group));
        (self.removals.rotation_statuses.remove(&id))
            .or_else(|| self.obstacle(id))
            .or_else(|| self.cluster.upgrade.clone().map(|upgrade| RotationStatus::Upgrade { upgrade }))
            .or_else(|| stop.map(|stop| RotationStatus::Stopped { why: stop.why }))
            .unwrap_or(RotationStatus::Queued)
    }

    /// Of the groups that still have nodes to replace.
    pub(in crate::plan::disruption) fn stopped_rotations(&mut self) -> Vec<StoppedRotation> {
        let cluster = self.cluster;
        let due = cluster.outdated.iter().filter(|outdated| outdated.is_due);
        let mut groups: Vec<_> = due.filter_map(|outdated| cluster.nodes[outdated.node].node_group).collect();
        groups.sort_unstable();
        groups.dedup();
        let stopped = |group: usize| {
            let stop = self.stop_of(group)?;
            Some(StoppedRotation {
                group: cluster.node_groups[group].object.id.clone(),
                until: stop.until,
                why: stop.why,
            })
        };
        groups.into_iter().filter_map(stopped).collect()
    }
}
