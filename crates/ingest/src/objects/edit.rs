//! The writes of bellows, as edits of an object's JSON. Each changes only what bellows owns, leaves
//! `metadata.resourceVersion` in place to make the write conditional, and returns whether there is anything to write.

use bellows_core::Time;
use bellows_core::action::Answer;
use bellows_core::model::keys::{
    CANDIDATE_TAINT, DELETION_COST, DELETION_TAINT, DETACHED_FROM, OWN_DELETION_COST, STEERING_TAINT, TEMPLATE_HASH,
};
use serde_json::{Map, Value, json};

use crate::objects::decode::MACHINE_API;
pub use crate::objects::decode::wire::{items, text};
use crate::units::format_time;

/// The node annotation that says what bellows did to a node that it is removing.
pub const REMOVAL_NOTE: &str = "bellows.dev/removal";
pub(crate) const CORDONED: &str = "cordoned";
const TAINTED: &str = "tainted";
/// A Machine's delete mark is ours if its value starts with this.
pub(crate) const MARK_PREFIX: &str = "bellows";

/// Begins a removal. The note claims the cordon only if the node had none.
pub fn taint(node: &mut Value, cordon: bool, now: Time) -> bool {
    let tainted = add_taint(node, DELETION_TAINT, "NoSchedule", now.unix_seconds());
    let cordons = cordon && node["spec"]["unschedulable"] != true;
    if cordons {
        put(node, &["spec", "unschedulable"], json!(true));
    }
    let note = if cordons || annotation(node, REMOVAL_NOTE) == Some(CORDONED) { CORDONED } else { TAINTED };
    annotate(node, REMOVAL_NOTE, note) | tainted | cordons
}

/// Undoes a removal. The note tells whether the cordon is ours; a taint without one is the stock autoscaler's, and then
/// `uncordon` decides.
pub fn release(node: &mut Value, uncordon: bool) -> bool {
    let untainted = remove_taint(node, DELETION_TAINT);
    let owns_cordon = annotation(node, REMOVAL_NOTE).map_or(untainted && uncordon, |note| note == CORDONED);
    let uncordoned = owns_cordon && take(node, "/spec", "unschedulable");
    remove_annotation(node, REMOVAL_NOTE) | untainted | uncordoned
}

/// Sets or lifts the deletion candidate taint. One that is there keeps its time.
pub fn soft_taint(node: &mut Value, on: bool, now: Time) -> bool {
    if on {
        add_taint(node, CANDIDATE_TAINT, "PreferNoSchedule", now.unix_seconds())
    } else {
        remove_taint(node, CANDIDATE_TAINT)
    }
}

/// Sets or lifts the taint of a node that should empty. A taint's value cannot start with a minus sign.
pub fn steering_taint(node: &mut Value, cost: Option<i32>) -> bool {
    let before = node["spec"]["taints"].clone();
    remove_taint(node, STEERING_TAINT);
    if let Some(cost) = cost {
        add_taint(node, STEERING_TAINT, "PreferNoSchedule", cost.unsigned_abs().into());
    }
    node["spec"]["taints"] != before
}

/// The merge patch that sets or removes our deletion cost on this version of the pod. Somebody else's stays.
pub fn deletion_cost_patch(pod: &Value, cost: Option<i32>) -> Value {
    let cost = cost.map(|cost| cost.to_string());
    let annotations = if has_foreign_deletion_cost(pod) {
        json!({ OWN_DELETION_COST: null })
    } else {
        json!({ OWN_DELETION_COST: cost, DELETION_COST: cost })
    };
    json!({ "metadata": { "resourceVersion": pod["metadata"]["resourceVersion"], "annotations": annotations } })
}

/// The merge patch that takes this version of a pod out of its ReplicaSet, and notes which that was.
pub fn detach_patch(pod: &Value, replica_set: &str) -> Value {
    pod_patch(pod, Value::Null, json!(replica_set))
}

/// The merge patch that undoes [`detach_patch`]. A Deployment ends its ReplicaSets' names with their hash.
pub fn reattach_patch(pod: &Value, replica_set: &str) -> Value {
    pod_patch(pod, json!(replica_set.rsplit('-').next()), Value::Null)
}

fn pod_patch(pod: &Value, hash: Value, detached_from: Value) -> Value {
    json!({ "metadata": {
        "resourceVersion": pod["metadata"]["resourceVersion"],
        "labels": { TEMPLATE_HASH: hash },
        "annotations": { DETACHED_FROM: detached_from },
    } })
}

/// Gives a pod back to its ReplicaSet, if it is detached.
pub fn reattach(pod: &mut Value) -> bool {
    let is_detached = pod["metadata"]["labels"][TEMPLATE_HASH].is_null();
    let Some(replica_set) = annotation(pod, DETACHED_FROM).filter(|_| is_detached) else { return false };
    let hash = json!(replica_set.rsplit('-').next());
    put(pod, &["metadata", "labels", TEMPLATE_HASH], hash) | remove_annotation(pod, DETACHED_FROM)
}

/// Whether a Deployment lets a new pod run beside an old one.
pub fn allows_surge(deployment: &Value) -> bool {
    let strategy = &deployment["spec"]["strategy"];
    let surge = &strategy["rollingUpdate"]["maxSurge"];
    strategy["type"] != "Recreate" && *surge != 0 && !matches!(text(surge), "0" | "0%")
}

/// Takes off our deletion cost, and nobody else's.
pub fn remove_deletion_cost(pod: &mut Value) -> bool {
    if !has_foreign_deletion_cost(pod) {
        remove_annotation(pod, DELETION_COST);
    }
    remove_annotation(pod, OWN_DELETION_COST)
}

fn has_foreign_deletion_cost(pod: &Value) -> bool {
    annotation(pod, DELETION_COST).is_some_and(|set| Some(set) != annotation(pod, OWN_DELETION_COST))
}

/// Makes a Machine the first that its set deletes. A mark that is already there, whoever's, is left as it is.
pub fn mark(machine: &mut Value, now: Time) -> bool {
    let api_group = api_group(machine);
    if mark_keys(&api_group).any(|key| annotation(machine, &key).is_some_and(|value| is_mark(&api_group, value))) {
        return false;
    }
    for key in mark_keys(&api_group) {
        annotate(machine, &key, &format!("{MARK_PREFIX} {}", format_time(now)));
    }
    true
}

/// Takes off our delete mark, and nobody else's.
pub fn unmark(machine: &mut Value) -> bool {
    let mut changed = false;
    for key in mark_keys(&api_group(machine)) {
        if annotation(machine, &key).is_some_and(|value| value.starts_with(MARK_PREFIX)) {
            changed |= remove_annotation(machine, &key);
        }
    }
    changed
}

/// Sets `spec.replicas` of a group or of its `Scale`.
pub fn replicas(group: &mut Value, count: u32) -> bool {
    put(group, &["spec", "replicas"], json!(count))
}

/// Sets a ProvisioningRequest's conditions, to be written to `/status`. [`Answer::Delete`] is not an edit.
pub fn answer(request: &mut Value, answer: &Answer, now: Time) -> bool {
    const FOUND: &str = "Capacity is found in the cluster";
    let missing = answer.to_string();
    let (name, status, reason, message) = match answer {
        Answer::CapacityFound => ("Provisioned", "True", "CapacityIsFound", FOUND),
        Answer::CapacityProvisioned => ("Provisioned", "True", "CapacityIsProvisioned", FOUND),
        Answer::CapacityNotFound { retry: true } => {
            ("Provisioned", "False", "CapacityIsNotFound", "Capacity is not found, CA will try to find it later.")
        }
        Answer::CapacityNotFound { retry: false } => {
            ("Failed", "True", "CapacityIsNotFound", "CA could not find requested capacity")
        }
        Answer::MissingTemplate { .. } => ("Failed", "True", "FailedToCreatePods", &*missing),
        Answer::BookingExpired => {
            ("BookingExpired", "True", "CapacityReservationTimeExpired", "Capacity reservation time is expired")
        }
        Answer::Expired => ("Failed", "True", "Expired", "ProvisioningRequest is expired"),
        Answer::Delete => return false,
    };
    let accepted = ["Accepted", "True", "Accepted", "ProvisioningRequest is accepted by ClusterAutoscaler"];
    let accepts = !matches!(answer, Answer::BookingExpired | Answer::Expired) && set_condition(request, accepted, now);
    set_condition(request, [name, status, reason, message], now) | accepts
}

fn set_condition(object: &mut Value, [name, status, reason, message]: [&str; 4], now: Time) -> bool {
    let mut conditions = items(&object["status"]["conditions"]).to_vec();
    let at = conditions.iter().position(|known| known["type"] == name).unwrap_or_else(|| {
        conditions.push(json!({ "type": name }));
        conditions.len() - 1
    });
    let condition = &mut conditions[at];
    if condition["status"] != status {
        condition["lastTransitionTime"] = json!(format_time(now));
    }
    (condition["status"], condition["reason"], condition["message"]) = (json!(status), json!(reason), json!(message));
    if let Some(generation) = object["metadata"].get("generation") {
        condition["observedGeneration"] = generation.clone();
    }
    put(object, &["status", "conditions"], Value::Array(conditions))
}

fn api_group(machine: &Value) -> String {
    text(&machine["apiVersion"]).split_once('/').map_or(MACHINE_API, |(group, _)| group).to_owned()
}

/// Older releases of the Machine API know only the second key.
pub(crate) fn mark_keys(api_group: &str) -> impl Iterator<Item = String> {
    let older = (api_group == MACHINE_API).then_some("cluster-api-delete-machine");
    ["delete-machine"].into_iter().chain(older).map(move |name| format!("{api_group}/{name}"))
}

/// The Machine API passes over an empty value, and Cluster API does not.
pub(crate) fn is_mark(api_group: &str, value: &str) -> bool {
    api_group != MACHINE_API || !value.is_empty()
}

fn add_taint(node: &mut Value, key: &str, effect: &str, value: i64) -> bool {
    let mut taints = items(&node["spec"]["taints"]).to_vec();
    if taints.iter().any(|taint| taint["key"] == key) {
        return false;
    }
    taints.push(json!({ "key": key, "value": value.to_string(), "effect": effect }));
    put(node, &["spec", "taints"], Value::Array(taints))
}

fn remove_taint(node: &mut Value, key: &str) -> bool {
    let Some(Value::Array(taints)) = node.pointer_mut("/spec/taints") else { return false };
    let before = taints.len();
    taints.retain(|taint| taint["key"] != key);
    taints.len() < before
}

pub(crate) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub(crate) fn annotate(object: &mut Value, key: &str, value: &str) -> bool {
    put(object, &["metadata", "annotations", key], json!(value))
}

pub(crate) fn remove_annotation(object: &mut Value, key: &str) -> bool {
    take(object, "/metadata/annotations", key)
}

fn take(object: &mut Value, parent: &str, key: &str) -> bool {
    object.pointer_mut(parent).and_then(Value::as_object_mut).is_some_and(|fields| fields.remove(key).is_some())
}

fn put(object: &mut Value, path: &[&str], value: Value) -> bool {
    let field = path.iter().fold(object, |parent, name| {
        if !parent.is_object() {
            *parent = Value::Object(Map::new());
        }
        &mut parent[*name]
    });
    let changed = *field != value;
    *field = value;
    changed
}
