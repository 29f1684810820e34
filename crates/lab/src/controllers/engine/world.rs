//! The cluster as the controllers see it, and which objects a change concerns.

use std::collections::{BTreeMap, HashSet};

use bellows_platform::manifest::{name, namespace, text};
use bellows_platform::{Behaviour, Error};
use kube::runtime::watcher::Event;
use serde_json::Value;

use super::Kind;
use super::store::{Store, controller_of, path, uid, version};
use super::watch::Object;
use super::write::Reply;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub path: String,
}

impl Key {
    fn of(kind: Kind, object: &Value) -> Self {
        Self { kind, path: path(object) }
    }
}

pub struct Change {
    /// The objects whose controllers should run again.
    pub affected: Vec<Key>,
    pub departed_uid: Option<String>,
}

#[derive(Default)]
struct Cache {
    store: Store,
    is_complete: bool,
    /// The paths seen so far in the list under way.
    listed: HashSet<String>,
    /// The newest version that the watch has delivered. A reply that is no newer says nothing new.
    watched_version: u64,
}

pub struct World {
    caches: BTreeMap<Kind, Cache>,
    deleted_nodes: HashSet<String>,
}

impl World {
    pub(super) fn of(kinds: &[Kind]) -> Self {
        Self { caches: kinds.iter().map(|kind| (*kind, Cache::default())).collect(), deleted_nodes: HashSet::new() }
    }

    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Value> {
        self.by_key(&Key { kind, path: format!("{namespace}/{name}") })
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.caches.get(&kind).into_iter().flat_map(|cache| cache.store.all())
    }

    /// The objects whose controller's uid, provider id or node name is `term`.
    pub fn related<'a>(&'a self, kind: Kind, term: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.caches.get(&kind).map(|cache| cache.store.related(term)).into_iter().flatten()
    }

    pub fn node_of(&self, machine: &Value) -> Option<&Value> {
        self.related(Kind::Node, text(&machine["spec"]["providerID"])).next()
    }

    pub fn machine_of(&self, node: &Value) -> Option<(Kind, &Value)> {
        let id = text(&node["spec"]["providerID"]);
        Kind::MACHINES.into_iter().find_map(|kind| Some((kind, self.related(kind, id).next()?)))
    }

    pub fn group_of(&self, object: &Value) -> Option<(Kind, &Value)> {
        let owner = controller_of(object);
        let named = |kind| Some((kind, self.get(kind, namespace(object), text(&owner["name"]))?));
        Kind::GROUPS.into_iter().filter_map(named).find(|(_, group)| owner["uid"] == uid(group))
    }

    /// A Machine's own annotations, over those that its group has now.
    pub fn behaviour(&self, machine: &Value) -> Result<Behaviour, Error> {
        let inherited = self.group_of(machine).map(|(_, group)| Behaviour::of(group)).transpose()?;
        Ok(Behaviour::of(machine)?.or(inherited.unwrap_or_default()))
    }

    pub fn was_node_deleted(&self, name: &str) -> bool {
        self.deleted_nodes.contains(name)
    }

    pub(super) fn by_key(&self, key: &Key) -> Option<&Value> {
        self.caches.get(&key.kind)?.store.get(&key.path)
    }

    pub(super) fn is_complete(&self) -> bool {
        self.caches.values().all(|cache| cache.is_complete)
    }

    /// Takes in a watch event.
    pub(super) fn observe(&mut self, kind: Kind, event: Event<Object>) -> Vec<Change> {
        let Some(cache) = self.caches.get_mut(&kind) else { return Vec::new() };
        match event {
            Event::Init => {
                cache.is_complete = false;
                cache.listed.clear();
                Vec::new()
            }
            Event::InitApply(Object { json, .. }) => {
                cache.listed.insert(path(&json));
                self.put(kind, json).into_iter().collect()
            }
            Event::InitDone => {
                cache.is_complete = true;
                let listed = std::mem::take(&mut cache.listed);
                let gone: Vec<Value> = cache.store.all().filter(|o| !listed.contains(&path(o))).cloned().collect();
                gone.iter().filter_map(|object| self.remove(kind, object)).collect()
            }
            Event::Apply(Object { json, .. }) => {
                cache.watched_version = version(&json);
                self.put(kind, json).into_iter().collect()
            }
            Event::Delete(Object { json, .. }) => {
                cache.watched_version = version(&json);
                self.remove(kind, &json).into_iter().collect()
            }
        }
    }

    /// Takes in the reply to one of our own requests, ahead of the watch.
    pub(super) fn learn(&mut self, reply: Reply) -> Option<Change> {
        match reply {
            Reply::Stored(kind, object) if version(&object) > self.caches.get(&kind)?.watched_version => {
                self.put(kind, object)
            }
            Reply::Stored(..) => None,
            Reply::Gone(kind, object) => self.remove(kind, &object),
        }
    }

    fn put(&mut self, kind: Kind, object: Value) -> Option<Change> {
        let key = Key::of(kind, &object);
        let store = &mut self.caches.get_mut(&kind)?.store;
        if store.get(&key.path).is_some_and(|known| version(known) >= version(&object)) {
            return None;
        }
        let old = store.insert(object);
        let new = self.by_key(&key)?;
        let is_edited =
            |old: &Value| ["generation", "annotations"].iter().any(|f| old["metadata"][f] != new["metadata"][f]);
        let affected = self.affected_by(kind, new, old.as_ref().is_none_or(is_edited));
        Some(Change { affected, departed_uid: old.filter(|old| uid(old) != uid(new)).map(|old| uid(&old).to_owned()) })
    }

    fn remove(&mut self, kind: Kind, object: &Value) -> Option<Change> {
        let store = &mut self.caches.get_mut(&kind)?.store;
        store.get(&path(object)).filter(|known| uid(known) == uid(object))?;
        let old = store.remove(&path(object))?;
        if kind == Kind::Node {
            self.deleted_nodes.insert(name(&old).to_owned());
        }
        Some(Change { affected: self.affected_by(kind, &old, true), departed_uid: Some(uid(&old).to_owned()) })
    }

    /// `is_edited` is false when only the status changed.
    fn affected_by(&self, kind: Kind, object: &Value, is_edited: bool) -> Vec<Key> {
        let mut affected = vec![(kind, object)];
        let every = |kind| self.all(kind).map(move |object| (kind, object));
        match kind {
            Kind::Pod => {
                let node = self.get(Kind::Node, "", text(&object["spec"]["nodeName"]));
                affected.extend(node.map(|node| (Kind::Node, node)));
                affected.extend(node.and_then(|node| self.machine_of(node)));
            }
            Kind::Node => {
                let machine = self.machine_of(object);
                affected.extend(self.related(Kind::Pod, name(object)).map(|pod| (Kind::Pod, pod)));
                affected.extend(machine.into_iter().chain(machine.and_then(|(_, machine)| self.group_of(machine))));
            }
            _ if Kind::MACHINES.contains(&kind) => {
                affected.extend(self.node_of(object).map(|node| (Kind::Node, node)));
                match self.group_of(object) {
                    Some(group) => affected.push(group),
                    None => affected.extend(Kind::GROUPS.into_iter().flat_map(every)),
                }
            }
            // Edits are rare, and a fault on a group reaches its machines and their nodes.
            _ if is_edited || kind == Kind::MachineTemplate => {
                affected.extend(Kind::GROUPS.into_iter().chain(Kind::MACHINES).chain([Kind::Node]).flat_map(every));
            }
            _ => affected.extend(self.group_of(object)),
        }
        affected.into_iter().map(|(kind, object)| Key::of(kind, object)).collect()
    }
}
