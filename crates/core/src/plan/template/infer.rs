//! The node of a group that has never had one, from what it declares and from the cluster's other nodes.

use std::collections::BTreeMap;

use super::{Sketch, daemons, labels_for, local_storage, reservation};
use crate::Snapshot;
use crate::memory::Learned;
use crate::model::*;
use crate::plan::survey::Survey;
use crate::report::{Origin, Origins};

/// Labels and resources by which agents describe the hardware, so that machines of one type get the same. By part of the key.
const DISCOVERED: [&str; 5] =
    ["feature.node.kubernetes.io/", "nvidia.com/", "amd.com/", "kubevirt.io/", "node.kubernetes.io/windows-build"];
/// Their DaemonSets, and those of drivers for devices and local disks, by part of the name.
const AGENTS: [&str; 7] = ["nfd", "feature-discovery", "virt-handler", "nvidia", "dra-", "vg-manager", "lvm"];
const KUBEVIRT_DEVICES: &str = "devices.kubevirt.io/";
/// The share of an instance's advertised memory that its kernel reports.
const VISIBLE_MEMORY: f64 = 0.96;
const OPENSHIFT_PODS: i64 = 250;
const KUBELET_PODS: i64 = 110;

fn seen(donor: &Learned) -> Origin {
    Origin::Seen { node: donor.node.clone() }
}

fn is_worker(donor: &&Learned) -> bool {
    !keys::CONTROL_PLANE_ROLES.iter().any(|role| donor.labels.has(role))
}

pub(super) fn sketch(group: &Group, donors: &[Learned], survey: &Survey<'_>) -> Option<Sketch> {
    let blueprint = &group.blueprint;
    let infrastructure = blueprint.infrastructure.as_ref().and_then(|key| survey.snapshot.infrastructure.get(key));
    let mut nominal = infrastructure.map(|template| template.capacity.clone()).unwrap_or_default();
    blueprint.nominal.iter().filter(|(_, amount)| *amount > 0).for_each(|(name, amount)| nominal.set(name, amount));

    let is_same_type = |donor: &&Learned| match (&blueprint.instance_type, donor.labels.get(keys::INSTANCE_TYPE[0])) {
        (Some(wanted), Some(its)) => wanted == its,
        _ => {
            let size = &donor.blueprint.nominal;
            size.milli_cpu > 0 && (size.milli_cpu, size.memory) == (nominal.milli_cpu, nominal.memory)
        }
    };
    let windows = blueprint.is_windows() || infrastructure.is_some_and(|template| template.labels.is_windows());
    let same_system = || donors.iter().filter(|donor| donor.labels.is_windows() == windows);
    // A role picks a node's MachineConfigPool, and with it the kubelet's settings.
    let has_other_role = |donor: &Learned| {
        let is_role = |key: &str| key.starts_with(keys::ROLE_PREFIX) && key != keys::WORKER_ROLE;
        donor.labels.iter().any(|(key, _)| is_role(key) && !blueprint.labels.has(key))
    };
    let has_other_hardware = |donor: &Learned| donor.blueprint.hardware != blueprint.hardware;
    let twin = same_system()
        .filter(is_same_type)
        .min_by_key(|donor| (!is_worker(donor), has_other_hardware(donor), has_other_role(donor)));
    if twin.is_none() && (nominal.milli_cpu == 0 || nominal.memory == 0) {
        return None;
    }
    let mut workers: Vec<_> = same_system().filter(is_worker).collect();
    workers.sort_by_key(|donor| {
        (has_other_role(donor), !is_same_type(donor), (donor.capacity.memory - nominal.memory).abs())
    });
    // A pool with huge pages is a tuned one, whose reservations are its own.
    let peers: Vec<_> =
        workers.iter().copied().filter(|donor| !has_other_role(donor) || donor.allocatable.huge_pages() == 0).collect();
    let worker = workers.first().copied();

    let mut sketch = size(group, &nominal, twin, &peers, windows);
    sketch.residents = worker.map(|donor| donor.mirrors.clone()).unwrap_or_default();
    sketch.attach_limits = match twin {
        Some(twin) if blueprint.attach_limits.is_empty() => twin.attach_limits.clone(),
        _ => blueprint.attach_limits.clone(),
    };
    sketch.node.taints = blueprint.taints.clone();
    sketch.origins.taints = blueprint.taints.iter().map(|taint| (taint.key.clone(), Origin::Declared)).collect();

    let mut labels = Labelling::default();
    labels.assume(group, &survey.config.templates.default_arch, windows);
    labels.borrow(blueprint, twin, worker, donors);
    labels.declare(blueprint, infrastructure);
    sketch.node.labels = labels.0.iter().map(|(key, (value, _))| (key.clone(), value.clone())).collect();
    sketch.origins.labels = labels.0.into_iter().map(|(key, (_, origin))| (key, origin)).collect();
    if let Some(twin) = twin.filter(|twin| !has_other_hardware(twin)) {
        if let Some((name, count)) = twin.allocatable.gpu().filter(|_| !sketch.node.allocatable.has_accelerator()) {
            sketch.node.capacity.set(name, count);
            sketch.node.allocatable.set(name, count);
        }
        if is_worker(&twin) {
            borrow_discoveries(&mut sketch, twin, group, survey.snapshot);
        }
    }
    // A driver of local disks would serve this node too, and only the node can show how large they are.
    for donor in workers.iter().filter(|donor| !donor.local_storage.is_empty()) {
        if sketch.local_storage.is_empty() && runs_agents_of(donor, &sketch.node, survey.snapshot) {
            sketch.local_storage = donor.local_storage.keys().map(|class| (class.clone(), i64::MAX)).collect();
        }
    }
    Some(sketch)
}

/// Takes over what agents found on a machine of the same type, if they would run here too.
fn borrow_discoveries(sketch: &mut Sketch, twin: &Learned, group: &Group, snapshot: &Snapshot) {
    let is_discovered = |key: &str| DISCOVERED.iter().any(|part| key.contains(part));
    let mut labels = labels_for(twin, group);
    let name = super::node_name(group);
    labels.edit(|key, value| {
        (is_discovered(key) || *value == name) && !twin.blueprint.labels.has(key) && !sketch.node.labels.has(key)
    });
    let mut node = sketch.node.clone();
    labels.iter().for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
    if !runs_agents_of(twin, &node, snapshot) {
        return;
    }
    for (resource, amount) in twin.allocatable.extended().filter(|(resource, _)| resource.starts_with(KUBEVIRT_DEVICES))
    {
        node.capacity.set(resource, amount);
        node.allocatable.set(resource, amount);
    }
    sketch.node = node;
    sketch.origins.labels.extend(labels.iter().map(|(key, _)| (key.clone(), seen(twin))));
    sketch.devices.raise_to(&twin.devices);
    (sketch.device_list, sketch.local_storage) = (twin.device_list.clone(), local_storage(twin));
}

/// A taint keeps off many DaemonSets that discover nothing, so only the known agents are asked.
fn runs_agents_of(donor: &Learned, node: &Node, snapshot: &Snapshot) -> bool {
    let theirs = Node { labels: donor.labels.clone(), taints: donor.taints.clone(), ..Node::default() };
    let own: Vec<_> = daemons::admitted_by(node, snapshot).map(|(key, _)| key).collect();
    let is_agent = |key: &ObjectKey| AGENTS.iter().any(|part| key.name.contains(part));
    daemons::admitted_by(&theirs, snapshot).all(|(key, _)| !is_agent(key) || own.contains(&key))
}

fn size(group: &Group, nominal: &Resources, twin: Option<&Learned>, peers: &[&Learned], windows: bool) -> Sketch {
    let (on_openshift, worker) = (!group.id.kind.is_cluster_api(), peers.first());
    let basic = |size: &Resources| Resources::new(size.milli_cpu, size.memory, 0, 0);
    let mut capacity = basic(twin.map_or(nominal, |twin| &twin.capacity));
    let mut allocatable = capacity.clone();
    if twin.is_none() {
        let measured = worker.filter(|donor| donor.blueprint.nominal.memory > 0);
        let visible = measured.map(|donor| donor.capacity.memory as f64 / donor.blueprint.nominal.memory as f64);
        let visible = visible.unwrap_or(if on_openshift { VISIBLE_MEMORY } else { 1.0 }).clamp(0.9, 1.0);
        allocatable.memory = (nominal.memory as f64 * visible) as i64;
    }
    // With no worker to go by, a control-plane node of the same type is better than nothing.
    let stand_in = twin.filter(|twin| peers.is_empty() && !is_worker(twin));
    let peers = if stand_in.is_some() { stand_in.as_slice() } else { peers };
    let reserved = reservation::like(peers, &allocatable).or(on_openshift.then(|| reservation::by_default(windows)));
    allocatable.add(&reserved.unwrap_or_default(), -1);
    allocatable.memory -= nominal.huge_pages();
    let allocatable_origin = twin.filter(|twin| peers.first() == Some(twin)).map_or(Origin::Assumed, seen);

    let usual_pods = worker.map_or(if on_openshift { OPENSHIFT_PODS } else { KUBELET_PODS }, |w| w.allocatable.pods);
    let pods = if nominal.pods > 0 { nominal.pods } else { usual_pods };
    let from_disk = |disk: i64| (disk, reservation::usable_disk(disk), Origin::Assumed);
    let storage = (nominal.storage > 0).then_some((nominal.storage, nominal.storage, Origin::Declared));
    let storage = storage.or(group.blueprint.root_disk.map(from_disk));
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
    Sketch {
        node: Node { capacity, allocatable, ..Node::default() },
        devices,
        device_list: Vec::new(),
        local_storage: Vec::new(),
        residents: Resources::default(),
        attach_limits: Vec::new(),
        origins: Origins {
            capacity: twin.map_or(Origin::Declared, seen),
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
        self.set(keys::ARCH[0], default_arch, Origin::Assumed);
        if !group.id.kind.is_cluster_api() {
            self.set(keys::WORKER_ROLE, &Str::default(), Origin::Assumed);
            self.set(keys::OS_ID, &if windows { "Windows" } else { "rhcos" }.into(), Origin::Assumed);
        }
        if let (Some(key), Some(zone)) = (&group.blueprint.csi_zone_key, &group.blueprint.zone) {
            self.set(key, zone, Origin::Assumed);
        }
    }

    fn borrow(&mut self, blueprint: &Blueprint, twin: Option<&Learned>, worker: Option<&Learned>, donors: &[Learned]) {
        let neighbour = donors.iter().find(|donor| match &blueprint.zone {
            Some(zone) => donor.labels.get(keys::ZONE[0]) == Some(zone),
            None => blueprint.location.is_some() && donor.blueprint.location == blueprint.location,
        });
        let wanted =
            [(twin, keys::ARCH[0]), (twin, keys::INSTANCE_TYPE[0]), (worker, keys::WORKER_ROLE), (worker, keys::OS_ID)];
        for (donor, key) in wanted.into_iter().filter_map(|(donor, key)| Some((donor?, key))) {
            // What the donor's own group declared is that group's, not the cluster's.
            if let Some(value) =
                donor.labels.get(key).filter(|_| key == keys::ARCH[0] || !donor.blueprint.labels.has(key))
            {
                self.set(key, value, seen(donor));
            }
        }
        let Some(donor) = neighbour.or(worker) else { return };
        let is_topology = |key: &str| key.starts_with("topology.") && !donor.blueprint.labels.has(key);
        for (key, value) in
            donor.labels.iter().filter(|(key, _)| is_topology(key) && (key.contains("zone") || key.contains("region")))
        {
            if neighbour.is_some() {
                self.set(key, value, seen(donor));
            } else if let Some(zone) =
                blueprint.zone.as_ref().filter(|_| Some(value) == donor.labels.get(keys::ZONE[0]))
            {
                self.set(key, zone, Origin::Assumed);
            }
        }
    }

    fn declare(&mut self, blueprint: &Blueprint, infrastructure: Option<&Infrastructure>) {
        let placed = [
            (keys::INSTANCE_TYPE, &blueprint.instance_type),
            (keys::REGION, &blueprint.region),
            (keys::ZONE, &blueprint.zone),
        ];
        for (names, value) in placed {
            value.iter().for_each(|value| self.set(names[0], value, Origin::Declared));
        }
        let listed = infrastructure.map(|template| &template.labels).into_iter().chain([&blueprint.labels]);
        listed.flat_map(Labels::iter).for_each(|(key, value)| self.set(key, value, Origin::Declared));
    }
}
