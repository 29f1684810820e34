//! Decodes what one reflector reads and sends it to the cache. It keeps only the names of the objects.

use std::sync::Arc;

use bellows_client::reflector::{State, Store};
use bellows_client::{Endpoint, log};
use bellows_core::model::{Kind, Object, ObjectId, ObjectKey};
use bellows_ingest::objects::{Decoded, Decoder};
use rustc_hash::FxHashMap;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::scope::{Source, templates_of};

pub(crate) enum Update {
    Put(ObjectId, Object),
    Remove(ObjectId),
    /// Asks for a watch of infrastructure templates. Comes before the group that names them.
    Watch(Source),
    /// `None` when it is gone.
    ConfigMap(ObjectKey, Option<Value>),
    State(Source, State),
}

pub(super) struct Feed {
    source: Source,
    decoder: Arc<Decoder>,
    updates: mpsc::Sender<Update>,
    /// Each object, and whether the list under way has shown it.
    known: FxHashMap<ObjectKey, bool>,
}

impl Feed {
    pub fn new(source: Source, decoder: Arc<Decoder>, updates: mpsc::Sender<Update>) -> Self {
        Feed { source, decoder, updates, known: FxHashMap::default() }
    }

    fn decode(&self, json: &str) -> Option<Decoded> {
        let warn = |error: &_| log::warn!("Passing over a {}: {error}", self.source.collection);
        self.decoder.decode(self.source.kind, json).inspect_err(warn).ok()
    }

    async fn remove(&mut self, key: ObjectKey) {
        self.known.remove(&key);
        if self.source.kind == Kind::ConfigMap {
            self.send(Update::ConfigMap(key.clone(), None)).await;
        }
        self.send(Update::Remove(ObjectId::new(self.source.kind, key))).await;
    }

    async fn remove_where(&mut self, is_gone: impl Fn(bool) -> bool) {
        let gone: Vec<_> = self.known.iter().filter(|(_, seen)| is_gone(**seen)).map(|(key, _)| key.clone()).collect();
        for key in gone {
            self.remove(key).await;
        }
    }

    async fn send(&self, update: Update) {
        // The receiver goes only together with this task.
        let _ = self.updates.send(update).await;
    }
}

/// Objects are replaced one by one and the rest removed afterwards, so a relist needs no second copy.
impl Store for Feed {
    fn begin_list(&mut self, _: &Endpoint) {
        self.known.values_mut().for_each(|seen| *seen = false);
    }

    async fn end_list(&mut self) {
        self.remove_where(|seen| !seen).await;
    }

    async fn put(&mut self, json: &str) {
        let Some(Decoded { id, object, .. }) = self.decode(json) else { return };
        if let Some(templates) = templates_of(id.kind, json) {
            self.send(Update::Watch(templates)).await;
        }
        if id.kind == Kind::ConfigMap {
            self.send(Update::ConfigMap(id.key.clone(), serde_json::from_str(json).ok())).await;
        }
        self.known.insert(id.key.clone(), true);
        let update = match object {
            Some(object) => Update::Put(id, object),
            None => Update::Remove(id),
        };
        self.send(update).await;
    }

    async fn delete(&mut self, json: &str) {
        if let Some(gone) = self.decode(json) {
            self.remove(gone.id.key).await;
        }
    }

    async fn set_state(&mut self, state: State) {
        self.send(Update::State(self.source.clone(), state)).await;
        if state == State::Absent {
            self.remove_where(|_| true).await;
        }
    }
}
