//! Machines of both APIs.

use bellows_core::Time;
use bellows_core::model::{Kind, Machine, MachineProblem, Mark, Object, ProblemKind, Str};
use bellows_platform::cloud::{Cloud, Refusal};
use serde::Deserialize;

use super::declared::{self, MachineSpec};
use super::group::is_paused;
use super::wire::{Condition, Manifest, Meta, Named, Stamp, present, revealed};
use super::{Decoder, MACHINE_API};
use crate::objects::edit::{MARK_PREFIX, is_mark, mark_keys};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    phase: Str,
    #[serde(rename = "authoritativeAPI")]
    authority: Str,
    node_ref: Named,
    last_updated: Option<Stamp>,
    #[serde(alias = "failureReason")]
    error_reason: Option<Str>,
    #[serde(alias = "failureMessage")]
    error_message: Option<Str>,
    conditions: Vec<Condition>,
    provider_status: ProviderStatus,
    deprecated: Deprecated,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProviderStatus {
    instance_state: Str,
    /// Azure's name for it.
    vm_state: Str,
    conditions: Vec<Condition>,
}

/// Where Cluster API `v1beta2` keeps a failure.
#[derive(Default, Deserialize)]
struct Deprecated {
    v1beta1: Option<Box<Status>>,
}

pub fn machine(decoder: &Decoder, kind: Kind, manifest: Manifest<MachineSpec, Status>) -> Option<Object> {
    let Manifest { metadata, spec, status, .. } = manifest;
    let is_cluster_api = kind.is_cluster_api();
    let mut declared = declared::from_spec(&spec, &metadata.labels, &metadata.namespace, is_cluster_api);
    // The provider notes where the instance really is, which a spec with only a subnet leaves open.
    for (fact, name) in [(&mut declared.zone, "zone"), (&mut declared.region, "region")] {
        *fact = fact.take().or_else(|| revealed(metadata.labels.under(MACHINE_API, name)?));
    }
    let node = present(&status.node_ref.name);
    let problem = problem(&spec, &status, metadata.created(), is_cluster_api);
    Some(Object::Machine(Box::new(Machine {
        id: metadata.id(kind),
        uid: metadata.uid.clone(),
        created: metadata.created(),
        owner: match is_cluster_api {
            true => metadata.owner(Kind::CapiMachineSet).or_else(|| metadata.owner(Kind::CapiMachinePool)),
            false => metadata.owner(Kind::MachineSet),
        },
        provider_id: spec.provider_id.as_deref().and_then(revealed),
        node,
        deleting: metadata.deletion_timestamp.is_some(),
        paused: is_paused(kind, &metadata, [&spec.authority, &status.authority]),
        mark: mark(&metadata, decoder.api_group(kind)),
        problem,
        declared,
        spec: spec.fields(is_cluster_api),
    })))
}

fn mark(meta: &Meta, api_group: &str) -> Option<Mark> {
    let values = mark_keys(api_group).filter_map(|key| meta.annotations.get(&key).cloned());
    let are_ours = values.filter(|value| is_mark(api_group, value)).map(|value| value.starts_with(MARK_PREFIX));
    are_ours.min().map(|all_ours| if all_ours { Mark::Ours } else { Mark::Foreign })
}

fn problem(spec: &MachineSpec, status: &Status, created: Time, is_cluster_api: bool) -> Option<MachineProblem> {
    let (cloud, had_node) = (spec.cloud(), !status.node_ref.name.is_empty());
    let updated = status.last_updated.map_or(created, |stamp| stamp.0);
    let errors = status.deprecated.v1beta1.as_deref().unwrap_or(status);
    let error = errors.error_message.as_ref().or(errors.error_reason.as_ref());
    let has_failed = &*status.phase == "Failed" || (is_cluster_api && error.is_some());
    if has_failed || error.is_some() {
        let message = error.cloned().unwrap_or_else(|| "the machine has failed".into());
        let remark = cloud.remark(&message).filter(|_| !had_node);
        return Some(MachineProblem {
            kind: if has_failed { ProblemKind::Failed } else { ProblemKind::Erring },
            message: remark.map_or(message.clone(), |remark| format!("{message} ({remark})").into()),
            since: updated,
        });
    }
    if had_node {
        return None;
    }
    let states = [&status.provider_status.instance_state, &status.provider_status.vm_state];
    if let Some(state) = states.into_iter().find(|state| cloud.has_stopped(state)) {
        let message = format!("the instance is in the state {state}, and never joined").into();
        return Some(MachineProblem { kind: ProblemKind::NoInstance, message, since: updated });
    }
    let has_instance = spec.provider_id.as_ref().is_some_and(|id| !id.is_empty());
    let mut conditions = status.provider_status.conditions.iter().chain(&status.conditions).filter(|_| !has_instance);
    conditions.find_map(|condition| {
        let message = present(&condition.message).unwrap_or_else(|| condition.reason.clone());
        Some(MachineProblem { kind: refusal(cloud, condition)?, message, since: condition.since(created) })
    })
}

fn refusal(cloud: &dyn Cloud, condition: &Condition) -> Option<ProblemKind> {
    let has_failed = condition.reason.ends_with("Failed");
    let refusal = match &*condition.name {
        // vSphere gives a failure the reason of a success, and old providers a failure the status of one.
        "MachineCreation" | "MachineCreated" if condition.is_false() || has_failed => {
            cloud.refusal(&condition.message)?
        }
        "InfrastructureReady" if condition.is_false() && has_failed => cloud.refusal(&condition.message)?,
        "InstanceExists" if &*condition.reason == "ErrorCheckingProvider" => Refusal::Throttled,
        _ => return None,
    };
    Some(match refusal {
        Refusal::NoInstance => ProblemKind::NoInstance,
        Refusal::Throttled => ProblemKind::Throttled,
        Refusal::Transient => ProblemKind::Transient,
    })
}
