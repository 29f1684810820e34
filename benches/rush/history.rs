//! What the watches showed of a rush. Times are since its start, and zero for what was there before.

use std::collections::BTreeMap;
use std::time::Duration;

use bellows_core::units::quantity;
use bellows_testkit::machine_types::Size;

use crate::harness::*;

#[derive(Default)]
pub struct History {
    /// By the number in the pod's name.
    pub pods: Vec<Pod>,
    pub machines: BTreeMap<String, Machine>,
    /// The sum of all replicas, from each change on.
    pub resizes: Vec<(Duration, usize)>,
    replicas: BTreeMap<String, usize>,
    /// What each node offers. All are of one type.
    pub allocatable: Size,
    pub length: Duration,
    /// One a minute.
    pub host_loads: Vec<f64>,
}

#[derive(Default)]
pub struct Pod {
    pub size: Size,
    pub created: Option<Duration>,
    pub unschedulable: Option<Duration>,
    pub bound: Option<(Duration, String)>,
    pub finished: Option<Duration>,
    pub was_deleted: bool,
}

#[derive(Default)]
pub struct Machine {
    pub created: Duration,
    pub node: Option<(Duration, String)>,
    pub deleted: Option<Duration>,
}

impl History {
    pub fn new(sizes: impl Iterator<Item = Size>) -> Self {
        History { pods: sizes.map(|size| Pod { size, ..Pod::default() }).collect(), ..History::default() }
    }

    pub fn note(&mut self, object: &Value, now: Duration) {
        let is_deleting = !object["metadata"]["deletionTimestamp"].is_null();
        match text(&object["kind"]) {
            "Pod" => {
                let pod = &mut self.pods[name(object).rsplit('-').next().unwrap().parse::<usize>().unwrap()];
                let is_unschedulable = condition(object, "PodScheduled")["reason"] == "Unschedulable";
                pod.created.get_or_insert(now);
                pod.unschedulable = pod.unschedulable.or(is_unschedulable.then_some(now));
                pod.bound = pod.bound.take().or(object["spec"]["nodeName"].as_str().map(|node| (now, node.into())));
                pod.finished = pod.finished.or((object["status"]["phase"] == "Succeeded").then_some(now));
                pod.was_deleted |= is_deleting;
            }
            "Machine" => {
                let new = Machine { created: now, ..Machine::default() };
                let machine = self.machines.entry(name(object).into()).or_insert(new);
                let node = object["status"]["nodeRef"]["name"].as_str();
                machine.node = machine.node.take().or(node.map(|node| (now, node.into())));
                machine.deleted = machine.deleted.or(is_deleting.then_some(now));
            }
            "MachineSet" => {
                let replicas = object["spec"]["replicas"].as_u64().unwrap() as usize;
                if self.replicas.insert(name(object).into(), replicas) != Some(replicas) {
                    self.resizes.push((now, self.replicas.values().sum()));
                }
            }
            other => panic!("a {other} is not watched"),
        }
    }

    pub fn note_allocatable(&mut self, node: &Value) {
        let amount = |name, places| quantity(text(&node["status"]["allocatable"][name]), places).unwrap() as i64;
        self.allocatable = Size { milli_cpu: amount("cpu", 3), mebibytes: amount("memory", 0) >> 20 };
    }

    /// Every pod has had a node, and no machine is booting.
    pub fn is_over(&self) -> bool {
        self.pods.iter().all(|pod| pod.bound.is_some())
            && self.machines.values().all(|machine| machine.node.is_some() || machine.deleted.is_some())
    }
}
