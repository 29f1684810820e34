//! Volumes and devices: what ties a pod to a place without showing in its own spec.

use serde::{Deserialize, Serialize};

use super::{NodeSelector, Str};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Claim {
    pub volume: Option<Str>,
    pub class: Option<Str>,
    pub size: i64,
    /// `ReadWriteOncePod`.
    pub exclusive: bool,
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

/// A DRA ResourceClaim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClaim {
    /// Device classes and counts.
    pub requests: Vec<(Str, i64)>,
    /// It has selectors, constraints or alternatives that counting does not capture.
    pub selective: bool,
    pub allocation: Option<DeviceAllocation>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceAllocation {
    /// The driver of each allocated device.
    pub drivers: Vec<Str>,
    pub nodes: Option<NodeSelector>,
    pub consumers: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClass {
    pub driver: Option<Str>,
    /// It selects on more than the driver.
    pub selective: bool,
}

/// A DRA ResourceSlice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceSlice {
    pub node: Option<Str>,
    pub driver: Str,
    pub pool: Str,
    pub generation: i64,
    pub devices: i64,
}
