//! What every pass asks of every node, worked out once when the node changes. Most nodes are never looked at further,
//! so a pass over thousands stays in the CPU cache.

use std::sync::Arc;

use bellows_catalog::InstanceType;

use super::pool::Pool;
use crate::Time;
use crate::model::*;

/// What nodes share that differ only in name, with the answers that every pass would otherwise look up in their labels.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NodeClass {
    labels: Labels,
    /// Without the `PreferNoSchedule` ones, which keep no pod off.
    taints: Vec<Taint>,
    pub accelerator: Option<Str>,
    pub instance_type: Option<Str>,
    /// What the name of that type tells.
    pub sold_as: Option<InstanceType>,
    pub architecture: Option<Str>,
    pub is_spot: bool,
    pub is_windows: bool,
    pub is_virtual: bool,
}

impl NodeClass {
    pub fn of(node: &Node) -> Self {
        let mut labels = node.labels.clone();
        if labels.has(keys::HOSTNAME) {
            labels.set(keys::HOSTNAME, Str::default());
        }
        NodeClass {
            taints: node.taints.iter().filter(|taint| taint.effect != Effect::PreferNoSchedule).cloned().collect(),
            accelerator: labels.get(keys::ACCELERATOR).cloned(),
            instance_type: node.label(keys::INSTANCE_TYPE).cloned(),
            sold_as: node.label(keys::INSTANCE_TYPE).and_then(|name| bellows_catalog::lookup(name)),
            architecture: node.label(keys::ARCH).cloned(),
            is_spot: node.is_spot(),
            is_windows: node.labels.is_windows(),
            is_virtual: node.is_virtual(),
            labels,
        }
    }
}

/// Shared by the nodes that report the same amounts.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NodeResources {
    pub capacity: Resources,
    pub allocatable: Resources,
    pub has_accelerator: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NodeFlags {
    pub is_ready: bool,
    pub cordoned: bool,
    pub deleting: bool,
    pub suspended: bool,
    pub has_taints: bool,
    pub has_deletion_taint: bool,
    pub has_candidate_taint: bool,
    pub has_removal_note: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct NodeSummary {
    pub class: Arc<NodeClass>,
    pub resources: Arc<NodeResources>,
    pub created: Time,
    pub flags: NodeFlags,
    /// What its steering taint says.
    pub deletion_cost: Option<i32>,
    /// The value of its hostname label, interned.
    pub hostname: Option<Str>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Summarizer {
    classes: Pool<NodeClass>,
    resources: Pool<NodeResources>,
}

impl Summarizer {
    pub fn summarize(&mut self, node: &Node) -> NodeSummary {
        let resources = NodeResources {
            capacity: node.capacity.clone(),
            allocatable: node.allocatable.clone(),
            has_accelerator: node.allocatable.has_accelerator(),
        };
        let flags = NodeFlags {
            is_ready: node.is_ready(),
            cordoned: node.cordoned,
            deleting: node.deleting,
            suspended: node.suspended,
            has_taints: !node.taints.is_empty(),
            has_deletion_taint: node.taint(keys::DELETION_TAINT).is_some(),
            has_candidate_taint: node.taint(keys::CANDIDATE_TAINT).is_some(),
            has_removal_note: node.removal_note.is_some(),
        };
        NodeSummary {
            class: self.classes.share(&Arc::new(NodeClass::of(node))),
            resources: self.resources.share(&Arc::new(resources)),
            created: node.created,
            flags,
            deletion_cost: node.taint(keys::STEERING_TAINT).map(|it| format!("-{}", it.value).parse().unwrap_or(-1)),
            hostname: node.labels.get(keys::HOSTNAME).cloned(),
        }
    }
}
