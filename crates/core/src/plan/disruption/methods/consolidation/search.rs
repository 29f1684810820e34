//! Looks for the move that saves most, by simulated annealing. Each guess is judged by simulating the scheduler.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::zones::Zones;
use super::{Move, SCOPE, lasting_hours, may_add, may_remove, verify};
use crate::fit::NodeId;
use crate::memory::Phase;
use crate::model::keys;
use crate::plan::cluster_state::{ClusterState, NodeGroupId};
use crate::plan::disruption::Planner;
use crate::plan::disruption::methods::SearchInput;
use crate::plan::disruption::trial::must_move;
use crate::plan::scheduler_simulation::{QueuedPod, Rng, Scheduler, ScoredNode};
use crate::policy::weight;
use crate::report::DerivedState;

/// Comparisons of a pod with a node, over the whole search.
const STEPS: usize = 40_000_000;
const TRIES_PER_NODE: usize = 300;
/// The least used nodes that a move may remove, and the emptiest others that are simulated as taking their pods.
const REMOVABLE: usize = 40;
const RECEIVING: usize = 60;
/// The most nodes that are tried against one new one, and how many hours that saving has to last.
const MOST_FOR_ONE: usize = 8;
const STEADY_HOURS: f64 = 24.0;
/// A move must find every pod a place in so many runs of the scheduler.
const RUNS: u64 = 4;
/// What an eviction counts for, as a share of a node's price. It settles ties for the move with the fewest.
const EVICTION: f64 = 0.001;
const MOST_EVICTIONS_OF_A_POD: u8 = 2;
/// How long no move counts on a new derived group after the role has refused one. Other moves get their turn meanwhile.
const FORBIDDEN_TIME: Duration = Duration::from_hours(1);

/// The part of the cluster that the search looks at.
struct SearchSpace {
    scheduler: Scheduler,
    /// Real nodes, the removable ones first.
    nodes: Vec<(NodeId, ScoredNode)>,
    removable: usize,
    /// The pods of the removable nodes, largest first, with the index of their node.
    pods: Vec<(usize, QueuedPod)>,
    /// A new node of each group that can give one.
    offers: Vec<(NodeGroupId, ScoredNode)>,
    /// Per removable node and offer, whether the two may not be in one move.
    conflicts: Vec<Vec<bool>>,
}

/// A move, as indexes into the search space.
#[derive(Clone, Default)]
struct Guess {
    remove: Vec<usize>,
    add: Vec<usize>,
}

impl Guess {
    /// Those with one new node fewer, and with all or all but one of the old nodes.
    fn smaller(&self) -> impl Iterator<Item = Guess> {
        let without = |list: &[usize], at| [&list[..at], &list[at + 1..]].concat();
        let distinct = (0..self.add.len()).filter(|&at| !self.add[..at].contains(&self.add[at]));
        distinct.flat_map(move |added| {
            let fewer = (0..self.remove.len()).map(move |at| without(&self.remove, at));
            fewer.chain([self.remove.clone()]).map(move |remove| Guess { remove, add: without(&self.add, added) })
        })
    }
}

impl SearchSpace {
    fn to_move(&self, guess: &Guess) -> Move {
        let remove = guess.remove.iter().map(|&node| self.nodes[node].0).collect();
        Move { remove, add: guess.add.iter().map(|&offer| self.offers[offer].0).collect() }
    }

    fn to_guess(&self, proposed: &Move) -> Option<Guess> {
        let node = |id: &NodeId| self.nodes[..self.removable].iter().position(|(other, _)| other == id);
        let offer = |id: &NodeGroupId| self.offers.iter().position(|(other, _)| other == id);
        let remove = proposed.remove.iter().map(node).collect::<Option<_>>()?;
        Some(Guess { remove, add: proposed.add.iter().map(offer).collect::<Option<_>>()? })
    }

    fn has_conflict(&self, guess: &Guess) -> bool {
        guess.remove.iter().any(|&node| guess.add.iter().any(|&offer| self.conflicts[node][offer]))
    }

    /// The number of pods to evict, and the mean weight of those left without a place.
    fn simulate(&self, guess: &Guess, steps: &mut usize) -> (usize, f64) {
        let staying = self.nodes.iter().enumerate().filter(|(at, _)| !guess.remove.contains(at));
        let added = guess.add.iter().map(|&offer| self.offers[offer].1);
        let nodes: Vec<_> = staying.map(|(_, (_, node))| *node).chain(added).collect();
        let moving: Vec<_> = self.pods.iter().filter(|(at, _)| guess.remove.contains(at)).map(|(_, pod)| pod).collect();
        *steps += moving.len() * nodes.len() * RUNS as usize + self.pods.len();
        let unplaced = |seed| {
            let (mut nodes, mut rng) = (nodes.clone(), Rng(seed));
            let left = moving.iter().filter(|pod| !self.scheduler.place(pod, &mut nodes, &mut rng));
            left.fold(0.0, |sum, pod| sum + pod.weight + 1e-6)
        };
        (moving.len(), (0..RUNS).map(unplaced).sum::<f64>() / RUNS as f64)
    }

    /// One large node for many small ones is out of reach of small steps, each of which costs more on the way.
    fn many_for_one(&self) -> impl Iterator<Item = Guess> {
        let runs = (2..=MOST_FOR_ONE)
            .flat_map(|count| (count..=self.removable).step_by(count).map(move |end| end - count..end));
        runs.flat_map(|run| {
            (0..self.offers.len()).map(move |offer| Guess { remove: run.clone().collect(), add: vec![offer] })
        })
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
        edit(&mut guess.remove, self.removable, rng);
        edit(&mut guess.add, self.offers.len(), rng);
        guess.remove.dedup();
        guess
    }
}

pub(super) fn is_removable(planner: &mut Planner<'_, '_>, id: NodeId) -> bool {
    if !may_remove(planner, id) {
        return false;
    }
    let evictions = &planner.builder.memory.evictions;
    let mut pods = planner.cluster.pods_to_evict(id, planner.builder.now);
    pods.all(|pod| must_move(pod) && evictions.counts_of(pod).consolidated < MOST_EVICTIONS_OF_A_POD)
        && planner.cluster.node_group_of(id).is_some_and(|node_group| node_group.deleted_first.is_empty())
        && !planner.has_blocking_pod(id, SCOPE)
}

/// Whether a replacement was lately ordered from the group in vain, or would be.
pub(super) fn is_paused(planner: &Planner<'_, '_>, node_group: NodeGroupId) -> bool {
    let forbidden_at = planner.builder.memory.derivation_forbidden_at;
    if planner.cluster.node_groups[node_group].derived == Some(DerivedState::Offered)
        && forbidden_at.is_some_and(|at| planner.builder.now.since(at) < FORBIDDEN_TIME)
    {
        return true;
    }
    let id = &planner.cluster.node_groups[node_group].object.id;
    let mut done = planner.removals.disruptions.iter().filter(|disruption| matches!(disruption.phase, Phase::Done(_)));
    done.any(|disruption| disruption.replacements.contains(id))
}

pub(super) fn best_move(planner: &mut Planner<'_, '_>, input: SearchInput<'_>) -> Option<Move> {
    let (space, cluster) = (search_space(planner, &[], input)?, planner.cluster);
    let (limits, rules) = (&cluster.config.policy.disruption, &cluster.config.scale_down);
    let most_nodes = limits.max_nodes.unwrap_or(u32::MAX).min(rules.max_parallel_removals) as usize;
    let most_pods = limits.evictions_per_hour.unwrap_or(u32::MAX) as usize;
    let total_price: f64 = space.nodes[..space.removable].iter().map(|(id, _)| cluster.nodes[*id].price).sum();
    let mean_price = total_price / space.removable as f64;
    // Weights are at the default prices, and the nodes may have others.
    let total_weight = space.pods.iter().map(|(_, pod)| pod.weight).sum::<f64>().max(1e-9);
    let unplaced_penalty = (total_price / total_weight).clamp(1.0, 100.0);
    let hours = lasting_hours(planner.builder);
    let zones = Zones::of(cluster, &planner.removals.verdicts);
    let is_allowed = |guess: &Guess, proposed: &Move| {
        proposed.remove.len() <= most_nodes
            && !space.has_conflict(guess)
            && zones.allow(cluster, proposed)
            && keeps_minimums(planner, proposed)
            && may_add(cluster, &proposed.add, input)
    };

    let (tries, mut steps, mut rng) = (TRIES_PER_NODE * space.removable, 0, Rng(0));
    let (mut current, mut best) = ((0.0, Guess::default()), (0.0, None));
    for attempt in 0..tries {
        let progress = (attempt as f64 / tries as f64).max(steps as f64 / STEPS as f64);
        if progress >= 1.0 {
            break;
        }
        let guess = space.neighbour(&current.1, &mut rng);
        let proposed = space.to_move(&guess);
        let least = current.0 + 0.08 * mean_price * (1.0 - progress) * f64::from(rng.unit()).ln();
        let gain = proposed.gain(cluster, hours);
        if gain < least || !is_allowed(&guess, &proposed) {
            continue;
        }
        let (pods, unplaced) = space.simulate(&guess, &mut steps);
        let penalty = if unplaced > 0.0 { unplaced_penalty * unplaced + 0.03 * mean_price } else { 0.0 };
        let value = gain - EVICTION * mean_price * pods as f64 - penalty;
        if pods <= most_pods && value >= least {
            if unplaced == 0.0 && value > best.0 {
                best = (value, Some(proposed));
            }
            current = (value, guess);
        }
    }
    if best.1.is_none() && hours > STEADY_HOURS {
        for guess in space.many_for_one() {
            let proposed = space.to_move(&guess);
            let gain = proposed.gain(cluster, hours);
            if steps < 2 * STEPS && gain > best.0 && is_allowed(&guess, &proposed) {
                let (pods, unplaced) = space.simulate(&guess, &mut steps);
                if pods <= most_pods && unplaced == 0.0 {
                    best = (gain, Some(proposed));
                }
            }
        }
    }
    verify(planner, best.1?, input)
}

/// The move with one new node fewer, if that gains as much. Since the search, the load may have fallen or a node may
/// have left the move, and annealing can end with a new node that only takes the place of one as cheap.
pub(super) fn smaller_move(planner: &mut Planner<'_, '_>, proposed: &Move, input: SearchInput<'_>) -> Option<Move> {
    let (space, cluster) = (search_space(planner, &proposed.remove, input)?, planner.cluster);
    let (hours, zones) = (lasting_hours(planner.builder), Zones::of(cluster, &planner.removals.verdicts));
    let least = proposed.gain(cluster, hours) - 1e-9;
    let mut moves = Vec::new();
    for guess in space.to_guess(proposed)?.smaller() {
        let smaller = space.to_move(&guess);
        let gain = smaller.gain(cluster, hours);
        if gain >= least && zones.allow(cluster, &smaller) && keeps_minimums(planner, &smaller) {
            moves.push((gain, guess, smaller));
        }
    }
    moves.sort_by(|(a, ..), (b, ..)| b.total_cmp(a));
    let fitting = moves.into_iter().filter(|(_, guess, _)| space.simulate(guess, &mut 0).1 == 0.0);
    let mut verified = fitting.filter_map(|(.., smaller)| verify(planner, smaller, input));
    verified.find(|smaller| smaller.gain(cluster, hours) >= least)
}

fn keeps_minimums(planner: &Planner<'_, '_>, proposed: &Move) -> bool {
    let cluster = planner.cluster;
    let groups = || proposed.remove.iter().filter_map(|&id| cluster.nodes[id].node_group);
    groups().all(|group| {
        let added = proposed.add.iter().filter(|&&other| other == group).count();
        let removed = groups().filter(|&other| other == group).count();
        planner.removals.trial.sizes.groups[group] as usize + added >= cluster.node_groups[group].min as usize + removed
    })
}

/// Whether a new node of the group would be the same machine at the same price. Replacing the one by the other only
/// repacks pods, and any saving that shows for it is an error of the estimate.
fn is_like(cluster: &ClusterState<'_>, id: NodeId, node_group: NodeGroupId) -> bool {
    let (view, offered) = (&cluster.nodes[id], &cluster.node_groups[node_group]);
    if view.node_group == Some(node_group) {
        return view.is_current;
    }
    let own_price =
        |id: NodeGroupId| cluster.config.policy.prices.groups.get(&cluster.node_groups[id].object.id.key.name);
    offered.template.as_ref().is_some_and(|template| {
        let (old, new) = (&view.node.capacity, &template.node.capacity);
        let is_same_machine = match view.node_class.instance_type.as_ref().zip(template.node.label(keys::INSTANCE_TYPE))
        {
            Some((old, new)) => old == new,
            // A node reports a little less memory than its machine has.
            None => old.milli_cpu == new.milli_cpu && old.memory.abs_diff(new.memory) <= new.memory.unsigned_abs() / 10,
        };
        is_same_machine
            && template.node.capacity.gpus() == view.node.capacity.gpus()
            && template.node.is_spot() == view.node_class.is_spot
            && own_price(node_group) == view.node_group.and_then(own_price)
    })
}

/// The nodes of `first` are among the removable ones, however much they are used.
fn search_space(planner: &mut Planner<'_, '_>, first: &[NodeId], input: SearchInput<'_>) -> Option<SearchSpace> {
    let cluster = planner.cluster;
    let use_for_money = |id: &NodeId| weight(&cluster.nodes[*id].load.requested) / cluster.nodes[*id].price;
    let mut ids: Vec<_> = (0..cluster.nodes.len()).collect();
    ids.sort_by_cached_key(|id| (!first.contains(id), (use_for_money(id) * 1e6) as i64));
    let mut chosen: Vec<_> = ids.iter().copied().filter(|&id| is_removable(planner, id)).take(REMOVABLE).collect();
    let removable = Some(chosen.len()).filter(|count| *count > 0)?;
    ids.retain(|id| planner.sim.nodes()[*id].takes_pods && !chosen.contains(id));
    ids.sort_by_cached_key(|&id| {
        (cluster.nodes[id].node.is_control_plane(), (-1e6 * weight(&planner.sim.nodes()[id].free)) as i64)
    });
    chosen.extend(ids.into_iter().take(RECEIVING));

    let (mut demands, mut classes, mut pods) = (Vec::new(), FxHashMap::default(), Vec::new());
    for (at, &id) in chosen[..removable].iter().enumerate() {
        for pod in planner.pods_to_evict(id) {
            let demand = planner.sim.demand(pod);
            let class = *classes.entry(demand).or_insert_with(|| {
                demands.push(demand);
                demands.len() - 1
            });
            pods.push((at, QueuedPod::new(pod, class)));
        }
    }
    pods.sort_by(|(_, a), (_, b)| b.weight.total_cmp(&a.weight));

    let checkpoint = planner.sim.checkpoint();
    let mut offered = Vec::new();
    for (id, node_group) in cluster.node_groups.iter().enumerate() {
        if let Some(template) =
            node_group.template.as_ref().filter(|_| may_add(cluster, &[id], input) && !is_paused(planner, id))
        {
            offered.push((id, planner.sim.add(template)));
        }
    }
    let mut conflicts = vec![Vec::new(); removable];
    for &(node_group, added) in &offered {
        planner.removals.trial.replacements = added..added + 1;
        for (&id, conflicts) in chosen.iter().zip(&mut conflicts) {
            conflicts.push(is_like(cluster, id, node_group) || planner.has_blocking_pod(id, SCOPE));
        }
    }
    planner.removals.trial.replacements = 0..0;

    let sim = &*planner.sim;
    let columns: Vec<_> = chosen.iter().copied().chain(offered.iter().map(|(_, added)| *added)).collect();
    // A pod's own spread cannot be judged while it still sits on its node, so that is left to the final trial.
    let suits =
        |demand| columns.iter().map(|&id| sim.has_room(demand, id) && sim.tolerates_neighbours(demand, id)).collect();
    let scheduler =
        Scheduler { profile: cluster.config.policy.scheduler_profile, suits: demands.into_iter().map(suits).collect() };
    let scored = |(column, &id): (usize, &NodeId)| {
        let mut node = ScoredNode::new(&sim.nodes()[id].node.allocatable, &sim.nodes()[id].free, column);
        for pod in cluster.nodes.get(id).into_iter().flat_map(|view| &view.load.pods) {
            node.note_bound_pod(pod);
        }
        node
    };
    let mut nodes: Vec<_> = columns.iter().enumerate().map(scored).collect();
    let offers = offered.iter().map(|(id, _)| *id).zip(nodes.split_off(chosen.len())).collect();
    planner.undo_trial(checkpoint);
    Some(SearchSpace { scheduler, nodes: chosen.into_iter().zip(nodes).collect(), removable, pods, offers, conflicts })
}
