//! Where the pods that share an identity, or an anti-affinity term, are: the index behind the topology counters.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::address;
use super::node_table::EntryId;
use crate::model::{AffinityTerm, Identity, Operator, Pod, PodSelector, Str};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binding {
    pub entry: EntryId,
    pub priority: i32,
    pub terminating: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct PodSet<T> {
    pub value: Arc<T>,
    members: i32,
    pub bindings: FxHashMap<Binding, i32>,
}

/// A label, or a namespace under the empty key.
type IndexKey = (Str, Str);

pub(crate) trait Indexed {
    fn index_keys(&self) -> Vec<IndexKey>;
}

impl Indexed for Identity {
    fn index_keys(&self) -> Vec<IndexKey> {
        let labels = self.labels.iter().map(|(key, value)| (key.clone(), value.clone()));
        labels.chain([(Str::default(), self.namespace.clone())]).collect()
    }
}

impl Indexed for AffinityTerm {
    /// A pod that the term matches has one of these; the empty key and value stand for any pod.
    fn index_keys(&self) -> Vec<IndexKey> {
        alternatives(&self.pods).next().unwrap_or_else(|| vec![IndexKey::default()])
    }
}

/// Lists of index keys such that a matching pod has one from each.
fn alternatives(selector: &PodSelector) -> impl Iterator<Item = Vec<IndexKey>> {
    let listed = |key: &Str, values: &[Str]| values.iter().map(|value| (key.clone(), value.clone())).collect();
    let requirements = selector.labels.iter().flat_map(|labels| &labels.0);
    let by_label = requirements.filter(|r| r.operator == Operator::In).map(move |r| listed(&r.key, &r.values));
    by_label.chain(selector.namespace_selector.is_none().then(|| listed(&Str::default(), &selector.namespaces)))
}

#[derive(Clone, Debug)]
pub(crate) struct PodSets<T> {
    by_address: FxHashMap<usize, PodSet<T>>,
    by_key: FxHashMap<IndexKey, FxHashSet<usize>>,
}

impl<T> Default for PodSets<T> {
    fn default() -> Self {
        PodSets { by_address: FxHashMap::default(), by_key: FxHashMap::default() }
    }
}

impl<T: Indexed> PodSets<T> {
    /// Counts `pod` in (`delta` 1) or out (-1) of the set of pods that share an interned value.
    pub fn count(&mut self, value: &Arc<T>, pod: &Pod, entry: Option<EntryId>, delta: i32) {
        let id = address(value);
        let pod_set = self.by_address.entry(id).or_insert_with(|| {
            for index_key in value.index_keys() {
                self.by_key.entry(index_key).or_default().insert(id);
            }
            PodSet { value: value.clone(), members: 0, bindings: FxHashMap::default() }
        });
        pod_set.members += delta;
        if let Some(entry) = entry {
            let binding = Binding { entry, priority: pod.shape.priority, terminating: pod.deletion.is_some() };
            match pod_set.bindings.entry(binding) {
                Entry::Occupied(entry) if *entry.get() + delta == 0 => drop(entry.remove()),
                entry => *entry.or_default() += delta,
            }
        }
        if pod_set.members == 0 {
            self.by_address.remove(&id);
            for index_key in value.index_keys() {
                if let Entry::Occupied(mut bucket) = self.by_key.entry(index_key) {
                    bucket.get_mut().remove(&id);
                    if bucket.get().is_empty() {
                        bucket.remove();
                    }
                }
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_address.is_empty()
    }

    /// Each set under any of the keys, once, in no meaningful order.
    fn under(&self, index_keys: &[IndexKey]) -> Vec<&PodSet<T>> {
        let mut ids: Vec<usize> =
            index_keys.iter().filter_map(|index_key| self.by_key.get(index_key)).flatten().copied().collect();
        ids.sort_unstable();
        ids.dedup();
        ids.iter().map(|id| &self.by_address[id]).collect()
    }
}

impl PodSets<Identity> {
    /// A superset of the sets that the selector matches.
    pub fn candidates(&self, selector: &PodSelector) -> Vec<&PodSet<Identity>> {
        let size = |index_keys: &Vec<IndexKey>| {
            index_keys.iter().filter_map(|key| self.by_key.get(key)).map(FxHashSet::len).sum::<usize>()
        };
        match alternatives(selector).min_by_key(size) {
            Some(index_keys) => self.under(&index_keys),
            None => self.by_address.values().collect(),
        }
    }
}

impl PodSets<AffinityTerm> {
    /// A superset of the terms that match the identity.
    pub fn candidates(&self, identity: &Identity) -> Vec<&PodSet<AffinityTerm>> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut index_keys = identity.index_keys();
        index_keys.push(IndexKey::default());
        self.under(&index_keys)
    }
}
