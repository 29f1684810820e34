//! Believes the scheduler when it keeps refusing pods for which the planner sees room.
//!
//! Such pods are no longer placed on the nodes that exist, and one new node is tried. If they land there, nodes are
//! bought for the rest. If the scheduler refuses that node too, no other is bought while they wait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::classes::{Class, ClassId, Errand};
use super::shop::Shop;
use crate::fit::SlotId;
use crate::memory::Dispute;
use crate::model::*;
use crate::plan::desk::Desk;
use crate::report::{Disagreement, NodeState, PendingPods, PodVerdict};
use crate::{Load, Time};

/// The scheduler tries a pod again within ten seconds of room appearing, unless it has thousands to place first.
const PATIENCE: Duration = Duration::from_secs(2 * 60);
/// How long a new node is ready before a pod that has not landed on it counts as refused.
const LANDING: Duration = Duration::from_secs(30);
/// While a node that was tried in vain stands, later pods of the same kind get none until it is this old.
const NEXT_TRIAL: Duration = Duration::from_secs(30 * 60);

/// What the autoscaled nodes made since the first refusal say.
enum Evidence {
    None,
    /// Some of the waiting pods landed on them.
    Landed,
    /// This one has room, and took none.
    Refused(Str),
}

impl Shop<'_, '_> {
    /// Runs once the pending pods are placed. Returns those that it takes out of the plan.
    pub fn review_disputes(&mut self, desk: &mut Desk) -> Vec<PendingPods> {
        if self.survey.growth_hold().is_some() {
            return Vec::new();
        }
        let mut earlier = std::mem::take(&mut desk.memory.disputes);
        let mut set_aside = Vec::new();
        for id in 0..self.classes.len() {
            if self.classes[id].errand == Errand::Pods {
                self.review(id, &mut earlier, &mut set_aside, desk);
            }
        }
        self.note_landings(earlier, desk);
        if !set_aside.is_empty() {
            self.classes.retain(|class| !class.pods.is_empty());
            self.seatings.resize_with(self.classes.len(), Default::default);
            self.reseat();
        }
        set_aside.retain(|batch| !batch.pods.is_empty());
        set_aside
    }

    /// A dispute covers the pods that were pending when it began. Later ones may have a cause of their own.
    fn review(
        &mut self,
        id: ClassId,
        earlier: &mut BTreeMap<Str, Dispute>,
        set_aside: &mut Vec<PendingPods>,
        desk: &mut Desk,
    ) {
        let room = self.seatings[id].seats.iter().map(|(slot, _)| *slot).find(|slot| *slot < self.survey.nodes.len());
        let mut tried_before = Vec::new();
        while let Some((oldest, mut dispute)) = self.dispute(id, room, earlier, desk) {
            let is_due = dispute.tried.is_some() || (room.is_some() && desk.reached(dispute.since + PATIENCE));
            let batch = is_due.then(|| self.believe(id, room, &oldest, &mut dispute, &tried_before, desk)).flatten();
            let tried = batch.as_ref().and(dispute.tried.clone());
            desk.memory.disputes.insert(oldest.uid.clone(), dispute);
            set_aside.extend(batch);
            let Some(tried) = tried else { break };
            tried_before.push(tried);
        }
    }

    /// The oldest refused pod of a class for which there is or was room, and its dispute.
    fn dispute(
        &self,
        id: ClassId,
        room: Option<SlotId>,
        earlier: &mut BTreeMap<Str, Dispute>,
        desk: &Desk,
    ) -> Option<(Arc<Pod>, Dispute)> {
        if room.is_none() && earlier.is_empty() {
            return None;
        }
        let pods = &self.classes[id].pods;
        let oldest =
            *pods.iter().filter(|pod| pod.conduct.refusal.is_some()).min_by_key(|pod| (pod.created, &pod.key))?;
        let waiting_at = |at: Time| pods.iter().filter(|pod| pod.created <= at).count();
        let starting_at = |since: Time| since.min(desk.now).max(oldest.created);
        let dispute = match earlier.remove(&oldest.uid) {
            Some(known) if known.tried.is_some() => known,
            Some(known) if room.is_some() && waiting_at(known.since) >= known.waiting => known,
            Some(known) if room.is_none() && known.believed.is_none() => return None,
            Some(known) => Dispute { since: starting_at(desk.now), waiting: waiting_at(desk.now), ..known },
            None => {
                let has_room_since =
                    oldest.conduct.refusal.as_ref()?.since.max(self.survey.nodes[room?].node.readiness_since);
                let since = starting_at(if desk.memory.unwatched { has_room_since } else { desk.now });
                Dispute { pod: oldest.key.clone(), since, waiting: waiting_at(since), believed: None, tried: None }
            }
        };
        Some((oldest.clone(), dispute))
    }

    /// Takes the pods for which no node is to be bought out of their class. `None` if the scheduler has yet to say.
    fn believe(
        &mut self,
        id: ClassId,
        room: Option<SlotId>,
        oldest: &Pod,
        dispute: &mut Dispute,
        tried_before: &[Str],
        desk: &mut Desk,
    ) -> Option<PendingPods> {
        let since = dispute.since;
        dispute.believed.get_or_insert(desk.now);
        let (mut at_once, mut recent) = (0, None);
        if dispute.tried.is_none() {
            match self.evidence(id, oldest, since, desk) {
                Evidence::None => {
                    let mut standing = tried_before.iter().filter_map(|name| self.survey.snapshot.node(name));
                    recent =
                        standing.find(|node| !desk.reached(node.created + NEXT_TRIAL)).map(|node| node.name.clone());
                    at_once = usize::from(recent.is_none());
                }
                Evidence::Landed => at_once = usize::MAX,
                // Noted at once, since an empty node may be removed sooner than the scheduler is given up on.
                Evidence::Refused(node) => dispute.tried = Some(node),
            }
        }
        if let Some(slot) = dispute.tried.as_ref().and_then(|node| self.board.slot_of(node)) {
            let view = &self.survey.nodes[slot];
            let is_open = view.state == NodeState::Ready && !view.has_deletion_taint;
            let is_landing = is_open && !desk.reached(view.node.readiness_since + LANDING);
            let is_filled = is_landing && view.load.workloads > 0 && !self.has_room(id, slot);
            if is_filled || took_one_like(oldest, view.load, since, desk) {
                dispute.tried = None;
            }
            if is_landing || dispute.tried.is_none() {
                return None;
            }
        }
        let node = room.map(|slot| self.survey.nodes[slot].node.name.clone()).or(dispute.tried.clone())?;
        let disagreement = Some(Disagreement { node, message: oldest.conduct.refusal.as_ref()?.message.clone() });

        let class = &mut self.classes[id];
        let mut disputed: Vec<_> = class.pods.extract_if(.., |pod| pod.created <= since).collect();
        let pods = disputed.drain(at_once.min(disputed.len())..).cloned().collect();
        let tried_for =
            Class { pods: disputed, disagreement: disagreement.clone(), suits: None, barred: Vec::new(), ..*class };
        self.classes.push(tried_for);
        Some(PendingPods {
            pods,
            verdict: PodVerdict::Disputed { tried: dispute.tried.clone().or(recent) },
            disagreement,
        })
    }

    fn evidence(&self, id: ClassId, oldest: &Pod, since: Time, desk: &Desk) -> Evidence {
        let refused_at = oldest.conduct.refusal.as_ref().map_or(since, |refusal| refusal.since);
        let mut evidence = Evidence::None;
        for (slot, view) in self.survey.nodes.iter().enumerate() {
            let is_autoscaled = || view.fleet.is_some_and(|fleet| self.survey.fleets[fleet].bounds().is_some());
            if view.state != NodeState::Ready || !is_autoscaled() || view.created <= refused_at {
                continue;
            }
            if took_one_like(oldest, view.load, since, desk) {
                evidence = Evidence::Landed;
            } else if self.has_room(id, slot) {
                return Evidence::Refused(view.node.name.clone());
            }
        }
        evidence
    }

    fn has_room(&self, id: ClassId, slot: SlotId) -> bool {
        self.seatings[id].seats.iter().any(|(seat, _)| *seat == slot) || self.board.fits(self.classes[id].demand, slot)
    }

    /// A pod that only a new node would take must not be evicted into the room that the scheduler refused.
    fn note_landings(&self, ended: BTreeMap<Str, Dispute>, desk: &mut Desk) {
        let snapshot = self.survey.snapshot;
        desk.memory.unmovable.retain(|uid, key| snapshot.pod(key).is_some_and(|pod| pod.uid == *uid));
        for (uid, dispute) in ended {
            let node =
                snapshot.pod(&dispute.pod).filter(|pod| pod.uid == uid).and_then(|pod| snapshot.node(pod.node()?));
            // Creation times are cut to the second.
            if dispute.believed.zip(node).is_some_and(|(at, node)| node.created.unix_seconds() >= at.unix_seconds()) {
                desk.memory.unmovable.insert(uid, dispute.pod);
            }
        }
    }
}

/// Whether a node runs a pod that waited with this one: one of its workload, or one that a node was tried for.
/// Another workload's pod of the same size proves nothing, since the scheduler's reason is one that we do not see.
fn took_one_like(waiting: &Pod, load: &Load, made_by: Time, desk: &Desk) -> bool {
    let is_sibling = |pod: &Pod| {
        let owner = &pod.conduct.controller;
        owner.is_some() && *owner == waiting.conduct.controller && pod.key.namespace == waiting.key.namespace
    };
    let mut alike = load.pods.iter().filter(|pod| Arc::ptr_eq(&pod.shape, &waiting.shape) && pod.created <= made_by);
    alike.any(|pod| is_sibling(pod) || desk.memory.unmovable.contains_key(&pod.uid))
}
