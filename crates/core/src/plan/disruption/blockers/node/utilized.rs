//! The node is over the utilization threshold, and no other method selects it.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Utilized {
    pub resource: &'static str,
    pub share: f64,
    pub threshold: f64,
}

impl NodeRule for Utilized {
    const STOCK_REASON: Option<&str> = Some("11");
    const IS_ROUTINE: bool = true;

    fn check(_: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        // It keeps a node from some methods only, so the planner reports it where none selects the node.
        None
    }
}

impl fmt::Display for Utilized {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (share, threshold) = (self.share * 100.0, self.threshold * 100.0);
        write!(f, "{share:.0}% of its {} is requested, over the threshold of {threshold:.0}%", self.resource)
    }
}
