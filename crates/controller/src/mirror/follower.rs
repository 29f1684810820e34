//! Lists and then watches one collection for ever. It keeps only the names of the objects.

use std::sync::Arc;
use std::time::Duration;

use bellows_core::model::{Kind, Object, ObjectId, ObjectKey};
use bellows_ingest::{Decoded, Decoder};
use rustc_hash::FxHashMap;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use crate::api::{Api, ApiError, Change, Endpoint};
use crate::log;
use crate::scope::{Source, templates_of};

/// A starting API server denies what it will soon allow, so a source that has worked is not given up at once.
const DOUBT: Duration = Duration::from_secs(60);
const WATCH_FAILURES_BEFORE_RELIST: u32 = 8;

pub(crate) enum Update {
    Put(ObjectId, Object),
    Remove(ObjectId),
    /// Comes before the group that names these templates.
    Follow(Source),
    /// `None` when it is gone.
    ConfigMap(ObjectKey, Option<Value>),
    State(Source, State),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Starting,
    Current,
    Behind,
    Absent,
    Forbidden,
}

pub(super) struct Follower {
    api: Api,
    source: Source,
    decoder: Arc<Decoder>,
    updates: mpsc::Sender<Update>,
    /// Each object, and whether the list under way has shown it.
    known: FxHashMap<ObjectKey, bool>,
    state: State,
    /// When the source, having worked, began to fail.
    behind_since: Option<Instant>,
    failures: u32,
}

impl Follower {
    pub fn new(api: Api, source: Source, decoder: Arc<Decoder>, updates: mpsc::Sender<Update>) -> Self {
        let known = FxHashMap::default();
        Follower { api, source, decoder, updates, known, state: State::Starting, behind_since: None, failures: 0 }
    }

    pub async fn run(mut self) {
        loop {
            let (endpoint, mut version) = match self.list().await {
                Ok(start) => start,
                Err(error) => {
                    self.fail(&error).await;
                    continue;
                }
            };
            loop {
                let Err(error) = self.watch(&endpoint, &mut version).await else { continue };
                self.fail(&error).await;
                if matches!(error.code(), Some(403 | 404 | 410)) || self.failures >= WATCH_FAILURES_BEFORE_RELIST {
                    break;
                }
            }
        }
    }

    /// Objects are replaced one by one and the rest swept afterwards, so a relist needs no second copy.
    async fn list(&mut self) -> Result<(Endpoint, String), ApiError> {
        let (api, collection) = (self.api.clone(), self.source.collection.clone());
        api.check_watchable(&collection).await?;
        let mut list = api.list(&collection).await?;
        self.known.values_mut().for_each(|seen| *seen = false);
        while let Some(json) = list.next().await? {
            self.put(json).await;
        }
        self.sweep(|seen| !seen).await;
        log::info(2, format_args!("Listed {collection}: {}", self.known.len()));
        Ok((list.endpoint.clone(), list.version()))
    }

    async fn watch(&mut self, endpoint: &Endpoint, version: &mut String) -> Result<(), ApiError> {
        let earliest_next = Instant::now() + Duration::from_secs(1);
        let mut watch = self.api.watch(&self.source.collection, endpoint, version).await?;
        if self.failures > 0 && self.state != State::Current {
            log::info(2, format_args!("Watching {} again", self.source.collection));
        }
        self.enter(State::Current).await;
        while let Some(change) = watch.next().await? {
            self.failures = 0;
            match change {
                Change::Put(json) => self.put(json).await,
                Change::Deleted(json) => match self.decode(json) {
                    Some(gone) => self.remove(gone.id.key).await,
                    None => continue,
                },
                Change::Bookmark => {}
            }
        }
        self.failures = 0;
        sleep_until(earliest_next).await;
        Ok(())
    }

    fn decode(&self, json: &str) -> Option<Decoded> {
        let warn = |error: &_| log::warn(format_args!("Passing over a {}: {error}", self.source.collection));
        self.decoder.decode(self.source.kind, json).inspect_err(warn).ok()
    }

    async fn put(&mut self, json: &str) {
        let Some(Decoded { id, object, .. }) = self.decode(json) else { return };
        if let Some(templates) = templates_of(id.kind, json) {
            self.send(Update::Follow(templates)).await;
        }
        if id.kind == Kind::ConfigMap {
            self.send(Update::ConfigMap(id.key.clone(), serde_json::from_str(json).ok())).await;
        }
        self.known.insert(id.key.clone(), true);
        self.send(match object {
            Some(object) => Update::Put(id, object),
            None => Update::Remove(id),
        })
        .await;
    }

    async fn remove(&mut self, key: ObjectKey) {
        self.known.remove(&key);
        if self.source.kind == Kind::ConfigMap {
            self.send(Update::ConfigMap(key.clone(), None)).await;
        }
        self.send(Update::Remove(ObjectId::new(self.source.kind, key))).await;
    }

    async fn sweep(&mut self, is_gone: impl Fn(bool) -> bool) {
        let gone: Vec<_> = self.known.iter().filter(|(_, seen)| is_gone(**seen)).map(|(key, _)| key.clone()).collect();
        for key in gone {
            self.remove(key).await;
        }
    }

    /// Logs a new state once, and waits before the next try.
    async fn fail(&mut self, error: &ApiError) {
        if self.state == State::Current {
            self.behind_since = Some(Instant::now());
        }
        let is_believed = self.behind_since.is_none_or(|since| since.elapsed() >= DOUBT);
        let state = match error.code() {
            Some(403) if is_believed => State::Forbidden,
            Some(404) if is_believed => State::Absent,
            _ if matches!(self.state, State::Absent | State::Forbidden) => self.state,
            _ => State::Behind,
        };
        let collection = &self.source.collection;
        match state {
            _ if state == self.state => {}
            // The mirror warns of those that matter.
            State::Absent | State::Forbidden => log::info(2, format_args!("Going on without {collection}: {error}")),
            _ if error.code() == Some(410) => log::info(2, format_args!("Listing {collection} again: {error}")),
            _ => log::warn(format_args!("Cannot watch {collection}, and will keep trying: {error}")),
        }
        if error.code() == Some(404) {
            self.api.forget(collection);
        }
        self.enter(state).await;
        let (first, longest) = match state {
            State::Behind => (Duration::from_millis(100), Duration::from_secs(5)),
            _ => (Duration::from_secs(2), Duration::from_secs(120)),
        };
        if state == State::Absent {
            self.sweep(|_| true).await;
        }
        sleep(longest.min(first * (1 << self.failures.min(8)))).await;
        self.failures = self.failures.saturating_add(1);
    }

    async fn enter(&mut self, state: State) {
        if std::mem::replace(&mut self.state, state) != state {
            self.send(Update::State(self.source.clone(), state)).await;
        }
    }

    async fn send(&self, update: Update) {
        // The receiver goes only together with this task.
        let _ = self.updates.send(update).await;
    }
}
