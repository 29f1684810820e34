//! The rules that keep a pod from being evicted, and so keep its node.

mod destinations;

use std::fmt::Display;

pub(in crate::plan::disruption) use self::destinations::Destinations;
use super::Candidate;
use crate::model::Pod;
use crate::plan::disruption::owners::Owner;
use crate::plan::disruption::trial::must_move;

/// Its `Display` goes on from "pod shop/web-1 ".
pub(in crate::plan) trait PodRule: Display + Sized {
    /// A wording that is the same for every pod.
    fn summary(&self) -> String {
        format!("a pod {self}")
    }

    /// What keeps this pod. It is asked before a removal starts and in every pass after that, but never about a
    /// DaemonSet, static, expendable or terminating pod.
    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, owner: Owner<'a>) -> Option<Self>;
}

macro_rules! dispatch {
    ($($name:ident)*) => {
        fn check_all<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, owner: Owner<'a>) -> Vec<PodBlocker> {
            let mut blockers = Vec::new();
            $(if let Some(blocker) = $name::check(node, pod, owner) {
                blockers.push(blocker.into());
            })*
            blockers
        }
    };
}

register! {
    /// Why a pod may not be evicted. The rules are checked in this order, and a plan names the first that holds.
    PodBlocker: PodRule {
        "unreadable" unreadable::Unreadable,
        "unknownScheduler" unknown_scheduler::UnknownScheduler,
        "disputed" disputed::Disputed,
        "deviceSelector" device_selector::DeviceSelector,
        "notReplicated" not_replicated::NotReplicated,
        "controllerGone" controller_gone::ControllerGone,
        "fewReplicas" few_replicas::FewReplicas,
        "systemPod" system_pod::SystemPod,
        "notSafeToEvict" not_safe_to_evict::NotSafeToEvict,
        "localStorage" local_storage::LocalStorage,
        "twoBudgets" two_budgets::TwoBudgets,
        "budget" disruption_budget::DisruptionBudget,
        "startFirstFailed" start_first_failed::StartFirstFailed,
        "otherArchitecture" other_architecture::OtherArchitecture,
        "toSpot" to_spot::ToSpot,
        "toLowerPriority" to_lower_priority::ToLowerPriority,
        "workloadNotReady" workload_not_ready::WorkloadNotReady,
    }
}

pub(super) fn blockers_of<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod) -> Vec<PodBlocker> {
    // Nothing else about an unreadable pod can be trusted.
    if let Some(why) = pod.attributes.unreadable.clone() {
        return vec![Unreadable { why }.into()];
    }
    if !must_move(pod) && !pod.is_detached() {
        return Vec::new();
    }
    let owner = node.planner.removals.trial.owners.of(pod, node.snapshot);
    check_all(node, pod, owner)
}
