//! What pods of one controller have in common when it comes to eviction, looked up once a pass.

use rustc_hash::FxHashMap;

use crate::Snapshot;
use crate::model::*;
use crate::snapshot::address;

#[derive(Clone, Copy)]
pub(super) struct Kin<'a> {
    /// The controller's kind, if it is known to recreate pods, and its object.
    pub kind: Option<Kind>,
    pub workload: Option<&'a Workload>,
    /// The first two that cover the pod.
    pub budgets: [Option<(&'a ObjectKey, &'a Budget)>; 2],
}

#[derive(Default)]
pub(super) struct Kins<'a>(FxHashMap<[usize; 2], Kin<'a>>);

impl<'a> Kins<'a> {
    pub fn of(&mut self, pod: &'a Pod, snapshot: &'a Snapshot) -> Kin<'a> {
        *self.0.entry([address(&pod.attributes), address(&pod.identity)]).or_insert_with(|| {
            let id = pod.workload();
            let (kind, workload) = (id.as_ref().map(|id| id.kind), id.and_then(|id| snapshot.workloads.get(&id)));
            let mut budgets = snapshot.budgets_of(pod);
            Kin { kind, workload, budgets: [budgets.next(), budgets.next()] }
        })
    }
}
