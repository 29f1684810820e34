//! CSIStorageCapacity objects by a label that they select. A driver of local disks has one for every node.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::model::*;

#[derive(Clone, Debug, Default)]
pub(super) struct CapacityIndex {
    by_label: BTreeMap<Str, FxHashMap<Str, Vec<StorageCapacity>>>,
    others: Vec<StorageCapacity>,
    pub classes: BTreeSet<Str>,
}

impl CapacityIndex {
    pub fn of(capacities: &BTreeMap<ObjectKey, StorageCapacity>) -> Self {
        let mut index = CapacityIndex::default();
        for capacity in capacities.values() {
            index.classes.insert(capacity.class.clone());
            let mut requirements = capacity.nodes.iter().flat_map(|nodes| &nodes.0);
            match requirements.find(|wanted| wanted.operator == Operator::In && wanted.values.len() == 1) {
                Some(Requirement { key, values, .. }) => {
                    index.by_label.entry(key.clone()).or_default().entry(values[0].clone()).or_default()
                }
                None => &mut index.others,
            }
            .push(capacity.clone());
        }
        index
    }

    pub fn near<'a>(&'a self, labels: &Labels) -> impl Iterator<Item = &'a StorageCapacity> {
        let labelled = self.by_label.iter().filter_map(|(key, by_value)| by_value.get(labels.get(key)?)).flatten();
        labelled
            .chain(&self.others)
            .filter(|capacity| capacity.nodes.as_ref().is_some_and(|nodes| nodes.matches(labels)))
    }
}
