//! The MachineSet controller, and the provider's from-zero annotations.

use anyhow::Result;
use bellows_platform::annotate_machine_set;
use bellows_platform::manifest::{entries, extend, text};
use serde_json::{Value, json};

use super::MachineApi;
use crate::controllers::api_kind::MachineApiKind;
use crate::controllers::engine::{Kind, Step, is_deleting};
use crate::controllers::replicas;

pub fn step_set(step: &mut Step, set: &Value) -> Result<()> {
    if is_deleting(set) || MachineApi.is_paused(set) {
        return Ok(());
    }
    let selector = replicas::selector(set)?;
    let mut next = set.clone();
    if let Err(error) = annotate_machine_set(&mut next) {
        step.warn("FailedUpdate", &error.to_string());
    }
    let members = replicas::members(step, Kind::Machine, set, &selector);
    replicas::converge(step, &MachineApi, &next, &members, text(&set["spec"]["deletePolicy"]));

    let template_labels = &set["spec"]["template"]["metadata"]["labels"];
    let is_fully_labelled = |m: &&&Value| entries(template_labels).all(|(k, v)| m["metadata"]["labels"][k] == *v);
    extend(&mut next["status"], &replicas::status(step, set, &members));
    next["status"]["fullyLabeledReplicas"] = json!(members.iter().filter(is_fully_labelled).count());
    next["status"]["labelSelector"] = json!(selector.to_string());
    step.update(Kind::MachineSet, set, &next);
    Ok(())
}
