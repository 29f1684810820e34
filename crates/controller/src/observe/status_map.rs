//! The status ConfigMap: the stock document under one key, and what must survive a restart under others.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bellows_client::status::GROWTH_KEY;
use bellows_client::{Api, ApiError, Endpoint, Permit, log};
use bellows_core::action::Ref;
use bellows_core::memory::{MEMORY_KEY, Saved, VERSION};
use bellows_core::model::{ObjectKey, Str};
use bellows_core::policy::LAST_GOOD_KEY;
use hyper::Method;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;

const LAST_UPDATED: &str = "cluster-autoscaler.kubernetes.io/last-updated";
/// A ConfigMap holds 1 MiB.
const ROOM: usize = 1_000_000;
const SHORTEST_GAP: Duration = Duration::from_secs(1);

pub(super) struct Contents {
    pub document: Value,
    pub memory: Saved,
    pub policy: Arc<str>,
}

#[derive(Clone)]
pub(crate) struct StatusMap {
    api: Api,
    key: ObjectKey,
    uid: Arc<Mutex<Str>>,
}

impl StatusMap {
    pub fn new(api: Api, key: ObjectKey) -> Self {
        StatusMap { api, key, uid: Arc::default() }
    }

    pub fn reference(&self) -> Ref {
        Ref { key: self.key.clone(), uid: self.uid.lock().unwrap().clone() }
    }

    /// Makes sure that the ConfigMap exists, so that events can refer to it, and returns the saved state and policy.
    /// Without the state, timers start again, which is slower and no less safe.
    pub async fn open(&self, permit: &Permit) -> (Option<Saved>, String) {
        let mut policy = String::new();
        let read = async {
            let Some(map) = self.read().await? else {
                self.store(None, json!({ "status": "autoscalerStatus: Initializing\n" }), None, permit).await?;
                return Ok(None);
            };
            policy.extend(map["data"][LAST_GOOD_KEY].as_str());
            let saved: Option<Saved> = map["data"][MEMORY_KEY].as_str().map(serde_json::from_str).transpose()?;
            anyhow::ensure!(saved.as_ref().is_none_or(|saved| saved.version <= VERSION), "a later version wrote it");
            Ok(saved)
        };
        let warn = |error: &_| log::warn!("Starting without the memory saved in {}: {error}", self.key);
        (read.await.inspect_err(warn).ok().flatten(), policy)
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
        while contents.changed().await.is_ok() {
            let Some(newest) = contents.borrow_and_update().clone() else { continue };
            let problem = self.write(&mut stored, &newest, &permit).await.err().map(|error| error.to_string());
            if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
                log::warn!("Cannot write the ConfigMap {}: {problem}", self.key);
            }
            last_problem = problem;
            if contents.has_changed().is_ok() {
                sleep(SHORTEST_GAP).await;
            }
        }
    }

    /// `stored` is the reply to the last write, which spares a read.
    async fn write(
        &self,
        stored: &mut Option<Value>,
        Contents { document, memory, policy }: &Contents,
        permit: &Permit,
    ) -> anyhow::Result<()> {
        let known = match stored.take() {
            Some(map) => Some(map),
            None => self.read().await?,
        };
        let mut document = document.clone();
        let growth =
            document.as_object_mut().and_then(|fields| fields.remove(GROWTH_KEY)).unwrap_or_default().to_string();
        let (status, memory) = (serde_saphyr::to_string(&document)?, serde_json::to_string(memory)?);
        let fits = status.len() + growth.len() + memory.len() + policy.len() <= ROOM;
        let mut data = json!({ "status": status });
        for (key, text) in [(MEMORY_KEY, memory.as_str()), (GROWTH_KEY, growth.as_str()), (LAST_GOOD_KEY, policy)] {
            if fits && !text.is_empty() {
                data[key] = text.into();
            }
        }
        *stored = Some(self.store(known, data, document["time"].as_str(), permit).await?);
        anyhow::ensure!(fits, "it has no room for the memory, so a restart will begin the timers again");
        Ok(())
    }

    async fn store(
        &self,
        known: Option<Value>,
        data: Value,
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
        map["data"] = data;
        if let Some(time) = time {
            map["metadata"]["annotations"][LAST_UPDATED] = time.into();
        }
        anyhow::ensure!(permit.holds(), "this process no longer leads");
        let stored = self.api.write(method, &path, &map).await?;
        self.note_uid(&stored);
        Ok(stored)
    }
}
