//! The API server's storage. It keeps every version, so any past state can be looked at again.

use std::collections::BTreeMap;
use std::sync::Arc;

use bellows_platform::manifest::{annotation, entries, items, name, text};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::cluster::FOREIGN_CORDON;

pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const DELETION_TAINT: &str = "ToBeDeletedByClusterAutoscaler";
pub const SOFT_TAINT: &str = "DeletionCandidateOfClusterAutoscaler";
pub const SPOT_NOTICE: &str = "aws-node-termination-handler/spot-itn";
pub const NOTE: &str = "bellows.dev/removal";
/// On a machine that is older than the run, by so many milliseconds.
pub const AGE: &str = "example.com/age";
const EPOCH: i64 = 1_767_225_600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// What is scaled.
    Group,
    /// The set of a MachineDeployment.
    OwnedSet,
    Machine,
    Node,
    Pod,
    ReplicaSet,
    Budget,
    Lease,
    ConfigMap,
}

pub const KINDS: [Kind; 9] = {
    use Kind::*;
    [Group, OwnedSet, Machine, Node, Pod, ReplicaSet, Budget, Lease, ConfigMap]
};

/// A resource version for each kind.
pub type Versions = [u64; KINDS.len()];

/// One version of an object, with the fields that are looked at most.
pub struct Object {
    pub json: Value,
    pub text: String,
    pub name: String,
    pub version: u64,
    pub created: i64,
    pub written: i64,
    /// When its replicas were last raised.
    pub raised: i64,
    pub gone: bool,
    pub deleting: bool,
    /// A pod's app, or the group of a machine or set.
    pub owner: String,
    /// A pod's or a machine's node, or nothing.
    pub node: String,
}

impl Object {
    pub fn replicas(&self) -> usize {
        self.json["spec"]["replicas"].as_u64().unwrap_or(0) as usize
    }

    pub fn bound(&self, end: &str) -> usize {
        annotation_ending(&self.json, &format!("{end}-size")).unwrap().parse().unwrap()
    }

    /// Cluster API `v1beta2` has no phase for a failure.
    pub fn phase(&self) -> &str {
        let status = &self.json["status"];
        if status["deprecated"].is_null() { text(&status["phase"]) } else { "Failed" }
    }

    pub fn has(&self, key: &str) -> bool {
        annotation(&self.json, key).is_some()
    }

    /// Whether a machine is among the first that its set deletes.
    pub fn is_deleted_first(&self) -> bool {
        mark(&self.json).is_some() || self.phase() == "Failed"
    }

    pub fn has_taint(&self, key: &str) -> bool {
        items(&self.json["spec"]["taints"]).iter().any(|taint| taint["key"] == key)
    }

    pub fn is_ready(&self) -> bool {
        self.json["status"]["conditions"][0]["status"] == "True"
    }

    pub fn is_cordoned(&self) -> bool {
        self.json["spec"]["unschedulable"] == true
    }

    pub fn is_closed_by_others(&self) -> bool {
        !self.is_ready() || self.has(FOREIGN_CORDON) || self.has_taint(SPOT_NOTICE)
    }

    pub fn is_schedulable(&self) -> bool {
        self.is_ready() && !self.is_cordoned() && !self.has_taint(DELETION_TAINT) && !self.has_taint(SPOT_NOTICE)
    }
}

/// The two machine APIs differ in the prefix.
fn annotation_ending<'a>(object: &'a Value, end: &str) -> Option<&'a str> {
    entries(&object["metadata"]["annotations"]).find(|(key, _)| key.ends_with(end)).map(|(_, value)| text(value))
}

pub fn mark(machine: &Value) -> Option<&str> {
    annotation_ending(machine, ".io/delete-machine")
}

pub fn stamp(time: i64) -> String {
    format!("{:.0}", jiff::Timestamp::from_millisecond(time).unwrap())
}

/// The objects at one moment, or as one process has heard of them.
#[derive(Clone, Default)]
pub struct View([BTreeMap<String, Arc<Object>>; KINDS.len()]);

impl View {
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Arc<Object>> {
        self.0[kind as usize].values()
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Arc<Object>> {
        self.0[kind as usize].get(name)
    }

    /// What an owner has, less what is being deleted.
    pub fn owned(&self, kind: Kind, owner: &str) -> Vec<Arc<Object>> {
        self.all(kind).filter(|object| object.owner == owner && !object.deleting).cloned().collect()
    }

    /// The empty name gives the pods without a node.
    pub fn pods_on(&self, node: &str) -> impl Iterator<Item = &Arc<Object>> {
        self.all(Kind::Pod).filter(move |pod| pod.node == node)
    }

    pub fn apply(&mut self, kind: Kind, object: &Arc<Object>) {
        match object.gone {
            true => self.0[kind as usize].remove(&object.name),
            false => self.0[kind as usize].insert(object.name.clone(), object.clone()),
        };
    }
}

pub struct Store {
    pub current: View,
    pub version: u64,
    pub history: [Vec<Arc<Object>>; KINDS.len()],
    pub notifiers: [Arc<Notify>; KINDS.len()],
    started: Instant,
}

impl Store {
    pub fn new() -> Self {
        let (current, history, notifiers) = Default::default();
        Store { current, version: 1, history, notifiers, started: Instant::now() }
    }

    /// The true time, in milliseconds.
    pub fn now(&self) -> i64 {
        EPOCH + self.started.elapsed().as_millis() as i64
    }

    pub fn list(&self, kind: Kind) -> Vec<Arc<Object>> {
        self.current.all(kind).cloned().collect()
    }

    pub fn put(&mut self, kind: Kind, json: Value) -> Arc<Object> {
        self.record(kind, json, false)
    }

    /// Stores nothing if the object is gone or stays the same.
    pub fn edit(&mut self, kind: Kind, name: &str, change: impl FnOnce(&mut Value)) {
        let Some(old) = self.current.get(kind, name) else { return };
        let mut json = old.json.clone();
        change(&mut json);
        if json != old.json {
            self.put(kind, json);
        }
    }

    /// Begins a deletion, which the object's controller finishes.
    pub fn delete(&mut self, kind: Kind, name: &str) {
        let at = stamp(self.now());
        if self.current.get(kind, name).is_some_and(|object| !object.deleting) {
            self.edit(kind, name, |json| json["metadata"]["deletionTimestamp"] = json!(at));
        }
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        if let Some(old) = self.current.get(kind, name) {
            self.record(kind, old.json.clone(), true);
        }
    }

    fn record(&mut self, kind: Kind, mut json: Value, gone: bool) -> Arc<Object> {
        self.version += 1;
        let (name, now) = (name(&json).to_owned(), self.now());
        let old = self.current.get(kind, &name);
        let created = old.map_or(now - annotation(&json, AGE).map_or(0, |age| age.parse().unwrap()), |old| old.created);
        let is_respecified = old.is_none_or(|old| old.json["spec"] != json["spec"]);
        let replicas = json["spec"]["replicas"].as_u64().unwrap_or(0) as usize;
        let raised = old.filter(|old| replicas <= old.replicas()).map_or(now, |old| old.raised);
        let generation = old.and_then(|old| old.json["metadata"]["generation"].as_u64()).unwrap_or(0);
        let metadata = &mut json["metadata"];
        metadata["uid"] = json!(format!("{name}@{created}"));
        metadata["creationTimestamp"] = json!(stamp(created));
        metadata["resourceVersion"] = json!(self.version.to_string());
        metadata["generation"] = json!(generation + u64::from(is_respecified));
        let node = if kind == Kind::Pod { &json["spec"]["nodeName"] } else { &json["status"]["nodeRef"]["name"] };
        let object = Arc::new(Object {
            text: json.to_string(),
            name,
            version: self.version,
            created,
            written: now,
            raised,
            gone,
            deleting: !json["metadata"]["deletionTimestamp"].is_null(),
            owner: text(&json["metadata"]["ownerReferences"][0]["name"]).trim_end_matches("-1").into(),
            node: text(node).into(),
            json,
        });
        self.current.apply(kind, &object);
        self.history[kind as usize].push(object.clone());
        self.notifiers[kind as usize].notify_waiters();
        object
    }

    pub fn view_at(&self, versions: Versions) -> View {
        let mut view = View::default();
        for kind in KINDS {
            let known =
                self.history[kind as usize].iter().take_while(|object| object.version <= versions[kind as usize]);
            known.for_each(|object| view.apply(kind, object));
        }
        view
    }
}
