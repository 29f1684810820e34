//! What keeps reacting at once from being more disruptive than polling.

use std::collections::VecDeque;
use std::time::Duration;

use super::{ClusterSize, Desired, Params};
use crate::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Seen {
    size: ClusterSize,
    /// Whether it is a reason to take replicas away.
    is_trusted: bool,
}

/// The sizes that the cluster had within the last poll period. Replicas fall no further than all of them allow, so
/// only for a loss of nodes that a poll could not have missed.
#[derive(Clone, Debug)]
pub struct SizeHistory {
    period: Duration,
    current: Option<Seen>,
    /// Each with the time at which it stops counting, oldest first.
    earlier: VecDeque<(Time, Seen)>,
}

impl SizeHistory {
    pub fn new(period: Duration) -> Self {
        SizeHistory { period, current: None, earlier: VecDeque::new() }
    }

    /// `is_synced` is false while the watch that gave `size` is broken. Returns whether anything changed.
    pub fn record(&mut self, size: ClusterSize, is_synced: bool, now: Time) -> bool {
        let seen = Seen { size, is_trusted: is_synced && size.has_ready_node };
        if self.current == Some(seen) {
            return false;
        }
        while self.earlier.pop_front_if(|(until, _)| *until <= now).is_some() {}
        self.earlier.extend(self.current.replace(seen).map(|last| (now + self.period, last)));
        true
    }

    pub fn size(&self) -> Option<ClusterSize> {
        self.current.map(|seen| seen.size)
    }

    /// `None` until a size is recorded.
    pub fn desired(&self, params: &Params, now: Time) -> Option<Desired> {
        let count = params.count(&self.current?.size);
        let recent = self.earlier.iter().filter(|(until, _)| *until > now).map(|(_, seen)| seen).chain(&self.current);
        let allowed = recent.map(|seen| {
            let count = params.count(&seen.size);
            (if seen.is_trusted { params.replicas(count) } else { u32::MAX }, count)
        });
        let (at_most, count_at_most) = allowed.max_by_key(|(replicas, _)| *replicas)?;
        Some(Desired { replicas: params.replicas(count), at_most, count, count_at_most })
    }

    /// When [`desired`](Self::desired) may next change with no change of the cluster.
    pub fn next_change(&self, now: Time) -> Option<Time> {
        self.earlier.iter().map(|(until, _)| *until).find(|until| *until > now)
    }
}

/// The last write to one target. The same count is written once a poll period at most, so that a dispute with another
/// writer goes no faster than it would with polling.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteHistory {
    last: Option<(Time, u32)>,
    repeats: u32,
}

impl WriteHistory {
    /// Others may well set the replicas now and then, as `kubectl apply` does.
    const DISPUTE_MEMORY: Duration = Duration::from_mins(10);

    /// The time until which `replicas` may not be written, if that lies ahead.
    pub fn wait(&self, replicas: u32, period: Duration, now: Time) -> Option<Time> {
        self.last.filter(|(_, last)| *last == replicas).map(|(at, _)| at + period).filter(|until| *until > now)
    }

    pub fn record(&mut self, replicas: u32, now: Time) {
        let is_repeat = self.wait(replicas, Self::DISPUTE_MEMORY, now).is_some();
        self.repeats = if is_repeat { self.repeats.saturating_add(1) } else { 0 };
        self.last = Some((now, replicas));
    }

    /// Whether another writer has lately undone the same count twice.
    pub fn is_disputed(&self, now: Time) -> bool {
        self.repeats >= 2 && self.last.is_some_and(|(at, _)| now.since(at) < Self::DISPUTE_MEMORY)
    }
}
