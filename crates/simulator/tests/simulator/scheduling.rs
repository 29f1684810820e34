//! The model of the scheduler.

use std::collections::BTreeSet;

use bellows_core::model::keys;
use serde_json::{Value, json};

use crate::rig::*;

fn fixed(name: &str, nodes: u32) -> Value {
    group(name, nodes, nodes, nodes)
}

fn distinct(played: &Played, workload: &str) -> usize {
    BTreeSet::from_iter(played.last().nodes_of(workload)).len()
}

fn with_class(workload: Value, class: &str) -> Value {
    workload.spec(json!({ "priorityClassName": class }))
}

#[test]
fn the_profiles_spread_pack_or_ignore_preferences() {
    let under = |profile: &str, pods: Value| {
        let scheduler =
            json!({ "kind": "Scheduler", "metadata": { "name": "cluster" }, "spec": { "profile": profile } });
        case([fixed("g", 4), scheduler, pods]).play("1m")
    };
    let web = || deployment("web", 4, "1").asking(json!({ "cpu": "1", "memory": "4Gi" }));
    assert_eq!(distinct(&under("LowNodeUtilization", web()), "web"), 4);
    assert_eq!(distinct(&under("HighNodeUtilization", web()), "web"), 1);

    let preference = json!({ "weight": 1, "preference": { "matchExpressions": [{ "key": keys::HOSTNAME, "operator": "In", "values": [node(3)] }] } });
    let preferring = || {
        deployment("web", 12, "10m").spec(
            json!({ "affinity": { "nodeAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": [preference] } } }),
        )
    };
    assert_eq!(BTreeSet::from_iter(under("", preferring()).last().nodes_of("web")), BTreeSet::from([&*node(3)]));
    assert!(distinct(&under("NoScoring", preferring()), "web") > 1);
}

#[test]
fn a_soft_taint_turns_pods_away_until_nothing_else_is_left() {
    let shunned = fixed("shunned", 1).spec(json!({ "taints": [{ "key": "old", "effect": "PreferNoSchedule" }] }));
    let played = case([fixed("g", 1), shunned, deployment("web", 5, "1")]).play("1m");
    assert_eq!(played.last().nodes_of("web"), [1, 1, 1, 1, 2].map(node));
}

#[test]
fn the_queue_goes_by_priority_and_then_by_age() {
    let played = case([group("g", 0, 1, 0), priority_class("high", 10), deployment("old", 1, "2")])
        .apply_at("10s", [deployment("young", 1, "2")])
        .apply_at("20s", [with_class(deployment("vip", 1, "2"), "high")])
        .play("5m");
    assert_eq!(["old", "young", "vip"].map(|name| played.last().nodes_of(name).len()), [1, 0, 1]);
    assert_eq!(played.run.summary.preemptions, 0);
}

#[test]
fn placeholders_make_way_at_once_and_then_cause_a_scale_up() {
    let placeholders = with_class(deployment("spare", 4, "1"), "low");
    let played = case([group("g", 1, 3, 1), priority_class("low", -1), placeholders, deployment("web", 0, "2")])
        .at("1m", json!({ "scale": { "web": 1 } }))
        .play("5m");
    assert_eq!(played.seen("1m1s").nodes_of("web"), [node(1)]);
    assert_eq!((played.run.summary.preemptions, played.sizes("g"), played.pending()), (2, vec![2], 0));
}

#[test]
fn a_preemptor_keeps_its_claim_on_the_room_while_its_victim_stops() {
    let victim = with_class(deployment("victim", 1, "3"), "low").pods_annotated("lab.bellows.dev/stop-time", "20s");
    let played =
        case([fixed("g", 1), priority_class("low", -1), victim]).apply_at("1m", [deployment("web", 1, "3")]).play("5m");
    assert_eq!((played.last().nodes_of("web").len(), played.last().nodes_of("victim").len()), (1, 0));
    assert_eq!((played.seen("1m15s").nodes_of("web").len(), played.run.summary.preemptions), (0, 1));
}

#[test]
fn preemption_spares_pods_under_a_budget_and_is_not_for_pods_that_waive_it() {
    let lesser = |name| with_class(deployment(name, 1, "3"), "low");
    let start = [
        fixed("g", 2),
        priority_class("low", -1),
        lesser("guarded"),
        lesser("plain"),
        budget("guarded", json!({ "minAvailable": 1 })),
    ];
    let played = case(start.clone()).apply_at("1m", [deployment("web", 1, "3")]).play("2m");
    assert_eq!(["guarded", "plain", "web"].map(|name| played.last().nodes_of(name).len()), [1, 0, 1]);

    let polite = deployment("web", 1, "3").spec(json!({ "preemptionPolicy": "Never" }));
    assert_eq!(case(start).apply_at("1m", [polite]).play("2m").run.summary.preemptions, 0);
}

#[test]
fn a_pod_is_kept_from_the_node_of_one_that_repels_it_and_follows_one_that_it_needs() {
    let about = |field: &str, app: &str| {
        let term = json!({ "topologyKey": keys::HOSTNAME, "labelSelector": { "matchLabels": { "app": app } } });
        json!({ "affinity": { field: { "requiredDuringSchedulingIgnoredDuringExecution": [term] } } })
    };
    let (loner, follower) = (deployment("loner", 1, "10m"), deployment("follower", 1, "10m"));
    let played =
        case([fixed("g", 2), follower.spec(about("podAffinity", "web")), loner.spec(about("podAntiAffinity", "web"))])
            .apply_at("1m", [deployment("web", 5, "900m")])
            .play("2m");
    let end = played.last();
    assert_eq!((played.seen("59s").nodes_of("follower").len(), end.nodes_of("web").len()), (0, 4));
    assert!(!end.nodes_of("web").contains(&end.nodes_of("loner")[0]));
    assert_eq!(end.nodes_of("follower"), end.nodes_of("web")[..1]);
}
