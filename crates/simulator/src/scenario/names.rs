//! How people name objects, and what they may have meant.

use std::fmt;

use anyhow::{Result, bail};
use bellows_core::model::{ObjectId, ObjectKey};
use bellows_platform::manifest::{name, namespace, text};
use serde_json::Value;

const SHORT_KINDS: [(&str, &str); 10] = [
    ("hpa", "HorizontalPodAutoscaler"),
    ("cj", "CronJob"),
    ("pvc", "PersistentVolumeClaim"),
    ("deploy", "Deployment"),
    ("rs", "ReplicaSet"),
    ("sts", "StatefulSet"),
    ("ds", "DaemonSet"),
    ("pdb", "PodDisruptionBudget"),
    ("cm", "ConfigMap"),
    ("md", "MachineDeployment"),
];

/// The full name of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Name {
    pub fn of(object: &Value) -> Name {
        Name { kind: text(&object["kind"]).into(), namespace: namespace(object).into(), name: name(object).into() }
    }

    pub fn new(kind: &str, key: &ObjectKey) -> Name {
        Name { kind: kind.into(), namespace: key.namespace.to_string(), name: key.name.to_string() }
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(&*self.namespace, &*self.name)
    }

    /// Whether `target`, written `NAME`, `KIND/NAME` or `KIND/NAMESPACE/NAME`, can mean this object.
    pub fn answers_to(&self, target: &str) -> bool {
        let is_kind = |given: &str| {
            let given = given.to_lowercase();
            let given = SHORT_KINDS.iter().find(|(short, _)| *short == given).map_or(&*given, |(_, kind)| kind);
            [given, given.trim_end_matches('s')].iter().any(|given| given.eq_ignore_ascii_case(&self.kind))
        };
        match target.split('/').collect::<Vec<_>>()[..] {
            [name] => name == self.name,
            [kind, name] => name == self.name && is_kind(kind),
            [kind, namespace, name] => name == self.name && namespace == self.namespace && is_kind(kind),
            _ => false,
        }
    }
}

impl From<&ObjectId> for Name {
    fn from(id: &ObjectId) -> Name {
        Name::new(id.kind.name(), &id.key)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.key())
    }
}

/// The one candidate that `target` means. `what` says what was looked for.
pub(crate) fn pick<T>(target: &str, what: &str, candidates: impl IntoIterator<Item = (Name, T)>) -> Result<T> {
    let (mut found, others): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|(name, _)| name.answers_to(target));
    match &found[..] {
        [_] => Ok(found.remove(0).1),
        [(first, _), (second, _), ..] => bail!("{target:?} is ambiguous; write {first} or {second}"),
        [] => {
            let spelled = |(name, _): &(Name, T)| match target.matches('/').count() {
                0 => name.name.clone(),
                1 => format!("{}/{}", name.kind, name.name),
                _ => name.to_string(),
            };
            bail!("there is no {what} {target:?}{}", closest(target, others.iter().map(spelled)))
        }
    }
}

/// `; did you mean "x"?`, or nothing when no candidate comes close.
pub(crate) fn closest(given: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let given: String = given.to_lowercase().chars().take(253).collect();
    let scored = known
        .into_iter()
        .map(|known| (strsim::normalized_damerau_levenshtein(&given, &known.as_ref().to_lowercase()), known));
    let best = scored.filter(|(likeness, _)| *likeness >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0));
    best.map(|(_, known)| format!("; did you mean {:?}?", known.as_ref())).unwrap_or_default()
}
