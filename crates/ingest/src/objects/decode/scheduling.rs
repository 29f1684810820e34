//! A pod's rules on where it may run. Preferences are skipped: they never decide whether it fits.

use bellows_core::model::{self, AffinityTerm, Identity, Operator, PodSelector, Requirement, Selector, Spread, Str};
use serde::Deserialize;

use super::selectors::{LabelSelector, NodeSelector, effect};
use super::wire::{Text, present};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: Required<Option<NodeSelector>>,
    pub pod_affinity: Required<Vec<Term>>,
    pub pod_anti_affinity: Required<Vec<Term>>,
}

#[derive(Default, Deserialize)]
pub struct Required<T: Default> {
    #[serde(default, rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Term {
    label_selector: Option<LabelSelector>,
    namespaces: Vec<Str>,
    namespace_selector: Option<LabelSelector>,
    topology_key: Str,
    match_label_keys: Vec<Str>,
    mismatch_label_keys: Vec<Str>,
}

impl Term {
    pub fn of(mut self, pod: &Identity) -> AffinityTerm {
        let labels = self.label_selector.map(|selector| {
            let mut selector = Selector::from(selector);
            // The API server folds these keys in when it creates the pod, and later label changes do not count.
            for (keys, operator) in [(self.match_label_keys, Operator::In), (self.mismatch_label_keys, Operator::NotIn)]
            {
                for wanted in own_labels(pod, &keys, operator) {
                    if !selector.0.iter().any(|known| known.key == wanted.key && known.operator == operator) {
                        selector.0.push(wanted);
                    }
                }
            }
            selector
        });
        if self.namespaces.is_empty() && self.namespace_selector.is_none() {
            self.namespaces.push(pod.namespace.clone());
        }
        let namespace_selector = self.namespace_selector.map(Selector::from);
        AffinityTerm {
            pods: PodSelector { namespaces: self.namespaces, namespace_selector, labels },
            key: self.topology_key,
        }
    }
}

fn own_labels(pod: &Identity, keys: &[Str], operator: Operator) -> impl Iterator<Item = Requirement> {
    keys.iter().filter_map(move |key| {
        Some(Requirement { key: key.clone(), operator, values: vec![pod.labels.get(key)?.clone()] })
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Constraint {
    max_skew: i32,
    topology_key: Str,
    when_unsatisfiable: Str,
    label_selector: Option<LabelSelector>,
    min_domains: Option<i32>,
    node_affinity_policy: Str,
    node_taints_policy: Str,
    match_label_keys: Vec<Str>,
}

impl Constraint {
    pub fn of(self, pod: &Identity) -> Option<Spread> {
        if &*self.when_unsatisfiable == "ScheduleAnyway" {
            return None;
        }
        let labels = self.label_selector.map(|selector| {
            let mut selector = Selector::from(selector);
            for wanted in own_labels(pod, &self.match_label_keys, Operator::In) {
                if !selector.0.contains(&wanted) {
                    selector.0.push(wanted);
                }
            }
            selector
        });
        // Unlike anywhere else, the scheduler counts no pod for an empty selector here.
        let labels = labels.filter(|selector| !selector.0.is_empty());
        Some(Spread {
            pods: PodSelector { namespaces: vec![pod.namespace.clone()], namespace_selector: None, labels },
            key: self.topology_key,
            max_skew: self.max_skew,
            min_domains: self.min_domains.unwrap_or(1),
            honours_affinity: &*self.node_affinity_policy != "Ignore",
            honours_taints: &*self.node_taints_policy == "Honor",
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: Str,
    operator: Str,
    value: Text,
    effect: Str,
}

impl Toleration {
    /// One with an operator or effect that we do not know tolerates nothing, so no room is promised on its account.
    pub fn known(self) -> Option<model::Toleration> {
        let value = match &*self.operator {
            "Exists" => None,
            "Equal" | "" => Some(self.value.0),
            _ => return None,
        };
        let effect = if self.effect.is_empty() { None } else { Some(effect(&self.effect)?) };
        Some(model::Toleration { key: present(&self.key), value, effect })
    }
}

/// What the DaemonSet controller adds to each of its pods.
pub fn daemon_tolerations(host_network: bool) -> impl Iterator<Item = Toleration> {
    let always = [
        ("not-ready", "NoExecute"),
        ("unreachable", "NoExecute"),
        ("disk-pressure", "NoSchedule"),
        ("memory-pressure", "NoSchedule"),
        ("pid-pressure", "NoSchedule"),
        ("unschedulable", "NoSchedule"),
    ];
    always.into_iter().chain(host_network.then_some(("network-unavailable", "NoSchedule"))).map(|(name, effect)| {
        Toleration {
            key: format!("node.kubernetes.io/{name}").into(),
            operator: "Exists".into(),
            value: Text::default(),
            effect: effect.into(),
        }
    })
}
