//! Notes the nodes that bellows would remove, and those that the other autoscaler removes with bellows' view of each.

use std::collections::{BTreeMap, BTreeSet};

use bellows_core::action::{Purpose, RemovalReason};
use bellows_core::memory::journal::{WorkloadPods, shortened};
use bellows_core::model::{Role, Str, keys};
use bellows_core::report::{NodeReport, NodeState, NodeVerdict, Wait};
use bellows_core::{Action, Time};
use bellows_ingest::dry_run::{Observation, Removed, WouldRemove};

use super::Record;
use crate::observe::Pass;

#[derive(Default)]
pub(super) struct Removals {
    would_remove: BTreeSet<Str>,
    /// The nodes for which it would have ordered a replacement.
    replaced: BTreeSet<Str>,
    /// The nodes that somebody else has tainted or is deleting. `None` once that is recorded, or if it began before
    /// the first pass.
    leaving: BTreeMap<Str, Option<Removed>>,
    /// Those of the last pass, in order of name.
    nodes: Vec<NodeReport>,
}

/// With what bellows made of the node just before.
fn removal_of(node: &NodeReport, tainted: Option<Time>, now: Time) -> Option<Removed> {
    let (blocker, until) = match &node.verdict {
        NodeVerdict::Stays { blockers } => (blockers.first().map(|it| (it.reason_code().into(), shortened(it))), now),
        NodeVerdict::Unneeded { wait: Wait::Timer { until }, .. } => (None, *until),
        NodeVerdict::Unneeded { wait: Wait::Cooldown { cooldown }, .. } => (None, cooldown.until),
        NodeVerdict::Unneeded { wait: wait @ (Wait::Window { .. } | Wait::Completion { .. }), .. } => {
            (Some(("wait".into(), shortened(wait))), now)
        }
        NodeVerdict::Unneeded { .. } | NodeVerdict::Removing { .. } => (None, now),
    };
    let (group, left_seconds) = (node.group.as_ref()?.key.name.clone(), until.since(now).as_secs());
    Some(Removed { node: node.name.clone(), group, price: node.price, tainted, blocker, left_seconds })
}

impl Removals {
    pub fn compare(&mut self, pass: &Pass, record: &mut Record) {
        self.note_real(pass, record);
        let Pass { plan, now, .. } = *pass;
        self.would_remove.retain(|name| match plan.report.node(name).map(|node| &node.verdict) {
            Some(NodeVerdict::Stays { blockers }) if !self.leaving.contains_key(name) => {
                let why = blockers.first().map(shortened).unwrap_or_default();
                record.write(now, Observation::Needed { node: name.clone(), why });
                false
            }
            found => found.is_some(),
        });
        self.replaced.retain(|name| plan.report.node(name).is_some());
        for action in &plan.actions {
            match action {
                Action::Taint { node, cause, .. } => self.note_planned(pass, &node.key.name, *cause, false, record),
                Action::Grow { purpose: Purpose::Replacement { nodes, cause }, .. } => {
                    nodes.iter().for_each(|node| self.note_planned(pass, node, *cause, true, record));
                }
                _ => {}
            }
        }
        self.nodes.clone_from(&plan.report.nodes);
    }

    fn note_real(&mut self, &Pass { plan, snapshot, now, .. }: &Pass, record: &mut Record) {
        let before =
            |name: &Str| self.nodes.binary_search_by(|node| node.name.cmp(name)).ok().map(|at| &self.nodes[at]);
        let mut write =
            |removal: Option<Removed>| removal.into_iter().for_each(|it| record.write(now, Observation::Removed(it)));
        for (report, node) in plan.report.nodes.iter().zip(snapshot.nodes()) {
            let is_tainted = node.taint(keys::DELETION_TAINT).is_some();
            if is_tainted || report.state == NodeState::Deleting {
                let seen = || removal_of(before(&node.name)?, is_tainted.then_some(now), now);
                write(self.leaving.entry(node.name.clone()).or_insert_with(seen).take_if(|_| report.is_terminating));
            } else {
                self.leaving.remove(&node.name);
            }
        }
        for gone in self.nodes.iter().filter(|node| snapshot.node(&node.name).is_none()) {
            write(self.leaving.remove(&gone.name).unwrap_or_else(|| removal_of(gone, None, now)));
        }
    }

    fn note_planned(&mut self, pass: &Pass, name: &Str, cause: RemovalReason, is_replaced: bool, record: &mut Record) {
        let Some(node) = pass.plan.report.node(name).filter(|_| !self.leaving.contains_key(name)) else { return };
        // A node that waits for its replacement is not called unneeded, so it would be noted anew at each pass.
        let is_new = match is_replaced {
            true => self.replaced.insert(name.clone()),
            false => self.would_remove.insert(name.clone()),
        };
        if let Some(group) = node.group.as_ref().filter(|_| is_new) {
            let pods = pass.snapshot.load(name).pods.iter().filter(|pod| pod.attributes.role == Role::Workload);
            let ((resource, share), workloads) = (node.utilization.decisive(), WorkloadPods::gather(pods));
            let (node, group, price, resource) = (name.clone(), group.key.name.clone(), node.price, resource.into());
            let removal = WouldRemove { node, group, price, cause, resource, share, workloads, is_replaced };
            record.write(pass.now, Observation::WouldRemove(removal));
        }
    }
}
