//! Reports each action and its outcome as the stock autoscaler does, in events and in the log.

use bellows_client::clock::go_time;
use bellows_client::log;
use bellows_core::action::{Action, MachineDeletion, Outcome, Purpose, Ref, RemovalReason, Resize};
use bellows_core::model::{Derivation, Kind, keys};
use bellows_core::report::{FailedScaleUp, Failure, RollbackReason, Utilization};
use bellows_core::start_first::NO_SURGE;
use bellows_core::time::Span;

use super::events::Reason::{Normal, Warning};
use super::events::TRIGGERED_SCALE_UP;
use super::{EventRecorder, Subject};

fn step(resize: &Resize) -> String {
    format!("{{{} {}->{} (max: {})}}", resize.group, resize.from, resize.to, resize.bounds.max)
}

/// Logs the scale-up plan, before its actions run.
pub(super) fn planned(actions: &[Action]) {
    let scale_ups = || {
        actions.iter().filter_map(|action| match action {
            Action::Grow { resize, .. } => Some(resize),
            _ => None,
        })
    };
    for Resize { group, from, to, .. } in scale_ups() {
        log::info!(1, "Best option to resize: {group}");
        log::info!(1, "Estimated {} nodes needed in {group}", to - from);
    }
    if scale_ups().next().is_some() {
        log::info!(1, "Final scale-up plan: [{}]", scale_ups().map(step).collect::<Vec<_>>().join(" "));
    }
    for Resize { group, to, .. } in scale_ups() {
        log::info!(0, "Scale-up: setting group {group} size to {to}");
    }
}

pub(super) fn outcome(recorder: &mut EventRecorder, action: &Action, outcome: &Outcome) {
    match outcome {
        Outcome::Done => done(recorder, action),
        Outcome::Refused(_) if matches!(action, Action::SetDeletionCost { .. }) => recorder.warn_once(
            "SteeringLimited",
            "Steering sets no deletion cost, since the role does not allow patching pods; it only taints nodes. \
             Grant the verb patch on pods.",
        ),
        Outcome::Refused(why) if matches!(action, Action::Detach { .. }) && why != NO_SURGE => recorder.warn_once(
            "StartBeforeEvictingLimited",
            "Pods that are to be replaced before they are evicted keep their nodes, since the role does not allow it. \
             Grant the verb patch on pods, and get on deployments and replicasets.",
        ),
        Outcome::Refused(_) if matches!(action, Action::Grow { .. } | Action::DeleteGroup { .. }) => recorder
            .warn_once(
                "DerivedGroupsLimited",
                "Derived groups cannot be created or deleted, since the role does not allow it. Grant the verbs create \
             and delete on machinesets.",
            ),
        Outcome::Stale(why) | Outcome::Refused(why) => log::info!(2, "Did not {action}: {why}"),
        Outcome::Unknown(why) => log::warn!("No answer to the request to {action}: {why}"),
        Outcome::Failed(why) => {
            log::warn!("Failed to {action}: {why}");
            failed(recorder, action, why);
        }
    }
}

fn done(recorder: &mut EventRecorder, action: &Action) {
    match action {
        Action::Grow { resize, purpose, .. } => {
            let (group, change) = (&resize.group, format!("{} instead of {}", resize.to, resize.from));
            if let Some(Derivation { source, instance_type, .. }) = resize.creation() {
                let message = format!("Created the group {group}, like {source} with the type {instance_type}");
                log::info!(0, "{message}");
                recorder.record_on_status(Normal("CreatedNodeGroup"), message);
            }
            for words in [format!("setting group {group} size to"), format!("group {group} size set to")] {
                let message = format!("Scale-up: {words} {change} (max: {})", resize.bounds.max);
                recorder.record_on_status(Normal("ScaledUpGroup"), message);
            }
            if let Purpose::Pods { pods, choice } = purpose {
                if let Some(choice) = choice {
                    log::info!(1, "Scale-up: {choice}");
                }
                let message = format!("pod triggered scale-up: [{}]", step(resize));
                pods.iter()
                    .for_each(|pod| recorder.record(Subject::core(Kind::Pod, pod), TRIGGERED_SCALE_UP, &message));
            }
        }
        Action::Shrink { resize: Resize { group, from, to, .. }, machines } if machines.is_empty() => {
            log::info!(0, "Decreasing size of {group}, expected={from} current={to} delta=-{}", from - to);
        }
        Action::Shrink { resize: Resize { group, from, to, .. }, .. } if action.is_cancellation() => {
            log::info!(0, "Scale-down: {action}");
            let message = format!("Group {group} size set to {to} instead of {from}: no pod needs its last machines");
            recorder.record_on_status(Normal("CancelledScaleUp"), message);
        }
        Action::Shrink { resize, machines } => {
            let unregistered = machines.iter().filter(|deletion| deletion.cause == RemovalReason::Unregistered).count();
            if unregistered > 0 {
                let group = &resize.group;
                log::info!(0, "Removing {unregistered} unregistered nodes for node group {group}");
            }
            log::info!(0, "Scale-down: {action}");
            machines.iter().for_each(|deletion| removed(recorder, deletion));
        }
        Action::Taint { node, utilization, pods, .. } => tainted(recorder, node, utilization, pods),
        Action::Release { node, why, .. } => {
            let (name, taint) = (&node.key.name, keys::DELETION_TAINT);
            log::info!(0, "Scale-down: keeping node {name}: {why}");
            if *why == RollbackReason::Leftover {
                let message = format!("removed {taint} taint from node {name}");
                recorder.record(Subject::core(Kind::Node, node), Normal("ClusterAutoscalerCleanup"), &message);
            } else {
                let message = format!("failed to drain and delete node: {why}");
                recorder.record(Subject::core(Kind::Node, node), Warning("ScaleDownFailed"), &message);
            }
        }
        Action::Evict { pod, .. } => {
            log::info!(1, "Scale-down: {action}");
            recorder.record(Subject::core(Kind::Pod, pod), Normal("ScaleDown"), "deleting pod for node scale down");
        }
        Action::Detach { pod, .. } => {
            log::info!(1, "Scale-down: {action}");
            let message = "starting a new pod in its place; this one is evicted once that is Ready";
            recorder.record(Subject::core(Kind::Pod, pod), Normal("StartBeforeEvicting"), message);
        }
        Action::Reattach { pod, replica_set } => {
            log::info!(1, "Done: {action}");
            let message = format!("given back to the ReplicaSet {replica_set}, since its node stays");
            recorder.record(Subject::core(Kind::Pod, pod), Normal("StartBeforeEvictingUndone"), &message);
        }
        Action::EvictOrphan { pod, replica_set, .. } => {
            log::info!(1, "Done: {action}");
            let message = format!("deleting pod, since its ReplicaSet {replica_set} is gone");
            recorder.record(Subject::core(Kind::Pod, pod), Normal("ScaleDown"), &message);
        }
        Action::SoftTaint { node, on } => {
            let verb = if *on { "added" } else { "released" };
            log::info!(1, "Successfully {verb} {} on node {}", keys::CANDIDATE_TAINT, node.key);
        }
        Action::UpdateGroup { group, derivation, .. } => {
            log::info!(0, "Done: {action}");
            let message = format!("Copied an edit of {} into the group {group}", derivation.source);
            recorder.record_on_status(Normal("UpdatedNodeGroup"), message);
        }
        Action::DeleteGroup { group, .. } => {
            log::info!(0, "Done: {action}");
            recorder.record_on_status(Normal("DeletedNodeGroup"), format!("Deleted the empty derived group {group}"));
        }
        Action::Unmark { .. } | Action::SteeringTaint { .. } | Action::Answer { .. } => log::info!(1, "Done: {action}"),
        Action::SetDeletionCost { .. } => log::info!(4, "Done: {action}"),
    }
}

fn tainted(recorder: &EventRecorder, node: &Ref, utilization: &Utilization, pods: &[Ref]) {
    let name = &node.key.name;
    let (reason, message) = if pods.is_empty() {
        ("ScaleDownEmpty", format!("Scale-down: removing empty node \"{name}\""))
    } else {
        let (Utilization { cpu, memory, gpu, devices }, (resource, share)) = (utilization, utilization.decisive());
        let shares = format!("{{{cpu} {memory} {} {} {resource} {share}}}", gpu.unwrap_or(0.0), devices.unwrap_or(0.0));
        let pods = pods.iter().map(|pod| &*pod.key.name).collect::<Vec<_>>().join(",");
        ("ScaleDown", format!("Scale-down: removing node {name}, utilization: {shares}, pods to reschedule: {pods}"))
    };
    log::info!(1, "Successfully added {} on node {name}", keys::DELETION_TAINT);
    log::info!(0, "{message}");
    recorder.record_on_status(Normal(reason), message);
    recorder.record(
        Subject::core(Kind::Node, node),
        Normal("ScaleDown"),
        "marked the node as toBeDeleted/unschedulable",
    );
}

fn removed(recorder: &EventRecorder, deletion: &MachineDeletion) {
    let Some(node) = deletion.node.as_ref() else {
        return recorder
            .record_on_status(Normal("DeleteUnregistered"), format!("Removed unregistered node {}", deletion.machine));
    };
    recorder.record(Subject::core(Kind::Node, node), Normal("ScaleDown"), "nodes removed by cluster autoscaler");
    match deletion.cause {
        RemovalReason::Empty => {
            recorder.record_on_status(Normal("ScaleDownEmpty"), format!("Scale-down: empty node {} removed", node.key))
        }
        _ => {
            recorder.record_on_status(Normal("ScaleDown"), format!("Scale-down: node {} removed with drain", node.key))
        }
    }
}

fn failed(recorder: &mut EventRecorder, action: &Action, why: &str) {
    match action {
        Action::Grow { resize, .. } => {
            let message = format!("Scale-up failed for group {}: {why}", resize.group);
            recorder.record_on_status(Warning("FailedToScaleUpGroup"), message);
        }
        Action::Shrink { resize, machines } if machines.is_empty() => {
            let message =
                format!("Failed to decrease target size for group {} after scale-up timeout: {why}", resize.group);
            recorder.record_recurring_on_status(Warning("FailedToRevertScaleUp"), &message);
        }
        // A node's own event follows when its removal is undone.
        Action::Shrink { machines, .. } => {
            for deletion in machines.iter().filter(|deletion| deletion.node.is_none()) {
                let message = format!("Failed to remove node {}: {why}", deletion.machine);
                recorder.record_recurring_on_status(Warning("DeleteUnregisteredFailed"), &message);
            }
        }
        Action::Taint { node, .. } => {
            let message = format!("failed to mark the node as toBeDeleted/unschedulable: {why}");
            recorder.record_recurring(Kind::Node, node, Warning("ScaleDownFailed"), &message);
        }
        Action::Release { node, .. } => {
            let message = format!("failed to clean {} on node {}: {why}", keys::DELETION_TAINT, node.key);
            recorder.record_recurring(Kind::Node, node, Warning("ClusterAutoscalerCleanup"), &message);
        }
        Action::Evict { pod, daemon: false, .. } => {
            recorder.record_recurring(Kind::Pod, pod, Warning("ScaleDownFailed"), "failed to delete pod for ScaleDown");
        }
        Action::Detach { pod, .. } | Action::Reattach { pod, .. } | Action::EvictOrphan { pod, .. } => {
            let message = format!("failed to {action}: {why}");
            recorder.record_recurring(Kind::Pod, pod, Warning("StartBeforeEvictingFailed"), &message);
        }
        Action::UpdateGroup { .. } | Action::DeleteGroup { .. } => {
            recorder.record_recurring_on_status(Warning("InvalidDerivedGroup"), &format!("Failed to {action}: {why}"));
        }
        Action::Evict { .. }
        | Action::Unmark { .. }
        | Action::SoftTaint { .. }
        | Action::SteeringTaint { .. }
        | Action::SetDeletionCost { .. }
        | Action::Answer { .. } => {}
    }
}

pub(super) fn failure(recorder: &EventRecorder, failure: &FailedScaleUp) {
    let FailedScaleUp { group, machines, backoff } = failure;
    let (failure, code) = (&backoff.failure, backoff.failure.stock_code());
    let (reason, message) = match failure {
        Failure::TimedOut { after } => {
            log::warn!("Scale-up timed out for node group {group} after {}", Span(*after));
            ("ScaleUpTimedOut", format!("Nodes added to group {group} failed to register within {}", Span(*after)))
        }
        Failure::MachineFailed { message } | Failure::NoInstance { message } => (
            "ScaleUpFailed",
            format!("Failed adding {machines} nodes to group {group} due to Other.{code}; source errors: {message}"),
        ),
        Failure::ResizeRejected { .. } | Failure::Reverted { .. } => {
            ("FailedToScaleUpGroup", format!("Scale-up failed for group {group}: {failure}"))
        }
    };
    log::warn!(
        "Disabling scale-up for node group {group} until {}; errorClass=Other; errorCode={code}; {failure}",
        go_time(backoff.until)
    );
    recorder.record_on_status(Warning(reason), message);
}
