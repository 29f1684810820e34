//! The c, m and r types of 4, 8 and 16 cores, as the cost benchmarks offer them.

use bellows_core::units::quantity;
use serde_json::{Value, json};

use crate::manifests::{Edit, bounds, machine_set};

/// What OpenShift's DaemonSets request of each node.
const DAEMONS: Size = Size { milli_cpu: 354, mebibytes: 2413 };

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Size {
    pub milli_cpu: i64,
    pub mebibytes: i64,
}

impl Size {
    pub fn requests(self) -> Value {
        json!({ "cpu": format!("{}m", self.milli_cpu), "memory": format!("{}Mi", self.mebibytes) })
    }
}

pub struct MachineType {
    pub name: String,
    pub price: f64,
    /// What is left for pods after the kubelet's reservations and the DaemonSets.
    pub usable: Size,
}

#[derive(Clone, Copy)]
pub enum Prices {
    /// Those that bellows assumes where the policy has none.
    Default,
    /// On demand, in AWS's us-east-1.
    List,
}

impl MachineType {
    pub fn all(prices: Prices) -> Vec<MachineType> {
        let mut all = Vec::new();
        for (family, gib_a_core, list_price) in [("c6i", 2.0, 0.0425), ("m6i", 4.0, 0.048), ("r6i", 8.0, 0.063)] {
            let per_core = if matches!(prices, Prices::List) { list_price } else { 0.033174 + gib_a_core * 0.004446 };
            for (size, cores) in [("xlarge", 4.0), ("2xlarge", 8.0), ("4xlarge", 16.0)] {
                let name = format!("{family}.{size}");
                let machine = bellows_platform::new_machine(&machine_set("any", 0).of_type(&name), "any");
                let node = bellows_platform::joined_node(&machine, 1).unwrap();
                let allocatable = |name, places| {
                    quantity(node["status"]["allocatable"][name].as_str().unwrap(), places).unwrap() as i64
                };
                let usable = Size {
                    milli_cpu: allocatable("cpu", 3) - DAEMONS.milli_cpu,
                    mebibytes: (allocatable("memory", 0) >> 20) - DAEMONS.mebibytes,
                };
                all.push(MachineType { name, price: cores * per_core, usable });
            }
        }
        all
    }

    /// The price of a node of a group that [`MachineType::group`] made.
    pub fn price_of(all: &[MachineType], group: &str) -> f64 {
        all.iter().find(|found| group.starts_with(&found.name.replace('.', "-"))).expect("a known group").price
    }

    /// An empty autoscaled MachineSet.
    pub fn group(&self, zone: &str) -> Value {
        let name = format!("{}-{zone}", self.name.replace('.', "-"));
        let labels = json!({ "machine.openshift.io/cluster-api-machineset": name, "machine.openshift.io/cluster-api-cluster": "cost" });
        machine_set(&name, 0).of_type(&self.name).in_zone(zone).patched(json!({
            "metadata": { "annotations": bounds("machine.openshift.io", 0, 500) },
            "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels } } },
        }))
    }
}

/// The price an hour of the cheapest fractions of nodes that have this much CPU and memory. With two constraints, the
/// best solution has two types at most.
pub fn cheapest_fractions(types: &[MachineType], requested: Size) -> f64 {
    let amounts = |size: Size| (size.milli_cpu as f64, size.mebibytes as f64);
    let ((cpu, memory), mut least) = (amounts(requested), f64::MAX);
    for first in types {
        let (first_cpu, first_memory) = amounts(first.usable);
        least = least.min(first.price * (cpu / first_cpu).max(memory / first_memory));
        for second in types {
            let (second_cpu, second_memory) = amounts(second.usable);
            let determinant = first_cpu * second_memory - first_memory * second_cpu;
            let of_first = (cpu * second_memory - memory * second_cpu) / determinant;
            let of_second = (first_cpu * memory - first_memory * cpu) / determinant;
            if determinant != 0.0 && of_first >= 0.0 && of_second >= 0.0 {
                least = least.min(of_first * first.price + of_second * second.price);
            }
        }
    }
    least
}
