//! A CI system's rush on a real control plane, at default settings: how long pods wait, which machines go unused, and
//! what the autoscaler writes and computes meanwhile.
//!
//! `cargo bench --bench rush -- --help` lists the options. Needs Linux.

#[path = "../../tests/lab/harness/mod.rs"]
mod harness;
mod history;
mod ordering;
mod play;
mod waiting;

use std::collections::BTreeMap;
use std::process::{Command, ExitCode};
use std::time::Duration;

use bellows_testkit::rush;
use clap::Parser;
use harness::*;
use history::History;

const MOST_UNUSED_PERCENT: f64 = 5.0;
const SLOWEST_ORDER: Duration = Duration::from_secs(2);
/// A host that takes longer to create the pods has played a gentler rush than the stated one.
const LONGEST_ARRIVAL: Duration = Duration::from_secs(75);

#[derive(Parser)]
struct Arguments {
    /// Decides the pods and each machine's boot time.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// In place of the rush, measure the CPU time while 3,000 pods wait for 1,000 machines that never finish booting.
    #[arg(long)]
    waiting: bool,
    /// Another build of bellows to measure.
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_bellows"))]
    program: String,
    /// Passed by cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

/// A lab with these groups and their nodes, and an autoscaler that leads and has listed them.
async fn start(program: &str, groups: Vec<Value>) -> (TestCluster, Child) {
    // A lab keeps an audit log only when it stands in for a release.
    let cluster = TestCluster::start(Options { release: Some(Release::MAIN), ..quick() }).await;
    cluster.add(groups).await;
    cluster.await_nodes(cluster.sizes().await.iter().sum()).await;
    for set in names(&cluster, SETS, "").await {
        // Each new Machine of the rush gets a boot time of its own.
        annotate(&cluster, SETS, &set, BOOT_TIME, Some("10h")).await;
    }
    let mut command = Command::new(program);
    command.args(["run", "--cloud-provider=openshift", "--address=127.0.0.1:0", "--v=1", "--namespace", NAMESPACE]);
    // OpenShift's. On two cores the API server can stall for longer than the default deadline.
    command.args(["--leader-elect-lease-duration=137s", "--leader-elect-renew-deadline=107s"]);
    let autoscaler = Child::spawn(&cluster, command.arg("--kubeconfig").arg(cluster.autoscaler_kubeconfig()));
    autoscaler.await_log("No unschedulable pods").await;
    (cluster, autoscaler)
}

/// The host's load over the last minute, the lab's own included.
fn host_load() -> f64 {
    std::fs::read_to_string("/proc/loadavg").unwrap().split(' ').next().unwrap().parse().unwrap()
}

/// Prints the spread of the times, and returns their 95th percentile.
fn print_times(what: &str, mut times: Vec<Duration>) -> Duration {
    times.sort();
    let [median, high, most] = [50, 95, 100].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
    println!("{what}, of {} pods: median {median:.2?}, 95% {high:.2?}, longest {most:.2?}", times.len());
    high
}

/// Returns the percentage of the new nodes that never ran a pod.
fn print_machines(history: &History) -> f64 {
    let bought = history.machines.values().filter(|machine| !machine.created.is_zero());
    let (joined, cancelled): (Vec<_>, Vec<_>) = bought.partition(|machine| machine.node.is_some());
    let is_used = |node: &str| history.pods.iter().flat_map(|pod| &pod.bound).any(|(_, used)| used == node);
    let unused = joined.iter().flat_map(|machine| &machine.node).filter(|(_, node)| !is_used(node)).count();
    let (ordered, percent) = (joined.len() + cancelled.len(), |part, all| 100.0 * part as f64 / all as f64);
    let booted: Duration = cancelled.iter().filter_map(|machine| Some(machine.deleted? - machine.created)).sum();
    let minutes = booted.as_secs_f64() / 60.0;
    println!("Machines: {ordered} ordered, {} cancelled after {minutes:.0} minutes of booting in all", cancelled.len());
    println!("Nodes: {} joined, {unused} never used ({:.1}%)", joined.len(), percent(unused, joined.len()));
    println!("Cancelled or never used: {:.1}% of those ordered", percent(unused + cancelled.len(), ordered));
    percent(unused, joined.len())
}

fn print_writes(audit_events: &[Value]) {
    let mut counts = BTreeMap::<&str, usize>::new();
    for event in audit_events.iter().filter(|event| !["get", "list", "watch"].contains(&text(&event["verb"]))) {
        *counts.entry(text(&event["objectRef"]["resource"])).or_default() += 1;
    }
    println!("API writes: {}, {counts:?}", counts.values().sum::<usize>());
}

async fn measure_rush(program: &str, seed: u64) -> bool {
    let (cluster, mut autoscaler) = start(program, rush::groups()).await;
    let requests = || cluster.audit_events("cluster-autoscaler").unwrap();
    let (earlier_requests, earlier_cpu) = (requests().len(), autoscaler.cpu_time());
    let history = play::play(&cluster, seed).await;
    let cpu = autoscaler.cpu_time() - earlier_cpu;
    assert!(autoscaler.is_running());

    let created = history.pods.iter().filter_map(|pod| pod.created).max().unwrap();
    println!("The last pod was created after {created:.0?}, and the rush was over after {:.0?}", history.length);
    let waits = history.pods.iter().filter_map(|pod| Some(pod.bound.as_ref()?.0 - pod.created?));
    print_times("From creation to a node", waits.collect());
    let order = print_times("From unschedulable to the order", ordering::delays(&history));
    let unused = print_machines(&history);
    println!("Pods evicted: {}", history.pods.iter().filter(|pod| pod.was_deleted).count());
    print_writes(&requests()[earlier_requests..]);
    let (share, peak) = (100.0 * cpu.div_duration_f64(history.length), mebibytes(autoscaler.id(), "VmHWM:"));
    println!("CPU: {cpu:.1?}, {share:.1}% of a core; {peak:.0} MiB at the peak; host load {:.1?}", history.host_loads);
    assert!(created <= LONGEST_ARRIVAL, "the host is too busy to create the pods on time");
    unused <= MOST_UNUSED_PERCENT && order <= SLOWEST_ORDER
}

#[tokio::main]
async fn main() -> ExitCode {
    let Arguments { seed, waiting, program, .. } = Arguments::parse();
    let is_met = if waiting { waiting::measure(&program).await } else { measure_rush(&program, seed).await };
    println!("The targets are {}", if is_met { "met" } else { "MISSED" });
    ExitCode::from(u8::from(!is_met))
}
