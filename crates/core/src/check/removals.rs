//! What blocks the removal of a node or the eviction of a pod, and disruption budgets.

use super::matching::selects_labels;
use super::{Checker, Violation, has_deletion_taint, runs_on};
use crate::Action;
use crate::action::RemovalReason;
use crate::model::*;

fn covers(key: &ObjectKey, budget: &Budget, pod: &Pod) -> bool {
    key.namespace == pod.key.namespace && budget.selector.iter().any(|pods| selects_labels(pods, &pod.identity.labels))
}

impl<'a> Checker<'a> {
    pub(super) fn removals(&mut self) {
        for node in self.newly_tainted() {
            self.found.extend(self.snapshot.unsynced().map(|kind| Violation::Unsynced { kind }));
            let machine = self.snapshot.machines.values().find(|machine| !machine.deleting && runs_on(node, machine));
            let group = machine.and_then(|machine| self.group_of(machine));
            if let Some(why) = self.reason_to_keep(node, group) {
                self.found.push(Violation::NodeKept { node: node.name.clone(), why });
            }
            if let Some(group @ Group { scaling: Scaling::Auto(Bounds { min, .. }), .. }) = group {
                let leaving = self.nodes_of(group).into_iter().filter(|node| self.is_leaving(node)).count();
                let size = i64::from(group.replicas) - leaving as i64;
                if size < i64::from(*min) {
                    self.found.push(Violation::UnderMinimum { group: group.id.clone(), size, min: *min });
                }
            }
            self.pods_to_move(node).into_iter().for_each(|pod| self.may_evict(pod));
        }
    }

    fn reason_to_keep(&self, node: &Node, group: Option<&Group>) -> Option<&'static str> {
        let unreadable_pod =
            |pod: &Pod| pod.attributes.unreadable.is_some() && pod.state == PodState::Bound(node.name.clone());
        let unreadable_node = ObjectId::new(Kind::Node, ObjectKey::global(node.name.clone()));
        let reasons = [
            (!self.config.scale_down.enabled, "scale-down is off"),
            (node.scale_down_disabled, "it is annotated to stay"),
            (!group.is_some_and(|group| matches!(group.scaling, Scaling::Auto(_))), "it is in no autoscaled group"),
            (group.is_some_and(|group| self.is_rolling(group)), "its group is in a rollout"),
            (!node.conditions_ready && !self.config.scale_down.unready_enabled, "unready nodes are to stay"),
            (self.snapshot.unreadable.contains_key(&unreadable_node), "it cannot be read"),
            (self.snapshot.pods().any(|pod| unreadable_pod(pod)), "one of its pods cannot be read"),
        ];
        reasons.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }

    fn may_evict(&mut self, pod: &Pod) {
        if pod.deletion.is_none()
            && let Some(why) = self.pod_blocker(pod)
        {
            self.found.push(Violation::PodBlocked { pod: pod.key.clone(), why });
        }
    }

    fn pod_blocker(&self, pod: &Pod) -> Option<&'static str> {
        let (attributes, rules, schedulers) = (&pod.attributes, &self.config.blockers, &self.config.pods);
        let known =
            |name| schedulers.allowed_schedulers.contains(name) || schedulers.bypassed_schedulers.contains(name);
        if attributes.scheduler.as_ref().is_some_and(|name| !known(name)) {
            return Some("its scheduler is unknown");
        }
        if attributes.safe_to_evict == Some(SafeToEvict::Yes) {
            return None;
        }
        let owner = attributes.controller.as_ref().and_then(|controller| {
            let kinds = [Kind::ReplicaSet, Kind::ReplicationController, Kind::StatefulSet, Kind::Job];
            let kind = kinds.into_iter().find(|kind| kind.name() == &*controller.kind)?;
            let key = ObjectKey::new(pod.key.namespace.clone(), controller.name.clone());
            self.snapshot.workloads.get(&ObjectId::new(kind, key))
        });
        let unbudgeted = !self.snapshot.budgets.iter().any(|(key, budget)| covers(key, budget, pod));
        let young_system_pod =
            &*pod.key.namespace == "kube-system" && self.now.since(pod.created) < rules.system_pod_age;
        let reasons = [
            (attributes.safe_to_evict.is_some(), "it is annotated to stay or to finish"),
            (attributes.controller.is_none() || (rules.custom_controllers && owner.is_none()), "nothing recreates it"),
            (rules.system_pods && young_system_pod && unbudgeted, "it is a system pod without a budget"),
            (rules.local_storage && attributes.local_volume.is_some(), "it has local data"),
        ];
        reasons.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }

    fn evicted(&self) -> Vec<&'a Pod> {
        let pods = self.plan.actions.iter().filter_map(|action| match action {
            Action::Evict { pod, .. } => self.snapshot.pod(&pod.key),
            _ => None,
        });
        pods.map(|pod| &**pod).collect()
    }

    pub(super) fn evictions(&mut self) {
        for action in &self.plan.actions {
            let (Action::Evict { pod: named, node, .. } | Action::Detach { pod: named, node, .. }) = action else {
                continue;
            };
            let as_read = |pod: &&Pod| pod.uid == named.uid && pod.state == PodState::Bound(node.clone());
            let Some(pod) = self.snapshot.pod(&named.key).map(|pod| &**pod).filter(as_read) else {
                self.found.push(Violation::NotAsRead { object: named.key.clone() });
                continue;
            };
            self.found.extend(self.snapshot.unsynced().map(|kind| Violation::Unsynced { kind }));
            if !self.snapshot.node(node).is_some_and(|node| has_deletion_taint(node) && self.is_leaving(node)) {
                self.found.push(Violation::PodBlocked { pod: pod.key.clone(), why: "its node is not being removed" });
            } else if self.matters(pod) {
                self.may_evict(pod);
            }
        }
    }

    /// A node with more pods than a budget allows is drained a few at a time, so it needs only one disruption left.
    pub(super) fn budgets(&mut self) {
        let (evicted, tainted) = (self.evicted(), self.newly_tainted());
        // Consolidation, drift and expiry evict one pod at a time, so the nodes that they taint count as one.
        let (consolidated, single): (Vec<_>, Vec<_>) = tainted.into_iter().partition(|node| {
            use RemovalReason::{Consolidated, Drifted, Expired};
            let mut actions = self.plan.actions.iter();
            actions.any(
                |a| matches!(a, Action::Taint { node: named, cause: Consolidated | Drifted | Expired, .. } if named.uid == node.uid),
            )
        });
        let mut pods_to_move: Vec<_> = single.into_iter().map(|node| self.pods_to_move(node)).collect();
        pods_to_move.push(consolidated.into_iter().flat_map(|node| self.pods_to_move(node)).collect());
        // The new pod allows the disruption of the old one, which is checked when that is evicted.
        pods_to_move.iter_mut().for_each(|pods| pods.retain(|pod| self.reason_not_to_detach(pod).is_some()));
        for (key, budget) in &self.snapshot.budgets {
            let counts = |pod: &&&Pod| {
                let excused = pod.attributes.safe_to_evict == Some(SafeToEvict::Yes) || pod.deletion.is_some();
                !excused && self.matters(pod) && covers(key, budget, pod)
            };
            let count = |pods: &Vec<&Pod>| pods.iter().filter(counts).count() as i32;
            let (all, fullest) = (pods_to_move.iter().map(count).sum::<i32>(), pods_to_move.iter().map(count).max());
            let begun = if all > 0 { all - fullest.unwrap_or(0) + 1 } else { 0 };
            let disruptions = begun.max(count(&evicted));
            if disruptions > budget.allowed.max(0) {
                self.found.push(Violation::OverBudget { budget: key.clone(), disruptions, allowed: budget.allowed });
            }
        }
    }
}
