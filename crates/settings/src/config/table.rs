//! Every setting of the ClusterAutoscaler: its flag, its field and its row in `describe`, in rosa's order.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    /// A boolean that the resource spells `Enabled` or `Disabled`.
    Switch,
    Count,
    Integer,
    Duration,
    Share,
    Labels,
    Expanders,
    Gpus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rosa {
    /// With what `create` sends when the flag is not given.
    Classic(&'static str),
    /// Hosted control planes take it too.
    Hosted(&'static str),
    Lacks,
}

#[derive(Debug)]
pub struct Setting {
    pub flag: &'static str,
    pub kind: Type,
    /// Below `spec`.
    pub field: &'static str,
    pub rosa: Rosa,
    pub label: &'static str,
    /// What holds while the field is absent. Empty leaves the row out.
    pub absent: &'static str,
    pub help: &'static str,
}

const fn setting(
    flag: &'static str,
    kind: Type,
    field: &'static str,
    rosa: Rosa,
    (label, absent): (&'static str, &'static str),
    help: &'static str,
) -> Setting {
    Setting { flag, kind, field, rosa, label, absent, help }
}

use Rosa::*;
use Type::*;

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("balance-similar-node-groups", Bool, "balanceSimilarNodeGroups", Classic("false"),
        ("Balance Similar Node Groups", "No"), "Spread new nodes evenly over groups with like nodes"),
    setting("skip-nodes-with-local-storage", Bool, "skipNodesWithLocalStorage", Classic("false"),
        ("Skip Nodes With Local Storage", "Yes"), "Keep nodes that run a pod with an emptyDir or hostPath volume"),
    setting("log-verbosity", Count, "logVerbosity", Classic("1"),
        ("Log Verbosity", "1"), "Detail of the autoscaler's log"),
    setting("balancing-ignored-labels", Labels, "balancingIgnoredLabels", Classic(""),
        ("Labels Ignored For Node Balancing", ""), "Labels in which groups may differ and still count as alike"),
    setting("ignore-daemonsets-utilization", Bool, "ignoreDaemonsetsUtilization", Classic("false"),
        ("Ignore DaemonSets Utilization", "No"), "Leave DaemonSet pods out of a node's utilization"),
    setting("max-node-provision-time", Duration, "maxNodeProvisionTime", Hosted("15m"),
        ("Maximum Node Provision Time", ""), "How long a machine may take to become a ready node"),
    setting("max-pod-grace-period", Count, "maxPodGracePeriod", Hosted("600"),
        ("Maximum Pod Grace Period", "600"), "The most seconds that an evicted pod gets to stop"),
    setting("pod-priority-threshold", Integer, "podPriorityThreshold", Hosted("-10"),
        ("Pod Priority Threshold", "-10"), "Pods with a lower priority get no node and keep none"),
    setting("scan-interval", Duration, "scanInterval", Lacks,
        ("Scan Interval", ""), "The longest gap between two looks at the cluster; needs bellows' CRDs"),
    setting("expanders", Expanders, "expanders", Lacks,
        ("Expanders", ""), "How to choose among groups: least-waste, priority, random"),
    setting("new-pod-scale-up-delay", Duration, "scaleUp.newPodScaleUpDelay", Lacks,
        ("New Pod Scale Up Delay", ""), "A younger pod gets no node yet"),
    setting("enforce-node-group-min-size", Switch, "enforceNodeGroupMinSize", Lacks,
        ("Enforce Node Group Minimum Size", ""), "Grow a group to its minimum although no pod waits"),
    setting("startup-taints", Labels, "startupTaints", Lacks,
        ("Startup Taints", ""), "Keys of taints that a node carries only while it starts"),

    setting("max-nodes-total", Count, "resourceLimits.maxNodesTotal", Hosted("0"),
        ("Maximum Nodes", "0"), "The most nodes in the cluster, autoscaled or not; 0 for no limit"),
    setting("min-cores", Count, "resourceLimits.cores.min", Classic("0"),
        ("Minimum Number of Cores", "0"), "The fewest cores in the cluster"),
    setting("max-cores", Count, "resourceLimits.cores.max", Classic("11520"),
        ("Maximum Number of Cores", "Unlimited"), "The most cores in the cluster"),
    setting("min-memory", Count, "resourceLimits.memory.min", Classic("0"),
        ("Minimum Memory (GiB)", "0"), "The least memory in the cluster, in GiB"),
    setting("max-memory", Count, "resourceLimits.memory.max", Classic("230400"),
        ("Maximum Memory (GiB)", "Unlimited"), "The most memory in the cluster, in GiB"),
    setting("gpu-limit", Gpus, "resourceLimits.gpus", Classic(""),
        ("GPU Limitations", ""), "Bounds on the GPUs of one type. Repeat it for each; together they replace the list"),

    setting("scale-down-enabled", Bool, "scaleDown.enabled", Classic("false"),
        ("Enabled", "Yes"), "Remove nodes that are not needed"),
    setting("scale-down-unneeded-time", Duration, "scaleDown.unneededTime", Classic(""),
        ("Node Unneeded Time", ""), "How long a node must be unneeded before it is removed"),
    setting("scale-down-utilization-threshold", Share, "scaleDown.utilizationThreshold", Classic("0.5"),
        ("Node Utilization Threshold", "0.5"), "A node may be removed while its pods request less than this share"),
    setting("scale-down-delay-after-add", Duration, "scaleDown.delayAfterAdd", Classic(""),
        ("Delay After Node Added", ""), "How long after a scale-up no node is removed"),
    setting("scale-down-delay-after-delete", Duration, "scaleDown.delayAfterDelete", Classic(""),
        ("Delay After Node Deleted", ""), "How long after a removal no other begins"),
    setting("scale-down-delay-after-failure", Duration, "scaleDown.delayAfterFailure", Classic(""),
        ("Delay After Node Deletion Failure", ""), "How long after a failed removal no other begins"),
    setting("cordon-node-before-terminating", Switch, "scaleDown.cordonNodeBeforeTerminating", Lacks,
        ("Cordon Node Before Terminating", ""), "Cordon a node, as well as tainting it, while it is drained"),
];
