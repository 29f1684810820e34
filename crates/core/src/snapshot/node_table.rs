//! Each node beside its pods, in one table, so that a pass reads them without looking anything up by name.

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::{Arc, OnceLock};

use bellows_catalog::InstanceType;
use rustc_hash::FxHashMap;

use super::Load;
use super::pool::Pool;
use crate::model::*;

/// Stays the same while a node of that name exists, or a pod is bound to it. It depends on the order of arrival, so it
/// must never decide an order.
pub(crate) type EntryId = usize;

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

#[derive(Clone, Debug, Default)]
pub(crate) struct NodeEntry {
    /// Blank while pods are bound to a node that is not there.
    pub node: Node,
    pub node_class: Arc<NodeClass>,
    /// The value of its hostname label, interned.
    pub hostname: Option<Str>,
    pub load: Load,
    has_node: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct NodeTable {
    all: Vec<NodeEntry>,
    vacant: Vec<EntryId>,
    ids: FxHashMap<Str, EntryId>,
    with_node: BTreeMap<Str, EntryId>,
    node_classes: Pool<NodeClass>,
    /// Kept until a node comes or goes.
    order: OnceLock<Order>,
}

#[derive(Clone, Debug)]
struct Order {
    /// The entries that have a node, by name.
    entries: Vec<EntryId>,
    /// By entry, its position among those.
    ranks: Vec<Option<usize>>,
}

impl Index<EntryId> for NodeTable {
    type Output = NodeEntry;

    fn index(&self, id: EntryId) -> &NodeEntry {
        &self.all[id]
    }
}

impl NodeTable {
    pub fn id(&self, name: &str) -> Option<EntryId> {
        self.ids.get(name).copied()
    }

    fn order(&self) -> &Order {
        self.order.get_or_init(|| {
            let (entries, mut ranks) = (Vec::from_iter(self.with_node.values().copied()), vec![None; self.all.len()]);
            entries.iter().enumerate().for_each(|(rank, &entry)| ranks[entry] = Some(rank));
            Order { entries, ranks }
        })
    }

    /// The position of the entry's node in name order, if it has one.
    pub fn rank(&self, entry: EntryId) -> Option<usize> {
        self.order().ranks.get(entry).copied().flatten()
    }

    /// Those with a node, by name.
    pub fn in_order(&self) -> impl ExactSizeIterator<Item = EntryId> {
        self.order().entries.iter().copied()
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        Some(&self.all[self.id(name)?]).filter(|entry| entry.has_node).map(|entry| &entry.node)
    }

    pub fn put_node(&mut self, name: Str, node: Node) {
        let node_class = self.node_classes.share(&Arc::new(NodeClass::of(&node)));
        let id = self.edit(&name, |entry| {
            let (hostname, load) = (node.labels.get(keys::HOSTNAME).cloned(), std::mem::take(&mut entry.load));
            *entry = NodeEntry { node, node_class, hostname, load, has_node: true };
        });
        if self.with_node.insert(name, id).is_none() {
            self.order.take();
        }
    }

    pub fn remove_node(&mut self, name: &Str) -> bool {
        self.edit(name, |entry| *entry = NodeEntry { load: std::mem::take(&mut entry.load), ..NodeEntry::default() });
        self.order.take();
        self.with_node.remove(name).is_some()
    }

    /// Creates the entry if need be, and drops it if the edit leaves it with neither a node nor pods.
    pub fn edit(&mut self, name: &Str, edit: impl FnOnce(&mut NodeEntry)) -> EntryId {
        let id = self.id(name).unwrap_or_else(|| {
            let id = self.vacant.pop().unwrap_or(self.all.len());
            self.all.resize_with(self.all.len().max(id + 1), NodeEntry::default);
            self.ids.insert(name.clone(), id);
            id
        });
        let entry = &mut self.all[id];
        edit(entry);
        if !entry.has_node && entry.load.pods.is_empty() {
            self.ids.remove(name);
            self.vacant.push(id);
        }
        id
    }
}
