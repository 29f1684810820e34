//! Volumes: what ties a pod to a place without showing in its own spec.

use serde::{Deserialize, Serialize};

use super::{NodeSelector, Selector, Str};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Claim {
    pub volume: Option<Str>,
    pub class: Option<Str>,
    pub size: i64,
    /// `ReadWriteOncePod`.
    pub exclusive: bool,
    /// `ReadWriteMany` or `ReadOnlyMany`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// The node that the scheduler chose while the volume is being provisioned.
    pub selected_node: Option<Str>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub affinity: Option<NodeSelector>,
    /// From the volume's zone and region labels. Nodes without such labels pass.
    pub zones: Vec<Str>,
    pub regions: Vec<Str>,
    pub driver: Option<Str>,
    pub class: Option<Str>,
    pub size: i64,
    pub available: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageClass {
    pub waits_for_consumer: bool,
    /// `None` when volumes have to exist beforehand.
    pub provisioner: Option<Str>,
    pub allowed_topologies: Option<NodeSelector>,
}

/// How many volumes each CSI driver can attach to a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AttachLimits(pub Vec<(Str, i64)>);

/// A CSIDriver.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CsiDriver {
    /// The scheduler places a new volume only where a [`StorageCapacity`] has room for it.
    pub reports_capacity: bool,
}

/// A CSIStorageCapacity.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageCapacity {
    pub class: Str,
    /// `None` matches no node.
    pub nodes: Option<Selector>,
    /// The largest volume that can be made, in bytes.
    pub largest: i64,
}
