//! Nodes that would be added twice, or for nothing.

use bellows_core::report::{NodeVerdict, PodVerdict};
use serde_json::{Value, json};

use crate::rig::*;

const FLAP: [(&str, &str); 2] = [("5m", "not-ready"), ("5m10s", "none")];

fn assert_one_node_that_is_left_to_start(played: &Played) {
    assert_eq!((played.sizes("g"), played.pending()), (vec![1], 0));
    assert_eq!(played.seen("7m59s").nodes_of("waiting"), [""; 0]);
    let mut verdicts = played.passes.iter().flat_map(|seen| &seen.report().nodes).map(|node| &node.verdict);
    assert!(verdicts.all(|verdict| matches!(verdict, NodeVerdict::Stays { .. })));
}

#[test]
fn a_gpu_that_appears_after_ready_is_waited_for() {
    for faults in [&[][..], &FLAP] {
        let gpus = group("g", 0, 8, 0).of_type("g5.xlarge").annotated("lab.bellows.dev/gpu-delay", "5m");
        let start = case([gpus, deployment("waiting", 1, "1").asking(json!({ "nvidia.com/gpu": "1" }))]);
        let played = faults
            .iter()
            .fold(start, |case, (time, fault)| case.at(time, json!({ "fail": { "g": fault } })))
            .play("30m");
        assert_one_node_that_is_left_to_start(&played);
    }
}

#[test]
fn a_startup_taint_is_waited_for() {
    let tainted =
        group("g", 0, 8, 0).spec(json!({ "taints": [{ "key": "example.com/warming", "effect": "NoSchedule" }] }));
    let played = case([tainted, deployment("waiting", 1, "3")])
        .flags("--startup-taint=example.com/warming")
        .at("8m", json!({ "taint": { "g": "example.com/warming-" } }))
        .play("30m");
    assert_one_node_that_is_left_to_start(&played);
}

fn nominated_to(node: &str) -> Value {
    let pod = pod(deployment("nominee", 1, "3").spec(json!({ "priority": 1000, "schedulerName": "custom" })));
    let refused = json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable" });
    pod.patched(json!({ "status": { "nominatedNodeName": node, "conditions": [refused] } }))
}

#[test]
fn room_that_a_nominated_pod_holds_is_not_free() {
    let played = case([group("g", 1, 5, 1), nominated_to(&node(1)), deployment("rival", 1, "3")]).play("40m");
    assert_eq!(played.sizes("g"), [2]);
    assert_eq!(played.last().nodes_of("rival"), [node(2)]);
    assert_says(played.last().why_it_stays(&node(1)), &["promised"]);
}

#[test]
fn a_pod_nominated_to_a_node_that_is_gone_counts_as_pending() {
    let played = case([group("g", 1, 5, 1), deployment("filler", 1, "4"), nominated_to("gone")]).play("40m");
    assert_eq!(played.sizes("g"), [2]);
}

#[test]
fn gated_pods_hold_no_room_until_their_gates_are_lifted() {
    let open = |index| pod(deployment(&format!("gated-{index}"), 1, "3"));
    let gated =
        |index| open(index).patched(json!({ "spec": { "schedulingGates": [{ "name": "example.com/quota" }] } }));
    let played = case((0..10).map(gated).chain([group("g", 0, 20, 2)])).apply_at("30m", (0..4).map(open)).play("40m");
    assert_eq!(played.sizes("g"), [0, 4]);
    assert!(played.resized_at("g", 4) >= seconds("30m"));
    assert_eq!(*played.last().verdict("gated"), PodVerdict::Gated { gate: "example.com/quota".into() });
    assert_eq!(played.pending(), 6);
}

#[test]
fn a_restart_while_machines_boot_adds_nothing_twice() {
    let played = case([group("g", 0, 20, 0), deployment("web", 5, "3")])
        .at("1m", json!({ "autoscaler": "restart" }))
        .play("10m");
    assert_eq!((played.sizes("g"), played.pending()), (vec![5], 0));
}

#[test]
fn a_node_is_not_added_for_pods_that_fit_beside_those_of_another_architecture() {
    let groups = [group("arm", 0, 9, 1).of_type("m7g.xlarge"), group("intel", 0, 9, 1)];
    let prices = policy("prices: {groups: {arm: 0.1, intel: 0.2}}");
    let played = case(groups.into_iter().chain([prices, deployment("both", 4, "2")]))
        .flags("--expander=random")
        .apply_at(
            "1m",
            [deployment("both", 7, "2"), deployment("new", 3, "2").selecting("kubernetes.io/arch", "amd64")],
        )
        .play("2m");
    assert_eq!((played.sizes("arm"), played.sizes("intel")), (vec![2], vec![3]));
}
