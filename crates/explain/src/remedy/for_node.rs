//! Remedies for a node that stays: a change for each blocker, then for the blockers that those changes uncover.

use std::sync::Arc;

use bellows_core::blockers::node::{AtMinimum, BlockingPod, ClusterMinimum, NoPlace, Utilized};
use bellows_core::fit::Misfit;
use bellows_core::model::*;
use bellows_core::report::{Blocker, Limit, Nearest, NodeReport, NodeVerdict, PodBlocker};
use bellows_core::start_first;

use super::{Change, Depth, Effect, Remedy, Trial, edited_together, extend};
use crate::Case;
use crate::case::is_lack_of_evidence;
use crate::owner::Owner;
use crate::words::gather;

const MOST_TRIALS: usize = 4;
/// A node that needs more changes than this is simply in use.
const MOST_CHANGES: usize = 6;

/// Which change is tried where a blocker has two possible ones.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    First,
    Second,
}

/// The remedies that free the node. If there is none, the one that came nearest.
pub fn for_node(case: &Case, node: &NodeReport) -> Vec<Remedy> {
    let NodeVerdict::Stays { blockers } = &node.verdict else { return Vec::new() };
    let mut tried: Vec<_> =
        [Way::First, Way::Second].into_iter().filter_map(|way| try_changes(case, node, blockers, way)).collect();
    tried.dedup();
    let fails = |(_, effect): &(_, Effect)| matches!(effect, Effect::NodeStays { .. });
    if tried.iter().all(fails) {
        tried.truncate(1);
    } else {
        tried.retain(|attempt| !fails(attempt));
        // A remedy that takes all of the other's changes, and more, is no alternative.
        if let [(first, _), (second, _)] = &tried[..]
            && first.iter().all(|change| second.contains(change))
        {
            tried.pop();
        }
    }
    tried.into_iter().map(|(changes, effect)| Remedy::new(case, changes, effect)).collect()
}

fn try_changes(case: &Case, node: &NodeReport, blockers: &[Blocker], way: Way) -> Option<(Vec<Change>, Effect)> {
    let (mut changes, mut blockers, mut last) = (Vec::new(), blockers.to_vec(), None);
    for _ in 0..MOST_TRIALS {
        let more: Vec<_> = blockers.iter().flat_map(|blocker| changes_for(case, node, blocker, way)).collect();
        if !extend(&mut changes, lowest(more)) || changes.len() > MOST_CHANGES {
            break;
        }
        let trial = Trial::run(case, &changes, Depth::Detail);
        let NodeVerdict::Stays { blockers: left } = &trial.plan.report.node(&node.name)?.verdict else {
            return Some((changes, Effect::NodeGoes));
        };
        blockers = left.iter().filter(|blocker| !is_lack_of_evidence(blocker)).cloned().collect();
        let effect =
            blockers.first().map_or(Effect::Unproven, |blocker| Effect::NodeStays { blocker: blocker.clone() });
        last = Some((changes.clone(), effect));
    }
    last
}

/// The changes that lift a node's blockers, if an annotation or a pod is all that keeps it. They have not been tried.
pub fn unpin(case: &Case, node: &NodeReport) -> Option<Vec<Change>> {
    let NodeVerdict::Stays { blockers } = &node.verdict else { return None };
    let mut changes = Vec::new();
    for blocker in blockers.iter().filter(|blocker| !matches!(blocker, Blocker::ScaleDownOff(_))) {
        let is_pin = matches!(blocker, Blocker::Annotated(_) | Blocker::BlockingPod(_));
        let more = if is_pin { changes_for(case, node, blocker, Way::First) } else { Vec::new() };
        // OpenShift's operators undo an edit of their own workloads.
        if more.is_empty() || blocker.pod().is_some_and(|pod| pod.namespace.starts_with("openshift-")) {
            return None;
        }
        extend(&mut changes, more);
    }
    (1..=MOST_CHANGES).contains(&changes.len()).then_some(changes)
}

/// Orders requests so that, of two for the same workload, the lower one comes last and wins.
fn lowest(mut changes: Vec<Change>) -> Vec<Change> {
    changes.sort_by_key(|change| if let Change::Request { to, .. } = change { -to } else { i64::MIN });
    changes
}

fn changes_for(case: &Case, node: &NodeReport, blocker: &Blocker, way: Way) -> Vec<Change> {
    let group = node.group.as_ref().and_then(|id| case.snapshot().group(id));
    let change = match (blocker, group) {
        (Blocker::ScaleDownOff(_), _) => Some(Change::EnableScaleDown),
        (Blocker::Annotated(_), _) => Some(Change::AllowRemoval { node: node.name.clone() }),
        (Blocker::AtMinimum(AtMinimum { min }), Some(group)) => {
            let to = (*min).min(group.replicas).checked_sub(1);
            to.map(|to| Change::GroupMinimum { groups: edited_together(case, &group.id), to })
        }
        (Blocker::ClusterMinimum(ClusterMinimum { breach }), _) => {
            let unit = if breach.limit == Limit::Memory { GIB } else { 1 };
            Some(Change::LowerFloor {
                limit: breach.limit.clone(),
                to: (breach.used + breach.change).max(0) / unit * unit,
            })
        }
        (Blocker::Utilized(Utilized { resource: resource @ (CPU | MEMORY), share, threshold }), Some(group)) => {
            let trimmed = if way == Way::First { trim(case, node, resource, share - threshold) } else { None };
            // The operator takes no threshold of 1.
            let to = Some(((share * 20.0).floor() + 1.0) / 20.0).filter(|to| *to < 1.0);
            let raised = to.map(|to| match group.options.utilization_threshold {
                Some(_) => Change::GroupThreshold { group: group.id.clone(), to },
                None => Change::Threshold { to },
            });
            return trimmed.unwrap_or_else(|| raised.into_iter().collect());
        }
        (Blocker::BlockingPod(BlockingPod { pod, reason }), _) => {
            case.snapshot().pod(pod).and_then(|pod| unblock(case, pod, reason, way))
        }
        (Blocker::NoPlace(NoPlace { pod, nearest: Some(Nearest { misfit: Misfit::Short { shortages }, .. }) }), _) => {
            let lower = |pod| shortages.iter().map(|short| lowered(case, pod, &short.resource, short.free)).collect();
            return case.snapshot().pod(pod).and_then(|pod| lower(pod)).unwrap_or_default();
        }
        _ => None,
    };
    change.into_iter().collect()
}

fn unblock(case: &Case, pod: &Pod, reason: &PodBlocker, way: Way) -> Option<Change> {
    let owner = Some(Owner::of(pod)).filter(Owner::has_template).unwrap_or_else(|| Owner::itself(pod));
    let is_lasting = |key: &str| !key.ends_with("-hash") && !key.contains("pod-name") && !key.contains("pod-index");
    let lasting = pod.identity.labels.iter().filter(|(key, _)| is_lasting(key));
    let labels: Labels = lasting.map(|(key, value)| (key.clone(), value.clone())).collect();
    match reason {
        PodBlocker::SystemPod(_) if way == Way::First && labels != Labels::default() => {
            Some(Change::AddBudget { owner, labels })
        }
        PodBlocker::SystemPod(_) | PodBlocker::NotSafeToEvict(_) | PodBlocker::NotReplicated(_) => {
            Some(Change::SafeToEvict { owner })
        }
        PodBlocker::LocalStorage(found) => Some(Change::ExcuseVolume { owner, volume: found.volume.clone() }),
        // It comes first, since a looser budget would cost a single replica an outage.
        PodBlocker::DisruptionBudget(_) if way == Way::First && may_start_first(case, pod) => {
            Some(Change::StartFirst { owner })
        }
        PodBlocker::FewReplicas(_) if may_start_first(case, pod) => Some(Change::StartFirst { owner }),
        PodBlocker::DisruptionBudget(found) => Some(Change::LoosenBudget { budget: found.budget.clone() }),
        _ => None,
    }
}

/// Where it is asked for already, or its owner has said no, it is no remedy.
fn may_start_first(case: &Case, pod: &Pod) -> bool {
    let workload = pod.workload().and_then(|id| case.snapshot().workload(&id));
    let is_decided = pod.attributes.annotations.has(keys::START_FIRST)
        || workload.and_then(|workload| workload.deployment?.starts_first).is_some()
        || start_first::is_asked_for(pod, workload, &case.config);
    !is_decided && pod.is_ready() && start_first::exclusion(pod, workload, case.snapshot()).is_none()
}

/// Requests are cut in round steps.
fn step(resource: &str) -> i64 {
    if resource == CPU { 10 } else { 16 * MIB }
}

/// The least that a workload's pods should request: a fifth over what the busiest uses, or a quarter of today's.
fn floor(case: &Case, pod: &Pod, resource: &str) -> i64 {
    let (owner, usage) = (Owner::of(pod), &case.dump.context.pod_usage);
    let siblings = case.snapshot().pods().filter(|other| !usage.is_empty() && owner.owns(other));
    let busiest = siblings.filter_map(|other| Some(usage.get(&other.key.to_string())?.get(resource))).max();
    let least = busiest.map_or(pod.shape.requests.get(resource) / 4, |used| used.saturating_add(used / 5));
    (least / step(resource) + i64::from(least % step(resource) > 0)).max(1).saturating_mul(step(resource))
}

/// The change that brings a pod's request down to `room`, unless that is less than it needs.
pub fn lowered(case: &Case, pod: &Pod, resource: &str, room: i64) -> Option<Change> {
    let (owner, to) = (Owner::of(pod), room / step(resource) * step(resource));
    let is_sound = [CPU, MEMORY].contains(&resource) && owner.has_template() && to >= floor(case, pod, resource);
    is_sound.then(|| Change::Request { owner, resource: resource.into(), to })
}

/// Takes a share of the node off its largest requests. `None` if they cannot spare it.
fn trim(case: &Case, node: &NodeReport, resource: &str, share: f64) -> Option<Vec<Change>> {
    let allocatable = case.snapshot().node(&node.name)?.allocatable.get(resource);
    let mut excess = (share * allocatable as f64).round() as i64;
    let pods = case.snapshot().load(&node.name).pods.iter().map(|pod| (Owner::of(pod), pod));
    let mut workloads = gather(pods.filter(|(owner, _)| owner.has_template()));
    let asked = |pods: &[&Arc<Pod>]| pods[0].shape.requests.get(resource);
    workloads.sort_by_key(|(_, pods)| std::cmp::Reverse(asked(pods).saturating_mul(pods.len() as i64)));
    let mut changes = Vec::new();
    for (owner, pods) in workloads.into_iter().take(3) {
        let (asked, copies) = (asked(&pods), pods.len() as i64);
        let enough = (asked - (excess + copies - 1) / copies) / step(resource) * step(resource);
        let to = enough.max(floor(case, pods[0], resource));
        if excess > 0 && to < asked {
            excess -= (asked - to) * copies;
            changes.push(Change::Request { owner, resource: resource.into(), to });
        }
    }
    (excess <= 0).then_some(changes)
}
