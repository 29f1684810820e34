//! What a pod's volume and device claims ask of a node.

use super::{Misfit, NodeInfo};
use crate::Snapshot;
use crate::model::*;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Needs<'a> {
    /// No node can take the pod.
    pub obstacle: Option<Misfit>,
    pub constraints: Vec<VolumeConstraint<'a>>,
    pub attachments: Vec<Attachment<'a>>,
    /// The claims that have yet to be allocated.
    pub devices: Vec<&'a DeviceDemand>,
    /// The pod would be evicted, so devices whose sharing is not modelled are no place for it.
    pub exact_devices: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Attachment<'a> {
    pub driver: &'a Str,
    /// The claim, if another bound pod uses it too. Otherwise it is left out, so that like pods share one demand.
    pub shared: Option<&'a ObjectKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum VolumeConstraint<'a> {
    Volume(&'a NodeSelector),
    Zone([&'static str; 2], &'a [Str]),
    /// The node that the volume is already being provisioned for.
    Node(&'a Str),
    /// An unbound claim needs a node where a volume can be made, or one that reaches enough spare volumes.
    Unbound {
        /// `None` if the class makes no volumes.
        provisioning: Option<Provisioning<'a>>,
        /// Where each spare volume that is large enough can be used; `None` is anywhere.
        spare: Vec<Option<&'a NodeSelector>>,
        /// The pod's claims of the class that are no smaller, which all draw on the same volumes.
        wanted: usize,
    },
    Devices(Str, &'a NodeSelector),
}

/// Where a volume can be made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Provisioning<'a> {
    /// `None` is anywhere.
    topologies: Option<&'a NodeSelector>,
    /// The class and the claim's size, if the driver reports its capacity.
    room: Option<(&'a Str, i64)>,
}

/// As in the scheduler, each claim is compared with the capacity on its own, and none is used up.
fn lacks_storage(class: &Str, bytes: i64, info: &NodeInfo<'_>, snapshot: &Snapshot) -> Option<Misfit> {
    let reported = snapshot.storage_near(&info.node.labels).map(|capacity| (&capacity.class, capacity.largest));
    let expected = info.template.iter().flat_map(|template| &template.local_storage).map(|(class, all)| (class, *all));
    let has_room = reported.chain(expected).any(|(of, largest)| of == class && largest >= bytes);
    // A driver of local disks reports nothing until it has a node.
    let may_bring_room = info.template.is_some() && !snapshot.has_storage_capacity(class);
    (!has_room && !may_bring_room).then(|| Misfit::StorageCapacity { class: class.clone(), bytes })
}

impl VolumeConstraint<'_> {
    pub fn misfit(&self, info: &NodeInfo<'_>, snapshot: &Snapshot) -> Option<Misfit> {
        let node = info.node;
        let reaches = |selector: &NodeSelector| selector.matches(&node.name, &node.labels);
        match self {
            VolumeConstraint::Volume(affinity) => (!reaches(affinity))
                .then(|| Misfit::VolumeAffinity { unmet: affinity.first_unmet(&node.name, &node.labels).cloned() }),
            VolumeConstraint::Zone(names, allowed) => {
                let located = node.label(keys::ZONE).or(node.label(keys::REGION)).is_some();
                (located && node.label(*names).is_none_or(|place| !allowed.contains(place)))
                    .then_some(Misfit::VolumeZone)
            }
            VolumeConstraint::Node(name) => (**name != node.name).then_some(Misfit::NoVolumeToBind),
            VolumeConstraint::Unbound { provisioning, spare, wanted } => {
                let misfit = match provisioning.as_ref().filter(|made| made.topologies.is_none_or(reaches)) {
                    Some(made) => made.room.and_then(|(class, bytes)| lacks_storage(class, bytes, info, snapshot)),
                    None => Some(Misfit::NoVolumeToBind),
                };
                misfit.filter(|_| spare.iter().filter(|affinity| affinity.is_none_or(reaches)).count() < *wanted)
            }
            VolumeConstraint::Devices(claim, nodes) => {
                (!reaches(nodes)).then(|| Misfit::Devices { claim: claim.clone() })
            }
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
            self.constraints.extend(volume.affinity.iter().map(VolumeConstraint::Volume));
            let places = [(keys::ZONE, &volume.zones), (keys::REGION, &volume.regions)];
            self.constraints.extend(
                places.into_iter().filter(|(_, at)| !at.is_empty()).map(|(key, at)| VolumeConstraint::Zone(key, at)),
            );
            self.attachments.extend(volume.driver.iter().map(attachment));
            return Ok(());
        }
        let class = claim.class.as_ref().and_then(|class| snapshot.storage_classes.get(class));
        let class =
            class.filter(|class| class.waits_for_consumer).ok_or(Misfit::ClaimUnbound { claim: name.clone() })?;
        self.constraints.extend(claim.selected_node.iter().map(VolumeConstraint::Node));
        self.attachments.extend(class.provisioner.iter().map(attachment));
        let driver = class.provisioner.as_ref().and_then(|driver| snapshot.csi_drivers.get(driver));
        let is_limited = claim.size > 0 && driver.is_some_and(|driver| driver.reports_capacity);
        let room = claim.class.as_ref().filter(|_| is_limited).map(|class| (class, claim.size));
        let topologies = class.allowed_topologies.as_ref();
        if class.provisioner.is_none() || topologies.is_some() || is_limited {
            let spare =
                snapshot.volumes.values().filter(|v| v.available && v.class == claim.class && v.size >= claim.size);
            let own_claims = distinct(&pod.claims).filter_map(|name| snapshot.claims.get(&pod.key.sibling(name)));
            self.constraints.push(VolumeConstraint::Unbound {
                provisioning: class.provisioner.is_some().then_some(Provisioning { topologies, room }),
                spare: spare.map(|volume| volume.affinity.as_ref()).collect(),
                wanted: own_claims
                    .filter(|c| c.volume.is_none() && c.class == claim.class && c.size >= claim.size)
                    .count(),
            });
        }
        Ok(())
    }

    fn add_devices(&mut self, snapshot: &'a Snapshot, pod: &Pod, name: &Str) -> Result<(), Misfit> {
        let unallocatable = || Misfit::Devices { claim: name.clone() };
        let claim = snapshot.device_claims.get(&pod.key.sibling(name)).ok_or_else(unallocatable)?;
        // An allocation outlives the pod's move only if somebody else holds it too.
        if let Some(allocation) = claim.allocation.as_ref().filter(|held| pod.node().is_none() || held.consumers > 1) {
            self.constraints
                .extend(allocation.nodes.iter().map(|nodes| VolumeConstraint::Devices(name.clone(), nodes)));
            return Ok(());
        }
        if claim.demand.options().any(|option| !snapshot.device_classes.contains_key(&option.class)) {
            return Err(unallocatable());
        }
        self.devices.push(&claim.demand);
        self.exact_devices = pod.node().is_some();
        Ok(())
    }
}

/// A pod may mount one claim as several volumes.
fn distinct(names: &[Str]) -> impl Iterator<Item = &Str> {
    names.iter().enumerate().filter(|(at, name)| !names[..*at].contains(name)).map(|(_, name)| name)
}
