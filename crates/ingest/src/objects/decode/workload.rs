//! Controllers, disruption budgets, namespaces and the priority expander's table.

use std::collections::BTreeMap;

use bellows_core::model::{Budget, Namespace, Object, Priorities, Selector, Workload};
use serde::Deserialize;
use serde_json::Value;

use super::selectors::{LabelSelector, node_selector};
use super::wire::{Manifest, Meta};
use super::{Decoder, PRIORITY_CONFIG_MAP};

#[derive(Default, Deserialize)]
pub struct Replicas {
    replicas: Option<u32>,
}

pub fn workload(manifest: Manifest<Replicas>) -> Option<Object> {
    Some(Object::Workload(Workload { replicas: manifest.spec.replicas }))
}

#[derive(Default, Deserialize)]
pub struct BudgetSpec {
    selector: Option<LabelSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetStatus {
    disruptions_allowed: i32,
    observed_generation: Option<i64>,
}

pub fn budget(manifest: Manifest<BudgetSpec, BudgetStatus>) -> Option<Object> {
    let Manifest { api_version, metadata, spec, status, .. } = manifest;
    // In v1beta1 an empty selector matched nothing.
    let selector = spec.selector.map(Selector::from).filter(|s| !s.0.is_empty() || &*api_version != "policy/v1beta1");
    // The eviction API refuses everything until the status has caught up with the spec.
    let is_stale = status.observed_generation.is_some_and(|seen| seen < metadata.generation);
    Some(Object::Budget(Budget { selector, allowed: if is_stale { 0 } else { status.disruptions_allowed } }))
}

pub fn namespace(meta: &Meta) -> Option<Object> {
    let mut labels = meta.labels.labels();
    labels.set("kubernetes.io/metadata.name", meta.name.clone());
    // The DaemonSet controller heeds both, and passes over one that it cannot parse.
    let annotated = ["openshift.io/node-selector", "scheduler.alpha.kubernetes.io/node-selector"];
    let selectors =
        annotated.into_iter().filter_map(|key| Some(node_selector(meta.annotations.get(key)?).unwrap_or_default()));
    let node_selector = selectors.reduce(|first, second| Selector([first.0, second.0].concat()));
    Some(Object::Namespace(Namespace { labels, node_selector }))
}

pub fn priorities(decoder: &Decoder, meta: &Meta, config_map: &Value) -> Option<Object> {
    if &*meta.name != PRIORITY_CONFIG_MAP || decoder.namespace.as_ref().is_some_and(|ours| *ours != meta.namespace) {
        return None;
    }
    let table = config_map["data"]["priorities"].as_str().ok_or_else(|| "the key is missing".to_owned());
    Some(match table.and_then(priority_table) {
        Ok(priorities) => Object::Priorities(priorities),
        Err(why) => Object::Unreadable(format!("data.priorities: {why}").into()),
    })
}

fn priority_table(yaml: &str) -> Result<Priorities, String> {
    let table: Option<BTreeMap<i64, Vec<String>>> =
        serde_saphyr::from_str_with_options(yaml, crate::manifests::yaml_options())
            .map_err(|error| format!("{error}; write a map from each priority to a list of patterns"))?;
    let mut priorities = Priorities::default();
    for (priority, patterns) in table.ok_or("the table is empty")? {
        for pattern in patterns {
            priorities.add(priority, &pattern).map_err(|error| format!("pattern {pattern:?}: {error}"))?;
        }
    }
    Ok(priorities)
}
