//! The node was added to replace nodes that are still to be drained.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule, When};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Replacement;

impl NodeRule for Replacement {
    const WHEN: When = When::BeforeStart;
    const IS_ROUTINE: bool = true;

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        let is_awaited = node.planner.removals.replacement_groups.contains(&node.group.object.id);
        let serves = is_awaited && node.view.load.workloads == 0;
        (serves || node.planner.removals.replacements.contains(&node.id)).then_some(Replacement)
    }
}

impl fmt::Display for Replacement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it is about to take the pods of the nodes that it replaces")
    }
}
