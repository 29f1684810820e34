//! The node template of a group that has never had a node, from what it declares and from the cluster's other nodes.

use std::collections::BTreeMap;

use super::{Draft, daemons, labels_for, local_storage, reservation};
use crate::Snapshot;
use crate::memory::Learned;
use crate::model::*;
use crate::plan::cluster_state::ClusterState;
use crate::report::{Origin, Origins};

/// Labels and resources by which agents describe the hardware, so that machines of one type get the same. Matched by
/// part of the key.
const DISCOVERED: [&str; 5] =
    ["feature.node.kubernetes.io/", "nvidia.com/", "amd.com/", "kubevirt.io/", "node.kubernetes.io/windows-build"];
/// Their DaemonSets, and those of drivers for devices and local disks, by part of the name.
const AGENTS: [&str; 7] = ["nfd", "feature-discovery", "virt-handler", "nvidia", "dra-", "vg-manager", "lvm"];
const KUBEVIRT_DEVICES: &str = "devices.kubevirt.io/";
/// The share of an instance's advertised memory that its kernel reports.
const VISIBLE_MEMORY: f64 = 0.96;
const OPENSHIFT_PODS: i64 = 250;
const KUBELET_PODS: i64 = 110;

fn seen(sample_node: &Learned) -> Origin {
    Origin::Seen { node: sample_node.node.clone() }
}

fn is_worker(sample_node: &&Learned) -> bool {
    !keys::CONTROL_PLANE_ROLES.iter().any(|role| sample_node.labels.has(role))
}

pub(super) fn draft(group: &Group, sample_nodes: &[Learned], cluster: &ClusterState<'_>) -> Option<Draft> {
    let declared = &group.declared;
    let infrastructure = declared.infrastructure.as_ref().and_then(|key| cluster.snapshot.infrastructure.get(key));
    let mut nominal = infrastructure.map(|template| template.capacity.clone()).unwrap_or_default();
    declared.size().iter().filter(|(_, amount)| *amount > 0).for_each(|(name, amount)| nominal.set(name, amount));

    let is_same_type =
        |sample_node: &&Learned| match (&declared.instance_type, sample_node.labels.get(keys::INSTANCE_TYPE[0])) {
            (Some(wanted), Some(its)) => wanted == its,
            _ => {
                let size = &sample_node.declared.nominal;
                size.milli_cpu > 0 && (size.milli_cpu, size.memory) == (nominal.milli_cpu, nominal.memory)
            }
        };
    let windows = declared.is_windows() || infrastructure.is_some_and(|template| template.labels.is_windows());
    let same_system = || sample_nodes.iter().filter(|sample_node| sample_node.labels.is_windows() == windows);
    // A role picks a node's MachineConfigPool, and with it the kubelet's settings.
    let has_other_role = |sample_node: &Learned| {
        let is_role = |key: &str| key.starts_with(keys::ROLE_PREFIX) && key != keys::WORKER_ROLE;
        sample_node.labels.iter().any(|(key, _)| is_role(key) && !declared.labels.has(key))
    };
    let has_other_hardware = |sample_node: &Learned| sample_node.declared.hardware != declared.hardware;
    let same_type = same_system().filter(is_same_type).min_by_key(|sample_node| {
        (!is_worker(sample_node), has_other_hardware(sample_node), has_other_role(sample_node))
    });
    if same_type.is_none() && (nominal.milli_cpu == 0 || nominal.memory == 0) {
        return None;
    }
    let mut workers: Vec<_> = same_system().filter(is_worker).collect();
    workers.sort_by_key(|sample_node| {
        (has_other_role(sample_node), !is_same_type(sample_node), (sample_node.capacity.memory - nominal.memory).abs())
    });
    // A pool with huge pages is a tuned one, whose reservations are its own.
    let peers: Vec<_> = workers
        .iter()
        .copied()
        .filter(|sample_node| !has_other_role(sample_node) || sample_node.allocatable.huge_pages() == 0)
        .collect();
    let worker = workers.first().copied();

    let mut draft = size(group, &nominal, same_type, &peers, windows);
    draft.static_requests = worker.map(|sample_node| sample_node.mirrors.clone()).unwrap_or_default();
    draft.attach_limits = match same_type {
        Some(same_type) if declared.attach_limits.is_empty() => same_type.attach_limits.clone(),
        _ => declared.attach_limits.clone(),
    };
    draft.node.taints = declared.taints.clone();
    draft.origins.taints = declared.taints.iter().map(|taint| (taint.key.clone(), Origin::Declared)).collect();

    let mut labels = Labelling::default();
    labels.assume(group, &cluster.config.templates.default_arch, windows);
    labels.copy_from_samples(declared, same_type, worker, sample_nodes);
    labels.declare(declared, infrastructure);
    draft.node.labels = labels.0.iter().map(|(key, (value, _))| (key.clone(), value.clone())).collect();
    draft.origins.labels = labels.0.into_iter().map(|(key, (_, origin))| (key, origin)).collect();
    if let Some(same_type) = same_type.filter(|same_type| !has_other_hardware(same_type)) {
        if let Some((name, count)) = same_type.allocatable.gpu().filter(|_| !draft.node.allocatable.has_accelerator()) {
            draft.node.capacity.set(name, count);
            draft.node.allocatable.set(name, count);
        }
        if is_worker(&same_type) {
            copy_discovered(&mut draft, same_type, group, cluster.snapshot);
        }
    }
    // A driver of local disks would serve this node too, and only the node can show how large they are.
    for sample_node in workers.iter().filter(|sample_node| !sample_node.local_storage.is_empty()) {
        if draft.local_storage.is_empty() && runs_agents_of(sample_node, &draft.node, cluster.snapshot) {
            draft.local_storage = sample_node.local_storage.keys().map(|class| (class.clone(), i64::MAX)).collect();
        }
    }
    Some(draft)
}

/// Takes over what agents found on a machine of the same type, if they would run here too.
fn copy_discovered(draft: &mut Draft, same_type: &Learned, group: &Group, snapshot: &Snapshot) {
    let is_discovered = |key: &str| DISCOVERED.iter().any(|part| key.contains(part));
    let mut labels = labels_for(same_type, group);
    let name = super::node_name(group);
    labels.edit(|key, value| {
        (is_discovered(key) || *value == name) && !same_type.declared.labels.has(key) && !draft.node.labels.has(key)
    });
    let mut node = draft.node.clone();
    labels.iter().for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
    if !runs_agents_of(same_type, &node, snapshot) {
        return;
    }
    for (resource, amount) in
        same_type.allocatable.extended().filter(|(resource, _)| resource.starts_with(KUBEVIRT_DEVICES))
    {
        node.capacity.set(resource, amount);
        node.allocatable.set(resource, amount);
    }
    draft.node = node;
    draft.origins.labels.extend(labels.iter().map(|(key, _)| (key.clone(), seen(same_type))));
    draft.devices.raise_to(&same_type.devices);
    (draft.device_list, draft.local_storage) = (same_type.device_list.clone(), local_storage(same_type));
}

/// A taint keeps off many DaemonSets that discover nothing, so only the known agents are asked.
fn runs_agents_of(sample_node: &Learned, node: &Node, snapshot: &Snapshot) -> bool {
    let theirs = Node { labels: sample_node.labels.clone(), taints: sample_node.taints.clone(), ..Node::default() };
    let own: Vec<_> = daemons::admitted_by(node, snapshot).map(|(key, _)| key).collect();
    let is_agent = |key: &ObjectKey| AGENTS.iter().any(|part| key.name.contains(part));
    daemons::admitted_by(&theirs, snapshot).all(|(key, _)| !is_agent(key) || own.contains(&key))
}

fn size(group: &Group, nominal: &Resources, same_type: Option<&Learned>, peers: &[&Learned], windows: bool) -> Draft {
    let (on_openshift, worker) = (!group.id.kind.is_cluster_api(), peers.first());
    let basic = |size: &Resources| Resources::new(size.milli_cpu, size.memory, 0, 0);
    let mut capacity = basic(same_type.map_or(nominal, |same_type| &same_type.capacity));
    let mut allocatable = capacity.clone();
    if same_type.is_none() {
        let measured = worker.filter(|sample_node| sample_node.declared.nominal.memory > 0);
        let visible =
            measured.map(|sample_node| sample_node.capacity.memory as f64 / sample_node.declared.nominal.memory as f64);
        let visible = visible.unwrap_or(if on_openshift { VISIBLE_MEMORY } else { 1.0 }).clamp(0.9, 1.0);
        allocatable.memory = (nominal.memory as f64 * visible) as i64;
    }
    // With no worker to go by, a control-plane node of the same type is better than nothing.
    let stand_in = same_type.filter(|same_type| peers.is_empty() && !is_worker(same_type));
    let peers = if stand_in.is_some() { stand_in.as_slice() } else { peers };
    let reserved = reservation::like(peers, &allocatable).or(on_openshift.then(|| reservation::by_default(windows)));
    allocatable.add(&reserved.unwrap_or_default(), -1);
    allocatable.memory -= nominal.huge_pages();
    let allocatable_origin =
        same_type.filter(|same_type| peers.first() == Some(same_type)).map_or(Origin::Assumed, seen);

    let usual_pods = worker.map_or(if on_openshift { OPENSHIFT_PODS } else { KUBELET_PODS }, |w| w.allocatable.pods);
    let pods = if nominal.pods > 0 { nominal.pods } else { usual_pods };
    let from_disk = |disk: i64| (disk, reservation::usable_disk(disk), Origin::Assumed);
    let storage = (nominal.storage > 0).then_some((nominal.storage, nominal.storage, Origin::Declared));
    let storage = storage.or(group.declared.root_disk.map(from_disk));
    (capacity.storage, allocatable.storage) = storage.as_ref().map_or((0, 0), |(all, usable, _)| (*all, *usable));
    (capacity.pods, allocatable.pods) = (pods, pods);

    let mut devices = Resources::default();
    for (name, amount) in nominal.extended() {
        if name.starts_with(keys::DEVICE_PREFIX) {
            devices.set(name, amount);
        } else {
            capacity.set(name, amount);
            allocatable.set(name, amount);
        }
    }
    Draft {
        node: Node { capacity, allocatable, ..Node::default() },
        devices,
        device_list: Vec::new(),
        local_storage: Vec::new(),
        static_requests: Resources::default(),
        attach_limits: Vec::new(),
        origins: Origins {
            capacity: same_type.map_or(Origin::Declared, seen),
            allocatable: allocatable_origin,
            storage: storage.map(|(.., origin)| origin),
            labels: BTreeMap::new(),
            taints: BTreeMap::new(),
        },
    }
}

/// Later steps overrule earlier ones.
#[derive(Default)]
struct Labelling(BTreeMap<Str, (Str, Origin)>);

impl Labelling {
    fn set(&mut self, key: &str, value: &Str, origin: Origin) {
        let aliases = [keys::OS, keys::ARCH, keys::INSTANCE_TYPE, keys::ZONE, keys::REGION];
        for name in aliases.iter().find(|names| names.contains(&key)).map_or(&[key][..], |names| names) {
            self.0.insert((*name).into(), (value.clone(), origin.clone()));
        }
    }

    fn assume(&mut self, group: &Group, default_arch: &Str, windows: bool) {
        self.set(keys::OS[0], &"linux".into(), Origin::Assumed);
        let by_type = group.declared.sold_as().map(|sold| sold.architecture().into());
        self.set(keys::ARCH[0], by_type.as_ref().unwrap_or(default_arch), Origin::Assumed);
        if !group.id.kind.is_cluster_api() {
            self.set(keys::WORKER_ROLE, &Str::default(), Origin::Assumed);
            self.set(keys::OS_ID, &if windows { "Windows" } else { "rhcos" }.into(), Origin::Assumed);
        }
        if let (Some(key), Some(zone)) = (&group.declared.csi_zone_key, &group.declared.zone) {
            self.set(key, zone, Origin::Assumed);
        }
    }

    fn copy_from_samples(
        &mut self,
        declared: &DeclaredNode,
        same_type: Option<&Learned>,
        worker: Option<&Learned>,
        sample_nodes: &[Learned],
    ) {
        let neighbour = sample_nodes.iter().find(|sample_node| match &declared.zone {
            Some(zone) => sample_node.labels.get(keys::ZONE[0]) == Some(zone),
            None => declared.location.is_some() && sample_node.declared.location == declared.location,
        });
        let wanted = [
            (same_type, keys::ARCH[0]),
            (same_type, keys::INSTANCE_TYPE[0]),
            (worker, keys::WORKER_ROLE),
            (worker, keys::OS_ID),
        ];
        for (sample_node, key) in wanted.into_iter().filter_map(|(sample_node, key)| Some((sample_node?, key))) {
            // What the sample node's own group declared is that group's. An instance type tells the architecture, and
            // a size does not.
            let follows_from_type = key == keys::ARCH[0]
                && declared.instance_type.is_some()
                && sample_node.labels.has(keys::INSTANCE_TYPE[0]);
            if let Some(value) =
                sample_node.labels.get(key).filter(|_| follows_from_type || !sample_node.declared.labels.has(key))
            {
                self.set(key, value, seen(sample_node));
            }
        }
        let Some(sample_node) = neighbour.or(worker) else { return };
        let is_topology = |key: &str| key.starts_with("topology.") && !sample_node.declared.labels.has(key);
        for (key, value) in sample_node
            .labels
            .iter()
            .filter(|(key, _)| is_topology(key) && (key.contains("zone") || key.contains("region")))
        {
            if neighbour.is_some() {
                self.set(key, value, seen(sample_node));
            } else if let Some(zone) =
                declared.zone.as_ref().filter(|_| Some(value) == sample_node.labels.get(keys::ZONE[0]))
            {
                self.set(key, zone, Origin::Assumed);
            }
        }
    }

    fn declare(&mut self, declared: &DeclaredNode, infrastructure: Option<&Infrastructure>) {
        let placed = [
            (keys::INSTANCE_TYPE, &declared.instance_type),
            (keys::REGION, &declared.region),
            (keys::ZONE, &declared.zone),
        ];
        for (names, value) in placed {
            value.iter().for_each(|value| self.set(names[0], value, Origin::Declared));
        }
        let listed = infrastructure.map(|template| &template.labels).into_iter().chain([&declared.labels]);
        listed.flat_map(Labels::iter).for_each(|(key, value)| self.set(key, value, Origin::Declared));
    }
}
