//! A young kube-system pod without a PodDisruptionBudget, under `--skip-nodes-with-system-pods`.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::Time;
use crate::model::Pod;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SystemPod {
    pub until: Time,
}

impl PodRule for SystemPod {
    fn summary(&self) -> String {
        "a kube-system pod has no disruption budget".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, owner: Owner<'a>) -> Option<Self> {
        let rules = &node.config.blockers;
        if !rules.system_pods
            || &*pod.key.namespace != "kube-system"
            || pod.is_safe_to_evict()
            || owner.budgets[0].is_some()
        {
            return None;
        }
        let until = pod.created + rules.system_pod_age;
        (!node.reached(until)).then_some(SystemPod { until })
    }
}

impl fmt::Display for SystemPod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "is a kube-system pod without a disruption budget")
    }
}
