//! The fields of the two resources. The CRDs are generated from these types, and `oc explain` shows their comments.
//!
//! No constraint here may be tighter than the stock CRD's. Tighter rules belong to the webhook.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DURATION: &str = r"^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$";

/// How the autoscaler behaves across the cluster. A change restarts it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterAutoscalerSpec {
    pub resource_limits: ResourceLimits,
    pub scale_down: Option<ScaleDown>,
    pub scale_up: ScaleUp,
    /// The longest that an evicted pod gets to stop, in seconds. Default 600.
    pub max_pod_grace_period: Option<i32>,
    /// How long a machine may take to become a ready node before it counts as failed. Default 15m.
    #[schemars(pattern(DURATION))]
    pub max_node_provision_time: Option<String>,
    /// Pods with a lower priority get no new node, and keep no node from being removed. Default -10.
    pub pod_priority_threshold: Option<i32>,
    /// Spreads new nodes evenly over groups with like nodes, such as one pool's zones. Default false.
    pub balance_similar_node_groups: Option<bool>,
    /// Label keys in which groups may differ and still count as alike. The platform's zone labels are implied.
    pub balancing_ignored_labels: Vec<String>,
    /// Leaves DaemonSet pods out of a node's utilization. Default false.
    pub ignore_daemonsets_utilization: Option<bool>,
    /// Keeps nodes that run a pod with an emptyDir or hostPath volume. Default true.
    pub skip_nodes_with_local_storage: Option<bool>,
    /// Detail of the autoscaler's log. Default 1; 4 helps with debugging.
    #[schemars(range(min = 0))]
    pub log_verbosity: Option<i32>,
    /// How to choose among groups that fit a pod; each entry breaks the ties of the one before. LeastWaste leaves the
    /// least room idle, Priority follows the ConfigMap cluster-autoscaler-priority-expander, and Random takes any.
    /// Without entries, bellows takes the lowest cost.
    #[schemars(length(max = 3), extend("x-kubernetes-list-type" = "set"))]
    pub expanders: Vec<ExpanderName>,
    /// When Enabled, a group under its minimum grows to it although no pod waits.
    pub enforce_node_group_min_size: Option<Switch>,
    /// Keys of taints that a node carries only while it starts. Such a node counts as on its way.
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub startup_taints: Vec<String>,
    /// The longest gap between two looks at the cluster; bellows also looks whenever something changes. Default 10s.
    /// The stock CRD lacks this field.
    #[schemars(pattern(DURATION))]
    pub scan_interval: Option<String>,
}

/// Bounds on the whole cluster. Every node counts, also those of the control plane and of groups that are not
/// autoscaled. A minimum only stops removals: it adds no node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceLimits {
    /// The most nodes in the cluster. 0, the default, means no limit.
    #[schemars(range(min = 0))]
    pub max_nodes_total: Option<i32>,
    /// Bounds on the cores of all nodes.
    pub cores: Option<Limit>,
    /// Bounds on the memory of all nodes, in GiB.
    pub memory: Option<Limit>,
    /// Bounds on the GPUs of each type.
    pub gpus: Vec<GpuLimit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Limit {
    /// No node is removed if that would leave less.
    #[schemars(range(min = 0))]
    pub min: i32,
    /// No node is added if that would make more.
    pub max: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GpuLimit {
    /// The value of the nodes' cluster-api/accelerator label, such as t4. It is not a resource name: a limit on
    /// nvidia.com/gpu applies to no group.
    #[serde(rename = "type")]
    #[schemars(length(min = 1))]
    pub accelerator: String,
    /// No node is removed if that would leave fewer.
    #[schemars(range(min = 0))]
    pub min: i32,
    /// No node is added if that would make more.
    #[schemars(range(min = 1))]
    pub max: i32,
}

/// When nodes are removed. Without this section they are, with the defaults. Durations look like 30s, 10m or 1h30m.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleDown {
    /// Whether nodes are removed at all. When false, the other fields here have no effect.
    pub enabled: bool,
    /// How long after a scale-up no node is removed. Default 10m.
    pub delay_after_add: Option<String>,
    /// How long after a removal no other begins. Default 0s.
    pub delay_after_delete: Option<String>,
    /// How long after a failed removal no other begins. Default 3m.
    pub delay_after_failure: Option<String>,
    /// How long a node must be unneeded before it is removed. Default 10m.
    pub unneeded_time: Option<String>,
    /// A node may be removed while its pods request less than this share of both its CPU and its memory. It is a
    /// quoted number above 0 and under 1. Default "0.5".
    pub utilization_threshold: Option<String>,
    /// Whether a node is cordoned, as well as tainted, while it is drained.
    pub cordon_node_before_terminating: Option<Switch>,
}

/// When nodes are added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleUp {
    /// A pod younger than this gets no new node yet. Default 0s.
    pub new_pod_scale_up_delay: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Switch {
    Enabled,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExpanderName {
    LeastWaste,
    Priority,
    Random,
}

/// Which group is autoscaled, and between which sizes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineAutoscalerSpec {
    /// The group is not shrunk below this. It grows to it only if the ClusterAutoscaler has enforceNodeGroupMinSize.
    #[serde(default)]
    #[schemars(range(min = 0), !default)]
    pub min_replicas: i32,
    /// The group is not grown above this.
    #[schemars(range(min = 1))]
    pub max_replicas: i32,
    /// The group. Only one MachineAutoscaler can have it at a time.
    pub scale_target_ref: TargetRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct TargetRef {
    /// machine.openshift.io/v1beta1, or any version of cluster.x-k8s.io.
    #[serde(default)]
    pub api_version: String,
    /// MachineSet. Under Cluster API also MachineDeployment or MachinePool.
    #[schemars(length(min = 1))]
    pub kind: String,
    /// The group's name.
    #[schemars(length(min = 1))]
    pub name: String,
}
