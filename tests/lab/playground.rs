//! The example scenarios, applied with the real `oc` and judged by their own expectations.

use std::path::Path;

use bellows_ingest::settings::resources::{ClusterAutoscaler, Installation, MachineAutoscaler};

use crate::harness::playground::{FIXED_NODES, oc_apply, outcome};
use crate::harness::*;

const AUTOSCALERS: &str = "/apis/autoscaling.openshift.io/v1/clusterautoscalers";
const MACHINE_AUTOSCALERS: &str = "/apis/autoscaling.openshift.io/v1beta1/machineautoscalers";

#[tokio::test]
async fn the_playground_gives_its_outcomes() {
    play("playground").await;
}

#[tokio::test]
async fn the_one_zone_variant_gives_its_outcomes() {
    play("playground-one-zone").await;
}

async fn play(example: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(example);
    let scenario: Value =
        serde_saphyr::from_str(&std::fs::read_to_string(folder.join("scenario.yaml")).unwrap()).unwrap();
    let cluster =
        TestCluster::start(Options { daemon_sets: true, boot_time: std::time::Duration::from_secs(1), ..stock() })
            .await;
    items(&scenario["start"]).iter().for_each(|part| oc_apply(&cluster, &folder.join(text(part))));
    cluster.await_nodes(FIXED_NODES).await;
    annotate_groups(&cluster).await;

    let mut nodes = std::collections::BTreeSet::new();
    let fixed = names(&cluster, NODES, "").await;
    let mut running: Option<(Vec<String>, Autoscaler)> = None;
    for step in items(&scenario["steps"]) {
        let before = names(&cluster, MACHINES, "").await;
        oc_apply(&cluster, &folder.join(text(&step["apply"])));
        // As the operator does, start it again whenever its arguments change.
        let resource = ClusterAutoscaler::from_value(&get(&cluster, AUTOSCALERS, "default").await).unwrap();
        let arguments = resource.arguments(&Installation::on("AWS"));
        if let Some((_, outdated)) = running.take_if(|(old, _)| *old != arguments) {
            outdated.stop().await;
        }
        if running.is_none() {
            let flags = arguments
                .iter()
                .map(String::as_str)
                .chain(QUICK_SCALE_DOWN.split_whitespace())
                .chain(["--scan-interval=400ms"]);
            let autoscaler = Autoscaler::start_with(&cluster, cluster.autoscaler_kubeconfig(), flags).await;
            running = Some((arguments, autoscaler));
        }
        let (expected, autoscaler) = (&step["expect"], &running.as_ref().unwrap().1);
        let outcome = async || outcome(&cluster, expected, &before).await;
        eventually(text(&step["name"]), Some(expected.clone()), &outcome).await;
        autoscaler.settle().await;
        assert_eq!(outcome().await.as_ref(), Some(expected), "{} did not last", step["name"]);
        assert!(!autoscaler.child.log().contains("forbidden"), "the stock role was not enough");
        nodes.extend(names(&cluster, NODES, "").await.into_iter().filter(|node| !fixed.contains(node)));
    }
    assert_eq!(cluster.removal_marks().await, [""; 0]);
    cluster
        .await_event("TriggeredScaleUp", "pod triggered scale-up: [{MachineSet/openshift-machine-api/worker-1")
        .await;
    cluster.await_event("NotTriggerScaleUp", r#"exceeded quota: "cluster-wide", resources: memory"#).await;
    cluster.await_event("ScaleDown", "marked the node as toBeDeleted/unschedulable").await;
    cluster.await_event("LeaderElection", "became leader").await;

    running.unwrap().1.stop().await;
    Autoscaler::start(&cluster, "").await.settle().await;
    assert_history_tells_of(&cluster, nodes).await;
}

/// Why each node came, and why it went if it is gone.
async fn assert_history_tells_of(cluster: &TestCluster, nodes: impl IntoIterator<Item = String>) {
    let (terminal, present) = (Terminal::new(cluster), names(cluster, NODES, "").await);
    for node in nodes {
        let history = terminal.json(&format!("bellows history node {node}"));
        let mut decisions = items(&history["records"]).iter().map(|record| &record["entry"]["decision"]);
        assert_eq!(decisions.next().unwrap()["workloads"][0]["name"], "inflate", "{history:#}");
        let removal = decisions.find(|decision| decision["code"] == "removed");
        assert_eq!(removal.is_some_and(|it| it["drain"]["saves"] == 0.192), !present.contains(&node), "{history:#}");
    }
}

/// The operator's other job.
pub async fn annotate_groups(lab: &Lab) {
    for resource in list(lab, MACHINE_AUTOSCALERS, "").await {
        let autoscaler = MachineAutoscaler::from_value(&resource).unwrap();
        let mut set = get(lab, SETS, &autoscaler.spec.scale_target_ref.name).await;
        autoscaler.apply_to(&mut set).unwrap();
        patch(lab, SETS, name(&set), json!({ "metadata": { "annotations": set["metadata"]["annotations"] } })).await;
    }
}
