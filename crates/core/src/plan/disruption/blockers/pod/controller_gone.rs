//! The pod's ReplicaSet, StatefulSet, Job or ReplicationController no longer exists.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::{Pod, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ControllerGone {
    pub kind: Str,
    pub name: Str,
}

impl PodRule for ControllerGone {
    fn summary(&self) -> String {
        "nothing would recreate a pod".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, owner: Owner<'a>) -> Option<Self> {
        let is_gone = node.config.blockers.custom_controllers && owner.kind.is_some() && owner.workload.is_none();
        let controller = pod.attributes.controller.as_ref().filter(|_| is_gone)?;
        Some(ControllerGone { kind: controller.kind.clone(), name: controller.name.clone() })
    }
}

impl fmt::Display for ControllerGone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ControllerGone { kind, name } = self;
        write!(f, "belongs to the {kind} {name}, which is gone")
    }
}
