//! The real side: builds a random cluster in the lab, and watches for the scheduler's verdicts.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use bellows_platform::manifest::{items, name, namespace, text};
use futures::future::try_join_all;
use futures::stream::{self, LocalBoxStream};
use futures::{StreamExt, TryStreamExt};
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, WatchEvent, WatchParams,
};
use kube::core::{GroupVersion, Request};
use kube::{Client, Resource};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::pods::STOP_TIME;
use crate::world::{self, NAMESPACES, World};

const STORAGE: &str = "storage.k8s.io/v1";
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Cluster {
    client: Client,
    fixtures: Vec<Value>,
}

/// Requests for one kind. The empty namespace is the cluster's scope.
fn requests(api_version: &str, kind: &str, namespace: &str) -> Request {
    let kind: GroupVersionKind = api_version.parse::<GroupVersion>().unwrap().with_kind(kind);
    Request::new(DynamicObject::url_path(
        &ApiResource::from_gvk(&kind),
        Some(namespace).filter(|name| !name.is_empty()),
    ))
}

fn requests_for(object: &Value) -> Request {
    requests(text(&object["apiVersion"]), text(&object["kind"]), namespace(object))
}

fn at_once() -> DeleteParams {
    DeleteParams::default().grace_period(0)
}

impl Cluster {
    pub async fn new(client: Client) -> Result<Cluster> {
        let mut cluster = Cluster { client, fixtures: Vec::new() };
        for fixture in world::fixtures() {
            let stored = cluster.create(&fixture).await?;
            if stored["kind"] == "Namespace" {
                let account = json!({ "name": "default", "namespace": name(&stored) });
                cluster
                    .wait_for(&json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": account }), |_| true)
                    .await?;
            }
            if stored["kind"] != "RuntimeClass" && stored["kind"] != "PriorityClass" {
                cluster.fixtures.push(stored);
            }
        }
        Ok(cluster)
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        let request = requests_for(object).create(&Default::default(), object.to_string().into_bytes())?;
        self.client.request(request).await.with_context(|| format!("cannot create {object}"))
    }

    pub async fn delete(&self, pod: &Value) -> Result<Value> {
        Ok(self.client.request(requests_for(pod).delete(name(pod), &at_once())?).await?)
    }

    async fn wait_for(&self, object: &Value, is_ready: impl Fn(&Value) -> bool) -> Result<Value> {
        let poll = async {
            loop {
                match self.client.request(requests_for(object).get(name(object), &Default::default())?).await {
                    Ok(stored) if is_ready(&stored) => return anyhow::Ok(stored),
                    _ => sleep(Duration::from_millis(100)).await,
                }
            }
        };
        timeout(TIMEOUT, poll).await.with_context(|| format!("never ready: {object}"))?
    }

    /// Replaces the last world by this one. Returns every object as the server has it.
    pub async fn build(&self, world: &World) -> Result<Vec<Value>> {
        let namespaced = NAMESPACES.iter().flat_map(|namespace| {
            [
                ("v1", "Pod"),
                ("v1", "PersistentVolumeClaim"),
                ("resource.k8s.io/v1", "ResourceClaim"),
                (STORAGE, "CSIStorageCapacity"),
            ]
            .map(|(version, kind)| requests(version, kind, namespace))
        });
        let global = [
            ("v1", "Node"),
            ("v1", "PersistentVolume"),
            ("resource.k8s.io/v1", "ResourceSlice"),
            (STORAGE, "StorageClass"),
            (STORAGE, "CSINode"),
        ];
        for old in namespaced.chain(global.map(|(version, kind)| requests(version, kind, ""))) {
            self.client.request_text(old.delete_collection(&at_once(), &Default::default())?).await?;
        }
        let mut stored = self.fixtures.clone();
        for stage in [&world.nodes, &world.storage.supply, &world.storage.claims, &world.bound_pods] {
            stored.extend(try_join_all(stage.iter().map(|object| self.install(object))).await?);
        }
        Ok(stored)
    }

    async fn install(&self, object: &Value) -> Result<Value> {
        let created = self.create(object).await?;
        match text(&object["kind"]) {
            // Admission taints a new node as not ready.
            "Node" => {
                let patch = Patch::Merge(json!({ "spec": object["spec"] }));
                Ok(self.client.request(requests_for(object).patch(name(object), &Default::default(), &patch)?).await?)
            }
            // A claim on a volume that the controller has not seen would be marked as lost.
            "PersistentVolume" => self.wait_for(object, |volume| volume["status"]["phase"] == "Available").await,
            "Pod" if object["metadata"]["annotations"][STOP_TIME].is_string() => {
                Ok(self.client.request(requests_for(object).delete(name(object), &Default::default())?).await?)
            }
            _ => Ok(created),
        }
    }

    /// What the scheduler may have changed in placing a pod.
    pub async fn claims_and_volumes(&self, prefix: &str) -> Result<Vec<Value>> {
        let mut objects = Vec::new();
        for (version, kind) in
            [("v1", "PersistentVolumeClaim"), ("v1", "PersistentVolume"), ("resource.k8s.io/v1", "ResourceClaim")]
        {
            let list: Value = self.client.request(requests(version, kind, "").list(&ListParams::default())?).await?;
            for item in items(&list["items"]).iter().filter(|item| name(item).starts_with(&format!("{prefix}-"))) {
                let mut object = item.clone();
                (object["apiVersion"], object["kind"]) = (json!(version), json!(kind));
                objects.push(object);
            }
        }
        Ok(objects)
    }

    pub async fn watch(&self) -> Result<Events> {
        let mut watches = Vec::new();
        for kind in ["Pod", "PersistentVolumeClaim"] {
            let of_kind = requests("v1", kind, "");
            let list: Value = self.client.request(of_kind.list(&ListParams::default().limit(1))?).await?;
            let request = of_kind.watch(&WatchParams::default(), text(&list["metadata"]["resourceVersion"]))?;
            watches.push(self.client.request_events::<Value>(request).await?.boxed_local());
        }
        Ok(Events(stream::select_all(watches).boxed_local()))
    }
}

pub struct Events(LocalBoxStream<'static, kube::Result<WatchEvent<Value>>>);

impl Events {
    /// The scheduler's words if it refuses the pod.
    pub async fn refusal_of(&mut self, pod: &Value) -> Result<Option<String>> {
        let is_own_claim = |claim: &Value| {
            items(&pod["spec"]["volumes"])
                .iter()
                .any(|volume| volume["persistentVolumeClaim"]["claimName"] == name(claim))
        };
        loop {
            let event = timeout(TIMEOUT, self.0.try_next()).await.with_context(|| format!("no verdict on {pod}"))??;
            let object = match event {
                Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => object,
                Some(WatchEvent::Deleted(_) | WatchEvent::Bookmark(_)) => continue,
                ended => bail!("the watch ended: {ended:?}"),
            };
            if object["metadata"]["uid"] == pod["metadata"]["uid"] {
                if object["spec"]["nodeName"].is_string() {
                    return Ok(None);
                }
                let conditions = items(&object["status"]["conditions"]);
                if let Some(refusal) = conditions.iter().find(|condition| condition["reason"] == "Unschedulable") {
                    return Ok(Some(text(&refusal["message"]).into()));
                }
            // The lab provisions no volume, so the pod keeps its room on the chosen node without ever being bound.
            } else if is_own_claim(&object)
                && object["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string()
            {
                return Ok(None);
            }
        }
    }
}
