//! Consolidation: removes nodes, whatever their utilization, when their pods run cheaper on others or on new ones.
//!
//! One move is made at a time, and each lowers the cost, so none can undo another.

mod search;
mod zones;

use std::hash::{Hash, Hasher};
use std::time::Duration;

use rustc_hash::FxHasher;

use super::{Method, SearchInput};
use crate::action::RemovalReason;
use crate::fit::NodeId;
use crate::memory::{Disruption, Phase, Search, Target};
use crate::model::ObjectId;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::{ClusterState, NodeGroupId, NodeView};
use crate::plan::disruption::blockers::Scope;
use crate::plan::disruption::{Planner, replacements};
use crate::plan::up::{NewNodes, with_orders};
use crate::policy::weight;
use crate::report::*;
use crate::{Config, Time};

const LONGEST_SEARCH_GAP: Duration = Duration::from_secs(5 * 60);
/// A new move starts its timer afresh, so it has to save this many times as much as the one that waits.
const BETTER: f64 = 1.25;
/// An eviction counts for as much as its pod's share of a node costs in so many hours.
const EVICTION_HOURS: f64 = 2.0;
/// The share by which the load changes before a saving is gone.
const LASTING_CHANGE: f64 = 0.15;
/// How often the estimate of how long a saving lasts is renewed.
const LASTING_STEP: Duration = Duration::from_mins(10);
const SCOPE: Scope = Scope::before_start(false);

pub(super) struct Consolidation;

#[derive(Clone, Default)]
struct Move {
    remove: Vec<NodeId>,
    /// One entry for each new node.
    add: Vec<NodeGroupId>,
}

impl Method for Consolidation {
    fn reason(&self) -> RemovalReason {
        RemovalReason::Consolidated
    }

    fn is_enabled(&self, config: &Config) -> bool {
        config.policy.consolidation.enabled
    }

    fn searches(&self) -> bool {
        true
    }

    fn search(
        &self,
        planner: &mut Planner<'_, '_>,
        last: Option<Disruption>,
        input: SearchInput<'_>,
    ) -> Option<Disruption> {
        let (cluster, now) = (planner.cluster, planner.builder.now);
        let standing = last.as_ref().and_then(|last| {
            let mut proposed = Move::of(cluster, last);
            proposed.remove.retain(|&id| may_remove(planner, id));
            Some((verify(planner, proposed, input)?, last.since))
        });
        if last.is_some() || planner.removals.budget.is_removing() {
            // Once that has ended, the cluster may look as it did at the last search and still deserve another.
            planner.builder.memory.search.is_stale = standing.is_none();
        }
        let to_beat = standing.as_ref().map_or(0.0, |(standing, _)| standing.saving(cluster) * BETTER);
        let found = if is_search_due(planner, input) { search::best_move(planner, input) } else { None };
        let better = found.filter(|found| found.saving(cluster) > to_beat).map(|found| (found, now));
        let (chosen, since) = better.or(standing)?;
        Some(chosen.proposal(cluster, since))
    }

    fn with_fewer_replacements(
        &self,
        planner: &mut Planner<'_, '_>,
        proposal: &Disruption,
        input: SearchInput<'_>,
    ) -> Option<Disruption> {
        let smaller = search::smaller_move(planner, &Move::of(planner.cluster, proposal), input)?;
        Some(smaller.proposal(planner.cluster, proposal.since))
    }

    fn is_worthwhile(&self, cluster: &ClusterState<'_>, going: &[NodeId], replacements: &[NodeId]) -> bool {
        price_of(cluster, going) > price_of(cluster, replacements)
    }
}

/// The move that waits. With `search`, and failing that, the one that consolidation would make next if it were on.
pub(in crate::plan::disruption) fn next_saving(
    planner: &mut Planner<'_, '_>,
    new_nodes: &NewNodes,
    search: bool,
) -> Option<Savings> {
    let cluster = planner.cluster;
    let is_waiting = |disruption: &&Disruption| {
        disruption.reason == RemovalReason::Consolidated
            && matches!(disruption.phase, Phase::Proposed | Phase::AwaitingReplacements)
    };
    let next = match planner.removals.disruptions.iter().find(is_waiting) {
        Some(waiting) => Move::of(cluster, waiting),
        None if search => search::best_move(planner, SearchInput { new_nodes, empty_nodes: &[] })?,
        None => return None,
    };
    Some(Savings {
        retire: next.remove.iter().map(|&id| cluster.nodes[id].node.name.clone()).collect(),
        buy: next.added_groups(cluster),
        per_hour: next.saving(cluster),
        evictions: next.remove.iter().map(|&id| planner.pods_to_evict(id).len() as u32).sum(),
    })
}

fn price_of(cluster: &ClusterState<'_>, nodes: &[NodeId]) -> f64 {
    nodes.iter().map(|&id| cluster.nodes[id].price).sum()
}

impl Move {
    fn of(cluster: &ClusterState<'_>, disruption: &Disruption) -> Move {
        let mut remove: Vec<_> = disruption.node_ids().collect();
        remove.sort_unstable();
        Move { remove, add: replacements::groups_of(cluster, disruption) }
    }

    fn proposal(&self, cluster: &ClusterState<'_>, since: Time) -> Disruption {
        let nodes = self.remove.iter().map(|&id| Target::new(cluster.nodes[id].node, id)).collect();
        Disruption::propose(RemovalReason::Consolidated, nodes, self.added_groups(cluster), since)
    }

    fn added_groups(&self, cluster: &ClusterState<'_>) -> Vec<ObjectId> {
        self.add.iter().map(|&id| cluster.node_groups[id].object.id.clone()).collect()
    }

    fn saving(&self, cluster: &ClusterState<'_>) -> f64 {
        let templates = self.add.iter().filter_map(|&id| cluster.node_groups[id].template.as_ref());
        price_of(cluster, &self.remove) - templates.map(|template| template.price).sum::<f64>()
    }

    /// The saving beyond the least that the policy asks for, or that pays for the evictions within the `hours` that it
    /// is likely to last.
    fn gain(&self, cluster: &ClusterState<'_>, hours: f64) -> f64 {
        let pods_price = |view: &NodeView<'_>| {
            view.price * weight(&view.load.by_workloads()) / weight(&view.node.capacity).max(f64::MIN_POSITIVE)
        };
        let evictions: f64 = self.remove.iter().map(|&id| pods_price(&cluster.nodes[id]) * EVICTION_HOURS).sum();
        let least = price_of(cluster, &self.remove) * cluster.config.policy.consolidation.min_saving;
        self.saving(cluster) - least.max(evictions / hours)
    }
}

/// How many hours a saving is likely to last: until the load has changed so much that the nodes would have emptied or
/// filled anyway. It is infinite for a steady load.
fn lasting_hours(builder: &mut PlanBuilder) -> f64 {
    let step = LASTING_STEP.as_millis() as i64;
    let step_began = Time(builder.now.0 - builder.now.0.rem_euclid(step));
    if !builder.memory.load.is_settled(step_began) {
        builder.reached(step_began + LASTING_STEP);
    }
    let load = &builder.memory.load;
    LASTING_CHANGE * load.at(step_began).max(f64::MIN_POSITIVE) / load.hourly_change(step_began)
}

/// Whether one new node from each of these groups can be had, as an empty node or by an order.
fn may_add(cluster: &ClusterState<'_>, groups: &[NodeGroupId], input: SearchInput<'_>) -> bool {
    with_orders(cluster, input.new_nodes, &replacements::reuse(cluster, groups, input.empty_nodes).1).is_ok()
}

/// What keeps a node out of any move. Its group's size and its pods' places depend on the move.
fn may_remove(planner: &mut Planner<'_, '_>, id: NodeId) -> bool {
    let view = &planner.cluster.nodes[id];
    matches!(planner.removals.verdicts[id], None | Some(NodeVerdict::Stays { .. }))
        && view.state == NodeState::Ready
        && view.load.workloads > 0
        && planner.sim.nodes()[id].promised == 0
        && planner.blocker_before_start(id, SCOPE).is_none()
}

/// Tries a move on the simulated cluster and takes it back. Returns what of it works, if that is worth making.
fn verify(planner: &mut Planner<'_, '_>, mut proposed: Move, input: SearchInput<'_>) -> Option<Move> {
    let cluster = planner.cluster;
    if !may_add(cluster, &proposed.add, input) {
        return None;
    }
    let kept = planner.dry_run_removals(&proposed.remove, &proposed.add, SCOPE);
    proposed.remove.retain(|id| !kept.contains_key(id));
    (proposed.saving(cluster) > 0.0 && proposed.gain(cluster, lasting_hours(planner.builder)) >= 0.0)
        .then_some(proposed)
}

/// A search costs as much as many passes, and gives the same answer until something changes.
fn is_search_due(planner: &mut Planner<'_, '_>, input: SearchInput<'_>) -> bool {
    let cluster = planner.cluster;
    if cluster.has_upcoming_nodes() || input.new_nodes.total > 0 || planner.removals.budget.is_removing() {
        return false;
    }
    let last = planner.builder.memory.search;
    let gap = (cluster.config.scale_down.unneeded_time / 2).min(LONGEST_SEARCH_GAP);
    // The clock may have been turned back.
    let last_at = last.at.filter(|at| *at <= planner.builder.now);
    if last_at.is_some_and(|at| !planner.builder.reached(at + gap)) {
        return false;
    }
    let fingerprint = fingerprint(planner);
    if last.fingerprint == fingerprint && !last.is_stale {
        return false;
    }
    planner.builder.memory.search = Search { fingerprint, at: Some(planner.builder.now), is_stale: false };
    true
}

/// A hash of all that a search depends on.
fn fingerprint(planner: &mut Planner<'_, '_>) -> u64 {
    let (cluster, hasher) = (planner.cluster, &mut FxHasher::default());
    for (id, view) in cluster.nodes.iter().enumerate() {
        let is_free = search::is_removable(planner, id);
        (&view.node.uid, &view.load.requested, view.price.to_bits(), view.node.taints.len()).hash(hasher);
        (&view.node.labels, view.flags.cordoned, view.state == NodeState::Ready, is_free).hash(hasher);
    }
    // Other groups have a template only in a detailed plan, which must decide as a plain one does.
    for (id, node_group) in cluster.node_groups.iter().enumerate().filter(|(_, group)| group.bounds().is_some()) {
        let price = node_group.template.as_ref().map(|template| template.price.to_bits());
        let max = node_group.bounds().map(|bounds| bounds.max);
        (node_group.min, max, node_group.backoff.is_some(), price, search::is_paused(planner, id)).hash(hasher);
        cluster.priority_of(id).hash(hasher);
    }
    let policy = &cluster.config.policy;
    let (rules, limits) = (&policy.consolidation, &policy.disruption);
    (rules.min_saving.to_bits(), rules.allow_spot, rules.allow_lower_priority, &policy.multi_arch_namespaces)
        .hash(hasher);
    (limits.max_nodes, limits.evictions_per_hour, lasting_hours(planner.builder).to_bits()).hash(hasher);
    hasher.finish()
}
