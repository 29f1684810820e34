//! Running totals whose size does not grow with the length of a run.

use std::collections::BTreeMap;
use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::ObjectId;
use bellows_core::price::Price;

use super::{Entry, TimelineEvent, Waits};

const TIMELINE_CAPACITY: usize = 5_000;
/// Events of one kind share a timeline entry if they are within this many seconds and this many entries.
const MERGE_WINDOW: f64 = 60.0;
const MERGE_DEPTH: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Totals {
    pub starts: u64,
    pub evictions: u64,
    pub preemptions: u64,
    pub added: u64,
    pub removed: u64,
    pub drifted: u64,
    pub expired: u64,
    pub started_first: u64,
    pub passes: u64,
    /// Whether any machine was billed at an estimate.
    pub has_estimates: bool,
    pub timeline: Vec<Entry>,
    pub omitted: u64,
    pub longest_in_step: Duration,
    /// Counts by milliseconds, rounded to three digits.
    waits: BTreeMap<u64, u64>,
    /// Since when each machine has been paid for, and its price per hour.
    bills: BTreeMap<ObjectId, (Time, f64)>,
    paid: Bill,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Bill {
    pub hours: f64,
    pub cost: f64,
    pub per_hour: f64,
}

impl Bill {
    fn with(self, (since, price): (Time, f64), now: Time) -> Bill {
        let hours = now.since(since).as_secs_f64() / 3600.0;
        Bill { hours: self.hours + hours, cost: self.cost + hours * price, per_hour: self.per_hour + price }
    }
}

impl Totals {
    pub fn pod_started(&mut self, waited: Duration) {
        self.starts += 1;
        self.pod_waited(waited);
    }

    pub fn pod_waited(&mut self, waited: Duration) {
        self.longest_in_step = self.longest_in_step.max(waited);
        let millis = waited.as_millis() as u64;
        let unit = 10u64.pow(millis.max(1).ilog10().saturating_sub(2));
        *self.waits.entry((millis + unit / 2) / unit * unit).or_default() += 1;
    }

    pub fn waits(&self) -> Waits {
        let total: u64 = self.waits.values().sum();
        let percentile = |percent: u64| {
            let mut left = (total * percent).div_ceil(100);
            let reached = self.waits.iter().find(|(_, count)| {
                left = left.saturating_sub(**count);
                left == 0
            });
            reached.map_or(0.0, |(millis, _)| *millis as f64 / 1000.0)
        };
        Waits { median: percentile(50), p95: percentile(95), worst: percentile(100) }
    }

    /// Starts a machine's bill, or changes its price from now on.
    pub fn bill_at(&mut self, machine: &ObjectId, price: Price, now: Time) {
        self.stop_billing(machine, now);
        self.has_estimates |= price.is_estimate;
        self.bills.insert(machine.clone(), (now, price.per_hour));
    }

    pub fn stop_billing(&mut self, machine: &ObjectId, now: Time) {
        if let Some(bill) = self.bills.remove(machine) {
            self.paid = Bill { per_hour: 0.0, ..self.paid.with(bill, now) };
        }
    }

    pub fn bill(&self, now: Time) -> Bill {
        self.bills.values().fold(self.paid, |sum, open| sum.with(*open, now))
    }

    pub fn note(&mut self, at: f64, what: TimelineEvent) {
        let is_full = self.timeline.len() >= TIMELINE_CAPACITY;
        let recent = self.timeline.iter_mut().rev().take(MERGE_DEPTH);
        let mut recent = recent
            .take_while(|entry| at - entry.at <= MERGE_WINDOW && !matches!(entry.what, TimelineEvent::Step { .. }));
        if is_full {
            self.omitted += 1;
        } else if !recent.any(|entry| entry.what.absorb(&what)) {
            self.timeline.push(Entry { at, what });
        }
    }
}
