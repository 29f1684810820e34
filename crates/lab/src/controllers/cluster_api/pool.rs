//! The MachinePool controller, for a provider that gives each instance a Machine.

use anyhow::Result;
use bellows_platform::manifest::{extend, name};
use serde_json::{Value, json};

use super::{ClusterApi, phase, with_member_labels};
use crate::controllers::api_kind::MachineApiKind;
use crate::controllers::engine::{Kind, Step, is_deleting, uid};
use crate::controllers::replicas;

pub fn step_pool(step: &mut Step, pool: &Value) -> Result<()> {
    if is_deleting(pool) || ClusterApi.is_paused(pool) {
        return Ok(());
    }
    let machines: Vec<&Value> = step.world.related(Kind::CapiMachine, uid(pool)).collect();
    let members: Vec<&Value> = machines.iter().copied().filter(|machine| !is_deleting(machine)).collect();
    replicas::converge(step, &ClusterApi, &with_member_labels(pool, "cluster.x-k8s.io/pool-name"), &members, "");

    // An instance is listed until it is gone, so also while its node drains.
    let mut next = pool.clone();
    next["spec"]["providerIDList"] = machines.iter().filter_map(|m| m["spec"]["providerID"].as_str()).collect();
    let nodes = machines.iter().filter_map(|machine| step.world.node_of(machine));
    next["status"]["nodeRefs"] =
        nodes.map(|node| json!({ "kind": "Node", "name": name(node), "uid": uid(node) })).collect();
    extend(&mut next["status"], &replicas::status(step, pool, &members));
    next["status"]["phase"] = json!(phase(&next["status"], replicas::wanted(pool)));
    step.update(Kind::MachinePool, pool, &next);
    Ok(())
}
