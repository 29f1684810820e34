//! Keeps one source of the operator's cache current.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bellows_client::reflector::{self, Reflector, State};
use bellows_client::{Api, Collection, Endpoint, log};
use bellows_core::model::ObjectKey;
use serde_json::Value;
use tokio::sync::watch::Sender;

use crate::cache::{Cache, Source, Store, key_of, target_kinds};

/// How long a new kind or a new right may go unnoticed.
const RECHECK: Duration = Duration::from_secs(30);

pub async fn run(api: Api, source: Source, collection: Collection, cache: Sender<Cache>) {
    if let Some(kind) = source.on_demand() {
        let is_named =
            |cache: &Cache| cache.all(Source::MachineAutoscalers).flat_map(target_kinds).any(|named| named == kind);
        // It fails only without a sender, and we hold one.
        let _ = cache.subscribe().wait_for(is_named).await;
    }
    let feed = Feed { source, collection: collection.clone(), cache, api_version: String::new(), listing: None };
    Reflector::new(api, collection, feed).run(RECHECK).await;
}

struct Feed {
    source: Source,
    collection: Collection,
    cache: Sender<Cache>,
    api_version: String,
    /// The list under way, which no reconciler sees until it is whole.
    listing: Option<(Endpoint, BTreeMap<ObjectKey, Arc<Value>>)>,
}

impl Feed {
    /// The items of a built-in list do not say what they are.
    fn read(&self, json: &str) -> Option<(ObjectKey, Arc<Value>)> {
        let warn = |error: &_| log::warn!("Passing over a {}: {error}", self.collection);
        let mut object = Value::Object(serde_json::from_str(json).inspect_err(warn).ok()?);
        object["apiVersion"] = self.api_version.as_str().into();
        object["kind"] = self.collection.kind.as_str().into();
        Some((key_of(&object), Arc::new(self.source.trim(object))))
    }

    /// `edit` returns whether it changed anything.
    fn edit(&self, edit: impl FnOnce(&mut BTreeMap<ObjectKey, Arc<Value>>) -> bool) {
        self.cache.send_if_modified(|cache| match cache.0.get_mut(&self.source) {
            Some(Store::Listed(_, objects)) => edit(objects),
            _ => false,
        });
    }
}

impl reflector::Store for Feed {
    fn begin_list(&mut self, endpoint: &Endpoint) {
        self.api_version = endpoint.api_version.clone();
        self.listing = Some((endpoint.clone(), BTreeMap::new()));
    }

    async fn end_list(&mut self) {
        if let Some((endpoint, objects)) = self.listing.take() {
            self.cache.send_modify(|cache| drop(cache.0.insert(self.source, Store::Listed(endpoint, objects))));
        }
    }

    async fn put(&mut self, json: &str) {
        let Some((key, object)) = self.read(json) else { return };
        match &mut self.listing {
            Some((_, objects)) => drop(objects.insert(key, object)),
            None => self.edit(|objects| objects.insert(key, object.clone()) != Some(object)),
        }
    }

    async fn delete(&mut self, json: &str) {
        if let Some((key, _)) = self.read(json) {
            self.edit(|objects| objects.remove(&key).is_some());
        }
    }

    async fn set_state(&mut self, state: State) {
        let problem = match state {
            State::Absent => format!("the server has no {}.{}", self.collection.kind, self.collection.group),
            State::Forbidden => format!("the operator may not watch {}", self.collection),
            State::Starting | State::Current | State::Behind => return,
        };
        log::info!(0, "Going on although {problem}");
        self.cache.send_modify(|cache| drop(cache.0.insert(self.source, Store::Unavailable(problem))));
    }
}
