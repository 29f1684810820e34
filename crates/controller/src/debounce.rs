//! Decides when the control loop's next pass is due, so that changes that come together share one pass.

use std::time::Duration;

use tokio::time::Instant;

const QUIET: Duration = Duration::from_millis(100);
/// Each further pod of a burst lengthens the quiet period, so that one plan sees the whole burst.
const QUIET_PER_POD: Duration = Duration::from_millis(20);
const LONGEST_QUIET: Duration = Duration::from_millis(400);
const LONGEST_BURST: Duration = Duration::from_secs(2);
/// Ordinary churn may keep the planner busy for at most `1 / DUTY` of the time.
const DUTY: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trigger {
    /// The scheduler has found no node for a pod.
    PodUnschedulable,
    /// A pod waits for the scheduler, which may be about to refuse it.
    PodQueued,
    /// An action's outcome, or a watch that broke or recovered.
    Urgent,
    Change,
}

pub(crate) struct Debounce {
    due: Instant,
    /// When the first unschedulable pod came, and how many have followed. It overrides `due`.
    burst: Option<(Instant, u32)>,
    last_pass_took: Duration,
}

impl Debounce {
    pub fn new() -> Self {
        Debounce { due: Instant::now(), burst: None, last_pass_took: Duration::ZERO }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    pub fn notice(&mut self, trigger: Trigger) {
        let now = Instant::now();
        match (trigger, &mut self.burst) {
            (Trigger::PodUnschedulable | Trigger::PodQueued, Some((began, later_pods))) => {
                *later_pods = later_pods.saturating_add(1);
                let quiet = LONGEST_QUIET.min(QUIET + QUIET_PER_POD * *later_pods);
                self.due = (now + quiet).min(*began + LONGEST_BURST);
            }
            (Trigger::PodUnschedulable, None) => (self.due, self.burst) = (now + QUIET, Some((now, 0))),
            (_, Some(_)) => {}
            (Trigger::Urgent, None) => self.due = self.due.min(now + QUIET),
            (_, None) => self.due = self.due.min(now + QUIET.max(self.last_pass_took * DUTY)),
        }
    }

    /// After a pass: unless something changes, the next one follows after `requeue_after`.
    pub fn passed(&mut self, took: Duration, requeue_after: Duration) {
        *self = Debounce { due: Instant::now() + requeue_after.max(QUIET), burst: None, last_pass_took: took };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many milliseconds after the first trigger the pass is due, when another follows every 50 ms until then.
    async fn wait(last_pass_millis: u64, triggers: &[Trigger]) -> u128 {
        let (mut debounce, start) = (Debounce::new(), Instant::now());
        debounce.passed(Duration::from_millis(last_pass_millis), Duration::from_secs(10));
        for trigger in triggers {
            if Instant::now() < debounce.due() {
                debounce.notice(*trigger);
                tokio::time::advance(Duration::from_millis(50)).await;
            }
        }
        (debounce.due() - start).as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_stretches_the_quiet_period_and_churn_does_not() {
        assert_eq!(wait(0, &[]).await, 10_000);
        assert_eq!(wait(0, &[Trigger::PodUnschedulable]).await, 100);
        assert_eq!(wait(0, &[Trigger::PodUnschedulable; 3]).await, 240);
        assert_eq!(wait(0, &[Trigger::PodUnschedulable; 100]).await, 2000);
        assert_eq!(wait(0, &[Trigger::Change; 100]).await, 100);
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_pass_delays_only_ordinary_changes() {
        assert_eq!(wait(200, &[Trigger::Change]).await, 4000);
        assert_eq!(wait(200, &[Trigger::Change, Trigger::PodUnschedulable]).await, 150);
        assert_eq!(wait(200, &[Trigger::Urgent]).await, 100);
    }
}
