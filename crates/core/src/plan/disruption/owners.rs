//! A pod's controller and disruption budgets, looked up once a pass for all pods that share them.

use rustc_hash::FxHashMap;

use crate::Snapshot;
use crate::model::*;
use crate::snapshot::address;

#[derive(Clone, Copy)]
pub(in crate::plan) struct Owner<'a> {
    /// The controller's kind, if it is known to recreate pods, and its object.
    pub kind: Option<Kind>,
    pub workload: Option<&'a Workload>,
    /// The first two PodDisruptionBudgets that cover the pod.
    pub budgets: [Option<(&'a ObjectKey, &'a Budget)>; 2],
}

#[derive(Default)]
pub(super) struct Owners<'a>(FxHashMap<[usize; 2], Owner<'a>>);

impl<'a> Owners<'a> {
    pub fn of(&mut self, pod: &'a Pod, snapshot: &'a Snapshot) -> Owner<'a> {
        *self.0.entry([address(&pod.attributes), address(&pod.identity)]).or_insert_with(|| {
            let id = pod.workload();
            let kind = id.as_ref().map(|id| id.kind);
            let workload = id.and_then(|id| snapshot.workloads.get(&id));
            let mut budgets = snapshot.budgets_of(pod);
            Owner { kind, workload, budgets: [budgets.next(), budgets.next()] }
        })
    }
}
