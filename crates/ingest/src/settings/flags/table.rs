//! Every flag, and what bellows does with it.

use Type::*;

use super::values::{Parsed, boolean, float, integer};
use super::{Settings, planning, runtime};
use crate::units::parse_duration;

/// `S` is the settings that it changes.
pub struct Flag<S = Settings> {
    pub name: &'static str,
    pub value: Type,
    pub standing: Standing<S>,
}

/// Titles, each with its flags.
pub type Sections<S> = [(&'static str, &'static [Flag<S>])];

type Setter<S> = fn(&mut S, &str) -> Parsed<()>;

pub enum Standing<S> {
    Honoured {
        default: &'static str,
        meaning: &'static str,
        set: Setter<S>,
    },
    /// It tunes machinery that bellows does not have.
    Tuning,
    /// It belongs to another cloud provider, or to a feature that bellows lacks.
    Foreign,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Bool,
    Integer,
    Number,
    Span,
    MinMax,
    Text,
    /// Separated by commas.
    List,
    /// One item each time that the flag is given.
    Repeated,
}

impl Type {
    pub fn placeholder(self) -> &'static str {
        match self {
            Bool => "BOOL",
            Integer => "INTEGER",
            Number => "NUMBER",
            Span => "DURATION",
            MinMax => "MIN:MAX",
            Text => "TEXT",
            List => "A,B",
            Repeated => "TEXT...",
        }
    }
}

impl<S> Flag<S> {
    /// A flag without effect still has its value checked, as it does in stock.
    pub fn apply(&self, settings: &mut S, text: &str) -> Parsed<()> {
        match (&self.standing, self.value) {
            (Standing::Honoured { set, .. }, _) => set(settings, text),
            (_, Bool) => boolean(text).map(drop),
            (_, Integer) => integer(text).map(drop),
            (_, Number) => float(text).map(drop),
            (_, Span) => parse_duration(text.trim_start_matches('-')).map(drop),
            _ => Ok(()),
        }
    }
}

pub const fn flag<S>(
    name: &'static str,
    value: Type,
    default: &'static str,
    meaning: &'static str,
    set: Setter<S>,
) -> Flag<S> {
    Flag { name, value, standing: Standing::Honoured { default, meaning, set } }
}

pub const fn tuning<S>(name: &'static str, value: Type) -> Flag<S> {
    Flag { name, value, standing: Standing::Tuning }
}

const fn foreign(name: &'static str, value: Type) -> Flag {
    Flag { name, value, standing: Standing::Foreign }
}

pub fn set<T>(field: &mut T, value: T) -> Parsed<()> {
    *field = value;
    Ok(())
}

pub fn add<T>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Parsed<()> {
    list.extend(items);
    Ok(())
}

pub const SECTIONS: [(&str, &[Flag]); 10] = [
    ("Cluster", runtime::CLUSTER),
    ("Limits", planning::LIMITS),
    ("Scale-up", planning::SCALE_UP),
    ("Health and backoff", planning::HEALTH),
    ("Scale-down", planning::SCALE_DOWN),
    ("Process", runtime::PROCESS),
    ("Metrics, status and logs", runtime::REPORTING),
    ("With one behaviour only", runtime::FIXED),
    ("Accepted, with nothing to tune", TUNING),
    ("Accepted, with a warning that they do nothing", FOREIGN),
];

pub fn all() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.into_iter().flat_map(|(_, flags)| flags)
}

const TUNING: &[Flag] = &[
    tuning("add-dir-header", Bool),
    tuning("alsologtostderrthreshold", Text),
    tuning("check-capacity-batch-processing", Bool),
    tuning("check-capacity-provisioning-request-batch-timebox", Span),
    tuning("check-capacity-provisioning-request-max-batch-size", Integer),
    tuning("cluster-snapshot-parallelism", Integer),
    tuning("dynamic-node-delete-delay-after-taint-enabled", Bool),
    tuning("fastpath-binpacking-enabled", Bool),
    tuning("kube-api-content-type", Text),
    tuning("kube-client-burst", Integer),
    tuning("kube-client-qps", Number),
    tuning("leader-elect-resource-namespace", Text),
    tuning("legacy-stderr-threshold-behavior", Bool),
    tuning("log-backtrace-at", Text),
    tuning("log-dir", Text),
    tuning("log-file-max-size", Integer),
    tuning("log-flush-frequency", Span),
    tuning("log-json-info-buffer-size", Text),
    tuning("log-json-split-stream", Bool),
    tuning("log-text-info-buffer-size", Text),
    tuning("log-text-split-stream", Bool),
    tuning("max-binpacking-time", Span),
    tuning("max-bulk-soft-taint-time", Span),
    tuning("max-node-skip-eval-time-tracker-enabled", Bool),
    tuning("max-nodegroup-binpacking-duration", Span),
    tuning("node-deletion-batcher-interval", Span),
    tuning("node-removal-latency-tracking-enabled", Bool),
    tuning("one-output", Bool),
    tuning("parallel-drain", Bool),
    tuning("parallel-scale-up", Bool),
    tuning("predicate-parallelism", Integer),
    tuning("profiling", Bool),
    tuning("provisioning-request-max-backoff-cache-size", Integer),
    tuning("salvo-scale-up", Bool),
    tuning("salvo-scale-up-budget", Span),
    tuning("scale-down-candidates-pool-min-count", Integer),
    tuning("scale-down-candidates-pool-ratio", Number),
    tuning("scale-down-non-empty-candidates-count", Integer),
    tuning("scale-down-simulation-timeout", Span),
    tuning("scaleup-simulation-for-skipped-node-groups-enabled", Bool),
    tuning("skip-headers", Bool),
    tuning("skip-log-headers", Bool),
    tuning("stderrthreshold", Text),
    tuning("vmodule", Text),
];

const FOREIGN: &[Flag] = &[
    foreign("async-node-groups", Bool),
    foreign("aws-use-static-instance-list", Bool),
    foreign("bulk-mig-instances-listing-enabled", Bool),
    foreign("capacity-buffer-controller-enabled", Bool),
    foreign("capacity-buffer-pod-dry-run-enabled", Bool),
    foreign("capacity-buffer-pod-injection-enabled", Bool),
    foreign("capacity-quotas-enabled", Bool),
    foreign("cluster-name", Text),
    foreign("debugging-snapshot-enabled", Bool),
    foreign("enable-proactive-scaleup", Bool),
    foreign("feature-gates", List),
    foreign("gce-concurrent-refreshes", Integer),
    foreign("gce-expander-ephemeral-storage-support", Bool),
    foreign("gce-mig-instances-min-refresh-wait-time", Span),
    foreign("grpc-expander-cert", Text),
    foreign("grpc-expander-url", Text),
    foreign("max-autoprovisioned-node-group-count", Integer),
    foreign("node-autoprovisioning-enabled", Bool),
    foreign("nodes", Repeated),
    foreign("pod-injection-limit", Integer),
    foreign("regional", Bool),
    foreign("scheduler-config-file", Text),
    foreign("user-agent", Text),
];
