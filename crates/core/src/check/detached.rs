//! Which pods may be taken out of their ReplicaSets, and when such a pod may be evicted.

use super::{Checker, Violation};
use crate::Action;
use crate::model::*;

impl<'a> Checker<'a> {
    pub(super) fn detached_pods(&mut self) {
        for action in &self.plan.actions {
            let (Action::Detach { pod, .. } | Action::Evict { pod, .. } | Action::EvictOrphan { pod, .. }) = action
            else {
                continue;
            };
            let Some(pod) = self.snapshot.pod(&pod.key) else { continue };
            let why = match (action, pod.attributes.is_detached, self.replica_set_of(pod)) {
                (Action::Detach { .. }, false, _) => self.reason_not_to_detach(pod),
                (Action::Detach { .. }, true, _) => Some("it is detached already"),
                (Action::Evict { .. }, true, Some(set)) if self.ready_beside(pod) < set.replicas.unwrap_or(1) => {
                    Some("the pod that replaces it is not Ready")
                }
                (Action::EvictOrphan { .. }, false, _) | (Action::EvictOrphan { .. }, _, Some(_)) => {
                    Some("it has an owner")
                }
                _ => None,
            };
            self.found.extend(why.map(|why| Violation::PodBlocked { pod: pod.key.clone(), why }));
        }
    }

    fn replica_set_of(&self, pod: &Pod) -> Option<&'a Workload> {
        let controller = pod.attributes.controller.as_ref().filter(|controller| &*controller.kind == "ReplicaSet")?;
        let key = ObjectKey::new(pod.key.namespace.clone(), controller.name.clone());
        self.snapshot.workloads.get(&ObjectId::new(Kind::ReplicaSet, key))
    }

    /// The Ready pods of all ReplicaSets of the pod's Deployment.
    fn ready_beside(&self, pod: &Pod) -> u32 {
        let deployment = |pod: &Pod| {
            let name = &pod.attributes.controller.as_ref()?.name;
            Some((pod.key.namespace.clone(), name.rsplit_once('-')?.0.to_owned()))
        };
        let serves =
            |other: &Pod| matches!(other.state, PodState::Bound(_)) && !other.unready && other.deletion.is_none();
        let others = self.snapshot.pods().filter(|other| !other.attributes.is_detached && serves(other));
        others.filter(|other| deployment(other) == deployment(pod)).count() as u32
    }

    pub(super) fn reason_not_to_detach(&self, pod: &Pod) -> Option<&'static str> {
        let Some(deployment) = self.replica_set_of(pod).and_then(|set| set.deployment) else {
            return Some("it belongs to no Deployment");
        };
        let own =
            pod.attributes.annotations.get(keys::START_FIRST).map(|value| value.trim().eq_ignore_ascii_case("true"));
        let is_asked_for =
            own.or(deployment.starts_first).unwrap_or(self.config.policy.disruption.start_before_evicting);
        let is_for_one_node = |name: &Str| {
            let claim = self.snapshot.claims.get(&ObjectKey::new(pod.key.namespace.clone(), name.clone()));
            !name.starts_with(&*pod.key.name) && claim.is_none_or(|claim| !claim.shared)
        };
        let reasons = [
            (!is_asked_for, "nobody asked for a new pod first"),
            (!deployment.may_surge, "its Deployment allows no surge"),
            (pod.claims.iter().any(is_for_one_node), "its volume is for one node"),
        ];
        reasons.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }
}
