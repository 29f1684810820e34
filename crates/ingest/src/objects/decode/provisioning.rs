//! ProvisioningRequests.

use bellows_core::model::{Object, ProvisioningClass, ProvisioningRequest, ProvisioningStage, Str};
use serde::Deserialize;

use super::wire::{Condition, Manifest, Named, Pairs};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    provisioning_class_name: Str,
    pod_sets: Vec<PodSet>,
    parameters: Pairs,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSet {
    pod_template_ref: Named,
    count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    conditions: Vec<Condition>,
}

pub fn request(Manifest { metadata, spec, status, .. }: Manifest<Spec, Status>) -> Option<Object> {
    let created = metadata.created();
    let since = |name| Condition::holding(&status.conditions, name).map(|condition| condition.since(created));
    let has_ended = since("BookingExpired").is_some() || since("CapacityRevoked").is_some();
    Some(Object::ProvisioningRequest(ProvisioningRequest {
        uid: metadata.uid,
        created,
        class: match &*spec.provisioning_class_name {
            "check-capacity.autoscaling.x-k8s.io" => Some(ProvisioningClass::CheckCapacity),
            "best-effort-atomic-scale-up.autoscaling.x-k8s.io" => Some(ProvisioningClass::AtomicScaleUp),
            _ => None,
        },
        pod_sets: spec.pod_sets.into_iter().map(|set| (set.pod_template_ref.name, set.count)).collect(),
        no_retry: spec.parameters.get("noRetry").is_some_and(|value| &**value == "true"),
        processor: spec.parameters.get("processorInstance").cloned().unwrap_or_default(),
        accepted: since("Accepted").is_some(),
        stage: match (since("Failed"), since("Provisioned")) {
            (Some(at), _) => ProvisioningStage::Closed(at),
            (None, Some(at)) if has_ended => ProvisioningStage::Closed(at),
            (None, Some(at)) => ProvisioningStage::Booked(at),
            (None, None) => ProvisioningStage::Open,
        },
    }))
}
