//! The nodes that have drifted or expired, and how far their replacement has come.

use std::fmt;

use serde::Serialize;

use super::{Blocker, Refusal, RemovalStep, Wait};
use crate::Time;
use crate::action::RemovalReason;
use crate::model::{ObjectId, SpecDifference, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OutdatedNode {
    pub name: Str,
    pub group: ObjectId,
    /// `Drifted` or `Expired`.
    pub reason: RemovalReason,
    pub differences: Vec<SpecDifference>,
    pub status: RotationStatus,
}

/// A group in which no node is replaced for now, because the last try went wrong.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StoppedRotation {
    pub group: ObjectId,
    /// An edit of the template ends it sooner.
    pub until: Time,
    pub why: Str,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum RotationStatus {
    /// The policy does not ask for its replacement.
    Off,
    Queued,
    Replacing {
        wait: Wait,
    },
    Removing {
        step: RemovalStep,
    },
    /// Scale-down or consolidation is about to remove it.
    Unneeded,
    Waiting {
        wait: Wait,
    },
    Upgrade {
        upgrade: Upgrade,
    },
    NotReady,
    Blocked {
        blocker: Blocker,
    },
    /// Its group cannot grow. With a blocker, that is only for a limit, and the node cannot go unreplaced either.
    NoReplacement {
        refusal: Refusal,
        blocker: Option<Box<Blocker>>,
    },
    Stopped {
        why: Str,
    },
    Postponed {
        until: Time,
        why: Str,
    },
}

/// How an upgrade of the cluster shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Upgrade {
    ClusterVersion { version: Str },
    MachineConfig { node: Str },
}

impl RotationStatus {
    /// Whether it may well take a person to get it going.
    pub fn is_stuck(&self) -> bool {
        self.state() == "stuck"
    }

    /// One of a few words, for a metric label.
    pub fn state(&self) -> &'static str {
        use RotationStatus::*;
        match self {
            Off => "off",
            Replacing { .. } | Removing { .. } => "replacing",
            Queued | Unneeded | Waiting { .. } | Upgrade { .. } => "waiting",
            NoReplacement { refusal: Refusal::NextPass, .. } => "waiting",
            Blocked { blocker: Blocker::Held(_) | Blocker::Promised(_) | Blocker::Starting(_) } => "waiting",
            NotReady | Blocked { .. } | NoReplacement { .. } | Stopped { .. } | Postponed { .. } => "stuck",
        }
    }
}

impl OutdatedNode {
    /// Why it is outdated.
    pub fn cause(&self) -> String {
        match &self.differences[..] {
            [only] if self.reason == RemovalReason::Drifted => only.to_string(),
            [first, rest @ ..] if self.reason == RemovalReason::Drifted => {
                let others: Vec<_> = rest.iter().take(3).map(|difference| &*difference.field).collect();
                let more = if rest.len() > others.len() { " and more" } else { "" };
                format!("{first}; it also differs in {}{more}", others.join(", "))
            }
            _ => "its machine has reached the age that the policy allows".into(),
        }
    }
}

impl fmt::Display for RotationStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            RotationStatus::Off => write!(f, "the policy's drift is off for its group"),
            RotationStatus::Queued => write!(f, "other nodes of its group go first"),
            RotationStatus::Replacing { wait } | RotationStatus::Waiting { wait } => write!(f, "{wait}"),
            RotationStatus::Removing { step } => write!(f, "{step}"),
            RotationStatus::Unneeded => write!(f, "it is unneeded, and goes without a replacement"),
            RotationStatus::Upgrade { upgrade } => write!(f, "{upgrade}"),
            RotationStatus::NotReady => write!(f, "it is not ready, and is left to scale-down"),
            RotationStatus::Blocked { blocker } => write!(f, "{blocker}"),
            RotationStatus::NoReplacement { refusal, blocker: None } => {
                write!(f, "no replacement can be ordered: {refusal}")
            }
            RotationStatus::NoReplacement { refusal, blocker: Some(blocker) } => {
                write!(f, "no replacement can be ordered ({refusal}), and without one {blocker}")
            }
            RotationStatus::Stopped { why } => write!(f, "its group's replacements are stopped: {why}"),
            RotationStatus::Postponed { why, .. } => write!(f, "its last removal was given up: {why}"),
        }
    }
}

impl fmt::Display for StoppedRotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "replacing the nodes of {} is stopped: {}", self.group.key.name, self.why)
    }
}

impl fmt::Display for Upgrade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Upgrade::ClusterVersion { version } => write!(f, "the cluster is being upgraded to {version}"),
            Upgrade::MachineConfig { node } => write!(f, "the cluster's nodes are being updated, lately {node}"),
        }
    }
}
