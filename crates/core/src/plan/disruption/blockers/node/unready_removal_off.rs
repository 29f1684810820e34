//! The node is not ready, and `--scale-down-unready-enabled=false`.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule, When};
use crate::report::NodeState;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UnreadyRemovalOff;

impl NodeRule for UnreadyRemovalOff {
    const WHEN: When = When::BeforeStart;
    const STOCK_REASON: Option<&str> = Some("2");

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        (node.view.state == NodeState::Unready && !node.config.scale_down.unready_enabled).then_some(UnreadyRemovalOff)
    }
}

impl fmt::Display for UnreadyRemovalOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it is not ready, and the removal of such nodes is off")
    }
}
