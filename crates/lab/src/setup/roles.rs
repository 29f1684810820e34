//! The autoscaler's roles in each OpenShift release.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{NAMESPACE, Release};

const NAME: &str = "cluster-autoscaler";
const RBAC: &str = "rbac.authorization.k8s.io";

/// The rules that one release added.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Added {
    since: u32,
    #[serde(default)]
    cluster: Vec<Value>,
    #[serde(default)]
    namespace: Vec<Value>,
}

/// The roles and bindings of the autoscaler's service account, without its rights on Cluster API.
pub fn autoscaler_roles(release: Release) -> Result<Vec<Value>> {
    let mut table: Vec<Added> = serde_saphyr::from_str(include_str!("../../manifests/autoscaler-rights.yaml"))?;
    table.retain(|added| release.includes(added.since));
    let (cluster, namespace): (Vec<_>, Vec<_>) =
        table.into_iter().map(|added| (added.cluster, added.namespace)).unzip();
    let mut objects = Vec::new();
    for (kind, metadata, rules) in [
        ("ClusterRole", json!({ "name": NAME }), cluster.concat()),
        ("Role", json!({ "name": NAME, "namespace": NAMESPACE }), namespace.concat()),
    ] {
        objects.push(json!({ "apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata, "rules": rules }));
        objects.push(json!({
            "apiVersion": format!("{RBAC}/v1"), "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": { "apiGroup": RBAC, "kind": kind, "name": NAME },
            "subjects": [{ "kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE }],
        }));
    }
    Ok(objects)
}
