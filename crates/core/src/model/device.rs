//! Dynamic resource allocation: claims, classes and the devices that drivers publish.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::{NodeSelector, Str, Taint, Toleration};

/// A ResourceClaim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClaim {
    pub demand: DeviceDemand,
    pub allocation: Option<DeviceAllocation>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceDemand {
    /// Each request's options, of which the first that can be met is taken.
    pub requests: Vec<Vec<DeviceOption>>,
    pub constraints: Vec<MatchAttribute>,
    /// It also asks for something that is not modelled, such as a share of a device's capacity.
    pub unmodelled: bool,
}

impl DeviceDemand {
    pub fn options(&self) -> impl Iterator<Item = &DeviceOption> {
        self.requests.iter().flatten()
    }
}

/// An `exactly` request, or one entry of a `firstAvailable` list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceOption {
    /// `<request>` or `<request>/<subrequest>`.
    pub name: Str,
    pub class: Str,
    /// `None` takes every device that matches.
    pub count: Option<u32>,
    /// CEL expressions.
    pub selectors: Vec<Str>,
    pub tolerations: Vec<Toleration>,
    /// Access for monitoring, which uses no device up.
    pub admin: bool,
}

/// The devices of these requests, or of all if none is named, must agree on an attribute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MatchAttribute {
    pub attribute: Str,
    pub requests: Vec<Str>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceAllocation {
    pub devices: Vec<DeviceName>,
    pub nodes: Option<NodeSelector>,
    pub consumers: u32,
}

/// Where only the driver is known, `pool` and `name` are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceName {
    pub driver: Str,
    pub pool: Str,
    pub name: Str,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClass {
    /// CEL expressions.
    pub selectors: Vec<Str>,
}

/// A ResourceSlice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceSlice {
    pub driver: Str,
    pub pool: Str,
    pub generation: i64,
    /// How many slices the pool has in this generation. Zero if that is not known.
    pub pool_slices: usize,
    pub devices: Vec<(Reach, Arc<Device>)>,
}

/// The nodes that can use a device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reach {
    Node(Str),
    Selected(Arc<NodeSelector>),
    AllNodes,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Device {
    pub driver: Str,
    /// Empty for a device of which only the driver is known.
    pub name: Str,
    /// Names are `<domain>/<id>` here and in `capacity`.
    pub attributes: Vec<(Str, Attribute)>,
    pub capacity: Vec<(Str, Str)>,
    pub taints: Vec<Taint>,
    pub sharing: Sharing,
    #[serde(skip)]
    pub verdicts: SelectorCache,
}

impl Device {
    pub fn of_driver(driver: &str) -> Self {
        Device { driver: driver.into(), ..Device::default() }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(known, _)| &**known == name).map(|(_, value)| value)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Attribute {
    Int(i64),
    Bool(bool),
    String(Str),
    Version(Str),
}

/// What allocating a device takes away from other claims. Only the first is modelled exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Sharing {
    #[default]
    Exclusive,
    /// It draws on counters that other devices draw on too, and is taken for an exclusive one.
    Partition,
    /// Several claims may share its capacity, which is taken to be without end.
    Shared,
}

/// What each expression gave for one device, kept for as long as the device is unchanged. It is no part of its value.
#[derive(Debug, Default)]
pub struct SelectorCache(pub(crate) Mutex<Vec<(Str, Result<bool, Str>)>>);

impl Clone for SelectorCache {
    fn clone(&self) -> Self {
        SelectorCache::default()
    }
}

impl PartialEq for SelectorCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
