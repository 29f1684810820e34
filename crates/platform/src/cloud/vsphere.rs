//! vSphere. A failed clone leaves its Machine `Provisioning` for ever, under a condition whose reason says success.

use serde_json::{Value, json};

use super::{Cloud, ProviderSpec, Refusal, Size, Trace, field, number, refusal, uuid};
use crate::Failure;

pub(super) struct VSphere;

impl Cloud for VSphere {
    fn name(&self) -> &'static str {
        "VSphere"
    }

    fn kind(&self) -> &'static str {
        "VSphereMachineProviderSpec"
    }

    fn read(&self, spec: &Value) -> ProviderSpec {
        let (cores, memory_mib) = (number(spec, "/numCPUs"), number(spec, "/memoryMiB"));
        // Zones are tags on compute clusters or host groups, which only the nodes' labels show.
        let parts = ["server", "datacenter", "resourcePool", "vmGroup"];
        let location = parts.map(|part| field(&spec["workspace"], &format!("/{part}")).unwrap_or_default());
        ProviderSpec {
            location: spec["workspace"].is_object().then(|| location.join(" ")),
            disk_gib: number(spec, "/diskGiB"),
            cores,
            memory_mib,
            hardware: cores.zip(memory_mib).map(|(cores, memory)| format!("{cores} CPUs, {memory} MiB")),
            ..ProviderSpec::default()
        }
    }

    fn size(&self, spec: &ProviderSpec) -> Option<Size> {
        Some(Size { cores: spec.cores?, memory_mib: spec.memory_mib?, gpus: 0, arch: "amd64".to_owned() })
    }

    fn write(&self, cores: u64, zone: u8) -> Option<Value> {
        let pool = format!("/lab/host/cluster-{}/Resources", char::from(b'a' + zone));
        Some(json!({
            "apiVersion": "machine.openshift.io/v1beta1", "kind": self.kind(), "numCPUs": cores,
            "memoryMiB": cores * 4096, "workspace": { "datacenter": "lab", "resourcePool": pool },
        }))
    }

    fn optional_fields(&self) -> &'static [&'static str] {
        &["dataDisks"]
    }

    fn tag_fields(&self) -> &'static [&'static str] {
        &["tagIDs"]
    }

    fn csi_daemon_set(&self) -> &'static str {
        "vmware-vsphere-csi-driver-node"
    }

    fn node_labels(&self, spec: &ProviderSpec) -> Vec<(&'static str, String)> {
        let Some(size) = self.size(spec) else { return Vec::new() };
        let instance_type = format!("vsphere-vm.cpu-{}.mem-{}gb.os-unknown", size.cores, size.memory_mib / 1024);
        ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"]
            .map(|key| (key, instance_type.clone()))
            .into()
    }

    fn provider_id(&self, _: &ProviderSpec, _: &str, serial: u64) -> String {
        format!("vsphere://{}", uuid(serial))
    }

    fn refusal_reason(&self) -> &'static str {
        "MachineCreationSucceeded"
    }

    fn running_state(&self) -> (&'static str, &'static str) {
        ("instanceState", "poweredOn")
    }

    fn refusal(&self, message: &str) -> Option<Refusal> {
        let awaits_address = message.contains("no IPAddress is bound to claim");
        (!awaits_address)
            .then(|| refusal(message, &["too many requests"], &["503 service unavailable", "notauthenticated"]))
    }

    fn trace(&self, failure: Failure, _: &ProviderSpec) -> Trace {
        Trace::Retried(match failure {
            Failure::Quota => "The amount of resources available in the parent resource pool is insufficient.".into(),
            Failure::Throttled => "POST \"/sdk\": 503 Service Unavailable".into(),
            _ => "Insufficient disk space on datastore 'lab'.".into(),
        })
    }
}
