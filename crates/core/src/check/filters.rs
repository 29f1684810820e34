//! The scheduler's filters, each by a walk over every pod that could matter.

use std::collections::BTreeMap;

use super::matching::{label, own_term_selects, selects_pod, tolerates, tolerates_node, wants_node};
use super::trial::TrialNode;
use super::{claims, devices};
use crate::Snapshot;
use crate::model::*;

/// The name of a scheduler plugin that refuses the pod on `candidate`, which is one of `candidates`.
pub fn first_refusal(
    snapshot: &Snapshot,
    candidates: &[TrialNode<'_>],
    candidate: &TrialNode<'_>,
    pod: &Pod,
) -> Option<&'static str> {
    let cordon = Taint { key: keys::UNSCHEDULABLE_TAINT.into(), value: Str::default(), effect: Effect::NoSchedule };
    let verdicts = [
        ("NodeUnschedulable", !candidate.node.cordoned || tolerates(pod, &cordon)),
        ("TaintToleration", tolerates_node(pod, &candidate.node)),
        ("NodeAffinity", wants_node(pod, &candidate.node)),
        ("NodePorts", ports_are_free(candidate, pod)),
        ("NodeResourcesFit", has_room(candidate, pod)),
        ("VolumeRestrictions", claims::are_free(snapshot, candidates, pod)),
        ("NodeVolumeLimits", claims::can_attach(snapshot, candidate, pod)),
        ("VolumeBinding", claims::reach(snapshot, candidate, pod)),
        ("PodTopologySpread", pod.shape.spread.iter().all(|rule| spreads(snapshot, candidates, candidate, pod, rule))),
        (
            "InterPodAffinity",
            meets_affinity(snapshot, candidates, candidate, pod)
                && !breaks_anti_affinity(snapshot, candidates, candidate, pod),
        ),
        ("DynamicResources", devices::can_be_allocated(snapshot, candidate, pod)),
    ];
    verdicts.into_iter().find(|(_, passes)| !passes).map(|(filter, _)| filter)
}

fn ports_are_free(candidate: &TrialNode<'_>, pod: &Pod) -> bool {
    pod.shape.ports.iter().all(|wanted| {
        candidate.pods().flat_map(|other| &other.shape.ports).all(|taken| {
            let apart = matches!((&wanted.address, &taken.address), (Some(one), Some(other)) if one != other);
            apart || (wanted.port, &wanted.protocol) != (taken.port, &taken.protocol)
        })
    })
}

fn has_room(candidate: &TrialNode<'_>, pod: &Pod) -> bool {
    pod.shape.requests.iter().filter(|(_, asked)| *asked > 0).all(|(resource, asked)| {
        let used: i128 = candidate.pods().map(|other| i128::from(other.shape.requests.get(resource))).sum();
        used + i128::from(asked) <= candidate.node.allocatable.get(resource).into()
    })
}

fn spreads(
    snapshot: &Snapshot,
    candidates: &[TrialNode<'_>],
    candidate: &TrialNode<'_>,
    pod: &Pod,
    rule: &Spread,
) -> bool {
    let Some(own_domain) = label(&candidate.node.labels, &rule.key) else { return false };
    let selects_all = rule.pods.labels.as_ref().is_some_and(|labels| labels.0.is_empty());
    let counts = |other: &&Pod| !selects_all && other.deletion.is_none() && selects_pod(snapshot, &rule.pods, other);
    let mut domains = BTreeMap::<&str, i32>::new();
    for other in candidates {
        let eligible = pod.shape.spread.iter().all(|rule| label(&other.node.labels, &rule.key).is_some())
            && (!rule.honours_affinity || wants_node(pod, &other.node))
            && (!rule.honours_taints || tolerates_node(pod, &other.node));
        if eligible && let Some(domain) = label(&other.node.labels, &rule.key) {
            *domains.entry(domain).or_default() += other.pods().filter(counts).count() as i32;
        }
    }
    let least = domains.values().min().filter(|_| domains.len() as i32 >= rule.min_domains).unwrap_or(&0);
    let here = domains.get(own_domain).unwrap_or(&0) + i32::from(selects_pod(snapshot, &rule.pods, pod));
    here - least <= rule.max_skew
}

fn share_domain(one: &TrialNode<'_>, other: &TrialNode<'_>, key: &str) -> bool {
    label(&one.node.labels, key).is_some_and(|domain| label(&other.node.labels, key) == Some(domain))
}

fn meets_affinity(snapshot: &Snapshot, candidates: &[TrialNode<'_>], candidate: &TrialNode<'_>, pod: &Pod) -> bool {
    let terms = &pod.shape.affinity;
    let is_match = |other: &Pod| terms.iter().all(|term| own_term_selects(snapshot, &term.pods, other));
    let with_match = || candidates.iter().filter(|other| other.pods().any(is_match));
    let has_key = |candidate: &TrialNode<'_>, term: &AffinityTerm| label(&candidate.node.labels, &term.key).is_some();
    let beside_one = terms.iter().all(|term| with_match().any(|peer| share_domain(candidate, peer, &term.key)));
    beside_one
        || (is_match(pod)
            && terms.iter().all(|term| has_key(candidate, term) && !with_match().any(|peer| has_key(peer, term))))
}

fn breaks_anti_affinity(
    snapshot: &Snapshot,
    candidates: &[TrialNode<'_>],
    candidate: &TrialNode<'_>,
    pod: &Pod,
) -> bool {
    candidates.iter().any(|peer| {
        let near = |term: &AffinityTerm| share_domain(candidate, peer, &term.key);
        peer.pods().any(|other| {
            pod.shape.anti_affinity.iter().any(|term| own_term_selects(snapshot, &term.pods, other) && near(term))
                || other.shape.anti_affinity.iter().any(|term| selects_pod(snapshot, &term.pods, pod) && near(term))
        })
    })
}
