//! Drift, expiry, and starting a pod before another is evicted.

use bellows_explain::Question;
use serde_json::{Value, json};

use crate::cluster::*;

fn of_type(instance_type: &str) -> Value {
    json!({"spec": {"providerSpec": {"value": {"kind": "AWSMachineProviderConfig", "instanceType": instance_type}}}})
}

/// Three full nodes, of which the last is of the template's type, and the first has a pod that must stay.
fn half_replaced(policy: &str) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.group("g", (1, 5), 3)["spec"]["template"] = of_type("m7i.xlarge");
    for (name, instance_type) in [("g-0", "m6i.xlarge"), ("g-1", "m6i.xlarge"), ("g-2", "m7i.xlarge")] {
        cluster.patch("Machine", name, of_type(instance_type));
        cluster.pod("web", "3", Some(name));
    }
    let annotations = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"});
    cluster.patch("Pod", "web-5d9c-0", json!({"metadata": {"annotations": annotations}}));
    cluster.config_map("bellows", json!({"policy.yaml": policy}));
    cluster
}

#[test]
fn drifted_nodes_are_listed_with_their_field_while_drift_is_off() {
    let cause = "2 nodes have drifted: instanceType is m6i.xlarge, and m7i.xlarge in the template.";
    half_replaced("").says(Question::Cluster, &[cause, "g-0 and g-1: drift is off", "drift.enabled=true"]);
}

#[test]
fn a_group_shows_its_progress_and_what_is_stuck() {
    let cluster = half_replaced("drift: {enabled: true}");
    let stuck = "Stuck: g-0: pod shop/web-5d9c-0 is annotated as not safe to evict";
    let progress = "1 of 3 nodes is up to date; 1 stuck, 1 being replaced.";
    cluster.says(group("g"), &[progress, stuck, "g-1: its replacement is not ready yet"]);
    cluster.says(node("g-1"), &["Node g-1 is being replaced", "It has drifted: instanceType is"]);
    let answer = cluster.json(group("g"));
    assert_eq!(answer["group"]["outdated"]["nodes"][0]["differences"][0]["field"], "instanceType");
}

#[test]
fn a_label_that_the_node_was_given_by_hand_is_no_drift() {
    let mut cluster = half_replaced("");
    cluster.patch("MachineSet", "g", json!({"spec": {"template": {"spec": {"metadata": {"labels": {"team": "a"}}}}}}));
    cluster.says(node("g-2"), &["metadata.labels.team is not set, and a in the template"]);
    cluster.patch("Node", "g-2", json!({"metadata": {"labels": {"team": "a"}}}));
    assert!(!cluster.text(node("g-2")).contains("drifted"));
}

#[test]
fn a_node_says_when_it_expires() {
    half_replaced("expiry: {after: 3d, stagger: 0}").says(node("g-2"), &["It expires at 2026-01-04 10:00:00"]);
    half_replaced("expiry: {after: 12h}").says(group("g"), &["3 nodes have expired."]);
}

/// A single replica under a budget that allows nothing, with room for it on the other node.
fn pinned(max_replicas: &str) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.group("g", (1, 5), 2);
    cluster.pod("single", "500m", Some("g-0"));
    cluster.pod("web", "3", Some("g-1"));
    let sizes = json!({"deployment.kubernetes.io/desired-replicas": "1", "deployment.kubernetes.io/max-replicas": max_replicas});
    cluster.patch("ReplicaSet", "single-5d9c", json!({"metadata": {"annotations": sizes}}));
    cluster.add("policy/v1", "PodDisruptionBudget", "shop", "single")["spec"] =
        json!({"selector": {"matchLabels": {"app": "single"}}});
    cluster
}

#[test]
fn starting_a_new_pod_first_is_the_fix_for_a_budget_unless_two_must_not_run() {
    let command = "annotate deployment/single -n shop --overwrite bellows.dev/start-before-evicting=true";
    pinned("2").says(node("g-0"), &["Fix: have a new pod of", "Then this node goes", command, "Or: let the budget"]);

    let mut recreated = pinned("1");
    assert!(!recreated.text(node("g-0")).contains("start-before-evicting"));
    recreated.config_map("bellows", json!({"policy.yaml": "disruption: {startBeforeEvicting: true}"}));
    recreated
        .says(node("g-0"), &["is evicted before a new one starts, since its Deployment has the strategy Recreate"]);
}
