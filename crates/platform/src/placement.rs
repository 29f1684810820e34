//! Where a Machine runs and what the cloud calls it, read from each provider's own fields.

use serde_json::Value;

use crate::manifest::{items, name, provider_spec, text};

const DEFAULT_DISK_GIB: u64 = 120;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cloud {
    Aws,
    Azure,
    Gcp,
    VSphere,
    OpenStack,
    Other,
}

impl Cloud {
    pub fn of(provider_spec: &Value) -> Self {
        match text(&provider_spec["kind"]) {
            "AWSMachineProviderConfig" => Self::Aws,
            "AzureMachineProviderSpec" => Self::Azure,
            "GCPMachineProviderSpec" => Self::Gcp,
            "VSphereMachineProviderSpec" => Self::VSphere,
            "OpenstackProviderSpec" => Self::OpenStack,
            "" if provider_spec["instanceType"].is_string() => Self::Aws,
            _ => Self::Other,
        }
    }

    /// The label under which the cloud's disk driver repeats the zone.
    pub fn csi_zone_key(self) -> Option<&'static str> {
        match self {
            Self::Aws => Some("topology.ebs.csi.aws.com/zone"),
            Self::Azure => Some("topology.disk.csi.azure.com/zone"),
            Self::Gcp => Some("topology.gke.io/zone"),
            Self::OpenStack => Some("topology.cinder.csi.openstack.org/zone"),
            Self::VSphere | Self::Other => None,
        }
    }
}

pub(crate) struct Placement<'a> {
    pub cloud: Cloud,
    pub instance_type: Option<&'a str>,
    pub region: Option<&'a str>,
    pub zone: Option<String>,
    pub spot: bool,
    pub disk_gib: u64,
}

impl<'a> Placement<'a> {
    pub fn of(machine: &'a Value) -> Self {
        let spec = provider_spec(machine);
        let cloud = Cloud::of(spec);
        let field = |path| spec.pointer(path).and_then(Value::as_str).filter(|value| !value.is_empty());
        let (instance_type, region, zone) = match cloud {
            Cloud::Aws => (field("/instanceType"), field("/placement/region"), field("/placement/availabilityZone")),
            Cloud::Azure => (field("/vmSize"), field("/location"), field("/zone")),
            Cloud::Gcp => (field("/machineType"), field("/region"), field("/zone")),
            Cloud::OpenStack => (field("/flavor"), None, field("/availabilityZone")),
            Cloud::VSphere | Cloud::Other => (None, None, None),
        };
        let zone = match (cloud, region, zone) {
            (Cloud::Azure, Some(region), Some(zone)) => Some(format!("{region}-{zone}")),
            // Every AWS instance is in some zone, even when only its subnet says which.
            (Cloud::Aws, Some(region), None) => Some(format!("{region}a")),
            _ => zone.map(str::to_owned),
        };
        let spot = spec["spotMarketOptions"].is_object()
            || spec["spotVMOptions"].is_object()
            || spec["marketType"] == "Spot"
            || spec["provisioningModel"] == "Spot"
            || spec["preemptible"] == true;
        Self { cloud, instance_type, region, zone, spot, disk_gib: root_disk_gib(spec).unwrap_or(DEFAULT_DISK_GIB) }
    }

    /// AWS names a node after its address; the other clouds after the Machine.
    pub fn node_name(&self, machine: &Value, serial: u64) -> String {
        let host = || format!("ip-{}", address(serial).replace('.', "-"));
        match (self.cloud, self.region) {
            (Cloud::Aws, None | Some("us-east-1")) => format!("{}.ec2.internal", host()),
            (Cloud::Aws, Some(region)) => format!("{}.{region}.compute.internal", host()),
            _ => name(machine).to_owned(),
        }
    }
}

fn root_disk_gib(spec: &Value) -> Option<u64> {
    // On AWS the root volume is the one without a device name.
    let root = items(&spec["blockDevices"]).iter().find(|device| device["deviceName"].is_null());
    let size = root.map(|device| &device["ebs"]["volumeSize"]);
    let boot = items(&spec["disks"]).iter().min_by_key(|disk| disk["boot"] != true).map(|disk| &disk["sizeGb"]);
    let other = || ["/diskGiB", "/osDisk/diskSizeGB", "/rootVolume/diskSize"].iter().find_map(|p| spec.pointer(p));
    let size = size.or(boot).or_else(other);
    size?.as_u64().filter(|gib| (1..1 << 20).contains(gib))
}

/// The private address of the instance with this serial number.
pub(crate) fn address(serial: u64) -> String {
    let [.., high, middle, low] = serial.to_be_bytes();
    format!("10.{high}.{middle}.{low}")
}

/// The id of a Machine's instance, in its cloud's format. `serial` must be unique within the cluster.
///
/// A Machine that already has an id keeps it.
pub fn provider_id(machine: &Value, serial: u64) -> String {
    let existing = text(&machine["spec"]["providerID"]);
    if !existing.is_empty() {
        return existing.to_owned();
    }
    let placement = Placement::of(machine);
    let (name, zone) = (name(machine), placement.zone.unwrap_or_default());
    let uuid = format!("00000000-0000-4000-8000-{serial:012x}");
    match placement.cloud {
        Cloud::Aws => format!("aws:///{zone}/i-{serial:017x}"),
        Cloud::Azure => {
            format!("azure:///subscriptions/lab/resourceGroups/lab/providers/Microsoft.Compute/virtualMachines/{name}")
        }
        Cloud::Gcp => format!("gce://lab/{zone}/{name}"),
        Cloud::VSphere => format!("vsphere://{uuid}"),
        Cloud::OpenStack => format!("openstack:///{uuid}"),
        Cloud::Other => format!("lab:///{uuid}"),
    }
}

#[test]
fn the_root_disk_is_found_on_every_cloud() {
    let specs = serde_json::json!([
        { "blockDevices": [{ "deviceName": "/dev/xvdb" }, { "ebs": { "volumeSize": 40 } }] },
        { "disks": [{ "sizeGb": 500 }, { "sizeGb": 40, "boot": true }] },
        { "osDisk": { "diskSizeGB": 40 } },
        { "rootVolume": { "diskSize": 40 } },
        { "diskGiB": 40 },
    ]);
    assert_eq!(items(&specs).iter().map(root_disk_gib).collect::<Vec<_>>(), [Some(40); 5]);
}
