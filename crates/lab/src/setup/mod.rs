//! What an empty lab holds: CRDs, the autoscaler's account and rights, and the platform's DaemonSets.

mod apply;
mod crds;
mod files;
mod roles;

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
pub use roles::autoscaler_roles;

use crate::{NAMESPACE, Options, Release};

pub const ACCOUNTS: [&str; 2] = ["cluster-autoscaler", "cluster-autoscaler-operator"];
const TOKEN_SECONDS: u32 = 365 * 24 * 3600;

pub struct Setup {
    crds: Vec<Value>,
    objects: Vec<Value>,
}

impl Setup {
    /// Reads every file up front, so that a bad one is reported before anything starts.
    pub fn read(options: &Options) -> Result<Self> {
        let crds = crds::choose(options)?;
        let release = options.release.unwrap_or(Release::MAIN);
        let mut objects = match &options.rbac {
            Some(file) => read_manifests(file)?,
            None => autoscaler_roles(release)?,
        };
        if options.rbac.is_none() && release.includes(23) && crds.iter().any(crds::is_cluster_api) {
            objects.extend(files::parse(include_str!("../../manifests/autoscaler-cluster-api-rbac.yaml"))?);
        }
        if options.operator.is_some() && options.rbac.is_none() {
            objects.extend(files::parse(include_str!("../../manifests/operator-rbac.yaml"))?);
        }
        if options.operator.is_some() {
            let mut cluster = files::parse(include_str!("../../manifests/operator-cluster.yaml"))?;
            for infrastructure in cluster.iter_mut().filter(|object| object["kind"] == "Infrastructure") {
                infrastructure["status"]["platformStatus"]["type"] = json!(options.platform.0.name());
            }
            let is_served = |object: &Value| crds.iter().any(|crd| crd["spec"]["names"]["kind"] == object["kind"]);
            objects.extend(cluster.into_iter().filter(is_served));
        }
        if options.daemon_sets {
            objects.extend(bellows_platform::daemon_sets(options.platform.0));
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
        let accounts = ACCOUNTS.map(|name| {
            json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": name, "namespace": NAMESPACE } })
        });
        for stage in [&self.crds, &namespaces, &accounts.into(), &self.objects] {
            try_join_all(stage.iter().map(|manifest| apply(client, manifest))).await?;
        }
        Ok(())
    }
}

/// A real token of a service account.
pub async fn token(client: &Client, account: &str) -> Result<String> {
    let request = json!({
        "apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": { "expirationSeconds": TOKEN_SECONDS },
    });
    let reply: Value = Api::<ServiceAccount>::namespaced(client.clone(), NAMESPACE)
        .create_subresource("token", account, &PostParams::default(), &request)
        .await
        .with_context(|| format!("cannot get a token for the service account {account}"))?;
    Ok(text(&reply["status"]["token"]).to_owned())
}
