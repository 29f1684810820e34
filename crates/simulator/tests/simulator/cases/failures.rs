//! Machines that never come, and groups that are unhealthy.

use bellows_core::Action;
use bellows_core::report::Failure;
use serde_json::{Value, json};

use crate::rig::*;

/// Two pods for a preferred group that has `fault` from the start, and a second group to fall back on.
fn spot_with(fault: &str, on_demand_max: u32) -> Case {
    let priorities = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": { "name": "cluster-autoscaler-priority-expander", "namespace": NAMESPACE },
        "data": { "priorities": "50: ['.*spot']\n10: ['.*ondemand']" },
    });
    case([group("spot", 0, 5, 0), group("ondemand", 0, on_demand_max, 0), priorities, deployment("web", 2, "3")])
        .flags("--expander=priority")
        .at("0s", json!({ "fail": { "spot": fault } }))
}

#[test]
fn the_next_group_takes_over_from_one_that_gives_no_instances() {
    for (fault, noticed) in [("no-instance", "15m"), ("quota", "0s"), ("out-of-stock", "40s")] {
        let played = spot_with(fault, 5).play("25m");
        assert_eq!(
            (played.sizes("spot"), played.sizes("ondemand"), played.pending()),
            (vec![2, 0], vec![2], 0),
            "{fault}"
        );
        let taken_over = played.resized_at("ondemand", 2);
        assert!(taken_over <= seconds(noticed) + 20.0, "{fault}: at {taken_over}");
        assert!(played.passes.iter().find(|seen| seen.at > taken_over).unwrap().group("spot").backoff.is_some());
    }
}

#[test]
fn pods_that_have_no_other_group_are_told_the_words_of_the_cloud() {
    assert_says(spot_with("quota", 0).play("2m").last().refusal("web", "spot"), &["backed off", "VcpuLimitExceeded"]);
    assert_says(
        spot_with("out-of-stock", 0).play("2m").last().refusal("web", "spot"),
        &["InsufficientInstanceCapacity"],
    );
}

#[test]
fn machines_that_show_an_error_and_then_join_are_not_deleted() {
    let played = spot_with("erring", 5).at("2m", json!({ "fail": { "spot": "none" } })).play("10m");
    assert_eq!((played.sizes("spot"), played.sizes("ondemand"), played.pending()), (vec![2], vec![], 0));
}

/// Wakes the autoscaler when `bad` has had a machine without a node for 20 minutes, and a pod needs `good`.
fn beside_an_unhealthy_group(also: Value, more: Option<Value>) -> Played {
    let pods =
        [deployment("web", 1, "3").selecting("pool", "good"), deployment("tenant", 1, "3").selecting("pool", "bad")];
    let groups = [group("bad", 0, 5, 1).labelled("pool", "bad"), group("good", 1, 5, 1).labelled("pool", "good")];
    let played = case(groups.into_iter().chain(pods).chain(more))
        .at("0s", json!({ "autoscaler": "stop", "scale": { "bad": 2 } }))
        .at("1s", json!({ "fail": { "bad-2": "never-joins" } }))
        .at("20m", json!({ "autoscaler": "start", "scale": { "web": 2 } }).patched(also))
        .play("24m");
    assert_eq!(played.resizes("good"), [(played.passes[0].at, 2)]);
    assert_eq!(played.last().nodes_of("web").len(), 2);
    assert_eq!(played.last().group("good").backoff, None);
    played
}

#[test]
fn a_group_with_a_machine_that_never_joins_has_it_removed_and_stops_no_other() {
    let played = beside_an_unhealthy_group(json!({}), None);
    let shrinks = played.actions().filter_map(|(_, action)| match action {
        Action::Shrink { machines, .. } => Some(machines),
        _ => None,
    });
    assert_eq!(shrinks.flatten().map(|gone| &*gone.machine.key.name).collect::<Vec<_>>(), ["bad-2"]);
    assert!(matches!(played.last().group("bad").backoff.as_ref().unwrap().failure, Failure::TimedOut { .. }));
}

#[test]
fn a_group_that_rejects_every_write_stops_no_other() {
    let played = beside_an_unhealthy_group(json!({ "fail": { "bad": "rejects-writes" } }), None);
    assert_eq!(played.last().group("bad").replicas, 2);
    assert_says(&played.run, &["could not shrink bad 2 -> 1"]);
}

#[test]
fn a_group_whose_nodes_are_all_unready_stops_no_other() {
    let played = beside_an_unhealthy_group(json!({ "fail": { "bad-1": "not-ready" } }), None);
    assert_eq!(played.last().group("bad").counts.unready, 1);
}

#[test]
fn a_node_of_no_group_that_lacks_its_gpu_stops_nothing() {
    let metadata = json!({ "name": "stray", "labels": { "cluster-api/accelerator": "t4" } });
    let size = json!({ "capacity": { "cpu": "4", "memory": "16Gi", "pods": "110" } });
    let played = beside_an_unhealthy_group(
        json!({}),
        Some(json!({ "apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": size })),
    );
    assert_eq!(played.last().report().cluster.counts.resource_unready, 1);
}
