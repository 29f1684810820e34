//! A machine's way from its creation to a node, through its faults, and out by a drain.

use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::*;
use bellows_ingest::units::format_time;
use bellows_platform::{Behaviour, Failure, Late, record_failure};
use serde_json::{Value, json};

use super::event_queue::Event;
use super::groups::NodeTemplate;
use super::nodes::{Health, set_cordon};
use super::{Requeue, World};
use crate::outcome::TimelineEvent;
use crate::rng::SeededRng;
use crate::scenario::Fault;

/// The pause between attempts to drain a deleted machine's node.
const DRAIN_RETRY: Duration = Duration::from_secs(10);
const INTERRUPTION_NOTICE: Duration = Duration::from_mins(2);

pub(super) struct Instance {
    pub machine: Machine,
    pub group: Option<ObjectId>,
    /// Its own fault, which wins over its group's.
    pub fault: Option<Fault>,
    pub phase: Phase,
    node_template: Option<NodeTemplate>,
}

pub(super) enum Phase {
    Requested,
    Booting {
        until: Time,
        node: Box<Node>,
    },
    /// `late` are the labels and resources that agents have yet to add, and when.
    Joined {
        late: Option<(Time, Labels, Resources)>,
        was_ready: bool,
    },
}

impl Instance {
    pub fn new(machine: Machine, group: Option<ObjectId>, node_template: Option<NodeTemplate>, phase: Phase) -> Self {
        Instance { machine, group, fault: None, phase, node_template }
    }

    fn show(&mut self, problem: MachineProblem) {
        if self.machine.problem.as_ref().is_none_or(|shown| shown.kind != problem.kind) {
            self.machine.problem = Some(problem);
        }
    }
}

impl World {
    /// Does whatever is due for a machine. Call it again whenever its faults change.
    pub(super) fn advance_machine(&mut self, id: &ObjectId) {
        let Some(mut instance) = self.instances.remove(id) else { return };
        if instance.machine.deleting && self.drain(&instance.machine) {
            return self.destroy(instance);
        }
        if !instance.machine.deleting && instance.machine.problem.as_ref().is_none_or(|t| t.kind != ProblemKind::Failed)
        {
            self.provision(&mut instance);
        }
        if self.snapshot.put(id.clone(), Object::Machine(Box::new(instance.machine.clone()))) {
            self.requeue(Requeue::Urgent);
        }
        self.instances.insert(id.clone(), instance);
    }

    fn provision(&mut self, instance: &mut Instance) {
        let node_group = instance.group.as_ref().and_then(|group| self.node_groups.get(group));
        let behaviour = node_group.map(|node_group| node_group.behaviour).unwrap_or_default();
        let fault = instance.fault.or(node_group.and_then(|node_group| node_group.fault));
        if let Phase::Requested = instance.phase {
            instance.node_template = instance.node_template.take().or_else(|| node_group?.node_template.clone());
            match fault {
                Some(Fault::OutOfStock) => return self.problem(instance, Failure::OutOfStock),
                Some(Fault::Quota) => return self.problem(instance, Failure::Quota),
                Some(Fault::Throttled) => return self.problem(instance, Failure::Throttled),
                Some(Fault::NoInstance) => return,
                Some(Fault::Erring) => {
                    let message = "the provider reports an error".into();
                    let erring = MachineProblem { kind: ProblemKind::Erring, message, since: self.now };
                    return instance.show(erring);
                }
                _ => self.launch(instance, behaviour),
            }
        }
        if fault == Some(Fault::InstanceLost) {
            self.problem(instance, Failure::InstanceLost);
            return instance.machine.node.iter().for_each(|node| self.set_health(node, Health::Unreachable));
        }
        if matches!(instance.phase, Phase::Booting { until, .. } if self.now >= until)
            && fault != Some(Fault::NeverJoins)
        {
            self.register(instance, behaviour);
        }
        let (Phase::Joined { late, was_ready }, Some(name)) = (&mut instance.phase, &instance.machine.node) else {
            return;
        };
        let ready = fault != Some(Fault::NotReady) && (*was_ready || fault != Some(Fault::NeverReady));
        self.set_health(name, if ready { Health::Ready } else { Health::NotReady });
        if let Some(node) = self.snapshot.node(name) {
            self.scheduler.node_infos.set_refusing(node, fault == Some(Fault::RefusesPods));
        }
        if ready && !std::mem::replace(was_ready, true) {
            let group = instance.group.as_ref().unwrap_or(&instance.machine.id).key.name.to_string();
            self.note(TimelineEvent::Joined { group, nodes: 1 });
        }
        if let Some((_, labels, resources)) = late.take_if(|(at, ..)| self.now >= *at) {
            self.edit_node(name, |node| {
                labels.iter().for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
                [&mut node.capacity, &mut node.allocatable].into_iter().for_each(|list| list.add(&resources, 1));
            });
        }
        self.start_daemons(name);
    }

    /// The fault is written as the machine's cloud writes it, and read as any Machine is.
    fn problem(&self, instance: &mut Instance, failure: Failure) {
        let source = instance.node_template.as_ref().map_or(&Value::Null, NodeTemplate::manifest);
        let provider = &source.pointer("/spec/template/spec").unwrap_or(&source["spec"])["providerSpec"];
        let node = instance.machine.node.as_ref().map(|name| json!({ "name": name }));
        let mut manifest =
            json!({ "metadata": { "name": "m" }, "spec": { "providerSpec": provider }, "status": { "nodeRef": node } });
        record_failure(&mut manifest, failure, &format_time(self.now));
        if let Ok(Some(Object::Machine(read))) =
            self.decoder.decode_as(Kind::Machine, &manifest).map(|read| read.object)
            && let Some(problem) = read.problem
        {
            instance.show(MachineProblem { since: self.now, ..problem });
        }
    }

    fn launch(&mut self, instance: &mut Instance, behaviour: Behaviour) {
        let id = instance.machine.id.clone();
        self.launched += 1;
        // A manifest was tried when it was applied, so only a group of unknown size gives no node.
        let Some(Ok(node)) =
            instance.node_template.as_ref().map(|node_template| self.build_node(node_template, &id, self.launched))
        else {
            return;
        };
        let (usual, jitter) = (behaviour.boot_time.unwrap_or(self.boot.time), self.boot.jitter);
        let boot_time =
            SeededRng::new(self.seed, &id.key.name).between(usual.saturating_sub(jitter), usual + jitter.min(usual));
        let until = if self.settling { self.now } else { self.now + boot_time };
        self.event_queue.add(until, Event::Machine(id));
        (instance.machine.provider_id, instance.machine.problem) = (node.provider_id.clone(), None);
        self.start_billing(instance, &node);
        instance.phase = Phase::Booting { until, node: Box::new(node) };
    }

    fn register(&mut self, instance: &mut Instance, behaviour: Behaviour) {
        let Phase::Booting { node, .. } = std::mem::replace(&mut instance.phase, Phase::Requested) else { return };
        let (name, uid, created) = (node.name.clone(), self.new_uid(), self.creation_time());
        let mut node = Node { uid, created, readiness_since: created, conditions_ready: true, ..*node };
        let manifest = instance.node_template.as_ref().map_or(&Value::Null, NodeTemplate::manifest);
        let late = behaviour.gpu_delay.filter(|_| !self.settling).map(|delay| {
            self.event_queue.add(self.now + delay, Event::Machine(instance.machine.id.clone()));
            let (labels, resources) = withhold(&mut node, &Late::of(manifest).unwrap_or_default());
            (self.now + delay, labels, resources)
        });
        self.put_node(node);
        if let Some(NodeTemplate::Inferred(inferred)) = &instance.node_template {
            inferred.1.iter().for_each(|pod| self.start_bound_pod(pod.clone(), &name));
            self.publish(&inferred.0, &name);
        }
        (instance.machine.node, instance.phase) = (Some(name), Phase::Joined { late, was_ready: false });
    }

    pub(super) fn delete_machine(&mut self, id: &ObjectId) {
        let Some(instance) = self.instances.get_mut(id) else { return };
        (instance.machine.deleting, instance.machine.problem) = (true, None);
        if let Some(node_group) = instance.group.as_ref().and_then(|group| self.node_groups.get_mut(group)) {
            node_group.members.remove(id);
        }
        self.advance_machine(id);
    }

    /// The termination handler has the Machine deleted at once, and the cloud does not wait for the drain to end.
    pub(super) fn interrupt(&mut self, id: &ObjectId) {
        self.event_queue.add(self.now + INTERRUPTION_NOTICE, Event::Reclaimed(id.clone()));
        self.delete_machine(id);
    }

    pub(super) fn reclaim(&mut self, id: &ObjectId) {
        self.instances.remove(id).into_iter().for_each(|instance| self.destroy(instance));
    }

    /// One attempt to drain a deleted machine's node. Returns whether no pod is left to evict.
    fn drain(&mut self, machine: &Machine) -> bool {
        let Some(node) = &machine.node else { return true };
        self.edit_node(node, |node| set_cordon(node, true));
        let pods_to_evict = self.snapshot.load(node).pods.iter().filter(|pod| pod.attributes.role == Role::Workload);
        let pods_to_evict: Vec<_> = pods_to_evict.map(|pod| pod.key.clone()).collect();
        for key in &pods_to_evict {
            self.evict(key, None);
        }
        if !pods_to_evict.is_empty() {
            self.event_queue.add(self.now + DRAIN_RETRY, Event::Machine(machine.id.clone()));
        }
        pods_to_evict.is_empty()
    }

    fn destroy(&mut self, instance: Instance) {
        let Instance { machine, .. } = instance;
        machine.node.iter().for_each(|node| self.remove_node(node));
        self.totals.stop_billing(&machine.id, self.now);
        self.snapshot.remove(&machine.id);
        self.requeue(Requeue::Urgent);
    }
}

/// Takes the GPUs and what is `late` off a node, and returns them.
fn withhold(node: &mut Node, late: &Late) -> (Labels, Resources) {
    let (mut labels, mut resources) = (Labels::default(), Resources::default());
    late.labels.iter().for_each(|(key, value)| labels.set(&**key, &**value));
    node.labels.edit(|key, _| !labels.has(key));
    for name in late.resources.iter().map(|(name, _)| &**name).chain(node.capacity.gpu().map(|(name, _)| name)) {
        resources.set(name, node.capacity.get(name));
    }
    [&mut node.capacity, &mut node.allocatable].into_iter().for_each(|list| list.add(&resources, -1));
    (labels, resources)
}
