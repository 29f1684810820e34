//! The edits that a remedy is made of, and what each does to the planner's input.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bellows_core::config::Range;
use bellows_core::model::*;
use bellows_core::policy::DerivedGroups;
use bellows_core::report::Limit;
use bellows_core::{Config, Snapshot};
use serde::Serialize;

use crate::owner::Owner;
use crate::words::{names, percent, resource};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Change {
    /// Memory is in bytes, and a whole number of GiB.
    RaiseLimit {
        limit: Limit,
        to: i64,
    },
    LowerFloor {
        limit: Limit,
        to: i64,
    },
    EnableScaleDown,
    Threshold {
        to: f64,
    },
    EnforceMinimum,
    PriorityCutoff {
        to: i32,
    },
    IgnoreLabel {
        key: Str,
    },
    /// Several groups are the zones of one ROSA machine pool, which are edited together.
    GroupMaximum {
        groups: Vec<ObjectId>,
        to: u32,
    },
    GroupMinimum {
        groups: Vec<ObjectId>,
        to: u32,
    },
    GroupThreshold {
        group: ObjectId,
        to: f64,
    },
    GroupLabel {
        groups: Vec<ObjectId>,
        key: Str,
        value: Str,
    },
    AllowRemoval {
        node: Str,
    },
    Request {
        owner: Owner,
        resource: Str,
        to: i64,
    },
    Tolerate {
        owner: Owner,
        taint: Taint,
    },
    SafeToEvict {
        owner: Owner,
    },
    ExcuseVolume {
        owner: Owner,
        volume: Str,
    },
    LoosenBudget {
        budget: ObjectKey,
    },
    AddBudget {
        owner: Owner,
        labels: Labels,
    },
    StartFirst {
        owner: Owner,
    },
    Consolidate,
    DeriveGroups {
        entries: Vec<DerivedTypes>,
    },
}

/// An entry of the policy's `derivedGroups`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DerivedTypes {
    pub like: Str,
    pub instance_types: Vec<Str>,
}

/// The bounds on what a limit counts. No limit on nodes is a maximum of 0.
pub fn range_of(limit: &Limit, config: &Config) -> Range {
    let limits = &config.limits;
    match limit {
        Limit::Nodes => Range { min: 0, max: limits.max_nodes.map_or(0, i64::from) },
        Limit::Cores => limits.cores,
        Limit::Memory => limits.memory,
        Limit::Gpu { accelerator } => {
            let listed = limits.gpus.iter().find(|(name, _)| name == accelerator);
            listed.map_or(Range { min: 0, max: 0 }, |(_, range)| *range)
        }
    }
}

fn set_range(limit: &Limit, range: Range, config: &mut Config) {
    let limits = &mut config.limits;
    match limit {
        Limit::Nodes => limits.max_nodes = u32::try_from(range.max).ok(),
        Limit::Cores => limits.cores = range,
        Limit::Memory => limits.memory = range,
        Limit::Gpu { accelerator } => {
            limits.gpus.iter_mut().filter(|(name, _)| name == accelerator).for_each(|(_, old)| *old = range)
        }
    }
}

impl Change {
    /// Memory limits are set in whole GiB.
    pub fn raise_limit(limit: &Limit, needed: i64) -> Change {
        let unit = if *limit == Limit::Memory { GIB } else { 1 };
        Change::RaiseLimit { limit: limit.clone(), to: needed.saturating_add(unit - 1) / unit * unit }
    }

    /// Whether both set the same thing, so that the later one replaces the other.
    pub fn overlaps(&self, other: &Change) -> bool {
        use Change::*;
        match (self, other) {
            (RaiseLimit { limit: a, .. }, RaiseLimit { limit: b, .. }) => a == b,
            (LowerFloor { limit: a, .. }, LowerFloor { limit: b, .. }) => a == b,
            (GroupMaximum { groups: a, .. }, GroupMaximum { groups: b, .. }) => a == b,
            (GroupMinimum { groups: a, .. }, GroupMinimum { groups: b, .. }) => a == b,
            (Request { owner: a, resource: x, .. }, Request { owner: b, resource: y, .. }) => (a, x) == (b, y),
            (Threshold { .. }, Threshold { .. }) => true,
            _ => self == other,
        }
    }

    /// The snapshot is copied only by a change that touches it.
    pub fn apply(&self, snapshot: &mut Cow<'_, Snapshot>, config: &mut Config) {
        match self {
            Change::RaiseLimit { limit, to } => set_range(limit, Range { max: *to, ..range_of(limit, config) }, config),
            Change::LowerFloor { limit, to } => set_range(limit, Range { min: *to, ..range_of(limit, config) }, config),
            Change::EnableScaleDown => config.scale_down.enabled = true,
            Change::Threshold { to } => config.scale_down.utilization_threshold = *to,
            Change::Consolidate => (config.policy.consolidation.enabled, config.policy.steering) = (true, true),
            Change::DeriveGroups { entries } => {
                config.policy.derived_groups.extend(entries.iter().map(|entry| DerivedGroups {
                    like: entry.like.clone(),
                    instance_types: entry.instance_types.iter().map(|name| (name.clone(), true)).collect(),
                    spot: None,
                    delete_after: DerivedGroups::DELETE_AFTER,
                }));
            }
            Change::EnforceMinimum => config.scale_up.enforce_minimum = true,
            Change::PriorityCutoff { to } => config.pods.priority_cutoff = *to,
            Change::IgnoreLabel { key } => config.balancing.ignored_labels.push(key.clone()),
            Change::GroupMaximum { groups, to } => edit_bounds(snapshot, groups, |bounds| bounds.max = *to),
            Change::GroupMinimum { groups, to } => edit_bounds(snapshot, groups, |bounds| bounds.min = *to),
            Change::GroupThreshold { group, to } => edit_groups(snapshot, std::slice::from_ref(group), |group| {
                group.options.utilization_threshold = Some(*to)
            }),
            Change::GroupLabel { groups, key, value } => {
                edit_groups(snapshot, groups, |group| group.declared.labels.set(key.clone(), value.clone()))
            }
            Change::AllowRemoval { node } => {
                if let Some(node) = snapshot.node(node).cloned() {
                    let id = ObjectId::new(Kind::Node, ObjectKey::global(node.name.clone()));
                    snapshot.to_mut().put(id, Object::Node(Box::new(Node { scale_down_disabled: false, ..node })));
                }
            }
            Change::Request { owner, resource, to } => {
                edit_pods(snapshot, owner, |pod| Arc::make_mut(&mut pod.shape).requests.set(resource, *to))
            }
            Change::Tolerate { owner, taint } => edit_pods(snapshot, owner, |pod| {
                let (key, value) = (Some(taint.key.clone()), Some(taint.value.clone()));
                let placement = Arc::make_mut(&mut Arc::make_mut(&mut pod.shape).placement);
                placement.tolerations.push(Toleration { key, value, effect: Some(taint.effect) });
            }),
            Change::SafeToEvict { owner } => edit_pods(snapshot, owner, |pod| {
                Arc::make_mut(&mut pod.attributes).safe_to_evict = Some(SafeToEvict::Yes)
            }),
            Change::StartFirst { owner } => edit_pods(snapshot, owner, |pod| {
                Arc::make_mut(&mut pod.attributes).annotations.set(keys::START_FIRST, "true")
            }),
            Change::ExcuseVolume { owner, .. } => {
                edit_pods(snapshot, owner, |pod| Arc::make_mut(&mut pod.attributes).local_volume = None)
            }
            Change::LoosenBudget { budget } => {
                let covers =
                    |pod| snapshot.budgets_of(pod).find(|(key, _)| *key == budget).map(|(_, found)| found.clone());
                let found = snapshot.pods().find_map(|pod| covers(pod));
                found.into_iter().for_each(|found| put_budget(snapshot, budget, found.selector));
            }
            Change::AddBudget { owner, labels } => {
                let wanted = labels.iter().map(|(key, value)| Requirement::equals(key.clone(), value.clone()));
                put_budget(snapshot, &owner.key, Some(Selector(wanted.collect())));
            }
        }
    }
}

fn put_budget(snapshot: &mut Cow<'_, Snapshot>, key: &ObjectKey, selector: Option<Selector>) {
    let id = ObjectId::new(Kind::PodDisruptionBudget, key.clone());
    snapshot.to_mut().put(id, Object::Budget(Budget { selector, allowed: 1, is_short: false }));
}

fn edit_groups(snapshot: &mut Cow<'_, Snapshot>, ids: &[ObjectId], edit: impl Fn(&mut Group)) {
    for mut group in ids.iter().filter_map(|id| snapshot.group(id).cloned()).collect::<Vec<_>>() {
        edit(&mut group);
        snapshot.to_mut().put(group.id.clone(), Object::Group(Box::new(group)));
    }
}

fn edit_bounds(snapshot: &mut Cow<'_, Snapshot>, ids: &[ObjectId], edit: impl Fn(&mut Bounds)) {
    edit_groups(snapshot, ids, |group| {
        if let Scaling::Auto(bounds) = &mut group.scaling {
            edit(bounds);
        }
    });
}

fn edit_pods(snapshot: &mut Cow<'_, Snapshot>, owner: &Owner, edit: impl Fn(&mut Pod)) {
    for mut pod in snapshot.pods().filter(|pod| owner.owns(pod)).map(|pod| Pod::clone(pod)).collect::<Vec<_>>() {
        edit(&mut pod);
        snapshot.to_mut().put(ObjectId::new(Kind::Pod, pod.key.clone()), Object::Pod(pod));
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Change::RaiseLimit { limit, to } => write!(f, "raise the limit on {limit} to {}", limit.amount(*to)),
            Change::LowerFloor { limit, to } => write!(f, "lower the minimum of {limit} to {}", limit.amount(*to)),
            Change::EnableScaleDown => write!(f, "turn scale-down on"),
            Change::Threshold { to } => write!(f, "raise the utilization threshold to {}", percent(*to)),
            Change::Consolidate => write!(f, "turn consolidation on"),
            Change::DeriveGroups { .. } => write!(f, "let it add other machine types"),
            Change::EnforceMinimum => write!(f, "have the minimums enforced"),
            Change::PriorityCutoff { to } => write!(f, "lower the priority cutoff to {to}"),
            Change::IgnoreLabel { key } => write!(f, "have balancing ignore the label {key}"),
            Change::GroupMaximum { groups, to } => write!(f, "raise the maximum of {} to {to}", names(groups)),
            Change::GroupMinimum { groups, to } => write!(f, "lower the minimum of {} to {to}", names(groups)),
            Change::GroupThreshold { group, to } => {
                write!(f, "raise the utilization threshold of {} to {}", group.key.name, percent(*to))
            }
            Change::GroupLabel { groups, key, value } => {
                write!(f, "label new nodes of {} {key}={value}", names(groups))
            }
            Change::AllowRemoval { .. } => write!(f, "take the scale-down-disabled annotation off the node"),
            Change::Request { owner, resource: name, to } => {
                write!(f, "lower {}'s {} request to {}", owner.key.name, resource(name), Amount(name, *to))
            }
            Change::Tolerate { owner, taint } => write!(f, "let {} tolerate {taint}", owner.key.name),
            Change::SafeToEvict { owner } => write!(f, "mark {owner} as safe to evict"),
            Change::ExcuseVolume { owner, volume } => {
                write!(f, "mark {}'s volume {volume} as safe to lose", owner.key.name)
            }
            Change::LoosenBudget { budget } => write!(f, "let the budget {budget} allow one disruption"),
            Change::StartFirst { owner } => {
                write!(f, "have a new pod of {owner} started before the old one is evicted")
            }
            Change::AddBudget { owner, .. } => write!(f, "give {owner} a disruption budget"),
        }
    }
}
