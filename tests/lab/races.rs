//! Other writers, lost replies and crashes, each placed exactly between two requests.

use std::time::Duration;

use kube::api::{Patch, PatchParams};

use crate::harness::*;

const RESIZE: &str = "PUT /scale";

/// A group whose nodes are empty but for `busy` of them, which are returned.
async fn partly_busy(bounds: (u32, u32), nodes: usize, busy: usize) -> (TestCluster, Vec<String>) {
    let cluster = TestCluster::with([group("g", bounds, nodes)]).await;
    cluster.add([deployment("web", busy, "3")]).await;
    cluster.await_pods(busy, 0).await;
    let busy_nodes = cluster.nodes_of("web").await;
    (cluster, busy_nodes)
}

async fn await_only(cluster: &TestCluster, nodes: &[String], proxied: &Proxied) {
    eventually("nodes", nodes, async || names(cluster, NODES, "").await).await;
    proxied.settle().await;
    assert_eq!((cluster.sizes().await, cluster.removal_marks().await), (vec![nodes.len()], vec![]));
    assert_eq!(names(cluster, NODES, "").await, nodes);
}

#[tokio::test]
async fn a_group_whose_replicas_are_set_back_is_backed_off() {
    let cluster =
        TestCluster::with([annotated(group("g", (0, 5), 0), FAILURE, "never-joins"), group("other", (0, 5), 0)]).await;
    cluster.add([selecting(deployment("web", 1, "3"), json!({ "set": "g" }))]).await;
    let autoscaler = Autoscaler::start(&cluster, "").await;
    for _ in 0..3 {
        cluster.await_sizes(&[1, 0]).await;
        let manager = PatchParams { field_manager: Some("topology".into()), ..PatchParams::default() };
        let revert =
            kube::core::Request::new(SETS).patch("g", &manager, &Patch::Merge(json!({ "spec": { "replicas": 0 } })));
        cluster.client().request_text(revert.unwrap()).await.unwrap();
    }
    cluster.await_event("FailedToScaleUpGroup", "the field manager topology keeps setting the replicas back").await;
    cluster.add([deployment("api", 1, "3")]).await;
    cluster.await_pods(1, 1).await;
    assert_eq!((cluster.sizes().await, autoscaler.nodes_ordered().await), (vec![0, 1], 4.0));
}

#[tokio::test]
async fn one_node_costs_one_replica_through_a_crash_and_a_lost_reply() {
    let (cluster, busy) = partly_busy((1, 10), 5, 4).await;
    let hooks = |hooks| json!({ "spec": { "lifecycleHooks": { "preTerminate": hooks } } });
    let machines = names(&cluster, MACHINES, "").await;
    for machine in &machines {
        patch(&cluster, MACHINES, machine, hooks(json!([{ "name": "slow", "owner": "test" }]))).await;
    }
    let crashing = Proxied::start(&cluster, QUICK_SCALE_DOWN).await;
    let resize = crashing.trap(RESIZE).await;
    assert_eq!(crashing.seen("PUT /machines/").len(), 1, "the machine is marked before the resize");
    drop((crashing, resize));

    let proxied = Proxied::start(&cluster, QUICK_SCALE_DOWN).await;
    proxied.trap(RESIZE).await.release(Delivery::LoseReply);
    cluster.await_sizes(&[4]).await;
    proxied.settle().await;
    // The machine stays terminating, and a process without the saved state must not remove another for it.
    drop(proxied);
    let proxied = Proxied::start(&cluster, &format!("{QUICK_SCALE_DOWN} --write-status-configmap=false")).await;
    proxied.settle().await;
    assert_eq!(names(&cluster, MACHINES, "").await, machines);
    for machine in &machines {
        patch(&cluster, MACHINES, machine, hooks(Value::Null)).await;
    }
    await_only(&cluster, &busy, &proxied).await;
    assert_eq!(proxied.seen(RESIZE), [""; 0]);
}

#[tokio::test]
async fn parallel_removals_stop_at_the_minimum_behind_a_lagging_watch() {
    let (cluster, busy) = partly_busy((4, 10), 6, 3).await;
    let proxied = Proxied::start(&cluster, &format!("{QUICK_SCALE_DOWN} --max-bulk-soft-taint-count=0")).await;
    proxied.lag("GET", Duration::from_secs(2));
    cluster.await_nodes(4).await;
    proxied.settle().await;
    let mut touched = proxied.seen("PUT /nodes/");
    touched.sort();
    touched.dedup();
    assert_eq!((cluster.sizes().await, touched.len()), (vec![4], 2));

    annotate(&cluster, SETS, "g", "machine.openshift.io/cluster-api-autoscaler-node-group-min-size", Some("2")).await;
    await_only(&cluster, &busy, &proxied).await;
}

#[tokio::test]
async fn a_resize_between_our_read_and_our_write_is_not_overwritten() {
    let (cluster, busy) = partly_busy((2, 10), 6, 3).await;
    let proxied = Proxied::start(&cluster, QUICK_SCALE_DOWN).await;
    let outdated = proxied.trap(RESIZE).await;
    scale(&cluster, SETS, "g", 8).await;
    let next = proxied.trap(RESIZE);
    outdated.release(Delivery::Pass);
    let next = next.await;
    assert_eq!(cluster.sizes().await, [8]);
    next.release(Delivery::Pass);
    await_only(&cluster, &busy, &proxied).await;
}

/// The watch shows the pod only after the delay for the taint has run out.
#[tokio::test]
async fn a_pod_that_lands_just_before_the_taint_keeps_its_node() {
    let cluster = TestCluster::with([group("g", (0, 3), 1)]).await;
    let nodes = names(&cluster, NODES, "").await;
    let flags = format!("{QUICK_SCALE_DOWN} --max-bulk-soft-taint-count=0 --node-delete-delay-after-taint=0s");
    let proxied = Proxied::start(&cluster, &flags).await;
    proxied.lag("/pods", Duration::from_secs(4));
    let taint = proxied.trap("PUT /nodes/").await;
    cluster.add([pod("task", json!({ "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" }))]).await;
    cluster.await_pods(1, 0).await;
    taint.release(Delivery::Pass);

    cluster.await_event("ScaleDownFailed", "pod default/task landed on it").await;
    await_only(&cluster, &nodes, &proxied).await;
    assert!(!proxied.seen("GET /pods spec.nodeName").is_empty(), "the final check of the pods was never needed");
    assert_eq!((proxied.seen("PUT /apis/machine"), proxied.seen("/eviction")), (vec![], vec![]));
}

#[tokio::test]
async fn a_node_stays_tainted_if_its_machine_is_deleted_just_before_the_taint_is_removed() {
    let (cluster, nodes) = partly_busy((0, 3), 1, 1).await;
    let machine = names(&cluster, MACHINES, "").await.remove(0);
    let hooks = json!({ "preDrain": [{ "name": "slow", "owner": "test" }] });
    patch(&cluster, MACHINES, &machine, json!({ "spec": { "lifecycleHooks": hooks } })).await;
    let proxied = Proxied::start(&cluster, "").await;
    let final_read = proxied.trap("GET /machines/");
    let leftover = json!({ "key": DELETION_TAINT, "value": "1", "effect": "NoSchedule" });
    patch(&cluster, NODES, &nodes[0], json!({ "spec": { "taints": [leftover] } })).await;
    let final_read = final_read.await;

    scale(&cluster, SETS, "g", 0).await;
    let is_deleted = async || list(&cluster, MACHINES, "").await[0]["metadata"]["deletionTimestamp"].is_string();
    eventually("the deletion", true, is_deleted).await;
    final_read.release(Delivery::Pass);
    proxied.settle().await;
    assert!(has_taint(&list(&cluster, NODES, "").await[0], DELETION_TAINT));
}

#[tokio::test]
async fn ten_of_fifty_groups_grow_and_idle_passes_read_nothing() {
    let cluster = TestCluster::with((0..50).map(|n| group(&format!("g{n:02}"), (0, 10), 0))).await;
    cluster
        .add((0..10).map(|n| selecting(deployment(&format!("w{n}"), 1, "3"), json!({ "set": format!("g{n:02}") }))))
        .await;
    let proxied = Proxied::start(&cluster, "").await;
    cluster.await_pods(10, 0).await;
    assert_eq!(cluster.sizes().await, [[1; 10].as_slice(), &[0; 40]].concat());

    // The server has no Cluster API and may have no DRA, and is asked for them again now and then.
    let is_read =
        |request: &&String| !["watch=true", "x-k8s.io", "resource.k8s.io"].iter().any(|word| request.contains(word));
    let reads = || proxied.seen("GET").iter().filter(is_read).count();
    let before = reads();
    proxied.settle().await;
    assert_eq!(reads(), before);
}
