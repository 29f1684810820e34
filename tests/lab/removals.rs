//! Removals that are killed in each phase, and drains that wait for readiness.
//!
//! Each phase is held open by something that the test controls, so no kill races with a write.

use bellows_platform::keys::START_TIME;

use crate::harness::*;

const DELAY_DELETION: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/test";

/// Its pods stay unready until `make_ready`.
fn slow_web(cpu: &str) -> Value {
    deployment("web", 2, cpu).pods_annotated(START_TIME, "1h")
}

async fn make_ready(cluster: &TestCluster) {
    for pod in names(cluster, PODS, "").await {
        annotate(cluster, PODS, &pod, START_TIME, None).await;
    }
}

/// How many pods that are not terminating are Ready, and how many have a node and are not.
async fn ready_and_starting(cluster: &TestCluster) -> (usize, usize) {
    let mut pods = list(cluster, PODS, "").await;
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null() && !pod["spec"]["nodeName"].is_null());
    let ready = pods.iter().filter(|pod| condition(pod, "Ready")["status"] == "True").count();
    (ready, pods.len() - ready)
}

async fn await_readiness(cluster: &TestCluster, expected: (usize, usize)) {
    eventually("Ready and starting pods", expected, async || ready_and_starting(cluster).await).await;
}

async fn start_web(cluster: &TestCluster, web: Value) {
    cluster.add([web]).await;
    await_readiness(cluster, (0, 2)).await;
    make_ready(cluster).await;
    await_readiness(cluster, (2, 0)).await;
}

async fn start_in_phase(cluster: &TestCluster, flags: &str, phase: &str) -> Autoscaler {
    let autoscaler = Autoscaler::start(cluster, flags).await;
    let series = format!("bellows_disruptions{{phase=\"{phase}\"");
    eventually(&series, true, async || autoscaler.metric(&series).await > 0.0).await;
    autoscaler.settle().await;
    autoscaler
}

/// Kills the process, and returns how many nodes it had ordered.
async fn kill(autoscaler: Autoscaler) -> f64 {
    autoscaler.nodes_ordered().await
}

#[tokio::test]
async fn a_consolidation_ends_with_one_purchase_after_a_kill_in_each_phase_with_its_saved_state_or_without() {
    let cluster = TestCluster::with([group("a", (0, 3), 1), group("b", (0, 3), 0)]).await;
    start_web(&cluster, slow_web("1500m")).await;

    for (dear, cheap, saves, end) in [("a", "b", true, [0, 1]), ("b", "a", false, [1, 0])] {
        let flags = format!("{QUICK_SCALE_DOWN} --write-status-configmap={saves}");
        let old = names(&cluster, NODES, "").await.remove(0);
        annotate(&cluster, SETS, cheap, FAILURE, Some("never-joins")).await;
        annotate(&cluster, NODES, &old, DELAY_DELETION, Some("true")).await;
        let rules = format!("consolidation: {{enabled: true}}\nprices: {{groups: {{{dear}: 0.2, {cheap}: 0.1}}}}");
        cluster.add([policy(&rules)]).await;

        let waiting = format!("{flags} --scale-down-unneeded-time=1h");
        let mut ordered = kill(start_in_phase(&cluster, &waiting, "proposed").await).await;
        ordered += kill(start_in_phase(&cluster, &flags, "awaitingReplacements").await).await;
        assert_eq!(cluster.sizes().await, [1, 1]);

        let autoscaler = Autoscaler::start(&cluster, &format!("{flags} --node-delete-delay-after-taint=1h")).await;
        autoscaler.settle().await;
        annotate(&cluster, SETS, cheap, FAILURE, None).await;
        eventually("tainted nodes", [&*old], async || cluster.removal_marks().await).await;
        autoscaler.settle().await;
        ordered += kill(autoscaler).await;

        let autoscaler = start_in_phase(&cluster, &flags, "draining").await;
        await_readiness(&cluster, (1, 1)).await;
        ordered += kill(autoscaler).await;
        let autoscaler = start_in_phase(&cluster, &flags, "draining").await;
        assert_eq!(ready_and_starting(&cluster).await, (1, 1), "the successor waits for the first pod too");
        make_ready(&cluster).await;
        let is_deleting = async || autoscaler.metric("bellows_disruptions{phase=\"deleting\"").await > 0.0;
        eventually("the drain's end", true, is_deleting).await;
        make_ready(&cluster).await;
        ordered += kill(autoscaler).await;

        let autoscaler = start_in_phase(&cluster, &flags, "deleting").await;
        annotate(&cluster, NODES, &old, DELAY_DELETION, None).await;
        cluster.await_nodes(1).await;
        await_readiness(&cluster, (2, 0)).await;
        autoscaler.settle().await;
        ordered += kill(autoscaler).await;
        assert_eq!((ordered, cluster.sizes().await, cluster.removal_marks().await), (1.0, end.to_vec(), vec![]));
    }
}

#[tokio::test]
async fn a_rollback_ends_after_a_kill_and_spares_a_cordon_that_is_not_ours() {
    let cluster = TestCluster::with([group("g", (1, 5), 2)]).await;
    let [a, b] = <[String; 2]>::try_from(names(&cluster, NODES, "").await).unwrap();
    patch(&cluster, NODES, &b, json!({ "spec": { "unschedulable": true } })).await;
    annotate(&cluster, NODES, &b, "cluster-autoscaler.kubernetes.io/scale-down-disabled", Some("true")).await;

    let killed = Autoscaler::start(&cluster, &format!("{QUICK_SCALE_DOWN} --node-delete-delay-after-taint=1h")).await;
    eventually("tainted or cordoned nodes", [&*a, &*b], async || cluster.removal_marks().await).await;
    cluster.await_event("ScaleDownBlocked", "scale-down-disabled").await;
    assert_eq!(killed.metric("bellows_blocked_nodes{reason=\"annotated\"").await, 1.0);
    drop(killed);

    // This one dies as it is about to lift the taint.
    let crashed = Proxied::start(&cluster, "--scale-down-enabled=false").await;
    let untaint = crashed.trap("PUT /nodes/").await;
    drop((crashed, untaint));
    assert_eq!(cluster.removal_marks().await, [&*a, &*b]);

    let last = Autoscaler::start(&cluster, "--scale-down-enabled=false").await;
    eventually("tainted or cordoned nodes", [&*b], async || cluster.removal_marks().await).await;
    last.settle().await;
    assert_eq!((cluster.sizes().await, last.metric("bellows_rollbacks_total").await), (vec![2], 1.0));
}

#[tokio::test]
async fn a_move_to_spot_needs_the_policys_word_and_keeps_a_replica_ready_throughout() {
    let spot = group("spot", (0, 2), 0).provider(json!({ "spotMarketOptions": { "maxPrice": "1" } }));
    let cluster = TestCluster::with([group("on-demand", (0, 2), 2), spot]).await;
    start_web(&cluster, slow_web("3")).await;
    let rules = |allowed| {
        policy(&format!("consolidation: {{enabled: true, allowSpot: {allowed}}}\nprices: {{spotDiscount: 60%}}"))
    };
    cluster.add([rules(false)]).await;
    let autoscaler = Autoscaler::start(&cluster, QUICK_SCALE_DOWN).await;
    autoscaler.settle().await;
    assert_eq!((cluster.sizes().await, autoscaler.metric("bellows_disruptions").await), (vec![2, 0], 0.0));

    let moving = async {
        cluster.add([rules(true)]).await;
        for evicted in [1.0, 2.0] {
            let evictions = async || autoscaler.metric("cluster_autoscaler_evicted_pods_total").await;
            eventually("evictions", evicted, evictions).await;
            await_readiness(&cluster, (1, 1)).await;
            autoscaler.settle().await;
            assert_eq!(evictions().await, evicted);
            make_ready(&cluster).await;
        }
        cluster.await_sizes(&[0, 2]).await;
        cluster.await_nodes(2).await;
    };
    let watching = async {
        loop {
            assert!(ready_and_starting(&cluster).await.0 > 0, "no replica is Ready");
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::select! { () = moving => {}, () = watching => {} }
    assert_eq!((autoscaler.nodes_ordered().await, cluster.removal_marks().await), (2.0, vec![]));
}
