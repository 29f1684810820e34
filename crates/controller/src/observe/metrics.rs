//! Sets the gauges from each plan, and counts the outcomes of actions.

use std::collections::{BTreeMap, BTreeSet};

use bellows_client::{Labels, Metric, Registry};
use bellows_core::action::{Action, Outcome, RemovalReason};
use bellows_core::model::{Bounds, Node, PodState, keys};
use bellows_core::report::*;
use bellows_core::{Config, Snapshot};

use super::series::*;
use super::{Pass, action_name, autoscaled_groups, is_unsynced};

const NO_GPU: [(&str, &str); 3] = [("gpu_resource_name", ""), ("gpu_name", ""), ("dra_drivers", "")];
const SKIPPING_LIMITS: [(Limit, &str); 2] =
    [(Limit::Cores, "CpuResourceLimit"), (Limit::Memory, "MemoryResourceLimit")];

/// `increase()` misses the first step of a counter that does not start at zero.
pub(super) fn start(registry: &Registry) {
    registry.add(SCALED_UP, &NO_GPU, 0);
    registry.add(UNREGISTERED_REMOVED, &[], 0);
    registry.add(CANCELLED, &[], 0);
    registry.add(EVENTS_DROPPED, &[], 0);
    for kind in ["cloudProviderError", "apiCallError", "internalError", "transientError", "configurationError"] {
        registry.add(ERRORS, &[("type", kind)], 0);
    }
    for (metric, reasons) in [
        (SCALED_DOWN, ["underutilized", "empty", "unready"]),
        (SCALED_DOWN, ["consolidated", "drifted", "expired"]),
        (FAILED_SCALE_UPS, ["cloudProviderError", "ProvisioningFailed", "timeout"]),
    ] {
        for reason in reasons {
            registry.add(metric, &[&[("reason", reason)], &NO_GPU[..]].concat(), 0);
        }
    }
    for result in ["succeeded", "failed"] {
        registry.add(EVICTED, &[("eviction_result", result)], 0);
    }
    for (_, reason) in SKIPPING_LIMITS {
        for direction in ["up", "down"] {
            registry.add(SKIPPED, &[("direction", direction), ("reason", reason)], 0);
        }
    }
}

pub(super) fn after_pass(registry: &Registry, pass: &Pass, per_group: bool) {
    let Pass { plan, snapshot, config, now } = *pass;
    cluster(registry, &plan.report, snapshot, config);
    pods(registry, &plan.report, config);
    nodes(registry, &plan.report, snapshot, config);
    disruptions(registry, &plan.report);
    if per_group {
        groups(registry, &plan.report);
    }
    let (is_synced, is_scaling) = (!is_unsynced(&plan.report), plan.report.cluster.hold.is_none());
    let activities = [
        ("main", true),
        ("mainSuccessful", is_synced),
        ("autoscaling", is_scaling),
        ("scaleUp", is_scaling),
        ("scaleDown", is_scaling),
    ];
    for (activity, _) in activities.into_iter().filter(|(_, done)| *done) {
        registry.set(LAST_ACTIVITY, &[("activity", activity)], now.unix_seconds() as f64);
    }
    for failure in &plan.failed_scale_ups {
        let reason = ("reason", failure.backoff.failure.stock_code());
        let template = plan.report.groups.iter().find(|g| g.id == failure.group).and_then(|g| g.template.as_ref());
        count_nodes(registry, [FAILED_SCALE_UPS, FAILED_GPU_SCALE_UPS], &[reason], template.map(|t| &t.node), 1);
        registry.add(FAILED_NODES, &[reason], failure.machines);
    }
}

fn cluster(registry: &Registry, report: &Report, snapshot: &Snapshot, config: &Config) {
    let ClusterReport { hold, counts, cooldown, cost, estimated_cost, .. } = &report.cluster;
    registry.set(SAFE, &[], matches!(hold, None | Some(Hold::Paused)));
    registry.set(PAUSED, &[], config.policy.pause);
    registry.set(COST, &[], *cost);
    registry.set(ESTIMATED_COST, &[], *estimated_cost);
    registry.set(COOLDOWN, &[], cooldown.is_some());
    for (state, count) in [
        ("ready", counts.ready),
        ("unready", counts.unready),
        ("notStarted", counts.starting),
        ("suspended", counts.suspended),
        ("unregistered", counts.unregistered),
        ("longUnregistered", counts.long_unregistered),
    ] {
        registry.set(NODES, &[("state", state)], count);
    }
    let (derived, own): (Vec<_>, Vec<_>) = autoscaled_groups(report).partition(|(group, _)| group.derived.is_some());
    registry.set(GROUPS, &[("node_group_type", "autoscaled")], own.len() as f64);
    registry.set(GROUPS, &[("node_group_type", "autoprovisioned")], derived.len() as f64);
    for (name, state) in
        [("offered", DerivedState::Offered), ("created", DerivedState::Created), ("retired", DerivedState::Retired)]
    {
        let count = report.groups.iter().flat_map(|group| &group.derived).filter(|found| found.state == state).count();
        registry.set(DERIVED_GROUPS, &[("state", name)], count as f64);
    }
    let most: f64 = own.iter().map(|(_, bounds)| f64::from(bounds.max)).fold(0.0, |sum, max| sum + max);
    registry.set(MAX_NODES, &[], config.limits.max_nodes.map_or(most, |limit| most.min(limit.into())));
    for (metric, range) in [(CORE_LIMITS, config.limits.cores), (MEMORY_LIMITS, config.limits.memory)] {
        registry.set(metric, &[("direction", "minimum")], range.min as f64);
        registry.set(metric, &[("direction", "maximum")], range.max as f64);
    }
    registry.replace(UNSYNCED, snapshot.unsynced().map(|kind| ([("kind", kind.name())], 1.0)));
    registry.set(UNREADABLE, &[], snapshot.unreadable().count() as f64);
}

fn pods(registry: &Registry, report: &Report, config: &Config) {
    let (mut unschedulable, mut unprocessed) = (0, 0);
    for pod in report.pending.iter().flat_map(|batch| &batch.pods).filter(|pod| pod.deletion.is_none()) {
        let scheduler = pod.attributes.scheduler.as_deref().unwrap_or(keys::DEFAULT_SCHEDULER);
        match pod.state {
            PodState::Unschedulable => unschedulable += 1,
            PodState::Queued if config.pods.bypassed_schedulers.iter().any(|s| &**s == scheduler) => unprocessed += 1,
            _ => {}
        }
    }
    registry.set(UNSCHEDULABLE, &[("type", "unschedulable")], unschedulable);
    registry.set(UNSCHEDULABLE, &[("type", "scheduler_unprocessed")], unprocessed);
    let disputed = report.pending.iter().filter(|batch| batch.disagreement.is_some());
    registry.set(DISPUTED, &[], disputed.map(|batch| batch.pods.len()).sum::<usize>() as f64);

    for (limit, reason) in SKIPPING_LIMITS {
        let refusals = report.pending.iter().flat_map(|batch| match &batch.verdict {
            PodVerdict::Stuck { refusals } => &refusals[..],
            _ => &[],
        });
        let limited = refusals.filter(|GroupRefusal { refusal, .. }| {
            matches!(refusal, Refusal::Limits { breaches } if breaches.iter().any(|breach| breach.limit == limit))
        });
        let groups: BTreeSet<_> = limited.map(|refusal| &refusal.group).collect();
        registry.add(SKIPPED, &[("direction", "up"), ("reason", reason)], groups.len() as f64);
    }
}

fn nodes(registry: &Registry, report: &Report, snapshot: &Snapshot, config: &Config) {
    let (mut unneeded, mut removing, mut unremovable) = (0, 0, BTreeMap::<&str, f64>::new());
    let mut blocked = BTreeMap::<&str, f64>::new();
    for node in &report.nodes {
        match &node.verdict {
            NodeVerdict::Unneeded { .. } => unneeded += 1,
            NodeVerdict::Removing { step } => removing += i32::from(*step != RemovalStep::Deleting),
            NodeVerdict::Stays { blockers } => {
                if let Some(blocker) = blockers.first() {
                    *blocked.entry(blocker.reason_code()).or_default() += 1.0;
                }
            }
        }
        if let Some(reason) = stock_reason(node) {
            *unremovable.entry(reason).or_default() += 1.0;
        }
    }
    registry.replace(BLOCKED, blocked.into_iter().map(|(reason, count)| ([("reason", reason)], count)));
    registry.set(STEERED_NODES, &[], report.nodes.iter().filter(|node| node.deletion_cost.is_some()).count() as f64);
    registry.set(STEERED_PODS, &[], snapshot.steered_pods().len() as f64);
    registry.set(DETACHED_PODS, &[], snapshot.detached_pods().len() as f64);
    registry.set(UNNEEDED, &[], unneeded);
    registry.set(REMOVING, &[], removing);
    registry.replace(UNREMOVABLE, unremovable.into_iter().map(|(reason, count)| ([("reason", reason)], count)));

    let (mut cores, mut memory, mut taints) = (0.0, 0.0, BTreeMap::<&str, f64>::new());
    for node in snapshot.nodes() {
        if node.taint(keys::DELETION_TAINT).is_none() {
            cores += (node.capacity.milli_cpu as f64 / 1000.0).ceil();
            memory += node.capacity.memory as f64;
        }
        node.taints.iter().for_each(|taint| *taints.entry(taint_type(&taint.key, config)).or_default() += 1.0);
    }
    registry.set(CORES, &[], cores);
    registry.set(MEMORY, &[], memory);
    registry.replace(TAINTS, taints.into_iter().map(|(kind, count)| ([("type", kind)], count)));
}

fn disruptions(registry: &Registry, report: &Report) {
    // So that a dashboard shows none, and not "no data".
    let mut counts = BTreeMap::from([((RemovalReason::Underutilized.to_string(), "draining"), 0.0)]);
    for disruption in &report.disruptions {
        *counts.entry((disruption.reason.to_string(), disruption.phase)).or_default() += 1.0;
    }
    let series = counts.iter().map(|((reason, phase), count)| ([("reason", &**reason), ("phase", *phase)], *count));
    registry.replace(DISRUPTIONS, series);
}

/// The stock autoscaler's `UnremovableReason` for a node, as a number. It does not count nodes outside its groups.
fn stock_reason(node: &NodeReport) -> Option<&'static str> {
    Some(match &node.verdict {
        NodeVerdict::Removing { .. } => "10",
        NodeVerdict::Unneeded { wait: Wait::Completion { .. }, .. } => "18",
        NodeVerdict::Unneeded { wait: Wait::Timer { .. }, .. } if node.state == NodeState::Unready => "5",
        NodeVerdict::Unneeded { wait: Wait::Timer { .. }, .. } => "4",
        NodeVerdict::Unneeded { .. } => return None,
        NodeVerdict::Stays { blockers } => blockers.first()?.stock_reason()?,
    })
}

fn taint_type<'a>(key: &'a str, config: &Config) -> &'a str {
    if keys::OWN_TAINTS.contains(&key) || keys::CONDITION_TAINTS.contains(&key) {
        key
    } else if key.starts_with(keys::STARTUP_TAINT_PREFIXES[1]) {
        keys::STARTUP_TAINT_PREFIXES[1]
    } else if config.templates.is_startup_taint(key) {
        "startup-taint"
    } else if config.templates.is_passing_taint(key) {
        "status-taint"
    } else {
        "other"
    }
}

fn groups(registry: &Registry, report: &Report) {
    let groups: Vec<_> =
        autoscaled_groups(report).map(|(group, bounds)| (group.id.to_string(), group, bounds)).collect();
    let values =
        |(_, group, bounds): &(_, &GroupReport, Bounds)| [bounds.min, bounds.max, group.replicas, group.healthy.into()];
    for (at, metric) in [GROUP_MIN, GROUP_MAX, GROUP_TARGET, GROUP_HEALTHY].into_iter().enumerate() {
        registry.replace(metric, groups.iter().map(|entry| ([("node_group", &*entry.0)], values(entry)[at].into())));
    }
    let backoffs = groups.iter().map(|(id, group, _)| {
        let reason = group.backoff.as_ref().map_or("", |backoff| backoff.failure.stock_code());
        ([("node_group", id.as_str()), ("reason", reason)], group.backoff.is_some().into())
    });
    registry.replace(GROUP_BACKOFF, backoffs);
}

pub(super) fn after_action(registry: &Registry, action: &Action, outcome: &Outcome, snapshot: &Snapshot) {
    let (result, error) = match outcome {
        Outcome::Done => ("done", None),
        Outcome::Stale(_) => ("stale", None),
        Outcome::Refused(_) => ("refused", None),
        Outcome::Failed(_) if matches!(action, Action::Grow { .. } | Action::Shrink { .. }) => {
            ("failed", Some("cloudProviderError"))
        }
        Outcome::Failed(_) => ("failed", Some("apiCallError")),
        Outcome::Unknown(_) => ("unknown", Some("transientError")),
    };
    registry.add(ACTIONS, &[("action", action_name(action)), ("outcome", result)], 1);
    error.into_iter().for_each(|kind| registry.add(ERRORS, &[("type", kind)], 1));
    match (action, outcome) {
        (Action::Grow { resize, template, purpose }, Outcome::Done) => {
            if let Some(choice) = purpose.choice() {
                registry.add(COSTLIER, &[("reason", choice.reason.code())], 1);
            }
            count_nodes(registry, [SCALED_UP, SCALED_UP_GPU], &[], Some(&template.node), resize.to - resize.from);
        }
        (Action::Grow { template, .. }, Outcome::Failed(_)) => {
            let reason = [("reason", "cloudProviderError")];
            count_nodes(registry, [FAILED_SCALE_UPS, FAILED_GPU_SCALE_UPS], &reason, Some(&template.node), 1);
        }
        (Action::Shrink { machines, .. }, Outcome::Done) => {
            for deletion in machines {
                let node = deletion.node.as_ref().and_then(|node| snapshot.node(&node.key.name));
                let reason = [("reason", &*deletion.cause.to_string())];
                match deletion.cause {
                    RemovalReason::Failed => {}
                    RemovalReason::Cancelled => registry.add(CANCELLED, &[], 1),
                    RemovalReason::Unregistered => registry.add(UNREGISTERED_REMOVED, &[], 1),
                    _ => count_nodes(registry, [SCALED_DOWN, SCALED_DOWN_GPU], &reason, node, 1),
                }
            }
        }
        (Action::Release { why, .. }, Outcome::Done) => {
            let why = serde_json::to_value(why).unwrap_or_default();
            registry.add(ROLLBACKS, &[("reason", why["code"].as_str().unwrap_or_default())], 1);
        }
        (Action::Evict { .. } | Action::EvictOrphan { .. }, Outcome::Done) => {
            registry.add(EVICTED, &[("eviction_result", "succeeded")], 1)
        }
        (Action::Evict { .. }, Outcome::Refused(_) | Outcome::Failed(_)) => {
            registry.add(EVICTED, &[("eviction_result", "failed")], 1);
        }
        _ => {}
    }
}

/// Counts nodes like `node` in the first metric and, if they have a GPU, in the deprecated second.
fn count_nodes(registry: &Registry, [all, with_gpu]: [Metric; 2], labels: Labels, node: Option<&Node>, count: u32) {
    let mut kind = NO_GPU;
    if let Some(node) = node
        && let Some(resource) = keys::GPU_RESOURCES.into_iter().find(|name| node.capacity.get(name) > 0)
    {
        kind[0].1 = resource;
        kind[1].1 = if node.labels.has(keys::ACCELERATOR) { "not-listed" } else { "generic" };
        registry.add(with_gpu, &[labels, &kind[..2]].concat(), count);
    }
    registry.add(all, &[labels, &kind].concat(), count);
}
