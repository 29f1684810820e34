//! The loop: hear news, wait for a quiet moment, plan, act, and hear what came of it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bellows_core::{Action, Config, Memory, Outcome, plan};
use bellows_ingest::settings::flags::Settings;
use tokio::time::{Instant, sleep_until, timeout};

use crate::config_maps::{self, PolicyText};
use crate::execute::Executor;
use crate::mirror::Mirror;
use crate::observe::{Legacy, Observer, Pass};
use crate::pace::{News, Pace};
use crate::shadow::Shadow;
use bellows_client::clock::Clock;

/// Well within the 30 s that a pod has to stop.
const WIND_DOWN: Duration = Duration::from_secs(10);

pub(crate) enum Hands {
    Writing(Executor),
    Dry(Shadow),
}

pub(crate) struct Pilot<'a> {
    pub settings: &'a Settings,
    pub clock: Clock,
    pub mirror: Mirror,
    /// That of the flags, with the policy in force.
    pub config: Arc<Config>,
    pub policy: PolicyText,
    pub memory: Memory,
    pub hands: Hands,
    pub observer: Observer,
}

impl Pilot<'_> {
    /// Returns only with an error. Safe to cancel.
    pub async fn fly(&mut self) -> Result<std::convert::Infallible> {
        // A first pass on half a cluster would report faults that are not there.
        while self.mirror.is_starting() {
            self.mirror.advance().await?;
        }
        let mut pace = Pace::new();
        loop {
            if Instant::now() >= pace.due() {
                let started = Instant::now();
                let rest = self.pass();
                pace.passed(started.elapsed(), rest);
            }
            tokio::select! {
                biased;
                Some((action, outcome)) = self.hands.finished() => {
                    self.record(&action, &outcome);
                    pace.hear(News::Urgent);
                }
                news = self.mirror.advance() => {
                    news?.filter(|_| self.settings.frequent_loops).into_iter().for_each(|news| pace.hear(news));
                }
                () = sleep_until(pace.due()) => {}
            }
        }
    }

    /// Returns how long nothing will be due.
    fn pass(&mut self) -> Duration {
        let started = Instant::now();
        self.mirror.catch_up();
        config_maps::review(&self.mirror, &mut self.policy, &mut self.config, &mut self.observer);
        let (snapshot, config, now) = (&self.mirror.snapshot, &*self.config, self.clock.now());
        if let Hands::Writing(executor) = &self.hands {
            executor.running().for_each(|action| self.memory.keep_waiting(action, now));
        }
        let (plan, memory) = plan(snapshot, config, std::mem::take(&mut self.memory), now);
        self.memory = memory;
        let pass = Pass { plan: &plan, snapshot, config, now };
        match &mut self.hands {
            Hands::Writing(executor) => {
                executor.set_paused(config.policy.pause);
                plan.actions.iter().for_each(|action| executor.start(action.clone(), self.config.clone()));
            }
            Hands::Dry(shadow) => shadow.follow(&pass, &mut self.memory, &self.observer.registry),
        }
        self.observer.passed(&pass, Legacy { memory: &self.memory, policy: &self.policy.last_good }, started.elapsed());
        plan.wake_at.map_or(Duration::MAX, |at| at.since(self.clock.now())).min(self.settings.scan_interval)
    }

    fn record(&mut self, action: &Action, outcome: &Outcome) {
        self.memory.record(action, outcome, &self.config, self.clock.now());
        self.observer.finished(action, outcome, &self.mirror.snapshot);
    }

    /// Lets the actions under way end and saves the memory. Returns whether no write of ours can still land.
    pub async fn land(mut self) -> bool {
        let actions = async {
            while let Some((action, outcome)) = self.hands.finished().await {
                self.record(&action, &outcome);
            }
        };
        let _ = timeout(WIND_DOWN, actions).await;
        let is_settled = !matches!(&self.hands, Hands::Writing(executor) if !executor.is_settled());
        drop(self.hands);
        let legacy = Legacy { memory: &self.memory, policy: &self.policy.last_good };
        let _ = timeout(WIND_DOWN / 2, self.observer.close(legacy, self.clock.now())).await;
        is_settled
    }
}

impl Hands {
    async fn finished(&mut self) -> Option<(Action, Outcome)> {
        match self {
            Hands::Writing(executor) => executor.finished().await,
            Hands::Dry(_) => None,
        }
    }
}
