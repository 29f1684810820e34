//! Nodes, as far as they are counted.

use bellows_core::model::{CPU, Selector, Str};
use bellows_core::proportional::CountedNode;
use serde::Deserialize;

use crate::objects::decode::wire::{Amounts, Condition, Manifest};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    allocatable: Amounts,
    conditions: Vec<Condition>,
}

/// The node's name and how it counts. Unlike the planner, the original looks at no condition but `Ready`.
pub fn counted_node(json: &str, selector: &Selector) -> serde_json::Result<(Str, CountedNode)> {
    let Manifest::<Spec, Status> { metadata, spec, status, .. } = serde_json::from_str(json)?;
    let node = CountedNode {
        selected: selector.matches(&metadata.labels.labels()),
        ready: Condition::holding(&status.conditions, "Ready").is_some(),
        cordoned: spec.unschedulable,
        milli_cpu: status.allocatable.get(CPU).unwrap_or(0),
    };
    Ok((metadata.name, node))
}
