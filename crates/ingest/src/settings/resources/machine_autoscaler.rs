//! A MachineAutoscaler, and the annotations that it stands for on its group.

use bellows_core::Snapshot;
use bellows_core::model::{Kind, ObjectId, ObjectKey};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Invalid, MachineAutoscalerSpec, TargetRef, capacity, read_spec};
use crate::objects::Provider;
use crate::objects::decode::wire::text;
use crate::objects::decode::{CLUSTER_API, MACHINE_API, MAX_SIZE, MIN_SIZE};
use crate::objects::edit::{annotate, annotation, remove_annotation};

/// On a group: `<namespace>/<name>` of the MachineAutoscaler that has claimed it.
pub const OWNER_ANNOTATION: &str = "autoscaling.openshift.io/machineautoscaler";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineAutoscaler {
    pub key: ObjectKey,
    pub spec: MachineAutoscalerSpec,
}

impl TargetRef {
    /// The kind of group that it names. Any version of Cluster API will do.
    pub fn group_kind(&self) -> Result<Kind, Invalid> {
        let TargetRef { api_version, kind, name } = self;
        let refuse = |fault: String| Invalid(vec![format!("spec.scaleTargetRef.{fault}")]);
        let kinds: &[Kind] = match api_version.split_once('/') {
            Some((MACHINE_API, "v1beta1")) => &[Kind::MachineSet],
            Some((CLUSTER_API, _)) => &[Kind::CapiMachineDeployment, Kind::CapiMachineSet, Kind::CapiMachinePool],
            _ => {
                let fix = format!("use {MACHINE_API}/v1beta1 or a version of {CLUSTER_API}");
                return Err(refuse(format!("apiVersion: {api_version:?} is not supported; {fix}")));
            }
        };
        if name.is_empty() {
            return Err(refuse("name: missing; name the group to scale".into()));
        }
        kinds.iter().copied().find(|known| known.name() == kind).ok_or_else(|| {
            let known: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
            refuse(format!("kind: {kind:?} is not supported; use {}", known.join(" or ")))
        })
    }
}

impl MachineAutoscaler {
    /// Reads a manifest, checking only the types of its fields. Without a namespace it is in `openshift-machine-api`.
    pub fn from_value(resource: &Value) -> Result<Self, Invalid> {
        let metadata = &resource["metadata"];
        let namespace = metadata["namespace"].as_str().unwrap_or(Provider::MACHINE_API_NAMESPACE);
        Ok(MachineAutoscaler { key: ObjectKey::new(namespace, text(&metadata["name"])), spec: read_spec(resource)? })
    }

    /// The webhook's check, which does not look at the target.
    pub fn validate(&self) -> Result<(), Invalid> {
        let (min, max) = (self.spec.min_replicas, self.spec.max_replicas);
        let faults = [
            (min < 0).then(|| format!("spec.minReplicas: {min} is negative; set it to 0 or more")),
            (max < min.max(0)).then(|| format!("spec.maxReplicas: {max} is too low; set it to {} or more", min.max(1))),
        ];
        Invalid::unless_empty(faults.into_iter().flatten().collect())
    }

    /// The group that it scales, taken to be in its own namespace.
    pub fn target(&self) -> Result<ObjectId, Invalid> {
        let target = &self.spec.scale_target_ref;
        Ok(ObjectId::new(target.group_kind()?, self.key.sibling(&target.name.as_str().into())))
    }

    /// The group that it scales in a cluster. OpenShift keeps Cluster API groups in a namespace of their own.
    pub fn target_in(&self, snapshot: &Snapshot) -> Result<ObjectId, Invalid> {
        let own = self.target()?;
        let apart = own.kind.is_cluster_api().then_some(Provider::CLUSTER_API_NAMESPACE);
        // A rendered chart leaves the namespace out.
        let namespaces = [Some(&*own.key.namespace), apart, Some("")].into_iter().flatten();
        let mut candidates = namespaces.map(|home| ObjectId::new(own.kind, ObjectKey::new(home, own.key.name.clone())));
        Ok(candidates.find(|id| snapshot.group(id).is_some()).unwrap_or_else(|| own.clone()))
    }

    /// Claims a group, and gives it the bounds and the capacity annotations. Returns whether it changed.
    /// An invalid resource, or a group that another has claimed, changes nothing.
    pub fn apply_to(&self, group: &mut Value) -> Result<bool, Invalid> {
        self.validate()?;
        let owner = self.key.to_string();
        if let Some(other) = annotation(group, OWNER_ANNOTATION).filter(|other| *other != owner) {
            let fault = format!("spec.scaleTargetRef: the group belongs to the MachineAutoscaler {other:?}");
            return Err(Invalid(vec![fault]));
        }
        let mut changed = annotate(group, OWNER_ANNOTATION, &owner);
        for (key, size) in bound_keys(group).iter().zip([self.spec.min_replicas, self.spec.max_replicas]) {
            changed |= annotate(group, key, &size.to_string());
        }
        Ok(capacity::copy(group) | changed)
    }
}

/// Undoes [`MachineAutoscaler::apply_to`], unless another than `owner` has the group. Returns whether it changed.
pub fn release(group: &mut Value, owner: &ObjectKey) -> bool {
    let is_ours = annotation(group, OWNER_ANNOTATION) == Some(&owner.to_string());
    if is_ours {
        remove_annotation(group, OWNER_ANNOTATION);
        for key in bound_keys(group) {
            remove_annotation(group, &key);
        }
        capacity::remove(group);
    }
    is_ours
}

/// The annotations that hold a group's minimum and maximum, which depend on its `apiVersion`.
pub fn bound_keys(group: &Value) -> [String; 2] {
    let api_group = if text(&group["apiVersion"]).starts_with(CLUSTER_API) { CLUSTER_API } else { MACHINE_API };
    [MIN_SIZE, MAX_SIZE].map(|name| format!("{api_group}/{name}"))
}
