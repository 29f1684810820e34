//! Nodes that differ only in name look the same to most pods, so taints and selectors are judged once for all of them.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::*;
use crate::report::Template;
use crate::snapshot::address;

pub(super) type Look = u32;

/// A real node, compared by its taints and by the addresses of its labels, which the snapshot interns.
struct Appearance<'a>(&'a Node);

impl Appearance<'_> {
    fn labels(&self) -> impl Iterator<Item = (*const u8, Option<*const u8>)> {
        self.0.labels.iter().map(|(key, value)| (key.as_ptr(), (&**key != keys::HOSTNAME).then(|| value.as_ptr())))
    }
}

impl Hash for Appearance<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.labels().for_each(|label| label.hash(state));
        self.0.taints.hash(state);
    }
}

impl PartialEq for Appearance<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.labels().eq(other.labels()) && self.0.taints == other.0.taints
    }
}

impl Eq for Appearance<'_> {}

#[derive(Default)]
pub(super) struct Looks<'a> {
    nodes: FxHashMap<Appearance<'a>, Look>,
    templates: FxHashMap<usize, Look>,
}

impl<'a> Looks<'a> {
    fn next(&self) -> Look {
        (self.nodes.len() + self.templates.len()) as Look
    }

    pub fn of_node(&mut self, node: &'a Node) -> Look {
        let next = self.next();
        *self.nodes.entry(Appearance(node)).or_insert(next)
    }

    pub fn of_template(&mut self, template: &'a Arc<Template>) -> Look {
        let next = self.next();
        *self.templates.entry(address(template)).or_insert(next)
    }
}

/// The answers to one question about nodes, by look.
pub(super) struct Verdicts {
    /// The question tells nodes apart by name, so no answer carries over.
    by_name: bool,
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
    pub fn get(&self, look: Look, judge: impl FnOnce() -> bool) -> bool {
        if self.by_name {
            return judge();
        }
        let (mut known, look) = (self.known.borrow_mut(), look as usize);
        if known.len() <= look {
            known.resize(look + 1, None);
        }
        *known[look].get_or_insert_with(judge)
    }
}
