//! The node's MachineDeployment still has machines in an older set, so lowering it might delete any of them.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rollout;

impl NodeRule for Rollout {
    fn summary(&self) -> String {
        "the group is in a rollout".into()
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        node.group.rollout.then_some(Rollout)
    }
}

impl fmt::Display for Rollout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its group is in a rollout")
    }
}
