//! The least cluster that answers a plan: sets make machines, machines boot, and pods land wherever they fit.

use std::collections::BTreeMap;
use std::time::Duration;

use bellows_core::fit::Board;
use bellows_core::model::*;
use bellows_core::{Action, Config, Memory, Outcome, Plan, Snapshot, Time, check, plan};

use crate::build::*;
use crate::dice::Dice;

const BOOT_TIME: Duration = Duration::from_secs(180);

pub struct World {
    pub seed: u64,
    pub dice: Dice,
    pub now: Time,
    pub config: Config,
    pub memory: Memory,
    /// Kept up by single changes, as a watch would.
    pub snapshot: Snapshot,
    pub objects: BTreeMap<ObjectId, Object>,
    /// Each app's pod and replicas.
    pub apps: Vec<(Pod, usize)>,
    /// Apps, and how many of their pods may be missing.
    pub budgets: Vec<(String, i32)>,
    /// Groups whose new machines get into this trouble.
    pub outages: BTreeMap<ObjectId, TroubleKind>,
    /// The percentage of writes that the server rejects.
    pub rejections: u32,
    /// What the planner has done, for a failing test to show.
    pub log: String,
    serial: u32,
}

impl Fill for World {
    fn add(&mut self, id: ObjectId, object: Object) {
        self.objects.insert(id.clone(), object.clone());
        self.snapshot.put(id, object);
    }
}

impl World {
    pub fn new(seed: u64, config: Config) -> World {
        World {
            seed,
            dice: Dice::new(seed),
            now: NOW,
            config,
            memory: Memory::default(),
            snapshot: Snapshot::default(),
            objects: BTreeMap::new(),
            apps: Vec::new(),
            budgets: Vec::new(),
            outages: BTreeMap::new(),
            rejections: 0,
            log: String::new(),
            serial: 0,
        }
    }

    pub fn story(&self) -> String {
        format!("seed {}, at {} s, after\n{}", self.seed, self.now.since(NOW).as_secs(), self.log)
    }

    fn remove(&mut self, kind: Kind, key: &ObjectKey) {
        let id = ObjectId::new(kind, key.clone());
        self.objects.remove(&id);
        self.snapshot.remove(&id);
    }

    fn next_name(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}-n{}", self.serial)
    }

    pub fn set_replicas(&mut self, id: &ObjectId, replicas: u32) {
        let group = self.snapshot.group(id).unwrap().clone();
        self.add_group(Group { replicas, generation: group.generation + 1, ..group });
    }

    /// Plans, checks the plan, and carries it out.
    pub fn pass(&mut self) -> Plan {
        let (plan, memory) = plan(&self.snapshot, &self.config, std::mem::take(&mut self.memory), self.now);
        self.memory = memory;
        for action in &plan.actions {
            self.log += &format!("{:>6} s  {action}\n", self.now.since(NOW).as_secs());
            assert_eq!(action.verify(&self.snapshot, &self.config, self.now), Ok(()), "{action}: {}", self.story());
        }
        assert_eq!(check(&self.snapshot, &self.config, &plan, self.now), [], "{}", self.story());
        for action in &plan.actions {
            let outcome =
                if self.dice.chance(self.rejections) { Outcome::Failed("no".into()) } else { self.apply(action) };
            self.memory.record(action, &outcome, &self.config, self.now);
        }
        plan
    }

    fn apply(&mut self, action: &Action) -> Outcome {
        match action {
            Action::Grow { resize, .. } => self.set_replicas(&resize.group, resize.to),
            Action::Shrink { resize, machines } => {
                machines.iter().for_each(|gone| self.mark(&gone.machine, Some(Mark::Ours)));
                self.set_replicas(&resize.group, resize.to);
            }
            Action::Unmark { machine, .. } => self.mark(machine, None),
            Action::Taint { node, cordon, .. } => self.edit_node(&node.key, |node| {
                node.taints.push(taint(keys::DELETION_TAINT));
                node.removal_note =
                    Some(if *cordon && !node.cordoned { RemovalNote::Cordoned } else { RemovalNote::Tainted });
                node.cordoned |= cordon;
            }),
            Action::Release { node, .. } => self.edit_node(&node.key, |node| {
                node.taints.retain(|taint| &*taint.key != keys::DELETION_TAINT);
                node.cordoned &= node.removal_note.take() != Some(RemovalNote::Cordoned);
            }),
            Action::SoftTaint { node, on } => self.edit_node(&node.key, |node| {
                node.taints.retain(|taint| &*taint.key != keys::CANDIDATE_TAINT);
                node.taints
                    .extend(on.then(|| Taint { effect: Effect::PreferNoSchedule, ..taint(keys::CANDIDATE_TAINT) }));
            }),
            Action::Evict { pod, .. } => self.remove(Kind::Pod, &pod.key),
            Action::Answer { .. } => unreachable!("there are no ProvisioningRequests"),
        }
        Outcome::Done
    }

    fn mark(&mut self, id: &ObjectId, mark: Option<Mark>) {
        let machine = self.snapshot.machines().find(|machine| machine.id == *id).unwrap().clone();
        self.add_machine(Machine { mark, ..machine });
    }

    fn edit_node(&mut self, key: &ObjectKey, edit: impl FnOnce(&mut Node)) {
        let mut node = self.snapshot.node(&key.name).unwrap().clone();
        edit(&mut node);
        self.add_node(node);
    }

    /// Lets time pass, and every other controller do its work.
    pub fn wait(&mut self, seconds: u32) {
        self.now = self.now + Duration::from_secs(seconds.into());
        let groups: Vec<Group> = self.snapshot.groups().cloned().collect();
        groups.into_iter().for_each(|group| self.run_set(group));
        self.run_apps();
        self.schedule();
        for (app, most_missing) in self.budgets.clone() {
            let missing = self.snapshot.unbound_pods().filter(|pod| pod.key.name.starts_with(&app)).count();
            self.add_budget(&app, (most_missing - missing as i32).max(0));
        }
    }

    fn run_set(&mut self, group: Group) {
        let mut members: Vec<Machine> = self.snapshot.members(&group).into_iter().cloned().collect();
        members.sort_by_key(|machine| !machine.goes_first());
        let surplus = members.len().saturating_sub(group.replicas as usize);
        for machine in members.drain(..surplus) {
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
            machine.trouble =
                self.outages.get(&group.id).map(|&kind| Trouble { kind, message: "outage".into(), since: self.now });
            machine.provider_id.take_if(|_| machine.trouble.is_some());
            self.add_machine(machine);
        }
        for machine in members.into_iter().filter(|machine| machine.node.is_none() && machine.trouble.is_none()) {
            if self.now.since(machine.created) >= BOOT_TIME {
                self.add_node(Node { created: self.now, readiness_since: self.now, ..node(&machine) });
                self.start_daemons(&machine.id.key.name);
                self.add_machine(Machine { node: Some(machine.id.key.name.clone()), ..machine });
            }
        }
        self.add_group(Group { observed_replicas: group.replicas, ..group });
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
            let own = self.snapshot.pods().filter(|pod| pod.identity == template.identity);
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
            let (mut board, mut bound) = (Board::new(&self.snapshot, i32::MIN), Vec::new());
            let mut queue: Vec<_> = self.snapshot.unbound_pods().collect();
            queue.sort_by_key(|pod| (-pod.shape.priority, pod.created));
            for pod in queue {
                let demand = board.demand(pod);
                let fitting = (0..board.slots().len()).filter(|&slot| board.fits(demand, slot));
                if let Some(slot) = fitting.max_by_key(|&slot| board.slots()[slot].free.milli_cpu) {
                    board.place(pod, demand, slot, 1);
                    bound.push(Pod::clone(pod).on(&board.slots()[slot].node.name));
                }
            }
            if bound.is_empty() {
                return;
            }
            bound.into_iter().for_each(|pod| self.add_pod(pod));
        }
    }
}
