//! Which nodes are worth a trial, and which of them prove unneeded.

use std::sync::Arc;

use super::Sweep;
use super::pins::Budgets;
use crate::action::RemovalReason;
use crate::fit::NodeId;
use crate::model::Pod;
use crate::report::{Blocker, NodeState, NodeVerdict, Wait};

pub(super) struct Unneeded<'a> {
    pub node_id: NodeId,
    pub cause: RemovalReason,
    pub holders: Vec<&'a Arc<Pod>>,
}

impl<'a> Sweep<'_, 'a> {
    /// In the order of trial. Nodes whose timer runs come first, so that a newcomer does not take their pods' room.
    pub fn find_candidates(&mut self) -> Vec<NodeId> {
        let cluster = self.cluster;
        let mut candidates = Vec::new();
        for node_id in 0..cluster.nodes.len() {
            if self.verdicts[node_id].is_some() {
                continue;
            }
            let blocker = self.standing_blockers(node_id).next().or_else(|| self.passing_blockers(node_id).next());
            match blocker.or_else(|| self.over_threshold(node_id)) {
                Some(blocker) => self.keep(node_id, blocker),
                None => candidates.push(node_id),
            }
        }
        // Among equals, each group's surplus is spread evenly, the largest group giving first.
        let mut given = vec![0; cluster.node_groups.len()];
        let rank = |node_id: NodeId| {
            let view = &cluster.nodes[node_id];
            let share = (view.utilization.decisive().1 * 20.0) as u32;
            (
                !self.builder.memory.unneeded.contains_key(&view.node.uid),
                view.load.workloads > 0,
                view.state == NodeState::Ready,
                share,
            )
        };
        let mut ranked: Vec<_> = candidates.into_iter().map(|node_id| (rank(node_id), 0, node_id)).collect();
        ranked.sort_unstable();
        for (_, size_left, node_id) in &mut ranked {
            if let Some(node_group) = cluster.nodes[*node_id].node_group {
                *size_left = given[node_group] - i64::from(cluster.node_groups[node_group].replicas);
                given[node_group] += 1;
            }
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., node_id)| node_id).collect()
    }

    pub fn try_candidates(&mut self, candidates: &[NodeId]) -> Vec<Unneeded<'a>> {
        let mut unneeded = Vec::new();
        for &node_id in candidates {
            match self.try_removal(node_id, Budgets::Heed) {
                Ok(holders) => {
                    self.verdicts[node_id] = Some(NodeVerdict::Unneeded { since: self.builder.now, wait: Wait::Turn });
                    unneeded.push(Unneeded { node_id, cause: self.cause(node_id, holders.is_empty()), holders });
                }
                Err(blocker) => self.keep(node_id, blocker),
            }
        }
        unneeded
    }

    pub fn cause(&self, node_id: NodeId, empty: bool) -> RemovalReason {
        match self.cluster.nodes[node_id].state {
            NodeState::Unready => RemovalReason::Unready,
            _ if empty => RemovalReason::Empty,
            _ => RemovalReason::Underutilized,
        }
    }

    /// On success the node is off the board and out of the sums, and the pods that are returned have their places.
    pub fn try_removal(&mut self, node_id: NodeId, budgets: Budgets) -> Result<Vec<&'a Arc<Pod>>, Blocker> {
        if let Some(blocker) = self.hindrance(node_id, budgets) {
            return Err(blocker);
        }
        let holders = self.holders(node_id);
        let checkpoint = self.sim.checkpoint();
        if let Some(pod) = self.mover.vacate(self.sim, node_id, &holders, false).first() {
            self.mover.roll_back(self.sim, checkpoint);
            return Err(Blocker::NoPlace { pod: pod.key.clone(), nearest: None });
        }
        self.spend_budgets(&holders);
        self.discount(node_id);
        Ok(holders)
    }
}
