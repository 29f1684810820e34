//! Counters of pods per topology domain, kept in step with the simulated cluster.
//!
//! A counter adds up *sources*: pods of one identity, or the pods that carry one anti-affinity term, both known by
//! their interned address. It is built from the snapshot's index when first needed, then follows every move.

use rustc_hash::FxHashMap;

use super::classes::NodeClassId;
use super::scopes::{Inclusion, ScopeId, Scopes};
use super::simulated_cluster::{NodeId, NodeInfo, Presence};
use crate::model::{Pod, Str, keys};
use crate::snapshot::{Binding, address};

pub(super) type CounterId = usize;
pub(super) type Domain = u32;

/// A topology key, and each node's domain under it.
#[derive(Default)]
pub(super) struct Key<'a> {
    name: Str,
    pub of_node: Vec<Option<Domain>>,
    by_value: FxHashMap<&'a Str, Domain>,
    /// These two save reading each node's labels.
    by_class: FxHashMap<NodeClassId, Option<Domain>>,
    by_hostname: FxHashMap<*const u8, Domain>,
}

impl<'a> Key<'a> {
    fn push(&mut self, info: &NodeInfo<'a>) {
        let own = self.of_node.len() as Domain;
        let domain = if &*self.name != keys::HOSTNAME {
            *self.by_class.entry(info.class).or_insert_with(|| {
                let next = self.by_value.len() as Domain;
                info.node.labels.get(&self.name).map(|value| *self.by_value.entry(value).or_insert(next))
            })
        } else if info.template.is_some() {
            Some(own)
        } else {
            info.hostname.map(|name| *self.by_hostname.entry(name.as_ptr()).or_insert(own))
        };
        self.of_node.push(domain);
    }
}

/// Returns the count before the change. Zeros are not stored.
pub(super) fn adjust(counts: &mut FxHashMap<Domain, i32>, domain: Domain, delta: i32) -> i32 {
    let count = counts.entry(domain).or_default();
    let before = *count;
    *count += delta;
    if *count == 0 {
        counts.remove(&domain);
    }
    before
}

struct Counter {
    key: usize,
    /// Set for spread, which also passes over terminating pods.
    scope: Option<ScopeId>,
    /// Set for pods that never preempt.
    counts_expendable: bool,
    counts: FxHashMap<Domain, i32>,
    histogram: Histogram,
}

impl Counter {
    fn bump(&mut self, keys: &[Key<'_>], scopes: &Scopes<'_>, node_id: NodeId, terminating: bool, delta: i32) {
        let Some(domain) = keys[self.key].of_node[node_id] else { return };
        if self.scope.is_some_and(|scope| terminating || !scopes.includes(scope, node_id)) {
            return;
        }
        let before = adjust(&mut self.counts, domain, delta);
        if self.scope.is_some() {
            self.histogram.shift(before.max(0) as usize, (before + delta).max(0) as usize);
        }
    }
}

/// How many domains have each count above zero, which gives the minimum without a walk.
#[derive(Default)]
struct Histogram {
    domains: Vec<u32>,
    /// Zero while no domain has a pod.
    least: usize,
}

impl Histogram {
    fn shift(&mut self, from: usize, to: usize) {
        if to > 0 {
            self.domains.resize(self.domains.len().max(to + 1), 0);
            self.domains[to] += 1;
            self.least = if self.least == 0 { to } else { self.least.min(to) };
        }
        if from > 0 {
            self.domains[from] -= 1;
            self.least = (self.least..self.domains.len()).find(|&count| self.domains[count] > 0).unwrap_or(0);
        }
    }
}

#[derive(Default)]
pub(super) struct Topology<'a> {
    keys: Vec<Key<'a>>,
    scopes: Scopes<'a>,
    counters: Vec<Counter>,
    watchers: FxHashMap<usize, Vec<CounterId>>,
    /// Simulated placements by source, for counters that are built after them.
    placed: FxHashMap<usize, Vec<(NodeId, i32)>>,
}

fn sources(pod: &Pod) -> impl Iterator<Item = usize> {
    [address(&pod.identity)].into_iter().chain(pod.shape.anti_affinity.iter().map(address))
}

impl<'a> Topology<'a> {
    fn key(&mut self, name: &'a Str, node_infos: &[NodeInfo<'a>]) -> usize {
        self.keys.iter().position(|key| key.name == *name).unwrap_or_else(|| {
            let mut key = Key { name: name.clone(), ..Key::default() };
            node_infos.iter().for_each(|info| key.push(info));
            self.keys.push(key);
            self.keys.len() - 1
        })
    }

    pub fn scope(&mut self, inclusion: Inclusion<'a>, node_infos: &[NodeInfo<'a>]) -> ScopeId {
        let key = self.key(inclusion.key, node_infos);
        self.scopes.id(inclusion, key, &self.keys, node_infos)
    }

    pub fn new_counter(
        &mut self,
        key: &'a Str,
        scope: Option<ScopeId>,
        counts_expendable: bool,
        node_infos: &[NodeInfo<'a>],
    ) -> CounterId {
        let key = self.key(key, node_infos);
        self.counters.push(Counter {
            key,
            scope,
            counts_expendable,
            counts: FxHashMap::default(),
            histogram: Default::default(),
        });
        self.counters.len() - 1
    }

    /// Adds a source to a counter. `bindings` are its pods on nodes that are neither removed nor drained.
    pub fn watch<'s>(
        &mut self,
        counter: CounterId,
        source: usize,
        bindings: impl Iterator<Item = (NodeId, &'s Binding, i32)>,
    ) {
        let bound = bindings.map(|(node_id, binding, count)| (node_id, binding.terminating, count));
        let placed = self.placed.get(&source).into_iter().flatten().map(|&(node_id, count)| (node_id, false, count));
        for (node_id, terminating, count) in bound.chain(placed) {
            self.counters[counter].bump(&self.keys, &self.scopes, node_id, terminating, count);
        }
        self.watchers.entry(source).or_default().push(counter);
    }

    fn notify(&mut self, source: usize, node_id: NodeId, terminating: bool, expendable: bool, delta: i32) {
        let Some(counters) = self.watchers.get(&source) else { return };
        for &counter in counters {
            if !expendable || self.counters[counter].counts_expendable {
                self.counters[counter].bump(&self.keys, &self.scopes, node_id, terminating, delta);
            }
        }
    }

    /// A positive `count` is a simulated placement; a negative one undoes the latest.
    pub fn place(&mut self, pod: &Pod, node_id: NodeId, count: i32) {
        for source in sources(pod) {
            let placed = self.placed.entry(source).or_default();
            if count > 0 {
                placed.push((node_id, count));
            } else {
                placed.pop();
            }
            self.notify(source, node_id, false, false, count);
        }
    }

    /// Updates the counters as a node and its bound pods are removed, or put back. Each pod comes with whether it is
    /// expendable.
    pub fn count_node<'p>(
        &mut self,
        node_id: NodeId,
        pods: impl Iterator<Item = (&'p Pod, bool)>,
        from: Presence,
        to: Presence,
    ) {
        let delta = if to == Presence::Here { 1 } else { -1 };
        for (pod, expendable) in pods {
            sources(pod).for_each(|source| self.notify(source, node_id, pod.deletion.is_some(), expendable, delta));
        }
        self.scopes.count_node(&self.keys, node_id, from, to);
    }

    pub fn push_node(&mut self, id: NodeId, info: &NodeInfo<'a>) {
        self.keys.iter_mut().for_each(|key| key.push(info));
        self.scopes.push_node(&self.keys, id, info);
    }

    pub fn pop_node(&mut self, id: NodeId) {
        self.scopes.pop_node(&self.keys, id);
        self.keys.iter_mut().for_each(|key| key.of_node.truncate(id));
    }

    /// The pods in the node's domain, or `None` if it lacks the key.
    pub fn count(&self, counter: CounterId, node_id: NodeId) -> Option<i32> {
        let counter = &self.counters[counter];
        self.keys[counter.key].of_node[node_id].map(|domain| counter.counts.get(&domain).copied().unwrap_or(0))
    }

    pub fn is_empty(&self, counter: CounterId) -> bool {
        self.counters[counter].counts.is_empty()
    }

    pub fn is_per_node(&self, counter: CounterId) -> bool {
        &*self.keys[self.counters[counter].key].name == keys::HOSTNAME
    }

    pub fn key_of(&self, counter: CounterId) -> Str {
        self.keys[self.counters[counter].key].name.clone()
    }

    /// The global minimum of a spread constraint.
    pub fn minimum(&self, counter: CounterId, min_domains: i32) -> i32 {
        let counter = &self.counters[counter];
        let domains = counter.scope.map_or(0, |scope| self.scopes.domains(scope));
        if domains < min_domains.max(1) as usize || counter.counts.len() < domains {
            return 0;
        }
        counter.histogram.least as i32
    }
}
