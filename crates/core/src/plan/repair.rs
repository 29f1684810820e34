//! Takes back what a scale-up did not deliver, and what a removal left behind.

use super::desk::Desk;
use super::survey::{Fleet, Survey};
use crate::action::{Action, Departure};
use crate::memory::Subject;
use crate::model::{Machine, Mark};

pub(super) fn withdraw_failed(survey: &Survey<'_>, desk: &mut Desk) {
    if survey.is_blind() {
        return;
    }
    for fleet in survey.fleets.iter().filter(|fleet| !fleet.rollout) {
        let has_work = fleet.never_created > 0 || !fleet.failed.is_empty();
        if !has_work || desk.is_busy(&Subject::Withdrawal(fleet.group.id.clone())) {
            continue;
        }
        let spare = fleet.replicas.saturating_sub(fleet.min);
        if fleet.never_created > 0 && spare > 0 {
            let resize = fleet.resize(fleet.replicas - fleet.never_created.min(spare));
            resize.into_iter().for_each(|resize| _ = desk.issue(Action::Shrink { resize, machines: Vec::new() }));
        } else {
            let mut machines = fleet.failed.clone();
            machines
                .sort_by_key(|gone| !fleet.members.iter().any(|m| m.machine.uid == gone.uid && m.machine.goes_first()));
            // An unhealthy cluster may have lost its nodes to a partition, so only machines without one go.
            machines.retain(|gone| gone.node.is_none() || survey.hold.is_none());
            // The set's controller picks among Failed machines as it likes, so where it may not take all, all are marked.
            let is_failed =
                |gone: &Departure| fleet.members.iter().any(|m| m.machine.uid == gone.uid && m.machine.has_failed());
            let tied = machines.iter().filter(|gone| is_failed(gone)).count();
            if tied > spare as usize {
                machines.retain(is_failed);
            } else {
                machines.truncate(spare as usize);
            }
            delete_some(fleet, machines.len().min(spare as usize), machines, desk);
        }
    }
}

/// Deletes exactly these machines, or none. Returns whether the order was given.
pub(super) fn delete(fleet: &Fleet<'_>, machines: Vec<Departure>, desk: &mut Desk) -> bool {
    delete_some(fleet, machines.len(), machines, desk)
}

fn delete_some(fleet: &Fleet<'_>, count: usize, machines: Vec<Departure>, desk: &mut Desk) -> bool {
    let is_chosen = |machine: &Machine| machines.iter().any(|gone| gone.uid == machine.uid);
    let has_rival = fleet.members.iter().any(|member| member.machine.goes_first() && !is_chosen(member.machine));
    // A mark that is being lifted could vanish between our marking and the lowered count.
    let unmarking = machines.iter().any(|gone| desk.is_busy(&Subject::Machine(gone.uid.clone())));
    if count == 0 || has_rival || unmarking || !fleet.is_settled() {
        return false;
    }
    let resize = fleet.resize(fleet.replicas - count as u32);
    resize.is_some_and(|resize| desk.issue(Action::Shrink { resize, machines }))
}

/// Runs last, so that a mark which this pass puts to use stays.
pub(super) fn lift_stray_marks(survey: &Survey<'_>, desk: &mut Desk) {
    let snapshot = survey.snapshot;
    if !snapshot.roster().has_exceptions || snapshot.unsynced().any(|kind| kind.counts_capacity()) {
        return;
    }
    let is_writable = |machine: &Machine| !machine.deleting && !machine.paused && !snapshot.is_paused_twin(&machine.id);
    for machine in snapshot.machines().filter(|machine| machine.mark == Some(Mark::Ours) && is_writable(machine)) {
        let group = snapshot.group_of(machine).map(|group| group.id.clone());
        let fleet = survey.fleets.iter().find(|fleet| Some(&fleet.group.id) == group.as_ref());
        let in_use = fleet.is_some_and(|fleet| {
            fleet.departing.contains(&machine.uid) || fleet.has_surplus() || desk.group(&fleet.group.id).order.is_some()
        });
        if !in_use {
            desk.issue(Action::Unmark { machine: machine.id.clone(), uid: machine.uid.clone(), group });
        }
    }
}
