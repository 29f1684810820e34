//! The status ConfigMap: the stock document under one key, and what must survive a restart under others.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bellows_client::status::GROWTH_KEY;
use bellows_client::{Api, ApiError, Endpoint, Permit, log};
use bellows_core::action::Ref;
use bellows_core::memory::{MEMORY_KEY, Saved, VERSION};
use bellows_core::model::{ObjectKey, Str};
use bellows_core::policy::LAST_GOOD_KEY;
use bellows_ingest::history::{self, Archive};
use hyper::Method;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

const LAST_UPDATED: &str = "cluster-autoscaler.kubernetes.io/last-updated";
/// A ConfigMap holds 1 MiB.
const ROOM: usize = 1_000_000;
const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// Each write carries the whole history, so a large one makes the writes rarer.
const HISTORY_BYTES_PER_SECOND: f64 = 16.0 * 1024.0;

pub(super) struct Contents {
    pub document: Value,
    pub memory: Saved,
    pub policy: Arc<str>,
    pub history: Archive,
}

#[derive(Clone)]
pub(crate) struct StatusMap {
    api: Api,
    key: ObjectKey,
    uid: Arc<Mutex<Str>>,
    /// What the history held that [`StatusMap::open`] could not give. `None` until the ConfigMap has been read.
    earlier_history: Arc<Mutex<Option<Archive>>>,
}

impl StatusMap {
    pub fn new(api: Api, key: ObjectKey) -> Self {
        StatusMap { api, key, uid: Arc::default(), earlier_history: Arc::default() }
    }

    pub fn reference(&self) -> Ref {
        Ref { key: self.key.clone(), uid: self.uid.lock().unwrap().clone() }
    }

    /// Makes sure that the ConfigMap exists, so that events can refer to it, and returns the saved state, policy
    /// and history. Without the state, timers start again, which is slower and no less safe.
    pub async fn open(&self, permit: &Permit) -> (Option<Saved>, String, Archive) {
        let (mut policy, mut history) = (String::new(), Archive::default());
        let read = async {
            let Some(map) = self.read().await? else {
                self.store(None, json!({ "status": "autoscalerStatus: Initializing\n" }), None, None, permit).await?;
                return Ok(None);
            };
            policy.extend(map["data"][LAST_GOOD_KEY].as_str());
            history = history_in(&map);
            *self.earlier_history.lock().unwrap() = Some(Archive::default());
            let saved: Option<Saved> = map["data"][MEMORY_KEY].as_str().map(serde_json::from_str).transpose()?;
            anyhow::ensure!(saved.as_ref().is_none_or(|saved| saved.version <= VERSION), "a later version wrote it");
            Ok(saved)
        };
        let warn = |error: &_| log::warn!("Starting without the memory saved in {}: {error}", self.key);
        (read.await.inspect_err(warn).ok().flatten(), policy, history)
    }

    async fn read(&self) -> Result<Option<Value>, ApiError> {
        let found = self.api.find(&Endpoint::core("configmaps").object(&self.key.namespace, &self.key.name)).await?;
        found.iter().for_each(|map| self.note_uid(map));
        Ok(found)
    }

    fn note_uid(&self, map: &Value) {
        *self.uid.lock().unwrap() = map["metadata"]["uid"].as_str().unwrap_or_default().into();
    }

    /// Writes the newest contents whenever there are any, until their sender is dropped.
    pub(super) async fn keep(self, mut contents: watch::Receiver<Option<Arc<Contents>>>, permit: Permit) {
        let (mut stored, mut last_problem) = (None, None);
        let mut has_changed = false;
        while std::mem::take(&mut has_changed) || contents.changed().await.is_ok() {
            let Some(newest) = contents.borrow_and_update().clone() else { continue };
            let problem = self.write(&mut stored, &newest, &permit).await.err().map(|error| error.to_string());
            if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
                log::warn!("Cannot write the ConfigMap {}: {problem}", self.key);
            }
            last_problem = problem;
            let gap = Duration::from_secs_f64(newest.history.bytes() as f64 / HISTORY_BYTES_PER_SECOND);
            // A shutdown does not wait for the gap to pass.
            let until_closed = async {
                while contents.changed().await.is_ok() {
                    has_changed = true;
                }
            };
            let _ = timeout(gap.max(SHORTEST_GAP), until_closed).await;
        }
    }

    /// `stored` is the reply to the last write, which spares a read.
    async fn write(
        &self,
        stored: &mut Option<Value>,
        Contents { document, memory, policy, history }: &Contents,
        permit: &Permit,
    ) -> anyhow::Result<()> {
        let known = match stored.take() {
            Some(map) => Some(map),
            None => self.read().await?,
        };
        let mut history =
            self.earlier_history.lock().unwrap().get_or_insert_with(|| left_in(known.as_ref())).followed_by(history);
        let mut document = document.clone();
        let growth =
            document.as_object_mut().and_then(|fields| fields.remove(GROWTH_KEY)).unwrap_or_default().to_string();
        let (status, memory) = (serde_saphyr::to_string(&document)?, serde_json::to_string(memory)?);
        let room = ROOM.checked_sub(status.len() + growth.len() + memory.len() + policy.len());
        let fits = room.is_some();
        history.shrink_to(room.unwrap_or(ROOM.saturating_sub(status.len())).min(history::MOST_BYTES));
        let binary = (history.bytes() > 0).then(|| json!({ history::KEY: history.to_base64() }));
        let mut data = json!({ "status": status });
        for (key, text) in [(MEMORY_KEY, memory.as_str()), (GROWTH_KEY, growth.as_str()), (LAST_GOOD_KEY, policy)] {
            if fits && !text.is_empty() {
                data[key] = text.into();
            }
        }
        *stored = Some(self.store(known, data, binary, document["time"].as_str(), permit).await?);
        anyhow::ensure!(fits, "it has no room for the memory, so a restart will begin the timers again");
        Ok(())
    }

    async fn store(
        &self,
        known: Option<Value>,
        data: Value,
        binary: Option<Value>,
        time: Option<&str>,
        permit: &Permit,
    ) -> anyhow::Result<Value> {
        let (configmaps, ObjectKey { namespace, name }) = (Endpoint::core("configmaps"), &self.key);
        let (method, path, mut map) = match known {
            Some(map) => (Method::PUT, configmaps.object(namespace, name), map),
            None => {
                let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name } });
                (Method::POST, configmaps.path(namespace), map)
            }
        };
        (map["data"], map["binaryData"]) = (data, binary.into());
        if let Some(time) = time {
            map["metadata"]["annotations"][LAST_UPDATED] = time.into();
        }
        anyhow::ensure!(permit.holds(), "this process no longer leads");
        let stored = self.api.write(method, &path, &map).await?;
        self.note_uid(&stored);
        Ok(stored)
    }
}

fn history_in(map: &Value) -> Archive {
    let (history, damage) = Archive::read(map["binaryData"][history::KEY].as_str().unwrap_or_default());
    damage.into_iter().for_each(|why| log::warn!("Going on with part of the history: {why}"));
    history
}

/// All entries that an earlier leader left, so that a failed read at the start costs none.
fn left_in(map: Option<&Value>) -> Archive {
    let Some(map) = map else { return Archive::default() };
    let mut history = history_in(map);
    if let Some(Ok(Saved { journal, at, .. })) = map["data"][MEMORY_KEY].as_str().map(serde_json::from_str) {
        history.append(journal, at);
    }
    history
}
