//! Finds the cheapest group that would have done in place of one that is scaled up, and why it was not taken.

use super::classes::PodClassId;
use super::new_nodes::NewNodes;
use super::offers::obstacle;
use super::placement::ScaleUp;
use crate::config::Expander;
use crate::memory::journal::{GroupsReason, shortened};
use crate::model::keys;
use crate::plan::cluster_state::NodeGroupId;
use crate::policy::weight;
use crate::report::{Choice, ChoiceReason, NodeType, Refusal, Template, rounded};

/// The journal tells of so many other groups for each scale-up.
const MOST_OPTIONS: usize = 8;

impl ScaleUp<'_, '_> {
    /// What the other groups offered a class before this pass's orders. Those that suit it come first.
    pub(super) fn options_weighed(&mut self, chosen: NodeGroupId, class: PodClassId) -> Vec<GroupsReason> {
        let (cluster, class, before) = (self.cluster, &self.classes[class], NewNodes::none(self.cluster));
        let suits = class.suits.as_deref().unwrap_or_default();
        let rest = (0..cluster.node_groups.len()).filter(|id| suits.binary_search(id).is_err());
        let is_other = |id: &NodeGroupId| *id != chosen && cluster.node_groups[*id].bounds().is_some();
        let weigh = |id: NodeGroupId| {
            let (template, checkpoint) = (cluster.node_groups[id].template.as_ref(), self.sim.checkpoint());
            let misfit = template.and_then(|template| {
                let node_id = self.sim.add(template);
                self.sim.local_misfit(class.demand, node_id)
            });
            self.sim.roll_back(checkpoint);
            let refusal = misfit.map(|misfit| Refusal::Misfit { misfit }).or_else(|| class.bar_of(id));
            let why = match refusal.or_else(|| obstacle(cluster, id, &before)).ok_or(template) {
                Ok(refusal) => shortened(refusal),
                Err(_) if class.avoids(id) => "it has another architecture".into(),
                Err(_) if self.new_nodes.counts[id] > 0 => "it grows too".into(),
                Err(template) => format!("it fits too: {}", NodeType::of(template?)).into(),
            };
            Some((&cluster.node_groups[id].object.id.key.name, why))
        };
        GroupsReason::gather(suits.iter().copied().chain(rest).filter(is_other).take(MOST_OPTIONS).filter_map(weigh))
    }

    /// It goes by the group's first new node, which is its fullest.
    pub(super) fn choice(&self, id: NodeGroupId) -> Option<Box<Choice>> {
        let cluster = self.cluster;
        let chosen = cluster.node_groups[id].template.as_deref()?;
        let first = *self.ordered_now(id).first()?;
        let asked = chosen.free.minus(&self.sim.nodes()[first].free);
        let is_there = |class: &usize| self.placements_by_class[*class].on_nodes.iter().any(|(at, _)| *at == first);
        let classes: Vec<_> = (0..self.classes.len()).filter(is_there).collect();
        let has_topology = classes.iter().any(|&class| self.sim.is_topological(self.classes[class].demand));
        let cheaper = cluster.node_groups.iter().enumerate().filter_map(|(other, node_group)| {
            let template = node_group.template.as_deref().filter(|template| template.price < chosen.price * 0.99)?;
            let would_do = template.free.covers(&asked)
                && (!has_topology || template.node.label(keys::ZONE) == chosen.node.label(keys::ZONE))
                && classes.iter().all(|&class| self.classes[class].may_scale_up(other))
                && obstacle(cluster, other, &self.new_nodes).is_none();
            would_do.then_some((other, template))
        });
        let (other, cheapest) = cheaper.min_by(|(_, a), (_, b)| a.price.total_cmp(&b.price))?;

        let by_cost =
            cluster.config.scale_up.expanders.iter().all(|e| matches!(e, Expander::Priority | Expander::Price));
        let reason = if !by_cost || cluster.priority_of(id) > cluster.priority_of(other) {
            ChoiceReason::Expander
        } else if self.is_mix_searched {
            let pods = self.classes.iter().map(|class| class.pods.len()).sum();
            ChoiceReason::Mix { pods, nodes: self.new_nodes.total }
        } else {
            let forecast = self.forecasts[id].as_ref()?;
            let (pending, trend) = (weight(&asked), forecast.trend);
            let held = |template| forecast.cores(pending + forecast.held_by(template, pending, 0.0)).max(0.001);
            let requested = cluster.snapshot.requested();
            let cluster_cores = requested.milli_cpu as f64 / 1000.0;
            ChoiceReason::Growth {
                is_rise: trend.is_rise,
                cores: rounded(trend.weight * cluster_cores / weight(&requested).max(f64::MIN_POSITIVE)),
                seconds: trend.period.as_secs(),
                chosen_cores: rounded(held(chosen)),
                cheapest_cores: rounded(held(cheapest)),
            }
        };
        let node_type = |id: NodeGroupId, template: &Template| {
            let instance_type = template.node.label(keys::INSTANCE_TYPE);
            let is_telling = chosen.node.label(keys::INSTANCE_TYPE) != cheapest.node.label(keys::INSTANCE_TYPE);
            let name = instance_type.filter(|_| is_telling).unwrap_or(&cluster.node_groups[id].object.id.key.name);
            NodeType { name: name.clone(), price: rounded(template.price), is_estimate: template.is_estimate }
        };
        Some(Box::new(Choice { chosen: node_type(id, chosen), cheapest: node_type(other, cheapest), reason }))
    }
}
