//! Label and annotation keys that more than one module or crate needs.

/// The fault to inject; see [`Failure`](crate::Failure).
pub const FAILURE: &str = "lab.bellows.dev/failure";
/// Time from a created instance to its node.
pub const BOOT_TIME: &str = "lab.bellows.dev/boot-time";
/// Time from Ready until the node has its GPUs, and its late labels and resources.
pub const GPU_DELAY: &str = "lab.bellows.dev/gpu-delay";
/// Labels that an agent puts on the node, as `key=value,key=value`.
pub const LATE_LABELS: &str = "lab.bellows.dev/late-labels";
/// Extended resources that a device plugin advertises, as `name=amount,name=amount`.
pub const LATE_RESOURCES: &str = "lab.bellows.dev/late-resources";
/// The node's exact memory capacity.
pub const MEMORY_CAPACITY: &str = "lab.bellows.dev/memory-capacity";
/// Memory kept from pods, not counting the eviction threshold.
pub const RESERVED_MEMORY: &str = "lab.bellows.dev/reserved-memory";
/// CPU kept from pods.
pub const RESERVED_CPU: &str = "lab.bellows.dev/reserved-cpu";
/// The node's pod capacity.
pub const MAX_PODS: &str = "lab.bellows.dev/max-pods";
/// Label on the platform's DaemonSets and their pods; the value is the DaemonSet's name.
pub const PLATFORM_DAEMON: &str = "lab.bellows.dev/platform-daemon";

/// Nominal cores of a set's machines.
pub const VCPU: &str = "machine.openshift.io/vCPU";
/// Nominal memory of a set's machines, in MiB.
pub const MEMORY_MB: &str = "machine.openshift.io/memoryMb";
/// GPUs of a set's machines.
pub const GPU_COUNT: &str = "machine.openshift.io/GPU";
/// Labels that an empty group's nodes would have, as `key=value,key=value`.
pub const CAPACITY_LABELS: &str = "capacity.cluster-autoscaler.kubernetes.io/labels";
/// Taints that an empty group's nodes would have, as `key=value:Effect,key:Effect`.
pub const CAPACITY_TAINTS: &str = "capacity.cluster-autoscaler.kubernetes.io/taints";
/// Nominal CPU of a Cluster API group's machines.
pub const CAPACITY_CPU: &str = "capacity.cluster-autoscaler.kubernetes.io/cpu";
/// Nominal memory of a Cluster API group's machines.
pub const CAPACITY_MEMORY: &str = "capacity.cluster-autoscaler.kubernetes.io/memory";
/// Ephemeral storage of a Cluster API group's machines.
pub const CAPACITY_DISK: &str = "capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk";
/// Pod capacity of a Cluster API group's machines.
pub const CAPACITY_PODS: &str = "capacity.cluster-autoscaler.kubernetes.io/maxPods";
/// GPUs of a Cluster API group's machines.
pub const CAPACITY_GPUS: &str = "capacity.cluster-autoscaler.kubernetes.io/gpu-count";
/// On a node: `<namespace>/<name>` of its Machine.
pub const MACHINE: &str = "machine.openshift.io/machine";
/// On a Machine: the cloud's word for the state of its instance.
pub const INSTANCE_STATE: &str = "machine.openshift.io/instance-state";
/// On a Machine: `Windows` hands it to the Windows Machine Config Operator.
pub const OS_ID: &str = "machine.openshift.io/os-id";
/// On a spot Machine and its node.
pub const INTERRUPTIBLE: &str = "machine.openshift.io/interruptible-instance";
/// The extended resource that GPUs are advertised as.
pub const GPU_RESOURCE: &str = "nvidia.com/gpu";
/// On a pod: how long it takes to become Ready, how long it runs, and how long it takes to stop.
pub const START_TIME: &str = "lab.bellows.dev/start-time";
pub const RUN_TIME: &str = "lab.bellows.dev/run-time";
pub const STOP_TIME: &str = "lab.bellows.dev/stop-time";
