//! Which nodes each spread constraint takes into account, and in how many domains they lie.
//!
//! Nodes are grouped by node class, so that one pool's constraints cost nothing for the nodes of another.

use rustc_hash::FxHashMap;

use super::classes::{NodeClassId, Verdicts};
use super::simulated_cluster::{NodeId, NodeInfo, Presence};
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
    fn includes(&self, (class, node): (NodeClassId, &Node)) -> bool {
        let Inclusion { required_keys, affinity_of, taints_of, .. } = &self.inclusion;
        self.verdicts.get(class, || {
            required_keys.iter().all(|key| node.labels.has(key))
                && affinity_of.is_none_or(|placement| placement.selects(node))
                && taints_of.is_none_or(|placement| placement.untolerated(node).is_none())
        })
    }

    fn may_include_class_of(&self, node: (NodeClassId, &Node)) -> bool {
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

    fn count_node(
        &mut self,
        keys: &[Key<'_>],
        node_id: NodeId,
        node: (NodeClassId, &Node),
        from: Presence,
        to: Presence,
    ) {
        let delta = self.weight(to) - self.weight(from);
        if let Some(domain) = keys[self.key].of_node[node_id].filter(|_| delta != 0 && self.includes(node)) {
            adjust(&mut self.nodes_in_domain, domain, delta);
        }
    }
}

/// The nodes of one node class.
#[derive(Default)]
struct ClassNodes {
    node_ids: Vec<NodeId>,
    /// Those of the first `asked` scopes that may include them.
    scopes: Vec<ScopeId>,
    asked: usize,
}

#[derive(Default)]
pub(super) struct Scopes<'a> {
    all: Vec<Scope<'a>>,
    ids: FxHashMap<Inclusion<'a>, ScopeId>,
    /// By node and by node class. Both stay empty until there is a scope.
    nodes: Vec<(NodeClassId, &'a Node)>,
    classes: Vec<ClassNodes>,
}

impl<'a> Scopes<'a> {
    pub fn id(
        &mut self,
        inclusion: Inclusion<'a>,
        key: usize,
        keys: &[Key<'_>],
        node_infos: &[NodeInfo<'a>],
    ) -> ScopeId {
        if let Some(&known) = self.ids.get(&inclusion) {
            return known;
        }
        node_infos[self.nodes.len()..].iter().for_each(|info| self.register(info));
        self.ids.insert(inclusion.clone(), self.all.len());
        let verdicts = Verdicts::new(inclusion.affinity_of);
        let mut scope = Scope { inclusion, key, verdicts, nodes_in_domain: FxHashMap::default() };
        for class_nodes in &self.classes {
            let node_ids = &class_nodes.node_ids;
            let Some(&first) = node_ids.first().filter(|&&first| scope.may_include_class_of(self.nodes[first])) else {
                continue;
            };
            if scope.verdicts.by_name || &**scope.inclusion.key == keys::HOSTNAME {
                for &node_id in node_ids {
                    scope.count_node(keys, node_id, self.nodes[node_id], Presence::Gone, node_infos[node_id].presence);
                }
            } else if let Some(domain) = keys[key].of_node[first] {
                let nodes = node_ids.iter().map(|&node_id| scope.weight(node_infos[node_id].presence)).sum();
                adjust(&mut scope.nodes_in_domain, domain, nodes);
            }
        }
        self.all.push(scope);
        self.all.len() - 1
    }

    fn register(&mut self, info: &NodeInfo<'a>) {
        let class = info.class as usize;
        self.classes.resize_with(self.classes.len().max(class + 1), ClassNodes::default);
        self.classes[class].node_ids.push(self.nodes.len());
        self.nodes.push((info.class, info.node));
    }

    pub fn includes(&self, scope: ScopeId, node_id: NodeId) -> bool {
        self.all[scope].includes(self.nodes[node_id])
    }

    pub fn domains(&self, scope: ScopeId) -> usize {
        self.all[scope].nodes_in_domain.len()
    }

    pub fn count_node(&mut self, keys: &[Key<'_>], node_id: NodeId, from: Presence, to: Presence) {
        let Some(&node) = self.nodes.get(node_id) else { return };
        let class_nodes = &mut self.classes[node.0 as usize];
        let unasked = std::mem::replace(&mut class_nodes.asked, self.all.len())..self.all.len();
        class_nodes.scopes.extend(unasked.filter(|&scope| self.all[scope].may_include_class_of(node)));
        class_nodes.scopes.iter().for_each(|&scope| self.all[scope].count_node(keys, node_id, node, from, to));
    }

    pub fn push_node(&mut self, keys: &[Key<'_>], id: NodeId, info: &NodeInfo<'a>) {
        if !self.all.is_empty() {
            self.register(info);
            self.count_node(keys, id, Presence::Gone, Presence::Here);
        }
    }

    pub fn pop_node(&mut self, keys: &[Key<'_>], id: NodeId) {
        self.count_node(keys, id, Presence::Here, Presence::Gone);
        if let Some((class, _)) = self.nodes.pop() {
            self.classes[class as usize].node_ids.pop();
        }
    }
}
