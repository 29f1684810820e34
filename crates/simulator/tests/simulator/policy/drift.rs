use bellows_core::model::keys::INSTANCE_TYPE;
use bellows_platform::keys::{FAILURE, START_TIME};

use super::*;

const DRIFT: &str = "drift: {enabled: true}";

fn web(replicas: usize) -> Value {
    deployment("web", replicas, "3").pods_annotated(START_TIME, "20s")
}

/// The same group with another instance type, and with its replicas left as they are.
fn retyped(group: Value, instance_type: &str) -> Value {
    group.of_type(instance_type).patched(json!({ "spec": { "replicas": null } }))
}

/// Three full nodes, whose type is changed after ten minutes.
fn edited(group: Value, rules: &str) -> Case {
    case([group.clone(), web(3), policy(rules)]).apply_at("10m", [retyped(group, "m6a.xlarge")])
}

fn types(seen: &Seen) -> Vec<&str> {
    let mut types: Vec<_> = seen.nodes.iter().map(|node| &**node.label(INSTANCE_TYPE).unwrap()).collect();
    types.sort();
    types
}

fn statuses(seen: &Seen) -> Vec<String> {
    seen.report().outdated.iter().map(|node| node.status.to_string()).collect()
}

fn drifted(played: &Played) -> Vec<(f64, String)> {
    removed_for(played, RemovalReason::Drifted)
}

#[test]
fn each_node_is_replaced_once_and_no_pod_waits_for_a_boot() {
    let played = edited(group("g", 3, 5, 3), DRIFT).play("1h");
    assert_eq!(types(played.last()), ["m6a.xlarge"; 3]);
    assert_eq!(played.sizes("g"), [4, 3, 4, 3, 4, 3]);
    let summary = &played.run.summary;
    assert_eq!((summary.drifted_nodes, summary.evictions, summary.wait.worst), (3, 3, 0.0));
    assert!(played.passes.iter().all(|seen| seen.ready_pods >= 2));
    assert_says(&played.run, &["grow g 3 -> 4 to replace the drifted ip-", "Drifted nodes  3"]);
}

#[test]
fn drift_is_reported_and_nothing_is_replaced_while_it_is_off_or_for_other_groups() {
    for rules in ["", "drift: {enabled: true, groups: ['infra-*']}"] {
        let played = edited(group("g", 1, 5, 3), rules).play("1h");
        assert_eq!(played.actions().count(), 0);
        let causes: Vec<_> = played.last().report().outdated.iter().map(|node| node.cause()).collect();
        assert_eq!(causes, ["instanceType is m6i.xlarge, and m6a.xlarge in the template"; 3]);
    }
}

#[test]
fn a_new_boot_image_replaces_nothing_unless_the_policy_asks() {
    let with_image = |id: &str| group("g", 1, 5, 3).provider(json!({ "ami": { "id": id } }));
    let replaced = |rules| {
        let played =
            case([with_image("ami-1"), web(3), policy(rules)]).apply_at("10m", [with_image("ami-2")]).play("1h");
        played.run.summary.drifted_nodes
    };
    assert_eq!([DRIFT, "drift: {enabled: true, bootImages: true}"].map(replaced), [0, 3]);
}

#[test]
fn a_smaller_type_gets_as_many_nodes_as_the_pods_need() {
    let large = group("g", 1, 9, 1).of_type("m6i.4xlarge");
    let played =
        case([large.clone(), web(4), policy(DRIFT)]).apply_at("10m", [retyped(large, "m6i.xlarge")]).play("1h");
    assert_eq!((played.sizes("g"), played.run.summary.wait.worst), (vec![5, 4], 0.0));
}

#[test]
fn at_a_limit_a_node_goes_only_if_its_pods_fit_elsewhere() {
    let limits = [(3, "", "the group is at its maximum of 3"), (9, "--max-nodes-total=3", "nodes")];
    for (max, flags, words) in limits {
        let full = edited(group("g", 1, max, 3), DRIFT).flags(flags).play("1h");
        assert_eq!(full.actions().count(), 0);
        assert_says(&statuses(full.last())[0], &["no replacement can be ordered", words, "fits on no other node"]);

        let group = group("g", 1, max, 3);
        let roomy = case([group.clone(), deployment("web", 6, "1100m"), policy(DRIFT)]).flags(flags);
        let played = roomy.apply_at("10m", [retyped(group, "m6a.xlarge")]).play("1h");
        assert_eq!(played.sizes("g")[..5], [2, 3, 2, 3, 2]);
        assert_eq!((types(played.last()), played.run.summary.wait.worst), (vec!["m6a.xlarge"; 2], 0.0));
    }
}

#[test]
fn a_group_of_a_fixed_size_says_why_it_waits() {
    let played = edited(group("g", 3, 3, 3), DRIFT).play("1h");
    assert_says(&statuses(played.last())[0], &["maximum of 3", "under its minimum of 3"]);
}

#[test]
fn a_template_that_cannot_boot_stops_its_group_alone_until_it_is_edited() {
    for failure in ["quota", "never-joins", "never-ready"] {
        let (bad, good) = (group("bad", 2, 5, 2), group("good", 2, 5, 2));
        let broken = retyped(bad.clone(), "m6a.xlarge").annotated(FAILURE, failure);
        let played = case([bad.clone(), good.clone(), web(4), policy(DRIFT)])
            .apply_at("10m", [broken, retyped(good, "m6a.xlarge")])
            .apply_at("6h", [retyped(bad, "m7i.xlarge")])
            .play("7h");
        let times: Vec<_> = drifted(&played).iter().map(|(at, _)| *at).collect();
        assert!(times.len() == 4 && times[1] < seconds("20m") && times[2] > seconds("6h"), "{failure}: {times:?}");
        // It is tried again after one hour, and after two more.
        let tries = played.resizes("bad").into_iter().filter(|(at, to)| *at < seconds("6h") && *to == 3);
        assert_eq!(tries.count(), 3, "{failure}");
        assert_says(&played.run, &["replacing the nodes of bad is stopped: a replacement did not become ready"]);
        assert_eq!(types(played.last()), ["m6a.xlarge", "m6a.xlarge", "m7i.xlarge", "m7i.xlarge"]);
        assert_eq!(played.run.summary.wait.worst, 0.0);
    }
}

#[test]
fn a_blocked_node_is_passed_over_and_gets_no_replacement() {
    let group = group("g", 1, 5, 3);
    let played = case([group.clone(), web(2), deployment("db", 1, "3"), budget("db", json!({ "minAvailable": 1 }))])
        .apply_at("10m", [retyped(group, "m6a.xlarge"), policy(DRIFT)])
        .play("2h");
    assert_eq!((played.sizes("g"), types(played.last())[2]), (vec![4, 3, 4, 3], "m6i.xlarge"));
    assert_says(&statuses(played.last())[0], &["is under the disruption budget default/db"]);
}

#[test]
fn windows_and_the_hours_evictions_hold_the_order_back_too() {
    let windowed = format!("{DRIFT}\ndisruption: {{windows: [{{from: '02:00', to: '03:00'}}]}}");
    let played = edited(group("g", 1, 5, 3), &windowed).play("4h");
    assert_eq!((played.resized_at("g", 4), drifted(&played).len()), (seconds("2h"), 3));

    let played = edited(group("g", 1, 5, 3), &format!("{DRIFT}\ndisruption: {{evictionsPerHour: 1}}")).play("4h");
    let orders: Vec<_> = played.resizes("g").into_iter().filter(|(_, to)| *to == 4).map(|(at, _)| at).collect();
    assert!(orders.len() == 3 && orders.windows(2).all(|pair| pair[1] - pair[0] >= seconds("1h")), "{orders:?}");
}

#[test]
fn several_nodes_go_together_once_the_template_has_booted() {
    let group = group("g", 1, 12, 7);
    let played = case([group.clone(), web(7), policy(&format!("{DRIFT}\ndisruption: {{maxNodes: 3}}"))])
        .apply_at("10m", [retyped(group, "m6a.xlarge")])
        .play("1h");
    let orders = played.actions().filter_map(|(_, action)| match action {
        Action::Grow { resize, .. } => Some(resize.to - resize.from),
        _ => None,
    });
    assert_eq!((orders.collect::<Vec<_>>(), types(played.last())), (vec![1, 3, 3], vec!["m6a.xlarge"; 7]));
}

#[test]
fn nothing_is_replaced_during_an_upgrade() {
    let version = |state: &str| {
        let status = json!({ "history": [{ "state": state, "version": "4.21.3" }] });
        json!({ "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": { "name": "version" }, "status": status })
    };
    let updated = |desired: &str| {
        let annotations = json!({
            "machineconfiguration.openshift.io/currentConfig": "a", "machineconfiguration.openshift.io/desiredConfig": desired,
        });
        json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "master", "annotations": annotations } })
    };
    let cases = [
        (version("Partial"), version("Completed"), "upgraded to 4.21.3"),
        (updated("b"), updated("a"), "lately master"),
    ];
    for (begins, ends, words) in cases {
        // It begins while the first replacement boots.
        let played = edited(group("g", 1, 5, 3), DRIFT).apply_at("11m", [begins]).apply_at("2h", [ends]).play("3h");
        assert_says(&statuses(played.seen("1h"))[0], &[words]);
        assert!(drifted(&played).len() == 3 && eviction_times(&played)[0] > seconds("2h"));
    }
}

#[test]
fn a_replacement_that_other_pods_have_filled_is_followed_by_another() {
    let played = edited(group("g", 1, 9, 3), DRIFT).apply_at("11m", [deployment("late", 1, "3")]).play("1h");
    assert_eq!((types(played.last()), played.run.summary.evictions), (vec!["m6a.xlarge"; 4], 3));
}

#[test]
fn a_restart_at_any_moment_replaces_no_node_twice() {
    for second in (600..830).step_by(10) {
        let restart = json!({ "autoscaler": "restart" });
        let played = edited(group("g", 3, 5, 3), DRIFT).at(&format!("{second}s"), restart).play("1h");
        assert_eq!(played.sizes("g"), [4, 3, 4, 3, 4, 3], "at {second}");
    }
}

#[test]
fn a_node_that_holds_the_headroom_is_replaced_too() {
    let played = edited(group("g", 1, 9, 3), &format!("{DRIFT}\nheadroom: [{{requests: {{cpu: 500m}}}}]")).play("1h");
    assert_eq!(types(played.last()), ["m6a.xlarge"; 3]);
}

#[test]
fn scale_down_goes_on_during_a_rollout() {
    let (busy, idle) = (group("busy", 1, 20, 12).labelled("pool", "busy"), group("idle", 0, 5, 0));
    let played = case([busy.clone(), idle.clone(), web(12).selecting("pool", "busy"), policy(DRIFT)])
        .apply_at("10m", [retyped(busy, "m6a.xlarge"), idle.patched(json!({ "spec": { "replicas": 1 } }))])
        .play("2h");
    assert!(played.resized_at("idle", 0) < seconds("25m") && drifted(&played)[11].0 > seconds("40m"));
}
