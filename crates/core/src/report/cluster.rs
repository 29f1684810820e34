//! The cluster as a whole: its health, its limits and its delays.

use std::fmt;

use serde::Serialize;

use crate::Time;
use crate::model::{GIB, Kind, ObjectId, Str};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ClusterReport {
    /// Why nothing is scaled in this pass, or with zones down, why nothing is removed.
    pub hold: Option<Hold>,
    pub counts: NodeCounts,
    /// Nodes, cores, memory, then each GPU limit. The use includes machines on their way, but not this pass's orders.
    pub limits: Vec<LimitUse>,
    /// Set while the cluster-wide delays hold every removal back.
    pub cooldown: Option<Cooldown>,
    /// The price of all nodes, per hour.
    pub cost: f64,
    /// The part of that which is estimated.
    #[serde(rename = "estimatedCost")]
    pub estimated_cost: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Hold {
    Unsynced {
        kind: Kind,
    },
    Unhealthy {
        unready: u32,
        total: u32,
    },
    /// The cluster is unhealthy only by these zones, so the others still grow.
    ZonesDown {
        zones: Vec<Str>,
        unready: u32,
        total: u32,
    },
    NoNodes,
    NoReadyNodes,
    Paused,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeCounts {
    pub ready: u32,
    pub starting: u32,
    pub unready: u32,
    /// Of the unready, those that only lack a GPU.
    pub resource_unready: u32,
    pub suspended: u32,
    pub deleting: u32,
    /// Machines without a node, within the provision time.
    pub unregistered: u32,
    pub long_unregistered: u32,
}

impl NodeCounts {
    pub fn registered(&self) -> u32 {
        self.ready + self.starting + self.unready + self.suspended + self.deleting
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Limit {
    Nodes,
    Cores,
    /// In bytes.
    Memory,
    Gpu {
        accelerator: Str,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LimitUse {
    pub limit: Limit,
    pub used: i64,
    pub min: i64,
    pub max: Option<i64>,
}

/// One more node, or one fewer, would take a sum past its bound.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Breach {
    pub limit: Limit,
    pub used: i64,
    /// Negative for a removal.
    pub change: i64,
    pub bound: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Cooldown {
    pub after: CooldownCause,
    pub until: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum CooldownCause {
    Add,
    Delete,
    Failure,
}

/// A move of consolidation, on top of the removal of unneeded nodes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Savings {
    pub retire: Vec<Str>,
    /// The group of each new node.
    pub buy: Vec<ObjectId>,
    pub per_hour: f64,
    pub evictions: u32,
}

impl Hold {
    pub fn stops_growth(&self) -> bool {
        !matches!(self, Hold::ZonesDown { .. })
    }
}

impl Limit {
    /// Words an amount of what the limit counts.
    pub fn amount(&self, amount: i64) -> String {
        match self {
            Limit::Memory if amount % GIB == 0 => format!("{} GiB", amount / GIB),
            Limit::Memory => format!("{:.1} GiB", amount as f64 / GIB as f64),
            _ => amount.to_string(),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Limit::Nodes => write!(f, "nodes"),
            Limit::Cores => write!(f, "cores"),
            Limit::Memory => write!(f, "memory"),
            Limit::Gpu { accelerator } => write!(f, "{accelerator} GPUs"),
        }
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Breach { limit, used, change, bound } = self;
        let (used, step, bound) = (limit.amount(*used), limit.amount(change.abs()), limit.amount(*bound));
        if *change < 0 {
            write!(f, "the cluster's minimum of {limit} is {bound}, and it would have {used} - {step}")
        } else {
            write!(f, "the cluster's limit on {limit} is {bound}, and it would have {used} + {step}")
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Hold::Unsynced { kind } => write!(f, "the list of {} objects is incomplete", kind.name()),
            Hold::Unhealthy { unready, total } => {
                write!(f, "the cluster is unhealthy: {unready} of {total} nodes are not ready")
            }
            Hold::ZonesDown { zones, unready, total } => {
                write!(f, "{} is down, and {unready} of {total} nodes are not ready", zones.join(" with "))
            }
            Hold::Paused => write!(f, "the policy pauses all scaling"),
            Hold::NoNodes => write!(f, "the cluster has no nodes"),
            Hold::NoReadyNodes => write!(f, "the cluster has no ready nodes"),
        }
    }
}

impl fmt::Display for CooldownCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            CooldownCause::Add => "the delay after a scale-up",
            CooldownCause::Delete => "the delay after a removal",
            CooldownCause::Failure => "the delay after a failed removal",
        })
    }
}
