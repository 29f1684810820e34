//! The node's free room is the spare room that the policy asks for.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule, When};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Headroom;

impl NodeRule for Headroom {
    const WHEN: When = When::InTrial;
    const IS_ROUTINE: bool = true;

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        node.planner.removals.trial.headroom.contains(&node.id).then_some(Headroom)
    }
}

impl fmt::Display for Headroom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it holds the headroom that the policy asks for")
    }
}
