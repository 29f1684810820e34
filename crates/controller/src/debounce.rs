//! Decides when the control loop's next pass is due, so that changes that come together share one pass.

use std::time::Duration;

use bellows_core::Snapshot;
use bellows_core::model::{Object, Pod, PodState};
use tokio::time::Instant;

const QUIET: Duration = Duration::from_millis(100);
/// Each further pod of a burst lengthens the quiet period, so that one plan sees the whole burst.
const QUIET_PER_POD: Duration = Duration::from_millis(20);
const LONGEST_QUIET: Duration = Duration::from_millis(400);
const LONGEST_BURST: Duration = Duration::from_secs(2);
/// Pods that outlast that are no single burst, and the next plan cannot see all of them either.
const LONGEST_FURTHER_BURST: Duration = Duration::from_millis(1500);
/// Ordinary churn may keep the planner busy for at most `1 / DUTY` of the time.
const DUTY: u32 = 20;
const PROGRESS_QUIET: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trigger {
    /// The scheduler has found no node for a pod.
    PodUnschedulable,
    /// A pod waits for the scheduler, which may be about to refuse it.
    PodQueued,
    /// An action's outcome, or a watch that broke or recovered.
    Urgent,
    Change,
    /// A scale-up takes its course, which seldom changes a decision.
    Progress,
}

impl Trigger {
    /// For an object that is about to replace its last version in the snapshot.
    pub fn of(object: &Object, snapshot: &Snapshot) -> Trigger {
        // The scheduler words its refusal anew for every pending pod whenever a node joins.
        let was_refused =
            |pod: &Pod| snapshot.pod(&pod.key).is_some_and(|last| (&last.uid, &last.state) == (&pod.uid, &pod.state));
        match object {
            Object::Pod(pod) if pod.state == PodState::Unschedulable && was_refused(pod) => Trigger::Progress,
            Object::Pod(pod) if pod.state == PodState::Unschedulable => Trigger::PodUnschedulable,
            Object::Pod(pod) if pod.state == PodState::Queued => Trigger::PodQueued,
            Object::Machine(machine)
                if machine.node.is_none()
                    && machine.problem.is_none()
                    && machine.mark.is_none()
                    && !machine.deleting =>
            {
                Trigger::Progress
            }
            _ => Trigger::Change,
        }
    }
}

pub(crate) struct Debounce {
    due: Instant,
    /// Until when unschedulable pods may put the pass off, and how many have followed the first. It overrides `due`.
    burst: Option<(Instant, u32)>,
    /// When the last burst was cut off with pods still arriving.
    cut_off: Option<Instant>,
    last_pass_took: Duration,
}

impl Debounce {
    pub fn new() -> Self {
        Debounce { due: Instant::now(), burst: None, cut_off: None, last_pass_took: Duration::ZERO }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    pub fn notice(&mut self, trigger: Trigger) {
        let now = Instant::now();
        match (trigger, &mut self.burst) {
            (Trigger::PodUnschedulable | Trigger::PodQueued, Some((latest, later_pods))) => {
                *later_pods = later_pods.saturating_add(1);
                let quiet = LONGEST_QUIET.min(QUIET + QUIET_PER_POD * *later_pods);
                self.due = (now + quiet).min(*latest);
            }
            (Trigger::PodUnschedulable, None) => {
                let goes_on = self.cut_off.is_some_and(|at| now < at + LONGEST_BURST);
                let longest = if goes_on { LONGEST_FURTHER_BURST } else { LONGEST_BURST };
                (self.due, self.burst) = (now + QUIET, Some((now + longest, 0)));
            }
            (_, Some(_)) => {}
            (Trigger::Urgent, None) => self.due = self.due.min(now + QUIET),
            (Trigger::Progress, None) => self.due = self.due.min(now + PROGRESS_QUIET.max(self.last_pass_took * DUTY)),
            (_, None) => self.due = self.due.min(now + QUIET.max(self.last_pass_took * DUTY)),
        }
    }

    /// After a pass: unless something changes, the next one follows after `requeue_after`.
    pub fn passed(&mut self, took: Duration, requeue_after: Duration) {
        let now = Instant::now();
        let cut_off = self.burst.filter(|(latest, _)| *latest <= self.due).map(|_| now).or(self.cut_off);
        *self = Debounce { due: now + requeue_after.max(QUIET), burst: None, cut_off, last_pass_took: took };
    }
}

#[cfg(test)]
mod tests {
    use bellows_core::model::Machine;
    use bellows_testkit::model::{Fill, NOW, group, machine, pod};

    use super::*;

    /// How many milliseconds after the first trigger the pass is due, when another follows every 50 ms until then.
    async fn wait(last_pass_millis: u64, triggers: &[Trigger]) -> u128 {
        wait_on(&mut Debounce::new(), last_pass_millis, triggers).await
    }

    async fn wait_on(debounce: &mut Debounce, last_pass_millis: u64, triggers: &[Trigger]) -> u128 {
        let start = Instant::now();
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
    async fn pods_that_keep_coming_wait_less_than_the_first_ones() {
        let (debounce, pods) = (&mut Debounce::new(), [Trigger::PodUnschedulable; 100]);
        for expected in [2000, 1500, 1500] {
            assert_eq!(wait_on(debounce, 0, &pods).await, expected);
        }
        debounce.passed(Duration::ZERO, Duration::from_secs(10));
        tokio::time::advance(LONGEST_BURST).await;
        assert_eq!(wait_on(debounce, 0, &pods).await, 2000);
    }

    #[tokio::test(start_paused = true)]
    async fn a_pod_that_is_refused_again_and_a_machine_that_boots_are_in_no_hurry() {
        let mut snapshot = Snapshot::default();
        snapshot.add_pod(pod("old-0", 100));
        let booting = machine(&group("g", 0, 1), "g-0", NOW);
        for (object, millis) in [
            (Object::Pod(pod("old-0", 100)), 2000),
            (Object::Pod(Pod { uid: "another".into(), ..pod("old-0", 100) }), 100),
            (Object::Pod(pod("new-0", 100)), 100),
            (Object::Machine(Box::new(booting.clone())), 2000),
            (Object::Machine(Box::new(Machine { deleting: true, ..booting })), 100),
        ] {
            assert_eq!(wait(0, &[Trigger::of(&object, &snapshot)]).await, millis, "{object:?}");
        }
        assert_eq!(wait(0, &[Trigger::Progress, Trigger::PodUnschedulable]).await, 150);
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_pass_delays_only_ordinary_changes() {
        assert_eq!(wait(200, &[Trigger::Change]).await, 4000);
        assert_eq!(wait(200, &[Trigger::Change, Trigger::PodUnschedulable]).await, 150);
        assert_eq!(wait(200, &[Trigger::Urgent]).await, 100);
    }
}
