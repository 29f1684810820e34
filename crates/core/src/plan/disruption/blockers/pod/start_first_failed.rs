//! The pod is to be replaced before it is evicted, and that has lately not worked. Evicting it anyway would cause the
//! outage that its owner asked to be spared.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::Time;
use crate::model::{Pod, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StartFirstFailed {
    pub until: Time,
    pub why: Str,
}

impl PodRule for StartFirstFailed {
    fn summary(&self) -> String {
        "a pod cannot be replaced before it is evicted".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        if node.planner.builder.memory.start_first.is_empty() || pod.is_detached() || !node.planner.starts_first(pod) {
            return None;
        }
        let memory = &node.planner.builder.memory.start_first;
        let failure = memory.failures.get(&pod.workload()?.key.to_string()).or(memory.forbidden.as_ref())?.clone();
        (!node.reached(failure.until)).then_some(StartFirstFailed { until: failure.until, why: failure.why })
    }
}

impl fmt::Display for StartFirstFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "is to be replaced before it is evicted, but {}", self.why)
    }
}
