//! The operator's settings. As in the stock operator, a variable that is set but empty overrides its default.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use bellows_ingest::objects::Provider;
use bellows_ingest::settings::resources::{ClusterAutoscaler, Release, beside};

#[derive(Clone, Debug)]
pub struct Environment {
    pub release: String,
    /// The stock operator runs too, and we only run an autoscaler for the BellowsAutoscaler.
    pub beside: bool,
    /// Where MachineAutoscalers count. Empty means everywhere.
    pub watch_namespace: String,
    pub namespace: String,
    pub name: String,
    pub image: Option<String>,
    /// `None` takes the release's.
    pub cloud_provider: Option<String>,
    pub verbosity: i32,
    pub extra_arguments: Vec<String>,
    pub service_account: String,
    pub probes: bool,
    pub leader_election: bool,
    pub lease_namespace: String,
    pub lease_name: String,
    pub webhooks: bool,
    pub webhooks_port: u16,
    pub webhooks_service: String,
    pub webhooks_url: Option<String>,
    pub cert_dir: PathBuf,
    pub metrics_port: u16,
    pub health_port: u16,
    pub bind_address: String,
}

impl Environment {
    pub const HELP: &str = "\
Environment:
  RELEASE_VERSION                    OpenShift's version, whose stock operator to follow [default: the one reported]
  BESIDE_STOCK_OPERATOR              Only run an autoscaler for the BellowsAutoscaler [default: false]
  WATCH_NAMESPACE                    Namespace of the MachineAutoscalers; empty for all [default: openshift-machine-api]
  CLUSTER_AUTOSCALER_NAMESPACE       Namespace of the autoscaler [default: openshift-machine-api]
  CLUSTER_AUTOSCALER_NAME            The one ClusterAutoscaler that counts [default: default]
  CLUSTER_AUTOSCALER_IMAGE           The autoscaler's image [default: the one that runs]
  CLUSTER_AUTOSCALER_CLOUD_PROVIDER  openshift or clusterapi [default: the release's]
  CLUSTER_AUTOSCALER_VERBOSITY       For a ClusterAutoscaler without logVerbosity [default: 1]
  CLUSTER_AUTOSCALER_EXTRA_ARGS      More arguments, split and quoted as in a shell
  CLUSTER_AUTOSCALER_SERVICE_ACCOUNT The autoscaler's account [default: cluster-autoscaler]
  CLUSTER_AUTOSCALER_PROBES          Give the autoscaler a liveness probe [default: false]
  LEADER_ELECTION                    Write only while holding the Lease [default: true]
  LEADER_ELECTION_NAMESPACE          Its namespace [default: openshift-machine-api]
  LEADER_ELECTION_ID                 Its name [default: cluster-autoscaler-operator-leader]
  WEBHOOKS_ENABLED                   Serve and register the webhooks [default: true]
  WEBHOOKS_PORT                      Their port [default: 8443]
  WEBHOOKS_SERVICE                   Their Service [default: cluster-autoscaler-operator]
  WEBHOOKS_URL                       Where the API server finds them, instead of that Service
  WEBHOOKS_CERT_DIR                  Folder of tls.crt and tls.key [default: /etc/cluster-autoscaler-operator/tls]
  METRICS_PORT                       Port of /metrics; 0 for none [default: 8080]
  HEALTH_PORT                        Port of /healthz and /readyz; 0 for none [default: 0]
  BIND_ADDRESS                       The address of all three ports [default: every one]";

    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let text = |name, default: &str| variable(name).unwrap_or_else(|| default.to_owned());
        let filled = |name| variable(name).filter(|value| !value.is_empty());
        let port = |name, default| number(name, &text(name, default), "a port from 0 to 65535");
        let switch = |name, default| match &*text(name, default) {
            "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
            "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
            other => bail!("{name} is {other:?}; set it to true or false"),
        };
        let needed = |name, default| {
            let value = text(name, default);
            ensure!(!value.is_empty(), "{name} is empty; give it a value, or unset it to get {default}");
            Ok(value)
        };
        let (verbosity, provider) = ("CLUSTER_AUTOSCALER_VERBOSITY", "CLUSTER_AUTOSCALER_CLOUD_PROVIDER");
        let beside = switch("BESIDE_STOCK_OPERATOR", "false")?;
        let lease_name = if beside { "bellows-operator" } else { "cluster-autoscaler-operator-leader" };
        let environment = Environment {
            beside,
            release: text("RELEASE_VERSION", ""),
            watch_namespace: text("WATCH_NAMESPACE", Provider::MACHINE_API_NAMESPACE),
            namespace: needed("CLUSTER_AUTOSCALER_NAMESPACE", Provider::MACHINE_API_NAMESPACE)?,
            name: needed("CLUSTER_AUTOSCALER_NAME", ClusterAutoscaler::NAME)?,
            image: filled("CLUSTER_AUTOSCALER_IMAGE"),
            cloud_provider: variable(provider).map(|_| needed(provider, "the release's")).transpose()?,
            verbosity: number(verbosity, &text(verbosity, "1"), "a whole number")?,
            extra_arguments: shlex::split(&text("CLUSTER_AUTOSCALER_EXTRA_ARGS", "")).context(
                "CLUSTER_AUTOSCALER_EXTRA_ARGS has an open quote or ends in a backslash; quote as in a shell",
            )?,
            service_account: needed("CLUSTER_AUTOSCALER_SERVICE_ACCOUNT", "cluster-autoscaler")?,
            probes: switch("CLUSTER_AUTOSCALER_PROBES", "false")?,
            leader_election: switch("LEADER_ELECTION", "true")?,
            lease_namespace: needed("LEADER_ELECTION_NAMESPACE", Provider::MACHINE_API_NAMESPACE)?,
            lease_name: needed("LEADER_ELECTION_ID", lease_name)?,
            webhooks: switch("WEBHOOKS_ENABLED", "true")? && !beside,
            webhooks_port: port("WEBHOOKS_PORT", "8443")?,
            webhooks_service: needed("WEBHOOKS_SERVICE", crate::PROGRAM)?,
            webhooks_url: filled("WEBHOOKS_URL"),
            cert_dir: text("WEBHOOKS_CERT_DIR", "/etc/cluster-autoscaler-operator/tls").into(),
            metrics_port: port("METRICS_PORT", "8080")?,
            health_port: port("HEALTH_PORT", "0")?,
            bind_address: text("BIND_ADDRESS", ""),
        };
        if beside {
            let namespace = [format!("--namespace={}", environment.namespace)];
            beside::check_shared_lease(&namespace).context("CLUSTER_AUTOSCALER_NAMESPACE")?;
            beside::check_shared_lease(&environment.extra_arguments).context("CLUSTER_AUTOSCALER_EXTRA_ARGS")?;
        }
        Ok(environment)
    }

    /// Whether `RELEASE_VERSION` is 4.`minor` or later. Without a release, the Deployment and the role are the newest.
    pub fn since(&self, minor: u32) -> bool {
        Release::of(&self.release).is_none_or(|release| release >= Release::v4(minor))
    }

    /// The name of the autoscaler's Deployment, and of what goes with it.
    pub fn deployment(&self) -> String {
        if self.beside { beside::DEPLOYMENT.into() } else { format!("cluster-autoscaler-{}", self.name) }
    }

    /// The label `k8s-app` of its pods. Beside the stock autoscaler it differs, or each Service would select both.
    pub fn app(&self) -> &'static str {
        if self.beside { beside::DEPLOYMENT } else { "cluster-autoscaler" }
    }

    /// The namespace of the operator's own Service.
    pub fn own_namespace(&self) -> &str {
        if self.watch_namespace.is_empty() { &self.namespace } else { &self.watch_namespace }
    }

    /// OpenShift keeps Cluster API groups in one namespace. Elsewhere a group is beside its MachineAutoscaler.
    pub fn cluster_api_namespace<'a>(&self, beside: &'a str) -> &'a str {
        if self.cloud_provider.as_deref() == Some("clusterapi") { beside } else { Provider::CLUSTER_API_NAMESPACE }
    }
}

fn number<T: FromStr>(name: &str, value: &str, expected: &str) -> Result<T> {
    value.parse().ok().with_context(|| format!("{name} is {value:?}; set it to {expected}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Environment> {
        Environment::read(|asked| (asked == name).then(|| value.to_owned()))
    }

    #[test]
    fn extra_arguments_are_split_as_a_shell_would() {
        let environment = with("CLUSTER_AUTOSCALER_EXTRA_ARGS", " --dry-run\n--log-file='a b' ").unwrap();
        assert_eq!(environment.extra_arguments, ["--dry-run", "--log-file=a b"]);
    }

    #[test]
    fn a_bad_value_is_refused_by_its_variable() {
        let bad = [
            ("WEBHOOKS_ENABLED", "yes"),
            ("METRICS_PORT", "70000"),
            ("CLUSTER_AUTOSCALER_NAME", ""),
            ("CLUSTER_AUTOSCALER_VERBOSITY", ""),
            ("CLUSTER_AUTOSCALER_EXTRA_ARGS", "--a='b"),
        ];
        for (name, value) in bad {
            assert!(with(name, value).unwrap_err().to_string().starts_with(name));
        }
    }

    #[test]
    fn beside_the_stock_operator_the_autoscaler_must_share_its_lease() {
        let beside = |name: &str, value: &str| {
            let set = [("BESIDE_STOCK_OPERATOR", "true"), (name, value)];
            Environment::read(|asked| set.iter().find(|(name, _)| *name == asked).map(|(_, value)| (*value).into()))
        };
        assert!(beside("CLUSTER_AUTOSCALER_EXTRA_ARGS", "--leader-elect-retry-period=5s").is_ok());
        assert!(beside("CLUSTER_AUTOSCALER_NAMESPACE", "other").is_err());
        for bad in ["--leader-elect=false", "--leader-elect-resource-name=mine", "--namespace other"] {
            assert!(
                format!("{:#}", beside("CLUSTER_AUTOSCALER_EXTRA_ARGS", bad).unwrap_err()).contains("share the Lease")
            );
        }
    }

    #[test]
    fn the_help_and_the_manual_list_every_variable() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/operator.md")).unwrap();
        let listed =
            |name: &str| Environment::HELP.contains(&format!(" {name} ")) && manual.contains(&format!("`{name}`"));
        Environment::read(|name| (!listed(name)).then(|| panic!("{name} is not listed"))).unwrap();
    }
}
