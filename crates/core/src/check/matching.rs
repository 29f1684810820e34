//! Selectors and tolerations, written a second time.

use crate::Snapshot;
use crate::model::*;

pub fn label<'a>(labels: &'a Labels, key: &str) -> Option<&'a str> {
    labels.iter().find(|(known, _)| &***known == key).map(|(_, value)| &**value)
}

fn holds(requirement: &Requirement, value: Option<&str>) -> bool {
    let listed = requirement.values.iter().any(|known| Some(&**known) == value);
    let number = |text: Option<&str>| text.and_then(|text| text.parse::<i64>().ok());
    let order = number(value).zip(number(requirement.values.first().map(|bound| &**bound))).map(|(a, b)| a.cmp(&b));
    match requirement.operator {
        Operator::In => listed,
        Operator::NotIn => !listed,
        Operator::Exists => value.is_some(),
        Operator::DoesNotExist => value.is_none(),
        Operator::Gt => order == Some(std::cmp::Ordering::Greater),
        Operator::Lt => order == Some(std::cmp::Ordering::Less),
    }
}

pub fn selects_labels(selector: &Selector, labels: &Labels) -> bool {
    selector.0.iter().all(|requirement| holds(requirement, label(labels, &requirement.key)))
}

pub fn selects_node(selector: &NodeSelector, node: &Node) -> bool {
    selector.0.iter().any(|term| {
        term.labels.0.len() + term.names.len() > 0
            && selects_labels(&term.labels, &node.labels)
            && term.names.iter().all(|requirement| holds(requirement, Some(&node.name)))
    })
}

pub fn selects_pod(snapshot: &Snapshot, selector: &PodSelector, pod: &Pod) -> bool {
    let Identity { namespace, labels } = &*pod.identity;
    let by_namespace_labels = |wanted| match snapshot.namespaces.get(namespace) {
        Some(found) => selects_labels(wanted, &found.labels),
        None => selects_labels(wanted, &Labels::default()),
    };
    selector.labels.iter().any(|wanted| selects_labels(wanted, labels))
        && (selector.namespaces.contains(namespace) || selector.namespace_selector.iter().any(by_namespace_labels))
}

/// For a term of the pod being placed, where a namespace selector that asks only for absences selects them all.
pub fn own_term_selects(snapshot: &Snapshot, selector: &PodSelector, pod: &Pod) -> bool {
    let is_absence = |wanted: &Requirement| matches!(wanted.operator, Operator::NotIn | Operator::DoesNotExist);
    let everywhere = selector.namespace_selector.iter().any(|namespaces| namespaces.0.iter().all(is_absence));
    selects_pod(snapshot, selector, pod)
        || (everywhere && selector.labels.iter().any(|wanted| selects_labels(wanted, &pod.identity.labels)))
}

pub fn wants_node(pod: &Pod, node: &Node) -> bool {
    let placement = &pod.shape.placement;
    selects_labels(&placement.node_selector, &node.labels)
        && placement.node_affinity.iter().all(|affinity| selects_node(affinity, node))
}

pub fn tolerates(pod: &Pod, taint: &Taint) -> bool {
    pod.shape.placement.tolerations.iter().any(|toleration| {
        toleration.key.iter().all(|key| *key == taint.key)
            && toleration.value.iter().all(|value| *value == taint.value)
            && toleration.effect.iter().all(|effect| *effect == taint.effect)
    })
}

pub fn tolerates_node(pod: &Pod, node: &Node) -> bool {
    node.taints.iter().all(|taint| taint.effect == Effect::PreferNoSchedule || tolerates(pod, taint))
}
