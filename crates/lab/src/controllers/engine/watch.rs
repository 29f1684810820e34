//! Watches that deliver objects as plain JSON.

use std::borrow::Cow;
use std::pin::pin;

use bellows_platform::manifest::{name, text};
use futures::StreamExt;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use kube::runtime::watcher;
use kube::{Api, Client, Resource};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use super::{Kind, Message, RETRY};

/// An object as JSON, beside the little metadata that a watcher needs.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct Object {
    metadata: ObjectMeta,
    pub json: Value,
}

impl From<Value> for Object {
    fn from(mut json: Value) -> Self {
        if let Some(metadata) = json.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        let metadata = ObjectMeta {
            name: Some(name(&json).to_owned()),
            resource_version: Some(text(&json["metadata"]["resourceVersion"]).to_owned()),
            ..ObjectMeta::default()
        };
        Self { metadata, json }
    }
}

impl Resource for Object {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.kind)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.group)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.version)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.plural)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

pub(super) async fn forward(client: Client, kind: Kind, resource: ApiResource, inbox: UnboundedSender<Message>) {
    let config = match kind {
        // Pods without a node are the scheduler's business.
        Kind::Pod => watcher::Config::default().fields("spec.nodeName!="),
        _ => watcher::Config::default(),
    };
    let mut events = pin!(watcher(Api::<Object>::all_with(client, &resource), config));
    while let Some(event) = events.next().await {
        match event {
            Ok(mut event) => {
                // The items of a list do not say what they are.
                if let watcher::Event::InitApply(Object { json, .. }) = &mut event {
                    json["apiVersion"] = resource.api_version.as_str().into();
                    json["kind"] = resource.kind.as_str().into();
                }
                if inbox.send(Message::Watched(kind, Box::new(event))).is_err() {
                    return;
                }
            }
            Err(error) => {
                tracing::warn!(?kind, %error, "a watch failed");
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}
