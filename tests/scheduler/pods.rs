//! Random pods, which mix every field that a filter reads.

/// A bound pod with this annotation is deleted at once, and stays terminating.
pub use bellows_platform::keys::STOP_TIME;
use bellows_testkit::Rng;
use serde_json::{Value, json};

use crate::world::{HOSTNAME, NAMESPACES, RACK, RUNTIME_CLASS, WIDGET, ZONE, ZONES};

const APPS: [&str; 3] = ["web", "db", "queue"];
/// The percentage of pods that use each kind of filter.
pub struct PodMix {
    resources: u32,
    nodes: u32,
    ports: u32,
    spread: u32,
    affinity: u32,
    pub claims: u32,
}

impl PodMix {
    /// Each kind of filter in turn is the most used for two seeds, so that its rarer branches are met.
    pub fn random(rng: &mut Rng, seed: u64) -> PodMix {
        let favourite = (seed / 2) % 6;
        let [claims, spread, affinity, resources, ports, nodes] =
            [0, 1, 2, 3, 4, 5].map(|kind| if kind == favourite { 80 } else { rng.pick(&[5, 15, 30]) });
        PodMix { resources, nodes: nodes / 2, ports, spread, affinity, claims }
    }
}

fn plain(rng: &mut Rng, name: &str) -> Value {
    let mut labels = json!({ "app": rng.pick(&APPS) });
    if rng.chance(70) {
        labels["revision"] = json!(rng.pick(&["1", "2"]));
    }
    let namespace = if rng.chance(60) { NAMESPACES[0] } else { rng.pick(&NAMESPACES) };
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name, "namespace": namespace, "labels": labels },
        "spec": { "containers": [{ "name": "main", "image": "none" }], "automountServiceAccountToken": false },
    })
}

pub fn bound_pod(rng: &mut Rng, name: &str, nodes: &[String]) -> Value {
    let mut pod = plain(rng, name);
    if rng.chance(20) {
        pod["metadata"]["annotations"] = json!({ STOP_TIME: "1h" });
    }
    let spec = &mut pod["spec"];
    spec["nodeName"] = json!(rng.pick(nodes));
    spec["tolerations"] = json!([{ "operator": "Exists" }]);
    spec["terminationGracePeriodSeconds"] = json!(3600);
    if rng.chance(40) {
        add_resources(rng, spec);
    }
    if rng.chance(30) {
        add_port(rng, spec);
    }
    if rng.chance(15) {
        spec["affinity"]["podAntiAffinity"][REQUIRED] = json!([affinity_term(rng)]);
    }
    pod
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub fn pending(rng: &mut Rng, name: &str, nodes: &[String], mix: &PodMix) -> Value {
    let mut pod = plain(rng, name);
    let own_app = pod["metadata"]["labels"]["app"].clone();
    let spec = &mut pod["spec"];
    spec["tolerations"] = json!(rng.several(0, 3, toleration));
    if rng.chance(mix.resources) {
        add_resources(rng, spec);
    }
    if rng.chance(mix.ports) {
        add_port(rng, spec);
    }
    if rng.chance(mix.nodes / 3) {
        spec["nodeSelector"] = json!({ "disk": rng.pick(&["ssd", "hdd"]) });
    }
    if rng.chance(mix.nodes) {
        let terms = rng.several(1, 3, |rng| node_term(rng, nodes));
        spec["affinity"]["nodeAffinity"][REQUIRED] = json!({ "nodeSelectorTerms": terms });
    }
    if rng.chance(mix.spread) {
        let keys = rng.pick(&[&[ZONE][..], &[HOSTNAME], &[RACK], &[ZONE, HOSTNAME], &[RACK, ZONE]]);
        spec["topologySpreadConstraints"] = keys.iter().map(|key| spread(rng, key, &own_app)).collect();
    }
    for kind in ["podAffinity", "podAntiAffinity"] {
        if rng.chance(mix.affinity / 2) {
            spec["affinity"][kind][REQUIRED] = json!(rng.several(1, 2, affinity_term));
        } else if rng.chance(5) {
            let preferred = json!([{ "weight": 100, "podAffinityTerm": affinity_term(rng) }]);
            spec["affinity"][kind]["preferredDuringSchedulingIgnoredDuringExecution"] = preferred;
        }
    }
    pod
}

fn resources(rng: &mut Rng) -> Value {
    let amounts = [
        ("cpu", 80, &["100m", "0.25", "500m", "1", "1500m", "2"][..]),
        ("memory", 70, &["128Mi", "1Gi", "1.5Gi", "2G", "4Gi"]),
        ("ephemeral-storage", 15, &["1Gi", "6Gi"]),
    ];
    let mut resources = json!({});
    for (name, percent, choices) in amounts {
        if rng.chance(percent) {
            resources[rng.pick(&["requests", "requests", "limits"])][name] = json!(rng.pick(choices));
        }
    }
    if rng.chance(10) {
        resources["limits"][WIDGET] = json!(rng.roll(1, 2));
    }
    if rng.chance(4) {
        resources = json!({ "limits": { "hugepages-2Mi": "512Mi", "memory": "64Mi" } });
    }
    resources
}

fn add_resources(rng: &mut Rng, spec: &mut Value) {
    if rng.chance(20) {
        spec["runtimeClassName"] = json!(RUNTIME_CLASS);
    }
    if rng.chance(10) {
        spec["containers"][0]["resources"] = json!({ "requests": { "cpu": "100m", "memory": "1Gi" } });
        spec["resources"] = json!({ "requests": { "cpu": rng.pick(&["1", "3"]) } });
        return;
    }
    let mut container = |name: String| json!({ "name": name, "image": "none", "resources": resources(rng) });
    let mut containers: Vec<_> = (0..5).map(|index| container(format!("c{index}"))).collect();
    let mut first = containers.split_off(2);
    containers.truncate(rng.roll(1, 2) as usize);
    first.truncate(rng.roll(0, 3) as usize);
    for sidecar in first.iter_mut().filter(|_| rng.chance(40)) {
        sidecar["restartPolicy"] = json!("Always");
    }
    (spec["containers"], spec["initContainers"]) = (json!(containers), json!(first));
}

fn add_port(rng: &mut Rng, spec: &mut Value) {
    let number = rng.pick(&[80, 443]);
    let mut port = json!({ "containerPort": number, "protocol": rng.pick(&["TCP", "TCP", "UDP"]) });
    port["hostIP"] = json!(rng.pick(&["", "", "0.0.0.0", "192.0.2.1", "192.0.2.2"]));
    match rng.roll(1, 10) {
        1 => {}
        2 => spec["hostNetwork"] = json!(true),
        _ => port["hostPort"] = json!(number),
    }
    let in_init = spec["initContainers"][0].is_object() && rng.chance(50);
    spec[if in_init { "initContainers" } else { "containers" }][0]["ports"] = json!([port]);
}

fn toleration(rng: &mut Rng) -> Value {
    let key = rng.pick(&["batch", "spot", "node.kubernetes.io/unschedulable"]);
    let effect = rng.pick(&["", "", "NoSchedule", "NoExecute"]);
    match rng.roll(1, 6) {
        1 => json!({ "operator": "Exists", "effect": effect }),
        2 | 3 => json!({ "key": key, "operator": "Exists", "effect": effect }),
        4 => json!({ "key": key, "effect": effect }),
        _ => json!({ "key": key, "operator": "Equal", "value": "yes", "effect": effect }),
    }
}

fn requirement(rng: &mut Rng, key: &str, values: &[&str]) -> Value {
    match rng.pick(&["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist"]) {
        operator @ ("In" | "NotIn") => {
            json!({ "key": key, "operator": operator, "values": rng.several(1, 2, |rng| rng.pick(values)) })
        }
        operator => json!({ "key": key, "operator": operator }),
    }
}

fn node_term(rng: &mut Rng, nodes: &[String]) -> Value {
    let expression = |rng: &mut Rng| match rng.roll(1, 3) {
        1 => requirement(rng, ZONE, &ZONES),
        2 => requirement(rng, "disk", &["ssd", "hdd"]),
        _ => json!({ "key": "level", "operator": rng.pick(&["Gt", "Lt"]), "values": [rng.pick(&["1", "2", "9"])] }),
    };
    let mut term = json!({ "matchExpressions": rng.several(0, 2, expression) });
    if rng.chance(20) {
        let operator = rng.pick(&["In", "NotIn"]);
        term["matchFields"] = json!([{ "key": "metadata.name", "operator": operator, "values": [rng.pick(nodes)] }]);
    }
    term
}

/// Sets the rule's `labelSelector`, and at times one of the `key_lists` that narrow it by the pod's own labels.
fn select_pods(rng: &mut Rng, rule: &mut Value, app: &Value, key_lists: &[&str]) {
    rule["labelSelector"] = match rng.roll(1, 20) {
        1 => return,
        2 => json!({}),
        3..=8 => json!({ "matchExpressions": [requirement(rng, "app", &APPS)] }),
        _ => json!({ "matchLabels": { "app": app } }),
    };
    if rng.chance(25) {
        rule[rng.pick(key_lists)] = json!(["revision"]);
    }
}

fn spread(rng: &mut Rng, key: &str, own_app: &Value) -> Value {
    let mut rule =
        json!({ "topologyKey": key, "maxSkew": rng.pick(&[1, 1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule" });
    select_pods(rng, &mut rule, own_app, &["matchLabelKeys"]);
    if rng.chance(10) {
        rule["whenUnsatisfiable"] = json!("ScheduleAnyway");
    } else if rng.chance(30) {
        rule["minDomains"] = json!(rng.roll(2, 4));
    }
    for policy in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
        rule[policy] = json!(rng.pick(&[None, Some("Honor"), Some("Ignore")]));
    }
    rule
}

fn affinity_term(rng: &mut Rng) -> Value {
    let mut term = json!({ "topologyKey": rng.pick(&[HOSTNAME, HOSTNAME, ZONE, RACK]) });
    let app = json!(rng.pick(&APPS));
    select_pods(rng, &mut term, &app, &["matchLabelKeys", "mismatchLabelKeys"]);
    if rng.chance(25) {
        term["namespaces"] = json!(rng.several(1, 2, |rng| rng.pick(&NAMESPACES)));
    }
    if rng.chance(30) {
        term["namespaceSelector"] = match rng.roll(1, 4) {
            1 => json!({}),
            2 => json!({ "matchExpressions": [requirement(rng, "kubernetes.io/metadata.name", &NAMESPACES)] }),
            _ => json!({ "matchLabels": { "team": rng.pick(&["warm", "cool"]) } }),
        };
    }
    term
}
