//! Where bellows differs from the stock autoscaler on purpose.

use crate::harness::*;

#[tokio::test]
async fn an_unschedulable_pod_starts_a_pass_without_waiting_for_the_scan() {
    let cluster = TestCluster::with([group("g", (0, 2), 0)]).await;
    let autoscaler = Autoscaler::start(&cluster, "--scan-interval=1h").await;
    autoscaler.child.await_log("No unschedulable pods").await;
    cluster.add([deployment("web", 1, "3")]).await;
    cluster.await_pods(1, 0).await;
    assert_eq!(cluster.sizes().await, [1]);
}

#[tokio::test]
async fn empty_groups_grow_for_the_role_a_zone_or_a_csi_zone_in_one_plan() {
    let groups = ["a", "b", "c", "d"].map(|name| in_zone(group(name, (0, 2), 0), &format!("us-east-1{name}")));
    let cluster = TestCluster::with(groups).await;
    let selectors = [
        ("role", json!({ "node-role.kubernetes.io/worker": "", "set": "a" })),
        ("zone", json!({ "topology.kubernetes.io/zone": "us-east-1b" })),
        ("csi", json!({ "topology.ebs.csi.aws.com/zone": "us-east-1d" })),
    ];
    cluster.add(selectors.map(|(name, labels)| selecting(deployment(name, 1, "3"), labels))).await;
    cluster.await_pods(0, 3).await;

    let autoscaler = Autoscaler::start(&cluster, "").await;
    cluster.await_pods(3, 0).await;
    assert_eq!(cluster.sizes().await, [1, 1, 0, 1]);
    assert_eq!(autoscaler.child.await_log("Final scale-up plan: ").await.matches("0->1").count(), 3);
}

#[tokio::test]
async fn an_empty_group_is_sized_net_of_reservations_and_daemon_sets() {
    let cluster = TestCluster::start(Options { daemon_sets: true, ..stock() }).await;
    // Four of these would fit a node's capacity, and three fit what is left of it.
    cluster.add([group("g", (0, 30), 0), deployment("web", 60, "1")]).await;
    cluster.await_pods(0, 60).await;

    let autoscaler = Autoscaler::start(&cluster, "").await;
    assert!(autoscaler.child.await_log("Final scale-up plan: ").await.contains("/g 0->20 "));
    cluster.await_pods(60, 0).await;
    autoscaler.settle().await;
    assert_eq!(cluster.sizes().await, [20]);
}

#[tokio::test]
async fn among_equal_groups_those_under_their_minimum_go_first_and_then_the_smallest() {
    let cluster = TestCluster::with([group("a", (0, 9), 1), group("b", (0, 9), 0), group("c", (3, 9), 2)]).await;
    cluster.add([deployment("web", 3, "3")]).await;
    cluster.await_pods(3, 0).await;
    let _autoscaler = Autoscaler::start(&cluster, "").await;
    for (replicas, sizes) in [(4, [1, 0, 3]), (5, [1, 1, 3])] {
        scale(&cluster, DEPLOYMENTS, "web", replicas).await;
        cluster.await_pods(replicas, 0).await;
        assert_eq!(cluster.sizes().await, sizes);
    }
}

#[tokio::test]
async fn a_restart_while_machines_boot_repeats_no_scale_up() {
    let cluster = TestCluster::with([annotated(group("g", (0, 30), 0), FAILURE, "never-joins")]).await;
    cluster.add([deployment("web", 6, "3")]).await;
    cluster.await_pods(0, 6).await;
    // Nothing is saved, so the successor has only the machines to go by.
    let flags = "--max-nodes-total=10 --write-status-configmap=false";
    let killed = Autoscaler::start(&cluster, flags).await;
    cluster.await_sizes(&[6]).await;
    drop(killed);

    let successor = Autoscaler::start(&cluster, flags).await;
    successor.settle().await;
    assert_eq!(cluster.sizes().await, [6]);
    scale(&cluster, DEPLOYMENTS, "web", 20).await;
    cluster.await_sizes(&[10]).await;
    annotate(&cluster, SETS, "g", FAILURE, None).await;
    cluster.await_pods(10, 10).await;
    assert_eq!(successor.nodes_ordered().await, 4.0);
}

#[tokio::test]
async fn the_given_expander_is_obeyed_until_its_choice_is_out_of_stock() {
    let mut spot = annotated(group("spot", (0, 5), 0), FAILURE, "out-of-stock");
    // Larger than the pod needs, so that only its priority speaks for it.
    spot["spec"]["template"]["spec"]["providerSpec"]["value"]["instanceType"] = "m6i.4xlarge".into();
    let cluster = TestCluster::with([group("ondemand", (0, 5), 0), spot]).await;
    let priorities = |text| config_map("cluster-autoscaler-priority-expander", "priorities", text);
    cluster.add([priorities("50: spot")]).await;
    let autoscaler = Autoscaler::start(&cluster, "--expander=priority").await;
    let event = cluster.await_event("PriorityConfigMapInvalid", "Wrong configuration for priority expander").await;
    assert_eq!(event["involvedObject"]["name"], "cluster-autoscaler-priority-expander");

    cluster.add([priorities("50: [spot]\n10: [ondemand]")]).await;
    autoscaler.settle().await;
    cluster.add([deployment("web", 1, "3")]).await;
    cluster.await_sizes(&[0, 1]).await;
    cluster.await_pods(1, 0).await;
    cluster.await_sizes(&[1, 0]).await;
    cluster.await_event("ScaleUpFailed", "InsufficientInstanceCapacity").await;
    let spot = async || cluster.status().await["nodeGroups"][1]["scaleUp"].clone();
    eventually("the status", "Backoff", async || spot().await["status"].clone()).await;
    assert!(text(&spot().await["backoffInfo"]["errorMessage"]).contains("InsufficientInstanceCapacity"));
}
