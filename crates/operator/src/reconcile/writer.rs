//! Every write of the operator. Each is conditional on the version that was read, and on our holding the lease.
//!
//! The server fills in defaults and prunes unknown fields, so comparing objects here cannot tell whether one has
//! drifted. Instead the wanted object is sent once for each version seen. If it changes nothing, the server stores
//! nothing.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bellows_client::{Api, ApiError, Endpoint, Permit, log};
use bellows_core::model::ObjectKey;
use hyper::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::PROGRAM;
use crate::cache::{Cache, Source, condition, key_of, text};
use crate::process::Shared;

/// Hashes of the writes and events that need no repeating. One that a pass does not come upon again is forgotten.
#[derive(Default)]
pub struct Fingerprints(HashSet<u64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    Created,
    Updated,
    Unchanged,
}

pub struct Writer<'a> {
    shared: &'a Shared,
    cache: &'a Cache,
    permit: &'a Permit,
    earlier: Fingerprints,
    fingerprints: Fingerprints,
}

impl<'a> Writer<'a> {
    pub fn new(shared: &'a Shared, cache: &'a Cache, permit: &'a Permit, earlier: Fingerprints) -> Self {
        Writer { shared, cache, permit, earlier, fingerprints: Fingerprints::default() }
    }

    pub fn finish(self) -> Fingerprints {
        self.fingerprints
    }

    /// Creates an object or repairs it. Other people's labels and annotations stay, and so do a Deployment's replicas.
    /// A kind that is not available is passed over.
    pub async fn apply(&mut self, source: Source, mut wanted: Value) -> Result<Applied> {
        let (Ok(endpoint), key) = (self.cache.endpoint(source), key_of(&wanted)) else { return Ok(Applied::Unchanged) };
        let Some(live) = self.cache.get(source, &key) else {
            wanted["apiVersion"] = endpoint.api_version.as_str().into();
            match self.send(Method::POST, &endpoint.path(&key.namespace), &wanted).await {
                // Here it means a missing namespace or kind, which no later pass puts right.
                Err(error) if error.downcast_ref().and_then(ApiError::code) == Some(404) => bail!("{error:#}"),
                outcome => outcome?,
            };
            log::info!(0, "Created {} {key}", endpoint.plural);
            return Ok(Applied::Created);
        };
        let mut next = live.clone();
        for part in ["/metadata/labels", "/metadata/annotations", "/spec/template/metadata/annotations"] {
            for (name, value) in wanted.pointer(part).and_then(Value::as_object).into_iter().flatten() {
                field(&mut next, part)[name] = value.clone();
            }
        }
        let body = if source == Source::Deployment { "/spec/template/spec" } else { "/spec" };
        for part in [body, "/webhooks", "/metadata/ownerReferences"] {
            if let Some(value) = wanted.pointer(part) {
                *field(&mut next, part) = value.clone();
            }
        }
        if !self.put(&endpoint.object(&key.namespace, &key.name), &wanted, &mut next).await? {
            return Ok(Applied::Unchanged);
        }
        log::info!(0, "Updated {} {key}", endpoint.plural);
        Ok(Applied::Updated)
    }

    /// Replaces a status. A condition keeps its time until its own status changes.
    pub async fn status(&mut self, source: Source, object: &mut Value, wanted: Value) -> Result<()> {
        let mut next = object.clone();
        next["status"] = wanted.clone();
        for entry in next["status"].get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten() {
            let before = condition(object, text(&entry["type"]));
            let is_same = before["status"] == entry["status"];
            entry["lastTransitionTime"] = if is_same { before["lastTransitionTime"].clone() } else { now().into() };
        }
        if next != *object {
            self.put(&format!("{}/status", self.path(source, &key_of(object))?), &wanted, &mut next).await?;
            *object = next;
        }
        Ok(())
    }

    /// Sends an object back, and leaves it as the server has stored it.
    pub async fn replace(&mut self, source: Source, object: &mut Value) -> Result<()> {
        *object = self.send(Method::PUT, &self.path(source, &key_of(object))?, object).await?;
        Ok(())
    }

    /// Sends back an object of a kind that is not watched.
    pub async fn replace_at(&mut self, path: &str, object: &Value) -> Result<()> {
        self.send(Method::PUT, path, object).await.map(drop)
    }

    pub async fn delete(&mut self, source: Source, object: &Value) -> Result<()> {
        let options = json!({ "preconditions": { "uid": object["metadata"]["uid"] } });
        self.send(Method::DELETE, &self.path(source, &key_of(object))?, &options).await.map(drop)
    }

    /// The object as the server has it now.
    pub async fn fetch(&self, source: Source, key: &ObjectKey) -> Result<Option<Value>> {
        let path = self.path(source, key)?;
        self.api().find(&path).await.with_context(|| format!("cannot read {path}"))
    }

    /// Records an event, unless the last pass had the same to say.
    pub async fn event(&mut self, about: &Value, reason: &str, message: &str) {
        let metadata = &about["metadata"];
        let hash = fingerprint((&metadata["uid"], reason, message));
        if !self.fingerprints.0.insert(hash) || self.earlier.0.contains(&hash) {
            return;
        }
        let namespace = metadata["namespace"].as_str();
        let event_namespace = namespace.unwrap_or(&self.shared.environment.namespace);
        let is_normal = reason.starts_with("Successful");
        // The older `events` API is the one that the stock role grants. It takes an event about a cluster-wide object
        // outside the namespace `default` only if the reference names that namespace.
        let event = json!({
            "metadata": { "generateName": format!("{}-", text(&metadata["name"])) },
            "involvedObject": {
                "apiVersion": about["apiVersion"], "kind": about["kind"], "name": metadata["name"],
                "namespace": event_namespace, "uid": metadata["uid"],
            },
            "type": if is_normal { "Normal" } else { "Warning" }, "reason": reason, "message": message,
            "source": { "component": PROGRAM }, "firstTimestamp": now(), "lastTimestamp": now(), "count": 1,
        });
        let line = format!("{} {}: {message}", text(&about["kind"]), key_of(about));
        if is_normal {
            log::info!(0, "{line}")
        } else {
            log::warn!("{line}")
        }
        if let Err(error) = self.send(Method::POST, &Endpoint::core("events").path(event_namespace), &event).await {
            log::info!(2, "{error:#}");
        }
    }

    /// Returns whether the server stored anything.
    async fn put(&mut self, path: &str, wanted: &Value, next: &mut Value) -> Result<bool> {
        let hash = |object: &Value| fingerprint((path, wanted, &object["metadata"]["resourceVersion"]));
        let before = hash(next);
        if !self.earlier.0.contains(&before) {
            *next = self.send(Method::PUT, path, next).await?;
        }
        self.fingerprints.0.insert(hash(next));
        Ok(hash(next) != before)
    }

    async fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        ensure!(self.permit.holds(), "the lease has run out");
        self.api().write(method, path, body).await.with_context(|| format!("cannot write {path}"))
    }

    fn path(&self, source: Source, key: &ObjectKey) -> Result<String> {
        Ok(self.cache.endpoint(source).map_err(|why| anyhow!("{why}"))?.object(&key.namespace, &key.name))
    }

    pub fn api(&self) -> &Api {
        &self.shared.api
    }
}

/// The field at a JSON pointer, which is made if it is missing.
fn field<'a>(object: &'a mut Value, pointer: &str) -> &'a mut Value {
    pointer.split('/').skip(1).fold(object, |parent, name| &mut parent[name])
}

fn fingerprint(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}
