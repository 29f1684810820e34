//! Cluster API's MachineSet controller.

use anyhow::Result;
use bellows_platform::manifest::extend;
use serde_json::{Value, json};

use super::{ClusterApi, with_member_labels};
use crate::controllers::api_kind::MachineApiKind;
use crate::controllers::engine::{Kind, Step, is_deleting};
use crate::controllers::replicas;

pub fn step_set(step: &mut Step, set: &Value) -> Result<()> {
    if is_deleting(set) || ClusterApi.is_paused(set) {
        return Ok(());
    }
    let labelled = with_member_labels(set, "cluster.x-k8s.io/set-name");
    let selector = replicas::selector(&labelled)?;
    let members = replicas::members(step, Kind::CapiMachine, set, &selector);
    let policy = set["spec"]["deletion"]["order"].as_str().or(set["spec"]["deletePolicy"].as_str());
    replicas::converge(step, &ClusterApi, &labelled, &members, policy.unwrap_or_default());

    let mut next = set.clone();
    extend(&mut next["status"], &replicas::status(step, set, &members));
    next["status"]["selector"] = json!(selector.to_string());
    step.update(Kind::CapiMachineSet, set, &next);
    Ok(())
}
