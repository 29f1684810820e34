//! The names of an install beside the stock operator.
//!
//! The stock operator runs an autoscaler for as long as a ClusterAutoscaler exists. So the settings move to a
//! BellowsAutoscaler, which has the same spec, and which counts only while there is no ClusterAutoscaler.

use super::Invalid;
use crate::objects::Provider;
use crate::settings::flags::Settings;

pub const GROUP: &str = "bellows.dev";
pub const API_VERSION: &str = "bellows.dev/v1";
pub const KIND: &str = "BellowsAutoscaler";
pub const PLURAL: &str = "bellowsautoscalers";
/// Also the value of its pods' label `k8s-app`.
pub const DEPLOYMENT: &str = "bellows-autoscaler";
pub const STOCK_DEPLOYMENT: &str = "cluster-autoscaler-default";
/// Either autoscaler acts only while it holds this Lease.
pub const LEASE: &str = "cluster-autoscaler";

/// Refuses arguments with which an autoscaler could act without holding [`LEASE`].
pub fn check_shared_lease(arguments: &[String]) -> Result<(), Invalid> {
    let namespace = Provider::MACHINE_API_NAMESPACE;
    let all = [format!("--namespace={namespace}")].into_iter().chain(arguments.iter().cloned());
    let settings = Settings::parse(all).map_err(|error| Invalid(vec![error.to_string()]))?;
    let election = &settings.leader_election;
    let changed = [
        ("--leader-elect", !election.enabled),
        ("--leader-elect-resource-name", election.name != LEASE),
        ("--namespace", settings.namespace != namespace),
    ];
    let fault = |(flag, _)| format!("{flag}: both autoscalers have to share the Lease {namespace}/{LEASE}; remove it");
    Invalid::unless_empty(changed.into_iter().filter(|(_, is_changed)| *is_changed).map(fault).collect())
}
