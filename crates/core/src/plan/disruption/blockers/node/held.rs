//! The whole cluster is unhealthy, paused or not fully seen.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};
use crate::report::Hold;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Held {
    pub hold: Hold,
}

impl NodeRule for Held {
    const STOCK_REASON: Option<&str> = None;
    const IS_ROUTINE: bool = true;

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        let unsynced = node.snapshot.unsynced().next().map(|kind| Hold::Unsynced { kind });
        unsynced.or_else(|| node.cluster.hold.clone()).map(|hold| Held { hold })
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Held { hold } = self;
        write!(f, "{hold}")
    }
}
