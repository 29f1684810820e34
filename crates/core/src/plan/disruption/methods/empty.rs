//! A node under the utilization threshold that runs only DaemonSet, static and expendable pods.

use super::{Method, NodeFacts};
use crate::action::RemovalReason;

pub(super) struct Empty;

impl Method for Empty {
    fn reason(&self) -> RemovalReason {
        RemovalReason::Empty
    }

    fn is_stock(&self) -> bool {
        true
    }

    fn selects(&self, node: &NodeFacts<'_>) -> bool {
        node.is_under_threshold && node.is_empty()
    }
}
