//! The models of workload controllers, budgets and machines.

use bellows_core::model::keys;
use serde_json::json;

use crate::rig::*;

#[test]
fn a_rolling_update_keeps_its_pods_available_and_scales_up_for_the_surge() {
    let strategy = json!({ "spec": { "strategy": { "rollingUpdate": { "maxSurge": 1, "maxUnavailable": 0 } } } });
    let played = case([group("g", 1, 5, 2), deployment("web", 2, "3").patched(strategy)])
        .at("1m", json!({ "patch": { "web": json!({}).asking(json!({ "cpu": "2500m" })) } }))
        .play("30m");
    assert!(played.passes.iter().all(|seen| seen.nodes_of("web").len() >= 2));
    assert_eq!((played.sizes("g"), played.run.summary.pod_starts), (vec![3, 2], 2));
    assert!(played.last().pods.keys().all(|pod| !played.seen("1s").pods.contains_key(pod)));
}

#[test]
fn a_stateful_set_starts_in_order_and_its_volumes_tie_pods_to_their_zone() {
    let db = of_kind("StatefulSet", deployment("db", 2, "3"))
        .patched(json!({ "spec": { "volumeClaimTemplates": [{ "metadata": { "name": "data" } }] } }));
    let played = case([group("a", 0, 2, 0).in_zone("a"), group("b", 0, 0, 0).in_zone("b"), db])
        .at("10m", json!({ "bounds": { "b": [0, 2] }, "loseZone": "us-east-1a" }))
        .play("1h");
    assert_eq!(played.sizes("a")[..2], [1, 2]);
    assert_eq!((played.sizes("b"), played.last().nodes_of("db").len()), (vec![], 0));
    assert_says(played.last().refusal("db", "b"), &["another zone"]);
}

#[test]
fn the_pods_of_a_lost_zone_end_up_in_another() {
    let groups = ["a", "b"].map(|zone| group(zone, 0, 10, 2).in_zone(zone));
    let played = case(groups.into_iter().chain([deployment("web", 4, "3")]))
        .at("1m", json!({ "loseZone": "us-east-1a" }))
        .play("45m");
    assert_eq!((played.final_sizes(), played.pending()), (vec![0, 4], 0));
    assert!(played.last().nodes.iter().all(|node| node.label(keys::ZONE).is_some_and(|zone| &**zone == "us-east-1b")));
}

#[test]
fn a_job_runs_its_completions_so_many_at_a_time_and_its_nodes_go_afterwards() {
    let job = of_kind("Job", deployment("job", 0, "3")).pods_annotated("lab.bellows.dev/run-time", "10m");
    let played =
        case([group("g", 0, 9, 0), job.patched(json!({ "spec": { "parallelism": 2, "completions": 5 } }))]).play("1h");
    assert_eq!((played.sizes("g"), played.run.summary.pod_starts), (vec![2, 1, 0], 5));
    assert_eq!(played.resized_at("g", 0).round(), seconds("43m5s"));
}

#[test]
fn a_deleted_machine_waits_for_the_budget_and_is_replaced_meanwhile() {
    let played =
        case([group("g", 1, 1, 1), deployment("web", 2, "1"), budget("web", json!({ "minAvailable": "50%" }))])
            .at("1m", json!({ "delete": ["machine/g-1"] }))
            .play("10m");
    assert_eq!(played.seen("3m59s").nodes_of("web"), [node(1)]);
    assert_eq!((played.last().nodes_of("web"), played.last().nodes.len()), (vec![&*node(2); 2], 1));
}

#[test]
fn machines_are_paid_for_from_their_order_to_their_end_at_the_policy_s_price() {
    let played = case([group("g", 0, 5, 1), bystander(), deployment("web", 1, "3")])
        .at("0s", json!({ "set": { "policy.prices.instanceTypes.m6i.xlarge": 2 } }))
        .at("30m", json!({ "scale": { "web": 2 }, "set": { "policy.prices.groups.g": 4 } }))
        .play("1h");
    let summary = &played.run.summary;
    assert_eq!(format!("{:.2} {:.2}", summary.node_hours, summary.cost), "1.50 5.00");
    assert_eq!((summary.wait.worst, summary.pod_starts), (180.0, 1));
    assert!((summary.cpu_utilization - 0.75).abs() < 1e-9);
}

#[test]
fn a_group_can_be_added_in_the_likeness_of_another() {
    let played =
        case([group("small", 0, 5, 0).labelled("pool", "web"), deployment("web", 1, "6").selecting("pool", "web")])
            .at("5m", json!({ "addGroup": { "name": "large", "like": "small", "type": "m6i.2xlarge", "max": 2 } }))
            .play("10m");
    assert_eq!((played.run.steps[0].pending, played.final_sizes(), played.pending()), (1, vec![1, 0], 0));
}

#[test]
fn a_machine_autoscaler_releases_its_old_target_and_heeds_a_pause() {
    let target = json!({ "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet", "name": "a" });
    let autoscaler = json!({
        "apiVersion": "autoscaling.openshift.io/v1beta1", "kind": "MachineAutoscaler", "metadata": { "name": "ma" },
        "spec": { "maxReplicas": 2, "scaleTargetRef": target },
    });
    let sizes = |patch| {
        let start = case([group("a", 0, 0, 0), group("b", 0, 0, 0), autoscaler.clone(), deployment("web", 0, "3")]);
        let played = start.at("1m", json!({ "patch": patch })).at("2m", json!({ "scale": { "web": 4 } })).play("10m");
        [played.sizes("a"), played.sizes("b")]
    };
    assert_eq!(sizes(json!({})), [vec![2], vec![]]);
    assert_eq!(sizes(json!({ "ma": { "spec": { "scaleTargetRef": { "name": "b" } } } })), [vec![], vec![2]]);
    assert_eq!(sizes(json!({ "a": { "spec": { "authoritativeAPI": "ClusterAPI" } } })), [[0; 0]; 2]);
}
