//! The scheduler might move the pod to a group that the priority expander ranks lower, in a removal that the stock
//! autoscaler would not make.

use std::fmt;

use serde::Serialize;

use super::destinations::might_move_to;
use super::{Candidate, Owner, PodRule};
use crate::model::{Pod, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToLowerPriority {
    pub node: Str,
}

impl PodRule for ToLowerPriority {
    fn summary(&self) -> String {
        "a pod might move to a group of lower priority".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        if node.scope.is_stock || node.config.policy.consolidation.allow_lower_priority {
            return None;
        }
        let own = node.cluster.priority_of(node.view.node_group?)?;
        might_move_to(node, pod, |kind| kind.priority.is_some_and(|priority| priority < own))
            .map(|(to, _)| ToLowerPriority { node: to })
    }
}

impl fmt::Display for ToLowerPriority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ToLowerPriority { node } = self;
        write!(
            f,
            "might move to {node}, whose group has a lower priority; the policy's consolidation.allowLowerPriority would allow that"
        )
    }
}
