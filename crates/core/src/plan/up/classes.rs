//! Which pods without a node may cause a scale-up, sorted into classes that schedule alike.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::architecture::groups_of_other_architectures;
use crate::fit::{DemandId, NodeId, SimulatedCluster};
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::{ClusterState, NodeGroupId};
use crate::policy::weight;
use crate::report::{Disagreement, NodeState, PendingPods, PodVerdict, Refusal};

pub(super) type PodClassId = usize;

/// Why room is sought.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PodSource<'a> {
    /// A ProvisioningRequest has been promised it.
    Booked,
    Pods,
    /// A ProvisioningRequest asks for nodes.
    Request(&'a ObjectKey),
    /// A ProvisioningRequest asks whether the nodes that exist will do.
    Check,
    /// The pods are too young to cause a scale-up, not tried by the scheduler yet, or on a node that is being deleted.
    Waiting,
    Headroom,
}

impl PodSource<'_> {
    pub fn causes_scale_up(self) -> bool {
        matches!(self, PodSource::Pods | PodSource::Request(_) | PodSource::Headroom)
    }
}

pub(super) struct PodClass<'a> {
    pub source: PodSource<'a>,
    pub demand: DemandId,
    pub pods: Vec<&'a Arc<Pod>>,
    /// What one pod is worth, at the default prices.
    pub weight: f64,
    /// The groups whose new node would take one. Found when first needed.
    pub suits: Option<Vec<NodeGroupId>>,
    /// Groups that suit and are not to be scaled up, with the node that showed why, if any.
    pub barred: Vec<(NodeGroupId, Option<Str>)>,
    /// The groups whose nodes have an architecture that its pods are not known to run on.
    pub other_architecture: Vec<NodeGroupId>,
    /// No other group can help, so nodes may be ordered from those.
    pub may_change_architecture: bool,
    /// Set if the scheduler refuses it on the nodes that exist, whatever room they seem to have.
    pub disagreement: Option<Disagreement>,
}

/// Gives a pod that requests nothing some worth.
const LEAST_WEIGHT: f64 = 1e-5;

impl<'a> PodClass<'a> {
    /// In the order in which they get room: by priority, then those with a node selector, node affinity or volume
    /// claim, then the large ones.
    pub fn sort(
        source: PodSource<'a>,
        pods: Vec<&'a Arc<Pod>>,
        cluster: &ClusterState<'a>,
        sim: &mut SimulatedCluster<'a>,
    ) -> Vec<PodClass<'a>> {
        let mut classes = Vec::<PodClass<'a>>::new();
        let mut by_demand = FxHashMap::<(DemandId, Option<Vec<NodeGroupId>>), PodClassId>::default();
        for pod in pods {
            let demand = sim.demand(pod);
            let id = *by_demand.entry((demand, groups_of_other_architectures(cluster, pod))).or_insert_with_key(
                |(_, others)| {
                    let weight = weight(sim.requests(demand)) + LEAST_WEIGHT;
                    classes.push(PodClass {
                        source,
                        demand,
                        pods: Vec::new(),
                        weight,
                        suits: None,
                        barred: Vec::new(),
                        other_architecture: others.clone().unwrap_or_default(),
                        may_change_architecture: false,
                        disagreement: None,
                    });
                    classes.len() - 1
                },
            );
            classes[id].pods.push(pod);
        }
        let rank = |class: &PodClass<'_>| {
            let (pod, placement) = (class.pods[0], &class.pods[0].shape.placement);
            let is_constrained =
                !placement.node_selector.0.is_empty() || placement.node_affinity.is_some() || !pod.claims.is_empty();
            (pod.shape.priority, is_constrained)
        };
        classes.sort_by(|a, b| rank(b).cmp(&rank(a)).then(b.weight.total_cmp(&a.weight)));
        classes
    }

    /// Places as many of the pods from `placed` on as one move can, given that one fits. Returns how many.
    pub fn place(&self, placed: usize, node_id: NodeId, sim: &mut SimulatedCluster<'a>) -> usize {
        let rest = &self.pods[placed..];
        let most = usize::try_from(sim.batch(self.demand, node_id)).unwrap_or(usize::MAX);
        let count = rest.iter().take(most).take_while(|pod| Arc::ptr_eq(&pod.identity, &rest[0].identity)).count();
        sim.place(rest[0], self.demand, node_id, count as i64);
        count
    }

    pub fn spreads(&self) -> bool {
        !self.pods[0].shape.spread.is_empty()
    }

    /// Whether no node of the group is to be ordered for it, for the group's architecture.
    pub fn avoids(&self, node_group: NodeGroupId) -> bool {
        !self.may_change_architecture && self.other_architecture.contains(&node_group)
    }

    pub fn bar_of(&self, node_group: NodeGroupId) -> Option<Refusal> {
        let (_, node) = self.barred.iter().find(|(barred, _)| *barred == node_group)?;
        Some(node.clone().map_or(Refusal::Special, |node| Refusal::DidNotLand { node }))
    }

    pub fn may_scale_up(&self, node_group: NodeGroupId) -> bool {
        self.suits.as_ref().is_some_and(|suits| suits.binary_search(&node_group).is_ok())
            && !self.avoids(node_group)
            && !self.barred.iter().any(|(barred, _)| *barred == node_group)
    }
}

#[derive(Default)]
pub(super) struct UnboundPods<'a> {
    /// The pods whose verdict does not depend on room.
    pub settled: Vec<PendingPods>,
    pub nominated: Vec<(&'a Arc<Pod>, NodeId)>,
    pub pending: Vec<&'a Arc<Pod>>,
    pub waiting: Vec<&'a Arc<Pod>>,
}

impl<'a> UnboundPods<'a> {
    pub fn of(cluster: &'a ClusterState<'a>, builder: &mut PlanBuilder) -> Self {
        let mut unbound = UnboundPods::default();
        let cutoff = cluster.config.pods.priority_cutoff;
        for pod in cluster.snapshot.unbound_pods() {
            let Some(verdict) = unbound.judge(pod, cluster, builder) else {
                unbound.pending.push(pod);
                continue;
            };
            if matches!(verdict, PodVerdict::Queued | PodVerdict::Young { .. }) {
                unbound.waiting.push(pod);
            }
            match unbound.settled.last_mut().filter(|last| last.verdict == verdict) {
                Some(last) => last.pods.push(pod.clone()),
                None => unbound.settled.push(PendingPods { pods: vec![pod.clone()], verdict, disagreement: None }),
            }
        }
        let displaced = cluster.nodes.iter().filter(|view| view.is_terminating).flat_map(|view| &view.load.pods);
        unbound.waiting.extend(displaced.filter(|pod| pod.deletion.is_none() && pod.holds_node(cutoff, builder.now)));
        unbound
    }

    /// `None` for a pod that may cause a scale-up.
    fn judge(
        &mut self,
        pod: &'a Arc<Pod>,
        cluster: &ClusterState<'_>,
        builder: &mut PlanBuilder,
    ) -> Option<PodVerdict> {
        let (rules, attributes) = (&cluster.config.pods, &pod.attributes);
        let scheduler = attributes.scheduler.as_deref().unwrap_or(keys::DEFAULT_SCHEDULER);
        let is_among = |names: &[Str]| names.iter().any(|name| &**name == scheduler);
        if let Some(why) = &attributes.unreadable {
            return Some(PodVerdict::Unreadable { why: why.clone() });
        }
        if pod.deletion.is_some() {
            return Some(PodVerdict::Terminating);
        }
        if pod.is_expendable(rules.priority_cutoff) {
            return Some(PodVerdict::Expendable { priority: pod.shape.priority, cutoff: rules.priority_cutoff });
        }
        if let PodState::Nominated(node) = &pod.state
            && let Ok(node_id) = cluster.nodes.binary_search_by(|view| view.node.name.cmp(node))
            && cluster.nodes[node_id].state != NodeState::Deleting
        {
            self.nominated.push((pod, node_id));
            return Some(PodVerdict::Nominated { node: node.clone() });
        }
        let request = attributes.provisioning_request.as_ref().filter(|_| cluster.config.provisioning.enabled);
        let delay = rules.new_pod_delay.max(attributes.scale_up_delay.unwrap_or_default());
        Some(match (&pod.state, request) {
            (PodState::Gated(gate), _) => PodVerdict::Gated { gate: gate.clone() },
            _ if !rules.allowed_schedulers.is_empty() && !is_among(&rules.allowed_schedulers) => {
                PodVerdict::OtherScheduler { scheduler: scheduler.into() }
            }
            _ if attributes.role != Role::Workload => PodVerdict::Daemon,
            (_, Some(request)) => PodVerdict::ConsumesRequest { request: request.clone() },
            (PodState::Queued, _) if !is_among(&rules.bypassed_schedulers) => PodVerdict::Queued,
            _ if !delay.is_zero() && !builder.reached(pod.created + delay) => {
                PodVerdict::Young { until: pod.created + delay }
            }
            _ => return None,
        })
    }
}
