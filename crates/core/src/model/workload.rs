//! What stands behind pods: namespaces, controllers, disruption budgets and requests for capacity.

use std::time::Duration;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::{Labels, Selector, Str};
use crate::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Namespace {
    pub labels: Labels,
    /// The project's node selector, which admission adds to each pod and which confines DaemonSets too.
    pub node_selector: Option<Selector>,
}

/// A ReplicaSet, ReplicationController, StatefulSet or Job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    pub replicas: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<Deployment>,
}

/// What a ReplicaSet tells of its Deployment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Deployment {
    pub replicas: u32,
    /// Its strategy is `RollingUpdate`, with a `maxSurge` above zero.
    pub may_surge: bool,
    pub min_ready: Duration,
    /// The annotation [`keys::START_FIRST`](super::keys::START_FIRST).
    pub starts_first: Option<bool>,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub selector: Option<Selector>,
    pub allowed: i32,
    /// It has fewer healthy pods than it asks for, so one more would still allow no disruption.
    #[serde(default, rename = "isShort", skip_serializing_if = "std::ops::Not::not")]
    pub is_short: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequest {
    pub uid: Str,
    pub created: Time,
    /// `None` for a class that is somebody else's to serve.
    pub class: Option<ProvisioningClass>,
    /// PodTemplate names and counts.
    pub pod_sets: Vec<(Str, u32)>,
    pub no_retry: bool,
    pub processor: Str,
    pub accepted: bool,
    pub stage: ProvisioningStage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProvisioningClass {
    CheckCapacity,
    AtomicScaleUp,
}

/// Each time is that of the condition's last transition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProvisioningStage {
    Open,
    Booked(Time),
    /// Failed, or provisioned with its booking expired.
    Closed(Time),
}

/// The priority expander's table: the highest priority with a pattern that matches a group's id is the group's.
#[derive(Clone, Debug, Default)]
pub struct Priorities(Vec<(i64, Regex)>);

impl Priorities {
    pub fn add(&mut self, priority: i64, pattern: &str) -> Result<(), regex_lite::Error> {
        self.0.push((priority, Regex::new(pattern)?));
        Ok(())
    }

    pub fn of(&self, group: &str) -> Option<i64> {
        self.0.iter().filter(|(_, pattern)| pattern.is_match(group)).map(|(priority, _)| *priority).max()
    }

    pub fn entries(&self) -> impl Iterator<Item = (i64, &str)> {
        self.0.iter().map(|(priority, pattern)| (*priority, pattern.as_str()))
    }
}

impl Serialize for Priorities {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.entries())
    }
}

impl<'de> Deserialize<'de> for Priorities {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut priorities = Priorities::default();
        for (priority, pattern) in Vec::<(i64, String)>::deserialize(deserializer)? {
            priorities.add(priority, &pattern).map_err(serde::de::Error::custom)?;
        }
        Ok(priorities)
    }
}

impl PartialEq for Priorities {
    fn eq(&self, other: &Self) -> bool {
        self.entries().eq(other.entries())
    }
}
