//! The Node that a Cluster API Machine becomes.

use serde_json::{Value, json};

use crate::kubelet::{Hardware, ready_node, visible_memory};
use crate::manifest::{annotation, describe, entries, items, name, namespace, parse_annotation, text};
use crate::node::add_taints;
use crate::units::{GIB, parse_milli, parse_quantity};
use crate::{Behaviour, Error, Late, keys, provider_id};

const DEFAULT_DISK: u64 = 120 * GIB;
const DEFAULT_MAX_PODS: u64 = 110;

/// The Ready node of a Machine, before the link. `template` is its infrastructure template, or null.
///
/// The size is the template's `status.capacity`, overridden resource by resource by the capacity annotations. The
/// labels and taints that those annotations promise are the kubelet's own, so they are there from the start.
pub fn registered_node(machine: &Value, template: &Value, serial: u64) -> Result<Value, Error> {
    let amount = |key, resource: &str, parse: fn(&str) -> Option<u64>| {
        let declared = &template["status"]["capacity"][resource];
        let declared = declared.as_str().map_or_else(|| parse(&declared.to_string()), parse);
        Ok::<_, Error>(parse_annotation(machine, key, "a quantity such as 4 or 16Gi", parse)?.or(declared))
    };
    let cpu = amount(keys::CAPACITY_CPU, "cpu", parse_milli)?;
    let (Some(milli_cpu), Some(memory)) = (cpu, amount(keys::CAPACITY_MEMORY, "memory", parse_quantity)?) else {
        return Err(Error::UnknownSize {
            object: describe(machine),
            fix: "give its DevMachineTemplate a status.capacity, or its group the annotations \
                  capacity.cluster-autoscaler.kubernetes.io/cpu and /memory",
        });
    };
    let hardware = Hardware {
        milli_cpu,
        memory: visible_memory(memory),
        disk: amount(keys::CAPACITY_DISK, "ephemeral-storage", parse_quantity)?.unwrap_or(DEFAULT_DISK),
        max_pods: amount(keys::CAPACITY_PODS, "pods", parse_quantity)?.unwrap_or(DEFAULT_MAX_PODS),
        gpus: amount(keys::CAPACITY_GPUS, keys::GPU_RESOURCE, parse_quantity)?.unwrap_or(0),
        arch: template["status"]["nodeInfo"]["architecture"].as_str().unwrap_or("amd64").to_owned(),
        windows: template["status"]["nodeInfo"]["operatingSystem"] == "windows",
    };
    let mut node =
        ready_node(name(machine), &provider_id(machine, serial), serial, &hardware, &Behaviour::of(machine)?);

    let listed = |key| annotation(machine, key).unwrap_or_default().split(',').map(str::trim);
    let zone = machine["spec"]["failureDomain"].as_str().map(|zone| ("topology.kubernetes.io/zone", zone));
    for (key, value) in zone.into_iter().chain(listed(keys::CAPACITY_LABELS).filter_map(|l| l.split_once('='))) {
        node["metadata"]["labels"][key] = json!(value);
    }
    Late::of(machine)?.add_to(&mut node);
    add_taints(&mut node, &listed(keys::CAPACITY_TAINTS).filter_map(parse_taint).collect::<Vec<_>>());
    Ok(node)
}

/// Does to a node what the Machine controller does: annotations that lead back, some labels, and the taints.
pub fn link_node(node: &mut Value, machine: &Value) {
    let owner = &machine["metadata"]["ownerReferences"][0];
    let annotations = [
        ("cluster.x-k8s.io/machine", name(machine)),
        ("cluster.x-k8s.io/cluster-namespace", namespace(machine)),
        ("cluster.x-k8s.io/cluster-name", text(&machine["spec"]["clusterName"])),
        ("cluster.x-k8s.io/owner-kind", text(&owner["kind"])),
        ("cluster.x-k8s.io/owner-name", text(&owner["name"])),
    ];
    for (key, value) in annotations.into_iter().filter(|(_, value)| !value.is_empty()) {
        node["metadata"]["annotations"][key] = json!(value);
    }
    for (key, value) in entries(&machine["metadata"]["labels"]).filter(|(key, _)| reaches_node(key)) {
        node["metadata"]["labels"][key] = value.clone();
    }
    let taint = |t: &Value| json!({ "key": t["key"], "value": text(&t["value"]), "effect": t["effect"] });
    add_taints(node, &items(&machine["spec"]["taints"]).iter().map(taint).collect::<Vec<_>>());
}

fn reaches_node(label: &str) -> bool {
    let domain = label.split_once('/').map_or(label, |(domain, _)| domain);
    let is_within = |parent| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    domain == "node-role.kubernetes.io"
        || is_within("node-restriction.kubernetes.io")
        || is_within("node.cluster.x-k8s.io")
}

/// `key=value:Effect` or `key:Effect`.
fn parse_taint(taint: &str) -> Option<Value> {
    let (pair, effect) = taint.split_once(':')?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    Some(json!({ "key": key, "value": value, "effect": effect }))
}
