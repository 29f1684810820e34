//! The node has the `Suspended` condition.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};
use crate::report::NodeState;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Suspended;

impl NodeRule for Suspended {
    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        (node.view.state == NodeState::Suspended).then_some(Suspended)
    }
}

impl fmt::Display for Suspended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it is suspended")
    }
}
