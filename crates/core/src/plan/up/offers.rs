//! Which groups can grow, which of them suit a class, and which grow together.

use super::classes::{PodClassId, PodSource};
use super::forecast::Forecast;
use super::new_nodes::NewNodes;
use super::placement::ScaleUp;
use crate::fit::NodeId;
use crate::memory::Miss;
use crate::model::keys;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::{ClusterState, NodeGroupId, SharedMaximum};
use crate::plan::difference;
use crate::plan::template::is_event_taint;
use crate::plan::totals::NodeSize;
use crate::report::{DerivedState, NodeState, Refusal, Template};

/// Similar node groups that suit the same pods. New nodes go to them in turn.
pub(super) struct ExpansionOption {
    pub members: Vec<NodeGroupId>,
    pub classes: Vec<PodClassId>,
    pub priority: Option<i64>,
    pub forecast: Option<Forecast>,
}

/// Why a group cannot take one more node, whatever the pod.
pub(super) fn obstacle(cluster: &ClusterState<'_>, id: NodeGroupId, new_nodes: &NewNodes) -> Option<Refusal> {
    let node_group = &cluster.node_groups[id];
    let Some((bounds, template)) = node_group.bounds().zip(node_group.template.as_ref()) else {
        return Some(Refusal::NoTemplate);
    };
    if node_group.derived == Some(DerivedState::Retired) {
        return Some(Refusal::Retired);
    }
    if node_group.is_outdated {
        return Some(Refusal::Outdated);
    }
    if node_group.is_forbidden {
        return Some(Refusal::MayNotCreate);
    }
    if let Some(backoff) = &node_group.backoff {
        return Some(Refusal::BackedOff { backoff: backoff.clone() });
    }
    if !node_group.is_healthy(cluster.config) {
        return Some(Refusal::Unhealthy { unready: node_group.counts.unready });
    }
    if let Some(at) = node_group.shared_maximum
        && let SharedMaximum { source, max, .. } = cluster.shared_maximums[at]
        && new_nodes.shared_replicas[at] >= max
    {
        return Some(Refusal::AtSharedMaximum { source: cluster.node_groups[source].object.id.clone(), max });
    }
    if node_group.replicas + new_nodes.counts[id] >= bounds.max {
        return Some(Refusal::AtMaximum { max: bounds.max });
    }
    let breaches: Vec<_> = new_nodes.totals.breaches(NodeSize::of(&template.node), 1).collect();
    if !breaches.is_empty() {
        return Some(Refusal::Limits { breaches });
    }
    (node_group.withdrawing || new_nodes.total >= cluster.config.scale_up.max_nodes_at_once)
        .then_some(Refusal::NextPass)
}

pub(super) type GroupOrder = (bool, bool, u32, i64, NodeGroupId);

/// Groups under their minimum come first, then the smallest, then those in the smallest zone. Last come
/// those whose zone is down.
pub(super) fn group_order(cluster: &ClusterState<'_>, id: NodeGroupId, new_nodes: &NewNodes) -> GroupOrder {
    let size = cluster.node_groups[id].replicas + new_nodes.counts[id];
    (cluster.node_groups[id].zone_is_down, size >= cluster.node_groups[id].min, size, new_nodes.size_of_zone(id), id)
}

/// `new_nodes` and one more from each of these groups, if all could be ordered.
pub(in crate::plan) fn with_orders(
    cluster: &ClusterState<'_>,
    new_nodes: &NewNodes,
    node_groups: &[NodeGroupId],
) -> Result<NewNodes, Refusal> {
    let mut new_nodes = new_nodes.clone();
    for &id in node_groups {
        obstacle(cluster, id, &new_nodes).map_or(Ok(()), Err)?;
        new_nodes.add(id, cluster.node_groups[id].template.as_ref().ok_or(Refusal::NoTemplate)?, 1);
    }
    Ok(new_nodes)
}

pub(super) fn has_devices(template: &Template) -> bool {
    template.free.has_accelerator() || template.free.extended().any(|(name, _)| name.starts_with(keys::DEVICE_PREFIX))
}

impl ScaleUp<'_, '_> {
    pub(super) fn raise_to_minimums(&mut self) {
        let cluster = self.cluster;
        let next = |new_nodes: &NewNodes| {
            let is_short = |&id: &NodeGroupId| {
                cluster.node_groups[id].replicas + new_nodes.counts[id] < cluster.node_groups[id].enforced_min
            };
            let short = (0..cluster.node_groups.len())
                .filter(is_short)
                .filter(|&id| obstacle(cluster, id, new_nodes).is_none());
            let id = short
                .min_by_key(|&id| group_order(cluster, id, new_nodes))
                .filter(|_| cluster.growth_hold().is_none())?;
            Some((id, cluster.node_groups[id].template.as_ref()?))
        };
        while let Some((id, template)) = next(&self.new_nodes) {
            self.new_nodes.add(id, template, 1);
        }
        if self.new_nodes.total > 0 {
            self.place_again();
        }
    }

    pub(super) fn options(&mut self, wanted: &[PodClassId], builder: &mut PlanBuilder) -> Vec<ExpansionOption> {
        self.match_groups(wanted, builder);
        let (cluster, config) = (self.cluster, self.cluster.config);
        let (mut options, loads) = (Vec::<ExpansionOption>::new(), self.group_loads(builder));
        for (id, node_group) in
            cluster.node_groups.iter().enumerate().filter(|(id, _)| obstacle(cluster, *id, &self.new_nodes).is_none())
        {
            let classes: Vec<_> =
                wanted.iter().copied().filter(|&class| self.classes[class].may_scale_up(id)).collect();
            let Some(template) = node_group.template.as_ref().filter(|_| !classes.is_empty()) else { continue };
            let priority = cluster.priority_of(id).filter(|priority| *priority > i64::MIN);
            let is_like = |first: &Template| {
                (config.balancing.enabled || first.price == template.price)
                    && difference(first, template, &config.balancing).is_none()
            };
            let is_similar = |option: &&mut ExpansionOption| {
                (option.priority, &option.classes) == (priority, &classes)
                    && cluster.node_groups[option.members[0]].template.as_deref().is_some_and(is_like)
            };
            match options.iter_mut().find(is_similar) {
                Some(option) => option.members.push(id),
                None => {
                    let forecast = loads.as_ref().and_then(|loads| self.forecast(loads, template, &classes));
                    options.push(ExpansionOption { members: vec![id], classes, priority, forecast });
                }
            }
        }
        options
    }

    fn match_groups(&mut self, wanted: &[PodClassId], builder: &mut PlanBuilder) {
        let cluster = self.cluster;
        let unmatched: Vec<_> = wanted.iter().copied().filter(|&class| self.classes[class].suits.is_none()).collect();
        let mut suits = vec![Vec::new(); unmatched.len()];
        for (id, node_group) in cluster
            .node_groups
            .iter()
            .enumerate()
            .filter(|(_, group)| group.bounds().is_some() && !unmatched.is_empty())
        {
            let Some(template) = &node_group.template else { continue };
            let checkpoint = self.sim.checkpoint();
            let node_id = self.sim.add(template);
            for (class, suits) in unmatched.iter().zip(&mut suits) {
                suits.extend(self.sim.has_room(self.classes[*class].demand, node_id).then_some(id));
            }
            self.sim.roll_back(checkpoint);
        }
        let empty_nodes: Vec<_> =
            (0..cluster.nodes.len()).filter(|&node_id| self.is_empty_and_healthy(node_id)).collect();
        for (id, suits) in unmatched.into_iter().zip(suits) {
            let has_devices = |node_group: &NodeGroupId| {
                cluster.node_groups[*node_group].template.as_deref().is_some_and(has_devices)
            };
            self.classes[id].review_architectures(&suits, cluster);
            let has_ordinary = suits.iter().any(|group| !has_devices(group) && !self.classes[id].avoids(*group));
            if cluster.config.scale_up.expanders.is_empty() && has_ordinary {
                self.classes[id]
                    .barred
                    .extend(suits.iter().copied().filter(has_devices).map(|node_group| (node_group, None)));
            }
            self.classes[id].suits = Some(suits);
            if self.classes[id].source == PodSource::Pods {
                self.bar_misses(id, &empty_nodes, builder);
            }
        }
    }

    /// An empty, healthy node shows what its group really offers.
    fn is_empty_and_healthy(&self, node_id: NodeId) -> bool {
        let view = &self.cluster.nodes[node_id];
        let is_passing =
            |key: &str| key == keys::DELETION_TAINT || keys::CONDITION_TAINTS.contains(&key) || is_event_taint(key);
        view.load.workloads == 0
            && view.node_group.is_some()
            && matches!(view.state, NodeState::Ready | NodeState::Unready)
            && view.node.is_ready()
            && !view.node.cordoned
            && !view.node.taints.iter().any(|taint| is_passing(&taint.key))
            && self.sim.nodes()[node_id].promised == 0
    }

    /// A pod that does not fit a node made after it, whatever the template says, must not cause another like it to be
    /// added.
    fn bar_misses(&mut self, id: PodClassId, empty_nodes: &[NodeId], builder: &mut PlanBuilder) {
        let (cluster, sim, class) = (self.cluster, &*self.sim, &mut self.classes[id]);
        let misfits = |node_id| sim.local_misfit(class.demand, node_id).is_some();
        let oldest = class.pods.iter().min_by_key(|pod| pod.created).unwrap_or(&class.pods[0]);
        for &node_id in empty_nodes {
            let view = &cluster.nodes[node_id];
            let Some(node_group) = view.node_group.filter(|&node_group| class.may_scale_up(node_group)) else {
                continue;
            };
            if view.node.created >= oldest.created && misfits(node_id) {
                let group = cluster.node_groups[node_group].object.id.clone();
                let misses = builder.memory.misses.entry(oldest.uid.clone()).or_default();
                misses.retain(|miss| miss.group != group);
                misses.push(Miss {
                    group,
                    node: view.node.name.clone(),
                    until: builder.now + cluster.config.backoff.reset,
                });
            }
        }
        if builder.memory.misses.is_empty() {
            return;
        }
        for pod in &class.pods {
            let Some(mut misses) = builder.memory.misses.remove(&pod.uid) else { continue };
            let is_cured = |miss: &Miss| {
                sim.id_of(&miss.node)
                    .is_some_and(|node_id| cluster.nodes[node_id].load.workloads > 0 || !misfits(node_id))
            };
            misses.retain(|miss| !is_cured(miss) && !builder.reached(miss.until));
            for miss in &misses {
                let node_group = cluster.node_groups.iter().position(|node_group| node_group.object.id == miss.group);
                class.barred.extend(node_group.map(|node_group| (node_group, Some(miss.node.clone()))));
            }
            builder.memory.misses.insert(pod.uid.clone(), misses);
        }
    }
}
