//! AWS. A launch that is answered with a status of 4xx fails its Machine; any other error is retried for ever.

use bellows_core::catalog::{self, Constraint};
use serde_json::{Value, json};

use super::{Cloud, ProviderSpec, Refusal, Trace, address, field, holding, number, refusal, remove};
use crate::Failure;
use crate::manifest::items;

pub(super) struct Aws;

impl Cloud for Aws {
    fn name(&self) -> &'static str {
        "AWS"
    }

    fn kind(&self) -> &'static str {
        "AWSMachineProviderConfig"
    }

    fn read(&self, spec: &Value) -> ProviderSpec {
        // The root volume is the one without a device name.
        let root = items(&spec["blockDevices"]).iter().find(|device| device["deviceName"].is_null());
        let zone = field(spec, "/placement/availabilityZone");
        ProviderSpec {
            instance_type: field(spec, "/instanceType"),
            region: field(spec, "/placement/region"),
            location: (zone.is_none() && spec["subnet"].is_object()).then(|| spec["subnet"].to_string()),
            zone,
            spot: spec["spotMarketOptions"].is_object() || spec["marketType"] == "Spot",
            disk_gib: root.and_then(|device| number(device, "/ebs/volumeSize")),
            ..ProviderSpec::default()
        }
    }

    fn constraints(&self, spec: &Value) -> Vec<Constraint> {
        let is_confidential = field(spec, "/cpuOptions/confidentialCompute").is_some_and(|mode| mode != "Disabled");
        holding([
            (is_confidential, Constraint::ConfidentialComputing),
            (spec["placement"]["tenancy"] == "host", Constraint::DedicatedHost),
            (spec["networkInterfaceType"] == "EFA", Constraint::ElasticFabricAdapter),
        ])
    }

    /// A capacity reservation is for one type, on demand, and so is a limit on the spot price.
    fn set_instance_type(&self, spec: &mut Value, instance_type: &str, spot: bool) {
        remove(spec, &["capacityReservationId", "marketType", "spotMarketOptions"]);
        spec["instanceType"] = instance_type.into();
        if spot {
            spec["spotMarketOptions"] = json!({});
        }
    }

    fn boot_image(&self, _: &Value) -> Option<String> {
        Some("/ami".into())
    }

    fn spot_fields(&self) -> &'static [&'static str] {
        &["marketType"]
    }

    fn optional_fields(&self) -> &'static [&'static str] {
        &["capacityReservationId", "placementGroupName"]
    }

    fn csi_zone_key(&self) -> Option<&'static str> {
        Some(catalog::Cloud::Aws.csi_zone_key())
    }

    fn csi_daemon_set(&self) -> &'static str {
        "aws-ebs-csi-driver-node"
    }

    fn node_labels(&self, spec: &ProviderSpec) -> Vec<(&'static str, String)> {
        spec.zone.as_deref().and_then(zone_id).map(|id| ("topology.k8s.aws/zone-id", id)).into_iter().collect()
    }

    fn node_name(&self, spec: &ProviderSpec, _: &str, serial: u64) -> String {
        let host = format!("ip-{}", address(serial).replace('.', "-"));
        match spec.region.as_deref() {
            None | Some("us-east-1") => format!("{host}.ec2.internal"),
            Some(region) => format!("{host}.{region}.compute.internal"),
        }
    }

    fn provider_id(&self, spec: &ProviderSpec, _: &str, serial: u64) -> String {
        format!("aws:///{}/i-{serial:017x}", spec.zone.as_deref().unwrap_or_default())
    }

    /// A stock-out has status 500 too, so only the error's code tells.
    fn refusal(&self, message: &str) -> Option<Refusal> {
        let throttled = ["requestlimitexceeded", "request limit exceeded", "throttl", "rate exceeded", "slowdown"];
        let transient = ["internalerror", "internalfailure", "unavailable:", "requesterror", "requesttimeout"];
        Some(refusal(message, &throttled, &transient))
    }

    fn has_stopped(&self, state: &str) -> bool {
        matches!(state, "stopping" | "stopped" | "shutting-down" | "terminated")
    }

    fn trace(&self, failure: Failure, spec: &ProviderSpec) -> Trace {
        let instance_type = spec.instance_type.as_deref().unwrap_or("instance");
        let zone = spec.zone.as_deref().unwrap_or("the requested zone");
        match failure {
            Failure::Quota => Trace::Rejected(
                "error launching instance: VcpuLimitExceeded: the request exceeds the account's vCPU limit".into(),
            ),
            Failure::Throttled => {
                Trace::Retried("error creating EC2 instance: RequestLimitExceeded: Request limit exceeded.".into())
            }
            _ => Trace::Retried(format!(
                "error creating EC2 instance: InsufficientInstanceCapacity: there is not enough {instance_type} \
                 capacity in {zone}"
            )),
        }
    }
}

/// A zone id in AWS's style: `us-east-1c` gives `use1-az3`. The real mapping differs from account to account.
fn zone_id(zone: &str) -> Option<String> {
    let letter = zone.bytes().last().filter(u8::is_ascii_lowercase)?;
    let [area, direction, number] = zone[..zone.len() - 1].split('-').collect::<Vec<_>>()[..] else { return None };
    let initials = match direction {
        "northeast" => "ne",
        "northwest" => "nw",
        "southeast" => "se",
        "southwest" => "sw",
        other => other.get(..1)?,
    };
    Some(format!("{area}{initials}{number}-az{}", letter - b'a' + 1))
}
