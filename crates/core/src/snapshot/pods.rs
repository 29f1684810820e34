//! The pod indexes, each updated in place as one pod changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::node_table::{EntryId, NodeTable};
use super::pod_sets::PodSets;
use super::pool::Pool;
use crate::model::*;

/// The pods bound to one node, with the sums that spare a pass from walking them.
#[derive(Clone, Debug, Default)]
pub struct Load {
    /// Sorted by namespace and name.
    pub pods: Vec<Arc<Pod>>,
    pub requested: Resources,
    pub(crate) by_daemons: Box<Resources>,
    pub(crate) by_mirrors: Box<Resources>,
    pub(crate) workloads: usize,
    pub(crate) lowest_priority: Option<i32>,
    pub(crate) terminating: usize,
    pub(crate) unreadable: usize,
}

impl Load {
    fn insert(&mut self, pod: &Arc<Pod>) {
        let at = self.pods.partition_point(|other| other.key < pod.key);
        self.pods.insert(at, pod.clone());
        self.tally(pod, 1);
        self.lowest_priority = Some(self.lowest_priority.unwrap_or(i32::MAX).min(pod.shape.priority));
    }

    /// For two versions of one pod that have the same priority.
    fn replace(&mut self, old: &Arc<Pod>, new: &Arc<Pod>) {
        self.pods.iter_mut().filter(|pod| Arc::ptr_eq(pod, old)).for_each(|pod| *pod = new.clone());
        self.tally(old, -1);
        self.tally(new, 1);
    }

    fn remove(&mut self, pod: &Arc<Pod>) {
        self.pods.retain(|other| !Arc::ptr_eq(other, pod));
        self.tally(pod, -1);
        if self.pods.is_empty() {
            // Sums of absurd requests saturate, and would not come back to zero.
            *self = Load::default();
        }
        let priorities = || self.pods.iter().map(|pod| pod.shape.priority);
        if !priorities().any(|priority| Some(priority) == self.lowest_priority) {
            self.lowest_priority = priorities().min();
        }
    }

    fn tally(&mut self, pod: &Pod, delta: isize) {
        self.requested.add(&pod.shape.requests, delta as i64);
        match pod.attributes.role {
            Role::Daemon => self.by_daemons.add(&pod.shape.requests, delta as i64),
            Role::Mirror => self.by_mirrors.add(&pod.shape.requests, delta as i64),
            Role::Workload => self.workloads = self.workloads.wrapping_add_signed(delta),
        }
        for (count, applies) in [
            (&mut self.terminating, pod.deletion.is_some()),
            (&mut self.unreadable, pod.attributes.unreadable.is_some()),
        ] {
            *count = count.wrapping_add_signed(if applies { delta } else { 0 });
        }
    }

    /// What is requested by other than DaemonSet and static pods.
    pub(crate) fn by_workloads(&self) -> Resources {
        self.requested.minus(&self.by_daemons).minus(&self.by_mirrors)
    }

    pub(crate) fn has_expendable(&self, cutoff: i32) -> bool {
        self.lowest_priority.is_some_and(|lowest| lowest < cutoff)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pods {
    pub all: FxHashMap<ObjectKey, Arc<Pod>>,
    pub unbound: BTreeMap<ObjectKey, Arc<Pod>>,
    pub identities: PodSets<Identity>,
    pub anti_affinity_terms: PodSets<AffinityTerm>,
    /// Each DaemonSet's pods, by age. They show what admission adds to its template.
    pub daemons: FxHashMap<ObjectKey, BTreeSet<(crate::Time, Str)>>,
    /// How many bound pods use each PersistentVolumeClaim.
    pub claim_users: FxHashMap<ObjectKey, u32>,
    /// Pods that have spread or affinity rules of their own.
    pub topological: usize,
    /// The millicores and bytes of memory that workloads request, with a node or without. Terminating and detached
    /// pods do not count.
    pub requested: [i128; 2],
    /// The pods that bellows has given a deletion cost.
    pub steered: BTreeMap<ObjectKey, Arc<Pod>>,
    pub detached: BTreeMap<ObjectKey, Arc<Pod>>,
    /// By controller: how many of its pods have a deletion cost of somebody else's.
    pub foreign_deletion_costs: FxHashMap<ObjectId, i32>,
    pub strings: Pool<str>,
    identity_pool: Pool<Identity>,
    shape_pool: Pool<Shape>,
    placement_pool: Pool<Placement>,
    term_pool: Pool<AffinityTerm>,
    attributes_pool: Pool<PodAttributes>,
}

impl Pods {
    /// Swaps the pod's parts for the shared ones.
    pub fn intern(&mut self, mut pod: Pod) -> Arc<Pod> {
        pod.key.namespace = self.strings.share(&pod.key.namespace);
        if let PodState::Bound(node) = &mut pod.state {
            *node = self.strings.share(node);
        }
        pod.attributes = self.attributes_pool.share(&pod.attributes);
        pod.identity = self.identity_pool.share_with(&pod.identity, |identity| {
            let mut labels = identity.labels.clone();
            labels.share(|text| self.strings.share(text));
            Arc::new(Identity { namespace: self.strings.share(&identity.namespace), labels })
        });
        pod.shape = self.shape_pool.share_with(&pod.shape, |shape| {
            Arc::new(Shape {
                placement: self.placement_pool.share(&shape.placement),
                anti_affinity: shape.anti_affinity.iter().map(|term| self.term_pool.share(term)).collect(),
                ..Shape::clone(shape)
            })
        });
        Arc::new(pod)
    }

    /// Makes an interned pod, real or only a template, known to selectors (`delta` 1), or forgets it (-1).
    pub fn register(&mut self, pod: &Pod, entry: Option<EntryId>, delta: i32) {
        self.identities.count(&pod.identity, pod, entry, delta);
        for term in &pod.shape.anti_affinity {
            self.anti_affinity_terms.count(term, pod, entry, delta);
        }
        if !pod.shape.spread.is_empty() || !pod.shape.affinity.is_empty() {
            self.topological = self.topological.wrapping_add_signed(delta as isize);
        }
    }

    fn count(&mut self, pod: &Arc<Pod>, delta: i32) {
        if pod.is_detached() {
            match delta {
                1 => self.detached.insert(pod.key.clone(), pod.clone()),
                _ => self.detached.remove(&pod.key),
            };
        } else if pod.attributes.role == Role::Workload && pod.deletion.is_none() {
            self.requested[0] += i128::from(pod.shape.requests.milli_cpu) * i128::from(delta);
            self.requested[1] += i128::from(pod.shape.requests.memory) * i128::from(delta);
        }
        if pod.attributes.is_steered() {
            match delta {
                1 => self.steered.insert(pod.key.clone(), pod.clone()),
                _ => self.steered.remove(&pod.key),
            };
        }
        if pod.attributes.has_foreign_deletion_cost()
            && let Some(controller) = pod.workload()
        {
            *self.foreign_deletion_costs.entry(controller.clone()).or_default() += delta;
            update(&mut self.foreign_deletion_costs, &controller, |pods| *pods > 0);
        }
    }

    pub fn put(&mut self, pod: Pod, node_table: &mut NodeTable) -> bool {
        if self.all.get(&pod.key).is_some_and(|known| **known == pod) {
            return false;
        }
        let pod = self.intern(pod);
        let old = self.all.insert(pod.key.clone(), pod.clone());
        let stays = |old: &&Arc<Pod>| old.node() == pod.node() && Arc::ptr_eq(&old.shape, &pod.shape);
        let entry = match pod.node().zip(old.as_ref().filter(stays)) {
            Some((node, old)) => {
                let entry = Some(node_table.edit(node, |entry| entry.load.replace(old, &pod)));
                self.unindex(old, entry);
                entry
            }
            None => {
                old.inspect(|old| self.release(old, node_table));
                pod.node().map(|node| node_table.edit(node, |entry| entry.load.insert(&pod)))
            }
        };
        self.index(&pod, entry);
        true
    }

    pub fn remove(&mut self, key: &ObjectKey, node_table: &mut NodeTable) -> bool {
        self.all.remove(key).inspect(|pod| self.release(pod, node_table)).is_some()
    }

    fn release(&mut self, pod: &Arc<Pod>, node_table: &mut NodeTable) {
        let entry = pod.node().map(|node| node_table.edit(node, |entry| entry.load.remove(pod)));
        self.unindex(pod, entry);
    }

    fn index(&mut self, pod: &Arc<Pod>, entry: Option<EntryId>) {
        self.register(pod, entry, 1);
        self.count(pod, 1);
        if let Some(daemon_set) = daemon_set_of(pod) {
            self.daemons.entry(daemon_set).or_default().insert((pod.created, pod.key.name.clone()));
        }
        if entry.is_none() {
            self.unbound.insert(pod.key.clone(), pod.clone());
        }
        for claim in pod.claims.iter().filter(|_| entry.is_some()) {
            *self.claim_users.entry(pod.key.sibling(claim)).or_default() += 1;
        }
    }

    fn unindex(&mut self, pod: &Arc<Pod>, entry: Option<EntryId>) {
        self.register(pod, entry, -1);
        self.count(pod, -1);
        if let Some(daemon_set) = daemon_set_of(pod) {
            update(&mut self.daemons, &daemon_set, |pods| {
                pods.remove(&(pod.created, pod.key.name.clone()));
                !pods.is_empty()
            });
        }
        if entry.is_none() {
            self.unbound.remove(&pod.key);
        }
        for claim in pod.claims.iter().filter(|_| entry.is_some()) {
            update(&mut self.claim_users, &pod.key.sibling(claim), |users| {
                *users -= 1;
                *users > 0
            });
        }
    }
}

fn daemon_set_of(pod: &Pod) -> Option<ObjectKey> {
    let controller = pod.attributes.controller.as_ref().filter(|controller| &*controller.kind == "DaemonSet")?;
    Some(pod.key.sibling(&controller.name))
}

/// Edits an entry, and drops it when `edit` returns false.
fn update<K: Eq + std::hash::Hash, V>(map: &mut FxHashMap<K, V>, key: &K, edit: impl FnOnce(&mut V) -> bool) {
    if map.get_mut(key).is_some_and(|value| !edit(value)) {
        map.remove(key);
    }
}
