//! The cached objects of one kind, indexed by what ties them to others.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bellows_platform::manifest::{items, name, namespace, text};
use serde_json::Value;

/// The index term of objects that have no controller.
pub const ORPHAN: &str = "(orphan)";

#[derive(Default)]
pub struct Store {
    /// By `namespace/name`.
    objects: BTreeMap<String, Value>,
    /// From a controller's uid, a provider id or a node name to the paths of the objects that carry it.
    index: HashMap<String, BTreeSet<String>>,
}

impl Store {
    pub fn get(&self, path: &str) -> Option<&Value> {
        self.objects.get(path)
    }

    pub fn all(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    pub fn related<'a>(&'a self, term: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.index.get(term).into_iter().flatten().filter_map(|path| self.objects.get(path))
    }

    pub fn insert(&mut self, object: Value) -> Option<Value> {
        let path = path(&object);
        let old = self.remove(&path);
        for term in terms(&object) {
            self.index.entry(term.to_owned()).or_default().insert(path.clone());
        }
        self.objects.insert(path, object);
        old
    }

    pub fn remove(&mut self, path: &str) -> Option<Value> {
        let old = self.objects.remove(path)?;
        for term in terms(&old) {
            if self.index.get_mut(term).is_some_and(|paths| paths.remove(path) && paths.is_empty()) {
                self.index.remove(term);
            }
        }
        Some(old)
    }
}

fn terms(object: &Value) -> impl Iterator<Item = &str> {
    let owner = controller_of(object)["uid"].as_str().unwrap_or(ORPHAN);
    [owner, text(&object["spec"]["providerID"]), text(&object["spec"]["nodeName"])]
        .into_iter()
        .filter(|t| !t.is_empty())
}

pub fn path(object: &Value) -> String {
    format!("{}/{}", namespace(object), name(object))
}

pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

/// The resource version as a number. The lab's etcd counts them up, so they can be compared.
pub fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap_or(0)
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The owner reference of the object's controller, or null.
pub fn controller_of(object: &Value) -> &Value {
    let owners = items(&object["metadata"]["ownerReferences"]);
    owners.iter().find(|owner| owner["controller"] == true).unwrap_or(&Value::Null)
}
