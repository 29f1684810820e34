//! What one pass hands to the next. Losing it may delay a decision, but never makes one unsafe: whatever is on its way
//! or being removed is read from Machines and taints.

mod dispute;
mod disruption;
mod evictions;
mod group;
pub mod journal;
mod learned;
mod load;
mod rotation;
mod rush;
mod saved;
mod start_first;

use std::collections::BTreeMap;
use std::time::Duration;

pub(crate) use dispute::Dispute;
pub(crate) use disruption::{Disruption, Phase, Retry, Target};
pub(crate) use evictions::Eviction;
pub(crate) use group::{Delays, GroupMemory, Order};
pub(crate) use learned::{History, Learned};
pub(crate) use load::Trend;
pub(crate) use rotation::{Postponement, Rotation, RotationOrder, Stop};
pub(crate) use rush::{PodOrders, Rush};
pub use saved::{MEMORY_KEY, STATUS_CONFIG_MAP, Saved, VERSION};

use crate::action::{Action, Outcome, Purpose};
use crate::model::{ObjectId, ObjectKey, Str};
use crate::report::Failure;
use crate::{Config, Time};

/// An action without an outcome by then is taken for lost.
pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(60);
/// The time that a watch is given to show a write, and the pause after a refusal.
const RETRY: Duration = Duration::from_secs(10);
const STALE_RETRY: Duration = Duration::from_secs(1);
const UPKEEP_RETRY: Duration = ANSWER_TIME;
/// A group that was created and has not shown in the watch by then was deleted again.
const CREATION_TIME: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub(crate) groups: BTreeMap<ObjectId, GroupMemory>,
    pub(crate) delays: Delays,
    /// Every removal that is proposed, under way or lately given up. No node is in two.
    pub(crate) disruptions: Vec<Disruption>,
    /// By pod uid: the groups whose new node it did not fit, although their template said it would.
    pub(crate) misses: BTreeMap<Str, Vec<Miss>>,
    /// By pod uid.
    pub(crate) disputes: BTreeMap<Str, Dispute>,
    /// By uid: pods that the scheduler placed only once a node was added for them.
    pub(crate) unmovable: BTreeMap<Str, ObjectKey>,
    /// No pass has watched the cluster, so its timestamps are all that tells how long there has been room for a pod.
    pub(crate) unwatched: bool,
    /// By request uid: when to try again, and the last pause.
    pub(crate) request_retries: BTreeMap<Str, (Time, Duration)>,
    /// When each drain of the last hour began, and with how many pods.
    pub(crate) drains: Vec<(Time, u32)>,
    /// No action on a subject is issued before its time.
    pub(crate) quiet_until: BTreeMap<Subject, Time>,
    pub(crate) evictions: evictions::Evictions,
    pub(crate) search: Search,
    pub(crate) batch: Option<PendingBatch>,
    pub(crate) pod_orders: BTreeMap<ObjectId, PodOrders>,
    pub(crate) rush: Option<Rush>,
    pub(crate) load: load::LoadHistory,
    pub(crate) steering: Steering,
    /// When the role last turned out to lack the right to create a MachineSet.
    pub(crate) derivation_forbidden_at: Option<Time>,
    pub(crate) start_first: start_first::StartFirst,
    /// The node that was last seen being updated, and when no node was any more.
    pub(crate) last_update: Option<(Str, Option<Time>)>,
    /// Actions are listed and not carried out, so none is waited for and no removal starts.
    pub(crate) is_dry_run: bool,
    pub journal: journal::Journal,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Steering {
    /// When the nodes were last ranked.
    pub at: Option<Time>,
    /// When the role last turned out to lack the right to patch pods.
    pub forbidden_at: Option<Time>,
    /// By the uid of a pod or node: when a write to it was rejected.
    pub rejected: BTreeMap<Str, Time>,
}

/// Consolidation's last search.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Search {
    /// A hash of the cluster as it was then.
    pub fingerprint: u64,
    pub at: Option<Time>,
    /// The removal that it proposed has ended, so the same cluster is worth another search.
    pub is_stale: bool,
}

/// The pods that were pending at the last pass, and the nodes that were ready.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PendingBatch {
    pub pods: usize,
    pub newest: Time,
    pub ready: usize,
    /// When the first node added for them was ready.
    pub first_ready_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Miss {
    pub group: ObjectId,
    pub node: Str,
    pub until: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Group(ObjectId),
    /// The deletion of a group's failed machines.
    Withdrawal(ObjectId),
    /// The update or deletion of a derived group.
    Upkeep(ObjectId),
    Machine(Str),
    Taint(Str),
    Release(Str),
    SoftTaint(Str, bool),
    SteeringTaint(Str),
    DeletionCost(Str),
    Pod(Str),
    Request(ObjectKey),
}

impl Subject {
    pub fn of(action: &Action) -> Self {
        match action {
            Action::Grow { resize, .. } | Action::Shrink { resize, .. } => Subject::Group(resize.group.clone()),
            Action::UpdateGroup { group, .. } | Action::DeleteGroup { group, .. } => Subject::Group(group.clone()),
            Action::Unmark { uid, .. } => Subject::Machine(uid.clone()),
            Action::Taint { node, .. } => Subject::Taint(node.uid.clone()),
            Action::Release { node, .. } => Subject::Release(node.uid.clone()),
            Action::SoftTaint { node, on } => Subject::SoftTaint(node.uid.clone(), *on),
            Action::SteeringTaint { node, .. } => Subject::SteeringTaint(node.uid.clone()),
            Action::SetDeletionCost { pod, .. } => Subject::DeletionCost(pod.uid.clone()),
            Action::Evict { pod, .. }
            | Action::Detach { pod, .. }
            | Action::Reattach { pod, .. }
            | Action::EvictOrphan { pod, .. } => Subject::Pod(pod.uid.clone()),
            Action::Answer { request, .. } => Subject::Request(request.key.clone()),
        }
    }
}

impl Memory {
    /// For a single pass that stands for an autoscaler which has been running.
    #[must_use]
    pub fn for_one_pass(self) -> Self {
        Memory { unwatched: true, ..self }
    }

    /// For passes whose actions are not carried out. Each pass lists them again for as long as they are due.
    pub fn for_dry_run() -> Self {
        Memory { is_dry_run: true, ..Memory::default() }
    }

    /// Starts the delay after a scale-up, for one that another autoscaler has made in our place.
    pub fn note_scale_up(&mut self, group: &ObjectId, now: Time) {
        self.delays.added = Some(now);
        self.groups.entry(group.clone()).or_default().delays.added = Some(now);
    }

    /// For trying a change after the pass that left `later`. Room that only the change makes was never refused.
    #[must_use]
    pub fn with_disputes_of(self, mut later: Memory) -> Self {
        later.disputes.retain(|_, dispute| dispute.believed.is_some());
        Memory { disputes: later.disputes, ..self }
    }

    /// Notes that an action is still under way, so that neither a slow server nor a jump of the clock gets it taken for
    /// lost.
    pub fn keep_waiting(&mut self, action: &Action, now: Time) {
        self.quiet_until.insert(Subject::of(action), now + ANSWER_TIME);
        if let Action::Grow { resize, .. } | Action::Shrink { resize, .. } = action
            && let Some(order) = self.groups.get_mut(&resize.group).and_then(|group| group.order.as_mut())
        {
            order.expires = Some(now + ANSWER_TIME);
        }
    }

    /// Takes in what came of an action. A pass should follow.
    pub fn record(&mut self, action: &Action, outcome: &Outcome, config: &Config, now: Time) {
        let subject = Subject::of(action);
        let pause = match (outcome, action) {
            // The group's unconfirmed resize holds back the next one instead, for exactly as long as the watch lags.
            (Outcome::Done, Action::Grow { .. } | Action::Shrink { .. }) => Duration::ZERO,
            // These only keep a derived group tidy, and must not hold up its next scale-up.
            (_, Action::UpdateGroup { .. } | Action::DeleteGroup { .. }) => STALE_RETRY,
            // A detached pod's next write follows from what the watch shows.
            (Outcome::Stale(_), _) | (Outcome::Done, Action::Detach { .. }) => STALE_RETRY,
            _ => RETRY,
        };
        self.quiet_until.insert(subject, now + pause);
        if *outcome == Outcome::Done {
            self.journal.record(action, now);
        }
        match action {
            Action::Grow { resize, purpose, .. } => {
                if matches!((purpose, outcome), (Purpose::Replacement { .. }, Outcome::Stale(_) | Outcome::Refused(_)))
                {
                    for awaiting in self.disruptions.iter_mut().filter(|d| d.phase == Phase::AwaitingReplacements) {
                        awaiting.is_order_lost |= awaiting.replacements.contains(&resize.group);
                    }
                }
                let group = self.groups.entry(resize.group.clone()).or_default();
                group.settle_order(outcome, now);
                if resize.creation().is_some() && matches!(outcome, Outcome::Done | Outcome::Refused(_)) {
                    self.derivation_forbidden_at = (*outcome != Outcome::Done).then_some(now);
                    group.order.iter_mut().for_each(|order| order.expires = Some(now + CREATION_TIME));
                }
                match outcome {
                    Outcome::Done | Outcome::Unknown(_) => {
                        // A rollout would otherwise keep scale-down off for as long as it lasts.
                        if !matches!(purpose, Purpose::Replacement { cause, .. } if cause.is_rotation()) {
                            (self.delays.added, group.delays.added) = (Some(now), Some(now));
                        }
                        group.grown = (*outcome == Outcome::Done).then_some((resize.to, now));
                    }
                    Outcome::Failed(message) => {
                        group.back_off(Failure::ResizeRejected { message: message.as_str().into() }, config, now);
                    }
                    Outcome::Stale(_) | Outcome::Refused(_) => {}
                }
            }
            Action::Shrink { resize, machines } => {
                let group = self.groups.entry(resize.group.clone()).or_default();
                group.settle_order(outcome, now);
                group.grown = None;
                // Failed machines are deleted first in a pass, so a deletion that keeps failing would keep the group
                // from ever growing.
                self.quiet_until.insert(Subject::Withdrawal(resize.group.clone()), now + 2 * pause);
                for node in machines.iter().filter_map(|gone| gone.node.as_ref()) {
                    self.note_failure(&node.uid, outcome);
                }
            }
            Action::UpdateGroup { group, .. } | Action::DeleteGroup { group, .. } => {
                let pause =
                    if matches!(outcome, Outcome::Failed(_) | Outcome::Refused(_)) { UPKEEP_RETRY } else { RETRY };
                self.quiet_until.insert(Subject::Upkeep(group.clone()), now + pause);
            }
            Action::Taint { node, .. } => {
                self.note_failure(&node.uid, outcome);
                if let Some(node) = self.target(&node.uid) {
                    node.is_taint_unseen &= matches!(outcome, Outcome::Done | Outcome::Unknown(_));
                }
            }
            Action::Release { node, .. } => self.record_untaint(&node.uid, outcome, now),
            Action::Evict { pod, .. } => self.record_eviction(&pod.uid, outcome),
            Action::Detach { pod, replica_set, .. } => {
                self.record_eviction(&pod.uid, outcome);
                self.start_first.record_detach(pod.key.sibling(replica_set), outcome, now);
            }
            Action::Reattach { pod, .. } => self.evictions.forget(&pod.uid),
            Action::SetDeletionCost { pod, .. } => match outcome {
                Outcome::Refused(_) => self.steering.forbidden_at = Some(now),
                Outcome::Failed(_) => drop(self.steering.rejected.insert(pod.uid.clone(), now)),
                _ => {}
            },
            Action::SteeringTaint { node, .. } if matches!(outcome, Outcome::Failed(_)) => {
                self.steering.rejected.insert(node.uid.clone(), now);
            }
            Action::Unmark { .. }
            | Action::SoftTaint { .. }
            | Action::SteeringTaint { .. }
            | Action::EvictOrphan { .. }
            | Action::Answer { .. } => {}
        }
    }

    fn record_eviction(&mut self, pod_uid: &Str, outcome: &Outcome) {
        if !matches!(outcome, Outcome::Done | Outcome::Unknown(_)) {
            return self.evictions.note_not_made(pod_uid);
        }
        if let Some(node) = self.evictions.node_of(pod_uid).cloned().and_then(|uid| self.target(&uid)) {
            node.has_evicted = true;
            node.has_progressed |= *outcome == Outcome::Done;
        }
    }

    fn target(&mut self, uid: &Str) -> Option<&mut Target> {
        let started = self.disruptions.iter_mut().filter(|disruption| disruption.has_started());
        started.flat_map(|disruption| &mut disruption.nodes).find(|node| node.uid == *uid)
    }

    fn note_failure(&mut self, uid: &Str, outcome: &Outcome) {
        if let (Some(node), Outcome::Failed(message)) = (self.target(uid), outcome) {
            node.failed_write = Some(message.as_str().into());
        }
    }

    fn record_untaint(&mut self, uid: &Str, outcome: &Outcome, now: Time) {
        let is_its = |disruption: &&mut Disruption| disruption.nodes.iter().any(|node| node.uid == *uid);
        let Some(Disruption { phase: Phase::RollingBack(rollback), nodes, deadline, .. }) =
            self.disruptions.iter_mut().find(is_its)
        else {
            return;
        };
        if *outcome == Outcome::Done {
            nodes[0].is_taint_unseen = false;
            rollback.retry = None;
            // The node takes pods again, so however late that came, none is added for them until the watch has had its time.
            if !std::mem::replace(&mut rollback.is_written, true) {
                *deadline = Some(now + ANSWER_TIME);
            }
        } else if rollback.retry.replace(Retry::Due) == Some(Retry::Late) || matches!(outcome, Outcome::Failed(_)) {
            // Pending pods stop waiting for the node. The pause lets a pass come between two tries, and scale up.
            *deadline = Some(now);
            self.quiet_until.insert(Subject::Release(uid.clone()), now + RETRY);
        }
    }
}
