//! Well-known label, taint and resource names.

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const OS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];
pub const WINDOWS: &str = "windows";
pub const ARCH: [&str; 2] = ["kubernetes.io/arch", "beta.kubernetes.io/arch"];
pub const INSTANCE_TYPE: [&str; 2] = ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"];
pub const ZONE: [&str; 2] = ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"];
pub const REGION: [&str; 2] = ["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"];
pub const ROLE_PREFIX: &str = "node-role.kubernetes.io/";
pub const WORKER_ROLE: &str = "node-role.kubernetes.io/worker";
pub const CONTROL_PLANE_ROLES: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
pub const OS_ID: &str = "node.openshift.io/os_id";
pub const SPOT: &str = "machine.openshift.io/interruptible-instance";
pub const CLUSTER_API_SPOT: &str = "cluster.x-k8s.io/interruptible";
pub const ACCELERATOR: &str = "cluster-api/accelerator";

/// The annotations of nodes and pods that the model keeps.
pub const ANNOTATION_PREFIX: &str = "bellows.dev/";
/// A ReplicaSet that shrinks deletes its Ready pods in the order of this annotation, lowest first.
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// A copy of the deletion cost that bellows wrote. A cost that differs from it is somebody else's.
pub const OWN_DELETION_COST: &str = "bellows.dev/pod-deletion-cost";
/// On a Deployment or its pods: whether a new pod is Ready before an old one is evicted.
pub const START_FIRST: &str = "bellows.dev/start-before-evicting";
/// On a pod from which bellows has taken the label [`TEMPLATE_HASH`]. Its value is the name of the pod's ReplicaSet.
pub const DETACHED_FROM: &str = "bellows.dev/detached-from";
pub const TEMPLATE_HASH: &str = "pod-template-hash";

pub const DELETION_TAINT: &str = "ToBeDeletedByClusterAutoscaler";
pub const CANDIDATE_TAINT: &str = "DeletionCandidateOfClusterAutoscaler";
/// On a node that should empty by itself. Its value is the deletion cost of the node's pods, without the minus sign.
pub const STEERING_TAINT: &str = "bellows.dev/scale-down-candidate";
/// The taints that bellows sets.
pub const OWN_TAINTS: [&str; 3] = [DELETION_TAINT, CANDIDATE_TAINT, STEERING_TAINT];
pub const UNSCHEDULABLE_TAINT: &str = "node.kubernetes.io/unschedulable";
/// What a removal and its cordon put on a node.
pub(crate) const REMOVAL_TAINTS: [&str; 2] = [DELETION_TAINT, UNSCHEDULABLE_TAINT];
pub const STARTUP_TAINT_PREFIXES: [&str; 2] =
    ["startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/"];
pub const STATUS_TAINT_PREFIX: &str = "status-taint.cluster-autoscaler.kubernetes.io/";

/// Taints under which a node does not count as ready, whatever its conditions say.
pub const UNREADY_TAINTS: [&str; 4] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
];

/// Taints that describe one node's state, so a new node of its group will not have them.
pub const CONDITION_TAINTS: [&str; 11] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    UNSCHEDULABLE_TAINT,
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/pid-pressure",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cloudprovider.kubernetes.io/shutdown",
    "cloud.google.com/impending-node-termination",
    "NodeWithImpairedVolumes",
];

pub const GPU_RESOURCES: [&str; 5] =
    ["nvidia.com/gpu", "habana.ai/gaudi", "gpu.intel.com/xe", "amd.com/gpu", "microsoft.com/directx"];

/// Devices of a DRA driver are counted as the extended resource `dra:<driver>`.
pub const DEVICE_PREFIX: &str = "dra:";

pub const HUGE_PAGES_PREFIX: &str = "hugepages-";

/// Where OpenShift keeps the objects of each machine API.
pub const MACHINE_API_NAMESPACE: &str = "openshift-machine-api";
pub const CLUSTER_API_NAMESPACE: &str = "openshift-cluster-api";

pub const DEFAULT_SCHEDULER: &str = "default-scheduler";
