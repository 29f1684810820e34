//! What keeps a node, its pods aside.

use super::Sweep;
use crate::fit::NodeId;
use crate::model::*;
use crate::plan::cluster_state::{ClusterState, NodeGroup};
use crate::report::{Blocker, Hold, NodeState};

pub(super) fn of_group(node_group: &NodeGroup<'_>, cluster: &ClusterState<'_>) -> Vec<Blocker> {
    if node_group.bounds().is_none() {
        return vec![Blocker::NotAutoscaled];
    }
    let (snapshot, group) = (cluster.snapshot, &node_group.object.id);
    let hold = snapshot.unsynced().next().map(|kind| Hold::Unsynced { kind }).or(cluster.hold.clone());
    let unreadable = snapshot.unreadable().find(|(id, _)| crate::action::might_be_member(id, group));
    let blockers = [
        (!cluster.config.scale_down.enabled).then_some(Blocker::ScaleDownOff),
        hold.map(|hold| Blocker::Held { hold }),
        node_group.rollout.then_some(Blocker::Rollout),
        unreadable.map(|(object, why)| Blocker::Unreadable { object: object.clone(), why: why.clone() }),
    ];
    blockers.into_iter().flatten().collect()
}

impl Sweep<'_, '_> {
    /// What keeps a node even once its removal has begun.
    pub fn standing_blockers(&self, node_id: NodeId) -> impl Iterator<Item = Blocker> + use<> {
        let (cluster, view) = (self.cluster, &self.cluster.nodes[node_id]);
        let mut blockers =
            view.node_group.map_or_else(|| vec![Blocker::NotAutoscaled], |id| self.group_blockers[id].clone());
        if matches!(blockers[..], [Blocker::NotAutoscaled]) {
            return blockers.into_iter();
        }
        let is_its = |(id, _): &(&ObjectId, &Str)| match id.kind {
            Kind::Node => id.key.name == view.node.name,
            Kind::Pod => cluster.snapshot.pod(&id.key).is_some_and(|pod| pod.node() == Some(&view.node.name)),
            _ => false,
        };
        let unreadable = cluster.snapshot.unreadable().find(is_its);
        if view.node.scale_down_disabled {
            blockers.push(Blocker::Annotated);
        }
        if view.state == NodeState::Suspended {
            blockers.push(Blocker::Suspended);
        }
        if view.machine.is_none() {
            blockers.push(Blocker::NoMachine);
        }
        if view.machine.is_some_and(|machine| machine.paused) {
            blockers.push(Blocker::MachinePaused);
        }
        if let Some((object, why)) = unreadable {
            blockers.push(Blocker::Unreadable { object: object.clone(), why: why.clone() });
        }
        blockers.into_iter()
    }

    /// What keeps a removal from beginning.
    pub fn passing_blockers(&mut self, node_id: NodeId) -> impl Iterator<Item = Blocker> + use<> {
        let (view, rules) = (&self.cluster.nodes[node_id], &self.cluster.config.scale_down);
        let group = self.cluster.node_group_of(node_id).map(|node_group| &node_group.object.id);
        let is_replacement = self.builder.memory.consolidation.proposal.as_ref().is_some_and(|proposal| {
            proposal.ordered.is_some()
                && group.is_some_and(|id| proposal.buy.contains(id))
                && !proposal.retire.contains(&view.node.uid)
                && view.load.workloads == 0
        });
        let mut blockers = Vec::new();
        if view.state == NodeState::Starting {
            blockers.push(Blocker::Starting);
        }
        if is_replacement {
            blockers.push(Blocker::Replacement);
        }
        if view.state == NodeState::Unready && !rules.unready_enabled {
            blockers.push(Blocker::UnreadyRemovalOff);
        }
        if let Some((until, why)) = self.builder.memory.abandoned.get(&view.node.uid).cloned()
            && !self.builder.reached(until)
        {
            blockers.push(Blocker::RecentlyAbandoned { until, why: Box::new(why) });
        }
        blockers.into_iter()
    }

    pub fn over_threshold(&self, node_id: NodeId) -> Option<Blocker> {
        let (rules, options) = (&self.cluster.config.scale_down, &self.cluster.node_group_of(node_id)?.object.options);
        let utilization = self.cluster.nodes[node_id].utilization;
        let threshold = match utilization.gpu {
            Some(_) => options.gpu_utilization_threshold.unwrap_or(rules.gpu_utilization_threshold),
            None => options.utilization_threshold.unwrap_or(rules.utilization_threshold),
        };
        let (resource, share) = utilization.decisive();
        (share > threshold).then_some(Blocker::Utilized { resource, share, threshold })
    }

    /// What keeps a node given the nodes that are chosen to go before it.
    pub fn size_blockers(&self, node_id: NodeId) -> impl Iterator<Item = Blocker> + use<> {
        let (cluster, view) = (self.cluster, &self.cluster.nodes[node_id]);
        let mut blockers = Vec::new();
        let Some((id, node_group)) = view.node_group.map(|id| (id, &cluster.node_groups[id])) else {
            return blockers.into_iter();
        };
        blockers.extend((self.remaining[id] <= node_group.min).then_some(Blocker::AtMinimum { min: node_group.min }));
        blockers.extend(self.floor.breaches(cluster.size_of(node_id), -1).map(|breach| Blocker::Limit { breach }));
        let other = node_group.deleted_first.iter().find(|other| view.machine.is_none_or(|own| own.uid != other.uid));
        blockers.extend(other.map(|other| Blocker::Rival { machine: other.id.key.name.clone() }));
        let pods = self.sim.nodes()[node_id].promised;
        if pods > 0 {
            blockers.push(if self.bought.headroom.contains(&node_id) {
                Blocker::Headroom
            } else {
                Blocker::Promised { pods }
            });
        }
        blockers.into_iter()
    }
}
