//! A Machine as its set creates it, and as the provider fills it in.

use serde_json::{Value, json};

use crate::cloud::{self, address, provider_id};
use crate::keys;
use crate::manifest::{extend, name};

/// What fixes a machine's size. Faults and delays are not copied: they are read from the set each time.
const INHERITED: [&str; 16] = [
    keys::VCPU,
    keys::MEMORY_MB,
    keys::GPU_COUNT,
    keys::CAPACITY_LABELS,
    keys::CAPACITY_TAINTS,
    keys::CAPACITY_CPU,
    keys::CAPACITY_MEMORY,
    keys::CAPACITY_DISK,
    keys::CAPACITY_PODS,
    keys::CAPACITY_GPUS,
    keys::MEMORY_CAPACITY,
    keys::RESERVED_MEMORY,
    keys::RESERVED_CPU,
    keys::MAX_PODS,
    keys::LATE_LABELS,
    keys::LATE_RESOURCES,
];

/// The Machine that `set` creates from its template, owned by the set and carrying the set's size annotations.
pub fn new_machine(set: &Value, name: &str) -> Value {
    let template = &set["spec"]["template"];
    let mut owner = json!({
        "apiVersion": set["apiVersion"], "kind": set["kind"], "name": set["metadata"]["name"],
        "controller": true, "blockOwnerDeletion": true,
    });
    let mut metadata = json!({ "name": name, "labels": {}, "annotations": {} });
    copy_field(&mut owner, &set["metadata"], "uid");
    copy_field(&mut metadata, &set["metadata"], "namespace");
    for key in INHERITED {
        copy_field(&mut metadata["annotations"], &set["metadata"]["annotations"], key);
    }
    extend(&mut metadata["labels"], &template["metadata"]["labels"]);
    extend(&mut metadata["annotations"], &template["metadata"]["annotations"]);
    metadata["ownerReferences"] = json!([owner]);
    json!({ "apiVersion": set["apiVersion"], "kind": "Machine", "metadata": metadata, "spec": template["spec"] })
}

/// Turns a Machine `Provisioned` as the provider does once the instance exists, at the RFC 3339 time `now`.
///
/// This also replaces the condition that an earlier failure to create the instance left.
pub fn record_instance(machine: &mut Value, serial: u64, now: &str) {
    let (cloud, spec) = cloud::of_machine(machine);
    let (spot, (state_field, running)) = (spec.spot, cloud.running_state());
    let labels = [
        ("machine.openshift.io/instance-type", spec.instance_type.as_deref()),
        ("machine.openshift.io/region", spec.region.as_deref()),
        ("machine.openshift.io/zone", spec.zone.as_deref()),
        (keys::INTERRUPTIBLE, spot.then_some("")),
    ];
    let labels: Value = labels.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    let status = json!({
        "phase": "Provisioned",
        "lastUpdated": now,
        "addresses": [
            { "type": "InternalIP", "address": address(serial) },
            { "type": "InternalDNS", "address": cloud.node_name(&spec, name(machine), serial) },
        ],
        "providerStatus": { state_field: running, "conditions": [{
            "type": cloud.creation_condition(), "status": "True", "reason": "MachineCreationSucceeded",
            "message": "Machine successfully created", "lastTransitionTime": now,
        }] },
    });
    machine["spec"]["providerID"] = json!(provider_id(machine, serial));
    if spot {
        machine["spec"]["metadata"]["labels"][keys::INTERRUPTIBLE] = json!("");
    }
    extend(&mut machine["metadata"]["labels"], &labels);
    machine["metadata"]["annotations"][keys::INSTANCE_STATE] = json!(running);
    extend(&mut machine["status"], &status);
}

fn copy_field(target: &mut Value, source: &Value, key: &str) {
    if let Some(value) = source.get(key) {
        target[key] = value.clone();
    }
}
