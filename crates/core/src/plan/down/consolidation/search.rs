//! Looks for the move that saves most, by annealing over plays of the scheduler.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::super::Sweep;
use super::super::pins::{Budgets, must_move};
use super::Swap;
use crate::fit::NodeId;
use crate::model::{Str, keys};
use crate::plan::cluster_state::NodeGroupId;
use crate::plan::scheduler_simulation::{QueuedPod, Rng, Scheduler, ScoredNode};
use crate::plan::up::may_order;
use crate::policy::weight;
use crate::report::{Blocker, NodeState, NodeVerdict};

/// Looks at a pod and a node, over the whole search.
const STEPS: usize = 40_000_000;
const TRIES_PER_NODE: usize = 300;
/// The worst-used nodes that a move may retire, and the roomiest others that are pictured as taking their pods.
const RETIRABLE: usize = 40;
const RECEIVING: usize = 60;
/// A move must find every pod a place in each play.
const PLAYS: u64 = 4;
/// What an eviction counts for, as a share of a node's price. It settles ties for the move with the fewest.
const EVICTION: f64 = 0.001;
const MOST_EVICTIONS_OF_A_POD: u8 = 2;

struct Table {
    scheduler: Scheduler,
    /// Real nodes, the retirable ones first.
    nodes: Vec<(NodeId, ScoredNode)>,
    /// The pods of the retirable nodes, largest first, with the index of their host.
    pods: Vec<(usize, QueuedPod)>,
    retirable: usize,
    offers: Vec<(NodeGroupId, ScoredNode)>,
}

/// Indexes into the table.
#[derive(Clone, Default)]
struct Guess {
    retire: Vec<usize>,
    buy: Vec<usize>,
}

impl Table {
    fn swap(&self, guess: &Guess) -> Swap {
        let retire = guess.retire.iter().map(|&node| self.nodes[node].0).collect();
        Swap { retire, buy: guess.buy.iter().map(|&offer| self.offers[offer].0).collect() }
    }

    /// The pods to evict, and the mean worth of those left without a place.
    fn play(&self, guess: &Guess, steps: &mut usize) -> (usize, f64) {
        let staying =
            self.nodes.iter().enumerate().filter(|(id, _)| !guess.retire.contains(id)).map(|(_, (_, node))| *node);
        let nodes: Vec<_> = staying.chain(guess.buy.iter().map(|&offer| self.offers[offer].1)).collect();
        let moving: Vec<_> =
            self.pods.iter().filter(|(node, _)| guess.retire.contains(node)).map(|(_, pod)| pod).collect();
        *steps += moving.len() * nodes.len() * PLAYS as usize + self.pods.len();
        let stranded = |seed| {
            let (mut nodes, mut rng) = (nodes.clone(), Rng(seed));
            moving
                .iter()
                .filter(|pod| !self.scheduler.place(pod, &mut nodes, &mut rng))
                .fold(0.0, |sum, pod| sum + pod.weight + 1e-6)
        };
        (moving.len(), (0..PLAYS).map(stranded).sum::<f64>() / PLAYS as f64)
    }

    fn neighbour(&self, guess: &Guess, rng: &mut Rng) -> Guess {
        let mut guess = guess.clone();
        let edit = |list: &mut Vec<usize>, choices: usize, rng: &mut Rng| {
            let (drops, adds) = [(0, 0), (0, 0), (0, 1), (0, 1), (1, 0), (1, 1), (1, 1), (1, 2), (2, 1)][rng.below(9)];
            for _ in 0..drops.min(list.len()) {
                list.swap_remove(rng.below(list.len()));
            }
            list.extend((0..adds).filter(|_| choices > 0).map(|_| rng.below(choices)));
            list.sort_unstable();
        };
        edit(&mut guess.retire, self.retirable, rng);
        edit(&mut guess.buy, self.offers.len(), rng);
        guess.retire.dedup();
        guess
    }
}

impl<'a> Sweep<'_, 'a> {
    /// What keeps a node from any move. Its group's size and its pods' places depend on the move.
    pub(super) fn may_retire(&mut self, node_id: NodeId) -> bool {
        let is_open = match &self.verdicts[node_id] {
            Some(NodeVerdict::Stays { blockers }) => {
                matches!(blockers[0], Blocker::Utilized { .. } | Blocker::NoPlace { .. } | Blocker::AtMinimum { .. })
            }
            verdict => verdict.is_none(),
        };
        let (view, simulated) = (&self.cluster.nodes[node_id], &self.sim.nodes()[node_id]);
        is_open && view.state == NodeState::Ready && simulated.promised == 0 && view.load.workloads > 0
    }

    fn is_retirable(&mut self, node_id: NodeId) -> bool {
        if !self.may_retire(node_id) {
            return false;
        }
        let holders = self.holders(node_id);
        let moves = &self.builder.memory.consolidation;
        holders.iter().all(|pod| must_move(pod) && moves.evictions_of(pod) < MOST_EVICTIONS_OF_A_POD)
            && self.first_pin(node_id, Budgets::Heed).is_none()
            && self.cluster.node_group_of(node_id).is_some_and(|node_group| node_group.deleted_first.is_empty())
    }

    pub(super) fn find_swap(&mut self) -> Option<Swap> {
        let (table, cluster) = (self.lay_table()?, self.cluster);
        let (policy, rules) = (&cluster.config.policy, &cluster.config.scale_down);
        let most_nodes = policy.disruption.max_nodes.unwrap_or(u32::MAX).min(rules.max_parallel_removals) as usize;
        let most_pods = policy.disruption.evictions_per_hour.unwrap_or(u32::MAX) as usize;
        let unit = table.nodes[..table.retirable].iter().map(|(node_id, _)| cluster.nodes[*node_id].price).sum::<f64>()
            / table.retirable as f64;
        let weight = table.pods.iter().map(|(_, pod)| pod.weight).sum::<f64>().max(1e-9);
        // Worth is at the default prices, and the nodes may have others.
        let stranding = (unit * table.retirable as f64 / weight).clamp(1.0, 100.0);
        let zones = self.zones();

        let (tries, mut steps, mut rng) = (TRIES_PER_NODE * table.retirable, 0, Rng(0));
        let (mut current, mut best) = ((0.0, Guess::default()), (0.0, None));
        for attempt in 0..tries {
            let progress = (attempt as f64 / tries as f64).max(steps as f64 / STEPS as f64);
            if progress >= 1.0 {
                break;
            }
            let guess = table.neighbour(&current.1, &mut rng);
            let swap = table.swap(&guess);
            let bar = current.0 + 0.08 * unit * (1.0 - progress) * f64::from(rng.unit()).ln();
            let gain = self.saving(&swap) - self.price_retired(&swap) * policy.consolidation.min_saving;
            if gain < bar || swap.retire.len() > most_nodes || !self.is_allowed(&swap, &zones) {
                continue;
            }
            let (pods, stranded) = table.play(&guess, &mut steps);
            let value = gain
                - EVICTION * unit * pods as f64
                - stranding * stranded
                - if stranded > 0.0 { 0.03 * unit } else { 0.0 };
            if pods <= most_pods && value >= bar {
                if stranded == 0.0 && value > best.0 {
                    best = (value, Some(swap));
                }
                current = (value, guess);
            }
        }
        self.verify(best.1?)
    }

    fn lay_table(&mut self) -> Option<Table> {
        let cluster = self.cluster;
        let use_for_money =
            |node_id: &NodeId| weight(&cluster.nodes[*node_id].load.requested) / cluster.nodes[*node_id].price;
        let mut node_ids: Vec<_> = (0..cluster.nodes.len()).collect();
        node_ids.sort_by_cached_key(|node_id| (use_for_money(node_id) * 1e6) as i64);
        let mut chosen: Vec<_> =
            node_ids.iter().copied().filter(|&node_id| self.is_retirable(node_id)).take(RETIRABLE).collect();
        let retirable = Some(chosen.len()).filter(|count| *count > 0)?;
        node_ids.retain(|node_id| self.sim.nodes()[*node_id].open && !chosen.contains(node_id));
        node_ids.sort_by_cached_key(|node_id| {
            (cluster.nodes[*node_id].node.is_control_plane(), (-1e6 * weight(&self.sim.nodes()[*node_id].free)) as i64)
        });
        chosen.extend(node_ids.into_iter().take(RECEIVING));

        let (mut demands, mut classes, mut pods) = (Vec::new(), FxHashMap::default(), Vec::new());
        for (node, &node_id) in chosen[..retirable].iter().enumerate() {
            for pod in self.holders(node_id) {
                let demand = self.sim.demand(pod);
                let class = *classes.entry(demand).or_insert_with(|| {
                    demands.push(demand);
                    demands.len() - 1
                });
                pods.push((node, QueuedPod::new(pod, class)));
            }
        }
        pods.sort_by(|(_, a), (_, b)| b.weight.total_cmp(&a.weight));

        let checkpoint = self.sim.checkpoint();
        let for_sale = (0..cluster.node_groups.len()).filter(|&id| may_order(cluster, &self.bought.new_nodes, &[id]));
        let for_sale: Vec<_> =
            for_sale.filter_map(|id| Some((id, self.sim.add(cluster.node_groups[id].template.as_ref()?)))).collect();
        let columns: Vec<_> = chosen.iter().copied().chain(for_sale.iter().map(|(_, node_id)| *node_id)).collect();
        // A pod's own spread cannot be judged while it still sits on its node, so that is left to the board.
        let suits = |demand| {
            columns
                .iter()
                .map(|&node_id| self.sim.has_room(demand, node_id) && self.sim.tolerates_neighbours(demand, node_id))
                .collect()
        };
        let scheduler = Scheduler {
            profile: cluster.config.policy.scheduler_profile,
            suits: demands.into_iter().map(suits).collect(),
        };
        let node = |(column, &node_id): (usize, &NodeId)| {
            let simulated = &self.sim.nodes()[node_id];
            let mut node = ScoredNode::new(&simulated.node.allocatable, &simulated.free, column);
            cluster
                .nodes
                .get(node_id)
                .into_iter()
                .flat_map(|view| &view.load.pods)
                .for_each(|pod| node.note_bound_pod(pod));
            node
        };
        let mut nodes: Vec<_> = columns.iter().enumerate().map(node).collect();
        let offers = for_sale.iter().map(|(id, _)| *id).zip(nodes.split_off(chosen.len())).collect();
        self.sim.roll_back(checkpoint);
        Some(Table { scheduler, nodes: chosen.into_iter().zip(nodes).collect(), pods, retirable, offers })
    }

    /// The worth of the autoscaled nodes that stay in each zone, and that of the largest.
    fn zones(&self) -> Zones<'a> {
        let mut zones = Zones::default();
        let is_staying = |node_id: &&NodeId| matches!(self.verdicts[**node_id], None | Some(NodeVerdict::Stays { .. }));
        for node_group in self.cluster.node_groups.iter().filter(|node_group| node_group.bounds().is_some()) {
            zones.add(node_group.template.as_ref().and_then(|template| template.node.label(keys::ZONE)), 0.0);
            for node in node_group.nodes.iter().filter(is_staying).map(|&node_id| self.cluster.nodes[node_id].node) {
                zones.add(node.label(keys::ZONE), weight(&node.capacity));
            }
        }
        zones
    }

    fn is_allowed(&self, swap: &Swap, zones: &Zones<'a>) -> bool {
        let (cluster, mut after) = (self.cluster, zones.clone());
        for node in swap.retire.iter().map(|&node_id| cluster.nodes[node_id].node) {
            after.add(node.label(keys::ZONE), -weight(&node.capacity));
        }
        for node in swap.buy.iter().filter_map(|&id| Some(&cluster.node_groups[id].template.as_ref()?.node)) {
            after.add(node.label(keys::ZONE), weight(&node.capacity));
        }
        let keeps_minimum = |id: NodeGroupId| {
            let retired = swap.retire.iter().filter(|&&node_id| cluster.nodes[node_id].node_group == Some(id)).count();
            self.remaining[id] as usize + swap.buy.iter().filter(|&&bought| bought == id).count()
                >= cluster.node_groups[id].min as usize + retired
        };
        after.skew() <= zones.skew().max(zones.largest * 1.05)
            && swap.retire.iter().filter_map(|&node_id| cluster.nodes[node_id].node_group).all(keeps_minimum)
            && may_order(cluster, &self.bought.new_nodes, &swap.buy)
    }
}

#[derive(Clone, Default)]
struct Zones<'a> {
    weight: BTreeMap<&'a Str, f64>,
    largest: f64,
}

impl<'a> Zones<'a> {
    fn add(&mut self, zone: Option<&'a Str>, weight: f64) {
        zone.into_iter().for_each(|zone| *self.weight.entry(zone).or_default() += weight);
        self.largest = self.largest.max(weight);
    }

    fn skew(&self) -> f64 {
        let (least, most) =
            self.weight.values().fold((f64::MAX, 0.0), |(least, most), weight| (weight.min(least), weight.max(most)));
        (most - least).max(0.0)
    }
}
