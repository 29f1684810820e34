//! What each cloud's `providerSpec` tells about a Machine API node.

use bellows_core::model::{Blueprint, GIB, MIB, keys};
use serde_json::Value;

use super::wire::{items, revealed, text};

pub fn read(spec: &Value, blueprint: &mut Blueprint) {
    let field = |path: &str| spec.pointer(path).map(text).and_then(revealed);
    let number = |path: &str| spec.pointer(path).and_then(Value::as_i64).filter(|number| *number > 0);
    let (instance_type, region, zone, csi_zone_key, disk_gib);
    match text(&spec["kind"]) {
        "AzureMachineProviderSpec" => {
            (instance_type, region) = (field("/vmSize"), field("/location"));
            zone = region.as_ref().zip(field("/zone")).map(|(region, zone)| format!("{region}-{zone}").into());
            (csi_zone_key, disk_gib) = (Some("topology.disk.csi.azure.com/zone"), number("/osDisk/diskSizeGB"));
        }
        "GCPMachineProviderSpec" => {
            (instance_type, region, zone) = (field("/machineType"), field("/region"), field("/zone"));
            let disks = items(&spec["disks"]);
            let boot = disks.iter().find(|disk| disk["boot"] == true).or(disks.first());
            (csi_zone_key, disk_gib) = (Some("topology.gke.io/zone"), boot.and_then(|disk| disk["sizeGb"].as_i64()));
        }
        "OpenstackProviderSpec" => {
            (instance_type, region, zone) = (field("/flavor"), None, field("/availabilityZone"));
            (csi_zone_key, disk_gib) = (Some("topology.cinder.csi.openstack.org/zone"), number("/rootVolume/diskSize"));
        }
        "VSphereMachineProviderSpec" => {
            (instance_type, region, zone, csi_zone_key, disk_gib) = (None, None, None, None, number("/diskGiB"));
            blueprint.nominal.milli_cpu = number("/numCPUs").unwrap_or(0).saturating_mul(1000);
            blueprint.nominal.memory = number("/memoryMiB").unwrap_or(0).saturating_mul(MIB);
        }
        "AWSMachineProviderConfig" | "" if spec["instanceType"].is_string() => {
            instance_type = field("/instanceType");
            (region, zone) = (field("/placement/region"), field("/placement/availabilityZone"));
            // The root volume is the one without a device name.
            let root = items(&spec["blockDevices"]).iter().find(|device| device["deviceName"].is_null());
            disk_gib = root.and_then(|device| device["ebs"]["volumeSize"].as_i64());
            csi_zone_key = Some("topology.ebs.csi.aws.com/zone");
        }
        _ => return,
    }
    (blueprint.instance_type, blueprint.region, blueprint.zone) = (instance_type, region, zone);
    blueprint.csi_zone_key = csi_zone_key.map(Into::into);
    blueprint.root_disk = disk_gib.filter(|gib| *gib > 0).map(|gib| gib.saturating_mul(GIB));
    let is_spot = spec["spotMarketOptions"].is_object()
        || spec["spotVMOptions"].is_object()
        || spec["marketType"] == "Spot"
        || spec["provisioningModel"] == "Spot"
        || spec["preemptible"] == true;
    if is_spot {
        blueprint.labels.set(keys::SPOT, "");
    }
}
