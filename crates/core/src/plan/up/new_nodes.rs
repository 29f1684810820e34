//! The nodes that a pass would order.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::model::keys;
use crate::plan::cluster_state::{ClusterState, NodeGroupId};
use crate::plan::totals::{NodeSize, ResourceTotals};
use crate::report::Template;

#[derive(Clone)]
pub(in crate::plan) struct NewNodes {
    pub counts: Vec<u32>,
    pub total: u32,
    /// Of the whole cluster, with these.
    pub totals: ResourceTotals,
    /// Per group, the index of its zone.
    zones: Rc<[usize]>,
    /// Per zone, the millicores of its autoscaled groups, with these.
    zone_sizes: Vec<i64>,
    /// Per group, the index of the maximum that it shares. Per such maximum, the replicas under it, with these.
    shared_maximums: Rc<[Option<usize>]>,
    pub shared_replicas: Vec<u32>,
}

impl NewNodes {
    pub fn none(cluster: &ClusterState<'_>) -> Self {
        let (mut indexes, mut zones, mut zone_sizes) = (FxHashMap::default(), Vec::new(), Vec::<i64>::new());
        for node_group in &cluster.node_groups {
            let node = node_group.template.as_ref().filter(|_| node_group.bounds().is_some()).map(|found| &found.node);
            let zone = *indexes.entry(node.and_then(|node| node.label(keys::ZONE))).or_insert_with(|| {
                zone_sizes.push(0);
                zone_sizes.len() - 1
            });
            let size = node.map_or(0, |node| node.capacity.milli_cpu).saturating_mul(node_group.replicas.into());
            zone_sizes[zone] = zone_sizes[zone].saturating_add(size);
            zones.push(zone);
        }
        NewNodes {
            counts: vec![0; cluster.node_groups.len()],
            total: 0,
            totals: cluster.totals.clone(),
            zones: zones.into(),
            zone_sizes,
            shared_maximums: cluster.node_groups.iter().map(|node_group| node_group.shared_maximum).collect(),
            shared_replicas: cluster.shared_maximums.iter().map(|shared| shared.replicas).collect(),
        }
    }

    pub fn add(&mut self, node_group: NodeGroupId, template: &Template, count: i32) {
        self.counts[node_group] = self.counts[node_group].saturating_add_signed(count);
        self.total = self.total.saturating_add_signed(count);
        if let Some(at) = self.shared_maximums[node_group] {
            self.shared_replicas[at] = self.shared_replicas[at].saturating_add_signed(count);
        }
        self.totals.add(NodeSize::of(&template.node), count.into());
        let zone_size = &mut self.zone_sizes[self.zones[node_group]];
        *zone_size = zone_size.saturating_add(template.node.capacity.milli_cpu.saturating_mul(count.into()));
    }

    pub fn size_of_zone(&self, node_group: NodeGroupId) -> i64 {
        self.zone_sizes[self.zones[node_group]]
    }
}
