//! Starting a Deployment's new pod before the old one is evicted. [`crate::start_first`] says which pods, and how.
//!
//! The pod itself says that it is detached, so nothing here depends on what was saved: a detached pod is evicted once it
//! is replaced, and is given back as soon as its node is no longer being drained.

use std::sync::Arc;
use std::time::Duration;

use super::Planner;
use crate::action::Action;
use crate::fit::NodeId;
use crate::memory::{Disruption, Phase};
use crate::model::{Kind, Pod};
use crate::plan::cluster_state::ClusterState;
use crate::report::{RemovalStep, RollbackReason};
use crate::start_first;

/// The time that endpoints and load balancers get to learn of the new pod.
const ENDPOINT_TIME: Duration = Duration::from_secs(3);
/// How long a Deployment is not asked again whether it allows a surge.
const NO_SURGE_TIME: Duration = Duration::from_hours(24);

/// How long a drain of these nodes may have to wait for a new pod beyond its readiness. `None` if it waits for none.
pub(super) fn min_ready_time(cluster: &ClusterState<'_>, disruption: &Disruption) -> Option<Duration> {
    let (snapshot, config) = (cluster.snapshot, cluster.config);
    let of_pod = |pod: &Arc<Pod>| {
        let workload = snapshot.workload(&pod.workload()?);
        let applies = pod.is_detached() || start_first::applies(pod, workload, snapshot, config);
        applies.then(|| workload.and_then(|it| it.deployment).unwrap_or_default().min_ready)
    };
    disruption.node_ids().flat_map(|id| &cluster.nodes[id].load.pods).filter_map(of_pod).max()
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn starts_first(&mut self, pod: &'a Pod) -> bool {
        let (snapshot, config) = (self.cluster.snapshot, self.cluster.config);
        let workload = self.removals.trial.owners.of(pod, snapshot).workload;
        start_first::applies(pod, workload, snapshot, config)
            && pod.node().and_then(|name| snapshot.node(name)).is_some_and(|node| node.conditions_ready)
            && pod.workload().is_some_and(|id| !self.builder.memory.start_first.without_surge.contains_key(&id.key))
    }

    /// Whether a new pod has a place while this one still runs, which its own spread or anti-affinity may forbid.
    pub(super) fn fits_beside_itself(&mut self, pod: &'a Pod) -> bool {
        let demand = self.sim.demand(pod);
        !self.sim.is_topological(demand)
            || self.removals.trial.first_fit.order().iter().any(|&to| self.sim.fits(demand, to))
    }

    /// Whether the workload serves on without this pod, and its disruption budget agrees.
    pub(super) fn can_spare(&mut self, pod: &'a Pod) -> bool {
        let budget = self.removals.trial.owners.of(pod, self.cluster.snapshot).budgets[0];
        self.cluster.workload_of(pod).is_some_and(|status| status.ready > 1)
            && budget.is_none_or(|(_, budget)| budget.allowed > 0)
    }

    pub(super) fn issue_detach(&mut self, id: NodeId, pod: &Pod) -> bool {
        let Some(replica_set) = pod.workload().map(|id| id.key.name) else { return false };
        self.builder.issue(Action::Detach {
            pod: pod.into(),
            node: self.cluster.nodes[id].node.name.clone(),
            replica_set,
        })
    }

    fn detached_pods_of(&self, disruption: &Disruption) -> Vec<(NodeId, &'a Arc<Pod>)> {
        if self.cluster.snapshot.detached_pods().len() == 0 {
            return Vec::new();
        }
        let mut pods = self.largest_first(&disruption.node_ids().collect::<Vec<_>>());
        pods.retain(|(_, pod)| pod.is_detached());
        pods
    }

    /// Evicts the detached pods whose ReplicaSets have all their pods Ready without them.
    pub(super) fn evict_replaced(&mut self, disruption: &mut Disruption) {
        if disruption.phase != Phase::Draining {
            return;
        }
        for (id, pod) in self.detached_pods_of(disruption) {
            let budget = self.removals.trial.owners.of(pod, self.cluster.snapshot).budgets[0];
            if !self.is_replaced(pod) {
                let step = RemovalStep::AwaitingNewPod { pods: self.pods_to_evict(id).len(), pod: pod.key.clone() };
                self.set_step(id, step);
            } else if let Some((key, _)) = budget.filter(|(_, budget)| budget.allowed <= 0) {
                self.report_wait_for_budget(id, key);
            } else {
                self.issue_eviction(id, pod);
            }
        }
    }

    fn is_replaced(&mut self, pod: &'a Pod) -> bool {
        let workload = self.removals.trial.owners.of(pod, self.cluster.snapshot).workload;
        let deployment = workload.and_then(|workload| workload.deployment).unwrap_or_default();
        // In a rollout the old ReplicaSet may want no pod, before the watch has shown any of the new one.
        let status = self.cluster.workload_of(pod);
        let is_ready = status.is_some_and(|status| status.has_all_replicas() && status.ready >= deployment.replicas);
        let (now, replaced_since) = (self.builder.now, &mut self.builder.memory.start_first.replaced_since);
        if !is_ready {
            replaced_since.remove(&pod.uid);
            return false;
        }
        let since = replaced_since.entry(pod.uid.clone()).or_insert(now);
        *since = now.min(*since);
        let until = *since + deployment.min_ready.max(ENDPOINT_TIME);
        self.builder.reached(until)
    }

    /// For a drain that has run out of time. The pods that it waited for are left alone for a while.
    pub(super) fn give_up_new_pods(&mut self, disruption: &Disruption) -> Option<RollbackReason> {
        let mut pods = self.detached_pods_of(disruption);
        if pods.is_empty() {
            pods = self.largest_first(&disruption.node_ids().collect::<Vec<_>>());
            pods.retain(|(_, pod)| self.starts_first(pod) && !self.fits_beside_itself(pod));
        }
        let now = self.builder.now;
        for id in pods.iter().filter_map(|(_, pod)| pod.workload()) {
            let why = "the last new pod did not become Ready beside it".into();
            self.builder.memory.start_first.note_failure(&id.key, why, now);
        }
        pods.first().map(|(_, pod)| RollbackReason::NewPodNotReady { pod: pod.key.clone() })
    }

    /// Gives back each detached pod that no drain is waiting on.
    pub(super) fn settle_detached_pods(&mut self) {
        let (snapshot, now) = (self.cluster.snapshot, self.builder.now);
        if snapshot.unsynced().any(|kind| matches!(kind, Kind::Pod | Kind::Node | Kind::ReplicaSet)) {
            return;
        }
        let memory = &mut self.builder.memory.start_first;
        memory.failures.retain(|_, failure| now < failure.until);
        memory.forbidden.take_if(|forbidden| forbidden.until <= now);
        memory.replaced_since.retain(|uid, _| snapshot.detached_pods().any(|pod| pod.uid == *uid));
        memory.without_surge.retain(|_, at| now.since(*at) < NO_SURGE_TIME);
        for pod in snapshot.detached_pods() {
            let active = self.removals.disruptions.iter().filter(|disruption| self.is_active(disruption));
            let is_drained =
                active.flat_map(Disruption::node_ids).any(|id| pod.node() == Some(&self.cluster.nodes[id].node.name));
            let Some(id) = pod.workload().filter(|_| !is_drained) else { continue };
            let exists = snapshot.workload(&id).is_some() || snapshot.unreadable.contains_key(&id);
            let (grace_seconds, pod, replica_set) = (pod.attributes.grace_seconds, (&**pod).into(), id.key.name);
            self.builder.issue(match exists {
                true => Action::Reattach { pod, replica_set },
                false => Action::EvictOrphan { pod, replica_set, grace_seconds },
            });
        }
    }
}
