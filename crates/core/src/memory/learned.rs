//! What a group's nodes showed, kept to build its node template once the group is empty.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::model::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Learned {
    /// The newest of the nodes. A label with this value stands for one that differs on every node.
    pub node: Str,
    pub seen: Time,
    /// What the group declared when the node's machine was made.
    #[serde(rename = "blueprint")]
    pub declared: DeclaredNode,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
    /// DRA devices, counted by driver.
    pub devices: Resources,
    /// The same devices in full. Too many are not saved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub device_list: Vec<Arc<Device>>,
    /// The requests of static pods.
    pub mirrors: Resources,
    pub attach_limits: Vec<(Str, i64)>,
    /// The classes that make volumes on a node's own disks, each with the room on a new node once that is seen.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub local_storage: BTreeMap<Str, Option<i64>>,
    /// `None` in the saved state of a release that copied one node as it was.
    pub history: Option<History>,
}

/// What nodes showed while they were new, which older ones cannot tell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct History {
    /// When the newest node that was ever seen ready was created.
    pub newest: Time,
    /// The undeclared taints that nodes come with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// Labels of older nodes that a newer one never got, each with that node's creation time.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub absent_labels: BTreeMap<Str, Time>,
}

impl Learned {
    /// Whether it describes the nodes of a group that declares this.
    pub fn is_for(&self, declared: &DeclaredNode) -> bool {
        match self.history {
            Some(_) => self.declared == *declared,
            // These two facts were not recorded.
            None => self.declared == DeclaredNode { location: None, hardware: None, ..declared.clone() },
        }
    }
}
