//! A Machine's way from creation to a linked node.

use std::time::Duration;

use anyhow::Result;
use bellows_platform::manifest::items;
use bellows_platform::{Behaviour, Failure, Late};
use serde_json::{Value, json};

use super::api_kind::{MachineApiKind, Stage};
use super::conditions::{now, readiness};
use super::engine::{Kind, Step, is_deleting};
use super::{node_health, removal};

pub fn step(step: &mut Step, api: &dyn MachineApiKind, machine: &Value) -> Result<()> {
    if api.is_paused(machine) {
        return Ok(());
    }
    let mut next = machine.clone();
    let finalizers = items(&machine["metadata"]["finalizers"]);
    let is_held = finalizers.iter().any(|finalizer| finalizer == api.finalizer());
    match (is_deleting(machine), is_held) {
        (true, false) => return Ok(()),
        (true, true) if removal::advance(step, api, &mut next) => {
            next = machine.clone();
            next["metadata"]["finalizers"] = finalizers.iter().filter(|f| *f != api.finalizer()).cloned().collect();
            step.update(api.machine_kind(), machine, &next);
            return Ok(());
        }
        (true, true) => {}
        (false, false) => {
            next["metadata"]["finalizers"] = finalizers.iter().cloned().chain([json!(api.finalizer())]).collect();
        }
        (false, true) => advance(step, api, &mut next)?,
    }
    api.record_conditions(&mut next);
    if next["status"] != machine["status"] {
        next["status"]["lastUpdated"] = json!(now());
    }
    step.update(api.machine_kind(), machine, &next);
    Ok(())
}

fn advance(step: &mut Step, api: &dyn MachineApiKind, machine: &mut Value) -> Result<()> {
    let behaviour = step.world.behaviour(machine)?;
    match (api.stage(machine), behaviour.failure) {
        (Stage::Failed, _) => {}
        (Stage::New, _) => machine["status"]["phase"] = json!("Provisioning"),
        (Stage::AwaitingInstance, Some(failure)) if failure.prevents_instance() => {
            step.warn("FailedCreate", &failure.cloud_message(machine).unwrap_or_default());
            api.record_failure(machine, failure);
        }
        (Stage::AwaitingInstance, _) => {
            // A machine whose node cannot be described gets no instance.
            api.registered_node(step.world, machine, step.serial())?;
            api.record_instance(machine, step.serial());
        }
        (_, Some(Failure::InstanceLost)) => api.record_failure(machine, Failure::InstanceLost),
        (stage, failure) => match (step.world.node_of(machine), stage) {
            (Some(node), _) => link(step, api, machine, node, behaviour),
            (None, Stage::AwaitingNode) => {
                let has_booted = step.has_waited("boot", behaviour.boot_time.unwrap_or(step.settings.boot_time));
                if has_booted && failure != Some(Failure::NeverJoins) {
                    register(step, api, machine, behaviour)?;
                }
            }
            // A kubelet registers once, so a node that was deleted by hand stays away.
            (None, _) => {}
        },
    }
    Ok(())
}

fn register(step: &mut Step, api: &dyn MachineApiKind, machine: &Value, behaviour: Behaviour) -> Result<()> {
    let mut node = api.registered_node(step.world, machine, step.serial())?;
    for field in ["kubeletVersion", "kubeProxyVersion"] {
        node["status"]["nodeInfo"][field] = json!(step.settings.kubernetes);
    }
    node_health::mark_not_ready(&mut node);
    if behaviour.gpu_delay.is_some() {
        step.memory.withheld = Some(Late::of(machine)?.withhold(&mut node));
    }
    step.create(Kind::Node, node);
    Ok(())
}

fn link(step: &mut Step, api: &dyn MachineApiKind, machine: &mut Value, node: &Value, behaviour: Behaviour) {
    let mut next = node.clone();
    api.link_node(&mut next, machine);
    if let Some(late) = step.memory.withheld.clone()
        && readiness(node) == "True"
        && step.has_waited("gpus", behaviour.gpu_delay.unwrap_or(Duration::ZERO))
    {
        late.add_to(&mut next);
    }
    // The node is written first: it may turn Ready once the Machine names it, and must have its taints by then.
    step.update(Kind::Node, node, &next);
    api.record_node(machine, node);
}
