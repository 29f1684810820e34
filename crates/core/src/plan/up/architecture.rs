//! A lower price is no reason to add a node of another architecture for a pod that names none. Its image may be built
//! for only one, and nothing in the cluster tells.

use super::classes::PodClass;
use super::offers::obstacle;
use super::placement::ScaleUp;
use crate::model::{Pod, keys};
use crate::plan::cluster_state::{ClusterState, NodeGroupId};
use crate::report::Refusal;

/// `None` if the pod may go to any.
pub(super) fn groups_of_other_architectures<'a>(cluster: &ClusterState<'a>, pod: &'a Pod) -> Option<Vec<NodeGroupId>> {
    let known = cluster.architectures_of(pod)?;
    let is_other = |id: &NodeGroupId| {
        let template = cluster.node_groups[*id].template.as_ref();
        template.and_then(|template| template.node.label(keys::ARCH)).is_some_and(|found| !known.contains(&found))
    };
    Some((0..cluster.node_groups.len()).filter(is_other).collect())
}

impl PodClass<'_> {
    /// Given the groups that suit the class, allows those of another architecture that the priority expander ranks
    /// first, or all of them if no group of a known architecture suits.
    pub fn review_architectures(&mut self, suits: &[NodeGroupId], cluster: &ClusterState<'_>) {
        if self.other_architecture.is_empty() {
            return;
        }
        let known = suits.iter().filter(|id| !self.other_architecture.contains(id));
        match known.map(|&id| cluster.priority_of(id)).max() {
            Some(best) => self.other_architecture.retain(|&id| cluster.priority_of(id) <= best),
            None => self.other_architecture.clear(),
        }
    }
}

impl ScaleUp<'_, '_> {
    /// Lets the pods that no group of a known architecture can serve have another, as the stock autoscaler would.
    /// Returns whether there are any.
    pub(super) fn allow_other_architectures(&mut self) -> bool {
        let is_stuck = |&id: &usize| {
            let class = &self.classes[id];
            let soon_grows = |&node_group: &NodeGroupId| {
                class.may_scale_up(node_group)
                    && !self.cluster.node_groups[node_group].is_stuck
                    && obstacle(self.cluster, node_group, &self.new_nodes) == Some(Refusal::NextPass)
            };
            !class.other_architecture.is_empty()
                && !self.awaits_room(id)
                && !class.suits.iter().flatten().any(soon_grows)
        };
        let stuck: Vec<_> = self.unserved().filter(is_stuck).collect();
        for &id in &stuck {
            self.classes[id].may_change_architecture = true;
        }
        if !stuck.is_empty() {
            self.place_again();
        }
        !stuck.is_empty()
    }
}
