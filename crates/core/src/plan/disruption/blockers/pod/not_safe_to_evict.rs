//! The pod is annotated `safe-to-evict: "false"`.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::{Pod, SafeToEvict};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NotSafeToEvict;

impl PodRule for NotSafeToEvict {
    fn summary(&self) -> String {
        "a pod is annotated as not safe to evict".into()
    }

    fn check<'a>(_: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        (pod.attributes.safe_to_evict == Some(SafeToEvict::No)).then_some(NotSafeToEvict)
    }
}

impl fmt::Display for NotSafeToEvict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "is annotated as not safe to evict")
    }
}
