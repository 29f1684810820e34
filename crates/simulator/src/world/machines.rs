//! A machine's way from its creation to a node, through its faults, and out by a drain.

use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::*;
use bellows_ingest::units::format_time;
use bellows_platform::{Behaviour, Failure, Late, record_failure};
use serde_json::{Value, json};

use super::agenda::Event;
use super::groups::Mould;
use super::nodes::{Health, set_cordon};
use super::{Stir, World};
use crate::chance::Chance;
use crate::outcome::Happening;
use crate::scenario::Fault;

/// The pause between attempts to drain a deleted machine's node.
const DRAIN_RETRY: Duration = Duration::from_secs(10);

pub(super) struct Instance {
    pub machine: Machine,
    pub group: Option<ObjectId>,
    /// Its own fault, which wins over its group's.
    pub fault: Option<Fault>,
    pub stage: Stage,
    mould: Option<Mould>,
}

pub(super) enum Stage {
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
    pub fn new(machine: Machine, group: Option<ObjectId>, mould: Option<Mould>, stage: Stage) -> Self {
        Instance { machine, group, fault: None, stage, mould }
    }

    fn show(&mut self, trouble: Trouble) {
        if self.machine.trouble.as_ref().is_none_or(|shown| shown.kind != trouble.kind) {
            self.machine.trouble = Some(trouble);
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
        if !instance.machine.deleting && instance.machine.trouble.as_ref().is_none_or(|t| t.kind != TroubleKind::Failed)
        {
            self.provision(&mut instance);
        }
        if self.snapshot.put(id.clone(), Object::Machine(Box::new(instance.machine.clone()))) {
            self.stir(Stir::Urgent);
        }
        self.instances.insert(id.clone(), instance);
    }

    fn provision(&mut self, instance: &mut Instance) {
        let fleet = instance.group.as_ref().and_then(|group| self.fleets.get(group));
        let behaviour = fleet.map(|fleet| fleet.behaviour).unwrap_or_default();
        let fault = instance.fault.or(fleet.and_then(|fleet| fleet.fault));
        if let Stage::Requested = instance.stage {
            instance.mould = instance.mould.take().or_else(|| fleet?.mould.clone());
            match fault {
                Some(Fault::OutOfStock) => return self.trouble(instance, Failure::OutOfStock),
                Some(Fault::Quota) => return self.trouble(instance, Failure::Quota),
                Some(Fault::Throttled) => return self.trouble(instance, Failure::Throttled),
                Some(Fault::NoInstance) => return,
                Some(Fault::Erring) => {
                    let message = "the provider reports an error".into();
                    let erring = Trouble { kind: TroubleKind::Erring, message, since: self.now };
                    return instance.show(erring);
                }
                _ => self.launch(instance, behaviour),
            }
        }
        if fault == Some(Fault::InstanceLost) {
            self.trouble(instance, Failure::InstanceLost);
            return instance.machine.node.iter().for_each(|node| self.set_health(node, Health::Unreachable));
        }
        if matches!(instance.stage, Stage::Booting { until, .. } if self.now >= until)
            && fault != Some(Fault::NeverJoins)
        {
            self.register(instance, behaviour);
        }
        let (Stage::Joined { late, was_ready }, Some(name)) = (&mut instance.stage, &instance.machine.node) else {
            return;
        };
        let ready = fault != Some(Fault::NotReady) && (*was_ready || fault != Some(Fault::NeverReady));
        self.set_health(name, if ready { Health::Ready } else { Health::NotReady });
        if let Some(node) = self.snapshot.node(name) {
            self.scheduler.seats.set_refusing(node, fault == Some(Fault::RefusesPods));
        }
        if ready && !std::mem::replace(was_ready, true) {
            let group = instance.group.as_ref().unwrap_or(&instance.machine.id).key.name.to_string();
            self.note(Happening::Joined { group, nodes: 1 });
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
    fn trouble(&self, instance: &mut Instance, failure: Failure) {
        let source = instance.mould.as_ref().map_or(&Value::Null, Mould::manifest);
        let provider = &source.pointer("/spec/template/spec").unwrap_or(&source["spec"])["providerSpec"];
        let node = instance.machine.node.as_ref().map(|name| json!({ "name": name }));
        let mut manifest =
            json!({ "metadata": { "name": "m" }, "spec": { "providerSpec": provider }, "status": { "nodeRef": node } });
        record_failure(&mut manifest, failure, &format_time(self.now));
        if let Ok(Some(Object::Machine(read))) =
            self.decoder.decode_as(Kind::Machine, &manifest).map(|read| read.object)
            && let Some(trouble) = read.trouble
        {
            instance.show(Trouble { since: self.now, ..trouble });
        }
    }

    fn launch(&mut self, instance: &mut Instance, behaviour: Behaviour) {
        let id = instance.machine.id.clone();
        self.launched += 1;
        // A manifest was tried when it was applied, so only a group of unknown size gives no node.
        let Some(Ok(node)) = instance.mould.as_ref().map(|mould| self.cast(mould, &id, self.launched)) else { return };
        let (usual, jitter) = (behaviour.boot_time.unwrap_or(self.boot.time), self.boot.jitter);
        let boot_time =
            Chance::new(self.seed, &id.key.name).between(usual.saturating_sub(jitter), usual + jitter.min(usual));
        let until = if self.settling { self.now } else { self.now + boot_time };
        self.agenda.add(until, Event::Machine(id));
        (instance.machine.provider_id, instance.machine.trouble) = (node.provider_id.clone(), None);
        self.start_billing(instance, &node);
        instance.stage = Stage::Booting { until, node: Box::new(node) };
    }

    fn register(&mut self, instance: &mut Instance, behaviour: Behaviour) {
        let Stage::Booting { node, .. } = std::mem::replace(&mut instance.stage, Stage::Requested) else { return };
        let (name, uid, created) = (node.name.clone(), self.new_uid(), self.birthday());
        let mut node = Node { uid, created, readiness_since: created, conditions_ready: true, ..*node };
        let manifest = instance.mould.as_ref().map_or(&Value::Null, Mould::manifest);
        let late = behaviour.gpu_delay.filter(|_| !self.settling).map(|delay| {
            self.agenda.add(self.now + delay, Event::Machine(instance.machine.id.clone()));
            let (labels, resources) = withhold(&mut node, &Late::of(manifest).unwrap_or_default());
            (self.now + delay, labels, resources)
        });
        self.put_node(node);
        if let Some(Mould::Like(like)) = &instance.mould {
            like.1.iter().for_each(|pod| self.start_resident(pod.clone(), &name));
            self.publish(&like.0, &name);
        }
        (instance.machine.node, instance.stage) = (Some(name), Stage::Joined { late, was_ready: false });
    }

    pub(super) fn delete_machine(&mut self, id: &ObjectId) {
        let Some(instance) = self.instances.get_mut(id) else { return };
        (instance.machine.deleting, instance.machine.trouble) = (true, None);
        if let Some(fleet) = instance.group.as_ref().and_then(|group| self.fleets.get_mut(group)) {
            fleet.members.remove(id);
        }
        self.advance_machine(id);
    }

    /// One attempt to drain a deleted machine's node. Returns whether nothing holds it any more.
    fn drain(&mut self, machine: &Machine) -> bool {
        let Some(node) = &machine.node else { return true };
        self.edit_node(node, |node| set_cordon(node, true));
        let holders = self.snapshot.load(node).pods.iter().filter(|pod| pod.conduct.role == Role::Workload);
        let holders: Vec<_> = holders.map(|pod| pod.key.clone()).collect();
        for key in &holders {
            self.evict(key, None);
        }
        if !holders.is_empty() {
            self.agenda.add(self.now + DRAIN_RETRY, Event::Machine(machine.id.clone()));
        }
        holders.is_empty()
    }

    fn destroy(&mut self, instance: Instance) {
        let Instance { machine, .. } = instance;
        machine.node.iter().for_each(|node| self.remove_node(node));
        self.ledger.stop_billing(&machine.id, self.now);
        self.snapshot.remove(&machine.id);
        self.stir(Stir::Urgent);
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
