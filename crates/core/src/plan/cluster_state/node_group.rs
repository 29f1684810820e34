//! One group with its machines, and the settings in force for it.

use std::sync::Arc;
use std::time::Duration;

use crate::action::{MachineDeletion, Resize};
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::report::{BackedOff, DerivedState, Failure, NodeCounts, Template};
use crate::{Config, Snapshot};

pub(in crate::plan) type NodeGroupId = usize;

/// A scale-up that stands for this long was not reverted.
const REVERT_WINDOW: Duration = Duration::from_secs(5 * 60);
const TOLERATED_REVERTS: u32 = 3;

#[derive(Clone, Copy)]
pub(in crate::plan) struct Member<'a> {
    pub machine: &'a Machine,
    pub node: Option<usize>,
}

pub(in crate::plan) struct NodeGroup<'a> {
    pub object: &'a Group,
    /// The group's own, unless it has become unreadable.
    pub scaling: Scaling,
    /// The minimum, or a scheduled one above it.
    pub min: u32,
    /// The size that it is raised to, pods or not.
    pub enforced_min: u32,
    /// Includes a resize that the watch has yet to show.
    pub replicas: u32,
    /// The watch has yet to show our last resize.
    pub ordering: bool,
    pub rollout: bool,
    pub members: Vec<Member<'a>>,
    /// Machines that are being deleted. Cluster API counts them toward the replicas until they are gone.
    pub terminating: u32,
    /// The uids of machines that a lowered count is about to delete.
    pub being_deleted: Vec<Str>,
    /// Raising the count now would keep a machine that is about to go, instead of making a new one.
    pub withdrawing: bool,
    /// It has been so for minutes, so its controller may never delete that machine.
    pub is_stuck: bool,
    /// The members that its controller would delete as readily as one that we annotate for deletion. Those with a
    /// leftover annotation of ours are not among them.
    pub deleted_first: Vec<&'a Machine>,
    pub nodes: Vec<usize>,
    /// The extended resources that a new node has once its drivers run.
    pub expected: Resources,
    pub counts: NodeCounts,
    /// Of the unready nodes, those whose Machine has failed.
    pub failed_nodes: u32,
    pub zone_is_down: bool,
    /// Nodes that do not exist yet and are expected.
    pub booting: u32,
    /// Nodes that do not exist and still might, expected or not.
    pub expected_nodes: u32,
    /// Machines that will not deliver a node.
    pub failed: Vec<MachineDeletion>,
    /// Replicas for which no machine was made in time.
    pub never_created: u32,
    pub backoff: Option<BackedOff>,
    pub template: Option<Arc<Template>>,
    pub derived: Option<DerivedState>,
    /// A derived group that lacks an edit of its source.
    pub is_outdated: bool,
    /// A derived group that would have to be created, which the role has just refused.
    pub is_forbidden: bool,
    /// For a source and its derived groups, the index of their maximum in the cluster state.
    pub shared_maximum: Option<usize>,
}

impl<'a> NodeGroup<'a> {
    pub(super) fn new(group: &'a Group, snapshot: &Snapshot, config: &Config, builder: &mut PlanBuilder) -> Self {
        let mut node_group = NodeGroup {
            object: group,
            scaling: snapshot.unreadable.get(&group.id).cloned().map_or(group.scaling.clone(), Scaling::Invalid),
            min: 0,
            enforced_min: 0,
            replicas: group.replicas,
            ordering: false,
            rollout: in_rollout(group, snapshot),
            members: Vec::new(),
            terminating: 0,
            being_deleted: Vec::new(),
            withdrawing: false,
            is_stuck: false,
            deleted_first: Vec::new(),
            nodes: Vec::new(),
            expected: Resources::default(),
            counts: NodeCounts::default(),
            failed_nodes: 0,
            zone_is_down: false,
            booting: 0,
            expected_nodes: 0,
            failed: Vec::new(),
            never_created: 0,
            backoff: None,
            template: None,
            derived: None,
            is_outdated: false,
            is_forbidden: false,
            shared_maximum: None,
        };
        if let Scaling::Auto(bounds) = node_group.scaling {
            let scheduled = config.policy.minimums.iter().filter(|minimum| minimum.group == group.id.key.name);
            let scheduled =
                scheduled.filter(|minimum| builder.is_open(&minimum.window)).map(|minimum| minimum.min).max();
            let scheduled = scheduled.unwrap_or(0).min(bounds.max);
            node_group.min = bounds.min.max(scheduled);
            node_group.enforced_min = if config.scale_up.enforce_minimum { node_group.min } else { scheduled };
        }
        node_group.apply_unconfirmed_resize(builder);
        node_group.notice_revert(config, builder);
        node_group.expect_devices(snapshot, builder);
        node_group
    }

    fn apply_unconfirmed_resize(&mut self, builder: &mut PlanBuilder) {
        let Some(order) = builder.group(&self.object.id).order.take() else { return };
        if order.generation == self.object.generation && !order.expires.is_some_and(|at| builder.reached(at)) {
            (self.replicas, self.ordering, self.being_deleted) = (order.to, true, order.machines.clone());
            // Replicas that are being removed may get their machines after all.
            self.expected_nodes += self.object.replicas.saturating_sub(order.to + order.machines.len() as u32);
            builder.group(&self.object.id).order = Some(order);
        }
    }

    fn notice_revert(&mut self, config: &Config, builder: &mut PlanBuilder) {
        let now = builder.now;
        let memory = builder.group(&self.object.id);
        let Some((size, at)) = memory.grown else { return };
        if now.since(at) > REVERT_WINDOW {
            (memory.grown, memory.reverts) = (None, 0);
        } else if self.replicas < size {
            (memory.grown, memory.reverts) = (None, memory.reverts + 1);
            if memory.reverts >= TOLERATED_REVERTS {
                let failure = Failure::Reverted { manager: self.object.replicas_manager.clone() };
                self.record_failure(failure, size - self.replicas, config, builder);
            }
        }
    }

    fn expect_devices(&mut self, snapshot: &Snapshot, builder: &mut PlanBuilder) {
        let declared = &self.object.declared;
        let learned = builder.group(&self.object.id).learned.as_ref().filter(|learned| learned.is_for(declared));
        let infrastructure = declared.infrastructure.as_ref().and_then(|key| snapshot.infrastructure.get(key));
        let size = declared.size();
        let declared = infrastructure.map(|template| &template.capacity).into_iter().chain([&size]);
        let seen = learned.into_iter().flat_map(|learned| [&learned.allocatable, &learned.devices]);
        for (name, amount) in declared.chain(seen).flat_map(Resources::extended) {
            self.expected.set(name, amount);
        }
    }

    pub(super) fn set_surplus_aside(&mut self) {
        if !self.ordering {
            let surplus = self.members.len().saturating_sub(self.replicas as usize);
            let marked = self.members.iter().filter(|member| member.machine.mark.is_some());
            self.being_deleted = marked.take(surplus).map(|member| member.machine.uid.clone()).collect();
        }
        // One that somebody else has deleted is replaced, unless our resize is applied first.
        let is_member = |uid: &Str| self.members.iter().any(|member| member.machine.uid == *uid);
        self.expected_nodes += self.being_deleted.iter().filter(|uid| !is_member(uid)).count() as u32;
        for Member { machine, node } in
            self.members.extract_if(.., |member| self.being_deleted.contains(&member.machine.uid))
        {
            self.withdrawing |= !self.ordering || node.is_none() || machine.problem.is_some();
            // Until the count is known to be lowered, it may stay after all.
            self.expected_nodes += u32::from(self.ordering && node.is_none() && !machine.has_failed());
        }
        let machines = self.members.iter().map(|member| member.machine);
        self.deleted_first =
            machines.filter(|machine| machine.goes_first() && machine.mark != Some(Mark::Ours)).collect();
    }

    pub(super) fn record_failure(&self, failure: Failure, machines: u32, config: &Config, builder: &mut PlanBuilder) {
        let now = builder.now;
        let backoff = builder.group(&self.object.id).back_off(failure, config, now);
        builder.failed_scale_ups.push(crate::report::FailedScaleUp {
            group: self.object.id.clone(),
            machines,
            backoff,
        });
    }

    pub fn bounds(&self) -> Option<Bounds> {
        match self.scaling {
            Scaling::Auto(bounds) => Some(bounds),
            _ => None,
        }
    }

    pub fn is_healthy(&self, config: &Config) -> bool {
        super::health::is_healthy(&self.counts, self.failed_nodes, config)
    }

    /// Whether lowering the replicas by one would delete exactly one machine.
    pub fn is_settled(&self) -> bool {
        !self.ordering && self.being_deleted.is_empty() && self.members.len() == self.replicas as usize
    }

    pub fn has_surplus(&self) -> bool {
        self.members.len() > self.replicas as usize
    }

    pub fn provision_time(&self, config: &Config) -> Duration {
        self.object.options.provision_time.unwrap_or(config.health.provision_time)
    }

    pub fn startup_time(&self, config: &Config) -> Duration {
        self.object.options.startup_time.unwrap_or(config.health.startup_time)
    }

    /// `None` unless the group is ours to resize, and its last resize has been seen.
    pub fn resize(&self, to: u32) -> Option<Resize> {
        let (group, bounds) = (self.object, self.bounds().filter(|_| !self.ordering)?);
        let (uid, generation, from) = (group.uid.clone(), group.generation, group.replicas);
        let (derivation, shares_maximum) = (group.derivation.clone(), self.shared_maximum.is_some());
        Some(Resize { group: group.id.clone(), uid, generation, from, to, bounds, derivation, shares_maximum })
    }
}

/// Whether a MachineDeployment still has machines in a set other than its newest.
fn in_rollout(group: &Group, snapshot: &Snapshot) -> bool {
    if group.id.kind != Kind::CapiMachineDeployment {
        return false;
    }
    let revision = |set: &Group| set.parent.as_ref().filter(|(parent, _)| *parent == group.id).map(|(_, at)| *at);
    let sets: Vec<_> = snapshot.groups().filter_map(|set| Some((revision(set)?, set))).collect();
    let newest = sets.iter().map(|(revision, _)| *revision).max();
    sets.iter().any(|(revision, set)| Some(*revision) != newest && (set.replicas > 0 || set.observed_replicas > 0))
}
