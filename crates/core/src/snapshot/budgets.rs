//! The disruption budgets of a pod, found without trying each one of its namespace.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::model::{Budget, ObjectKey, Operator, Pod, Str};

/// The budgets of each namespace, by a label that their pods must have, or under `None` if they require no particular one.
#[derive(Clone, Debug)]
pub(super) struct BudgetIndex(FxHashMap<Str, FxHashMap<Option<[Str; 2]>, Vec<ObjectKey>>>);

impl BudgetIndex {
    pub fn of(budgets: &BTreeMap<ObjectKey, Budget>) -> Self {
        let mut index = BudgetIndex(FxHashMap::default());
        for (key, budget) in budgets {
            let mut requirements = budget.selector.iter().flat_map(|selector| &selector.0);
            let required = requirements.find(|one| one.operator == Operator::In && one.values.len() == 1);
            let label = required.map(|one| [one.key.clone(), one.values[0].clone()]);
            index.0.entry(key.namespace.clone()).or_default().entry(label).or_default().push(key.clone());
        }
        index
    }

    /// A superset of those that cover the pod, in order of name.
    pub fn candidates(&self, pod: &Pod) -> Vec<&ObjectKey> {
        let Some(by_label) = self.0.get(&pod.key.namespace) else { return Vec::new() };
        let labels = pod.identity.labels.iter().map(|(key, value)| Some([key.clone(), value.clone()])).chain([None]);
        let mut found: Vec<_> = labels.filter_map(|label| by_label.get(&label)).flatten().collect();
        found.sort_unstable();
        found
    }
}
