//! The scheduler might move the pod to an architecture that its workload is not known to run on. Its image may be
//! built for only one, and nothing in the cluster tells.

use std::fmt;

use serde::Serialize;

use super::destinations::might_move_to;
use super::{Candidate, Owner, PodRule};
use crate::model::{Pod, Str};
use crate::report::NodeState;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OtherArchitecture {
    pub architecture: Str,
    pub node: Str,
}

impl PodRule for OtherArchitecture {
    fn summary(&self) -> String {
        "a pod might move to another architecture".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        // The pods of a node that is down have nothing to lose.
        let known = node.cluster.architectures_of(pod).filter(|_| node.view.state == NodeState::Ready)?;
        let (to, kind) =
            might_move_to(node, pod, |kind| kind.architecture.is_some_and(|found| !known.contains(&found)))?;
        Some(OtherArchitecture { architecture: kind.architecture?.clone(), node: to })
    }
}

impl fmt::Display for OtherArchitecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let OtherArchitecture { architecture, node } = self;
        write!(
            f,
            "might move to {node}, and is not known to run on {architecture}; name its architectures in its node affinity, or its namespace in the policy's multiArchNamespaces"
        )
    }
}
