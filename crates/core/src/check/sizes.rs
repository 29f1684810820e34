//! Group bounds and cluster limits.

use super::matching::label;
use super::{Checker, Violation};
use crate::action::Resize;
use crate::config::Range;
use crate::model::*;
use crate::report::{GroupReport, Limit};
use crate::{Action, Step};

impl<'a> Checker<'a> {
    fn resizes_of(&self, id: &ObjectId) -> impl Iterator<Item = (&'a Action, &'a Resize)> {
        self.plan.actions.iter().filter_map(move |action| match action {
            Action::Grow { resize, .. } | Action::Shrink { resize, .. } if resize.group == *id => {
                Some((action, resize))
            }
            _ => None,
        })
    }

    pub(super) fn resizes(&mut self) {
        for action in &self.plan.actions {
            let (Action::Grow { resize, .. } | Action::Shrink { resize, .. }) = action else { continue };
            let (group, size, grows) = (resize.group.clone(), resize.to.into(), matches!(action, Action::Grow { .. }));
            let as_read = match self.snapshot.groups.get(&group) {
                Some(read) => {
                    (&read.uid, read.generation, read.replicas) == (&resize.uid, resize.generation, resize.from)
                        && (read.scaling == Scaling::Auto(resize.bounds) || read.derivation.is_some())
                }
                None => resize.from == 0 && resize.derivation.is_some(),
            };
            let Bounds { min, max } = resize.bounds;
            let incomplete = self.snapshot.unsynced().find(|kind| !grows || kind.counts_capacity());
            self.found.extend(incomplete.map(|kind| Violation::Unsynced { kind }));
            if !as_read || grows != (resize.to > resize.from) {
                self.found.push(Violation::NotAsRead { object: group.key });
            } else if self.resizes_of(&group).count() > 1 {
                self.found.push(Violation::ResizedTwice { group });
            } else if grows && resize.to > max {
                self.found.push(Violation::OverMaximum { group, size, max });
            } else if !grows && resize.to < min {
                self.found.push(Violation::UnderMinimum { group, size, min });
            }
        }
    }

    /// The groups that this plan creates, or that an earlier one did and the watch has yet to show.
    fn unseen_groups(&self) -> Vec<Group> {
        let unseen = self.plan.report.groups.iter().filter(|report| !self.snapshot.groups.contains_key(&report.id));
        let group = |report: &GroupReport| {
            let name = report.derived.as_ref()?.source.clone();
            let source = self.snapshot.groups.values().find(|group| group.id.key.name == name)?;
            let derivation = Derivation { source: name, instance_type: "".into(), spot: false, revision: "".into() };
            Some(Group { id: report.id.clone(), replicas: 0, derivation: Some(derivation), ..source.clone() })
        };
        unseen.filter_map(group).collect()
    }

    pub(super) fn derived_groups(&mut self) {
        let unseen = self.unseen_groups();
        let all = || self.snapshot.groups.values().chain(&unseen);
        let growth = |group: &Group| -> i64 {
            self.resizes_of(&group.id).map(|(_, resize)| (i64::from(resize.to) - i64::from(resize.from)).max(0)).sum()
        };
        let mut found = Vec::new();
        for grown in all().filter(|group| growth(group) > 0) {
            let name_of = |group: &Group| group.derivation.as_ref().map_or(&group.id.key.name, |d| &d.source).clone();
            let is_sharing = |group: &&Group| {
                (group.id.kind, &group.id.key.namespace, name_of(group))
                    == (grown.id.kind, &grown.id.key.namespace, name_of(grown))
            };
            let size = all().filter(is_sharing).map(|group| i64::from(group.replicas) + growth(group)).sum();
            let max = match all().filter(is_sharing).find(|group| group.derivation.is_none()) {
                Some(Group { scaling: Scaling::Auto(bounds), .. }) => bounds.max,
                _ => 0,
            };
            if size > i64::from(max) && all().filter(is_sharing).any(|group| group.derivation.is_some()) {
                found.push(Violation::OverMaximum { group: grown.id.clone(), size, max });
            }
        }
        for action in &self.plan.actions {
            let (Action::UpdateGroup { group, .. } | Action::DeleteGroup { group, .. }) = action else { continue };
            let read = self.snapshot.groups.get(group).filter(|read| read.derivation.is_some());
            let has_machines = self.snapshot.machines.values().any(|machine| machine.owner.as_ref() == Some(group));
            let deletes = matches!(action, Action::DeleteGroup { .. });
            if read.is_none_or(|read| deletes && (has_machines || read.replicas > 0)) {
                found.push(Violation::GroupNotOurs { group: group.clone() });
            }
        }
        self.found.extend(found);
    }

    /// The plan's simulated placements may add a node for each replica that has no working node yet.
    pub(super) fn added_nodes_will_come(&mut self) {
        let added_groups = self.plan.trial.iter().filter_map(|step| match step {
            Step::Add { template } => Some(&template.group),
            _ => None,
        });
        let mut added_groups: Vec<&ObjectId> = added_groups.collect();
        added_groups.sort();
        let unseen = self.unseen_groups();
        for same in added_groups.chunk_by(|a, b| a == b) {
            let group = self.snapshot.groups.get(same[0]).or_else(|| unseen.iter().find(|group| group.id == *same[0]));
            let coming = group.map_or(0, |group| {
                let is_replaced = |node: &Node| self.plan.trial.contains(&Step::Remove { node: node.name.clone() });
                let staying = self.nodes_of(group).into_iter().filter(|node| !is_replaced(node)).count();
                // Only the report tells of an earlier resize that the watch has yet to show.
                let reported = self.plan.report.groups.iter().filter(|report| report.id == group.id);
                let sizes = self.resizes_of(&group.id).map(|(_, resize)| resize.to).chain(reported.map(|r| r.replicas));
                i64::from(sizes.fold(group.replicas, u32::max)) - staying as i64
            });
            if same.len() as i64 > coming {
                self.found.push(Violation::PhantomNodes { group: same[0].clone(), added: same.len() as i64, coming });
            }
        }
    }

    /// What the group's next node will be like, by the best evidence.
    fn next_node(&self, group: &Group) -> Node {
        let ordered = self.resizes_of(&group.id).find_map(|(action, _)| match action {
            Action::Grow { template, .. } => Some(template),
            _ => None,
        });
        let reported = || self.plan.report.groups.iter().find(|report| report.id == group.id)?.template.as_ref();
        let from_template = ordered.or_else(reported).map(|template| &template.node);
        from_template.or(self.nodes_of(group).first().copied()).cloned().unwrap_or_else(|| Node {
            capacity: group.declared.nominal.clone(),
            labels: group.declared.labels.clone(),
            ..Node::default()
        })
    }

    /// Replicas that will become nodes without this plan's help, and those that it orders.
    fn booting_and_ordered(&self, group: &Group) -> (i64, i64) {
        let failed = |machine: &&Machine| {
            machine.problem.as_ref().is_some_and(|problem| problem.kind == ProblemKind::Failed)
                && self.node_of(machine).is_none()
        };
        let settled = self.nodes_of(group).len() + self.members(group).into_iter().filter(failed).count();
        let change: i64 = self.resizes_of(&group.id).map(|(_, r)| i64::from(r.to) - i64::from(r.from)).sum();
        ((i64::from(group.replicas) + change.min(0) - settled as i64).max(0), change.max(0))
    }

    pub(super) fn cluster_limits(&mut self) {
        let tainted = self.newly_tainted();
        if tainted.is_empty() && !self.plan.actions.iter().any(|action| matches!(action, Action::Grow { .. })) {
            return;
        }
        let unseen = self.unseen_groups();
        let sized = (self.snapshot.groups.values().chain(&unseen))
            .filter(|group| group.parent.is_none() && !group.paused && group.scaling != Scaling::Paused);
        let coming: Vec<_> = sized.map(|group| (self.next_node(group), self.booting_and_ordered(group))).collect();
        let limits = &self.config.limits;
        let nodes = Range { min: 0, max: limits.max_nodes.map_or(i64::MAX, i64::from) };
        let gpus = limits.gpus.iter().map(|(name, range)| (Limit::Gpu { accelerator: name.clone() }, *range));
        let fixed = [(Limit::Nodes, nodes), (Limit::Cores, limits.cores), (Limit::Memory, limits.memory)];
        for (limit, Range { min, max }) in fixed.into_iter().chain(gpus) {
            let booting: i64 = coming.iter().map(|(node, (booting, _))| weight(&limit, node) * booting).sum();
            let ordered: i64 = coming.iter().map(|(node, (_, ordered))| weight(&limit, node) * ordered).sum();
            let all = || self.snapshot.nodes();
            let total = all().map(|node| weight(&limit, node)).sum::<i64>() + booting + ordered;
            if ordered > 0 && total > max {
                self.found.push(Violation::PastLimit { limit: limit.clone(), total, bound: max });
            }
            let total =
                total - all().filter(|node| self.is_leaving(node)).map(|node| weight(&limit, node)).sum::<i64>();
            if total < min && tainted.iter().any(|node| weight(&limit, node) > 0) {
                self.found.push(Violation::PastLimit { limit, total, bound: min });
            }
        }
    }
}

/// How much of a limit a node takes.
fn weight(limit: &Limit, node: &Node) -> i64 {
    match limit {
        Limit::Nodes => 1,
        _ if label(&node.labels, "type") == Some("virtual-kubelet") => 0,
        Limit::Cores => (node.capacity.milli_cpu.max(0) as u64).div_ceil(1000) as i64,
        Limit::Memory => node.capacity.memory,
        Limit::Gpu { accelerator } if label(&node.labels, keys::ACCELERATOR) == Some(accelerator) => {
            let count = |name: &&str| node.allocatable.get(name).max(node.capacity.get(name));
            keys::GPU_RESOURCES.iter().map(count).max().unwrap_or(0)
        }
        Limit::Gpu { .. } => 0,
    }
}
