//! The environment variables of the stock autoscaler. They decide which API it drives.

use std::time::Duration;

use super::Settings;
use crate::objects::Provider;
use crate::objects::decode::MACHINE_API;

const GROUP: &str = "CAPI_GROUP";
const VERSION: &str = "CAPI_VERSION";
const ARCH: &str = "CAPI_SCALE_ZERO_DEFAULT_ARCH";
const DISABLE: &str = "OPENSHIFT_CLUSTERAPI_DISABLE";
pub(super) const NAMES: [&str; 4] = [GROUP, VERSION, ARCH, DISABLE];

const CENTURY: Duration = Duration::from_hours(876_000);

impl Settings {
    /// `has_system_pod_age` is whether a flag has set that age.
    pub(super) fn apply_variables(&mut self, variable: impl Fn(&str) -> Option<String>, has_system_pod_age: bool) {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        if let Some(arch) = variable(ARCH) {
            self.set_default_arch(ARCH, &arch);
        }
        let group = variable(GROUP);
        let names_machine_api = group.as_deref() == Some(MACHINE_API);
        match self.provider {
            Provider::OpenShift if names_machine_api || variable(DISABLE).is_some() => {
                self.provider = Provider::MachineApi;
                // This provider applies auto-discovery to Cluster API groups only.
                self.cluster_api.discovery.clear();
            }
            // This is how OpenShift 4.14 to 4.22 start their autoscaler.
            Provider::ClusterApi if names_machine_api => {
                self.provider = Provider::MachineApi;
                // Up to 4.19 such a pod keeps its node at any age, and the arguments do not tell 4.19 from 4.20.
                if !has_system_pod_age {
                    self.config.blockers.system_pod_age = CENTURY;
                }
                self.warn_of_other_namespaces();
            }
            _ => {
                self.cluster_api.version = variable(VERSION);
                if let Some(group) = group {
                    self.cluster_api.group = group.into();
                }
            }
        }
    }

    /// As in stock, an unknown architecture is no error.
    pub(super) fn set_default_arch(&mut self, source: &str, arch: &str) {
        let default = &mut self.config.templates.default_arch;
        match arch {
            "" => {}
            "amd64" | "arm64" | "ppc64le" | "s390x" => *default = arch.into(),
            _ => self.warnings.push(format!("{source}={arch:?} is unknown; using {default}")),
        }
    }

    fn warn_of_other_namespaces(&mut self) {
        let home = Provider::MACHINE_API_NAMESPACE;
        let named = self.cluster_api.discovery.iter().filter_map(|spec| spec.namespace.as_deref());
        self.warnings.extend(named.filter(|name| *name != home).map(|name| {
            format!("--node-group-auto-discovery: namespace={name} selects nothing; the Machine API is in {home}")
        }));
    }
}
