//! A [`Snapshot`] that follows a live cluster, and knows which of its kinds may be out of date.

mod feed;
mod missing;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bellows_client::Collection;
use bellows_client::reflector::{Reflector, State};
use bellows_core::Snapshot;
use bellows_core::model::{Kind, Object, ObjectKey, Str};
use bellows_ingest::objects::Decoder;
use feed::{Feed, Update};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::debounce::Trigger;
use crate::scope::{Scope, Servers, Source};

/// Decoded objects that may queue for the control loop. Beyond that the reflectors wait.
const BACKLOG: usize = 1024;
/// How long a new kind or a new right may go unnoticed.
const RECHECK: Duration = Duration::from_secs(120);

pub(crate) struct Cache {
    pub snapshot: Snapshot,
    /// Our two ConfigMaps, by name.
    pub config_maps: BTreeMap<Str, Value>,
    states: BTreeMap<Source, State>,
    /// The missing sources of which the log has warned.
    warned: BTreeSet<Source>,
    /// Whether any pod has had a device claim.
    has_device_claims: bool,
    servers: Servers,
    decoder: Arc<Decoder>,
    sender: mpsc::Sender<Update>,
    updates: mpsc::Receiver<Update>,
    reflectors: JoinSet<()>,
}

impl Cache {
    pub fn start(servers: Servers, scope: &Scope) -> Self {
        let (sender, updates) = mpsc::channel(BACKLOG);
        let mut cache = Cache {
            snapshot: Snapshot::default(),
            config_maps: BTreeMap::new(),
            states: BTreeMap::new(),
            warned: BTreeSet::new(),
            has_device_claims: false,
            servers,
            decoder: Arc::new(scope.decoder.clone()),
            sender,
            updates,
            reflectors: JoinSet::new(),
        };
        scope.sources().into_iter().for_each(|source| cache.watch(source));
        cache
    }

    pub fn watch(&mut self, source: Source) {
        if !self.states.contains_key(&source) {
            self.states.insert(source.clone(), State::Starting);
            let api = self.servers.of(source.kind).clone();
            let feed = Feed::new(source.clone(), self.decoder.clone(), self.sender.clone());
            self.reflectors.spawn(Reflector::new(api, source.collection, feed).run(RECHECK));
        }
    }

    /// Returns whether the watch has given its first answer, good or bad.
    pub fn watch_upgrades(&mut self) -> bool {
        let source = Source::cluster_versions();
        self.watch(source.clone());
        self.states[&source] != State::Starting
    }

    /// Waits for one update and applies it. Safe to cancel.
    pub async fn advance(&mut self) -> anyhow::Result<Option<Trigger>> {
        tokio::select! {
            biased;
            Some(Err(error)) = self.reflectors.join_next() => anyhow::bail!("a watch has ended: {error}"),
            Some(update) = self.updates.recv() => Ok(self.apply(update)),
        }
    }

    /// Applies what has arrived, and brings the snapshot's list of unsynced kinds up to date.
    pub fn catch_up(&mut self) {
        for _ in 0..self.updates.len() {
            self.updates.try_recv().map(|update| self.apply(update)).ok();
        }
        let mut synced = BTreeMap::new();
        for (source, state) in &self.states {
            *synced.entry(source.kind).or_insert(true) &= match state {
                State::Current => true,
                State::Starting | State::Behind => false,
                State::Absent | State::Forbidden => self.can_do_without(source.kind),
            };
        }
        for (kind, synced) in synced {
            self.snapshot.set_synced(kind, synced);
        }
        self.warn_of_missing();
    }

    /// Whether some source has yet to give its first answer, good or bad. The policy may pause scaling, so for a
    /// ConfigMap a transient error does not count as an answer.
    pub fn is_starting(&self) -> bool {
        self.states.iter().any(|(source, state)| {
            *state == State::Starting || (*state, source.kind) == (State::Behind, Kind::ConfigMap)
        })
    }

    /// Whether we are not allowed to see the ConfigMap of this name.
    pub fn is_forbidden_config_map(&self, name: &str) -> bool {
        self.states.iter().any(|(source, state)| *state == State::Forbidden && source.collection.name() == Some(name))
    }

    pub fn forbidden(&self) -> impl Iterator<Item = &Collection> {
        let is_needed = |kind: Kind| kind == Kind::ConfigMap || kind.counts_capacity() || !self.can_do_without(kind);
        let sources =
            self.states.iter().filter(move |(source, state)| **state == State::Forbidden && is_needed(source.kind));
        sources.map(|(source, _)| &source.collection)
    }

    pub fn behind(&self) -> impl Iterator<Item = &Collection> {
        self.states.iter().filter(|(_, state)| **state == State::Behind).map(|(source, _)| &source.collection)
    }

    /// Whether taking a kind for empty is safe.
    fn can_do_without(&self, kind: Kind) -> bool {
        let has_groups_of = |api: fn(Kind) -> bool| self.snapshot.groups().any(|group| api(group.id.kind));
        match kind {
            Kind::Machine | Kind::MachineSet => !has_groups_of(|kind| kind == Kind::MachineSet),
            Kind::CapiMachine | Kind::CapiMachineSet => !has_groups_of(Kind::is_cluster_api),
            Kind::CapiMachineDeployment | Kind::CapiMachinePool => self.snapshot.groups().all(|g| g.id.kind != kind),
            Kind::InfrastructureTemplate | Kind::ConfigMap | Kind::PodTemplate | Kind::ProvisioningRequest => true,
            // They affect only unbound claims, and one new node is still tried for a pod that they keep pending.
            Kind::CsiDriver | Kind::CsiStorageCapacity => true,
            // The nodes show the part of an upgrade that drains them.
            Kind::ClusterVersion => true,
            // A pod whose claim is unknown fits nowhere, so its node is not removed.
            Kind::ResourceClaim | Kind::ResourceSlice | Kind::DeviceClass => true,
            _ => false,
        }
    }

    fn apply(&mut self, update: Update) -> Option<Trigger> {
        match update {
            Update::Put(id, object) => {
                self.has_device_claims |= matches!(&object, Object::Pod(pod) if !pod.device_claims.is_empty());
                let trigger = Trigger::of(&object, &self.snapshot);
                self.snapshot.put(id, object).then_some(trigger)
            }
            Update::Remove(id) => self.snapshot.remove(&id).then_some(Trigger::Change),
            Update::Watch(source) => {
                self.watch(source);
                None
            }
            Update::ConfigMap(ObjectKey { name, .. }, contents) => {
                match contents {
                    Some(contents) => self.config_maps.insert(name, contents),
                    None => self.config_maps.remove(&name),
                };
                Some(Trigger::Change)
            }
            Update::State(source, state) => {
                self.states.insert(source, state);
                Some(Trigger::Urgent)
            }
        }
    }
}
