//! Chooses among expansion options: each is scored on a simulated scale-up, the best is taken, and this repeats for the
//! pods that are left.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::classes::PodClassId;
use super::new_nodes::NewNodes;
use super::offers::{ExpansionOption, GroupOrder, group_order, obstacle};
use super::placement::ScaleUp;
use crate::Time;
use crate::config::Expander;
use crate::fit::{NodeId, Search};
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::NodeGroupId;

/// Past this many checks of a pod class, options are scored on one node each, even for expanders that compare whole
/// scale-ups.
const STEPS: u64 = 5_000_000;
/// What an expected pod is worth against a pending one, so that a tie goes to the node that is surely needed.
const FORECAST_WORTH: f64 = 0.9;

/// A scale-up plan in the making. The simulated cluster holds its nodes and pods.
#[derive(Clone)]
struct PartialPlan {
    new_nodes: NewNodes,
    placed: Vec<usize>,
    /// The nodes that do not exist yet and may have room for a pod that spreads.
    upcoming_with_room: Vec<NodeId>,
    /// The weight of the requests to come that its nodes have room for.
    forecast_taken: f64,
}

#[derive(Default)]
struct Estimate {
    nodes: u32,
    pods: usize,
    priority: i32,
    price: f64,
    weight: f64,
    /// Requested and offered, of CPU and of memory.
    used: [(f64, f64); 2],
}

/// Lower is better. A zone that is down outranks every expander.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Score(bool, Vec<i64>, GroupOrder);

impl Estimate {
    fn scores(&self, option: &ExpansionOption, expanders: &[Expander], now: Time) -> Vec<i64> {
        // Coarse, so that a few KiB of memory do not set equal groups apart.
        let cost = (self.price / self.weight * 1000.0).round() as i64;
        let score = |expander: &Expander| match expander {
            Expander::LeastWaste => {
                (self.used.iter().map(|(asked, all)| 1.0 - asked / all).sum::<f64>() * 1000.0) as i64
            }
            Expander::MostPods => -(self.pods as i64),
            Expander::LeastNodes => self.nodes.into(),
            Expander::Priority => option.priority.map_or(i64::MAX, i64::saturating_neg),
            Expander::Price => cost,
            Expander::Random => {
                let mut hasher = FxHasher::default();
                (now, option.members[0], now).hash(&mut hasher);
                hasher.finish() as i64
            }
        };
        expanders.iter().map(score).chain([-i64::from(self.priority), cost]).collect()
    }
}

impl ScaleUp<'_, '_> {
    /// Adds nodes to the plan for the pods that have no room. Returns whether it did; the pods must then be placed
    /// again.
    pub(super) fn expand(&mut self, expanders: &[Expander], builder: &mut PlanBuilder) -> bool {
        let wanted: Vec<_> = self.unserved().filter(|&id| !self.awaits_room(id)).collect();
        if wanted.is_empty() {
            return false;
        }
        let options = self.options(&wanted, builder);
        let new_nodes = self.run_expanders(&options, expanders, builder.now);
        let before = std::mem::replace(&mut self.new_nodes, new_nodes);
        for option in &options {
            for &id in option.members.iter().filter(|&&id| before.counts[id] == 0) {
                self.forecasts[id].clone_from(&option.forecast);
            }
        }
        self.new_nodes.total > before.total
    }

    /// The new nodes that the expanders choose. The simulated cluster is left as it was.
    pub(super) fn run_expanders(&mut self, options: &[ExpansionOption], expanders: &[Expander], now: Time) -> NewNodes {
        let checkpoint = self.sim.checkpoint();
        let mut partial = PartialPlan {
            new_nodes: self.new_nodes.clone(),
            placed: self.placements_by_class.iter().map(|placements| placements.placed).collect(),
            upcoming_with_room: self.upcoming.concat(),
            forecast_taken: 0.0,
        };
        let compares_whole = expanders.iter().any(|expander| !matches!(expander, Expander::Priority | Expander::Price));
        let has_topology = self.classes.iter().any(|class| self.sim.is_topological(class.demand));
        let mut steps = 0;
        // Each option's score, with the number of new nodes at the time. A score rarely improves, so only the best is
        // computed again.
        let mut scores: Vec<Option<(Score, u32)>> = Vec::new();
        let mut all_scored_at = None;
        let spreading: Vec<_> = (0..self.classes.len()).filter(|&id| self.classes[id].spreads()).collect();
        self.forget_full(&spreading, &mut partial, 0);
        loop {
            let (total, whole) = (partial.new_nodes.total, compares_whole && steps < STEPS);
            let most = if whole || options.len() == 1 { u32::MAX } else { 1 };
            let mut rescore = |scale_up: &mut Self, option| {
                Some((scale_up.score(option, &partial, most, expanders, now, &mut steps)?, total))
            };
            let exhausted = scores.iter().all(Option::is_none);
            if all_scored_at != Some(total) && (whole || scores.is_empty() || (exhausted && has_topology)) {
                scores = options.iter().map(|option| rescore(self, option)).collect();
                all_scored_at = Some(total);
            }
            let Some(((_, at), best)) =
                scores.iter().zip(0..).filter_map(|(score, id)| Some((score.as_ref()?, id))).min()
            else {
                break;
            };
            if *at == total {
                let known = partial.upcoming_with_room.len();
                self.estimate(&options[best], &mut partial, most, &mut steps);
                self.forget_full(&spreading, &mut partial, known);
            } else {
                scores[best] = rescore(self, &options[best]);
            }
        }
        self.sim.roll_back(checkpoint);
        partial.new_nodes
    }

    fn forget_full(&self, spreading: &[PodClassId], partial: &mut PartialPlan, from: usize) {
        let wants = |id: PodClassId, node_id| {
            partial.placed[id] < self.classes[id].pods.len() && self.sim.has_room(self.classes[id].demand, node_id)
        };
        partial
            .upcoming_with_room
            .extract_if(from.., |node_id| !spreading.iter().any(|&id| wants(id, *node_id)))
            .for_each(drop);
    }

    fn score(
        &mut self,
        option: &ExpansionOption,
        partial: &PartialPlan,
        most: u32,
        expanders: &[Expander],
        now: Time,
        steps: &mut u64,
    ) -> Option<Score> {
        let checkpoint = self.sim.checkpoint();
        let estimate = self.estimate(option, &mut partial.clone(), most, steps);
        self.sim.roll_back(checkpoint);
        let group_order = option.members.iter().map(|&id| group_order(self.cluster, id, &partial.new_nodes)).min()?;
        (estimate.nodes > 0).then(|| Score(group_order.0, estimate.scores(option, expanders, now), group_order))
    }

    /// Adds up to `most` nodes of an option, each from the first member in turn whose node takes a pod.
    fn estimate(
        &mut self,
        option: &ExpansionOption,
        partial: &mut PartialPlan,
        most: u32,
        steps: &mut u64,
    ) -> Estimate {
        let mut estimate = Estimate { priority: i32::MIN, ..Estimate::default() };
        let (mut members, mut classes) = (option.members.clone(), option.classes.clone());
        while estimate.nodes < most {
            classes.retain(|&class| partial.placed[class] < self.classes[class].pods.len());
            members.retain(|&id| obstacle(self.cluster, id, &partial.new_nodes).is_none());
            members.sort_by_key(|&id| group_order(self.cluster, id, &partial.new_nodes));
            *steps += classes.len() as u64;
            let earlier_weight = estimate.weight;
            let mut takers = members.iter().filter(|_| !classes.is_empty());
            let Some(&added) = takers.find(|&&id| self.fill_one(id, &classes, partial, &mut estimate)) else { break };
            if let Some((forecast, template)) =
                option.forecast.as_ref().zip(self.cluster.node_groups[added].template.as_ref())
            {
                let held = forecast.held_by(template, estimate.weight - earlier_weight, partial.forecast_taken);
                estimate.weight += held * FORECAST_WORTH;
                partial.forecast_taken += held;
            }
        }
        estimate
    }

    fn fill_one(
        &mut self,
        node_group: NodeGroupId,
        classes: &[PodClassId],
        partial: &mut PartialPlan,
        estimate: &mut Estimate,
    ) -> bool {
        let Some(template) = &self.cluster.node_groups[node_group].template else { return false };
        let checkpoint = self.sim.checkpoint();
        let node_id = self.sim.add(template);
        let mut filled = Vec::new();
        for &id in classes {
            let (class, before) = (&self.classes[id], partial.placed[id]);
            while partial.placed[id] < class.pods.len() && self.sim.fits(class.demand, node_id) {
                partial.placed[id] += class.place(partial.placed[id], node_id, self.sim);
            }
            filled.extend((partial.placed[id] > before).then_some((id, before)));
        }
        if filled.is_empty() {
            self.sim.roll_back(checkpoint);
            return false;
        }
        partial.new_nodes.add(node_group, template, 1);
        partial.upcoming_with_room.push(node_id);
        estimate.nodes += 1;
        estimate.price += template.price;
        estimate.used[0].1 += template.node.capacity.milli_cpu as f64;
        estimate.used[1].1 += template.node.capacity.memory as f64;
        for (id, before) in filled {
            self.even_out(id, partial);
            let (class, count) = (&self.classes[id], partial.placed[id] - before);
            let requests = self.sim.requests(class.demand);
            estimate.pods += count;
            estimate.priority = estimate.priority.max(class.pods[0].shape.priority);
            estimate.weight += class.weight * count as f64;
            estimate.used[0].0 += requests.milli_cpu as f64 * count as f64;
            estimate.used[1].0 += requests.memory as f64 * count as f64;
        }
        true
    }

    /// Pods in one domain can lift the skew that kept their like off nodes with room in another.
    fn even_out(&mut self, id: PodClassId, partial: &mut PartialPlan) {
        let class = &self.classes[id];
        if !class.spreads() || partial.placed[id] == class.pods.len() {
            return;
        }
        let (order, mut search) =
            ([&self.placements_by_class[id].passed_over[..], &partial.upcoming_with_room].concat(), Search::default());
        while partial.placed[id] < class.pods.len()
            && let Some(position) = search.find(self.sim, class.demand, &order)
        {
            partial.placed[id] += class.place(partial.placed[id], order[position], self.sim);
        }
    }
}
