//! The workloads of `--target`.

use std::fmt;

use serde_json::Value;

use crate::objects::decode::wire::text;
use crate::units::BadValue;

/// API version, kind and plural.
const KINDS: [(&str, &str, &str); 4] = [
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "ReplicaSet", "replicasets"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("v1", "ReplicationController", "replicationcontrollers"),
];

/// Displays as `deployment/coredns`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub name: String,
}

impl Target {
    /// Whether a HorizontalPodAutoscaler of the same namespace, with this `spec.scaleTargetRef`, scales the target.
    pub fn is(&self, reference: &Value) -> bool {
        let group = text(&reference["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group);
        // Some custom resources have the kind of a built-in one.
        reference["kind"] == self.kind && reference["name"] == *self.name && ["", "apps", "extensions"].contains(&group)
    }

    /// The warning that a HorizontalPodAutoscaler scales the target too.
    pub fn conflict_with(&self, autoscaler: &str) -> String {
        format!(
            "the HorizontalPodAutoscaler {autoscaler} also scales {self}, and each will undo the other's changes; \
             delete it, or take {self} out of --target"
        )
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}

/// As in the original, names are lowercased along with kinds.
pub(super) fn targets(list: &str) -> Result<Vec<Target>, BadValue> {
    let mut targets = Vec::new();
    for given in list.split(',').map(str::trim) {
        let bad =
            || BadValue::new(given, "deployment/NAME, replicaset/NAME, statefulset/NAME or replicationcontroller/NAME");
        let (kind, name) = given.split_once('/').ok_or_else(bad)?;
        let (api_version, kind, plural) =
            KINDS.into_iter().find(|(_, known, _)| known.eq_ignore_ascii_case(kind)).ok_or_else(bad)?;
        let target = Target { api_version, kind, plural, name: object_name(&name.to_lowercase()).map_err(|_| bad())? };
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    Ok(targets)
}

/// Names go into paths and field selectors, where other characters would mean something else.
pub(super) fn object_name(name: &str) -> Result<String, BadValue> {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    if name.len() <= 253 && name.starts_with(is_letter) && name.chars().all(|c| is_letter(c) || "-.".contains(c)) {
        Ok(name.into())
    } else {
        Err(BadValue::new(name, "a name of lowercase letters, digits, dashes and dots"))
    }
}
