//! What several nodes of a group have in common. Each function takes them newest first, and at least one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::per_node::{self, Names};
use crate::Time;
use crate::config::Templates;
use crate::model::*;
use crate::plan::cluster_state::NodeView;

/// How long a label is taken to be missing from new nodes because one never got it. Its agent may have been at fault.
const ABSENCE_MEMORY: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn names<'a>(view: &NodeView<'a>) -> Names<'a> {
    Names::new(&view.node.name, &view.node.labels, view.node.provider_id.as_ref(), view.machine)
}

/// Notes the labels that the newest node lacks, so that older nodes do not bring them back once it is gone.
pub(super) fn note_absent_labels(samples: &[&NodeView<'_>], absent: &mut BTreeMap<Str, Time>, now: Time) {
    let newest = samples[0].node;
    absent.retain(|key, at| now.since(*at) < ABSENCE_MEMORY && (newest.created < *at || !newest.labels.has(key)));
    for older in samples.iter().filter(|view| !std::ptr::eq(view.node_class, samples[0].node_class)) {
        let lacking = older.node.labels.iter().filter(|(key, _)| !newest.labels.has(key));
        for (key, _) in lacking.filter(|_| now.since(newest.created) < ABSENCE_MEMORY) {
            absent.entry(key.clone()).or_insert(newest.created);
        }
    }
}

/// The labels of the newest node that most of the others have too. One that differs on every node gets the newest
/// node's name for its value.
pub(super) fn labels(samples: &[&NodeView<'_>], declared: &Labels, absent: &BTreeMap<Str, Time>) -> Labels {
    let (newest, names) = (samples[0].node, names(samples[0]));
    let are_alike = samples.iter().all(|view| std::ptr::eq(view.node_class, samples[0].node_class));
    let is_most = |count: usize| 2 * count > samples.len();
    let mut labels = newest.labels.clone();
    labels.edit(|key, value| {
        if declared.get(key) == Some(value) {
            return true;
        }
        let values = || samples.iter().filter_map(|view| view.node.labels.get(key));
        let nodes_with_it = if are_alike { samples.len() } else { values().count() };
        // A label that somebody keeps putting on every node is as good as one that an agent sets.
        let is_manual = newest.manual_labels.contains(key) && (nodes_with_it == 1 || nodes_with_it < samples.len());
        if !is_most(nodes_with_it) || is_manual || names.is_state(key) || absent.contains_key(key) {
            return false;
        }
        if let Some(healthy) = per_node::healthy_value(key) {
            *value = healthy.into();
        } else if names.is_own(key, value) {
            *value = newest.name.clone();
        } else if !are_alike {
            let usual = values().find(|candidate| is_most(values().filter(|other| other == candidate).count()));
            // A group may span zones, and then any of them will do.
            let is_place = key.contains("zone") || keys::INSTANCE_TYPE.contains(&&**key);
            *value = usual.unwrap_or(if is_place { value } else { &newest.name }).clone();
        }
        true
    });
    labels
}

/// The undeclared taints that a node may have come with. A pod that does not tolerate one shows that it came later.
pub(super) fn lasting_taints(view: &NodeView<'_>, declared: &[Taint], templates: &Templates) -> Vec<Taint> {
    let made = view.machine.map_or(&[][..], |machine| &machine.declared.taints);
    let is_tolerated = |taint: &Taint| {
        view.load.pods.iter().all(|pod| pod.attributes.role == Role::Mirror || pod.shape.placement.tolerates(taint))
    };
    let undeclared = view.node.taints.iter().filter(|taint| !declared.contains(taint) && !made.contains(taint));
    undeclared.filter(|taint| per_node::may_last(taint, templates) && is_tolerated(taint)).cloned().collect()
}

/// The middle one of the nodes' amounts, or of the two in the middle that which is nearer to the newest node's.
fn usual(samples: &[&NodeView<'_>], amount: impl Fn(&NodeView<'_>) -> i64) -> i64 {
    let mut amounts: Vec<_> = samples.iter().map(|view| amount(view)).collect();
    let newest = amounts[0];
    amounts.sort_unstable();
    newest.clamp(amounts[(amounts.len() - 1) / 2], amounts[amounts.len() / 2])
}

/// Capacity and allocatable, with every device in good health.
pub(super) fn size(samples: &[&NodeView<'_>]) -> (Resources, Resources) {
    let newest = samples[0].node;
    let (mut capacity, mut allocatable) = (newest.capacity.clone(), newest.allocatable.clone());
    if samples.iter().any(|view| view.node.allocatable != newest.allocatable) {
        for name in [CPU, STORAGE, PODS] {
            allocatable.set(name, usual(samples, |view| view.node.allocatable.get(name)));
        }
        allocatable.memory = usual(samples, |view| view.node.allocatable.memory + view.node.allocatable.huge_pages());
    } else {
        allocatable.memory += allocatable.huge_pages();
    }
    for (name, _) in
        samples.iter().flat_map(|view| view.node.capacity.extended().chain(view.node.allocatable.extended()))
    {
        let installed = |view: &NodeView<'_>| view.node.capacity.get(name).max(view.node.allocatable.get(name));
        let nodes_with_it = samples.iter().filter(|view| installed(view) > 0).count();
        let is_exception = name.starts_with(keys::HUGE_PAGES_PREFIX) && 2 * nodes_with_it <= samples.len();
        let amount = if is_exception { 0 } else { usual(samples, installed) };
        capacity.set(name, amount);
        allocatable.set(name, amount);
    }
    allocatable.memory -= allocatable.huge_pages();
    (capacity, allocatable)
}

/// The requests of the static pods that most of the nodes run.
pub(super) fn static_pods(samples: &[&NodeView<'_>]) -> Resources {
    let mut by_size: Vec<_> = samples.iter().map(|view| &*view.load.by_mirrors).collect();
    by_size.sort_by_key(|requests| (requests.pods, requests.milli_cpu));
    by_size[(by_size.len() - 1) / 2].clone()
}

/// Keeps the known devices where they are the same, so that their selectors are not evaluated again.
pub(super) fn devices<'d>(published: impl Iterator<Item = &'d Device>, known: &[Arc<Device>]) -> Vec<Arc<Device>> {
    let fresh = published.map(per_node::like_new).enumerate();
    fresh.map(|(at, new)| known.get(at).filter(|old| ***old == new).cloned().unwrap_or_else(|| Arc::new(new))).collect()
}
