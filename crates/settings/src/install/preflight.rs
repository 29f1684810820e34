//! What has to hold before the stock autoscaler is stopped. Nothing here writes.

use anyhow::{Context, Result, ensure};
use bellows_ingest::settings::resources::beside::{STOCK_DEPLOYMENT, check_shared_lease};
use bellows_ingest::settings::resources::{ClusterAutoscaler, Release};
use serde_json::{Value, json};

use super::cluster::{Cluster, NAMESPACE, deployment, reference};
use super::manifests::container;
use super::resources::missing;
use crate::json::{items, text};
use crate::managed::is_managed;

const STOCK_OPERATOR: &str = "cluster-autoscaler-operator";
/// The starts of labels and annotations by which a tool claims an object.
const GITOPS_KEYS: [&str; 6] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "apps.open-cluster-management.io/",
    "argocd.argoproj.io/",
    "hive.openshift.io/managed",
    "kustomize.toolkit.fluxcd.io/",
];

/// The stock operator has to keep the MachineSets' bounds, and to bring its autoscaler back.
pub async fn check_stock_operator(cluster: &Cluster<'_>) -> Result<()> {
    ensure!(!is_managed(&cluster.api).await?, "this is a managed cluster, whose autoscaler cannot be replaced");
    let operator = cluster.get(&deployment(STOCK_OPERATOR)).await?;
    ensure!(
        !operator.is_null(),
        "the cluster has no Deployment {NAMESPACE}/{STOCK_OPERATOR}; without OpenShift's operator, use the Helm chart"
    );
    ensure!(
        operator["status"]["availableReplicas"].as_i64() > Some(0),
        "the Deployment {NAMESPACE}/{STOCK_OPERATOR} has no available pod; it keeps the MachineSets' bounds, so start it first"
    );
    let version = cluster.get(&reference("config.openshift.io/v1", "ClusterVersion", "", "version")).await?;
    let number = text(&version["status"]["desired"]["version"]);
    ensure!(
        Release::of(number).is_none_or(|release| release >= Release::v4(14)),
        "this is OpenShift {number}, and bellows needs 4.14 or later"
    );
    let is_override = |entry: &Value| entry["name"] == STOCK_OPERATOR && entry["unmanaged"] == true;
    ensure!(
        !items(&version["spec"]["overrides"]).iter().any(is_override),
        "spec.overrides of the ClusterVersion names {STOCK_OPERATOR}, so it may not be the stock one; remove that entry first"
    );
    if items(&version["status"]["conditions"]).iter().any(|c| c["type"] == "Progressing" && c["status"] == "True") {
        eprintln!("warning: the cluster is being upgraded, and gets no new node during the handover");
    }
    Ok(())
}

pub async fn check_stock_autoscaler(cluster: &Cluster<'_>, resource: &Value) -> Result<()> {
    let running = cluster.get(&deployment(STOCK_DEPLOYMENT)).await?;
    ensure!(
        running["spec"]["replicas"] != 0,
        "the Deployment {NAMESPACE}/{STOCK_DEPLOYMENT} is scaled to 0, and bellows would resume autoscaling; scale it to 1 first"
    );
    // Only the flags that decide the Lease are checked, since bellows may not know the others.
    let decides_lease =
        |argument: &&str| argument.starts_with("--leader-elect") || argument.starts_with("--namespace=");
    let arguments = items(&container(&running)["args"]).iter().map(text).filter(decides_lease);
    check_shared_lease(&arguments.map(String::from).collect::<Vec<_>>())
        .with_context(|| format!("the Deployment {NAMESPACE}/{STOCK_DEPLOYMENT}"))?;

    let metadata = &resource["metadata"];
    let mut keys =
        ["labels", "annotations"].into_iter().filter_map(|part| metadata[part].as_object()).flat_map(|map| map.keys());
    let claim = keys.find(|key| GITOPS_KEYS.iter().any(|start| key.starts_with(start))).map(String::as_str);
    if let Some(claim) = claim.or(items(&metadata["ownerReferences"]).first().map(|_| "an owner")) {
        eprintln!(
            "warning: the ClusterAutoscaler has {claim}. If a tool creates it again, the stock autoscaler takes over; \
             `bellows install --manifests` prints what to give that tool instead"
        );
    }
    Ok(())
}

/// A later release may have settings that this build would neither store nor follow.
pub fn check_known_fields(resource: &Value) -> Result<()> {
    let understood = json!({ "spec": ClusterAutoscaler::from_value(resource)?.spec });
    let unknown = Vec::from_iter(missing(resource, &understood).into_keys()).join(", ");
    ensure!(
        unknown.is_empty(),
        "the ClusterAutoscaler sets {unknown}, which this bellows does not know; remove it, or use a later bellows"
    );
    Ok(())
}
