//! The simulator is kept honest: an example's steps, taken in the lab, end with the group sizes that it predicts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bellows_ingest::settings::resources::{ClusterAutoscaler, Installation};
use bellows_platform::keys::GPU_DELAY;
use bellows_simulator::Scenario;
use bellows_simulator::scenario::{Change, Fault};
use kube::api::{Patch, PatchParams};
use kube::core::Request;

use crate::harness::*;
use crate::playground::annotate_groups;

const SHORT_TIMERS: &str = "--leader-elect=false --scan-interval=400ms --initial-node-group-backoff-duration=5s \
    --max-node-group-backoff-duration=5s";

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")
}

#[test]
fn every_example_of_a_few_hours_is_played_in_the_lab() {
    let tests = [include_str!("examples.rs"), include_str!("playground.rs")].concat();
    for folder in examples().read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let is_long = Scenario::read(&folder).unwrap().duration() >= Duration::from_hours(24);
        assert!(is_long || tests.contains(&format!("play({:?}", folder.file_name().unwrap())), "{folder:?}");
    }
}

#[tokio::test]
async fn gpus_from_zero() {
    play("gpus-from-zero", true).await;
}

#[tokio::test]
async fn idle_node() {
    play("idle-node", true).await;
}

#[tokio::test]
async fn spot_fallback() {
    play("spot-fallback", true).await;
}

/// One pod fills a node with or without the DaemonSets, whose 800 pods would take most of the time.
#[tokio::test]
async fn zone_balancing() {
    play("zone-balancing", false).await;
}

async fn play(example: &str, daemon_sets: bool) {
    let scenario = Scenario::read(&examples().join(example)).unwrap();
    let predicted = scenario.play(Default::default()).unwrap().steps;
    assert_eq!(predicted.len(), scenario.steps().len());

    let cluster = TestCluster::start(Options { daemon_sets, boot_time: Duration::from_secs(1), ..stock() }).await;
    let shorten_gpu_delay = |object: &Value| match annotation(object, GPU_DELAY) {
        Some(_) => annotated(object.clone(), GPU_DELAY, "3s"),
        None => object.clone(),
    };
    let (workloads, rest): (Vec<_>, Vec<_>) =
        scenario.manifests().map(shorten_gpu_delay).partition(|o| o["kind"] == "Deployment");
    // In a simulation, too, the first nodes have joined before the first pods come.
    cluster.add(rest).await;
    cluster.await_nodes(cluster.sizes().await.iter().sum()).await;
    annotate_groups(&cluster).await;
    cluster.add(workloads).await;
    eventually("pending pods at the start", Some(0), async || pending(&cluster).await).await;

    let resource = scenario.manifests().find(|object| object["kind"] == "ClusterAutoscaler").unwrap();
    let arguments = ClusterAutoscaler::from_value(resource).unwrap().arguments(&Installation::on("AWS"));
    let flags = arguments
        .iter()
        .map(String::as_str)
        .chain([QUICK_SCALE_DOWN, SHORT_TIMERS].into_iter().flat_map(str::split_whitespace));
    let mut running = None;
    for (step, predicted) in scenario.steps().iter().zip(predicted) {
        for change in &step.changes {
            make(&cluster, change).await;
        }
        // Its short timers would take a node away before the first step's pods exist.
        if running.is_none() {
            eventually("the first step's pods", true, async || pending(&cluster).await.is_some()).await;
            running = Some(Autoscaler::start_with(&cluster, cluster.autoscaler_kubeconfig(), flags.clone()).await);
        }
        let expected = Some((predicted.groups, predicted.pending as usize));
        eventually(&step.name, expected.clone(), async || outcome(&cluster).await).await;
        running.as_ref().unwrap().settle().await;
        // The simulated steps lie further apart than a backoff lasts.
        eventually("a backoff", false, async || cluster.status().await.to_string().contains("\"Backoff\"")).await;
        assert_eq!(outcome(&cluster).await, expected, "{} did not last", step.name);
    }
    assert_eq!(cluster.removal_marks().await, [""; 0]);
}

async fn make(lab: &Lab, change: &Change) {
    let bare = |name: &str| name.trim_start_matches("deployment/").to_owned();
    match change {
        Change::Scale(workload, replicas) => scale(lab, DEPLOYMENTS, &bare(workload), *replicas as usize).await,
        Change::Patch(workload, patch) => {
            let request =
                Request::new(DEPLOYMENTS).patch(&bare(workload), &PatchParams::default(), &Patch::Strategic(patch));
            lab.client().request_text(request.unwrap()).await.unwrap();
        }
        Change::Fail(group, Fault::OutOfStock) => annotate(lab, SETS, group, FAILURE, Some("out-of-stock")).await,
        Change::Fail(group, Fault::None) => annotate(lab, SETS, group, FAILURE, None).await,
        other => panic!("teach this test to make the change {other:?}"),
    }
}

/// The unschedulable pods, or `None` while pods are coming or going.
async fn pending(cluster: &TestCluster) -> Option<usize> {
    let wanted = cluster.sizes_at(DEPLOYMENTS).await.iter().sum::<usize>();
    let (running, unschedulable) = cluster.pods_at(PODS).await;
    (running + unschedulable == wanted && names(cluster, PODS, "").await.len() == wanted).then_some(unschedulable)
}

/// The size of each group and the pending pods, or `None` while machines are coming or going.
async fn outcome(cluster: &TestCluster) -> Option<(BTreeMap<String, u32>, usize)> {
    let size = |set: &Value| (name(set).to_owned(), set["spec"]["replicas"].as_u64().unwrap() as u32);
    let sizes: BTreeMap<_, _> = list(cluster, SETS, "").await.iter().map(size).collect();
    let nodes = sizes.values().sum::<u32>() as usize;
    let is_still =
        names(cluster, MACHINES, "").await.len() == nodes && readiness(cluster, "").await == vec!["True"; nodes];
    is_still.then_some((sizes, pending(cluster).await?))
}
