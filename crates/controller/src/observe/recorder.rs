//! The event recorder. It drops every event in a dry run, and those about the status ConfigMap when there is none.

use std::time::Duration;

use bellows_client::log;
use bellows_core::action::Ref;
use bellows_core::model::Kind;
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::{Events, Reason, StatusMap, Subject};

const REPEAT_WARNING: Duration = Duration::from_secs(30 * 60);

pub(crate) struct EventRecorder {
    events: Option<Events>,
    status_map: Option<StatusMap>,
    warnings: FxHashMap<String, Instant>,
    /// The reasons of the warnings that are not repeated.
    said: Vec<&'static str>,
}

impl EventRecorder {
    pub(super) fn new(events: Option<Events>, status_map: Option<StatusMap>) -> Self {
        EventRecorder { events, status_map, warnings: FxHashMap::default(), said: Vec::new() }
    }

    pub(super) fn writes_events(&self) -> bool {
        self.events.is_some()
    }

    pub(super) fn has_room_for_conditions(&self) -> bool {
        self.events.as_ref().is_some_and(Events::has_room_for_conditions)
    }

    /// Records something that has just happened.
    pub fn record(&self, subject: Subject, reason: Reason, message: &str) {
        self.events.iter().for_each(|events| events.send(subject.clone(), reason, message));
    }

    pub(super) fn record_on_status(&self, reason: Reason, message: String) {
        self.status().into_iter().for_each(|status| self.record(status, reason, &message));
    }

    /// Records a condition that every pass finds again, unless it was recorded lately.
    pub(super) fn record_recurring(&mut self, kind: Kind, object: &Ref, reason: Reason, message: &str) {
        self.events.iter_mut().for_each(|events| events.recurring(Subject::core(kind, object), reason, message));
    }

    pub(super) fn record_recurring_on_status(&mut self, reason: Reason, message: &str) {
        if let Some(status) = self.status_map.as_ref().map(StatusMap::reference) {
            self.record_recurring(Kind::ConfigMap, &status, reason, message);
        }
    }

    /// Logs a fault that a person has to fix and records an event, by default on the status ConfigMap. Returns whether
    /// the warning is new.
    pub fn warn(&mut self, subject: Option<Subject>, reason: &'static str, message: String) -> bool {
        let is_new = !self.warnings.contains_key(&message);
        if is_new {
            log::warn!("{message}");
            if let Some(subject) = subject.or_else(|| self.status()) {
                self.record(subject, Reason::Warning(reason), &message);
            }
            self.warnings.insert(message, Instant::now());
        }
        is_new
    }

    /// For a lack that may well be intended, so it is said once in the life of the process.
    pub(super) fn warn_once(&mut self, reason: &'static str, message: &str) {
        if !self.said.contains(&reason) {
            self.said.push(reason);
            self.warn(None, reason, message.into());
        }
    }

    pub(super) fn forget_old(&mut self) {
        self.warnings.retain(|_, at| at.elapsed() < REPEAT_WARNING);
        self.events.iter_mut().for_each(Events::forget_old);
    }

    fn status(&self) -> Option<Subject> {
        self.status_map.as_ref().map(|map| Subject::core(Kind::ConfigMap, &map.reference()))
    }
}
