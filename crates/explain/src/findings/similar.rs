//! Groups that were meant to be the same in every zone, and are not.

use std::collections::BTreeSet;
use std::sync::Arc;

use bellows_core::model::{ObjectId, Pod, Requirement, Str, keys};
use bellows_core::report::Template;
use bellows_core::{Difference, difference};

use super::Fault;
use crate::Case;
use crate::owner::Owner;
use crate::remedy::{Change, Depth, Effect, Remedy, Trial, edited_together, is_assignable};
use crate::words::gather;

fn templates(case: &Case) -> Vec<&Template> {
    case.autoscaled().filter_map(|group| group.template.as_deref()).collect()
}

fn zone(template: &Template) -> Option<&Str> {
    template.node.label(keys::ZONE)
}

/// The same machine, within a tenth of the memory, under the same taints. Two such in one zone differ on purpose.
fn look_alike(first: &Template, second: &Template) -> bool {
    let (a, b) = (&first.node.capacity, &second.node.capacity);
    (a.cores(), a.gpus()) == (b.cores(), b.gpus())
        && (a.memory - b.memory).abs() <= a.memory / 10
        && first.node.taints == second.node.taints
        && first.group != second.group
        && (zone(first) != zone(second) || zone(first).is_none())
}

pub fn one_zone(case: &Case) -> Vec<Fault> {
    let templates = templates(case);
    let selects_nodes = |pod: &&Arc<Pod>| {
        let placement = &pod.shape.placement;
        (!placement.node_selector.0.is_empty() || placement.node_affinity.is_some())
            && pod.attributes.role == Default::default()
    };
    // A snapshot shares equal placements, so each is judged once.
    let by_placement =
        gather(case.snapshot().pods().filter(selects_nodes).map(|pod| (Arc::as_ptr(&pod.shape.placement), pod)));
    let confined = by_placement.iter().filter_map(|(_, pods)| Some((confinement(&templates, pods[0])?, pods)));
    let fault = |((zone, lacking, label), pods): (_, Vec<&Vec<&Arc<Pod>>>)| {
        let owners: BTreeSet<_> = pods.into_iter().flatten().map(|pod| Owner::of(pod)).collect();
        (owners.first().cloned(), Fault::OneZone { owners: owners.into_iter().collect(), zone, lacking, label })
    };
    let mut faults: Vec<_> = gather(confined).into_iter().map(fault).collect();
    faults.sort_by(|a, b| a.0.cmp(&b.0));
    faults.into_iter().map(|(_, fault)| fault).collect()
}

/// The one zone that a pod may use, and the groups elsewhere that only lack a label.
fn confinement(templates: &[&Template], pod: &Pod) -> Option<(Str, Vec<ObjectId>, Requirement)> {
    let placement = &pod.shape.placement;
    let (admitting, refusing): (Vec<&Template>, Vec<_>) =
        templates.iter().partition(|template| placement.admits(&template.node));
    let home = *admitting.first()?;
    let only_zone = zone(home).filter(|only| admitting.iter().all(|template| zone(template) == Some(only)))?;
    let wanted = |other: &Template| {
        let unmet = placement.first_unmet(&other.node)?;
        let mut labelled = other.node.clone();
        labelled.labels.set(unmet.key.clone(), home.node.labels.get(&unmet.key)?.clone());
        (is_assignable(unmet, &other.group, &other.node) && placement.admits(&labelled)).then(|| unmet.clone())
    };
    // If the pod's zone has an unlabelled group too, the label sets a pool apart on purpose.
    let is_set_apart = |other: &Template| refusing.iter().any(|t| zone(t) == Some(only_zone) && look_alike(t, other));
    let alike = refusing.iter().filter(|other| look_alike(home, other) && !is_set_apart(other));
    let (label, lacking) =
        gather(alike.filter_map(|other| Some((wanted(other)?, other.group.clone())))).into_iter().next()?;
    Some((only_zone.clone(), lacking, label))
}

pub fn share_label(case: &Case, owner: &Owner, lacking: &[ObjectId], label: &Requirement) -> Option<Remedy> {
    let pod = case.snapshot().pods().filter(|pod| owner.owns(pod)).min_by_key(|pod| &pod.key)?;
    let groups: BTreeSet<_> = lacking.iter().flat_map(|id| edited_together(case, id)).collect();
    let (key, value) = (label.key.clone(), label.values.first().cloned().unwrap_or_default());
    let changes = vec![Change::GroupLabel { groups: groups.into_iter().collect(), key, value }];
    let report = Trial::run(case, &changes, Depth::Detail).plan.report;
    let suits =
        |id| report.group(id).and_then(|g| g.template.as_ref()).is_some_and(|t| pod.shape.placement.admits(&t.node));
    lacking.iter().all(suits).then(|| Remedy::new(case, changes, Effect::Suits))
}

/// Compares each group that has no similar group with the first that looks like it.
pub fn nearly_similar(case: &Case, one_zone: &[Fault]) -> Vec<Fault> {
    let (templates, balancing) = (templates(case), &case.config.balancing);
    let mut faults: Vec<Fault> = Vec::new();
    for second in &templates {
        // Without zones, only enabled balancing shows that two groups are meant to be alike.
        let alike =
            templates.iter().filter(|first| look_alike(first, second) && (balancing.enabled || zone(first).is_some()));
        let differences: Option<Vec<_>> =
            alike.map(|first| Some((first, difference(first, second, balancing)?))).collect();
        let Some((first, difference)) = differences.into_iter().flatten().next() else { continue };
        let is_reported = |fault: &Fault| fault.concerns(&first.group) || fault.concerns(&second.group);
        if !one_zone.iter().any(is_reported) && !faults.iter().any(|fault| fault.concerns(&second.group)) {
            faults.push(Fault::NearlySimilar { first: first.group.clone(), second: second.group.clone(), difference });
        }
    }
    faults
}

pub fn ignore_label(case: &Case, first: &ObjectId, second: &ObjectId, found: &Difference) -> Option<Remedy> {
    let Difference::Label { key, .. } = found else { return None };
    let changes = vec![Change::IgnoreLabel { key: key.clone() }];
    let Trial { config, plan } = Trial::run(case, &changes, Depth::Detail);
    let template = |id| plan.report.group(id)?.template.as_deref();
    difference(template(first)?, template(second)?, &config.balancing)
        .is_none()
        .then(|| Remedy::new(case, changes, Effect::Similar))
}
