//! Everything that tells people what is going on: logs, events, the status ConfigMap, metrics and health.

mod actions;
pub(crate) mod endpoints;
mod events;
mod growth;
mod health;
mod history;
mod metrics;
mod recorder;
mod recurring;
mod rotation;
pub(crate) mod series;
mod status;
mod status_map;

use std::sync::Arc;
use std::time::Duration;

use bellows_client::Registry;
use bellows_core::model::{Bounds, Scaling, Str};
use bellows_core::report::{DisruptionReport, GroupReport, Hold, Report};
use bellows_core::{Action, Config, Memory, Outcome, Plan, Snapshot, Time};
use bellows_ingest::history::Archive;
use bellows_ingest::settings::flags::Settings;
pub(crate) use events::{EventWriter, Events, Reason, Subject};
pub use health::Health;
pub(crate) use history::History;
pub(crate) use recorder::EventRecorder;
use serde_json::Value;
use status_map::Contents;
pub(crate) use status_map::StatusMap;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

/// A plan with what it was made from.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub plan: &'a Plan,
    pub snapshot: &'a Snapshot,
    pub config: &'a Config,
    pub now: Time,
}

/// What the next leader inherits.
#[derive(Clone, Copy)]
pub(crate) struct SavedState<'a> {
    pub memory: &'a Memory,
    pub policy: &'a Arc<str>,
    pub history: &'a Archive,
}

pub(crate) struct Observer {
    pub recorder: EventRecorder,
    pub registry: Registry,
    health: Health,
    per_group_metrics: bool,
    /// Passes may come ten a second. What has not changed is repeated only this often.
    repeat_interval: Duration,
    repeated: Option<Instant>,
    status: Option<Status>,
}

struct Status {
    contents: watch::Sender<Option<Arc<Contents>>>,
    writer: JoinSet<()>,
    transitions: status::Transitions,
    document: Value,
    /// Each removal's phase and nodes, as last saved. A change is saved at once, for the next leader to resume.
    phases: Vec<(&'static str, Vec<Str>)>,
}

impl Observer {
    /// Without a writer, as in a dry run, there are only logs and metrics.
    pub fn start(
        settings: &Settings,
        (registry, health): (Registry, Health),
        writer: Option<EventWriter>,
        status_map: Option<StatusMap>,
    ) -> Self {
        metrics::start(&registry);
        health.start(settings.health_check.clone());
        let status = writer.as_ref().zip(status_map.clone()).map(|(EventWriter { permit, .. }, map)| {
            let ((contents, receiver), mut writer) = (watch::channel(None), JoinSet::new());
            writer.spawn(map.keep(receiver, permit.clone()));
            Status {
                contents,
                writer,
                transitions: status::Transitions::default(),
                document: Value::Null,
                phases: Vec::new(),
            }
        });
        let events = writer.map(|writer| Events::start(writer, registry.clone(), settings.record_duplicated_events));
        Observer {
            recorder: EventRecorder::new(events, status_map),
            registry,
            health,
            per_group_metrics: settings.per_group_metrics,
            repeat_interval: settings.scan_interval,
            repeated: None,
            status,
        }
    }

    pub fn passed(&mut self, pass: &Pass, saved_state: SavedState, took: Duration) {
        let is_due = self.repeated.is_none_or(|at| at.elapsed() >= self.repeat_interval);
        if is_due {
            self.repeated = Some(Instant::now());
            self.recorder.forget_old();
        }
        let writes = self.recorder.writes_events();
        if is_due || (writes && pass.plan.actions.iter().any(|action| matches!(action, Action::Grow { .. }))) {
            recurring::log(pass);
        }
        if writes {
            actions::planned(&pass.plan.actions);
        }
        pass.plan.failed_scale_ups.iter().for_each(|failure| actions::failure(&self.recorder, failure));
        recurring::events(&mut self.recorder, pass);
        rotation::events(&mut self.recorder, pass);
        rotation::metrics(&self.registry, pass);
        metrics::after_pass(&self.registry, pass, self.per_group_metrics);
        self.registry.observe(series::DURATION, &[("function", "main")], took.as_secs_f64());
        self.health.record_pass(!is_unsynced(&pass.plan.report));
        if let Some(status) = &mut self.status {
            let document = status::document(&pass.plan.report);
            let phase = |removal: &DisruptionReport| (removal.phase, removal.nodes.clone());
            let phases: Vec<_> = pass.plan.report.disruptions.iter().map(phase).collect();
            if is_due || document != status.document || phases != status.phases {
                status.phases = phases;
                status.document = document;
                status.publish(saved_state, pass.now);
            }
        }
    }

    pub fn finished(&mut self, action: &Action, outcome: &Outcome, snapshot: &Snapshot) {
        actions::outcome(&mut self.recorder, action, outcome);
        metrics::after_action(&self.registry, action, outcome, snapshot);
    }

    /// Saves the state for the next leader.
    pub async fn close(self, saved_state: SavedState<'_>, now: Time) {
        if let Some(mut status) = self.status.filter(|status| !status.document.is_null()) {
            status.publish(saved_state, now);
            drop(status.contents);
            status.writer.join_next().await;
        }
    }
}

impl Status {
    fn publish(&mut self, saved_state: SavedState, now: Time) {
        let document = self.transitions.stamp(self.document.clone(), now);
        self.contents.send_replace(Some(Arc::new(Contents {
            document,
            memory: saved_state.memory.save(now),
            policy: saved_state.policy.clone(),
            history: saved_state.history.clone(),
        })));
    }
}

/// Whether the pass could not see the cluster. One that an unhealthy cluster cut short has still done its job.
fn is_unsynced(report: &Report) -> bool {
    matches!(report.cluster.hold, Some(Hold::Unsynced { .. }))
}

/// The autoscaled groups that exist.
pub(crate) fn autoscaled_groups(report: &Report) -> impl Iterator<Item = (&GroupReport, Bounds)> {
    report.groups.iter().filter_map(|group| match group.scaling {
        Scaling::Auto(bounds) if group.exists() => Some((group, bounds)),
        _ => None,
    })
}

pub(crate) fn action_name(action: &Action) -> &'static str {
    match action {
        Action::Grow { .. } => "grow",
        Action::Shrink { .. } => "shrink",
        Action::UpdateGroup { .. } => "updateGroup",
        Action::DeleteGroup { .. } => "deleteGroup",
        Action::Unmark { .. } => "unmark",
        Action::Taint { .. } => "taint",
        Action::Release { .. } => "release",
        Action::SoftTaint { .. } => "softTaint",
        Action::SteeringTaint { .. } => "steeringTaint",
        Action::SetDeletionCost { .. } => "deletionCost",
        Action::Evict { .. } => "evict",
        Action::Detach { .. } => "detach",
        Action::Reattach { .. } => "reattach",
        Action::EvictOrphan { .. } => "evictOrphan",
        Action::Answer { .. } => "answer",
    }
}
