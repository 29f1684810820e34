//! Random pods, which mix every field that a filter reads.

/// A resident with this annotation is deleted at once, and stays terminating.
pub use bellows_platform::keys::STOP_TIME;
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::world::{HOSTNAME, NAMESPACES, RACK, RUNTIME_CLASS, WIDGET, ZONE, ZONES};

const APPS: [&str; 3] = ["web", "db", "queue"];
/// The percentage of pods that use each family of filters.
pub struct Taste {
    resources: u32,
    nodes: u32,
    ports: u32,
    spread: u32,
    affinity: u32,
    pub claims: u32,
}

impl Taste {
    /// Each family in turn is the favourite of two worlds, so that its rarer branches are met.
    pub fn roll(dice: &mut Dice, seed: u64) -> Taste {
        let favourite = (seed / 2) % 6;
        let [claims, spread, affinity, resources, ports, nodes] =
            [0, 1, 2, 3, 4, 5].map(|family| if family == favourite { 80 } else { dice.pick(&[5, 15, 30]) });
        Taste { resources, nodes: nodes / 2, ports, spread, affinity, claims }
    }
}

fn plain(dice: &mut Dice, name: &str) -> Value {
    let mut labels = json!({ "app": dice.pick(&APPS) });
    if dice.chance(70) {
        labels["revision"] = json!(dice.pick(&["1", "2"]));
    }
    let namespace = if dice.chance(60) { NAMESPACES[0] } else { dice.pick(&NAMESPACES) };
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name, "namespace": namespace, "labels": labels },
        "spec": { "containers": [{ "name": "main", "image": "none" }], "automountServiceAccountToken": false },
    })
}

pub fn resident(dice: &mut Dice, name: &str, nodes: &[String]) -> Value {
    let mut pod = plain(dice, name);
    if dice.chance(20) {
        pod["metadata"]["annotations"] = json!({ STOP_TIME: "1h" });
    }
    let spec = &mut pod["spec"];
    spec["nodeName"] = json!(dice.pick(nodes));
    spec["tolerations"] = json!([{ "operator": "Exists" }]);
    spec["terminationGracePeriodSeconds"] = json!(3600);
    if dice.chance(40) {
        add_resources(dice, spec);
    }
    if dice.chance(30) {
        add_port(dice, spec);
    }
    if dice.chance(15) {
        spec["affinity"]["podAntiAffinity"][REQUIRED] = json!([affinity_term(dice)]);
    }
    pod
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub fn pending(dice: &mut Dice, name: &str, nodes: &[String], taste: &Taste) -> Value {
    let mut pod = plain(dice, name);
    let own_app = pod["metadata"]["labels"]["app"].clone();
    let spec = &mut pod["spec"];
    spec["tolerations"] = json!(dice.several(0, 3, toleration));
    if dice.chance(taste.resources) {
        add_resources(dice, spec);
    }
    if dice.chance(taste.ports) {
        add_port(dice, spec);
    }
    if dice.chance(taste.nodes / 3) {
        spec["nodeSelector"] = json!({ "disk": dice.pick(&["ssd", "hdd"]) });
    }
    if dice.chance(taste.nodes) {
        let terms = dice.several(1, 3, |dice| node_term(dice, nodes));
        spec["affinity"]["nodeAffinity"][REQUIRED] = json!({ "nodeSelectorTerms": terms });
    }
    if dice.chance(taste.spread) {
        let keys = dice.pick(&[&[ZONE][..], &[HOSTNAME], &[RACK], &[ZONE, HOSTNAME], &[RACK, ZONE]]);
        spec["topologySpreadConstraints"] = keys.iter().map(|key| spread(dice, key, &own_app)).collect();
    }
    for kind in ["podAffinity", "podAntiAffinity"] {
        if dice.chance(taste.affinity / 2) {
            spec["affinity"][kind][REQUIRED] = json!(dice.several(1, 2, affinity_term));
        } else if dice.chance(5) {
            let preferred = json!([{ "weight": 100, "podAffinityTerm": affinity_term(dice) }]);
            spec["affinity"][kind]["preferredDuringSchedulingIgnoredDuringExecution"] = preferred;
        }
    }
    pod
}

fn resources(dice: &mut Dice) -> Value {
    let amounts = [
        ("cpu", 80, &["100m", "0.25", "500m", "1", "1500m", "2"][..]),
        ("memory", 70, &["128Mi", "1Gi", "1.5Gi", "2G", "4Gi"]),
        ("ephemeral-storage", 15, &["1Gi", "6Gi"]),
    ];
    let mut resources = json!({});
    for (name, percent, choices) in amounts {
        if dice.chance(percent) {
            resources[dice.pick(&["requests", "requests", "limits"])][name] = json!(dice.pick(choices));
        }
    }
    if dice.chance(10) {
        resources["limits"][WIDGET] = json!(dice.roll(1, 2));
    }
    if dice.chance(4) {
        resources = json!({ "limits": { "hugepages-2Mi": "512Mi", "memory": "64Mi" } });
    }
    resources
}

fn add_resources(dice: &mut Dice, spec: &mut Value) {
    if dice.chance(20) {
        spec["runtimeClassName"] = json!(RUNTIME_CLASS);
    }
    if dice.chance(10) {
        spec["containers"][0]["resources"] = json!({ "requests": { "cpu": "100m", "memory": "1Gi" } });
        spec["resources"] = json!({ "requests": { "cpu": dice.pick(&["1", "3"]) } });
        return;
    }
    let mut container = |name: String| json!({ "name": name, "image": "none", "resources": resources(dice) });
    let mut containers: Vec<_> = (0..5).map(|index| container(format!("c{index}"))).collect();
    let mut first = containers.split_off(2);
    containers.truncate(dice.roll(1, 2) as usize);
    first.truncate(dice.roll(0, 3) as usize);
    for sidecar in first.iter_mut().filter(|_| dice.chance(40)) {
        sidecar["restartPolicy"] = json!("Always");
    }
    (spec["containers"], spec["initContainers"]) = (json!(containers), json!(first));
}

fn add_port(dice: &mut Dice, spec: &mut Value) {
    let number = dice.pick(&[80, 443]);
    let mut port = json!({ "containerPort": number, "protocol": dice.pick(&["TCP", "TCP", "UDP"]) });
    port["hostIP"] = json!(dice.pick(&["", "", "0.0.0.0", "192.0.2.1", "192.0.2.2"]));
    match dice.roll(1, 10) {
        1 => {}
        2 => spec["hostNetwork"] = json!(true),
        _ => port["hostPort"] = json!(number),
    }
    let in_init = spec["initContainers"][0].is_object() && dice.chance(50);
    spec[if in_init { "initContainers" } else { "containers" }][0]["ports"] = json!([port]);
}

fn toleration(dice: &mut Dice) -> Value {
    let key = dice.pick(&["batch", "spot", "node.kubernetes.io/unschedulable"]);
    let effect = dice.pick(&["", "", "NoSchedule", "NoExecute"]);
    match dice.roll(1, 6) {
        1 => json!({ "operator": "Exists", "effect": effect }),
        2 | 3 => json!({ "key": key, "operator": "Exists", "effect": effect }),
        4 => json!({ "key": key, "effect": effect }),
        _ => json!({ "key": key, "operator": "Equal", "value": "yes", "effect": effect }),
    }
}

fn requirement(dice: &mut Dice, key: &str, values: &[&str]) -> Value {
    match dice.pick(&["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist"]) {
        operator @ ("In" | "NotIn") => {
            json!({ "key": key, "operator": operator, "values": dice.several(1, 2, |dice| dice.pick(values)) })
        }
        operator => json!({ "key": key, "operator": operator }),
    }
}

fn node_term(dice: &mut Dice, nodes: &[String]) -> Value {
    let expression = |dice: &mut Dice| match dice.roll(1, 3) {
        1 => requirement(dice, ZONE, &ZONES),
        2 => requirement(dice, "disk", &["ssd", "hdd"]),
        _ => json!({ "key": "level", "operator": dice.pick(&["Gt", "Lt"]), "values": [dice.pick(&["1", "2", "9"])] }),
    };
    let mut term = json!({ "matchExpressions": dice.several(0, 2, expression) });
    if dice.chance(20) {
        let operator = dice.pick(&["In", "NotIn"]);
        term["matchFields"] = json!([{ "key": "metadata.name", "operator": operator, "values": [dice.pick(nodes)] }]);
    }
    term
}

/// Sets the rule's `labelSelector`, and at times one of the `key_lists` that narrow it by the pod's own labels.
fn select_pods(dice: &mut Dice, rule: &mut Value, app: &Value, key_lists: &[&str]) {
    rule["labelSelector"] = match dice.roll(1, 20) {
        1 => return,
        2 => json!({}),
        3..=8 => json!({ "matchExpressions": [requirement(dice, "app", &APPS)] }),
        _ => json!({ "matchLabels": { "app": app } }),
    };
    if dice.chance(25) {
        rule[dice.pick(key_lists)] = json!(["revision"]);
    }
}

fn spread(dice: &mut Dice, key: &str, own_app: &Value) -> Value {
    let mut rule =
        json!({ "topologyKey": key, "maxSkew": dice.pick(&[1, 1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule" });
    select_pods(dice, &mut rule, own_app, &["matchLabelKeys"]);
    if dice.chance(10) {
        rule["whenUnsatisfiable"] = json!("ScheduleAnyway");
    } else if dice.chance(30) {
        rule["minDomains"] = json!(dice.roll(2, 4));
    }
    for policy in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
        rule[policy] = json!(dice.pick(&[None, Some("Honor"), Some("Ignore")]));
    }
    rule
}

fn affinity_term(dice: &mut Dice) -> Value {
    let mut term = json!({ "topologyKey": dice.pick(&[HOSTNAME, HOSTNAME, ZONE, RACK]) });
    let app = json!(dice.pick(&APPS));
    select_pods(dice, &mut term, &app, &["matchLabelKeys", "mismatchLabelKeys"]);
    if dice.chance(25) {
        term["namespaces"] = json!(dice.several(1, 2, |dice| dice.pick(&NAMESPACES)));
    }
    if dice.chance(30) {
        term["namespaceSelector"] = match dice.roll(1, 4) {
            1 => json!({}),
            2 => json!({ "matchExpressions": [requirement(dice, "kubernetes.io/metadata.name", &NAMESPACES)] }),
            _ => json!({ "matchLabels": { "team": dice.pick(&["warm", "cool"]) } }),
        };
    }
    term
}
