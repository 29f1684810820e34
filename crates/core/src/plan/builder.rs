//! What a pass writes to: the memory, the actions and the next timer.

use crate::action::{Action, Resize};
use crate::memory::{ANSWER_TIME, GroupMemory, Order, Subject};
use crate::model::ObjectId;
use crate::policy::Window;
use crate::report::FailedScaleUp;
use crate::{Config, Memory, Time};

pub(super) struct PlanBuilder {
    pub now: Time,
    pub memory: Memory,
    pub actions: Vec<Action>,
    pub failed_scale_ups: Vec<FailedScaleUp>,
    pub wake_at: Option<Time>,
    paused: bool,
}

impl PlanBuilder {
    pub fn new(mut memory: Memory, config: &Config, now: Time) -> Self {
        // A time further off than any that we set means that the clock was turned back.
        memory.quiet_until.retain(|_, until| {
            *until = (*until).min(now + ANSWER_TIME);
            now < *until
        });
        PlanBuilder {
            now,
            memory,
            actions: Vec::new(),
            failed_scale_ups: Vec::new(),
            wake_at: None,
            paused: config.policy.pause,
        }
    }

    /// Every comparison with the clock goes through here, so that every timer causes a requeue.
    pub fn reached(&mut self, at: Time) -> bool {
        if self.now < at {
            self.wake_at = Some(self.wake_at.map_or(at, |earlier| earlier.min(at)));
        }
        self.now >= at
    }

    pub fn is_open(&mut self, window: &Window) -> bool {
        window.next(self.now).is_some_and(|(opens, closes)| self.reached(opens) && !self.reached(closes))
    }

    /// Whether an action on the subject is in flight, or was refused a moment ago.
    pub fn is_busy(&mut self, subject: &Subject) -> bool {
        self.memory.quiet_until.get(subject).copied().is_some_and(|until| !self.reached(until))
    }

    pub fn group(&mut self, id: &ObjectId) -> &mut GroupMemory {
        self.memory.groups.entry(id.clone()).or_default()
    }

    /// Returns whether the action was issued.
    pub fn issue(&mut self, action: Action) -> bool {
        let subject = Subject::of(&action);
        if self.paused || self.is_busy(&subject) {
            return false;
        }
        if self.memory.is_dry_run {
            self.actions.push(action);
            return false;
        }
        let lost_at = self.now + ANSWER_TIME;
        self.memory.quiet_until.insert(subject, lost_at);
        self.reached(lost_at);
        let mut order = |resize: &Resize, machines| {
            let order = Order { generation: resize.generation, to: resize.to, machines, expires: Some(lost_at) };
            self.group(&resize.group).order = Some(order);
        };
        match &action {
            Action::Grow { resize, .. } => order(resize, Vec::new()),
            Action::Shrink { resize, machines } => order(resize, machines.iter().map(|m| m.uid.clone()).collect()),
            _ => {}
        }
        self.actions.push(action);
        true
    }
}
