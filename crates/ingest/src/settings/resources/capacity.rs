//! Copies the size that the Machine API writes on a MachineSet into the annotations that the autoscaler prefers.
//!
//! A copy follows its source, as when the instance type changes. A value that somebody set by hand stays.

use bellows_core::model::{MIB, keys};
use serde_json::{Map, Value};

use crate::objects::decode::{CAPACITY, MACHINE_API};
use crate::objects::edit::{annotate, annotation, remove_annotation};

/// The values that are copies, as a JSON object. Whatever cannot be read in it counts as set by hand.
const COPIES: &str = "bellows.dev/copied-capacity";

/// Returns whether the group changed.
pub fn copy(group: &mut Value) -> bool {
    let before = group["metadata"]["annotations"].clone();
    remove(group);
    let source = |name| annotation(group, &format!("{MACHINE_API}/{name}")).map(str::to_owned);
    let gpu_type = |count: String| if count == "0" { String::new() } else { keys::GPU_RESOURCES[0].to_owned() };
    let wanted = [
        ("cpu", source("vCPU")),
        ("memory", source("memoryMb").and_then(|text| text.parse::<u32>().ok()).map(|n| decimal(i64::from(n) * MIB))),
        ("gpu-count", source("GPU")),
        ("gpu-type", source("GPU").map(gpu_type)),
        ("maxPods", source("maxPods")),
    ];
    let mut copies = Map::new();
    for (name, value) in wanted {
        let key = format!("{CAPACITY}/{name}");
        // An equal value is the stock operator's copy, and is ours from now on.
        if let Some(value) = value.filter(|value| annotation(group, &key).is_none_or(|present| present == value)) {
            annotate(group, &key, &value);
            copies.insert(name.into(), value.into());
        }
    }
    if !copies.is_empty() {
        annotate(group, COPIES, &Value::Object(copies).to_string());
    }
    group["metadata"]["annotations"] != before
}

pub fn remove(group: &mut Value) {
    let copies: Map<_, _> =
        annotation(group, COPIES).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    for (name, value) in copies {
        let key = format!("{CAPACITY}/{name}");
        if annotation(group, &key) == value.as_str() {
            remove_annotation(group, &key);
        }
    }
    remove_annotation(group, COPIES);
}

/// The canonical form of a decimal quantity: the largest suffix that keeps it whole.
fn decimal(amount: i64) -> String {
    let suffixes = [(1_000_000_000, "G"), (1_000_000, "M"), (1_000, "k")];
    let (unit, suffix) = suffixes.into_iter().find(|(unit, _)| amount > 0 && amount % unit == 0).unwrap_or((1, ""));
    format!("{}{suffix}", amount / unit)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_copy_follows_its_source_and_a_value_set_by_hand_stays() {
        let (cpu, memory) = (format!("{CAPACITY}/cpu"), format!("{CAPACITY}/memory"));
        let given = json!({ "machine.openshift.io/vCPU": "4", "machine.openshift.io/memoryMb": "16384", &cpu: "3" });
        let mut group = json!({ "metadata": { "annotations": given } });
        assert!(copy(&mut group) && !copy(&mut group));
        assert_eq!(annotation(&group, &memory), Some("17179869184"));

        annotate(&mut group, "machine.openshift.io/memoryMb", "16000");
        assert!(copy(&mut group));
        assert_eq!((annotation(&group, &cpu), annotation(&group, &memory)), (Some("3"), Some("16777216k")));

        remove(&mut group);
        annotate(&mut group, "machine.openshift.io/memoryMb", "16384");
        assert_eq!(group["metadata"]["annotations"], given);
    }
}
