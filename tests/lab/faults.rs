//! Kills, handovers, a restarting API server, silent connections and objects that cannot be read.

use std::time::Duration;

use crate::harness::*;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/openshift-machine-api/leases";

#[tokio::test]
async fn replicas_hand_over_and_one_that_wakes_without_its_lease_writes_nothing() {
    let cluster = TestCluster::with([annotated(group("g", (0, 10), 0), FAILURE, "never-joins")]).await;
    let elect = |seconds: u32| {
        let times = format!("--leader-elect-lease-duration={seconds}s --leader-elect-renew-deadline={}s", seconds - 1);
        format!("--leader-elect=true --leader-elect-retry-period=300ms {times}")
    };
    cluster.add([deployment("web", 2, "3")]).await;
    // Longer than any wait of this test, so only a release can end it.
    let first = Autoscaler::start(&cluster, &elect(600)).await;
    cluster.await_sizes(&[2]).await;
    let mut second = Autoscaler::start(&cluster, &elect(20)).await;
    first.settle().await;
    assert_eq!(fetch(&second.address, "/health-check").await, "OK");
    assert!(!fetch(&second.address, "/metrics").await.contains("cluster_autoscaler_"));

    first.stop().await;
    second.settle().await;
    assert_eq!(cluster.sizes().await, [2]);

    let third = Autoscaler::start(&cluster, &elect(600)).await;
    second.child.signal("STOP");
    scale(&cluster, DEPLOYMENTS, "web", 3).await;
    cluster.await_sizes(&[3]).await;
    second.child.signal("CONT");
    assert!(!second.child.ended().await.success());
    assert!(second.child.log().contains("lost master") && !second.child.log().contains("size set"));
    third.settle().await;
    assert_eq!((cluster.sizes().await, third.nodes_ordered().await), (vec![3], 1.0));
    assert_eq!(get(&cluster, LEASES, "cluster-autoscaler").await["spec"]["leaseTransitions"], 2);
}

#[tokio::test]
async fn an_api_server_restart_during_a_scale_up_orders_nothing_twice() {
    let mut cluster = TestCluster::with([annotated(group("g", (0, 10), 0), FAILURE, "never-joins")]).await;
    cluster.add([deployment("web", 3, "3")]).await;
    let stock_lease = "--leader-elect=true --leader-elect-lease-duration=137s --leader-elect-renew-deadline=107s";
    let autoscaler = Autoscaler::start(&cluster, &format!("{stock_lease} {QUICK_SCALE_DOWN}")).await;
    cluster.await_sizes(&[3]).await;

    cluster.lab.restart_api_server().await.unwrap();
    autoscaler.child.await_log("Cannot watch Pod").await;
    annotate(&cluster, SETS, "g", FAILURE, None).await;
    scale(&cluster, DEPLOYMENTS, "web", 4).await;
    cluster.await_pods(4, 0).await;
    assert_eq!((cluster.sizes().await, autoscaler.nodes_ordered().await), (vec![4], 4.0));
    // Removals need every watch to be whole again.
    scale(&cluster, DEPLOYMENTS, "web", 1).await;
    cluster.await_nodes(1).await;
}

#[tokio::test]
async fn connections_that_go_silent_are_replaced_and_nothing_is_ordered_twice() {
    let cluster =
        TestCluster::with(["a", "b"].map(|name| annotated(group(name, (0, 5), 0), FAILURE, "never-joins"))).await;
    cluster.add([deployment("web", 1, "3")]).await;
    let proxied = Proxied::start(&cluster, QUICK_SCALE_DOWN).await;
    // Neither the reply nor the watch tells of the resize.
    let watch = "watch=true /machinesets";
    proxied.lag(watch, Duration::from_hours(1));
    let resize = proxied.trap("PUT /scale").await;
    proxied.lag(watch, Duration::ZERO);
    resize.release(Delivery::GoSilent);
    cluster.await_sizes(&[1, 0]).await;

    eventually("a second watch", true, async || proxied.seen(watch).len() > 1).await;
    annotate(&cluster, SETS, "a", FAILURE, None).await;
    cluster.await_pods(1, 0).await;
    assert_eq!((cluster.sizes().await, proxied.seen("PUT /scale").len()), (vec![1, 0], 1));
    scale(&cluster, DEPLOYMENTS, "web", 0).await;
    cluster.await_nodes(0).await;
}

#[tokio::test]
async fn a_group_that_cannot_be_read_keeps_its_node_and_stops_no_other() {
    // Only the lab's own CRDs let such an object in.
    let cluster = TestCluster::start(Options { crds: Vec::new(), ..stock() }).await;
    let unbounded =
        annotated(group("typo", (0, 3), 0), "machine.openshift.io/cluster-api-autoscaler-node-group-max-size", "x");
    cluster.add([group("bad", (0, 3), 1), group("good", (0, 3), 0), unbounded]).await;
    cluster.await_nodes(1).await;
    let taints = |taints| json!({ "spec": { "template": { "spec": { "taints": taints } } } });
    patch(&cluster, SETS, "bad", taints(json!("none"))).await;
    cluster.add([selecting(deployment("web", 1, "3"), json!({ "set": "good" }))]).await;

    let autoscaler = Autoscaler::start(&cluster, QUICK_SCALE_DOWN).await;
    cluster.await_pods(1, 0).await;
    cluster.await_event("UnreadableObject", "MachineSet/openshift-machine-api/bad: spec.template.spec.taints").await;
    cluster
        .await_event("InvalidNodeGroup", "typo: annotation machine.openshift.io/cluster-api-autoscaler-node-group-max")
        .await;
    autoscaler.settle().await;
    assert_eq!((cluster.sizes().await, cluster.removal_marks().await), (vec![1, 1, 0], vec![]));
    assert_eq!(autoscaler.child.log().matches("Cannot read MachineSet").count(), 1);

    patch(&cluster, SETS, "bad", taints(Value::Null)).await;
    cluster.await_sizes(&[0, 1, 0]).await;
}
