//! What is remembered of the replacement of a group's drifted and expired nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::model::{SpecDifference, Str};
use crate::report::Blocker;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Rotation {
    /// Tells when the template was edited, which ends the order and the stop. Drift is never judged by it.
    pub revision: Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<RotationOrder>,
    /// It stays after its time, until a node has been replaced, so that the next one lasts longer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// By uid: the nodes whose drain was given up, so that the others get their turn.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub postponed: BTreeMap<Str, Postponement>,
    /// What even a new machine differs in, as when a webhook drops a field. Replacing would not end that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lasting_differences: Vec<SpecDifference>,
    /// By uid: what a node's last trial found, and when the next is due.
    #[serde(skip)]
    pub failed_trials: BTreeMap<Str, (Time, Blocker)>,
}

/// Which of a group's nodes are replacements. It outlasts a removal that is given up, whose replacements still count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RotationOrder {
    /// The uids of the nodes to replace.
    pub nodes: Vec<Str>,
    /// Machines that were created later are replacements. This is the API server's time, and not ours.
    pub newest_machine: Time,
    /// The uids of empty nodes that serve in place of an order.
    pub reused: Vec<Str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stop {
    pub until: Time,
    pub length: Duration,
    pub why: Str,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Postponement {
    pub until: Time,
    pub why: Str,
}

impl Rotation {
    pub fn is_empty(&self) -> bool {
        *self == Rotation::default()
    }
}
