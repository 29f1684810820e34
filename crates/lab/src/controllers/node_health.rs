//! A node's Ready condition. One that somebody else wrote is left alone, unless a fault is injected.

use std::time::Duration;

use anyhow::Result;
use bellows_platform::manifest::{name, text};
use bellows_platform::{Behaviour, Failure, keys};
use serde_json::Value;

use super::conditions::{self, readiness};
use super::engine::{Kind, Step, World};

/// Tells the lab's own NotReady from anyone else's.
const NOT_READY: &str = "the simulated kubelet is not ready";
/// A node too small for the platform's pods turns Ready without them after this long.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(30);

pub fn mark_not_ready(node: &mut Value) {
    conditions::set(node, "Ready", "False", "KubeletNotReady", NOT_READY);
}

pub fn step(step: &mut Step, node: &Value) -> Result<()> {
    let machine = step.world.machine_of(node).map(|(_, machine)| machine);
    let inherited = machine.map(|machine| step.world.behaviour(machine)).transpose()?.unwrap_or_default();
    let is_ours_to_lift = readiness(node).is_empty() || text(&conditions::find(node, "Ready")["message"]) == NOT_READY;
    let mut next = node.clone();
    match Behaviour::of(node)?.or(inherited).failure {
        Some(Failure::InstanceLost) => {
            conditions::set(&mut next, "Ready", "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.");
        }
        Some(Failure::NotReady) if readiness(node) != "Unknown" => mark_not_ready(&mut next),
        Some(Failure::NeverReady) => {}
        _ if is_ours_to_lift && machine.is_none_or(|machine| has_booted(step, node, machine)) => {
            conditions::set(&mut next, "Ready", "True", "KubeletReady", "kubelet is posting ready status");
        }
        _ => {}
    }
    step.update(Kind::Node, node, &next);
    Ok(())
}

/// A real node is not Ready before its network pods run, which is what keeps their room from ordinary pods.
fn has_booted(step: &mut Step, node: &Value, machine: &Value) -> bool {
    let is_linked = machine["status"]["nodeRef"].is_object();
    is_linked && (has_platform_pods(step.world, node) || step.has_waited("daemons", DAEMON_TIMEOUT))
}

fn has_platform_pods(world: &World, node: &Value) -> bool {
    let is_platform = |object: &&Value| object["metadata"]["labels"][keys::PLATFORM_DAEMON].is_string();
    node["metadata"]["labels"]["kubernetes.io/os"] == "windows"
        || world.related(Kind::Pod, name(node)).filter(is_platform).count()
            >= world.all(Kind::DaemonSet).filter(is_platform).count()
}
