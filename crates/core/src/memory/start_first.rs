//! What is remembered of starting pods before evicting them. The pods themselves say which are detached.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Postponement;
use crate::model::{ObjectKey, Str};
use crate::start_first::NO_SURGE;
use crate::{Outcome, Time};

/// How long a right that was granted may go unnoticed. Each try taints a node.
const FORBIDDEN_TIME: Duration = Duration::from_mins(15);
/// How long a ReplicaSet's pods stay where they are, after a new one did not become Ready.
const FAILURE_TIME: Duration = Duration::from_hours(1);
/// This keeps the saved state far under the size of a ConfigMap.
const MOST_FAILURES: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StartFirst {
    /// The role lacks a right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forbidden: Option<Postponement>,
    /// By `namespace/name` of the ReplicaSet.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failures: BTreeMap<String, Postponement>,
    /// The ReplicaSets whose annotations promise a surge that their Deployment no longer allows, and since when.
    #[serde(skip)]
    pub without_surge: BTreeMap<ObjectKey, Time>,
    /// By the uid of a detached pod: since when its ReplicaSet has had all pods Ready.
    #[serde(skip)]
    pub replaced_since: BTreeMap<Str, Time>,
}

impl StartFirst {
    pub fn is_empty(&self) -> bool {
        self.forbidden.is_none() && self.failures.is_empty()
    }

    pub fn note_failure(&mut self, replica_set: &ObjectKey, why: Str, now: Time) {
        if self.failures.len() < MOST_FAILURES {
            self.failures.insert(replica_set.to_string(), Postponement { until: now + FAILURE_TIME, why });
        }
    }

    pub(super) fn record_detach(&mut self, replica_set: ObjectKey, outcome: &Outcome, now: Time) {
        match outcome {
            Outcome::Refused(why) if why == NO_SURGE => drop(self.without_surge.insert(replica_set, now)),
            Outcome::Refused(why) => {
                self.forbidden = Some(Postponement { until: now + FORBIDDEN_TIME, why: why.as_str().into() });
            }
            Outcome::Failed(why) => self.note_failure(&replica_set, why.as_str().into(), now),
            Outcome::Done | Outcome::Stale(_) | Outcome::Unknown(_) => {}
        }
    }
}
