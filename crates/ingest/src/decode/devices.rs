//! Dynamic resource allocation, as far as counting devices by driver goes.

use bellows_core::model::{DeviceAllocation, DeviceClaim, DeviceClass, DeviceSlice, Object, Str};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::selectors::NodeSelector;
use super::wire::{Manifest, present};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClaimSpec {
    devices: Wanted,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wanted {
    requests: Vec<Request>,
    constraints: Vec<IgnoredAny>,
}

/// `v1beta1` has the fields of `exactly` in the request itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    exactly: Option<Box<Request>>,
    first_available: Vec<Request>,
    device_class_name: Str,
    allocation_mode: Str,
    count: Option<i64>,
    selectors: Vec<IgnoredAny>,
    admin_access: bool,
    capacity: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimStatus {
    allocation: Option<Allocation>,
    reserved_for: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allocation {
    devices: Allocated,
    node_selector: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Allocated {
    results: Vec<Device>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Device {
    driver: Str,
    admin_access: bool,
}

pub fn claim(Manifest { spec, status, .. }: Manifest<ClaimSpec, ClaimStatus>) -> Option<Object> {
    let mut claim = DeviceClaim { selective: !spec.devices.constraints.is_empty(), ..DeviceClaim::default() };
    for request in &spec.devices.requests {
        let exact = request.exactly.as_deref().or(request.first_available.first()).unwrap_or(request);
        claim.requests.push((exact.device_class_name.clone(), exact.count.unwrap_or(1)));
        claim.selective |= request.first_available.len() > 1
            || !exact.selectors.is_empty()
            || &*exact.allocation_mode == "All"
            || exact.admin_access
            || exact.capacity.is_some();
    }
    claim.allocation = status.allocation.map(|allocation| DeviceAllocation {
        // Access for monitoring does not use a device up.
        drivers: allocation.devices.results.into_iter().filter(|d| !d.admin_access).map(|d| d.driver).collect(),
        nodes: allocation.node_selector.map(Into::into),
        consumers: status.reserved_for.len() as u32,
    });
    Some(Object::DeviceClaim(claim))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClassSpec {
    selectors: Vec<ClassSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClassSelector {
    cel: Cel,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cel {
    expression: String,
}

pub fn class(manifest: Manifest<ClassSpec>) -> Option<Object> {
    let mut class = DeviceClass::default();
    for expression in manifest.spec.selectors.iter().map(|selector| &selector.cel.expression) {
        for term in expression.split("&&") {
            match driver_in(term).filter(|_| !expression.contains("||") && class.driver.is_none()) {
                Some(driver) => class.driver = Some(driver.into()),
                None => class.selective = true,
            }
        }
    }
    Some(Object::DeviceClass(class))
}

/// The driver in `device.driver == "name"`.
fn driver_in(term: &str) -> Option<&str> {
    let quoted = term.trim().strip_prefix("device.driver")?.trim_start().strip_prefix("==")?.trim_start();
    quoted.strip_prefix(['"', '\''])?.strip_suffix(['"', '\'']).filter(|name| !name.contains(['"', '\'']))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SliceSpec {
    node_name: Str,
    driver: Str,
    pool: Pool,
    devices: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pool {
    name: Str,
    generation: i64,
}

pub fn slice(Manifest { spec, .. }: Manifest<SliceSpec>) -> Option<Object> {
    Some(Object::DeviceSlice(DeviceSlice {
        node: present(&spec.node_name),
        driver: spec.driver,
        pool: spec.pool.name,
        generation: spec.pool.generation,
        devices: spec.devices.len() as i64,
    }))
}
