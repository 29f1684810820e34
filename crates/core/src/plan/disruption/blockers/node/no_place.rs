//! A pod on the node fits on no other.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};
use crate::fit::Misfit;
use crate::model::{ObjectKey, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NoPlace {
    pub pod: ObjectKey,
    /// Filled in by a detailed plan.
    pub nearest: Option<Nearest>,
}

/// The node that comes closest to taking a pod.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Nearest {
    pub node: Str,
    pub misfit: Misfit,
}

impl NodeRule for NoPlace {
    const STOCK_REASON: Option<&str> = Some("14");
    const IS_ROUTINE: bool = true;

    fn summary(&self) -> String {
        "a pod fits on no other node".into()
    }

    fn check(_: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        // The trial finds it, as it places the pods.
        None
    }
}

impl fmt::Display for NoPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pod {} fits on no other node", self.pod)?;
        match &self.nearest {
            Some(Nearest { node, misfit }) => write!(f, "; the nearest is {node}: {misfit}"),
            None => Ok(()),
        }
    }
}
