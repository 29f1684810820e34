//! Logs what happens, and writes it as Events off the main path if the role allows that.

use std::collections::BTreeSet;

use bellows_client::{Api, Clock, Collection, Endpoint, Right, log};
use bellows_ingest::units::format_time;
use hyper::Method;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

const QUEUE: usize = 64;
const LONGEST_MESSAGE: usize = 1024;
const COMPONENT: &str = "bellows-proportional";

/// An Event's `involvedObject`. `kubectl describe` finds events by the uid, which is taken from `metadata`.
pub(crate) fn reference(api_version: &str, kind: &str, namespace: &str, name: &str, metadata: &Value) -> Value {
    json!({ "apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name, "uid": metadata["uid"] })
}

/// Something that a person has to look at. Each sync finds it again while it lasts.
#[derive(Clone)]
pub(crate) struct Problem {
    /// The object and the reason of its Event. `None` for one that is only logged.
    pub event: Option<(Value, &'static str)>,
    pub message: String,
    pub severity: Severity,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Severity {
    Warning,
    /// It shows in `/last-poll`, and the sync is repeated. A restart would not help, or would do harm.
    Error,
    /// It also counts toward `--max-sync-failures`.
    Failure,
}

pub(crate) struct Recorder {
    queue: mpsc::Sender<Value>,
    clock: Clock,
    /// The messages of the last sync's problems.
    reported: BTreeSet<String>,
    _writer: JoinSet<()>,
}

impl Recorder {
    pub fn start(api: Api, namespace: &str, clock: Clock) -> Self {
        let ((queue, events), mut writer) = (mpsc::channel(QUEUE), JoinSet::new());
        writer.spawn(write(api, namespace.into(), events));
        Recorder { queue, clock, reported: BTreeSet::new(), _writer: writer }
    }

    pub fn happened(&self, about: &Value, reason: &str, message: &str) {
        log::info!(0, "{message}");
        self.send(about, "Normal", reason, message);
    }

    /// Reports those that the last sync did not have.
    pub fn report(&mut self, problems: &[Problem]) {
        for problem in problems.iter().filter(|problem| !self.reported.contains(&problem.message)) {
            log::warn!("{}", problem.message);
            if let Some((about, reason)) = &problem.event {
                self.send(about, "Warning", reason, &problem.message);
            }
        }
        self.reported = problems.iter().map(|problem| problem.message.clone()).collect();
    }

    fn send(&self, about: &Value, kind: &str, reason: &str, message: &str) {
        let now = format_time(self.clock.now());
        // The log has the event too, so a full queue loses little.
        let _ = self.queue.try_send(json!({
            "apiVersion": "v1", "kind": "Event", "metadata": { "generateName": format!("{COMPONENT}-") },
            "involvedObject": about, "type": kind, "reason": reason,
            "message": message[..message.floor_char_boundary(LONGEST_MESSAGE)],
            "source": { "component": COMPONENT }, "reportingComponent": COMPONENT,
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        }));
    }
}

async fn write(api: Api, namespace: String, mut events: mpsc::Receiver<Value>) {
    let (collection, endpoint) =
        (&Collection::new("v1", "Event", "events").within(&namespace), &Endpoint::core("events"));
    let (mut said_forbidden, mut failing) = (false, false);
    while let Some(event) = events.recv().await {
        // Events are rare, so the right is asked for each time and may be granted at any time.
        if api.allows(Right { verb: "create", collection, endpoint, subresource: "" }).await == Some(false) {
            if !std::mem::replace(&mut said_forbidden, true) {
                log::info!(0, "The role does not allow create on events in {namespace}; they go only to this log");
            }
            continue;
        }
        let written = api.write(Method::POST, &endpoint.path(&namespace), &event).await;
        if let Some(error) = written.as_ref().err().filter(|_| !failing) {
            log::warn!("Cannot write events: {error}");
        }
        failing = written.is_err();
    }
}
