//! A CI system's rush of short pods, which the lab's benchmark and the simulator's tests both play.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Rng;
use crate::machine_types::{MachineType, Prices, Size};
use crate::manifests::{Edit, bounds};

pub const PODS: usize = 3000;
pub const BOOT_TIME: Duration = Duration::from_secs(210);
/// How much shorter or longer a boot may be.
pub const BOOT_JITTER: Duration = Duration::from_secs(21);
const ARRIVALS: Duration = Duration::from_secs(60);
const LARGEST_PIPELINE: u32 = 20;
const RUN_SECONDS: (f64, f64) = (20.0, 1200.0);
/// Of a hundred pods, how many ask for these millicores and MiB.
const SIZES: [(usize, i64, i64); 5] =
    [(30, 250, 512), (30, 500, 1024), (20, 1000, 2048), (15, 2000, 6144), (5, 4000, 12_288)];
const ZONES: [&str; 3] = ["a", "b", "c"];
const NODES_PER_ZONE: u32 = 4;

#[derive(Clone, Copy)]
pub struct Task {
    pub at: Duration,
    pub size: Size,
    pub run_time: Duration,
}

/// In order of arrival. The pods of one pipeline come at the same moment.
pub fn tasks(seed: u64, pods: usize) -> Vec<Task> {
    let (mut rng, mut tasks) = (Rng::new(seed), Vec::new());
    let sizes = SIZES.map(|(percent, milli_cpu, mebibytes)| vec![Size { milli_cpu, mebibytes }; percent]).concat();
    while tasks.len() < pods {
        let at = Duration::from_millis(rng.roll(0, ARRIVALS.as_millis() as u32).into());
        tasks.extend(rng.several(1, LARGEST_PIPELINE, |rng| {
            let run_time = Duration::from_secs(rng.log_uniform(RUN_SECONDS.0, RUN_SECONDS.1) as u64);
            Task { at, size: rng.pick(&sizes), run_time }
        }));
    }
    tasks.truncate(pods);
    tasks.sort_by_key(|task| task.at);
    tasks
}

/// A set of m6i.4xlarge in each zone, at its minimum.
pub fn groups() -> Vec<Value> {
    let machine_type = MachineType::all(Prices::List).into_iter().find(|found| found.name == "m6i.4xlarge").unwrap();
    let annotations = bounds("machine.openshift.io", NODES_PER_ZONE, 500);
    let sizes = json!({ "metadata": { "annotations": annotations }, "spec": { "replicas": NODES_PER_ZONE } });
    ZONES.map(|zone| machine_type.group(zone).patched(sizes.clone())).into()
}

/// As the CSV file of a scenario's `trace`.
pub fn trace(tasks: &[Task]) -> String {
    let row = |Task { at, size, run_time }: &Task| {
        format!("{},{}m,{}Mi,{}\n", at.as_secs_f64(), size.milli_cpu, size.mebibytes, run_time.as_secs())
    };
    ["time,cpu,memory,duration\n".into()].into_iter().chain(tasks.iter().map(row)).collect()
}
