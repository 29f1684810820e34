//! Real nodes as evidence of what a new one will be.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::Time;
use crate::memory::Learned;
use crate::model::*;
use crate::plan::desk::Desk;
use crate::plan::survey::{Fleet, NodeView, Survey};
use crate::report::NodeState;

/// By this age a node has the labels and resources that operators add late.
const MATURE: Duration = Duration::from_secs(5 * 60);
/// How stale the date of an unchanged sample may get. Refreshing it in every pass would rewrite the saved state.
const REDATE: Duration = Duration::from_secs(60 * 60);

/// Remembers a node of each autoscaled group, for when it has none.
pub(in crate::plan) fn learn(survey: &Survey<'_>, desk: &mut Desk) {
    let now = desk.now;
    for fleet in &survey.fleets {
        let known = &mut desk.group(&fleet.group.id).learned;
        known.take_if(|known| fleet.bounds().is_none() || now.since(known.seen) > survey.config.templates.lifetime);
        let Some(view) = best_member(fleet, survey, now).filter(|_| fleet.bounds().is_some()) else { continue };
        let mut sample = as_declared(sample(view, survey, now), view, fleet.group);
        if let Some(known) = known.as_ref().filter(|known| known.blueprint == fleet.group.blueprint) {
            if known.node != sample.node
                && now.since(view.node.created) < MATURE
                && known.allocatable == sample.allocatable
            {
                continue;
            }
            if now.since(known.seen) < REDATE {
                sample.seen = known.seen;
            }
        }
        *known = Some(sample);
    }
}

pub(super) fn of_fleet(fleet: &Fleet<'_>, survey: &Survey<'_>, now: Time) -> Option<Learned> {
    let any_member = || {
        let undeclared = fleet.group.blueprint.nominal.milli_cpu == 0 && fleet.group.blueprint.infrastructure.is_none();
        fleet.nodes.iter().map(|&id| &survey.nodes[id]).find(|view| undeclared && view.node.allocatable.milli_cpu > 0)
    };
    let view = best_member(fleet, survey, now).or_else(any_member)?;
    Some(as_declared(sample(view, survey, now), view, fleet.group))
}

/// The newest mature node that was made as the group makes them now, else the oldest young one.
fn best_member<'s, 'a>(fleet: &Fleet<'_>, survey: &'s Survey<'a>, now: Time) -> Option<&'s NodeView<'a>> {
    let is_current = |view: &&NodeView<'_>| view.state == NodeState::Ready && view.is_current;
    let rank = |view: &&NodeView<'_>| {
        let created = view.node.created;
        if now.since(created) >= MATURE { (true, created.0) } else { (false, -created.0) }
    };
    fleet.nodes.iter().rev().map(|&id| &survey.nodes[id]).filter(is_current).max_by_key(rank)
}

fn sample(view: &NodeView<'_>, survey: &Survey<'_>, now: Time) -> Learned {
    let (node, snapshot) = (view.node, survey.snapshot);
    let mut mirrors = view.load.by_mirrors.clone();
    for pod in view.load.pods.iter().filter(|pod| pod.conduct.role == Role::Daemon && pod.deletion.is_none()) {
        let owner = pod.conduct.controller.as_ref().map(|owner| pod.key.sibling(&owner.name));
        if !owner.is_some_and(|owner| snapshot.daemon_sets.contains_key(&owner)) {
            mirrors.add(&pod.shape.requests, 1);
        }
    }
    Learned {
        node: node.name.clone(),
        seen: now,
        blueprint: Blueprint::default(),
        labels: node.labels.clone(),
        taints: node.taints.iter().filter(|t| !survey.config.templates.is_passing_taint(&t.key)).cloned().collect(),
        capacity: node.capacity.clone(),
        allocatable: node.allocatable.clone(),
        devices: survey.devices.get(&*node.name).cloned().unwrap_or_default(),
        mirrors,
        attach_limits: snapshot.attach_limits.get(&node.name).map(|limits| limits.0.clone()).unwrap_or_default(),
    }
}

/// An edit to a MachineSet's labels and taints reaches only new machines. Cluster API carries it to the old ones.
fn as_declared(mut sample: Learned, view: &NodeView<'_>, group: &Group) -> Learned {
    let wanted = &group.blueprint;
    sample.blueprint = wanted.clone();
    if let Some(made) = view.machine.map(|machine| &machine.blueprint).filter(|_| !group.id.kind.is_cluster_api()) {
        let is_dropped = |key: &str| made.labels.has(key) && !wanted.labels.has(key) && key != keys::WORKER_ROLE;
        if made.labels.iter().any(|(key, _)| is_dropped(key)) {
            let kept = sample.labels.iter().filter(|(key, _)| !is_dropped(key));
            sample.labels = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
        }
        for (key, value) in wanted.labels.iter() {
            if made.labels.has(key) || !sample.labels.has(key) {
                sample.labels.set(key.clone(), value.clone());
            }
        }
        sample.taints.retain(|taint| !made.taints.contains(taint) && !wanted.taints.contains(taint));
        sample.taints.extend(wanted.taints.iter().cloned());
    }
    sample
}

/// One node of each group and of each instance type outside groups, and the remembered ones.
pub(super) fn donors(survey: &Survey<'_>, desk: &Desk) -> Vec<Learned> {
    let mut types = BTreeSet::new();
    let loose = survey.nodes.iter().filter(|view| view.fleet.is_none() && view.state == NodeState::Ready);
    let loose = loose.filter(|view| types.insert((view.node.label(keys::INSTANCE_TYPE), view.node.is_control_plane())));
    let of_fleets = survey.fleets.iter().filter_map(|fleet| {
        let remembered = || desk.memory.groups.get(&fleet.group.id)?.learned.clone();
        of_fleet(fleet, survey, desk.now).or_else(remembered)
    });
    of_fleets.chain(loose.map(|view| sample(view, survey, desk.now))).collect()
}
