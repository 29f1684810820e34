//! The score plugins, with the weights of OpenShift's three profiles.

use std::array::from_fn;
use std::iter::repeat_n;

use bellows_core::Snapshot;
use bellows_core::fit::score::{self, MAX_SCORE, Shares};
use bellows_core::model::{NodeSelector, Pod, PodSelector, Str};
use bellows_core::policy::Profile;

use super::node_infos::{NodeInfos, Usage, scored_requests};
use super::{NodeId, Scheduler, WorkloadId};

/// A pod's preferred affinities and soft constraints. The planner reads none of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Preferences {
    pub nodes: Vec<(f64, NodeSelector)>,
    pub soft_constraints: Vec<SoftConstraint>,
}

/// A preferred pod affinity or anti-affinity, or a `ScheduleAnyway` spread constraint.
#[derive(Clone, Debug)]
pub(crate) struct SoftConstraint {
    /// `None` stands for the pods of the same workload.
    pub pods: Option<PodSelector>,
    pub key: Str,
    pub preference: Preference,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Preference {
    Spread {
        max_skew: i32,
    },
    /// Negative for anti-affinity.
    Affinity {
        weight: f64,
    },
}

/// Rounds a score down. Unlike `floor` and a cast, this lets the compiler round several at once on every x86-64.
#[inline]
fn whole(score: f64) -> f64 {
    const NO_FRACTION: f64 = (1u64 << 52) as f64;
    let nearest = (score + NO_FRACTION) - NO_FRACTION;
    nearest - if nearest > score { 1.0 } else { 0.0 }
}

/// Room for one pod's scores, kept for the next. All but the last two hold a value for each feasible node.
#[derive(Default)]
pub(super) struct Scores {
    totals: Vec<f64>,
    raw: Vec<f64>,
    affinity: Vec<f64>,
    scored: Vec<[f64; 2]>,
    requested: Vec<[f64; 2]>,
    pods_by_domain: Vec<u32>,
    is_feasible_domain: Vec<bool>,
}

fn refill<T>(list: &mut Vec<T>, values: impl Iterator<Item = T>) {
    list.clear();
    list.extend(values);
}

/// The shares of a node's CPU and memory that would be used with the pod on it.
#[inline]
fn shares(node: &Usage, used: [f64; 2], asked: [i64; 2]) -> [f64; 2] {
    let share = |used: f64, size: f64| (if used < size { used } else { size }) / size;
    [0, 1].map(|at| share(used[at] + asked[at] as f64, node.size[at]))
}

impl Scores {
    fn start_with_resources(&mut self, profile: Profile, node_infos: &NodeInfos, feasible: &[NodeId], pod: &Pod) {
        let nodes = || feasible.iter().map(|&id| &node_infos.usage[id]);
        let (asked, requests) = (scored_requests(pod), [pod.shape.requests.milli_cpu, pod.shape.requests.memory]);
        refill(&mut self.scored, nodes().map(|node| shares(node, node.scored, asked)));
        if profile != Profile::LowNodeUtilization || requests == [0, 0] {
            let score = |&scored| score::resources(profile, Shares { scored, requested: None }, whole);
            return refill(&mut self.totals, self.scored.iter().map(score));
        }
        // They differ only beside pods without requests, and dividing is most of a score's cost.
        let mut requested = &self.scored;
        if node_infos.has_nominal_requests() || requests != asked {
            refill(&mut self.requested, nodes().map(|node| shares(node, node.requested, requests)));
            requested = &self.requested;
        }
        let score = |(&scored, &requested)| {
            score::resources(Profile::LowNodeUtilization, Shares { scored, requested: Some(requested) }, whole)
        };
        refill(&mut self.totals, self.scored.iter().zip(requested).map(score));
    }
}

/// The lowest and the highest.
fn range(scores: &[f64]) -> (f64, f64) {
    let (lower, higher) = (|a: f64, b: f64| if a < b { a } else { b }, |a: f64, b: f64| if a > b { a } else { b });
    // Four running results do not wait for one another.
    let (mut low, mut high, (fours, rest)) = ([f64::MAX; 4], [f64::MIN; 4], scores.as_chunks::<4>());
    for four in fours {
        (low, high) = (from_fn(|at| lower(low[at], four[at])), from_fn(|at| higher(high[at], four[at])));
    }
    let fold = |lanes: &[f64], pick: &dyn Fn(f64, f64) -> f64| lanes.iter().chain(rest).copied().reduce(pick);
    fold(&low, &lower).zip(fold(&high, &higher)).expect("there are four lanes")
}

/// Adds a plugin's raw scores to the totals. `scale` maps a score, the lowest and the highest to 0..=1.
fn add_scaled(totals: &mut [f64], raw: &[f64], weight: f64, scale: impl Fn(f64, f64, f64) -> f64) {
    let (low, high) = range(raw);
    if low < high {
        totals
            .iter_mut()
            .zip(raw)
            .for_each(|(total, raw)| *total += weight * whole(scale(*raw, low, high) * MAX_SCORE));
    }
}

impl Scheduler {
    /// The node with the highest score. Ties are broken at random, as in kube-scheduler.
    pub(super) fn best(
        &mut self,
        snapshot: &Snapshot,
        pod: &Pod,
        workload: WorkloadId,
        preferences: &Preferences,
        feasible: &[NodeId],
    ) -> Option<NodeId> {
        if feasible.len() < 2 || self.profile == Profile::NoScoring {
            return feasible.get(self.rng.below(feasible.len() as u64) as usize).copied();
        }
        self.scores.start_with_resources(self.profile, &self.node_infos, feasible, pod);
        let (node_infos, Scores { totals, raw, .. }) = (&self.node_infos, &mut self.scores);
        if node_infos.has_soft_taints() {
            let untolerated_taints = |&id: &NodeId| match node_infos.usage[id].soft_taints {
                0 => 0.0,
                _ => node_infos[id].soft_taints.iter().filter(|t| !pod.shape.placement.tolerates(t)).count() as f64,
            };
            refill(raw, feasible.iter().map(untolerated_taints));
            add_scaled(totals, raw, 3.0, |raw, _, high| 1.0 - raw / high);
        }
        if !preferences.nodes.is_empty() {
            let preferred_weight = |&id: &NodeId| {
                let node = snapshot.node(&node_infos[id].name);
                let met = |term: &NodeSelector| node.is_some_and(|node| term.matches(&node.name, &node.labels));
                preferences.nodes.iter().filter(|(_, term)| met(term)).map(|(weight, _)| weight).sum::<f64>()
            };
            refill(raw, feasible.iter().map(preferred_weight));
            add_scaled(totals, raw, 2.0, |raw, _, high| raw / high);
        }
        self.add_soft_constraints(snapshot, workload, &preferences.soft_constraints, feasible);

        let (totals, (_, top)) = (&self.scores.totals, range(&self.scores.totals));
        let pick = self.rng.below(totals.iter().filter(|total| **total == top).count() as u64);
        feasible.iter().zip(totals).filter(|(_, total)| **total == top).nth(pick as usize).map(|(id, _)| *id)
    }

    /// Adds the scores of topology spread and of inter-pod affinity.
    fn add_soft_constraints(
        &mut self,
        snapshot: &Snapshot,
        own: WorkloadId,
        all: &[SoftConstraint],
        feasible: &[NodeId],
    ) {
        let Scores { totals, raw: spread, affinity, pods_by_domain: counts, is_feasible_domain: seen, .. } =
            &mut self.scores;
        spread.clear();
        affinity.clear();
        for constraint in all {
            self.node_infos.learn_topology(snapshot, &constraint.key);
            let topology = self.node_infos.topology(&constraint.key);
            let workloads = match &constraint.pods {
                None => vec![own],
                Some(pods) => {
                    (0..self.identities.len()).filter(|w| snapshot.selects(pods, &self.identities[*w])).collect()
                }
            };
            refill(counts, repeat_n(0, topology.count));
            let (counts, of_node) = (&mut counts[..], &topology.of_node[..]);
            for (node_id, count) in workloads.into_iter().filter_map(|id| self.node_infos.bound_pods(id)).flatten() {
                counts[of_node[*node_id] as usize] += count;
            }
            let domains = || feasible.iter().map(|node_id| of_node[*node_id] as usize);
            let (scores, factor, offset) = match constraint.preference {
                Preference::Affinity { weight } => (&mut *affinity, weight, 0.0),
                Preference::Spread { max_skew } => {
                    refill(seen, repeat_n(false, topology.count));
                    let seen = &mut seen[..];
                    domains().for_each(|domain| seen[domain] = true);
                    let size: u32 = seen.iter().skip(1).map(|&is_seen| u32::from(is_seen)).sum();
                    (&mut *spread, (f64::from(size) + 2.0).ln(), f64::from(max_skew - 1))
                }
            };
            scores.resize(feasible.len(), 0.0);
            for (score, domain) in scores.iter_mut().zip(domains()) {
                *score += if domain == 0 { 0.0 } else { f64::from(counts[domain]) * factor + offset };
            }
        }
        spread.iter_mut().for_each(|score| *score = whole(*score + 0.5));
        add_scaled(totals, spread, 2.0, |raw, low, high| (high + low - raw) / high);
        add_scaled(totals, affinity, 2.0, |raw, low, high| (raw - low) / (high - low));
    }
}
