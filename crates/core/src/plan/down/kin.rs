//! What pods of one controller have in common when it comes to eviction, looked up once a pass.

use rustc_hash::FxHashMap;

use crate::Snapshot;
use crate::model::*;
use crate::snapshot::address;

#[derive(Clone, Copy)]
pub(super) struct Kin<'a> {
    /// The controller's own object.
    pub workload: Option<&'a Workload>,
    /// The first two that cover the pod.
    pub budgets: [Option<(&'a ObjectKey, &'a Budget)>; 2],
}

#[derive(Default)]
pub(super) struct Kins<'a>(FxHashMap<[usize; 2], Kin<'a>>);

pub(super) fn workload_kind(name: &str) -> Option<Kind> {
    [Kind::ReplicaSet, Kind::Job, Kind::StatefulSet, Kind::ReplicationController]
        .into_iter()
        .find(|kind| kind.name() == name)
}

impl<'a> Kins<'a> {
    pub fn of(&mut self, pod: &'a Pod, snapshot: &'a Snapshot) -> Kin<'a> {
        *self.0.entry([address(&pod.conduct), address(&pod.identity)]).or_insert_with(|| {
            let id = |owner: &Controller| Some(ObjectId::new(workload_kind(&owner.kind)?, pod.key.sibling(&owner.name)));
            let workload = pod.conduct.controller.as_ref().and_then(id).and_then(|id| snapshot.workloads.get(&id));
            let mut budgets = snapshot.budgets_of(pod);
            Kin { workload, budgets: [budgets.next(), budgets.next()] }
        })
    }
}
