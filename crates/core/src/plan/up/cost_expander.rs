//! The cost expander, which is the default: it picks the node mix that costs least once kube-scheduler has filled it.
//!
//! The tightest packing is a poor choice, since the scheduler takes pods in queue order onto whichever node is ready
//! and strands the large ones. So each mix is simulated in several runs, with nodes turning ready in different orders,
//! and is also charged for its top-up: the further nodes that the stranded pods need.

use std::collections::BTreeMap;

use super::classes::{PodClass, PodSource};
use super::new_nodes::NewNodes;
use super::offers::{ExpansionOption, group_order, obstacle};
use super::placement::{Placements, ScaleUp};
use crate::config::Expander;
use crate::plan::builder::PlanBuilder;
use crate::plan::scheduler_simulation::{QueuedPod, Rng, Scheduler, ScoredNode};

/// The search's budget, in checks of one pod against one node. Comparing the finalists takes up to twice as many again.
const STEPS: usize = 40_000_000;
/// How much dearer a step is where pods have spread or affinity. The runs leave those out, and the exact placement that
/// each mix has to pass does not.
const TOPOLOGY_FACTOR: usize = 8;
/// A rush brings an order every second or two, each for a few more nodes, and each search plays the whole queue.
const RUSH_FACTOR: usize = 16;
const TRIES_PER_NODE: usize = 60;
/// A search that could simulate fewer mixes than this is not begun.
const FEWEST_MIXES: usize = 8;
/// The shares of the nodes that turn ready together, one for each run. Zero is one node at a time.
const READY_SHARES: [f64; 8] = [0.0, 1.0, 0.3, 1.0, 0.0, 0.5, 1.0, 0.15];
/// How many of the best mixes are simulated again, and in how many runs at most.
const FINALISTS: usize = 16;
const FINAL_RUNS: usize = 72;
/// How many controllers make their pods at the same time.
const CONCURRENT_CONTROLLERS: [f32; 2] = [1.0, 4.0];
/// What a top-up counts for, against its price. Its pods wait through a second boot, or a third.
const SECOND_ROUND: f64 = 1.4;
const THIRD_ROUND: f64 = 6.0;

/// The number of nodes from each expansion option.
type Mix = Vec<u32>;

struct Simulation {
    scheduler: Scheduler,
    /// The pods in the order of the queue, for each run.
    queues: Vec<Vec<QueuedPod>>,
    /// The nodes that are on their way already.
    booting: Vec<ScoredNode>,
    /// A node of each expansion option, and its price.
    option_nodes: Vec<(ScoredNode, f64)>,
    top_up_factor: f64,
}

impl Simulation {
    fn expected_cost(&self, mix: &Mix, runs: usize) -> f64 {
        let added =
            || self.option_nodes.iter().zip(mix).flat_map(|(node, count)| std::iter::repeat_n(node, *count as usize));
        let all_nodes: Vec<ScoredNode> =
            self.booting.iter().copied().chain(added().map(|(scored_node, _)| *scored_node)).collect();
        let top_ups = (0..runs).map(|run| {
            let (mut scored_nodes, mut queue, mut rng) = (all_nodes.clone(), self.queues[run].clone(), Rng(run as u64));
            let batch = READY_SHARES[run % READY_SHARES.len()];
            rng.shuffle(&mut scored_nodes);
            for ready in scored_nodes.chunks_mut(((all_nodes.len() as f64 * batch).ceil() as usize).max(1)) {
                queue.retain(|queued| !self.scheduler.place(queued, ready, &mut rng));
            }
            self.top_up(queue)
        });
        added().map(|(_, price)| price).sum::<f64>() + self.top_up_factor * top_ups.sum::<f64>() / runs as f64
    }

    /// The price of nodes for what is left, each the best value when filled largest first.
    fn top_up(&self, mut left: Vec<QueuedPod>) -> f64 {
        left.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let try_place = |scored_node: &mut ScoredNode, queued: &QueuedPod| {
            self.scheduler.fits(queued, scored_node).then(|| scored_node.take(queued)).is_some()
        };
        let mut total = 0.0;
        loop {
            let value = |&(mut scored_node, price): &(ScoredNode, f64)| {
                left.iter()
                    .filter(|queued| try_place(&mut scored_node, queued))
                    .map(|queued| queued.weight)
                    .sum::<f64>()
                    / price
            };
            let best = self.option_nodes.iter().map(|node| (value(node), node)).max_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, &(mut scored_node, price))) = best.filter(|(value, _)| *value > 0.0) else { return total };
            left.retain(|queued| !try_place(&mut scored_node, queued));
            total += price;
        }
    }

    /// Trades a few nodes for others of about the same price.
    fn neighbour(&self, mix: &Mix, rng: &mut Rng) -> Mix {
        let mut mix = mix.clone();
        let mut credit = 0.0;
        for _ in 0..rng.below(4) {
            let held: Vec<_> = (0..mix.len()).filter(|&option| mix[option] > 0).collect();
            if let Some(&option) = held.get(rng.below(held.len())) {
                mix[option] -= 1;
                credit += self.option_nodes[option].1;
            }
        }
        credit += f64::from(rng.unit() - 0.6) * self.option_nodes[rng.below(mix.len())].1;
        for _ in 0..8 {
            let option = rng.below(mix.len());
            if self.option_nodes[option].1 < credit * 1.5 {
                mix[option] += 1;
                credit -= self.option_nodes[option].1;
            }
        }
        mix
    }
}

impl ScaleUp<'_, '_> {
    /// Swaps what was added to `before` for a cheaper mix, if one has room for every pod too.
    pub(super) fn lower_cost(&mut self, before: &NewNodes, builder: &mut PlanBuilder) {
        let by_cost =
            self.cluster.config.scale_up.expanders.iter().all(|e| matches!(e, Expander::Priority | Expander::Price));
        let pods: usize = self.classes.iter().map(|class| class.pods.len()).sum();
        let upcoming_nodes = self.upcoming.iter().map(Vec::len).sum::<usize>();
        let has_topology = self.classes.iter().any(|class| self.sim.is_topological(class.demand));
        let steps = if has_topology { STEPS / TOPOLOGY_FACTOR } else { STEPS };
        let is_small_addition = (self.new_nodes.total - before.total) as usize * 4 < upcoming_nodes;
        let steps = if builder.memory.rush.is_some() && is_small_addition { steps / RUSH_FACTOR } else { steps };
        let most_mixes = steps / (pods * upcoming_nodes * READY_SHARES.len()).max(1);
        let is_plain = |id: usize| {
            self.classes[id].source == PodSource::Pods
                && !self.classes[id].may_change_architecture
                && !self.sim.claims_devices(self.classes[id].demand)
        };
        // Where more is to come than is pending, room that is left over will be used.
        let on_new_nodes = |(class, placements): (&PodClass<'_>, &Placements)| {
            let new = placements.on_nodes.iter().filter(|(node_id, _)| *node_id >= self.cluster.nodes.len());
            class.weight * new.map(|(_, pods)| pods).sum::<usize>() as f64
        };
        let pending: f64 = self.classes.iter().zip(&self.placements_by_class).map(on_new_nodes).sum();
        if self.forecasts.iter().flatten().any(|forecast| forecast.weight > pending) {
            return;
        }
        if !by_cost || pods < 2 || most_mixes < FEWEST_MIXES || !(0..self.classes.len()).all(is_plain) {
            return;
        }
        let (greedy, unserved) = (std::mem::replace(&mut self.new_nodes, before.clone()), self.pods_unserved());
        let mut options = self.options(&(0..self.classes.len()).collect::<Vec<_>>(), builder);
        let mix_of = |new_nodes: &NewNodes, options: &[ExpansionOption]| -> Mix {
            let added = |option: &ExpansionOption| {
                option.members.iter().map(|&id| new_nodes.counts[id] - before.counts[id]).sum()
            };
            options.iter().map(added).collect()
        };
        // The priority expander outranks cost, so only the best tier is mixed.
        let tier = options.iter().map(|option| option.priority).max();
        options.retain(|option| Some(option.priority) == tier);
        let (start, added) = (mix_of(&greedy, &options), greedy.total - before.total);
        let has_missed =
            self.classes.iter().flat_map(|class| &class.barred).any(|(_, empty_node)| empty_node.is_some());
        if has_missed
            || self.cluster.node_groups.iter().any(|node_group| node_group.zone_is_down)
            || options.len() < 2
            || start.iter().sum::<u32>() < added
        {
            self.new_nodes = greedy;
            return;
        }

        self.place_again();
        let runs = (most_mixes / FINALISTS * READY_SHARES.len()).clamp(READY_SHARES.len(), FINAL_RUNS);
        let simulation = self.simulation(&options, runs);
        let mut initial_mixes =
            vec![mix_of(&self.run_expanders(&options, &[Expander::LeastWaste], builder.now), &options)];
        for option in options.iter().take(most_mixes / 2) {
            initial_mixes
                .insert(0, mix_of(&self.run_expanders(std::slice::from_ref(option), &[], builder.now), &options));
        }
        let mut least = simulation.expected_cost(&start, READY_SHARES.len());
        let mut simulated = vec![(least, start.clone(), greedy)];
        let (mut current, mut costs, mut rng) = ((least, start), BTreeMap::new(), Rng(0));
        let tries = (TRIES_PER_NODE * added as usize).min(most_mixes * 4) + initial_mixes.len();
        for attempt in 0..tries {
            if simulated.len() > most_mixes {
                break;
            }
            let mix = initial_mixes.pop().unwrap_or_else(|| simulation.neighbour(&current.1, &mut rng));
            let cost = *costs.entry(mix.clone()).or_insert_with(|| {
                let new_nodes = self.nodes_of_mix(&mix, &options, before, unserved)?;
                let cost = simulation.expected_cost(&mix, READY_SHARES.len());
                least = least.min(cost);
                simulated.push((cost, mix.clone(), new_nodes));
                Some(cost)
            });
            // A slightly worse mix is followed too, less and less, since the runs are noisy.
            let slack = 1.0 + 0.01 * (1.0 - attempt as f64 / tries as f64);
            if let Some(cost) = cost.filter(|cost| *cost < current.0.min(least) * slack) {
                current = (cost, mix);
            }
        }
        // The best of so many mixes was partly lucky, so the finalists are compared over more runs. The greedy mix and
        // that of least waste, if it has room for every pod, came first and are always among them.
        let seeded = simulated.len().min(2);
        simulated[seeded..].sort_by_key(|(cost, ..)| (cost * 1e9) as i64);
        simulated.truncate(FINALISTS);
        simulated.sort_by_cached_key(|(_, mix, _)| (simulation.expected_cost(mix, runs) * 1e9) as i64);
        self.new_nodes = simulated.swap_remove(0).2;
        self.is_mix_searched = true;
        self.place_again();
    }

    /// `None` if the mix passes a limit, has a node that no pod needs, or would leave the next pass with pods to scale
    /// up for.
    fn nodes_of_mix(
        &mut self,
        mix: &Mix,
        options: &[ExpansionOption],
        before: &NewNodes,
        unserved: usize,
    ) -> Option<NewNodes> {
        let (cluster, mut new_nodes) = (self.cluster, before.clone());
        for option in options.iter().zip(mix).flat_map(|(option, count)| std::iter::repeat_n(option, *count as usize)) {
            let can_grow = option.members.iter().copied().filter(|&id| obstacle(cluster, id, &new_nodes).is_none());
            let id = can_grow.min_by_key(|&id| group_order(cluster, id, &new_nodes))?;
            new_nodes.add(id, cluster.node_groups[id].template.as_ref()?, 1);
        }
        self.new_nodes = new_nodes;
        self.place_again();
        let mut added =
            (0..cluster.node_groups.len()).flat_map(|id| self.ordered_now(id).iter().skip(before.counts[id] as usize));
        let all_used = added.all(|&node_id| self.sim.nodes()[node_id].promised > 0);
        (all_used && self.pods_unserved() <= unserved).then(|| self.new_nodes.clone())
    }

    /// The simulated cluster must hold the placements from before this scale-up.
    fn simulation(&self, options: &[ExpansionOption], runs: usize) -> Simulation {
        let cluster = self.cluster;
        let scored_node = |id: usize| {
            cluster.node_groups[id]
                .template
                .as_ref()
                .map(|t| (ScoredNode::new(&t.node.allocatable, &t.free, id), t.price))
        };
        let mut queue = Vec::new();
        for (id, (class, placements)) in self.classes.iter().zip(&self.placements_by_class).enumerate() {
            let on_existing: usize =
                placements.on_nodes.iter().filter(|(node_id, _)| *node_id < cluster.nodes.len()).map(|(_, n)| n).sum();
            queue.extend(
                class.pods[on_existing..]
                    .iter()
                    .map(|pod| ((-i64::from(pod.shape.priority), pod.created), QueuedPod::new(pod, id))),
            );
        }
        let oldest = queue.iter().map(|((_, created), _)| *created).min();
        let has_waited = cluster
            .nodes
            .iter()
            .any(|view| view.node_group.is_some() && view.load.workloads > 0 && Some(view.node.created) > oldest);
        // Creation times are whole seconds. Within one, a controller's pods come one after another, or mixed with a few
        // others'.
        let order = |run: usize| {
            let (mut queue, mut rng) = (queue.clone(), Rng(run as u64));
            let starts: Vec<_> = self.classes.iter().map(|_| rng.unit() * self.classes.len() as f32).collect();
            let overlap = CONCURRENT_CONTROLLERS[run / 2 % 2];
            queue.sort_by_cached_key(|(rank, queued)| (*rank, (starts[queued.class] + rng.unit() * overlap).to_bits()));
            queue.into_iter().map(|(_, queued)| queued).collect()
        };
        let suits = |class: &PodClass<'_>| {
            (0..cluster.node_groups.len())
                .map(|id| class.suits.as_ref().is_some_and(|suits| suits.contains(&id)))
                .collect()
        };
        let booting = self
            .upcoming
            .iter()
            .enumerate()
            .flat_map(|(id, of_group)| of_group.iter().filter_map(move |_| scored_node(id)));
        Simulation {
            scheduler: Scheduler {
                profile: cluster.config.policy.scheduler_profile,
                suits: self.classes.iter().map(suits).collect(),
            },
            queues: (0..runs).map(order).collect(),
            booting: booting.map(|(scored_node, _)| scored_node).collect(),
            option_nodes: options.iter().filter_map(|option| scored_node(option.members[0])).collect(),
            top_up_factor: if has_waited { THIRD_ROUND } else { SECOND_ROUND },
        }
    }
}
