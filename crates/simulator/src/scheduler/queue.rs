//! The pods without a node, in classes that schedule alike, so that one refusal stands for a whole class.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use bellows_core::Snapshot;
use bellows_core::model::{ObjectKey, Pod};
use rustc_hash::FxHashMap;

use super::{Preferences, WorkloadId};

/// Holds interned addresses, so it must never decide an order. `Rank` is unique, and decides it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClassKey {
    pub workload: WorkloadId,
    shape: usize,
    identity: usize,
    /// Set for a pod with claims, which is like no other.
    alone: Option<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct QueueEntry {
    class: ClassKey,
    serial: u64,
}

/// Higher goes first: by priority, then by age.
type Rank = (i32, Reverse<u64>);

pub(super) struct Class {
    /// One of its pods, as it was when the class was made.
    pub like: Arc<Pod>,
    pub preferences: Arc<Preferences>,
    /// Its first pod was refused, and room has been gained only on the nodes that the round names.
    pub stuck: bool,
    pods: BTreeMap<u64, ObjectKey>,
    /// The serials of the pods that have not been refused yet.
    fresh: Vec<u64>,
}

impl Class {
    pub fn head<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Arc<Pod>> {
        snapshot.pod(self.pods.first_key_value()?.1)
    }

    pub fn rank(&self) -> Rank {
        (self.like.shape.priority, Reverse(self.pods.first_key_value().map_or(0, |(serial, _)| *serial)))
    }

    pub fn has_fresh(&self) -> bool {
        !self.fresh.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    classes: FxHashMap<ClassKey, Class>,
    arrivals: bool,
}

impl Queue {
    /// `pod` must be the snapshot's own.
    pub fn push(
        &mut self,
        pod: &Arc<Pod>,
        serial: u64,
        workload: WorkloadId,
        preferences: &Arc<Preferences>,
    ) -> QueueEntry {
        let key = ClassKey {
            workload,
            shape: Arc::as_ptr(&pod.shape) as usize,
            identity: Arc::as_ptr(&pod.identity) as usize,
            alone: (!pod.claims.is_empty() || !pod.device_claims.is_empty()).then_some(serial),
        };
        let class = self.classes.entry(key).or_insert_with(|| Class {
            like: pod.clone(),
            preferences: preferences.clone(),
            stuck: false,
            pods: BTreeMap::new(),
            fresh: Vec::new(),
        });
        class.pods.insert(serial, pod.key.clone());
        class.fresh.push(serial);
        self.arrivals = true;
        QueueEntry { class: key, serial }
    }

    pub fn withdraw(&mut self, queue_entry: QueueEntry) {
        let Some(class) = self.classes.get_mut(&queue_entry.class) else { return };
        class.pods.remove(&queue_entry.serial);
        if class.pods.is_empty() {
            self.classes.remove(&queue_entry.class);
        }
    }

    /// Marks a class as stuck, and returns the pods that are refused for the first time.
    pub fn refuse(&mut self, key: ClassKey) -> Vec<ObjectKey> {
        let Some(Class { stuck, pods, fresh, .. }) = self.classes.get_mut(&key) else { return Vec::new() };
        *stuck = true;
        fresh.drain(..).filter_map(|serial| pods.get(&serial).cloned()).collect()
    }

    pub(super) fn take_arrivals(&mut self) -> bool {
        std::mem::take(&mut self.arrivals)
    }

    pub(super) fn classes(&self) -> impl Iterator<Item = (&ClassKey, &Class)> {
        self.classes.iter()
    }

    pub(super) fn class(&self, key: ClassKey) -> &Class {
        &self.classes[&key]
    }

    pub(super) fn find(&self, key: ClassKey) -> Option<&Class> {
        self.classes.get(&key)
    }

    /// Drops the first pod of a class, and returns the class if it has more.
    pub(super) fn pop(&mut self, class: ClassKey) -> Option<&Class> {
        let serial = *self.find(class)?.pods.first_key_value()?.0;
        self.withdraw(QueueEntry { class, serial });
        self.find(class)
    }
}
