//! The node is in no autoscaled group. No other rule is asked about such a node.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NotAutoscaled;

impl NodeRule for NotAutoscaled {
    const STOCK_REASON: Option<&str> = None;
    const IS_ROUTINE: bool = true;

    fn summary(&self) -> String {
        "in no autoscaled group".into()
    }

    fn check(_: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        // A candidate always has an autoscaled group, so the planner reports this one itself.
        None
    }
}

impl fmt::Display for NotAutoscaled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it is in no autoscaled group")
    }
}
