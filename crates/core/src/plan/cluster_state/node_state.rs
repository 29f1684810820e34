//! The state of each node, how full it is and what it costs.

use std::time::Duration;

use super::{ClusterState, NodeGroup, NodeGroupId};
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::price::Price;
use crate::report::{NodeCounts, NodeState, Utilization};
use crate::snapshot::{NodeClass, NodeEntry};
use crate::{Config, Load, Time};

/// The time that controllers get to put a group's labels on a new node, and to lift their taints.
const LINK_TIME: Duration = Duration::from_secs(60);

pub(in crate::plan) struct NodeView<'a> {
    pub node: &'a Node,
    pub node_class: &'a NodeClass,
    pub load: &'a Load,
    pub machine: Option<&'a Machine>,
    /// Its machine, if any, is of the kind that its group makes now.
    pub is_current: bool,
    pub node_group: Option<NodeGroupId>,
    pub state: NodeState,
    pub utilization: Utilization,
    pub price: f64,
    pub is_estimate: bool,
    /// Noted while the node is in the CPU cache, as are the next five, since most nodes are not looked at again.
    pub has_deletion_taint: bool,
    pub has_candidate_taint: bool,
    /// What its steering taint says.
    pub deletion_cost: Option<i32>,
    pub has_removal_note: bool,
    pub cordoned: bool,
    pub created: Time,
}

impl<'a> NodeView<'a> {
    pub(super) fn new(NodeEntry { node, node_class, load, .. }: &'a NodeEntry) -> Self {
        NodeView {
            node,
            node_class,
            load,
            machine: None,
            is_current: true,
            node_group: None,
            state: NodeState::Ready,
            utilization: Utilization::default(),
            price: 0.0,
            is_estimate: false,
            has_deletion_taint: false,
            has_candidate_taint: false,
            deletion_cost: None,
            has_removal_note: false,
            cordoned: false,
            created: Time::default(),
        }
    }

    fn lacks_gpu(&self) -> bool {
        self.node_class.accelerator.is_some() && !self.node.allocatable.has_accelerator()
    }

    pub fn lacks_devices(&self, expected: &Resources, devices: Option<&Resources>) -> bool {
        let has = &self.node.allocatable;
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
        let node = self.node;
        let being_deleted =
            |machine: &Machine| node_group.is_some_and(|node_group| node_group.being_deleted.contains(&machine.uid));
        if node.deleting || self.machine.is_some_and(|machine| machine.deleting || being_deleted(machine)) {
            return NodeState::Deleting;
        }
        if node.suspended {
            return NodeState::Suspended;
        }
        let unfit = !node.is_ready()
            || (self.lacks_gpu() && devices.is_none())
            || node.taints.iter().any(|taint| config.templates.is_startup_taint(&taint.key));
        let started_by =
            node.created + node_group.map_or(config.health.startup_time, |node_group| node_group.startup_time(config));
        let linked_by = started_by.min(node.created + LINK_TIME);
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

    fn measure(
        &self,
        devices: Option<(&Resources, Resources)>,
        config: &Config,
        builder: &mut PlanBuilder,
    ) -> Utilization {
        let (load, rules, cutoff) = (self.load, &config.scale_down, config.pods.priority_cutoff);
        let (mut asked, mut room) = (load.requested.clone(), self.node.allocatable.clone());
        let is_ignored = |role| match role {
            Role::Daemon => rules.ignore_daemon_utilization,
            Role::Mirror => rules.ignore_mirror_utilization,
            Role::Workload => false,
        };
        for (role, requests) in [(Role::Daemon, &load.by_daemons), (Role::Mirror, &load.by_mirrors)] {
            if is_ignored(role) {
                asked.add(requests, -1);
                room.add(requests, -1);
            }
        }
        if load.terminating > 0 || load.has_expendable(cutoff) {
            for pod in load.pods.iter().filter(|pod| !is_ignored(pod.attributes.role)) {
                if pod.is_expendable(cutoff) || pod.given_up_at().is_some_and(|at| builder.reached(at)) {
                    asked.add(&pod.shape.requests, -1);
                }
            }
        }
        let share = |asked: i64, room: i64| if room > 0 { asked as f64 / room as f64 } else { f64::from(asked > 0) };
        let gpu = self.node.allocatable.gpu().map(|(name, count)| share(asked.get(name), count));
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
            u32::from(self.state == NodeState::Unready && self.node.is_ready() && self.lacks_gpu());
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
        let mut priced: Vec<Option<(&NodeClass, &Node, Price)>> = vec![None; self.node_groups.len() + 1];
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
            last.take_if(|(class, node, _)| {
                !std::ptr::eq(*class, view.node_class)
                    || (&node.capacity, &node.allocatable) != (&view.node.capacity, &view.node.allocatable)
            });
            let prices = &self.config.policy.prices;
            let (.., price) = *last.get_or_insert_with(|| {
                (view.node_class, view.node, prices.of_class(view.node, view.node_class, group))
            });
            (view.price, view.is_estimate) = (price.per_hour, price.is_estimate);
            view.has_deletion_taint = view.node.taint(keys::DELETION_TAINT).is_some();
            view.has_candidate_taint = view.node.taint(keys::CANDIDATE_TAINT).is_some();
            view.deletion_cost =
                view.node.taint(keys::STEERING_TAINT).map(|taint| format!("-{}", taint.value).parse().unwrap_or(-1));
            view.has_removal_note = view.node.removal_note.is_some();
            (view.cordoned, view.created) = (view.node.cordoned, view.node.created);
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
