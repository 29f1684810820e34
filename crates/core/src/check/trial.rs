//! Replays the plan's simulated placements, one pod at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Checker, Violation, filters};
use crate::model::*;
use crate::report::{PodVerdict, Template};
use crate::{Action, Place, Step};

/// A node with everything on it.
#[derive(Clone)]
pub struct TrialNode<'a> {
    pub node: Cow<'a, Node>,
    pub template: Option<&'a Template>,
    /// The pods that it has, or will have from its DaemonSets.
    pub bound: Vec<&'a Pod>,
    pub placed: Vec<&'a Pod>,
    /// Those under the priority cutoff.
    pub expendable: Vec<&'a Pod>,
}

impl<'a> TrialNode<'a> {
    /// The node stays until it is drained, with the deletion taint on it.
    fn vacate(&mut self) {
        let taint = Taint { key: keys::DELETION_TAINT.into(), value: Str::default(), effect: Effect::NoSchedule };
        let node = self.node.to_mut();
        node.taints.push(taint);
        node.allocatable = Resources::default();
        (self.bound, self.placed, self.expendable) = Default::default();
    }

    /// The node as a pod that never preempts sees it, with the expendable pods still there.
    fn unpreempted(&self) -> Self {
        TrialNode { bound: [&self.bound[..], &self.expendable].concat(), ..self.clone() }
    }

    pub fn pods(&self) -> impl Iterator<Item = &'a Pod> {
        self.bound.iter().chain(&self.placed).copied()
    }
}

fn added_name(index: usize) -> Str {
    format!("new node {index}").into()
}

impl<'a> Checker<'a> {
    fn real_nodes(&self) -> Vec<TrialNode<'a>> {
        let mut pods = BTreeMap::<&Str, Vec<&Pod>>::new();
        for pod in self.snapshot.pods() {
            if let PodState::Bound(node) = &pod.state {
                pods.entry(node).or_default().push(pod);
            }
        }
        let candidate = |node: &'a Node| {
            let pods = pods.remove(&node.name).unwrap_or_default().into_iter();
            let (bound, expendable) = pods.partition(|pod| pod.shape.priority >= self.config.pods.priority_cutoff);
            TrialNode { node: Cow::Borrowed(node), template: None, bound, placed: Vec::new(), expendable }
        };
        self.snapshot.nodes().map(candidate).collect()
    }

    pub(super) fn replay_trial(&mut self) {
        if self.plan.trial.is_empty() {
            return;
        }
        let (mut candidates, mut added) = (self.real_nodes(), 0);
        for step in &self.plan.trial {
            match step {
                Step::Add { template } => {
                    let mut node = Node { name: added_name(added), ..template.node.clone() };
                    node.labels.set(keys::HOSTNAME, node.name.clone());
                    let bound = template.daemons.iter().map(|pod| &**pod).collect();
                    let expendable = template.expendable_daemons.iter().map(|pod| &**pod).collect();
                    candidates.push(TrialNode {
                        node: Cow::Owned(node),
                        template: Some(template),
                        bound,
                        placed: Vec::new(),
                        expendable,
                    });
                    added += 1;
                }
                Step::Remove { node } | Step::Vacate { node } => {
                    let Some(at) = candidates.iter().position(|candidate| candidate.node.name == *node) else {
                        continue;
                    };
                    if !candidates[at].placed.is_empty() {
                        self.found.push(Violation::RoomWithdrawn { node: node.clone() });
                    }
                    match step {
                        Step::Vacate { .. } => candidates[at].vacate(),
                        _ => drop(candidates.remove(at)),
                    }
                }
                Step::Place { pod, count, on, forced } => {
                    let node = match on {
                        Place::Node(name) => name.clone(),
                        Place::Added(index) => added_name(*index),
                    };
                    if let Err(violation) = self.place(&mut candidates, pod, *count, node, *forced) {
                        self.found.push(violation);
                    }
                }
            }
        }
    }

    fn place(
        &self,
        candidates: &mut [TrialNode<'a>],
        pod: &'a Pod,
        count: i64,
        node: Str,
        forced: bool,
    ) -> Result<(), Violation> {
        let at = candidates
            .iter()
            .position(|candidate| candidate.node.name == node && (forced || !self.is_leaving(&candidate.node)));
        let Some(at) = at else { return Err(Violation::RoomWithdrawn { node }) };
        for _ in 0..count {
            let seen: Cow<[TrialNode]> = match pod.shape.never_preempts {
                true => candidates.iter().map(TrialNode::unpreempted).collect(),
                false => Cow::Borrowed(candidates),
            };
            if !forced && let Some(filter) = filters::first_refusal(self.snapshot, &seen, &seen[at], pod) {
                return Err(Violation::Misfit { pod: pod.key.clone(), node, filter });
            }
            candidates[at].placed.push(pod);
        }
        Ok(())
    }

    /// Each pod that is moved, or told that it has a node, must have a placement of its own. Placements come in
    /// batches of like pods, so they are counted by shape.
    pub(super) fn promises_are_backed(&mut self) {
        let mut promised: Vec<&Pod> = Vec::new();
        for batch in &self.plan.report.pending {
            if let PodVerdict::Ordered { .. } | PodVerdict::Awaiting { .. } | PodVerdict::Fits { .. } = batch.verdict {
                promised.extend(batch.pods.iter().map(|pod| &**pod));
            }
        }
        promised.extend(self.newly_tainted().into_iter().flat_map(|node| self.pods_to_move(node)));
        for action in &self.plan.actions {
            if let Action::Evict { pod, .. } | Action::Detach { pod, .. } = action {
                promised.extend(self.snapshot.pod(&pod.key).map(|pod| &**pod).filter(|pod| self.matters(pod)));
            }
        }
        // The successor of a detached pod exists, and has a verdict of its own.
        promised.retain(|pod| pod.deletion.is_none() && !pod.attributes.is_detached);
        promised.sort_by_key(|pod| &pod.key);
        promised.dedup_by_key(|pod| &pod.key);
        while let Some(&first) = promised.first() {
            let alike = |pod: &Pod| Arc::ptr_eq(&pod.shape, &first.shape) || pod.shape == first.shape;
            let count = promised.extract_if(.., |pod| alike(pod)).count() as i64;
            let placements = self.plan.trial.iter().map(|step| match step {
                Step::Place { pod, count, forced: false, .. } if alike(pod) => *count,
                _ => 0,
            });
            let placed = placements.sum();
            if placed < count {
                self.found.push(Violation::NoPlace { pod: first.key.clone(), promised: count, placed });
            }
        }
    }
}
