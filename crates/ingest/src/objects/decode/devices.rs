//! Dynamic resource allocation, in `v1` and in the beta versions.

use std::collections::BTreeMap;
use std::sync::Arc;

use bellows_core::model::{
    self, Attribute, DeviceAllocation, DeviceClaim, DeviceClass, DeviceDemand, DeviceName, DeviceOption, DeviceSlice,
    MatchAttribute, Object, Reach, Sharing, Str,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::scheduling::Toleration;
use super::selectors::{NodeSelector, effect};
use super::wire::{Manifest, Text, present};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClaimSpec {
    devices: Wanted,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wanted {
    requests: Vec<Request>,
    constraints: Vec<Constraint>,
}

/// `v1beta1` has the fields of `exactly` in the request itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    name: Str,
    exactly: Option<Box<Request>>,
    first_available: Vec<Request>,
    device_class_name: Str,
    allocation_mode: Str,
    count: Option<u32>,
    selectors: Vec<Selector>,
    tolerations: Vec<Toleration>,
    admin_access: bool,
    capacity: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Constraint {
    requests: Vec<Str>,
    match_attribute: Option<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Selector {
    cel: Cel,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cel {
    expression: Str,
}

fn expressions(selectors: Vec<Selector>) -> Vec<Str> {
    selectors.into_iter().map(|selector| selector.cel.expression).collect()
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
    results: Vec<AllocatedDevice>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AllocatedDevice {
    driver: Str,
    pool: Str,
    device: Str,
    admin_access: bool,
}

pub fn claim(Manifest { spec, status, .. }: Manifest<ClaimSpec, ClaimStatus>) -> Option<Object> {
    let mut demand = DeviceDemand::default();
    for mut request in spec.devices.requests {
        let name = request.name.clone();
        let options = match (request.exactly.take(), std::mem::take(&mut request.first_available)) {
            (Some(exact), _) => vec![(name, *exact)],
            (None, listed) if listed.is_empty() => vec![(name, request)],
            (None, listed) => listed.into_iter().map(|sub| (format!("{name}/{}", sub.name).into(), sub)).collect(),
        };
        demand.unmodelled |= options.iter().any(|(_, option)| option.capacity.is_some());
        let options: Vec<_> = options.into_iter().map(option).collect();
        // The scheduler of 1.34 judges a later subrequest for all devices by the selectors of the one before it.
        demand.unmodelled |= options.iter().skip(1).any(|option| option.count.is_none());
        demand.requests.push(options);
    }
    for Constraint { requests, match_attribute } in spec.devices.constraints {
        demand.unmodelled |= match_attribute.is_none();
        demand.constraints.extend(match_attribute.map(|attribute| MatchAttribute { attribute, requests }));
    }
    let allocation = status.allocation.map(|allocation| {
        // Access for monitoring does not use a device up.
        let used = allocation.devices.results.into_iter().filter(|result| !result.admin_access);
        DeviceAllocation {
            devices: used
                .map(|result| DeviceName { driver: result.driver, pool: result.pool, name: result.device })
                .collect(),
            nodes: allocation.node_selector.map(Into::into),
            consumers: status.reserved_for.len() as u32,
        }
    });
    Some(Object::DeviceClaim(DeviceClaim { demand, allocation }))
}

fn option((name, request): (Str, Request)) -> DeviceOption {
    DeviceOption {
        name,
        class: request.device_class_name,
        count: (&*request.allocation_mode != "All").then_some(request.count.unwrap_or(1)),
        selectors: expressions(request.selectors),
        tolerations: request.tolerations.into_iter().filter_map(Toleration::known).collect(),
        admin: request.admin_access,
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClassSpec {
    selectors: Vec<Selector>,
}

pub fn class(manifest: Manifest<ClassSpec>) -> Option<Object> {
    Some(Object::DeviceClass(DeviceClass { selectors: expressions(manifest.spec.selectors) }))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SliceSpec {
    node_name: Str,
    node_selector: Option<NodeSelector>,
    all_nodes: bool,
    driver: Str,
    pool: Pool,
    devices: Vec<Device>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pool {
    name: Str,
    generation: i64,
    resource_slice_count: usize,
}

/// `v1beta1` has all but the name under `basic`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Device {
    name: Str,
    basic: Option<Box<Device>>,
    attributes: BTreeMap<Str, AttributeValue>,
    capacity: BTreeMap<Str, CapacityValue>,
    taints: Vec<DeviceTaint>,
    consumes_counters: Vec<IgnoredAny>,
    allow_multiple_allocations: bool,
    node_name: Str,
    node_selector: Option<NodeSelector>,
    all_nodes: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AttributeValue {
    int: Option<i64>,
    bool: Option<bool>,
    string: Option<Text>,
    version: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CapacityValue {
    value: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeviceTaint {
    key: Str,
    value: Text,
    effect: Str,
}

fn reach(node: &Str, selector: Option<NodeSelector>, all_nodes: bool) -> Option<Reach> {
    let selected = || selector.map(|nodes| Reach::Selected(Arc::new(nodes.into())));
    present(node).map(Reach::Node).or_else(selected).or(all_nodes.then_some(Reach::AllNodes))
}

pub fn slice(Manifest { spec, .. }: Manifest<SliceSpec>) -> Option<Object> {
    let SliceSpec { node_name, node_selector, all_nodes, driver, pool, devices } = spec;
    let of_slice = reach(&node_name, node_selector, all_nodes);
    let devices = devices.into_iter().filter_map(|mut wire| {
        let name = wire.name.clone();
        let mut wire = wire.basic.take().map_or(wire, |basic| *basic);
        let reach = of_slice.clone().or_else(|| reach(&wire.node_name, wire.node_selector.take(), wire.all_nodes))?;
        Some((reach, Arc::new(device(&driver, name, wire))))
    });
    Some(Object::DeviceSlice(DeviceSlice {
        devices: devices.collect(),
        driver,
        pool: pool.name,
        generation: pool.generation,
        pool_slices: pool.resource_slice_count,
    }))
}

fn device(driver: &Str, name: Str, wire: Device) -> model::Device {
    let qualified = |name: Str| if name.contains('/') { name } else { format!("{driver}/{name}").into() };
    let attribute = |AttributeValue { int, bool, string, version }| {
        let text = string.map(|text| Attribute::String(text.0)).or(version.map(|text| Attribute::Version(text.0)));
        int.map(Attribute::Int).or(bool.map(Attribute::Bool)).or(text)
    };
    // A taint with the effect `None` only informs.
    let taint = |taint: DeviceTaint| {
        Some(model::Taint { effect: effect(&taint.effect)?, key: taint.key, value: taint.value.0 })
    };
    model::Device {
        driver: driver.clone(),
        name,
        attributes: wire
            .attributes
            .into_iter()
            .filter_map(|(name, value)| Some((qualified(name), attribute(value)?)))
            .collect(),
        capacity: wire.capacity.into_iter().map(|(name, amount)| (qualified(name), amount.value.0)).collect(),
        taints: wire.taints.into_iter().filter_map(taint).collect(),
        sharing: match (wire.allow_multiple_allocations, wire.consumes_counters.is_empty()) {
            (true, _) => Sharing::Shared,
            (false, false) => Sharing::Partition,
            (false, true) => Sharing::Exclusive,
        },
        ..model::Device::default()
    }
}
