//! What a removal waits for, how far it has come, and why it is rolled back.

use std::fmt;

use serde::Serialize;

use super::{Blocker, Cooldown, Upgrade};
use crate::Time;
use crate::action::RemovalReason;
use crate::model::{ObjectId, ObjectKey, Str};

/// A removal that is more than the timer of one unneeded node.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DisruptionReport {
    pub reason: RemovalReason,
    /// `proposed`, `awaitingReplacements`, `tainted`, `draining`, `deleting`, `rollingBack`, or `done` if given up.
    pub phase: &'static str,
    pub nodes: Vec<Str>,
    /// The group of each new node.
    pub replacements: Vec<ObjectId>,
    pub deadline: Option<Time>,
    /// Why it is being or was rolled back.
    pub why: Option<RollbackReason>,
}

impl DisruptionReport {
    /// For replacements that were ordered in vain: which they were, and why.
    pub fn replacement_failure(&self) -> Option<String> {
        let why = self.why.as_ref().filter(|_| !self.replacements.is_empty())?;
        let mut groups: Vec<_> = self.replacements.iter().map(|group| &*group.key.name).collect();
        groups.dedup();
        Some(format!("the move to new nodes of {} was given up: {why}", groups.join(", ")))
    }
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
    /// The new nodes that will take its pods are not ready yet.
    Replacement,
    /// Its replacement is there, and this may pass.
    Blocked {
        blocker: Box<Blocker>,
    },
    /// One of its pods is replaced before it is evicted, which needs the others to be Ready.
    WorkloadNotReady {
        workload: ObjectKey,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum RemovalStep {
    Tainting,
    Draining {
        pods: usize,
    },
    /// The next pod leaves once this workload's pods are all Ready again.
    AwaitingReady {
        pods: usize,
        workload: ObjectKey,
    },
    /// This pod is evicted once the one that replaces it is Ready.
    AwaitingNewPod {
        pods: usize,
        pod: ObjectKey,
    },
    /// The next pod leaves once this PodDisruptionBudget allows it.
    AwaitingBudget {
        pods: usize,
        budget: ObjectKey,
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

/// Why a removal is rolled back.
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
    /// A pod has no room elsewhere, and this node can take it.
    PodsPending {
        pod: ObjectKey,
    },
    /// The successor of an evicted pod got no node in time.
    NotRescheduled {
        pod: ObjectKey,
    },
    WorkloadNotReady {
        workload: ObjectKey,
    },
    /// No new pod became Ready in place of this one, which keeps serving.
    NewPodNotReady {
        pod: ObjectKey,
    },
    StillTerminating {
        pod: ObjectKey,
    },
    WindowClosed,
    Upgrade {
        upgrade: Upgrade,
    },
    ReplacementFailed,
    /// The policy no longer asks for removals of this kind.
    TurnedOff,
    /// One of the others, as an earlier process worded it.
    Saved {
        message: Str,
    },
}

impl RollbackReason {
    /// Whether it starts `--scale-down-delay-after-failure`.
    pub(crate) fn is_failure(&self) -> bool {
        use RollbackReason::*;
        matches!(self, WriteFailed { .. } | DrainStalled { .. } | StillTerminating { .. } | Unsettled)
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
            Wait::Blocked { blocker } => write!(f, "{blocker}"),
            Wait::WorkloadNotReady { workload } => write!(f, "the pods of {workload} are not all Ready"),
            Wait::Turn => write!(f, "other removals go first"),
            Wait::Settling => write!(f, "its group is still changing size"),
        }
    }
}

impl fmt::Display for RemovalStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            RemovalStep::Tainting => write!(f, "it is being tainted"),
            RemovalStep::Draining { pods } => write!(f, "it is being drained, with {pods} to go"),
            RemovalStep::AwaitingReady { pods, workload } => {
                write!(f, "it is being drained, with {pods} to go once the pods of {workload} are all Ready")
            }
            RemovalStep::AwaitingNewPod { pods, pod } => {
                write!(f, "it is being drained, with {pods} to go; pod {pod} serves until a new one is Ready")
            }
            RemovalStep::AwaitingBudget { pods, budget } => {
                write!(f, "it is being drained, with {pods} to go once the disruption budget {budget} allows it")
            }
            RemovalStep::Delayed { .. } => write!(f, "a delay-deletion annotation holds it"),
            RemovalStep::Shrinking => write!(f, "its group is being shrunk"),
            RemovalStep::Deleting => write!(f, "its machine is being deleted"),
            RemovalStep::Undoing => write!(f, "its removal is being rolled back"),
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
            RollbackReason::PodsPending { pod } => write!(f, "the pending pod {pod} needs its room"),
            RollbackReason::NotRescheduled { pod } => {
                write!(f, "pod {pod}, which replaces an evicted one, got no node")
            }
            RollbackReason::WorkloadNotReady { workload } => {
                write!(f, "the pods of {workload} did not all become Ready")
            }
            RollbackReason::NewPodNotReady { pod } => write!(f, "no new pod became Ready in place of {pod}"),
            RollbackReason::Upgrade { upgrade } => write!(f, "{upgrade}"),
            RollbackReason::StillTerminating { pod } => {
                write!(f, "pod {pod} takes longer to terminate than a drain waits")
            }
            RollbackReason::WindowClosed => write!(f, "the disruption window closed before its drain began"),
            RollbackReason::ReplacementFailed => write!(f, "its replacement did not become ready"),
            RollbackReason::TurnedOff => write!(f, "the policy no longer asks for it"),
            RollbackReason::Saved { message } => write!(f, "{message}"),
            RollbackReason::Leftover => write!(f, "its deletion taint was left by another autoscaler"),
        }
    }
}
