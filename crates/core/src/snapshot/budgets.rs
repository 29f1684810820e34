//! The disruption budgets of a pod, found without trying each one of its namespace.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::model::{Budget, ObjectKey, Operator, Pod, Str};

/// Budgets by the hash of their namespace and of a label that their pods must have, if they require one.
#[derive(Clone, Debug)]
pub(super) struct BudgetIndex(FxHashMap<u64, Vec<ObjectKey>>);

fn bucket(namespace: &Str, label: Option<(&Str, &Str)>) -> u64 {
    FxBuildHasher.hash_one((namespace, label))
}

impl BudgetIndex {
    pub fn of(budgets: &BTreeMap<ObjectKey, Budget>) -> Self {
        let mut index = BudgetIndex(FxHashMap::default());
        for (key, budget) in budgets {
            let mut requirements = budget.selector.iter().flat_map(|selector| &selector.0);
            let required = requirements.find(|one| one.operator == Operator::In && one.values.len() == 1);
            let label = required.map(|one| (&one.key, &one.values[0]));
            index.0.entry(bucket(&key.namespace, label)).or_default().push(key.clone());
        }
        index
    }

    /// Those of the pod's namespace that may cover it, in order of name.
    pub fn candidates(&self, pod: &Pod) -> Vec<&ObjectKey> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let (namespace, labels) = (&pod.key.namespace, pod.identity.labels.iter().map(Some).chain([None]));
        let found = labels.filter_map(|label| self.0.get(&bucket(namespace, label))).flatten();
        let mut found: Vec<_> = found.filter(|key| key.namespace == *namespace).collect();
        found.sort_unstable();
        found.dedup();
        found
    }
}
