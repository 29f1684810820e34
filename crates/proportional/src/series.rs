//! The metrics. Their labels are constants, or targets from the command line.

use bellows_client::Metric;

const fn metric(name: &'static str, help: &'static str) -> Metric {
    Metric { name, help }
}

pub const NODES: Metric = metric("bellows_proportional_nodes", "Selected nodes: all, and the schedulable ones.");
pub const CORES: Metric = metric("bellows_proportional_cores", "Their allocatable cores, rounded up.");
pub const DESIRED: Metric =
    metric("bellows_proportional_desired_replicas", "What the parameters give for the cluster.");
pub const REPLICAS: Metric = metric("bellows_proportional_replicas", "A target's replicas as last read or written.");
pub const SCALES: Metric = metric("bellows_proportional_scales_total", "Confirmed changes of a target's replicas.");
pub const FAILURES: Metric = metric("bellows_proportional_failed_syncs_total", "Syncs that ended with an error.");
pub const CONFIG_VALID: Metric =
    metric("bellows_proportional_config_valid", "Whether the ConfigMap, as last read, held valid parameters.");
pub const CONFLICT: Metric =
    metric("bellows_proportional_conflict", "Whether a HorizontalPodAutoscaler or another writer scales the target.");
pub const WATCHING: Metric = metric("bellows_proportional_watching", "Whether a watch is current.");
