//! The node's last removal was rolled back less than `--unremovable-node-recheck-timeout` ago.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule, When};
use crate::Time;
use crate::report::RollbackReason;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RecentlyRolledBack {
    pub until: Time,
    pub why: Box<RollbackReason>,
}

impl NodeRule for RecentlyRolledBack {
    const WHEN: When = When::BeforeStart;
    const STOCK_REASON: Option<&str> = Some("13");
    const IS_ROUTINE: bool = true;

    fn summary(&self) -> String {
        "the last removal was given up".into()
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        let (until, why) = node.planner.removals.recently_rolled_back.get(&node.id)?;
        Some(RecentlyRolledBack { until: *until, why: Box::new(why.clone()) })
    }
}

impl fmt::Display for RecentlyRolledBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let RecentlyRolledBack { why, .. } = self;
        write!(f, "its last removal was given up: {why}")
    }
}
