//! A node group's node template, and where each of its facts comes from.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::model::{Device, Node, ObjectId, Pod, Resources, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    pub group: ObjectId,
    /// Its capacity is what the cluster limits count, so it errs high; its allocatable errs low.
    pub node: Node,
    /// Allocatable and DRA devices, less the requests of `daemons`.
    pub free: Resources,
    /// The DaemonSet and static pods that it will run.
    #[serde(serialize_with = "super::pod::pod_keys")]
    pub daemons: Vec<Arc<Pod>>,
    /// The DaemonSet pods under the priority cutoff, which `free` leaves out.
    #[serde(skip)]
    pub expendable_daemons: Vec<Arc<Pod>>,
    /// Its DRA devices.
    #[serde(skip)]
    pub devices: Vec<Arc<Device>>,
    /// The storage classes that make volumes on its own disks, each with the largest: `i64::MAX` until that is seen.
    #[serde(skip)]
    pub local_storage: Vec<(Str, i64)>,
    pub attach_limits: Vec<(Str, i64)>,
    /// Per hour.
    pub price: f64,
    #[serde(rename = "priceIsEstimate")]
    pub is_estimate: bool,
    pub origins: Origins,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Origins {
    pub capacity: Origin,
    pub allocatable: Origin,
    /// `None` when nothing tells the size of the disk.
    pub storage: Option<Origin>,
    pub labels: BTreeMap<Str, Origin>,
    /// By key.
    pub taints: BTreeMap<Str, Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Origin {
    /// On a real node, which may be gone by now.
    Seen {
        node: Str,
    },
    Declared,
    Assumed,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Origin::Seen { node } => write!(f, "seen on {node}"),
            Origin::Declared => write!(f, "declared"),
            Origin::Assumed => write!(f, "assumed"),
        }
    }
}
