//! Faults that can be injected, and the traces they leave on a Machine.

use serde_json::{Value, json};

use crate::cloud::{self, INSTANCE_MISSING, Trace};
use crate::keys;

/// A fault named by the annotation `lab.bellows.dev/failure`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The cloud has no instance for new Machines.
    OutOfStock,
    /// The account may have no more instances.
    Quota,
    /// The cloud limits the provider's requests.
    Throttled,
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
    pub(crate) const CHOICES: &str =
        "out-of-stock, quota, throttled, never-joins, never-ready, not-ready or instance-lost";

    /// The fault with this annotation value.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "out-of-stock" => Some(Self::OutOfStock),
            "quota" => Some(Self::Quota),
            "throttled" => Some(Self::Throttled),
            "never-joins" => Some(Self::NeverJoins),
            "never-ready" => Some(Self::NeverReady),
            "not-ready" => Some(Self::NotReady),
            "instance-lost" => Some(Self::InstanceLost),
            _ => None,
        }
    }

    /// Whether it keeps a new Machine from getting an instance.
    pub fn prevents_instance(self) -> bool {
        matches!(self, Self::OutOfStock | Self::Quota | Self::Throttled)
    }

    /// What the cloud says about the fault, if it notices it at all.
    pub fn cloud_message(self, machine: &Value) -> Option<String> {
        self.trace(machine).map(|trace| match trace {
            Trace::Retried(message) | Trace::Rejected(message) => message,
            Trace::Vanished => INSTANCE_MISSING.to_owned(),
        })
    }

    fn trace(self, machine: &Value) -> Option<Trace> {
        let (cloud, spec) = cloud::of_machine(machine);
        match self {
            Self::InstanceLost => Some(Trace::Vanished),
            _ => self.prevents_instance().then(|| cloud.trace(self, &spec)),
        }
    }
}

/// Writes a fault into a Machine's status as its cloud's provider does, at the RFC 3339 time `now`.
///
/// Faults that the cloud does not notice leave the Machine as it is.
pub fn record_failure(machine: &mut Value, failure: Failure, now: &str) {
    let (Some(trace), Some(message)) = (failure.trace(machine), failure.cloud_message(machine)) else { return };
    let cloud = cloud::of_machine(machine).0;
    let status = &mut machine["status"];
    if !matches!(trace, Trace::Vanished) {
        // A retry that fails again leaves the time of the first refusal.
        let last = &status["providerStatus"]["conditions"][0];
        let since = if last["status"] == "False" { last["lastTransitionTime"].clone() } else { json!(now) };
        status["providerStatus"]["conditions"] = json!([{
            "type": cloud.creation_condition(), "status": "False", "reason": cloud.refusal_reason(),
            "message": message, "lastTransitionTime": since,
        }]);
    }
    match trace {
        Trace::Retried(_) => return status["phase"] = json!("Provisioning"),
        Trace::Rejected(_) => status["errorReason"] = json!("InvalidConfiguration"),
        Trace::Vanished => {}
    }
    status["phase"] = json!("Failed");
    status["errorMessage"] = json!(message);
    status["lastUpdated"] = json!(now);
    machine["metadata"]["annotations"][keys::INSTANCE_STATE] = json!("Unknown");
}
