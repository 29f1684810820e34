//! Steering against the real ReplicaSet controller, and the simulator's model of that controller.

use std::collections::BTreeMap;
use std::process::Command;

use bellows_core::model::keys::{DELETION_COST, OWN_DELETION_COST, STEERING_TAINT};
use bellows_platform::keys::START_TIME;
use bellows_simulator::{Pass, Scenario};

use crate::harness::*;

/// The names of the pods that are not terminating, by node.
async fn pods_by_node(cluster: &TestCluster) -> BTreeMap<String, Vec<String>> {
    let mut by_node = BTreeMap::<_, Vec<_>>::new();
    for pod in list(cluster, PODS, "").await.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()) {
        by_node.entry(text(&pod["spec"]["nodeName"]).to_owned()).or_default().push(name(pod).to_owned());
    }
    by_node
}

/// The steered nodes, and the node and deletion cost of each pod that has one.
async fn traces(cluster: &TestCluster) -> (Vec<String>, Vec<(String, String)>) {
    let (nodes, pods) = (list(cluster, NODES, "").await, list(cluster, PODS, "").await);
    let cost = |pod: &Value| Some((text(&pod["spec"]["nodeName"]).into(), annotation(pod, DELETION_COST)?.into()));
    let steered = nodes.iter().filter(|node| has_taint(node, STEERING_TAINT));
    (steered.map(|node| name(node).into()).collect(), pods.iter().filter_map(cost).collect())
}

/// Each start ranks the nodes at once, which spares the wait for the next interval.
async fn run_once(cluster: &TestCluster) -> Autoscaler {
    let autoscaler = Autoscaler::start(cluster, QUICK_SCALE_DOWN).await;
    autoscaler.settle().await;
    autoscaler
}

#[tokio::test]
async fn a_shrinking_deployment_empties_the_steered_node_and_no_pod_is_evicted() {
    let cluster = TestCluster::with([group("g", (0, 4), 4)]).await;
    cluster.add([deployment("web", 8, "1500m"), policy("steering: {enabled: true}")]).await;
    cluster.await_pods(8, 0).await;
    let first = Autoscaler::start(&cluster, QUICK_SCALE_DOWN).await;
    eventually("steered nodes", 1, async || traces(&cluster).await.0.len()).await;
    drop(first);
    let node = traces(&cluster).await.0.remove(0);

    let limited = run_once(&cluster).await;
    cluster.await_event("SteeringLimited", "does not allow patching pods").await;
    assert_eq!(limited.child.log().matches("does not allow patching pods").count(), 1);
    assert_eq!(traces(&cluster).await, (vec![node.clone()], vec![]));
    drop(limited);

    allow_patching_pods(&cluster).await;
    let steered = (vec![node.clone()], vec![(node.clone(), "-1000000".to_owned()); 2]);
    let autoscaler = run_once(&cluster).await;
    eventually("deletion costs", steered.clone(), async || traces(&cluster).await).await;
    eventually("steered pods", 2.0, async || autoscaler.metric("bellows_steered_pods").await).await;
    drop(autoscaler);

    // Somebody's own value outlasts the clean-up.
    let overwritten = pods_by_node(&cluster).await[&node][0].clone();
    annotate(&cluster, PODS, &overwritten, DELETION_COST, Some("7")).await;
    cluster.add([policy("")]).await;
    let autoscaler = run_once(&cluster).await;
    eventually("what is left", (vec![], vec![(node.clone(), "7".to_owned())]), async || traces(&cluster).await).await;
    assert!(list(&cluster, PODS, "").await.iter().all(|pod| annotation(pod, OWN_DELETION_COST).is_none()));
    drop(autoscaler);

    annotate(&cluster, PODS, &overwritten, DELETION_COST, None).await;
    cluster.add([policy("steering: {enabled: true}")]).await;
    let autoscaler = run_once(&cluster).await;
    eventually("deletion costs", steered, async || traces(&cluster).await).await;
    scale(&cluster, DEPLOYMENTS, "web", 6).await;
    cluster.await_nodes(3).await;
    assert!(!names(&cluster, NODES, "").await.contains(&node));
    assert_eq!(autoscaler.metric("cluster_autoscaler_evicted_pods_total").await, 0.0);
}

#[tokio::test]
async fn the_simulator_shrinks_a_replica_set_as_the_real_controller_does() {
    let cluster = TestCluster::with([group("g", (3, 3), 3)]).await;
    cluster.add([deployment("web", 9, "1").pods_annotated(START_TIME, "1h")]).await;
    let counts = async || pods_by_node(&cluster).await.values().map(Vec::len).collect::<Vec<_>>();
    eventually("pods by node", [3, 3, 3], counts).await;
    let pods: Vec<_> = pods_by_node(&cluster).await.into_values().collect();
    // The unready pod goes first whatever its cost, then those that cost less, and then the fullest node is thinned.
    for (pod, cost) in [(&pods[0][0], "50"), (&pods[1][0], "-5"), (&pods[0][1], "-2"), (&pods[2][0], "9")] {
        annotate(&cluster, PODS, pod, DELETION_COST, Some(cost)).await;
    }
    for pod in pods.iter().flatten().skip(1) {
        annotate(&cluster, PODS, pod, START_TIME, None).await;
    }
    let is_ready = |pod: &&Value| condition(pod, "Ready")["status"] == "True";
    eventually("Ready pods", 8, async || list(&cluster, PODS, "").await.iter().filter(is_ready).count()).await;

    let folder = tempfile::tempdir().unwrap();
    let mut snapshot = Command::new(env!("CARGO_BIN_EXE_bellows"));
    snapshot.arg("snapshot").arg(folder.path().join("cluster.json")).env("KUBECONFIG", cluster.admin_kubeconfig());
    assert!(snapshot.status().unwrap().success());
    let sizes = [8, 7, 6, 5];
    let steps = sizes.map(|size| json!({ "at": format!("{}m", 9 - size), "scale": { "web": size } }));
    // By this start time the unready pod is too old to be taken for one that is starting.
    let scenario = json!({
        "version": 1, "from": ["cluster.json"], "start": [], "startTime": "2100-01-01T00:00:00Z", "steps": steps,
        "duration": "6m",
    });
    std::fs::write(folder.path().join("scenario.yaml"), scenario.to_string()).unwrap();
    let mut simulated = Vec::new();
    let mut watch = |Pass { snapshot, .. }: Pass<'_>| {
        let running = |node: &str| snapshot.load(node).pods.iter().filter(|pod| pod.deletion.is_none()).count();
        simulated.push(snapshot.nodes().map(|node| running(&node.name)).collect::<Vec<_>>());
    };
    let options = bellows_simulator::Options { moments: false, watch: Some(&mut watch) };
    Scenario::read(folder.path()).unwrap().play(options).unwrap();
    simulated.dedup();

    let mut real = vec![counts().await];
    for size in sizes {
        scale(&cluster, DEPLOYMENTS, "web", size).await;
        eventually("pods", size, async || counts().await.iter().sum::<usize>()).await;
        real.push(counts().await);
    }
    assert_eq!(real, [[3, 3, 3], [2, 3, 3], [2, 2, 3], [1, 2, 3], [1, 2, 2]]);
    assert_eq!(simulated, real);
}
