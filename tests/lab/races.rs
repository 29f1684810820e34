//! Other writers, lost replies and crashes, each placed exactly between two requests.

use std::time::Duration;

use kube::api::{Patch, PatchParams};

use crate::harness::*;

const RESIZE: &str = "PUT /scale";

/// A group whose nodes are empty but for `busy` of them, which are returned.
async fn partly_busy(bounds: (u32, u32), nodes: usize, busy: usize) -> (Stage, Vec<String>) {
    let stage = Stage::with([group("g", bounds, nodes)]).await;
    stage.add([deployment("web", busy, "3")]).await;
    stage.await_pods(busy, 0).await;
    let hosts = stage.hosts("web").await;
    (stage, hosts)
}

async fn await_only(stage: &Stage, nodes: &[String], tapped: &Tapped) {
    eventually("nodes", nodes, async || names(stage, NODES, "").await).await;
    tapped.settle().await;
    assert_eq!((stage.sizes().await, stage.traces().await), (vec![nodes.len()], vec![]));
    assert_eq!(names(stage, NODES, "").await, nodes);
}

#[tokio::test]
async fn a_group_whose_replicas_are_set_back_is_backed_off() {
    let stage =
        Stage::with([annotated(group("g", (0, 5), 0), FAILURE, "never-joins"), group("other", (0, 5), 0)]).await;
    stage.add([selecting(deployment("web", 1, "3"), json!({ "set": "g" }))]).await;
    let autoscaler = Autoscaler::start(&stage, "").await;
    for _ in 0..3 {
        stage.await_sizes(&[1, 0]).await;
        let manager = PatchParams { field_manager: Some("topology".into()), ..PatchParams::default() };
        let revert =
            kube::core::Request::new(SETS).patch("g", &manager, &Patch::Merge(json!({ "spec": { "replicas": 0 } })));
        stage.client().request_text(revert.unwrap()).await.unwrap();
    }
    stage.await_event("FailedToScaleUpGroup", "the field manager topology keeps setting the replicas back").await;
    stage.add([deployment("api", 1, "3")]).await;
    stage.await_pods(1, 1).await;
    assert_eq!((stage.sizes().await, autoscaler.nodes_ordered().await), (vec![0, 1], 4.0));
}

#[tokio::test]
async fn one_node_costs_one_replica_through_a_crash_and_a_lost_reply() {
    let (stage, busy) = partly_busy((1, 10), 5, 4).await;
    let hooks = |hooks| json!({ "spec": { "lifecycleHooks": { "preTerminate": hooks } } });
    let machines = names(&stage, MACHINES, "").await;
    for machine in &machines {
        patch(&stage, MACHINES, machine, hooks(json!([{ "name": "slow", "owner": "test" }]))).await;
    }
    let crashing = Tapped::start(&stage, HASTY).await;
    let resize = crashing.trap(RESIZE).await;
    assert_eq!(crashing.seen("PUT /machines/").len(), 1, "the machine is marked before the resize");
    drop((crashing, resize));

    let tapped = Tapped::start(&stage, HASTY).await;
    tapped.trap(RESIZE).await.release(Fate::LoseReply);
    stage.await_sizes(&[4]).await;
    tapped.settle().await;
    // The machine lingers, also for a process that knows nothing of it.
    drop(tapped);
    let tapped = Tapped::start(&stage, &format!("{HASTY} --write-status-configmap=false")).await;
    tapped.settle().await;
    assert_eq!(names(&stage, MACHINES, "").await, machines);
    for machine in &machines {
        patch(&stage, MACHINES, machine, hooks(Value::Null)).await;
    }
    await_only(&stage, &busy, &tapped).await;
    assert_eq!(tapped.seen(RESIZE), [""; 0]);
}

#[tokio::test]
async fn parallel_removals_stop_at_the_minimum_behind_a_lagging_watch() {
    let (stage, busy) = partly_busy((4, 10), 6, 3).await;
    let tapped = Tapped::start(&stage, &format!("{HASTY} --max-bulk-soft-taint-count=0")).await;
    tapped.lag("GET", Duration::from_secs(2));
    stage.await_nodes(4).await;
    tapped.settle().await;
    let mut touched = tapped.seen("PUT /nodes/");
    touched.sort();
    touched.dedup();
    assert_eq!((stage.sizes().await, touched.len()), (vec![4], 2));

    annotate(&stage, SETS, "g", "machine.openshift.io/cluster-api-autoscaler-node-group-min-size", Some("2")).await;
    await_only(&stage, &busy, &tapped).await;
}

#[tokio::test]
async fn a_resize_between_our_read_and_our_write_is_not_overwritten() {
    let (stage, busy) = partly_busy((2, 10), 6, 3).await;
    let tapped = Tapped::start(&stage, HASTY).await;
    let outdated = tapped.trap(RESIZE).await;
    scale(&stage, SETS, "g", 8).await;
    let next = tapped.trap(RESIZE);
    outdated.release(Fate::Pass);
    let next = next.await;
    assert_eq!(stage.sizes().await, [8]);
    next.release(Fate::Pass);
    await_only(&stage, &busy, &tapped).await;
}

/// The watch shows the pod only after the delay for the taint has run out.
#[tokio::test]
async fn a_pod_that_lands_just_before_the_taint_keeps_its_node() {
    let stage = Stage::with([group("g", (0, 3), 1)]).await;
    let nodes = names(&stage, NODES, "").await;
    let flags = format!("{HASTY} --max-bulk-soft-taint-count=0 --node-delete-delay-after-taint=0s");
    let tapped = Tapped::start(&stage, &flags).await;
    tapped.lag("/pods", Duration::from_secs(4));
    let taint = tapped.trap("PUT /nodes/").await;
    stage.add([pod("task", json!({ "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" }))]).await;
    stage.await_pods(1, 0).await;
    taint.release(Fate::Pass);

    stage.await_event("ScaleDownFailed", "pod default/task landed on it").await;
    await_only(&stage, &nodes, &tapped).await;
    assert!(!tapped.seen("GET /pods spec.nodeName").is_empty(), "the last look was never needed");
    assert_eq!((tapped.seen("PUT /apis/machine"), tapped.seen("/eviction")), (vec![], vec![]));
}

#[tokio::test]
async fn a_node_stays_closed_if_its_machine_is_deleted_just_before_the_release() {
    let (stage, nodes) = partly_busy((0, 3), 1, 1).await;
    let machine = names(&stage, MACHINES, "").await.remove(0);
    let hooks = json!({ "preDrain": [{ "name": "slow", "owner": "test" }] });
    patch(&stage, MACHINES, &machine, json!({ "spec": { "lifecycleHooks": hooks } })).await;
    let tapped = Tapped::start(&stage, "").await;
    let last_look = tapped.trap("GET /machines/");
    let leftover = json!({ "key": DELETION_TAINT, "value": "1", "effect": "NoSchedule" });
    patch(&stage, NODES, &nodes[0], json!({ "spec": { "taints": [leftover] } })).await;
    let last_look = last_look.await;

    scale(&stage, SETS, "g", 0).await;
    let is_deleted = async || list(&stage, MACHINES, "").await[0]["metadata"]["deletionTimestamp"].is_string();
    eventually("the deletion", true, is_deleted).await;
    last_look.release(Fate::Pass);
    tapped.settle().await;
    assert!(has_taint(&list(&stage, NODES, "").await[0], DELETION_TAINT));
}

#[tokio::test]
async fn ten_of_fifty_groups_grow_and_idle_passes_read_nothing() {
    let stage = Stage::with((0..50).map(|n| group(&format!("g{n:02}"), (0, 10), 0))).await;
    stage
        .add((0..10).map(|n| selecting(deployment(&format!("w{n}"), 1, "3"), json!({ "set": format!("g{n:02}") }))))
        .await;
    let tapped = Tapped::start(&stage, "").await;
    stage.await_pods(10, 0).await;
    assert_eq!(stage.sizes().await, [[1; 10].as_slice(), &[0; 40]].concat());

    // The server has no Cluster API and may have no DRA, and is asked for them again now and then.
    let is_read =
        |request: &&String| !["watch=true", "x-k8s.io", "resource.k8s.io"].iter().any(|word| request.contains(word));
    let reads = || tapped.seen("GET").iter().filter(is_read).count();
    let before = reads();
    tapped.settle().await;
    assert_eq!(reads(), before);
}
