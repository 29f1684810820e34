//! What OpenShift's configuration says about the cluster. Plain Kubernetes has none of it.

use bellows_ingest::resources::Installation;

use crate::environment::Environment;
use crate::world::{Source, World, items, text};

const CLUSTER_API_PLATFORMS: [&str; 7] = ["AWS", "Azure", "GCP", "BareMetal", "OpenStack", "PowerVS", "VSphere"];

impl World {
    pub fn is_openshift(&self) -> bool {
        self.endpoint(Source::Infrastructure).is_ok()
    }

    pub fn is_single_node(&self) -> bool {
        self.one(Source::Infrastructure)["status"]["controlPlaneTopology"] == "SingleReplica"
    }

    pub fn installation(&self, environment: &Environment) -> Installation {
        let platform = text(&self.one(Source::Infrastructure)["status"]["platformStatus"]["type"]);
        let is_on = |gate: &str| self.has_gate(&environment.release, gate);
        Installation {
            namespace: environment.namespace.clone(),
            cloud_provider: environment.cloud_provider.clone(),
            platform: platform.into(),
            cluster_api: CLUSTER_API_PLATFORMS.contains(&platform)
                && is_on(&format!("ClusterAPIMachineManagement{platform}")),
            provisioning_requests: is_on("ProvisioningRequestAvailable"),
            verbosity: environment.verbosity,
            extra_arguments: environment.extra_arguments.clone(),
        }
    }

    /// Gates are listed by version. Ours may be missing, as on a workstation or early in an upgrade.
    fn has_gate(&self, release: &str, gate: &str) -> bool {
        let versions = items(&self.one(Source::FeatureGate)["status"]["featureGates"]);
        let of = |version: &str| versions.iter().find(|gates| gates["version"] == version);
        let desired = text(&self.one(Source::ClusterVersion)["status"]["desired"]["version"]);
        let gates = of(release).or_else(|| of(desired)).or(versions.first());
        gates.is_some_and(|gates| items(&gates["enabled"]).iter().any(|enabled| enabled["name"] == gate))
    }
}
