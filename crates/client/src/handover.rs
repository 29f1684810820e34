//! Undoes the removals that a stopped bellows left unfinished. The stock autoscaler does not know our node annotations,
//! so it would keep our cordons, and a MachineSet would prefer a machine with our delete annotation to the one that the
//! stock autoscaler chose.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use bellows_core::Time;
use bellows_core::model::keys::DELETION_TAINT;
use bellows_ingest::objects::Provider;
use bellows_ingest::objects::edit::{self, items, text};
use bellows_ingest::settings::resources::beside;
use bellows_ingest::units::parse_time;
use serde_json::Value;

use crate::api::{Api, Collection, Endpoint, Listed};

/// Whether a pod of the install beside the stock operator holds this Lease, so that its writes may still land.
pub fn is_held_by_bellows(lease: &Value, now: Time) -> bool {
    let spec = &lease["spec"];
    let length = Duration::from_secs(spec["leaseDurationSeconds"].as_u64().unwrap_or(0));
    text(&spec["holderIdentity"]).starts_with(beside::DEPLOYMENT)
        && parse_time(text(&spec["renewTime"])).is_ok_and(|renewed| now.since(renewed) < length)
}

/// What is left of our removals and of steering's taints. A terminating machine takes its node and annotations with it, and is not here.
#[derive(Default)]
pub struct Leftovers {
    /// Machines and nodes without our taints, cordons and annotations, each with the path to put it at. The versions
    /// make the writes conditional.
    pub cleaned: Vec<(String, Value)>,
    /// Some have to stay as they are for now, so the caller must try again.
    pub is_partial: bool,
}

impl Leftovers {
    /// Only reads. `lease` is the autoscalers' Lease, which bellows must no longer hold.
    pub async fn find(api: &Api, lease: &Value) -> Result<Self> {
        let (mut found, mut terminating_nodes) = (Leftovers::default(), BTreeSet::new());
        let machine_api = Collection::new("machine.openshift.io/v1beta1", "Machine", "machines");
        for machines in [
            machine_api.within(Provider::MACHINE_API_NAMESPACE),
            Collection::discovered("cluster.x-k8s.io", "Machine").within(Provider::CLUSTER_API_NAMESPACE),
        ] {
            found.add_machines(api, &machines, &mut terminating_nodes).await?;
        }
        let mut annotated = Vec::new();
        each(api, &Collection::new("v1", "Node", "nodes"), |mut node| {
            let was_steered = edit::steering_taint(&mut node, None);
            let is_annotated = node["metadata"]["annotations"][edit::REMOVAL_NOTE].is_string();
            if (is_annotated || was_steered) && !terminating_nodes.contains(name(&node)) {
                annotated.push(node);
            }
        })
        .await?;
        for mut node in annotated {
            let is_annotated = node["metadata"]["annotations"][edit::REMOVAL_NOTE].is_string();
            if is_annotated && is_tainted_by_new_leader(&node, lease) {
                found.is_partial = true;
            } else if !is_annotated || edit::release(&mut node, false) {
                found.cleaned.push((Endpoint::core("nodes").object("", name(&node)), node));
            }
        }
        Ok(found)
    }

    async fn add_machines(
        &mut self,
        api: &Api,
        all: &Collection,
        terminating_nodes: &mut BTreeSet<String>,
    ) -> Result<()> {
        let node_of = |machine: &Value| text(&machine["status"]["nodeRef"]["name"]).to_owned();
        let (mut sizes, mut unmarked) = (BTreeMap::<_, i64>::new(), Vec::new());
        each(api, all, |mut machine| {
            if machine["metadata"]["deletionTimestamp"].is_string() {
                terminating_nodes.insert(node_of(&machine));
                return;
            }
            *sizes.entry(owner_path(&machine, "MachineSet")).or_default() += 1;
            unmarked.extend(edit::unmark(&mut machine).then_some(machine));
        })
        .await?;
        for machine in unmarked {
            let set = owner_path(&machine, "MachineSet");
            // Without the delete annotation, a set that was already scaled down would delete some other machine.
            if is_shrinking(api, set.as_deref(), sizes[&set]).await? {
                self.is_partial = true;
                terminating_nodes.insert(node_of(&machine));
            } else {
                let path = api.endpoint(all).await?.object(text(&machine["metadata"]["namespace"]), name(&machine));
                self.cleaned.push((path, machine));
            }
        }
        Ok(())
    }
}

/// Whether a MachineSet with so many machines, or the MachineDeployment above it, has yet to delete one.
async fn is_shrinking(api: &Api, set: Option<&str>, machines: i64) -> Result<bool> {
    let read = async |path: Option<&str>| match path {
        Some(path) => {
            api.find(path).await.map(Option::unwrap_or_default).with_context(|| format!("cannot read {path}"))
        }
        None => Ok(Value::Null),
    };
    let set = read(set).await?;
    let deployment = read(owner_path(&set, "MachineDeployment").as_deref()).await?;
    Ok([set, deployment].iter().any(|group| group["spec"]["replicas"].as_i64().is_some_and(|wanted| wanted < machines)))
}

/// The taint's value is its time, so one from after the handover belongs to a removal of the next autoscaler.
fn is_tainted_by_new_leader(node: &Value, lease: &Value) -> bool {
    let holder = text(&lease["spec"]["holderIdentity"]);
    let since = parse_time(text(&lease["spec"]["acquireTime"])).ok();
    let since = since.filter(|_| !holder.is_empty() && !holder.starts_with(beside::DEPLOYMENT));
    let taint = items(&node["spec"]["taints"]).iter().find(|taint| taint["key"] == DELETION_TAINT);
    let tainted = taint.and_then(|taint| text(&taint["value"]).parse().ok());
    since.zip(tainted).is_some_and(|(since, tainted)| since.unix_seconds() < tainted)
}

fn owner_path(object: &Value, kind: &str) -> Option<String> {
    let metadata = &object["metadata"];
    let owner = items(&metadata["ownerReferences"]).iter().find(|owner| owner["kind"] == kind)?;
    let endpoint = Endpoint { api_version: text(&object["apiVersion"]).into(), plural: kind.to_lowercase() + "s" };
    Some(endpoint.object(text(&metadata["namespace"]), text(&owner["name"])))
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// One object at a time, since a large cluster's nodes do not fit an operator's memory. A missing kind has none.
async fn each(api: &Api, collection: &Collection, mut visit: impl FnMut(Value)) -> Result<()> {
    let read = |Listed { api_version, kind, json }: Listed| {
        if let Ok(mut object @ Value::Object(_)) = serde_json::from_str(json) {
            (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
            visit(object);
        }
    };
    match api.each(collection, read).await {
        Err(error) if error.code() != Some(404) => Err(error).with_context(|| format!("cannot list {collection}")),
        _ => Ok(()),
    }
}
