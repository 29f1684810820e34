//! Two scenarios, each also at ten times the size: `cargo bench -p bellows-simulator --bench growth [-- SMALL LARGE]`.
//!
//! The arguments are the folders of another such pair.

use std::path::Path;
use std::process::ExitCode;

use bellows_simulator::{Options, Scenario};
use bellows_testkit::Rng;
use bellows_testkit::usage::cpu_seconds;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

const MOST: f64 = 12.0;
/// The clock of CPU time is coarse, so a scenario is played until this much has passed.
const LEAST_SECONDS: f64 = 2.0;

struct Kind {
    name: &'static str,
    deployments: usize,
    /// At the start, and after half an hour.
    replicas: [u32; 2],
    spreads: bool,
}

const KINDS: [Kind; 2] = [
    Kind { name: "shapes", deployments: 250, replicas: [2, 1], spreads: false },
    Kind { name: "spread", deployments: 20, replicas: [25, 16], spreads: true },
];

fn machine_set(zone: &str) -> Value {
    let placement = json!({ "region": "us-east-1", "availabilityZone": format!("us-east-1{zone}") });
    let provider = json!({ "value": { "instanceType": "m6i.2xlarge", "placement": placement } });
    let annotations = json!({ "machine.openshift.io/cluster-api-autoscaler-node-group-max-size": "3000" });
    json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet",
        "metadata": { "name": format!("worker-{zone}"), "annotations": annotations },
        "spec": { "replicas": 0, "template": { "spec": { "providerSpec": provider } } },
    })
}

fn write(kind: &Kind, times: usize) -> TempDir {
    let (mut rng, mut manifests, mut scale) = (Rng::new(1), ["a", "b", "c"].map(machine_set).to_vec(), Map::new());
    for name in (0..kind.deployments * times).map(|index| format!("app-{index}")) {
        let labels = json!({ "app": name });
        let requests =
            json!({ "cpu": format!("{}m", 100 + rng.below(1900)), "memory": format!("{}Mi", 128 + rng.below(6000)) });
        let spread = kind.spreads.then(|| {
            let (key, selector) = ("topology.kubernetes.io/zone", json!({ "matchLabels": labels }));
            json!([{ "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector }])
        });
        let containers = json!([{ "name": "main", "resources": { "requests": requests } }]);
        let pod = json!({ "containers": containers, "topologySpreadConstraints": spread });
        let spec =
            json!({ "replicas": kind.replicas[0], "template": { "metadata": { "labels": labels }, "spec": pod } });
        manifests
            .push(json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name }, "spec": spec }));
        scale.insert(name, kind.replicas[1].into());
    }
    let file = json!({ "version": 1, "duration": "3h", "steps": [{ "at": "30m", "scale": scale }] });
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("cluster.json"), Value::from(manifests).to_string()).unwrap();
    std::fs::write(folder.path().join("scenario.yaml"), file.to_string()).unwrap();
    folder
}

/// The CPU seconds that it takes to read and play a scenario.
fn seconds(folder: &Path) -> f64 {
    let began = cpu_seconds();
    for rounds in 1.. {
        let run = Scenario::read(folder).unwrap().play(Options::default()).unwrap();
        let took = cpu_seconds() - began;
        if took >= LEAST_SECONDS {
            let (summary, each) = (&run.summary, took / f64::from(rounds));
            let added: u64 = run.steps.iter().map(|step| step.added).sum();
            let (cost, evictions, passes) = (summary.cost, summary.evictions, summary.passes);
            println!("  {each:.3} s: {added} nodes added, cost {cost:.2}, {evictions} evictions, {passes} passes");
            return each;
        }
    }
    unreachable!("every round takes time")
}

fn is_met(name: &str, small: &Path, large: &Path) -> bool {
    println!("{name}");
    let small = seconds(small);
    let ratio = seconds(large) / small;
    println!("  {ratio:.1} times the CPU, at most {MOST}: {}", if ratio <= MOST { "met" } else { "MISSED" });
    ratio <= MOST
}

fn main() -> ExitCode {
    let given: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let met = match &given[..] {
        [small, large] => vec![is_met(large, small.as_ref(), large.as_ref())],
        _ => KINDS.iter().map(|kind| is_met(kind.name, write(kind, 1).path(), write(kind, 10).path())).collect(),
    };
    if met.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
