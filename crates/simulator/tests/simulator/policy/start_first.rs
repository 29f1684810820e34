use bellows_core::model::keys::START_FIRST;
use bellows_core::report::{NodeReport, NodeVerdict, RollbackReason};
use bellows_platform::keys::START_TIME;

use super::*;

const FIRST: &str = "disruption: {startBeforeEvicting: true}";

fn single() -> Value {
    deployment("single", 1, "500m").pods_annotated(START_TIME, "30s")
}

/// The pod has a node to itself. After ten minutes there is room for it on another, which stays.
fn movable(manifests: impl IntoIterator<Item = Value>) -> Case {
    case([group("g", 0, 5, 1)].into_iter().chain(manifests)).apply_at("10m", [group("other", 1, 1, 1)])
}

fn no_disruption() -> Value {
    budget("single", json!({ "minAvailable": 1 }))
}

fn fewest_ready(played: &Played) -> usize {
    played.passes.iter().map(|seen| seen.ready_pods).min().unwrap()
}

#[test]
fn a_single_replica_serves_at_every_moment_by_the_policy_or_by_an_annotation() {
    let asked = [
        vec![single(), policy(FIRST)],
        vec![single().annotated(START_FIRST, "true")],
        vec![single().pods_annotated(START_FIRST, "True")],
    ];
    for manifests in asked {
        let played = movable(manifests).play("1h");
        assert_eq!((played.final_sizes(), fewest_ready(&played), played.last().pods.len()), (vec![0, 1], 1, 1));
        assert_says(&played.run, &["start 1 new pod in place of those on", "Pods, before their eviction  1"]);
    }
    for manifests in [vec![single()], vec![single().annotated(START_FIRST, "false"), policy(FIRST)]] {
        assert_eq!(fewest_ready(&movable(manifests).play("1h")), 0);
    }
}

#[test]
fn neither_a_budget_that_allows_nothing_nor_too_few_replicas_keep_the_node() {
    let keepers = [
        (vec![no_disruption()], ""),
        (vec![budget("single", json!({ "maxUnavailable": 0 }))], ""),
        (vec![], "--min-replica-count=2"),
    ];
    for (manifests, flags) in keepers {
        let size = |rules| {
            let all = manifests.iter().cloned().chain([single(), policy(rules)]);
            movable(all).flags(flags).play("1h").final_sizes()[0]
        };
        assert_eq!(["", FIRST].map(size), [1, 0]);
    }
}

#[test]
fn a_budget_that_one_more_pod_would_not_satisfy_keeps_the_node() {
    let played = movable([single(), budget("single", json!({ "minAvailable": 2 })), policy(FIRST)]).play("1h");
    assert!(!played.actions().any(|(_, action)| matches!(action, Action::Taint { .. })));
}

#[test]
fn what_must_not_run_twice_never_does() {
    let strategy = |strategy| single().patched(json!({ "spec": { "strategy": strategy } }));
    let with_claim = |mode: &str| {
        let metadata = json!({ "name": "data", "namespace": "default" });
        let spec = json!({ "accessModes": [mode], "volumeName": "data" });
        vec![
            json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec }),
            json!({ "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": "data" } }),
            single().spec(json!({ "volumes": [{ "name": "data", "persistentVolumeClaim": { "claimName": "data" } }] })),
        ]
    };
    let started_first = |manifests: Vec<Value>| {
        let played = movable(manifests.into_iter().chain([policy(FIRST)])).play("1h");
        assert_eq!(played.final_sizes(), [0, 1]);
        played.run.summary.started_before_evicting
    };
    let workloads = [
        vec![strategy(json!({ "type": "Recreate" }))],
        vec![strategy(json!({ "rollingUpdate": { "maxSurge": 0, "maxUnavailable": 1 } }))],
        vec![of_kind("StatefulSet", single())],
        vec![of_kind("ReplicaSet", single())],
        with_claim("ReadWriteOnce"),
        with_claim("ReadWriteMany"),
    ];
    assert_eq!(workloads.map(started_first), [0, 0, 0, 0, 0, 1]);
}

#[test]
fn a_new_pod_that_never_turns_ready_leaves_the_old_one_serving_and_is_not_tried_again_at_once() {
    let played = movable([single().pods_annotated(START_TIME, "100h"), no_disruption(), policy(FIRST)]).play("80m");
    assert_says(rollbacks(&played).join("|"), &["no new pod became Ready in place of default/single-"]);
    assert_eq!((played.run.summary.started_before_evicting, played.run.summary.evictions), (1, 0));
    assert_eq!((fewest_ready(&played), &played.last().pods), (1, &played.passes[0].pods));
    assert_says(
        played.last().why_it_stays(&node(1)),
        &["is to be replaced before it is evicted, but the last new pod"],
    );
    assert!(ends_untainted(&played));
}

#[test]
fn the_new_pod_is_ready_for_its_deployments_min_ready_seconds() {
    let played = movable([single().patched(json!({ "spec": { "minReadySeconds": 900 } })), policy(FIRST)]).play("1h");
    let detached = played.actions().find(|(_, action)| matches!(action, Action::Detach { .. })).unwrap().0;
    assert!((930.0..945.0).contains(&(eviction_times(&played)[0] - detached)));
}

#[test]
fn replicas_on_one_node_are_replaced_one_after_the_other() {
    let played = movable([deployment("web", 3, "400m").pods_annotated(START_TIME, "30s"), policy(FIRST)]).play("1h");
    let most = played.passes.iter().map(|seen| seen.ready_pods).max();
    assert_eq!((fewest_ready(&played), most, played.final_sizes()), (3, Some(4), vec![0, 1]));
}

#[test]
fn a_pod_whose_anti_affinity_forbids_a_second_in_the_zone_is_never_detached() {
    let term = json!({ "labelSelector": { "matchLabels": { "app": "single" } }, "topologyKey": "topology.kubernetes.io/zone" });
    let alone = single().spec(
        json!({ "affinity": { "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [term] } } }),
    );
    let played = movable([alone, policy(FIRST)]).play("1h");
    assert_eq!((played.run.summary.started_before_evicting, fewest_ready(&played)), (0, 1));
    let is_given_up =
        |action: &Action| matches!(action, Action::Release { why: RollbackReason::NewPodNotReady { .. }, .. });
    assert_eq!(played.actions().filter(|(_, action)| is_given_up(action)).count(), 1);
}

#[test]
fn a_restart_at_any_moment_leaves_one_pod_and_no_gap() {
    for second in (1380..1440).step_by(4) {
        let case = movable([single(), no_disruption(), policy(FIRST)]);
        let played = case.at(&format!("{second}s"), json!({ "autoscaler": "restart" })).play("1h");
        let end = (played.final_sizes(), fewest_ready(&played), played.last().pods.len());
        assert_eq!((end, played.run.summary.started_before_evicting), ((vec![0, 1], 1, 1), 1), "at {second}");
    }
}

#[test]
fn a_drain_names_the_disruption_budget_that_it_waits_for() {
    let steps = |case: Case| {
        let reports = case.play("1h").passes.into_iter().flat_map(|seen| seen.plan.report.nodes);
        let step = |node: NodeReport| match node.verdict {
            NodeVerdict::Removing { step } => Some(step.to_string()),
            _ => None,
        };
        reports.filter_map(step).collect::<Vec<_>>()
    };
    let waiting = "it is being drained, with 1 to go once the disruption budget default/single allows it".to_owned();
    let pair = deployment("single", 2, "500m").pods_annotated(START_TIME, "1m");
    assert!(steps(movable([pair, no_disruption()])).contains(&waiting));

    // The budget becomes stricter while the new pod starts.
    let slow = deployment("single", 1, "500m").pods_annotated(START_TIME, "5m");
    let stricter = [budget("single", json!({ "minAvailable": 2 }))];
    assert!(steps(movable([slow, no_disruption(), policy(FIRST)]).apply_at("27m", stricter)).contains(&waiting));
}
