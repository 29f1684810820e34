//! The one wording of the journal's entries, for `history`, `top` and `explain`.

use bellows_core::action::RemovalReason;
use bellows_core::memory::journal::*;
use bellows_core::price::estimated;

use crate::words::{agree, clock, count, gather, list, percent, some, span};

const MOST_WORKLOADS: usize = 3;

/// What happened, on one line and without its time.
pub fn headline(entry: &Entry) -> String {
    let group = entry.group.as_ref().map_or("no group", |id| &id.key.name);
    match &entry.decision {
        Decision::Removed { node: Some(node), cause, .. } => {
            format!("the {cause} node {node} was removed from {group}")
        }
        Decision::Removed { machine, cause, .. } => format!("the {cause} machine {machine} was removed from {group}"),
        Decision::Joined { node, .. } => format!("node {node} joined {group}"),
        Decision::Deleted { node, .. } => format!("node {node} of {group} was deleted, and not by the autoscaler"),
        Decision::Failed { machines, why, .. } => {
            format!("{group} did not get {}: {why}", count(*machines as usize, "node"))
        }
        Decision::Kept { node, since: Some(since), why, .. } => {
            format!("node {node} stayed after being unneeded for {}: {why}", span(entry.at.since(*since)))
        }
        Decision::Kept { node, why, .. } => format!("the removal of node {node} was rolled back: {why}"),
        Decision::Stuck { workload, why, .. } => format!("{} got no node: {why}", pods_of(workload)),
        Decision::Unstuck { workload, since, outcome } => {
            format!("the wait of {workload} ended after {}: {outcome}", span(entry.at.since(*since)))
        }
        Decision::SettingsChanged { changes } => format!("settings changed: {}", some(changes.iter().map(change), 3)),
        Decision::Began => "bellows started with no saved state".into(),
        grew => {
            let (from, to) = grew.growth().unwrap_or_default();
            format!("{group} grew from {from} to {to} {}", purpose(grew).unwrap_or_default())
        }
    }
}

pub fn purpose(decision: &Decision) -> Option<String> {
    Some(match decision {
        Decision::GrewForPods { pods: 1, sample, .. } => format!("for the pending pod {}", list(sample)),
        Decision::GrewForPods { pods, sample, .. } => {
            format!("for {}, such as {}", count(*pods, "pending pod"), list(sample.iter().take(1)))
        }
        Decision::GrewToMinimum { .. } => "to reach its minimum".into(),
        Decision::GrewForRequest { request, .. } => format!("for the ProvisioningRequest {request}"),
        Decision::GrewForHeadroom { .. } => "for headroom".into(),
        Decision::GrewToReplace { sample, cause: Some(cause), .. } => {
            format!("to replace the {cause} {}", some(sample, 3))
        }
        Decision::GrewToReplace { sample, .. } => format!("to replace the costlier {}", some(sample, 3)),
        _ => return None,
    })
}

/// Each is a label and its text. `full` names every workload.
pub fn details(entry: &Entry, full: bool) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    let most = if full { usize::MAX } else { MOST_WORKLOADS };
    match &entry.decision {
        Decision::GrewForPods { pods, choice, workloads, options, .. } => {
            lines.extend((!workloads.is_empty()).then(|| ("Pods", pods_in(workloads, *pods, most))));
            lines.extend(choice.iter().map(|choice| ("Chosen", choice.to_string())));
            lines.extend(entry.node_type.iter().filter(|_| choice.is_none()).map(|it| ("Chosen", it.to_string())));
            lines.extend(options.iter().map(|option| ("Weighed", of_groups(option))));
        }
        Decision::Removed { cause, drain: Some(drain), .. } => {
            lines.push(("Why", reason(*cause, drain)));
            lines.extend(evictions(drain, most));
            lines.extend(replacement(drain).map(|text| ("Replaced", text)));
            let about = estimated(entry.node_type.as_ref().is_some_and(|it| it.is_estimate));
            match drain.saves {
                saves if saves.abs() < 0.0005 => {}
                saves if saves > 0.0 => lines.push(("Saves", format!("{about}{saves:.3} an hour"))),
                saves => lines.push(("Costs", format!("{about}{:.3} an hour more", -saves))),
            }
        }
        Decision::Kept { drain: Some(drain), .. } => lines.extend(evictions(drain, most)),
        Decision::Failed { until, .. } => lines.push(("Backoff", format!("until {}", clock(*until, entry.at)))),
        Decision::Stuck { refusals, .. } => lines.extend(refusals.iter().map(|it| ("Refused", of_groups(it)))),
        Decision::SettingsChanged { changes } if changes.len() > 3 => {
            lines.extend(changes.iter().map(|it| ("Changed", change(it))));
        }
        decision if decision.growth().is_some() => {
            lines.extend(entry.node_type.iter().map(|it| ("Chosen", it.to_string())))
        }
        _ => {}
    }
    lines
}

fn change(SettingChange { name, from, to }: &SettingChange) -> String {
    match (from, to) {
        (Some(from), Some(to)) => format!("{name} from {from} to {to}"),
        (None, to) => format!("{name} set to {}", to.as_deref().unwrap_or_default()),
        (Some(from), None) => format!("{name} unset from {from}"),
    }
}

pub fn pods_of(workload: &WorkloadPods) -> String {
    match &*workload.kind {
        "Pod" => format!("pod {}", workload.key),
        kind => format!("{} of {kind} {}", count(workload.pods, "pod"), workload.key),
    }
}

/// Where the workloads hold all the pods.
pub fn all_pods_in(workloads: &[WorkloadPods], most: usize) -> String {
    pods_in(workloads, workloads.iter().map(|it| it.pods).fold(0, usize::saturating_add), most)
}

/// `all` may be more than the workloads hold.
fn pods_in(workloads: &[WorkloadPods], all: usize, most: usize) -> String {
    let rest = all.saturating_sub(workloads.iter().take(most).map(|it| it.pods).fold(0, usize::saturating_add));
    list(workloads.iter().take(most).map(pods_of).chain((rest > 0).then(|| count(rest, "other pod"))))
}

fn of_groups(GroupsReason { groups, more, why }: &GroupsReason) -> String {
    let names = groups.iter().map(|name| name.to_string()).chain((*more > 0).then(|| format!("{more} more")));
    format!("{}: {why}", list(names))
}

fn reason(cause: RemovalReason, drain: &Drain) -> String {
    let Drain { resource, share, threshold, .. } = drain;
    let (waited, requested) =
        (span(drain.began.since(drain.since)), format!("{} of its {resource} was requested", percent(*share)));
    match cause {
        RemovalReason::Empty => format!("it had no pod to evict, and had been unneeded for {waited}"),
        RemovalReason::Underutilized => {
            format!(
                "{requested}, under the threshold of {}, and it had been unneeded for {waited}",
                percent(*threshold)
            )
        }
        RemovalReason::Unready => format!("it was not ready, and had been unneeded for {waited}"),
        RemovalReason::Consolidated => format!("{requested}, and its pods run cheaper elsewhere"),
        RemovalReason::Drifted => "its machine differed from its group's template".into(),
        RemovalReason::Expired => "its machine had reached the age that the policy allows".into(),
        RemovalReason::Failed | RemovalReason::Unregistered | RemovalReason::Cancelled => {
            format!("its machine was {cause}")
        }
    }
}

fn evictions(drain: &Drain, most: usize) -> Option<(&'static str, String)> {
    (drain.evictions > 0).then(|| ("Evicted", pods_in(&drain.evicted, drain.evictions, most)))
}

fn replacement(Drain { replacements, beside, .. }: &Drain) -> Option<String> {
    let groups = gather(replacements.iter().map(|group| (group, ())));
    let added = list(groups.iter().map(|(group, nodes)| format!("{} of {group}", count(nodes.len(), "node"))));
    let others = format!(", together with {beside} {}", agree(*beside, "other", "others"));
    (!added.is_empty()).then(|| format!("by {added}{}", if *beside > 0 { &others } else { "" }))
}
