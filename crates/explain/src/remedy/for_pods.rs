//! Remedies for pending pods: a change for a group's refusal, then for the refusal that this uncovers.

use std::sync::Arc;

use bellows_core::fit::Misfit;
use bellows_core::model::*;
use bellows_core::report::{PodVerdict, Refusal, Report};
use rustc_hash::FxHashSet;

use super::for_node::lowered;
use super::{Change, Depth, Effect, Remedy, Trial, edited_together, extend, orders};
use crate::Case;
use crate::owner::Owner;

/// A label, a taint, a request, the maximum and the limits may each need a change.
const MOST_TRIALS: usize = 6;
const MOST_GROUPS: usize = 4;

/// The best remedies for pods that share a verdict, each through a different group.
pub fn for_pods(case: &Case, pods: &[Arc<Pod>], verdict: &PodVerdict, most: usize) -> Vec<Remedy> {
    let refusals = match verdict {
        PodVerdict::Stuck { refusals } => refusals,
        PodVerdict::Expendable { priority, .. } => {
            return try_changes(case, pods, None, vec![Change::PriorityCutoff { to: *priority }]).into_iter().collect();
        }
        _ => return Vec::new(),
    };
    let mut candidates: Vec<_> = refusals.iter().collect();
    // A group that suits the pods as they are is the smallest step.
    candidates.sort_by_key(|candidate| match &candidate.refusal {
        Refusal::Misfit { misfit: Misfit::Taint { .. } } => 2,
        Refusal::Misfit { .. } => 1,
        _ => 0,
    });
    let mut tried = Vec::new();
    let first_changes = candidates.into_iter().filter_map(|candidate| {
        let changes = changes_for(case, case.report(), &pods[0], pods.len(), &candidate.group, &candidate.refusal);
        let is_new = !changes.is_empty() && !tried.contains(&&candidate.refusal);
        is_new.then(|| tried.push(&candidate.refusal)).map(|()| (&candidate.group, changes))
    });
    let remedies =
        first_changes.take(MOST_GROUPS).filter_map(|(group, changes)| try_changes(case, pods, Some(group), changes));
    remedies.take(most).collect()
}

/// Keeps the shortest list of changes that placed the most pods.
fn try_changes(case: &Case, pods: &[Arc<Pod>], group: Option<&ObjectId>, mut changes: Vec<Change>) -> Option<Remedy> {
    let keys: FxHashSet<_> = pods.iter().map(|pod| &pod.key).collect();
    let (mut best, mut most_placed) = (None, 0);
    for _ in 0..MOST_TRIALS {
        let Trial { plan, .. } = Trial::run(case, &changes, Depth::Decisions);
        let (mut placed, mut stuck) = (0, None);
        for batch in &plan.report.pending {
            let mut ours = batch.pods.iter().filter(|pod| keys.contains(&pod.key));
            match &batch.verdict {
                PodVerdict::Ordered { .. } | PodVerdict::Awaiting { .. } | PodVerdict::Fits { .. } => {
                    placed += ours.count()
                }
                PodVerdict::Stuck { refusals } => stuck = stuck.or(ours.next().map(|pod| (pod, refusals))),
                _ => {}
            }
        }
        if placed > most_placed {
            most_placed = placed;
            best = Some((changes.clone(), Effect::Placed { pods: placed, of: pods.len(), orders: orders(&plan) }));
        }
        let Some((pod, refusals)) = stuck else { break };
        let Some(candidate) = refusals.iter().find(|candidate| Some(&candidate.group) == group) else { break };
        let more = changes_for(case, &plan.report, pod, pods.len() - placed, &candidate.group, &candidate.refusal);
        if !extend(&mut changes, more) {
            break;
        }
    }
    best.map(|(changes, effect)| Remedy::new(case, changes, effect))
}

fn changes_for(
    case: &Case,
    report: &Report,
    pod: &Pod,
    waiting: usize,
    id: &ObjectId,
    refusal: &Refusal,
) -> Vec<Change> {
    let Some(template) = report.group(id).and_then(|group| group.template.as_ref()) else { return Vec::new() };
    let is_one_per_node = !pod.shape.ports.is_empty() || !pod.shape.anti_affinity.is_empty();
    let per_node = if is_one_per_node { 1 } else { template.free.times(&pod.shape.requests).max(1) };
    let nodes = waiting.div_ceil(per_node as usize) as u32;
    // A derived group follows the edits of its source.
    let derived = report.group(id).and_then(|group| group.derived.as_ref());
    let source = derived.map(|derived| ObjectId::new(id.kind, id.key.sibling(&derived.source)));
    let (owner, groups) = (Owner::of(pod), edited_together(case, &source.unwrap_or_else(|| id.clone())));
    match refusal {
        Refusal::AtSharedMaximum { source, max } => {
            vec![Change::GroupMaximum { groups: edited_together(case, source), to: max.saturating_add(nodes) }]
        }
        Refusal::AtMaximum { max } => vec![Change::GroupMaximum { groups, to: max.saturating_add(nodes) }],
        Refusal::Limits { breaches } => {
            let needed = |used: i64, each: i64| used.saturating_add(each.saturating_mul(nodes.into()));
            breaches
                .iter()
                .map(|breach| Change::raise_limit(&breach.limit, needed(breach.used, breach.change)))
                .collect()
        }
        Refusal::Misfit { misfit: Misfit::Selector { unmet: Some(unmet) } }
            if is_assignable(unmet, id, &template.node) =>
        {
            let value = unmet.values.first().cloned().unwrap_or_default();
            vec![Change::GroupLabel { groups, key: unmet.key.clone(), value }]
        }
        Refusal::Misfit { misfit: Misfit::Taint { taint } }
            if owner.has_template() && may_be_tolerated(taint, case) =>
        {
            vec![Change::Tolerate { owner, taint: taint.clone() }]
        }
        Refusal::Misfit { misfit: Misfit::Short { shortages } } => {
            let lower = shortages.iter().map(|short| lowered(case, pod, &short.resource, short.free));
            lower.collect::<Option<_>>().unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// A taint that sets nodes aside for some workloads may be tolerated. One that says that a node is not fit for pods, or
/// is about to go, may not, and people name their own with these words.
fn may_be_tolerated(taint: &Taint, case: &Case) -> bool {
    const WORDS: [&str; 22] = [
        "maint",
        "drain",
        "cordon",
        "evict",
        "interrupt",
        "terminat",
        "shutdown",
        "reboot",
        "upgrad",
        "updat",
        "patching",
        "decom",
        "retir",
        "deprecat",
        "quarantin",
        "repair",
        "broken",
        "unhealthy",
        "outofservice",
        "notready",
        "rebalanc",
        "disrupt",
    ];
    let name = format!("{}{}", taint.key, taint.value).to_lowercase().replace(['-', '_', '.'], "");
    !WORDS.iter().any(|word| name.contains(word))
        && !bellows_core::is_event_taint(&taint.key)
        && !case.config.templates.is_passing_taint(&taint.key)
        && !keys::CONTROL_PLANE_ROLES.contains(&&*taint.key)
}

/// Whether the group could meet the requirement by declaring a label. Labels that the cloud or the kubelet
/// sets do not qualify.
pub fn is_assignable(wanted: &Requirement, group: &ObjectId, node: &Node) -> bool {
    let domain = wanted.key.split_once('/').map_or("", |(domain, _)| domain);
    let is_reserved =
        ["kubernetes.io", "k8s.io", "openshift.io", "nvidia.com"].iter().any(|owner| domain.ends_with(owner))
            || domain.starts_with("topology.");
    group.kind == Kind::MachineSet
        && matches!(wanted.operator, Operator::In | Operator::Exists)
        && !node.labels.has(&wanted.key)
        && !is_reserved
}
