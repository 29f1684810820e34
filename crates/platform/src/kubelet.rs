//! The Node that a kubelet reports for given hardware, whichever API made the machine.

use serde_json::{Value, json};

use crate::cloud::{address, uuid};
use crate::units::{GIB, MIB, format_bytes, format_milli};
use crate::{Behaviour, keys};

const RESERVED_MILLI_CPU: u64 = 500;
const RESERVED_MEMORY: u64 = GIB;
const RESERVED_MEMORY_ON_WINDOWS: u64 = 2 * GIB;
const KUBELET_VERSION: &str = "v1.34.3";
const EVICTION_THRESHOLD: u64 = 100 * MIB;

/// What the kubelet finds on its machine.
pub(crate) struct Hardware {
    pub milli_cpu: u64,
    pub memory: u64,
    pub disk: u64,
    pub max_pods: u64,
    pub gpus: u64,
    pub arch: String,
    pub windows: bool,
}

/// Firmware and the kernel keep about 4% of the memory that is sold: 16 GiB shows as 16092956Ki.
pub(crate) fn visible_memory(nominal: u64) -> u64 {
    nominal / MIB * 16_092_956 / (16 * 1024) * 1024
}

/// A Ready node with the kubelet's own labels, and `behaviour`'s overrides applied to the hardware.
pub(crate) fn ready_node(name: &str, id: &str, serial: u64, hardware: &Hardware, behaviour: &Behaviour) -> Value {
    let memory = behaviour.memory_capacity.unwrap_or(hardware.memory);
    let mut capacity = json!({
        "cpu": format_milli(hardware.milli_cpu),
        "memory": format_bytes(memory),
        "ephemeral-storage": format_bytes(hardware.disk),
        "pods": behaviour.max_pods.map_or(hardware.max_pods, u64::from).to_string(),
        "hugepages-1Gi": "0",
        "hugepages-2Mi": "0",
    });
    if hardware.gpus > 0 {
        capacity[keys::GPU_RESOURCE] = json!(hardware.gpus.to_string());
    }
    let free_cpu = hardware.milli_cpu.saturating_sub(behaviour.reserved_cpu.unwrap_or(RESERVED_MILLI_CPU));
    let (os, reserved, image, kernel, runtime) = match hardware.windows {
        true => ("windows", RESERVED_MEMORY_ON_WINDOWS, "Windows Server 2022", "10.0.20348", "containerd://1.7.0"),
        false => ("linux", RESERVED_MEMORY, "Red Hat Enterprise Linux CoreOS 9", "5.14.0", "cri-o://1.34.0"),
    };
    let free_memory = memory.saturating_sub(behaviour.reserved_memory.unwrap_or(reserved));
    let mut allocatable = capacity.clone();
    allocatable["cpu"] = json!(format_milli(free_cpu));
    allocatable["memory"] = json!(format_bytes(free_memory.saturating_sub(EVICTION_THRESHOLD)));
    allocatable["ephemeral-storage"] = json!(format_bytes((hardware.disk / 10 * 9).saturating_sub(GIB)));
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": os,
                "kubernetes.io/arch": hardware.arch,
                "beta.kubernetes.io/os": os,
                "beta.kubernetes.io/arch": hardware.arch,
            },
        },
        "spec": { "providerID": id },
        "status": {
            "capacity": capacity,
            "allocatable": allocatable,
            "addresses": [{ "type": "InternalIP", "address": address(serial) }, { "type": "Hostname", "address": name }],
            "nodeInfo": {
                "machineID": format!("{serial:032x}"), "systemUUID": uuid(serial), "bootID": uuid(serial),
                "architecture": hardware.arch, "operatingSystem": os, "osImage": image, "kernelVersion": kernel,
                "containerRuntimeVersion": runtime, "kubeletVersion": KUBELET_VERSION,
                "kubeProxyVersion": KUBELET_VERSION,
            },
            "conditions": [{
                "type": "Ready", "status": "True", "reason": "KubeletReady",
                "message": "kubelet is posting ready status",
            }],
        },
    })
}
