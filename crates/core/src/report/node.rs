//! Why each node stays, or how far its removal has come.

use std::fmt;

use serde::Serialize;

use super::{Breach, Cooldown, Hold};
use crate::Time;
use crate::fit::Misfit;
use crate::model::{ObjectId, ObjectKey, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeReport {
    pub name: Str,
    pub group: Option<ObjectId>,
    pub state: NodeState,
    pub utilization: Utilization,
    /// Per hour.
    pub price: f64,
    pub verdict: NodeVerdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeState {
    Ready,
    /// Young, and still waiting for readiness, its labels, its GPU or the end of a startup taint.
    Starting,
    Unready,
    Suspended,
    Deleting,
}

/// Requests as a share of allocatable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Utilization {
    pub cpu: f64,
    pub memory: f64,
    /// Set on a GPU node, where it alone counts.
    pub gpu: Option<f64>,
    /// Set on a node with DRA devices, where it counts unless there is a GPU.
    pub devices: Option<f64>,
}

impl Utilization {
    /// The resource that is held against the threshold, and its share.
    pub fn decisive(&self) -> (&'static str, f64) {
        match (self.gpu, self.devices) {
            (Some(gpu), _) => ("gpu", gpu),
            (None, Some(devices)) => ("devices", devices),
            _ if self.cpu > self.memory => ("cpu", self.cpu),
            _ => ("memory", self.memory),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum NodeVerdict {
    /// Never empty. A plan names the first blocker, and a [detailed](crate::plan_in_detail) one all of them.
    Stays {
        blockers: Vec<Blocker>,
    },
    Unneeded {
        since: Time,
        wait: Wait,
    },
    Removing {
        step: RemovalStep,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Blocker {
    NotAutoscaled,
    ScaleDownOff,
    Held {
        hold: Hold,
    },
    /// The node has the `scale-down-disabled` annotation.
    Annotated,
    Starting,
    Suspended,
    UnreadyRemovalOff,
    /// It is in a MachinePool that keeps no Machine for it, so it cannot be singled out.
    NoMachine,
    /// Its Machine is paused, or the other machine API has authority over it.
    MachinePaused,
    Rollout,
    /// The group is at its minimum, once the nodes that go before this one are counted.
    AtMinimum {
        min: u32,
    },
    Limit {
        breach: Breach,
    },
    /// Lowering the group's replicas might delete this marked or failed machine instead.
    Rival {
        machine: Str,
    },
    Unreadable {
        object: ObjectId,
        why: Str,
    },
    Utilized {
        resource: &'static str,
        share: f64,
        threshold: f64,
    },
    RecentlyAbandoned {
        until: Time,
        why: Box<RollbackReason>,
    },
    /// Its room is promised to pending pods, or to those of a node that goes.
    Promised {
        pods: i64,
    },
    /// Its room is the spare room that the policy asks for.
    Headroom,
    /// It was bought to replace costlier nodes, which are still to be drained.
    Replacement,
    Pod {
        pod: ObjectKey,
        pin: Pin,
    },
    /// `nearest` is filled in a detailed plan.
    NoPlace {
        pod: ObjectKey,
        nearest: Option<Nearest>,
    },
}

/// The node that comes closest to taking a pod.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Nearest {
    pub node: Str,
    pub misfit: Misfit,
}

/// Why a pod may not be evicted.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Pin {
    Unreadable {
        why: Str,
    },
    UnknownScheduler {
        scheduler: Str,
    },
    /// The scheduler refused this pod, or one like it, where the planner saw room.
    Disputed,
    /// Its DRA claim asks for something that is not modelled.
    DeviceSelector {
        claim: Str,
    },
    ControllerGone {
        kind: Str,
        name: Str,
    },
    FewReplicas {
        replicas: u32,
        min: u32,
    },
    /// `controller` is the kind of an owner that is not known to recreate pods.
    NotReplicated {
        controller: Option<Str>,
    },
    SystemPod {
        until: Time,
    },
    NotSafeToEvict,
    LocalStorage {
        volume: Str,
    },
    Budget {
        budget: ObjectKey,
    },
    /// The eviction API refuses a pod under two budgets.
    TwoBudgets {
        first: ObjectKey,
        second: ObjectKey,
    },
}

/// What an unneeded node's removal waits for.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Wait {
    Timer {
        until: Time,
    },
    Cooldown {
        cooldown: Cooldown,
    },
    Completion {
        pod: ObjectKey,
    },
    /// As many removals, or drains, run as may.
    Turn,
    /// The group's replicas and machines do not agree yet.
    Settling,
    /// No disruption window of the policy is open.
    Window {
        opens: Option<Time>,
    },
    /// Its pods would pass the policy's evictions an hour.
    EvictionBudget {
        per_hour: u32,
    },
    /// The cheaper nodes that will take its pods are not ready yet.
    Replacement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum RemovalStep {
    Tainting,
    Draining {
        pods: usize,
    },
    /// A `delay-deletion` annotation holds it.
    Delayed {
        until: Time,
    },
    Shrinking,
    /// Its machine is being deleted, by our hand or another.
    Deleting,
    Undoing,
}

/// Why a removal is undone.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum RollbackReason {
    Blocked {
        blocker: Blocker,
    },
    /// A pod landed on a node that was taken for empty.
    PodArrived {
        pod: ObjectKey,
    },
    DrainStalled {
        pod: ObjectKey,
    },
    WriteFailed {
        message: Str,
    },
    /// The group did not settle in time for the machine to be singled out.
    Unsettled,
    TaintLifted,
    /// The stock autoscaler left its deletion taint behind.
    Leftover,
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Blocker::NotAutoscaled => write!(f, "it is in no autoscaled group"),
            Blocker::ScaleDownOff => write!(f, "scale-down is off"),
            Blocker::Held { hold } => write!(f, "{hold}"),
            Blocker::Annotated => write!(f, "it is annotated cluster-autoscaler.kubernetes.io/scale-down-disabled"),
            Blocker::Starting => write!(f, "it is still starting"),
            Blocker::Suspended => write!(f, "it is suspended"),
            Blocker::UnreadyRemovalOff => write!(f, "it is not ready, and the removal of such nodes is off"),
            Blocker::MachinePaused => write!(f, "its Machine is paused, or belongs to the other machine API"),
            Blocker::NoMachine => write!(f, "its pool has no Machine by which to single it out"),
            Blocker::Rollout => write!(f, "its group is in a rollout"),
            Blocker::AtMinimum { min } => write!(f, "its group would go under its minimum of {min}"),
            Blocker::Limit { breach } => write!(f, "{breach}"),
            Blocker::Rival { machine } => write!(f, "the marked or failed machine {machine} might be deleted instead"),
            Blocker::Unreadable { object, why } => write!(f, "{object} cannot be read: {why}"),
            Blocker::Utilized { resource, share, threshold } => write!(
                f,
                "{:.0}% of its {resource} is requested, over the threshold of {:.0}%",
                share * 100.0,
                threshold * 100.0
            ),
            Blocker::RecentlyAbandoned { why, .. } => write!(f, "its last removal was given up: {why}"),
            Blocker::Promised { pods: 1 } => write!(f, "its room is promised to a pod"),
            Blocker::Promised { pods } => write!(f, "its room is promised to {pods} pods"),
            Blocker::Headroom => write!(f, "it holds the headroom that the policy asks for"),
            Blocker::Replacement => write!(f, "it is about to take the pods of costlier nodes"),
            Blocker::Pod { pod, pin } => write!(f, "pod {pod} {pin}"),
            Blocker::NoPlace { pod, nearest: None } => write!(f, "pod {pod} fits on no other node"),
            Blocker::NoPlace { pod, nearest: Some(Nearest { node, misfit }) } => {
                write!(f, "pod {pod} fits on no other node; the nearest is {node}: {misfit}")
            }
        }
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Pin::Unreadable { why } => write!(f, "cannot be read: {why}"),
            Pin::UnknownScheduler { scheduler } => write!(f, "uses the scheduler {scheduler}, whose rules are unknown"),
            Pin::Disputed => {
                write!(f, "could not be scheduled where bellows saw room, so no other node is sure to take it")
            }
            Pin::DeviceSelector { claim } => {
                write!(f, "has the claim {claim}, which asks for devices in a way that bellows does not model")
            }
            Pin::ControllerGone { kind, name } => write!(f, "belongs to the {kind} {name}, which is gone"),
            Pin::FewReplicas { replicas, min } => write!(f, "is one of {replicas} replicas, and {min} are required"),
            Pin::NotReplicated { controller: None } => write!(f, "has no controller: nothing is known to recreate it"),
            Pin::NotReplicated { controller: Some(kind) } => {
                write!(f, "belongs to a {kind}: nothing is known to recreate it")
            }
            Pin::SystemPod { .. } => write!(f, "is a kube-system pod without a disruption budget"),
            Pin::NotSafeToEvict => write!(f, "is annotated as not safe to evict"),
            Pin::LocalStorage { volume } => write!(f, "keeps data in the local volume {volume}"),
            Pin::Budget { budget } => write!(f, "is under the disruption budget {budget}, which allows no more"),
            Pin::TwoBudgets { first, second } => write!(f, "is under two disruption budgets, {first} and {second}"),
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Wait::Timer { .. } => write!(f, "its timer is running"),
            Wait::Cooldown { cooldown } => write!(f, "{} is running", cooldown.after),
            Wait::Completion { pod } => write!(f, "pod {pod} has to finish first"),
            Wait::Window { .. } => write!(f, "no disruption window is open"),
            Wait::EvictionBudget { per_hour } => write!(f, "the policy allows {per_hour} evictions an hour"),
            Wait::Replacement => write!(f, "its replacement is not ready yet"),
            Wait::Turn => write!(f, "other removals go first"),
            Wait::Settling => write!(f, "its group is still changing size"),
        }
    }
}

impl fmt::Display for RemovalStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            RemovalStep::Tainting => write!(f, "it is being closed to new pods"),
            RemovalStep::Draining { pods } => write!(f, "it is being drained, with {pods} to go"),
            RemovalStep::Delayed { .. } => write!(f, "a delay-deletion annotation holds it"),
            RemovalStep::Shrinking => write!(f, "its group is being shrunk"),
            RemovalStep::Deleting => write!(f, "its machine is being deleted"),
            RemovalStep::Undoing => write!(f, "its removal is being undone"),
        }
    }
}

impl fmt::Display for RollbackReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            RollbackReason::Blocked { blocker } => write!(f, "{blocker}"),
            RollbackReason::PodArrived { pod } => write!(f, "pod {pod} landed on it"),
            RollbackReason::DrainStalled { pod } => write!(f, "pod {pod} could not be evicted in time"),
            RollbackReason::WriteFailed { message } => write!(f, "a write failed: {message}"),
            RollbackReason::Unsettled => write!(f, "its group's replicas and machines did not come to agree"),
            RollbackReason::TaintLifted => write!(f, "somebody lifted the deletion taint"),
            RollbackReason::Leftover => write!(f, "its deletion taint was left by another autoscaler"),
        }
    }
}
