//! The time from a pod turning unschedulable to the resize, at default settings, on a real control plane.
//!
//! Both instants are taken from watches, so each includes one delivery. `cargo bench --bench reaction`.

#[path = "../tests/lab/harness/mod.rs"]
mod harness;

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use harness::*;
use kube::api::{WatchEvent, WatchParams};

const ROUNDS: usize = 21;
const TARGET: Duration = Duration::from_millis(300);
/// The stock autoscaler's `--scan-interval`, which is about its own reaction time.
const STOCK: Duration = Duration::from_secs(10);

/// Opens a watch, and returns the wait for the first object that `is_it`.
async fn first(lab: &Lab, url: &str, is_it: impl Fn(&Value) -> bool) -> impl Future<Output = Instant> {
    let objects = kube::core::Request::new(url);
    let listed: Value = lab.client().request(objects.list(&Default::default()).unwrap()).await.unwrap();
    let request = objects.watch(&WatchParams::default(), text(&listed["metadata"]["resourceVersion"])).unwrap();
    let events = lab.client().request_events::<Value>(request).await.unwrap();
    async move {
        let mut events = pin!(events);
        loop {
            if let WatchEvent::Added(object) | WatchEvent::Modified(object) = events.next().await.unwrap().unwrap()
                && is_it(&object)
            {
                return Instant::now();
            }
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let cluster = TestCluster::with([group("g", (0, 100), 0)]).await;
    let autoscaler = Autoscaler::start_with(&cluster, cluster.autoscaler_kubeconfig(), []).await;
    eventually("the first pass", 1.0, async || autoscaler.metric("cluster_autoscaler_cluster_safe").await).await;

    let mut reactions = Vec::new();
    for round in 1..=ROUNDS {
        let pod_name = format!("pod-{round}");
        let is_unschedulable =
            |pod: &Value| name(pod) == pod_name && condition(pod, "PodScheduled")["reason"] == "Unschedulable";
        let unschedulable = first(&cluster, PODS, is_unschedulable).await;
        let resized = first(&cluster, SETS, |set| set["spec"]["replicas"] == round).await;
        let mut pod = pod(&pod_name, json!({}));
        pod["spec"] = pod_spec("3");
        let (unschedulable, resized, ()) = tokio::join!(unschedulable, resized, cluster.add([pod]));
        reactions.push(resized - unschedulable);
        cluster.await_pods(round, 0).await;
    }
    reactions.sort();
    let (median, slowest) = (reactions[ROUNDS / 2], reactions[ROUNDS - 1]);
    println!("From unschedulable to the resize, over {ROUNDS} pods: median {median:.0?}, slowest {slowest:.0?}");
    println!("That is {:.0} times as fast as the stock autoscaler's stated {STOCK:?}", STOCK.div_duration_f64(median));
    assert!(median < TARGET, "the target is a median under {TARGET:?}");
}
