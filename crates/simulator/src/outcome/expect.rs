//! Checks results against what the scenario expects.

use std::fmt;

use serde::Serialize;

use super::StepResult;
use crate::scenario::{Expect, Within, closest};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mismatch {
    pub what: String,
    pub expected: String,
    pub found: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: expected {}, found {}", self.what, self.expected, self.found)
    }
}

impl Expect {
    pub(crate) fn mismatches(&self, result: &StepResult, longest_wait: f64) -> Vec<Mismatch> {
        let Expect { nodes, pending, groups, added, removed, evictions, cost, max_wait } = self;
        let mismatch = |what: &str, expected: &dyn fmt::Display, found: String| Mismatch {
            what: what.into(),
            expected: expected.to_string(),
            found,
        };
        let check = |what: &str, wanted: &Within, found: f64| {
            (!wanted.holds(found)).then(|| mismatch(what, wanted, ((found * 100.0).round() / 100.0).to_string()))
        };
        let totals = [
            ("nodes", nodes, f64::from(result.nodes())),
            ("pending", pending, f64::from(result.pending)),
            ("added", added, result.added as f64),
            ("removed", removed, result.removed as f64),
            ("evictions", evictions, result.evictions as f64),
            ("cost", cost, result.cost),
        ];
        let totals = totals.into_iter().filter_map(|(what, wanted, found)| check(what, wanted.as_ref()?, found));
        let sizes = groups.iter().filter_map(|(group, wanted)| match result.groups.get(group) {
            Some(size) => check(group, wanted, f64::from(*size)),
            None => Some(mismatch(
                group,
                wanted,
                format!("no such autoscaled group{}", closest(group, result.groups.keys())),
            )),
        });
        let too_slow = max_wait.map(|limit| limit.0.as_secs_f64()).filter(|limit| longest_wait > *limit);
        let span = super::text::span;
        let wait = too_slow.map(|limit| mismatch("maxWait", &format!("at most {}", span(limit)), span(longest_wait)));
        totals.chain(sizes).chain(wait).collect()
    }
}
