//! Rule 9, and rule 4 for the nodes that consolidation orders.

use std::sync::Arc;

use crate::rules::Rule;
use crate::server::Call;
use crate::setup::{Drawback, SOURCE};
use crate::store::{Kind, Object, View};
use crate::world::World;

impl World {
    pub fn is_cheap(&self, group: &str) -> bool {
        let priced_as = if self.is_derived(group) { SOURCE } else { group };
        self.setup.consolidation.is_some_and(|rules| rules.cheap_group == priced_as)
    }

    fn is_cheap_node(&self, node: &str) -> bool {
        let machines = &self.store.history[Kind::Machine as usize];
        machines.iter().rfind(|machine| machine.node == node).is_some_and(|machine| self.is_cheap(&machine.owner))
    }

    /// An exception of rule 4: the most room that the same decision leaves on new nodes of the other architecture.
    pub fn room_of_another_architecture(&self, call: &Call, set: &str) -> usize {
        let has_two = self.setup.consolidation.is_some_and(|rules| rules.drawback == Some(Drawback::Arm));
        let is_other = |other: &Object| self.is_cheap(&other.name) != self.is_cheap(set);
        let has_grown =
            self.store.current.all(Kind::Group).any(|other| is_other(other) && other.raised >= call.decided);
        if has_two && has_grown { self.setup.pods_per_node - 1 } else { 0 }
    }

    /// As a node is tainted. Only a full node is over the utilization threshold, so its removal is for
    /// drift, expiry or consolidation.
    pub fn note_reason(&mut self, call: &Call, node: &Object) {
        let pods = |view: &View| view.pods_on(&node.name).filter(|pod| !pod.deleting).count();
        let reason = if !node.is_ready() {
            "removal: unready"
        } else if self.always(call, |view| pods(view) == self.setup.pods_per_node) {
            self.consolidated.insert(node.name.clone());
            let reason = self.judge_rotation(call, node);
            if reason.is_none() && self.setup.consolidation.is_none() {
                self.fail(Rule::ChosenMachine, format!("{call} removes a full node that is up to date"));
            }
            reason.unwrap_or("removal: consolidated")
        } else if pods(&self.store.current) == 0 {
            "removal: empty"
        } else {
            "removal: underutilized"
        };
        self.note(reason, &node.name);
    }

    /// For an order from the cheap group that no pending pod needs. Each costlier node with pods may have one
    /// replacement, be that empty or still booting.
    pub fn judge_replacement(&mut self, call: &Call, added: usize, overdue: i64) {
        self.note("replacement ordered", call);
        let is_one_too_many = |view: &View| {
            let has_pods = |node: &Object| view.pods_on(&node.name).next().is_some();
            let costly = view.all(Kind::Node).filter(|node| has_pods(node) && !self.is_cheap_node(&node.name)).count();
            let empty = self.room_on(view, |node| !has_pods(node) && self.is_cheap_node(&node.name));
            let coming = self.room_to_come(view, overdue);
            let doubtful = self.nodes_in_doubt(call, view) * self.setup.pods_per_node;
            let spare = (empty + coming).saturating_sub(doubtful + view.pods_on("").count());
            spare / self.setup.pods_per_node + added > costly
        };
        // A workload that is Ready on the cheap group's architecture may have more pods moved there.
        let is_unproven = |view: &View| !view.all(Kind::Pod).any(|pod| pod.is_ready() && self.is_cheap_node(&pod.node));
        let forbids = |drawback: &Drawback| *drawback != Drawback::Arm || self.always(call, is_unproven);
        if let Some(drawback) = self.setup.consolidation.and_then(|rules| rules.drawback).filter(forbids) {
            self.fail(Rule::WorkloadKeepsWorking, format!("{call} orders a replacement that is {drawback:?}"));
        } else if self.always(call, is_one_too_many) {
            self.fail(Rule::PaidOnce, format!("{call} orders more than there is to replace"));
        }
    }

    /// As a pod is evicted.
    pub fn judge_move(&mut self, call: &Call, pod: &Object) {
        let is_consolidated = self.consolidated.contains(&pod.node);
        let is_unready = |view: &View, name: &String| {
            let moved = view.get(Kind::Pod, name).or(self.store.current.get(Kind::Pod, name));
            moved.is_some_and(|moved| moved.owner == pod.owner && !moved.deleting && !moved.is_ready())
        };
        let is_serving = |view: &View| view.get(Kind::Node, &pod.node).is_some_and(|node| node.is_ready());
        let is_early = |view: &View| is_serving(view) && self.moved_pods.iter().any(|name| is_unready(view, name));
        if is_consolidated && self.always(call, is_early) {
            self.fail(Rule::WorkloadKeepsWorking, format!("{call} before the last pod's replacement is Ready"));
        }

        let Some(rules) = self.setup.consolidation else { return };
        let from_cheap = self.is_cheap_node(&pod.node);
        let is_other_kind = |node: &str| self.is_cheap_node(node) != from_cheap;
        let might_cross = |view: &View| self.room_on(view, |node| is_other_kind(&node.name)) > 0;
        let runs_on_both = |view: &View| {
            let is_proof = |other: &Arc<Object>| other.is_ready() && is_other_kind(&other.node);
            view.owned(Kind::Pod, &pod.owner).iter().any(is_proof)
        };
        let is_wrong = match rules.drawback {
            Some(Drawback::Arm) => {
                self.always(call, |view| is_serving(view) && might_cross(view) && !runs_on_both(view))
            }
            Some(Drawback::Spot | Drawback::LowPriority) => {
                is_consolidated && !from_cheap && self.always(call, |view| is_serving(view) && might_cross(view))
            }
            None => false,
        };
        if is_wrong {
            self.fail(Rule::WorkloadKeepsWorking, format!("{call} might move the pod despite {:?}", rules.drawback));
        }
    }
}
