//! The resident memory of `bellows proportional` on a real control plane, and how soon it follows a new node.
//!
//! `cargo bench --bench proportional`, with `-- NODES` for another size than 1,000.

#[path = "../tests/lab/harness/mod.rs"]
mod harness;
#[path = "../tests/lab/proportional/process.rs"]
mod process;

use std::process::Command;
use std::time::{Duration, Instant};

use futures::StreamExt;
use harness::*;
use process::*;

const TARGET_MIB: f64 = 20.0;
const TARGET_NODES: usize = 1000;
const NODES_A_REPLICA: usize = 100;

/// The test kit's node, with what a kubelet and OpenShift's operators add over time.
fn in_service(mut node: Value) -> Value {
    let name = name(&node).to_owned();
    node["metadata"] = json!({ "name": name, "labels": node["metadata"]["labels"] });
    for at in 0..24 {
        node["metadata"]["annotations"][format!("operator-{at}.example/state")] = name.repeat(12).into();
    }
    for condition in node["status"]["conditions"].as_array_mut().unwrap() {
        let beat = json!({ "lastProbeTime": null, "lastHeartbeatTime": condition["lastTransitionTime"] });
        *condition = condition.take().patched(beat);
    }
    let image = |at: usize| json!({ "names": [format!("quay.example/release/payload@sha256:{at:064x}"), format!("quay.example/release/payload:{at}")], "sizeBytes": 500_000_000 });
    node["status"]["images"] = (0..50).map(image).collect();
    node
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let count = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(TARGET_NODES);
    let mut cluster = under_the_original_role().await;
    let nodes: Vec<_> =
        bellows_testkit::dump::objects(count + 1, (count + 1) * 5, 0).take(count + 1).map(in_service).collect();
    let (extra, nodes) = nodes.split_last().unwrap();
    futures::stream::iter(nodes)
        .for_each_concurrent(8, async |node| drop(cluster.apply(node.clone()).await.unwrap()))
        .await;
    cluster.add([deployment("dns", 0, "1m")]).await;
    println!("{count} nodes of {:.1} KiB", get(&cluster, NODES, "node-0").await.to_string().len() as f64 / 1024.0);

    let params = format!(r#"--default-params={{"linear":{{"nodesPerReplica":{NODES_A_REPLICA}}}}}"#);
    let words = ["/cluster-proportional-autoscaler", "--configmap=dns", "--target=deployment/dns", &params, "--v=2"];
    // Most of the memory is pages of the program, and the kernel maps more of them from a file that was just linked.
    // So it is measured both as the Containerfile installs it and as Cargo leaves it.
    let installed = cluster.dir().join("bellows");
    assert!(Command::new("install").args(["--strip", BELLOWS]).arg(&installed).status().unwrap().success());
    let started = Instant::now();
    let original = start_program(&cluster, &installed, cluster.autoscaler_kubeconfig(), &words).await;
    await_replicas(&cluster, DEPLOYMENTS, "dns", count.div_ceil(NODES_A_REPLICA)).await;
    println!("From the start to the first write: {:.1} s", started.elapsed().as_secs_f64());
    let scalers = [
        ("The image's, under the original's role", original),
        (
            "The image's, with every watch",
            start_program(&cluster, &installed, cluster.admin_kubeconfig(), &words).await,
        ),
        ("Cargo's, under the original's role", start(&cluster, cluster.autoscaler_kubeconfig(), &words).await),
    ];

    // Every node changes, and then a restart of the API server makes each list again.
    let change = async |node| annotate(&cluster, NODES, name(node), "changed", Some("yes")).await;
    futures::stream::iter(nodes).for_each_concurrent(8, change).await;
    cluster.lab.restart_api_server().await.unwrap();
    for (_, scaler) in &scalers {
        eventually("a second list", true, async || scaler.child.log().matches("Listed Node").count() > 1).await;
        eventually("the watch", 1.0, async || scaler.metric("bellows_proportional_watching{watch=\"nodes\"}").await)
            .await;
    }
    tokio::time::sleep(Duration::from_secs(30)).await;
    cluster.add([extra.clone()]).await;
    let joined = Instant::now();
    await_replicas(&cluster, DEPLOYMENTS, "dns", (count + 1).div_ceil(NODES_A_REPLICA)).await;
    println!("From a new node to the write, looking every 150 ms: {} ms", joined.elapsed().as_millis());

    println!("{:<38}  Peak      Heap and stacks", "Program");
    for (role, scaler) in &scalers {
        assert_eq!(scaler.metric("bellows_proportional_nodes{state=\"schedulable\"}").await, (count + 1) as f64);
        let [peak, own] = ["VmHWM:", "RssAnon:"].map(|field| mebibytes(scaler.child.id(), field));
        println!("{role:<38}  {peak:4.1} MiB  {own:4.1} MiB");
    }
    if cfg!(debug_assertions) || count != TARGET_NODES {
        return println!("The target of {TARGET_MIB} MiB is judged for an optimized program at {TARGET_NODES} nodes.");
    }
    let is_met = scalers[..2].iter().all(|(_, scaler)| mebibytes(scaler.child.id(), "VmHWM:") <= TARGET_MIB);
    assert!(is_met, "the target for the image's program is a peak of at most {TARGET_MIB} MiB");
}
