//! The cluster's limits against what its groups may grow to.

use std::collections::BTreeSet;

use bellows_core::model::{Node, ObjectId, Scaling, keys};
use bellows_core::report::{GroupReport, Limit, LimitUse};
use serde::Serialize;

use super::Fault;
use crate::Case;
use crate::remedy::{Change, Depth, Effect, Remedy, Trial};

/// A limit that is lower than some growth needs.
#[derive(Serialize)]
pub struct Shortfall {
    pub limit: Limit,
    pub max: i64,
    pub needed: i64,
    /// The most nodes of that growth that it allows.
    pub room: i64,
    /// The groups whose growth counts toward it.
    pub groups: Vec<ObjectId>,
}

impl Shortfall {
    pub fn raise(&self) -> Change {
        Change::raise_limit(&self.limit, self.needed)
    }
}

fn weight(node: &Node, limit: &Limit) -> i64 {
    match limit {
        Limit::Nodes => 1,
        Limit::Cores => node.capacity.cores(),
        Limit::Memory => node.capacity.memory,
        Limit::Gpu { accelerator } if node.labels.get(keys::ACCELERATOR) == Some(accelerator) => {
            node.allocatable.gpus()
        }
        Limit::Gpu { .. } => 0,
    }
}

/// The limits that would be passed if each group grew by `gain` nodes, the tightest first.
pub fn shortfalls(case: &Case, limits: &[LimitUse], gain: impl Fn(&GroupReport) -> u32) -> Vec<Shortfall> {
    let shortfall = |LimitUse { limit, used, max, .. }: &LimitUse| {
        let max = (*max)?;
        let gains = case
            .autoscaled()
            .filter_map(|g| Some((weight(&g.template.as_ref()?.node, limit), i64::from(gain(g)), &g.id)));
        let mut gains: Vec<_> = gains.filter(|(each, nodes, _)| *each > 0 && *nodes > 0).collect();
        gains.sort();
        let (mut needed, mut room) = (*used, 0);
        for (each, nodes, _) in &gains {
            room += (max.saturating_sub(needed) / each).clamp(0, *nodes);
            needed = needed.saturating_add(each.saturating_mul(*nodes));
        }
        let groups: Vec<_> = gains.into_iter().map(|(.., id)| id.clone()).collect();
        (needed > max && !groups.is_empty()).then(|| Shortfall { limit: limit.clone(), max, needed, room, groups })
    };
    let mut shortfalls: Vec<_> = limits.iter().filter_map(shortfall).collect();
    shortfalls.sort_by_key(|shortfall| shortfall.room);
    shortfalls
}

fn to_maximum(group: &GroupReport) -> u32 {
    match group.scaling {
        Scaling::Auto(bounds) if group.derived.is_none() => bounds.max.saturating_sub(group.replicas),
        _ => 0,
    }
}

pub fn faults(case: &Case) -> Vec<Fault> {
    let limits = shortfalls(case, &case.report().cluster.limits, to_maximum);
    let declared = case.snapshot().groups().map(|group| &group.declared.labels);
    let labels = case.snapshot().nodes().map(|node| &node.labels).chain(declared);
    let known: BTreeSet<_> = labels.filter_map(|labels| labels.get(keys::ACCELERATOR)).cloned().collect();
    let idle = case.config.limits.gpus.iter().filter(|(accelerator, _)| !known.contains(accelerator));
    let idle = idle.map(|(accelerator, _)| Fault::IdleGpuLimit {
        accelerator: accelerator.clone(),
        known: known.iter().cloned().collect(),
    });
    idle.chain((!limits.is_empty()).then_some(Fault::LimitsBeforeMaximums { limits })).collect()
}

pub fn raise(case: &Case, limits: &[Shortfall]) -> Option<Remedy> {
    let changes: Vec<_> = limits.iter().map(Shortfall::raise).collect();
    let after = Trial::run(case, &changes, Depth::Decisions).plan.report.cluster.limits;
    shortfalls(case, &after, to_maximum).is_empty().then(|| Remedy::new(case, changes, Effect::ReachesMaximums))
}
