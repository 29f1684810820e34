//! Events and logs for lasting conditions: pods that trigger no scale-up, unremovable nodes, and invalid objects.

use std::collections::BTreeMap;

use bellows_client::clock::go_time;
use bellows_client::log;
use bellows_core::action::Ref;
use bellows_core::blockers::node::{AtMinimum, BlockingPod};
use bellows_core::model::{Kind, Pod, Scaling};
use bellows_core::report::*;
use bellows_core::time::Span;

use super::events::Reason::{Normal, Warning};
use super::events::SCALE_DOWN_BLOCKED;
use super::{EventRecorder, Pass};

const PODS_LOGGED: usize = 20;

pub(super) fn events(recorder: &mut EventRecorder, pass: &Pass) {
    let report = &pass.plan.report;
    let unhealthy = match report.cluster.hold {
        Some(Hold::Unhealthy { .. } | Hold::ZonesDown { .. }) => Some("Cluster is unhealthy"),
        Some(Hold::NoNodes) => Some("Cluster has no nodes."),
        Some(Hold::NoReadyNodes) => Some("Cluster has no ready nodes."),
        Some(Hold::Unsynced { .. } | Hold::Paused) | None => None,
    };
    unhealthy.into_iter().for_each(|message| recorder.record_recurring_on_status(Warning("ClusterUnhealthy"), message));
    if let Some(breach) = node_limit(report) {
        let message = format!("Max total nodes in cluster reached: {}", breach.bound);
        recorder.record_recurring_on_status(Warning("MaxNodesTotalReached"), &message);
    }
    for group in &report.groups {
        let invalid = if let Scaling::Invalid(why) = &group.scaling { Some(why) } else { None };
        for why in invalid.into_iter().chain(&group.warnings) {
            recorder.warn(None, "InvalidNodeGroup", format!("Node group {}: {why}", group.id));
        }
    }
    for problem in &report.derivation_problems {
        recorder.warn(None, "InvalidDerivedGroup", format!("In the policy's derivedGroups, {problem}"));
    }
    for (id, why) in pass.snapshot.unreadable().filter(|(id, _)| id.kind != Kind::ConfigMap) {
        recorder.warn(None, "UnreadableObject", format!("Cannot read {id}: {why}"));
    }
    for message in report.disruptions.iter().filter_map(DisruptionReport::replacement_failure) {
        recorder.warn(None, "ReplacementFailed", format!("Scale-down: {message}"));
    }
    for PendingPods { pods, verdict, disagreement } in &report.pending {
        let refused = no_scale_up(verdict).map(|message| (Normal("NotTriggerScaleUp"), message));
        let disputed = disagreement.as_ref().map(|found| (Warning("SchedulerDisagrees"), found.to_string()));
        for ((reason, message), pod) in
            refused.iter().chain(&disputed).flat_map(|event| pods.iter().map(move |pod| (event, pod)))
        {
            if !recorder.has_room_for_conditions() {
                return;
            }
            recorder.record_recurring(Kind::Pod, &Ref::from(&**pod), *reason, message);
        }
    }
    blocked_nodes(recorder, pass);
}

fn blocked_nodes(recorder: &mut EventRecorder, pass: &Pass) {
    for report in &pass.plan.report.nodes {
        let NodeVerdict::Stays { blockers } = &report.verdict else { continue };
        let Some(blocker) = blockers.first().filter(|blocker| !blocker.is_routine()) else { continue };
        let Some(node) = pass.snapshot.node(&report.name) else { continue };
        if !recorder.has_room_for_conditions() {
            return;
        }
        let message = format!("node cannot be removed: {blocker}");
        recorder.record_recurring(Kind::Node, &Ref::from(node), SCALE_DOWN_BLOCKED, &message);
    }
}

fn stuck(report: &Report) -> impl Iterator<Item = (&Pod, &[GroupRefusal])> {
    report.pending.iter().filter_map(|batch| match &batch.verdict {
        PodVerdict::Stuck { refusals } => Some((&**batch.pods.first()?, &refusals[..])),
        _ => None,
    })
}

/// The limit on nodes, if it keeps a pod waiting.
fn node_limit(report: &Report) -> Option<&Breach> {
    stuck(report).flat_map(|(_, refusals)| refusals).find_map(|refused| match &refused.refusal {
        Refusal::Limits { breaches } => breaches.iter().find(|breach| breach.limit == Limit::Nodes),
        _ => None,
    })
}

fn no_scale_up(verdict: &PodVerdict) -> Option<String> {
    let reasons = match verdict {
        PodVerdict::Stuck { refusals } if refusals.iter().any(|group| group.refusal == Refusal::NextPass) => {
            return None;
        }
        PodVerdict::Stuck { refusals } if !refusals.is_empty() => {
            let mut counts = BTreeMap::<String, u32>::new();
            for reason in refusals.iter().flat_map(|group| stock_reasons(&group.refusal)) {
                *counts.entry(reason).or_default() += 1;
            }
            counts.iter().map(|(reason, count)| format!("{count} {reason}")).collect::<Vec<_>>().join(", ")
        }
        PodVerdict::Stuck { .. }
        | PodVerdict::Disputed { tried: Some(_) }
        | PodVerdict::ConsumesRequest { .. }
        | PodVerdict::Unreadable { .. } => verdict.to_string(),
        _ => return None,
    };
    Some(format!("pod didn't trigger scale-up: {reasons}"))
}

fn stock_reasons(refusal: &Refusal) -> Vec<String> {
    vec![match refusal {
        Refusal::Misfit { misfit } => return misfit.scheduler_reasons(),
        Refusal::AtMaximum { .. } | Refusal::AtSharedMaximum { .. } => "max node group size reached".into(),
        Refusal::BackedOff { backoff } => format!("in backoff after failed scale-up ({})", backoff.failure),
        Refusal::Unhealthy { .. } | Refusal::NoTemplate => "not ready for scale-up".into(),
        Refusal::Limits { breaches } => {
            let names = breaches.iter().map(|breach| match &breach.limit {
                Limit::Nodes => None,
                Limit::Cores => Some("cpu"),
                Limit::Memory => Some("memory"),
                Limit::Gpu { accelerator } => Some(&**accelerator),
            });
            match names.collect::<Option<Vec<_>>>() {
                Some(names) => format!("exceeded quota: \"cluster-wide\", resources: {}", names.join(", ")),
                None => "max total nodes in cluster reached".into(),
            }
        }
        _ => format!("group(s) where {refusal}"),
    }]
}

pub(super) fn log(pass: &Pass) {
    let report = &pass.plan.report;
    log::info!(4, "Starting main loop");
    if let Some(hold) = report.cluster.hold.as_ref().filter(|hold| **hold != Hold::Paused) {
        log::warn!("Cluster is not ready for autoscaling: {hold}");
    }
    if let Some(Breach { bound, .. }) = node_limit(report) {
        let ready = report.cluster.counts.ready;
        log::warn!("Max total nodes in cluster reached: {bound}. Current number of ready nodes: {ready}");
    }
    match report.cluster.counts.unregistered + report.cluster.counts.long_unregistered {
        0 => {}
        count => log::info!(1, "{count} unregistered nodes present"),
    }
    log_pods(report);
    if log::enabled(1) {
        report.nodes.iter().for_each(|node| log_node(node, pass));
    }
    let (off, cooling) = (!pass.config.scale_down.enabled, report.cluster.cooldown.is_some());
    log::info!(4, "Scale down status: scaleDownForbidden={off} scaleDownInCooldown={cooling}");
}

fn log_pods(report: &Report) {
    let wants_node =
        |batch: &&PendingPods| matches!(batch.verdict, PodVerdict::Stuck { .. } | PodVerdict::Ordered { .. });
    let mut waiting = report.pending.iter().filter(wants_node).flat_map(|batch| &batch.pods).peekable();
    if waiting.peek().is_none() {
        return log::info!(1, "No unschedulable pods");
    }
    waiting.take(PODS_LOGGED).for_each(|pod| log::info!(1, "Pod {} is unschedulable", pod.key));

    let mut skipped = BTreeMap::new();
    for (pod, refusals) in stuck(report).take(PODS_LOGGED) {
        for GroupRefusal { group, refusal } in refusals {
            if let Refusal::Misfit { misfit } = refusal {
                let (pod, reasons) = (&pod.key, misfit.scheduler_reasons().join(", "));
                log::info!(2, "Pod {pod} can't be scheduled on {group}, predicate checking error: {reasons}; {misfit}");
            } else {
                skipped.insert(group, refusal);
            }
        }
    }
    for (group, refusal) in skipped {
        match refusal {
            Refusal::AtMaximum { .. } => log::info!(4, "Skipping node group {group} - max size reached"),
            Refusal::Unhealthy { .. } => {
                log::warn!("Node group {group} is not ready for scaleup - unhealthy")
            }
            Refusal::BackedOff { backoff: BackedOff { failure, .. } } => {
                log::warn!("Node group {group} is not ready for scaleup - backoff with status: {failure}");
            }
            _ => log::info!(4, "Skipping node group {group} - {refusal}"),
        }
    }
    if !report.pending.iter().any(|batch| matches!(batch.verdict, PodVerdict::Ordered { .. })) {
        log::info!(1, "No expansion options");
    }
}

fn log_node(node: &NodeReport, pass: &Pass) {
    let (name, (resource, share)) = (&node.name, node.utilization.decisive());
    let percent = share * 100.0;
    let blocker = match &node.verdict {
        NodeVerdict::Removing { step } => return log::info!(2, "Node {name} is being removed: {step}"),
        NodeVerdict::Unneeded { since, wait } => {
            let span = Span(pass.now.since(*since));
            log::info!(4, "Node {name} - {resource} requested is {percent:.6}% of allocatable");
            log::info!(2, "Node {name} may be removed");
            log::info!(4, "{name} is unneeded since {} duration {span}", go_time(*since));
            return log::info!(2, "{name} was unneeded for {span}; {wait}");
        }
        NodeVerdict::Stays { blockers } => blockers.first(),
    };
    match blocker {
        None | Some(Blocker::NotAutoscaled(_) | Blocker::ScaleDownOff(_) | Blocker::Held(_)) => {}
        Some(Blocker::Annotated(_)) => {
            log::info!(1, "Skipping {name} from delete consideration - the node is marked as no scale down")
        }
        Some(Blocker::AtMinimum(AtMinimum { min })) => {
            let now = node.group.as_ref().and_then(|id| pass.snapshot.group(id)).map_or(*min, |group| group.replicas);
            log::info!(1, "Skipping {name} - node group min size reached (current: {now}, min: {min})");
        }
        Some(Blocker::Utilized(_)) => log::info!(
            4,
            "Node {name} unremovable: {resource} requested ({percent:.6}% of allocatable) is above the scale-down \
             utilization threshold"
        ),
        Some(blocker @ Blocker::NoPlace(_)) => {
            log::info!(2, "Node {name} is not suitable for removal: {blocker}");
        }
        Some(blocker) => log::info!(2, "Node {name} cannot be removed: {}", stock_blocker(blocker)),
    }
}

fn stock_blocker(blocker: &Blocker) -> String {
    let Blocker::BlockingPod(BlockingPod { pod, reason }) = blocker else { return blocker.to_string() };
    let name = &pod.name;
    match reason {
        PodBlocker::NotReplicated(_) => format!("{pod} is not replicated"),
        PodBlocker::SystemPod(_) => {
            format!("non-daemonset, non-mirrored, non-pdb-assigned kube-system pod present: {name}")
        }
        PodBlocker::NotSafeToEvict(_) => format!("pod annotated as not safe to evict present: {name}"),
        PodBlocker::LocalStorage(_) => format!("pod with local storage present: {name}"),
        PodBlocker::DisruptionBudget(_) => format!("not enough pod disruption budget to move {pod}"),
        _ => blocker.to_string(),
    }
}
