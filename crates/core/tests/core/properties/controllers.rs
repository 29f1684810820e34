//! Minimal controllers that respond to a plan: sets make machines, machines boot, and pods are bound wherever they fit.

use std::time::Duration;

use bellows_core::fit::SimulatedCluster;
use bellows_core::model::*;

use super::world::World;
use bellows_testkit::model::*;

const BOOT_TIME: Duration = Duration::from_secs(180);
const START_TIME: Duration = Duration::from_secs(20);

impl World {
    fn next_name(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}-n{}", self.serial)
    }

    /// Lets time pass, and every other controller do its work.
    pub fn wait(&mut self, seconds: u32) {
        self.now = self.now + Duration::from_secs(seconds.into());
        let groups: Vec<Group> = self.snapshot.groups().cloned().collect();
        groups.into_iter().for_each(|group| self.run_set(group));
        self.run_kubelets();
        self.run_apps();
        self.schedule();
        for (app, most_missing) in self.budgets.clone() {
            let missing = self.snapshot.unbound_pods().filter(|pod| pod.key.name.starts_with(&app)).count();
            self.add_budget(&app, (most_missing - missing as i32).max(0));
        }
    }

    fn run_set(&mut self, group: Group) {
        let mut members: Vec<Machine> = self.snapshot.members(&group).into_iter().cloned().collect();
        // Among machines that tie, the set takes the wrong one if it can.
        members.sort_by_key(|machine| (!machine.goes_first(), self.chosen.contains(&machine.uid)));
        let surplus = members.len().saturating_sub(group.replicas as usize);
        for machine in members.drain(..surplus) {
            let is_chosen = self.chosen.contains(&machine.uid) || machine.mark == Some(Mark::Foreign);
            assert!(is_chosen, "{} was not chosen: {}", machine.uid, self.story());
            self.snapshot
                .load(&machine.id.key.name)
                .pods
                .clone()
                .iter()
                .for_each(|pod| self.remove(Kind::Pod, &pod.key));
            self.remove(Kind::Node, &ObjectKey::global(machine.id.key.name.clone()));
            self.remove(Kind::Machine, &machine.id.key);
        }
        for _ in members.len()..group.replicas as usize {
            let mut machine = machine(&group, &self.next_name(&group.id.key.name), self.now);
            machine.problem = self.outages.get(&group.id).map(|&kind| MachineProblem {
                kind,
                message: "outage".into(),
                since: self.now,
            });
            machine.provider_id.take_if(|_| machine.problem.is_some());
            self.add_machine(machine);
        }
        for machine in members.into_iter().filter(|machine| machine.node.is_none() && machine.problem.is_none()) {
            if self.now.since(machine.created) >= BOOT_TIME {
                let mut node =
                    Node { created: self.now, readiness_since: self.now, conditions_ready: false, ..node(&machine) };
                node.taints.push(taint(keys::UNREADY_TAINTS[0]));
                self.starting.push(node.name.clone());
                self.add_node(node);
                self.start_daemons(&machine.id.key.name);
                self.add_machine(Machine { node: Some(machine.id.key.name.clone()), ..machine });
            }
        }
        self.add_group(Group { observed_replicas: group.replicas, ..group });
    }

    fn run_kubelets(&mut self) {
        let now = self.now;
        for name in std::mem::take(&mut self.starting) {
            match self.snapshot.node(&name).map(|node| now.since(node.created)) {
                Some(age) if age < START_TIME => self.starting.push(name),
                Some(_) => self.edit_node(&ObjectKey::global(name), |node| {
                    (node.conditions_ready, node.readiness_since) = (true, now);
                    node.taints.retain(|taint| &*taint.key != keys::UNREADY_TAINTS[0]);
                }),
                None => {}
            }
        }
        let stopped = self.snapshot.pods().filter(|pod| pod.deletion.is_some_and(|at| at <= now));
        let stopped: Vec<_> = stopped.map(|pod| pod.key.clone()).collect();
        stopped.iter().for_each(|key| self.remove(Kind::Pod, key));
    }

    pub fn start_daemons(&mut self, node: &str) {
        for template in self.snapshot.daemon_sets().cloned().collect::<Vec<_>>() {
            let pod = self.copy_of(&template);
            self.add_pod(pod.on(node));
        }
    }

    fn copy_of(&mut self, template: &Pod) -> Pod {
        let name = self.next_name(&template.key.name);
        Pod { key: key(&name), uid: name.into(), created: self.now, ..template.clone() }
    }

    fn run_apps(&mut self) {
        for (template, replicas) in self.apps.clone() {
            let own = self.snapshot.pods().filter(|pod| pod.identity == template.identity && pod.deletion.is_none());
            let mut pods: Vec<_> = own.map(|pod| (pod.node().is_none(), pod.key.clone())).collect();
            pods.sort();
            pods.iter().skip(replicas).for_each(|(_, key)| self.remove(Kind::Pod, key));
            for _ in pods.len()..replicas {
                let pod = self.copy_of(&template);
                self.add_pod(pod);
            }
        }
    }

    /// Puts each pending pod on the node that fits it with the most CPU to spare, until none is left that fits.
    fn schedule(&mut self) {
        loop {
            let (mut sim, mut bound) = (SimulatedCluster::new(&self.snapshot, i32::MIN), Vec::new());
            let mut queue: Vec<_> = self.snapshot.unbound_pods().collect();
            queue.sort_by_key(|pod| (-pod.shape.priority, pod.created));
            for pod in queue {
                let demand = sim.demand(pod);
                let fitting = (0..sim.nodes().len()).filter(|&node_id| sim.fits(demand, node_id));
                if let Some(node_id) = fitting.max_by_key(|&node_id| sim.nodes()[node_id].free.milli_cpu) {
                    sim.place(pod, demand, node_id, 1);
                    bound.push(Pod::clone(pod).on(&sim.nodes()[node_id].node.name));
                }
            }
            if bound.is_empty() {
                return;
            }
            bound.into_iter().for_each(|pod| self.add_pod(pod));
        }
    }
}
