//! The ClusterAutoscaler and the MachineAutoscalers, against the groups that they are meant to configure.

use bellows_core::model::{Bounds, Kind, Scaling};
use bellows_ingest::dump::ArgumentsOrigin;
use bellows_ingest::settings::resources::{ClusterAutoscaler, MachineAutoscaler};

use super::Fault;
use crate::Case;

pub fn faults(case: &Case) -> Vec<Fault> {
    let context = &case.dump.context;
    // A dump may simply lack it, and a hosted cluster keeps its autoscaler elsewhere.
    let would_be_seen =
        case.source.live && case.source.refused.is_empty() && case.settings.origin == ArgumentsOrigin::Defaults;
    let of_cluster = match &context.cluster_autoscaler {
        Some(found) => found
            .validate(ClusterAutoscaler::NAME)
            .err()
            .map(|why| Fault::InvalidClusterAutoscaler { why: why.to_string() }),
        None => (would_be_seen && !context.machine_autoscalers.is_empty()).then_some(Fault::NoClusterAutoscaler),
    };
    of_cluster
        .into_iter()
        .chain(context.machine_autoscalers.values().filter_map(|found| of_group(case, found)))
        .collect()
}

fn of_group(case: &Case, resource: &MachineAutoscaler) -> Option<Fault> {
    let autoscaler = resource.key.clone();
    let target = match resource.validate().and_then(|()| resource.target_in(case.snapshot())) {
        Ok(target) => target,
        Err(why) => return Some(Fault::InvalidMachineAutoscaler { autoscaler, why: why.to_string() }),
    };
    let Some(group) = case.snapshot().group(&target) else {
        let is_unreadable = case.snapshot().unreadable().any(|(id, _)| *id == target);
        let is_absent = case.dump.kinds.contains(&Kind::MachineSet) && !is_unreadable;
        return is_absent.then_some(Fault::NoTarget { autoscaler, target: target.key.name });
    };
    let wanted = Bounds { min: resource.spec.min_replicas as u32, max: resource.spec.max_replicas as u32 };
    let is_applied = match &group.scaling {
        Scaling::Auto(bounds) => *bounds == wanted,
        Scaling::Manual => wanted.max == 0,
        Scaling::Paused | Scaling::Invalid(_) => true,
    };
    (!is_applied).then_some(Fault::NotApplied { autoscaler, group: target })
}
