//! Controllers, disruption budgets, namespaces, upgrades and the priority expander's table.

use std::collections::BTreeMap;
use std::time::Duration;

use bellows_core::model::{Budget, Deployment, Namespace, Object, Priorities, Selector, Workload, keys};
use bellows_core::start_first::parse_annotation;
use serde::Deserialize;
use serde_json::Value;

use super::selectors::{LabelSelector, node_selector};
use super::wire::{Manifest, Meta};
use super::{Decoder, PRIORITY_CONFIG_MAP};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Replicas {
    replicas: Option<u32>,
    min_ready_seconds: u32,
}

pub fn workload(manifest: Manifest<Replicas>) -> Option<Object> {
    let Manifest { metadata: Meta { annotations, .. }, spec, .. } = manifest;
    // A Deployment notes its size, and its size with the surge, on its ReplicaSets, and copies its annotations there.
    let count = |name| annotations.under("deployment.kubernetes.io", name)?.parse::<u32>().ok();
    let deployment = count("desired-replicas").map(|replicas| Deployment {
        replicas,
        may_surge: count("max-replicas").is_some_and(|most| most > replicas),
        min_ready: Duration::from_secs(spec.min_ready_seconds.into()),
        starts_first: annotations.get(keys::START_FIRST).and_then(|value| parse_annotation(value)),
    });
    Some(Object::Workload(Workload { replicas: spec.replicas, deployment }))
}

#[derive(Default, Deserialize)]
pub struct BudgetSpec {
    selector: Option<LabelSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetStatus {
    disruptions_allowed: i32,
    current_healthy: i32,
    desired_healthy: i32,
    observed_generation: Option<i64>,
}

pub fn budget(manifest: Manifest<BudgetSpec, BudgetStatus>) -> Option<Object> {
    let Manifest { api_version, metadata, spec, status, .. } = manifest;
    // In v1beta1 an empty selector matched nothing.
    let selector = spec.selector.map(Selector::from).filter(|s| !s.0.is_empty() || &*api_version != "policy/v1beta1");
    // The eviction API refuses everything until the status has caught up with the spec.
    let is_stale = status.observed_generation.is_some_and(|seen| seen < metadata.generation);
    let allowed = if is_stale { 0 } else { status.disruptions_allowed };
    Some(Object::Budget(Budget { selector, allowed, is_short: status.current_healthy < status.desired_healthy }))
}

/// The newest entry of a ClusterVersion's history is `Partial` until the upgrade has ended.
pub fn upgrade(cluster_version: &Value) -> Option<Object> {
    let newest = &cluster_version["status"]["history"][0];
    (newest["state"] == "Partial")
        .then(|| Object::Upgrade(newest["version"].as_str().unwrap_or("another release").into()))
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
