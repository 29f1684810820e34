//! GCP. The provider does not wait for the insert, so a stock-out shows only as an instance that is missing.

use serde_json::{Value, json};

use super::{Cloud, INSTANCE_MISSING, ProviderSpec, Refusal, Size, Trace, field, number, refusal};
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

    /// The general-purpose series, such as `n2-standard-4` and `e2-custom-4-8192`.
    fn size(&self, spec: &ProviderSpec) -> Option<Size> {
        let count = |text: &str| text.parse::<u32>().ok().map(u64::from);
        let parts: Vec<_> = spec.instance_type.as_ref()?.split('-').collect();
        let (cores, memory_mib) = match parts[..] {
            ["custom", cores, memory] | [_, "custom", cores, memory] => (count(cores)?, count(memory)?),
            [series, class, cores] => {
                let mib_per_core = match (series, class) {
                    ("n1", "standard") => 3840,
                    ("n1", "highmem") => 6656,
                    ("n2" | "n2d" | "n4" | "e2" | "c2" | "c3" | "t2d" | "t2a", "standard") => 4096,
                    ("n2" | "n2d" | "n4" | "e2" | "c3", "highmem") => 8192,
                    ("n2" | "n2d" | "e2", "highcpu") => 1024,
                    _ => return None,
                };
                (count(cores)?, count(cores)? * mib_per_core)
            }
            _ => return None,
        };
        let arch = if parts[0] == "t2a" { "arm64" } else { "amd64" };
        Some(Size { cores, memory_mib, gpus: spec.gpus.unwrap_or(0), arch: arch.to_owned() })
    }

    fn write(&self, cores: u64, zone: u8) -> Option<Value> {
        Some(json!({
            "apiVersion": "machine.openshift.io/v1beta1", "kind": self.kind(), "region": "us-central1",
            "machineType": format!("n2-standard-{cores}"), "zone": format!("us-central1-{}", char::from(b'a' + zone)),
        }))
    }

    fn csi_zone_key(&self) -> Option<&'static str> {
        Some("topology.gke.io/zone")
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
