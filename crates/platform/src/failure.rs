//! Faults that can be injected, and the traces they leave on a Machine.

use serde_json::{Value, json};

use crate::keys;
use crate::placement::Placement;

/// A fault named by the annotation `lab.bellows.dev/failure`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// New Machines stay `Provisioning` with the provider's condition, and proceed once the fault is lifted.
    OutOfStock,
    /// New Machines turn `Failed` with `InvalidConfiguration`, for good.
    Quota,
    /// New Machines stay `Provisioned`; no node registers.
    NeverJoins,
    /// New nodes register and stay NotReady.
    NeverReady,
    /// Nodes are NotReady while the fault lasts, including those that were Ready.
    NotReady,
    /// The instance vanishes: the Machine turns `Failed` and its node stops reporting.
    InstanceLost,
}

impl Failure {
    pub(crate) const CHOICES: &str = "out-of-stock, quota, never-joins, never-ready, not-ready or instance-lost";

    /// The fault with this annotation value.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "out-of-stock" => Some(Self::OutOfStock),
            "quota" => Some(Self::Quota),
            "never-joins" => Some(Self::NeverJoins),
            "never-ready" => Some(Self::NeverReady),
            "not-ready" => Some(Self::NotReady),
            "instance-lost" => Some(Self::InstanceLost),
            _ => None,
        }
    }

    /// What the cloud says about the fault, if it notices it at all.
    pub fn cloud_message(self, machine: &Value) -> Option<String> {
        let placement = Placement::of(machine);
        match self {
            Self::OutOfStock => Some(format!(
                "error launching instance: InsufficientInstanceCapacity: there is not enough {} capacity in {}",
                placement.instance_type.unwrap_or("instance"),
                placement.zone.as_deref().unwrap_or("the requested zone"),
            )),
            Self::Quota => Some(
                "error launching instance: VcpuLimitExceeded: the request exceeds the account's vCPU limit".to_owned(),
            ),
            Self::InstanceLost => Some("can't find created instance".to_owned()),
            Self::NeverJoins | Self::NeverReady | Self::NotReady => None,
        }
    }
}

/// Writes a fault into a Machine's status as the provider does, at the RFC 3339 time `now`.
///
/// Faults that the cloud does not notice leave the Machine as it is.
pub fn record_failure(machine: &mut Value, failure: Failure, now: &str) {
    let Some(message) = failure.cloud_message(machine) else { return };
    let status = &mut machine["status"];
    status["lastUpdated"] = json!(now);
    if failure != Failure::InstanceLost {
        status["providerStatus"]["conditions"] = json!([{
            "type": "MachineCreation", "status": "False", "reason": "MachineCreationFailed",
            "message": message, "lastTransitionTime": now,
        }]);
    }
    if failure == Failure::OutOfStock {
        status["phase"] = json!("Provisioning");
        return;
    }
    status["phase"] = json!("Failed");
    status["errorMessage"] = json!(message);
    if failure == Failure::Quota {
        status["errorReason"] = json!("InvalidConfiguration");
    }
    machine["metadata"]["annotations"][keys::INSTANCE_STATE] = json!("Unknown");
}
