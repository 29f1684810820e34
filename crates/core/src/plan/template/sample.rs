//! Real nodes as evidence of what a new one will be.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::consensus;
use super::per_node::{self, Names};
use crate::Snapshot;
use crate::Time;
use crate::memory::{History, Learned};
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::{ClusterState, NodeGroup, NodeView};
use crate::report::NodeState;

/// By this age a node has the labels that operators add late, and has lost the taints that they lift.
pub(super) const MATURE: Duration = Duration::from_secs(5 * 60);
/// A taint on a node that is first seen ready before this age is one that it came with.
const NEW: Duration = Duration::from_secs(6 * 60);
/// How stale the date of an unchanged sample may get. Refreshing it in every pass would rewrite the saved state.
const REDATE: Duration = Duration::from_secs(60 * 60);
/// How long an empty group is taken to have a taint that it does not declare. Only another node can show that wrong.
const TAINT_MEMORY: Duration = Duration::from_secs(2 * 60 * 60);
const MOST_SAMPLES: usize = 5;

/// Remembers the nodes of each autoscaled group, for when it has none.
pub(in crate::plan) fn learn(cluster: &ClusterState<'_>, builder: &mut PlanBuilder) {
    let now = builder.now;
    for node_group in &cluster.node_groups {
        if node_group.nodes.is_empty() {
            forget_undeclared_taints(&node_group.object.id, builder);
        }
        let known = &mut builder.group(&node_group.object.id).learned;
        known.take_if(|known| {
            node_group.bounds().is_none() || now.since(known.seen) > cluster.config.templates.lifetime
        });
        if node_group.bounds().is_none() {
            continue;
        }
        let earlier = known.as_ref().filter(|known| known.is_for(&node_group.object.declared));
        let samples = samples(node_group, cluster, now, Duration::ZERO);
        let Some(first) = samples.first().map(|view| view.node) else { continue };
        // A young node may lack labels yet, and a cordoned one may have lost some.
        let is_poor = |known: &&Learned| {
            let is_young = known.node != first.name && now.since(first.created) < MATURE;
            first.cordoned || (is_young && known.allocatable == first.allocatable)
        };
        let mut sample = match earlier.filter(is_poor) {
            Some(earlier) => migrated(earlier, node_group.object),
            None => describe(&samples, Some(node_group.object), earlier, cluster, now),
        };
        note_taints(&mut sample, &samples, node_group, cluster, now);
        if let Some(earlier) = earlier.filter(|earlier| now.since(earlier.seen) < REDATE) {
            sample.seen = earlier.seen;
        }
        *known = Some(sample);
    }
}

fn forget_undeclared_taints(group: &ObjectId, builder: &mut PlanBuilder) {
    let has_any = |known: &&Learned| known.history.as_ref().is_some_and(|history| !history.taints.is_empty());
    let seen = builder.group(group).learned.as_ref().filter(has_any).map(|known| known.seen);
    if seen.is_some_and(|seen| builder.reached(seen + TAINT_MEMORY))
        && let Some(Learned { taints, history: Some(history), .. }) = &mut builder.group(group).learned
    {
        taints.retain(|taint| !history.taints.contains(taint));
        history.taints.clear();
    }
}

/// What is remembered of the nodes that the group makes now.
pub(super) fn remembered(group: &Group, builder: &PlanBuilder) -> Option<Learned> {
    let known = builder.memory.groups.get(&group.id)?.learned.as_ref()?;
    known.is_for(&group.declared).then(|| migrated(known, group))
}

/// An earlier release saved one node as it was, with whatever had happened to it.
fn migrated(known: &Learned, group: &Group) -> Learned {
    let mut learned = known.clone();
    if known.history.is_none() {
        let names = Names::new(&known.node, &known.labels, None, None);
        learned.labels.edit(|key, value| {
            let is_declared = group.declared.labels.has(key);
            if let Some(healthy) = per_node::healthy_value(key) {
                *value = healthy.into();
            } else if !is_declared && names.is_own(key, value) {
                *value = known.node.clone();
            }
            is_declared || !names.is_state(key)
        });
        for (name, amount) in known.capacity.extended() {
            learned.allocatable.set(name, amount);
        }
        learned.taints = group.declared.taints.clone();
        (learned.declared, learned.history) = (group.declared.clone(), Some(History::default()));
    }
    learned
}

/// What the group's nodes of at least this age show.
pub(super) fn of_node_group(
    node_group: &NodeGroup<'_>,
    cluster: &ClusterState<'_>,
    now: Time,
    age: Duration,
) -> Option<Learned> {
    let mut samples = samples(node_group, cluster, now, age);
    let declared = &node_group.object.declared;
    if samples.is_empty() && age.is_zero() && declared.nominal.milli_cpu == 0 && declared.infrastructure.is_none() {
        samples.extend(
            node_group.nodes.iter().map(|&id| &cluster.nodes[id]).find(|view| view.node.allocatable.milli_cpu > 0),
        );
    }
    let mut sample = (!samples.is_empty()).then(|| describe(&samples, Some(node_group.object), None, cluster, now))?;
    note_taints(&mut sample, &samples, node_group, cluster, now);
    Some(sample)
}

fn members<'s, 'a>(
    node_group: &NodeGroup<'_>,
    cluster: &'s ClusterState<'a>,
) -> impl DoubleEndedIterator<Item = &'s NodeView<'a>> {
    node_group
        .nodes
        .iter()
        .map(|&id| &cluster.nodes[id])
        .filter(|view| view.state == NodeState::Ready && view.is_current)
}

/// The newest mature nodes that were made as the group makes them now, else the oldest young one. Cordoned nodes
/// count only where there is no other.
fn samples<'s, 'a>(
    node_group: &NodeGroup<'_>,
    cluster: &'s ClusterState<'a>,
    now: Time,
    age: Duration,
) -> Vec<&'s NodeView<'a>> {
    let rank = |view: &NodeView<'_>| {
        let is_mature = now.since(view.created) >= MATURE;
        (!view.flags.cordoned, is_mature, if is_mature { view.created.0 } else { -view.created.0 })
    };
    let mut best = Vec::with_capacity(MOST_SAMPLES + 1);
    for view in members(node_group, cluster).filter(|view| now.since(view.created) >= age) {
        if best.get(MOST_SAMPLES - 1).is_none_or(|last: &&NodeView<'_>| rank(last) < rank(view)) {
            best.insert(best.partition_point(|other| rank(other) >= rank(view)), view);
            best.truncate(MOST_SAMPLES);
        }
    }
    if let Some((is_uncordoned, is_mature, _)) = best.first().map(|view| rank(view)) {
        best.retain(|view| (rank(view).0, rank(view).1) == (is_uncordoned, is_mature));
        best.truncate(if is_mature { MOST_SAMPLES } else { 1 });
    }
    best
}

/// All but the taints.
fn describe(
    samples: &[&NodeView<'_>],
    group: Option<&Group>,
    earlier: Option<&Learned>,
    cluster: &ClusterState<'_>,
    now: Time,
) -> Learned {
    let (newest, snapshot) = (samples[0], cluster.snapshot);
    let made = newest.machine.map(|machine| &machine.declared);
    let declared = group.map(|group| &group.declared).or(made).cloned().unwrap_or_default();
    let mut history = earlier.and_then(|earlier| earlier.history.clone()).unwrap_or_default();
    consensus::note_absent_labels(samples, &mut history.absent_labels, now);
    let (capacity, allocatable) = consensus::size(samples);
    let devices = snapshot.devices();
    let published = devices.of_node(&newest.node.name).iter().map(|&id| &*devices.all[id].device);
    let mut sample = Learned {
        node: newest.node.name.clone(),
        seen: now,
        labels: consensus::labels(samples, &declared.labels, &history.absent_labels),
        taints: Vec::new(),
        capacity,
        allocatable,
        devices: devices.counts.get(&newest.node.name).cloned().unwrap_or_default(),
        device_list: consensus::devices(published, earlier.map_or(&[], |earlier| &earlier.device_list)),
        mirrors: consensus::static_pods(samples),
        attach_limits: snapshot.attach_limits.get(&newest.node.name).map(|limits| limits.0.clone()).unwrap_or_default(),
        local_storage: local_storage(samples, earlier, cluster, now),
        history: Some(history),
        declared,
    };
    for pod in newest.load.pods.iter().filter(|pod| pod.attributes.role == Role::Daemon && pod.deletion.is_none()) {
        let owner = pod.attributes.controller.as_ref().map(|owner| pod.key.sibling(&owner.name));
        if !owner.is_some_and(|owner| snapshot.daemon_sets.contains_key(&owner)) {
            sample.mirrors.add(&pod.shape.requests, 1);
        }
    }
    // Cluster API carries an edit to the machines that exist.
    if let Some(made) = made.filter(|_| group.is_some_and(|group| !group.id.kind.is_cluster_api())) {
        follow_edits(&mut sample, made);
    }
    sample
}

/// An edit to a MachineSet's labels or disk reaches only new machines.
fn follow_edits(sample: &mut Learned, made: &DeclaredNode) {
    let wanted = &sample.declared;
    if made.labels != wanted.labels {
        sample.labels.edit(|key, _| !made.labels.has(key) || wanted.labels.has(key) || &**key == keys::WORKER_ROLE);
    }
    for (key, value) in wanted.labels.iter() {
        if made.labels.has(key) || !sample.labels.has(key) {
            sample.labels.set(key.clone(), value.clone());
        }
    }
    if let Some(disk) = wanted.root_disk.filter(|disk| made.root_disk.is_some_and(|old| old != *disk)) {
        (sample.capacity.storage, sample.allocatable.storage) = (disk, super::reservation::usable_disk(disk));
    }
}

/// Only a new, empty node shows the whole of its disks.
fn local_storage(
    samples: &[&NodeView<'_>],
    earlier: Option<&Learned>,
    cluster: &ClusterState<'_>,
    now: Time,
) -> BTreeMap<Str, Option<i64>> {
    let mut classes = BTreeMap::new();
    for view in samples.iter().filter(|_| !cluster.snapshot.storage_capacities.is_empty()) {
        let is_unused = view.load.workloads == 0 && now.since(view.created) < cluster.config.health.startup_time;
        for capacity in own_storage(view, cluster.snapshot) {
            let known = earlier.and_then(|earlier| *earlier.local_storage.get(&capacity.class)?);
            let room = classes.entry(capacity.class.clone()).or_insert(known);
            if is_unused || room.is_some() {
                *room = Some(capacity.largest.max(room.unwrap_or(0)));
            }
        }
    }
    classes
}

/// The storage that only this node can reach.
pub(super) fn own_storage<'a>(
    view: &NodeView<'a>,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a StorageCapacity> {
    let names = consensus::names(view);
    snapshot.storage_near(&view.node.labels).filter(move |capacity| {
        let mut requirements = capacity.nodes.iter().flat_map(|nodes| &nodes.0);
        requirements.any(|wanted| matches!(&wanted.values[..], [value] if names.is_own(&wanted.key, value)))
    })
}

/// A taint that the group does not declare is learned only from a new node, since keeping one wrongly would leave
/// pods pending for good, while missing one costs a node. Cluster API's bootstrap configs set taints that no group
/// shows, so there it is enough that every node has it.
fn note_taints(
    sample: &mut Learned,
    samples: &[&NodeView<'_>],
    node_group: &NodeGroup<'_>,
    cluster: &ClusterState<'_>,
    now: Time,
) {
    let (declared, templates) = (&node_group.object.declared.taints, &cluster.config.templates);
    let history = sample.history.get_or_insert_default();
    let newest = members(node_group, cluster).max_by_key(|view| view.created);
    if let Some(newest) = newest.filter(|view| view.created >= history.newest && !view.flags.cordoned) {
        if newest.created > history.newest && now.since(newest.created) < NEW {
            history.taints = consensus::lasting_taints(newest, declared, templates);
        } else {
            history.taints.retain(|taint| newest.node.taints.contains(taint));
        }
        history.newest = newest.created;
    }
    sample.taints = declared.clone();
    if node_group.object.id.kind.is_cluster_api() {
        sample.taints.retain(|taint| samples.iter().any(|view| view.node.taints.contains(taint)));
        if samples.len() > 1 {
            let shared = shared_taints(samples, declared, cluster);
            history.taints.retain(|taint| !shared.contains(taint));
            history.taints.extend(shared);
        }
    }
    sample.taints.extend(history.taints.iter().cloned());
}

fn shared_taints(samples: &[&NodeView<'_>], declared: &[Taint], cluster: &ClusterState<'_>) -> Vec<Taint> {
    let lasting = |view: &&NodeView<'_>| consensus::lasting_taints(view, declared, &cluster.config.templates);
    let common = |mut all: Vec<Taint>, its: Vec<Taint>| all.extract_if(.., |taint| its.contains(taint)).collect();
    samples.iter().filter(|view| !view.flags.cordoned).map(lasting).reduce(common).unwrap_or_default()
}

/// The taints of a Cluster API group's only node. They count while it exists, and are not remembered.
pub(super) fn unconfirmed_taints(node_group: &NodeGroup<'_>, cluster: &ClusterState<'_>, now: Time) -> Vec<Taint> {
    if !node_group.object.id.kind.is_cluster_api() {
        return Vec::new();
    }
    shared_taints(&samples(node_group, cluster, now, Duration::ZERO), &node_group.object.declared.taints, cluster)
}

/// What is known of each group's nodes, and one node of each instance type outside groups, of at least this age.
pub(super) fn sample_nodes(cluster: &ClusterState<'_>, builder: &PlanBuilder, age: Duration) -> Vec<Learned> {
    let (now, mut types) = (builder.now, BTreeSet::new());
    let is_ungrouped = |view: &&NodeView<'_>| view.node_group.is_none() && view.state == NodeState::Ready;
    let ungrouped = cluster.nodes.iter().filter(is_ungrouped).filter(|view| {
        let node = view.node;
        now.since(view.created) >= age
            && types.insert((node.label(keys::INSTANCE_TYPE), node.is_control_plane(), node.labels.is_windows()))
    });
    let of_node_groups = cluster.node_groups.iter().filter_map(|node_group| {
        let outdated = || builder.memory.groups.get(&node_group.object.id)?.learned.clone();
        remembered(node_group.object, builder)
            .or_else(|| of_node_group(node_group, cluster, now, age))
            .or_else(outdated)
    });
    of_node_groups.chain(ungrouped.map(|view| describe(&[view], None, None, cluster, now))).collect()
}
