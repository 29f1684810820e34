//! Claims, volumes, storage classes, their capacity, and attach limits.

use bellows_core::model::{self, AttachLimits, Claim, NodeTerm, Object, Operator, Requirement, Selector, Str, keys};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::requests::Requirements;
use super::selectors::{LabelSelector, NodeSelector};
use super::wire::{Amounts, Manifest, Meta, Text, present};
use crate::units::parse_quantity;

const EBS: &str = "ebs.csi.aws.com";
const GCE_DISK: &str = "pd.csi.storage.gke.io";
const AZURE_DISK: &str = "disk.csi.azure.com";
const CINDER: &str = "cinder.csi.openstack.org";
const VSPHERE: &str = "csi.vsphere.vmware.com";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimSpec {
    volume_name: Str,
    storage_class_name: Str,
    access_modes: Vec<Str>,
    resources: Requirements,
}

fn class_name(meta: &Meta, field: &Str) -> Option<Str> {
    present(meta.annotations.get("volume.beta.kubernetes.io/storage-class").unwrap_or(field))
}

pub fn claim(Manifest { metadata, spec, .. }: Manifest<ClaimSpec>) -> Option<Object> {
    // The scheduler places no pod on a claim that is being deleted, just as if it were gone.
    metadata.deletion_timestamp.is_none().then(|| {
        Object::Claim(Claim {
            volume: present(&spec.volume_name),
            class: class_name(&metadata, &spec.storage_class_name),
            size: spec.resources.requests.get("storage").unwrap_or(0),
            exclusive: spec.access_modes.iter().any(|mode| &**mode == "ReadWriteOncePod"),
            shared: spec.access_modes.iter().any(|mode| matches!(&**mode, "ReadWriteMany" | "ReadOnlyMany")),
            selected_node: metadata.annotations.get("volume.kubernetes.io/selected-node").cloned(),
        })
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSpec {
    capacity: Amounts,
    storage_class_name: Str,
    node_affinity: VolumeAffinity,
    claim_ref: Option<IgnoredAny>,
    csi: Option<Csi>,
    aws_elastic_block_store: Option<IgnoredAny>,
    gce_persistent_disk: Option<IgnoredAny>,
    azure_disk: Option<IgnoredAny>,
    cinder: Option<IgnoredAny>,
    vsphere_volume: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Deserialize)]
struct Csi {
    driver: Str,
}

#[derive(Default, Deserialize)]
pub struct VolumeStatus {
    phase: Option<Str>,
}

pub fn volume(Manifest { metadata, spec, status, .. }: Manifest<VolumeSpec, VolumeStatus>) -> Option<Object> {
    let places = |names: [&str; 2]| {
        let list = names.iter().find_map(|name| metadata.labels.get(name));
        list.into_iter().flat_map(|list| list.split("__")).map(Str::from).collect()
    };
    // In-tree volumes are served by their CSI successors, and count toward those drivers' limits.
    let in_tree = [
        (spec.aws_elastic_block_store, EBS),
        (spec.gce_persistent_disk, GCE_DISK),
        (spec.azure_disk, AZURE_DISK),
        (spec.cinder, CINDER),
        (spec.vsphere_volume, VSPHERE),
    ];
    let successor = || in_tree.iter().find_map(|(source, driver)| source.map(|_| Str::from(*driver)));
    Some(Object::Volume(model::Volume {
        affinity: spec.node_affinity.required.map(Into::into),
        zones: places(keys::ZONE),
        regions: places(keys::REGION),
        driver: spec.csi.map(|csi| csi.driver).or_else(successor),
        class: class_name(&metadata, &spec.storage_class_name),
        size: spec.capacity.get("storage").unwrap_or(0),
        available: spec.claim_ref.is_none()
            && metadata.deletion_timestamp.is_none()
            && status.phase.is_none_or(|phase| &*phase == "Available"),
    }))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Class {
    provisioner: Str,
    volume_binding_mode: Option<Str>,
    allowed_topologies: Option<Vec<Topology>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Topology {
    match_label_expressions: Vec<AllowedValues>,
}

#[derive(Deserialize)]
struct AllowedValues {
    key: Str,
    values: Vec<Text>,
}

pub fn class(class: Class) -> Option<Object> {
    let requirement = |AllowedValues { key, values }| Requirement {
        key,
        operator: Operator::In,
        values: values.into_iter().map(|value| value.0).collect(),
    };
    let term = |topology: Topology| NodeTerm {
        labels: Selector(topology.match_label_expressions.into_iter().map(requirement).collect()),
        names: Vec::new(),
    };
    Some(Object::StorageClass(model::StorageClass {
        waits_for_consumer: class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer"),
        provisioner: match &*class.provisioner {
            "" | "kubernetes.io/no-provisioner" => None,
            "kubernetes.io/aws-ebs" => Some(EBS.into()),
            "kubernetes.io/gce-pd" => Some(GCE_DISK.into()),
            "kubernetes.io/azure-disk" => Some(AZURE_DISK.into()),
            "kubernetes.io/cinder" => Some(CINDER.into()),
            "kubernetes.io/vsphere-volume" => Some(VSPHERE.into()),
            _ => Some(class.provisioner),
        },
        allowed_topologies: (class.allowed_topologies.filter(|terms| !terms.is_empty()))
            .map(|terms| model::NodeSelector(terms.into_iter().map(term).collect())),
    }))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CsiNodeSpec {
    drivers: Option<Vec<Driver>>,
}

#[derive(Deserialize)]
struct Driver {
    name: Str,
    allocatable: Option<Allocatable>,
}

#[derive(Deserialize)]
struct Allocatable {
    count: Option<i64>,
}

pub fn attach_limits(manifest: Manifest<CsiNodeSpec>) -> Option<Object> {
    let drivers = manifest.spec.drivers.into_iter().flatten();
    let mut limits: Vec<_> = drivers.filter_map(|driver| Some((driver.name, driver.allocatable?.count?))).collect();
    limits.sort();
    Some(Object::AttachLimits(AttachLimits(limits)))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DriverSpec {
    storage_capacity: bool,
}

pub fn driver(manifest: Manifest<DriverSpec>) -> Option<Object> {
    Some(Object::CsiDriver(model::CsiDriver { reports_capacity: manifest.spec.storage_capacity }))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Capacity {
    storage_class_name: Str,
    node_topology: Option<LabelSelector>,
    capacity: Option<Text>,
    maximum_volume_size: Option<Text>,
}

pub fn capacity(wire: Capacity) -> Option<Object> {
    Some(match wire.maximum_volume_size.or(wire.capacity).map_or(Ok(0), |amount| parse_quantity(&amount.0)) {
        Ok(largest) => {
            let nodes = wire.node_topology.map(Into::into);
            Object::StorageCapacity(model::StorageCapacity { class: wire.storage_class_name, nodes, largest })
        }
        Err(why) => Object::Unreadable(format!("capacity: {why}").into()),
    })
}
