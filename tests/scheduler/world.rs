//! A small random cluster, and the pods to try on it.

use bellows_testkit::Rng;
use serde_json::{Value, json};

use crate::pods;
use crate::storage::Storage;

pub const CASES_PER_WORLD: usize = 50;
pub const NAMESPACES: [&str; 3] = ["red", "green", "blue"];
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const ZONES: [&str; 3] = ["a", "b", "c"];
pub const RACK: &str = "example.com/rack";
pub const WIDGET: &str = "example.com/widget";
/// PriorityClasses: one under the cutoff, and one that never preempts.
pub const EXPENDABLE: &str = "expendable";
pub const NON_PREEMPTING: &str = "patient";
pub const RUNTIME_CLASS: &str = "sandbox";

pub struct World {
    pub nodes: Vec<Value>,
    pub storage: Storage,
    /// Pods that are bound from the start.
    pub bound_pods: Vec<Value>,
    pub cases: Vec<Case>,
}

/// The question whether a pod fits one node. The pod asks for a resource that only this node has, which keeps it off
/// the others and, unlike a selector, leaves its spread and affinity as they are.
pub struct Case {
    pub pod: Value,
    pub node: String,
}

impl Case {
    pub fn has_claims(&self) -> bool {
        self.pod["spec"]["volumes"].is_array()
    }
}

/// What all worlds share.
pub fn fixtures() -> Vec<Value> {
    let namespace = |(name, team): (&str, &str)| json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name, "labels": { "team": team } } });
    let runtime_class = json!({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": { "name": RUNTIME_CLASS },
        "handler": "sandbox", "overhead": { "podFixed": { "cpu": "750m", "memory": "1Gi" } },
    });
    let namespaces = NAMESPACES.into_iter().zip(["warm", "cool", "cool"]).map(namespace);
    let priority_classes =
        [(EXPENDABLE, -100, "PreemptLowerPriority"), (NON_PREEMPTING, 0, "Never")].map(|(name, value, policy)| {
            json!({
                "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": { "name": name },
                "value": value, "preemptionPolicy": policy,
            })
        });
    let drivers = crate::devices::classes().into_iter().chain(crate::storage::csi_drivers());
    namespaces.chain([runtime_class]).chain(priority_classes).chain(drivers).collect()
}

impl World {
    /// Every name starts with `prefix`, so that what is left of an earlier world cannot be taken for this one's.
    pub fn generate(seed: u64, prefix: &str) -> World {
        let rng = &mut Rng::new(seed);
        let names: Vec<String> = (0..rng.roll(3, 7)).map(|index| format!("{prefix}-node-{index}")).collect();
        let nodes = names.iter().map(|name| node(rng, name)).collect();
        let mut storage = Storage::generate(rng, prefix, &names);
        let bound_pods =
            (0..rng.roll(0, 10)).map(|index| pods::bound_pod(rng, &format!("{prefix}-old-{index}"), &names));
        let mut bound_pods: Vec<_> = bound_pods.collect();
        // A preemption would change the world between two cases, so where there are victims no pod preempts.
        let has_expendable = rng.chance(30);
        for bound_pod in bound_pods.iter_mut().filter(|_| has_expendable && rng.chance(70)) {
            bound_pod["spec"]["priorityClassName"] = json!(EXPENDABLE);
        }
        let mix = pods::PodMix::random(rng, seed);
        let case = |index| {
            let node = rng.pick(&names);
            let mut pod = pods::pending(rng, &format!("{prefix}-pod-{index}"), &names, &mix);
            pod["spec"]["containers"][0]["resources"]["limits"][unique_resource(&node)] = json!(1);
            if has_expendable {
                pod["spec"]["priorityClassName"] = json!(NON_PREEMPTING);
            }
            if rng.chance(mix.claims) {
                storage.add_claims(rng, &mut pod);
            }
            Case { pod, node }
        };
        let cases = (0..CASES_PER_WORLD).map(case).collect();
        World { nodes, storage, bound_pods, cases }
    }

    /// A case's claims, and the devices that its node may reach, for the report of a disagreement.
    pub fn claims_of(&self, case: &Case) -> Value {
        let spec = case.pod["spec"].to_string();
        let claims = self.storage.claims.iter().filter(|claim| spec.contains(&claim["metadata"]["name"].to_string()));
        let is_near = |slice: &&Value| slice["spec"]["nodeName"].as_str().is_none_or(|node| node == case.node);
        let slices = self.storage.supply.iter().filter(|object| object["kind"] == "ResourceSlice").filter(is_near);
        claims.chain(slices.filter(|_| spec.contains("resourceClaims"))).cloned().collect()
    }
}

fn unique_resource(node: &str) -> String {
    format!("example.com/{node}")
}

fn node(rng: &mut Rng, name: &str) -> Value {
    let mut labels = json!({ HOSTNAME: name });
    let optional = [
        (ZONE, 90, &ZONES[..]),
        (RACK, 80, &["r1", "r2"]),
        ("disk", 70, &["ssd", "hdd"]),
        ("level", 80, &["1", "2", "10", "x"]),
    ];
    for (key, percent, values) in optional {
        if rng.chance(percent) {
            labels[key] = json!(rng.pick(values));
        }
    }
    let mut taints = Vec::new();
    for key in ["batch", "spot"] {
        if rng.chance(9) {
            let effect = rng.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"]);
            taints.push(json!({ "key": key, "value": rng.pick(&["", "yes"]), "effect": effect }));
        }
    }
    let cordoned = rng.chance(4);
    if cordoned {
        taints.push(json!({ "key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule" }));
    }
    let room = json!({
        "cpu": rng.pick(&["3500m", "4", "8", "16"]), "memory": rng.pick(&["8Gi", "16092956Ki", "32G"]),
        "ephemeral-storage": rng.pick(&["10Gi", "100Gi"]), "pods": rng.pick(&[5, 110, 110, 110, 250]),
        "hugepages-2Mi": rng.pick(&["0", "1Gi"]), WIDGET: rng.roll(0, 4), unique_resource(name): CASES_PER_WORLD,
    });
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": { "name": name, "labels": labels },
        "spec": { "taints": taints, "unschedulable": cordoned },
        "status": { "capacity": room, "allocatable": room, "conditions": [{ "type": "Ready", "status": "True" }] },
    })
}
