//! A day of a cluster of 1,000 nodes, 30,000 pods and 100,000 pod starts, and then ten days of it, on one core.
//!
//! `cargo bench -p bellows-simulator -- 1` plays only the numbers of days that are given. `--busy` raises the
//! scale-down threshold to 0.7, so that hundreds of nodes come and go each day.

use bellows_testkit::usage;

use std::time::Duration;

use bellows_simulator::{Options, Scenario};
use serde_json::{Value, json};
use usage::{cpu_seconds, peak_mebibytes};

const SERVICES: usize = 300;
const QUEUES: usize = 10;

fn machine_set(index: usize) -> Value {
    let (instance_type, zone) = (["m6i.2xlarge", "c6i.2xlarge"][index / 3], ["a", "b", "c"][index % 3]);
    let placement = json!({ "region": "us-east-1", "availabilityZone": format!("us-east-1{zone}") });
    let provider = json!({ "value": { "instanceType": instance_type, "placement": placement } });
    json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet",
        "metadata": { "name": format!("worker-{index}"), "annotations": {
            "machine.openshift.io/cluster-api-autoscaler-node-group-max-size": "400",
        } },
        "spec": { "replicas": 167, "template": { "spec": { "providerSpec": provider } } },
    })
}

/// Every tenth service spreads over zones, and every third has a disruption budget.
fn service(index: usize) -> Vec<Value> {
    let (name, labels) = (format!("service-{index}"), json!({ "app": index.to_string() }));
    let requests =
        json!({ "cpu": format!("{}m", 75 + index % 8 * 25), "memory": format!("{}Mi", 128 + index % 5 * 96) });
    let spread = index.is_multiple_of(10).then(|| {
        let selector = json!({ "matchLabels": labels });
        json!([{ "maxSkew": 2, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector }])
    });
    let pod = json!({ "containers": [{ "name": "main", "resources": { "requests": requests } }], "topologySpreadConstraints": spread });
    let spec = json!({ "template": { "metadata": { "labels": labels }, "spec": pod } });
    let rule = json!({ "maxUnavailable": "10%", "selector": { "matchLabels": labels } });
    let budget =
        json!({ "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": { "name": name }, "spec": rule });
    let deployment =
        json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name }, "spec": spec });
    [deployment].into_iter().chain(index.is_multiple_of(3).then_some(budget)).collect()
}

fn queue(index: usize) -> Value {
    let requests = json!({ "cpu": format!("{}m", 100 + index * 50), "memory": "512Mi" });
    let template = json!({ "spec": { "containers": [{ "name": "main", "resources": { "requests": requests } }] } });
    let spec = json!({ "parallelism": 0, "template": template });
    json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": format!("queue-{index}") }, "spec": spec })
}

fn scenario() -> Scenario {
    let manifests = (0..6).map(machine_set).chain((0..SERVICES).flat_map(service)).chain((0..QUEUES).map(queue));
    let cycles = (0..SERVICES).map(|index| {
        let cycle = json!({ "min": 55, "max": 130, "peak": format!("{}m", 360 + index) });
        json!({ "workload": format!("service-{index}"), "cycle": cycle })
    });
    let jobs = (0..QUEUES).map(|index| {
        let jobs = json!({ "every": format!("{}ms", 9_000 + index * 450), "runTime": "10m", "maxRunTime": "80m" });
        json!({ "workload": format!("queue-{index}"), "jobs": jobs })
    });
    let is_busy = std::env::args().any(|argument| argument == "--busy");
    let threshold = is_busy.then_some("--scale-down-utilization-threshold=0.7");
    let flags = Value::from_iter(threshold.into_iter().chain(["--balance-similar-node-groups"]));
    let file = json!({ "version": 1, "flags": flags, "load": Value::from_iter(cycles.chain(jobs)) });
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("cluster.json"), Value::from_iter(manifests).to_string()).unwrap();
    std::fs::write(folder.path().join("scenario.yaml"), file.to_string()).unwrap();
    Scenario::read(folder.path()).unwrap()
}

fn main() {
    let given: Vec<u32> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    let (mut scenario, mut first) = (scenario(), None);
    for days in if given.is_empty() { vec![1, 10] } else { given } {
        scenario.set_duration(Duration::from_hours(24) * days);
        let began = cpu_seconds();
        let run = scenario.play(Options::default()).unwrap();
        let took = cpu_seconds() - began;
        let (summary, step) = (&run.summary, &run.steps[0]);
        println!(
            "{days} days: {took:.1} s of CPU ({:.2} times the first, {:.0} times real time), peak memory {:.0} MiB",
            took / *first.get_or_insert(took),
            run.duration / took,
            peak_mebibytes(),
        );
        println!(
            "  {:.0} nodes on average, {} added, {} removed; {} pod starts, {} evictions, {} passes",
            summary.node_hours / f64::from(24 * days),
            step.added,
            step.removed,
            summary.pod_starts,
            summary.evictions,
            summary.passes,
        );
    }
}
