//! HorizontalPodAutoscalers, and the demand that drives them.

use bellows_simulator::outcome::Run;
use serde_json::{Value, json};

use crate::rig::*;

fn hpa(spec: Value) -> Value {
    let target = json!({ "apiVersion": "apps/v1", "kind": "Deployment", "name": "web" });
    let usual = json!({ "scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 100 });
    let metadata = json!({ "name": "web" });
    json!({ "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": usual.patched(spec) })
}

/// A pod asks for 100m, so the target is 50m and 40 pods fit a node.
fn at_half(more: Value) -> Value {
    let target = json!({ "type": "Utilization", "averageUtilization": 50 });
    hpa(json!({ "metrics": [{ "type": "Resource", "resource": { "name": "cpu", "target": target } }] }).patched(more))
}

fn demanding(manifests: impl IntoIterator<Item = Value>, demand: Value) -> Case {
    let cluster = [group("g", 3, 3, 3), deployment("web", 1, "100m")];
    case(cluster.into_iter().chain(manifests)).with(json!({ "load": [{ "workload": "web", "demand": demand }] }))
}

/// The demand jumps just before the sync at one minute.
fn jump(from: &str, to: &str) -> Value {
    json!({ "points": { "50s": from, "51s": to } })
}

/// The seconds at which the replicas changed, to the sync period.
fn course(run: &Run) -> Vec<(u32, u32)> {
    let replicas =
        run.samples.iter().map(|it| (it.at as u32 / 15 * 15, it.workloads["Deployment/default/web"].replicas));
    let mut course: Vec<_> = replicas.collect();
    course.dedup_by_key(|(_, replicas)| *replicas);
    course
}

#[test]
fn replicas_at_most_double_at_each_sync_and_fall_after_five_minutes() {
    let points = json!({ "points": { "50s": "100m", "51s": 1, "170s": 1, "171s": "250m" } });
    let played = demanding([at_half(json!({}))], points).play("10m");
    assert_eq!(course(&played.run), [(0, 2), (60, 4), (75, 8), (90, 16), (105, 20), (465, 5)]);
    assert_says(&played.run, &["an HPA scales Deployment/default/web 20 -> 5", "HorizontalPodAutoscaler/default/web"]);
}

#[test]
fn a_tenth_off_the_target_is_tolerated() {
    for (demand, replicas) in [("1100m", 20), ("1120m", 23), ("900m", 20), ("840m", 17)] {
        let played = demanding([at_half(json!({}))], jump("1", demand)).play("10m");
        assert_eq!(course(&played.run).last().unwrap().1, replicas, "{demand}");
    }
}

#[test]
fn behavior_limits_the_rate_and_sets_the_windows() {
    let course_with = |behavior, from, to| {
        course(&demanding([at_half(json!({ "behavior": behavior }))], jump(from, to)).play("8m").run)
    };
    assert_eq!(course_with(json!({}), "100m", "1"), [(0, 2), (60, 6), (75, 12), (90, 20)]);
    let pods = json!({ "type": "Pods", "value": 4, "periodSeconds": 60 });
    let tenth = json!({ "type": "Percent", "value": 10, "periodSeconds": 60 });
    let down = |select| json!({ "scaleDown": { "stabilizationWindowSeconds": 0, "selectPolicy": select, "policies": [pods, tenth] } });
    // The example of the Kubernetes documentation.
    assert_eq!(course_with(down("Max"), "4", "500m")[..3], [(0, 80), (60, 72), (120, 64)]);
    assert_eq!(course_with(down("Min"), "4", "500m")[..3], [(0, 80), (60, 76), (120, 72)]);
    assert_eq!(course_with(down("Disabled"), "4", "500m"), [(0, 80)]);
    assert_eq!(
        course_with(json!({ "scaleUp": { "stabilizationWindowSeconds": 120 } }), "500m", "1"),
        [(0, 10), (165, 20)]
    );
}

#[test]
fn pods_that_wait_for_a_node_are_not_asked_for_twice_and_a_limit_hides_demand() {
    let waiting = demanding([group("g", 1, 9, 1), at_half(json!({}))], jump("2", "3")).play("10m");
    assert_eq!((course(&waiting.run), waiting.final_sizes()), (vec![(0, 40), (60, 60)], vec![2]));
    let resources = json!({ "requests": { "cpu": "100m" }, "limits": { "cpu": "100m" } });
    let limited = deployment("web", 1, "0").spec(json!({ "containers": [{ "name": "main", "resources": resources }] }));
    let capped = demanding([group("g", 1, 9, 1), limited, at_half(json!({}))], jump("2", "5")).play("10m");
    assert_eq!(course(&capped.run), [(0, 40), (60, 80), (255, 100)]);
}

#[test]
fn the_metric_that_needs_most_decides_and_a_range_query_gives_its_demand() {
    let queue = json!({ "metric": { "name": "queue" }, "target": { "type": "AverageValue", "averageValue": "30" } });
    let mut both = at_half(json!({}));
    both["spec"]["metrics"].as_array_mut().unwrap().push(json!({ "type": "External", "external": queue }));
    let series =
        json!({ "values": [[1700000000, "150"], [1700000050, "150"], [1700000051, "270"], [1700000052, "NaN"]] });
    let answer = json!({ "status": "success", "data": { "resultType": "matrix", "result": [series, series] } });
    let loads = [json!({ "metric": "queue", "prometheus": "queue.json" }), json!({ "points": { "0s": "600m" } })];
    let case = demanding([both], json!({}))
        .with(json!({ "load": loads.map(|it| json!({ "workload": "web", "demand": it })) }));
    assert_eq!(course(&case.clone().file("queue.json", &answer.to_string()).play("5m").run), [(0, 12), (60, 18)]);
    assert_says(case.file("queue.json", r#"{"data": {"result": []}}"#).error(), &["queue.json", "no samples"]);
}

#[test]
fn without_demand_it_holds_its_minimum_or_keeps_the_scenarios_replicas_within_bounds() {
    let cluster =
        case([group("g", 1, 1, 1), deployment("web", 9, "100m"), hpa(json!({ "minReplicas": 3, "maxReplicas": 12 }))]);
    let pods = |case: Case| case.play("20m").run.horizontal[0].replicas.map(|seen| (seen.first, seen.last));
    assert_eq!(pods(cluster.clone()), Some((3, 3)));
    for (scaled, kept) in [(7, 7), (30, 12), (1, 3), (0, 0)] {
        assert_eq!(pods(cluster.clone().at("1m", json!({ "scale": { "web": scaled } }))), Some((3, kept)));
    }
}

#[test]
fn what_keeps_it_from_scaling_is_named() {
    let warnings =
        |manifests: &[Value], demand| demanding(manifests.to_vec(), demand).play("1m").run.warnings.join("\n");
    let stray = hpa(json!({ "scaleTargetRef": { "name": "wbe" } }));
    assert_says(warnings(&[stray], jump("1", "1")), &["did you mean \"Deployment/default/web\"", "\"cpu\" is ignored"]);
    let bare = deployment("web", 2, "0").asking(json!({ "memory": "1Gi" }));
    assert_says(warnings(&[bare, hpa(json!({}))], jump("1", "1")), &["cannot scale on cpu, as a container"]);
    assert_says(case([hpa(json!({ "maxReplicas": 1 }))]).error(), &["start.json:1", "swap them"]);
    assert_says(
        case([at_half(json!({ "metrics": [{ "resource": { "name": "cpu" } }] }))]).error(),
        &["spec.metrics[0]"],
    );
}
