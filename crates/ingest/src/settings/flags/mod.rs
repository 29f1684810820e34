//! The stock autoscaler's command line, in the syntax of Go's pflag. `docs/flags.md` lists every flag.

pub(super) mod help;
pub(super) mod invocation;
mod planning;
mod runtime;
pub(super) mod table;
pub(super) mod values;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use bellows_core::Config;
use bellows_core::model::Str;
pub use help::{help, markdown};
pub use invocation::{Environment, Invocation};
use table::{Flag, Sections, Standing, Type};

use crate::objects::{Decoder, Discovery, Provider};

/// Everything that the command line and the environment settle.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub config: Config,
    /// Of the lease and the ConfigMaps.
    pub namespace: String,
    pub connection: Connection,
    pub provider: Provider,
    pub cluster_api: ClusterApi,
    pub leader_election: LeaderElection,
    /// Where `/metrics` and `/health-check` are served, in Go's form: `:8085` is every interface.
    pub address: String,
    pub health_check: HealthCheck,
    pub logging: Logging,
    /// The longest gap between passes.
    pub scan_interval: Duration,
    /// Whether a change in the cluster starts a pass early.
    pub frequent_loops: bool,
    pub status_config_map: String,
    pub write_status: bool,
    pub record_duplicated_events: bool,
    pub per_group_metrics: bool,
    pub dry_run: bool,
    /// Where a dry run appends what `bellows verdict` sums up.
    pub dry_run_record: Option<PathBuf>,
    /// `--help` was given: print [`help()`] and stop.
    pub help: bool,
    /// To be logged once at start.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Connection {
    /// Of the workload cluster.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The API server's URL, for when there is no kubeconfig.
    pub server: Option<String>,
    /// The kubeconfig of the management cluster.
    pub cloud_config: Option<PathBuf>,
    /// Without `cloud_config`, the management cluster is the one we run in rather than the workload cluster.
    pub cloud_config_authoritative: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterApi {
    pub discovery: Vec<Discovery>,
    /// `CAPI_GROUP`.
    pub group: Str,
    /// `CAPI_VERSION`. `None` takes the server's preferred one.
    pub version: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LeaderElection {
    pub enabled: bool,
    /// Of the Lease.
    pub name: String,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HealthCheck {
    pub max_inactivity: Duration,
    pub max_failing_time: Duration,
    /// Never under the other two.
    pub max_startup_time: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Logging {
    pub verbosity: u32,
    pub json: bool,
    /// Standard error only. When false, lines go to `file` if there is one.
    pub to_stderr: bool,
    /// Standard error beside the file.
    pub also_to_stderr: bool,
    pub file: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        let (seconds, minutes) = (Duration::from_secs, Duration::from_mins);
        Settings {
            config: Config::default(),
            namespace: "kube-system".into(),
            connection: Connection::default(),
            provider: Provider::OpenShift,
            cluster_api: ClusterApi {
                discovery: Vec::new(),
                group: crate::objects::decode::CLUSTER_API.into(),
                version: None,
            },
            leader_election: LeaderElection {
                enabled: true,
                name: "cluster-autoscaler".into(),
                lease_duration: seconds(15),
                renew_deadline: seconds(10),
                retry_period: seconds(2),
            },
            address: ":8085".into(),
            health_check: HealthCheck {
                max_inactivity: minutes(10),
                max_failing_time: minutes(15),
                max_startup_time: minutes(20),
            },
            logging: Logging { verbosity: 0, json: false, to_stderr: true, also_to_stderr: false, file: None },
            scan_interval: seconds(10),
            frequent_loops: true,
            status_config_map: bellows_core::memory::STATUS_CONFIG_MAP.into(),
            write_status: true,
            record_duplicated_events: false,
            per_group_metrics: false,
            dry_run: false,
            dry_run_record: None,
            help: false,
            warnings: Vec::new(),
        }
    }
}

/// Displays as `--flag: problem`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("--{}: {problem}", flag.escape_debug())]
pub struct FlagError {
    pub flag: String,
    pub problem: String,
}

pub(super) fn refuse<T>(flag: &str, problem: impl Into<String>) -> Result<T, FlagError> {
    Err(FlagError { flag: flag.into(), problem: problem.into() })
}

impl Settings {
    /// The settings of a process that has no variables.
    pub fn parse(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Settings, FlagError> {
        Settings::read(arguments, |_| None)
    }

    /// Reads the arguments after the program's name, and the variables that `variable` looks up. The last value of a
    /// flag counts, unless the flag is a list.
    pub fn read(
        arguments: impl IntoIterator<Item = impl AsRef<str>>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Settings, FlagError> {
        let (mut settings, mut given, mut removal_limits) = (Settings::default(), BTreeSet::new(), BTreeMap::new());
        let stray = apply_all(&table::SECTIONS, arguments, &mut settings, |name, settings| {
            given.insert(name);
            if ["max-scale-down-parallelism", "max-empty-bulk-delete"].contains(&name) {
                removal_limits.insert(name, settings.config.scale_down.max_parallel_removals);
            }
        })?;
        if !settings.help {
            settings.check(&given)?;
        }
        // Releases differ in which of the two they obey.
        if let Some(lower) = removal_limits.into_values().min() {
            settings.config.scale_down.max_parallel_removals = lower;
        }
        settings.apply_variables(variable, given.contains("blocking-system-pod-distruption-timeout"));
        let health = &mut settings.health_check;
        health.max_startup_time = health.max_startup_time.max(health.max_inactivity).max(health.max_failing_time);
        settings.warn(&given, &stray);
        Ok(settings)
    }

    /// A decoder that autoscales only the groups that these settings select.
    pub fn decoder(&self) -> Decoder {
        Decoder {
            provider: Some(self.provider),
            namespace: Some(self.namespace.as_str().into()),
            discovery: self.cluster_api.discovery.clone(),
            capi_group: self.cluster_api.group.clone(),
        }
    }

    fn check(&self, given: &BTreeSet<&str>) -> Result<(), FlagError> {
        let (pods, lease) = (&self.config.pods, &self.leader_election);
        if !self.config.drain.priorities.is_empty() && given.contains("max-graceful-termination-sec") {
            return refuse("drain-priority-config", "replaces --max-graceful-termination-sec; give only one of them");
        }
        if self.dry_run_record.is_some() && !self.dry_run {
            return refuse("dry-run-record", "needs --dry-run");
        }
        let unseen = pods.bypassed_schedulers.iter().find(|name| !pods.allowed_schedulers.contains(name));
        if let Some(name) = unseen.filter(|_| !pods.allowed_schedulers.is_empty()) {
            return refuse("allowed-scheduler-names", format!("must include the bypassed scheduler {name:?}"));
        }
        if lease.enabled && lease.lease_duration <= lease.renew_deadline {
            return refuse("leader-elect-lease-duration", "must be longer than --leader-elect-renew-deadline");
        }
        if lease.enabled && lease.renew_deadline <= lease.retry_period {
            return refuse("leader-elect-renew-deadline", "must be longer than --leader-elect-retry-period");
        }
        Ok(())
    }

    fn warn(&mut self, given: &BTreeSet<&str>, stray: &[String]) {
        let foreign =
            table::all().filter(|flag| matches!(flag.standing, Standing::Foreign) && given.contains(flag.name));
        let names: Vec<_> = foreign.map(|flag| format!("--{}", flag.name)).collect();
        if !names.is_empty() {
            self.warnings.push(format!("these flags do nothing in bellows: {}", names.join(", ")));
        }
        self.warnings.extend(stray_warning(stray));
    }
}

/// Applies each flag to `settings`, and then calls `applied` with its name. Returns the arguments that are no flags.
pub(super) fn apply_all<S>(
    sections: &Sections<S>,
    arguments: impl IntoIterator<Item = impl AsRef<str>>,
    settings: &mut S,
    mut applied: impl FnMut(&'static str, &S),
) -> Result<Vec<String>, FlagError> {
    let (mut arguments, mut stray) = (arguments.into_iter().map(|argument| argument.as_ref().to_owned()), Vec::new());
    while let Some(argument) = arguments.next() {
        if argument == "--" {
            stray.extend(arguments.by_ref());
        } else if let Some((flag, value)) = split(sections, &argument)? {
            let implied = || (flag.value == Type::Bool).then(|| "true".to_owned());
            let Some(value) = value.map(str::to_owned).or_else(implied).or_else(|| arguments.next()) else {
                return refuse(flag.name, format!("needs a value: --{}={}", flag.name, flag.value.placeholder()));
            };
            flag.apply(settings, &value).or_else(|why| refuse(flag.name, why.to_string()))?;
            applied(flag.name, settings);
        } else {
            stray.push(argument);
        }
    }
    Ok(stray)
}

/// Stock passes over these in silence, and so reads `--scale-down-enabled false` as true.
pub(super) fn stray_warning(stray: &[String]) -> Option<String> {
    (!stray.is_empty()).then(|| format!("ignoring the arguments {stray:?}; write a boolean as --flag=false"))
}

/// Those of a running autoscaler's arguments that bear on its decisions, each as `--flag=value`. What is left out
/// includes everything that could hold a credential, and flags of releases that we do not know.
pub fn deciding_arguments<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    const ALSO: [&str; 5] =
        ["cloud-provider", "namespace", "node-group-auto-discovery", "status-config-map-name", "scan-interval"];
    let planning = [planning::LIMITS, planning::SCALE_UP, planning::HEALTH, planning::SCALE_DOWN];
    let decides = |name| ALSO.contains(&name) || planning.into_iter().flatten().any(|flag| flag.name == name);
    let (mut arguments, mut kept) = (arguments.into_iter(), Vec::new());
    while let Some(argument) = arguments.next() {
        let Ok(Some((flag, value))) = split(&table::SECTIONS, argument) else { continue };
        let value = value.or((flag.value == Type::Bool).then_some("true")).or_else(|| arguments.next());
        kept.extend(value.filter(|_| decides(flag.name)).map(|value| format!("--{}={value}", flag.name)));
    }
    kept
}

/// A flag, and the value attached to it.
type Given<'a, S> = (&'static Flag<S>, Option<&'a str>);

/// The flag that an argument names, or `None` if it is no flag.
fn split<'a, S>(sections: &Sections<S>, argument: &'a str) -> Result<Option<Given<'a, S>>, FlagError> {
    let all = || sections.iter().flat_map(|(_, flags)| *flags);
    let Some(short) = argument.strip_prefix('-').filter(|rest| !rest.is_empty()) else { return Ok(None) };
    let long = short.strip_prefix('-');
    let (name, value) = match (long, short.strip_prefix('v')) {
        (None, _) if short == "h" => ("help", None),
        (None, Some(level)) if level.starts_with(|c: char| c.is_ascii_digit()) => ("v", Some(level)),
        _ => {
            let text = long.unwrap_or(short);
            text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)))
        }
    };
    let name = name.replace('_', "-");
    match all().find(|flag| flag.name == name) {
        Some(flag) if long.is_some() || flag.name == "v" || short == "h" => Ok(Some((flag, value))),
        Some(flag) => refuse(flag.name, "needs two dashes"),
        None => {
            let near = all().find(|flag| name.len() > 3 && flag.name.contains(&name.to_lowercase()));
            let hint = near.map_or("--help lists the flags".into(), |flag| format!("did you mean --{}?", flag.name));
            refuse(&name, format!("unknown flag; {hint}"))
        }
    }
}

/// Whether a flag has this name, which is given without its dashes.
pub fn exists(name: &str) -> bool {
    table::all().any(|flag| flag.name == name)
}

/// `--name` of `--name=value`.
pub fn flag_name(argument: &str) -> &str {
    argument.split('=').next().unwrap_or(argument)
}
