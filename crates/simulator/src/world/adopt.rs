//! Makes an observed cluster runnable: its pods get controllers, and its groups get node templates.

use std::collections::BTreeMap;
use std::sync::Arc;

use bellows_core::model::*;
use bellows_core::plan_in_detail;
use bellows_core::report::Report;
use serde_json::Value;

use super::World;
use super::admission::{PodTemplate, default_spread};
use super::budgets::{DisruptionBudget, Rule};
use super::cron_jobs::time_by_last_job;
use super::groups::{NodeGroup, NodeTemplate};
use super::machines::{Instance, Phase};
use super::workloads::{OwnerKind, Share};
use crate::scenario::{Fault, Name};
use crate::scheduler::Preferences;

/// The workload that a pod belongs to. A ReplicaSet of a Deployment goes by the Deployment's name.
fn owner_of(pod: &Pod) -> Name {
    let Some(owner) = &pod.attributes.controller else { return Name::new("Pod", &pod.key) };
    let hash = pod.identity.labels.get(keys::TEMPLATE_HASH).filter(|_| &*owner.kind == "ReplicaSet");
    match hash.and_then(|hash| owner.name.strip_suffix(&**hash)?.strip_suffix('-')) {
        Some(deployment) => Name::new("Deployment", &pod.key.sibling(&deployment.into())),
        None => Name::new(&owner.kind, &pod.key.sibling(&owner.name)),
    }
}

impl World {
    /// Takes over whatever the snapshot holds.
    pub(super) fn adopt(&mut self) {
        for kind in self.snapshot.unsynced().collect::<Vec<_>>() {
            self.snapshot.set_synced(kind, true);
        }
        let objects =
            self.snapshot.groups().map(|group| &group.id).chain(self.snapshot.machines().map(|machine| &machine.id));
        for copy in objects.filter(|id| self.snapshot.is_mirror_copy(id)).cloned().collect::<Vec<_>>() {
            self.snapshot.remove(&copy);
        }
        // The planner tells machines and pods apart by uid, which one that was written by hand lacks.
        for machine in self.snapshot.machines().filter(|machine| machine.uid.is_empty()).cloned().collect::<Vec<_>>() {
            let machine = Machine { uid: machine.id.to_string().into(), ..machine };
            self.snapshot.put(machine.id.clone(), Object::Machine(Box::new(machine)));
        }
        for node in self.snapshot.nodes().filter(|node| node.uid.is_empty()).cloned().collect::<Vec<_>>() {
            let id = ObjectId::new(Kind::Node, ObjectKey::global(&*node.name));
            self.snapshot.put(id, Object::Node(Box::new(Node { uid: node.name.clone(), ..node })));
        }
        self.snapshot.nodes().for_each(|node| self.scheduler.node_infos.put(node));
        let mut pods: Vec<_> = self.snapshot.pods().map(|pod| Pod::clone(pod)).collect();
        pods.sort_by(|a, b| (a.created, &a.key).cmp(&(b.created, &b.key)));
        self.daemons = self
            .snapshot
            .daemon_sets()
            .map(|pod| (pod.key.clone(), self.with_project_selector(Pod::clone(pod))))
            .collect();
        for mut pod in pods {
            if pod.uid.is_empty() {
                pod.uid = pod.key.to_string().into();
            }
            self.snapshot.remove(&ObjectId::new(Kind::Pod, pod.key.clone()));
            self.learn_daemon(&pod);
            // Its ReplicaSet has made another already.
            if pod.is_detached() {
                continue;
            }
            let is_stranded = pod.node().is_some_and(|node| self.snapshot.node(node).is_none());
            if pod.deletion.is_none() && !is_stranded {
                self.adopt_pod(pod, None);
            }
        }
        self.adopt_budgets();
        self.adopt_machines();
        // Far past any serial that the cluster's own names were made from.
        self.launched = 0xF0_0000;
    }

    /// The cluster has accepted these, so one that cannot be played is no reason to stop.
    pub(super) fn adopt_manifests(&mut self, manifests: &[Value]) {
        for manifest in manifests {
            let (name, mut manifest) = (Name::of(manifest), manifest.clone());
            if name.kind == "CronJob" {
                time_by_last_job(&mut manifest);
            }
            match self.apply(manifest) {
                Ok(()) => self.hpas.hold(&name),
                Err(why) => {
                    self.manifests.remove(&name);
                    self.warnings.insert(format!("{name} is not played: {why:#}"));
                }
            }
        }
    }

    /// A running pod shows what admission adds to its DaemonSet's template.
    fn learn_daemon(&mut self, pod: &Pod) {
        let owner = pod.attributes.controller.as_ref().filter(|_| pod.attributes.role == Role::Daemon);
        if let Some(daemon) = owner.and_then(|owner| self.daemons.get_mut(&pod.key.sibling(&owner.name))) {
            let shape = Arc::make_mut(&mut daemon.shape);
            shape.requests = pod.shape.requests.clone();
            if pod.shape.placement.node_selector.0.len() > shape.placement.node_selector.0.len() {
                Arc::make_mut(&mut shape.placement).node_selector = pod.shape.placement.node_selector.clone();
            }
        }
    }

    /// Puts a pod under its controller, which is made up from the pod if it is not known.
    pub(super) fn adopt_pod(&mut self, pod: Pod, pod_template: Option<PodTemplate>) {
        if pod.attributes.role != Role::Workload {
            if pod.node().is_some() {
                self.place_bound_pod(pod);
            }
            return;
        }
        let name = owner_of(&pod);
        let pod_template = pod_template.unwrap_or_else(|| {
            let preferences =
                Arc::new(Preferences { soft_constraints: default_spread(&pod), ..Preferences::default() });
            PodTemplate { pod: pod.clone(), preferences, ..PodTemplate::default() }
        });
        let ordinal = pod.key.name.rsplit_once('-').and_then(|(_, ordinal)| ordinal.parse::<u16>().ok().map(u64::from));
        let ordinal = ordinal.filter(|_| name.kind == "StatefulSet");
        let owner_kind = match &*name.kind {
            "Pod" => OwnerKind::Nobody,
            "Deployment" | "ReplicaSet" | "ReplicationController" => {
                OwnerKind::Replicas { surge: Share::Percent(25), unavailable: Share::Percent(25) }
            }
            "StatefulSet" if ordinal.is_some() => {
                OwnerKind::Ordinals { ordered: false, claims: Vec::new(), kept: BTreeMap::new(), updated_from: 0 }
            }
            _ => OwnerKind::Tasks,
        };
        let (known, run_time) = (self.workload_ids.get(&name).copied(), pod_template.run_time);
        let id = known.unwrap_or_else(|| self.add_workload(name.clone(), owner_kind, pod_template.clone()));
        let workload = &mut self.workloads[id];
        // Pods come oldest first, and the newest is most like those still to come.
        if !self.manifests.contains_key(&name) {
            workload.pod_template = pod_template;
            workload.replicas =
                ordinal.map_or(workload.replicas + 1, |ordinal| workload.replicas.max(ordinal as u32 + 1));
        }
        if let (OwnerKind::Ordinals { kept, .. }, Some(ordinal)) = (&mut workload.owner_kind, ordinal) {
            kept.insert(ordinal, pod.clone());
            workload.pod_template.pod.claims = Box::default();
        }
        self.admit_pod(pod, id, ordinal, run_time);
        self.set_replicas(id, self.workloads[id].replicas);
    }

    /// Only a budget's status is known, so it is taken to tolerate as many missing pods as it did when it was read.
    fn adopt_budgets(&mut self) {
        let budgets = self.workloads.iter().flat_map(|workload| self.snapshot.budgets_of(&workload.pod_template.pod));
        let budgets: BTreeMap<_, _> = budgets.map(|(key, budget)| (key.clone(), budget.clone())).collect();
        let disruption_budget =
            |count| DisruptionBudget { rule: Rule::MaxUnavailable(Share::Count(count)), workloads: Vec::new() };
        self.disruption_budgets = budgets.keys().map(|key| (key.clone(), disruption_budget(0))).collect();
        self.match_budgets();
        for (key, Budget { allowed, .. }) in budgets {
            let (expected, running) = self.expected_and_healthy(&self.disruption_budgets[&key]);
            self.disruption_budgets
                .insert(key, disruption_budget(allowed.max(0) as u32 + expected.saturating_sub(running)));
        }
        self.budgets_stale = true;
    }

    fn adopt_machines(&mut self) {
        let groups = self.snapshot.groups().filter(|group| group.parent.is_none());
        self.node_groups = groups.map(|group| (group.id.clone(), NodeGroup::new(None))).collect();
        let by_provider: BTreeMap<_, _> =
            self.snapshot.nodes().filter_map(|n| Some((n.provider_id.as_ref()?, n))).collect();
        let mut machines: Vec<_> = self.snapshot.machines().collect();
        machines.sort_by_key(|machine| machine.created);
        for machine in machines {
            let named = machine.node.as_ref().and_then(|name| self.snapshot.node(name));
            let node = named.or_else(|| by_provider.get(machine.provider_id.as_ref()?).copied());
            let group = self.snapshot.group_of(machine).map(|group| group.id.clone());
            if let Some(node_group) = group.as_ref().and_then(|group| self.node_groups.get_mut(group)) {
                node_group.members.extend((!machine.deleting).then(|| machine.id.clone()));
            }
            let phase = if node.is_some() { Phase::Joined { late: None, was_ready: true } } else { Phase::Requested };
            let adopted = Machine { node: node.map(|node| node.name.clone()), ..machine.clone() };
            let mut instance = Instance::new(adopted, group, None, phase);
            // What was wrong when the cluster was read stays wrong.
            instance.fault = match (node, &machine.problem) {
                (Some(node), _) => (!node.conditions_ready).then_some(Fault::NotReady),
                (None, Some(_)) => Some(Fault::NoInstance),
                (None, None) => None,
            };
            self.instances.insert(machine.id.clone(), instance);
        }
    }

    /// Lets the adopted machines and groups go on from where they were.
    pub(super) fn resume_machines(&mut self) {
        if self.node_groups.values().any(|node_group| node_group.node_template.is_none()) {
            let (plan, _) =
                plan_in_detail(&self.snapshot, &self.settings.config, self.autoscaler.memory.clone(), self.now);
            self.adopt_templates(&plan.report);
        }
        let is_at_rest =
            |instance: &Instance| matches!(instance.phase, Phase::Joined { .. }) && !instance.machine.deleting;
        let moving = self.instances.iter().filter(|(_, instance)| !is_at_rest(instance));
        moving.map(|(id, _)| id.clone()).collect::<Vec<_>>().iter().for_each(|id| self.advance_machine(id));
        self.node_groups.keys().cloned().collect::<Vec<_>>().iter().for_each(|id| self.converge(id));
    }

    /// A group without a manifest takes its node template from the planner's report.
    pub(super) fn adopt_templates(&mut self, report: &Report) {
        for template in report.groups.iter().filter_map(|group| group.template.as_ref()) {
            if self.node_groups.get(&template.group).is_some_and(|node_group| node_group.node_template.is_none()) {
                let inferred = Arc::new((template.clone(), self.unmanaged_pods(&template.daemons)));
                self.node_groups
                    .entry(template.group.clone())
                    .and_modify(|node_group| node_group.node_template = Some(NodeTemplate::Inferred(inferred)));
                self.advance_members(&template.group);
            }
        }
    }

    /// Of a node's pods, the static ones and those of DaemonSets that are not known.
    pub(super) fn unmanaged_pods(&self, pods: &[Arc<Pod>]) -> Vec<Pod> {
        let is_known = |pod: &Pod| {
            pod.attributes
                .controller
                .as_ref()
                .is_some_and(|owner| self.daemons.contains_key(&pod.key.sibling(&owner.name)))
        };
        pods.iter()
            .filter(|pod| pod.attributes.role != Role::Workload && !is_known(pod))
            .map(|pod| Pod::clone(pod))
            .collect()
    }
}
