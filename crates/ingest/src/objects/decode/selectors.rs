//! Label selectors, node selectors and taints.

use bellows_core::model::{self, Effect, NodeTerm, Operator, Requirement, Selector, Str};
use serde::Deserialize;

use super::wire::{Pairs, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: Pairs,
    match_expressions: Vec<Expression>,
}

#[derive(Deserialize)]
struct Expression {
    key: Str,
    operator: Operator,
    #[serde(default)]
    values: Vec<Text>,
}

fn requirements(expressions: Vec<Expression>) -> Vec<Requirement> {
    let requirement = |Expression { key, operator, values }| Requirement {
        key,
        operator,
        values: values.into_iter().map(|value| value.0).collect(),
    };
    expressions.into_iter().map(requirement).collect()
}

/// Sorted, so that equal maps give equal selectors.
pub fn equalities(mut labels: Pairs) -> Selector {
    labels.0.sort();
    Selector(labels.0.into_iter().map(|(key, value)| Requirement::equals(key, value)).collect())
}

/// A project's or the cluster's default node selector: `key=value,key=value`. Admission takes no other operator.
pub fn node_selector(text: &str) -> Option<Selector> {
    let pair = |entry: &str| {
        let (key, value) = entry.split_once('=').filter(|(key, value)| !key.ends_with('!') && !value.contains('='))?;
        Some((key.trim().into(), value.trim().into()))
    };
    let entries = text.split(',').filter(|entry| !entry.trim().is_empty());
    Some(equalities(Pairs(entries.map(pair).collect::<Option<_>>()?)))
}

impl From<LabelSelector> for Selector {
    fn from(wire: LabelSelector) -> Self {
        let mut selector = equalities(wire.match_labels);
        selector.0.extend(requirements(wire.match_expressions));
        selector
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    node_selector_terms: Vec<Term>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    match_expressions: Vec<Expression>,
    match_fields: Vec<Expression>,
}

impl From<NodeSelector> for model::NodeSelector {
    fn from(wire: NodeSelector) -> Self {
        let term = |term: Term| NodeTerm {
            labels: Selector(requirements(term.match_expressions)),
            names: requirements(term.match_fields),
        };
        model::NodeSelector(wire.node_selector_terms.into_iter().map(term).collect())
    }
}

#[derive(Deserialize)]
pub struct Taint {
    key: Str,
    #[serde(default)]
    value: Text,
    effect: Effect,
}

pub fn taints(wire: &[Taint]) -> Vec<model::Taint> {
    wire.iter().map(|t| model::Taint { key: t.key.clone(), value: t.value.0.clone(), effect: t.effect }).collect()
}

pub fn effect(name: &str) -> Option<Effect> {
    match name {
        "NoSchedule" => Some(Effect::NoSchedule),
        "PreferNoSchedule" => Some(Effect::PreferNoSchedule),
        "NoExecute" => Some(Effect::NoExecute),
        _ => None,
    }
}
