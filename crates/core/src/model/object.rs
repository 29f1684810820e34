//! Names of objects, and the one type in which any of them enters a snapshot.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Node,
    Pod,
    Namespace,
    DaemonSet,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Job,
    PodDisruptionBudget,
    PersistentVolumeClaim,
    PersistentVolume,
    StorageClass,
    CsiNode,
    CsiDriver,
    CsiStorageCapacity,
    ResourceClaim,
    ResourceSlice,
    DeviceClass,
    PodTemplate,
    ProvisioningRequest,
    ConfigMap,
    MachineSet,
    Machine,
    CapiMachineDeployment,
    CapiMachineSet,
    CapiMachinePool,
    CapiMachine,
    InfrastructureTemplate,
    ClusterVersion,
}

impl Kind {
    /// The `kind` of its manifests.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Node => "Node",
            Kind::Pod => "Pod",
            Kind::Namespace => "Namespace",
            Kind::DaemonSet => "DaemonSet",
            Kind::ReplicaSet => "ReplicaSet",
            Kind::ReplicationController => "ReplicationController",
            Kind::StatefulSet => "StatefulSet",
            Kind::Job => "Job",
            Kind::PodDisruptionBudget => "PodDisruptionBudget",
            Kind::PersistentVolumeClaim => "PersistentVolumeClaim",
            Kind::PersistentVolume => "PersistentVolume",
            Kind::StorageClass => "StorageClass",
            Kind::CsiNode => "CSINode",
            Kind::CsiDriver => "CSIDriver",
            Kind::CsiStorageCapacity => "CSIStorageCapacity",
            Kind::ResourceClaim => "ResourceClaim",
            Kind::ResourceSlice => "ResourceSlice",
            Kind::DeviceClass => "DeviceClass",
            Kind::PodTemplate => "PodTemplate",
            Kind::ProvisioningRequest => "ProvisioningRequest",
            Kind::ConfigMap => "ConfigMap",
            Kind::MachineSet | Kind::CapiMachineSet => "MachineSet",
            Kind::Machine | Kind::CapiMachine => "Machine",
            Kind::CapiMachineDeployment => "MachineDeployment",
            Kind::CapiMachinePool => "MachinePool",
            Kind::InfrastructureTemplate => "InfrastructureTemplate",
            Kind::ClusterVersion => "ClusterVersion",
        }
    }

    pub fn is_group(self) -> bool {
        matches!(self, Kind::MachineSet | Kind::CapiMachineDeployment | Kind::CapiMachineSet | Kind::CapiMachinePool)
    }

    /// A group whose controller carries no edit of its template to the machines that exist.
    pub fn is_set(self) -> bool {
        matches!(self, Kind::MachineSet | Kind::CapiMachineSet)
    }

    pub fn is_cluster_api(self) -> bool {
        self == Kind::CapiMachine || (self.is_group() && self != Kind::MachineSet)
    }

    /// Whether a scale-up decided without a full list of this kind could repeat an earlier one.
    pub fn counts_capacity(self) -> bool {
        self.is_group() || matches!(self, Kind::Node | Kind::Pod | Kind::Machine | Kind::CapiMachine)
    }
}

/// The namespace is empty for a cluster-scoped object.
#[derive(Clone, Debug, Default, Eq, Serialize, Deserialize)]
pub struct ObjectKey {
    pub namespace: Str,
    pub name: Str,
}

/// Keys are copied far more often than made, so their texts are nearly always at one address, and need not be read.
fn compare(a: &Str, b: &Str) -> Ordering {
    if Str::ptr_eq(a, b) { Ordering::Equal } else { a.cmp(b) }
}

impl PartialEq for ObjectKey {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |a: &Str, b: &Str| Str::ptr_eq(a, b) || a == b;
        is_same(&self.name, &other.name) && is_same(&self.namespace, &other.namespace)
    }
}

impl Ord for ObjectKey {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.namespace, &other.namespace).then_with(|| compare(&self.name, &other.name))
    }
}

impl PartialOrd for ObjectKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for ObjectKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.namespace, &self.name).hash(state);
    }
}

impl ObjectKey {
    pub fn new(namespace: impl Into<Str>, name: impl Into<Str>) -> Self {
        ObjectKey { namespace: namespace.into(), name: name.into() }
    }

    pub fn global(name: impl Into<Str>) -> Self {
        ObjectKey { namespace: Str::default(), name: name.into() }
    }

    /// Another object in the same namespace.
    pub fn sibling(&self, name: &Str) -> Self {
        ObjectKey { namespace: self.namespace.clone(), name: name.clone() }
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.namespace, self.name)
    }
}

/// Displays as `<Kind>/<namespace>/<name>`, which for a group is its id in events, metrics and priority patterns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    pub kind: Kind,
    #[serde(flatten)]
    pub key: ObjectKey,
}

impl ObjectId {
    pub fn new(kind: Kind, key: ObjectKey) -> Self {
        ObjectId { kind, key }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name(), self.key)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Object {
    Node(Box<Node>),
    Pod(Pod),
    /// The pod that a DaemonSet or PodTemplate would make.
    Template(Pod),
    Namespace(Namespace),
    Workload(Workload),
    Budget(Budget),
    Claim(Claim),
    Volume(Volume),
    StorageClass(StorageClass),
    AttachLimits(AttachLimits),
    CsiDriver(CsiDriver),
    StorageCapacity(StorageCapacity),
    DeviceClaim(DeviceClaim),
    DeviceClass(DeviceClass),
    DeviceSlice(DeviceSlice),
    ProvisioningRequest(ProvisioningRequest),
    Priorities(Priorities),
    Group(Box<Group>),
    Machine(Box<Machine>),
    Infrastructure(Infrastructure),
    /// A ClusterVersion that is on its way to this version.
    Upgrade(Str),
    /// It exists, but could not be read for the reason given.
    Unreadable(Str),
}
