//! Where the pods that share an identity, or an anti-affinity term, are: the index behind the topology counters.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::address;
use super::sites::SiteId;
use crate::model::{AffinityTerm, Identity, Operator, Pod, PodSelector, Str};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Seat {
    pub site: SiteId,
    pub priority: i32,
    pub terminating: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Cohort<T> {
    pub value: Arc<T>,
    members: i32,
    pub seats: FxHashMap<Seat, i32>,
}

/// A label, or a namespace under the empty key.
type Hook = (Str, Str);

pub(crate) trait Hooked {
    fn hooks(&self) -> Vec<Hook>;
}

impl Hooked for Identity {
    fn hooks(&self) -> Vec<Hook> {
        let labels = self.labels.iter().map(|(key, value)| (key.clone(), value.clone()));
        labels.chain([(Str::default(), self.namespace.clone())]).collect()
    }
}

impl Hooked for AffinityTerm {
    /// A pod that the term matches has one of these; the empty hook stands for any pod.
    fn hooks(&self) -> Vec<Hook> {
        alternatives(&self.pods).next().unwrap_or_else(|| vec![Hook::default()])
    }
}

/// Lists of hooks such that a matching pod has one from each.
fn alternatives(selector: &PodSelector) -> impl Iterator<Item = Vec<Hook>> {
    let listed = |key: &Str, values: &[Str]| values.iter().map(|value| (key.clone(), value.clone())).collect();
    let requirements = selector.labels.iter().flat_map(|labels| &labels.0);
    let by_label = requirements.filter(|r| r.operator == Operator::In).map(move |r| listed(&r.key, &r.values));
    by_label.chain(selector.namespace_selector.is_none().then(|| listed(&Str::default(), &selector.namespaces)))
}

#[derive(Clone, Debug)]
pub(crate) struct Cohorts<T> {
    by_address: FxHashMap<usize, Cohort<T>>,
    by_hook: FxHashMap<Hook, FxHashSet<usize>>,
}

impl<T> Default for Cohorts<T> {
    fn default() -> Self {
        Cohorts { by_address: FxHashMap::default(), by_hook: FxHashMap::default() }
    }
}

impl<T: Hooked> Cohorts<T> {
    /// Counts `pod` in (`delta` 1) or out (-1) of the cohort of an interned value.
    pub fn count(&mut self, value: &Arc<T>, pod: &Pod, site: Option<SiteId>, delta: i32) {
        let id = address(value);
        let cohort = self.by_address.entry(id).or_insert_with(|| {
            for hook in value.hooks() {
                self.by_hook.entry(hook).or_default().insert(id);
            }
            Cohort { value: value.clone(), members: 0, seats: FxHashMap::default() }
        });
        cohort.members += delta;
        if let Some(site) = site {
            let seat = Seat { site, priority: pod.shape.priority, terminating: pod.deletion.is_some() };
            match cohort.seats.entry(seat) {
                Entry::Occupied(seated) if *seated.get() + delta == 0 => drop(seated.remove()),
                seated => *seated.or_default() += delta,
            }
        }
        if cohort.members == 0 {
            self.by_address.remove(&id);
            for hook in value.hooks() {
                if let Entry::Occupied(mut bucket) = self.by_hook.entry(hook) {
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

    /// Each cohort under any of the hooks, once, in no meaningful order.
    fn under(&self, hooks: &[Hook]) -> Vec<&Cohort<T>> {
        let mut ids: Vec<usize> = hooks.iter().filter_map(|hook| self.by_hook.get(hook)).flatten().copied().collect();
        ids.sort_unstable();
        ids.dedup();
        ids.iter().map(|id| &self.by_address[id]).collect()
    }
}

impl Cohorts<Identity> {
    /// A superset of the cohorts that the selector matches.
    pub fn candidates(&self, selector: &PodSelector) -> Vec<&Cohort<Identity>> {
        let size =
            |hooks: &Vec<Hook>| hooks.iter().filter_map(|h| self.by_hook.get(h)).map(FxHashSet::len).sum::<usize>();
        match alternatives(selector).min_by_key(size) {
            Some(hooks) => self.under(&hooks),
            None => self.by_address.values().collect(),
        }
    }
}

impl Cohorts<AffinityTerm> {
    /// A superset of the terms that match the identity.
    pub fn candidates(&self, identity: &Identity) -> Vec<&Cohort<AffinityTerm>> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut hooks = identity.hooks();
        hooks.push(Hook::default());
        self.under(&hooks)
    }
}
