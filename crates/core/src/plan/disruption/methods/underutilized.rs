//! A node under the utilization threshold, whose pods are evicted.

use super::{Method, NodeFacts};
use crate::action::RemovalReason;

pub(super) struct Underutilized;

impl Method for Underutilized {
    fn reason(&self) -> RemovalReason {
        RemovalReason::Underutilized
    }

    fn is_stock(&self) -> bool {
        true
    }

    fn selects(&self, node: &NodeFacts<'_>) -> bool {
        node.is_under_threshold
    }
}
