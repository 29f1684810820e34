//! The disruption budgets of a pod, found without trying each one of its namespace.

use rustc_hash::FxHashMap;

use crate::Snapshot;
use crate::model::{Budget, ObjectKey, Operator, Pod};

type Cover<'a> = (&'a ObjectKey, &'a Budget);
/// A namespace and a label that the budget's pods must have, or `None` if it requires no particular one.
type Place<'a> = (&'a str, Option<[&'a str; 2]>);

pub(super) struct Covers<'a> {
    candidates: FxHashMap<Place<'a>, Vec<Cover<'a>>>,
}

impl<'a> Covers<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut candidates = FxHashMap::<_, Vec<_>>::default();
        for (key, budget) in &snapshot.budgets {
            let mut requirements = budget.selector.iter().flat_map(|selector| &selector.0);
            let required = requirements.find(|one| one.operator == Operator::In && one.values.len() == 1);
            let label = required.map(|one| [&*one.key, &*one.values[0]]);
            candidates.entry((&*key.namespace, label)).or_default().push((key, budget));
        }
        Covers { candidates }
    }

    /// The same as [`Snapshot::budgets_of`].
    pub fn of(&self, pod: &'a Pod) -> Vec<Cover<'a>> {
        if self.candidates.is_empty() {
            return Vec::new();
        }
        let labels = &pod.identity.labels;
        let places = labels.iter().map(|(key, value)| Some([&**key, &**value])).chain([None]);
        let candidates = places.filter_map(|label| self.candidates.get(&(&*pod.key.namespace, label))).flatten();
        let covers = |(_, budget): &Cover<'_>| budget.selector.as_ref().is_some_and(|pods| pods.matches(labels));
        let mut found: Vec<_> = candidates.copied().filter(covers).collect();
        found.sort_unstable_by_key(|(key, _)| *key);
        found
    }
}
