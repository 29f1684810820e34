//! Manifests of groups and workloads, for the simulator and the lab.

use serde_json::{Value, json};

pub const NAMESPACE: &str = "openshift-machine-api";

pub trait Edit: Sized {
    /// With a JSON merge patch applied.
    fn patched(self, patch: Value) -> Value;

    fn annotated(self, key: &str, value: &str) -> Value {
        self.patched(json!({ "metadata": { "annotations": { key: value } } }))
    }

    /// Patches the spec of a workload's pods, or of a group's machines.
    fn spec(self, patch: Value) -> Value {
        self.patched(json!({ "spec": { "template": { "spec": patch } } }))
    }

    fn pods_annotated(self, key: &str, value: &str) -> Value {
        self.patched(json!({ "spec": { "template": { "metadata": { "annotations": { key: value } } } } }))
    }

    fn labelled(self, key: &str, value: &str) -> Value {
        self.spec(json!({ "metadata": { "labels": { key: value } } }))
    }

    fn selecting(self, key: &str, value: &str) -> Value {
        self.spec(json!({ "nodeSelector": { key: value } }))
    }

    fn asking(self, requests: Value) -> Value {
        self.spec(json!({ "containers": [{ "name": "main", "image": "none", "resources": { "requests": requests } }] }))
    }

    fn provider(self, patch: Value) -> Value {
        self.spec(json!({ "providerSpec": { "value": patch } }))
    }

    fn of_type(self, instance_type: &str) -> Value {
        let group = self.provider(json!({ "instanceType": instance_type }));
        group.patched(json!({ "metadata": { "annotations": { "lab.bellows.dev/memory-capacity": null } } }))
    }

    fn in_zone(self, letter: &str) -> Value {
        self.provider(json!({ "placement": { "availabilityZone": format!("us-east-1{letter}") } }))
    }
}

impl Edit for Value {
    fn patched(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }
}

/// A set of m6i.xlarge that is not autoscaled.
pub fn machine_set(name: &str, replicas: usize) -> Value {
    let provider = json!({
        "kind": "AWSMachineProviderConfig", "instanceType": "m6i.xlarge",
        "placement": { "region": "us-east-1", "availabilityZone": "us-east-1a" },
    });
    json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet",
        "metadata": { "name": name, "namespace": NAMESPACE },
        "spec": { "replicas": replicas, "template": { "spec": { "providerSpec": { "value": provider } } } },
    })
}

/// The annotations that make a group autoscaled.
pub fn bounds(api_group: &str, min: u32, max: u32) -> Value {
    let key = |end| format!("{api_group}/cluster-api-autoscaler-node-group-{end}-size");
    json!({ key("min"): min.to_string(), key("max"): max.to_string() })
}

/// An autoscaled set whose nodes have exactly 4 CPU, 16Gi and 110 pods to give.
pub fn group(name: &str, min: u32, max: u32, replicas: u32) -> Value {
    let annotations = bounds("machine.openshift.io", min, max).patched(json!({
        "lab.bellows.dev/reserved-cpu": "0", "lab.bellows.dev/reserved-memory": "0",
        "lab.bellows.dev/memory-capacity": "16484Mi", "lab.bellows.dev/max-pods": "110",
    }));
    machine_set(name, replicas as usize).patched(json!({ "metadata": { "annotations": annotations } }))
}

/// A group of one node that no workload tolerates, and that is not autoscaled.
pub fn bystander() -> Value {
    group("bystander", 0, 0, 1).spec(json!({ "taints": [{ "key": "reserved", "effect": "NoSchedule" }] }))
}

pub fn pod_spec(cpu: &str) -> Value {
    json!({ "containers": [{ "name": "main", "image": "none", "resources": { "requests": { "cpu": cpu } } }] })
}

pub fn deployment(name: &str, replicas: usize, cpu: &str) -> Value {
    let labels = json!({ "app": name });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name, "namespace": "default" },
        "spec": {
            "replicas": replicas,
            "selector": { "matchLabels": labels },
            "template": { "metadata": { "labels": labels }, "spec": pod_spec(cpu) },
        },
    })
}

pub fn config_map(name: &str, key: &str, text: &str) -> Value {
    let metadata = json!({ "name": name, "namespace": NAMESPACE });
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { key: text } })
}

pub fn policy(text: &str) -> Value {
    config_map("bellows", "policy.yaml", text)
}

pub fn of_kind(kind: &str, workload: Value) -> Value {
    workload.patched(json!({ "kind": kind, "apiVersion": if kind == "Job" { "batch/v1" } else { "apps/v1" } }))
}

/// A pod like those of `workload`, with no owner.
pub fn pod(workload: Value) -> Value {
    let head = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": workload["metadata"] });
    workload["spec"]["template"].clone().patched(head)
}

pub fn budget(app: &str, rule: Value) -> Value {
    let (metadata, spec) =
        (json!({ "name": app, "namespace": "default" }), json!({ "selector": { "matchLabels": { "app": app } } }));
    json!({ "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec.patched(rule) })
}

pub fn priority_class(name: &str, value: i32) -> Value {
    json!({ "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": { "name": name }, "value": value })
}

/// The name of the node of the instance that was started as this one in order, from 1.
pub fn node(number: u32) -> String {
    format!("ip-10-0-0-{number}.ec2.internal")
}
