//! Nodes that empty by themselves.

use bellows_core::model::keys::{DELETION_COST, STEERING_TAINT};

use super::*;

const STEERING: &str = "steering: {enabled: true}";

/// Full nodes of four pods each.
fn full(nodes: u32, rules: &str) -> Vec<Value> {
    vec![group("g", 0, 500, nodes), deployment("web", nodes as usize * 4, "1"), policy(rules)]
}

fn steered_nodes(seen: &Seen) -> Vec<&str> {
    seen.nodes.iter().filter(|node| node.taint(STEERING_TAINT).is_some()).map(|node| &*node.name).collect()
}

/// When each deletion cost was written, and to what.
fn patches(played: &Played) -> Vec<(f64, Option<i32>)> {
    let patch = |(at, action): (f64, &Action)| match action {
        Action::SetDeletionCost { cost, .. } => Some((at, *cost)),
        _ => None,
    };
    played.actions().filter_map(patch).collect()
}

#[test]
fn a_shrinking_deployment_empties_whole_nodes_instead_of_thinning_all() {
    for (rules, is_steered) in [(STEERING, true), (ON, true), ("", false)] {
        let played = case(full(8, rules)).at("5m", json!({ "scale": { "web": 24 } })).play("1h");
        assert_eq!(played.final_sizes() == [6] && eviction_times(&played).is_empty(), is_steered, "{rules}");
    }
}

#[test]
fn it_can_be_turned_off_beside_consolidation() {
    let played = case(full(8, "{consolidation: {enabled: true}, steering: {enabled: false}}")).play("10m");
    assert_eq!(played.actions().count(), 0);
}

#[test]
fn writes_are_bounded_and_end() {
    let played = case(full(120, STEERING)).play("1h");
    let patches = patches(&played);
    assert_eq!((steered_nodes(played.last()).len(), patches.len()), (30, 120));
    assert!(patches.iter().zip(&patches[60..]).all(|(earlier, later)| later.0 - earlier.0 >= 30.0));
    assert!(played.actions().all(|(at, _)| at < seconds("3m")));
}

#[test]
fn a_restart_changes_nothing_and_turning_it_off_cleans_up() {
    let played = case(full(8, STEERING))
        .at("5m", json!({ "autoscaler": "restart" }))
        .at("10m", json!({ "set": { "policy.steering.enabled": false } }))
        .play("15m");
    let costs: Vec<_> = patches(&played).into_iter().map(|(_, cost)| cost).collect();
    assert_eq!(costs, [[Some(-1_000_000); 4], [Some(-999_999); 4], [None; 4], [None; 4]].concat());
    assert_eq!((steered_nodes(played.seen("9m")).len(), steered_nodes(played.last()).len()), (2, 0));
}

#[test]
fn a_workload_with_costs_of_its_own_or_no_replica_set_is_left_alone() {
    let web = || deployment("web", 32, "1");
    for workload in [web().pods_annotated(DELETION_COST, "5"), of_kind("StatefulSet", web())] {
        let played = case([group("g", 0, 9, 8), workload, policy(STEERING)]).play("10m");
        assert_eq!((steered_nodes(played.last()).len(), patches(&played)), (2, vec![]));
    }
}

#[test]
fn no_node_is_steered_that_could_not_go_or_that_its_zone_needs() {
    let zones = ["a", "b", "c", "d"].map(|zone| group(zone, 0, 9, 1).in_zone(zone));
    let pinned = of_kind("StatefulSet", deployment("web", 16, "1"))
        .pods_annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
    let web = |pods| deployment("web", pods, "1");
    for manifests in [
        vec![group("g", 0, 9, 3), web(12)],
        vec![group("g", 4, 9, 4), web(16)],
        vec![group("g", 0, 9, 4), pinned],
        [zones.to_vec(), vec![web(16)]].concat(),
    ] {
        let played = case(manifests.into_iter().chain([policy(STEERING)])).play("10m");
        assert_eq!(played.actions().count(), 0);
    }
}

#[test]
fn zones_give_nodes_in_turn_and_a_new_node_does_not_inherit_the_taint() {
    let groups = ["a", "b", "c"].map(|zone| group(zone, 0, 9, 4).in_zone(zone));
    let played = case(groups.into_iter().chain([deployment("web", 48, "1"), policy(STEERING)]))
        .at("5m", json!({ "scale": { "web": 36 } }))
        .play("30m");
    assert_eq!(played.final_sizes(), [3, 3, 3]);
    let grown = case(full(4, STEERING)).at("5m", json!({ "scale": { "web": 17 } })).play("6m");
    assert_eq!(grown.last().group("g").template.as_ref().unwrap().node.taints, []);
}

#[test]
fn a_node_that_does_not_empty_gives_its_place_to_one_that_does() {
    let steady = [group("a", 0, 9, 1).labelled("pool", "a"), deployment("steady", 3, "1").selecting("pool", "a")];
    let played = case(steady.into_iter().chain([group("b", 0, 9, 3), deployment("web", 6, "2"), policy(STEERING)]))
        .flags("--scale-down-utilization-threshold=0.1")
        .at("5m", json!({ "delete": ["deployment/web"] }))
        .play("7m");
    assert_eq!(steered_nodes(played.seen("4m")), [node(1)]);
    assert_eq!(steered_nodes(played.last()), [node(2)]);
}
