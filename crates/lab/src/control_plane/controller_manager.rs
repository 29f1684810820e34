//! kube-controller-manager, set up for nodes that send no heartbeats.

use anyhow::Result;

use super::{Process, Programs, QPS};
use crate::folder::{ADMIN_KUBECONFIG, Folder};
use crate::programs::CONTROLLER_MANAGER;

/// Leaves out what needs a network or disks, and what would only add writes. Every version knows these names.
const CONTROLLERS: &str = "--controllers=*,-attachdetach,-csrapproving,-csrcleaner,-csrsigning,-endpoint,\
    -endpointslicemirroring,-persistentvolume-expander,\
    -root-ca-cert-publisher,-serviceaccount-token,-ttl";

pub fn start_controller_manager(programs: &Programs, folder: &Folder) -> Result<Process> {
    let flags = [
        &format!("--kubeconfig={ADMIN_KUBECONFIG}"),
        "--secure-port=0",
        "--leader-elect=false",
        CONTROLLERS,
        &format!("--kube-api-qps={QPS}"),
        &format!("--kube-api-burst={QPS}"),
        // The node lifecycle controller still turns conditions into taints, but never gives up on a silent node.
        "--node-monitor-grace-period=87600h",
        "--node-startup-grace-period=87600h",
        // A node that was seen NotReady keeps that taint until the next check.
        "--node-monitor-period=500ms",
    ];
    Process::spawn(CONTROLLER_MANAGER, &programs.controller_manager, &flags, folder)
}
