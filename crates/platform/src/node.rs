//! The Node that a Machine becomes: first as it registers, then as it is linked.

use serde_json::{Value, json};

use crate::cloud::{self, Cloud, ProviderSpec, provider_id};
use crate::kubelet::{Hardware, ready_node, visible_memory};
use crate::manifest::{extend, items, name, namespace};
use crate::size::Size;
use crate::units::{GIB, MIB};
use crate::{Behaviour, Error, Late, keys};

const MAX_PODS: u64 = 250;
const DEFAULT_DISK_GIB: u64 = 120;

/// The Node of a Machine once it is Ready and linked. `serial` is the one given to [`provider_id`].
///
/// It has no timestamps and no uid; those belong to whoever keeps the clock.
pub fn joined_node(machine: &Value, serial: u64) -> Result<Value, Error> {
    let mut node = registered_node(machine, serial)?;
    link_node(&mut node, machine);
    Ok(node)
}

/// [`joined_node`] before the link: with what the kubelet and the cloud say, and nothing from the Machine's spec.
pub fn registered_node(machine: &Value, serial: u64) -> Result<Value, Error> {
    let size = Size::of(machine)?;
    let (cloud, spec) = cloud::of_machine(machine);
    let windows = machine["metadata"]["labels"][keys::OS_ID] == "Windows";
    let hardware = Hardware {
        milli_cpu: size.cores * 1000,
        memory: visible_memory(size.memory_mib * MIB),
        disk: spec.disk_gib.unwrap_or(DEFAULT_DISK_GIB) * GIB,
        max_pods: MAX_PODS,
        gpus: size.gpus,
        arch: size.arch,
        windows,
    };
    let node_name = cloud.node_name(&spec, name(machine), serial);
    let mut node = ready_node(&node_name, &provider_id(machine, serial), serial, &hardware, &Behaviour::of(machine)?);
    Late::of(machine)?.add_to(&mut node);

    let labels = &mut node["metadata"]["labels"];
    extend(labels, &cloud_labels(cloud, &spec));
    labels["node.openshift.io/os_id"] = json!(if windows { "Windows" } else { "rhcos" });
    if windows {
        node["spec"]["taints"] = json!([{ "key": "os", "value": "Windows", "effect": "NoSchedule" }]);
    } else if machine["metadata"]["labels"]["machine.openshift.io/cluster-api-machine-role"] == "master" {
        labels["node-role.kubernetes.io/master"] = json!("");
        labels["node-role.kubernetes.io/control-plane"] = json!("");
        node["spec"]["taints"] = json!([{ "key": "node-role.kubernetes.io/master", "effect": "NoSchedule" }]);
    } else {
        labels["node-role.kubernetes.io/worker"] = json!("");
    }
    Ok(node)
}

/// Does to a node what the link controller does. It adds and overwrites, and never removes.
pub fn link_node(node: &mut Value, machine: &Value) {
    let spec = &machine["spec"];
    extend(&mut node["metadata"]["labels"], &spec["metadata"]["labels"]);
    extend(&mut node["metadata"]["annotations"], &spec["metadata"]["annotations"]);
    node["metadata"]["annotations"][keys::MACHINE] = json!(format!("{}/{}", namespace(machine), name(machine)));
    if cloud::of_machine(machine).1.spot {
        node["metadata"]["labels"][keys::INTERRUPTIBLE] = json!("");
    }
    add_taints(node, items(&spec["taints"]));
}

/// Adds each taint unless the node has one with the same key and effect.
pub(crate) fn add_taints(node: &mut Value, wanted: &[Value]) {
    for taint in wanted {
        let present = items(&node["spec"]["taints"]);
        if !present.iter().any(|other| other["key"] == taint["key"] && other["effect"] == taint["effect"]) {
            node["spec"]["taints"] = present.iter().chain([taint]).cloned().collect();
        }
    }
}

fn cloud_labels(cloud: &dyn Cloud, spec: &ProviderSpec) -> Value {
    let labels = [
        ("node.kubernetes.io/instance-type", &spec.instance_type),
        ("beta.kubernetes.io/instance-type", &spec.instance_type),
        ("topology.kubernetes.io/region", &spec.region),
        ("failure-domain.beta.kubernetes.io/region", &spec.region),
        ("topology.kubernetes.io/zone", &spec.zone),
        ("failure-domain.beta.kubernetes.io/zone", &spec.zone),
    ];
    let known = labels.into_iter().filter_map(|(key, value)| Some((key, value.clone()?)));
    known.chain(cloud.csi_zone_key().zip(spec.zone.clone())).chain(cloud.node_labels(spec)).collect()
}
