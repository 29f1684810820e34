//! Notes in the journal why a removal begins, and which proposals came to nothing.

use std::time::Duration;

use super::{Planner, methods, replacements};
use crate::memory::Disruption;
use crate::memory::journal::{Decision, Drain, Entry, OpenRemoval, shortened};
use crate::plan::journal::node_type;
use crate::report::{NodeVerdict, rounded};

/// A node that was unneeded for less than this, and less than half its timer, gets no entry.
const SHORTEST_WAIT: Duration = Duration::from_secs(3 * 60);

impl Planner<'_, '_> {
    /// For a disruption whose nodes are being tainted.
    pub(super) fn note_start(&mut self, disruption: &Disruption) {
        let cluster = self.cluster;
        let price_of = |id: usize| {
            let group = &cluster.node_groups[id];
            let of_node = || group.nodes.first().map(|&node| cluster.nodes[node].price);
            group.template.as_ref().map(|template| template.price).or_else(of_node).unwrap_or(0.0)
        };
        let name_of = |id: &usize| cluster.node_groups[*id].object.id.key.name.clone();
        let mut groups = replacements::groups_of(cluster, disruption);
        if disruption.reason.is_rotation() {
            let ordered = &self.builder.memory.journal.open.replacements;
            groups.truncate(groups.first().and_then(|id| ordered.get(&name_of(id))).copied().unwrap_or(0));
        }
        let added: f64 = groups.iter().copied().map(price_of).sum();
        let removed: f64 = disruption.node_ids().map(|id| cluster.nodes[id].price).sum();
        for id in disruption.node_ids() {
            let view = &cluster.nodes[id];
            let (resource, share) = view.utilization.decisive();
            let drain = Drain {
                since: disruption.since,
                began: self.builder.now,
                resource: resource.into(),
                share: rounded(share),
                threshold: methods::threshold(cluster, id).unwrap_or(0.0),
                evictions: 0,
                evicted: Vec::new(),
                replacements: groups.iter().map(name_of).collect(),
                beside: disruption.nodes.len() - 1,
                saves: rounded(view.price * (1.0 - added / removed.max(f64::EPSILON))),
            };
            let removal = OpenRemoval {
                group: cluster.node_group_of(id).map(|group| group.object.id.clone()),
                machine: view.machine.map(|machine| machine.id.key.name.clone()).unwrap_or_default(),
                cause: disruption.reason,
                node_type: node_type(view),
                drain,
            };
            self.builder.memory.journal.open.removals.insert(view.node.name.clone(), removal);
        }
    }

    pub(super) fn note_dropped_proposals(&mut self) {
        let (cluster, now, journal) = (self.cluster, self.builder.now, &mut self.builder.memory.journal);
        let shortest = SHORTEST_WAIT.min(cluster.config.scale_down.unneeded_time / 2);
        // Proposals outlast a relist.
        for &(id, since) in self.removals.waiting.iter().filter(|_| cluster.snapshot.unsynced().next().is_none()) {
            if let Some(NodeVerdict::Stays { blockers }) = &self.removals.verdicts[id]
                && let Some(blocker) = blockers.first().filter(|_| now.since(since) >= shortest)
                && journal.admits_wait(now)
            {
                let (node, group) = (cluster.nodes[id].node.name.clone(), cluster.node_group_of(id));
                let decision = Decision::Kept { node, since: Some(since), why: shortened(blocker), drain: None };
                journal.add(Entry::new(now, group.map(|group| group.object.id.clone()), decision));
            }
        }
    }
}
