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

#[derive(Clone, Copy)]
pub(super) struct Needs {
    /// CPU and memory.
    pub asked: [i64; 2],
    pub priority: i32,
    pub never_preempts: bool,
    /// Ports, claims, spread or affinity.
    pub has_rules: bool,
}

impl Needs {
    fn of(pod: &Pod) -> Self {
        let shape = &pod.shape;
        let lists = [shape.ports.len(), shape.spread.len(), shape.affinity.len(), shape.anti_affinity.len()];
        Needs {
            asked: [shape.requests.milli_cpu, shape.requests.memory],
            priority: shape.priority,
            never_preempts: shape.never_preempts,
            has_rules: lists != [0; 4] || !pod.claims.is_empty() || !pod.device_claims.is_empty(),
        }
    }
}

pub(super) struct Class {
    /// One of its pods, as it was when the class was made.
    pub like: Arc<Pod>,
    /// What every round reads of that pod, since thousands of classes may be waiting.
    pub needs: Needs,
    pub preferences: Arc<Preferences>,
    /// Its first pod was refused, and room has been gained only on the nodes that the round names.
    pub stuck: bool,
    pods: BTreeMap<u64, ObjectKey>,
    first_serial: u64,
    /// The serials of the pods that have not been refused yet.
    fresh: Vec<u64>,
}

impl Class {
    pub fn head<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Arc<Pod>> {
        snapshot.pod(self.pods.first_key_value()?.1)
    }

    pub fn rank(&self) -> Rank {
        (self.needs.priority, Reverse(self.first_serial))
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
            needs: Needs::of(pod),
            preferences: preferences.clone(),
            stuck: false,
            pods: BTreeMap::new(),
            first_serial: serial,
            fresh: Vec::new(),
        });
        class.pods.insert(serial, pod.key.clone());
        class.first_serial = class.first_serial.min(serial);
        class.fresh.push(serial);
        self.arrivals = true;
        QueueEntry { class: key, serial }
    }

    pub fn withdraw(&mut self, queue_entry: QueueEntry) {
        let Some(class) = self.classes.get_mut(&queue_entry.class) else { return };
        class.pods.remove(&queue_entry.serial);
        match class.pods.first_key_value() {
            Some((first, _)) => class.first_serial = *first,
            None => drop(self.classes.remove(&queue_entry.class)),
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
        let serial = self.find(class)?.first_serial;
        self.withdraw(QueueEntry { class, serial });
        self.find(class)
    }
}
