//! The sums that the cluster's limits bound.

use crate::config::Limits;
use crate::model::{Labels, Node, Resources, Str, keys};
use crate::report::{Breach, Limit, LimitUse};
use crate::snapshot::{NodeClass, NodeResources};

/// What one node adds to the sums.
#[derive(Clone, Copy, Default)]
pub(super) struct NodeSize<'a> {
    cores: i64,
    memory: i64,
    gpus: i64,
    accelerator: Option<&'a Str>,
}

impl<'a> NodeSize<'a> {
    pub fn new(size: &Resources, gpus: i64, labels: &'a Labels) -> Self {
        let accelerator = if gpus > 0 { labels.get(keys::ACCELERATOR) } else { None };
        NodeSize { cores: size.cores(), memory: size.memory, gpus, accelerator }
    }

    /// For a template's node.
    pub fn of(node: &'a Node) -> Self {
        if node.is_virtual() {
            return NodeSize::default();
        }
        NodeSize::new(&node.capacity, node.allocatable.gpus(), &node.labels)
    }

    /// `expected_gpus` stand in for those that have not appeared yet.
    #[inline]
    pub fn of_real(node: &NodeResources, node_class: &'a NodeClass, expected_gpus: i64) -> Self {
        if node_class.is_virtual {
            return NodeSize::default();
        }
        let gpus = if node.has_accelerator { node.allocatable.gpus() } else { expected_gpus };
        let accelerator = node_class.accelerator.as_ref();
        NodeSize { cores: node.capacity.cores(), memory: node.capacity.memory, gpus, accelerator }
    }

    /// For a node that may not have its group's labels yet.
    pub fn or_labelled(self, labels: &'a Labels) -> Self {
        NodeSize { accelerator: self.accelerator.or(labels.get(keys::ACCELERATOR)), ..self }
    }

    fn toward(&self, limit: &Limit) -> i64 {
        match limit {
            Limit::Nodes => 1,
            Limit::Cores => self.cores,
            Limit::Memory => self.memory,
            Limit::Gpu { accelerator } if self.accelerator == Some(accelerator) => self.gpus,
            Limit::Gpu { .. } => 0,
        }
    }
}

#[derive(Clone)]
pub(super) struct ResourceTotals(pub Vec<LimitUse>);

impl ResourceTotals {
    pub fn new(limits: &Limits) -> Self {
        let nodes = LimitUse { limit: Limit::Nodes, used: 0, min: 0, max: limits.max_nodes.map(i64::from) };
        let gpus = limits.gpus.iter().map(|(name, range)| (Limit::Gpu { accelerator: name.clone() }, *range));
        let ranged = [(Limit::Cores, limits.cores), (Limit::Memory, limits.memory)].into_iter().chain(gpus);
        let ranged = ranged.map(|(limit, range)| LimitUse { limit, used: 0, min: range.min, max: Some(range.max) });
        ResourceTotals([nodes].into_iter().chain(ranged).collect())
    }

    pub fn add(&mut self, size: NodeSize<'_>, count: i64) {
        for sum in &mut self.0 {
            sum.used = sum.used.saturating_add(size.toward(&sum.limit).saturating_mul(count));
        }
    }

    /// The bounds that one more node (`count` 1) or one fewer (-1) would pass.
    pub fn breaches(&self, size: NodeSize<'_>, count: i64) -> impl Iterator<Item = Breach> {
        self.0.iter().filter_map(move |sum| {
            let change = size.toward(&sum.limit) * count;
            let after = sum.used.saturating_add(change);
            let bound = match change.signum() {
                1 => sum.max.filter(|max| after > *max),
                -1 => Some(sum.min).filter(|min| after < *min),
                _ => None,
            };
            bound.map(|bound| Breach { limit: sum.limit.clone(), used: sum.used, change, bound })
        })
    }
}
