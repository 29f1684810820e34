//! How a HorizontalPodAutoscaler gets from its metrics to replicas.

use std::collections::VecDeque;
use std::time::Duration;

use bellows_core::Time;

use super::spec::{Policy, Rules, Select, Spec, Target, Unit};

/// One metric of a workload at one time.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub target: Target,
    /// Over all pods.
    pub demand: f64,
    /// Of one pod.
    pub request: f64,
    pub limit: f64,
}

impl Reading {
    /// The replicas that would meet the target exactly. `None` if the metric does not fall as they rise.
    pub fn needed(&self) -> Option<f64> {
        match self.target {
            Target::Utilization(percent) => Some(self.demand * 100.0 / (self.request * percent)),
            Target::PodAverage(average) | Target::Average(average) => Some(self.demand / average),
            Target::Value(_) => None,
        }
    }

    pub fn proposal(&self, spec: &Spec, current: u32, ready: u32) -> u32 {
        let is_tolerated = |ratio: f64| (1.0 - spec.down.tolerance..=1.0 + spec.up.tolerance).contains(&ratio);
        let over =
            |ratio: f64, pods: u32| if is_tolerated(ratio) { current } else { (ratio * f64::from(pods)).ceil() as u32 };
        // The Ready pods share the demand, as far as their limits let them.
        let used = self.demand.min(self.limit * f64::from(ready));
        let ratio_over = |pods: u32| match self.target {
            Target::Utilization(percent) => (used * 100.0 / (self.request * f64::from(pods)) + 1e-9).floor() / percent,
            Target::PodAverage(average) => used / f64::from(pods) / average,
            Target::Average(average) => self.demand / f64::from(pods) / average,
            Target::Value(value) => self.demand / value,
        };
        match self.target {
            Target::Average(average) if !is_tolerated(ratio_over(current)) => (self.demand / average).ceil() as u32,
            Target::Average(_) => current,
            Target::Value(_) if current == 0 => ratio_over(0).ceil() as u32,
            Target::Value(_) => over(ratio_over(ready), ready),
            _ if ready == 0 => current,
            // Pods that wait for a node count as idle, so that they are not asked for twice.
            _ if ready < current && ratio_over(ready) > 1.0 => over(ratio_over(current), current).max(current),
            _ => over(ratio_over(ready), ready),
        }
    }
}

/// What the controller remembers of one autoscaler.
#[derive(Default)]
pub(super) struct History {
    proposals: VecDeque<(Time, u32)>,
    changes: VecDeque<(Time, i64)>,
}

impl History {
    /// The replicas after stabilisation and the limits on the rate.
    pub fn decide(&mut self, spec: &Spec, current: u32, proposal: u32, now: Time) -> u32 {
        if self.proposals.is_empty() {
            self.proposals.push_back((now, current));
        }
        let longest = spec.up.window.max(spec.down.window);
        self.proposals.retain(|(at, _)| now.since(*at) < longest);
        let within = |window| self.proposals.iter().filter(move |(at, _)| now.since(*at) < window).map(|(_, it)| *it);
        let (lowest, highest) =
            (within(spec.up.window).fold(proposal, u32::min), within(spec.down.window).fold(proposal, u32::max));
        self.proposals.push_back((now, proposal));
        let wanted = if !(spec.min..=spec.max).contains(&current) {
            current
        } else if spec.has_behavior {
            let (least, most) = (self.reach(&spec.down, current, -1, now), self.reach(&spec.up, current, 1, now));
            current.clamp(lowest, highest).clamp(least, most)
        } else {
            highest.min((current * 2).max(4))
        };
        let decided = wanted.clamp(spec.min, spec.max);
        let periods = spec.up.policies.iter().chain(&spec.down.policies).map(Policy::period);
        let kept = periods.max().unwrap_or_default();
        self.changes.retain(|(at, _)| now.since(*at) < kept);
        self.changes.extend((decided != current).then(|| (now, i64::from(decided) - i64::from(current))));
        decided
    }

    /// How far the policies let the replicas go in one direction.
    fn reach(&self, rules: &Rules, current: u32, direction: i64, now: Time) -> u32 {
        let steps = rules.policies.iter().map(|policy| {
            let recent = self.changes.iter().filter(|(at, _)| now.since(*at) < policy.period());
            let before = i64::from(current) - recent.map(|(_, change)| change).sum::<i64>();
            let allowed = match policy.unit {
                Unit::Pods => i64::from(policy.value),
                Unit::Percent => (before * i64::from(policy.value) + 99) / 100,
            };
            allowed + (before - i64::from(current)) * direction
        });
        let step = match rules.select {
            Select::Max => steps.max(),
            Select::Min => steps.min(),
            Select::Disabled => None,
        };
        (i64::from(current) + step.unwrap_or(0).max(0) * direction).clamp(0, u32::MAX.into()) as u32
    }
}

impl Policy {
    fn period(&self) -> Duration {
        Duration::from_secs(self.period_seconds.into())
    }
}
