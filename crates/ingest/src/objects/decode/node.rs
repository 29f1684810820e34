//! Nodes.

use std::collections::BTreeMap;

use bellows_core::Time;
use bellows_core::model::{Node, Object, ObjectKey, RemovalNote, Str};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::MACHINE_API;
use super::selectors::{Taint, taints};
use super::wire::{Amounts, Condition, Manifest, Pairs, revealed};
use crate::objects::edit::{CORDONED, REMOVAL_NOTE};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    #[serde(rename = "providerID")]
    provider_id: Str,
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    capacity: Amounts,
    allocatable: Option<Amounts>,
    conditions: Vec<Condition>,
}

/// The field managers under which people label nodes: `kubectl` and `oc`, and a browser in the console.
const PEOPLE: [&str; 4] = ["kubectl-label", "kubectl-edit", "kubectl-patch", "Mozilla"];

pub type NodeManifest = Manifest<Spec, Status, Option<Vec<ManagedFields>>>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ManagedFields {
    manager: Str,
    #[serde(rename = "fieldsV1")]
    fields: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "f:metadata")]
    metadata: MetadataFields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MetadataFields {
    #[serde(rename = "f:labels")]
    labels: BTreeMap<String, IgnoredAny>,
}

fn manual_labels(managed: &[ManagedFields]) -> Box<[Str]> {
    let by_people = managed.iter().filter(|entry| PEOPLE.contains(&&*entry.manager));
    let fields = by_people.flat_map(|entry| entry.fields.metadata.labels.keys());
    fields.filter_map(|field| field.strip_prefix("f:")).map(Str::from).collect()
}

impl Status {
    pub fn heartbeat(&self) -> Time {
        self.conditions.iter().filter_map(|condition| Some(condition.last_heartbeat_time?.0)).max().unwrap_or_default()
    }
}

pub fn node(Manifest { metadata, spec, status, .. }: NodeManifest, capi_group: &str) -> Option<Object> {
    let (annotations, created) = (&metadata.annotations, metadata.created());
    let holds = |name| Condition::holding(&status.conditions, name).is_some();
    Some(Object::Node(Box::new(Node {
        name: metadata.name.clone(),
        uid: metadata.uid.clone(),
        created,
        labels: metadata.labels.labels(),
        manual_labels: manual_labels(metadata.managed_fields.as_deref().unwrap_or_default()),
        annotations: annotations.instructions(),
        taints: taints(&spec.taints),
        capacity: status.capacity.resources(),
        // The API server's own default.
        allocatable: status.allocatable.as_ref().unwrap_or(&status.capacity).resources(),
        cordoned: spec.unschedulable,
        conditions_ready: holds("Ready") && !holds("DiskPressure") && !holds("NetworkUnavailable"),
        readiness_since: Condition::find(&status.conditions, "Ready").map_or(created, |ready| ready.since(created)),
        suspended: holds("Suspended"),
        deleting: metadata.deletion_timestamp.is_some(),
        provider_id: revealed(&spec.provider_id),
        machine: machine(annotations, MACHINE_API).or_else(|| machine(annotations, capi_group)),
        scale_down_disabled: annotations
            .get("cluster-autoscaler.kubernetes.io/scale-down-disabled")
            .is_some_and(|value| value.trim().eq_ignore_ascii_case("true")),
        delays_deletion: (annotations.0.iter())
            .any(|(key, _)| key.starts_with("delay-deletion.cluster-autoscaler.kubernetes.io/")),
        removal_note: annotations
            .get(REMOVAL_NOTE)
            .map(|note| if &**note == CORDONED { RemovalNote::Cordoned } else { RemovalNote::Tainted }),
        is_updating: is_updating(annotations),
    })))
}

fn is_updating(annotations: &Pairs) -> bool {
    let [state, current, desired] = ["state", "currentConfig", "desiredConfig"]
        .map(|name| annotations.under("machineconfiguration.openshift.io", name).filter(|value| !value.is_empty()));
    state.is_some_and(|state| &**state == "Working") || current.zip(desired).is_some_and(|(now, wanted)| now != wanted)
}

fn machine(annotations: &Pairs, api_group: &str) -> Option<ObjectKey> {
    let name = annotations.under(api_group, "machine")?;
    match name.split_once('/') {
        Some((namespace, name)) => Some(ObjectKey::new(namespace, name)),
        None => Some(ObjectKey::new(annotations.under(api_group, "cluster-namespace")?.clone(), name.clone())),
    }
}
