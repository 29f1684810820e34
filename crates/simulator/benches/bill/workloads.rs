//! The clusters and loads whose bill is measured. Each starts with no node.

use bellows_testkit::day::Service;
use bellows_testkit::machine_types::Size;
use bellows_testkit::manifests::{Edit, deployment, of_kind};
use bellows_testkit::{Rng, shared};
use serde_json::{Value, json};

const DAY: u32 = 24 * 3600;
const STEP: u32 = 5 * 60;
pub const TRACE: &str = "trace.csv";
pub const NAMES: [&str; 9] = ["services", "derived", "staggered", "zones", "spread", "jobs", "small", "large", "openb"];

pub struct Workload {
    pub zones: &'static [&'static str],
    /// There is only a group of m6i.xlarge, and the policy lets the other types be derived from it.
    pub derives: bool,
    pub manifests: Vec<Value>,
    pub load: Vec<Value>,
    /// The contents of [`TRACE`].
    pub trace: String,
}

impl Workload {
    /// `None` if its data is absent.
    pub fn named(name: &str, seed: u64) -> Option<Workload> {
        let mut workload = match name {
            "small" => Workload::services(Service::seeded(seed, 5, 10)),
            "large" => Workload::services(Service::seeded(seed, 160, 40)),
            "jobs" => Workload::services(Service::seeded(seed, 8, 40)).with_jobs(seed),
            "openb" => Workload::openb(seed)?,
            _ => Workload::services(Service::seeded(seed, 16, 40)),
        };
        workload.derives = name == "derived";
        if matches!(name, "zones" | "spread") {
            workload.zones = &["a", "b", "c"];
        }
        if name == "spread" {
            workload.manifests = workload.manifests.into_iter().map(spread_over_zones).collect();
        }
        if name == "staggered" {
            // Each service is resized at its own time, so pods come one or two at once.
            for (index, entry) in workload.load.iter_mut().enumerate() {
                entry["start"] = format!("{}s", index * 18).into();
            }
        }
        Some(workload)
    }

    fn services(services: Vec<Service>) -> Workload {
        Workload {
            zones: &["a"],
            derives: false,
            manifests: services.iter().map(|service| service.deployment(0)).collect(),
            load: services.iter().map(|service| service.load(DAY, STEP)).collect(),
            trace: String::new(),
        }
    }

    fn with_jobs(mut self, seed: u64) -> Workload {
        let rng = &mut Rng::new(!seed);
        for name in ["etl", "reports", "builds", "tests"] {
            let milli_cpu = i64::from(rng.roll(2, 12)) * 250;
            let size = Size { milli_cpu, mebibytes: milli_cpu * i64::from(rng.roll(1, 6)) };
            let job = of_kind("Job", deployment(name, 0, "1").asking(size.requests()));
            self.manifests.push(job.patched(json!({ "spec": { "replicas": null, "parallelism": 0 } })));
            let every = format!("{}m", rng.roll(15, 120));
            let jobs = json!({ "pods": rng.roll(2, 12), "every": every, "runTime": "10m", "maxRunTime": "90m" });
            self.load.push(json!({ "workload": name, "jobs": jobs }));
        }
        self
    }

    /// The pods that start in two days of Alibaba's 2023 GPU trace and ask for at most 12 cores, without their GPUs.
    fn openb(seed: u64) -> Option<Workload> {
        let rows = std::fs::read_to_string(shared("data/openb/openb_pod_list_default.csv")?).unwrap();
        let began = (116 + seed % 16 * 2) * u64::from(DAY);
        let task = |row: &str| {
            let cells: Vec<_> = row.split(',').map(|cell| cell.parse::<u64>().ok()).collect();
            let (milli_cpu, mebibytes, created) = (cells[1]?, cells[2]?, cells[8]?);
            let (at, run_time) = (created.checked_sub(began)?, cells[9]?.checked_sub(cells[10]?)?.max(1));
            (at < 2 * u64::from(DAY) && (1..=12_000).contains(&milli_cpu))
                .then(|| format!("{at},{milli_cpu}m,{mebibytes}Mi,{run_time}\n"))
        };
        let trace = "time,cpu,memory,duration\n".to_owned() + &rows.lines().filter_map(task).collect::<String>();
        Some(Workload {
            zones: &["a"],
            derives: false,
            manifests: Vec::new(),
            load: vec![json!({ "trace": { "file": TRACE } })],
            trace,
        })
    }
}

fn spread_over_zones(service: Value) -> Value {
    let constraint = json!({
        "maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": service["spec"]["selector"],
    });
    service.spec(json!({ "topologySpreadConstraints": [constraint] }))
}
