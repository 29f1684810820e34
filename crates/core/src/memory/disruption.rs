//! A removal, as one value that is saved. `plan::disruption` moves it from phase to phase.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Time;
use crate::action::RemovalReason;
use crate::fit::NodeId;
use crate::model::{Node, ObjectId, Str};
use crate::report::RollbackReason;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Disruption {
    pub reason: RemovalReason,
    pub nodes: Vec<Target>,
    /// The group of each new node that has to be ready first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replacements: Vec<ObjectId>,
    pub phase: Phase,
    /// When it was proposed.
    pub since: Time,
    /// When the phase is given up. A proposal has none, since each pass makes it anew or drops it.
    pub deadline: Option<Time>,
    /// An earlier process began it, so what is known of it may be stale.
    #[serde(skip)]
    pub is_resumed: bool,
    /// The resize that orders its replacements was not written.
    #[serde(skip)]
    pub is_order_lost: bool,
    /// Its group's rotation has taken note that it was given up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_noted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Phase {
    Proposed,
    AwaitingReplacements,
    Tainted,
    Draining,
    /// The node is drained. Once its group is lowered there is no way back, and the disruption ends with the node.
    Deleting,
    RollingBack(Rollback),
    /// It was given up. Until the deadline its nodes are left alone, and its replacements are not ordered again.
    Done(#[serde(with = "as_text")] RollbackReason),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rollback {
    #[serde(with = "as_text")]
    pub why: RollbackReason,
    #[serde(skip)]
    pub retry: Option<Retry>,
    /// The taint has been lifted, and only the watch has yet to show it.
    #[serde(skip)]
    pub is_written: bool,
}

/// Another try at lifting a taint, after one that did not succeed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Retry {
    Due,
    /// It is under way after the pending pods' wait for the node was over, so they wait for this try alone.
    Late,
}

/// One node of a disruption.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Target {
    pub uid: Str,
    /// Its index in the latest pass.
    #[serde(skip)]
    pub id: NodeId,
    /// It had no pod to evict when it was tainted.
    pub was_empty: bool,
    /// When the watch first showed the taint.
    pub tainted_at: Option<Time>,
    pub has_evicted: bool,
    /// The taint may be on the node or on its way there, and the watch has yet to show it.
    #[serde(skip)]
    pub is_taint_unseen: bool,
    /// An eviction has succeeded since the last pass.
    #[serde(skip)]
    pub has_progressed: bool,
    #[serde(skip)]
    pub has_evicted_daemons: bool,
    /// The server's message, if it has rejected the taint or the resize since the last pass.
    #[serde(skip)]
    pub failed_write: Option<Str>,
}

impl Target {
    pub fn new(node: &Node, id: NodeId) -> Self {
        Target { uid: node.uid.clone(), id, ..Target::default() }
    }
}

impl Phase {
    pub fn rolling_back(why: RollbackReason) -> Self {
        Phase::RollingBack(Rollback { why, retry: None, is_written: false })
    }

    pub fn rollback_reason(&self) -> Option<&RollbackReason> {
        match self {
            Phase::RollingBack(Rollback { why, .. }) | Phase::Done(why) => Some(why),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Phase::Proposed => "proposed",
            Phase::AwaitingReplacements => "awaitingReplacements",
            Phase::Tainted => "tainted",
            Phase::Draining => "draining",
            Phase::Deleting => "deleting",
            Phase::RollingBack(_) => "rollingBack",
            Phase::Done(_) => "done",
        }
    }
}

impl Disruption {
    pub fn propose(reason: RemovalReason, nodes: Vec<Target>, replacements: Vec<ObjectId>, since: Time) -> Self {
        let phase = Phase::Proposed;
        Disruption {
            reason,
            nodes,
            replacements,
            phase,
            since,
            deadline: None,
            is_resumed: false,
            is_order_lost: false,
            is_noted: false,
        }
    }

    /// Goes back to the start after a write that was not made. The timer keeps running.
    pub fn propose_again(&mut self) {
        let (nodes, replacements) = (std::mem::take(&mut self.nodes), std::mem::take(&mut self.replacements));
        *self = Disruption::propose(self.reason, nodes, replacements, self.since);
    }

    pub fn enter(&mut self, phase: Phase, deadline: Option<Time>) {
        self.phase = phase;
        self.deadline = deadline;
    }

    /// A disruption of its own for a node that has left this one.
    pub fn split(&self, node: Target, phase: Phase, deadline: Option<Time>) -> Self {
        let single = Disruption::propose(self.reason, vec![node], Vec::new(), self.since);
        Disruption { phase, deadline, is_resumed: self.is_resumed, is_noted: self.is_noted, ..single }
    }

    pub fn node_ids(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.iter().map(|node| node.id)
    }

    /// Whether its nodes are tainted, or about to be, in order to go.
    pub fn is_removing(&self) -> bool {
        matches!(self.phase, Phase::Tainted | Phase::Draining | Phase::Deleting)
    }

    /// Whether its nodes may carry our deletion taint.
    pub fn has_started(&self) -> bool {
        self.is_removing() || matches!(self.phase, Phase::RollingBack(_))
    }

    /// Whether nothing is left of it to do or to remember.
    pub fn is_spent(&self) -> bool {
        self.nodes.is_empty() && (self.replacements.is_empty() || !matches!(self.phase, Phase::Done(_)))
    }
}

/// Only the wording is saved, so that a new blocker does not change the stored format.
mod as_text {
    use super::*;

    pub fn serialize<S: Serializer>(why: &RollbackReason, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(why)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<RollbackReason, D::Error> {
        Ok(RollbackReason::Saved { message: Str::deserialize(from)? })
    }
}
