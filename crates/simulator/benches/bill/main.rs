//! The bill for two days, as a multiple of the cheapest fractions of nodes that hold each moment's requests.
//!
//! `cargo bench -p bellows-simulator --bench bill -- [WORKLOAD...] [SETTINGS...] [FIRST_SEED [SEEDS]]`

mod workloads;

use std::collections::BTreeMap;

use bellows_core::Action;
use bellows_core::model::{MIB, Role, keys};
use bellows_simulator::{Options, Pass, Scenario};
use bellows_testkit::day::cluster;
use bellows_testkit::machine_types::{MachineType, Prices, Size, cheapest_fractions};
use serde_json::{Value, json};
use workloads::{NAMES, TRACE, Workload};

const HOURS: f64 = 48.0;
const SOURCE: &str = "m6i-xlarge-a";
const SETTINGS: [&str; 5] = ["default", "least-waste", "random", "steering", "consolidation"];
/// The planner's constants were tuned on the seeds below 100.
const FIRST_SEED: u64 = 101;
const SEEDS: u64 = 8;
const COLUMNS: [&str; 6] = ["cost", "evictions", "wait p95", "mean nodes", "pod patches", "zone gap"];

/// A value for each of the columns.
fn play(workload: &Workload, settings: &str, seed: u64) -> [f64; COLUMNS.len()] {
    let (types, folder) = (MachineType::all(Prices::List), tempfile::tempdir().unwrap());
    let (flags, mut rules) = match settings {
        "default" => (None, json!({})),
        "steering" | "consolidation" => (None, json!({ settings: { "enabled": true } })),
        expander => (Some(format!("--expander={expander}")), json!({})),
    };
    // OpenShift's operator always turns the stock soft taint off.
    let flags = Value::from_iter(flags.into_iter().chain(["--max-bulk-soft-taint-count=0".into()]));
    if workload.derives {
        let allowed = Value::from_iter(types.iter().map(|listed| &*listed.name));
        rules["derivedGroups"] = json!([{ "like": SOURCE, "instanceTypes": allowed }]);
    }
    let mut manifests = cluster(&types, workload.zones, rules);
    manifests
        .retain(|object| !workload.derives || object["kind"] != "MachineSet" || object["metadata"]["name"] == SOURCE);
    manifests.extend(workload.manifests.clone());
    let scenario = json!({
        "version": 1, "start": ["cluster.json"], "flags": flags, "load": workload.load, "seed": seed,
        "duration": format!("{HOURS}h"),
    });
    let write = |name: &str, text: String| std::fs::write(folder.path().join(name), text).unwrap();
    write("cluster.json", Value::from(manifests).to_string());
    write("scenario.yaml", scenario.to_string());
    write(TRACE, workload.trace.clone());

    // The bound and the gap between zones hold from one pass to the next, and each change of a pod brings a pass.
    let (mut sums, mut last, mut patches) = ([0.0; 2], (0.0, [0.0; 2]), 0);
    let mut advance = |hours: f64, values: [f64; 2]| {
        sums = [0, 1].map(|at| sums[at] + last.1[at] * (hours - last.0));
        last = (hours, values);
    };
    let mut watch = |Pass { snapshot, plan, elapsed, .. }: Pass<'_>| {
        let mut requested = Size::default();
        for pod in snapshot.pods().filter(|pod| pod.attributes.role == Role::Workload && pod.deletion.is_none()) {
            requested.milli_cpu += pod.shape.requests.milli_cpu;
            requested.mebibytes += pod.shape.requests.memory / MIB;
        }
        let mut cores: BTreeMap<_, _> = workload.zones.iter().map(|zone| (format!("us-east-1{zone}"), 0)).collect();
        for node in snapshot.nodes() {
            *cores.get_mut(&**node.label(keys::ZONE).unwrap()).unwrap() += node.capacity.cores();
        }
        let gap = cores.values().max().unwrap() - cores.values().min().unwrap();
        advance(elapsed.as_secs_f64() / 3600.0, [cheapest_fractions(&types, requested), gap as f64]);
        patches += plan.actions.iter().filter(|action| matches!(action, Action::SetDeletionCost { .. })).count();
    };
    let run = Scenario::read(folder.path()).unwrap().play(Options { moments: false, watch: Some(&mut watch) }).unwrap();
    advance(HOURS, [0.0; 2]);
    let ([bound, gap], summary) = (sums, run.summary);
    [
        summary.cost / bound,
        summary.evictions as f64,
        summary.wait.p95,
        summary.node_hours / HOURS,
        patches as f64,
        gap / HOURS,
    ]
}

/// Those of `all` that the arguments name, or all if they name none.
fn chosen(all: &[&'static str]) -> Vec<&'static str> {
    let named: Vec<_> = all.iter().copied().filter(|name| std::env::args().any(|given| given == *name)).collect();
    if named.is_empty() { all.to_vec() } else { named }
}

fn main() {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse().ok());
    let (first, count) = (numbers.next().unwrap_or(FIRST_SEED), numbers.next().unwrap_or(SEEDS));
    println!("{:<10} {:<14}{}", "workload", "settings", COLUMNS.map(|title| format!("{title:>12}")).concat());
    for name in chosen(&NAMES) {
        let seeded = |seed| Some((seed, Workload::named(name, seed)?));
        let Some(workloads) = (first..first + count).map(seeded).collect::<Option<Vec<_>>>() else { continue };
        for settings in chosen(&SETTINGS) {
            let runs: Vec<_> = workloads.iter().map(|(seed, workload)| play(workload, settings, *seed)).collect();
            let mean = |column: usize| runs.iter().map(|run| run[column]).sum::<f64>() / count as f64;
            let cell = |column| format!("{:>12.*}", if column == 0 { 3 } else { 0 }, mean(column));
            println!("{name:<10} {settings:<14}{}", (0..COLUMNS.len()).map(cell).collect::<String>());
        }
    }
}
