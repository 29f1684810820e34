//! The pod's PodDisruptionBudget has no disruption left, after the nodes that go before this one. A drain that has
//! begun uses the budget up itself, and waits for it. A pod that is replaced first brings its own disruption.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::{ObjectKey, Pod};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DisruptionBudget {
    pub budget: ObjectKey,
}

impl PodRule for DisruptionBudget {
    fn summary(&self) -> String {
        "a disruption budget allows no eviction".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, owner: Owner<'a>) -> Option<Self> {
        let (key, budget) = owner.budgets[0].filter(|_| owner.budgets[1].is_none() && !node.scope.is_draining)?;
        let spent = node.planner.removals.trial.spent.get(key).copied().unwrap_or(0);
        (budget.allowed <= spent && (budget.is_short || !node.planner.starts_first(pod)))
            .then(|| DisruptionBudget { budget: key.clone() })
    }
}

impl fmt::Display for DisruptionBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DisruptionBudget { budget } = self;
        write!(f, "is under the disruption budget {budget}, which allows no more")
    }
}
