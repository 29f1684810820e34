//! Each cloud's way to refuse and lose machines.

use bellows_platform::cloud::{self, Cloud, PLATFORMS};
use serde_json::{Value, json};

use crate::rig::*;

fn on(cloud: &dyn Cloud, mut group: Value) -> Value {
    cloud::move_to(cloud, &mut group);
    group
}

#[test]
fn the_next_zone_takes_over_from_a_stock_out_or_a_spent_quota_within_a_minute() {
    for (cloud, fault) in PLATFORMS.into_iter().flat_map(|cloud| [(cloud, "out-of-stock"), (cloud, "quota")]) {
        let groups = [group("a", 0, 5, 0), group("b", 0, 5, 0).in_zone("b")].map(|group| on(cloud, group));
        let played = case(groups.into_iter().chain([deployment("web", 1, "3")]))
            .at("0s", json!({ "fail": { "a": fault } }))
            .play("5m");
        let outcome = (played.sizes("a"), played.sizes("b"), played.pending());
        assert_eq!(outcome, (vec![1, 0], vec![1], 0), "{fault} on {}", cloud.name());
        assert!(played.resized_at("b", 1) < 60.0);
    }
}

#[test]
fn throttling_that_passes_costs_no_machine() {
    let played = case([group("a", 0, 5, 0), group("b", 0, 5, 0).in_zone("b"), deployment("web", 1, "3")])
        .at("0s", json!({ "fail": { "a": "throttled" } }))
        .at("8m", json!({ "fail": { "a": "none" } }))
        .play("20m");
    assert_eq!((played.sizes("a"), played.sizes("b"), played.pending()), (vec![1], vec![], 0));
}

#[test]
fn a_group_whose_instances_all_vanish_recovers_whatever_its_bounds() {
    for (min, max) in [(0, 9), (1, 9), (4, 9), (1, 4), (3, 4)] {
        let lost = Value::from_iter((1..=4).map(|at| (format!("g-{at}"), "instance-lost")));
        let played = case([group("g", min, max, 4), deployment("web", (max.min(4) - min / 3) as usize, "3")])
            .at("1m", json!({ "fail": lost }))
            .play("2h");
        assert_eq!(played.pending(), 0, "{min} to {max}");
    }
}

#[test]
fn the_other_zones_grow_when_one_is_lost_or_cut_off() {
    for outage in [json!({ "loseZone": "us-east-1a" }), json!({ "fail": { "a": "not-ready" } })] {
        let played = case([group("a", 0, 9, 6), group("b", 0, 12, 4).in_zone("b"), deployment("web", 10, "3")])
            .at("1m", outage.clone())
            .play("30m");
        assert_eq!(played.pending(), 0, "{outage}");
    }
}

#[test]
fn unready_nodes_in_every_zone_still_stop_all_scaling() {
    let unready = Value::from_iter(["a-1", "a-2", "a-3", "b-1", "b-2", "b-3"].map(|machine| (machine, "not-ready")));
    let played = case([group("a", 0, 12, 6), group("b", 0, 12, 6).in_zone("b"), deployment("web", 12, "3")])
        .at("1m", json!({ "fail": unready }))
        .play("15m");
    assert_eq!((played.sizes("a"), played.sizes("b"), played.pending()), (vec![], vec![], 6));
}
