//! The state of each node, how full it is and what it costs.

use std::borrow::Cow;
use std::time::Duration;

use super::{ClusterState, NodeGroup, NodeGroupId};
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::price::Price;
use crate::report::{NodeCounts, NodeState, Utilization};
use crate::snapshot::{NodeClass, NodeEntry, NodeFlags, NodeResources, NodeSummary};
use crate::{Config, Load, Time};

/// The time that controllers get to put a group's labels on a new node, and to lift their taints.
const LINK_TIME: Duration = Duration::from_secs(60);

pub(in crate::plan) struct NodeView<'a> {
    pub node: &'a Node,
    pub node_class: &'a NodeClass,
    pub resources: &'a NodeResources,
    pub load: &'a Load,
    pub machine: Option<&'a Machine>,
    /// Its machine, if any, is of the kind that its group makes now.
    pub is_current: bool,
    pub node_group: Option<NodeGroupId>,
    pub state: NodeState,
    pub utilization: Utilization,
    pub price: f64,
    pub is_estimate: bool,
    pub flags: NodeFlags,
    /// It or its machine has a deletion timestamp. The state `Deleting` also covers a machine that is only expected to
    /// go, which it never does if its set's controller is stuck or the replicas were stale.
    pub is_terminating: bool,
    /// What its steering taint says.
    pub deletion_cost: Option<i32>,
    pub created: Time,
}

impl<'a> NodeView<'a> {
    #[inline]
    pub fn new(NodeEntry { node, summary, load, .. }: &'a NodeEntry) -> Self {
        let &NodeSummary { ref class, ref resources, created, flags, deletion_cost, .. } = summary;
        NodeView {
            node,
            node_class: class,
            resources,
            load,
            machine: None,
            is_current: true,
            node_group: None,
            state: NodeState::Ready,
            utilization: Utilization::default(),
            price: 0.0,
            is_estimate: false,
            flags,
            is_terminating: flags.deleting,
            deletion_cost,
            created,
        }
    }

    fn lacks_gpu(&self) -> bool {
        self.node_class.accelerator.is_some() && !self.resources.has_accelerator
    }

    pub fn lacks_devices(&self, expected: &Resources, devices: Option<&Resources>) -> bool {
        let has = &self.resources.allocatable;
        expected.extended().any(|(name, _)| {
            let sliced = keys::GPU_RESOURCES.contains(&name) && (has.has_accelerator() || devices.is_some());
            has.get(name) == 0 && devices.is_none_or(|devices| devices.get(name) == 0) && !sliced
        })
    }

    fn is_unlinked(&self, declared: &DeclaredNode) -> bool {
        let node = self.node;
        let is_odd = |taint: &Taint| {
            taint.effect != Effect::PreferNoSchedule
                && !declared.taints.contains(taint)
                && !keys::REMOVAL_TAINTS.contains(&&*taint.key)
        };
        self.machine.is_some_and(|machine| machine.node.is_none())
            || declared.labels.iter().any(|(key, _)| !node.labels.has(key))
            || declared.taints.iter().any(|taint| node.taint(&taint.key).is_none())
            || node.taints.iter().any(is_odd)
    }

    fn judge(
        &self,
        node_group: Option<&NodeGroup<'_>>,
        devices: Option<&Resources>,
        config: &Config,
        builder: &mut PlanBuilder,
    ) -> NodeState {
        let (node, flags) = (self.node, self.flags);
        let being_deleted =
            |machine: &Machine| node_group.is_some_and(|node_group| node_group.being_deleted.contains(&machine.uid));
        if self.is_terminating || self.machine.is_some_and(being_deleted) {
            return NodeState::Deleting;
        }
        if flags.suspended {
            return NodeState::Suspended;
        }
        let unfit = !flags.is_ready
            || (self.lacks_gpu() && devices.is_none())
            || (flags.has_taints && node.taints.iter().any(|taint| config.templates.is_startup_taint(&taint.key)));
        let started_by =
            self.created + node_group.map_or(config.health.startup_time, |node_group| node_group.startup_time(config));
        let linked_by = started_by.min(self.created + LINK_TIME);
        let failed = || self.machine.and_then(|m| m.problem.as_ref()).is_some_and(|t| t.kind == ProblemKind::Failed);
        let starting = builder.now < started_by
            && !failed()
            && if unfit || node_group.is_some_and(|node_group| self.lacks_devices(&node_group.expected, devices)) {
                !builder.reached(started_by)
            } else {
                builder.now < linked_by
                    && node_group.is_some_and(|node_group| self.is_unlinked(&node_group.object.declared))
                    && !builder.reached(linked_by)
            };
        match (starting, unfit) {
            (true, _) => NodeState::Starting,
            (false, true) => NodeState::Unready,
            (false, false) => NodeState::Ready,
        }
    }

    pub fn measure(
        &self,
        devices: Option<(&Resources, Resources)>,
        config: &Config,
        builder: &mut PlanBuilder,
    ) -> Utilization {
        let (load, rules, cutoff) = (self.load, &config.scale_down, config.pods.priority_cutoff);
        let allocatable = &self.resources.allocatable;
        let (mut asked, mut room) = (Cow::Borrowed(&load.requested), Cow::Borrowed(allocatable));
        let is_ignored = |role| match role {
            Role::Daemon => rules.ignore_daemon_utilization,
            Role::Mirror => rules.ignore_mirror_utilization,
            Role::Workload => false,
        };
        for (role, requests) in [(Role::Daemon, &load.by_daemons), (Role::Mirror, &load.by_mirrors)] {
            if is_ignored(role) {
                asked.to_mut().add(requests, -1);
                room.to_mut().add(requests, -1);
            }
        }
        if load.terminating > 0 || load.has_expendable(cutoff) {
            for pod in load.pods.iter().filter(|pod| !is_ignored(pod.attributes.role)) {
                if pod.is_expendable(cutoff) || pod.given_up_at().is_some_and(|at| builder.reached(at)) {
                    asked.to_mut().add(&pod.shape.requests, -1);
                }
            }
        }
        let share = |asked: i64, room: i64| if room > 0 { asked as f64 / room as f64 } else { f64::from(asked > 0) };
        let gpu = allocatable.gpu().map(|(name, count)| share(asked.get(name), count));
        Utilization {
            cpu: share(asked.milli_cpu, room.milli_cpu),
            memory: share(asked.memory, room.memory),
            gpu: gpu.or(self.lacks_gpu().then_some(0.0)),
            devices: devices.and_then(|(all, held)| {
                all.extended().map(|(name, count)| share(held.get(name), count)).max_by(f64::total_cmp)
            }),
        }
    }

    fn count(&self, counts: &mut NodeCounts) {
        *match self.state {
            NodeState::Ready => &mut counts.ready,
            NodeState::Starting => &mut counts.starting,
            NodeState::Unready => &mut counts.unready,
            NodeState::Suspended => &mut counts.suspended,
            NodeState::Deleting => &mut counts.deleting,
        } += 1;
        counts.resource_unready +=
            u32::from(self.state == NodeState::Unready && self.flags.is_ready && self.lacks_gpu());
    }
}

impl ClusterState<'_> {
    /// Counts a node as starting that was counted as ready.
    pub(super) fn keep_starting(&mut self, id: usize) {
        self.nodes[id].state = NodeState::Starting;
        let of_node_group = self.nodes[id].node_group.map(|node_group| &mut self.node_groups[node_group].counts);
        for counts in of_node_group.into_iter().chain([&mut self.counts]) {
            (counts.ready, counts.starting) = (counts.ready - 1, counts.starting + 1);
        }
    }

    pub(super) fn judge_nodes(&mut self, builder: &mut PlanBuilder) {
        // Per group, the last node that was priced. The next one is nearly always like it.
        let mut priced: Vec<Option<(&NodeClass, &NodeResources, Price)>> = vec![None; self.node_groups.len() + 1];
        let device_counts = &self.snapshot.devices().counts;
        for id in 0..self.nodes.len() {
            let view = &mut self.nodes[id];
            let node_group = view.node_group.map(|id| &mut self.node_groups[id]);
            let devices = device_counts.get(&view.node.name);
            let held = || crate::fit::allocated_devices(self.snapshot, view.load.pods.iter().map(|pod| &**pod));
            view.utilization = view.measure(devices.map(|all| (all, held())), self.config, builder);
            view.state = view.judge(node_group.as_deref(), devices, self.config, builder);
            let group = node_group.as_ref().map(|node_group| node_group.object);
            let last = &mut priced[view.node_group.map_or(0, |id| id + 1)];
            last.take_if(|(class, resources, _)| {
                !std::ptr::eq(*class, view.node_class) || !std::ptr::eq(*resources, view.resources)
            });
            let prices = &self.config.policy.prices;
            let (.., price) = *last.get_or_insert_with(|| {
                (view.node_class, view.resources, prices.of_class(view.node, view.node_class, group))
            });
            (view.price, view.is_estimate) = (price.per_hour, price.is_estimate);
            view.count(&mut self.counts);
            if let Some(node_group) = node_group {
                view.count(&mut node_group.counts);
                node_group.failed_nodes +=
                    u32::from(view.state == NodeState::Unready && view.machine.is_some_and(Machine::has_failed));
            }
            if view.state != NodeState::Deleting {
                self.staying.add(self.size_of(id), 1);
            }
        }
    }
}
