//! The MachineDeployment controller: a MachineSet per template, and a rollout from the old sets to the newest.

use anyhow::Result;
use bellows_platform::manifest::{annotation, entries, items, name, namespace};
use serde_json::{Value, json};

use super::{ClusterApi, is_v1beta1, phase, rollout, with_member_labels};
use crate::controllers::api_kind::MachineApiKind;
use crate::controllers::engine::{Kind, Step, is_deleting, uid};
use crate::controllers::replicas;

const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
const REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";
const TEMPLATE_HASH: &str = "machine-template-hash";
/// A change to one of these replaces the machines. Any other is copied to the newest set.
const ROLLOUT_FIELDS: [&str; 4] = ["bootstrap", "failureDomain", "infrastructureRef", "version"];

pub fn step_deployment(step: &mut Step, deployment: &Value) -> Result<()> {
    if is_deleting(deployment) || ClusterApi.is_paused(deployment) {
        return Ok(());
    }
    let mut next = deployment.clone();
    let selector = &deployment["spec"]["selector"];
    if entries(&selector["matchLabels"]).next().is_none() && items(&selector["matchExpressions"]).is_empty() {
        // Cluster API's webhook does this, and many manifests rely on it.
        next["spec"]["selector"]["matchLabels"] = json!({ DEPLOYMENT_NAME: name(deployment) });
    }
    let labelled = with_member_labels(&next, DEPLOYMENT_NAME);
    next["status"]["selector"] = json!(replicas::selector(&labelled)?.to_string());

    let mut sets: Vec<&Value> = step.world.related(Kind::CapiMachineSet, uid(deployment)).collect();
    sets.retain(|set| !is_deleting(set));
    sets.sort_by_key(|set| revision(set));
    // `spec.paused` holds back a new rollout, but not scaling.
    let is_current = |set: &&Value| deployment["spec"]["paused"] == true || has_template_of(deployment, set);
    let mut old = sets.clone();
    let current = old.iter().rposition(is_current).map(|index| old.remove(index));
    let revision = (old.last().map_or(0, |set| revision(set)) + 1).max(current.map_or(0, revision));
    let sizes = rollout::next_sizes(deployment, current, &old);

    let mut newest = current.cloned().unwrap_or_else(|| new_set(&labelled, &step.name_suffix()));
    inherit(&mut newest, &labelled, revision);
    newest["spec"]["replicas"] = json!(sizes.current);
    match current {
        Some(current) => step.update(Kind::CapiMachineSet, current, &newest),
        None => step.create(Kind::CapiMachineSet, newest),
    }
    for (set, size) in old.into_iter().zip(sizes.old) {
        let mut resized = set.clone();
        resized["spec"]["replicas"] = json!(size);
        step.update(Kind::CapiMachineSet, set, &resized);
    }

    next["metadata"]["annotations"][REVISION] = json!(revision.to_string());
    record_status(&mut next, &sets, current);
    step.update(Kind::MachineDeployment, deployment, &next);
    Ok(())
}

fn revision(set: &Value) -> u64 {
    annotation(set, REVISION).and_then(|revision| revision.parse().ok()).unwrap_or(0)
}

fn has_template_of(deployment: &Value, set: &Value) -> bool {
    let [ours, theirs] = [deployment, set].map(|group| &group["spec"]["template"]["spec"]);
    ROLLOUT_FIELDS.iter().all(|field| ours[field] == theirs[field])
}

fn new_set(deployment: &Value, hash: &str) -> Value {
    let spec = &deployment["spec"];
    let mut set = json!({
        "apiVersion": deployment["apiVersion"],
        "kind": "MachineSet",
        "metadata": {
            "name": format!("{}-{hash}", name(deployment)),
            "namespace": namespace(deployment),
            "ownerReferences": [{
                "apiVersion": deployment["apiVersion"], "kind": "MachineDeployment", "name": name(deployment),
                "uid": uid(deployment), "controller": true, "blockOwnerDeletion": true,
            }],
        },
        "spec": { "clusterName": spec["clusterName"], "selector": spec["selector"], "template": spec["template"] },
    });
    set["spec"]["selector"]["matchLabels"][TEMPLATE_HASH] = json!(hash);
    set
}

/// Annotations are all passed on, as Cluster API does: sizes and faults, but also the autoscaler's limits.
fn inherit(set: &mut Value, deployment: &Value, revision: u64) {
    let spec = &deployment["spec"];
    if has_template_of(deployment, set) {
        set["spec"]["template"] = spec["template"].clone();
        set["spec"]["template"]["metadata"]["labels"][TEMPLATE_HASH] =
            set["spec"]["selector"]["matchLabels"][TEMPLATE_HASH].clone();
        set["metadata"]["labels"] = set["spec"]["template"]["metadata"]["labels"].clone();
    }
    let annotations = entries(&deployment["metadata"]["annotations"]).filter(|(key, _)| !key.starts_with("kubectl."));
    set["metadata"]["annotations"] = annotations.map(|(key, value)| (key, value.clone())).collect();
    set["metadata"]["annotations"][REVISION] = json!(revision.to_string());
    let passed_on = [
        ("deletion", &spec["deletion"]),
        ("deletePolicy", &spec["strategy"]["rollingUpdate"]["deletePolicy"]),
        ("minReadySeconds", &spec["minReadySeconds"]),
    ];
    for (field, value) in passed_on.into_iter().filter(|(_, value)| !value.is_null()) {
        set["spec"][field] = value.clone();
    }
}

fn record_status(deployment: &mut Value, sets: &[&Value], current: Option<&Value>) {
    let count = |set: &Value, field: &str| set["status"][field].as_u64().unwrap_or(0);
    let up_to_date = if is_v1beta1(deployment) { "updatedReplicas" } else { "upToDateReplicas" };
    let (generation, wanted) = (deployment["metadata"]["generation"].clone(), replicas::wanted(deployment));
    let status = &mut deployment["status"];
    for field in ["replicas", "readyReplicas", "availableReplicas"] {
        status[field] = json!(sets.iter().map(|set| count(set, field)).sum::<u64>());
    }
    status[up_to_date] = json!(current.map_or(0, |set| count(set, "replicas")));
    status["observedGeneration"] = generation;
    status["phase"] = json!(phase(status, wanted));
}
