//! OpenStack. Flavours are each site's own, so sizes come from the set's annotations.

use serde_json::Value;

use super::{Cloud, ProviderSpec, field, number, uuid};

pub(super) struct OpenStack;

impl Cloud for OpenStack {
    fn name(&self) -> &'static str {
        "OpenStack"
    }

    fn kind(&self) -> &'static str {
        "OpenstackProviderSpec"
    }

    fn read(&self, spec: &Value) -> ProviderSpec {
        ProviderSpec {
            instance_type: field(spec, "/flavor"),
            zone: field(spec, "/availabilityZone"),
            disk_gib: number(spec, "/rootVolume/diskSize"),
            ..ProviderSpec::default()
        }
    }

    /// A machine that boots from a volume names its image there.
    fn boot_image(&self, _: &Value) -> Option<String> {
        Some("/rootVolume/sourceUUID".into())
    }

    fn csi_zone_key(&self) -> Option<&'static str> {
        Some("topology.cinder.csi.openstack.org/zone")
    }

    fn provider_id(&self, _: &ProviderSpec, _: &str, serial: u64) -> String {
        format!("openstack:///{}", uuid(serial))
    }
}
