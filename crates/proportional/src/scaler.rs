//! The control loop: when to sync, and what to say of the result.

use std::time::Duration;

use anyhow::anyhow;
use bellows_client::reflector::State;
use bellows_client::{Api, Clock, Registry, log};
use bellows_core::proportional::Desired;
use bellows_ingest::settings::proportional::Settings;
use futures::future::join_all;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use crate::LastPoll;
use crate::config_map::ConfigMap;
use crate::events::{Problem, Recorder, Severity};
use crate::nodes::Uptime;
use crate::series::{CORES, DESIRED, FAILURES, NODES, WATCHING};
use crate::target::ScaledTarget;
use crate::watches::{self, View};

/// Lets changes that come together end in one write.
const DEBOUNCE: Duration = Duration::from_millis(100);
/// Bounds the writes while many nodes join.
const SYNC_GAP: Duration = Duration::from_secs(1);

pub struct Scaler {
    pub settings: Settings,
    pub api: Api,
    /// For the times in events.
    pub clock: Clock,
    pub metrics: Registry,
    pub last_poll: LastPoll,
}

struct ControlLoop<'a> {
    scaler: &'a Scaler,
    uptime: Uptime,
    view: Receiver<View>,
    recorder: Recorder,
    config_map: ConfigMap,
    targets: Vec<ScaledTarget<'a>>,
    /// Those of the last sync.
    problems: Vec<Problem>,
}

impl Scaler {
    /// Runs until `--max-sync-failures` is reached. It may be dropped at any point.
    pub async fn run(self) -> anyhow::Error {
        let uptime = Uptime(Instant::now());
        let (view, _watches) = watches::start(&self.api, &self.settings, uptime);
        self.metrics.add(FAILURES, &[], 0);
        let control_loop = ControlLoop {
            scaler: &self,
            uptime,
            view,
            recorder: Recorder::start(self.api.clone(), &self.settings.namespace, self.clock.clone()),
            config_map: ConfigMap::default(),
            targets: self.settings.targets.iter().map(|target| ScaledTarget::new(&self, target, uptime)).collect(),
            problems: Vec::new(),
        };
        control_loop.run().await
    }
}

impl ControlLoop<'_> {
    async fn run(mut self) -> anyhow::Error {
        let Settings { poll_period, max_sync_failures, .. } = self.scaler.settings;
        // Spares the first sync a complaint that the nodes are not listed yet.
        drop(timeout(poll_period, self.view.wait_for(|view| view.nodes.state != State::Starting)).await);
        let (mut next_poll, mut failed_polls, mut synced_for) = (Instant::now(), 0, None);
        loop {
            let started = Instant::now();
            let is_poll = started >= next_poll;
            if is_poll {
                next_poll = started + poll_period;
            }
            let changes = self.view.borrow_and_update().changes;
            let is_due = self.targets.iter().any(|target| target.due.is_some_and(|due| due <= self.uptime.now()));
            let must_poll = is_poll && (self.view.borrow().needs_polling() || self.has(Severity::Error));
            let must_sync = must_poll || is_due || synced_for != Some((changes, self.bounds()));
            if must_sync {
                synced_for = Some((changes, self.sync().await));
            }
            self.report();

            // Failures count by the poll period, so that a burst of changes does not hasten the exit.
            failed_polls = if self.has(Severity::Failure) { failed_polls + u64::from(is_poll) } else { 0 };
            if max_sync_failures > 0 && failed_polls >= max_sync_failures.into() {
                let errors = bellows_core::report::printable(self.scaler.last_poll.errors().join("; "));
                return anyhow!("--max-sync-failures={max_sync_failures} is reached: {errors}");
            }

            // Asked from the start of this round, since an earlier size may have stopped counting during the sync.
            let expiry = self.view.borrow().nodes.history.next_change(self.uptime.at(started));
            let due = self.targets.iter().filter_map(|target| target.due).chain(expiry);
            let wake = due.map(|time| self.uptime.instant(time)).fold(next_poll, Instant::min);
            if timeout_at(wake, self.view.changed()).await.is_ok() {
                sleep(DEBOUNCE).await;
            }
            if must_sync {
                sleep_until(started + SYNC_GAP).await;
            }
        }
    }

    fn has(&self, severity: Severity) -> bool {
        self.problems.iter().any(|problem| problem.severity >= severity)
    }

    fn bounds(&self) -> Option<(u32, u32)> {
        desired(&self.view, &self.config_map, self.uptime).map(|desired| (desired.replicas, desired.at_most))
    }

    /// Returns the bounds that every target was held to, or `None` if that is not certain.
    async fn sync(&mut self) -> Option<(u32, u32)> {
        self.problems = self.config_map.sync(self.scaler, &self.recorder).await;
        let bounds = self.bounds();
        let desired = || desired(&self.view, &self.config_map, self.uptime);
        let synced = self.targets.iter_mut().map(|target| target.sync(desired, &self.recorder));
        self.problems.extend(join_all(synced).await.into_iter().flatten());
        self.scaler.metrics.add(FAILURES, &[], u8::from(self.has(Severity::Error)));
        log::info!(4, "Synced for {:?}", desired());
        bounds.filter(|_| !self.view.has_changed().unwrap_or(false))
    }

    fn report(&mut self) {
        let (Scaler { metrics, last_poll, .. }, view) = (self.scaler, self.view.borrow());
        let conflicts = self.targets.iter().filter_map(|target| target.conflict(&view));
        let problems: Vec<_> = self.problems.iter().cloned().chain(conflicts).chain(node_problem(&view)).collect();
        self.recorder.report(&problems);
        let errors = problems.into_iter().filter(|problem| problem.severity >= Severity::Error);
        last_poll.set(errors.map(|problem| problem.message).collect());

        let watches = view.watches.iter().map(|(name, watch)| (&**name, watch.state));
        for (name, state) in watches.chain([("nodes", view.nodes.state)]) {
            metrics.set(WATCHING, &[("watch", name)], u8::from(state == State::Current));
        }
        let Some(size) = view.nodes.history.size() else { return };
        for (state, count) in [("all", size.total), ("schedulable", size.schedulable)] {
            metrics.set(NODES, &[("state", state)], count.nodes as f64);
            metrics.set(CORES, &[("state", state)], count.cores() as f64);
        }
        let replicas = self.config_map.params.as_ref().map(|params| params.replicas(params.count(&size)));
        metrics.replace(DESIRED, replicas.map(|replicas| ([], replicas.into())));
    }
}

fn desired(view: &Receiver<View>, config_map: &ConfigMap, uptime: Uptime) -> Option<Desired> {
    let params = config_map.params.as_ref().filter(|_| config_map.is_current)?;
    view.borrow().nodes.history.desired(params, uptime.now())
}

fn node_problem(view: &View) -> Option<Problem> {
    let (severity, message) = match (view.nodes.state, view.nodes.history.size()) {
        (State::Forbidden, _) => {
            (Severity::Error, "Cannot count the nodes; allow list and watch on nodes in a ClusterRole")
        }
        (_, None) => (Severity::Error, "Scaling nothing until the nodes are listed"),
        (State::Behind | State::Absent, _) => {
            (Severity::Error, "Scaling nothing down while the watch on nodes is broken")
        }
        (_, Some(size)) if !size.has_ready_node => (Severity::Warning, "Scaling nothing down while no node is Ready"),
        (_, Some(size)) if size.total.nodes == 0 => {
            (Severity::Warning, "No node matches --nodelabels, so the targets are scaled for 0 nodes")
        }
        _ => return None,
    };
    Some(Problem { event: None, message: message.into(), severity })
}
