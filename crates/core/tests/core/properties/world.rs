//! A cluster in memory, with the planner at work on it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bellows_core::model::*;
use bellows_core::{Action, Config, Memory, Outcome, Plan, Snapshot, Time, check, plan};

use bellows_testkit::Rng;
use bellows_testkit::model::*;

pub struct World {
    pub seed: u64,
    pub rng: Rng,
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
    /// Groups whose new machines get this problem.
    pub outages: BTreeMap<ObjectId, ProblemKind>,
    /// The percentage of writes that are rejected or unanswered, and of passes after which the watches lag.
    pub faults: u32,
    /// What the next pass sees, if not the present.
    pub lagging: Option<Snapshot>,
    /// The machines that a shrink has named.
    pub chosen: Vec<Str>,
    /// Nodes that have registered and are not ready yet.
    pub starting: Vec<Str>,
    /// What the planner has done, for a failing test to show.
    pub log: String,
    pub serial: u32,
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
            rng: Rng::new(seed),
            now: NOW,
            config,
            memory: Memory::default(),
            snapshot: Snapshot::default(),
            objects: BTreeMap::new(),
            apps: Vec::new(),
            budgets: Vec::new(),
            outages: BTreeMap::new(),
            faults: 0,
            lagging: None,
            chosen: Vec::new(),
            starting: Vec::new(),
            log: String::new(),
            serial: 0,
        }
    }

    pub fn story(&self) -> String {
        format!("seed {}, at {} s, after\n{}", self.seed, self.now.since(NOW).as_secs(), self.log)
    }

    pub fn remove(&mut self, kind: Kind, key: &ObjectKey) {
        let id = ObjectId::new(kind, key.clone());
        self.objects.remove(&id);
        self.snapshot.remove(&id);
    }

    pub fn set_replicas(&mut self, id: &ObjectId, replicas: u32) {
        let group = self.snapshot.group(id).unwrap().clone();
        self.add_group(Group { replicas, generation: group.generation + 1, ..group });
    }

    /// Plans on what the watches show, checks the plan, and carries it out as the executor would.
    pub fn pass(&mut self) -> Plan {
        let view = self.lagging.take();
        let seen = view.as_ref().unwrap_or(&self.snapshot);
        let (plan, memory) = plan(seen, &self.config, std::mem::take(&mut self.memory), self.now);
        self.memory = memory;
        for action in &plan.actions {
            self.log += &format!("{:>6} s  {action}\n", self.now.since(NOW).as_secs());
            assert_eq!(action.verify(seen, &self.config, self.now), Ok(()), "{action}: {}", self.story());
        }
        assert_eq!(check(seen, &self.config, &plan, self.now), [], "{}", self.story());
        if self.rng.chance(self.faults) {
            self.log += &format!("{:>6} s  the watches lag\n", self.now.since(NOW).as_secs());
            self.lagging = Some(view.unwrap_or_else(|| self.snapshot.clone()));
        }
        for action in &plan.actions {
            let outcome = self.attempt(action);
            if outcome != Outcome::Done {
                self.log += &format!("{:>6} s  {outcome:?}: {action}\n", self.now.since(NOW).as_secs());
            }
            self.memory.record(action, &outcome, &self.config, self.now);
        }
        plan
    }

    fn attempt(&mut self, action: &Action) -> Outcome {
        if let Err(stale) = action.verify(&self.snapshot, &self.config, self.now) {
            return Outcome::Stale(stale.to_string());
        }
        let fault = self.rng.chance(self.faults).then(|| self.rng.roll(1, 3));
        if matches!(fault, None | Some(1)) {
            self.apply(action);
        }
        match fault {
            None => Outcome::Done,
            Some(1) => Outcome::Unknown("the reply is lost".into()),
            Some(2) => Outcome::Unknown("the request is lost".into()),
            Some(_) => Outcome::Failed("rejected".into()),
        }
    }

    /// Whatever the planner saw, an order must leave the true cluster within its limit on nodes.
    fn assert_within_limit(&self) {
        let has_failed = |machine: &&Machine| machine.problem.iter().any(|problem| problem.kind == ProblemKind::Failed);
        let replicas: u32 = self.snapshot.groups().map(|group| group.replicas).sum();
        let nodes = replicas.saturating_sub(self.snapshot.machines().filter(has_failed).count() as u32);
        assert!(self.config.limits.max_nodes.is_none_or(|most| nodes <= most), "{nodes} nodes: {}", self.story());
    }

    fn apply(&mut self, action: &Action) {
        match action {
            Action::Grow { resize, .. } => {
                self.set_replicas(&resize.group, resize.to);
                self.assert_within_limit();
            }
            Action::Shrink { resize, machines } => {
                self.chosen.extend(machines.iter().map(|gone| gone.uid.clone()));
                machines.iter().for_each(|gone| self.mark(&gone.machine, Some(Mark::Ours)));
                self.set_replicas(&resize.group, resize.to);
            }
            Action::Unmark { machine, .. } => self.mark(machine, None),
            Action::Taint { node, cordon, .. } => self.edit_node(&node.key, |node| {
                if node.removal_note.is_some() {
                    return;
                }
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
            Action::SteeringTaint { node, cost } => self.edit_node(&node.key, |node| {
                node.taints.retain(|taint| &*taint.key != keys::STEERING_TAINT);
                node.taints.extend(cost.map(|cost| Taint {
                    value: cost.unsigned_abs().to_string().into(),
                    effect: Effect::PreferNoSchedule,
                    ..taint(keys::STEERING_TAINT)
                }));
            }),
            Action::SetDeletionCost { pod, cost } => {
                let mut pod = Pod::clone(self.snapshot.pod(&pod.key).unwrap());
                Arc::make_mut(&mut pod.attributes).set_own_deletion_cost(*cost);
                self.add_pod(pod);
            }
            Action::Evict { pod, .. } => {
                if let Some(pod) = self.snapshot.pod(&pod.key).filter(|pod| pod.deletion.is_none()).cloned() {
                    let stop_time = Duration::from_secs(self.rng.pick(&[0, 30]));
                    self.add_pod(Pod { deletion: Some(self.now + stop_time), ..Pod::clone(&pod) });
                }
            }
            Action::Detach { .. } | Action::Reattach { .. } | Action::EvictOrphan { .. } => {
                unreachable!("there are no Deployments")
            }
            Action::Answer { .. } => unreachable!("there are no ProvisioningRequests"),
            Action::UpdateGroup { .. } | Action::DeleteGroup { .. } => unreachable!("there are no derived groups"),
        }
    }

    fn mark(&mut self, id: &ObjectId, mark: Option<Mark>) {
        let machine = self.snapshot.machines().find(|machine| machine.id == *id).unwrap().clone();
        self.add_machine(Machine { mark, ..machine });
    }

    pub fn edit_node(&mut self, key: &ObjectKey, edit: impl FnOnce(&mut Node)) {
        let mut node = self.snapshot.node(&key.name).unwrap().clone();
        edit(&mut node);
        self.add_node(node);
    }
}
