//! What the planner asks to be written. An action settles every choice, and names the state that it was decided on.
//!
//! Whoever runs one reads its objects afresh, passes them to [`Action::verify`], writes conditionally on what it read,
//! and reports the [`Outcome`] to [`Memory::record`](crate::Memory::record). Running an action twice is harmless.

mod verify;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
pub use verify::Stale;
pub(crate) use verify::might_be_member;

use crate::model::*;
use crate::report::{Choice, RollbackReason, Template, Utilization};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    Grow {
        resize: Resize,
        purpose: Purpose,
        #[serde(skip)]
        template: Arc<Template>,
    },
    /// Marks the machines for deletion, then lowers the replicas. With no machines listed, it removes replicas for
    /// which none was ever created. If all the machines are Failed, the replicas may fall by fewer, and the set's
    /// controller picks which go.
    Shrink {
        resize: Resize,
        machines: Vec<MachineDeletion>,
    },
    /// Copies an edit of its source into a derived group.
    UpdateGroup {
        group: ObjectId,
        uid: Str,
        derivation: Derivation,
    },
    /// Deletes a derived group that has no replicas and no Machines.
    DeleteGroup {
        group: ObjectId,
        uid: Str,
    },
    /// Removes our own delete annotation from a machine that stays.
    Unmark {
        machine: ObjectId,
        uid: Str,
        group: Option<ObjectId>,
    },
    /// Begins a removal: sets the deletion taint and the [`RemovalNote`], and cordons if asked. The note says
    /// `Cordoned` only if the node was not cordoned already.
    Taint {
        node: Ref,
        cordon: bool,
        cause: RemovalReason,
        utilization: Utilization,
        pods: Vec<Ref>,
    },
    /// Undoes a removal: lifts the taint and the note, and the cordon if the note says that it is ours. Without a note
    /// the taint is the stock autoscaler's, and `uncordon` decides.
    Release {
        node: Ref,
        uncordon: bool,
        why: RollbackReason,
        /// Its machine and group, which show whether a deletion is under way after all.
        machine: Option<ObjectId>,
        group: Option<ObjectId>,
    },
    SoftTaint {
        node: Ref,
        on: bool,
    },
    /// Sets or lifts the soft taint of a node that should empty. Its value holds the deletion cost of the node's pods.
    SteeringTaint {
        node: Ref,
        cost: Option<i32>,
    },
    /// Sets or removes our own deletion cost on a pod. One that somebody else has set stays.
    SetDeletionCost {
        pod: Ref,
        cost: Option<i32>,
    },
    Evict {
        pod: Ref,
        node: Str,
        grace_seconds: u32,
        daemon: bool,
    },
    /// Takes a pod out of its ReplicaSet, which then makes another. It is noted on the pod in the same write.
    Detach {
        pod: Ref,
        node: Str,
        replica_set: Str,
    },
    /// Gives a detached pod back to its ReplicaSet.
    Reattach {
        pod: Ref,
        replica_set: Str,
    },
    /// Evicts a detached pod whose ReplicaSet is gone, since the garbage collector knows nothing of it.
    EvictOrphan {
        pod: Ref,
        replica_set: Str,
        grace_seconds: u32,
    },
    Answer {
        request: Ref,
        answer: Answer,
    },
}

impl Action {
    /// Whether it deletes booting machines that no pod needs.
    pub fn is_cancellation(&self) -> bool {
        matches!(self, Action::Shrink { machines, .. } if machines.iter().any(|m| m.cause == RemovalReason::Cancelled))
    }
}

/// Names an object with its uid, so that a later one of the same name does not match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Ref {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub uid: Str,
}

impl From<&Pod> for Ref {
    fn from(pod: &Pod) -> Self {
        Ref { key: pod.key.clone(), uid: pod.uid.clone() }
    }
}

impl From<&Node> for Ref {
    fn from(node: &Node) -> Self {
        Ref { key: ObjectKey::global(node.name.clone()), uid: node.uid.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Resize {
    pub group: ObjectId,
    pub uid: Str,
    pub generation: i64,
    pub from: u32,
    pub to: u32,
    pub bounds: Bounds,
    /// Set for a derived group. Its maximum is then its source's, and counts all groups of that source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub derivation: Option<Derivation>,
    /// Whether other groups count toward the maximum.
    #[serde(skip)]
    pub shares_maximum: bool,
}

impl Resize {
    /// The derived group that has to be created for it, with the new size.
    pub fn creation(&self) -> Option<&Derivation> {
        self.derivation.as_ref().filter(|_| self.generation == 0 && self.uid.is_empty())
    }

    /// The group whose maximum holds.
    pub fn source(&self) -> ObjectId {
        self.derivation.as_ref().map_or_else(|| self.group.clone(), |derivation| derivation.source_of(&self.group))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Purpose {
    Pods {
        pods: Vec<Ref>,
        /// Set if a cheaper group's node would have held them too.
        #[serde(skip_serializing_if = "Option::is_none")]
        choice: Option<Box<Choice>>,
    },
    Minimum,
    Request {
        request: ObjectKey,
    },
    Headroom,
    Replacement {
        nodes: Vec<Str>,
        cause: RemovalReason,
    },
}

impl Purpose {
    pub fn choice(&self) -> Option<&Choice> {
        if let Purpose::Pods { choice, .. } = self { choice.as_deref() } else { None }
    }
}

/// A machine chosen to go.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MachineDeletion {
    pub machine: ObjectId,
    pub uid: Str,
    pub node: Option<Ref>,
    pub cause: RemovalReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RemovalReason {
    Empty,
    Underutilized,
    Unready,
    /// Its pods run cheaper elsewhere, whatever its utilisation.
    Consolidated,
    /// Its machine differs from its group's template.
    Drifted,
    /// Its machine has reached the age that the policy allows.
    Expired,
    /// The machine failed, or the cloud has no instance for it.
    Failed,
    /// It has had no node for longer than the provision time.
    Unregistered,
    /// It is still booting, and the pods that it was ordered for have found other room or are gone.
    Cancelled,
}

impl RemovalReason {
    /// Whether the node is exchanged for a new one of its own group.
    pub fn is_rotation(self) -> bool {
        matches!(self, RemovalReason::Drifted | RemovalReason::Expired)
    }
}

/// The next condition of a ProvisioningRequest. Each of the first four also sets `Accepted`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Answer {
    CapacityFound,
    CapacityProvisioned,
    /// `Provisioned=False` if it will be retried, else `Failed=True`.
    CapacityNotFound {
        retry: bool,
    },
    MissingTemplate {
        template: Str,
    },
    BookingExpired,
    Expired,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "outcome", content = "detail", rename_all = "camelCase")]
pub enum Outcome {
    Done,
    /// The cluster has moved on since the decision, so the deciding write was not made.
    Stale(String),
    /// A disruption budget refused the eviction, or the role lacks a right that is optional.
    Refused(String),
    /// The server rejected the write.
    Failed(String),
    /// No answer came, so the write may have been applied.
    Unknown(String),
}

impl fmt::Display for RemovalReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            RemovalReason::Empty => "empty",
            RemovalReason::Underutilized => "underutilized",
            RemovalReason::Unready => "unready",
            RemovalReason::Consolidated => "consolidated",
            RemovalReason::Drifted => "drifted",
            RemovalReason::Expired => "expired",
            RemovalReason::Failed => "failed",
            RemovalReason::Unregistered => "unregistered",
            RemovalReason::Cancelled => "cancelled",
        })
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Action::Grow { resize: resize @ Resize { group, from, to, .. }, purpose, .. } => {
                let verb = if resize.creation().is_some() { "create and grow" } else { "grow" };
                write!(f, "{verb} {} {from} -> {to} ", group.key.name)?;
                match purpose {
                    Purpose::Pods { pods, .. } if pods.len() == 1 => write!(f, "for pod {}", pods[0].key),
                    Purpose::Pods { pods, .. } => write!(f, "for {} pods", pods.len()),
                    Purpose::Minimum => write!(f, "toward its minimum"),
                    Purpose::Headroom => write!(f, "for headroom"),
                    Purpose::Replacement { nodes, cause } if cause.is_rotation() => {
                        write!(f, "to replace the {cause} {}", nodes.join(", "))
                    }
                    Purpose::Replacement { nodes, .. } => write!(f, "to replace {}", nodes.join(", ")),
                    Purpose::Request { request } => write!(f, "for ProvisioningRequest {request}"),
                }
            }
            Action::Shrink { resize: Resize { group, from, to, .. }, machines } => {
                write!(f, "shrink {} {from} -> {to}", group.key.name)?;
                machines.iter().try_for_each(|gone| write!(f, ", deleting {} ({})", gone.machine.key.name, gone.cause))
            }
            Action::UpdateGroup { group, derivation, .. } => {
                write!(f, "copy the edit of {} into {}", derivation.source, group.key.name)
            }
            Action::DeleteGroup { group, .. } => write!(f, "delete the empty derived group {}", group.key.name),
            Action::Unmark { machine, .. } => write!(f, "take the delete mark off {}", machine.key.name),
            Action::Taint { node, cause, .. } => write!(f, "begin removing {cause} node {}", node.key),
            Action::Release { node, why, .. } => write!(f, "keep node {}: {why}", node.key),
            Action::SoftTaint { node, on: true } => write!(f, "soft-taint node {}", node.key),
            Action::SoftTaint { node, on: false } => write!(f, "lift the soft taint of node {}", node.key),
            Action::SteeringTaint { node, cost: Some(_) } => write!(f, "steer pods away from node {}", node.key),
            Action::SteeringTaint { node, cost: None } => write!(f, "stop steering pods away from node {}", node.key),
            Action::SetDeletionCost { pod, cost: Some(cost) } => {
                write!(f, "set the deletion cost of {} to {cost}", pod.key)
            }
            Action::SetDeletionCost { pod, cost: None } => write!(f, "remove the deletion cost of {}", pod.key),
            Action::Evict { pod, node, .. } => write!(f, "evict {} from {node}", pod.key),
            Action::Detach { pod, node, .. } => write!(f, "start a new pod for {} before it leaves {node}", pod.key),
            Action::Reattach { pod, replica_set } => write!(f, "give {} back to the ReplicaSet {replica_set}", pod.key),
            Action::EvictOrphan { pod, replica_set, .. } => {
                write!(f, "evict {}, whose ReplicaSet {replica_set} is gone", pod.key)
            }
            Action::Answer { request, answer } => write!(f, "answer ProvisioningRequest {}: {answer}", request.key),
        }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Answer::CapacityFound => write!(f, "the capacity exists"),
            Answer::CapacityProvisioned => write!(f, "the capacity is ordered"),
            Answer::CapacityNotFound { retry: true } => write!(f, "no capacity yet"),
            Answer::CapacityNotFound { retry: false } => write!(f, "no capacity"),
            Answer::MissingTemplate { template } => write!(f, "the PodTemplate {template} is missing or unreadable"),
            Answer::BookingExpired => write!(f, "the booking has expired"),
            Answer::Expired => write!(f, "the request has expired"),
            Answer::Delete => write!(f, "delete it"),
        }
    }
}
