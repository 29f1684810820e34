//! Pods, and the pods that DaemonSets and PodTemplates would make.

use std::collections::BTreeSet;
use std::sync::Arc;

use bellows_core::model::*;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::requests::{Container, ContainerStatus, Requirements, host_ports, requests};
use super::scheduling::{self, Affinity, Constraint, daemon_tolerations};
use super::selectors::equalities;
use super::wire::{Amounts, Condition, Manifest, Meta, Named, Owner, Pairs, present, text};
use crate::units::parse_duration;

const AUTOSCALER: &str = "cluster-autoscaler.kubernetes.io";
const DEFAULT_GRACE_SECONDS: i64 = 30;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub resources: Requirements,
    pub overhead: Amounts,
    pub host_network: bool,
    node_name: Str,
    node_selector: Pairs,
    affinity: Affinity,
    tolerations: Vec<scheduling::Toleration>,
    topology_spread_constraints: Vec<Constraint>,
    priority: Option<i32>,
    priority_class_name: Str,
    preemption_policy: Option<Preemption>,
    scheduler_name: Str,
    scheduling_gates: Vec<Named>,
    termination_grace_period_seconds: Option<i64>,
    volumes: Vec<PodVolume>,
    resource_claims: Vec<ClaimName>,
}

#[derive(PartialEq, Deserialize)]
enum Preemption {
    Never,
    #[serde(other)]
    PreemptLowerPriority,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub conditions: Vec<Condition>,
    pub container_statuses: Vec<ContainerStatus>,
    pub init_container_statuses: Vec<ContainerStatus>,
    phase: Str,
    nominated_node_name: Str,
    resource_claim_statuses: Vec<ClaimName>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodVolume {
    name: Str,
    host_path: Option<IgnoredAny>,
    empty_dir: Option<VolumeSource>,
    persistent_volume_claim: Option<VolumeSource>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSource {
    medium: Str,
    claim_name: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimName {
    name: Str,
    resource_claim_name: Option<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Templated {
    template: Manifest<Spec>,
}

fn has_finished(phase: &str) -> bool {
    matches!(phase, "Succeeded" | "Failed")
}

pub fn pod(Manifest { metadata, spec, status, .. }: Manifest<Spec, Status>) -> Option<Object> {
    (!has_finished(&status.phase)).then(|| Object::Pod(build(&metadata, spec, &status)))
}

pub fn daemon_set(Manifest { metadata, spec, .. }: Manifest<Templated>) -> Option<Object> {
    let mut template = spec.template;
    template.metadata.owner_references =
        vec![Owner { kind: Kind::DaemonSet.name().into(), name: metadata.name.clone(), controller: true }];
    template.spec.tolerations.extend(daemon_tolerations(template.spec.host_network));
    pod_template(&metadata, Templated { template })
}

pub fn pod_template(owner: &Meta, Templated { template }: Templated) -> Option<Object> {
    let Manifest { metadata, mut spec, .. } = template;
    let (name, namespace, uid) = (owner.name.clone(), owner.namespace.clone(), owner.uid.clone());
    let metadata = Meta { name, namespace, uid, creation_timestamp: owner.creation_timestamp, ..metadata };
    // Claims that are made for each pod do not exist before it does.
    spec.volumes.retain(|volume| volume.ephemeral.is_none());
    spec.resource_claims.retain(|claim| claim.resource_claim_name.is_some());
    Some(Object::Template(Pod { state: PodState::Queued, ..build(&metadata, spec, &Status::default()) }))
}

/// A pod that cannot be read still has to keep its node.
pub fn unreadable(meta: &Meta, tree: &Value, why: Str) -> Option<Object> {
    let node = present(&text(&tree["spec"]["nodeName"]).into());
    let pod = Pod {
        key: meta.key(),
        uid: meta.uid.clone(),
        state: node.map_or(PodState::Queued, PodState::Bound),
        identity: Arc::new(Identity { namespace: meta.namespace.clone(), labels: Labels::default() }),
        shape: Arc::new(Shape { requests: Resources::new(0, 0, 0, 1), ..Shape::default() }),
        attributes: Arc::new(PodAttributes { unreadable: Some(why), ..PodAttributes::default() }),
        ..Pod::default()
    };
    (!has_finished(text(&tree["status"]["phase"]))).then_some(Object::Pod(pod))
}

fn build(meta: &Meta, spec: Spec, status: &Status) -> Pod {
    let identity = Identity { namespace: meta.namespace.clone(), labels: meta.labels.labels() };
    let (state, attributes) = (state(&spec, status), attributes(meta, &spec));
    let generated = |name: &Str| Str::from(format!("{}-{name}", meta.name));
    let claims = spec.volumes.iter().filter_map(|volume| match &volume.persistent_volume_claim {
        Some(source) => Some(source.claim_name.clone()),
        None => volume.ephemeral.map(|_| generated(&volume.name)),
    });
    let device_claims = spec.resource_claims.iter().filter_map(|claim| {
        let made = || status.resource_claim_statuses.iter().find(|made| made.name == claim.name);
        // Until its claim is made the pod fits nowhere, which a name that matches no claim expresses.
        let from_template = || made().map_or_else(|| Some(generated(&claim.name)), |m| m.resource_claim_name.clone());
        claim.resource_claim_name.clone().or_else(from_template)
    });
    let (claims, device_claims) = (distinct(claims), distinct(device_claims));
    let is_bound_daemon = matches!(state, PodState::Bound(_))
        && attributes.controller.as_ref().is_some_and(|controller| &*controller.kind == "DaemonSet");
    let scheduled = Condition::find(&status.conditions, "PodScheduled").filter(|_| state == PodState::Unschedulable);
    let refusal =
        scheduled.map(|found| SchedulerRefusal { since: found.since(meta.created()), message: found.message.clone() });
    Pod {
        key: meta.key(),
        uid: meta.uid.clone(),
        created: meta.created(),
        unready: matches!(state, PodState::Bound(_)) && !is_ready(status),
        state,
        deletion: meta.deletion_timestamp.map(|stamp| stamp.0),
        shape: Arc::new(shape(spec, status, &identity, is_bound_daemon)),
        identity: Arc::new(identity),
        attributes: Arc::new(PodAttributes { refusal, ..attributes }),
        claims,
        device_claims,
    }
}

/// A manifest that was written by hand has no conditions, and stands for a pod that runs.
fn is_ready(status: &Status) -> bool {
    match Condition::find(&status.conditions, "Ready") {
        Some(_) => Condition::holding(&status.conditions, "Ready").is_some(),
        None => matches!(&*status.phase, "Running" | ""),
    }
}

fn distinct(names: impl Iterator<Item = Str>) -> Box<[Str]> {
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

fn state(spec: &Spec, status: &Status) -> PodState {
    let refused = |scheduled: &Condition| scheduled.is_false() && &*scheduled.reason == "Unschedulable";
    if let Some(node) = present(&spec.node_name) {
        PodState::Bound(node)
    } else if let Some(gate) = spec.scheduling_gates.first() {
        PodState::Gated(gate.name.clone())
    } else if let Some(node) = present(&status.nominated_node_name) {
        PodState::Nominated(node)
    } else if Condition::find(&status.conditions, "PodScheduled").is_some_and(refused) {
        PodState::Unschedulable
    } else {
        PodState::Queued
    }
}

fn shape(spec: Spec, status: &Status, identity: &Identity, is_bound_daemon: bool) -> Shape {
    let (requests, ports) = (requests(&spec, status), host_ports(&spec));
    let Affinity { node_affinity, pod_affinity, pod_anti_affinity } = spec.affinity;
    Shape {
        requests,
        ports,
        // Admission fills in the number, so a template has only the class.
        priority: spec.priority.unwrap_or(match &*spec.priority_class_name {
            "system-node-critical" => 2_000_001_000,
            "system-cluster-critical" => 2_000_000_000,
            _ => 0,
        }),
        never_preempts: spec.preemption_policy == Some(Preemption::Never),
        placement: Arc::new(Placement {
            tolerations: spec.tolerations.into_iter().filter_map(scheduling::Toleration::known).collect(),
            node_selector: equalities(spec.node_selector),
            // A running DaemonSet pod's affinity only names its node, and would give each of them a shape of its own.
            node_affinity: node_affinity.required.filter(|_| !is_bound_daemon).map(Into::into),
        }),
        spread: spec.topology_spread_constraints.into_iter().filter_map(|rule| rule.of(identity)).collect(),
        affinity: pod_affinity.required.into_iter().map(|term| term.of(identity)).collect(),
        anti_affinity: pod_anti_affinity.required.into_iter().map(|term| Arc::new(term.of(identity))).collect(),
    }
}

fn attributes(meta: &Meta, spec: &Spec) -> PodAttributes {
    let annotation = |name| meta.annotations.under(AUTOSCALER, name).map(|value| &**value);
    let controller = meta.owner_references.iter().find(|owner| owner.controller);
    // The ReplicaSet takes a moment to remove its owner reference. A pod of any other owner has only copied the annotation.
    let detached_from = meta.annotations.get(keys::DETACHED_FROM).filter(|name| {
        meta.labels.get(keys::TEMPLATE_HASH).is_none() && controller.is_none_or(|owner| owner.name == **name)
    });
    let excused: BTreeSet<_> =
        annotation("safe-to-evict-local-volumes").into_iter().flat_map(|list| list.split(',')).map(str::trim).collect();
    let is_local = |volume: &&PodVolume| {
        let on_disk = volume.empty_dir.as_ref().is_some_and(|dir| &*dir.medium != "Memory");
        (on_disk || volume.host_path.is_some()) && !excused.contains(&*volume.name)
    };
    let request = "consume-provisioning-request";
    let grace_seconds = spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
    PodAttributes {
        refusal: None,
        role: if meta.annotations.get("kubernetes.io/config.mirror").is_some() {
            Role::Mirror
        } else if controller.is_some_and(|c| &*c.kind == "DaemonSet") || annotation("daemonset-pod") == Some("true") {
            Role::Daemon
        } else {
            Role::Workload
        },
        controller: match detached_from {
            Some(name) => Some(Controller { kind: Kind::ReplicaSet.name().into(), name: name.clone() }),
            None => controller.map(|owner| Controller { kind: owner.kind.clone(), name: owner.name.clone() }),
        },
        is_detached: detached_from.is_some(),
        // Only a protection is recognised in any spelling, so that no pod is evicted which stock would keep.
        safe_to_evict: annotation("safe-to-evict").and_then(|value| match value {
            "true" => Some(SafeToEvict::Yes),
            "on-completion" => Some(SafeToEvict::OnCompletion),
            _ => value.trim().eq_ignore_ascii_case("false").then_some(SafeToEvict::No),
        }),
        local_volume: spec.volumes.iter().find(is_local).map(|volume| volume.name.clone()),
        grace_seconds: grace_seconds.clamp(0, u32::MAX.into()) as u32,
        daemon_eviction: annotation("enable-ds-eviction").map(|value| value == "true"),
        scale_up_delay: annotation("pod-scale-up-delay").and_then(|delay| parse_duration(delay).ok()),
        scheduler: present(&spec.scheduler_name).filter(|name| &**name != keys::DEFAULT_SCHEDULER),
        provisioning_request: (meta.annotations.under("autoscaling.x-k8s.io", request))
            .or(meta.annotations.under(AUTOSCALER, request))
            .cloned(),
        annotations: meta.annotations.instructions(),
        deletion_cost: meta.annotations.get(keys::DELETION_COST).cloned(),
        has_several_containers: spec.containers.len() + spec.init_containers.len() > 1,
        unreadable: None,
    }
}
