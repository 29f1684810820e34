//! The node's group is at its minimum, once the nodes that go before this one are counted.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule, When};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AtMinimum {
    pub min: u32,
}

impl NodeRule for AtMinimum {
    const WHEN: When = When::InTrial;
    const STOCK_REASON: Option<&str> = Some("6");
    const IS_ROUTINE: bool = true;

    fn summary(&self) -> String {
        "the group is at its minimum".into()
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        let replicas = node.planner.removals.trial.sizes.groups[node.view.node_group?];
        (replicas <= node.group.min).then_some(AtMinimum { min: node.group.min })
    }
}

impl fmt::Display for AtMinimum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let AtMinimum { min } = self;
        write!(f, "its group would go under its minimum of {min}")
    }
}
