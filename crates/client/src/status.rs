//! The keys of the status ConfigMap that only bellows writes, and the one that the operator reads.

use std::collections::BTreeMap;

use bellows_core::memory::MEMORY_KEY;
use bellows_core::policy::LAST_GOOD_KEY;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const GROWTH_KEY: &str = "growth.json";
pub const OWN_STATUS_KEYS: [&str; 3] = [MEMORY_KEY, GROWTH_KEY, LAST_GOOD_KEY];

/// What blocks scale-up, for the cluster and for each node group. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    pub version: u32,
    /// Pods without a node.
    pub pending: u32,
    pub cluster: Option<Obstacle>,
    /// By the groups' names in the stock status.
    pub groups: BTreeMap<String, Obstacle>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Obstacle {
    pub reason: String,
    pub message: String,
}

impl Growth {
    pub const VERSION: u32 = 1;

    /// From the ConfigMap's `data`. `None` if the stock autoscaler or a later version wrote it.
    pub fn read(data: &Value) -> Option<Growth> {
        serde_json::from_str(data[GROWTH_KEY].as_str()?).ok().filter(|growth: &Growth| growth.version == Self::VERSION)
    }
}
