use super::*;

/// Three nodes at 60%, whose pods fit on two.
fn loose(rules: &str) -> Vec<Value> {
    vec![group("g", 0, 5, 3), deployment("web", 9, "800m"), policy(rules)]
}

#[test]
fn nodes_above_the_threshold_go_only_when_it_is_on() {
    let off = case(loose("")).play("2h");
    assert_eq!((off.final_sizes(), off.actions().count()), (vec![3], 0));
    let on = case(loose(ON)).play("2h");
    assert_eq!((on.sizes("g"), eviction_times(&on).len(), on.pending()), (vec![2], 3, 0));
    assert!(eviction_times(&on)[0] >= seconds("10m"), "the unneeded time holds");
}

#[test]
fn replacements_are_ready_before_a_pod_is_evicted_and_then_a_day_passes_quietly() {
    let played = case(oversized(ON)).play("25h");
    assert_eq!((played.sizes("large"), played.sizes("small"), played.pending()), (vec![0], vec![3], 0));
    let evictions = eviction_times(&played);
    assert_eq!(evictions.len(), 3);
    assert!(evictions[0] >= played.resized_at("small", 3) + seconds("3m"));
    assert!(played.actions().all(|(at, _)| at < seconds("1h")));
}

#[test]
fn a_move_that_waits_orders_only_the_replacements_that_it_still_needs() {
    let rules = policy(&format!("{ON}\nprices: {{groups: {{large: 5, small: 0.1}}}}"));
    let large = group("large", 0, 5, 2).of_type("m6i.4xlarge");
    let cluster = [large, group("small", 0, 20, 0), deployment("web", 10, "3"), rules];
    let played = case(cluster).at("9m", json!({ "scale": { "web": 9 } })).play("3h");
    assert_eq!((played.sizes("small"), played.final_sizes()), (vec![9], vec![0, 9]));
}

#[test]
fn a_replacement_that_never_comes_evicts_nothing() {
    let played = case(oversized(ON)).at("0s", json!({ "fail": { "small": "out-of-stock" } })).play("3h");
    assert!(played.sizes("small").contains(&3));
    assert_eq!((eviction_times(&played).len(), played.sizes("large"), played.pending()), (0, vec![], 0));
}

#[test]
fn a_saving_under_the_minimum_is_left() {
    let played = case(oversized("consolidation: {enabled: true, minSaving: 30%}")).play("2h");
    assert_eq!(played.actions().count(), 0);
}

#[test]
fn every_blocker_and_bound_holds() {
    let safe_to_evict = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    for obstacle in [
        deployment("web", 9, "800m").pods_annotated(safe_to_evict, "false"),
        budget("web", json!({ "maxUnavailable": 0 })),
        group("g", 3, 5, 3),
    ] {
        let mut manifests = loose(ON);
        manifests.retain(|manifest| manifest["kind"] != obstacle["kind"]);
        manifests.push(obstacle);
        assert_eq!(case(manifests).play("2h").actions().count(), 0);
    }
    assert_eq!(case(loose(ON)).flags("--scale-down-enabled=false").play("2h").actions().count(), 0);
    assert_eq!(case(oversized(ON)).flags("--max-nodes-total=3").play("2h").actions().count(), 0);
}

#[test]
fn a_cheaper_zone_does_not_draw_the_nodes_into_it() {
    let rules = policy(&format!("{ON}\nprices: {{groups: {{a: 0.1, b: 0.2}}}}"));
    let cluster =
        |zone| [group("a", 0, 9, 3), group("b", 0, 9, 3).in_zone(zone), deployment("web", 6, "3"), rules.clone()];
    assert_eq!(case(cluster("a")).play("3h").final_sizes(), [6, 0]);
    assert_eq!(case(cluster("b")).play("3h").final_sizes(), [3, 3]);
}
