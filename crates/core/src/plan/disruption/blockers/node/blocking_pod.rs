//! A pod on the node may not be evicted. The rules for pods are in the `pod` module.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule, When};
use crate::model::ObjectKey;
use crate::plan::disruption::blockers::pod::{PodBlocker, blockers_of};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BlockingPod {
    pub pod: ObjectKey,
    #[serde(rename = "pin")]
    pub reason: PodBlocker,
}

impl NodeRule for BlockingPod {
    const WHEN: When = When::InTrial;
    const STOCK_REASON: Option<&str> = Some("15");

    fn summary(&self) -> String {
        self.reason.summary()
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        // Listing them first lets the CPU fetch them all from memory at once.
        node.planner.pods_to_evict(node.id).into_iter().flat_map(move |pod| {
            let reasons = blockers_of(node, pod).into_iter();
            reasons.map(move |reason| BlockingPod { pod: pod.key.clone(), reason })
        })
    }
}

impl fmt::Display for BlockingPod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let BlockingPod { pod, reason } = self;
        write!(f, "pod {pod} {reason}")
    }
}
