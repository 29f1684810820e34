//! The node is in no autoscaled group. No other rule is asked about such a node.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NotAutoscaled {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub group_paused: bool,
}

impl NodeRule for NotAutoscaled {
    const STOCK_REASON: Option<&str> = None;
    const IS_ROUTINE: bool = true;

    fn summary(&self) -> String {
        if self.group_paused { "in a paused group" } else { "in no autoscaled group" }.into()
    }

    fn check(_: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        // A candidate always has an autoscaled group, so the planner reports this one itself.
        None
    }
}

impl fmt::Display for NotAutoscaled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.group_paused {
            write!(f, "its group is paused, or left to the other machine API")
        } else {
            write!(f, "it is in no autoscaled group")
        }
    }
}
