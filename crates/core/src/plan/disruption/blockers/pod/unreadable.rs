//! The pod cannot be decoded, or a PodDisruptionBudget of its namespace cannot.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::{Kind, ObjectId, Pod, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unreadable {
    pub why: Str,
}

impl PodRule for Unreadable {
    fn summary(&self) -> String {
        "an object cannot be read".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        let is_budget = |id: &ObjectId| id.kind == Kind::PodDisruptionBudget && id.key.namespace == pod.key.namespace;
        let (id, why) = node.snapshot.unreadable().find(|(id, _)| is_budget(id))?;
        Some(Unreadable { why: format!("{id}: {why}").into() })
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Unreadable { why } = self;
        write!(f, "cannot be read: {why}")
    }
}
