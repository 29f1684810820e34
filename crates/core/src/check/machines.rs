//! Only the chosen machines are deleted, and only once they are drained.

use super::{Checker, Violation, has_deletion_taint};
use crate::Action;
use crate::action::{MachineDeletion, RemovalReason};
use crate::model::*;

impl Checker<'_> {
    pub(super) fn deleted_machines(&mut self) {
        for action in &self.plan.actions {
            match action {
                Action::Shrink { resize, machines } => {
                    let Some(group) = self.snapshot.groups.get(&resize.group) else { continue };
                    let problem = self.why_not_chosen(group, resize.to, machines);
                    self.found.extend(problem.map(|why| Violation::WrongMachine { group: group.id.clone(), why }));
                    machines.iter().for_each(|gone| self.deletion(gone));
                }
                Action::Unmark { machine, .. }
                    if self.snapshot.machines.get(machine).is_some_and(|read| read.mark == Some(Mark::Foreign)) =>
                {
                    self.found.push(Violation::ForeignMark { machine: machine.clone() });
                }
                _ => {}
            }
        }
    }

    /// Why the set's controller might not delete exactly the chosen machines.
    fn why_not_chosen(&self, group: &Group, to: u32, chosen: &[MachineDeletion]) -> Option<&'static str> {
        let is_chosen =
            |machine: &&Machine| chosen.iter().any(|gone| (&gone.machine, &gone.uid) == (&machine.id, &machine.uid));
        let (going, staying): (Vec<_>, Vec<_>) = self.members(group).into_iter().partition(is_chosen);
        let ranks_first = |machine: &&Machine| {
            machine.mark.is_some()
                || machine
                    .problem
                    .iter()
                    .any(|problem| matches!(problem.kind, ProblemKind::Failed | ProblemKind::Erring))
        };
        // Among machines that have all failed for good, it does not matter which stays.
        let all_failed = going.iter().all(|machine| machine.problem.iter().any(|t| t.kind == ProblemKind::Failed));
        let problems = [
            (going.len() != chosen.len(), "a chosen machine is no member, is going already, or is named twice"),
            (staying.len() > to as usize, "more machines go than were chosen"),
            (staying.len() < to as usize && !going.is_empty() && !all_failed, "a chosen machine would stay, marked"),
            (going.iter().any(|machine| machine.paused), "a chosen machine is paused"),
            (!going.is_empty() && staying.iter().any(ranks_first), "a marked or failed machine ties with the chosen"),
            (self.is_rolling(group), "the group is in a rollout"),
        ];
        problems.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }

    /// Whether a MachineDeployment still has machines of an older revision.
    pub(super) fn is_rolling(&self, group: &Group) -> bool {
        let revision = |set: &Group| set.parent.as_ref().filter(|(parent, _)| *parent == group.id).map(|(_, at)| *at);
        let newest = self.snapshot.groups.values().filter_map(revision).max();
        let mut old = self.snapshot.groups.values().filter(|set| revision(set).is_some() && revision(set) < newest);
        old.any(|set| self.snapshot.machines.values().any(|machine| machine.owner.as_ref() == Some(&set.id)))
    }

    fn deletion(&mut self, gone: &MachineDeletion) {
        let Some(machine) = self.snapshot.machines.get(&gone.machine) else { return };
        let node = self.node_of(machine);
        let failed = gone.cause == RemovalReason::Failed;
        if node.map(|node| &node.uid) != gone.node.as_ref().map(|node| &node.uid)
            || (failed && machine.problem.is_none())
        {
            self.found.push(Violation::NotAsRead { object: machine.id.key.clone() });
        }
        let Some(node) = node else { return };
        let reasons = [
            (node.scale_down_disabled, "it is annotated to stay"),
            (!failed && !has_deletion_taint(node), "it has no deletion taint"),
        ];
        let kept = reasons.into_iter().filter(|(holds, _)| *holds);
        self.found.extend(kept.map(|(_, why)| Violation::NodeKept { node: node.name.clone(), why }));
        let pods_to_move = self.pods_to_move(node);
        self.found.extend(pods_to_move.into_iter().map(|pod| Violation::Undrained { pod: pod.key.clone() }));
    }
}
