//! What happens to the cluster from outside: load, an administrator, dying machines, jumping clocks and partitions.

use bellows_platform::Failure;
use bellows_platform::manifest::items;
use hyper::Method;
use serde_json::json;

use crate::cluster::{FOREIGN_CORDON, cordon, set_ready};
use crate::server::Call;
use crate::setup::{BATCH, FAULTY_GROUP, GroupFault, OTHER_SCHEDULER, REFUSED, UNREADABLE, WEB};
use crate::start_first::SERVICE;
use crate::store::{Kind, MINUTE, Object, SECOND, SPOT_NOTICE, stamp};
use crate::world::World;

pub const FOREIGN_MARK: &str = "admin";

impl World {
    pub fn change_load(&mut self, high: bool) {
        let pods_per_node = self.setup.pods_per_node as u32;
        for (app, most) in [(WEB, 2 * pods_per_node), (BATCH, 5 * pods_per_node)] {
            let replicas = if high { self.rng.roll(most / 2, most) } else { self.rng.roll(0, 3) };
            self.scale_app(app, replicas as usize);
        }
        if self.setup.rotation.starts_first {
            self.scale_service();
        }
        if self.setup.rotation.drift && self.rng.chance(50) {
            self.edit_a_template();
        }
    }

    pub fn scale_app(&mut self, app: &str, replicas: usize) {
        self.note("load", format_args!("{app} to {replicas}"));
        self.store.edit(Kind::ReplicaSet, app, |app| app["spec"]["replicas"] = json!(replicas));
    }

    pub fn outside_event(&mut self) -> Option<()> {
        let (api, now, roll) = (self.setup.api, self.store.now(), self.rng.roll(0, 18));
        let set = self.any(Kind::Group, |_| true)?;
        match roll {
            _ if self.setup.derived.is_some() && self.rng.chance(12) => self.edit_source(),
            0 => self.resize_by_hand(&set.name),
            1 => {
                let (min, max) = (self.rng.roll(0, 2), self.rng.roll(2, 5));
                self.note("new bounds", format_args!("{} {min}..{max}", set.name));
                self.store.edit(Kind::Group, &set.name, |set| {
                    set["metadata"]["annotations"][api.bound_key("min")] = json!(min.to_string());
                    set["metadata"]["annotations"][api.bound_key("max")] = json!(max.to_string());
                });
            }
            2 => {
                let until = now + self.span(0, 40 * SECOND);
                let set = if self.rng.chance(50) { self.any(self.set_kind(), |_| true)? } else { set };
                self.note("slow set controller", format_args!("{} until {}", set.name, stamp(until)));
                self.stalled.insert(set.name.clone(), until);
            }
            3..=7 => self.harm_machine(&set.name)?,
            8 => {
                let node = self.any(Kind::Node, |_| true)?;
                self.edit_by_hand(&node.name);
            }
            9 | 10 => {
                let (app, replicas) = (self.rng.pick(&[REFUSED, OTHER_SCHEDULER, UNREADABLE]), self.rng.roll(1, 2));
                self.scale_app(app, replicas as usize);
            }
            11 => {
                self.note("all instances vanish", &set.name);
                for machine in self.store.current.owned(Kind::Machine, &set.name) {
                    self.lose_instance(&machine);
                }
            }
            12 => {
                let node = self.any(Kind::Node, |node| node.is_schedulable())?;
                self.note("spot notice", &node.name);
                self.add_taint(&node.name, SPOT_NOTICE, "NoSchedule");
            }
            13 => {
                let pod = self.any(Kind::Pod, |pod| pod.is_ready() && !pod.deleting)?;
                self.set_foreign_cost(&pod.name);
            }
            _ => self.harm_process()?,
        }
        Some(())
    }

    /// Another writer gets in between a read and its write.
    pub fn interfere(&mut self, call: &Call) {
        if !self.is_faulty_period || !self.setup.outside_events || !self.rng.chance(12) {
            return;
        }
        let derived = self.setup.derived.map(|derived| derived.name).filter(|name| call.name.starts_with(name));
        match (call.kind, self.rng.chance(50)) {
            (Some(Kind::Group), true) => self.resize_by_hand(&call.name),
            (Some(Kind::Group | Kind::Machine), _) => drop(self.harm_machine(derived.unwrap_or(&call.name[..1]))),
            (Some(Kind::Node), true) => self.edit_by_hand(&call.name),
            (Some(Kind::Node), false) => self.land_pod(&call.name),
            (Some(Kind::Pod), false) if call.name.starts_with(SERVICE) => self.delete_service(),
            (Some(Kind::Pod), true) if call.method == Method::PATCH => self.set_foreign_cost(&call.name),
            _ => {}
        }
    }

    fn resize_by_hand(&mut self, set: &str) {
        let Some(old) = self.store.current.get(Kind::Group, set).map(|set| set.replicas()) else { return };
        let new = old.saturating_add_signed(self.rng.pick(&[-2, -1, 1, 2]));
        if new != old && self.group_fault(set) != Some(GroupFault::Unreadable) {
            self.note("administrator resizes", format_args!("{set} {old} -> {new}"));
            self.store.edit(Kind::Group, set, |set| set["spec"]["replicas"] = json!(new));
            self.lowerings.remove(set);
        }
    }

    fn edit_by_hand(&mut self, node: &str) {
        if self.rng.chance(50) {
            self.note("administrator cordons", node);
            return self.store.edit(Kind::Node, node, cordon);
        }
        self.note("administrator taints", node);
        let key = format!("example.com/{}", self.next_serial());
        self.add_taint(node, &key, "PreferNoSchedule");
    }

    fn add_taint(&mut self, node: &str, key: &str, effect: &str) {
        let taint = json!({ "key": key, "effect": effect });
        self.store.edit(Kind::Node, node, |node| {
            node["spec"]["taints"] = items(&node["spec"]["taints"]).iter().cloned().chain([taint]).collect();
        });
    }

    fn land_pod(&mut self, node: &str) {
        let view = &self.store.current;
        if view.get(Kind::Node, node).is_some_and(|node| node.is_schedulable())
            && view.pods_on(node).count() < self.setup.pods_per_node
        {
            let app = self.rng.pick(&[BATCH, OTHER_SCHEDULER]);
            self.scale_app(app, self.store.current.get(Kind::ReplicaSet, app).unwrap().replicas() + 1);
            let pod = self.add_pod(app);
            self.bind(&pod, node);
        }
    }

    fn lose_instance(&mut self, machine: &Object) {
        let (api, now) = (self.setup.api, self.store.now());
        self.store.edit(Kind::Machine, &machine.name, |json| api.record_failure(json, Failure::InstanceLost, now));
        self.store.edit(Kind::Node, &machine.node, |node| set_ready(node, false, now));
    }

    fn harm_machine(&mut self, set: &str) -> Option<()> {
        let machine = self.any(Kind::Machine, |machine| machine.owner == set && !machine.deleting)?;
        let (api, name, node, now) = (self.setup.api, &machine.name, &machine.node, self.store.now());
        match self.rng.roll(0, 6) {
            0 | 1 => {
                self.note("machine fails", name);
                self.lose_instance(&machine);
            }
            2 | 3 => {
                let until = now + self.span(10 * SECOND, 4 * MINUTE);
                self.note("machine hangs", format_args!("{name} until {}", stamp(until)));
                self.due.insert(name.clone(), until);
                if self.store.current.get(Kind::Node, node)?.is_ready() {
                    self.store.edit(Kind::Node, node, |node| set_ready(node, false, now));
                }
            }
            4 => {
                self.note("machine vanishes", name);
                self.store.remove(Kind::Node, node);
                if self.rng.chance(50) {
                    self.store.remove(Kind::Machine, name);
                }
            }
            5 => {
                self.note("administrator deletes", name);
                self.store.delete(Kind::Machine, name);
            }
            _ => {
                self.note("administrator marks", name);
                self.store.edit(Kind::Machine, name, |json| {
                    json["metadata"]["annotations"][api.mark()] = json!(FOREIGN_MARK)
                });
            }
        }
        Some(())
    }

    fn harm_process(&mut self) -> Option<()> {
        let alive: Vec<_> = (0..self.processes.len()).filter(|&id| self.processes[id].task.is_some()).collect();
        let id = (!alive.is_empty()).then(|| self.rng.pick(&alive))?;
        match self.rng.roll(0, 5) {
            0..=2 => {
                let offset = self.rng.pick(&[5 * SECOND, 70 * SECOND, 5 * MINUTE]) * self.rng.pick(&[-1, 1]);
                self.set_clock(id, offset);
            }
            3 => {
                self.note("lease cut off", id);
                self.processes[id].cut_off = self.store.now() + self.span(10 * SECOND, 150 * SECOND);
            }
            4 => {
                self.note("SIGKILL", id);
                self.processes[id].crash();
            }
            _ => {
                self.note("SIGTERM", id);
                self.processes[id].stop = None;
            }
        }
        Some(())
    }

    fn set_clock(&mut self, id: usize, offset: i64) {
        let (now, process) = (self.store.now(), &mut self.processes[id]);
        let jump = offset - std::mem::replace(&mut process.offset, offset);
        process.skipped += jump.max(0);
        process.last_jump = (jump > 0).then_some(now).or(process.last_jump);
        if jump != 0 {
            self.note("clock jumps", format_args!("#{id} to {offset} ms ahead"));
        }
    }

    /// Ends every fault but the faulty group's.
    pub fn end_faults(&mut self) {
        self.note("faults end", "");
        self.is_faulty_period = false;
        self.due.clear();
        for id in 0..self.processes.len() {
            self.set_clock(id, 0);
            self.processes[id].cut_off = 0;
        }
        for node in self.store.list(Kind::Node).iter().filter(|node| node.has(FOREIGN_CORDON)) {
            self.store.edit(Kind::Node, &node.name, |node| {
                node["spec"]["unschedulable"] = json!(false);
                node["metadata"]["annotations"].as_object_mut().unwrap().remove(FOREIGN_CORDON);
            });
        }
        for node in self.store.list(Kind::Node).iter().filter(|node| node.has_taint(SPOT_NOTICE)) {
            self.store.edit(Kind::Node, &node.name, |node| {
                node["spec"]["taints"].as_array_mut().unwrap().retain(|taint| taint["key"] != SPOT_NOTICE);
            });
        }
        self.scale_app(UNREADABLE, 0);
    }

    pub fn set_group_fault(&mut self, group_fault: Option<GroupFault>) {
        self.note("group fault", format_args!("{group_fault:?}"));
        let taints = if group_fault == Some(GroupFault::Unreadable) { json!("none") } else { json!([]) };
        self.store.edit(Kind::Group, FAULTY_GROUP, |set| set["spec"]["template"]["spec"]["taints"] = taints);
        self.setup.group_fault = group_fault;
    }
}
