//! Each node beside its pods, in one table, so that a pass reads them without looking anything up by name.

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::Load;
use super::node_summary::{NodeSummary, Summarizer};
use crate::model::*;

/// Stays the same while a node of that name exists, or a pod is bound to it. It depends on the order of arrival, so it
/// must never decide an order.
pub(crate) type EntryId = usize;

#[derive(Clone, Debug, Default)]
pub(crate) struct NodeEntry {
    /// Blank while pods are bound to a node that is not there.
    pub node: Box<Node>,
    pub summary: NodeSummary,
    pub load: Load,
    has_node: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct NodeTable {
    all: Vec<NodeEntry>,
    vacant: Vec<EntryId>,
    ids: FxHashMap<Str, EntryId>,
    with_node: BTreeMap<Str, EntryId>,
    summarizer: Summarizer,
    /// Counts the changes to the snapshot. By entry, what it was at the last edit.
    pub(super) revision: u64,
    revisions: Vec<u64>,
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

    /// The nodes whose entries were edited after a revision, each with its rank.
    pub fn edited_since(&self, revision: u64) -> impl Iterator<Item = (usize, &NodeEntry)> {
        let edited = self.revisions.iter().enumerate().filter(move |(_, at)| **at > revision);
        edited.filter_map(|(id, _)| Some((self.rank(id)?, &self.all[id])))
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.with_node(name).map(|entry| &*entry.node)
    }

    pub fn with_node(&self, name: &str) -> Option<&NodeEntry> {
        Some(&self.all[self.id(name)?]).filter(|entry| entry.has_node)
    }

    pub fn put_node(&mut self, name: Str, node: Box<Node>) {
        let summary = self.summarizer.summarize(&node);
        let id = self.edit(&name, |entry| (entry.node, entry.summary, entry.has_node) = (node, summary, true));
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
        self.revision += 1;
        self.revisions.resize(self.all.len(), 0);
        self.revisions[id] = self.revision;
        let entry = &mut self.all[id];
        edit(entry);
        if !entry.has_node && entry.load.pods.is_empty() {
            self.ids.remove(name);
            self.vacant.push(id);
        }
        id
    }
}
