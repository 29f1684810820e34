//! The node is in a MachinePool that keeps no Machine for it, so it cannot be singled out.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NoMachine;

impl NodeRule for NoMachine {
    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        node.view.machine.is_none().then_some(NoMachine)
    }
}

impl fmt::Display for NoMachine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its pool has no Machine by which to single it out")
    }
}
