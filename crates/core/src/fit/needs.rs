//! What a pod's volume and device claims ask of a node.

use super::Misfit;
use crate::Snapshot;
use crate::model::*;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Needs<'a> {
    /// No node can take the pod.
    pub obstacle: Option<Misfit>,
    pub ties: Vec<Tie<'a>>,
    pub attachments: Vec<Attachment<'a>>,
    pub devices: Resources,
    /// A device claim that counting only approximates.
    pub inexact_claim: Option<Str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Attachment<'a> {
    pub driver: &'a Str,
    /// The claim, if another bound pod uses it too. Otherwise it is left out, so that like pods share one demand.
    pub shared: Option<&'a ObjectKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tie<'a> {
    Volume(&'a NodeSelector),
    Zone([&'static str; 2], &'a [Str]),
    /// The node that the volume is already being provisioned for.
    Node(&'a Str),
    /// An unbound claim needs a node where a volume can be made, or one that reaches enough spare volumes.
    Unbound {
        provisioned_on: Option<&'a NodeSelector>,
        /// Where each spare volume that is large enough can be used; `None` is anywhere.
        spare: Vec<Option<&'a NodeSelector>>,
        /// The pod's claims of the class that are no smaller, which all draw on the same volumes.
        wanted: usize,
    },
    Devices(Str, &'a NodeSelector),
}

impl Tie<'_> {
    pub fn misfit(&self, node: &Node) -> Option<Misfit> {
        let reaches = |selector: &NodeSelector| selector.matches(&node.name, &node.labels);
        match self {
            Tie::Volume(affinity) => (!reaches(affinity))
                .then(|| Misfit::VolumeAffinity { unmet: affinity.first_unmet(&node.name, &node.labels).cloned() }),
            Tie::Zone(names, allowed) => {
                let located = node.label(keys::ZONE).or(node.label(keys::REGION)).is_some();
                (located && node.label(*names).is_none_or(|place| !allowed.contains(place)))
                    .then_some(Misfit::VolumeZone)
            }
            Tie::Node(name) => (**name != node.name).then_some(Misfit::NoVolumeToBind),
            Tie::Unbound { provisioned_on, spare, wanted } => {
                let found = || spare.iter().filter(|affinity| affinity.is_none_or(reaches)).count();
                (!provisioned_on.is_some_and(reaches) && found() < *wanted).then_some(Misfit::NoVolumeToBind)
            }
            Tie::Devices(claim, nodes) => (!reaches(nodes)).then(|| Misfit::Devices { claim: claim.clone() }),
        }
    }
}

impl<'a> Needs<'a> {
    pub fn of(snapshot: &'a Snapshot, pod: &Pod) -> Self {
        let mut needs = Needs::default();
        let volumes = distinct(&pod.claims).try_for_each(|claim| needs.add_volume(snapshot, pod, claim));
        let devices = distinct(&pod.device_claims).try_for_each(|claim| needs.add_devices(snapshot, pod, claim));
        needs.obstacle = volumes.and(devices).err();
        needs
    }

    fn add_volume(&mut self, snapshot: &'a Snapshot, pod: &Pod, name: &Str) -> Result<(), Misfit> {
        let missing = || Misfit::ClaimMissing { claim: name.clone() };
        let (key, claim) = snapshot.claims.get_key_value(&pod.key.sibling(name)).ok_or_else(missing)?;
        let own_uses = pod.claims.iter().filter(|own| *own == name && pod.node().is_some()).count() as u32;
        let shared = snapshot.pods.claim_users.get(key).is_some_and(|uses| *uses > own_uses).then_some(key);
        let attachment = |driver| Attachment { driver, shared };
        if claim.exclusive && shared.is_some() {
            return Err(Misfit::ClaimInUse { claim: name.clone() });
        }
        if let Some(volume) = &claim.volume {
            let volume = snapshot.volumes.get(volume).ok_or_else(missing)?;
            self.ties.extend(volume.affinity.iter().map(Tie::Volume));
            let places = [(keys::ZONE, &volume.zones), (keys::REGION, &volume.regions)];
            self.ties.extend(places.into_iter().filter(|(_, at)| !at.is_empty()).map(|(key, at)| Tie::Zone(key, at)));
            self.attachments.extend(volume.driver.iter().map(attachment));
            return Ok(());
        }
        let class = claim.class.as_ref().and_then(|class| snapshot.storage_classes.get(class));
        let class =
            class.filter(|class| class.waits_for_consumer).ok_or(Misfit::ClaimUnbound { claim: name.clone() })?;
        self.ties.extend(claim.selected_node.iter().map(Tie::Node));
        self.attachments.extend(class.provisioner.iter().map(attachment));
        if class.provisioner.is_none() || class.allowed_topologies.is_some() {
            let spare =
                snapshot.volumes.values().filter(|v| v.available && v.class == claim.class && v.size >= claim.size);
            let rivals = distinct(&pod.claims).filter_map(|name| snapshot.claims.get(&pod.key.sibling(name)));
            self.ties.push(Tie::Unbound {
                provisioned_on: class.provisioner.as_ref().and(class.allowed_topologies.as_ref()),
                spare: spare.map(|volume| volume.affinity.as_ref()).collect(),
                wanted: rivals.filter(|c| c.volume.is_none() && c.class == claim.class && c.size >= claim.size).count(),
            });
        }
        Ok(())
    }

    fn add_devices(&mut self, snapshot: &'a Snapshot, pod: &Pod, name: &Str) -> Result<(), Misfit> {
        let unallocatable = || Misfit::Devices { claim: name.clone() };
        let claim = snapshot.device_claims.get(&pod.key.sibling(name)).ok_or_else(unallocatable)?;
        // An allocation outlives the pod's move only if somebody else holds it too.
        if let Some(allocation) = claim.allocation.as_ref().filter(|held| pod.node().is_none() || held.consumers > 1) {
            self.ties.extend(allocation.nodes.iter().map(|nodes| Tie::Devices(name.clone(), nodes)));
            return Ok(());
        }
        for (class, count) in &claim.requests {
            let class = snapshot.device_classes.get(class).ok_or_else(unallocatable)?;
            if claim.selective || class.selective || class.driver.is_none() {
                self.inexact_claim = Some(name.clone());
            }
            let resource = format!("{}{}", keys::DEVICE_PREFIX, class.driver.as_ref().ok_or_else(unallocatable)?);
            self.devices.set(&resource, self.devices.get(&resource).saturating_add(*count));
        }
        Ok(())
    }
}

/// A pod may mount one claim as several volumes.
fn distinct(names: &[Str]) -> impl Iterator<Item = &Str> {
    names.iter().enumerate().filter(|(at, name)| !names[..*at].contains(name)).map(|(_, name)| name)
}

/// The devices that the pods' claims hold, each claim counted once.
pub(crate) fn allocated_devices<'a>(snapshot: &Snapshot, pods: impl Iterator<Item = &'a Pod>) -> Resources {
    let claims: std::collections::BTreeSet<_> =
        pods.flat_map(|pod| pod.device_claims.iter().map(|claim| pod.key.sibling(claim))).collect();
    let mut held = Resources::default();
    let allocations = claims.iter().filter_map(|claim| snapshot.device_claims.get(claim)?.allocation.as_ref());
    for driver in allocations.flat_map(|allocation| &allocation.drivers) {
        let resource = format!("{}{driver}", keys::DEVICE_PREFIX);
        held.set(&resource, held.get(&resource) + 1);
    }
    held
}
