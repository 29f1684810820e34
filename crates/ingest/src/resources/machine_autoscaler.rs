//! A MachineAutoscaler, and the annotations that it stands for on its MachineSet.

use bellows_core::model::{Kind, MIB, ObjectId, ObjectKey, keys};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Invalid, read_spec};
use crate::Provider;
use crate::decode::wire::text;
use crate::decode::{CAPACITY, MACHINE_API, MAX_SIZE, MIN_SIZE};
use crate::edit::{annotate, annotation, remove_annotation};

/// On a MachineSet: `<namespace>/<name>` of the MachineAutoscaler that has claimed it.
pub const OWNER_ANNOTATION: &str = "autoscaling.openshift.io/machineautoscaler";
const TARGET_API_VERSION: &str = "machine.openshift.io/v1beta1";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineAutoscaler {
    pub key: ObjectKey,
    pub spec: MachineAutoscalerSpec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineAutoscalerSpec {
    #[serde(default)]
    pub min_replicas: i32,
    pub max_replicas: i32,
    pub scale_target_ref: TargetRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TargetRef {
    pub api_version: String,
    pub kind: String,
    pub name: String,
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

    /// The MachineSet that it scales.
    pub fn target(&self) -> Result<ObjectId, Invalid> {
        let TargetRef { api_version, kind, name } = &self.spec.scale_target_ref;
        let wrong = |field, found: &str, wanted: &str| {
            (found != wanted).then(|| format!("spec.scaleTargetRef.{field}: {found:?} is not supported; use {wanted}"))
        };
        let faults = [
            wrong("apiVersion", api_version, TARGET_API_VERSION),
            wrong("kind", kind, Kind::MachineSet.name()),
            name.is_empty().then(|| "spec.scaleTargetRef.name: missing; name a MachineSet".to_owned()),
        ];
        Invalid::unless_empty(faults.into_iter().flatten().collect())?;
        Ok(ObjectId::new(Kind::MachineSet, self.key.sibling(&name.as_str().into())))
    }

    /// Claims a MachineSet, and gives it the bounds and any capacity annotation that it lacks. Returns whether it
    /// changed. An invalid resource, or a set that another has claimed, changes nothing.
    pub fn apply_to(&self, machine_set: &mut Value) -> Result<bool, Invalid> {
        self.validate()?;
        let owner = self.key.to_string();
        if let Some(other) = annotation(machine_set, OWNER_ANNOTATION).filter(|other| *other != owner) {
            let fault = format!("spec.scaleTargetRef: the MachineSet belongs to the MachineAutoscaler {other:?}");
            return Err(Invalid(vec![fault]));
        }
        let mut changed = annotate(machine_set, OWNER_ANNOTATION, &owner);
        for (name, size) in [(MIN_SIZE, self.spec.min_replicas), (MAX_SIZE, self.spec.max_replicas)] {
            changed |= annotate(machine_set, &format!("{MACHINE_API}/{name}"), &size.to_string());
        }
        Ok(copy_capacity(machine_set) | changed)
    }

    /// Takes the claim and the bounds off a MachineSet, unless another has claimed it. Returns whether it changed.
    pub fn remove_from(&self, machine_set: &mut Value) -> bool {
        let is_ours = annotation(machine_set, OWNER_ANNOTATION) == Some(&self.key.to_string());
        if is_ours {
            for key in [OWNER_ANNOTATION, &format!("{MACHINE_API}/{MIN_SIZE}"), &format!("{MACHINE_API}/{MAX_SIZE}")] {
                remove_annotation(machine_set, key);
            }
        }
        is_ours
    }
}

fn copy_capacity(machine_set: &mut Value) -> bool {
    let older = |name| annotation(machine_set, &format!("{MACHINE_API}/{name}")).map(str::to_owned);
    let gpu_type = |count: String| if count == "0" { String::new() } else { keys::GPU_RESOURCES[0].to_owned() };
    let copies = [
        ("cpu", older("vCPU")),
        ("memory", older("memoryMb").and_then(|text| text.parse::<u32>().ok()).map(|n| decimal(i64::from(n) * MIB))),
        ("gpu-count", older("GPU")),
        ("gpu-type", older("GPU").map(gpu_type)),
        ("maxPods", older("maxPods")),
    ];
    let mut changed = false;
    for (name, value) in copies {
        let key = format!("{CAPACITY}/{name}");
        if let Some(value) = value.filter(|_| annotation(machine_set, &key).is_none()) {
            changed |= annotate(machine_set, &key, &value);
        }
    }
    changed
}

/// The canonical form of a decimal quantity: the largest suffix that keeps it whole.
fn decimal(amount: i64) -> String {
    let suffixes = [(1_000_000_000, "G"), (1_000_000, "M"), (1_000, "k")];
    let (unit, suffix) = suffixes.into_iter().find(|(unit, _)| amount > 0 && amount % unit == 0).unwrap_or((1, ""));
    format!("{}{suffix}", amount / unit)
}
