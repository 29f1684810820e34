//! The playground's steps and their outcomes, with or without the operator.

use std::path::Path;
use std::process::Command;

use bellows_lab::programs;

use super::*;

/// Three masters and two default workers.
pub const FIXED_NODES: usize = 5;

pub fn oc_apply(lab: &Lab, folder: &Path) {
    let mut oc = Command::new(programs::locate(programs::OC, None).unwrap());
    oc.env_clear().env("HOME", lab.dir()).env("KUBECONFIG", lab.admin_kubeconfig());
    let output = oc.args(["apply", "-k"]).arg(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The facts that `expected` names, or `None` while pods or machines are coming or going.
pub async fn outcome(cluster: &TestCluster, expected: &Value, machines_before: &[String]) -> Option<Value> {
    let inflate = get(cluster, "/apis/apps/v1/namespaces/lab-scaling/deployments", "inflate").await;
    let (running, pending) = cluster.pods_at("/api/v1/namespaces/lab-scaling/pods").await;
    let (sizes, machines) = (cluster.sizes().await, names(cluster, MACHINES, "").await);
    let nodes: usize = sizes[2..].iter().sum();
    let is_still = inflate["spec"]["replicas"] == running + pending
        && machines.len() == FIXED_NODES + nodes
        && readiness(cluster, "").await == vec!["True"; machines.len()];
    let mut facts = json!({
        "nodes": nodes,
        "pending": pending,
        "groups": { "worker-1c": sizes[2], "worker-1d": sizes[3], "worker-1f": sizes[4] },
        "added": machines.iter().filter(|machine| !machines_before.contains(machine)).count(),
    });
    facts.as_object_mut()?.retain(|fact, _| expected.get(fact).is_some());
    is_still.then_some(facts)
}
