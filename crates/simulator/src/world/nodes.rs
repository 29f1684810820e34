//! Nodes as they come, change and go, with their DaemonSet pods.

use std::time::Duration;

use bellows_core::model::*;
use bellows_core::report::Template;

use super::event_queue::Event;
use super::{Requeue, World};

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
/// The toleration that admission gives every pod.
const UNREADY_TOLERATION: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Ready,
    NotReady,
    Unreachable,
}

pub(super) fn set_taint(node: &mut Node, key: &str, taint: Option<(String, Effect)>) {
    node.taints.retain(|taint| &*taint.key != key);
    node.taints.extend(taint.map(|(value, effect)| Taint { key: key.into(), value: value.into(), effect }));
}

pub(super) fn set_cordon(node: &mut Node, cordoned: bool) {
    node.cordoned = cordoned;
    set_taint(node, keys::UNSCHEDULABLE_TAINT, cordoned.then(|| (String::new(), Effect::NoSchedule)));
}

impl World {
    pub(super) fn put_node(&mut self, node: Node) {
        let id = ObjectId::new(Kind::Node, ObjectKey::global(node.name.clone()));
        if self.snapshot.node(&node.name) != Some(&node) {
            self.scheduler.node_infos.put(&node);
            self.snapshot.put(id, Object::Node(Box::new(node)));
            self.proportional.nodes_changed();
            self.requeue(Requeue::Urgent);
        }
    }

    pub(super) fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Node)) {
        if let Some(mut node) = self.snapshot.node(name).cloned() {
            edit(&mut node);
            if node.cordoned || node.taint(keys::DELETION_TAINT).is_some() {
                self.cancel_nominations(name);
            }
            self.put_node(node);
        }
    }

    pub(super) fn remove_node(&mut self, name: &Str) {
        self.cancel_nominations(name);
        for pod in self.snapshot.load(name).pods.clone() {
            self.remove_pod(&pod.key);
        }
        self.scheduler.node_infos.remove(name);
        self.snapshot.remove(&ObjectId::new(Kind::Node, ObjectKey::global(name.clone())));
        self.proportional.nodes_changed();
        self.requeue(Requeue::Urgent);
    }

    /// Does for a new node what its drivers would: reports the room on its disks, and its DRA devices.
    pub(super) fn publish(&mut self, template: &Template, node: &Str) {
        for (class, largest) in template.local_storage.iter().cloned() {
            let id = ObjectId::new(Kind::CsiStorageCapacity, ObjectKey::new(class.clone(), node.clone()));
            let nodes = Some(Selector(vec![Requirement::equals(keys::HOSTNAME.into(), node.clone())]));
            self.snapshot.put(id, Object::StorageCapacity(StorageCapacity { class, nodes, largest }));
        }
        for devices in template.devices.chunk_by(|one, other| one.driver == other.driver) {
            let (driver, pool) = (devices[0].driver.clone(), node.clone());
            let id = ObjectId::new(Kind::ResourceSlice, ObjectKey::global(format!("{node}-{driver}")));
            let devices = devices.iter().map(|device| (Reach::Node(node.clone()), device.clone())).collect();
            self.snapshot.put(id, Object::DeviceSlice(DeviceSlice { driver, pool, devices, ..DeviceSlice::default() }));
        }
    }

    pub(super) fn set_health(&mut self, name: &Str, health: Health) {
        let (now, ready) = (self.now, health == Health::Ready);
        if !ready && self.snapshot.node(name).is_some_and(|node| node.conditions_ready) {
            self.event_queue.add(now + UNREADY_TOLERATION, Event::UnreadyTooLong(name.clone()));
        }
        self.edit_node(name, |node| {
            if node.conditions_ready != ready {
                (node.conditions_ready, node.readiness_since) = (ready, now);
            }
            for (key, applies) in [(NOT_READY, Health::NotReady), (UNREACHABLE, Health::Unreachable)] {
                set_taint(node, key, (health == applies).then(|| (String::new(), Effect::NoSchedule)));
            }
        });
    }

    pub(super) fn clear_unready_node(&mut self, name: &str) {
        let is_overdue =
            |node: &Node| !node.conditions_ready && self.now.since(node.readiness_since) >= UNREADY_TOLERATION;
        if self.snapshot.node(name).is_some_and(is_overdue) {
            for pod in self.snapshot.load(name).pods.clone().iter().filter(|pod| pod.attributes.role == Role::Workload)
            {
                self.terminate(&pod.key, None);
            }
        }
    }

    /// Starts the DaemonSet pods that a node lacks and has room for.
    pub(super) fn start_daemons(&mut self, name: &Str) {
        let Some((node, node_id)) = self.snapshot.node(name).zip(self.scheduler.node_infos.id_of(name)) else { return };
        let present = &self.snapshot.load(name).pods;
        let runs = |daemon: &Pod| {
            present.iter().any(|pod| {
                pod.key.namespace == daemon.key.namespace && pod.attributes.controller == daemon.attributes.controller
            })
        };
        let missing = self.daemons.values().filter(|daemon| daemon.shape.placement.admits(node) && !runs(daemon));
        for daemon in missing.cloned().collect::<Vec<_>>() {
            if self.scheduler.node_infos[node_id].free.covers(&daemon.shape.requests) {
                self.start_bound_pod(daemon, name);
            }
        }
    }

    /// Starts a daemon or static pod like the one given.
    pub(super) fn start_bound_pod(&mut self, like: Pod, node: &Str) {
        let owner = like.attributes.controller.as_ref().filter(|_| like.attributes.role == Role::Daemon);
        let name = self.unused_name(&like, owner.map_or("static", |owner| &owner.name));
        let pod = self.fresh_pod(like, name);
        self.place_bound_pod(Pod { state: PodState::Bound(node.clone()), ..pod });
    }

    pub(super) fn place_bound_pod(&mut self, pod: Pod) {
        if let Some(node_id) = pod.node().and_then(|node| self.scheduler.node_infos.id_of(node)) {
            self.scheduler.node_infos.take(node_id, &pod, None);
        }
        self.scheduler.observe(&pod);
        self.put_pod(pod);
    }
}
