//! What the workloads have requested over the last hours, from which the planner tells how the load is changing.
//!
//! A period is cut into parts, so that a single step, such as a burst or a rollout, is not taken for a trend.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;

/// The thirds over which a rise is looked for.
const RISE_THIRDS: [Duration; 4] =
    [Duration::from_secs(30), Duration::from_mins(2), Duration::from_mins(8), Duration::from_mins(32)];
/// The sixths over which a change in either direction is. The longer one sees past a peak.
const CHANGE_SIXTHS: [Duration; 2] = [Duration::from_mins(15), Duration::from_hours(1)];
const KEPT: Duration = Duration::from_hours(7);
/// A sample is dropped once its neighbours are closer than its age divided by this, which leaves about a hundred.
const THINNING: u32 = 8;
const CLOSEST: Duration = Duration::from_secs(5);
const UNIT: f64 = 1e-6;

/// Each sample holds until the next. It is the [`weight`](crate::policy::weight) of the requests, in millionths.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LoadHistory(Vec<(Time, u64)>);

/// The load has been changing by `weight` in `period`.
#[derive(Clone, Copy)]
pub(crate) struct Trend {
    pub weight: f64,
    pub period: Duration,
    /// It rose in each third of the last such period.
    pub is_rise: bool,
}

impl LoadHistory {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn note(&mut self, weight: f64, now: Time) {
        let (samples, load) = (&mut self.0, (weight / UNIT) as u64);
        // The clock may have been turned back.
        samples.truncate(samples.partition_point(|(at, _)| *at <= now));
        if samples.last().is_some_and(|(_, last)| *last == load) {
            return;
        }
        samples.push((now, load));
        samples.drain(..samples.partition_point(|(at, _)| now.since(*at) > KEPT).saturating_sub(1));
        let mut middle = 1;
        while let Some(&[(before, _), (at, _), (after, _)]) = samples.get(middle - 1..middle + 2) {
            if after.since(before) < CLOSEST.max(now.since(at) / THINNING) {
                samples.remove(middle);
            } else {
                middle += 1;
            }
        }
    }

    /// Before the first sample the load is taken to have been the same.
    pub fn at(&self, time: Time) -> f64 {
        let later = self.0.partition_point(|(at, _)| *at <= time);
        self.0.get(later.saturating_sub(1)).map_or(0.0, |(_, load)| *load as f64 * UNIT)
    }

    fn changes<const PARTS: usize>(&self, part: Duration, end: Time) -> [f64; PARTS] {
        std::array::from_fn(|back| self.at(end - part * back as u32) - self.at(end - part * (back as u32 + 1)))
    }

    /// The largest steady rise that lasts until now, or else an hour's change. A load that keeps moving comes back.
    pub fn trend(&self, now: Time) -> Option<Trend> {
        let rise = |third: Duration| {
            let least = self.changes::<3>(third, now).into_iter().fold(f64::MAX, f64::min);
            Trend { weight: 3.0 * least, period: 3 * third, is_rise: true }
        };
        let change = Trend { weight: self.hourly_change(now), period: Duration::from_hours(1), is_rise: false };
        let trends = [change].into_iter().chain(RISE_THIRDS.map(rise));
        trends.filter(|trend| trend.weight > 0.0).max_by(|a, b| a.weight.total_cmp(&b.weight))
    }

    /// By how much the load has been changing in an hour, up or down. The two largest changes do not count, since they
    /// may be the start and the end of one batch.
    pub fn hourly_change(&self, end: Time) -> f64 {
        let third_largest = |sixth: Duration| {
            let mut changes = self.changes::<6>(sixth, end).map(f64::abs);
            changes.sort_by(f64::total_cmp);
            changes[3] / (sixth.as_secs_f64() / 3600.0)
        };
        CHANGE_SIXTHS.map(third_largest).into_iter().fold(0.0, f64::max)
    }

    /// Whether the last change is so old that it bears on nothing.
    pub fn is_settled(&self, now: Time) -> bool {
        self.0.len() < 2 || self.0.last().is_some_and(|(at, _)| now.since(*at) > KEPT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const END: Time = Time(8 * 3_600_000);

    /// Noted every second, from a function of the hour.
    fn history(load: impl Fn(f64) -> f64) -> LoadHistory {
        let mut history = LoadHistory::default();
        for second in 0..=END.0 / 1000 {
            history.note(load(second as f64 / 3600.0), Time(second * 1000));
        }
        history
    }

    #[test]
    fn a_ramp_is_a_rise_and_takes_few_samples() {
        let ramp = history(|hour| 2.0 + hour);
        let rise = ramp.trend(END).unwrap();
        assert_eq!((rise.is_rise, rise.period), (true, Duration::from_mins(96)));
        assert!((1.3..=1.6).contains(&rise.weight), "{}", rise.weight);
        assert!((0.8..1.2).contains(&ramp.hourly_change(END)));
        assert!(ramp.0.len() < 130, "{}", ramp.0.len());
    }

    #[test]
    fn one_step_is_no_trend_wherever_it_falls() {
        for step_at in [1.0, 5.0, 7.0, 7.9, 7.999] {
            let step = history(|hour| if hour < step_at { 1.0 } else { 9.0 });
            assert!(step.trend(END).is_none(), "{step_at}");
        }
    }

    #[test]
    fn a_batch_that_has_come_and_gone_is_no_trend() {
        assert!(history(|hour| if (4.2..7.2).contains(&hour) { 5.0 } else { 1.0 }).trend(END).is_none());
    }

    #[test]
    fn at_its_peak_a_cycle_is_changing_and_no_longer_rising() {
        let cycle = history(|hour| 5.0 - (hour - 7.7).abs() / 2.0);
        assert!(!cycle.trend(END).unwrap().is_rise && cycle.hourly_change(END) > 0.4);
    }

    #[test]
    fn a_clock_that_is_turned_back_leaves_no_sample_in_the_future() {
        let mut ramp = history(|hour| hour);
        ramp.note(1.0, Time(END.0 / 2));
        assert_eq!(ramp.at(END), 1.0);
    }
}
