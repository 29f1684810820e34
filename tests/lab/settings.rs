//! The policy, what a restart keeps, and the dry run.

use crate::harness::*;

#[tokio::test]
async fn the_policy_is_reloaded_and_a_bad_edit_lifts_no_pause() {
    let cluster = TestCluster::with([group("g", (0, 3), 0)]).await;
    let policy = |text| [config_map("bellows", "policy.yaml", text)];
    cluster.add(policy("pause: true")).await;
    cluster.add([deployment("web", 2, "3")]).await;
    cluster.await_pods(0, 2).await;
    let autoscaler = Autoscaler::start(&cluster, "").await;
    autoscaler.settle().await;

    cluster.add(policy("puase: true")).await;
    assert_eq!(cluster.await_event("PolicyInvalid", "puase").await["involvedObject"]["name"], "bellows");
    autoscaler.stop().await;
    let autoscaler = Autoscaler::start(&cluster, "").await;
    autoscaler.settle().await;
    assert_eq!((cluster.sizes().await, autoscaler.metric("bellows_paused").await), (vec![0], 1.0));

    autoscaler.stop().await;
    let forbidden = Proxied::start(&cluster, "").await;
    forbidden.forbid("configmaps?");
    forbidden.settle().await;
    assert!(forbidden.metrics.render().contains("bellows_paused 1") && cluster.sizes().await == [0]);
    drop(forbidden);

    let autoscaler = Autoscaler::start(&cluster, "").await;
    cluster.add(policy("prices: {groups: {g: 0.25}}")).await;
    cluster.await_pods(2, 0).await;
    eventually("the cost", 0.5, async || autoscaler.metric("bellows_cluster_cost_per_hour").await).await;
}

#[tokio::test]
async fn an_unneeded_timer_outlives_restarts() {
    let cluster = TestCluster::with([group("g", (0, 3), 1)]).await;
    let mut starts = Vec::new();
    for _ in 0..2 {
        let autoscaler = Autoscaler::start(&cluster, "--v=4 --logging-format=json --max-bulk-soft-taint-count=0").await;
        starts.push(
            autoscaler.child.await_log(" is unneeded since ").await.split(" duration").next().unwrap().to_owned(),
        );
        let lines: Vec<Value> =
            autoscaler.child.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(lines.iter().any(|line| line["msg"] == "Starting main loop" && line["v"] == 4));
        autoscaler.stop().await;
    }
    assert_eq!(starts[0], starts[1]);
    assert_eq!(cluster.status().await["clusterWide"]["scaleDown"]["candidates"], 1);
}

#[tokio::test]
async fn a_dry_run_only_reads_and_compares_its_plans_with_real_resizes() {
    let cluster = TestCluster::with(["a", "b", "c"].map(|name| group(name, (0, 5), 0))).await;
    cluster.add(["a", "b"].map(|name| selecting(deployment(name, 2, "3"), json!({ "set": name })))).await;
    cluster.await_pods(0, 4).await;
    let dry_run = Proxied::start(&cluster, &format!("--dry-run --leader-elect=true {QUICK_SCALE_DOWN}")).await;
    let shows = async |series: &str| {
        let line = format!("bellows_dry_run_{series}\n");
        eventually(series, true, async || dry_run.metrics.render().contains(&line)).await;
    };
    dry_run.settle().await;
    shows(r#"actions_total{action="grow"} 2"#).await;

    for (group, replicas, result) in [("a", 2, "same"), ("b", 3, "different"), ("c", 1, "unplanned")] {
        scale(&cluster, SETS, group, replicas).await;
        shows(&format!("resizes_total{{result=\"{result}\"}} 1")).await;
    }
    shows(r#"actions_total{action="taint"} 2"#).await;
    // An access review is a POST, but nothing is stored.
    let mut requests = dry_run.seen("");
    requests.retain(|request| !request.contains("/selfsubjectaccessreviews"));
    assert_eq!(requests, dry_run.seen("GET"));
    assert_eq!(dry_run.seen("leases"), [""; 0]);
}
