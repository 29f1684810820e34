//! One reconcile of one object by a controller: what it may read, and how it asks for writes and timers.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use bellows_platform::manifest::{describe, name, namespace};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::write::Write;
use super::{Kind, World, uid};
use crate::controllers::Settings;
use crate::controllers::conditions::now;

/// What a real machine or kubelet would know without asking the API server. It lasts as long as the object.
#[derive(Default)]
pub struct Memory {
    /// The labels and resources that the machine's node lacks at first.
    pub withheld: Option<bellows_platform::Late>,
    /// A finished drain is not taken up again.
    pub drained: bool,
    serial: Option<u64>,
    stopwatches: HashMap<String, Instant>,
    done: HashSet<String>,
}

pub struct Step<'a> {
    pub world: &'a World,
    pub memory: &'a mut Memory,
    pub settings: &'a Settings,
    subject: &'a Value,
    last_serial: &'a mut u64,
    writes: Vec<Write>,
    wake: Option<Instant>,
}

impl<'a> Step<'a> {
    pub(super) fn new(
        world: &'a World,
        subject: &'a Value,
        memory: &'a mut Memory,
        last_serial: &'a mut u64,
        settings: &'a Settings,
    ) -> Self {
        Self { world, memory, settings, subject, last_serial, writes: Vec::new(), wake: None }
    }

    pub(super) fn finish(self) -> (Vec<Write>, Option<Instant>) {
        (self.writes, self.wake)
    }

    pub fn create(&mut self, kind: Kind, object: Value) {
        self.writes.push(Write::Create(kind, object));
    }

    /// Writes what differs between `old` and `new`, if anything, provided that nobody else has written since.
    pub fn update(&mut self, kind: Kind, old: &Value, new: &Value) {
        if old != new {
            self.writes.push(Write::update(kind, old, new));
        }
    }

    /// Deletes without a grace period.
    pub fn delete(&mut self, kind: Kind, object: &Value) {
        self.writes.push(Write::Delete(kind, object.clone()));
    }

    pub fn evict(&mut self, pod: &Value, grace_seconds: Option<u32>) {
        self.writes.push(Write::Evict { pod: pod.clone(), grace_seconds });
    }

    /// Reads a kind afresh from the API server, then steps the subject again.
    pub fn refresh(&mut self, kind: Kind, namespace: &str) {
        self.writes.push(Write::List(kind, namespace.to_owned()));
        self.wake_at(Instant::now());
    }

    /// Whether `duration` has passed since `stopwatch` was first asked about. If not, the subject is stepped then.
    pub fn has_waited(&mut self, stopwatch: &str, duration: Duration) -> bool {
        let now = Instant::now();
        let due = *self.memory.stopwatches.entry(stopwatch.to_owned()).or_insert(now) + duration;
        if due > now {
            self.wake_at(due);
        }
        due <= now
    }

    /// True at first, and then once per `interval`.
    pub fn is_due(&mut self, stopwatch: &str, interval: Duration) -> bool {
        let is_due = !self.memory.stopwatches.contains_key(stopwatch) || self.has_waited(stopwatch, interval);
        if is_due {
            self.memory.stopwatches.insert(stopwatch.to_owned(), Instant::now());
            self.wake_at(Instant::now() + interval);
        }
        is_due
    }

    /// True only the first time it is asked about `what`.
    pub fn once(&mut self, what: String) -> bool {
        self.memory.done.insert(what)
    }

    /// A number that the subject alone has.
    pub fn serial(&mut self) -> u64 {
        let serial = self.memory.serial.unwrap_or_else(|| self.next_serial());
        *self.memory.serial.insert(serial)
    }

    /// Five characters in the style of `generateName`. They never repeat, and say nothing of age.
    pub fn name_suffix(&mut self) -> String {
        const ALPHABET: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
        // The factor shares no divisor with 27, so the product visits every suffix before any comes again.
        let scrambled = self.next_serial().wrapping_mul(8_868_113);
        (0..5).map(|place| char::from(ALPHABET[(scrambled / 27u64.pow(place) % 27) as usize])).collect()
    }

    /// Records a Warning event on the subject, once per message.
    pub fn warn(&mut self, reason: &str, message: &str) {
        if self.record_event("Warning", reason, message) {
            tracing::warn!(object = describe(self.subject), reason, "{message}");
        }
    }

    /// Records a Normal event on the subject, once per message.
    pub fn note(&mut self, reason: &str, message: &str) {
        self.record_event("Normal", reason, message);
    }

    fn record_event(&mut self, severity: &str, reason: &str, message: &str) -> bool {
        if !self.once(format!("{reason}: {message}")) {
            return false;
        }
        let subject = self.subject;
        let home = Some(namespace(subject)).filter(|name| !name.is_empty()).unwrap_or("default");
        let event = json!({
            "metadata": { "name": format!("{}.{}", name(subject), self.name_suffix()), "namespace": home },
            "involvedObject": {
                "apiVersion": subject["apiVersion"], "kind": subject["kind"],
                "namespace": namespace(subject), "name": name(subject), "uid": uid(subject),
            },
            "type": severity, "reason": reason, "message": message, "source": { "component": "bellows-lab" },
            "count": 1, "firstTimestamp": now(), "lastTimestamp": now(),
        });
        // First in the batch: a write that fails drops those after it, and an event is not asked for twice.
        self.writes.insert(0, Write::Create(Kind::Event, event));
        true
    }

    fn next_serial(&mut self) -> u64 {
        *self.last_serial += 1;
        *self.last_serial
    }

    fn wake_at(&mut self, due: Instant) {
        self.wake = Some(self.wake.map_or(due, |earlier| earlier.min(due)));
    }
}
