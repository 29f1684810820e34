//! The workloads, as manifests that the lab and the simulator both take.

use anyhow::Result;
use bellows_testkit::machine_types::Size;
use bellows_testkit::manifests::{Edit, budget, deployment};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::{Value, json};

pub const APPS: &str = "default";
const OPENB: &str = "../shared/data/openb/openb_pod_list_default.csv";

#[derive(Clone)]
pub struct Workload {
    pub name: String,
    /// One Deployment each.
    pub pods: Vec<(Size, u32)>,
}

impl Workload {
    /// About 220 pods in 24 sizes: 0.25 to 5 CPU, and 0.5 to 12 GiB a core.
    pub fn seeded(seed: u64) -> Workload {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut between =
            |low: f64, high: f64| low * (high / low).powf(f64::from(random.next_u32()) / f64::from(u32::MAX));
        let size = |_| {
            let milli_cpu = (between(250.0, 5000.0) / 50.0).round() as i64 * 50;
            let mebibytes = (milli_cpu as f64 / 1000.0 * between(0.5, 12.0) * 16.0).round() as i64 * 64;
            (Size { milli_cpu, mebibytes }, between(4.0, 18.0).round() as u32)
        };
        Workload { name: format!("seed {seed}"), pods: (0..24).map(size).collect() }
    }

    /// The first pods of Alibaba's 2023 GPU trace that ask for at most 12 cores, without their GPUs.
    pub fn openb() -> Result<Workload> {
        let mut pods = Vec::<(Size, u32)>::new();
        let rows = std::fs::read_to_string(OPENB)?;
        let size = |row: &str| {
            let mut fields = row.split(',').skip(1).map(str::parse);
            Some(Size { milli_cpu: fields.next()?.ok()?, mebibytes: fields.next()?.ok()? })
        };
        for size in rows.lines().filter_map(size).filter(|size| (1..=12_000).contains(&size.milli_cpu)).take(100) {
            match pods.iter_mut().find(|(known, _)| *known == size) {
                Some((_, count)) => *count += 1,
                None => pods.push((size, 1)),
            }
        }
        Ok(Workload { name: "openb".into(), pods })
    }

    fn times(&self, share: f64) -> Workload {
        let pods = self.pods.iter().map(|(size, count)| (*size, (f64::from(*count) * share).round() as u32));
        Workload { name: self.name.clone(), pods: pods.collect() }
    }

    pub fn reduced(&self) -> Workload {
        self.times(0.6)
    }

    /// The sizes that the Deployments pass through. The more steps, the more their pods interleave in the queue.
    pub fn burst(&self, goes: u32) -> impl Iterator<Item = Workload> {
        (1..=goes).map(move |go| self.times(f64::from(go) / f64::from(goes)))
    }

    /// The sizes that the Deployments pass through when the pods come singly, in a seeded order.
    pub fn one_at_a_time(&self) -> Vec<(usize, u32)> {
        let mut apps: Vec<_> =
            self.pods.iter().enumerate().flat_map(|(app, (_, count))| vec![app; *count as usize]).collect();
        let mut random = ChaCha8Rng::seed_from_u64(0);
        apps.sort_by_cached_key(|_| random.next_u32());
        let mut sizes = vec![0; self.pods.len()];
        let grow = |app: usize| {
            sizes[app] += 1;
            (app, sizes[app])
        };
        apps.into_iter().map(grow).collect()
    }

    pub fn replicas(&self, app: &str) -> usize {
        let index = app.strip_prefix("app-").and_then(|index| index.parse::<usize>().ok());
        index.map_or(0, |index| self.pods[index].1 as usize)
    }

    pub fn count(&self) -> usize {
        self.pods.iter().map(|(_, count)| *count as usize).sum()
    }

    pub fn deployment(&self, app: usize, replicas: u32) -> Value {
        deployment(&format!("app-{app}"), replicas as usize, "1").asking(self.pods[app].0.requests())
    }

    pub fn deployments(&self) -> Vec<Value> {
        self.pods.iter().enumerate().map(|(app, (_, replicas))| self.deployment(app, *replicas)).collect()
    }

    /// Each Deployment may lose one pod at a time.
    pub fn budgets(&self) -> Vec<Value> {
        (0..self.pods.len()).map(|app| budget(&format!("app-{app}"), json!({ "maxUnavailable": 1 }))).collect()
    }
}
