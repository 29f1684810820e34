//! The eviction API refuses a pod under two PodDisruptionBudgets.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::{ObjectKey, Pod};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TwoBudgets {
    pub first: ObjectKey,
    pub second: ObjectKey,
}

impl PodRule for TwoBudgets {
    fn summary(&self) -> String {
        "a pod is under two disruption budgets".into()
    }

    fn check<'a>(_: &mut Candidate<'_, '_, 'a>, _: &'a Pod, owner: Owner<'a>) -> Option<Self> {
        let ((first, _), (second, _)) = owner.budgets[0].zip(owner.budgets[1])?;
        Some(TwoBudgets { first: first.clone(), second: second.clone() })
    }
}

impl fmt::Display for TwoBudgets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TwoBudgets { first, second } = self;
        write!(f, "is under two disruption budgets, {first} and {second}")
    }
}
