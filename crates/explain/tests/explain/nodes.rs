//! Why a node stays, and when it goes.

use bellows_explain::{Extent, Question};
use serde_json::json;

use crate::cases::two_nodes;
use crate::cluster::*;

#[test]
fn why_does_a_node_stay_that_uses_nine_percent_of_its_cpu() {
    let mut cluster = Cluster::new();
    cluster.group("g", (1, 3), 2);
    cluster.pod("ledger", "2400m", Some("g-0"));
    cluster.pod("busy", "3300m", Some("g-1"));
    cluster.add("metrics.k8s.io/v1beta1", "NodeMetrics", "", "g-0")["usage"] = json!({"cpu": "360m", "memory": "1Gi"});
    let usage = |cpu| json!([{"usage": {"cpu": cpu, "memory": "200Mi"}}]);
    cluster.add("metrics.k8s.io/v1beta1", "PodMetrics", "shop", "ledger-5d9c-0")["containers"] = usage("300m");
    let answer = [
        "It uses 9% of its CPU, but the autoscaler counts what pods request: 60%.",
        "the nearest is g-1: 700m cpu usable against 2400m asked",
        "Fix: lower ledger's CPU request to 700m. Then this node goes.",
        "oc set resources deployment/ledger -n shop --requests=cpu=700m",
        "shop/ledger-5d9c-0 2400m 300m 1Gi 200Mi",
    ];
    assert!(!cluster.says(node("g-0"), &answer).contains("Or:"));

    // A request is never cut under what the pod uses.
    cluster.get("PodMetrics", "ledger-5d9c-0")["containers"] = usage("900m");
    assert!(!cluster.says(node("g-0"), &["Not enough:", "fits on no other node"]).contains("Fix:"));
}

#[test]
fn every_blocker_is_listed_and_gets_a_remedy() {
    let mut cluster = two_nodes();
    cluster.get("MachineSet", "g")["metadata"]["annotations"]["machine.openshift.io/cluster-api-autoscaler-node-group-min-size"] =
        json!("2");
    cluster.get("Node", "g-0")["metadata"]["annotations"] =
        json!({"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"});
    cluster.pod("held", "100m", Some("g-0"))["metadata"]["annotations"] =
        json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"});
    let answer = &cluster.json(node("g-0"))["node"];
    let codes: Vec<_> = answer["blockers"].as_array().unwrap().iter().map(|blocker| blocker["code"].clone()).collect();
    assert_eq!(codes, ["annotated", "atMinimum", "pod"]);
    assert_eq!(answer["remedies"][0]["effect"]["code"], "nodeGoes");
    assert_eq!(answer["remedies"][0]["commands"].as_array().unwrap().len(), 3);
    cluster.says(pod("held"), &["runs on g-0, and keeps that node from being removed"]);
}

#[test]
fn timers_come_from_the_saved_state() {
    let mut cluster = two_nodes();
    cluster.says(node("g-0"), &["No saved timers were found"]);
    cluster.autoscale();
    cluster.now = 200;
    cluster.says(
        node("g-0"),
        &["Its removal can begin at 10:10:00 (in 6m40s).", "unneeded for 3m20s of the 10m required"],
    );
}

#[test]
fn a_group_tells_what_was_removed_and_why() {
    let mut cluster = two_nodes();
    cluster.machine("g", "g-bad")["status"] = json!({"phase": "Failed", "errorMessage": "no quota"});
    cluster.get("MachineSet", "g")["spec"]["replicas"] = json!(3);
    cluster.autoscale();
    cluster.now = 60;
    cluster.says(group("g"), &["At 10:00:00 (1m ago), the failed machine g-bad was removed from g."]);
}

#[test]
fn no_node_is_called_removable_on_a_partial_dump() {
    let mut cluster = two_nodes();
    cluster.says(Question::Cluster, &["1 of 2 nodes can go."]);
    cluster.partial = true;
    let overview = cluster.says(Question::Cluster, &["cannot be judged"]);
    assert!(
        overview.starts_with("This dump is incomplete, so no node is called removable") && !overview.contains("can go")
    );
    cluster.says(node("g-0"), &["Whether node g-0 can go cannot be told"]);
    cluster.pod("cache", "100m", Some("g-0"))["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
    assert_eq!(cluster.json(node("g-0"))["node"]["remedies"][0]["effect"]["code"], "unproven");
}

#[test]
fn the_saving_of_consolidation_is_shown_while_it_is_off() {
    let mut cluster = Cluster::new();
    cluster.group("dear", (0, 3), 1);
    cluster.group("cheap", (0, 3), 0);
    cluster.pod("web", "2400m", Some("dear-0"));
    cluster.config_map("bellows", json!({"policy.yaml": "version: 1\nprices:\n  groups: {dear: 1.0, cheap: 0.25}\n"}));
    let saving = "would save 0.75 an hour by replacing dear-0 with 1 node of cheap, with 1 eviction.";
    cluster.says(Question::Cluster, &["1.00 an hour, at the policy's prices.", saving]);
}

#[test]
fn a_name_that_matches_several_or_none_is_refused() {
    let case = two_nodes().case().unwrap();
    let error = |question| case.answer(&question, Extent::Screen).err().unwrap().to_string();
    assert_eq!(error(node("g")), r#""g" matches g-0 and g-1; give one of them in full"#);
    assert_eq!(error(node("h")), r#"no node is called "h"; found g-0 and g-1"#);
    let elsewhere = Question::Pod { namespace: Some("other".into()), name: "busy".into() };
    assert_eq!(error(elsewhere), r#"no unfinished pod in other is called "busy"; found none"#);
}

#[test]
fn a_removal_under_way_is_read_from_the_saved_state_with_its_phase_and_deadline() {
    let mut cluster = two_nodes();
    cluster.pod("web", "100m", Some("g-0"));
    cluster.autoscale();
    cluster.now = 600;
    cluster.autoscale();
    let taint = json!({"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"});
    let tainted = json!({"metadata": {"annotations": {"bellows.dev/removal": "tainted"}}, "spec": {"taints": [taint]}});
    cluster.patch("Node", "g-0", tainted);
    let line = "The removal of g-0 (underutilized) waits for the scheduler to see the taint; without progress it is \
        rolled back at 10:12:05";
    cluster.says(Question::Cluster, &["Removals", line]);
    let removal = &cluster.json(Question::Cluster)["cluster"]["removals"][0];
    assert_eq!((&removal["phase"], &removal["nodes"]), (&json!("tainted"), &json!(["g-0"])));
}

#[test]
fn a_steered_node_tells_its_place_in_line() {
    let mut cluster = two_nodes();
    for (node, value) in [("g-0", "999998"), ("g-1", "999999")] {
        let taint = json!({"key": "bellows.dev/scale-down-candidate", "value": value, "effect": "PreferNoSchedule"});
        cluster.patch("Node", node, json!({"spec": {"taints": [taint]}}));
    }
    cluster.get("Pod", "busy-5d9c-0")["metadata"]["annotations"] =
        json!({"controller.kubernetes.io/pod-deletion-cost": "-999999", "bellows.dev/pod-deletion-cost": "-999999"});
    cluster.says(node("g-1"), &["number 1 of 2 in line to empty by itself", "ReplicaSets delete 1 of its pods first"]);
    cluster.says(Question::Cluster, &["In line to empty by themselves: g-1"]);
    cluster.says(node("g-0"), &["number 2 of 2", "none of its pods has a deletion cost"]);
}

#[test]
fn a_pod_and_a_group_tell_why_a_larger_type_was_chosen() {
    let mut cluster = Cluster::new();
    cluster.group("small", (0, 20), 8);
    let size = json!({format!("{CAPACITY}/cpu"): "16", format!("{CAPACITY}/memory"): "64Gi"});
    cluster.group("large", (0, 5), 0);
    cluster.patch("MachineSet", "large", json!({"metadata": {"annotations": size}}));
    cluster.config_map("bellows", json!({"policy.yaml": "prices: {groups: {small: 0.2, large: 0.4}}"}));
    for pods in 0..32 {
        cluster.pod("web", "1", Some(&format!("small-{}", pods % 8)));
        cluster.now += 10;
        cluster.autoscale();
    }
    cluster.pod("web", "1", None);
    let sentence = "large at 0.400 an hour was chosen over small at 0.200, the cheapest that fits: requests rose by";
    cluster.says(pod("web-5d9c-32"), &[sentence]);
    cluster.says(group("large"), &[sentence]);
    assert_eq!(cluster.json(group("large"))["group"]["choice"]["reason"]["code"], "growth");
}
