//! Nodes, taints and tolerations.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Labels, ObjectKey, Resources, Str, keys};
use crate::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub name: Str,
    pub uid: Str,
    pub created: Time,
    pub labels: Labels,
    /// The keys of the labels that `kubectl` or the console set, by the node's managed fields.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub manual_labels: Box<[Str]>,
    /// Those whose key starts with `bellows.dev/`, but for the [`RemovalNote`].
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub cordoned: bool,
    /// `Ready` is true, and neither `DiskPressure` nor `NetworkUnavailable` is.
    pub conditions_ready: bool,
    /// When `Ready` last changed.
    pub readiness_since: Time,
    pub suspended: bool,
    pub deleting: bool,
    pub provider_id: Option<Str>,
    /// The Machine named by the node's annotations.
    pub machine: Option<ObjectKey>,
    pub scale_down_disabled: bool,
    /// Carries a `delay-deletion` annotation.
    pub delays_deletion: bool,
    /// Present while bellows is removing the node.
    pub removal_note: Option<RemovalNote>,
    /// The machine-config-operator is updating it, as it does to each node in an upgrade.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_updating: bool,
}

/// What bellows did to a node, written beside the taint so that exactly that can be undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RemovalNote {
    Tainted,
    Cordoned,
}

impl Node {
    pub fn taint(&self, key: &str) -> Option<&Taint> {
        self.taints.iter().find(|taint| &*taint.key == key)
    }

    pub fn is_ready(&self) -> bool {
        self.conditions_ready && !self.taints.iter().any(|taint| keys::UNREADY_TAINTS.contains(&&*taint.key))
    }

    pub fn is_control_plane(&self) -> bool {
        keys::CONTROL_PLANE_ROLES.iter().any(|role| self.labels.has(role))
    }

    pub fn is_spot(&self) -> bool {
        self.labels.has(keys::SPOT) || self.labels.has(keys::CLUSTER_API_SPOT)
    }

    pub(crate) fn is_virtual(&self) -> bool {
        self.labels.get("type").is_some_and(|kind| &**kind == "virtual-kubelet")
    }

    /// The value under the stable name of a label, else under its beta name.
    pub fn label(&self, names: [&str; 2]) -> Option<&Str> {
        names.iter().find_map(|name| self.labels.get(name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Taint {
    pub key: Str,
    #[serde(default)]
    pub value: Str,
    pub effect: Effect,
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}

/// Each absent field matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Toleration {
    pub key: Option<Str>,
    pub value: Option<Str>,
    pub effect: Option<Effect>,
}

impl Toleration {
    pub fn tolerates(&self, key: &str, value: &str, effect: Effect) -> bool {
        self.key.as_deref().is_none_or(|wanted| wanted == key)
            && self.value.as_deref().is_none_or(|wanted| wanted == value)
            && self.effect.is_none_or(|wanted| wanted == effect)
    }
}
