//! Deployments that run cluster-proportional-autoscaler, or bellows in its place.

use bellows_simulator::outcome::{Replicas, TimelineEvent};
use serde_json::{Value, json};

use crate::rig::*;

const PER_NODE: &str = r#"--default-params={"linear":{"nodesPerReplica":1}}"#;

fn scaler(name: &str, flags: &[&str]) -> Value {
    let command = ["/cluster-proportional-autoscaler", "--namespace=default", "--target=Deployment/dns"];
    let args = [&[&*format!("--configmap={name}")], flags].concat().iter().map(|flag| json!(flag)).collect::<Value>();
    deployment(name, 1, "0").spec(json!({ "containers": [{ "name": "main", "command": command, "args": args }] }))
}

fn params(mode: &str, text: &str) -> Value {
    config_map("scaler", mode, text).patched(json!({ "metadata": { "namespace": "default" } }))
}

fn cluster(more: impl IntoIterator<Item = Value>) -> Case {
    case([group("workers", 2, 9, 2), deployment("dns", 1, "10m")].into_iter().chain(more))
}

fn scales(played: &Played) -> Vec<(u32, u32)> {
    let entries = played.run.timeline.iter();
    entries
        .filter_map(|e| if let TimelineEvent::Scaled { to, .. } = e.what { Some((e.at as u32, to)) } else { None })
        .collect()
}

#[test]
fn the_target_follows_the_nodes_up_at_once_and_down_after_a_poll_period() {
    let played = cluster([scaler("scaler", &[PER_NODE]), deployment("web", 2, "3")])
        .at("10m", json!({ "scale": { "web": 5 } }))
        .at("20m", json!({ "scale": { "web": 2 } }))
        .play("1h");
    let scales = scales(&played);
    assert_eq!(scales[0], (13 * 60, 5));
    let cordoned = played.passes.iter().find(|seen| seen.at > 1200.0 && seen.nodes.iter().any(|node| node.cordoned));
    assert_eq!(scales[1].0, cordoned.unwrap().at as u32 + 10);
    assert_eq!(played.run.proportional[0].replicas, Some(Replicas { first: 2, lowest: 2, highest: 5, last: 2 }));
    assert_eq!(played.last().nodes_of("dns").len(), 2);
    assert_says(
        &played.run,
        &["scale Deployment/default/dns from 2 to 5 replicas for 5 nodes and 20 cores", "Scaled by"],
    );
}

#[test]
fn edits_of_the_config_map_apply_and_a_bad_one_keeps_the_last_good() {
    let edit = |data| json!({ "patch": { "configmap/scaler": { "data": data } } });
    let played = cluster([scaler("scaler", &[PER_NODE])])
        .at("1m", edit(json!({ "linear": r#"{"coresPerReplica":2}"# })))
        .at("2m", edit(json!({ "linear": r#"{"coresPerReplica":-1}"# })))
        .at("3m", json!({ "scale": { "dns": 1 } }))
        .at("4m", edit(json!({ "linear": null, "ladder": r#"{"nodesToReplicas":[[0,0],[3,1]]}"# })))
        .at("5m", json!({ "delete": ["configmap/scaler"] }))
        .apply_at("6m", [scaler("scaler", &[PER_NODE, "--nodelabels=gpu"])])
        .at("7m", json!({ "scale": { "deployment/scaler": 0 } }))
        .at("8m", json!({ "scale": { "dns": 7 } }))
        .play("9m");
    assert_eq!(scales(&played), [(60, 4), (180, 4), (240, 0), (300, 2), (360, 1)]);
    assert_says(
        &played.run,
        &["0:02:00    Deployment/default/scaler keeps its last good", "linear.coresPerReplica: is -1"],
    );
}

#[test]
fn what_keeps_it_from_working_is_a_warning() {
    let warnings = |more: &[Value]| cluster(more.to_vec()).play("1m").run.warnings.join("\n");
    assert_says(warnings(&[scaler("scaler", &[])]), &["there is no ConfigMap/default/scaler"]);
    assert_says(
        warnings(&[scaler("scaler", &["--poll-period-seconds=0"])]),
        &["scales nothing: --poll-period-seconds"],
    );
    let autoscaler = json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": { "name": "by-load" },
        "spec": { "minReplicas": 3, "maxReplicas": 9, "scaleTargetRef": { "apiVersion": "apps/v1", "kind": "Deployment", "name": "dns" } },
    });
    let two = scaler("scaler", &["--target=deployment/dsn,deployment/dns"]);
    let played = cluster([two, params("ladder", r#"{"coresToReplicas":[[8,3]]}"#), autoscaler]).play("1m");
    assert_says(played.run.warnings.join("\n"), &["did you mean \"Deployment/default/dns\"", "by-load also scales"]);
    assert_eq!(played.last().nodes_of("dns").len(), 3);
    let endless = cluster([scaler("scaler", &[]), params("linear", r#"{"nodesPerReplica":1e-9}"#)]);
    assert_says(endless.error(), &["past the limit of 500000 pods"]);
}

#[test]
fn two_that_disagree_take_turns_once_a_poll_period() {
    let other = scaler("other", &[r#"--default-params={"linear":{"coresPerReplica":1}}"#]);
    let played = cluster([scaler("scaler", &[PER_NODE]), other]).play("35s");
    assert_eq!(scales(&played), [(10, 8), (10, 2), (20, 8), (20, 2), (30, 8), (30, 2)]);
    assert_says(played.run.warnings.concat(), &["keeps undoing another change"]);
}
