//! Which nodes have drifted or expired, and whether the cluster is being upgraded.

use std::time::Duration;

use super::{ClusterState, NodeGroup, NodeView};
use crate::action::RemovalReason;
use crate::memory::Rotation;
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::report::Upgrade;

/// Bridges the gaps between the updates of one node and the next.
const UPDATE_GAP: Duration = Duration::from_mins(5);
/// This keeps the saved state far under the size of a ConfigMap.
const MOST_LASTING: usize = 16;

pub(in crate::plan) struct Outdated {
    pub node: usize,
    pub reason: RemovalReason,
    pub differences: Vec<SpecDifference>,
    /// The policy asks for its replacement.
    pub is_due: bool,
}

impl<'a> ClusterState<'a> {
    pub(super) fn find_outdated(&mut self, builder: &mut PlanBuilder) {
        let policy = &self.config.policy;
        if !self.snapshot.unsynced().any(Kind::counts_capacity) {
            self.node_groups.iter().for_each(|node_group| self.review_rotation(node_group, builder));
        }
        let has_cluster_api = || self.node_groups.iter().any(|group| group.object.id.kind == Kind::CapiMachineSet);
        if policy.expiry.is_none() && !self.snapshot.machine_index().has_differences() && !has_cluster_api() {
            return;
        }
        for (node, view) in self.nodes.iter().enumerate() {
            let Some((machine, node_group)) = view.machine.zip(self.node_group_of(node)) else { continue };
            let group = node_group.object;
            let mut differences = self.differences(view, machine, group);
            if !differences.is_empty() {
                let lasting = &builder.group(&group.id).rotation.lasting_differences;
                differences.retain(|difference| !lasting.contains(difference));
            }
            let is_drift_due = !differences.is_empty() && policy.drift.enabled && policy.drift.groups.contains(group);
            let has_expired = policy.expiry.as_ref().is_some_and(|expiry| {
                node_group.bounds().is_some()
                    && builder.reached(expiry.earliest(machine))
                    && expiry.groups.contains(group)
                    && expiry.time_of(machine).is_some_and(|at| builder.reached(at))
            });
            let reason = if has_expired && !is_drift_due { RemovalReason::Expired } else { RemovalReason::Drifted };
            if has_expired || !differences.is_empty() {
                self.outdated.push(Outdated { node, reason, differences, is_due: is_drift_due || has_expired });
            }
        }
        if policy.rotates_nodes() {
            self.upgrade = self.find_upgrade(builder);
        }
    }

    /// Those that count under the policy. A MachineDeployment or MachinePool has none, since it has its own rollouts.
    fn differences(&self, view: &NodeView<'_>, machine: &Machine, group: &Group) -> Vec<SpecDifference> {
        let in_spec = self.snapshot.machine_index().differences(machine, group).iter();
        let mut found: Vec<_> = in_spec.filter(|difference| !is_set_by_hand(difference, view.node)).cloned().collect();
        // A Cluster API Machine does not say what it was made from, but its node does.
        let infrastructure = group.declared.infrastructure.as_ref().filter(|_| group.id.kind.is_set());
        let wanted = infrastructure.and_then(|key| self.snapshot.infrastructure.get(key)?.instance_type.as_ref());
        if let Some((made, wanted)) = view.node_class.instance_type.as_ref().zip(wanted)
            && !made.eq_ignore_ascii_case(wanted)
        {
            let (machine, template) = (Some(made.clone()), Some(wanted.clone()));
            found.push(SpecDifference {
                field: "instanceType".into(),
                machine,
                template,
                kind: DifferenceKind::Changed,
            });
        }
        found.retain(|difference| self.config.policy.drift.counts(difference));
        found
    }

    /// Starts afresh after an edit of the template, and learns from the machines that were ordered as replacements.
    fn review_rotation(&self, node_group: &NodeGroup<'_>, builder: &mut PlanBuilder) {
        let (group, now) = (node_group.object, builder.now);
        let rotation = &mut builder.group(&group.id).rotation;
        if rotation.is_empty() {
            return;
        }
        if rotation.revision != revision(group) {
            // A lasting difference names both values, so it holds only for as long as the template has the same.
            let lasting_differences = std::mem::take(&mut rotation.lasting_differences);
            *rotation = Rotation { revision: revision(group), lasting_differences, ..Rotation::default() };
        }
        rotation.postponed.retain(|_, postponed| now < postponed.until);
        rotation.failed_trials.retain(|_, (until, _)| now < *until);
        let Some(order) = &rotation.order else { return };
        let replacements = node_group.members.iter().filter(|member| member.machine.created > order.newest_machine);
        let joined = replacements.filter_map(|member| Some((member.machine, &self.nodes[member.node?])));
        if let Some((machine, view)) = joined.min_by_key(|(machine, _)| machine.created) {
            let mut lasting = self.differences(view, machine, group);
            lasting.truncate(MOST_LASTING);
            rotation.lasting_differences = lasting;
        }
    }

    fn find_upgrade(&self, builder: &mut PlanBuilder) -> Option<Upgrade> {
        if let Some(version) = self.snapshot.upgrades.values().next() {
            return Some(Upgrade::ClusterVersion { version: version.clone() });
        }
        let now = builder.now;
        if let Some(view) = self.nodes.iter().find(|view| view.node.is_updating) {
            builder.memory.last_update = Some((view.node.name.clone(), None));
            return Some(Upgrade::MachineConfig { node: view.node.name.clone() });
        }
        // Passes may be far apart, so the gap begins at the first one that sees no update.
        let (node, ended) = builder.memory.last_update.take()?;
        let ended = ended.map_or(now, |at| at.min(now));
        builder.memory.last_update = (!builder.reached(ended + UPDATE_GAP)).then(|| (node.clone(), Some(ended)));
        builder.memory.last_update.is_some().then_some(Upgrade::MachineConfig { node })
    }

    pub fn outdated(&self, node: usize) -> Option<&Outdated> {
        self.outdated.binary_search_by_key(&node, |outdated| outdated.node).ok().map(|at| &self.outdated[at])
    }

    /// Why the policy asks for the node's replacement, if it does.
    pub fn due_for(&self, node: usize) -> Option<RemovalReason> {
        self.outdated(node).filter(|outdated| outdated.is_due).map(|outdated| outdated.reason)
    }
}

/// Changes with every edit of the group's template.
pub(in crate::plan) fn revision(group: &Group) -> Str {
    match group.revision.is_empty() {
        true => format!("{:?} {}", group.declared.infrastructure, Field::Map(group.spec.fields.clone())).into(),
        false => group.revision.clone(),
    }
}

/// Whether the node has the template's label or taint, although its Machine does not ask for that.
fn is_set_by_hand(difference: &SpecDifference, node: &Node) -> bool {
    let key_under = |path: &str| difference.field.strip_prefix(path)?.strip_prefix('.');
    let Some(wanted) = &difference.template else { return false };
    let is_wanted = |taint: &Taint| **wanted == *format!("{}:{:?}", taint.value, taint.effect);
    key_under(LABELS_FIELD).is_some_and(|key| node.labels.get(key) == Some(wanted))
        || key_under(TAINTS_FIELD).is_some_and(|key| node.taints.iter().any(|it| &*it.key == key && is_wanted(it)))
}
