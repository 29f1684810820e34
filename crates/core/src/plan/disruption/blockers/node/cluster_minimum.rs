//! Without the node, the cluster would be under its minimum of cores, memory or GPUs.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule, When};
use crate::report::Breach;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClusterMinimum {
    pub breach: Breach,
}

impl NodeRule for ClusterMinimum {
    const WHEN: When = When::InTrial;
    const STOCK_REASON: Option<&str> = Some("9");
    const IS_ROUTINE: bool = true;

    fn summary(&self) -> String {
        format!("the cluster is at its minimum of {}", self.breach.limit)
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        let totals = &node.planner.removals.trial.sizes.cluster;
        totals.breaches(node.cluster.size_of(node.id), -1).map(|breach| ClusterMinimum { breach })
    }
}

impl fmt::Display for ClusterMinimum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ClusterMinimum { breach } = self;
        write!(f, "{breach}")
    }
}
