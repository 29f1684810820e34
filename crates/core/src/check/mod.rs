//! An independent check of a plan, for tests.
//!
//! It is naive on purpose: it walks plain lists, and calls no index, matcher or filter that the planner uses, so that
//! one mistake cannot hide in both.

mod claims;
mod detached;
mod devices;
mod filters;
mod machines;
mod matching;
mod removals;
mod sizes;
mod trial;
mod violation;

pub use violation::Violation;

use crate::model::*;
use crate::{Action, Config, Plan, Snapshot, Time};

/// Every way in which `plan`, made from the other arguments, breaks a safety rule. Empty for a safe plan.
pub fn check(snapshot: &Snapshot, config: &Config, plan: &Plan, now: Time) -> Vec<Violation> {
    let mut checker = Checker { snapshot, config, plan, now, found: Vec::new() };
    checker.replay_trial();
    checker.promises_are_backed();
    checker.resizes();
    checker.derived_groups();
    checker.added_nodes_will_come();
    checker.cluster_limits();
    checker.deleted_machines();
    checker.removals();
    checker.evictions();
    checker.detached_pods();
    checker.budgets();
    checker.found
}

struct Checker<'a> {
    snapshot: &'a Snapshot,
    config: &'a Config,
    plan: &'a Plan,
    now: Time,
    found: Vec<Violation>,
}

impl<'a> Checker<'a> {
    /// The nodes whose removal this plan begins.
    fn newly_tainted(&self) -> Vec<&'a Node> {
        let named = self.plan.actions.iter().filter_map(|action| match action {
            Action::Taint { node, .. } => self.snapshot.node(&node.key.name),
            _ => None,
        });
        named.filter(|node| !self.is_deleted_by_us(node)).collect()
    }

    /// Whether the replicas were lowered for the node's machine already, so that a taint begins no removal.
    fn is_deleted_by_us(&self, node: &Node) -> bool {
        let has_surplus = |group: &Group| self.members(group).len() > group.replicas as usize;
        let mut marked = self.snapshot.machines.values().filter(|machine| machine.mark == Some(Mark::Ours));
        marked.any(|ours| runs_on(node, ours) && (ours.deleting || self.group_of(ours).is_some_and(has_surplus)))
    }

    /// Whether a removal of the node has begun, or begins now, and is not being undone.
    fn is_leaving(&self, node: &Node) -> bool {
        let mut leaving = has_deletion_taint(node) && node.removal_note.is_some();
        for action in &self.plan.actions {
            match action {
                Action::Taint { node: named, .. } if named.uid == node.uid => leaving = true,
                Action::Release { node: named, .. } if named.uid == node.uid => leaving = false,
                _ => {}
            }
        }
        leaving
    }

    /// The pods that have to be evicted, or to finish, before the node can go.
    fn pods_to_move(&self, node: &Node) -> Vec<&'a Pod> {
        let on_node =
            self.snapshot.pods().filter(|pod| matches!(&pod.state, PodState::Bound(name) if *name == node.name));
        let mut pods: Vec<&Pod> = on_node.map(|pod| &**pod).filter(|pod| self.matters(pod)).collect();
        pods.sort_by_key(|pod| &pod.key);
        pods
    }

    fn matters(&self, pod: &Pod) -> bool {
        let is_stuck =
            pod.deletion.is_some_and(|at| self.now.0 - at.0 >= (i64::from(pod.attributes.grace_seconds) + 30) * 1000);
        pod.attributes.role == Role::Workload && pod.shape.priority >= self.config.pods.priority_cutoff && !is_stuck
    }

    /// The group whose replicas count the machine.
    fn group_of(&self, machine: &Machine) -> Option<&'a Group> {
        let owner = self.snapshot.groups.get(machine.owner.as_ref()?)?;
        match &owner.parent {
            Some((deployment, _)) => self.snapshot.groups.get(deployment),
            None => Some(owner),
        }
    }

    fn members(&self, group: &Group) -> Vec<&'a Machine> {
        let belongs = |machine: &&Machine| self.group_of(machine).is_some_and(|found| found.id == group.id);
        self.snapshot.machines.values().filter(|machine| !machine.deleting).filter(belongs).collect()
    }

    fn node_of(&self, machine: &Machine) -> Option<&'a Node> {
        let by_name = machine.node.as_ref().and_then(|name| self.snapshot.node(name));
        by_name.or_else(|| self.snapshot.nodes().find(|node| runs_on(node, machine)))
    }

    /// The nodes behind a group's replicas.
    fn nodes_of(&self, group: &Group) -> Vec<&'a Node> {
        let members = self.members(group);
        if members.is_empty() {
            let listed = |node: &&Node| node.provider_id.as_ref().is_some_and(|id| group.provider_ids.contains(id));
            return self.snapshot.nodes().filter(listed).collect();
        }
        members.into_iter().filter_map(|machine| self.node_of(machine)).collect()
    }
}

fn runs_on(node: &Node, machine: &Machine) -> bool {
    machine.node.as_ref() == Some(&node.name)
        || node.machine.as_ref() == Some(&machine.id.key)
        || (node.provider_id.is_some() && node.provider_id == machine.provider_id)
}

fn has_deletion_taint(node: &Node) -> bool {
    node.taints.iter().any(|taint| &*taint.key == keys::DELETION_TAINT)
}
