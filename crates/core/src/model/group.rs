//! Node groups and their machines, for the Machine API and Cluster API alike.

use std::sync::Arc;
use std::time::Duration;

use bellows_catalog::{Cloud, Constraint, InstanceType};
use serde::{Deserialize, Serialize};

use super::{CPU, Labels, MEMORY, MIB, MachineSpec, ObjectId, ObjectKey, Resources, Str, Taint, keys};
use crate::Time;

/// A MachineSet, MachineDeployment or MachinePool, autoscaled or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    pub id: ObjectId,
    pub uid: Str,
    /// Moves with every change of the spec, so it is what a resize is conditional on.
    pub generation: i64,
    pub replicas: u32,
    pub observed_replicas: u32,
    pub scaling: Scaling,
    /// Its controller leaves it alone, whether or not it has bounds.
    #[serde(default)]
    pub paused: bool,
    #[serde(rename = "blueprint")]
    pub declared: DeclaredNode,
    pub options: GroupOptions,
    /// The MachineDeployment that owns this set, and the set's revision in it.
    pub parent: Option<(ObjectId, i64)>,
    /// A MachinePool's members.
    pub provider_ids: Vec<Str>,
    /// The field manager that last wrote the replica count.
    pub replicas_manager: Option<Str>,
    pub cluster_name: Option<Str>,
    pub labels: Labels,
    /// Annotations that could not be read and were passed over.
    pub warnings: Vec<Str>,
    /// A hash of all that a derived group takes over from this one. Only a set of the Machine API has one.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub revision: Str,
    /// What limits the instance types that it can be copied with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<Constraint>,
    /// Set on a MachineSet that bellows has created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub derivation: Option<Derivation>,
    /// That of its template.
    #[serde(default, skip_serializing_if = "MachineSpec::is_empty")]
    pub spec: Arc<MachineSpec>,
}

/// A MachineSet as a copy of another, with an instance type of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Derivation {
    /// The name of a set in the same namespace.
    pub source: Str,
    pub instance_type: Str,
    pub spot: bool,
    /// That of the source, when it was copied.
    pub revision: Str,
}

impl Group {
    /// The group that it was derived from, which may be gone.
    pub fn source(&self) -> Option<ObjectId> {
        self.derivation.as_ref().map(|derivation| derivation.source_of(&self.id))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scaling {
    Auto(Bounds),
    /// It has no bounds, or auto-discovery passes it over.
    Manual,
    /// Paused, or the other machine API has authority over it.
    Paused,
    Invalid(Str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
}

/// What a group or machine declares about its node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeclaredNode {
    pub instance_type: Option<Str>,
    pub region: Option<Str>,
    pub zone: Option<Str>,
    /// Where no zone is named: a value that machines in the same zone share, such as a subnet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Str>,
    /// What sets two machines of one instance type apart, such as attached GPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware: Option<Str>,
    /// The label under which the cloud's CSI driver repeats the zone.
    pub csi_zone_key: Option<Str>,
    pub root_disk: Option<i64>,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// The advertised size. Zero means not declared.
    pub nominal: Resources,
    pub attach_limits: Vec<(Str, i64)>,
    pub infrastructure: Option<ObjectKey>,
}

impl DeclaredNode {
    pub fn is_windows(&self) -> bool {
        self.labels.is_windows()
    }

    /// `None` on any other cloud, and for Cluster API.
    pub fn cloud(&self) -> Option<Cloud> {
        Cloud::ALL.into_iter().find(|cloud| self.csi_zone_key.as_deref() == Some(cloud.csi_zone_key()))
    }

    /// What the name of its instance type tells.
    pub fn sold_as(&self) -> Option<InstanceType> {
        bellows_catalog::lookup(self.instance_type.as_ref()?).filter(|sold| Some(sold.cloud) == self.cloud())
    }

    /// The advertised size. Until the provider has published it, that of the instance type.
    pub fn size(&self) -> Resources {
        let mut size = self.nominal.clone();
        let is_published = size.milli_cpu > 0 && size.memory > 0;
        let Some(sold) = (!is_published).then(|| self.sold_as()).flatten() else { return size };
        for (name, amount) in [(CPU, i64::from(sold.cores) * 1000), (MEMORY, i64::from(sold.memory_mib) * MIB)] {
            if size.get(name) == 0 {
                size.set(name, amount);
            }
        }
        if size.gpu().is_none() {
            size.set(keys::GPU_RESOURCES[0], sold.gpus.into());
        }
        size
    }
}

/// Per-group overrides of the flags.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupOptions {
    pub utilization_threshold: Option<f64>,
    pub gpu_utilization_threshold: Option<f64>,
    pub unneeded_time: Option<Duration>,
    pub unready_time: Option<Duration>,
    pub provision_time: Option<Duration>,
    pub startup_time: Option<Duration>,
    /// None of its machines is cancelled after a rush.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keeps_booting_machines: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    pub id: ObjectId,
    pub uid: Str,
    pub created: Time,
    pub owner: Option<ObjectId>,
    pub provider_id: Option<Str>,
    /// `status.nodeRef`.
    pub node: Option<Str>,
    pub deleting: bool,
    /// Paused, or the other machine API has authority over it.
    #[serde(default)]
    pub paused: bool,
    pub mark: Option<Mark>,
    #[serde(rename = "trouble")]
    pub problem: Option<MachineProblem>,
    #[serde(rename = "blueprint")]
    pub declared: DeclaredNode,
    #[serde(default, skip_serializing_if = "MachineSpec::is_empty")]
    pub spec: Arc<MachineSpec>,
}

impl Machine {
    pub(crate) fn has_failed(&self) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.kind == ProblemKind::Failed)
    }

    /// Whether its set's controller deletes it as readily as a machine with the delete annotation.
    pub fn goes_first(&self) -> bool {
        self.mark.is_some() || self.problem.as_ref().is_some_and(|problem| problem.kind.is_error())
    }
}

/// Who set a machine's delete annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mark {
    Ours,
    Foreign,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MachineProblem {
    pub kind: ProblemKind,
    /// The provider's own words.
    pub message: Str,
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProblemKind {
    /// Final until the machine is deleted.
    Failed,
    /// The cloud refuses to create the instance and the provider keeps asking: out of stock, as a rule.
    NoInstance,
    /// It shows an error but is still being reconciled, and may yet join.
    Erring,
    /// The provider's requests are throttled or cannot be made. Another group of the account would fare no better.
    Throttled,
    /// The cloud answers with an error of its own, which usually passes.
    Transient,
}

impl ProblemKind {
    /// Whether it shows in the Machine's own error fields, which its set's controller reads.
    pub fn is_error(self) -> bool {
        matches!(self, ProblemKind::Failed | ProblemKind::Erring)
    }
}

/// A Cluster API infrastructure template: the size and platform of the machines made from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Infrastructure {
    pub capacity: Resources,
    pub labels: Labels,
    #[serde(default, rename = "instanceType", skip_serializing_if = "Option::is_none")]
    pub instance_type: Option<Str>,
}
