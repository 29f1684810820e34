//! The control loop: wait for a change, debounce, plan, execute, and record the outcomes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bellows_client::Clock;
use bellows_core::action::Ref;
use bellows_core::model::Str;
use bellows_core::{Action, Config, Memory, Outcome, plan};
use bellows_ingest::settings::flags::Settings;
use tokio::time::{Instant, sleep_until, timeout};

use crate::cache::Cache;
use crate::config_maps::{self, PolicyText};
use crate::debounce::{Debounce, Trigger};
use crate::dry_run::DryRun;
use crate::execute::Executor;
use crate::observe::{History, Observer, Pass, SavedState};

/// Well within the 30 s that a pod has to stop.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
/// What a new watch usually takes to answer. A pass before that would hold every removal.
const FIRST_ANSWER_TIME: Duration = Duration::from_millis(50);

pub(crate) enum Mode {
    Writing(Executor),
    Dry(Box<DryRun>),
}

pub(crate) struct ControlLoop<'a> {
    pub settings: &'a Settings,
    pub clock: Clock,
    pub cache: Cache,
    /// The configuration from the flags, with the policy in force.
    pub config: Arc<Config>,
    pub policy: PolicyText,
    pub memory: Memory,
    pub history: History,
    pub mode: Mode,
    pub observer: Observer,
}

impl ControlLoop<'_> {
    /// Returns only with an error. Safe to cancel.
    pub async fn run(&mut self) -> Result<std::convert::Infallible> {
        // A first pass on a partly listed cluster would report faults that are not there.
        while self.cache.is_starting() {
            self.cache.advance().await?;
        }
        let mut debounce = Debounce::new();
        loop {
            if Instant::now() >= debounce.due() {
                let started = Instant::now();
                let requeue_after = self.pass();
                debounce.passed(started.elapsed(), requeue_after);
            }
            tokio::select! {
                biased;
                Some((action, outcome)) = self.mode.finished() => {
                    self.record(&action, &outcome);
                    debounce.notice(Trigger::Urgent);
                }
                trigger = self.cache.advance() => {
                    trigger?.filter(|_| self.settings.frequent_loops).into_iter().for_each(|trigger| debounce.notice(trigger));
                }
                () = sleep_until(debounce.due()) => {}
            }
        }
    }

    /// Plans once and starts the actions. Returns the time until the next pass, if nothing changes.
    fn pass(&mut self) -> Duration {
        let started = Instant::now();
        self.cache.catch_up();
        config_maps::review(&self.cache, &mut self.policy, &mut self.config, &mut self.observer);
        if self.config.policy.rotates_nodes() && !self.cache.watch_upgrades() {
            return FIRST_ANSWER_TIME;
        }
        let (snapshot, config, now) = (&self.cache.snapshot, &*self.config, self.clock.now());
        if let Mode::Writing(executor) = &self.mode {
            executor.running().for_each(|action| self.memory.keep_waiting(action, now));
        }
        let (plan, memory) = plan(snapshot, config, std::mem::take(&mut self.memory), now);
        self.memory = memory;
        let pass = Pass { plan: &plan, snapshot, config, now };
        match &mut self.mode {
            Mode::Writing(executor) => {
                executor.set_paused(config.policy.pause);
                plan.actions.iter().for_each(|action| executor.start(action.clone(), self.config.clone()));
            }
            Mode::Dry(dry_run) => dry_run.record_pass(&pass, &mut self.memory, &self.observer.registry),
        }
        match self.mode {
            Mode::Writing(_) => {
                self.history.keep(&mut self.memory.journal, &self.policy.last_good, now, &self.observer.registry)
            }
            Mode::Dry(_) => drop(self.memory.journal.take_older(0)),
        }
        let saved_state =
            SavedState { memory: &self.memory, policy: &self.policy.last_good, history: &self.history.archive };
        self.observer.passed(&pass, saved_state, started.elapsed());
        plan.wake_at.map_or(Duration::MAX, |at| at.since(self.clock.now())).min(self.settings.scan_interval)
    }

    fn record(&mut self, action: &Action, outcome: &Outcome) {
        self.memory.record(action, outcome, &self.config, self.clock.now());
        self.observer.finished(action, outcome, &self.cache.snapshot);
    }

    /// Returns the pods that may have been detached meanwhile, each with its ReplicaSet.
    async fn finish_actions(&mut self) -> Vec<(Ref, Str)> {
        let mut detached = Vec::new();
        while let Some((action, outcome)) = self.mode.finished().await {
            self.record(&action, &outcome);
            if let Action::Detach { pod, replica_set, .. } = action {
                detached.push((pod, replica_set));
            }
        }
        detached
    }

    /// No bellows may follow this one, and nothing else would give these pods back.
    fn reattach(&mut self, mut detached: Vec<(Ref, Str)>) {
        let Mode::Writing(executor) = &mut self.mode else { return };
        self.cache.catch_up();
        let snapshot = &self.cache.snapshot;
        let seen = snapshot.detached_pods().filter_map(|pod| Some((Ref::from(&**pod), pod.workload()?)));
        detached.extend(seen.filter(|(_, id)| snapshot.workload(id).is_some()).map(|(pod, id)| (pod, id.key.name)));
        for (pod, replica_set) in detached {
            executor.start(Action::Reattach { pod, replica_set }, self.config.clone());
        }
    }

    /// Lets the actions under way end and saves the state. Returns whether no write of ours can still land.
    pub async fn shut_down(mut self) -> bool {
        let actions = async {
            let detached = self.finish_actions().await;
            self.reattach(detached);
            self.finish_actions().await;
        };
        let _ = timeout(SHUTDOWN_TIMEOUT, actions).await;
        let is_settled = !matches!(&self.mode, Mode::Writing(executor) if !executor.is_settled());
        match self.mode {
            Mode::Writing(executor) => {
                drop(executor);
                History::log(&mut self.memory.journal);
            }
            Mode::Dry(mut dry_run) => dry_run.close(self.clock.now()),
        }
        let saved_state =
            SavedState { memory: &self.memory, policy: &self.policy.last_good, history: &self.history.archive };
        let _ = timeout(SHUTDOWN_TIMEOUT / 2, self.observer.close(saved_state, self.clock.now())).await;
        is_settled
    }
}

impl Mode {
    async fn finished(&mut self) -> Option<(Action, Outcome)> {
        match self {
            Mode::Writing(executor) => executor.finished().await,
            Mode::Dry(_) => None,
        }
    }
}
