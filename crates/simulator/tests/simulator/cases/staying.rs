//! Nodes that will not go, and taints that will not come off.

use bellows_core::Action;
use bellows_core::model::keys;
use serde_json::{Value, json};

use crate::rig::*;

/// One pod that fills 60% of a node, and is scheduled first.
fn busy() -> Value {
    deployment("busy", 1, "2400m").spec(json!({ "priority": 1 }))
}

fn with_slow_pair(rule: Value) -> Played {
    let together = json!({ "weight": 100, "podAffinityTerm": { "topologyKey": keys::HOSTNAME, "labelSelector": { "matchLabels": { "app": "db" } } } });
    let spec = json!({
        "terminationGracePeriodSeconds": 900,
        "affinity": { "podAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": [together] } },
    });
    let pair = of_kind("StatefulSet", deployment("db", 2, "100m"))
        .spec(spec)
        .pods_annotated("lab.bellows.dev/stop-time", "10m");
    case([group("g", 1, 3, 2), busy(), pair, budget("db", rule)]).flags("--max-graceful-termination-sec=900").play("1h")
}

#[test]
fn two_slow_pods_under_one_budget_leave_one_after_the_other() {
    let played = with_slow_pair(json!({ "maxUnavailable": 1 }));
    let evictions: Vec<_> =
        played.actions().filter(|(_, action)| matches!(action, Action::Evict { .. })).map(|(at, _)| at).collect();
    let [first, second] = evictions[..] else { panic!("evictions at {evictions:?}") };
    assert!((second - first).round() >= seconds("10m"));
    assert!(played.resized_at("g", 1) - first <= seconds("25m"));
    assert_eq!((played.run.summary.evictions, played.last().nodes_of("db").len()), (2, 2));
}

#[test]
fn a_budget_that_allows_nothing_keeps_the_node_untouched() {
    let played = with_slow_pair(json!({ "maxUnavailable": 0 }));
    assert_eq!(played.actions().count(), 0);
    assert_says(played.last().why_it_stays(played.last().nodes_of("db")[0]), &["budget default/db"]);
}

#[test]
fn only_a_scratch_volume_on_disk_that_nothing_excuses_keeps_a_node() {
    let with_volume = |name, source: Value| {
        deployment(name, 1, "100m").spec(json!({ "volumes": [{ "name": "tmp", "emptyDir": source }] }))
    };
    let excused = with_volume("excused", json!({}))
        .pods_annotated("cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes", "tmp");
    let pods = [with_volume("memory", json!({ "medium": "Memory" })), with_volume("disk", json!({})), excused];
    let played = case([group("g", 1, 5, 4), busy()].into_iter().chain(pods)).play("1h");
    let (start, end) = (played.seen("1s"), played.last());
    let remains = |workload| end.node(start.nodes_of(workload)[0]).is_some();
    assert_eq!(["memory", "disk", "excused", "busy"].map(remains), [false, true, false, true]);
    assert_says(end.why_it_stays(start.nodes_of("disk")[0]), &["pod default/disk-", "local volume tmp"]);
}

#[test]
fn a_system_pod_keeps_its_node_until_it_has_a_budget() {
    let in_system = |object: Value| object.patched(json!({ "metadata": { "namespace": "kube-system" } }));
    let daemon = in_system(of_kind("DaemonSet", deployment("agent", 0, "10m")));
    let on_node =
        |number| pod(deployment(&format!("a-static-{number}"), 1, "10m").spec(json!({ "nodeName": node(number) })));
    let statics = [1, 2].map(|number| in_system(on_node(number)).annotated("kubernetes.io/config.mirror", "hash"));
    let played = case(
        [group("g", 1, 3, 2), busy(), daemon, in_system(deployment("metrics", 1, "100m"))].into_iter().chain(statics),
    )
    .apply_at("30m", [in_system(budget("metrics", json!({ "maxUnavailable": 1 })))])
    .play("50m");
    let before = played.seen("29m");
    assert_says(before.why_it_stays(before.nodes_of("metrics")[0]), &["pod kube-system/metrics-", "disruption budget"]);
    assert!((seconds("30m")..seconds("42m")).contains(&played.resized_at("g", 1)));
}

#[test]
fn a_pod_without_a_controller_keeps_its_node_unless_it_is_declared_safe_to_evict() {
    let catalog = |name, number| {
        let owners = json!([{ "kind": "CatalogSource", "name": name, "controller": false }]);
        let pod = pod(deployment(name, 1, "10m").spec(json!({ "nodeName": node(number) })));
        pod.patched(json!({ "metadata": { "namespace": "openshift-marketplace", "ownerReferences": owners } }))
    };
    let safe = catalog("safe", 1).annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "true");
    let played =
        case([group("g", 1, 3, 3), safe, catalog("plain", 2), busy().selecting(keys::HOSTNAME, &node(3))]).play("1h");
    assert_eq!((played.sizes("g"), played.last().node(&node(1))), (vec![2], None));
    assert_says(
        played.last().why_it_stays(&node(2)),
        &["openshift-marketplace/plain", "nothing is known to recreate it"],
    );
}

#[test]
fn a_soft_taint_comes_off_when_its_node_stops_being_a_candidate() {
    let soft_taints =
        |seen: &Seen| seen.nodes.iter().filter(|node| node.taint(keys::CANDIDATE_TAINT).is_some()).count();
    let shrunk_by_hand = json!({ "delete": ["machine/g-3"], "scale": { "g": 2 } });
    let in_a_cooldown = shrunk_by_hand.clone().patched(json!({ "scale": { "late": 1 } }));
    for change in [shrunk_by_hand, in_a_cooldown, json!({ "flags": ["--scale-down-enabled=false"] })] {
        let pools = [group("g", 2, 5, 3), group("other", 0, 1, 0).labelled("pool", "other")];
        let pods = [busy().selecting(keys::HOSTNAME, &node(3)), deployment("late", 0, "3").selecting("pool", "other")];
        let played = case(pools.into_iter().chain(pods)).at("5m", change).play("6m");
        assert!(soft_taints(played.seen("4m59s")) > 0);
        assert_eq!(soft_taints(played.seen("5m20s")), 0);
    }
}
