//! Lists and then watches one collection for ever, and keeps a store up to date with it.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use crate::api::{Api, ApiError, Change, Collection, Endpoint};
use crate::log;

/// A starting API server denies what it will soon allow, so a collection that was readable is not given up at once.
const DENIAL_GRACE: Duration = Duration::from_secs(60);
const WATCH_FAILURES_BEFORE_RELIST: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The first list has not ended.
    Starting,
    Current,
    /// The list or the watch fails, and is being retried.
    Behind,
    /// The server has no such kind.
    Absent,
    Forbidden,
}

/// Where a reflector puts what it reads. Objects come as JSON, one at a time.
pub trait Store: Send {
    /// The objects that follow are a full list, which replaces all earlier ones once it ends.
    fn begin_list(&mut self, endpoint: &Endpoint);
    fn end_list(&mut self) -> impl Future<Output = ()> + Send;
    fn put(&mut self, json: &str) -> impl Future<Output = ()> + Send;
    fn delete(&mut self, json: &str) -> impl Future<Output = ()> + Send;
    /// Called when the state changes.
    fn set_state(&mut self, state: State) -> impl Future<Output = ()> + Send;
}

pub struct Reflector<S> {
    api: Api,
    collection: Collection,
    store: S,
    state: State,
    /// When the collection, having been current, began to fail.
    behind_since: Option<Instant>,
    failures: u32,
}

impl<S: Store> Reflector<S> {
    pub fn new(api: Api, collection: Collection, store: S) -> Self {
        Reflector { api, collection, store, state: State::Starting, behind_since: None, failures: 0 }
    }

    /// `recheck` is the longest wait before a kind that is absent or forbidden is asked for again.
    pub async fn run(mut self, recheck: Duration) {
        loop {
            let (endpoint, mut version) = match self.list().await {
                Ok(start) => start,
                Err(error) => {
                    self.fail(&error, recheck).await;
                    continue;
                }
            };
            loop {
                let Err(error) = self.watch(&endpoint, &mut version).await else { continue };
                self.fail(&error, recheck).await;
                if matches!(error.code(), Some(403 | 404 | 410)) || self.failures >= WATCH_FAILURES_BEFORE_RELIST {
                    break;
                }
            }
        }
    }

    async fn list(&mut self) -> Result<(Endpoint, String), ApiError> {
        self.api.check_watchable(&self.collection).await?;
        let mut list = self.api.list(&self.collection).await?;
        self.store.begin_list(&list.endpoint);
        let mut count = 0;
        while let Some(json) = list.next().await? {
            self.store.put(json).await;
            count += 1;
        }
        self.store.end_list().await;
        log::info!(2, "Listed {}: {count}", self.collection);
        Ok((list.endpoint.clone(), list.version()))
    }

    async fn watch(&mut self, endpoint: &Endpoint, version: &mut String) -> Result<(), ApiError> {
        let earliest_next = Instant::now() + Duration::from_secs(1);
        let mut watch = self.api.watch(&self.collection, endpoint, version).await?;
        if self.failures > 0 && self.state != State::Current {
            log::info!(2, "Watching {} again", self.collection);
        }
        self.enter(State::Current).await;
        while let Some(change) = watch.next().await? {
            self.failures = 0;
            match change {
                Change::Put(json) => self.store.put(json).await,
                Change::Deleted(json) => self.store.delete(json).await,
                Change::Bookmark => {}
            }
        }
        self.failures = 0;
        sleep_until(earliest_next).await;
        Ok(())
    }

    /// Logs a new state once, and waits before the next try.
    async fn fail(&mut self, error: &ApiError, recheck: Duration) {
        if self.state == State::Current {
            self.behind_since = Some(Instant::now());
        }
        let is_lasting = self.behind_since.is_none_or(|since| since.elapsed() >= DENIAL_GRACE);
        let state = match error.code() {
            Some(403) if is_lasting => State::Forbidden,
            Some(404) if is_lasting => State::Absent,
            _ if matches!(self.state, State::Absent | State::Forbidden) => self.state,
            _ => State::Behind,
        };
        let collection = &self.collection;
        match state {
            _ if state == self.state => {}
            // Only the store knows whether that deserves a warning.
            State::Absent | State::Forbidden => log::info!(2, "Going on without {collection}: {error}"),
            _ if error.code() == Some(410) => log::info!(2, "Listing {collection} again: {error}"),
            _ => log::warn!("Cannot watch {collection}, and will keep trying: {error}"),
        }
        if error.code() == Some(404) {
            self.api.forget(collection);
        }
        self.enter(state).await;
        let (first, longest) = match state {
            State::Behind => (Duration::from_millis(100), Duration::from_secs(5)),
            _ => (Duration::from_secs(2), recheck),
        };
        sleep(longest.min(first * (1 << self.failures.min(8)))).await;
        self.failures = self.failures.saturating_add(1);
    }

    async fn enter(&mut self, state: State) {
        if std::mem::replace(&mut self.state, state) != state {
            self.store.set_state(state).await;
        }
    }
}
