//! The pod's controller has fewer replicas than `--min-replica-count`, and would be one short for a while.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::{Kind, Pod};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FewReplicas {
    pub replicas: u32,
    pub min: u32,
}

impl PodRule for FewReplicas {
    fn summary(&self) -> String {
        "a pod has too few replicas".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, owner: Owner<'a>) -> Option<Self> {
        let (replicas, rules) = (owner.workload?.replicas?, &node.config.blockers);
        let applies = rules.custom_controllers && matches!(owner.kind?, Kind::ReplicaSet | Kind::ReplicationController);
        (applies && replicas < rules.min_replicas && !node.planner.starts_first(pod))
            .then_some(FewReplicas { replicas, min: rules.min_replicas })
    }
}

impl fmt::Display for FewReplicas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let FewReplicas { replicas, min } = self;
        write!(f, "is one of {replicas} replicas, and {min} are required")
    }
}
