//! The node is young, and still waits for readiness, its labels or its devices.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule, When};
use crate::report::NodeState;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Starting;

impl NodeRule for Starting {
    const WHEN: When = When::BeforeStart;
    const IS_ROUTINE: bool = true;

    fn summary(&self) -> String {
        "still starting".into()
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        (node.view.state == NodeState::Starting).then_some(Starting)
    }
}

impl fmt::Display for Starting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it is still starting")
    }
}
