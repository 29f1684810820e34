//! The cluster's own controllers: those of sets, machines, pods and budgets, and the scheduler.

use std::cmp::Reverse;
use std::sync::Arc;

use bellows_platform::{Failure, deletion_order, new_machine};
use serde_json::{Value, json};

use crate::api::Api;
use crate::setup::{GroupFault, REFUSED, UNREADABLE, WEB};
use crate::start_first::SERVICE;
use crate::steering::{STEERING_TAINT, deletion_cost};
use crate::store::{Kind, MINUTE, Object, SECOND, SOFT_TAINT, View, stamp};
use crate::world::World;

/// On a node whose cordon is not an autoscaler's.
pub const FOREIGN_CORDON: &str = "example.com/cordoned";
/// On a node that has yet to be ready for the first time.
pub const STARTING: &str = "example.com/starting";
const SERIAL: &str = "example.com/serial";
const STOP_TIME: i64 = 4 * SECOND;

impl World {
    /// Each controller takes one turn.
    pub fn reconcile(&mut self) {
        for (group, set) in self.store.list(Kind::Group).iter().zip(self.store.list(self.set_kind())) {
            self.reconcile_set(group, &set);
            self.reconcile_deployment(group, &set);
        }
        self.store.list(Kind::Machine).iter().for_each(|machine| self.reconcile_machine(machine));
        self.start_and_end_pods();
        self.play_rush();
        self.schedule();
        self.store.list(Kind::ReplicaSet).iter().for_each(|app| self.reconcile_app(app));
        self.reconcile_budget();
    }

    /// The kind that makes and deletes machines.
    pub fn set_kind(&self) -> Kind {
        if self.setup.api == Api::ClusterDeployments { Kind::OwnedSet } else { Kind::Group }
    }

    fn is_stalled(&self, object: &Object) -> bool {
        self.stalled.get(&object.name).is_some_and(|until| self.store.now() < *until)
            || self.group_fault(&object.name) == Some(GroupFault::NoController)
    }

    fn reconcile_deployment(&mut self, group: &Object, set: &Object) {
        if group.replicas() != set.replicas() && !self.is_stalled(group) {
            self.note("replicas passed on", format_args!("{} {} -> {}", set.name, set.replicas(), group.replicas()));
            self.store.edit(Kind::OwnedSet, &set.name, |set| set["spec"]["replicas"] = json!(group.replicas()));
        }
    }

    /// The machines that are being deleted and still count toward the replicas, as they do in Cluster API.
    pub fn terminating(&self, view: &View, group: &str) -> usize {
        let lingers = |machine: &Object| machine.owner == group && machine.deleting && self.setup.api != Api::Machine;
        view.all(Kind::Machine).filter(|machine| lingers(machine)).count()
    }

    fn reconcile_set(&mut self, group: &Object, set: &Object) {
        if self.is_stalled(set) {
            return;
        }
        let members = self.store.current.owned(Kind::Machine, &group.name);
        let missing = members.len() + self.terminating(&self.store.current, &group.name)..set.replicas();
        for _ in missing.clone() {
            let (letter, serial) = (self.rng.roll(10, 15), self.next_serial());
            let mut machine = new_machine(&set.json, &format!("{}-{letter:x}{serial}", set.name));
            machine["metadata"]["annotations"][SERIAL] = json!(serial.to_string());
            machine["spec"]["taints"] = json!([]);
            self.backdate(&mut machine);
            self.store.put(Kind::Machine, machine);
        }
        let lowering = self.lowerings.get(&group.name).filter(|lowering| lowering.has_seen(&members)).cloned();
        if set.replicas() == group.replicas() {
            self.lowerings.remove(&group.name);
        }
        let surplus = members.len().saturating_sub(set.replicas());
        if surplus > 0 {
            let manifests: Vec<_> = members.iter().map(|machine| &machine.json).collect();
            for victim in deletion_order(&manifests, "Random").into_iter().take(surplus).map(|at| &members[at]) {
                self.note("machine deleted", &victim.name);
                lowering.iter().for_each(|lowering| self.judge_deletion(lowering, victim));
                self.store.delete(Kind::Machine, &victim.name);
            }
        }
        if set.json["status"]["replicas"] != set.replicas() || surplus + missing.len() > 0 {
            let mut json = set.json.clone();
            json["status"]["replicas"] = json!(set.replicas());
            self.store.put(self.set_kind(), json);
        }
    }

    fn reconcile_machine(&mut self, machine: &Object) {
        let (api, name, now) = (self.setup.api, &machine.name, self.store.now());
        if machine.deleting {
            return self.tear_down(machine);
        }
        if self.due.get(name).is_some_and(|due| now < *due) {
            return;
        }
        let fault = match self.group_fault(&machine.owner) {
            Some(GroupFault::Machines(fault)) => Failure::named(fault),
            _ => None,
        };
        let serial = || machine.json["metadata"]["annotations"][SERIAL].as_str().unwrap().parse().unwrap();
        let pause = match (machine.phase(), fault) {
            ("", Some(fault)) if fault.prevents_instance() => {
                return self.store.edit(Kind::Machine, name, |json| api.record_failure(json, fault, now));
            }
            ("Provisioning", Some(fault)) if fault.prevents_instance() => return,
            ("Provisioned", Some(Failure::NeverJoins)) => return,
            ("" | "Provisioning", _) => {
                self.store.edit(Kind::Machine, name, |json| api.record_instance(json, serial(), now));
                self.boot_time()
            }
            ("Provisioned", _) => {
                let mut node = api.new_node(&machine.json, serial());
                node["metadata"]["annotations"][STARTING] = json!("");
                if let Some((key, value)) = self.setup.consolidation.and_then(|rules| rules.label_of(&machine.owner)) {
                    node["metadata"]["labels"][key] = json!(value);
                }
                set_ready(&mut node, false, now);
                let node = self.store.put(Kind::Node, node);
                self.note("node joins", format_args!("{} of {name}", node.name));
                self.store.edit(Kind::Machine, name, |json| {
                    json["status"]["phase"] = json!("Running");
                    json["status"]["nodeRef"] = json!({ "kind": "Node", "name": node.name });
                });
                self.span(0, 6 * SECOND)
            }
            ("Running", _) => {
                let is_faulty = |node: &Object| node.has(STARTING) && fault == Some(Failure::NeverReady);
                if self.store.current.get(Kind::Node, &machine.node).is_some_and(|n| !n.is_ready() && !is_faulty(n)) {
                    self.note("node ready", &machine.node);
                    self.store.edit(Kind::Node, &machine.node, |node| set_ready(node, true, now));
                }
                return;
            }
            _ => return,
        };
        self.due.insert(name.clone(), now + pause);
    }

    fn tear_down(&mut self, machine: &Object) {
        if !machine.node.is_empty() {
            self.store.edit(Kind::Node, &machine.node, cordon);
            let pods: Vec<_> = self.store.current.pods_on(&machine.node).cloned().collect();
            pods.iter().for_each(|pod| self.store.delete(Kind::Pod, &pod.name));
            if !pods.is_empty() {
                return;
            }
        }
        if self.rng.chance(30) && self.group_fault(&machine.owner) != Some(GroupFault::NeverLeaves) {
            self.store.remove(Kind::Node, &machine.node);
            self.store.remove(Kind::Machine, &machine.name);
        }
    }

    fn start_and_end_pods(&mut self) {
        let now = self.store.now();
        for pod in self.store.list(Kind::Pod) {
            let node = self.store.current.get(Kind::Node, &pod.node);
            let is_stranded =
                !pod.node.is_empty() && node.is_none_or(|node| now > node.written + MINUTE && !node.is_ready());
            if is_stranded || (pod.deleting && (pod.node.is_empty() || now >= pod.written + STOP_TIME)) {
                self.store.remove(Kind::Pod, &pod.name);
            } else if node.is_some()
                && !pod.deleting
                && !pod.is_ready()
                && now >= pod.written + self.setup.pod_start_time
            {
                self.note("pod ready", &pod.name);
                self.store.edit(Kind::Pod, &pod.name, |pod| pod["status"] = pod_status(true));
            }
        }
    }

    pub fn schedule(&mut self) {
        for pod in self.store.current.pods_on("").filter(|pod| !pod.deleting).cloned().collect::<Vec<_>>() {
            let (view, now, app) = (&self.store.current, self.store.now(), &pod.owner);
            let has_room = |node: &&Arc<Object>| {
                pod.owner != REFUSED
                    && view.pods_on(&node.name).count() < self.setup.pods_per_node
                    && node.is_schedulable()
            };
            let best = view.all(Kind::Node).filter(has_room);
            let is_avoided = |node: &Object| node.has_taint(SOFT_TAINT) || node.has_taint(STEERING_TAINT);
            match best.min_by_key(|node| (is_avoided(node), view.pods_on(&node.name).count())).cloned() {
                Some(node) => self.bind(&pod.name, &node.name),
                // Nothing is known of a pod that cannot be read, so it has no claim to a node.
                None if pod.owner == UNREADABLE || !pod.json["status"]["conditions"].is_null() => {}
                None => self.store.edit(Kind::Pod, &pod.name, |pod| {
                    pod["status"]["conditions"] = json!([{
                        "lastTransitionTime": stamp(now), "message": app, "reason": "Unschedulable",
                        "status": "False", "type": "PodScheduled",
                    }]);
                }),
            }
        }
    }

    pub fn bind(&mut self, pod: &str, node: &str) {
        self.note("pod bound", format_args!("{pod} to {node}"));
        self.store.edit(Kind::Pod, pod, |pod| {
            pod["spec"]["nodeName"] = json!(node);
            pod["status"] = pod_status(self.setup.pod_start_time == 0);
        });
    }

    fn reconcile_app(&mut self, app: &Object) {
        let mut pods = self.store.current.owned(Kind::Pod, &app.name);
        for _ in pods.len()..app.replicas() {
            self.add_pod(&app.name);
        }
        let serves = |pod: &Object| app.name == SERVICE && pod.is_ready();
        pods.sort_by_key(|pod| (!pod.node.is_empty(), serves(pod), deletion_cost(pod), Reverse(pod.created)));
        for pod in &pods[..pods.len().saturating_sub(app.replicas())] {
            match pod.node.is_empty() {
                true => self.store.remove(Kind::Pod, &pod.name),
                false => self.store.delete(Kind::Pod, &pod.name),
            }
        }
    }

    pub fn add_pod(&mut self, app: &str) -> String {
        let serial = self.next_serial();
        self.store.put(Kind::Pod, self.setup.pod(app, serial)).name.clone()
    }

    pub fn reconcile_budget(&mut self) {
        let view = &self.store.current;
        let ready = view.owned(Kind::Pod, WEB).iter().filter(|pod| pod.is_ready()).count();
        let allowed = (ready + 1).saturating_sub(view.get(Kind::ReplicaSet, WEB).unwrap().replicas()).min(1);
        self.store.edit(Kind::Budget, WEB, |budget| budget["status"]["disruptionsAllowed"] = json!(allowed));
    }
}

fn pod_status(is_ready: bool) -> Value {
    let (reason, status) = if is_ready { ("", "True") } else { ("ContainersNotReady", "False") };
    json!({ "phase": "Running", "conditions": [{ "reason": reason, "status": status, "type": "Ready" }] })
}

pub fn set_ready(node: &mut Value, ready: bool, now: i64) {
    let status = if ready { "True" } else { "False" };
    node["status"]["conditions"] = json!([{ "type": "Ready", "status": status, "lastTransitionTime": stamp(now) }]);
    if ready {
        node["metadata"]["annotations"].as_object_mut().unwrap().remove(STARTING);
    }
}

/// A cordon that is there already stays its author's.
pub fn cordon(node: &mut Value) {
    if node["spec"]["unschedulable"] != true {
        node["spec"]["unschedulable"] = json!(true);
        node["metadata"]["annotations"][FOREIGN_CORDON] = json!("");
    }
}
