//! The score plugins, with the weights of OpenShift's three profiles.

use bellows_core::Snapshot;
use bellows_core::fit::score::{self, MAX_SCORE, Shares};
use bellows_core::model::{NodeSelector, Pod, PodSelector, Resources, Str};
use bellows_core::policy::Profile;

use super::node_infos::{NodeInfo, NodeResources, scored_requests};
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

/// Scores are whole and never negative.
fn whole(score: f64) -> f64 {
    score as i64 as f64
}

#[inline]
fn resource_score(profile: Profile, node: &NodeResources, requests: &Resources, asked: [i64; 2]) -> f64 {
    let share =
        |resource: usize, used: i64| used.min(node.size[resource].max(1)) as f64 / node.size[resource].max(1) as f64;
    let scored = [0, 1].map(|resource| share(resource, node.scored[resource] + asked[resource]));
    let requests = Some([requests.milli_cpu, requests.memory]).filter(|requests| *requests != [0, 0]);
    let with_pod = |requests: [i64; 2]| {
        let used = [0, 1].map(|at| node.size[at] - node.free[at] + requests[at]);
        // They differ only beside pods without requests, and dividing is most of a score's cost.
        let is_as_scored = used == [0, 1].map(|at| node.scored[at] + asked[at]);
        if is_as_scored { scored } else { [0, 1].map(|at| share(at, used[at])) }
    };
    score::resources(profile, Shares { scored, requested: requests.map(with_pod) }, whole)
}

/// Adds a plugin's raw scores to the totals. `scale` maps a score, the lowest and the highest to 0..=1.
fn add_scaled(totals: &mut [f64], raw: &[f64], weight: f64, scale: impl Fn(f64, f64, f64) -> f64) {
    let (low, high) = raw.iter().fold((f64::MAX, f64::MIN), |(low, high), score| {
        (if *score < low { *score } else { low }, if *score > high { *score } else { high })
    });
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
        let node_infos = || feasible.iter().map(|id| &self.node_infos[*id]);
        let resources = || feasible.iter().map(|id| &self.node_infos.resources[*id]);
        let (requests, asked) = (&pod.shape.requests, scored_requests(pod));
        let mut totals: Vec<f64> =
            resources().map(|node| resource_score(self.profile, node, requests, asked)).collect();

        let untolerated_taints = |&id: &NodeId| match self.node_infos.resources[id].has_soft_taints {
            true => self.node_infos[id].soft_taints.iter().filter(|t| !pod.shape.placement.tolerates(t)).count() as f64,
            false => 0.0,
        };
        if resources().any(|resources| resources.has_soft_taints) {
            add_scaled(
                &mut totals,
                &feasible.iter().map(untolerated_taints).collect::<Vec<_>>(),
                3.0,
                |raw, _, high| 1.0 - raw / high,
            );
        }

        if !preferences.nodes.is_empty() {
            let preferred_weight = |node_info: &NodeInfo| {
                let met = |term: &NodeSelector| {
                    snapshot.node(&node_info.name).is_some_and(|n| term.matches(&n.name, &n.labels))
                };
                preferences.nodes.iter().filter(|(_, term)| met(term)).map(|(weight, _)| weight).sum::<f64>()
            };
            add_scaled(&mut totals, &node_infos().map(preferred_weight).collect::<Vec<_>>(), 2.0, |raw, _, high| {
                raw / high
            });
        }
        if !preferences.soft_constraints.is_empty() {
            let [spread, affinity] =
                self.soft_constraint_scores(snapshot, workload, &preferences.soft_constraints, feasible);
            add_scaled(&mut totals, &spread, 2.0, |raw, low, high| (high + low - raw) / high);
            add_scaled(&mut totals, &affinity, 2.0, |raw, low, high| (raw - low) / (high - low));
        }

        let top: f64 = totals.iter().fold(0, |top, total| top.max(*total as u32)).into();
        let mut tied = feasible.iter().zip(&totals).filter(|(_, total)| **total == top);
        let pick = self.rng.below(tied.clone().count() as u64);
        tied.nth(pick as usize).map(|(node_id, _)| *node_id)
    }

    /// The raw scores of topology spread and of inter-pod affinity.
    fn soft_constraint_scores(
        &mut self,
        snapshot: &Snapshot,
        own: WorkloadId,
        all: &[SoftConstraint],
        feasible: &[NodeId],
    ) -> [Vec<f64>; 2] {
        let (mut spread, mut affinity) = (vec![0.0; feasible.len()], vec![0.0; feasible.len()]);
        for constraint in all {
            self.node_infos.learn_topology(snapshot, &constraint.key);
            let topology = self.node_infos.topology(&constraint.key);
            let workloads = match &constraint.pods {
                None => vec![own],
                Some(pods) => {
                    (0..self.identities.len()).filter(|w| snapshot.selects(pods, &self.identities[*w])).collect()
                }
            };
            let mut counts = vec![0u32; topology.count];
            for (node_id, count) in
                workloads.into_iter().filter_map(|workload| self.node_infos.bound_pods(workload)).flatten()
            {
                topology.of_node[*node_id].into_iter().for_each(|domain| counts[domain as usize] += count);
            }
            let domains = || feasible.iter().map(|node_id| topology.of_node[*node_id].map(|domain| domain as usize));
            let (scores, factor, offset) = match constraint.preference {
                Preference::Affinity { weight } => (&mut affinity, weight, 0.0),
                Preference::Spread { max_skew } => {
                    let mut seen = vec![false; topology.count];
                    let size =
                        domains().flatten().filter(|domain| !std::mem::replace(&mut seen[*domain], true)).count();
                    (&mut spread, (size as f64 + 2.0).ln(), f64::from(max_skew - 1))
                }
            };
            for (score, domain) in scores.iter_mut().zip(domains()) {
                *score += domain.map_or(0.0, |domain| f64::from(counts[domain]) * factor + offset);
            }
        }
        spread.iter_mut().for_each(|score| *score = whole(*score + 0.5));
        [spread, affinity]
    }
}
