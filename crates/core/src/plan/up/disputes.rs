//! Believes the scheduler when it keeps refusing pods for which the planner sees room.
//!
//! Such pods are no longer placed on the nodes that exist, and one new node is tried. If they are bound to it, nodes
//! are added for the rest. If the scheduler refuses that node too, no other is added while they wait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::classes::{PodClass, PodClassId, PodSource};
use super::placement::ScaleUp;
use crate::fit::NodeId;
use crate::memory::Dispute;
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::report::{Disagreement, NodeState, PendingPods, PodVerdict};
use crate::{Load, Time};

/// The scheduler tries a pod again within ten seconds of room appearing, unless it has thousands to place first.
const SCHEDULER_WAIT: Duration = Duration::from_secs(2 * 60);
const LATE: Duration = Duration::from_secs(30);
/// How long a new node is ready before a pod that is not bound to it counts as refused.
const BINDING_WAIT: Duration = Duration::from_secs(30);
/// While a node that was tried in vain stands, later pods of the same kind get none until it is this old.
const NEXT_TRIAL: Duration = Duration::from_secs(30 * 60);

/// What the autoscaled nodes made since the first refusal say.
enum Evidence {
    None,
    /// Some of the waiting pods were bound to them.
    Bound,
    /// This one has room, and took none.
    Refused(Str),
}

impl ScaleUp<'_, '_> {
    /// Runs once the pending pods are placed. Returns those that it takes out of the plan.
    pub(super) fn review_disputes(&mut self, builder: &mut PlanBuilder) -> Vec<PendingPods> {
        if self.cluster.growth_hold().is_some() {
            return Vec::new();
        }
        let mut earlier = std::mem::take(&mut builder.memory.disputes);
        let mut set_aside = Vec::new();
        for id in 0..self.classes.len() {
            if self.classes[id].source == PodSource::Pods {
                self.review(id, &mut earlier, &mut set_aside, builder);
            }
        }
        self.note_unmovable(earlier, builder);
        if !set_aside.is_empty() {
            self.classes.retain(|class| !class.pods.is_empty());
            self.placements_by_class.resize_with(self.classes.len(), Default::default);
            self.place_again();
        }
        set_aside.retain(|batch| !batch.pods.is_empty());
        set_aside
    }

    /// A dispute covers the pods that were pending when it began. Later ones may have a cause of their own.
    fn review(
        &mut self,
        id: PodClassId,
        earlier: &mut BTreeMap<Str, Dispute>,
        set_aside: &mut Vec<PendingPods>,
        builder: &mut PlanBuilder,
    ) {
        let room = self.placements_by_class[id]
            .on_nodes
            .iter()
            .map(|(node_id, _)| *node_id)
            .find(|node_id| *node_id < self.cluster.nodes.len());
        let mut tried_before = Vec::new();
        while let Some((oldest, mut dispute)) = self.dispute(id, room, earlier, builder) {
            // A pass comes when the wait ends. One that is much later follows a jump of the clock, and the pods may have
            // been bound without the watch showing it yet.
            let is_late = builder.now.since(dispute.since) > SCHEDULER_WAIT + LATE;
            if is_late && dispute.believed.is_none() && !builder.memory.unwatched {
                dispute.since = builder.now - SCHEDULER_WAIT / 2;
            }
            let is_due = dispute.tried.is_some() || (room.is_some() && builder.reached(dispute.since + SCHEDULER_WAIT));
            let batch = is_due.then(|| self.believe(id, room, &oldest, &mut dispute, &tried_before, builder)).flatten();
            let tried = batch.as_ref().and(dispute.tried.clone());
            builder.memory.disputes.insert(oldest.uid.clone(), dispute);
            set_aside.extend(batch);
            let Some(tried) = tried else { break };
            tried_before.push(tried);
        }
    }

    /// The oldest refused pod of a class for which there is or was room, and its dispute.
    fn dispute(
        &self,
        id: PodClassId,
        room: Option<NodeId>,
        earlier: &mut BTreeMap<Str, Dispute>,
        builder: &PlanBuilder,
    ) -> Option<(Arc<Pod>, Dispute)> {
        if room.is_none() && earlier.is_empty() {
            return None;
        }
        let pods = &self.classes[id].pods;
        let oldest =
            *pods.iter().filter(|pod| pod.attributes.refusal.is_some()).min_by_key(|pod| (pod.created, &pod.key))?;
        let waiting_at = |at: Time| pods.iter().filter(|pod| pod.created <= at).count();
        let starting_at = |since: Time, believed| {
            let since = since.min(builder.now).max(oldest.created);
            let newest = pods.iter().map(|pod| pod.created).filter(|at| *at <= since).max().unwrap_or(oldest.created);
            Dispute { pod: oldest.key.clone(), since, newest, waiting: waiting_at(newest), believed, tried: None }
        };
        // With spread or affinity, the room may be usable only once other pods run on the nodes that are on their way.
        let awaits_nodes =
            self.sim.is_topological(self.classes[id].demand) && self.upcoming.iter().any(|nodes| !nodes.is_empty());
        let known = earlier.remove(&oldest.uid);
        if awaits_nodes && known.as_ref().is_none_or(|known| known.believed.is_none()) {
            return None;
        }
        let dispute = match known {
            Some(known) if known.tried.is_some() => known,
            Some(known) if room.is_some() && waiting_at(known.newest) >= known.waiting => known,
            Some(known) if room.is_none() && known.believed.is_none() => return None,
            Some(known) => starting_at(builder.now, known.believed),
            None => {
                let has_room_since =
                    oldest.attributes.refusal.as_ref()?.since.max(self.cluster.nodes[room?].node.readiness_since);
                starting_at(if builder.memory.unwatched { has_room_since } else { builder.now }, None)
            }
        };
        Some((oldest.clone(), dispute))
    }

    /// Takes the pods for which no node is to be added out of their class. `None` if the scheduler has yet to say.
    fn believe(
        &mut self,
        id: PodClassId,
        room: Option<NodeId>,
        oldest: &Pod,
        dispute: &mut Dispute,
        tried_before: &[Str],
        builder: &mut PlanBuilder,
    ) -> Option<PendingPods> {
        let newest = dispute.newest;
        dispute.believed.get_or_insert(builder.now);
        let (mut at_once, mut recent) = (0, None);
        if dispute.tried.is_none() {
            match self.evidence(id, oldest, newest, builder) {
                Evidence::None => {
                    let mut remaining = tried_before.iter().filter_map(|name| self.cluster.snapshot.node(name));
                    recent = remaining
                        .find(|node| !builder.reached(node.created + NEXT_TRIAL))
                        .map(|node| node.name.clone());
                    at_once = usize::from(recent.is_none());
                }
                Evidence::Bound => at_once = usize::MAX,
                // Noted at once, since an empty node may be removed sooner than the scheduler is given up on.
                Evidence::Refused(node) => dispute.tried = Some(node),
            }
        }
        if let Some(node_id) = dispute.tried.as_ref().and_then(|node| self.sim.id_of(node)) {
            let view = &self.cluster.nodes[node_id];
            let takes_pods = view.state == NodeState::Ready && !view.flags.has_deletion_taint;
            let awaits_binding = takes_pods && !builder.reached(view.node.readiness_since + BINDING_WAIT);
            let is_filled = awaits_binding && view.load.workloads > 0 && !self.has_room(id, node_id);
            // A late watch showed it ready when it no longer was, so the scheduler never refused it.
            let failure =
                view.machine.filter(|machine| machine.has_failed()).and_then(|machine| machine.problem.as_ref());
            let down_since =
                failure.map(|problem| problem.since).or((!view.node.is_ready()).then_some(view.node.readiness_since));
            let was_down = down_since.is_some() && down_since <= dispute.believed;
            if is_filled || was_down || took_one_like(oldest, view.load, newest, builder) {
                dispute.tried = None;
            }
            if awaits_binding || dispute.tried.is_none() {
                return None;
            }
        }
        let node = room.map(|node_id| self.cluster.nodes[node_id].node.name.clone()).or(dispute.tried.clone())?;
        let disagreement = Some(Disagreement { node, message: oldest.attributes.refusal.as_ref()?.message.clone() });

        let class = &mut self.classes[id];
        let mut disputed: Vec<_> = class.pods.extract_if(.., |pod| pod.created <= newest).collect();
        let pods = disputed.drain(at_once.min(disputed.len())..).cloned().collect();
        let tried_for = PodClass {
            pods: disputed,
            disagreement: disagreement.clone(),
            suits: None,
            barred: Vec::new(),
            other_architecture: class.other_architecture.clone(),
            ..*class
        };
        self.classes.push(tried_for);
        Some(PendingPods {
            pods,
            verdict: PodVerdict::Disputed { tried: dispute.tried.clone().or(recent) },
            disagreement,
        })
    }

    fn evidence(&self, id: PodClassId, oldest: &Pod, newest: Time, builder: &PlanBuilder) -> Evidence {
        let refused_at = oldest.attributes.refusal.as_ref().map_or(newest, |refusal| refusal.since);
        let mut evidence = Evidence::None;
        for (node_id, view) in self.cluster.nodes.iter().enumerate() {
            let is_autoscaled =
                || view.node_group.is_some_and(|node_group| self.cluster.node_groups[node_group].bounds().is_some());
            if view.state != NodeState::Ready || !is_autoscaled() || view.created <= refused_at {
                continue;
            }
            if took_one_like(oldest, view.load, newest, builder) {
                evidence = Evidence::Bound;
            } else if self.has_room(id, node_id) {
                return Evidence::Refused(view.node.name.clone());
            }
        }
        evidence
    }

    fn has_room(&self, id: PodClassId, node_id: NodeId) -> bool {
        self.placements_by_class[id].on_nodes.iter().any(|(place, _)| *place == node_id)
            || self.sim.fits(self.classes[id].demand, node_id)
    }

    /// A pod that only a new node would take must not be evicted into the room that the scheduler refused.
    fn note_unmovable(&self, ended: BTreeMap<Str, Dispute>, builder: &mut PlanBuilder) {
        let snapshot = self.cluster.snapshot;
        builder.memory.unmovable.retain(|uid, key| snapshot.pod(key).is_some_and(|pod| pod.uid == *uid));
        for (uid, dispute) in ended {
            let node =
                snapshot.pod(&dispute.pod).filter(|pod| pod.uid == uid).and_then(|pod| snapshot.node(pod.node()?));
            // Creation times are cut to the second.
            if dispute.believed.zip(node).is_some_and(|(at, node)| node.created.unix_seconds() >= at.unix_seconds()) {
                builder.memory.unmovable.insert(uid, dispute.pod);
            }
        }
    }
}

/// Whether a node runs a pod that waited with this one: one of its workload, or one that a node was tried for.
/// Another workload's pod of the same size proves nothing, since the scheduler's reason is one that we do not see.
fn took_one_like(waiting: &Pod, load: &Load, made_by: Time, builder: &PlanBuilder) -> bool {
    let is_sibling = |pod: &Pod| {
        let owner = &pod.attributes.controller;
        owner.is_some() && *owner == waiting.attributes.controller && pod.key.namespace == waiting.key.namespace
    };
    let mut alike = load.pods.iter().filter(|pod| Arc::ptr_eq(&pod.shape, &waiting.shape) && pod.created <= made_by);
    alike.any(|pod| is_sibling(pod) || builder.memory.unmovable.contains_key(&pod.uid))
}
