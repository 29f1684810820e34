//! `--scale-down-enabled=false`.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ScaleDownOff;

impl NodeRule for ScaleDownOff {
    const STOCK_REASON: Option<&str> = None;
    const IS_ROUTINE: bool = true;

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        (!node.config.scale_down.enabled).then_some(ScaleDownOff)
    }
}

impl fmt::Display for ScaleDownOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "scale-down is off")
    }
}
