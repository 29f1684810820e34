//! GCP. The provider does not wait for the insert, so a stock-out shows only as an instance that is missing.

use bellows_core::catalog::{self, Constraint};
use serde_json::{Value, json};

use super::{Cloud, INSTANCE_MISSING, ProviderSpec, Refusal, Trace, field, holding, number, refusal, remove};
use crate::Failure;
use crate::manifest::{items, text};

pub(super) struct Gcp;

impl Cloud for Gcp {
    fn name(&self) -> &'static str {
        "GCP"
    }

    fn kind(&self) -> &'static str {
        "GCPMachineProviderSpec"
    }

    fn read(&self, spec: &Value) -> ProviderSpec {
        let boot = items(&spec["disks"]).iter().min_by_key(|disk| disk["boot"] != true);
        let gpus = number(spec, "/gpus/0/count");
        ProviderSpec {
            instance_type: field(spec, "/machineType"),
            region: field(spec, "/region"),
            zone: field(spec, "/zone"),
            spot: spec["preemptible"] == true || spec["provisioningModel"] == "Spot",
            disk_gib: boot.and_then(|disk| number(disk, "/sizeGb")),
            gpus,
            hardware: gpus.map(|count| format!("{count} {}", text(&spec["gpus"][0]["type"]))),
            ..ProviderSpec::default()
        }
    }

    fn constraints(&self, spec: &Value) -> Vec<Constraint> {
        let has_disk = |start: &str| items(&spec["disks"]).iter().any(|disk| text(&disk["type"]).starts_with(start));
        let is_confidential = field(spec, "/confidentialCompute").is_some_and(|mode| mode != "Disabled");
        holding([
            (is_confidential, Constraint::ConfidentialComputing),
            (has_disk("pd-"), Constraint::PersistentDisk),
            (has_disk("pd-standard"), Constraint::StandardPersistentDisk),
            (has_disk("hyperdisk-"), Constraint::Hyperdisk),
        ])
    }

    /// Releases that lack `provisioningModel` would start such a machine on demand, so `preemptible` asks for spot
    /// unless the source shows that the newer field is read.
    fn set_instance_type(&self, spec: &mut Value, instance_type: &str, spot: bool) {
        if self.read(spec).spot != spot {
            remove(spec, &["preemptible", "provisioningModel"]);
            if spot {
                spec["preemptible"] = true.into();
                remove(spec, &["restartPolicy"]);
            }
        }
        if spot || catalog::lookup(instance_type).is_some_and(|sold| sold.gpus > 0) {
            spec["onHostMaintenance"] = "Terminate".into();
        } else if catalog::gcp::series(instance_type) == "e2" {
            // On demand, this series must migrate.
            remove(spec, &["onHostMaintenance"]);
        }
        spec["machineType"] = instance_type.into();
    }

    fn boot_image(&self, spec: &Value) -> Option<String> {
        items(&spec["disks"]).iter().position(|disk| disk["boot"] == true).map(|at| format!("/disks/{at}/image"))
    }

    fn write(&self, cores: u64, zone: u8) -> Option<Value> {
        Some(json!({
            "apiVersion": "machine.openshift.io/v1beta1", "kind": self.kind(), "region": "us-central1",
            "machineType": format!("n2-standard-{cores}"), "zone": format!("us-central1-{}", char::from(b'a' + zone)),
        }))
    }

    fn spot_fields(&self) -> &'static [&'static str] {
        &["preemptible", "provisioningModel"]
    }

    fn optional_fields(&self) -> &'static [&'static str] {
        &["gpus"]
    }

    /// Its `tags` select firewall rules.
    fn tag_fields(&self) -> &'static [&'static str] {
        &["labels", "resourceManagerTags"]
    }

    fn csi_zone_key(&self) -> Option<&'static str> {
        Some(catalog::Cloud::Gcp.csi_zone_key())
    }

    fn csi_daemon_set(&self) -> &'static str {
        "gcp-pd-csi-driver-node"
    }

    fn provider_id(&self, spec: &ProviderSpec, machine: &str, _: u64) -> String {
        format!("gce://lab/{}/{machine}", spec.zone.as_deref().unwrap_or_default())
    }

    fn creation_condition(&self) -> &'static str {
        "MachineCreated"
    }

    fn running_state(&self) -> (&'static str, &'static str) {
        ("instanceState", "RUNNING")
    }

    fn refusal(&self, message: &str) -> Option<Refusal> {
        // A stock-out that is reported at once has status 503.
        if message.contains("RESOURCE_POOL_EXHAUSTED") || message.contains("does not have enough resources") {
            return Some(Refusal::NoInstance);
        }
        let throttled = ["ratelimitexceeded", "rate limit exceeded", "per minute", "error 429"];
        Some(refusal(message, &throttled, &["error 50", "backenderror"]))
    }

    fn has_stopped(&self, state: &str) -> bool {
        matches!(state, "STOPPING" | "TERMINATED")
    }

    fn remark(&self, message: &str) -> Option<&'static str> {
        (message.contains(INSTANCE_MISSING))
            .then_some("on GCP, a stock-out or a spent quota looks like this; the operations log has the cause")
    }

    fn trace(&self, failure: Failure, _: &ProviderSpec) -> Trace {
        let rejected = |why| Trace::Rejected(format!("error launching instance: googleapi: Error 403: {why}"));
        match failure {
            Failure::Quota => rejected("Quota 'CPUS' exceeded, quotaExceeded"),
            Failure::Throttled => rejected("Rate Limit Exceeded, rateLimitExceeded"),
            _ => Trace::Vanished,
        }
    }
}
