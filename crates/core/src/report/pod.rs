//! What becomes of each pod that has no node.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::{BackedOff, Breach, Hold};
use crate::Time;
use crate::fit::Misfit;
use crate::model::{ObjectId, Pod, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PendingPods {
    #[serde(serialize_with = "pod_keys")]
    pub pods: Vec<Arc<Pod>>,
    pub verdict: PodVerdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disagreement: Option<Disagreement>,
}

/// The scheduler keeps refusing a pod for which the planner sees room, and is believed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Disagreement {
    pub node: Str,
    /// The scheduler's own.
    pub message: Str,
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (node, message) = (&self.node, self.message.trim_end_matches('.'));
        write!(
            f,
            "bellows and the scheduler disagree: bellows found room on node {node}, and the scheduler says {message:?}"
        )
    }
}

pub(super) fn pod_keys<S: Serializer>(pods: &[Arc<Pod>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(pods.iter().map(|pod| &pod.key))
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum PodVerdict {
    /// This pass orders a node for it.
    Ordered {
        group: ObjectId,
    },
    /// A node for it is on its way.
    Awaiting {
        group: ObjectId,
    },
    /// A node is ordered for it once those on their way are ready, unless the scheduler finds it room on them.
    TopUp,
    /// It fits a node that exists, so the scheduler should place it.
    Fits {
        node: Str,
    },
    /// The scheduler refuses it where it seems to fit. A node is being tried for a pod like it, or was `tried` in vain.
    Disputed {
        tried: Option<Str>,
    },
    /// No group can help. There is one entry for each group that is meant to be autoscaled.
    Stuck {
        refusals: Vec<GroupRefusal>,
    },
    Held {
        hold: Hold,
    },
    Young {
        until: Time,
    },
    /// The scheduler has not judged it yet.
    Queued,
    Gated {
        gate: Str,
    },
    Nominated {
        node: Str,
    },
    Expendable {
        priority: i32,
        cutoff: i32,
    },
    /// A DaemonSet pod can run only on the node that it was made for.
    Daemon,
    OtherScheduler {
        scheduler: Str,
    },
    ConsumesRequest {
        request: Str,
    },
    Terminating,
    Unreadable {
        why: Str,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupRefusal {
    pub group: ObjectId,
    pub refusal: Refusal,
}

/// Why a group gives a pod no node.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Refusal {
    Misfit {
        misfit: Misfit,
    },
    /// The pod does not fit a new node of the group, whatever its template says.
    DidNotLand {
        node: Str,
    },
    AtMaximum {
        max: u32,
    },
    /// A source and its derived groups have as many replicas together as the source's maximum.
    AtSharedMaximum {
        source: ObjectId,
        max: u32,
    },
    /// A derived group that the policy no longer allows.
    Retired,
    /// A derived group that lacks an edit of its source.
    Outdated,
    /// A derived group that the role does not allow to be created.
    MayNotCreate,
    Limits {
        breaches: Vec<Breach>,
    },
    BackedOff {
        backoff: BackedOff,
    },
    Unhealthy {
        unready: u32,
    },
    NoTemplate,
    /// Its nodes have GPUs, which the pod does not need, and an ordinary group fits the pod.
    Special,
    Invalid {
        why: Str,
    },
    /// The pass has ordered as many nodes as one may, or the group's last resize is still unconfirmed.
    NextPass,
}

impl fmt::Display for PodVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            PodVerdict::Ordered { group } => write!(f, "a node is being ordered from {}", group.key.name),
            PodVerdict::Awaiting { group } => write!(f, "a node of {} is on its way", group.key.name),
            PodVerdict::Fits { node } => write!(f, "there is room on node {node}"),
            PodVerdict::Disputed { tried: None } => write!(f, "one new node is tried first, for a pod like it"),
            PodVerdict::Disputed { tried: Some(node) } => {
                write!(f, "the scheduler refused the new node {node} too, so no other is added")
            }
            PodVerdict::Stuck { refusals } if refusals.is_empty() => write!(f, "no group is autoscaled"),
            PodVerdict::Stuck { .. } => write!(f, "no group can help"),
            PodVerdict::Held { hold } => write!(f, "{hold}"),
            PodVerdict::Young { .. } => write!(f, "the delay for new pods is running"),
            PodVerdict::TopUp => write!(f, "more nodes are ordered once the scheduler has filled those on their way"),
            PodVerdict::Queued => write!(f, "the scheduler has not tried yet"),
            PodVerdict::Gated { gate } => write!(f, "held by the scheduling gate {gate}"),
            PodVerdict::Nominated { node } => write!(f, "nominated to node {node}"),
            PodVerdict::Expendable { priority, cutoff } => {
                write!(f, "priority {priority} is under the cutoff of {cutoff}")
            }
            PodVerdict::Daemon => write!(f, "a DaemonSet pod can use no other node"),
            PodVerdict::OtherScheduler { scheduler } => {
                write!(f, "the scheduler {scheduler} is not among those allowed")
            }
            PodVerdict::ConsumesRequest { request } => write!(f, "waiting for ProvisioningRequest {request}"),
            PodVerdict::Terminating => write!(f, "being deleted"),
            PodVerdict::Unreadable { why } => write!(f, "the pod cannot be read: {why}"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Refusal::Misfit { misfit } => write!(f, "{misfit}"),
            Refusal::DidNotLand { node } => write!(f, "the pod did not fit the group's fresh node {node}"),
            Refusal::AtMaximum { max } => write!(f, "the group is at its maximum of {max}"),
            Refusal::AtSharedMaximum { source, max } => {
                write!(f, "{} and its derived groups are at their shared maximum of {max}", source.key.name)
            }
            Refusal::Retired => write!(f, "the policy no longer offers this derived group, or its source is gone"),
            Refusal::Outdated => write!(f, "the derived group has yet to take over an edit of its source"),
            Refusal::MayNotCreate => write!(f, "the autoscaler's role does not allow creating MachineSets"),
            Refusal::Limits { breaches } => {
                write!(f, "{}", breaches.iter().map(Breach::to_string).collect::<Vec<_>>().join("; "))
            }
            Refusal::BackedOff { backoff } => write!(f, "the group is backed off because {}", backoff.failure),
            Refusal::Unhealthy { unready } => write!(f, "the group is unhealthy: {unready} nodes are not ready"),
            Refusal::NoTemplate => write!(
                f,
                "the size of the group's nodes is unknown; set the annotations \
                 capacity.cluster-autoscaler.kubernetes.io/cpu and /memory"
            ),
            Refusal::Special => write!(f, "GPU nodes are not added for a pod that an ordinary group fits"),
            Refusal::Invalid { why } => write!(f, "{why}"),
            Refusal::NextPass => write!(f, "the group can grow again in the next pass"),
        }
    }
}
