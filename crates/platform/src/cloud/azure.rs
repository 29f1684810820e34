//! Azure. The provider does not wait for the allocation, so a stock-out shows only as a VM that failed or is missing.

use bellows_core::catalog::{self, Constraint, azure};
use serde_json::{Value, json};

use super::{Cloud, INSTANCE_MISSING, ProviderSpec, Refusal, Trace, field, holding, number, refusal, remove};
use crate::Failure;
use crate::manifest::{items, text};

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

    fn constraints(&self, spec: &Value) -> Vec<Constraint> {
        let mut disks = items(&spec["dataDisks"]).iter().chain([&spec["osDisk"]]);
        let is_premium = |disk: &Value| text(&disk["managedDisk"]["storageAccountType"]).starts_with(['P', 'U']);
        let security = &spec["securityProfile"]["settings"]["securityType"];
        // The installer's images say their generation only in their names.
        let image = format!("{}/{}", text(&spec["image"]["resourceID"]), text(&spec["image"]["sku"])).to_lowercase();
        let is_generation_2 = ["gen2", "-v2"].iter().any(|mark| image.contains(mark))
            || security.is_string()
            || azure::boots_only_generation_2(text(&spec["vmSize"]));
        holding([
            (security == "ConfidentialVM", Constraint::ConfidentialComputing),
            (disks.any(is_premium), Constraint::PremiumDisk),
            (spec["osDisk"]["diskSettings"]["ephemeralStorageLocation"] == "Local", Constraint::EphemeralOsDisk),
            (!is_generation_2, Constraint::Generation1Image),
        ])
    }

    fn set_instance_type(&self, spec: &mut Value, instance_type: &str, spot: bool) {
        remove(spec, &["capacityReservationGroupID", "spotVMOptions"]);
        if !azure::has_accelerated_networking(instance_type) {
            remove(spec, &["acceleratedNetworking"]);
        }
        spec["vmSize"] = instance_type.into();
        if spot {
            spec["spotVMOptions"] = json!({});
        }
    }

    fn boot_image(&self, _: &Value) -> Option<String> {
        Some("/image".into())
    }

    fn write(&self, cores: u64, zone: u8) -> Option<Value> {
        Some(json!({
            "apiVersion": "machine.openshift.io/v1beta1", "kind": self.kind(), "location": "eastus",
            "vmSize": format!("Standard_D{cores}s_v5"), "zone": (zone + 1).to_string(),
        }))
    }

    fn optional_fields(&self) -> &'static [&'static str] {
        &["capacityReservationGroupID", "dataDisks"]
    }

    fn csi_zone_key(&self) -> Option<&'static str> {
        Some(catalog::Cloud::Azure.csi_zone_key())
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
