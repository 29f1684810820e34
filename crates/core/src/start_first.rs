//! Which pods are replaced before they are evicted.
//!
//! Such a pod is detached: it loses the label `pod-template-hash`, so its ReplicaSet lets go of it and makes another,
//! while Services and disruption budgets still select it. The Deployment is never written.

use std::fmt;

use serde::Serialize;

use crate::model::{Deployment, Pod, Str, Workload, keys};
use crate::{Config, Snapshot};

/// Why a second copy of a pod must not, or cannot, run beside it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Exclusion {
    NotDeployment,
    NoSurge,
    Volume { claim: Str },
    Device { claim: Str },
}

/// What the executor answers where the Deployment, which no watch shows, allows no surge.
pub const NO_SURGE: &str = "its Deployment has the strategy Recreate, or a maxSurge of 0";

/// Reads the value of [`keys::START_FIRST`].
pub fn parse_annotation(value: &str) -> Option<bool> {
    value.trim().to_ascii_lowercase().parse().ok()
}

fn deployment(workload: Option<&Workload>) -> Option<&Deployment> {
    workload?.deployment.as_ref()
}

/// The pod's own annotation outranks its Deployment's, and that the policy. `workload` is the pod's controller.
pub fn is_asked_for(pod: &Pod, workload: Option<&Workload>, config: &Config) -> bool {
    let own = pod.attributes.annotations.get(keys::START_FIRST).and_then(|value| parse_annotation(value));
    own.or_else(|| deployment(workload)?.starts_first).unwrap_or(config.policy.disruption.start_before_evicting)
}

pub fn exclusion(pod: &Pod, workload: Option<&Workload>, snapshot: &Snapshot) -> Option<Exclusion> {
    let is_deployment = pod.top_owner().is_some_and(|(kind, _)| kind == "Deployment");
    // The hash is put back from the end of the ReplicaSet's name.
    let has_plain_hash = pod.identity.labels.get(keys::TEMPLATE_HASH).is_none_or(|hash| !hash.contains('-'));
    let Some(deployment) = deployment(workload).filter(|_| is_deployment && has_plain_hash) else {
        return Some(Exclusion::NotDeployment);
    };
    if !deployment.may_surge {
        return Some(Exclusion::NoSurge);
    }
    // A claim from a template is named after its pod, and the next pod gets one of its own.
    let is_named = |claim: &&Str| !claim.strip_prefix(&*pod.key.name).is_some_and(|rest| rest.starts_with('-'));
    let is_for_one_node = |claim: &&Str| snapshot.claims.get(&pod.key.sibling(claim)).is_none_or(|found| !found.shared);
    let volume = pod.claims.iter().filter(is_named).find(is_for_one_node);
    let device = || pod.device_claims.iter().find(is_named).map(|claim| Exclusion::Device { claim: claim.clone() });
    volume.map(|claim| Exclusion::Volume { claim: claim.clone() }).or_else(device)
}

/// A pod that is not Ready has nothing to lose.
pub(crate) fn applies(pod: &Pod, workload: Option<&Workload>, snapshot: &Snapshot, config: &Config) -> bool {
    is_asked_for(pod, workload, config) && pod.is_ready() && exclusion(pod, workload, snapshot).is_none()
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exclusion::NotDeployment => write!(f, "it belongs to no Deployment"),
            Exclusion::NoSurge => f.write_str(NO_SURGE),
            Exclusion::Volume { claim } => write!(f, "its claim {claim} can be mounted on only one node"),
            Exclusion::Device { claim } => write!(f, "it shares the device claim {claim}"),
        }
    }
}
