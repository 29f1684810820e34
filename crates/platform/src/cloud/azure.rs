//! Azure. The provider does not wait for the allocation, so a stock-out shows only as a VM that failed or is missing.

use serde_json::{Value, json};

use super::{Cloud, INSTANCE_MISSING, ProviderSpec, Refusal, Size, Trace, field, number, refusal};
use crate::Failure;

pub(super) struct Azure;

impl Cloud for Azure {
    fn name(&self) -> &'static str {
        "Azure"
    }

    fn kind(&self) -> &'static str {
        "AzureMachineProviderSpec"
    }

    fn read(&self, spec: &Value) -> ProviderSpec {
        let region = field(spec, "/location").map(|region| region.to_lowercase());
        let number_in_region = field(spec, "/zone").or_else(|| Some(number(spec, "/zone")?.to_string()));
        let zone = region.as_ref().zip(number_in_region).map(|(region, zone)| format!("{region}-{zone}"));
        ProviderSpec {
            instance_type: field(spec, "/vmSize"),
            // Without zones the label holds the fault domain, and any of the region's may come.
            location: region.clone().filter(|_| zone.is_none()),
            region,
            zone,
            spot: spec["spotVMOptions"].is_object(),
            disk_gib: number(spec, "/osDisk/diskSizeGB"),
            ..ProviderSpec::default()
        }
    }

    /// The regular sizes of the D, E and F series, such as `Standard_D4s_v5` and `Standard_E8pds_v6`.
    fn size(&self, spec: &ProviderSpec) -> Option<Size> {
        let name = spec.instance_type.as_ref()?.to_lowercase();
        let (name, version) = name.strip_prefix("standard_")?.split_once("_v")?;
        let (series, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let features = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let cores: u64 = rest.strip_suffix(features)?.parse().ok()?;
        let gib_per_core = match (series, version.parse::<u8>().ok()?, cores) {
            _ if !features.chars().all(|feature| "adlps".contains(feature)) => return None,
            ("d", 3.., 2..=96) if features.contains('l') => 2,
            ("d", 3.., 2..=96) => 4,
            ("e", 3.., 2..=20) => 8,
            ("f", 2, 2..=72) => 2,
            _ => return None,
        };
        let arch = if features.contains('p') { "arm64" } else { "amd64" };
        Some(Size { cores, memory_mib: cores * gib_per_core * 1024, gpus: 0, arch: arch.to_owned() })
    }

    fn write(&self, cores: u64, zone: u8) -> Option<Value> {
        Some(json!({
            "apiVersion": "machine.openshift.io/v1beta1", "kind": self.kind(), "location": "eastus",
            "vmSize": format!("Standard_D{cores}s_v5"), "zone": (zone + 1).to_string(),
        }))
    }

    fn csi_zone_key(&self) -> Option<&'static str> {
        Some("topology.disk.csi.azure.com/zone")
    }

    fn csi_daemon_set(&self) -> &'static str {
        "azure-disk-csi-driver-node"
    }

    fn node_labels(&self, spec: &ProviderSpec) -> Vec<(&'static str, String)> {
        let unzoned = [("topology.kubernetes.io/zone", "0".into()), ("topology.disk.csi.azure.com/zone", "".into())];
        if spec.zone.is_none() { unzoned.into() } else { Vec::new() }
    }

    fn provider_id(&self, _: &ProviderSpec, machine: &str, _: u64) -> String {
        format!("azure:///subscriptions/lab/resourceGroups/lab/providers/Microsoft.Compute/virtualMachines/{machine}")
    }

    fn creation_condition(&self) -> &'static str {
        "MachineCreated"
    }

    fn running_state(&self) -> (&'static str, &'static str) {
        ("vmState", "Running")
    }

    fn refusal(&self, message: &str) -> Option<Refusal> {
        let throttled = ["toomanyrequests", "throttl", "response 429", "statuscode=429"];
        let transient = ["response 50", "statuscode=50", "internalservererror", "retryableerror"];
        Some(refusal(message, &throttled, &transient))
    }

    fn has_stopped(&self, state: &str) -> bool {
        matches!(state, "Failed" | "Stopping" | "Stopped" | "Deallocating" | "Deallocated")
    }

    fn remark(&self, message: &str) -> Option<&'static str> {
        (message.contains(INSTANCE_MISSING) || message.contains("'Failed' provisioning state"))
            .then_some("on Azure, a failed allocation looks like this; the activity log has the cause")
    }

    fn trace(&self, failure: Failure, _: &ProviderSpec) -> Trace {
        let rejected = |response| Trace::Rejected(format!("failed to create vm: cannot create vm: {response}"));
        match failure {
            Failure::Quota => rejected("RESPONSE 409 ERROR CODE: OperationNotAllowed: exceeding approved Cores quota"),
            Failure::Throttled => rejected("RESPONSE 429 ERROR CODE: TooManyRequests"),
            _ => Trace::Vanished,
        }
    }
}
