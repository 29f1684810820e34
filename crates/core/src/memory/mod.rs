//! What one pass hands to the next. Losing it may delay a decision, but never makes one unsafe: whatever is on its way
//! or being removed is read from Machines and taints.

mod consolidation;
mod dispute;
mod group;
mod journal;
mod learned;
mod saved;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub(crate) use consolidation::{Pace, Proposal};
pub(crate) use dispute::Dispute;
pub(crate) use group::{Delays, GroupMemory, Order};
pub use journal::{Decision, Entry};
pub(crate) use learned::{History, Learned};
pub use saved::{MEMORY_KEY, STATUS_CONFIG_MAP, Saved, VERSION};

use crate::action::{Action, Outcome, RemovalReason};
use crate::model::{ObjectId, ObjectKey, Str};
use crate::report::{Failure, RollbackReason};
use crate::{Config, Time};

/// An action without an outcome by then is taken for lost.
pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(60);
/// The time that a watch is given to show a write, and the pause after a refusal.
const RETRY: Duration = Duration::from_secs(10);
const STALE_RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub(crate) groups: BTreeMap<ObjectId, GroupMemory>,
    pub(crate) delays: Delays,
    /// Since when each node, by uid, has been unneeded.
    pub(crate) unneeded: BTreeMap<Str, Time>,
    /// By node uid.
    pub(crate) removals: BTreeMap<Str, Removal>,
    /// By node uid: until when it is left alone, and why.
    pub(crate) abandoned: BTreeMap<Str, (Time, RollbackReason)>,
    /// By pod uid: the groups whose fresh node it did not fit.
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
    pub(crate) consolidation: consolidation::Consolidation,
    pub(crate) batch: Option<PendingBatch>,
    journal: journal::Journal,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Removal {
    pub cause: RemovalReason,
    pub empty: bool,
    /// When the watch first showed the taint.
    pub tainted: Option<Time>,
    /// The taint may be on the node or on its way there, and the watch has yet to show it.
    pub unseen: bool,
    /// The last sign that the removal is getting somewhere.
    pub progress: Time,
    /// How many pods held the node at the last look.
    pub holders: usize,
    pub evicted: BTreeSet<Str>,
    pub drained: Option<Time>,
    pub undoing: Option<RollbackReason>,
    /// Until when pods wait for the node to be open again. Limited, so that a taint which sticks stops no scale-up.
    pub awaited: Option<Time>,
    pub retry: Option<Retry>,
}

/// Another try at a release that did not succeed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Retry {
    Due,
    /// It is under way after the pods' wait was over, so they wait for this try alone.
    Late,
}

impl Removal {
    pub fn new(cause: RemovalReason, empty: bool, now: Time) -> Self {
        Removal {
            cause,
            empty,
            tainted: None,
            unseen: false,
            progress: now,
            holders: 0,
            evicted: BTreeSet::new(),
            drained: None,
            undoing: None,
            awaited: None,
            retry: None,
        }
    }
}

/// The pods that were pending at the last pass, and the nodes that were ready.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PendingBatch {
    pub pods: usize,
    pub newest: Time,
    pub ready: usize,
    /// When the first node bought for them was ready.
    pub landed: Option<Time>,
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
    /// Taking back a group's failed machines.
    Withdrawal(ObjectId),
    Machine(Str),
    Taint(Str),
    Release(Str),
    SoftTaint(Str, bool),
    Pod(Str),
    Request(ObjectKey),
}

impl Subject {
    pub fn of(action: &Action) -> Self {
        match action {
            Action::Grow { resize, .. } | Action::Shrink { resize, .. } => Subject::Group(resize.group.clone()),
            Action::Unmark { uid, .. } => Subject::Machine(uid.clone()),
            Action::Taint { node, .. } => Subject::Taint(node.uid.clone()),
            Action::Release { node, .. } => Subject::Release(node.uid.clone()),
            Action::SoftTaint { node, on } => Subject::SoftTaint(node.uid.clone(), *on),
            Action::Evict { pod, .. } => Subject::Pod(pod.uid.clone()),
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

    /// For trying a change after the pass that left `later`. Room that only the change makes was never refused.
    #[must_use]
    pub fn with_disputes_of(self, mut later: Memory) -> Self {
        later.disputes.retain(|_, dispute| dispute.believed.is_some());
        Memory { disputes: later.disputes, ..self }
    }

    /// Says that an action is still under way, so that neither a slow server nor a jump of the clock gets it taken for lost.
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
        let pause = match (outcome, &subject) {
            // A group is kept quiet by its open order instead, for exactly as long as the watch lags.
            (Outcome::Done, Subject::Group(_)) => Duration::ZERO,
            (Outcome::Stale(_), _) => STALE_RETRY,
            _ => RETRY,
        };
        self.quiet_until.insert(subject, now + pause);
        if *outcome == Outcome::Done {
            self.journal.record(action, now);
        }
        match action {
            Action::Grow { resize, .. } => {
                let group = self.groups.entry(resize.group.clone()).or_default();
                group.settle_order(outcome, now);
                match outcome {
                    Outcome::Done | Outcome::Unknown(_) => {
                        (self.delays.added, group.delays.added) = (Some(now), Some(now));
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
                // It comes first in a pass, so a withdrawal that keeps failing would keep the group from ever growing.
                self.quiet_until.insert(Subject::Withdrawal(resize.group.clone()), now + 2 * pause);
                for node in machines.iter().filter_map(|gone| gone.node.as_ref()) {
                    self.fail_removal(&node.uid, outcome);
                }
            }
            Action::Taint { node, .. } => {
                self.fail_removal(&node.uid, outcome);
                if let Some(removal) = self.removals.get_mut(&node.uid) {
                    removal.unseen &= matches!(outcome, Outcome::Done | Outcome::Unknown(_));
                }
            }
            Action::Release { node, .. } => match (self.removals.get_mut(&node.uid), outcome) {
                (Some(removal), Outcome::Done) => (removal.unseen, removal.retry) = (false, None),
                (Some(removal), _) => {
                    let was_late = removal.retry.replace(Retry::Due) == Some(Retry::Late);
                    if was_late || matches!(outcome, Outcome::Failed(_)) {
                        removal.awaited = Some(now);
                        // Long enough for a pass to come between two tries, and to buy.
                        self.quiet_until.insert(Subject::of(action), now + RETRY);
                    }
                }
                (None, _) => {}
            },
            Action::Evict { pod, .. } if *outcome == Outcome::Done => {
                for removal in self.removals.values_mut().filter(|removal| removal.evicted.contains(&pod.uid)) {
                    removal.progress = now;
                }
            }
            Action::Evict { pod, .. } => {
                for removal in self.removals.values_mut() {
                    removal.evicted.remove(&pod.uid);
                }
            }
            Action::Unmark { .. } | Action::SoftTaint { .. } | Action::Answer { .. } => {}
        }
    }

    fn fail_removal(&mut self, node: &Str, outcome: &Outcome) {
        if let (Some(removal), Outcome::Failed(message)) = (self.removals.get_mut(node), outcome) {
            removal.undoing.get_or_insert(RollbackReason::WriteFailed { message: message.as_str().into() });
        }
    }

    /// The latest decisions, oldest first.
    pub fn journal(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.journal.entries()
    }
}
