//! The flags of the process around the planner.

use super::table::Type::*;
use super::table::{Flag, add, flag, set};
use super::values::*;
use crate::objects::Provider;
use crate::units::parse_duration;

fn provider(text: &str) -> Parsed<Provider> {
    let at = one_of(text, &["openshift", "clusterapi"], "openshift or clusterapi")?;
    Ok([Provider::OpenShift, Provider::ClusterApi][at])
}

#[rustfmt::skip]
pub const CLUSTER: &[Flag] = &[
    flag("cloud-provider", Text, "openshift", "openshift or clusterapi",
        |s, v| set(&mut s.provider, provider(v)?)),
    flag("namespace", Text, "kube-system", "Namespace of the Lease and the ConfigMaps",
        |s, v| set(&mut s.namespace, v.into())),
    flag("kubeconfig", Text, "", "Kubeconfig of the cluster whose nodes are scaled",
        |s, v| set(&mut s.connection.kubeconfig, optional(v))),
    flag("context", Text, "", "Context in that kubeconfig (not in stock)",
        |s, v| set(&mut s.connection.context, optional(v))),
    flag("kubernetes", Text, "", "URL of the API server, if there is no kubeconfig",
        |s, v| set(&mut s.connection.server, optional(v))),
    flag("cloud-config", Text, "", "Kubeconfig of the cluster that has the Machines",
        |s, v| set(&mut s.connection.cloud_config, optional(v))),
    flag("clusterapi-cloud-config-authoritative", Bool, "false", "Without --cloud-config, the Machines are in the cluster that bellows runs in",
        |s, v| set(&mut s.connection.cloud_config_authoritative, boolean(v)?)),
    flag("node-group-auto-discovery", Repeated, "", "clusterapi:key=value,... to select Cluster API groups",
        |s, v| add(&mut s.cluster_api.discovery, [v.parse()?])),
];

#[rustfmt::skip]
pub const PROCESS: &[Flag] = &[
    flag("dry-run", Bool, "false", "Decide and report, but write nothing (not in stock)",
        |s, v| set(&mut s.dry_run, boolean(v)?)),
    flag("dry-run-record", Text, "", "File to which a dry run appends what bellows verdict sums up (not in stock)",
        |s, v| set(&mut s.dry_run_record, optional(v))),
    flag("scan-interval", Span, "10s", "Longest gap between passes",
        |s, v| set(&mut s.scan_interval, period(v)?)),
    flag("frequent-loops-enabled", Bool, "true", "Start a pass as soon as the cluster changes",
        |s, v| set(&mut s.frequent_loops, boolean(v)?)),
    flag("leader-elect", Bool, "true", "Write only while holding the Lease",
        |s, v| set(&mut s.leader_election.enabled, boolean(v)?)),
    flag("leader-elect-resource-name", Text, "cluster-autoscaler", "Name of the Lease",
        |s, v| set(&mut s.leader_election.name, v.into())),
    flag("leader-elect-resource-lock", Text, "leases", "leases; 4.14's endpointsleases and configmapsleases mean the same",
        |_, v| one_of(v, &["leases", "endpointsleases", "configmapsleases"], "leases").map(drop)),
    flag("leader-elect-lease-duration", Span, "15s", "How long a Lease lasts without renewal",
        |s, v| set(&mut s.leader_election.lease_duration, parse_duration(v)?)),
    flag("leader-elect-renew-deadline", Span, "10s", "How long the leader goes on without one",
        |s, v| set(&mut s.leader_election.renew_deadline, parse_duration(v)?)),
    flag("leader-elect-retry-period", Span, "2s", "Time between tries to take or renew it",
        |s, v| set(&mut s.leader_election.retry_period, period(v)?)),
    flag("help", Bool, "false", "List the flags; also -h",
        |s, v| set(&mut s.help, boolean(v)?)),
];

#[rustfmt::skip]
pub const REPORTING: &[Flag] = &[
    flag("address", Text, ":8085", "Where /metrics and /health-check are served",
        |s, v| set(&mut s.address, v.into())),
    flag("emit-per-nodegroup-metrics", Bool, "false", "Add metrics for each group",
        |s, v| set(&mut s.per_group_metrics, boolean(v)?)),
    flag("max-inactivity", Span, "10m", "Time without a pass that fails the health check",
        |s, v| set(&mut s.health_check.max_inactivity, parse_duration(v)?)),
    flag("max-failing-time", Span, "15m", "Time without a successful pass that does",
        |s, v| set(&mut s.health_check.max_failing_time, parse_duration(v)?)),
    flag("max-startup-time", Span, "20m", "Both limits until the first success",
        |s, v| set(&mut s.health_check.max_startup_time, parse_duration(v)?)),
    flag("write-status-configmap", Bool, "true", "Write the status ConfigMap",
        |s, v| set(&mut s.write_status, boolean(v)?)),
    flag("status-config-map-name", Text, "cluster-autoscaler-status", "Its name",
        |s, v| set(&mut s.status_config_map, v.into())),
    flag("record-duplicated-events", Bool, "false", "Repeat an event within five minutes",
        |s, v| set(&mut s.record_duplicated_events, boolean(v)?)),
    flag("v", Integer, "0", "Log verbosity; also -v",
        |s, v| set(&mut s.logging.verbosity, cap(v)?)),
    flag("logging-format", Text, "text", "text or json",
        |s, v| set(&mut s.logging.json, one_of(v, &["text", "json"], "text or json")? == 1)),
    flag("logtostderr", Bool, "true", "Log to standard error and not to a file",
        |s, v| set(&mut s.logging.to_stderr, boolean(v)?)),
    flag("log-file", Text, "", "The file, if --logtostderr=false",
        |s, v| set(&mut s.logging.file, optional(v))),
    flag("alsologtostderr", Bool, "false", "Log to standard error beside the file",
        |s, v| set(&mut s.logging.also_to_stderr, boolean(v)?)),
];

#[rustfmt::skip]
pub const FIXED: &[Flag] = &[
    flag("estimator", Text, "binpacking", "Must be binpacking, as in stock",
        |_, v| one_of(v, &["binpacking"], "binpacking").map(drop)),
    flag("enable-dynamic-resource-allocation", Bool, "true", "Device claims are always counted",
        |_, v| boolean(v).map(drop)),
    flag("force-ds", Bool, "false", "Every DaemonSet that would run on a new node is always counted",
        |_, v| boolean(v).map(drop)),
    flag("scale-from-unschedulable", Bool, "false", "A new node is never taken to be cordoned",
        |_, v| boolean(v).map(drop)),
    flag("force-delete-failed-nodes", Bool, "false", "No group is taken under its minimum; stock also refuses",
        |_, v| boolean(v).map(drop)),
    flag("force-delete-unregistered-nodes", Bool, "false", "No group is taken under its minimum; stock also refuses",
        |_, v| boolean(v).map(drop)),
];
