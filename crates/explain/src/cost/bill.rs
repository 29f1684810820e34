//! The nodes' prices, split by group and by what is done with them.
//!
//! A node's price is first shared among its CPU, memory and GPUs as the default prices would. Each of those is then
//! shared by what is reserved and requested, and the rest is idle.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bellows_core::model::*;
use bellows_core::policy::weight;
use bellows_core::report::NodeReport;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Money;
use crate::Case;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bill {
    pub nodes: usize,
    pub total: Money,
    /// The part of the total that rests on built-in estimates.
    pub estimated: Money,
    pub is_estimate: bool,
    /// These add up to the total, and so do the next four.
    pub groups: Vec<GroupCost>,
    pub workloads: Money,
    /// With static pods.
    pub daemon_sets: Money,
    /// What the kubelet keeps from pods.
    pub reserved: Money,
    pub idle: Money,
    /// These add up to `workloads`.
    pub namespaces: Vec<NamespaceCost>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupCost {
    /// For nodes outside groups, `(control plane)` or `(no group)`.
    pub name: Str,
    pub nodes: usize,
    pub instance_types: BTreeSet<String>,
    pub cost: Money,
    pub is_estimate: bool,
}

#[derive(Serialize)]
pub struct NamespaceCost {
    pub name: Str,
    pub cost: Money,
    pub workloads: Vec<WorkloadCost>,
}

#[derive(Serialize)]
pub struct WorkloadCost {
    pub kind: String,
    pub name: String,
    pub pods: usize,
    pub cost: Money,
}

/// Per hour.
#[derive(Default)]
struct Uses<'a> {
    /// By namespace, kind and name, with the number of pods.
    workloads: FxHashMap<(&'a Str, &'a str, &'a str), (usize, f64)>,
    daemon_sets: f64,
    reserved: f64,
    idle: f64,
}

impl<'a> Uses<'a> {
    fn add(&mut self, node: &Node, pods: &'a [std::sync::Arc<Pod>], price: f64) {
        let gpu = node.capacity.gpu().map_or(keys::GPU_RESOURCES[0], |(name, _)| name);
        let amounts =
            |list: &Resources| [list.milli_cpu, list.memory, list.get(gpu)].map(|amount| amount.max(0) as f64);
        let mut whole = node.capacity.clone();
        whole.raise_to(&node.allocatable);
        let capacity = amounts(&whole);
        // A dump may have left the allocatable out.
        let allocatable = if node.allocatable.milli_cpu > 0 { amounts(&node.allocatable) } else { capacity };
        let mut one_gpu = Resources::default();
        one_gpu.set(gpu, 1);
        let unit_weights = [Resources::new(1, 0, 0, 0), Resources::new(0, 1, 0, 0), one_gpu].map(|unit| weight(&unit));
        let value = |prices: [f64; 3], amounts: [f64; 3]| (0..3).map(|at| prices[at] * amounts[at]).sum::<f64>();
        let all = value(unit_weights, capacity);
        if all == 0.0 {
            self.idle += price;
            return;
        }
        let unit_prices = unit_weights.map(|each| each * price / all);
        // Static pods can overcommit a node, and then all its pods share what there is.
        let requested = |at: usize| pods.iter().map(|pod| amounts(&pod.shape.requests)[at]).sum::<f64>();
        let pod_prices = [0, 1, 2].map(|at| unit_prices[at] * (allocatable[at] / requested(at)).min(1.0));
        let mut left = value(unit_prices, allocatable);
        self.reserved += (price - left).max(0.0);
        for pod in pods {
            let cost = value(pod_prices, amounts(&pod.shape.requests));
            left -= cost;
            if pod.attributes.role == Role::Workload {
                let (kind, name) = pod.top_owner().unwrap_or(("Pod", &pod.key.name));
                let (count, sum) = self.workloads.entry((&pod.key.namespace, kind, name)).or_default();
                (*count, *sum) = (*count + 1, *sum + cost);
            } else {
                self.daemon_sets += cost;
            }
        }
        self.idle += left.max(0.0);
    }
}

impl Bill {
    pub(super) fn of(case: &Case) -> Bill {
        let (report, snapshot, mut uses) = (case.report(), case.snapshot(), Uses::default());
        let nodes = || report.nodes.iter().zip(snapshot.nodes());
        for (NodeReport { price, .. }, node) in nodes() {
            uses.add(node, &snapshot.load(&node.name).pods, *price);
        }
        let total = Money::hourly(report.cluster.cost);
        let mut workloads: Vec<_> = uses.workloads.into_iter().collect();
        workloads.sort_by_key(|(key, _)| *key);
        let of_workloads: Vec<_> = workloads.iter().map(|(_, (_, cost))| *cost).collect();
        let parts = total.split(&[of_workloads.iter().sum(), uses.daemon_sets, uses.reserved, uses.idle]);
        let mut by_namespace = BTreeMap::<&Str, Vec<WorkloadCost>>::new();
        for (((namespace, kind, name), (pods, _)), cost) in workloads.into_iter().zip(parts[0].split(&of_workloads)) {
            by_namespace.entry(namespace).or_default().push(WorkloadCost {
                kind: kind.into(),
                name: name.into(),
                pods,
                cost,
            });
        }
        let namespace = |(name, mut workloads): (&Str, Vec<WorkloadCost>)| {
            workloads.sort_by_key(|workload| Reverse(workload.cost));
            NamespaceCost { name: name.clone(), cost: workloads.iter().map(|workload| workload.cost).sum(), workloads }
        };
        let mut namespaces: Vec<_> = by_namespace.into_iter().map(namespace).collect();
        namespaces.sort_by_key(|namespace| Reverse(namespace.cost));
        Bill {
            nodes: report.nodes.len(),
            total,
            estimated: Money::hourly(report.cluster.estimated_cost),
            is_estimate: report.nodes.iter().any(|node| node.is_estimate),
            groups: groups(nodes(), total),
            workloads: parts[0],
            daemon_sets: parts[1],
            reserved: parts[2],
            idle: parts[3],
            namespaces,
        }
    }

    /// The four that add up to the total, each with its name.
    pub fn uses(&self) -> [(&'static str, Money); 4] {
        [
            ("workloads", self.workloads),
            ("DaemonSets", self.daemon_sets),
            ("reserved", self.reserved),
            ("idle", self.idle),
        ]
    }

    /// The costliest first, each with its namespace.
    pub fn all_workloads(&self) -> Vec<(&Str, &WorkloadCost)> {
        let all = self
            .namespaces
            .iter()
            .flat_map(|namespace| namespace.workloads.iter().map(|found| (&namespace.name, found)));
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(|(_, workload)| Reverse(workload.cost));
        all
    }
}

fn groups<'a>(nodes: impl Iterator<Item = (&'a NodeReport, &'a Node)>, total: Money) -> Vec<GroupCost> {
    let mut by_name = BTreeMap::<Str, (GroupCost, f64)>::new();
    for (report, node) in nodes {
        let outside = || Str::from(if node.is_control_plane() { "(control plane)" } else { "(no group)" });
        let name = report.group.as_ref().map_or_else(outside, |id| id.key.name.clone());
        let (group, per_hour) = by_name.entry(name.clone()).or_insert_with(|| {
            (
                GroupCost {
                    name,
                    nodes: 0,
                    instance_types: BTreeSet::new(),
                    cost: Money::default(),
                    is_estimate: false,
                },
                0.0,
            )
        });
        let market = if node.is_spot() { " spot" } else { "" };
        group.instance_types.extend(node.label(keys::INSTANCE_TYPE).map(|name| format!("{name}{market}")));
        (group.nodes, group.is_estimate) = (group.nodes + 1, group.is_estimate || report.is_estimate);
        *per_hour += report.price;
    }
    let (groups, weights): (Vec<_>, Vec<_>) = by_name.into_values().unzip();
    let mut groups: Vec<_> =
        groups.into_iter().zip(total.split(&weights)).map(|(group, cost)| GroupCost { cost, ..group }).collect();
    groups.sort_by_key(|group| Reverse(group.cost));
    groups
}
