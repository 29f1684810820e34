//! The pod's workload has a pod that is missing or not Ready, in a removal that the stock autoscaler would not make.
//! Its drain would only wait.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::{ObjectKey, Pod};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WorkloadNotReady {
    pub workload: ObjectKey,
}

impl PodRule for WorkloadNotReady {
    fn summary(&self) -> String {
        "a pod's workload is not fully Ready".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        if node.scope.is_stock || node.scope.is_draining {
            return None;
        }
        node.planner.workload_not_ready(pod).map(|workload| WorkloadNotReady { workload })
    }
}

impl fmt::Display for WorkloadNotReady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let WorkloadNotReady { workload } = self;
        write!(f, "belongs to {workload}, whose pods are not all Ready")
    }
}
