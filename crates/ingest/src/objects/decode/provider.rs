//! What a `providerSpec` tells about a Machine API node.

use bellows_core::model::{DeclaredNode, GIB, MIB, keys};
use bellows_platform::cloud::ProviderSpec;

use super::wire::revealed;

pub fn read(spec: ProviderSpec, declared: &mut DeclaredNode) {
    let text = |field: Option<String>| revealed(&field?);
    let amount = |count: Option<u64>, unit: i64| count.map(|count| (count as i64).saturating_mul(unit));
    (declared.instance_type, declared.region) = (text(spec.instance_type), text(spec.region));
    // Azure's zone is made from its region.
    declared.zone = text(spec.zone).filter(|zone| zone.split('-').next().and_then(revealed).is_some());
    (declared.location, declared.hardware) = (text(spec.location), text(spec.hardware));
    declared.root_disk = amount(spec.disk_gib, GIB);
    declared.nominal.milli_cpu = amount(spec.cores, 1000).unwrap_or(0);
    declared.nominal.memory = amount(spec.memory_mib, MIB).unwrap_or(0);
    declared.nominal.set(keys::GPU_RESOURCES[0], amount(spec.gpus, 1).unwrap_or(0));
    if spec.spot {
        declared.labels.set(keys::SPOT, "");
    }
}
