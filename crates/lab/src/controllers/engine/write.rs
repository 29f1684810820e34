//! The requests that controllers ask for, and sending them.

use std::collections::BTreeMap;
use std::sync::Arc;

use bellows_platform::manifest::{entries, items, name, namespace};
use kube::api::{ApiResource, DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use kube::{Api, Client, Resource, Result};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::watch::Object;
use super::{Kind, uid};
use crate::setup::FIELD_MANAGER;

/// Counted separately for pods, so that a burst of them does not hold up machines.
const MAX_CONCURRENT_BATCHES: usize = 8;

pub enum Write {
    Create(Kind, Value),
    Update { kind: Kind, namespace: String, name: String, version: Value, patch: Value },
    Delete(Kind, Value),
    Evict { pod: Value, grace_seconds: Option<u32> },
    List(Kind, String),
}

impl Write {
    pub fn update(kind: Kind, old: &Value, new: &Value) -> Self {
        Self::Update {
            kind,
            namespace: namespace(old).to_owned(),
            name: name(old).to_owned(),
            version: old["metadata"]["resourceVersion"].clone(),
            patch: merge_patch(old, new),
        }
    }
}

pub enum Reply {
    Stored(Kind, Value),
    Gone(Kind, Value),
}

#[derive(Clone)]
pub struct Writer {
    client: Client,
    resources: Arc<BTreeMap<Kind, ApiResource>>,
    semaphores: Arc<[Semaphore; 2]>,
}

impl Writer {
    pub fn new(client: Client, resources: BTreeMap<Kind, ApiResource>) -> Self {
        Self {
            client,
            resources: Arc::new(resources),
            semaphores: Arc::new([MAX_CONCURRENT_BATCHES; 2].map(Semaphore::new)),
        }
    }

    /// Sends the writes in order, and stops at the first that fails.
    pub async fn send_all(&self, subject: Kind, writes: Vec<Write>, replies: &mut Vec<Reply>) -> Result<()> {
        let _permit = self.semaphores[usize::from(subject == Kind::Pod)].acquire().await;
        for write in writes {
            match write {
                Write::Create(kind, object) => replies.push(Reply::Stored(kind, self.create(kind, object).await?)),
                Write::Update { kind, namespace, name, mut version, mut patch } => {
                    let status = patch.as_object_mut().and_then(|fields| fields.remove("status"));
                    let parts = [(false, patch), (true, status.map_or(Value::Null, |s| json!({ "status": s })))];
                    for (is_status, mut part) in parts.into_iter().filter(|(_, part)| entries(part).next().is_some()) {
                        part["metadata"]["resourceVersion"] = version;
                        let stored = self.patch(kind, &namespace, &name, is_status, part).await?;
                        version = stored["metadata"]["resourceVersion"].clone();
                        replies.push(Reply::Stored(kind, stored));
                    }
                }
                Write::Delete(kind, object) => replies.push(self.delete(kind, object).await?),
                Write::Evict { pod, grace_seconds } => self.evict(&pod, grace_seconds).await,
                Write::List(kind, namespace) => {
                    let list = self.api(kind, &namespace).list(&ListParams::default()).await?;
                    replies.extend(list.into_iter().map(|object| Reply::Stored(kind, object.json)));
                }
            }
        }
        Ok(())
    }

    async fn create(&self, kind: Kind, object: Value) -> Result<Value> {
        if matches!(kind, Kind::Node | Kind::Event) {
            let request =
                self.request(kind, namespace(&object)).create(&PostParams::default(), object.to_string().into());
            return self.client.request(request.map_err(kube::Error::BuildRequest)?).await.map(|o: Object| o.json);
        }
        // The API server holds each POST for two seconds while a CRD is new, but not an apply.
        let params = PatchParams::apply(FIELD_MANAGER);
        Ok(self.api(kind, namespace(&object)).patch(name(&object), &params, &Patch::Apply(&object)).await?.json)
    }

    async fn patch(&self, kind: Kind, namespace: &str, name: &str, is_status: bool, patch: Value) -> Result<Value> {
        let (api, params, patch) = (self.api(kind, namespace), PatchParams::default(), Patch::Merge(patch));
        let stored = match is_status {
            true => api.patch_status(name, &params, &patch).await?,
            false => api.patch(name, &params, &patch).await?,
        };
        Ok(stored.json)
    }

    async fn delete(&self, kind: Kind, object: Value) -> Result<Reply> {
        let same_object = Preconditions { uid: Some(uid(&object).to_owned()), resource_version: None };
        let params = DeleteParams::default().grace_period(0).preconditions(same_object);
        let remains = self.api(kind, namespace(&object)).delete(name(&object), &params).await?.left();
        Ok(match remains.filter(|remains| !items(&remains.json["metadata"]["finalizers"]).is_empty()) {
            Some(held) => Reply::Stored(kind, held.json),
            None => Reply::Gone(kind, object),
        })
    }

    /// A refusal is no failure: the drain goes on to the other pods, and comes back to this one.
    async fn evict(&self, pod: &Value, grace_seconds: Option<u32>) {
        let eviction = json!({
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": name(pod) },
            "deleteOptions": { "gracePeriodSeconds": grace_seconds, "preconditions": { "uid": uid(pod) } },
        });
        let (api, params) = (self.api(Kind::Pod, namespace(pod)), PostParams::default());
        if let Err(error) = api.create_subresource::<_, Value>("eviction", name(pod), &params, &eviction).await {
            tracing::debug!(pod = name(pod), %error, "an eviction was refused");
        }
    }

    fn api(&self, kind: Kind, namespace: &str) -> Api<Object> {
        match namespace {
            "" => Api::all_with(self.client.clone(), &self.resources[&kind]),
            _ => Api::namespaced_with(self.client.clone(), namespace, &self.resources[&kind]),
        }
    }

    fn request(&self, kind: Kind, namespace: &str) -> Request {
        Request::new(Object::url_path(&self.resources[&kind], Some(namespace).filter(|name| !name.is_empty())))
    }
}

/// The JSON merge patch that turns `old` into `new`.
fn merge_patch(old: &Value, new: &Value) -> Value {
    if !(old.is_object() && new.is_object()) {
        return new.clone();
    }
    let removed = entries(old).filter(|(key, _)| new.get(key).is_none()).map(|(key, _)| (key.clone(), Value::Null));
    let changed = entries(new).filter(|(key, value)| old[key] != **value);
    removed.chain(changed.map(|(key, value)| (key.clone(), merge_patch(&old[key], value)))).collect()
}
