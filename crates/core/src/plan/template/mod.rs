//! Builds each node group's node template: from its own nodes, from those that it had, or by inference.

mod consensus;
mod daemons;
mod infer;
mod per_node;
mod reservation;
mod sample;
mod similarity;
mod startup;

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Duration;

pub use per_node::is_event_taint;
pub(super) use sample::learn;
pub use similarity::{Difference, difference};
pub(super) use startup::awaiting_agents;

use super::builder::PlanBuilder;
use super::cluster_state::{ClusterState, NodeGroup};
use crate::memory::Learned;
use crate::model::*;
use crate::report::{Origin, Origins, Template};

/// Bounds what an annotation can declare.
const MOST_DEVICES: i64 = 4096;

/// A node before its pods are counted.
struct Draft {
    node: Node,
    /// DRA devices by driver, and those of them that were seen.
    devices: Resources,
    device_list: Vec<Arc<Device>>,
    local_storage: Vec<(Str, i64)>,
    /// The requests of pods that no known DaemonSet accounts for.
    static_requests: Resources,
    attach_limits: Vec<(Str, i64)>,
    origins: Origins,
}

/// One template per node group, for those that are autoscaled or have nodes on the way.
pub(super) fn build(cluster: &ClusterState<'_>, builder: &PlanBuilder, detailed: bool) -> Vec<Option<Arc<Template>>> {
    let sample_nodes = LazyCell::new(|| sample::sample_nodes(cluster, builder, Duration::ZERO));
    let template = |node_group: &NodeGroup<'_>| {
        if !detailed && node_group.bounds().is_none() && node_group.expected_nodes + node_group.counts.starting == 0 {
            return None;
        }
        let group = node_group.object;
        let learned = sample::remembered(group, builder)
            .or_else(|| sample::of_node_group(node_group, cluster, builder.now, Duration::ZERO));
        let mut draft = learned
            .map(|learned| copy(&learned, node_group))
            .or_else(|| infer::draft(group, &sample_nodes, cluster))?;
        for taint in sample::unconfirmed_taints(node_group, cluster, builder.now) {
            if !draft.node.taints.contains(&taint) {
                draft.origins.taints.insert(taint.key.clone(), draft.origins.capacity.clone());
                draft.node.taints.push(taint);
            }
        }
        Some(Arc::new(finish(draft, group, cluster)))
    };
    cluster.node_groups.iter().map(template).collect()
}

fn copy(sample: &Learned, node_group: &NodeGroup<'_>) -> Draft {
    let seen = Origin::Seen { node: sample.node.clone() };
    let (mut capacity, mut allocatable) = (sample.capacity.clone(), sample.allocatable.clone());
    // The driver may have been installed since the group last had a node.
    if let Some((name, count)) =
        node_group.expected.gpu().filter(|_| node_group.nodes.is_empty() && !allocatable.has_accelerator())
    {
        capacity.set(name, count);
        allocatable.set(name, count);
    }
    let (labels, taints) = (labels_for(sample, node_group.object), sample.taints.clone());
    Draft {
        origins: Origins {
            capacity: seen.clone(),
            allocatable: seen.clone(),
            storage: Some(seen.clone()),
            labels: labels.iter().map(|(key, _)| (key.clone(), seen.clone())).collect(),
            taints: taints.iter().map(|taint| (taint.key.clone(), seen.clone())).collect(),
        },
        node: Node { labels, taints, capacity, allocatable, ..Node::default() },
        devices: sample.devices.clone(),
        device_list: sample.device_list.clone(),
        local_storage: local_storage(sample),
        static_requests: sample.mirrors.clone(),
        attach_limits: sample.attach_limits.clone(),
    }
}

fn node_name(group: &Group) -> Str {
    format!("template-node-for-{}", group.id.key.name).into()
}

/// The sample's labels, with the template's name in those that name a node.
fn labels_for(sample: &Learned, group: &Group) -> Labels {
    let (mut labels, name) = (sample.labels.clone(), node_name(group));
    labels.edit(|key, value| {
        if *value == sample.node && group.declared.labels.get(key) != Some(value) {
            *value = name.clone();
        }
        true
    });
    labels
}

fn local_storage(sample: &Learned) -> Vec<(Str, i64)> {
    sample.local_storage.iter().map(|(class, room)| (class.clone(), room.unwrap_or(i64::MAX))).collect()
}

/// The devices that were seen, then one without a name for each that is only counted.
fn all_devices(counts: &Resources, mut seen: Vec<Arc<Device>>) -> Vec<Arc<Device>> {
    for (driver, count) in
        counts.extended().filter_map(|(name, count)| Some((name.strip_prefix(keys::DEVICE_PREFIX)?, count)))
    {
        let known = seen.iter().filter(|device| &*device.driver == driver).count();
        let unseen = (count.clamp(0, MOST_DEVICES) as usize).saturating_sub(known);
        seen.extend(std::iter::repeat_n(Arc::new(Device::of_driver(driver)), unseen));
    }
    seen
}

fn finish(draft: Draft, group: &Group, cluster: &ClusterState<'_>) -> Template {
    let Draft { mut node, devices, device_list, local_storage, static_requests, mut attach_limits, mut origins } =
        draft;
    let config = cluster.config;
    node.name = node_name(group);
    node.labels.set(keys::HOSTNAME, node.name.clone());
    origins.labels.insert(keys::HOSTNAME.into(), Origin::Assumed);
    node.taints.retain(|taint| !config.templates.is_passing_taint(&taint.key));
    node.conditions_ready = true;
    if !config.templates.attach_limits {
        attach_limits.clear();
    }

    let (expendable_daemons, mut daemons): (Vec<_>, Vec<_>) = daemons::of(&node, cluster.snapshot)
        .into_iter()
        .partition(|pod| pod.is_expendable(config.pods.priority_cutoff));
    if static_requests != Resources::default() {
        daemons.push(Arc::new(Pod {
            key: ObjectKey::global("static-pods"),
            shape: Arc::new(Shape { requests: static_requests, priority: i32::MAX, ..Shape::default() }),
            attributes: Arc::new(PodAttributes { role: Role::Mirror, ..PodAttributes::default() }),
            ..Pod::default()
        }));
    }
    let mut free = node.allocatable.clone();
    free.add(&devices, 1);
    daemons.iter().for_each(|pod| free.add(&pod.shape.requests, -1));
    let price = config.policy.prices.of(&node, Some(group));
    let devices = all_devices(&devices, device_list);
    Template {
        group: group.id.clone(),
        node,
        free,
        daemons,
        expendable_daemons,
        devices,
        local_storage,
        attach_limits,
        price: price.per_hour,
        is_estimate: price.is_estimate,
        origins,
    }
}
