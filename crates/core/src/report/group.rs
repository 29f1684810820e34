//! A group's size and health, and what has gone wrong in it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{NodeCounts, Template};
use crate::Time;
use crate::model::{ObjectId, Scaling, Str};
use crate::time::Span;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupReport {
    pub id: ObjectId,
    pub scaling: Scaling,
    /// Includes a resize that the watch has yet to show, but not this pass's.
    pub replicas: u32,
    pub counts: NodeCounts,
    /// Nodes that are expected to become ready.
    pub upcoming: u32,
    pub unneeded: u32,
    pub healthy: bool,
    pub backoff: Option<BackedOff>,
    pub rollout: bool,
    /// `None` when nothing tells the size of its nodes, or nothing needs it.
    pub template: Option<Arc<Template>>,
    /// Annotations that could not be read and were passed over.
    pub warnings: Vec<Str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub derived: Option<DerivedGroup>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DerivedGroup {
    pub source: Str,
    pub state: DerivedState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum DerivedState {
    /// It is created when a scale-up chooses it.
    Offered,
    Created,
    /// The policy no longer allows it, or its source is gone, so it only shrinks.
    Retired,
}

impl GroupReport {
    /// False for a derived group that is only on offer.
    pub fn exists(&self) -> bool {
        self.derived.as_ref().is_none_or(|derived| derived.state != DerivedState::Offered)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackedOff {
    pub until: Time,
    pub failure: Failure,
}

/// Why a scale-up did not deliver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Failure {
    /// Machines failed, in the provider's words.
    MachineFailed {
        message: Str,
    },
    /// The cloud has no instance to give, in its own words.
    NoInstance {
        message: Str,
    },
    TimedOut {
        after: Duration,
    },
    /// The API server rejected the resize.
    ResizeRejected {
        message: Str,
    },
    /// Somebody keeps setting the replicas back.
    Reverted {
        manager: Option<Str>,
    },
}

impl Failure {
    /// The stock autoscaler's error code, which the status and the metrics repeat.
    pub fn stock_code(&self) -> &'static str {
        match self {
            Failure::MachineFailed { .. } | Failure::NoInstance { .. } => "ProvisioningFailed",
            Failure::TimedOut { .. } => "timeout",
            Failure::ResizeRejected { .. } | Failure::Reverted { .. } => "cloudProviderError",
        }
    }
}

/// A failure that this pass was the first to see. The group is backed off from now on.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FailedScaleUp {
    pub group: ObjectId,
    pub machines: u32,
    pub backoff: BackedOff,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::MachineFailed { message } => write!(f, "a machine failed: {message}"),
            Failure::NoInstance { message } => write!(f, "the cloud gave no instance: {message}"),
            Failure::TimedOut { after } => write!(f, "no ready node came within {}", Span(*after)),
            Failure::ResizeRejected { message } => write!(f, "the resize was rejected: {message}"),
            Failure::Reverted { manager: Some(manager) } => {
                write!(f, "the field manager {manager} keeps setting the replicas back")
            }
            Failure::Reverted { manager: None } => write!(f, "another writer keeps setting the replicas back"),
        }
    }
}
