//! What agents add to a node some time after it is Ready: GPUs, and the labels and resources of the `late-`
//! annotations.

use serde_json::{Value, json};

use crate::manifest::parse_annotation;
use crate::{Error, keys};

/// The labels and extended resources that come late, with their values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Late {
    pub labels: Vec<(String, String)>,
    pub resources: Vec<(String, String)>,
}

impl Late {
    /// Reads the annotations of a set or a Machine.
    pub fn of(object: &Value) -> Result<Self, Error> {
        let pair = |entry: &str| entry.trim().split_once('=').map(|(key, value)| (key.into(), value.into()));
        let list = |key| {
            parse_annotation(object, key, "a list such as a=1,b=2", |list| list.split(',').map(pair).collect())
                .map(Option::unwrap_or_default)
        };
        Ok(Late { labels: list(keys::LATE_LABELS)?, resources: list(keys::LATE_RESOURCES)? })
    }

    pub fn add_to(&self, node: &mut Value) {
        for (key, value) in &self.labels {
            node["metadata"]["labels"][key] = json!(value);
        }
        for (name, amount) in &self.resources {
            node["status"]["capacity"][name] = json!(amount);
            node["status"]["allocatable"][name] = json!(amount);
        }
    }

    /// Takes these and the GPUs off a node, and returns all that it took.
    #[must_use]
    pub fn withhold(mut self, node: &mut Value) -> Self {
        let gpus = node["status"]["capacity"][keys::GPU_RESOURCE].as_str();
        self.resources.extend(gpus.map(|count| (keys::GPU_RESOURCE.into(), count.into())));
        let lists = [("/metadata/labels", &self.labels), ("/status/capacity", &self.resources)];
        for (path, late) in lists.into_iter().chain([("/status/allocatable", &self.resources)]) {
            if let Some(list) = node.pointer_mut(path).and_then(Value::as_object_mut) {
                list.retain(|name, _| late.iter().all(|(withheld, _)| withheld != name));
            }
        }
        self
    }
}
