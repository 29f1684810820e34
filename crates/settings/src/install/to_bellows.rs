//! `bellows install`. The stock autoscaler runs until our operator has shown that the image works.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use bellows_ingest::settings::resources::beside::{self, DEPLOYMENT};
use bellows_output::Stdout;
use serde_json::{Value, json};

use super::cluster::{Cluster, NAMESPACE, code, collection, deployment, is_deleting, say, title};
use super::manifests::{self, OPERATOR, container};
use super::resources::{Resources, missing, our_reference, stock_reference};
use super::{Install, preflight};

pub async fn run(cluster: &Cluster<'_>, command: &Install, files: &[&str]) -> Result<()> {
    let mut objects = manifests::read(files)?;
    let operator =
        objects.iter_mut().find(|object| object["kind"] == "Deployment").context("no operator to install")?;
    manifests::configure(operator, command, &cluster.get(operator).await?)?;
    let image = container(operator)["image"].clone();
    let resources = Resources::read(cluster).await?;
    let chosen = resources.choose(cluster).await?;
    chosen.map(preflight::check_known_fields).transpose()?;
    if command.manifests {
        objects.extend(chosen.map(|chosen| Resources { stock: Value::Null, ours: Value::Null }.carried_over(chosen)));
        return objects.iter().try_for_each(|object| Ok(write!(Stdout, "---\n{}", serde_saphyr::to_string(object)?)?));
    }
    preflight::check_stock_operator(cluster).await?;
    if !resources.stock.is_null() {
        preflight::check_stock_autoscaler(cluster, &resources.stock).await?;
    }
    for object in changed(cluster, &objects).await.context("nothing was changed")? {
        cluster.save(&object).await?;
    }

    let advice = format!(
        "{}see `oc -n {NAMESPACE} describe pods -l k8s-app={OPERATOR}`, then run `bellows install` again or `bellows uninstall`",
        if resources.stock.is_null() { "" } else { "the stock autoscaler is still in charge; " }
    );
    let is_up = async || {
        cluster.api.each(&collection(beside::API_VERSION, beside::KIND), |_| ()).await?;
        runs(cluster, OPERATOR, &image).await
    };
    cluster.wait("bellows' operator to start", &advice, is_up).await?;
    let Some(chosen) = chosen else {
        return say(
            "The cluster has no ClusterAutoscaler, so no autoscaler runs. Start one with `bellows config create`.",
        );
    };
    copy_settings(cluster, &resources, chosen, &advice).await?;
    if !resources.stock.is_null() {
        cluster.delete_unedited(&resources.stock).await?;
    }
    await_takeover(cluster, &image).await
}

/// The objects that are missing or out of date. The server has checked every one.
async fn changed(cluster: &Cluster<'_>, objects: &[Value]) -> Result<Vec<Value>> {
    let mut changed = Vec::new();
    for wanted in objects {
        let live = cluster.get(wanted).await?;
        ensure!(
            live.is_null() || manifests::is_ours(&live),
            "{} exists and is not from `bellows install`; remove the other install of bellows first",
            title(wanted)
        );
        let next = manifests::over(&live, wanted);
        let stored = cluster.dry_run(&next).await?;
        if live.is_null() || ["spec", "rules", "subjects"].iter().any(|part| stored[part] != live[part]) {
            changed.push(next);
        }
    }
    Ok(changed)
}

/// Returns once the settings are stored whole, and our operator has read them.
async fn copy_settings(cluster: &Cluster<'_>, resources: &Resources, chosen: &Value, advice: &str) -> Result<()> {
    say(format_args!("The settings of {}: {}", title(chosen), chosen.get("spec").unwrap_or(&json!({}))))?;
    for attempts_left in (0..10).rev() {
        // The operator writes the status, so only a change of the spec is a conflict.
        let now = Resources { stock: resources.stock.clone(), ours: cluster.get(&our_reference()).await? };
        ensure!(
            now.ours["spec"] == resources.ours["spec"],
            "somebody changed the BellowsAutoscaler meanwhile; run the command again"
        );
        let next = now.carried_over(chosen);
        let stored = if next == now.ours { Ok(next) } else { cluster.save(&next).await };
        if attempts_left > 0 && stored.as_ref().is_err_and(|error| code(error) == Some(409)) {
            continue;
        }
        let lost = Vec::from_iter(missing(chosen, &stored?).into_keys()).join(", ");
        ensure!(lost.is_empty(), "the BellowsAutoscaler did not keep {lost}; {advice}");
        break;
    }
    let is_read = async || {
        let ours = cluster.get(&our_reference()).await?;
        Ok(!ours.is_null() && ours["status"]["observedGeneration"] == ours["metadata"]["generation"])
    };
    cluster.wait("bellows' operator to read the settings", advice, is_read).await
}

async fn await_takeover(cluster: &Cluster<'_>, image: &Value) -> Result<()> {
    if cluster.options.dry_run {
        return say("Nothing was changed.");
    }
    if cluster.get(&deployment(DEPLOYMENT)).await?["spec"]["replicas"] == 0 {
        return say(format_args!("bellows is installed, and its Deployment {DEPLOYMENT} stays scaled to 0."));
    }
    let leads = async || {
        let stock = cluster.get(&stock_reference()).await?;
        ensure!(
            stock.is_null() || is_deleting(&stock),
            "something created the ClusterAutoscaler again, so the stock autoscaler stays in charge; \
             remove it from the tool that applies it, then run `bellows install` again"
        );
        Ok(runs(cluster, DEPLOYMENT, image).await? && cluster.leads(DEPLOYMENT).await?)
    };
    let advice = format!(
        "`oc get {} -o yaml` and `oc -n {NAMESPACE} logs deployment/{DEPLOYMENT}` say why, and `bellows uninstall` goes back",
        beside::PLURAL
    );
    cluster
        .wait("bellows to take the Lease, which a stopped stock autoscaler keeps for up to 137 s", &advice, leads)
        .await?;
    say(
        "bellows is the cluster's autoscaler. `bellows config` changes its settings, and `bellows uninstall` goes back.",
    )
}

/// Whether a Deployment has rolled out this image.
async fn runs(cluster: &Cluster<'_>, name: &str, image: &Value) -> Result<bool> {
    let live = cluster.get(&deployment(name)).await?;
    let status = &live["status"];
    Ok(container(&live)["image"] == *image
        && status["observedGeneration"] == live["metadata"]["generation"]
        && status["updatedReplicas"] == status["replicas"]
        && status["availableReplicas"].as_i64() > Some(0))
}
