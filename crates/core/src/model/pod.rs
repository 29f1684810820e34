//! A pod in three shared parts: who it is, how it schedules, and how it may be evicted.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Effect, Kind, Labels, Node, NodeSelector, ObjectId, ObjectKey, Requirement, Resources, Selector, Str, Taint,
    Toleration, keys,
};
use crate::Time;

/// A pod that has not finished.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pod {
    pub key: ObjectKey,
    pub uid: Str,
    pub created: Time,
    pub state: PodState,
    /// `metadata.deletionTimestamp`.
    pub deletion: Option<Time>,
    /// It has a node, and its `Ready` condition is not true.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unready: bool,
    pub identity: Arc<Identity>,
    pub shape: Arc<Shape>,
    #[serde(rename = "conduct")]
    pub attributes: Arc<PodAttributes>,
    /// Names of PersistentVolumeClaims.
    pub claims: Box<[Str]>,
    /// Names of ResourceClaims.
    pub device_claims: Box<[Str]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PodState {
    /// The scheduler has not judged it yet.
    #[default]
    Queued,
    Gated(Str),
    Unschedulable,
    Nominated(Str),
    Bound(Str),
}

/// The pod's `PodScheduled` condition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SchedulerRefusal {
    /// The first refusal. Later ones change only the message.
    pub since: Time,
    pub message: Str,
}

/// Past its grace period by this much, a terminating pod is stuck and no longer waited for.
const TERMINATION_SLACK: Duration = Duration::from_secs(30);

impl Pod {
    pub fn node(&self) -> Option<&Str> {
        match &self.state {
            PodState::Bound(node) => Some(node),
            _ => None,
        }
    }

    pub fn is_expendable(&self, cutoff: i32) -> bool {
        self.shape.priority < cutoff
    }

    /// The controller, if it is of a kind that is known to recreate pods.
    pub fn workload(&self) -> Option<ObjectId> {
        let owner = self.attributes.controller.as_ref()?;
        let kinds = [Kind::ReplicaSet, Kind::Job, Kind::StatefulSet, Kind::ReplicationController];
        let kind = kinds.into_iter().find(|kind| kind.name() == &*owner.kind)?;
        Some(ObjectId::new(kind, self.key.sibling(&owner.name)))
    }

    /// The kind and name of what a person would call its workload: the Deployment or DeploymentConfig above its
    /// controller, or else the controller.
    pub fn top_owner(&self) -> Option<(&str, &str)> {
        let Controller { kind, name } = self.attributes.controller.as_ref()?;
        let label = |key| self.identity.labels.get(key).map(|value| &**value);
        // A Deployment names its ReplicaSets after itself and the hash with which it labels their pods.
        let above = match &**kind {
            "ReplicaSet" if self.attributes.is_detached => name.rsplit_once('-').map(|(name, _)| ("Deployment", name)),
            "ReplicaSet" => label(keys::TEMPLATE_HASH)
                .and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-'))
                .map(|name| ("Deployment", name)),
            "ReplicationController" => label("deploymentconfig").map(|name| ("DeploymentConfig", name)),
            _ => None,
        };
        above.or(Some((kind, name)))
    }

    pub fn is_ready(&self) -> bool {
        self.node().is_some() && !self.unready && self.deletion.is_none()
    }

    /// Whether it serves outside its ReplicaSet, until the pod that replaces it is Ready.
    pub fn is_detached(&self) -> bool {
        self.attributes.is_detached && self.deletion.is_none()
    }

    /// What [`Action::Detach`](crate::Action::Detach) and [`Action::Reattach`](crate::Action::Reattach) make of it.
    pub fn set_detached(&mut self, is_detached: bool) {
        let Some(Controller { name, .. }) = self.attributes.controller.clone() else { return };
        let labels = &mut Arc::make_mut(&mut self.identity).labels;
        match name.rsplit_once('-').filter(|_| !is_detached) {
            Some((_, hash)) => labels.set(keys::TEMPLATE_HASH, hash),
            None => labels.edit(|key, _| &**key != keys::TEMPLATE_HASH),
        }
        Arc::make_mut(&mut self.attributes).is_detached = is_detached;
    }

    pub fn is_safe_to_evict(&self) -> bool {
        self.attributes.safe_to_evict == Some(SafeToEvict::Yes)
    }

    /// When a terminating pod stops being waited for.
    pub fn given_up_at(&self) -> Option<Time> {
        self.deletion.map(|at| at + Duration::from_secs(self.attributes.grace_seconds.into()) + TERMINATION_SLACK)
    }

    pub fn is_long_terminating(&self, now: Time) -> bool {
        self.given_up_at().is_some_and(|at| now >= at)
    }

    /// Whether the pod has to be gone before its machine is deleted.
    pub fn holds_node(&self, cutoff: i32, now: Time) -> bool {
        self.attributes.role == Role::Workload && !self.is_expendable(cutoff) && !self.is_long_terminating(now)
    }
}

/// What other pods' selectors see.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub namespace: Str,
    pub labels: Labels,
}

/// Everything that the scheduler's filters read from the pod itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shape {
    /// Includes one of `pods`.
    pub requests: Resources,
    pub priority: i32,
    /// `preemptionPolicy: Never`, so even expendable pods are in its way.
    pub never_preempts: bool,
    pub placement: Arc<Placement>,
    pub ports: Vec<HostPort>,
    pub spread: Vec<Spread>,
    pub affinity: Vec<AffinityTerm>,
    pub anti_affinity: Vec<Arc<AffinityTerm>>,
}

/// The filters that depend on the node alone, not on its pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    pub tolerations: Vec<Toleration>,
    pub node_selector: Selector,
    pub node_affinity: Option<NodeSelector>,
}

impl Placement {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(&taint.key, &taint.value, taint.effect))
    }

    pub(crate) fn is_barred_by(&self, taint: &Taint) -> bool {
        taint.effect != Effect::PreferNoSchedule && !self.tolerates(taint)
    }

    pub fn untolerated<'a>(&self, node: &'a Node) -> Option<&'a Taint> {
        node.taints.iter().find(|taint| self.is_barred_by(taint))
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.node_selector.matches(&node.labels)
            && self.node_affinity.as_ref().is_none_or(|affinity| affinity.matches(&node.name, &node.labels))
    }

    /// The requirement to blame if the node is not selected.
    pub fn first_unmet(&self, node: &Node) -> Option<&Requirement> {
        let by_affinity = || self.node_affinity.as_ref()?.first_unmet(&node.name, &node.labels);
        self.node_selector.first_unmet(&node.labels).or_else(by_affinity)
    }

    /// Whether a selector, an affinity or a toleration speaks of the architecture.
    pub fn names_architecture(&self) -> bool {
        let terms = self.node_affinity.iter().flat_map(|affinity| &affinity.0);
        let requirements = terms.flat_map(|term| &term.labels.0).chain(&self.node_selector.0);
        let tolerated = self.tolerations.iter().filter_map(|toleration| toleration.key.as_ref());
        requirements.map(|wanted| &wanted.key).chain(tolerated).any(|key| keys::ARCH.contains(&&**key))
    }

    pub fn admits(&self, node: &Node) -> bool {
        self.untolerated(node).is_none() && self.selects(node)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostPort {
    pub port: u16,
    pub protocol: Str,
    /// `None` binds every address.
    pub address: Option<Str>,
}

impl HostPort {
    pub fn clashes(&self, other: &HostPort) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

/// A `DoNotSchedule` topology spread constraint, its `matchLabelKeys` folded into the selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spread {
    pub pods: PodSelector,
    pub key: Str,
    pub max_skew: i32,
    pub min_domains: i32,
    pub honours_affinity: bool,
    pub honours_taints: bool,
}

/// A required inter-pod affinity or anti-affinity term.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AffinityTerm {
    pub pods: PodSelector,
    pub key: Str,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSelector {
    pub namespaces: Vec<Str>,
    /// Adds namespaces to those listed.
    pub namespace_selector: Option<Selector>,
    pub labels: Option<Selector>,
}

/// What decides whether and how a pod may be evicted, or may cause a scale-up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodAttributes {
    pub role: Role,
    pub controller: Option<Controller>,
    /// bellows has taken it out of its ReplicaSet, which `controller` still names.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_detached: bool,
    pub safe_to_evict: Option<SafeToEvict>,
    /// A hostPath or disk-backed emptyDir volume that no annotation excuses.
    pub local_volume: Option<Str>,
    pub grace_seconds: u32,
    pub daemon_eviction: Option<bool>,
    pub scale_up_delay: Option<Duration>,
    /// `None` for the default scheduler.
    pub scheduler: Option<Str>,
    pub provisioning_request: Option<Str>,
    /// Those whose key starts with `bellows.dev/`.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    /// The annotation [`keys::DELETION_COST`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_cost: Option<Str>,
    /// Set while the pod is unschedulable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<SchedulerRefusal>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_several_containers: bool,
    /// Why the pod could not be read. Nothing else about it can be trusted then.
    pub unreadable: Option<Str>,
}

impl PodAttributes {
    /// Whether bellows has set a deletion cost, even if somebody has changed or removed it since.
    pub fn is_steered(&self) -> bool {
        self.annotations.has(keys::OWN_DELETION_COST)
    }

    pub fn has_foreign_deletion_cost(&self) -> bool {
        self.deletion_cost.is_some() && self.deletion_cost.as_ref() != self.annotations.get(keys::OWN_DELETION_COST)
    }

    /// What [`Action::SetDeletionCost`](crate::Action::SetDeletionCost) makes of them.
    pub fn set_own_deletion_cost(&mut self, cost: Option<i32>) {
        let is_foreign = self.has_foreign_deletion_cost();
        self.annotations.edit(|key, _| &**key != keys::OWN_DELETION_COST);
        if !is_foreign {
            self.deletion_cost = cost.map(|cost| cost.to_string().into());
            if let Some(cost) = self.deletion_cost.clone() {
                self.annotations.set(keys::OWN_DELETION_COST, cost);
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    #[default]
    Workload,
    Daemon,
    Mirror,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Controller {
    pub kind: Str,
    pub name: Str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SafeToEvict {
    Yes,
    No,
    OnCompletion,
}
