//! The operator's resident memory on a real control plane, once it has reconciled and served its webhooks.
//!
//! `cargo bench --bench operator`.

#[path = "../tests/lab/harness/mod.rs"]
mod harness;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/operator/operator_cluster.rs"]
mod operator_cluster;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/operator/terminal.rs"]
mod terminal;

use harness::*;
use operator_cluster::*;

const TARGET_MIB: f64 = 20.0;
const STOCK_MIB: f64 = 66.0;
/// Numbers of node groups: the playground's, and more than a large cluster has.
const GROUPS: [usize; 2] = [3, 200];
const EDITS: i32 = 5;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut cluster = OperatorCluster::start(operated(&[])).await;
    let operator = cluster.inner.lab.operator().unwrap().id();
    cluster.add([master(), cluster_autoscaler(json!({}))]).await;
    cluster.await_reason(CLUSTER_AUTOSCALERS, "default", "Ready", "Healthy").await;

    println!("Groups  Resident  Peak      Heap and stacks  Peak against the stock operator's stated {STOCK_MIB} MiB");
    for count in GROUPS {
        let names: Vec<String> = (0..count).map(|number| format!("group-{number}")).collect();
        cluster.add(names.iter().map(|name| fixed(name, 0))).await;
        for max in 1..=EDITS {
            cluster.add(names.iter().map(|name| machine_autoscaler(name, name, (0, max)))).await;
            for name in &names {
                cluster.await_bounds(name, &format!("0..{max}")).await;
            }
        }
        let [resident, peak, own] = ["VmRSS:", "VmHWM:", "RssAnon:"].map(|field| mebibytes(operator, field));
        println!("{count:<6}  {resident:4.1} MiB  {peak:4.1} MiB  {own:4.1} MiB         {:.2}", peak / STOCK_MIB);
    }
    if cfg!(debug_assertions) {
        return println!("The target of {TARGET_MIB} MiB is not judged, since an unoptimized program is far larger.");
    }
    assert!(mebibytes(operator, "VmHWM:") < TARGET_MIB, "the target is a peak under {TARGET_MIB} MiB");
}
