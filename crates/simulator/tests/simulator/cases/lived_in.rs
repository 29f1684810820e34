//! What is learned of a group as its nodes come, are worked on and go.

use serde_json::json;

use crate::rig::*;

#[test]
fn a_taint_on_the_last_node_does_not_keep_its_group_at_zero() {
    for taint in ["aws-node-termination-handler/spot-itn=1:NoSchedule", "broken:NoSchedule", "broken:NoExecute"] {
        let played = case([group("g", 0, 3, 1), deployment("web", 1, "1")])
            .at("10m", json!({ "taint": { "g": taint }, "scale": { "web": 0 } }))
            .at("40m", json!({ "autoscaler": "restart" }))
            .at("41m", json!({ "scale": { "web": 1 } }))
            .play("50m");
        assert_eq!((played.sizes("g"), played.pending()), (vec![0, 1], 0), "{taint}");
    }
}

#[test]
fn a_taint_that_was_taken_for_the_groups_own_is_forgotten_while_it_is_empty() {
    let played = case([group("g", 0, 3, 0), deployment("web", 0, "1")])
        .at("0s", json!({ "autoscaler": "stop", "scale": { "g": 1 } }))
        .at("4m", json!({ "taint": { "g": "broken:NoSchedule" }, "autoscaler": "start" }))
        .at("40m", json!({ "scale": { "web": 1 } }))
        .play("3h");
    assert_says(played.seen("1h").refusal("web", "g"), &["taint broken"]);
    assert_eq!((played.sizes("g"), played.pending()), (vec![0, 1], 0));
}

#[test]
fn labels_and_devices_that_come_after_ready_add_no_second_node() {
    let late = |name: &str, zone: &str| {
        (group(name, 0, 5, 1).in_zone(zone).annotated("lab.bellows.dev/gpu-delay", "4m"))
            .annotated("lab.bellows.dev/late-labels", "kubevirt.io/schedulable=true")
            .annotated("lab.bellows.dev/late-resources", "devices.kubevirt.io/kvm=1k")
    };
    let by_label = deployment("vm", 2, "3").selecting("kubevirt.io/schedulable", "true");
    let by_device = deployment("vm", 2, "3").asking(json!({ "cpu": "3", "devices.kubevirt.io/kvm": "1" }));
    for vm in [by_label, by_device] {
        let played = case([late("a", "a"), late("b", "b"), vm]).at("20m", json!({ "scale": { "vm": 3 } })).play("40m");
        assert_eq!((played.sizes("a").len() + played.sizes("b").len(), played.pending()), (1, 0));
    }
}

#[test]
fn a_projects_selector_picks_the_group_for_its_pods() {
    let metadata = json!({ "name": "default", "annotations": { "openshift.io/node-selector": "tier=web" } });
    let project = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
    let groups = [group("a", 0, 3, 0), group("b", 0, 3, 0).labelled("tier", "web")];
    let played = case(groups.into_iter().chain([project, deployment("web", 1, "1")])).play("10m");
    assert_eq!((played.final_sizes(), played.pending()), (vec![0, 1], 0));
}

#[test]
fn a_spot_notice_on_the_node_that_was_added_for_a_pod_does_not_bar_its_group() {
    let played = case([group("g", 0, 3, 0), deployment("web", 1, "1")])
        .at("0s", json!({ "fail": { "g": "never-ready" } }))
        .at("4m", json!({ "taint": { "g": "aws-node-termination-handler/spot-itn=1:NoSchedule" } }))
        .at("5m", json!({ "fail": { "g": "none" } }))
        .play("12m");
    assert_eq!((played.sizes("g"), played.pending()), (vec![1, 2], 0));
}
