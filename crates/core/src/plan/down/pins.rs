//! Which pods may not be evicted.

use std::sync::Arc;

use super::Sweep;
use super::kin::Kin;
use crate::fit::{NodeId, unmodelled_claim};
use crate::model::*;
use crate::report::{Blocker, Pin};

/// How strictly disruption budgets are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Budgets {
    /// Each must have a disruption left, after the nodes chosen so far.
    Heed,
    /// A drain has begun and uses them up itself. The eviction API paces it.
    Await,
}

impl<'a> Sweep<'_, 'a> {
    /// The pods that have to be gone before the node is.
    pub fn holders(&self, node_id: NodeId) -> Vec<&'a Arc<Pod>> {
        let mut holders = Vec::with_capacity(self.cluster.nodes[node_id].load.workloads);
        holders.extend(self.holding(node_id));
        holders
    }

    fn holding(&self, node_id: NodeId) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        let (load, cutoff, now) =
            (self.cluster.nodes[node_id].load, self.cluster.config.pods.priority_cutoff, self.builder.now);
        let pods = if load.workloads + load.unreadable == 0 { &[][..] } else { &load.pods };
        pods.iter().filter(move |pod| pod.holds_node(cutoff, now) || pod.attributes.unreadable.is_some())
    }

    /// What keeps a node whether or not its pods find other places.
    pub fn hindrance(&mut self, node_id: NodeId, budgets: Budgets) -> Option<Blocker> {
        self.size_blockers(node_id).next().or_else(|| self.first_pin(node_id, budgets))
    }

    pub fn first_pin(&mut self, node_id: NodeId, budgets: Budgets) -> Option<Blocker> {
        self.holding(node_id)
            .find_map(|pod| Some(Blocker::Pod { pin: self.pins(pod, budgets).next()?, pod: pod.key.clone() }))
    }

    pub fn pins(&mut self, pod: &'a Pod, budgets: Budgets) -> impl Iterator<Item = Pin> + use<> {
        let mut pins = Vec::new();
        let (attributes, rules) = (&pod.attributes, &self.cluster.config.blockers);
        if let Some(why) = &attributes.unreadable {
            pins.push(Pin::Unreadable { why: why.clone() });
        }
        if !pins.is_empty() || pod.deletion.is_some() || attributes.safe_to_evict == Some(SafeToEvict::OnCompletion) {
            return pins.into_iter();
        }
        let kin = self.kins.of(pod, self.cluster.snapshot);
        if let Some(pin) = self.unmodelled(pod) {
            pins.push(pin);
        }
        if let Some(pin) = self.unreplaced(pod, kin) {
            pins.push(pin);
        }
        if attributes.safe_to_evict != Some(SafeToEvict::Yes) {
            let until = pod.created + rules.system_pod_age;
            let is_system = rules.system_pods && &*pod.key.namespace == "kube-system";
            if is_system && kin.budgets[0].is_none() && !self.builder.reached(until) {
                pins.push(Pin::SystemPod { until });
            }
            if attributes.safe_to_evict == Some(SafeToEvict::No) {
                pins.push(Pin::NotSafeToEvict);
            }
            if let Some(volume) = attributes.local_volume.clone().filter(|_| rules.local_storage) {
                pins.push(Pin::LocalStorage { volume });
            }
        }
        if let Some(pin) = self.budget_pin(kin, budgets) {
            pins.push(pin);
        }
        pins.into_iter()
    }

    fn unmodelled(&self, pod: &Pod) -> Option<Pin> {
        let (snapshot, rules) = (self.cluster.snapshot, &self.cluster.config.pods);
        // Naming a scheduler in a flag vouches that it filters as the default one does.
        let is_vouched_for =
            |name: &&Str| rules.allowed_schedulers.contains(name) || rules.bypassed_schedulers.contains(name);
        if let Some(scheduler) = pod.attributes.scheduler.as_ref().filter(|name| !is_vouched_for(name)) {
            return Some(Pin::UnknownScheduler { scheduler: scheduler.clone() });
        }
        let is_like = |other: &Arc<Pod>| Arc::ptr_eq(&other.shape, &pod.shape) && other.identity == pod.identity;
        if self.builder.memory.unmovable.values().any(|key| *key == pod.key || snapshot.pod(key).is_some_and(is_like)) {
            return Some(Pin::Disputed);
        }
        let claim = unmodelled_claim(snapshot, pod);
        let is_budget = |id: &ObjectId| id.kind == Kind::PodDisruptionBudget && id.key.namespace == pod.key.namespace;
        let budget = snapshot.unreadable().find(|(id, _)| is_budget(id));
        (claim.map(|claim| Pin::DeviceSelector { claim }))
            .or(budget.map(|(id, why)| Pin::Unreadable { why: format!("{id}: {why}").into() }))
    }

    fn unreplaced(&self, pod: &Pod, kin: Kin<'a>) -> Option<Pin> {
        let (rules, excused) = (&self.cluster.config.blockers, pod.attributes.safe_to_evict == Some(SafeToEvict::Yes));
        let Some(Controller { kind, name }) = &pod.attributes.controller else {
            return (!excused).then_some(Pin::NotReplicated { controller: None });
        };
        if !rules.custom_controllers {
            return None;
        }
        let Some(known) = kin.kind else {
            return (!excused).then(|| Pin::NotReplicated { controller: Some(kind.clone()) });
        };
        let Some(workload) = kin.workload else {
            return Some(Pin::ControllerGone { kind: kind.clone(), name: name.clone() });
        };
        let replicas = workload.replicas.filter(|_| matches!(known, Kind::ReplicaSet | Kind::ReplicationController))?;
        (replicas < rules.min_replicas).then_some(Pin::FewReplicas { replicas, min: rules.min_replicas })
    }

    fn budget_pin(&self, kin: Kin<'a>, budgets: Budgets) -> Option<Pin> {
        let (key, budget) = kin.budgets[0]?;
        if let Some((second, _)) = kin.budgets[1] {
            return Some(Pin::TwoBudgets { first: key.clone(), second: second.clone() });
        }
        let left = budget.allowed - self.spent.get(key).copied().unwrap_or(0);
        (budgets == Budgets::Heed && left < 1).then(|| Pin::Budget { budget: key.clone() })
    }

    pub fn spend_budgets(&mut self, pods: &[&'a Arc<Pod>]) {
        for pod in pods.iter().filter(|pod| must_move(pod)) {
            let budgets = self.kins.of(pod, self.cluster.snapshot).budgets;
            budgets.into_iter().flatten().for_each(|(key, _)| *self.spent.entry(key).or_default() += 1);
        }
    }
}

/// Whether a pod that holds its node will have to be evicted, rather than end by itself.
pub(super) fn must_move(pod: &Pod) -> bool {
    pod.deletion.is_none() && pod.attributes.safe_to_evict != Some(SafeToEvict::OnCompletion)
}
