//! The workloads and the machines on offer, as manifests that the lab and the simulator both take.

use anyhow::Result;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::{Value, json};

pub const APPS: &str = "default";
const MACHINE_API: &str = "openshift-machine-api";
const OPENB: &str = "../shared/data/openb/openb_pod_list_default.csv";

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub milli_cpu: i64,
    pub mebibytes: i64,
}

pub struct Shape {
    pub instance_type: String,
    pub price: f64,
    /// What pods can have of it.
    pub usable: Size,
}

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

    pub fn replicas(&self, app: &str) -> usize {
        let index = app.strip_prefix("app-").and_then(|index| index.parse::<usize>().ok());
        index.map_or(0, |index| self.pods[index].1 as usize)
    }

    pub fn count(&self) -> usize {
        self.pods.iter().map(|(_, count)| *count as usize).sum()
    }

    pub fn deployments(&self) -> Vec<Value> {
        let deployment = |(index, (size, replicas)): (usize, &(Size, u32))| {
            let (name, labels) = (format!("app-{index}"), json!({ "app": format!("app-{index}") }));
            let requests = json!({ "cpu": format!("{}m", size.milli_cpu), "memory": format!("{}Mi", size.mebibytes) });
            let containers = json!([{ "name": "main", "image": "app", "resources": { "requests": requests } }]);
            json!({
                "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name, "namespace": APPS },
                "spec": {
                    "replicas": replicas, "selector": { "matchLabels": labels },
                    "template": { "metadata": { "labels": labels }, "spec": { "containers": containers } },
                },
            })
        };
        self.pods.iter().enumerate().map(deployment).collect()
    }

    /// Each Deployment may lose one pod at a time.
    pub fn budgets(&self) -> Vec<Value> {
        let budget = |index| {
            let name = format!("app-{index}");
            json!({
                "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": { "name": name, "namespace": APPS },
                "spec": { "maxUnavailable": 1, "selector": { "matchLabels": { "app": name } } },
            })
        };
        (0..self.pods.len()).map(budget).collect()
    }
}

fn machine_set(instance_type: &str) -> Value {
    let name = instance_type.replace('.', "-");
    let labels = json!({ "machine.openshift.io/cluster-api-machineset": name, "machine.openshift.io/cluster-api-cluster": "cost" });
    let provider = json!({
        "kind": "AWSMachineProviderConfig", "instanceType": instance_type,
        "placement": { "region": "us-east-1", "availabilityZone": "us-east-1a" },
    });
    json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet",
        "metadata": { "name": name, "namespace": MACHINE_API, "annotations": {
            "machine.openshift.io/cluster-api-autoscaler-node-group-min-size": "0",
            "machine.openshift.io/cluster-api-autoscaler-node-group-max-size": "200",
        } },
        "spec": {
            "replicas": 0, "selector": { "matchLabels": labels },
            "template": { "metadata": { "labels": labels }, "spec": { "providerSpec": { "value": provider } } },
        },
    })
}

/// The c, m and r shapes of 4, 8 and 16 cores, at the default prices, less reservations and OpenShift's DaemonSets.
pub fn shapes() -> Result<Vec<Shape>> {
    let mut shapes = Vec::new();
    for (family, gib_a_core) in [("c6i", 2.0), ("m6i", 4.0), ("r6i", 8.0)] {
        for (size, cores) in [("xlarge", 4.0), ("2xlarge", 8.0), ("4xlarge", 16.0)] {
            let instance_type = format!("{family}.{size}");
            let node =
                bellows_platform::joined_node(&bellows_platform::new_machine(&machine_set(&instance_type), "m"), 1)?;
            let allocatable = |name| {
                bellows_ingest::units::parse_amount(
                    name,
                    node["status"]["allocatable"][name].as_str().unwrap_or_default(),
                )
            };
            let usable =
                Size { milli_cpu: allocatable("cpu")? - 354, mebibytes: (allocatable("memory")? >> 20) - 2413 };
            shapes.push(Shape { instance_type, price: cores * (0.033174 + gib_a_core * 0.004446), usable });
        }
    }
    Ok(shapes)
}

pub fn cluster(shapes: &[Shape], consolidation: bool) -> Vec<Value> {
    let policy = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "bellows", "namespace": MACHINE_API },
        "data": { "policy.yaml": format!("consolidation: {{enabled: {consolidation}}}") },
    });
    shapes.iter().map(|shape| machine_set(&shape.instance_type)).chain([policy]).collect()
}
