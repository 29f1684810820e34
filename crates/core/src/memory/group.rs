//! What is remembered of one group.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ANSWER_TIME, Learned, Rotation};
use crate::model::*;
use crate::report::{BackedOff, Failure};
use crate::{Config, Outcome, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct GroupMemory {
    pub delays: Delays,
    pub backoff: Option<Backoff>,
    pub learned: Option<Learned>,
    /// Machines, by uid, whose failure has been counted.
    pub failed: BTreeSet<Str>,
    /// Since when a derived group has had neither replicas nor Machines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty_since: Option<Time>,
    #[serde(skip_serializing_if = "Rotation::is_empty")]
    pub rotation: Rotation,
    #[serde(skip)]
    pub order: Option<Order>,
    /// The size that we last raised it to, and when.
    #[serde(skip)]
    pub grown: Option<(u32, Time)>,
    #[serde(skip)]
    pub reverts: u32,
    /// While machines are missing: the replicas, how many of them wait for a deletion, and since when.
    #[serde(skip)]
    pub short: Option<((u32, u32), Time)>,
    /// While some replicas wait for a deletion: how many do not, and since when.
    #[serde(skip)]
    pub held: Option<(u32, Time)>,
    /// Since when it has had a machine that its controller is about to delete.
    #[serde(skip)]
    pub withdrawing: Option<((), Time)>,
    /// Since when each machine, by uid, has been without the node or instance that it once had.
    #[serde(skip)]
    pub lost: BTreeMap<Str, Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Delays {
    pub added: Option<Time>,
    pub deleted: Option<Time>,
    pub failed: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Backoff {
    pub state: BackedOff,
    pub length: Duration,
    pub since: Time,
}

/// A resize that the watch has not shown yet. It counts as made while the group stays at `generation`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Order {
    pub generation: i64,
    pub to: u32,
    /// The uids of the machines that it deletes.
    pub machines: Vec<Str>,
    /// `None` once the write is known to be made.
    pub expires: Option<Time>,
}

impl GroupMemory {
    pub(super) fn settle_order(&mut self, outcome: &Outcome, now: Time) {
        match (outcome, &mut self.order) {
            (Outcome::Done, Some(order)) => order.expires = None,
            (Outcome::Unknown(_), Some(order)) => order.expires = Some(now + ANSWER_TIME / 2),
            _ => self.order = None,
        }
    }

    /// A failure during a backoff restarts it; one after it doubles it.
    pub fn back_off(&mut self, failure: Failure, config: &Config, now: Time) -> BackedOff {
        let length = match &self.backoff {
            Some(last) if now < last.state.until => last.length,
            Some(last) if now < last.since + config.backoff.reset => {
                last.length.saturating_mul(2).min(config.backoff.max)
            }
            _ => config.backoff.initial,
        };
        let state = BackedOff { until: now + length, failure };
        self.backoff = Some(Backoff { state: state.clone(), length, since: now });
        state
    }
}
