//! Version 1 of `scenario.yaml`. The comments on the fields are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::values::{Amount, Period, Within};

/// A scenario for `bellows simulate`. Paths are relative to this file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "bellows scenario")]
pub(super) struct File {
    /// The version of this format.
    #[schemars(range(min = 1, max = 1))]
    #[allow(dead_code, reason = "checked before the rest is read")]
    pub version: u32,
    pub description: Option<String>,
    /// Dumps or a snapshot of the cluster to start from.
    #[serde(default)]
    pub from: Vec<PathBuf>,
    /// Manifest files, folders, kustomizations and charts that are in place at the start. Default: this folder.
    pub start: Option<Vec<PathBuf>>,
    /// Flags of the autoscaler, added to those that the ClusterAutoscaler gives.
    #[serde(default)]
    pub flags: Vec<String>,
    /// Default: an hour past the last step.
    pub duration: Option<Period>,
    /// The RFC 3339 time at which the run begins. Default: that of the dump, else a Monday at midnight UTC.
    pub start_time: Option<String>,
    /// From a created machine to its ready node. Default: 3m30s.
    pub boot_time: Option<Period>,
    /// How far a boot may be shorter or longer. Default: a tenth of the boot time.
    pub boot_jitter: Option<Period>,
    /// Decides boot times, run times and the scheduler's ties.
    #[serde(default)]
    pub seed: u64,
    /// Whether nodes run OpenShift's own DaemonSets. Default: true, unless the start is a dump.
    pub platform_daemon_sets: Option<bool>,
    /// Changes to the cluster, in order of time.
    #[serde(default)]
    #[schemars(with = "Vec<StepEntry>")]
    pub steps: Vec<Spanned<StepEntry>>,
    /// Load that changes on its own.
    #[serde(default)]
    #[schemars(with = "Vec<LoadEntry>")]
    pub load: Vec<Spanned<LoadEntry>>,
    /// Other runs of the same scenario, each with one more step.
    #[serde(default)]
    #[schemars(with = "Vec<StepEntry>")]
    pub compare: Vec<Spanned<StepEntry>>,
    /// What must hold at the end. Counts, cost and wait are those of the whole run.
    pub expect: Option<Expect>,
}

/// Changes made at one time, in the order of these fields.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct StepEntry {
    /// Time since the start. Default: 0s.
    pub at: Option<Period>,
    pub name: Option<String>,
    /// A manifest file, folder, kustomization or chart.
    pub apply: Option<PathBuf>,
    /// Merge patches by KIND/NAME.
    pub patch: BTreeMap<String, Value>,
    /// Fields of the ClusterAutoscaler's spec, such as scaleDown.unneededTime, or of the policy, under `policy.`.
    pub set: BTreeMap<String, Value>,
    /// More flags of the autoscaler.
    pub flags: Vec<String>,
    pub add_group: Option<NewGroup>,
    /// Minimum and maximum by group.
    pub bounds: BTreeMap<String, [u32; 2]>,
    /// Faults by group or machine.
    pub fail: BTreeMap<String, Fault>,
    /// A zone whose instances vanish, and that gives no new ones.
    pub lose_zone: Option<String>,
    /// How many machines the cloud takes back with two minutes' notice, by group.
    pub interrupt: BTreeMap<String, u32>,
    /// `key=value:Effect` to add, or `key-` to remove, by node or group.
    pub taint: BTreeMap<String, String>,
    /// Objects to delete, as KIND/NAME.
    pub delete: Vec<String>,
    /// Replicas by workload or group.
    pub scale: BTreeMap<String, u32>,
    pub autoscaler: Option<Control>,
    /// What must hold just before the next step. Counts, cost and wait are those since this step.
    pub expect: Option<Expect>,
}

/// An empty autoscaled MachineSet on AWS.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewGroup {
    pub name: String,
    /// A group whose labels, taints, type and zone are taken over.
    pub like: Option<String>,
    /// An instance type, such as m6i.2xlarge.
    #[serde(rename = "type")]
    pub instance_type: Option<String>,
    pub zone: Option<String>,
    #[serde(default)]
    pub min: u32,
    pub max: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// Lifts the fault.
    None,
    /// New machines get no instance, and the cloud says why.
    OutOfStock,
    /// The cloud limits the requests for new machines.
    Throttled,
    /// New machines get no instance, and nothing says why.
    NoInstance,
    /// New machines show an error, and carry on once the fault is lifted.
    Erring,
    /// New machines fail for good.
    Quota,
    /// New instances never register a node.
    NeverJoins,
    /// New nodes stay unready.
    NeverReady,
    /// Nodes are unready while the fault lasts.
    NotReady,
    /// Instances vanish.
    InstanceLost,
    /// The scheduler refuses every pod on the nodes, for a cause that the autoscaler cannot see.
    RefusesPods,
    /// The API server refuses the autoscaler's resizes.
    RejectsWrites,
}

/// What happens to the autoscaler's process. Its saved state survives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Control {
    Stop,
    Start,
    Restart,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Expect {
    /// Nodes of autoscaled groups.
    pub nodes: Option<Within>,
    /// Pods without a node.
    pub pending: Option<Within>,
    /// Nodes by autoscaled group.
    pub groups: BTreeMap<String, Within>,
    /// Instances started in autoscaled groups.
    pub added: Option<Within>,
    /// Machines that the autoscaler took away.
    pub removed: Option<Within>,
    pub evictions: Option<Within>,
    pub cost: Option<Within>,
    /// The longest that a pod may wait for a node.
    pub max_wait: Option<Period>,
}

/// Takes exactly one of ramp, cycle, jobs, trace and demand.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct LoadEntry {
    /// The workload to scale, or whose pod template jobs and traces use. Only a trace can do without.
    pub workload: Option<String>,
    /// Default: 0s.
    pub start: Option<Period>,
    /// Default: the end of the run.
    pub until: Option<Period>,
    pub ramp: Option<Ramp>,
    pub cycle: Option<Cycle>,
    pub jobs: Option<Jobs>,
    pub trace: Option<Trace>,
    pub demand: Option<Demand>,
}

/// What the workload's HorizontalPodAutoscaler measures, summed over all pods. Takes exactly one of cycle, points and
/// prometheus.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Demand {
    /// cpu, memory, or the name of a Pods, Object or External metric. Default: cpu.
    pub metric: Option<String>,
    pub cycle: Option<DemandCycle>,
    /// Amounts by time since the load's start, joined by straight lines.
    pub points: Option<BTreeMap<Period, Amount>>,
    /// A file with the JSON answer to a range query. Its series are summed.
    pub prometheus: Option<PathBuf>,
}

/// Demand along a sine wave.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DemandCycle {
    pub min: Amount,
    pub max: Amount,
    /// Default: 24h.
    pub period: Option<Period>,
    /// When the demand is highest. Default: half the period.
    pub peak: Option<Period>,
}

/// Replicas along a straight line.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Ramp {
    pub from: u32,
    pub to: u32,
    /// Default: 1m.
    pub every: Option<Period>,
}

/// Replicas along a sine wave.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cycle {
    pub min: u32,
    pub max: u32,
    /// Default: 24h.
    pub period: Option<Period>,
    /// When the replicas are highest. Default: half the period.
    pub peak: Option<Period>,
    /// Default: 5m.
    pub every: Option<Period>,
}

/// Pods that arrive in batches and finish.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Jobs {
    /// Pods in a batch. Default: 1.
    pub pods: Option<u32>,
    pub every: Period,
    pub run_time: Period,
    /// Each pod runs for a random time between runTime and this.
    pub max_run_time: Option<Period>,
}

/// Pods from the rows of a CSV file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Trace {
    pub file: PathBuf,
    /// Starts this far into the trace, with the pods that are running then.
    pub skip: Option<Period>,
}
