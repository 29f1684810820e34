//! Many pods at once, of which some find room or go away while their machines boot.

use std::collections::BTreeSet;

use bellows_core::Action;
use bellows_simulator::outcome::TimelineEvent;
use bellows_testkit::rush;
use serde_json::{Value, json};

use crate::rig::*;

const KEEP: &str = "bellows.dev/keep-booting-machines";

/// When how many machines of a group were cancelled.
fn cancellations(played: &Played, group: &str) -> Vec<(f64, u32)> {
    let count = |action: &Action| match action {
        Action::Shrink { resize, .. } if action.is_cancellation() && &*resize.group.key.name == group => {
            Some(resize.from - resize.to)
        }
        _ => None,
    };
    played.actions().filter_map(|(at, action)| Some((at, count(action)?))).collect()
}

fn cancelled(played: &Played, group: &str) -> u32 {
    cancellations(played, group).iter().map(|(_, count)| count).sum()
}

fn unused_nodes(played: &Played) -> usize {
    let used: BTreeSet<_> = played.passes.iter().flat_map(|seen| seen.pods.values()).collect();
    played.last().nodes.iter().filter(|node| !used.contains(&node.name.to_string())).count()
}

/// Twenty machines are ordered, and after a minute only five of their pods are left.
fn shrinking(group: Value) -> Case {
    case([group, deployment("web", 20, "3")]).at("1m", json!({ "scale": { "web": 5 } }))
}

#[test]
fn a_rush_of_short_pods_leaves_hardly_a_node_unused_and_waits_no_longer_for_it() {
    let play = |keep| {
        let groups = rush::groups().into_iter().map(|group| group.annotated(KEEP, keep));
        let load = json!({ "seed": 7, "bootJitter": "18s", "load": [{ "trace": { "file": "rush.csv" } }] });
        case(groups).file("rush.csv", &rush::trace(&rush::tasks(7, 700))).with(load).play("5m")
    };
    let (kept, played) = (play("true"), play("false"));
    assert!(unused_nodes(&kept) >= 8 && unused_nodes(&played) <= 1, "{}", unused_nodes(&played));
    assert_eq!(played.pending(), 0);
    assert!(played.run.summary.wait.p95 <= kept.run.summary.wait.p95 + 5.0);
    let first = played.actions().position(|(_, action)| action.is_cancellation()).unwrap();
    assert!(played.actions().skip(first).all(|(_, action)| !matches!(action, Action::Grow { .. })));
}

#[test]
fn machines_are_cancelled_once_they_have_been_unneeded_for_a_while_and_one_is_left_to_spare() {
    let played = shrinking(group("g", 0, 30, 0)).play("5m");
    let [(at, 14)] = cancellations(&played, "g")[..] else { panic!("{:?}", cancellations(&played, "g")) };
    assert!((90.0..=101.0).contains(&at), "{at}");
    assert_eq!((played.final_sizes(), played.pending()), (vec![6], 0));
    let row = played.run.timeline.iter().find(|entry| matches!(entry.what, TimelineEvent::Cancelled { .. }));
    assert_says(&row.unwrap().what, &["cancel 14 booting machines of g"]);
}

#[test]
fn pods_that_are_made_again_keep_their_machines() {
    let played = shrinking(group("g", 0, 30, 0)).at("80s", json!({ "scale": { "web": 20 } })).play("5m");
    assert_eq!((played.sizes("g"), played.pending()), (vec![20], 0));
}

#[test]
fn no_machine_is_cancelled_without_a_rush_of_our_own_or_against_the_settings() {
    let plain = || shrinking(group("g", 0, 30, 0));
    for (why, case) in [
        ("too few", shrinking(group("g", 0, 9, 0))),
        ("annotated", shrinking(group("g", 0, 30, 0).annotated(KEEP, "true"))),
        ("no scale-down", plain().flags("--scale-down-enabled=false")),
        ("paused", plain().apply_at("70s", [policy("pause: true")])),
        ("raised by hand", plain().at("70s", json!({ "scale": { "g": 25 } }))),
        ("restarted", plain().at("70s", json!({ "autoscaler": "restart" }))),
    ] {
        assert_eq!(cancelled(&case.play("5m"), "g"), 0, "{why}");
    }
}

#[test]
fn the_minimum_and_the_headroom_keep_their_machines() {
    assert_eq!(shrinking(group("g", 12, 30, 0)).play("5m").final_sizes(), [12]);
    let headroom = policy("headroom: [{pods: 4, requests: {cpu: 3}}]");
    assert_eq!(shrinking(group("g", 0, 30, 0)).apply_at("70s", [headroom]).play("5m").final_sizes(), [10]);
}

#[test]
fn the_newest_machines_go_first_unless_a_pod_needs_their_group() {
    let groups = ["a", "b", "special"].map(|name| group(name, 0, 10, 0).labelled("pool", name));
    let pinned = |name, replicas| deployment(name, replicas, "3").selecting("pool", name);
    let played = case(groups.into_iter().chain([pinned("a", 10)]))
        .apply_at("10s", [pinned("b", 10)])
        .apply_at("20s", [deployment("rare", 3, "3").selecting("pool", "special")])
        .apply_at("1m", [pinned("a", 0), pinned("b", 0), deployment("any", 5, "3")])
        .play("5m");
    assert_eq!((played.final_sizes(), played.pending()), (vec![6, 0, 3], 0));
}

#[test]
fn room_on_which_the_scheduler_refuses_the_pods_cancels_nothing() {
    let start = [group("full", 12, 12, 12), group("g", 0, 30, 0), deployment("first", 12, "3")];
    let played = case(start)
        .at("1s", json!({ "fail": { "full": "refuses-pods" } }))
        .apply_at("10s", [deployment("web", 12, "3")])
        .at("50s", json!({ "scale": { "first": 0 } }))
        .play("4m");
    assert_eq!((played.sizes("g"), played.pending()), (vec![12], 0));
}
