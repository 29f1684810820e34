//! Writes core Events slowly and off the main path, so that no number of them delays a resize.

use std::hash::BuildHasher;
use std::time::Duration;

use bellows_client::{Api, Clock, Endpoint, Permit, Registry, log};
use bellows_core::action::Ref;
use bellows_core::model::{Kind, ObjectKey, Str};
use bellows_ingest::units::format_time;
use hyper::Method;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::series::EVENTS_DROPPED;

/// At most 20 events a second.
const PAUSE: Duration = Duration::from_millis(50);
const QUEUE: usize = 1000;
/// A rush would fill the queue with these, keep it busy for a minute and crowd out the events that tell of a fault.
const SCALE_UP_BACKLOG: usize = 200;
const LONGEST_MESSAGE: usize = 1024;
/// Half the time for which an API server keeps an event by default.
const REPEAT_UNCHANGED: Duration = Duration::from_secs(30 * 60);

/// What an event is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Subject {
    api_version: &'static str,
    kind: &'static str,
    key: ObjectKey,
    /// `kubectl describe` finds events by it.
    uid: Str,
}

impl Subject {
    pub fn core(kind: Kind, object: &Ref) -> Self {
        Subject { api_version: "v1", kind: kind.name(), key: object.key.clone(), uid: object.uid.clone() }
    }

    pub fn lease(key: ObjectKey) -> Self {
        Subject { api_version: "coordination.k8s.io/v1", kind: "Lease", key, uid: Str::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reason {
    Normal(&'static str),
    Warning(&'static str),
}

pub(super) const SCALE_DOWN_BLOCKED: Reason = Reason::Normal("ScaleDownBlocked");
pub(super) const TRIGGERED_SCALE_UP: Reason = Reason::Normal("TriggeredScaleUp");

struct Event {
    subject: Subject,
    reason: Reason,
    message: String,
}

pub(crate) struct Events {
    /// Events about pods and blocked nodes, of which there may be thousands, wait for all others.
    queues: [mpsc::Sender<Event>; 2],
    /// For each recurring condition, by hash: the hash of its message, and when that was sent.
    last_sent: FxHashMap<u64, (u64, Instant)>,
    repeat_changed: Duration,
    registry: Registry,
    _task: JoinSet<()>,
}

impl Events {
    pub fn start(writer: EventWriter, registry: Registry, record_duplicates: bool) -> Self {
        let ((first, first_queue), (pods, pod_queue)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
        let repeat_changed = Duration::from_secs(if record_duplicates { 10 } else { 300 });
        let mut task = JoinSet::new();
        task.spawn(writer.run(first_queue, pod_queue, registry.clone()));
        Events { queues: [first, pods], last_sent: FxHashMap::default(), repeat_changed, registry, _task: task }
    }

    pub fn send(&self, subject: Subject, reason: Reason, message: impl Into<String>) {
        let queue = &self.queues[usize::from(subject.kind == "Pod" || reason == SCALE_DOWN_BLOCKED)];
        let is_crowded = reason == TRIGGERED_SCALE_UP && QUEUE - queue.capacity() >= SCALE_UP_BACKLOG;
        if is_crowded || queue.try_send(Event { subject, reason, message: message.into() }).is_err() {
            self.registry.add(EVENTS_DROPPED, &[], 1);
        }
    }

    /// Sends the event unless it was sent lately.
    pub fn recurring(&mut self, subject: Subject, reason: Reason, message: &str) {
        let (condition, text) = (FxBuildHasher.hash_one((&subject, reason)), FxBuildHasher.hash_one(message));
        let is_fresh = |(sent, at): &(u64, Instant)| {
            at.elapsed() < if *sent == text { REPEAT_UNCHANGED } else { self.repeat_changed }
        };
        if !self.last_sent.get(&condition).is_some_and(is_fresh) {
            self.last_sent.insert(condition, (text, Instant::now()));
            self.send(subject, reason, message);
        }
    }

    /// Recurring conditions of pods and nodes fill a quarter of the queue at most; a later pass finds the rest again.
    pub fn has_room_for_conditions(&self) -> bool {
        self.queues[1].capacity() > QUEUE * 3 / 4
    }

    pub fn forget_old(&mut self) {
        self.last_sent.retain(|_, (_, at)| at.elapsed() < REPEAT_UNCHANGED);
    }
}

pub(crate) struct EventWriter {
    pub api: Api,
    pub permit: Permit,
    pub clock: Clock,
}

impl EventWriter {
    async fn run(self, mut first: mpsc::Receiver<Event>, mut pods: mpsc::Receiver<Event>, registry: Registry) {
        let mut failing = false;
        loop {
            let Event { subject, reason, mut message } = tokio::select! {
                biased;
                Some(event) = first.recv() => event,
                Some(event) = pods.recv() => event,
                else => return,
            };
            if !self.permit.holds() {
                continue;
            }
            message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
            let (kind, reason) = match reason {
                Reason::Normal(reason) => ("Normal", reason),
                Reason::Warning(reason) => ("Warning", reason),
            };
            let (ObjectKey { namespace, name }, now) = (&subject.key, format_time(self.clock.now()));
            let event = json!({
                "apiVersion": "v1", "kind": "Event",
                "metadata": { "generateName": format!("{name}-") },
                "involvedObject": {
                    "apiVersion": subject.api_version, "kind": subject.kind,
                    "namespace": namespace, "name": name, "uid": subject.uid,
                },
                "type": kind, "reason": reason, "message": message,
                "source": { "component": "cluster-autoscaler" }, "reportingComponent": "cluster-autoscaler",
                "firstTimestamp": now, "lastTimestamp": now, "count": 1,
            });
            let path = Endpoint::core("events").path(if namespace.is_empty() { "default" } else { namespace });
            let written = self.api.write(Method::POST, &path, &event).await;
            if let Err(error) = &written {
                registry.add(EVENTS_DROPPED, &[], 1);
                if !failing {
                    log::warn!("Cannot write events: {error}");
                }
            }
            failing = written.is_err();
            sleep(PAUSE).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pods_of_a_large_scale_up_leave_room_for_other_events() {
        let ((first, _first_queue), (pods, pod_queue)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
        let events = Events {
            queues: [first, pods],
            last_sent: FxHashMap::default(),
            repeat_changed: Duration::ZERO,
            registry: Registry::default(),
            _task: JoinSet::new(),
        };
        let pod = Subject::core(Kind::Pod, &Ref { key: ObjectKey::new("ci", "task"), uid: "1".into() });
        for _ in 0..3000 {
            events.send(pod.clone(), TRIGGERED_SCALE_UP, "");
        }
        assert!(events.has_room_for_conditions());
        events.send(pod, Reason::Normal("ScaleDown"), "");
        assert_eq!(pod_queue.len(), SCALE_UP_BACKLOG + 1);
    }
}
