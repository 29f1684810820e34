//! The scheduler might move the pod from an on-demand node to a spot node, in a removal that the stock autoscaler
//! would not make.

use std::fmt;

use serde::Serialize;

use super::destinations::might_move_to;
use super::{Candidate, Owner, PodRule};
use crate::model::{Pod, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToSpot {
    pub node: Str,
}

impl PodRule for ToSpot {
    fn summary(&self) -> String {
        "a pod might move to a spot node".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        if node.scope.is_stock || node.view.node_class.is_spot || node.config.policy.consolidation.allow_spot {
            return None;
        }
        might_move_to(node, pod, |kind| kind.is_spot).map(|(to, _)| ToSpot { node: to })
    }
}

impl fmt::Display for ToSpot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ToSpot { node } = self;
        write!(f, "might move to the spot node {node}; the policy's consolidation.allowSpot would allow that")
    }
}
