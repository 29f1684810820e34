//! A node under the utilization threshold that is not ready. It waits longer, since it may recover.

use std::time::Duration;

use super::{Method, NodeFacts};
use crate::Config;
use crate::action::RemovalReason;
use crate::model::Group;
use crate::report::NodeState;

pub(super) struct Unready;

impl Method for Unready {
    fn reason(&self) -> RemovalReason {
        RemovalReason::Unready
    }

    fn is_stock(&self) -> bool {
        true
    }

    fn timer(&self, group: &Group, config: &Config) -> Duration {
        group.options.unready_time.unwrap_or(config.scale_down.unready_time)
    }

    fn selects(&self, node: &NodeFacts<'_>) -> bool {
        node.is_under_threshold && node.view.state == NodeState::Unready
    }
}
