//! Interning: equal values share one allocation, so their address can stand for them.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashSet;

#[derive(Debug)]
pub(crate) struct Pool<T: ?Sized> {
    values: FxHashSet<Arc<T>>,
    /// Those of the values, which spare hashing one that is shared already.
    addresses: FxHashSet<usize>,
    prune_at: usize,
}

impl<T: ?Sized> Default for Pool<T> {
    fn default() -> Self {
        Pool { values: FxHashSet::default(), addresses: FxHashSet::default(), prune_at: 0 }
    }
}

impl<T: ?Sized> Clone for Pool<T> {
    fn clone(&self) -> Self {
        Pool { values: self.values.clone(), addresses: self.addresses.clone(), prune_at: self.prune_at }
    }
}

impl<T: Eq + Hash + ?Sized> Pool<T> {
    pub fn share(&mut self, value: &Arc<T>) -> Arc<T> {
        self.share_with(value, Arc::clone)
    }

    /// `adopt` prepares a value that is new to the pool, and must return an equal one.
    pub fn share_with(&mut self, value: &Arc<T>, adopt: impl FnOnce(&Arc<T>) -> Arc<T>) -> Arc<T> {
        if Arc::strong_count(value) > 1 && self.addresses.contains(&address(value)) {
            return value.clone();
        }
        if let Some(known) = self.values.get(value) {
            return known.clone();
        }
        // Pruning at each doubling keeps memory flat under churn at constant cost per value.
        if self.values.len() >= self.prune_at {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.addresses = self.values.iter().map(address).collect();
            self.prune_at = self.values.len() * 2 + 64;
        }
        let adopted = adopt(value);
        self.values.insert(adopted.clone());
        self.addresses.insert(address(&adopted));
        adopted
    }
}

/// Identifies an interned value for as long as it is alive. Never sort by it: it differs from run to run.
pub(crate) fn address<T: ?Sized>(value: &Arc<T>) -> usize {
    Arc::as_ptr(value).addr()
}
