//! Why each node stays, or how far its removal has come.

use serde::Serialize;

use super::{Blocker, RemovalStep, Wait};
use crate::Time;
use crate::model::{ObjectId, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeReport {
    pub name: Str,
    pub group: Option<ObjectId>,
    pub state: NodeState,
    /// It or its machine has a deletion timestamp. The state `Deleting` also covers one that is only expected to go.
    #[serde(skip)]
    pub is_terminating: bool,
    pub utilization: Utilization,
    /// Per hour.
    pub price: f64,
    #[serde(rename = "priceIsEstimate")]
    pub is_estimate: bool,
    /// Set on a node that should empty by itself. The one with the lowest is first.
    #[serde(rename = "deletionCost", skip_serializing_if = "Option::is_none")]
    pub deletion_cost: Option<i32>,
    pub verdict: NodeVerdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeState {
    Ready,
    /// Young, and still waiting for readiness, its labels, its GPU or the end of a startup taint.
    Starting,
    Unready,
    Suspended,
    Deleting,
}

/// Requests as a share of allocatable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Utilization {
    pub cpu: f64,
    pub memory: f64,
    /// Set on a GPU node, where it alone counts.
    pub gpu: Option<f64>,
    /// Set on a node with DRA devices, where it counts unless there is a GPU.
    pub devices: Option<f64>,
}

impl Utilization {
    /// The resource that is held against the threshold, and its share.
    pub fn decisive(&self) -> (&'static str, f64) {
        match (self.gpu, self.devices) {
            (Some(gpu), _) => ("gpu", gpu),
            (None, Some(devices)) => ("devices", devices),
            _ if self.cpu > self.memory => ("cpu", self.cpu),
            _ => ("memory", self.memory),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum NodeVerdict {
    /// Never empty. A plan names the first blocker, and a [detailed](crate::plan_in_detail) one all of them.
    Stays {
        blockers: Vec<Blocker>,
    },
    Unneeded {
        since: Time,
        wait: Wait,
    },
    Removing {
        step: RemovalStep,
    },
}
