//! Rule 9: a pod goes only where it is known to work, and a workload that was serving keeps serving.

use bellows_testkit::Rng;

use super::*;

const START_TIME: &str = "lab.bellows.dev/start-time";

/// Two full nodes of the group `old`, beside an empty group `cheap` at half the price. Sizes list `cheap` first.
fn beside_cheap(cheap: Value, web: Value, rules: &str) -> Case {
    let rules = format!("prices: {{groups: {{old: 0.2, cheap: 0.1}}}}\n{rules}");
    case([group("old", 0, 4, 2), cheap, web, policy(&rules)])
}

fn cheap() -> Value {
    group("cheap", 0, 4, 0)
}

fn web() -> Value {
    deployment("web", 2, "3")
}

#[test]
fn pods_are_moved_to_another_architecture_only_if_they_or_the_policy_name_it() {
    let end = |web, rules: &str| beside_cheap(cheap().of_type("m7g.xlarge"), web, rules).play("3h").final_sizes();
    assert_eq!(end(web(), ON), [0, 2]);
    assert_eq!(end(web(), &format!("{ON}\nmultiArchNamespaces: [other]")), [0, 2]);
    assert_eq!(end(web(), &format!("{ON}\nmultiArchNamespaces: [default]")), [2, 0]);
    let either = json!({ "key": "kubernetes.io/arch", "operator": "In", "values": ["amd64", "arm64"] });
    let required = json!({ "nodeSelectorTerms": [{ "matchExpressions": [either] }] });
    let affinity = json!({ "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": required } });
    assert_eq!(end(web().spec(json!({ "affinity": affinity })), ON), [2, 0]);
}

#[test]
fn a_scale_up_crosses_to_another_architecture_only_when_no_other_group_can_help() {
    let end = |replicas: u32, rules| {
        let case = beside_cheap(cheap().of_type("m7g.xlarge"), web(), rules);
        case.at("1m", json!({ "scale": { "web": replicas } })).play("20m").final_sizes()
    };
    assert_eq!(end(4, ""), [0, 4]);
    assert_eq!(end(5, ""), [1, 4]);
    assert_eq!(end(4, "multiArchNamespaces: ['*']"), [2, 2]);
}

#[test]
fn an_underutilized_node_stays_while_its_pod_might_land_on_another_architecture() {
    let played = case([group("old", 0, 4, 1), group("arm", 1, 4, 0).of_type("m7g.xlarge"), deployment("web", 1, "1")])
        .at("1m", json!({ "scale": { "arm": 1 } }))
        .play("1h");
    assert_eq!((played.final_sizes(), eviction_times(&played)), (vec![1, 1], vec![]));
    assert_says(played.last().why_it_stays(&node(1)), &["not known to run on arm64", "multiArchNamespaces"]);
}

#[test]
fn pods_are_moved_to_spot_only_if_the_policy_asks() {
    let spot = cheap().provider(json!({ "spotMarketOptions": { "maxPrice": "1" } }));
    let end = |rules| beside_cheap(spot.clone(), web(), rules).play("3h").final_sizes();
    assert_eq!(end(ON), [0, 2]);
    assert_eq!(end("consolidation: {enabled: true, allowSpot: true}"), [2, 0]);
}

#[test]
fn pods_are_moved_against_the_priority_expander_only_if_the_policy_asks() {
    let priorities = config_map("cluster-autoscaler-priority-expander", "priorities", "20: [old]\n10: [cheap]");
    let end = |rules| {
        let case = beside_cheap(cheap(), web(), rules).flags("--expander=priority");
        case.apply_at("0s", [priorities.clone()]).play("3h").final_sizes()
    };
    assert_eq!(end(ON), [0, 2]);
    assert_eq!(end("consolidation: {enabled: true, allowLowerPriority: true}"), [2, 0]);
}

#[test]
fn consolidation_evicts_a_workloads_next_pod_only_once_the_last_one_is_ready_again() {
    for workload in [web(), of_kind("StatefulSet", web())] {
        let played = beside_cheap(cheap(), workload.pods_annotated(START_TIME, "4m"), ON).play("3h");
        let evictions = eviction_times(&played);
        assert_eq!((played.final_sizes(), evictions.len()), (vec![2, 0], 2));
        assert!((evictions[1] - evictions[0]).round() >= seconds("4m"), "{evictions:?}");
        assert_eq!(played.passes.iter().map(|seen| seen.ready_pods).min(), Some(1));
    }
}

#[test]
fn a_pod_that_never_becomes_ready_ends_the_drain_with_the_other_replica_serving() {
    let played = beside_cheap(cheap(), web().pods_annotated(START_TIME, "100h"), ON).play("6h");
    assert_eq!((eviction_times(&played).len(), played.last().ready_pods), (1, 1));
    assert_eq!(rollbacks(&played), ["the pods of default/web did not all become Ready"]);
    assert!(ends_untainted(&played));
    assert_eq!(played.final_sizes(), [1, 1]);
}

#[test]
fn a_removal_that_stock_would_make_does_not_wait_for_readiness() {
    let web = deployment("web", 4, "400m").pods_annotated(START_TIME, "4m");
    let evictions = eviction_times(&case([group("g", 1, 4, 2), web]).play("1h"));
    assert_eq!((evictions.len(), evictions[1] - evictions[0]), (2, 0.0));
}

#[test]
fn a_full_node_is_not_replaced_by_its_like_even_with_no_minimum_saving() {
    let rules = policy("consolidation: {enabled: true, minSaving: 0}");
    let played = case([group("a", 0, 4, 2), group("b", 0, 4, 0), web(), rules]).play("3h");
    assert_eq!(played.actions().count(), 0);
}

#[test]
fn a_steady_load_is_not_drained_and_scaled_up_again_at_any_threshold() {
    for seed in 0..40 {
        let rng = &mut Rng::new(seed);
        let threshold = rng.pick(&["0.5", "0.6", "0.7", "0.8", "0.9", "0.99"]);
        let mut manifests = vec![group("g", 0, 60, 0), policy(rng.pick(&["", "", ON]))];
        let mut sizes = json!({});
        for name in ["a", "b", "c", "d"] {
            let (cpu, memory) = (format!("{}m", rng.roll(1, 10) * 200), format!("{}Gi", rng.roll(1, 7)));
            let workload = deployment(name, rng.roll(2, 7) as usize, "1");
            manifests.push(workload.asking(json!({ "cpu": cpu, "memory": memory })));
            sizes[name] = json!(rng.roll(1, 6));
        }
        let played = case(manifests)
            .flags(&format!("--scale-down-utilization-threshold={threshold}"))
            .at("30m", json!({ "scale": sizes }))
            .play("12h");
        let is_disruptive = |action: &Action| matches!(action, Action::Grow { .. } | Action::Evict { .. });
        let late: Vec<_> =
            played.actions().filter(|(at, action)| *at > seconds("6h") && is_disruptive(action)).collect();
        assert!(late.is_empty() && played.pending() == 0, "seed {seed} at {threshold}: {late:?}");
    }
}
