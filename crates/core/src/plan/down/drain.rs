//! Evictions: in which order, how fast, and when to give up.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Sweep;
use super::consolidation::Together;
use crate::action::{Action, RemovalReason};
use crate::config::Drain;
use crate::fit::NodeId;
use crate::memory::{Removal, Subject};
use crate::model::{ObjectKey, Pod, Role};
use crate::report::{RemovalStep, RollbackReason};

/// The pod's turn, and its grace period.
fn terms(pod: &Pod, rules: &Drain) -> (usize, u32) {
    let bucket = rules.priorities.iter().rposition(|(priority, _)| *priority <= pod.shape.priority).unwrap_or(0);
    let cap = rules.priorities.get(bucket).map_or(rules.max_grace_seconds, |(_, cap)| *cap);
    (bucket, if cap == 0 { pod.attributes.grace_seconds } else { pod.attributes.grace_seconds.min(cap) })
}

/// What the drains of one pass share.
pub(super) struct Round<'a> {
    pub together: Together<'a>,
    /// The evictions asked of each disruption budget.
    pub asked: BTreeMap<&'a ObjectKey, i32>,
    pub drains: u32,
}

impl<'a> Sweep<'_, 'a> {
    pub fn drain(
        &mut self,
        node_id: NodeId,
        holders: &[&'a Arc<Pod>],
        removal: &mut Removal,
        round: &mut Round<'a>,
    ) -> Result<RemovalStep, RollbackReason> {
        let leaving = match removal.cause {
            RemovalReason::Consolidated => holders
                .iter()
                .copied()
                .filter(|pod| round.together.next_to_leave.is_some_and(|next| next.uid == pod.uid))
                .collect(),
            _ => self.next_bucket(holders, removal, round)?,
        };
        for pod in leaving {
            let in_flight = removal.evicted.contains(&pod.uid) && self.builder.is_busy(&Subject::Pod(pod.uid.clone()));
            if let Some((key, budget)) = self.kins.of(pod, self.cluster.snapshot).budgets[0] {
                let asked = round.asked.entry(key).or_default();
                *asked += 1;
                if *asked > budget.allowed {
                    continue;
                }
            }
            if !in_flight && self.evict(node_id, pod) {
                removal.evicted.insert(pod.uid.clone());
                if self.cluster.config.policy.consolidation.enabled {
                    self.builder.memory.consolidation.note_eviction(pod, self.builder.now);
                }
            }
        }
        Ok(RemovalStep::Draining { pods: holders.len() })
    }

    fn next_bucket(
        &mut self,
        holders: &[&'a Arc<Pod>],
        removal: &mut Removal,
        round: &mut Round<'a>,
    ) -> Result<Vec<&'a Arc<Pod>>, RollbackReason> {
        let rules = &self.cluster.config.drain;
        // More nodes may be closed than may be drained, when a restart has cut a consolidation short.
        round.drains += 1;
        let queued = round.drains > self.cluster.config.scale_down.max_parallel_drains;
        // A pod that is shutting down is progress, however long it takes. Its grace period bounds the wait.
        let stopping = holders.iter().any(|pod| pod.deletion.is_some());
        if std::mem::replace(&mut removal.holders, if queued { usize::MAX } else { holders.len() }) > holders.len()
            || stopping
            || queued
        {
            removal.progress = self.builder.now;
        }
        if !stopping && !queued && self.builder.reached(removal.progress + rules.eviction_time) {
            return Err(RollbackReason::DrainStalled { pod: holders[0].key.clone() });
        }
        let turn = holders.iter().map(|pod| terms(pod, rules).0).min().filter(|_| !queued);
        Ok(holders.iter().copied().filter(|pod| pod.deletion.is_none() && Some(terms(pod, rules).0) == turn).collect())
    }

    /// They go last, since the other pods may need them to shut down. Their exit is not awaited.
    pub fn evict_daemons(&mut self, node_id: NodeId, empty: bool) {
        let rules = &self.cluster.config.drain;
        let by_default = if empty { rules.evict_daemons_of_empty } else { rules.evict_daemons_of_occupied };
        for pod in &self.cluster.nodes[node_id].load.pods {
            if pod.attributes.role == Role::Daemon
                && pod.deletion.is_none()
                && pod.attributes.daemon_eviction.unwrap_or(by_default)
            {
                self.evict(node_id, pod);
            }
        }
    }

    fn evict(&mut self, node_id: NodeId, pod: &Pod) -> bool {
        let (node, (_, grace_seconds)) =
            (self.cluster.nodes[node_id].node.name.clone(), terms(pod, &self.cluster.config.drain));
        self.builder.issue(Action::Evict {
            pod: pod.into(),
            node,
            grace_seconds,
            daemon: pod.attributes.role == Role::Daemon,
        })
    }
}
