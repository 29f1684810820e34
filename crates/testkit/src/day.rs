//! Services whose replicas follow the sun, for the simulator and the lab.

use std::f64::consts::TAU;

use serde_json::{Value, json};

use crate::Rng;
use crate::machine_types::{MachineType, Size};
use crate::manifests::{Edit, deployment, policy};

pub struct Service {
    pub name: String,
    pub size: Size,
    pub min: u32,
    pub max: u32,
    /// The share of the day at which it has the most replicas.
    pub peak: f64,
}

impl Service {
    /// Of 0.1 to 2 CPU and 0.5 to 8 GiB a core, with a few replicas at night and up to `most` by day. Their peaks are up
    /// to six hours apart.
    pub fn seeded(seed: u64, count: usize, most: u32) -> Vec<Service> {
        let rng = &mut Rng::new(seed);
        let service = |index| {
            let milli_cpu = (rng.log_uniform(100.0, 2000.0) / 50.0).round() as i64 * 50;
            let mebibytes = (milli_cpu as f64 / 1000.0 * rng.log_uniform(0.5, 8.0) * 16.0).ceil() as i64 * 64;
            Service {
                name: format!("service-{index}"),
                size: Size { milli_cpu, mebibytes },
                min: rng.roll(2, (most / 8).max(2)),
                max: rng.roll(most * 3 / 10, most).max(3),
                peak: f64::from(rng.roll(11 * 60, 17 * 60)) / (24.0 * 60.0),
            }
        };
        (0..count).map(service).collect()
    }

    /// After so many days.
    pub fn replicas(&self, days: f64) -> u32 {
        let share = (1.0 + ((days - self.peak) * TAU).cos()) / 2.0;
        (f64::from(self.min) + f64::from(self.max - self.min) * share).round() as u32
    }

    pub fn deployment(&self, replicas: u32) -> Value {
        deployment(&self.name, replicas as usize, "1").asking(self.size.requests())
    }

    /// A scenario's entry that makes its replicas follow [`Service::replicas`], in days of so many seconds.
    pub fn load(&self, day_seconds: u32, step_seconds: u32) -> Value {
        let peak = format!("{:.0}ms", self.peak * f64::from(day_seconds) * 1000.0);
        let (period, every) = (format!("{day_seconds}s"), format!("{step_seconds}s"));
        let cycle = json!({ "min": self.min, "max": self.max, "peak": peak, "period": period, "every": every });
        json!({ "workload": self.name, "cycle": cycle })
    }
}

/// A group of each type in each zone, and a policy with their prices and these `rules`.
pub fn cluster(types: &[MachineType], zones: &[&str], rules: Value) -> Vec<Value> {
    let prices = Value::from_iter(types.iter().map(|listed| (listed.name.clone(), listed.price)));
    let rules = json!({ "prices": { "instanceTypes": prices } }).patched(rules);
    let groups = types.iter().flat_map(|listed| zones.iter().map(|zone| listed.group(zone)));
    groups.chain([policy(&rules.to_string())]).collect()
}
