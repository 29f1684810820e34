//! Whether two groups make the same node, apart from its zone and region.

use std::fmt;

use serde::Serialize;

use crate::config::Balancing;
use crate::model::*;
use crate::report::{Origin, Template};

/// An advertised size runs a few percent over the real one.
const UNSEEN_RATIO: f64 = 0.06;
const PER_GROUP_LABELS: [&str; 3] =
    [keys::HOSTNAME, "beta.kubernetes.io/fluentd-ds-ready", "kops.k8s.io/instancegroup"];

/// What keeps two groups from being balanced.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Difference {
    /// `of` is `capacity`, `allocatable` or `free`.
    Resource {
        of: &'static str,
        resource: Str,
        first: i64,
        second: i64,
    },
    Label {
        key: Str,
        first: Option<Str>,
        second: Option<Str>,
    },
}

/// The first difference between two groups, or `None` for similar node groups.
pub fn difference(first: &Template, second: &Template, balancing: &Balancing) -> Option<Difference> {
    let label = |key: &Str| {
        let (first, second) = (first.node.labels.get(key).cloned(), second.node.labels.get(key).cloned());
        (first.is_none() || first != second).then(|| Difference::Label { key: key.clone(), first, second })
    };
    if !balancing.only_labels.is_empty() {
        return balancing.only_labels.iter().find_map(label);
    }
    let is_seen = |template: &Template| matches!(template.origins.storage, Some(Origin::Seen { .. }));
    let both_seen = is_seen(first) && is_seen(second);
    let resource = |of, a: &Resources, b: &Resources, ratio: &dyn Fn(&str) -> f64| {
        a.iter().chain(b.extended()).find_map(|(name, _)| {
            let (first, second) = (a.get(name), b.get(name));
            let ratio = match name {
                _ if both_seen => ratio(name),
                CPU => ratio(name),
                MEMORY => ratio(name).max(UNSEEN_RATIO),
                _ if keys::GPU_RESOURCES.contains(&name) => ratio(name),
                _ => return None,
            };
            ((first - second).abs() as f64 > ratio * first.max(second) as f64).then(|| Difference::Resource {
                of,
                resource: name.into(),
                first,
                second,
            })
        })
    };
    let exact_but_memory = |name: &str| if name == MEMORY { balancing.memory_ratio } else { 0.0 };
    // An inferred node lacks labels that only a real one shows, so there a missing label counts only if declared.
    let is_comparable = |key: &Str, own: &Template, other: &Template| {
        other.node.labels.has(key) || is_seen(other) || own.origins.labels.get(key) == Some(&Origin::Declared)
    };
    let labels = |own: &Template, other: &Template| {
        let keys = own.node.labels.iter().map(|(key, _)| key);
        let names_node = |key: &Str| own.node.labels.get(key) == Some(&own.node.name);
        keys.filter(|key| !names_node(key) && !is_ignored(key, balancing) && is_comparable(key, own, other))
            .find_map(label)
    };
    resource("capacity", &first.node.capacity, &second.node.capacity, &exact_but_memory)
        .or_else(|| {
            resource("allocatable", &first.node.allocatable, &second.node.allocatable, &|_| balancing.allocatable_ratio)
        })
        .or_else(|| resource("free", &first.free, &second.free, &|_| balancing.free_ratio))
        .or_else(|| labels(first, second))
        .or_else(|| labels(second, first))
}

fn is_ignored(key: &Str, balancing: &Balancing) -> bool {
    PER_GROUP_LABELS.contains(&&**key)
        || keys::ZONE.contains(&&**key)
        || keys::REGION.contains(&&**key)
        || (key.starts_with("topology.") && key.contains("zone"))
        || balancing.ignored_labels.contains(key)
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Difference::Resource { of, resource, first, second } => {
                write!(f, "{of} {resource} is {} against {}", Amount(resource, *first), Amount(resource, *second))
            }
            Difference::Label { key, first, second } => {
                let word = |value: &Option<Str>| value.as_ref().map_or("absent".into(), |value| format!("{value:?}"));
                write!(f, "the label {key} is {} against {}", word(first), word(second))
            }
        }
    }
}
