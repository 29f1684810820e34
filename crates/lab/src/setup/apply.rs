//! Server-side apply of a manifest of any kind.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bellows_platform::manifest::{describe, entries, name, namespace, text};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::core::{GroupVersion, Request};
use kube::discovery::{Scope, pinned_kind};
use kube::{Client, Resource};
use serde_json::Value;

use super::crds::stored_resource;

pub const FIELD_MANAGER: &str = "bellows-lab";

/// Returns the stored object. For a CRD it returns once the new kind is served.
pub async fn apply(client: &Client, manifest: &Value) -> Result<Value> {
    let applied = send(client, manifest).await.with_context(|| format!("cannot apply {}", describe(manifest)))?;
    if let Some(resource) = stored_resource(&applied) {
        wait_until_served(client, &resource).await?;
    }
    Ok(applied)
}

async fn send(client: &Client, manifest: &Value) -> Result<Value> {
    let (api_version, kind) = (text(&manifest["apiVersion"]), text(&manifest["kind"]));
    ensure!(![api_version, kind, name(manifest)].contains(&""), "it needs apiVersion, kind and metadata.name");
    let (resource, capabilities) = pinned_kind(client, &api_version.parse::<GroupVersion>()?.with_kind(kind))
        .await
        .with_context(|| format!("cannot find the kind {kind} in {api_version}"))?;
    let namespace = Some(namespace(manifest)).filter(|name| !name.is_empty()).unwrap_or("default");
    let url = DynamicObject::url_path(&resource, (capabilities.scope == Scope::Namespaced).then_some(namespace));
    let params = PatchParams::apply(FIELD_MANAGER).force();
    let (request, patch) = (Request::new(url), Patch::Apply(manifest));
    let stored = client.request(request.patch(name(manifest), &params, &patch)?).await?;
    // The API server ignores a status sent with the object. A CRD's is its own business.
    let has_status = entries(&manifest["status"]).next().is_some() && kind != "CustomResourceDefinition";
    if has_status && capabilities.subresources.iter().any(|(subresource, _)| subresource.plural == "status") {
        return Ok(client.request(request.patch_subresource("status", name(manifest), &params, &patch)?).await?);
    }
    Ok(stored)
}

async fn wait_until_served(client: &Client, resource: &ApiResource) -> Result<()> {
    let kind = GroupVersionKind::gvk(&resource.group, &resource.version, &resource.kind);
    let served = async {
        while pinned_kind(client, &kind).await.is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    (tokio::time::timeout(Duration::from_secs(60), served).await)
        .with_context(|| format!("the CRD {}.{} was accepted but is not served", resource.plural, resource.group))
}
