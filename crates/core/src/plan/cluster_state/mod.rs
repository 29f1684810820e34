//! What there is and what is on its way, read from Nodes and Machines before anything is decided.

mod arrivals;
mod derived;
mod health;
mod node_group;
mod node_state;
mod outdated;
mod reports;
mod workloads;

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(super) use derived::SharedMaximum;
pub(super) use node_group::{Member, NodeGroup, NodeGroupId};
pub(super) use node_state::NodeView;
pub(super) use outdated::revision;

use super::builder::PlanBuilder;
use super::template;
use super::totals::{NodeSize, ResourceTotals};
use crate::action::might_be_member;
use crate::config::Expander;
use crate::derived::Offers;
use crate::model::*;
use crate::policy::weight;
use crate::report::{Hold, NodeCounts, NodeState, Upgrade};
use crate::{Config, Snapshot, Time};

pub(super) struct ClusterState<'a> {
    pub snapshot: &'a Snapshot,
    pub config: &'a Config,
    /// In name order, so an index is also the node's id in the simulated cluster.
    pub nodes: Vec<NodeView<'a>>,
    /// Those that exist, then the derived ones that could be created.
    pub node_groups: Vec<NodeGroup<'a>>,
    pub shared_maximums: Vec<SharedMaximum>,
    /// Every node, and every machine that may yet become one.
    pub totals: ResourceTotals,
    /// The nodes that are not being deleted.
    pub staying: ResourceTotals,
    pub counts: NodeCounts,
    pub hold: Option<Hold>,
    /// In order of node.
    pub outdated: Vec<outdated::Outdated>,
    /// Looked for only where the policy has nodes replaced.
    pub upgrade: Option<Upgrade>,
    workloads: workloads::Workloads<'a>,
    /// Per group. Found when first needed.
    priorities: OnceCell<Vec<Option<i64>>>,
}

impl<'a> ClusterState<'a> {
    pub fn take(
        snapshot: &'a Snapshot,
        config: &'a Config,
        offers: &'a Offers,
        builder: &mut PlanBuilder,
        detailed: bool,
    ) -> Self {
        // A partial list must not make us forget a group, or take its machines for missing.
        let unsynced = snapshot.unsynced().find(|kind| kind.counts_capacity());
        if unsynced.is_none() {
            builder.memory.groups.retain(|id, _| snapshot.groups.contains_key(id) || offers.find(id).is_some());
            builder.memory.load.note(weight(&snapshot.requested()), builder.now);
        }
        let absent = offers.groups.iter().map(|offer| &offer.group).filter(|group| snapshot.group(&group.id).is_none());
        let groups = snapshot.top_groups().chain(absent);
        let mut cluster = ClusterState {
            snapshot,
            config,
            nodes: snapshot.node_entries().map(NodeView::new).collect(),
            node_groups: groups.map(|group| NodeGroup::new(group, snapshot, config, builder)).collect(),
            shared_maximums: Vec::new(),
            totals: ResourceTotals::new(&config.limits),
            staying: ResourceTotals::new(&config.limits),
            counts: NodeCounts::default(),
            hold: None,
            outdated: Vec::new(),
            upgrade: None,
            workloads: Default::default(),
            priorities: OnceCell::new(),
        };
        cluster.bound_derived_groups(offers, builder);
        let unowned = cluster.link();
        cluster.judge_nodes(builder);
        for id in template::awaiting_agents(&cluster, builder) {
            cluster.keep_starting(id);
        }
        cluster
            .node_groups
            .iter_mut()
            .for_each(|node_group| node_group.judge_arrivals(&cluster.nodes, snapshot, config, builder));
        for node_group in &cluster.node_groups {
            cluster.counts.unregistered += node_group.counts.unregistered;
            cluster.counts.long_unregistered += node_group.counts.long_unregistered;
        }
        cluster.find_outdated(builder);
        template::learn(&cluster, builder);
        if detailed || cluster.needs_templates() {
            for (id, template) in template::build(&cluster, builder, detailed).into_iter().enumerate() {
                cluster.node_groups[id].template = template;
            }
        }
        cluster.fill_totals(&unowned);
        let zones_down = cluster.zones_down();
        for node_group in cluster.node_groups.iter_mut().filter(|_| !zones_down.is_empty()) {
            let zone_label = node_group.template.as_ref().and_then(|template| template.node.label(keys::ZONE));
            node_group.zone_is_down = zone_label.is_some_and(|zone| zones_down.contains(zone));
        }
        cluster.hold = unsynced.map(|kind| Hold::Unsynced { kind }).or_else(|| cluster.health_hold(zones_down));
        cluster
    }

    /// Pairs nodes with machines and groups. Returns the machines that have neither a node nor a group.
    fn link(&mut self) -> Vec<&'a Machine> {
        let (machine_index, mut unowned) = (self.snapshot.machine_index(), Vec::new());
        for (machine, link) in self.snapshot.machines().zip(&machine_index.links) {
            let Some(link) = link else { continue };
            let (node_group, node) = (link.group, link.node);
            // Of two machines that name one node, that of a paused group yields.
            let is_paused = node_group.is_some_and(|id| self.node_groups[id].object.scaling == Scaling::Paused);
            if let Some(view) = node.map(|id| &mut self.nodes[id])
                && view.machine.is_none_or(|first| !is_paused && (first.node.is_none() || link.named))
            {
                (view.machine, view.node_group, view.is_current) = (Some(machine), node_group, link.current);
                view.is_terminating = view.flags.deleting || link.deleting;
            }
            match node_group {
                Some(id) if link.deleting => {
                    self.node_groups[id].terminating += u32::from(machine.id.kind.is_cluster_api())
                }
                None if link.deleting => {}
                Some(id) => self.node_groups[id].members.push(Member { machine, node }),
                None if node.is_none() && !machine.has_failed() => unowned.push(machine),
                None => {}
            }
        }
        machine_index.pooled.iter().for_each(|&(node, pool)| _ = self.nodes[node].node_group.get_or_insert(pool));
        self.node_groups
            .iter_mut()
            .filter(|node_group| machine_index.has_exceptions || node_group.ordering)
            .for_each(NodeGroup::set_surplus_aside);
        for (id, view) in self.nodes.iter().enumerate() {
            view.node_group.into_iter().for_each(|node_group| self.node_groups[node_group].nodes.push(id));
        }
        unowned
    }

    fn needs_templates(&self) -> bool {
        let policy = &self.config.policy;
        self.snapshot.unbound_pods().next().is_some()
            || !self.snapshot.provisioning_requests.is_empty()
            || !policy.headroom.is_empty()
            || policy.consolidation.enabled
            || self.outdated.iter().any(|outdated| outdated.is_due)
            || self
                .node_groups
                .iter()
                .any(|group| group.expected_nodes + group.counts.starting > 0 || group.replicas < group.enforced_min)
    }

    fn fill_totals(&mut self, unowned: &[&Machine]) {
        let add_declared = |declared: &'_ DeclaredNode, totals: &mut ResourceTotals, count| {
            let size = declared.size();
            totals.add(NodeSize::new(&size, size.gpus(), &declared.labels), count)
        };
        self.totals = self.staying.clone();
        for id in (0..self.nodes.len()).filter(|&id| self.nodes[id].state == NodeState::Deleting) {
            self.totals.add(self.size_of(id), 1);
        }
        for node_group in &self.node_groups {
            match &node_group.template {
                Some(template) => self.totals.add(NodeSize::of(&template.node), node_group.expected_nodes.into()),
                None => add_declared(&node_group.object.declared, &mut self.totals, node_group.expected_nodes.into()),
            }
        }
        let mut examples = FxHashMap::default();
        for Machine { id, declared, .. } in unowned {
            // A Machine seldom says how large it is.
            let kind = declared.instance_type.as_ref();
            let is_alike = |view: &NodeView<'_>| kind.is_some() && view.node_class.instance_type.as_ref() == kind;
            let example = *examples.entry(kind).or_insert_with(|| self.nodes.iter().position(is_alike));
            // Where an unreadable group leaves nothing to go by, the largest node is the safe guess.
            let is_orphaned = self.snapshot.unreadable().any(|(group, _)| might_be_member(id, group));
            let largest = || (0..self.nodes.len()).max_by_key(|&node| self.nodes[node].node.capacity.milli_cpu);
            match example.or_else(|| is_orphaned.then(largest)?).map(|node| self.size_of(node)) {
                Some(size) => self.totals.add(size, 1),
                None => add_declared(declared, &mut self.totals, 1),
            }
        }
    }

    #[inline]
    pub fn size_of(&self, node: usize) -> NodeSize<'a> {
        let (view, node_group) = (&self.nodes[node], self.node_group_of(node));
        let expected_gpus = node_group.map_or(0, |node_group| node_group.expected.gpus());
        let size = NodeSize::of_real(view.resources, view.node_class, expected_gpus);
        let starting = node_group.filter(|_| view.state == NodeState::Starting);
        starting.map_or(size, |node_group| size.or_labelled(&node_group.object.declared.labels))
    }

    pub fn node_group_of(&self, node: usize) -> Option<&NodeGroup<'a>> {
        self.nodes[node].node_group.map(|id| &self.node_groups[id])
    }

    /// The pods that have to be gone before the node is.
    pub fn pods_to_evict(&self, node: usize, now: Time) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        let (load, cutoff) = (self.nodes[node].load, self.config.pods.priority_cutoff);
        let pods = if load.workloads + load.unreadable == 0 { &[][..] } else { &load.pods };
        pods.iter().filter(move |pod| pod.holds_node(cutoff, now) || pod.attributes.unreadable.is_some())
    }

    /// An autoscaled group's rank under the priority expander, if that is in use. An unlisted group ranks lowest, and a
    /// derived one no lower than its source.
    pub fn priority_of(&self, node_group: NodeGroupId) -> Option<i64> {
        let table =
            self.snapshot.priorities().filter(|_| self.config.scale_up.expanders.contains(&Expander::Priority))?;
        let rank = |group: &NodeGroup<'_>| {
            let ids = group.object.source().into_iter().chain([group.object.id.clone()]);
            group.bounds().map(|_| ids.filter_map(|id| table.of(&id.to_string())).max().unwrap_or(i64::MIN))
        };
        self.priorities.get_or_init(|| self.node_groups.iter().map(rank).collect())[node_group]
    }

    pub fn has_upcoming_nodes(&self) -> bool {
        let mut autoscaled = self.node_groups.iter().filter(|node_group| node_group.bounds().is_some());
        autoscaled.any(|node_group| node_group.booting + node_group.counts.starting > 0)
    }

    /// Whether a list of groups, machines, nodes or pods is incomplete.
    pub fn is_unsynced(&self) -> bool {
        matches!(self.hold, Some(Hold::Unsynced { .. }))
    }
}
