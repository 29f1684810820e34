//! Mistakes in a scenario, and its limits.

use bellows_simulator::Scenario;
use serde_json::{Value, json};

use crate::rig::*;

fn error_of(scenario: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let manifests = Value::from_iter([group("worker", 0, 3, 1), deployment("web", 1, "1")]);
    std::fs::write(folder.path().join("cluster.json"), manifests.to_string()).unwrap();
    std::fs::write(folder.path().join("scenario.yaml"), scenario).unwrap();
    format!("{:#}", Scenario::read(folder.path()).and_then(|read| read.play(Default::default())).expect_err("an error"))
}

#[test]
fn a_mistake_in_a_step_gets_its_file_its_line_and_a_suggestion() {
    for (step, part) in [
        ("{scael: {web: 2}}", "did you mean \"scale\"?"),
        ("{scale: {wbe: 2}}", "did you mean \"web\"?"),
        ("{scale: {deployment/webs: 2}}", "did you mean \"Deployment/web\"?"),
        ("{fail: {worker: out-of-stok}}", "did you mean \"out-of-stock\"?"),
        ("{loseZone: us-east-1z}", "did you mean \"us-east-1a\"?"),
        ("{set: {unneededTime: 5m}}", "did you mean \"scaleDown.unneededTime\"?"),
        ("{set: {scaleDown.unneededTime: soon}}", "spec.scaleDown.unneededTime"),
        ("{set: {policy.consolidaton.enabled: true}}", "consolidation"),
        ("{flags: [--max-nodes=3]}", "did you mean --max-nodes"),
        ("{bounds: {worker: [3, 1]}}", "swap them"),
        ("{taint: {worker: oops}}", "key=value:NoSchedule"),
        ("{at: 10}", "such as 30s"),
        ("{at: 2h}", "raise the duration"),
        ("{expect: {nodes: few}}", "{min: 1, max: 3}"),
        ("{apply: nowhere.yaml}", "nowhere.yaml"),
        ("{scale: {web: 4000000000}}", "limit of 500000 pods"),
        ("{scale: {worker: 20000}}", "limit of 10000 nodes"),
    ] {
        assert_says(error_of(&format!("version: 1\nduration: 1h\nsteps:\n  - {step}\n")), &["scenario.yaml:4", part]);
    }
}

#[test]
fn a_scenario_of_another_version_or_past_a_limit_is_refused() {
    let many_steps = format!("version: 1\nsteps:\n{}", "  - {at: 1m}\n".repeat(10_001));
    for (scenario, part) in [
        ("duration: 1h", "add the line \"version: 1\""),
        ("version: 2\nnewField: 1", "not version 2"),
        ("version: 1\nduration: 400d", "limit of 366d"),
        ("version: 1\nsteps: [{at: 5m}, {at: 1m}]", "order of time"),
        ("version: 1\nload: [{workload: web, jobs: {every: 0s, runTime: 1m}}]", "cannot be zero"),
        ("version: 1\nduration: 30d\nload: [{workload: web, jobs: {every: 10ms, runTime: 1s}}]", "limit of 10000000"),
        ("version: 1\nload: [{workload: web}]", "exactly one of"),
        (&many_steps, "limit of 10000 steps"),
    ] {
        assert_says(error_of(scenario), &[part]);
    }
}

#[test]
fn a_mistake_in_a_manifest_names_its_file_and_object() {
    let web = || deployment("web", 1, "1");
    for (manifest, part) in [
        (deployment("web", 1, "1 core"), "\"1 core\""),
        (web().spec(json!({ "priorityClassName": "hihg" })), "did you mean \"high\"?"),
        (web().spec(json!({ "containers": "none" })), "no containers"),
        (web().patched(json!({ "spec": { "template": 7 } })), "no containers"),
        (web().patched(json!({ "spec": { "replicas": -1 } })), "spec.replicas"),
        (group("web", 0, 1, 0).of_type("z9.huge"), "machine.openshift.io/vCPU"),
    ] {
        assert_says(case([priority_class("high", 1), manifest]).error(), &["start.json:1", " web: ", part]);
    }
}

#[test]
fn what_is_not_simulated_or_has_no_effect_is_warned_about() {
    let target = json!({ "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet", "name": "wroker" });
    let stray = json!({ "apiVersion": "autoscaling.openshift.io/v1beta1", "kind": "MachineAutoscaler", "metadata": { "name": "w" }, "spec": { "maxReplicas": 2, "scaleTargetRef": target } });
    let played = case([group("worker", 0, 0, 1), stray, of_kind("Rollout", deployment("nightly", 0, "1"))]).play("1m");
    assert_says(
        played.run.warnings.join("\n"),
        &[
            "start.json:1: Rollout/default/nightly is not simulated",
            "did you mean \"openshift-machine-api/worker\"",
            "no group is autoscaled",
        ],
    );
}

#[test]
fn each_unmet_expectation_is_told() {
    let expect = json!({ "nodes": 1, "pending": { "max": 0 }, "groups": { "gg": 1 }, "maxWait": "1m" });
    let played =
        case([group("g", 0, 2, 0), deployment("web", 3, "3")]).at("0s", json!({ "name": "burst", "expect": expect }));
    let played = played.with(json!({ "expect": { "added": { "min": 3, "max": 4 }, "evictions": 0 } })).play("10m");
    let failures = [
        "step \"burst\": nodes: expected 1, found 2",
        "step \"burst\": pending: expected at most 0, found 1",
        "step \"burst\": gg: expected 1, found no such autoscaled group; did you mean \"g\"?",
        "step \"burst\": maxWait: expected at most 1m, found 10m",
        "at the end: added: expected 3 to 4, found 2",
    ];
    assert_eq!(played.run.failures(), failures);
}

fn pointers(value: &Value, at: String) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.replace('/', "~1"), field)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    children.into_iter().flat_map(|(key, child)| pointers(child, format!("{at}/{key}"))).chain([at.clone()]).collect()
}

#[test]
fn a_field_of_the_wrong_type_gives_a_run_or_an_error_that_names_the_file() {
    let daemon = of_kind("DaemonSet", deployment("agent", 0, "10m"));
    let objects = json!([
        group("g", 0, 2, 1).labelled("a", "b"),
        deployment("web", 2, "3"),
        daemon,
        budget("web", json!({ "minAvailable": 1 }))
    ]);
    let mut refused = 0;
    for pointer in pointers(&objects, String::new()).iter().filter(|pointer| !pointer.is_empty()) {
        for wrong in [json!("text"), json!(u64::MAX), json!([1]), Value::Null] {
            let mut objects = objects.clone();
            *objects.pointer_mut(pointer).unwrap() = wrong;
            let scenario = case(objects.as_array().unwrap().clone()).read("1s");
            if let Err(error) = scenario.and_then(|scenario| scenario.play(Default::default())) {
                assert_says(format!("{pointer}: {error:#}"), &[".json"]);
                refused += 1;
            }
        }
    }
    assert!(refused > 100, "{refused}");
}

#[test]
fn the_autoscalers_deployment_gives_the_settings_and_says_which_api_is_scaled() {
    let autoscaler = |env: Value| {
        let args = ["--cloud-provider=clusterapi", "--max-nodes-total=2"];
        let containers = json!([{ "name": "cluster-autoscaler", "args": args, "env": env }]);
        deployment("autoscaler", 0, "0").spec(json!({ "containers": containers }))
    };
    let resource = json!({
        "apiVersion": "autoscaling.openshift.io/v1", "kind": "ClusterAutoscaler", "metadata": { "name": "default" },
        "spec": { "resourceLimits": { "maxNodesTotal": 3 } },
    });
    let machine_api = json!([{ "name": "CAPI_GROUP", "value": "machine.openshift.io" }]);
    for (settings, machines) in [
        (vec![autoscaler(machine_api.clone())], 2),
        (vec![autoscaler(machine_api), resource], 3),
        (vec![autoscaler(json!([]))], 0),
    ] {
        let played = case([group("g", 0, 9, 0), deployment("web", 5, "3")].into_iter().chain(settings)).play("10m");
        assert_eq!(played.pending(), 5 - machines);
    }
}
