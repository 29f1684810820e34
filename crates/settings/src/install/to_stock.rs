//! `bellows uninstall`. It relies on no pod of ours, since a broken one is a reason to go back.

use anyhow::{Context, Result};
use bellows_client::handover::{Leftovers, is_held_by_bellows};
use bellows_client::status::OWN_STATUS_KEYS;
use bellows_client::{Clock, Listed};
use bellows_core::memory::STATUS_CONFIG_MAP;
use bellows_core::model::keys::{DETACHED_FROM, OWN_DELETION_COST};
use bellows_core::report::printable;
use bellows_ingest::objects::{derive, edit};
use bellows_ingest::settings::resources::beside::{self, DEPLOYMENT, LEASE, STOCK_DEPLOYMENT};
use bellows_ingest::settings::resources::bound_keys;
use serde_json::{Value, json};

use super::cluster::{Cluster, NAMESPACE, code, collection, deployment, is_deleting, lease, reference, say, title};
use super::manifests::{self, OPERATOR};
use super::resources::{Resources, UNSUPPORTED, missing, stock_reference};
use crate::json::{items, put, text};
use crate::session::list;

const AGAIN: &str = "run `bellows uninstall` again";
/// What the operator makes beside the autoscaler's Deployment.
const OWNED: [(&str, &str); 4] = [
    ("v1", "Service"),
    ("monitoring.coreos.com/v1", "ServiceMonitor"),
    ("monitoring.coreos.com/v1", "PrometheusRule"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
];

pub async fn run(cluster: &Cluster<'_>, files: &[&str]) -> Result<()> {
    let mut installed = Vec::new();
    for object in manifests::read(files)? {
        installed.extend(Some(cluster.get(&object).await?).filter(manifests::is_ours));
    }
    if installed.is_empty() {
        return say("bellows is not installed beside the stock operator, so there is nothing to remove.");
    }
    let is_settled = async || Ok(!is_deleting(&cluster.get(&stock_reference()).await?));
    cluster.wait("the deleted ClusterAutoscaler to go", "look at its finalizers", is_settled).await?;
    let resources = Resources::read(cluster).await?;
    let chosen = if resources.ours.is_null() { None } else { resources.choose(cluster).await? };
    if let Some(chosen) = chosen {
        restore_settings(cluster, &resources, chosen).await?;
        cluster.delete_unedited(&resources.ours).await?;
    }
    stop(cluster, DEPLOYMENT).await?;
    undo_removals(cluster).await?;
    restore_pods(cluster).await?;
    hand_over_derived_groups(cluster).await?;
    stop(cluster, OPERATOR).await?;
    remove_what_the_pods_wrote(cluster).await?;
    // The CRD goes last. Until then, another run finds the install and finishes.
    for object in installed.iter().rev().filter(|object| object["kind"] != "Deployment") {
        cluster.delete(object).await?;
    }

    match resources.stock.is_null() && chosen.is_none() {
        _ if cluster.options.dry_run => say("Nothing was changed."),
        true => say("bellows is removed. There were no settings to restore, so no autoscaler runs."),
        false => {
            let advice = format!("bellows is removed; see `oc -n {NAMESPACE} describe deployment {STOCK_DEPLOYMENT}`");
            let leads = async || cluster.leads("cluster-autoscaler").await;
            cluster.wait("the stock autoscaler to take the Lease", &advice, leads).await?;
            say("bellows is removed, and the stock autoscaler is in charge.")
        }
    }
}

async fn restore_settings(cluster: &Cluster<'_>, resources: &Resources, chosen: &Value) -> Result<()> {
    say(format_args!("The settings of {}: {}", title(chosen), chosen.get("spec").unwrap_or(&json!({}))))?;
    let mut restored = resources.restored(chosen);
    let stored = cluster.dry_run(&restored).await.context("nothing was changed")?;
    let unsupported = missing(chosen, &stored);
    if !unsupported.is_empty() {
        let listed = json!(unsupported).to_string();
        eprintln!(
            "warning: this release's ClusterAutoscaler has no field for {listed}; its annotation {UNSUPPORTED} keeps that"
        );
        restored["metadata"]["annotations"][UNSUPPORTED] = listed.into();
    }
    let annotations = |resource: &Value| resource["metadata"]["annotations"].clone();
    if resources.stock.is_null()
        || stored["spec"] != resources.stock["spec"]
        || annotations(&restored) != annotations(&resources.stock)
    {
        cluster.save(&restored).await?;
    }
    Ok(())
}

/// Deletes a Deployment and waits for its pods, which need their roles to hand back their Leases.
async fn stop(cluster: &Cluster<'_>, name: &str) -> Result<()> {
    cluster.delete(&deployment(name)).await?;
    let has_stopped = async || {
        // An operator whose watches are behind may have created it again.
        cluster.delete(&deployment(name)).await?;
        Ok(cluster.pods(name).await?.is_empty())
    };
    let advice = format!("see `oc -n {NAMESPACE} get pods -l k8s-app={name}`, then {AGAIN}");
    cluster.wait(&format!("the pods of {name} to end"), &advice, has_stopped).await
}

async fn undo_removals(cluster: &Cluster<'_>) -> Result<()> {
    let is_free = async || Ok(!is_held_by_bellows(&cluster.get(&lease(LEASE)).await?, Clock::system().now()));
    cluster.wait("the Lease of bellows to run out", AGAIN, is_free).await?;
    let is_clean = async || {
        let leftovers = Leftovers::find(&cluster.api, &cluster.get(&lease(LEASE)).await?).await?;
        for (_, object) in &leftovers.cleaned {
            say(format_args!("{} has the marks of an unfinished removal or of steering", title(object)))?;
            cluster.save(object).await?;
        }
        Ok(!leftovers.is_partial)
    };
    if cluster.options.dry_run {
        return is_clean().await.map(drop);
    }
    cluster.wait("the removals under way to end", AGAIN, is_clean).await
}

/// Removes our deletion costs, and gives detached pods back to their ReplicaSets. A pod that cannot be changed still
/// runs, which is no reason to stop half-way.
async fn restore_pods(cluster: &Cluster<'_>) -> Result<()> {
    let is_clean = async || {
        let (all, mut steered) = (collection("v1", "Pod"), Vec::new());
        let is_ours = |json: &str| json.contains(OWN_DELETION_COST) || json.contains(DETACHED_FROM);
        let keep = |pod: Listed<'_>| steered.extend(is_ours(pod.json).then(|| pod.json.parse::<Value>()));
        cluster.api.each(&all, keep).await.context("cannot list pods")?;
        for pod in steered {
            let mut pod = pod?;
            (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
            if edit::remove_deletion_cost(&mut pod) | edit::reattach(&mut pod)
                && let Err(error) = cluster.save(&pod).await
            {
                match code(&error) {
                    Some(400 | 403 | 404 | 422) => eprintln!("warning: {}", printable(format!("{error:#}"))),
                    _ => return Err(error),
                }
            }
        }
        Ok(true)
    };
    if cluster.options.dry_run {
        return is_clean().await.map(drop);
    }
    cluster.wait("our changes to pods to be undone", AGAIN, is_clean).await
}

/// The stock autoscaler cannot share a maximum, so it may shrink a derived group and never grow it past its size now.
async fn hand_over_derived_groups(cluster: &Cluster<'_>) -> Result<()> {
    let is_done = async || {
        let sets = collection("machine.openshift.io/v1beta1", "MachineSet").within(NAMESPACE);
        for mut set in list(&cluster.api, &sets).await?.into_iter().filter(|set| derive::derivation(set).is_some()) {
            (set["apiVersion"], set["kind"]) = ("machine.openshift.io/v1beta1".into(), "MachineSet".into());
            let ([min, max], replicas) = (bound_keys(&set), set["spec"]["replicas"].as_u64().unwrap_or(0));
            say(format_args!("{} was derived by bellows; delete it once it has no Machines", title(&set)))?;
            let size = replicas.to_string();
            if replicas > 0 && set["metadata"]["annotations"][&max] != size {
                set["metadata"]["annotations"][min] = "0".into();
                set["metadata"]["annotations"][max] = size.into();
                cluster.save(&set).await?;
            }
        }
        Ok(true)
    };
    if cluster.options.dry_run {
        return is_done().await.map(drop);
    }
    cluster.wait("the derived groups to get bounds", AGAIN, is_done).await
}

/// The garbage collector cannot be left to it, since it never collects for an owner whose CRD is gone.
async fn remove_what_the_pods_wrote(cluster: &Cluster<'_>) -> Result<()> {
    for (api_version, kind) in OWNED {
        for object in list(&cluster.api, &collection(api_version, kind).within(NAMESPACE)).await? {
            if items(&object["metadata"]["ownerReferences"]).iter().any(|owner| owner["kind"] == beside::KIND) {
                let name = text(&object["metadata"]["name"]);
                cluster.delete(&reference(api_version, kind, NAMESPACE, name)).await?;
            }
        }
    }
    cluster.delete(&lease(OPERATOR)).await?;
    // The stock autoscaler keeps other keys of its status ConfigMap, where `explain` would take them for current.
    let is_clean = async || {
        let before = cluster.get(&reference("v1", "ConfigMap", NAMESPACE, STATUS_CONFIG_MAP)).await?;
        let mut after = before.clone();
        if OWN_STATUS_KEYS.iter().any(|key| before["data"][key].is_string()) {
            OWN_STATUS_KEYS.iter().for_each(|key| put(&mut after, &["data", key], None));
            put(&mut after, &["binaryData", bellows_ingest::history::KEY], None);
            cluster.save(&after).await?;
        }
        Ok(true)
    };
    cluster.wait("the status ConfigMap", AGAIN, is_clean).await
}
