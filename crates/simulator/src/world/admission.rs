//! From a workload's manifest to the pod that it makes, with what the API server would fill in.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bellows_core::model::*;
use bellows_core::units::duration as parse_duration;
use bellows_ingest::objects::node_selector;
use bellows_platform::keys::{RUN_TIME, START_TIME, STOP_TIME};
use bellows_platform::manifest::{entries, items, name, namespace, parse_annotation, text};
use serde_json::{Value, json};

use super::World;
use crate::scenario::{closest, merge};
use crate::scheduler::{Preference, Preferences, SoftConstraint};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// What a workload's pods are like.
#[derive(Clone, Default)]
pub(super) struct PodTemplate {
    pub pod: Pod,
    pub preferences: Arc<Preferences>,
    pub start_time: Duration,
    pub run_time: Option<Duration>,
    pub stop_time: Duration,
}

/// The spread that the scheduler gives a replicated pod that has no constraints of its own.
pub(super) fn default_spread(pod: &Pod) -> Vec<SoftConstraint> {
    let is_replicated =
        |owner: &Controller| ["ReplicaSet", "StatefulSet", "ReplicationController"].contains(&&*owner.kind);
    let applies = pod.shape.spread.is_empty() && pod.attributes.controller.as_ref().is_some_and(is_replicated);
    let constraint = |(key, max_skew): (&str, i32)| SoftConstraint {
        pods: None,
        key: key.into(),
        preference: Preference::Spread { max_skew },
    };
    [(keys::HOSTNAME, 3), (keys::ZONE[0], 5)].into_iter().filter(|_| applies).map(constraint).collect()
}

impl World {
    pub(super) fn decode(&self, manifest: &Value) -> Result<Option<(ObjectId, Object)>> {
        let Some(decoded) = self.decoder.decode_value(manifest) else { return Ok(None) };
        match decoded.object {
            Some(Object::Unreadable(why)) => bail!("{why}"),
            Some(Object::Pod(pod)) if pod.attributes.unreadable.is_some() => {
                bail!("{}", pod.attributes.unreadable.as_deref().unwrap_or_default())
            }
            object => Ok(object.map(|object| (decoded.id, object))),
        }
    }

    pub(super) fn decode_node(&self, manifest: &Value) -> Result<Node> {
        match self.decode(manifest)? {
            Some((_, Object::Node(node))) => Ok(*node),
            _ => bail!("not a Node"),
        }
    }

    fn decode_pod(&self, manifest: &Value) -> Result<Pod> {
        match self.decode(manifest)? {
            Some((_, Object::Pod(pod))) => Ok(pod),
            _ => bail!("the pod has finished; remove its status"),
        }
    }

    /// The pods of a workload's template, or a Pod itself. `revision` tells a Deployment's templates apart.
    pub(super) fn pod_template(&mut self, owner: &Value, revision: u64) -> Result<PodTemplate> {
        let mut pod = owner.clone();
        if owner["kind"] != "Pod" {
            pod = owner["spec"]["template"].clone();
            let (kind, controller) = match text(&owner["kind"]) {
                "Deployment" => ("ReplicaSet", format!("{}-{revision}", name(owner))),
                kind => (kind, name(owner).to_owned()),
            };
            let owners = json!([{ "kind": kind, "name": controller, "controller": true }]);
            let metadata = json!({ "name": name(owner), "namespace": namespace(owner), "ownerReferences": owners });
            merge(&mut pod, &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata }));
        }
        if owner["kind"] == "Deployment" {
            merge(&mut pod, &json!({ "metadata": { "labels": { keys::TEMPLATE_HASH: revision.to_string() } } }));
        }
        self.admit(&mut pod["spec"], namespace(owner))?;
        // A generic ephemeral volume is made wherever its pod runs, and goes with it.
        if let Some(volumes) = pod["spec"].get_mut("volumes").and_then(Value::as_array_mut) {
            volumes.retain(|volume| volume["ephemeral"].is_null());
        }
        let span = |key| parse_annotation(&pod, key, "a duration such as 90s", parse_duration);
        let decoded = self.with_project_selector(self.decode_pod(&pod)?);
        let preferences = self.preferences(&pod, &decoded)?;
        Ok(PodTemplate {
            pod: self.snapshot.intern(decoded),
            preferences: Arc::new(preferences),
            start_time: span(START_TIME)?.unwrap_or_default(),
            run_time: span(RUN_TIME)?,
            stop_time: span(STOP_TIME)?.unwrap_or_default(),
        })
    }

    /// Fills in requests and the priority.
    pub(super) fn admit(&self, spec: &mut Value, namespace: &str) -> Result<()> {
        ensure!(!items(&spec["containers"]).is_empty(), "the pod has no containers; add one, with its requests");
        let ranges = self.declared("LimitRange").filter(|range| range["metadata"]["namespace"] == namespace);
        let ranges: Vec<_> = ranges
            .flat_map(|range| items(&range["spec"]["limits"]))
            .filter(|limit| limit["type"] == "Container")
            .collect();
        for list in ["containers", "initContainers"] {
            for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                let given = &container["resources"];
                let defaults =
                    ranges.iter().flat_map(|range| [&range["max"], &range["default"], &range["defaultRequest"]]);
                let sources = defaults.chain([&given["limits"], &given["requests"]]);
                let requests: serde_json::Map<_, _> =
                    sources.flat_map(entries).map(|(key, value)| (key.clone(), value.clone())).collect();
                merge(container, &json!({ "resources": { "requests": requests } }));
            }
        }
        let wanted = text(&spec["priorityClassName"]).to_owned();
        let classes = || self.declared("PriorityClass");
        let class = classes()
            .find(|class| if wanted.is_empty() { class["globalDefault"] == true } else { name(class) == wanted });
        let is_known =
            class.is_some() || wanted.is_empty() || wanted.starts_with("system-") || spec["priority"].is_number();
        ensure!(is_known, "there is no PriorityClass {wanted:?}{}", closest(&wanted, classes().map(name)));
        if let Some(class) = class.filter(|_| spec["priority"].is_null()) {
            merge(spec, &json!({ "priority": class["value"], "preemptionPolicy": class["preemptionPolicy"] }));
        }
        Ok(())
    }

    /// Adds the project's node selector, or else the cluster's default one.
    pub(super) fn with_project_selector(&self, mut pod: Pod) -> Pod {
        let of_project = self.snapshot.namespace(&pod.key.namespace).and_then(|found| found.node_selector.clone());
        // OpenShift's own namespaces opt out with an empty selector.
        let is_system = pod.key.namespace.starts_with("openshift-");
        let schedulers = self.declared("Scheduler").filter(|_| !is_system);
        let by_default =
            || schedulers.filter_map(|found| node_selector(text(&found["spec"]["defaultNodeSelector"]))).next();
        for wanted in of_project.or_else(by_default).unwrap_or_default().0 {
            if !pod.shape.placement.node_selector.0.contains(&wanted) {
                Arc::make_mut(&mut Arc::make_mut(&mut pod.shape).placement).node_selector.0.push(wanted);
            }
        }
        pod
    }

    /// Each preferred term is decoded as a required one, so that selectors have a single parser.
    fn preferences(&self, pod: &Value, decoded: &Pod) -> Result<Preferences> {
        let demanding = |spec: Value| {
            let manifest = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": pod["metadata"], "spec": spec });
            self.decode_pod(&manifest).map(|pod| pod.shape).context("in a preference")
        };
        let weight = |term: &Value| term["weight"].as_f64().unwrap_or(1.0);
        let (mut nodes, mut soft_constraints, affinity) = (Vec::new(), Vec::new(), &pod["spec"]["affinity"]);
        for term in items(&affinity["nodeAffinity"][PREFERRED]) {
            let required = json!({ REQUIRED: { "nodeSelectorTerms": [term["preference"]] } });
            let shape = demanding(json!({ "affinity": { "nodeAffinity": required } }))?;
            nodes.extend(shape.placement.node_affinity.clone().map(|selector| (weight(term), selector)));
        }
        for mut term in items(&pod["spec"]["topologySpreadConstraints"]).iter().cloned() {
            if term["whenUnsatisfiable"] == "ScheduleAnyway" {
                term["whenUnsatisfiable"] = json!("DoNotSchedule");
                let shape = demanding(json!({ "topologySpreadConstraints": [term] }))?;
                let constraint = |rule: &Spread| SoftConstraint {
                    pods: Some(rule.pods.clone()),
                    key: rule.key.clone(),
                    preference: Preference::Spread { max_skew: rule.max_skew },
                };
                soft_constraints.extend(shape.spread.iter().map(constraint));
            }
        }
        if soft_constraints.is_empty() {
            soft_constraints = default_spread(decoded);
        }
        for (field, sign) in [("podAffinity", 1.0), ("podAntiAffinity", -1.0)] {
            for term in items(&affinity[field][PREFERRED]) {
                let shape =
                    demanding(json!({ "affinity": { "podAffinity": { REQUIRED: [term["podAffinityTerm"]] } } }))?;
                let preference = Preference::Affinity { weight: sign * weight(term) };
                soft_constraints.extend(shape.affinity.iter().map(|term| SoftConstraint {
                    pods: Some(term.pods.clone()),
                    key: term.key.clone(),
                    preference,
                }));
            }
        }
        Ok(Preferences { nodes, soft_constraints })
    }
}
