//! The filters for volumes and devices.

use std::collections::BTreeSet;

use super::matching::{label, selects_node};
use super::trial::Host;
use crate::Snapshot;
use crate::model::*;

fn claim_keys(pod: &Pod, names: &[Str]) -> impl Iterator<Item = ObjectKey> {
    names
        .iter()
        .map(|name| ObjectKey::new(pod.key.namespace.clone(), name.clone()))
        .collect::<BTreeSet<_>>()
        .into_iter()
}

/// No other pod holds a `ReadWriteOncePod` claim of this one.
pub fn are_free(snapshot: &Snapshot, hosts: &[Host<'_>], pod: &Pod) -> bool {
    let exclusive = |key: &ObjectKey| snapshot.claims.get(key).is_some_and(|claim| claim.exclusive);
    claim_keys(pod, &pod.claims).filter(exclusive).all(|key| {
        let mut others = hosts.iter().flat_map(|host| &host.bound).filter(|other| other.key != pod.key);
        others.all(|other| claim_keys(other, &other.claims).all(|held| held != key))
    })
}

/// Every volume exists, or can be found or made, within reach of the node.
pub fn reach(snapshot: &Snapshot, node: &Node, pod: &Pod) -> bool {
    let near = |affinity: &Option<NodeSelector>| affinity.iter().all(|affinity| selects_node(affinity, node));
    let claims = claim_keys(pod, &pod.claims).map(|key| snapshot.claims.get(&key)).collect::<Option<Vec<_>>>();
    let Some(mut claims) = claims else { return false };
    // The largest claim chooses first, so any volume that it takes would have done for the later ones too.
    claims.sort_by_key(|claim| -claim.size);
    let mut taken = BTreeSet::new();
    claims.into_iter().all(|claim| {
        if let Some(name) = &claim.volume {
            return snapshot.volumes.get(name).is_some_and(|volume| near(&volume.affinity) && in_zone(volume, node));
        }
        let Some(class) = claim.class.as_ref().and_then(|name| snapshot.storage_classes.get(name)) else {
            return false;
        };
        let suits = |volume: &Volume| volume.available && volume.class == claim.class && volume.size >= claim.size;
        let can_make = class.provisioner.is_some() && near(&class.allowed_topologies);
        class.waits_for_consumer
            && claim.selected_node.iter().all(|selected| *selected == node.name)
            && (can_make
                || snapshot
                    .volumes
                    .iter()
                    .any(|(name, volume)| suits(volume) && near(&volume.affinity) && taken.insert(name)))
    })
}

fn in_zone(volume: &Volume, node: &Node) -> bool {
    let [zone, region] = [keys::ZONE, keys::REGION].map(|names| names.iter().find_map(|key| label(&node.labels, key)));
    let allows = |places: &[Str], place| places.is_empty() || places.iter().any(|known| Some(&**known) == place);
    (zone, region) == (None, None) || (allows(&volume.zones, zone) && allows(&volume.regions, region))
}

pub fn can_attach(snapshot: &Snapshot, host: &Host<'_>, pod: &Pod) -> bool {
    let limits = match host.template {
        Some(template) => Some(&template.attach_limits),
        None => snapshot.attach_limits.get(&host.node.name).map(|limits| &limits.0),
    };
    limits.into_iter().flatten().all(|(driver, limit)| {
        let volumes = |pod: &Pod| -> BTreeSet<ObjectKey> {
            claim_keys(pod, &pod.claims).filter(|key| driver_of(snapshot, key) == Some(driver)).collect()
        };
        let attached: BTreeSet<_> = host.bound.iter().flat_map(|other| volumes(other)).collect();
        // A placed pod may stand for another with volumes of its own, so each placement counts afresh.
        let new = |pod: &Pod| volumes(pod).difference(&attached).count();
        let total = attached.len() + host.placed.iter().map(|other| new(other)).sum::<usize>() + new(pod);
        new(pod) == 0 || total as i64 <= *limit
    })
}

fn driver_of<'a>(snapshot: &'a Snapshot, claim: &ObjectKey) -> Option<&'a Str> {
    let claim = snapshot.claims.get(claim)?;
    match (&claim.volume, &claim.class) {
        (Some(volume), _) => snapshot.volumes.get(volume)?.driver.as_ref(),
        (None, class) => snapshot.storage_classes.get(class.as_ref()?)?.provisioner.as_ref(),
    }
}

/// The allocation that the pod takes along. One that only a moving pod holds is given up.
fn lasting<'a>(claim: &'a DeviceClaim, pod: &Pod) -> Option<&'a DeviceAllocation> {
    claim.allocation.as_ref().filter(|held| held.consumers > 1 || !matches!(pod.state, PodState::Bound(_)))
}

/// The driver and count of each request that has yet to be allocated, or `None` if one can never be.
fn wanted_devices<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Option<Vec<(&'a Str, i64)>> {
    let mut wanted = Vec::new();
    for key in claim_keys(pod, &pod.device_claims) {
        let claim = snapshot.device_claims.get(&key)?;
        for (class, count) in claim.requests.iter().filter(|_| lasting(claim, pod).is_none()) {
            wanted.push((snapshot.device_classes.get(class)?.driver.as_ref()?, *count));
        }
    }
    Some(wanted)
}

pub fn have_devices(snapshot: &Snapshot, host: &Host<'_>, pod: &Pod) -> bool {
    let Some(mut wanted) = wanted_devices(snapshot, pod) else { return false };
    let drivers: Vec<&Str> = wanted.iter().map(|(driver, _)| *driver).collect();
    wanted.extend(host.placed.iter().filter_map(|other| wanted_devices(snapshot, other)).flatten());
    let enough = |driver: &&Str| {
        let asked: i64 = wanted.iter().filter(|(of, _)| of == driver).map(|(_, count)| count).sum();
        asked <= free_devices(snapshot, host, driver)
    };
    let allocations = claim_keys(pod, &pod.device_claims).filter_map(|key| lasting(&snapshot.device_claims[&key], pod));
    allocations.filter_map(|held| held.nodes.as_ref()).all(|nodes| selects_node(nodes, &host.node))
        && drivers.iter().all(enough)
}

fn free_devices(snapshot: &Snapshot, host: &Host<'_>, driver: &Str) -> i64 {
    if let Some(template) = host.template {
        return template.free.get(&format!("{}{driver}", keys::DEVICE_PREFIX));
    }
    let slices = || snapshot.device_slices.values().filter(|slice| slice.driver == *driver);
    let current =
        |slice: &&DeviceSlice| slices().all(|other| other.pool != slice.pool || other.generation <= slice.generation);
    let own = slices().filter(|slice| slice.node.as_ref() == Some(&host.node.name)).filter(current);
    let claims: BTreeSet<_> = host.bound.iter().flat_map(|pod| claim_keys(pod, &pod.device_claims)).collect();
    let allocations = claims.iter().filter_map(|key| snapshot.device_claims.get(key)?.allocation.as_ref());
    let held = allocations.flat_map(|held| &held.drivers).filter(|held| *held == driver).count();
    own.map(|slice| slice.devices).sum::<i64>() - held as i64
}
