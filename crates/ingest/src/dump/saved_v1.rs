//! Snapshots of version 1, in which a namespace was its labels and DRA devices were counted by driver.

use serde_json::{Value, json};

use crate::objects::decode::wire::items;

pub const API_VERSION: &str = "snapshot.bellows.dev/v1";

/// Rewrites an item as version 2 has it. A damaged one stays damaged.
pub fn migrate(item: &mut Value) {
    let Some((kind, old)) = item.get_mut("object").and_then(Value::as_object_mut).and_then(|o| o.iter_mut().next())
    else {
        return;
    };
    *old = match &**kind {
        _ if !old.is_object() => return,
        "namespace" => json!({ "labels": old }),
        "deviceClaim" => claim(old),
        "deviceClass" => class(old),
        "deviceSlice" => slice(old),
        _ => return,
    };
}

fn claim(old: &Value) -> Value {
    let requests: Vec<_> =
        items(&old["requests"]).iter().map(|pair| json!([{ "class": pair[0], "count": pair[1] }])).collect();
    let held = &old["allocation"];
    let devices: Vec<_> = items(&held["drivers"]).iter().map(|driver| json!({ "driver": driver })).collect();
    let allocation =
        held.is_object().then(|| json!({ "devices": devices, "nodes": held["nodes"], "consumers": held["consumers"] }));
    json!({ "demand": { "requests": requests, "unmodelled": old["selective"] == true }, "allocation": allocation })
}

fn class(old: &Value) -> Value {
    let by_driver = old["driver"].is_string().then(|| format!("device.driver == {}", old["driver"]));
    // The rest of its selector was not saved. This one fails on every real device, so no pod is moved on a guess.
    let rest = (old["selective"] == true || by_driver.is_none()).then(|| "device.notSavedInThisSnapshot".to_owned());
    json!({ "selectors": by_driver.into_iter().chain(rest).collect::<Vec<_>>() })
}

fn slice(old: &Value) -> Value {
    /// The API's limit.
    const MOST_DEVICES: u64 = 128;
    let count = old["devices"].as_u64().filter(|_| old["node"].is_string()).unwrap_or(0).min(MOST_DEVICES);
    let devices = vec![json!([{ "node": old["node"] }, { "driver": old["driver"] }]); count as usize];
    json!({ "driver": old["driver"], "pool": old["pool"], "generation": old["generation"], "devices": devices })
}
