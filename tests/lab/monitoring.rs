//! What dashboards, alerts and runbooks rely on.

use std::process::Command;
use std::time::Instant;

use bellows_lab::programs;

use crate::harness::*;

const SERVICE: &str = "cluster-autoscaler-default";

fn alerts() -> [(&'static str, String); 4] {
    let limit = |reason| {
        format!(
            r#"increase(cluster_autoscaler_skipped_scale_events_count{{direction="up",reason="{reason}"}}[15m]) > 0"#
        )
    };
    [
        ("UnschedulablePods", format!(r#"cluster_autoscaler_unschedulable_pods_count{{service="{SERVICE}"}} > 0"#)),
        ("NotSafeToScale", format!(r#"cluster_autoscaler_cluster_safe_to_autoscale{{service="{SERVICE}"}} != 1"#)),
        ("CPULimitReached", limit("CpuResourceLimit")),
        ("MemoryLimitReached", limit("MemoryResourceLimit")),
    ]
}

struct Prometheus {
    _child: Child,
    address: String,
}

impl Prometheus {
    async fn scraping(lab: &Lab, target: &str) -> Self {
        let targets = json!([{ "targets": [target], "labels": { "service": SERVICE } }]);
        let config = json!({ "scrape_configs": [{ "job_name": "autoscaler", "scrape_interval": "1s", "static_configs": targets }] });
        std::fs::write(lab.dir().join("prometheus.yml"), config.to_string()).unwrap();
        let mut command = Command::new(programs::locate(programs::PROMETHEUS, None).unwrap());
        // Older versions do not say which port they were given.
        let address = format!("127.0.0.1:{}", bellows_lab::free_port().unwrap());
        let child = Child::spawn(lab, command.current_dir(lab.dir()).arg(format!("--web.listen-address={address}")));
        child.await_log("Server is ready to receive web requests").await;
        Prometheus { _child: child, address }
    }

    async fn holds(&self, expression: &str) -> bool {
        let query: String = expression.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let reply: Value =
            serde_json::from_str(&fetch(&self.address, &format!("/api/v1/query?query={query}")).await).unwrap();
        !reply["data"]["result"].as_array().unwrap().is_empty()
    }

    async fn firing(&self) -> Vec<&'static str> {
        let mut firing = Vec::new();
        for (name, expression) in alerts() {
            firing.extend(self.holds(&expression).await.then_some(name));
        }
        firing
    }
}

#[tokio::test]
async fn the_four_stock_alerts_fire_in_a_real_prometheus_each_for_its_own_cause() {
    let sized = |name: &str, instance_type: &str| {
        let mut group = group(name, (0, 3), 0);
        group["spec"]["template"]["spec"]["providerSpec"]["value"]["instanceType"] = instance_type.into();
        group
    };
    // Beside 8 cores and 31 GiB, the first would pass only the limit on cores and the second only that on memory.
    let cluster =
        TestCluster::with([group("g", (2, 2), 2), sized("cpu", "c6i.2xlarge"), sized("memory", "r6i.xlarge")]).await;
    let flags = "--cores-total=0:12 --memory-total=0:50 --ok-total-unready-count=1 --max-node-startup-time=1s \
        --emit-per-nodegroup-metrics";
    let autoscaler = Autoscaler::start(&cluster, flags).await;
    let prometheus = Prometheus::scraping(&cluster, &autoscaler.address).await;
    let group_size =
        r#"cluster_autoscaler_node_group_target_count{node_group="MachineSet/openshift-machine-api/g"} == 2"#;
    eventually("a scrape", true, async || prometheus.holds(group_size).await).await;
    assert!(prometheus.holds("histogram_quantile(0.5, cluster_autoscaler_function_duration_seconds_bucket) > 0").await);
    assert_eq!(prometheus.firing().await, [""; 0]);

    let mut firing = vec!["UnschedulablePods"];
    for (group, alert) in [("cpu", "CPULimitReached"), ("memory", "MemoryLimitReached")] {
        cluster.add([selecting(deployment(group, 1, "1"), json!({ "set": group }))]).await;
        firing.push(alert);
        eventually("alerts", firing.clone(), async || prometheus.firing().await).await;
    }
    annotate(&cluster, SETS, "g", FAILURE, Some("not-ready")).await;
    eventually("alerts", alerts().map(|(name, _)| name), async || prometheus.firing().await).await;
    cluster.await_event("ClusterUnhealthy", "Cluster is unhealthy").await;
    eventually("the status", "Unhealthy", async || cluster.status().await["clusterWide"]["health"]["status"].clone())
        .await;
    assert_eq!(fetch(&autoscaler.address, "/health-check").await, "OK");
}

#[tokio::test]
async fn events_for_many_unschedulable_pods_are_throttled_sent_once_and_delay_no_resize() {
    const CROWD: usize = 300;
    let cluster = TestCluster::with([group("g", (0, 3), 0)]).await;
    cluster.add([deployment("crowd", CROWD, "9")]).await;
    cluster.await_pods(0, CROWD).await;
    let started = Instant::now();
    let autoscaler = Autoscaler::start(&cluster, "--record-duplicated-events").await;
    cluster.await_event("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 Insufficient cpu").await;

    cluster.add([deployment("web", 1, "3")]).await;
    cluster.await_event("ScaledUpGroup", "size set to 1 instead of 0 (max: 3)").await;
    let recorded = cluster.events("NotTriggerScaleUp").await.len();
    assert!(recorded < CROWD && recorded as f64 <= 1.0 + 20.0 * started.elapsed().as_secs_f64(), "{recorded} events");

    eventually("events", CROWD, async || cluster.events("NotTriggerScaleUp").await.len()).await;
    autoscaler.settle().await;
    assert_eq!(cluster.events("NotTriggerScaleUp").await.len(), CROWD);
}

#[tokio::test]
async fn every_query_of_the_dashboard_has_data_in_a_real_prometheus() {
    let cluster = TestCluster::with([group("g", (0, 3), 3)]).await;
    let pinned = deployment("pinned", 1, "1").pods_annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
    cluster.add([pinned]).await;
    cluster.await_pods(1, 0).await;
    let flags = "--cores-total=0:99 --memory-total=0:999 --emit-per-nodegroup-metrics --scale-down-unneeded-time=12s \
        --scale-down-delay-after-add=0s --node-delete-delay-after-taint=6s";
    let autoscaler = Autoscaler::start(&cluster, flags).await;
    let prometheus = Prometheus::scraping(&cluster, &autoscaler.address).await;
    let dashboard: Value = serde_json::from_str(include_str!("../../deploy/chart/files/dashboard.json")).unwrap();
    let query_of = |title: &str| {
        let panel = items(&dashboard["panels"]).iter().find(|panel| text(&panel["title"]).starts_with(title));
        text(&panel.unwrap()["targets"][0]["expr"])
    };
    let by = |reason: &str| format!(r#"and on (reason) label_replace(vector(1), "reason", "{reason}", "", "")"#);
    for (title, test) in [
        ("Disruptions under way", format!("== 2 {}", by("empty"))),
        ("Nodes removed in an hour", format!("> 0 {}", by("empty"))),
        ("Nodes that stay", "== 1".into()),
        ("Cost of the nodes", "== 0.192".into()),
    ] {
        eventually(title, true, async || prometheus.holds(&format!("{} {test}", query_of(title))).await).await;
    }
    for target in items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"])) {
        assert!(prometheus.holds(text(&target["expr"])).await, "{target}");
    }
}
