//! Pods that the scheduler refuses although the planner sees room for them.

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::model::{ObjectKey, Str};

/// Stands for pods that schedule alike, under the uid of the oldest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Dispute {
    pub pod: ObjectKey,
    /// Since when there has been room and none of the pods has been bound.
    pub since: Time,
    /// The creation time of the newest of them then. It is the API server's, from which our clock may differ.
    pub newest: Time,
    /// How many of them were pending then.
    pub waiting: usize,
    /// When the planner first took the scheduler's refusal over its own finding.
    pub believed: Option<Time>,
    /// The new node on which the scheduler refused them too.
    pub tried: Option<Str>,
}
