//! Which nodes each spread constraint takes into account, and in how many domains they lie.
//!
//! Nodes are sorted by look, so that one pool's constraints cost nothing for the nodes of another.

use rustc_hash::FxHashMap;

use super::board::{Presence, Slot, SlotId};
use super::looks::{Look, Verdicts};
use super::topology::{Domain, Key, adjust};
use crate::model::{Effect, Node, Placement, Str, keys};

pub(super) type ScopeId = usize;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Inclusion<'a> {
    pub key: &'a Str,
    pub required_keys: Vec<&'a Str>,
    pub affinity_of: Option<&'a Placement>,
    pub taints_of: Option<&'a Placement>,
}

struct Scope<'a> {
    inclusion: Inclusion<'a>,
    key: usize,
    verdicts: Verdicts,
    nodes_in_domain: FxHashMap<Domain, i32>,
}

impl Scope<'_> {
    fn includes(&self, (look, node): (Look, &Node)) -> bool {
        let Inclusion { required_keys, affinity_of, taints_of, .. } = &self.inclusion;
        self.verdicts.get(look, || {
            required_keys.iter().all(|key| node.labels.has(key))
                && affinity_of.is_none_or(|placement| placement.selects(node))
                && taints_of.is_none_or(|placement| placement.untolerated(node).is_none())
        })
    }

    fn may_include_the_like_of(&self, node: (Look, &Node)) -> bool {
        self.verdicts.by_name || self.includes(node)
    }

    /// How many nodes one in this state adds to its domain.
    fn weight(&self, presence: Presence) -> i32 {
        let tolerates_deletion = |placement: &Placement| {
            placement
                .tolerations
                .iter()
                .any(|toleration| toleration.tolerates(keys::DELETION_TAINT, "", Effect::NoSchedule))
        };
        match presence {
            Presence::Here => 1,
            Presence::Vacated => self.inclusion.taints_of.is_none_or(tolerates_deletion).into(),
            Presence::Gone => 0,
        }
    }

    fn count_node(&mut self, keys: &[Key<'_>], slot: SlotId, node: (Look, &Node), from: Presence, to: Presence) {
        let delta = self.weight(to) - self.weight(from);
        if let Some(domain) = keys[self.key].of_slot[slot].filter(|_| delta != 0 && self.includes(node)) {
            adjust(&mut self.nodes_in_domain, domain, delta);
        }
    }
}

/// The slots of one look.
#[derive(Default)]
struct Alike {
    slots: Vec<SlotId>,
    /// Those of the first `asked` scopes that may include them.
    scopes: Vec<ScopeId>,
    asked: usize,
}

#[derive(Default)]
pub(super) struct Scopes<'a> {
    all: Vec<Scope<'a>>,
    ids: FxHashMap<Inclusion<'a>, ScopeId>,
    /// By slot and by look. Both stay empty until there is a scope.
    nodes: Vec<(Look, &'a Node)>,
    looks: Vec<Alike>,
}

impl<'a> Scopes<'a> {
    pub fn id(&mut self, inclusion: Inclusion<'a>, key: usize, keys: &[Key<'_>], slots: &[Slot<'a>]) -> ScopeId {
        if let Some(&known) = self.ids.get(&inclusion) {
            return known;
        }
        slots[self.nodes.len()..].iter().for_each(|slot| self.enrol(slot));
        self.ids.insert(inclusion.clone(), self.all.len());
        let verdicts = Verdicts::new(inclusion.affinity_of);
        let mut scope = Scope { inclusion, key, verdicts, nodes_in_domain: FxHashMap::default() };
        for alike in &self.looks {
            if alike.slots.first().is_some_and(|&first| scope.may_include_the_like_of(self.nodes[first])) {
                for &slot in &alike.slots {
                    scope.count_node(keys, slot, self.nodes[slot], Presence::Gone, slots[slot].presence);
                }
            }
        }
        self.all.push(scope);
        self.all.len() - 1
    }

    fn enrol(&mut self, slot: &Slot<'a>) {
        let look = slot.look as usize;
        self.looks.resize_with(self.looks.len().max(look + 1), Alike::default);
        self.looks[look].slots.push(self.nodes.len());
        self.nodes.push((slot.look, slot.node));
    }

    pub fn includes(&self, scope: ScopeId, slot: SlotId) -> bool {
        self.all[scope].includes(self.nodes[slot])
    }

    pub fn domains(&self, scope: ScopeId) -> usize {
        self.all[scope].nodes_in_domain.len()
    }

    pub fn count_node(&mut self, keys: &[Key<'_>], slot: SlotId, from: Presence, to: Presence) {
        let Some(&node) = self.nodes.get(slot) else { return };
        let alike = &mut self.looks[node.0 as usize];
        let unasked = std::mem::replace(&mut alike.asked, self.all.len())..self.all.len();
        alike.scopes.extend(unasked.filter(|&scope| self.all[scope].may_include_the_like_of(node)));
        alike.scopes.iter().for_each(|&scope| self.all[scope].count_node(keys, slot, node, from, to));
    }

    pub fn push_slot(&mut self, keys: &[Key<'_>], id: SlotId, slot: &Slot<'a>) {
        if !self.all.is_empty() {
            self.enrol(slot);
            self.count_node(keys, id, Presence::Gone, Presence::Here);
        }
    }

    pub fn pop_slot(&mut self, keys: &[Key<'_>], id: SlotId) {
        self.count_node(keys, id, Presence::Here, Presence::Gone);
        if let Some((look, _)) = self.nodes.pop() {
            self.looks[look as usize].slots.pop();
        }
    }
}
