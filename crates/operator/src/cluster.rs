//! What OpenShift's configuration says about the cluster. Plain Kubernetes has none of it.

use bellows_ingest::settings::resources::{Installation, Release};

use crate::cache::{Cache, Source, items, text};
use crate::environment::Environment;

const CLUSTER_API_PLATFORMS: [&str; 7] = ["AWS", "Azure", "GCP", "BareMetal", "OpenStack", "PowerVS", "VSphere"];

impl Cache {
    pub fn is_openshift(&self) -> bool {
        self.endpoint(Source::Infrastructure).is_ok()
    }

    pub fn is_single_node(&self) -> bool {
        self.one(Source::Infrastructure)["status"]["controlPlaneTopology"] == "SingleReplica"
    }

    /// The version in the ClusterOperator, or empty.
    pub fn reported_version(&self) -> &str {
        let versions = items(&self.one(Source::ClusterOperator)["status"]["versions"]);
        versions.iter().find(|entry| entry["name"] == "operator").map_or("", |entry| text(&entry["version"]))
    }

    /// The cluster's release. Without `RELEASE_VERSION`, as on a workstation, only the cluster can tell.
    pub fn release(&self, environment: &Environment) -> Release {
        let desired = text(&self.one(Source::ClusterVersion)["status"]["desired"]["version"]);
        [&environment.release, self.reported_version(), desired]
            .into_iter()
            .find_map(Release::of)
            .unwrap_or(Release::NEWEST)
    }

    pub fn installation(&self, environment: &Environment) -> Installation {
        let platform = text(&self.one(Source::Infrastructure)["status"]["platformStatus"]["type"]);
        let is_on = |gate: &str| self.has_gate(&environment.release, gate);
        // Our own manifests name a provider and no version. Their image is ours, whatever the cluster's release.
        let is_own_install = environment.cloud_provider.is_some() && environment.release.is_empty();
        let release = if is_own_install { Release::NEWEST } else { self.release(environment) };
        Installation {
            release,
            namespace: environment.namespace.clone(),
            cloud_provider: environment.cloud_provider.as_deref().unwrap_or(release.cloud_provider()).into(),
            platform: platform.into(),
            architecture: architecture().into(),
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

/// This process' architecture, as Go names it.
fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}
