//! Labels, and the selectors that match them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Str, keys};

/// Sorted by key, each key once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "BTreeMap<Str, Str>", into = "BTreeMap<Str, Str>")]
pub struct Labels(Vec<(Str, Str)>);

impl Labels {
    fn position(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(k, _)| (**k).cmp(key))
    }

    pub fn get(&self, key: &str) -> Option<&Str> {
        self.position(key).ok().map(|at| &self.0[at].1)
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn has(&self, key: &str) -> bool {
        self.position(key).is_ok()
    }

    pub fn set(&mut self, key: impl Into<Str>, value: impl Into<Str>) {
        let (key, value) = (key.into(), value.into());
        match self.position(&key) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (key, value)),
        }
    }

    /// Lets `edit` change each value, and drops the labels for which it returns false.
    pub fn edit(&mut self, mut edit: impl FnMut(&Str, &mut Str) -> bool) {
        self.0.retain_mut(|(key, value)| edit(key, value));
    }

    pub fn is_windows(&self) -> bool {
        self.get(keys::OS[0]).is_some_and(|os| &**os == keys::WINDOWS)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Str, &Str)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// Replaces each key and value by an equal, shared one.
    pub(crate) fn share(&mut self, mut shared: impl FnMut(&Str) -> Str) {
        for (key, value) in &mut self.0 {
            (*key, *value) = (shared(key), shared(value));
        }
    }
}

impl From<BTreeMap<Str, Str>> for Labels {
    fn from(map: BTreeMap<Str, Str>) -> Self {
        Labels(map.into_iter().collect())
    }
}

impl From<Labels> for BTreeMap<Str, Str> {
    fn from(labels: Labels) -> Self {
        labels.0.into_iter().collect()
    }
}

impl<K: Into<Str>, V: Into<Str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect::<BTreeMap<_, _>>().into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Requirement {
    pub key: Str,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<Str>,
}

impl Requirement {
    pub fn equals(key: Str, value: Str) -> Self {
        Requirement { key, operator: Operator::In, values: vec![value] }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key))
    }

    pub fn accepts(&self, value: Option<&Str>) -> bool {
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => value.is_some_and(|value| self.values.contains(value)),
            Operator::NotIn => value.is_none_or(|value| !self.values.contains(value)),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(have, bound)| have > bound),
            Operator::Lt => numbers().is_some_and(|(have, bound)| have < bound),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match self.operator {
            Operator::In if self.values.len() == 1 => write!(f, "{key}={values}"),
            Operator::In => write!(f, "{key} in ({values})"),
            Operator::NotIn => write!(f, "{key} notin ({values})"),
            Operator::Exists => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
            Operator::Gt => write!(f, "{key}>{values}"),
            Operator::Lt => write!(f, "{key}<{values}"),
        }
    }
}

/// All requirements must hold, so an empty selector matches everything. Kubernetes' absent selector, which matches
/// nothing, is `Option::None` wherever it can occur.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selector(pub Vec<Requirement>);

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.first_unmet(labels).is_none()
    }

    pub fn first_unmet(&self, labels: &Labels) -> Option<&Requirement> {
        self.0.iter().find(|requirement| !requirement.matches(labels))
    }
}

/// One term must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeSelector(pub Vec<NodeTerm>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeTerm {
    pub labels: Selector,
    /// Requirements on `metadata.name`.
    pub names: Vec<Requirement>,
}

impl NodeSelector {
    pub fn matches(&self, name: &Str, labels: &Labels) -> bool {
        self.0.iter().any(|term| !term.is_empty() && term.first_unmet(name, labels).is_none())
    }

    /// The requirement to blame when nothing matches.
    pub fn first_unmet(&self, name: &Str, labels: &Labels) -> Option<&Requirement> {
        self.0.iter().find_map(|term| term.first_unmet(name, labels))
    }
}

impl NodeTerm {
    fn is_empty(&self) -> bool {
        self.labels.0.is_empty() && self.names.is_empty()
    }

    fn first_unmet(&self, name: &Str, labels: &Labels) -> Option<&Requirement> {
        self.labels.first_unmet(labels).or_else(|| self.names.iter().find(|wanted| !wanted.accepts(Some(name))))
    }
}
