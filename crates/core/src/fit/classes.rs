//! Nodes that differ only in name form a node class. Most pods cannot tell them apart, so taints and selectors are
//! checked once for each class.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::*;
use crate::snapshot::address;

pub(super) type NodeClassId = u32;

/// Numbers node classes and node templates by their addresses.
#[derive(Default)]
pub(super) struct NodeClasses(FxHashMap<usize, NodeClassId>);

impl NodeClasses {
    pub fn of<T>(&mut self, node_class: &Arc<T>) -> NodeClassId {
        let next = self.0.len() as NodeClassId;
        *self.0.entry(address(node_class)).or_insert(next)
    }
}

/// Cached answers to one question about nodes, by node class.
pub(super) struct Verdicts {
    /// The question tells nodes apart by name, so no answer carries over.
    pub by_name: bool,
    known: RefCell<Vec<Option<bool>>>,
}

impl Verdicts {
    /// For a question that reads no node's name, unless through `placement`.
    pub fn new(placement: Option<&Placement>) -> Self {
        let reads_hostname = |selector: &Selector| selector.0.iter().any(|wanted| &*wanted.key == keys::HOSTNAME);
        let by_name = placement.is_some_and(|placement| {
            let mut terms = placement.node_affinity.iter().flat_map(|affinity| &affinity.0);
            reads_hostname(&placement.node_selector)
                || terms.any(|term| !term.names.is_empty() || reads_hostname(&term.labels))
        });
        Verdicts { by_name, known: RefCell::default() }
    }

    #[inline]
    pub fn get(&self, class: NodeClassId, judge: impl FnOnce() -> bool) -> bool {
        if self.by_name {
            return judge();
        }
        let (mut known, class) = (self.known.borrow_mut(), class as usize);
        if known.len() <= class {
            known.resize(class + 1, None);
        }
        *known[class].get_or_insert_with(judge)
    }
}
