//! What `policy.yaml` changes.

mod buying;
mod consolidation;
mod disruption;
mod reserves;

use bellows_core::Action;
use serde_json::{Value, json};

use crate::rig::*;

fn policy(text: &str) -> Value {
    let metadata = json!({ "name": "bellows", "namespace": NAMESPACE });
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "policy.yaml": text } })
}

fn eviction_times(played: &Played) -> Vec<f64> {
    played.actions().filter(|(_, action)| matches!(action, Action::Evict { .. })).map(|(at, _)| at).collect()
}
