//! The node's Machine is paused, or the other machine API has authority over it.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MachinePaused;

impl NodeRule for MachinePaused {
    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        node.view.machine.is_some_and(|machine| machine.paused).then_some(MachinePaused)
    }
}

impl fmt::Display for MachinePaused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its Machine is paused, or belongs to the other machine API")
    }
}
