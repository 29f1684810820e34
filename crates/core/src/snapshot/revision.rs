//! What has changed in a snapshot since a pass looked at it.

use super::{NodeEntry, Snapshot};
use crate::model::Kind;

/// Whether objects of this kind change whenever pods come and go.
pub(super) fn comes_with_pods(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, Pod | ReplicaSet | ReplicationController | StatefulSet | Job | PodDisruptionBudget)
}

impl Snapshot {
    pub(super) fn note_other_change(&mut self) {
        self.node_table.revision += 1;
        self.last_other_change = self.node_table.revision;
    }

    pub(crate) fn revision(&self) -> u64 {
        self.node_table.revision
    }

    /// The nodes whose pods have changed since a revision, each with its rank. `None` if more than pods, their
    /// controllers and their disruption budgets has.
    pub(crate) fn nodes_with_other_pods_since(
        &self,
        revision: u64,
    ) -> Option<impl Iterator<Item = (usize, &NodeEntry)>> {
        (self.last_other_change <= revision).then(|| self.node_table.edited_since(revision))
    }
}
