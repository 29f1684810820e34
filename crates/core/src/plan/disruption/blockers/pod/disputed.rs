//! The scheduler refused this pod, or one like it, where the planner saw room.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::Pod;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Disputed;

impl PodRule for Disputed {
    fn summary(&self) -> String {
        "a pod's placement cannot be worked out".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        let is_like = |other: &Arc<Pod>| Arc::ptr_eq(&other.shape, &pod.shape) && other.identity == pod.identity;
        let mut refused = node.planner.builder.memory.unmovable.values();
        refused.any(|key| *key == pod.key || node.snapshot.pod(key).is_some_and(is_like)).then_some(Disputed)
    }
}

impl fmt::Display for Disputed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "could not be scheduled where bellows saw room, so no other node is sure to take it")
    }
}
