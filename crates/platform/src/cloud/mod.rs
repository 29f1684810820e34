//! All that differs by cloud, one file for each: the providerSpec, sizes, names, labels and how a refusal looks.
//!
//! The planner's input reads through this module and the lab writes through it.

mod aws;
mod azure;
mod gcp;
mod openstack;
mod vsphere;

use bellows_core::catalog::{self, Constraint};
use serde_json::Value;

use crate::Failure;
use crate::manifest::{name, provider_spec, text};
pub use crate::size::Size;

/// The cloud of a lab or scenario that names none.
pub const DEFAULT: &dyn Cloud = &aws::Aws;
/// The platforms that the lab can stand in for.
pub const PLATFORMS: [&dyn Cloud; 4] = [&aws::Aws, &azure::Azure, &gcp::Gcp, &vsphere::VSphere];
/// What the machine controller writes when an instance that it once saw is gone.
pub(crate) const INSTANCE_MISSING: &str = "can't find created instance";

/// What a providerSpec says of its machines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProviderSpec {
    pub instance_type: Option<String>,
    pub region: Option<String>,
    /// As the node's label spells it.
    pub zone: Option<String>,
    /// Where no zone is named: a value that machines in the same zone share, such as a subnet.
    pub location: Option<String>,
    pub spot: bool,
    pub disk_gib: Option<u64>,
    /// Stated where there are no instance types.
    pub cores: Option<u64>,
    pub memory_mib: Option<u64>,
    /// Attached to the instance type, rather than part of it.
    pub gpus: Option<u64>,
    /// What sets two machines of one instance type apart.
    pub hardware: Option<String>,
}

/// Why a Machine that has not failed has no working instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The cloud has none to give, so another group may do better.
    NoInstance,
    /// The account's requests are throttled or cannot be made, whichever group they are for.
    Throttled,
    /// An error of the cloud's own, which usually passes.
    Transient,
}

/// How a provider records a fault.
pub enum Trace {
    /// The Machine stays `Provisioning` with a failed creation condition, and the provider asks again.
    Retried(String),
    /// The request was answered with a status of 4xx, so the Machine fails with `InvalidConfiguration`.
    Rejected(String),
    /// The request was accepted and the instance never came, so the Machine fails like one that lost its instance.
    Vanished,
}

/// One Machine API provider.
pub trait Cloud: Sync {
    /// As in the Infrastructure's `platformStatus.type`.
    fn name(&self) -> &'static str;
    /// The `kind` of its providerSpec.
    fn kind(&self) -> &'static str;
    fn read(&self, spec: &Value) -> ProviderSpec;

    /// The nominal size, where the providerSpec or the name of the instance type tells it.
    fn size(&self, spec: &ProviderSpec) -> Option<Size> {
        let sold = catalog::lookup(spec.instance_type.as_ref()?).filter(|sold| sold.cloud.name() == self.name())?;
        let (gpus, arch) = (spec.gpus.unwrap_or(0).max(sold.gpus.into()), sold.architecture().to_owned());
        Some(Size { cores: sold.cores.into(), memory_mib: sold.memory_mib.into(), gpus, arch })
    }

    /// What in a providerSpec only some instance types can do.
    fn constraints(&self, _spec: &Value) -> Vec<Constraint> {
        Vec::new()
    }

    /// Changes a providerSpec to another instance type, and to spot or on-demand.
    fn set_instance_type(&self, _spec: &mut Value, _instance_type: &str, _spot: bool) {}

    /// A JSON pointer to the boot image in a providerSpec, which the machine-config-operator rewrites.
    fn boot_image(&self, _spec: &Value) -> Option<String> {
        None
    }

    /// The fields of a providerSpec that only say whether the machine is a spot one.
    fn spot_fields(&self) -> &'static [&'static str] {
        &[]
    }

    /// The fields that no webhook fills in, so that a machine which still has one was made from an earlier template.
    fn optional_fields(&self) -> &'static [&'static str] {
        &[]
    }

    /// The fields that hold tags for billing and search, which change nothing about a machine.
    fn tag_fields(&self) -> &'static [&'static str] {
        &["tags", "labels", "serverMetadata", "categories"]
    }

    /// The fields that choose the boot image, and that [`Cloud::boot_image`] does not cover.
    fn image_fields(&self) -> &'static [&'static str] {
        &["image", "template", "customDeploy"]
    }

    /// A providerSpec for a general-purpose machine. Zones are numbered from 0.
    fn write(&self, _cores: u64, _zone: u8) -> Option<Value> {
        None
    }

    /// The label under which the cloud's disk driver repeats the zone.
    fn csi_zone_key(&self) -> Option<&'static str> {
        None
    }

    /// The name of the disk driver's DaemonSet.
    fn csi_daemon_set(&self) -> &'static str {
        "csi-driver-node"
    }

    /// Labels that the cloud controller sets, on top of those that repeat the providerSpec.
    fn node_labels(&self, _: &ProviderSpec) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn node_name(&self, _: &ProviderSpec, machine: &str, _serial: u64) -> String {
        machine.to_owned()
    }

    fn provider_id(&self, _: &ProviderSpec, _machine: &str, serial: u64) -> String {
        format!("lab:///{}", uuid(serial))
    }

    /// The type of the condition in `providerStatus` that tells whether the instance was created.
    fn creation_condition(&self) -> &'static str {
        "MachineCreation"
    }

    /// The reason of that condition when it is false.
    fn refusal_reason(&self) -> &'static str {
        "MachineCreationFailed"
    }

    /// The field of `providerStatus` for the instance's state, and its value for one that runs.
    fn running_state(&self) -> (&'static str, &'static str) {
        ("instanceState", "running")
    }

    /// Reads the message of a failed creation condition. `None` for a step of a normal creation.
    fn refusal(&self, message: &str) -> Option<Refusal> {
        Some(refusal(message, &[], &[]))
    }

    /// Whether an instance in this state will never bring up its node.
    fn has_stopped(&self, _state: &str) -> bool {
        false
    }

    /// What the message of a failed Machine that never had a node leaves unsaid.
    fn remark(&self, _message: &str) -> Option<&'static str> {
        None
    }

    /// How a stock-out, a spent quota or throttling shows.
    fn trace(&self, failure: Failure, spec: &ProviderSpec) -> Trace {
        aws::Aws.trace(failure, spec)
    }
}

/// A provider of which nothing is known, such as bare metal.
struct Other;

impl Cloud for Other {
    fn name(&self) -> &'static str {
        "None"
    }

    fn kind(&self) -> &'static str {
        ""
    }

    fn read(&self, _: &Value) -> ProviderSpec {
        ProviderSpec::default()
    }

    /// A Cluster API Machine names no cloud, but repeats its words.
    fn refusal(&self, message: &str) -> Option<Refusal> {
        let mut readings = PLATFORMS.into_iter().filter_map(|cloud| cloud.refusal(message));
        readings.find(|reading| *reading == Refusal::Throttled).or(Some(refusal(message, &[], &[])))
    }
}

/// The cloud that a `providerSpec.value` is for.
pub fn of(spec: &Value) -> &'static dyn Cloud {
    match text(&spec["kind"]) {
        "" if spec["instanceType"].is_string() => &aws::Aws,
        kind => {
            let mut known = PLATFORMS.into_iter().chain([&openstack::OpenStack as &dyn Cloud]);
            known.find(|cloud| cloud.kind() == kind).unwrap_or(&Other)
        }
    }
}

/// One of [`PLATFORMS`], by its name in any letter case.
pub fn named(name: &str) -> Option<&'static dyn Cloud> {
    PLATFORMS.into_iter().find(|cloud| cloud.name().eq_ignore_ascii_case(name))
}

/// The cloud and providerSpec of a Machine, or of a set's Machines.
pub(crate) fn of_machine(machine: &Value) -> (&'static dyn Cloud, ProviderSpec) {
    let spec = provider_spec(machine);
    let cloud = of(spec);
    let mut read = cloud.read(spec);
    // Every AWS instance is in some zone, even when only its subnet says which.
    if cloud.kind() == aws::Aws.kind() {
        read.zone = read.zone.or_else(|| Some(format!("{}a", read.region.as_ref()?)));
    }
    (cloud, read)
}

/// Moves a Machine or a set from AWS to the like machine type and zone of another cloud. Returns whether it did.
pub fn move_to(cloud: &dyn Cloud, object: &mut Value) -> bool {
    let (from, spec) = of_machine(object);
    let zone = spec.zone.as_ref().and_then(|zone| zone.bytes().last()?.checked_sub(b'a'));
    let size = from.size(&spec).filter(|_| from.kind() == aws::Aws.kind() && cloud.kind() != from.kind());
    let Some(moved) = size.zip(zone).and_then(|(size, zone)| cloud.write(size.cores, zone)) else { return false };
    let is_set = object["spec"]["template"].is_object();
    let spec = if is_set { &mut object["spec"]["template"]["spec"] } else { &mut object["spec"] };
    spec["providerSpec"]["value"] = moved;
    true
}

/// The id of a Machine's instance, in its cloud's format. `serial` must be unique within the cluster.
///
/// A Machine that already has an id keeps it.
pub fn provider_id(machine: &Value, serial: u64) -> String {
    match text(&machine["spec"]["providerID"]) {
        "" => {
            let (cloud, spec) = of_machine(machine);
            cloud.provider_id(&spec, name(machine), serial)
        }
        existing => existing.to_owned(),
    }
}

/// The private address of the instance with this serial number.
pub(crate) fn address(serial: u64) -> String {
    let [.., high, middle, low] = serial.to_be_bytes();
    format!("10.{high}.{middle}.{low}")
}

pub(crate) fn uuid(serial: u64) -> String {
    format!("00000000-0000-4000-8000-{serial:012x}")
}

/// Sorts a message by a cloud's own words for throttling and for passing errors, and by those of Go's HTTP client.
fn refusal(message: &str, throttled: &[&str], transient: &[&str]) -> Refusal {
    const NETWORK: [&str; 6] =
        ["i/o timeout", "handshake timeout", "connection re", "no such host", "deadline exceeded", "unexpected eof"];
    let message = message.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
    if says(throttled) {
        Refusal::Throttled
    } else if says(transient) || says(&NETWORK) {
        Refusal::Transient
    } else {
        Refusal::NoInstance
    }
}

fn field(spec: &Value, path: &str) -> Option<String> {
    spec.pointer(path)?.as_str().filter(|value| !value.is_empty()).map(str::to_owned)
}

/// Those of the constraints that hold.
fn holding<const N: usize>(constraints: [(bool, Constraint); N]) -> Vec<Constraint> {
    constraints.into_iter().filter(|(holds, _)| *holds).map(|(_, constraint)| constraint).collect()
}

fn remove(spec: &mut Value, names: &[&str]) {
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|name, _| !names.contains(&&**name));
    }
}

fn number(spec: &Value, path: &str) -> Option<u64> {
    spec.pointer(path)?.as_u64().filter(|number| (1..=u32::MAX.into()).contains(number))
}

#[test]
fn the_root_disk_is_found_on_every_cloud() {
    let specs = serde_json::json!([
        { "instanceType": "m6i.large", "blockDevices": [{ "deviceName": "/dev/xvdb" }, { "ebs": { "volumeSize": 40 } }] },
        { "kind": "GCPMachineProviderSpec", "disks": [{ "sizeGb": 500 }, { "sizeGb": 40, "boot": true }] },
        { "kind": "AzureMachineProviderSpec", "osDisk": { "diskSizeGB": 40 } },
        { "kind": "OpenstackProviderSpec", "rootVolume": { "diskSize": 40 } },
        { "kind": "VSphereMachineProviderSpec", "diskGiB": 40 },
    ]);
    let disks = crate::manifest::items(&specs).iter().map(|spec| of(spec).read(spec).disk_gib);
    assert_eq!(disks.collect::<Vec<_>>(), [Some(40); 5]);
}
