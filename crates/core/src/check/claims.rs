//! The filters for volumes.

use std::collections::BTreeSet;

use super::matching::{label, selects_labels, selects_node};
use super::trial::TrialNode;
use crate::Snapshot;
use crate::model::*;

pub fn claim_keys(pod: &Pod, names: &[Str]) -> impl Iterator<Item = ObjectKey> {
    names
        .iter()
        .map(|name| ObjectKey::new(pod.key.namespace.clone(), name.clone()))
        .collect::<BTreeSet<_>>()
        .into_iter()
}

/// No other pod holds a `ReadWriteOncePod` claim of this one.
pub fn are_free(snapshot: &Snapshot, candidates: &[TrialNode<'_>], pod: &Pod) -> bool {
    let exclusive = |key: &ObjectKey| snapshot.claims.get(key).is_some_and(|claim| claim.exclusive);
    claim_keys(pod, &pod.claims).filter(exclusive).all(|key| {
        let mut others = candidates.iter().flat_map(|candidate| &candidate.bound).filter(|other| other.key != pod.key);
        others.all(|other| claim_keys(other, &other.claims).all(|held| held != key))
    })
}

/// Every volume exists, or can be found or made, within reach of the node.
pub fn reach(snapshot: &Snapshot, candidate: &TrialNode<'_>, pod: &Pod) -> bool {
    let node = &*candidate.node;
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
        let can_make = class.provisioner.is_some()
            && near(&class.allowed_topologies)
            && has_storage(snapshot, candidate, class, claim);
        class.waits_for_consumer
            && claim.selected_node.iter().all(|selected| *selected == node.name)
            && (can_make
                || snapshot
                    .volumes
                    .iter()
                    .any(|(name, volume)| suits(volume) && near(&volume.affinity) && taken.insert(name)))
    })
}

fn has_storage(snapshot: &Snapshot, candidate: &TrialNode<'_>, class: &StorageClass, claim: &Claim) -> bool {
    let driver = class.provisioner.as_ref().and_then(|name| snapshot.csi_drivers.get(name));
    let is_enough = |class: &Str, bytes: i64| claim.class.as_ref() == Some(class) && bytes >= claim.size;
    let is_near = |nodes: &Selector| selects_labels(nodes, &candidate.node.labels);
    let mut capacities = snapshot.storage_capacities.values();
    claim.size == 0
        || !driver.is_some_and(|driver| driver.reports_capacity)
        || (candidate.template.is_some() && capacities.clone().all(|found| claim.class.as_ref() != Some(&found.class)))
        || capacities.any(|found| is_enough(&found.class, found.largest) && found.nodes.iter().any(is_near))
        || candidate.template.is_some_and(|template| template.local_storage.iter().any(|(of, all)| is_enough(of, *all)))
}

fn in_zone(volume: &Volume, node: &Node) -> bool {
    let [zone, region] = [keys::ZONE, keys::REGION].map(|names| names.iter().find_map(|key| label(&node.labels, key)));
    let allows = |places: &[Str], place| places.is_empty() || places.iter().any(|known| Some(&**known) == place);
    (zone, region) == (None, None) || (allows(&volume.zones, zone) && allows(&volume.regions, region))
}

pub fn can_attach(snapshot: &Snapshot, candidate: &TrialNode<'_>, pod: &Pod) -> bool {
    let limits = match candidate.template {
        Some(template) => Some(&template.attach_limits),
        None => snapshot.attach_limits.get(&candidate.node.name).map(|limits| &limits.0),
    };
    limits.into_iter().flatten().all(|(driver, limit)| {
        let volumes = |pod: &Pod| -> BTreeSet<ObjectKey> {
            claim_keys(pod, &pod.claims).filter(|key| driver_of(snapshot, key) == Some(driver)).collect()
        };
        let attached: BTreeSet<_> = candidate.bound.iter().flat_map(|other| volumes(other)).collect();
        // A placed pod may stand for another with volumes of its own, so each placement counts afresh.
        let new = |pod: &Pod| volumes(pod).difference(&attached).count();
        let total = attached.len() + candidate.placed.iter().map(|other| new(other)).sum::<usize>() + new(pod);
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
