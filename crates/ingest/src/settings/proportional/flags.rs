//! The original's command line. It is read by pflag as the stock autoscaler's is, and has glog's flags.

use std::path::PathBuf;
use std::time::Duration;

use bellows_core::model::Selector;
use serde_json::{Map, Value};

use super::selector::selector;
use super::target::{Target, object_name, targets};
use crate::settings::flags::table::Type::*;
use crate::settings::flags::table::{Flag, flag, set, tuning};
use crate::settings::flags::values::{Parsed, boolean, cap, integer, optional};
use crate::settings::flags::{FlagError, apply_all, help::describe, refuse, stray_warning};
use crate::units::BadValue;

const NAMESPACE_VARIABLE: &str = "MY_POD_NAMESPACE";

/// Everything that the command line and the environment settle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub targets: Vec<Target>,
    pub config_map: String,
    /// Of the targets and the ConfigMap.
    pub namespace: String,
    /// The `data` with which a missing ConfigMap is created. It holds valid parameters.
    pub default_params: Option<Value>,
    pub poll_period: Duration,
    pub node_labels: Selector,
    /// 0 is no limit.
    pub max_sync_failures: u32,
    pub verbosity: u32,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// In Go's form: `:8080` is every interface.
    pub address: String,
    pub help: bool,
    pub version: bool,
    /// To be logged once at start.
    pub warnings: Vec<String>,
}

#[rustfmt::skip]
const SCALING: &[Flag<Settings>] = &[
    flag("target", List, "", "Workloads to scale: deployment/NAME, replicaset/NAME, statefulset/NAME or replicationcontroller/NAME",
        |s, v| set(&mut s.targets, targets(v)?)),
    flag("configmap", Text, "", "Name of the ConfigMap with the parameters, under the key linear or ladder",
        |s, v| set(&mut s.config_map, v.into())),
    flag("namespace", Text, "$MY_POD_NAMESPACE", "Namespace of the targets and the ConfigMap",
        |s, v| set(&mut s.namespace, v.into())),
    flag("default-params", Text, "", r#"JSON for the ConfigMap if it is missing, such as {"linear":{"nodesPerReplica":16}}"#,
        |s, v| set(&mut s.default_params, Some(default_params(v)?))),
    flag("nodelabels", Text, "", "Count only the nodes that this label selector matches",
        |s, v| set(&mut s.node_labels, selector(v)?)),
    flag("poll-period-seconds", Integer, "10", "How often to read what cannot be watched, and how long a loss of nodes must last to lower the replicas",
        |s, v| set(&mut s.poll_period, poll_period(v)?)),
    flag("max-sync-failures", Integer, "0", "Exit after failing for this many poll periods in a row; 0 is never",
        |s, v| set(&mut s.max_sync_failures, cap(v)?)),
];

#[rustfmt::skip]
const PROCESS: &[Flag<Settings>] = &[
    flag("address", Text, ":8080", "Where /healthz, /last-poll and /metrics are served (not in the original)",
        |s, v| set(&mut s.address, v.into())),
    flag("kubeconfig", Text, "", "Kubeconfig of the cluster (not in the original)",
        |s, v| set(&mut s.kubeconfig, optional(v))),
    flag("context", Text, "", "Context in that kubeconfig (not in the original)",
        |s, v| set(&mut s.context, optional(v))),
    flag("v", Integer, "0", "Log verbosity; also -v",
        |s, v| set(&mut s.verbosity, cap(v)?)),
    flag("version", Bool, "false", "Print the version",
        |s, v| set(&mut s.version, boolean(v)?)),
    flag("help", Bool, "false", "List the flags; also -h",
        |s, v| set(&mut s.help, boolean(v)?)),
];

const GLOG: &[Flag<Settings>] = &[
    tuning("alsologtostderr", Bool),
    tuning("log-backtrace-at", Text),
    tuning("log-dir", Text),
    tuning("log-link", Text),
    tuning("logbuflevel", Integer),
    tuning("logtostderr", Bool),
    tuning("stderrthreshold", Text),
    tuning("vmodule", Text),
];

const SECTIONS: [(&str, &[Flag<Settings>]); 3] =
    [("Scaling", SCALING), ("Process", PROCESS), ("Accepted; the log always goes to standard error", GLOG)];

/// What `--help` prints.
pub fn help() -> String {
    "Scales workloads with the number of nodes and cores, as cluster-proportional-autoscaler does.\n\n\
     Usage: bellows proportional --namespace=NAME --configmap=NAME --target=KIND/NAME [--flag=value]...\n"
        .to_owned()
        + &describe(&SECTIONS)
}

impl Settings {
    /// Reads the arguments after the program's name, and the variables that `variable` looks up.
    pub fn read(
        arguments: impl IntoIterator<Item = impl AsRef<str>>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Settings, FlagError> {
        let mut settings = Settings {
            namespace: variable(NAMESPACE_VARIABLE).unwrap_or_default(),
            poll_period: Duration::from_secs(10),
            address: ":8080".into(),
            ..Settings::default()
        };
        let stray = apply_all(&SECTIONS, arguments, &mut settings, |_, _| {})?;
        settings.warnings.extend(stray_warning(&stray));
        if !settings.help && !settings.version {
            settings.check()?;
        }
        // The original starts with these too, and they do no harm while the ConfigMap exists.
        if let Some(error) = settings.default_params.as_ref().and_then(|data| super::parse(data).err()) {
            settings.warnings.push(format!("ignoring --default-params: {error}"));
            settings.default_params = None;
        }
        Ok(settings)
    }

    fn check(&self) -> Result<(), FlagError> {
        if self.targets.is_empty() {
            return refuse("target", "is required; name a workload, as in --target=deployment/coredns");
        }
        if self.config_map.is_empty() {
            return refuse("configmap", "is required; name the ConfigMap that holds the parameters");
        }
        if self.namespace.is_empty() {
            return refuse("namespace", format!("is required, unless the variable {NAMESPACE_VARIABLE} is set"));
        }
        for (flag, name) in [("configmap", &self.config_map), ("namespace", &self.namespace)] {
            object_name(name).or_else(|why| refuse(flag, why.to_string()))?;
        }
        Ok(())
    }
}

fn poll_period(text: &str) -> Parsed<Duration> {
    match integer(text)? {
        ..1 => Err(BadValue::new(text, "a whole number of seconds, 1 or more")),
        seconds => Ok(Duration::from_secs(seconds.min(u32::MAX.into()) as u64)),
    }
}

/// Each value becomes the text of one key.
fn default_params(text: &str) -> Parsed<Value> {
    let modes: Map<String, Value> = serde_json::from_str(text)
        .map_err(|_| BadValue::new(text, r#"a JSON object such as {"linear":{"nodesPerReplica":16}}"#))?;
    Ok(modes.into_iter().map(|(mode, params)| (mode, params.to_string())).collect())
}
