//! The disruption controller, and the eviction API that obeys it.

use bellows_core::Outcome;
use bellows_core::model::*;

use super::workloads::Share;
use super::{Requeue, World};
use crate::scheduler::WorkloadId;

pub(super) struct DisruptionBudget {
    pub rule: Rule,
    pub workloads: Vec<WorkloadId>,
}

#[derive(Clone, Copy)]
pub(super) enum Rule {
    MinAvailable(Share),
    MaxUnavailable(Share),
}

impl World {
    /// Works out anew which budgets cover which workloads.
    pub(super) fn match_budgets(&mut self) {
        self.disruption_budgets.values_mut().for_each(|pdb| pdb.workloads.clear());
        for (id, workload) in self.workloads.iter_mut().enumerate() {
            workload.budgets =
                self.snapshot.budgets_of(&workload.pod_template.pod).map(|(key, _)| key.clone()).collect();
            for key in &workload.budgets {
                self.disruption_budgets.get_mut(key).into_iter().for_each(|pdb| pdb.workloads.push(id));
            }
            self.touched.insert(id);
        }
    }

    /// The pods that a budget expects, and those that are Ready.
    pub(super) fn expected_and_healthy(&self, pdb: &DisruptionBudget) -> (u32, u32) {
        let workloads = pdb.workloads.iter().map(|id| &self.workloads[*id]);
        workloads
            .fold((0, 0), |(expected, running), one| (expected + one.expected(), running + one.ready + one.detached))
    }

    pub(super) fn update_budgets(&mut self, workload: WorkloadId) {
        for key in &self.workloads[workload].budgets.clone() {
            let Some(pdb) = self.disruption_budgets.get(key) else { continue };
            let (expected, running) = self.expected_and_healthy(pdb);
            let needed = match pdb.rule {
                Rule::MinAvailable(share) => share.of(expected, true),
                Rule::MaxUnavailable(share) => expected.saturating_sub(share.of(expected, true)),
            };
            let (allowed, is_short) = (running.saturating_sub(needed) as i32, running < needed);
            if self.snapshot.set_budget_status(key, allowed, is_short) {
                self.requeue(Requeue::Routine);
            }
        }
    }

    pub(super) fn evict(&mut self, key: &ObjectKey, grace_seconds: Option<u32>) -> Outcome {
        let Some(pod) = self.snapshot.pod(key).filter(|pod| pod.deletion.is_none()) else { return Outcome::Done };
        match self.snapshot.budgets_of(pod).collect::<Vec<_>>()[..] {
            [(name, budget)] if budget.allowed <= 0 => {
                return Outcome::Refused(format!("the budget {name} allows no more"));
            }
            [_, _, ..] => return Outcome::Failed("the pod is under more than one disruption budget".into()),
            _ => {}
        }
        self.terminate(key, grace_seconds);
        if let Some(workload) = self.workload_pods.get(key).map(|workload_pod| workload_pod.workload) {
            self.totals.evictions += 1;
            self.update_budgets(workload);
        }
        Outcome::Done
    }
}
