//! Objects from any number of sources, gathered into one dump.

use std::collections::hash_map::Entry;
use std::path::Path;

use bellows_core::Time;
use bellows_core::model::{Kind, ObjectId};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::file::File;
use super::gaps::Coverage;
use super::{Dump, Error, Extra};
use crate::objects::{Decoded, Decoder};

/// Gathers a [`Dump`] from files, or from the objects of a live listing.
#[derive(Default)]
pub struct Collector {
    pub(super) decoder: Decoder,
    pub extra: Extra,
    pub(super) dump: Dump,
    pub(super) coverage: Coverage,
    /// Objects of a type that bellows reads, duplicates included.
    pub(super) objects: u64,
    /// Lists, which may be empty.
    pub(super) lists: u64,
    /// The newest resource version of each object, or 0 where it has none.
    versions: FxHashMap<ObjectId, u64>,
}

impl Collector {
    pub fn new(decoder: Decoder) -> Self {
        Collector { decoder, ..Collector::default() }
    }

    /// Adds an object of a live listing. The type is the list's, since its items do not repeat it.
    pub fn add(&mut self, api_version: &str, kind: &str, json: &str) {
        let mut silent = |_: super::Progress<'_>| {};
        let mut file = File::of_type(self, Path::new(kind), &mut silent, api_version, kind);
        if file.try_expected(json.as_bytes()).is_none() {
            file.add_json(json.as_bytes());
        }
        file.close(Ok(()));
    }

    /// Adds an object, or a list, that names its own type.
    pub fn add_value(&mut self, object: Value) {
        let mut silent = |_: super::Progress<'_>| {};
        let mut file = File::of_type(self, Path::new("-"), &mut silent, "", "");
        file.add_tree(object);
        file.close(Ok(()));
    }

    /// What has been read so far, other than the planner's objects.
    pub fn context(&self) -> &super::Context {
        &self.dump.context
    }

    /// Declares that every object of a kind has been added, be it none.
    pub fn listed(&mut self, kind: Kind) {
        self.coverage.kinds.insert(kind);
        self.coverage.all_pods |= kind == Kind::Pod;
    }

    /// Declares that the cluster was seen at this time. The latest one counts.
    pub fn seen_at(&mut self, time: Time) {
        self.dump.time = self.dump.time.max(Some(time).filter(|time| time.0 > 0));
    }

    pub fn finish(mut self) -> Dump {
        for id in self.versions.keys() {
            *self.dump.counts.entry(id.kind).or_default() += 1;
        }
        self.dump.gaps = self.coverage.gaps(&self.dump.snapshot, self.dump.broken.len());
        for kind in self.dump.gaps.iter().filter_map(|gap| gap.unsynced()) {
            self.dump.snapshot.set_synced(kind, false);
        }
        // Without the list, every node would seem to be out of storage.
        if !self.coverage.kinds.contains(&Kind::CsiStorageCapacity) {
            for driver in self.versions.keys().filter(|id| id.kind == Kind::CsiDriver) {
                self.dump.snapshot.remove(driver);
            }
        }
        Dump { kinds: self.coverage.kinds, ..self.dump }
    }

    /// Of two copies of an object the higher resource version stays, and else the later one.
    pub(super) fn put(&mut self, Decoded { id, resource_version, object }: Decoded) {
        let version = resource_version.parse().unwrap_or(0);
        self.coverage.kinds.insert(id.kind);
        match self.versions.entry(id.clone()) {
            Entry::Occupied(known) if (1..*known.get()).contains(&version) => return,
            entry => drop(entry.insert_entry(version)),
        }
        match object {
            Some(object) => self.dump.snapshot.put(id, object),
            None => self.dump.snapshot.remove(&id),
        };
    }

    pub(super) fn report(&mut self, fault: Error) {
        self.dump.broken.push(fault);
    }
}
