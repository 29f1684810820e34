//! Follows a cluster for a command that only reads.

use anyhow::Result;
use bellows_client::Collection;
use bellows_core::Snapshot;
use bellows_core::model::{Kind, ObjectKey};
use serde_json::Value;

use crate::cache::Cache;
use crate::scope::{Scope, Servers, Source};

pub struct Watcher(Cache);

impl Watcher {
    /// Also watches the autoscaler's status ConfigMap.
    pub fn start(servers: Servers, scope: &Scope, status: &ObjectKey) -> Self {
        let mut cache = Cache::start(servers, scope);
        let collection = scope.collection(Kind::ConfigMap).within(&status.namespace).named(&status.name);
        cache.watch(Source { kind: Kind::ConfigMap, collection });
        Watcher(cache)
    }

    /// Waits for one update, and returns whether it changed anything. Safe to cancel.
    pub async fn advance(&mut self) -> Result<bool> {
        Ok(self.0.advance().await?.is_some())
    }

    /// Whether some kind has yet to give its first answer.
    pub fn is_starting(&self) -> bool {
        self.0.is_starting()
    }

    /// With all that has arrived.
    pub fn snapshot(&mut self) -> &Snapshot {
        self.0.catch_up();
        &self.0.snapshot
    }

    /// The status or the policy.
    pub fn config_map(&self, name: &str) -> Option<&Value> {
        self.0.config_maps.get(name)
    }

    /// What may not be watched, and is needed.
    pub fn forbidden(&self) -> Vec<&Collection> {
        self.0.forbidden().collect()
    }

    /// What was readable and is not now.
    pub fn behind(&self) -> Vec<&Collection> {
        self.0.behind().collect()
    }
}
