//! The node of a group that has never had one, from what it declares and from the cluster's other nodes.

use std::collections::BTreeMap;

use super::Sketch;
use crate::memory::Learned;
use crate::model::*;
use crate::plan::survey::Survey;
use crate::report::{Origin, Origins};

/// What OpenShift keeps of every node: system-reserved and the eviction threshold.
const RESERVED_MILLI_CPU: i64 = 500;
const RESERVED_MEMORY: i64 = GIB + 100 * MIB;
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
    let twin = donors.iter().filter(is_same_type).min_by_key(|donor| !is_worker(donor));
    let nearest = donors.iter().filter(is_worker).min_by_key(|donor| (donor.capacity.memory - nominal.memory).abs());
    let worker = twin.filter(is_worker).or(nearest);
    if twin.is_none() && (nominal.milli_cpu == 0 || nominal.memory == 0) {
        return None;
    }

    let mut sketch = size(group, &nominal, twin, worker);
    sketch.residents = worker.map(|donor| donor.mirrors.clone()).unwrap_or_default();
    sketch.attach_limits = match twin {
        Some(twin) if blueprint.attach_limits.is_empty() => twin.attach_limits.clone(),
        _ => blueprint.attach_limits.clone(),
    };
    sketch.node.taints = blueprint.taints.clone();
    sketch.origins.taints = blueprint.taints.iter().map(|taint| (taint.key.clone(), Origin::Declared)).collect();

    let mut labels = Labelling::default();
    labels.assume(group, &survey.config.templates.default_arch);
    labels.borrow(blueprint, twin, worker, donors);
    labels.declare(blueprint, infrastructure);
    sketch.node.labels = labels.0.iter().map(|(key, (value, _))| (key.clone(), value.clone())).collect();
    sketch.origins.labels = labels.0.into_iter().map(|(key, (_, origin))| (key, origin)).collect();
    Some(sketch)
}

fn size(group: &Group, nominal: &Resources, twin: Option<&Learned>, worker: Option<&Learned>) -> Sketch {
    let on_openshift = !group.id.kind.is_cluster_api();
    let basic = |size: &Resources| Resources::new(size.milli_cpu, size.memory, 0, 0);
    let mut capacity = basic(twin.map_or(nominal, |twin| &twin.capacity));
    let (mut allocatable, allocatable_origin) = match (twin, worker) {
        (Some(twin), _) => (basic(&twin.allocatable), seen(twin)),
        (None, worker) => {
            let measured = worker.filter(|donor| donor.blueprint.nominal.memory > 0);
            let visible = measured.map(|donor| donor.capacity.memory as f64 / donor.blueprint.nominal.memory as f64);
            let visible = visible.unwrap_or(if on_openshift { VISIBLE_MEMORY } else { 1.0 }).clamp(0.9, 1.0);
            let mut usable = Resources::new(nominal.milli_cpu, (nominal.memory as f64 * visible) as i64, 0, 0);
            let usual = on_openshift.then(|| Resources::new(RESERVED_MILLI_CPU, RESERVED_MEMORY, 0, 0));
            let reserved = worker.map(|donor| basic(&donor.capacity.minus(&donor.allocatable))).or(usual);
            usable.add(&reserved.unwrap_or_default(), -1);
            (usable, Origin::Assumed)
        }
    };

    let usual_pods = worker.map_or(if on_openshift { OPENSHIFT_PODS } else { KUBELET_PODS }, |w| w.allocatable.pods);
    let pods = if nominal.pods > 0 { nominal.pods } else { usual_pods };
    let from_disk = |disk: i64| (disk, disk / 10 * 9 - GIB, Origin::Assumed);
    let storage = (nominal.storage > 0).then_some((nominal.storage, nominal.storage, Origin::Declared));
    let storage = storage.or(group.blueprint.root_disk.map(from_disk));
    (capacity.storage, allocatable.storage) = storage.as_ref().map_or((0, 0), |(all, usable, _)| (*all, *usable));
    (capacity.pods, allocatable.pods) = (pods, pods);

    let mut devices = Resources::default();
    for (name, amount) in twin.and_then(|twin| twin.allocatable.gpu()).into_iter().chain(nominal.extended()) {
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

    fn assume(&mut self, group: &Group, default_arch: &Str) {
        self.set(keys::OS[0], &"linux".into(), Origin::Assumed);
        self.set(keys::ARCH[0], default_arch, Origin::Assumed);
        if !group.id.kind.is_cluster_api() {
            self.set(keys::WORKER_ROLE, &Str::default(), Origin::Assumed);
            self.set(keys::OS_ID, &"rhcos".into(), Origin::Assumed);
        }
        if let (Some(key), Some(zone)) = (&group.blueprint.csi_zone_key, &group.blueprint.zone) {
            self.set(key, zone, Origin::Assumed);
        }
    }

    fn borrow(&mut self, blueprint: &Blueprint, twin: Option<&Learned>, worker: Option<&Learned>, donors: &[Learned]) {
        let neighbour =
            donors.iter().find(|d| blueprint.zone.is_some() && d.labels.get(keys::ZONE[0]) == blueprint.zone.as_ref());
        let wanted = [(twin, keys::ARCH[0]), (worker, keys::WORKER_ROLE), (worker, keys::OS_ID)];
        for (donor, key) in wanted.into_iter().filter_map(|(donor, key)| Some((donor?, key))) {
            // What the donor's own group declared is that group's, not the cluster's.
            if let Some(value) =
                donor.labels.get(key).filter(|_| key == keys::ARCH[0] || !donor.blueprint.labels.has(key))
            {
                self.set(key, value, seen(donor));
            }
        }
        let Some((zone, donor)) = blueprint.zone.as_ref().zip(neighbour.or(worker)) else { return };
        let is_topology = |key: &str| key.starts_with("topology.") && !donor.blueprint.labels.has(key);
        for (key, value) in donor.labels.iter().filter(|(key, _)| is_topology(key) && key.contains("zone")) {
            if neighbour.is_some() {
                self.set(key, value, seen(donor));
            } else if Some(value) == donor.labels.get(keys::ZONE[0]) {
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
