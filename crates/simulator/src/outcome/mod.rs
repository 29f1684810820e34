//! What came of a simulation. Its JSON form is versioned, and all times in it are seconds from the start.

mod expect;
mod text;
mod timeline;
mod totals;

use std::collections::BTreeMap;

pub use expect::Mismatch;
use serde::Serialize;
pub use text::{Clock, Table, printable, span};
pub(crate) use timeline::count;
pub use timeline::{Entry, TimelineEvent};
pub(crate) use totals::Totals;

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub version: u32,
    pub name: String,
    pub duration: f64,
    pub summary: Summary,
    pub steps: Vec<StepResult>,
    /// The scenario's own expectations that were not met. Those of steps are with the steps.
    pub mismatches: Vec<Mismatch>,
    /// One for each target of each proportional autoscaler.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proportional: Vec<ScaledWorkload>,
    /// One for each HorizontalPodAutoscaler that found its target.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub horizontal: Vec<ScaledWorkload>,
    /// The manifests that `set` changed, as they were at the end.
    pub settings: Vec<serde_json::Value>,
    /// Where the autoscaler's settings came from, as a sentence.
    pub settings_source: String,
    pub warnings: Vec<String>,
    pub timeline: Vec<Entry>,
    /// The entries that came after the timeline was full.
    pub omitted: u64,
    /// Evenly spaced.
    pub samples: Vec<Sample>,
    /// Filled only on request.
    #[serde(skip)]
    pub moments: Vec<Moment>,
}

impl Run {
    pub fn met_expectations(&self) -> bool {
        self.mismatches.is_empty() && self.steps.iter().all(|step| step.mismatches.is_empty())
    }
}

/// Cost, node-hours and utilisation are those of the autoscaled groups.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub cost: f64,
    /// Whether any price in it is a built-in estimate.
    pub cost_is_estimate: bool,
    pub node_hours: f64,
    pub pod_starts: u64,
    /// From a pod's creation until it has a node, is deleted, or the run ends.
    pub wait: Waits,
    pub evictions: u64,
    pub preemptions: u64,
    /// The nodes that were replaced for each reason.
    pub drifted_nodes: u64,
    pub expired_nodes: u64,
    /// The pods whose successor was started before they were evicted.
    pub started_before_evicting: u64,
    /// Requests as a share of allocatable.
    pub cpu_utilization: f64,
    pub memory_utilization: f64,
    pub passes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Waits {
    pub median: f64,
    pub p95: f64,
    pub worst: f64,
}

/// The cluster just before the next step, and what changed since this one began.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepResult {
    pub at: f64,
    pub name: String,
    /// The nodes of each autoscaled group.
    pub groups: BTreeMap<String, u32>,
    pub pending: u32,
    /// Why pods are stuck, one line for each reason.
    pub reasons: Vec<String>,
    pub added: u64,
    pub removed: u64,
    pub evictions: u64,
    pub cost: f64,
    pub checked: bool,
    pub mismatches: Vec<Mismatch>,
}

impl StepResult {
    pub fn nodes(&self) -> u32 {
        self.groups.values().sum()
    }
}

/// A target of a proportional or horizontal autoscaler.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ScaledWorkload {
    pub workload: String,
    pub autoscaler: String,
    /// `None` if the autoscaler never had a running pod, valid parameters and this workload at once.
    pub replicas: Option<Replicas>,
    /// Not counting those that put the start in place.
    pub changes: u64,
}

/// Over the time in which the autoscaler was at work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Replicas {
    pub first: u32,
    pub lowest: u32,
    pub highest: u32,
    pub last: u32,
}

impl Replicas {
    pub(crate) fn after(seen: Option<Replicas>, from: u32, to: u32) -> Replicas {
        let Replicas { first, lowest, highest, .. } =
            seen.unwrap_or(Replicas { first: from, lowest: from, highest: from, last: to });
        Replicas { first, lowest: lowest.min(from).min(to), highest: highest.max(from).max(to), last: to }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    pub at: f64,
    pub groups: BTreeMap<String, u32>,
    /// What the cluster's limit on nodes leaves for these groups.
    pub node_limit: Option<u32>,
    pub pending: u32,
    /// In cores, over all nodes, as the cluster's limits count.
    pub cpu: Usage,
    /// In GiB.
    pub memory: Usage,
    pub cost_per_hour: f64,
    /// Those that a HorizontalPodAutoscaler scales by the scenario's demand.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub workloads: BTreeMap<String, ScaledSample>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ScaledSample {
    /// As the replicas that would meet the autoscaler's target exactly.
    pub demand: f64,
    pub replicas: u32,
    pub ready: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Usage {
    pub requested: f64,
    pub capacity: f64,
    pub limit: f64,
}

/// The cluster as one pass saw it, and what that pass decided.
#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    pub at: f64,
    pub decisions: Vec<String>,
    pub pending: Vec<String>,
    /// The most telling ones, if there are many.
    pub nodes: Vec<NodeView>,
    pub more_nodes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeView {
    pub name: String,
    pub group: Option<String>,
    /// Requests as a share of allocatable.
    pub cpu: f64,
    pub memory: f64,
    /// Workloads and their pods here.
    pub pods: Vec<(String, u32)>,
    pub daemons: u32,
    pub leaving: bool,
    pub verdict: String,
}
