//! Pods that the scheduler keeps refusing where the planner sees room.

use bellows_core::report::PodVerdict;
use serde_json::json;

use crate::rig::*;

/// One node that the scheduler refuses, and pods that would all fit it.
fn refused(on: &str, pods: u32, cpu: &str) -> Case {
    case([group("g", 1, 9, 1), deployment("web", 0, cpu)])
        .at("0s", json!({ "fail": { on: "refuses-pods" } }))
        .at("10s", json!({ "scale": { "web": pods } }))
}

#[test]
fn one_node_is_tried_and_its_pod_is_not_moved_back() {
    let played = refused("g-1", 1, "1").flags("--scale-down-unneeded-time=5m").play("2h");
    assert!((seconds("2m10s")..seconds("2m30s")).contains(&played.resized_at("g", 2)));
    assert_eq!((played.sizes("g"), played.last().nodes_of("web")), (vec![2, 1], vec![&*node(2)]));
    assert_eq!(&*played.seen("3m").report().pending[0].disagreement.as_ref().unwrap().node, node(1));
}

#[test]
fn once_pods_have_landed_on_the_new_node_the_rest_get_theirs() {
    let played = case([group("g", 4, 9, 4), deployment("web", 0, "3")])
        .at("0s", json!({ "fail": { "g-1": "refuses-pods", "g-2": "refuses-pods", "g-3": "refuses-pods", "g-4": "refuses-pods" } }))
        .at("10s", json!({ "scale": { "web": 4 } }))
        .flags("--scale-down-enabled=false")
        .play("20m");
    assert_eq!((played.sizes("g"), played.pending()), (vec![5, 8], 0));
}

#[test]
fn no_other_is_added_if_the_new_node_is_refused_too_not_even_after_a_restart() {
    let played = refused("g", 3, "1").at("1h", json!({ "autoscaler": "restart" })).play("3h");
    assert_eq!((played.sizes("g"), played.pending()), (vec![2, 1], 3));
    assert_eq!(played.last().verdict("web"), &PodVerdict::Disputed { tried: Some(node(2).into()) });
    assert_says(&played.run, &["bellows and the scheduler disagree"]);
}

#[test]
fn a_new_node_that_is_removed_at_once_still_counts_as_tried() {
    let flags = "--scale-down-unneeded-time=1s --scale-down-delay-after-add=1s";
    assert_eq!(refused("g", 1, "1").flags(flags).play("1h").sizes("g"), [2, 1]);
}

#[test]
fn a_later_pod_of_the_same_size_gets_a_node_of_its_own_to_try() {
    let played = refused("g", 1, "1")
        .flags("--scale-down-enabled=false")
        .at("30m", json!({ "fail": { "g": "none", "g-1": "refuses-pods", "g-2": "refuses-pods" } }))
        .apply_at("31m", [deployment("api", 3, "1")])
        .play("50m");
    assert_eq!((played.sizes("g"), played.last().nodes_of("api").len()), (vec![2, 3], 3));
    assert!(played.resized_at("g", 3) >= seconds("35m"));
}

#[test]
fn a_pod_whose_spread_waits_for_a_booting_node_is_not_disputed() {
    let spread = json!([{
        "maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": { "matchLabels": { "app": "web" } },
    }]);
    let web = deployment("web", 4, "1").spec(json!({ "topologySpreadConstraints": spread }));
    let filler = deployment("filler", 1, "4").selecting("topology.kubernetes.io/zone", "us-east-1b");
    let played =
        case([group("a", 0, 5, 1), group("b", 0, 5, 1).in_zone("b"), filler]).apply_at("1m", [web]).play("10m");
    assert!(played.passes.iter().flat_map(|seen| &seen.report().pending).all(|batch| batch.disagreement.is_none()));
    assert_eq!((played.final_sizes(), played.pending()), (vec![1, 2], 0));
}
