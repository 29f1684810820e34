//! What there is and what is on its way, read from Nodes and Machines before anything is decided.

mod arrivals;
mod fleet;
mod health;
mod node_state;
mod reports;

use rustc_hash::FxHashMap;

pub(super) use fleet::{Fleet, FleetId, Member};
pub(super) use node_state::NodeView;

use super::desk::Desk;
use super::ledger::{Footprint, Ledger};
use super::template;
use crate::action::might_be_member;
use crate::model::*;
use crate::report::{Hold, NodeCounts, NodeState};
use crate::{Config, Snapshot};

pub(super) struct Survey<'a> {
    pub snapshot: &'a Snapshot,
    pub config: &'a Config,
    /// In name order, so an index is also the node's slot on the board.
    pub nodes: Vec<NodeView<'a>>,
    pub fleets: Vec<Fleet<'a>>,
    /// Every node, and every machine that may yet become one.
    pub ledger: Ledger,
    /// The nodes that are not being deleted.
    pub staying: Ledger,
    pub counts: NodeCounts,
    pub hold: Option<Hold>,
}

impl<'a> Survey<'a> {
    pub fn take(snapshot: &'a Snapshot, config: &'a Config, desk: &mut Desk, detailed: bool) -> Self {
        // A partial list must not make us forget a group, or take its machines for missing.
        let blind = snapshot.unsynced().find(|kind| kind.counts_capacity());
        if blind.is_none() {
            desk.memory.groups.retain(|id, _| snapshot.groups.contains_key(id));
        }
        let groups = snapshot.top_groups();
        let mut survey = Survey {
            snapshot,
            config,
            nodes: snapshot.node_sites().map(NodeView::new).collect(),
            fleets: groups.map(|group| Fleet::new(group, snapshot, config, desk)).collect(),
            ledger: Ledger::new(&config.limits),
            staying: Ledger::new(&config.limits),
            counts: NodeCounts::default(),
            hold: None,
        };
        let strays = survey.link();
        survey.judge_nodes(desk);
        for id in template::awaiting_agents(&survey, desk) {
            survey.keep_starting(id);
        }
        survey.fleets.iter_mut().for_each(|fleet| fleet.judge_arrivals(&survey.nodes, config, desk, blind.is_some()));
        for fleet in &survey.fleets {
            survey.counts.unregistered += fleet.counts.unregistered;
            survey.counts.long_unregistered += fleet.counts.long_unregistered;
        }
        template::learn(&survey, desk);
        if detailed || survey.needs_templates() {
            for (fleet, template) in template::build(&survey, desk, detailed).into_iter().enumerate() {
                survey.fleets[fleet].template = template;
            }
        }
        survey.fill_ledger(&strays);
        let zones_down = survey.zones_down();
        for fleet in survey.fleets.iter_mut().filter(|_| !zones_down.is_empty()) {
            let pictured = fleet.template.as_ref().and_then(|template| template.node.label(keys::ZONE));
            fleet.zone_is_down = pictured.is_some_and(|zone| zones_down.contains(zone));
        }
        survey.hold = blind.map(|kind| Hold::Unsynced { kind }).or_else(|| survey.health_hold(zones_down));
        survey
    }

    /// Pairs nodes with machines and groups. Returns the machines that have neither a node nor a group.
    fn link(&mut self) -> Vec<&'a Machine> {
        let (roster, mut strays) = (self.snapshot.roster(), Vec::new());
        for (machine, link) in self.snapshot.machines().zip(&roster.links) {
            let Some(link) = link else { continue };
            let (fleet, node) = (link.group, link.node);
            // Of two machines that name one node, that of a paused group yields.
            let dormant = fleet.is_some_and(|id| self.fleets[id].group.scaling == Scaling::Paused);
            if let Some(view) = node.map(|id| &mut self.nodes[id])
                && view.machine.is_none_or(|first| !dormant && (first.node.is_none() || link.named))
            {
                (view.machine, view.fleet, view.is_current) = (Some(machine), fleet, link.current);
            }
            match fleet {
                Some(id) if machine.deleting => {
                    self.fleets[id].lingering += u32::from(machine.id.kind.is_cluster_api())
                }
                None if machine.deleting => {}
                Some(id) => self.fleets[id].members.push(Member { machine, node }),
                None if node.is_none() && !machine.has_failed() => strays.push(machine),
                None => {}
            }
        }
        roster.pooled.iter().for_each(|&(node, pool)| _ = self.nodes[node].fleet.get_or_insert(pool));
        self.fleets
            .iter_mut()
            .filter(|fleet| roster.has_exceptions || fleet.ordering)
            .for_each(Fleet::set_departing_aside);
        for (id, view) in self.nodes.iter().enumerate() {
            view.fleet.into_iter().for_each(|fleet| self.fleets[fleet].nodes.push(id));
        }
        strays
    }

    fn needs_templates(&self) -> bool {
        let policy = &self.config.policy;
        self.snapshot.unbound_pods().next().is_some()
            || !self.snapshot.provisioning_requests.is_empty()
            || !policy.headroom.is_empty()
            || policy.consolidation.enabled
            || self.fleets.iter().any(|f| f.unborn + f.counts.starting > 0 || f.replicas < f.enforced_min)
    }

    fn fill_ledger(&mut self, strays: &[&Machine]) {
        let declared = |plan: &'_ Blueprint, ledger: &mut Ledger, count| {
            ledger.add(Footprint::new(&plan.nominal, plan.nominal.gpus(), &plan.labels), count)
        };
        self.ledger = self.staying.clone();
        for id in (0..self.nodes.len()).filter(|&id| self.nodes[id].state == NodeState::Deleting) {
            self.ledger.add(self.footprint(id), 1);
        }
        for fleet in &self.fleets {
            match &fleet.template {
                Some(template) => self.ledger.add(Footprint::of(&template.node), fleet.unborn.into()),
                None => declared(&fleet.group.blueprint, &mut self.ledger, fleet.unborn.into()),
            }
        }
        let mut examples = FxHashMap::default();
        for Machine { id, blueprint, .. } in strays {
            // A Machine seldom says how large it is.
            let kind = blueprint.instance_type.as_ref();
            let is_alike = |view: &NodeView<'_>| kind.is_some() && view.appearance.instance_type.as_ref() == kind;
            let example = *examples.entry(kind).or_insert_with(|| self.nodes.iter().position(is_alike));
            // Where an unreadable group leaves nothing to go by, the largest node is the safe guess.
            let is_orphaned = self.snapshot.unreadable().any(|(group, _)| might_be_member(id, group));
            let largest = || (0..self.nodes.len()).max_by_key(|&node| self.nodes[node].node.capacity.milli_cpu);
            match example.or_else(|| is_orphaned.then(largest)?).map(|node| self.footprint(node)) {
                Some(footprint) => self.ledger.add(footprint, 1),
                None => declared(blueprint, &mut self.ledger, 1),
            }
        }
    }

    pub fn footprint(&self, node: usize) -> Footprint<'a> {
        let (view, fleet) = (&self.nodes[node], self.fleet_of(node));
        let footprint = Footprint::of_real(view.node, view.appearance, fleet.map_or(0, |fleet| fleet.expected.gpus()));
        let starting = fleet.filter(|_| view.state == NodeState::Starting);
        starting.map_or(footprint, |fleet| footprint.or_labelled(&fleet.group.blueprint.labels))
    }

    pub fn fleet_of(&self, node: usize) -> Option<&Fleet<'a>> {
        self.nodes[node].fleet.map(|id| &self.fleets[id])
    }

    /// Whether a list of groups, machines, nodes or pods is incomplete.
    pub fn is_blind(&self) -> bool {
        matches!(self.hold, Some(Hold::Unsynced { .. }))
    }
}
