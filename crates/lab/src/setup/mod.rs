//! What an empty lab holds: CRDs, the autoscaler's account and rights, and the platform's DaemonSets.

mod apply;
mod crds;
mod files;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use bellows_platform::manifest::{namespace, text};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::{ApiResource, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};

pub use apply::{FIELD_MANAGER, apply};
pub use files::read_manifests;

use crate::{NAMESPACE, Options};

const ACCOUNT: &str = "cluster-autoscaler";
const TOKEN_SECONDS: u32 = 365 * 24 * 3600;

pub struct Setup {
    crds: Vec<Value>,
    objects: Vec<Value>,
}

impl Setup {
    /// Reads every file up front, so that a bad one is reported before anything starts.
    pub fn read(options: &Options) -> Result<Self> {
        let crds = crds::choose(options)?;
        let mut objects = match &options.rbac {
            Some(file) => read_manifests(file)?,
            None => files::parse(include_str!("../../manifests/autoscaler-rbac.yaml"))?,
        };
        if options.rbac.is_none() && crds.iter().any(crds::is_cluster_api) {
            objects.extend(files::parse(include_str!("../../manifests/autoscaler-cluster-api-rbac.yaml"))?);
        }
        if options.daemon_sets {
            objects.extend(bellows_platform::daemon_sets());
        }
        Ok(Self { crds, objects })
    }

    /// The custom resources that the API server will serve.
    pub fn served(&self) -> Vec<ApiResource> {
        self.crds.iter().filter_map(crds::stored_resource).collect()
    }

    pub async fn install(&self, client: &Client) -> Result<()> {
        let named = self.objects.iter().map(namespace).filter(|name| !name.is_empty());
        let namespaces: BTreeSet<&str> = named.chain([NAMESPACE]).collect();
        let namespaces: Vec<Value> = (namespaces.into_iter())
            .map(|name| json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } }))
            .collect();
        let account = json!({
            "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": ACCOUNT, "namespace": NAMESPACE },
        });
        for stage in [&self.crds, &namespaces, &vec![account], &self.objects] {
            try_join_all(stage.iter().map(|manifest| apply(client, manifest))).await?;
        }
        Ok(())
    }
}

/// A real token of the autoscaler's service account.
pub async fn autoscaler_token(client: &Client) -> Result<String> {
    let request = json!({
        "apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": { "expirationSeconds": TOKEN_SECONDS },
    });
    let reply: Value = Api::<ServiceAccount>::namespaced(client.clone(), NAMESPACE)
        .create_subresource("token", ACCOUNT, &PostParams::default(), &request)
        .await
        .context("cannot get a token for the autoscaler's service account")?;
    Ok(text(&reply["status"]["token"]).to_owned())
}
