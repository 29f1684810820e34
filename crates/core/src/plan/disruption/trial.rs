//! Tries removals on the simulated cluster: takes nodes off it, and finds their pods other places.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Planner;
use super::blockers::node::NoPlace;
use super::blockers::pod::Destinations;
use super::blockers::{Scope, When};
use super::owners::Owners;
use crate::fit::{FirstFit, NodeId};
use crate::model::{ObjectKey, Pod, SafeToEvict};
use crate::plan::cluster_state::{ClusterState, NodeGroupId};
use crate::plan::totals::{NodeSize, ResourceTotals};
use crate::policy::weight;
use crate::report::Blocker;

/// What the nodes that are chosen to go so far leave for the next.
pub(super) struct Trial<'a> {
    pub sizes: Sizes,
    /// The disruptions that their pods take from each PodDisruptionBudget.
    pub spent: FxHashMap<&'a ObjectKey, i32>,
    /// The nodes whose room makes up the policy's headroom.
    pub headroom: Vec<NodeId>,
    /// The replacements that are on the simulated cluster for the trial under way.
    pub replacements: Range<NodeId>,
    pub owners: Owners<'a>,
    pub destinations: Destinations<'a>,
    /// Ready nodes only: a pod is not evicted on the promise of a node to come.
    pub first_fit: FirstFit,
}

/// What the minimums are held against.
#[derive(Clone)]
pub(super) struct Sizes {
    /// Per group, its replicas.
    pub groups: Vec<u32>,
    pub cluster: ResourceTotals,
}

impl Trial<'_> {
    pub fn new(cluster: &ClusterState<'_>) -> Self {
        let groups = cluster.node_groups.iter().map(|node_group| node_group.replicas).collect();
        Trial {
            sizes: Sizes { groups, cluster: cluster.staying.clone() },
            spent: FxHashMap::default(),
            headroom: Vec::new(),
            replacements: 0..0,
            owners: Owners::default(),
            destinations: Destinations::default(),
            first_fit: FirstFit::default(),
        }
    }
}

/// Whether a pod that holds its node needs a new place: it does not end by itself, and has no successor yet.
pub(super) fn must_move(pod: &Pod) -> bool {
    pod.deletion.is_none()
        && !pod.attributes.is_detached
        && pod.attributes.safe_to_evict != Some(SafeToEvict::OnCompletion)
}

/// A StatefulSet makes the next pod only once this one is gone, so its room has to be kept until then.
pub(super) fn needs_room(pod: &Pod) -> bool {
    let is_stateful = || pod.attributes.controller.as_ref().is_some_and(|owner| &*owner.kind == "StatefulSet");
    must_move(pod) || (pod.deletion.is_some() && is_stateful())
}

pub(super) fn no_place(pod: &Pod) -> Blocker {
    NoPlace { pod: pod.key.clone(), nearest: None }.into()
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn pods_to_evict(&self, id: NodeId) -> Vec<&'a Arc<Pod>> {
        let mut pods = Vec::with_capacity(self.cluster.nodes[id].load.workloads);
        pods.extend(self.cluster.pods_to_evict(id, self.builder.now));
        pods
    }

    /// Fixes the order in which nodes take evicted pods: those that stay anyway, then the candidates that are least
    /// likely to go.
    pub(super) fn order_destinations(&mut self) {
        let candidates = &self.removals.candidates;
        let mut is_candidate = vec![false; self.cluster.nodes.len()];
        for (id, _) in candidates {
            is_candidate[*id] = true;
        }
        let staying = (0..is_candidate.len()).filter(|&id| !is_candidate[id]);
        let order =
            staying.chain(candidates.iter().rev().map(|(id, _)| *id)).filter(|&id| self.sim.nodes()[id].takes_pods);
        self.removals.trial.first_fit = FirstFit::new(order.collect(), self.sim);
    }

    pub(super) fn undo_trial(&mut self, checkpoint: usize) {
        self.removals.trial.first_fit.roll_back(self.sim, checkpoint);
    }

    /// On success the node is off the simulated cluster and out of the sizes, and its pods have their places.
    pub(super) fn try_removal(&mut self, id: NodeId, scope: Scope) -> Result<(), Blocker> {
        if let Some(blocker) = self.first_blocker(id, When::InTrial, scope) {
            return Err(blocker);
        }
        let (pods, checkpoint) = (self.pods_to_evict(id), self.sim.checkpoint());
        if let Some(pod) = self.move_pods(id, &pods, false).first() {
            self.undo_trial(checkpoint);
            return Err(no_place(pod));
        }
        self.spend_disruptions(&pods);
        self.count_as_gone(id);
        Ok(())
    }

    /// Empties the node and places its pods by first fit, largest first. Returns those that find no place, or just the
    /// first of them unless `thorough`. The caller undoes the trial if it does not want the result.
    pub(super) fn move_pods(&mut self, id: NodeId, pods: &[&'a Arc<Pod>], thorough: bool) -> Vec<&'a Arc<Pod>> {
        let first_fit = &mut self.removals.trial.first_fit;
        self.sim.vacate(id);
        let mut moving = Vec::with_capacity(pods.len());
        moving.extend(pods.iter().filter(|pod| needs_room(pod)).map(|pod| (weight(&pod.shape.requests), *pod)));
        moving.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let mut unplaceable = Vec::new();
        for (_, pod) in moving {
            let demand = self.sim.demand(pod);
            match first_fit.find(self.sim, demand) {
                Some(to) => self.sim.place(pod, demand, to, 1),
                None if must_move(pod) => unplaceable.push(pod),
                None => {}
            }
            if !unplaceable.is_empty() && !thorough {
                break;
            }
        }
        unplaceable
    }

    /// Like `try_removal`, for the nodes of one disruption. Returns those that must stay.
    pub(super) fn try_removals(&mut self, ids: &[NodeId], scope: Scope) -> BTreeMap<NodeId, Blocker> {
        if scope.is_stock {
            return ids.iter().filter_map(|&id| Some((id, self.try_removal(id, scope).err()?))).collect();
        }
        let kept = self.try_together(ids, scope);
        for &id in ids.iter().filter(|id| !kept.contains_key(id)) {
            self.spend_disruptions(&self.pods_to_evict(id));
        }
        kept
    }

    /// The nodes that would have to stay, given one new node from each of these groups. It changes nothing.
    pub(super) fn dry_run_removals(
        &mut self,
        ids: &[NodeId],
        replacements: &[NodeGroupId],
        scope: Scope,
    ) -> BTreeMap<NodeId, Blocker> {
        let (checkpoint, sizes) = (self.sim.checkpoint(), self.removals.trial.sizes.clone());
        let (trial, first) = (&mut self.removals.trial, self.sim.nodes().len());
        for &node_group in replacements {
            if let Some(template) = &self.cluster.node_groups[node_group].template {
                self.sim.add(template);
                trial.sizes.cluster.add(NodeSize::of(&template.node), 1);
                trial.sizes.groups[node_group] += 1;
            }
        }
        trial.replacements = first..self.sim.nodes().len();
        let kept = self.try_together(ids, scope);
        self.undo_trial(checkpoint);
        self.removals.trial.sizes = sizes;
        self.removals.trial.replacements = 0..0;
        kept
    }

    /// Places the pods of several nodes as one set. They are evicted one at a time, so a PodDisruptionBudget needs
    /// only one disruption left for all of them.
    fn try_together(&mut self, ids: &[NodeId], scope: Scope) -> BTreeMap<NodeId, Blocker> {
        let (mut kept, sizes) = (BTreeMap::new(), self.removals.trial.sizes.clone());
        loop {
            let mut going = Vec::new();
            for &id in ids {
                if kept.contains_key(&id) {
                    continue;
                }
                match self.first_blocker(id, When::InTrial, scope) {
                    Some(blocker) => drop(kept.insert(id, blocker)),
                    None => {
                        self.count_as_gone(id);
                        going.push(id);
                    }
                }
            }
            let Err((id, pod)) = self.pack(&going, true).or_else(|_| self.pack(&going, false)) else { return kept };
            kept.insert(id, no_place(pod));
            self.removals.trial.sizes = sizes.clone();
        }
    }

    /// The pods to evict from these nodes, each with its node.
    pub(super) fn largest_first(&self, ids: &[NodeId]) -> Vec<(NodeId, &'a Arc<Pod>)> {
        let of_node = |&id: &NodeId| self.cluster.pods_to_evict(id, self.builder.now).map(move |pod| (id, pod));
        let mut pods: Vec<_> = ids.iter().flat_map(of_node).collect();
        pods.sort_by(|(_, a), (_, b)| weight(&b.shape.requests).total_cmp(&weight(&a.shape.requests)));
        pods
    }

    /// Puts each pod on the fullest node that fits, or else spreads them as the scheduler does.
    fn pack(&mut self, ids: &[NodeId], tightly: bool) -> Result<(), (NodeId, &'a Arc<Pod>)> {
        let mut destinations = self.removals.trial.first_fit.order().to_vec();
        destinations.extend(self.removals.trial.replacements.clone());
        let checkpoint = self.sim.checkpoint();
        for &id in ids {
            self.sim.vacate(id);
        }
        for (from, pod) in self.largest_first(ids).into_iter().filter(|(_, pod)| needs_room(pod)) {
            let demand = self.sim.demand(pod);
            let (sim, asked) = (&*self.sim, self.sim.requests(demand));
            let rank = |to: &NodeId| {
                let (free, all) = (&sim.nodes()[*to].free, &sim.nodes()[*to].node.allocatable);
                let left = |free: i64, asked: i64, all: i64| (free - asked) as f64 / all.max(1) as f64;
                let cpu = left(free.milli_cpu, asked.milli_cpu, all.milli_cpu);
                let memory = left(free.memory, asked.memory, all.memory);
                if tightly { cpu.max(memory) } else { -cpu.min(memory) }
            };
            let fitting = destinations.iter().copied().filter(|&to| sim.fits(demand, to));
            match fitting.min_by(|a, b| rank(a).total_cmp(&rank(b))) {
                Some(to) => self.sim.place(pod, demand, to, 1),
                None if !must_move(pod) => {}
                None => {
                    self.undo_trial(checkpoint);
                    return Err((from, pod));
                }
            }
        }
        Ok(())
    }

    /// Whether each pod has room left, in whatever order and wherever the scheduler puts the others. It may say no
    /// where a closer look would say yes. `from` is a node that they leave, and is not counted on.
    pub(super) fn fit_in_any_order(&mut self, pods: &[&'a Arc<Pod>], from: Option<NodeId>) -> bool {
        let mut counts = BTreeMap::new();
        for pod in pods {
            *counts.entry(self.sim.demand(pod)).or_insert(0) += 1;
        }
        let (sim, order) = (&*self.sim, self.removals.trial.first_fit.order());
        counts.keys().all(|&demand| {
            // The most places for such a pod that one other pod can use up.
            let spoiled_by = |other| {
                let asked = sim.requests(demand).iter().filter(|(_, amount)| *amount > 0);
                let ratios = asked.map(|(name, amount)| (sim.requests(other).get(name) as u64).div_ceil(amount as u64));
                ratios.max().unwrap_or(1).max(1) as f64
            };
            let needed: f64 = counts.iter().map(|(&other, &count)| spoiled_by(other) * f64::from(count)).sum();
            let fitting = order
                .iter()
                .filter(|&&to| Some(to) != from && sim.has_room(demand, to) && sim.tolerates_neighbours(demand, to));
            // Each pod spoils one node at most, so as many nodes as pods will do too.
            let mut places = 0.0;
            fitting.zip(1..).any(|(&to, nodes)| {
                places += sim.batch(demand, to) as f64;
                nodes >= pods.len() || places >= needed
            })
        })
    }

    fn count_as_gone(&mut self, id: NodeId) {
        let sizes = &mut self.removals.trial.sizes;
        sizes.cluster.add(self.cluster.size_of(id), -1);
        if let Some(node_group) = self.cluster.nodes[id].node_group {
            sizes.groups[node_group] = sizes.groups[node_group].saturating_sub(1);
        }
    }

    fn spend_disruptions(&mut self, pods: &[&'a Arc<Pod>]) {
        for pod in pods.iter().filter(|pod| must_move(pod)) {
            if self.starts_first(pod) {
                continue;
            }
            let trial = &mut self.removals.trial;
            for (key, _) in trial.owners.of(pod, self.cluster.snapshot).budgets.into_iter().flatten() {
                *trial.spent.entry(key).or_default() += 1;
            }
        }
    }
}
