//! Consolidation: retires nodes, whatever their utilisation, when their pods run cheaper on others or on new ones.
//!
//! One move is made at a time. It has to stand for the unneeded time; then its new nodes are ordered; and only when
//! they are ready are the old ones closed and drained. Each move lowers the cost, so none can undo another.

mod search;
mod together;

use std::hash::{Hash, Hasher};
use std::time::Duration;

use rustc_hash::FxHasher;

pub(super) use together::Together;

use super::Sweep;
use super::candidates::Unneeded;
use super::pins::Budgets;
use super::removal::Running;
use crate::action::{Action, Purpose, RemovalReason};
use crate::fit::NodeId;
use crate::memory::Proposal;
use crate::plan::cluster_state::NodeGroupId;
use crate::plan::totals::NodeSize;
use crate::report::*;

const LONGEST_SEARCH_GAP: Duration = Duration::from_secs(5 * 60);
/// The pause after a move whose new nodes were bought in vain.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60 * 60);
/// A new move starts its timer afresh, so it has to be clearly better than the one that waits.
const BETTER: f64 = 1.25;

#[derive(Clone, Default)]
pub(super) struct Swap {
    retire: Vec<NodeId>,
    /// One entry for each node.
    buy: Vec<NodeGroupId>,
}

impl<'a> Sweep<'_, 'a> {
    /// `empties_wait` tells that an empty node is still to go. The scheduler would send it the evicted pods.
    pub fn consolidate(&mut self, cooldown: Option<Cooldown>, empties_wait: bool, running: &mut Running) {
        if self.cluster.hold.is_some() || self.cluster.snapshot.unsynced().next().is_some() {
            return;
        }
        let mut proposal = self.builder.memory.consolidation.proposal.take();
        let standing = proposal.as_ref().and_then(|proposal| self.confirm(proposal));
        if standing.is_none() && proposal.take().is_some_and(|failed| failed.ordered.is_some()) {
            self.builder.memory.consolidation.next_search = Some(self.builder.now + PAUSE_AFTER_FAILURE);
        }
        let may_change = proposal.as_ref().is_none_or(|proposal| proposal.ordered.is_none()) && running.removals == 0;
        let to_beat = standing.as_ref().map_or(0.0, |swap| self.saving(swap) * BETTER);
        let found = if may_change && self.is_search_due() { self.find_swap() } else { None };
        let (mut proposal, swap) = match found.filter(|swap| self.saving(swap) > to_beat) {
            Some(swap) => (self.propose(&swap), swap),
            None => match proposal.zip(standing) {
                Some(standing) => standing,
                None => return,
            },
        };

        let mut wait = self.swap_waits(&proposal, &swap, cooldown, running).or(empties_wait.then_some(Wait::Turn));
        if wait.is_none() && proposal.ordered.is_none() && !swap.buy.is_empty() {
            self.order_replacements(&swap);
            (proposal.ordered, wait) = (Some(self.builder.now), Some(Wait::Replacement));
        }
        let Some(wait) = wait else { return self.begin_swap(&swap, running) };
        for &node_id in &swap.retire {
            self.sim.close(node_id);
            self.verdicts[node_id] = Some(NodeVerdict::Unneeded { since: proposal.since, wait: wait.clone() });
        }
        self.builder.memory.consolidation.proposal = Some(proposal);
    }

    /// The move that waits, or else the one that consolidation would make next if it were on.
    pub fn savings(&mut self, search: bool) -> Option<Savings> {
        let swap = match self.builder.memory.consolidation.proposal.clone() {
            Some(proposal) => self.resolve(&proposal),
            None => search.then(|| self.find_swap())??,
        };
        let cluster = self.cluster;
        Some(Savings {
            retire: swap.retire.iter().map(|&node_id| cluster.nodes[node_id].node.name.clone()).collect(),
            buy: swap.buy.iter().map(|&id| cluster.node_groups[id].object.id.clone()).collect(),
            per_hour: self.saving(&swap),
            evictions: self.evictions(&swap),
        })
    }

    fn price_retired(&self, swap: &Swap) -> f64 {
        swap.retire.iter().map(|&node_id| self.cluster.nodes[node_id].price).sum()
    }

    fn saving(&self, swap: &Swap) -> f64 {
        let templates = swap.buy.iter().filter_map(|&id| self.cluster.node_groups[id].template.as_ref());
        self.price_retired(swap) - templates.map(|template| template.price).sum::<f64>()
    }

    fn evictions(&self, swap: &Swap) -> u32 {
        swap.retire.iter().map(|&node_id| self.holders(node_id).len() as u32).sum()
    }

    fn propose(&self, swap: &Swap) -> Proposal {
        Proposal {
            retire: swap.retire.iter().map(|&node_id| self.cluster.nodes[node_id].node.uid.clone()).collect(),
            buy: swap.buy.iter().map(|&id| self.cluster.node_groups[id].object.id.clone()).collect(),
            since: self.builder.now,
            ordered: None,
        }
    }

    fn resolve(&self, proposal: &Proposal) -> Swap {
        let cluster = self.cluster;
        Swap {
            retire: (0..cluster.nodes.len())
                .filter(|&node_id| proposal.retire.contains(&cluster.nodes[node_id].node.uid))
                .collect(),
            buy: proposal
                .buy
                .iter()
                .filter_map(|id| cluster.node_groups.iter().position(|node_group| node_group.object.id == *id))
                .collect(),
        }
    }

    fn is_arriving(&self, swap: &Swap) -> bool {
        let mut node_groups = swap.buy.iter().map(|&id| &self.cluster.node_groups[id]);
        node_groups.any(|node_group| node_group.ordering || node_group.booting + node_group.counts.starting > 0)
    }

    /// The part of a proposal that still holds.
    fn confirm(&mut self, proposal: &Proposal) -> Option<Swap> {
        let mut swap = self.resolve(proposal);
        swap.retire.retain(|&node_id| self.may_retire(node_id));
        if proposal.ordered.is_none() {
            return self.verify(swap);
        }
        if self.is_arriving(&swap) {
            return (!swap.retire.is_empty()).then_some(swap);
        }
        self.verify(Swap { buy: Vec::new(), ..swap })
    }

    /// Tries a move on the board and takes it back. Returns what of it works, if that is worth making.
    fn verify(&mut self, mut swap: Swap) -> Option<Swap> {
        let cluster = self.cluster;
        if !crate::plan::up::may_order(cluster, &self.bought.new_nodes, &swap.buy) {
            return None;
        }
        let (checkpoint, sums) = (self.sim.checkpoint(), (self.floor.clone(), self.remaining.clone()));
        for (id, template) in swap.buy.iter().filter_map(|&id| Some((id, cluster.node_groups[id].template.as_ref()?))) {
            self.sim.add(template);
            self.floor.add(NodeSize::of(&template.node), 1);
            self.remaining[id] += 1;
        }
        let kept = self.try_together(&swap.retire, Budgets::Heed);
        self.mover.roll_back(self.sim, checkpoint);
        (self.floor, self.remaining) = sums;
        swap.retire.retain(|node_id| !kept.contains_key(node_id));
        let least = self.price_retired(&swap) * cluster.config.policy.consolidation.min_saving;
        (self.saving(&swap) > 0.0 && self.saving(&swap) >= least).then_some(swap)
    }

    /// A search costs as much as many passes, and gives the same answer until something changes.
    fn is_search_due(&mut self) -> bool {
        let cluster = self.cluster;
        let is_growing = cluster.node_groups.iter().any(|f| f.bounds().is_some() && f.booting + f.counts.starting > 0);
        if is_growing || self.bought.new_nodes.total > 0 {
            return false;
        }
        let mut hasher = FxHasher::default();
        for (view, verdict) in cluster.nodes.iter().zip(&self.verdicts) {
            let blocker = match verdict {
                Some(NodeVerdict::Stays { blockers }) => blockers.first().map(std::mem::discriminant),
                _ => None,
            };
            (&view.node.uid, &view.load.requested, view.price.to_bits(), view.node.cordoned, blocker).hash(&mut hasher);
        }
        // Other groups have a template only in a detailed plan, which must decide as a plain one does.
        for node_group in cluster.node_groups.iter().filter(|node_group| node_group.bounds().is_some()) {
            let price = node_group.template.as_ref().map(|template| template.price.to_bits());
            (node_group.min, node_group.bounds().map(|bounds| bounds.max), node_group.backoff.is_some(), price)
                .hash(&mut hasher);
        }
        cluster.snapshot.budgets.values().for_each(|budget| (budget.allowed > 0).hash(&mut hasher));
        let policy = &cluster.config.policy;
        (policy.consolidation.min_saving.to_bits(), policy.disruption.max_nodes, policy.disruption.evictions_per_hour)
            .hash(&mut hasher);

        let (seen, next) = (self.builder.memory.consolidation.searched, self.builder.memory.consolidation.next_search);
        if seen == hasher.finish() || next.is_some_and(|at| !self.builder.reached(at)) {
            return false;
        }
        let gap = (cluster.config.scale_down.unneeded_time / 2).min(LONGEST_SEARCH_GAP);
        let memory = &mut self.builder.memory.consolidation;
        (memory.searched, memory.next_search) = (hasher.finish(), Some(self.builder.now + gap));
        true
    }

    fn swap_waits(
        &mut self,
        proposal: &Proposal,
        swap: &Swap,
        cooldown: Option<Cooldown>,
        running: &Running,
    ) -> Option<Wait> {
        if proposal.ordered.is_some() && self.is_arriving(swap) {
            return Some(Wait::Replacement);
        }
        let waits = swap.retire.iter().filter_map(|&node_id| self.wait_for_time(node_id, proposal.since, cooldown));
        let wait = waits.collect::<Vec<_>>().into_iter().next();
        wait.or((running.removals > 0).then_some(Wait::Turn))
            .or_else(|| self.wait_to_disrupt(self.evictions(swap), running))
    }

    fn order_replacements(&mut self, swap: &Swap) {
        let cluster = self.cluster;
        let nodes: Vec<_> = swap.retire.iter().map(|&node_id| cluster.nodes[node_id].node.name.clone()).collect();
        for (id, node_group) in cluster.node_groups.iter().enumerate() {
            let count = swap.buy.iter().filter(|&&bought| bought == id).count() as u32;
            let resize = node_group.resize(node_group.replicas + count).filter(|_| count > 0);
            if let Some((resize, template)) = resize.zip(node_group.template.clone()) {
                self.builder.issue(Action::Grow {
                    resize,
                    purpose: Purpose::Replacement { nodes: nodes.clone() },
                    template,
                });
            }
        }
    }

    /// All of its nodes are closed at once, so that no pod moves to one that is drained next.
    fn begin_swap(&mut self, swap: &Swap, running: &mut Running) {
        let kept = self.try_together(&swap.retire, Budgets::Heed);
        for &node_id in swap.retire.iter().filter(|node_id| !kept.contains_key(node_id)) {
            let candidate = Unneeded { node_id, cause: RemovalReason::Consolidated, holders: self.holders(node_id) };
            self.spend_budgets(&candidate.holders);
            self.verdicts[node_id] = Some(match self.begin(&candidate, running) {
                true => NodeVerdict::Removing { step: RemovalStep::Tainting },
                false => NodeVerdict::Unneeded { since: self.builder.now, wait: Wait::Turn },
            });
        }
    }
}
