//! Runs the controllers: fills the cache ([`World`]) from watches, reconciles what changed, and sends the writes.
//!
//! An object has at most one batch of writes in flight, and the replies enter the cache before its next step. So a
//! controller always sees its own writes, and never creates a machine twice.

mod kind;
mod step;
mod store;
mod watch;
mod world;
mod write;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use anyhow::anyhow;
use kube::Client;
use kube::runtime::watcher::Event;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

pub use self::kind::Kind;
use self::step::Memory;
pub use self::step::Step;
pub use self::store::{ORPHAN, controller_of, is_deleting, uid};
use self::watch::Object;
pub use self::world::World;
use self::world::{Change, Key};
use self::write::{Reply, Writer};
use super::Settings;

/// The pause after a request that failed.
pub const RETRY: Duration = Duration::from_secs(1);
/// The pause after a write that lost a race, for the watch to bring the winner.
const RETRY_STALE: Duration = Duration::from_millis(100);

enum Message {
    Watched(Kind, Box<Event<Object>>),
    Written { subject: Key, replies: Vec<Reply>, retry: Option<Duration> },
}

struct Engine {
    world: World,
    writer: Writer,
    inbox: mpsc::UnboundedSender<Message>,
    settings: Settings,
    /// By uid.
    memories: HashMap<String, Memory>,
    last_serial: u64,
    dirty: BTreeSet<Key>,
    writing: HashSet<Key>,
    timers: HashMap<Key, Instant>,
}

/// Runs until dropped. `ready` is told when the cache has first synced.
pub async fn run(client: Client, settings: Settings, ready: oneshot::Sender<()>) {
    let resources = Kind::resources(&settings.served);
    let (inbox, mut messages) = mpsc::unbounded_channel();
    let watched: Vec<Kind> = resources.keys().copied().filter(|kind| *kind != Kind::Event).collect();
    for &kind in &watched {
        tokio::spawn(watch::forward(client.clone(), kind, resources[&kind].clone(), inbox.clone()));
    }
    let mut engine = Engine {
        world: World::of(&watched),
        writer: Writer::new(client, resources),
        inbox,
        settings,
        memories: HashMap::new(),
        last_serial: 0,
        dirty: BTreeSet::new(),
        writing: HashSet::new(),
        timers: HashMap::new(),
    };
    let (mut ready, mut batch) = (Some(ready), Vec::new());
    loop {
        let next_timer = engine.timers.values().min().copied();
        tokio::select! {
            _ = messages.recv_many(&mut batch, 1024) => batch.drain(..).for_each(|message| engine.receive(message)),
            () = tokio::time::sleep_until(next_timer.unwrap_or_else(Instant::now)), if next_timer.is_some() => {}
        }
        let now = Instant::now();
        engine.dirty.extend(engine.timers.extract_if(|_, due| *due <= now).map(|(key, _)| key));
        if engine.world.is_complete() {
            ready.take().map(|ready| ready.send(()));
            engine.step_dirty();
        }
    }
}

impl Engine {
    fn receive(&mut self, message: Message) {
        let changes: Vec<Change> = match message {
            Message::Watched(kind, event) => self.world.observe(kind, *event),
            Message::Written { subject, replies, retry } => {
                self.writing.remove(&subject);
                if let Some(pause) = retry {
                    self.timers.insert(subject, Instant::now() + pause);
                }
                replies.into_iter().filter_map(|reply| self.world.learn(reply)).collect()
            }
        };
        for change in changes {
            self.dirty.extend(change.affected);
            if let Some(uid) = change.departed_uid {
                self.memories.remove(&uid);
            }
        }
    }

    fn step_dirty(&mut self) {
        let free: Vec<Key> = self.dirty.extract_if(.., |key| !self.writing.contains(key)).collect();
        for key in free {
            self.step(key);
        }
    }

    fn step(&mut self, subject: Key) {
        let Some(object): Option<&Value> = self.world.by_key(&subject) else { return };
        let memory = self.memories.entry(uid(object).to_owned()).or_default();
        let mut step = Step::new(&self.world, object, memory, &mut self.last_serial, &self.settings);
        // The lab's CRDs let any shape through, and editing JSON of the wrong shape panics. That must stop one object only.
        let outcome = catch_unwind(AssertUnwindSafe(|| super::control(&mut step, subject.kind, object)));
        if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("a field has the wrong type; check the manifest"))) {
            step.warn("ReconcileError", &format!("{error:#}"));
        }
        let (writes, wake) = step.finish();
        match wake {
            Some(due) => self.timers.insert(subject.clone(), due),
            None => self.timers.remove(&subject),
        };
        if writes.is_empty() {
            return;
        }
        self.writing.insert(subject.clone());
        let (writer, inbox) = (self.writer.clone(), self.inbox.clone());
        tokio::spawn(async move {
            let mut replies = Vec::new();
            let retry = match writer.send_all(subject.kind, writes, &mut replies).await {
                Ok(()) => None,
                Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => Some(RETRY_STALE),
                Err(error) => {
                    tracing::warn!(kind = ?subject.kind, object = subject.path, %error, "a write failed");
                    Some(RETRY)
                }
            };
            // The engine is gone only when the lab is ending.
            let _ = inbox.send(Message::Written { subject, replies, retry });
        });
    }
}
