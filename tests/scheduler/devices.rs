//! Random DRA devices, and claims with CEL selectors, prioritised lists and constraints.

use bellows_testkit::Rng;
use serde_json::{Value, json};

use crate::storage::object;
use crate::world::{ZONE, ZONES};

const VERSION: &str = "resource.k8s.io/v1";
const DRIVERS: [&str; 2] = ["gpu.example.com", "nic.example.com"];
const CLASSES: [&str; 4] = [DRIVERS[0], DRIVERS[1], "large", "any"];
/// `A` and `C` stand for the device's own attributes and capacity. Only `numa` may be missing.
const SELECTORS: [&str; 12] = [
    "A.model == 'a100'",
    "A.model in ['t4', 'l4'] || !A.ecc",
    "A.model.upperAscii().matches('^[AL]')",
    "cel.bind(own, A, own.ecc && own.model.size() == 2)",
    "C.memory.compareTo(quantity('16Gi')) >= 0",
    "C.memory.isLessThan(quantity('17G'))",
    "C.memory.sub(quantity('8Gi')).asInteger() > 0",
    "A.firmware.isGreaterThan(semver('1.9.0'))",
    "A.firmware.major() == 1 && A.firmware != semver('1.10.0')",
    "has(device.attributes['example.com'].numa) && device.attributes['example.com'].numa == 0",
    "device.attributes['example.com'].?numa.orValue(7) > 0",
    "!('model' in device.attributes['other.example.com'])",
];

fn selector(expression: &str) -> Value {
    let expression = expression
        .replace("A.", "device.attributes[device.driver].")
        .replace("A,", "device.attributes[device.driver],");
    json!({ "cel": { "expression": expression.replace("C.", "device.capacity[device.driver].") } })
}

pub fn classes() -> [Value; 4] {
    let of_driver = |driver| selector(&format!("device.driver == \"{driver}\""));
    let selectors = [
        vec![of_driver(DRIVERS[0])],
        vec![of_driver(DRIVERS[1])],
        vec![of_driver(DRIVERS[0]), selector(SELECTORS[4])],
        vec![],
    ];
    std::array::from_fn(|at| object(VERSION, "DeviceClass", CLASSES[at], json!({ "selectors": selectors[at] })))
}

fn devices(rng: &mut Rng) -> Vec<Value> {
    let count = rng.roll(1, 4);
    let device = |index| {
        let mut attributes = json!({
            "model": { "string": rng.pick(&["a100", "t4", "l4"]) }, "ecc": { "bool": rng.chance(70) },
            "firmware": { "version": rng.pick(&["1.2.3", "1.10.0", "1.10.0-rc.1", "2.0.0"]) },
        });
        if rng.chance(85) {
            attributes["example.com/numa"] = json!({ "int": rng.roll(0, 1) });
        }
        let capacity = json!({ "memory": { "value": rng.pick(&["8Gi", "16G", "16Gi", "40Gi"]) } });
        json!({ "name": format!("d{index}"), "attributes": attributes, "capacity": capacity })
    };
    (0..count).map(device).collect()
}

/// At times a pool has a slice of an older generation as well, which does not count.
pub fn slices(rng: &mut Rng, node: &str) -> Vec<Value> {
    let mut slices = Vec::new();
    for driver in DRIVERS {
        for generation in 1..=rng.pick(&[0, 1, 1, 2]) {
            let pool = json!({ "name": node, "generation": generation, "resourceSliceCount": 1 });
            let spec = json!({ "driver": driver, "nodeName": node, "pool": pool, "devices": devices(rng) });
            slices.push(object(VERSION, "ResourceSlice", &format!("{node}-{generation}-{driver}"), spec));
        }
    }
    slices
}

/// At times, devices that all nodes or those of a zone can reach.
pub fn networked_slice(rng: &mut Rng, prefix: &str) -> Option<Value> {
    let pool = json!({ "name": prefix, "generation": 1, "resourceSliceCount": 1 });
    let mut spec = json!({ "driver": DRIVERS[1], "pool": pool, "devices": devices(rng) });
    let in_zone = json!({ "matchExpressions": [{ "key": ZONE, "operator": "In", "values": [rng.pick(&ZONES)] }] });
    match rng.roll(1, 4) {
        1 => spec["allNodes"] = json!(true),
        2 => spec["nodeSelector"] = json!({ "nodeSelectorTerms": [in_zone] }),
        _ => return None,
    }
    Some(object(VERSION, "ResourceSlice", &format!("{prefix}-networked"), spec))
}

fn option(rng: &mut Rng, may_take_all: bool) -> Value {
    let class = if rng.chance(2) { "missing" } else { rng.pick(&CLASSES) };
    let selectors: Vec<_> = (0..rng.pick(&[0, 1, 1, 2])).map(|_| selector(rng.pick(&SELECTORS))).collect();
    let mut option = json!({ "deviceClassName": class, "selectors": selectors });
    match may_take_all && rng.chance(12) {
        true => option["allocationMode"] = json!("All"),
        false => option["count"] = json!(rng.pick(&[1, 1, 1, 2])),
    }
    option
}

/// The scheduler gives no verdict where `All` breaks a constraint, so no claim has both. In 1.34 it judges a later
/// subrequest for `All` by the selectors of the one before it, so only the first may be for `All`.
pub fn claim(rng: &mut Rng) -> Value {
    let (is_constrained, count) = (rng.chance(25), rng.pick(&[1, 1, 1, 2]));
    let mut named = vec![Vec::new(), vec!["r0"]];
    let request = |index| {
        if !rng.chance(35) {
            return json!({ "name": format!("r{index}"), "exactly": option(rng, !is_constrained) });
        }
        let mut options = vec![option(rng, !is_constrained)];
        options.extend(rng.several(1, 2, |rng| option(rng, false)));
        options.iter_mut().enumerate().for_each(|(at, option)| option["name"] = json!(format!("s{at}")));
        named.extend((index == 0).then(|| vec!["r0/s0"]));
        json!({ "name": format!("r{index}"), "firstAvailable": options })
    };
    let mut devices = json!({ "requests": (0..count).map(request).collect::<Vec<_>>() });
    if is_constrained {
        let attribute = rng.pick(&["example.com/numa", "gpu.example.com/model"]);
        devices["constraints"] = json!([{ "matchAttribute": attribute, "requests": rng.pick(&named) }]);
    }
    json!({ "devices": devices })
}
