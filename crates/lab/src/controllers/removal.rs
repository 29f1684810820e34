//! A deleted Machine's way out: hooks, cordon, drain, and the end of its node.

use std::time::Duration;

use bellows_platform::manifest::{annotation, name};
use serde_json::{Value, json};

use super::api_kind::{Hook, MachineApiKind};
use super::conditions::readiness;
use super::engine::{Kind, Step, controller_of, is_deleting};

/// How often an eviction that a disruption budget refused is tried again. The drain never gives up.
const EVICTION_INTERVAL: Duration = Duration::from_secs(2);

/// Takes the next step, and returns true once nothing is left but the finalizer.
pub fn advance(step: &mut Step, api: &dyn MachineApiKind, machine: &mut Value) -> bool {
    if machine["status"]["phase"] != "Deleting" {
        machine["status"]["phase"] = json!("Deleting");
        return false;
    }
    let node = step.world.node_of(machine);
    step.memory.drained = step.memory.drained || drain(step, api, machine, node);
    if !step.memory.drained {
        return false;
    }
    api.record_drained(machine);
    if api.has_hook(machine, Hook::PreTerminate) {
        return false;
    }
    if let Some(node) = node.filter(|node| !is_deleting(node)) {
        step.delete(Kind::Node, node);
        return false;
    }
    true
}

fn drain(step: &mut Step, api: &dyn MachineApiKind, machine: &Value, node: Option<&Value>) -> bool {
    if api.skips_drain(machine) || machine["status"]["nodeRef"].is_null() {
        step.note("DrainSkipped", "Node drain skipped");
        return true;
    }
    if api.has_hook(machine, Hook::PreDrain) {
        step.note("DrainBlocked", "Drain blocked by pre-drain hook");
        return false;
    }
    let Some(node) = node else { return true };
    if node["spec"]["unschedulable"] != true {
        let mut cordoned = node.clone();
        cordoned["spec"]["unschedulable"] = json!(true);
        step.update(Kind::Node, node, &cordoned);
        step.note("DrainProceeds", "Node drain proceeds");
        return false;
    }
    // No kubelet will confirm that a pod on an unreachable node has stopped.
    let is_unreachable = readiness(node) == "Unknown";
    let pods = step.world.related(Kind::Pod, name(node)).filter(|pod| is_drained_from_nodes(pod));
    let (leaving, staying): (Vec<_>, Vec<_>) = pods.partition(|pod| is_deleting(pod));
    if staying.is_empty() && (leaving.is_empty() || is_unreachable) {
        step.note("DrainSucceeded", "Node drain succeeded");
        return true;
    }
    if !staying.is_empty() && step.is_due("evict", EVICTION_INTERVAL) {
        for pod in staying {
            step.evict(pod, is_unreachable.then_some(1));
        }
    }
    false
}

fn is_drained_from_nodes(pod: &Value) -> bool {
    controller_of(pod)["kind"] != "DaemonSet" && annotation(pod, "kubernetes.io/config.mirror").is_none()
}
