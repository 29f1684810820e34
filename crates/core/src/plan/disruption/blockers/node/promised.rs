//! The node's free room is promised to pending pods, or to those of a node that goes.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule, When};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Promised {
    pub pods: i64,
}

impl NodeRule for Promised {
    const WHEN: When = When::InTrial;
    const IS_ROUTINE: bool = true;

    fn summary(&self) -> String {
        "the room is promised to other pods".into()
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        let pods = node.planner.sim.nodes()[node.id].promised;
        (pods > 0 && !node.planner.removals.trial.headroom.contains(&node.id)).then_some(Promised { pods })
    }
}

impl fmt::Display for Promised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pods {
            1 => write!(f, "its room is promised to a pod"),
            pods => write!(f, "its room is promised to {pods} pods"),
        }
    }
}
