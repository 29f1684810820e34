//! The node has the `scale-down-disabled` annotation.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Annotated;

impl NodeRule for Annotated {
    const STOCK_REASON: Option<&str> = Some("1");

    fn summary(&self) -> String {
        "annotated scale-down-disabled".into()
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        node.node.scale_down_disabled.then_some(Annotated)
    }
}

impl fmt::Display for Annotated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it is annotated cluster-autoscaler.kubernetes.io/scale-down-disabled")
    }
}
