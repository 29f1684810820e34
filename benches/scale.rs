//! The start, memory and CPU of the autoscaler and of `top`, on a real control plane with 1,000 nodes and 33,000 pods.
//!
//! `cargo bench --bench scale -- --help` lists the options. Needs Linux and about 16 GiB.

#[path = "../tests/lab/harness/mod.rs"]
mod harness;

use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use bellows_core::memory::journal::Entry;
use bellows_ingest::history::{self, Archive};
use bellows_simulator::Scenario;
use clap::Parser;
use futures::{AsyncReadExt, StreamExt};
use harness::*;
use tokio::time::sleep;

const GROUP_SIZE: usize = 50;
/// A node offers 3500m, so these leave no room for a pending pod, of which seven fill a new node.
const RUNNING: (usize, &str) = (30, "110m");
const PENDING: (usize, &str) = (3, "500m");
const PENDING_PER_NEW_NODE: usize = 7;
const REPLICA_SETS: &str = "/apis/apps/v1/namespaces/default/replicasets";
/// Long enough for the events about the pending pods to be written.
const SETTLE_TIME: Duration = Duration::from_secs(70);
const IDLE: Duration = Duration::from_secs(60);
/// A shared host's speed varies, so each start is compared with listings made just before it.
const STARTS: usize = 5;

#[derive(Parser)]
struct Arguments {
    /// Groups of 50 nodes.
    #[arg(long, default_value_t = 20)]
    groups: usize,
    /// A stock cluster-autoscaler to run after ours, on the same cluster.
    #[arg(long, value_name = "PATH")]
    stock: Option<String>,
    /// Passed by cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy)]
struct Start {
    listing: Duration,
    resize: Duration,
}

impl Start {
    fn ratio(self) -> f64 {
        self.resize.div_duration_f64(self.listing)
    }
}

struct Figures {
    /// The one with the median ratio.
    start: Start,
    idle_percent: f64,
    peak_mib: f64,
}

/// Its pods are about 5 KiB each, most of it in fields that an autoscaler has no use for.
fn replica_set(name: &str, replicas: usize, cpu: &str, node: Option<&str>) -> Value {
    let mut set = deployment(name, replicas, cpu);
    set["kind"] = "ReplicaSet".into();
    let spec = &mut set["spec"]["template"]["spec"];
    spec["nodeName"] = node.into();
    spec["containers"][0]["env"] =
        (0..14).map(|index| json!({ "name": format!("SETTING_{index}"), "value": "v".repeat(60) })).collect();
    set
}

async fn populate(groups: usize) -> TestCluster {
    let cluster = TestCluster::start(stock()).await;
    let set_names: Vec<_> = (0..groups).map(|index| format!("g{index}")).collect();
    cluster.add(set_names.iter().map(|name| group(name, (GROUP_SIZE as u32, 1000), GROUP_SIZE))).await;
    let (nodes, pause) = (groups * GROUP_SIZE, Duration::from_secs(10));
    until(pause, async || readiness(&cluster, "").await == vec!["True"; nodes]).await;
    cluster.await_nodes(nodes).await;
    for name in &set_names {
        annotate(&cluster, SETS, name, BOOT_TIME, Some("10h")).await;
    }
    eprintln!("{nodes} nodes are ready");

    let node_names = names(&cluster, NODES, "").await;
    let sets = node_names
        .iter()
        .zip(0..)
        .map(|(node, index)| replica_set(&format!("app-{index}"), RUNNING.0, RUNNING.1, Some(node)));
    futures::stream::iter(sets).for_each_concurrent(8, |set| cluster.add([set])).await;
    let ready = |set: &Value| set["status"]["readyReplicas"] == RUNNING.0;
    until(pause, async || list(&cluster, REPLICA_SETS, "").await.iter().all(ready)).await;
    eprintln!("{} pods run", nodes * RUNNING.0);

    let waiting = |name: &String| replica_set(&format!("new-{name}"), GROUP_SIZE * PENDING.0, PENDING.1, None);
    cluster.add(set_names.iter().map(waiting)).await;
    let is_unschedulable = |pod: &&Value| condition(pod, "PodScheduled")["reason"] == "Unschedulable";
    let apps = format!("app in (new-{})", set_names.join(",new-"));
    until(pause, async || {
        list(&cluster, PODS, &apps).await.iter().filter(is_unschedulable).count() == nodes * PENDING.0
    })
    .await;
    eprintln!("{} pods are pending", nodes * PENDING.0);
    cluster
}

/// Stores a history at its limit of size: a simulated day's entries, over and over.
async fn fill_history(cluster: &TestCluster) {
    let scenario =
        Scenario::read(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/daily-cycle")).unwrap();
    let (mut day, mut archive, now) = (Vec::new(), Archive::default(), bellows_client::Clock::system().now());
    let shown = scenario.show(scenario.duration(), &mut |frame| {
        day.extend(frame.memory.journal.entries().cloned());
        None
    });
    shown.unwrap();
    let (first, mut count) = (now - Duration::from_hours(7 * 24), 0);
    while archive.oldest().is_none_or(|oldest| oldest == first) {
        let entries = day.iter().cycle().zip(count..count + 1000);
        archive.append(entries.map(|(entry, at)| Entry { at: first + Duration::from_secs(at), ..entry.clone() }), now);
        count += 1000;
    }
    eprintln!("The history has {} entries in {} KiB", archive.entries().0.len(), archive.bytes() >> 10);
    let map = config_map("cluster-autoscaler-status", "status", "");
    cluster.add([map.patched(json!({ "binaryData": { history::KEY: archive.to_base64() } }))]).await;
}

/// Fetches the same objects, all kinds at once, and throws the bytes away. Returns the time and the bytes of pods.
async fn bare_listing(cluster: &TestCluster) -> (Duration, u64) {
    let drain = async |url: &str| {
        let request = kube::core::Request::new(url).list(&Default::default()).unwrap();
        let (reply, mut buffer) = (cluster.client().request_stream(request).await.unwrap(), vec![0; 1 << 16]);
        let (mut reply, mut bytes) = (std::pin::pin!(reply), 0);
        while let read @ 1.. = reply.read(&mut buffer).await.unwrap() {
            bytes += read as u64;
        }
        bytes
    };
    let start = Instant::now();
    let bytes = futures::future::join_all(["/api/v1/pods", NODES, MACHINES, SETS, REPLICA_SETS].map(drain)).await;
    (start.elapsed(), bytes[0])
}

/// Undoes an earlier start's scale-up. None of its machines has booted.
async fn undo_scale_up(cluster: &TestCluster, nodes: usize) {
    let node_names = names(cluster, NODES, "").await;
    for name in names(cluster, SETS, "").await {
        scale(cluster, SETS, &name, GROUP_SIZE).await;
    }
    until(Duration::from_secs(2), async || names(cluster, MACHINES, "").await.len() == nodes).await;
    sleep(Duration::from_secs(20)).await;
    assert!(names(cluster, NODES, "").await == node_names, "a node was deleted in place of a booting machine");
}

/// The median of three.
async fn usual_listing(cluster: &TestCluster) -> (Duration, u64) {
    let mut listings = [bare_listing(cluster).await, bare_listing(cluster).await, bare_listing(cluster).await];
    listings.sort();
    listings[1]
}

async fn time_start(cluster: &TestCluster, command: &mut Command, nodes: usize, target_size: usize) -> (Start, Child) {
    undo_scale_up(cluster, nodes).await;
    let (listing, bytes) = usual_listing(cluster).await;

    let (began, autoscaler) = (Instant::now(), Child::spawn(cluster, command));
    until(Duration::from_millis(100), async || cluster.sizes().await.iter().sum::<usize>() >= target_size).await;
    let (resize, pod_bytes) = (began.elapsed(), bytes as usize / (nodes * (RUNNING.0 + PENDING.0)));
    eprintln!("Resized after {resize:.1?}; a bare listing took {listing:.1?}, at {pod_bytes} bytes a pod");
    (Start { listing, resize }, autoscaler)
}

async fn measure(cluster: &mut TestCluster, command: &mut Command, nodes: usize) -> Figures {
    command.args(["--cloud-provider=openshift", "--leader-elect=false", "--address=127.0.0.1:0", "--v=2"]);
    command.args(["--namespace", NAMESPACE, "--kubeconfig"]).arg(cluster.autoscaler_kubeconfig());
    let target_size = nodes + (nodes * PENDING.0).div_ceil(PENDING_PER_NEW_NODE);
    let mut starts = Vec::new();
    let autoscaler = loop {
        let (start, autoscaler) = time_start(cluster, command, nodes, target_size).await;
        starts.push(start);
        if starts.len() == STARTS {
            break autoscaler;
        }
    };
    starts.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));

    sleep(SETTLE_TIME).await;
    let busy = autoscaler.cpu_time();
    sleep(IDLE).await;
    let idle_percent = 100.0 * (autoscaler.cpu_time() - busy).div_duration_f64(IDLE);

    // A new API server has no history, so every watch has to begin with a list again.
    cluster.lab.restart_api_server().await.unwrap();
    sleep(SETTLE_TIME).await;
    eprintln!(
        "Pods were listed {} times",
        autoscaler.log().lines().filter(|line| line.contains("Listed Pod:")).count()
    );
    assert_eq!(cluster.sizes().await.iter().sum::<usize>(), target_size, "the scale-up was repeated");
    Figures { start: starts[STARTS / 2], idle_percent, peak_mib: mebibytes(autoscaler.id(), "VmHWM:") }
}

/// Whether `top` meets its targets, while a pod comes or goes five times a second.
async fn measure_top(cluster: &TestCluster) -> bool {
    let mut ratios = Vec::new();
    let screen = loop {
        let ((listing, _), began) = (usual_listing(cluster).await, Instant::now());
        let screen = Screen::start(&format!("top --kubeconfig {}", cluster.admin_kubeconfig().display()), &[]);
        screen.shows(&["NODE", "% "]).await;
        eprintln!("top drew after {:.1?}; a bare listing took {listing:.1?}", began.elapsed());
        ratios.push(began.elapsed().div_duration_f64(listing));
        if ratios.len() == STARTS {
            break screen;
        }
    };
    ratios.sort_by(f64::total_cmp);
    let (began, busy) = (Instant::now(), cpu_time(screen.id()));
    for turn in (0..).take_while(|_| began.elapsed() < IDLE) {
        scale(cluster, REPLICA_SETS, &format!("app-{}", turn / 2 % GROUP_SIZE), RUNNING.0 - 1 + turn % 2).await;
        sleep(Duration::from_millis(200)).await;
    }
    let percent = 100.0 * (cpu_time(screen.id()) - busy).div_duration_f64(began.elapsed());
    let (ratio, peak) = (ratios[STARTS / 2], mebibytes(screen.id(), "VmHWM:"));
    println!(
        "top: the first frame after {ratio:.2} times a bare listing, then {percent:.2}% of a core and {peak:.1} MiB"
    );
    ratio <= 1.5 && percent < 2.0 && peak < 100.0
}

fn print(name: &str, Figures { start, idle_percent, peak_mib }: &Figures) {
    let (Start { listing, resize }, ratio) = (start, start.ratio());
    println!("{name}: the whole resize {resize:.1?} after the start, {ratio:.2} times a bare listing ({listing:.1?})");
    println!("{name}: {peak_mib:.1} MiB at the peak, {idle_percent:.2}% of a core while nothing changes");
}

#[tokio::main]
async fn main() -> ExitCode {
    let Arguments { groups, stock, .. } = Arguments::parse();
    let (mut cluster, nodes) = (populate(groups).await, groups * GROUP_SIZE);
    fill_history(&cluster).await;
    let ours = measure(&mut cluster, Command::new(env!("CARGO_BIN_EXE_bellows")).arg("run"), nodes).await;
    print("bellows", &ours);
    let is_top_met = measure_top(&cluster).await;
    println!("The targets of 1.5 times, 2% and 100 MiB are {}", if is_top_met { "met" } else { "MISSED" });
    if let Some(path) = stock {
        print("stock", &measure(&mut cluster, &mut Command::new(path), nodes).await);
    } else {
        println!("stock, as stated for 1,000 nodes: 42 to 184 s, 880 to 1,120 MiB, 6 to 23% of a core");
    }
    let is_met = ours.start.ratio() <= 1.5 && ours.peak_mib <= 64.0 && ours.idle_percent < 0.5;
    println!("The targets of 1.5 times, 64 MiB and 0.5% are {}", if is_met { "met" } else { "MISSED" });
    ExitCode::from(u8::from(!(is_met && is_top_met)))
}
