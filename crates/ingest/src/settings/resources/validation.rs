//! What the webhook refuses in a ClusterAutoscaler, and what it warns of.

use bellows_core::model::keys;

use super::cluster_autoscaler::filled;
use super::{ClusterAutoscaler, Installation, Invalid};
use crate::settings::flags::Settings;
use crate::units::parse_duration;

impl ClusterAutoscaler {
    /// Reports every fault at once. `name` is the one name that the operator accepts.
    pub fn validate(&self, name: &str) -> Result<(), Invalid> {
        let (spec, limits) = (&self.spec, &self.spec.resource_limits);
        let mut faults = Vec::new();
        if self.name != name {
            faults.push(format!("metadata.name: {:?} is not {name:?}, the only name allowed", self.name));
        }
        if let Some(max) = limits.max_nodes_total.filter(|max| *max < 0) {
            faults.push(format!("spec.resourceLimits.maxNodesTotal: {max} is negative; 0 means no limit"));
        }
        let ranges = [("cores", limits.cores), ("memory", limits.memory)];
        let ranges = ranges.into_iter().filter_map(|(field, limit)| Some((field.to_owned(), limit?.min, limit?.max)));
        let gpus = limits.gpus.iter().enumerate().map(|(at, gpu)| (format!("gpus[{at}]"), gpu.min, gpu.max));
        for (field, min, max) in ranges.chain(gpus).filter(|(_, min, max)| !(0..=*max).contains(min)) {
            faults.push(format!("spec.resourceLimits.{field}: min is {min} and max is {max}; keep 0 <= min <= max"));
        }

        let down = spec.scale_down.as_ref();
        let durations = [
            ("scaleDown.delayAfterAdd", down.and_then(|down| down.delay_after_add.as_ref())),
            ("scaleDown.delayAfterDelete", down.and_then(|down| down.delay_after_delete.as_ref())),
            ("scaleDown.delayAfterFailure", down.and_then(|down| down.delay_after_failure.as_ref())),
            ("scaleDown.unneededTime", down.and_then(|down| down.unneeded_time.as_ref())),
            ("scaleUp.newPodScaleUpDelay", spec.scale_up.new_pod_scale_up_delay.as_ref()),
            ("maxNodeProvisionTime", filled(&spec.max_node_provision_time)),
            ("scanInterval", filled(&spec.scan_interval)),
        ];
        for (field, text) in durations {
            match text.map(|text| parse_duration(text)) {
                Some(Err(why)) => faults.push(format!("spec.{field}: {why}")),
                Some(Ok(span)) if span.is_zero() && field == "scanInterval" => {
                    faults.push(format!("spec.{field}: must be longer than 0s"));
                }
                _ => {}
            }
        }
        let is_share = |text: &str| text.parse::<f64>().is_ok_and(|share| share > 0.0 && share < 1.0);
        if let Some(text) = down.and_then(|down| down.utilization_threshold.as_ref()).filter(|text| !is_share(text)) {
            faults.push(format!("spec.scaleDown.utilizationThreshold: {text:?} is not a number above 0 and under 1"));
        }
        Invalid::unless_empty(faults)
    }

    /// What is valid, but cannot do what its author meant.
    pub fn warnings(&self) -> Vec<String> {
        let gpus = self.spec.resource_limits.gpus.iter().map(|gpu| &gpu.accelerator).enumerate();
        let warning = |(at, accelerator)| {
            format!(
                "spec.resourceLimits.gpus[{at}].type: {accelerator:?} cannot be the value of a label, so the limit \
                 applies to no group; use the value of the nodes' {} label",
                keys::ACCELERATOR
            )
        };
        let refused = Settings::parse(self.arguments(&Installation::default())).err();
        let refused = refused.map(|error| format!("spec: the autoscaler will refuse to start: {error}"));
        gpus.filter(|(_, accelerator)| !is_label_value(accelerator)).map(warning).chain(refused).collect()
    }
}

/// An empty value does not count.
pub fn is_label_value(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || "-_.".contains(c))
}
