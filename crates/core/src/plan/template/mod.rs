//! Pictures each group's next node: from one of its own, from one that it had, or by inference.

mod infer;
mod sample;
mod twins;

use std::cell::LazyCell;
use std::sync::Arc;

pub(super) use sample::learn;
pub use twins::{Difference, difference};

use super::desk::Desk;
use super::survey::{Fleet, Survey};
use crate::memory::Learned;
use crate::model::*;
use crate::policy::Prices;
use crate::report::{Origin, Origins, Template};
use crate::snapshot::Appearance;

/// A node before its pods are counted.
struct Sketch {
    node: Node,
    devices: Resources,
    /// The requests of pods that no known DaemonSet accounts for.
    residents: Resources,
    attach_limits: Vec<(Str, i64)>,
    origins: Origins,
}

/// One template per fleet, for those that are autoscaled or have nodes on the way.
pub(super) fn build(survey: &Survey<'_>, desk: &Desk, detailed: bool) -> Vec<Option<Arc<Template>>> {
    let donors = LazyCell::new(|| sample::donors(survey, desk));
    let template = |fleet: &Fleet<'_>| {
        if !detailed && fleet.bounds().is_none() && fleet.unborn + fleet.counts.starting == 0 {
            return None;
        }
        let group = fleet.group;
        let remembered = desk.memory.groups.get(&group.id).and_then(|memory| memory.learned.as_ref());
        let sketch = match remembered.filter(|learned| learned.blueprint == group.blueprint) {
            Some(learned) => Some(copy(learned, fleet)),
            None => (sample::of_fleet(fleet, survey, desk.now).map(|sample| copy(&sample, fleet)))
                .or_else(|| infer::sketch(group, &donors, survey)),
        };
        sketch.map(|sketch| Arc::new(finish(sketch, group, survey)))
    };
    survey.fleets.iter().map(template).collect()
}

fn copy(sample: &Learned, fleet: &Fleet<'_>) -> Sketch {
    let seen = Origin::Seen { node: sample.node.clone() };
    let (mut capacity, mut allocatable) = (sample.capacity.clone(), sample.allocatable.clone());
    // The driver may have been installed since the group last had a node.
    if let Some((name, count)) =
        fleet.expected.gpu().filter(|_| fleet.nodes.is_empty() && !allocatable.has_accelerator())
    {
        capacity.set(name, count);
        allocatable.set(name, count);
    }
    let (labels, taints) = (sample.labels.clone(), sample.taints.clone());
    Sketch {
        origins: Origins {
            capacity: seen.clone(),
            allocatable: seen.clone(),
            storage: Some(seen.clone()),
            labels: labels.iter().map(|(key, _)| (key.clone(), seen.clone())).collect(),
            taints: taints.iter().map(|taint| (taint.key.clone(), seen.clone())).collect(),
        },
        node: Node { labels, taints, capacity, allocatable, ..Node::default() },
        devices: sample.devices.clone(),
        residents: sample.mirrors.clone(),
        attach_limits: sample.attach_limits.clone(),
    }
}

fn finish(sketch: Sketch, group: &Group, survey: &Survey<'_>) -> Template {
    let Sketch { mut node, devices, residents, mut attach_limits, mut origins } = sketch;
    let config = survey.config;
    node.name = format!("template-node-for-{}", group.id.key.name).into();
    node.labels.set(keys::HOSTNAME, node.name.clone());
    origins.labels.insert(keys::HOSTNAME.into(), Origin::Assumed);
    node.taints.retain(|taint| !config.templates.is_passing_taint(&taint.key));
    node.conditions_ready = true;
    if !config.templates.attach_limits {
        attach_limits.clear();
    }

    let daemon_sets = survey.snapshot.daemon_sets.iter().filter(|(_, pod)| pod.shape.placement.admits(&node));
    let mut daemons: Vec<_> = daemon_sets
        .map(|(key, pod)| as_admitted(pod, survey.snapshot.newest_daemon_pod(key)))
        .filter(|pod| !pod.is_expendable(config.pods.priority_cutoff))
        .collect();
    if residents != Resources::default() {
        daemons.push(Arc::new(Pod {
            key: ObjectKey::global("static-pods"),
            shape: Arc::new(Shape { requests: residents, priority: i32::MAX, ..Shape::default() }),
            conduct: Arc::new(Conduct { role: Role::Mirror, ..Conduct::default() }),
            ..Pod::default()
        }));
    }
    let mut free = node.allocatable.clone();
    free.add(&devices, 1);
    daemons.iter().for_each(|pod| free.add(&pod.shape.requests, -1));
    let price = price(&node, &Appearance::of(&node), Some(group), &config.policy.prices);
    Template { group: group.id.clone(), node, free, daemons, attach_limits, price, origins }
}

/// Admission adds what a DaemonSet does not state: LimitRange defaults, sidecars and the priority.
fn as_admitted(template: &Arc<Pod>, newest: Option<&Arc<Pod>>) -> Arc<Pod> {
    let Some(real) = newest.map(|pod| &pod.shape) else { return template.clone() };
    if template.shape.requests.covers(&real.requests) && real.priority >= template.shape.priority {
        return template.clone();
    }
    let mut shape = Shape { priority: real.priority, ..Shape::clone(&template.shape) };
    shape.requests.raise_to(&real.requests);
    Arc::new(Pod { shape: Arc::new(shape), ..Pod::clone(template) })
}

/// A machine is billed at its advertised size, so nodes that differ by a few KiB cost the same.
pub(super) fn price(node: &Node, appearance: &Appearance, group: Option<&Group>, prices: &Prices) -> f64 {
    let (seen, nominal) = (&node.capacity, group.map(|group| &group.blueprint.nominal));
    let is_its_size =
        |size: &&Resources| size.cores() == seen.cores() && (size.memory - seen.memory).abs() < size.memory / 8;
    let nominal = nominal.filter(is_its_size);
    let memory = nominal.map_or(seen.memory.saturating_add(GIB - 1) / GIB * GIB, |size| size.memory);
    let mut size = Resources::new(seen.cores().saturating_mul(1000), memory, 0, 0);
    if let Some((name, count)) = seen.gpu().or(node.allocatable.gpu()).or(nominal.and_then(Resources::gpu)) {
        size.set(name, count);
    }
    prices.of(group.map(|group| &*group.id.key.name), appearance.instance_type.as_deref(), appearance.is_spot, &size)
}
