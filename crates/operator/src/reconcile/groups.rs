//! MachineAutoscalers: each puts its bounds on one group, and takes them off again.
//!
//! The order is finalizer, `status.lastTargetRef`, group. Wherever a pass is cut short, a group that carries a
//! resource's bounds can therefore be found from that resource. A group's replicas are never written.

use anyhow::Result;
use bellows_core::model::{Kind, ObjectId, ObjectKey, keys};
use bellows_ingest::settings::resources::{
    Invalid, MachineAutoscaler, OWNER_ANNOTATION, TargetRef, is_label_value, release,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::status::{AutoscalerReport, Condition, GroupStatus, stored};
use super::{Pass, is_stale, worse};
use crate::cache::{Source, is_deleting, items, key_of, remove, target_kinds, text};

const FINALIZER: &str = "machinetarget.autoscaling.openshift.io";

/// Why a resource has no effect.
struct Fault {
    reason: &'static str,
    /// The reason of the stock operator's event for it.
    event: &'static str,
    message: String,
}

fn fault<T>(reason: &'static str, event: &'static str, message: impl ToString) -> Result<T, Fault> {
    Err(Fault { reason, event, message: message.to_string() })
}

pub async fn reconcile(pass: &mut Pass<'_>) -> Result<()> {
    // Of two resources that target the same unowned group, the older gets it.
    let mut resources: Vec<&Value> = pass.cache.all(Source::MachineAutoscalers).collect();
    resources.retain(|resource| !target_kinds(resource).any(|kind| pass.cache.is_waiting(Source::Groups(kind))));
    resources.sort_by_key(|resource| text(&resource["metadata"]["creationTimestamp"]));
    let (report, mut outcome) = (AutoscalerReport::of(pass.cache), Ok(()));
    for resource in resources {
        outcome = worse(outcome, reconcile_one(pass, report.as_ref(), resource.clone()).await);
    }
    outcome
}

async fn reconcile_one(pass: &mut Pass<'_>, report: Option<&AutoscalerReport<'_>>, mut resource: Value) -> Result<()> {
    let key = key_of(&resource);
    let [wanted, last] = [&resource["spec"]["scaleTargetRef"], &resource["status"]["lastTargetRef"]];
    let (target, last_target) = (locate(pass, &key, wanted), locate(pass, &key, last).ok());
    let last_target_ref = target.as_ref().ok().and_then(|_| TargetRef::deserialize(wanted).ok());
    if is_deleting(&resource) {
        for group in target.iter().chain(&last_target) {
            release_group(pass, &resource, group).await?;
        }
        return set_finalizer(pass, &mut resource, false).await;
    }
    if let Some(old) = last_target.as_ref().filter(|old| target.as_ref().ok() != Some(old)) {
        release_group(pass, &resource, old).await?;
    }
    if target.is_ok() {
        set_finalizer(pass, &mut resource, true).await?;
    }
    let mut status = GroupStatus { last_target_ref, ..GroupStatus::default() };
    if target.as_ref().ok() != last_target.as_ref() {
        pass.writer.status(Source::MachineAutoscalers, &mut resource, stored(&status)).await?;
    }

    let (claimed, outcome) = match claim(pass, &resource, target).await {
        Ok(claimed) => (claimed, Ok(())),
        Err(error) if is_stale(&error) => return Err(error),
        Err(error) => (fault("WriteFailed", "FailedUpdateTarget", format!("{error:#}")), Err(error)),
    };
    status.observed_generation = resource["metadata"]["generation"].as_i64();
    status.conditions = match claimed {
        Ok((id, group)) => {
            status.replicas = group["spec"]["replicas"].as_i64();
            status.ready_replicas = Some(group["status"]["readyReplicas"].as_i64().unwrap_or(0));
            conditions_of(report, &id, status.replicas, resource["spec"]["maxReplicas"].as_i64()).into()
        }
        Err(Fault { reason, event, message }) => {
            pass.writer.event(&resource, event, &message).await;
            vec![Condition::unready(reason, &message), Condition::unknown(&message)]
        }
    };
    worse(outcome, pass.writer.status(Source::MachineAutoscalers, &mut resource, stored(status)).await)
}

/// The group that a reference of the resource `from` names.
fn locate(pass: &Pass, from: &ObjectKey, reference: &Value) -> Result<ObjectId, Invalid> {
    let kind = TargetRef::deserialize(reference).unwrap_or_default().group_kind()?;
    let namespace = match kind {
        Kind::MachineSet => &pass.environment.namespace,
        _ => pass.environment.cluster_api_namespace(&from.namespace),
    };
    Ok(ObjectId::new(kind, ObjectKey::new(namespace, text(&reference["name"]))))
}

/// Gives the group its bounds, and returns it.
async fn claim<'a>(
    pass: &mut Pass<'a>,
    resource: &Value,
    target: Result<ObjectId, Invalid>,
) -> Result<Result<(ObjectId, &'a Value), Fault>> {
    let (read, id) =
        match (MachineAutoscaler::from_value(resource).and_then(|read| read.validate().map(|()| read)), target) {
            (Ok(read), Ok(id)) => (read, id),
            (Err(invalid), _) => return Ok(fault("Invalid", "FailedValidation", invalid)),
            (_, Err(invalid)) => return Ok(fault("UnsupportedTarget", "FailedGetTarget", invalid)),
        };
    let source = Source::Groups(id.kind);
    let Some(group) = pass.cache.get(source, &id.key) else {
        let why = pass.cache.endpoint(source).err().unwrap_or("it does not exist");
        return Ok(fault("TargetNotFound", "FailedGetTarget", format!("cannot scale {id}: {why}")));
    };
    let apply = |pass: &Pass, group: &mut Value| {
        if is_abandoned(pass, &id, group) {
            remove(group, "/metadata/annotations", OWNER_ANNOTATION);
        }
        read.apply_to(group)
    };
    // The watch keeps only a part of the group, and the stock role cannot patch.
    let mut changed = apply(pass, &mut group.clone());
    if changed == Ok(true)
        && let Some(mut whole) = pass.writer.fetch(source, &id.key).await?
    {
        changed = apply(pass, &mut whole);
        if changed == Ok(true) {
            pass.writer.replace(source, &mut whole).await?;
            let message = format!("{id} has the bounds {} to {}", read.spec.min_replicas, read.spec.max_replicas);
            pass.writer.event(resource, "SuccessfulUpdate", &message).await;
        }
    }
    if let Err(claimed) = changed {
        return Ok(fault("TargetClaimed", "FailedSetOwner", claimed));
    }
    let has_gpus =
        text(&group["metadata"]["annotations"]["machine.openshift.io/GPU"]).parse().is_ok_and(|n: u32| n > 0);
    if has_gpus && !is_label_value(text(&group["spec"]["template"]["spec"]["metadata"]["labels"][keys::ACCELERATOR])) {
        let message = format!(
            "no GPU limit applies to this group; set the label {} under spec.template.spec.metadata.labels",
            keys::ACCELERATOR
        );
        pass.writer.event(group, "InvalidOrMissingGPUAcceleratorLabel", &message).await;
    }
    Ok(Ok((id, group)))
}

/// Whether a group names an owner that is gone or wants another group, as a copy of a MachineSet does.
fn is_abandoned(pass: &Pass, id: &ObjectId, group: &Value) -> bool {
    let Some((namespace, name)) = text(&group["metadata"]["annotations"][OWNER_ANNOTATION]).split_once('/') else {
        return true;
    };
    let (owner, watched) = (ObjectKey::new(namespace, name), &pass.environment.watch_namespace);
    let wants_it = |found: &Value| locate(pass, &owner, &found["spec"]["scaleTargetRef"]).as_ref() == Ok(id);
    (watched.is_empty() || watched == namespace)
        && !pass.cache.get(Source::MachineAutoscalers, &owner).is_some_and(wants_it)
}

/// Takes a resource's bounds off a group. One that is gone, or is another's, needs nothing.
async fn release_group(pass: &mut Pass<'_>, resource: &Value, id: &ObjectId) -> Result<()> {
    let source = Source::Groups(id.kind);
    if pass.cache.endpoint(source).is_err() {
        return Ok(());
    }
    let Some(mut group) = pass.writer.fetch(source, &id.key).await? else { return Ok(()) };
    if !release(&mut group, &key_of(resource)) {
        return Ok(());
    }
    let outcome = pass.writer.replace(source, &mut group).await;
    match &outcome {
        Ok(()) => pass.writer.event(resource, "SuccessfulRelease", &format!("{id} is no longer autoscaled")).await,
        Err(error) if is_stale(error) => {}
        Err(error) => pass.writer.event(resource, "FailedFinalizeTarget", &format!("{error:#}")).await,
    }
    outcome
}

async fn set_finalizer(pass: &mut Pass<'_>, resource: &mut Value, is_wanted: bool) -> Result<()> {
    let (ours, mut others): (Vec<_>, Vec<_>) =
        items(&resource["metadata"]["finalizers"]).iter().cloned().partition(|name| name == FINALIZER);
    if ours.is_empty() != is_wanted {
        return Ok(());
    }
    others.extend(is_wanted.then(|| json!(FINALIZER)));
    resource["metadata"]["finalizers"] = others.into();
    pass.writer.replace(Source::MachineAutoscalers, resource).await
}

/// The conditions of a resource whose group has its bounds.
fn conditions_of(
    report: Option<&AutoscalerReport>,
    id: &ObjectId,
    replicas: Option<i64>,
    max: Option<i64>,
) -> [Condition; 2] {
    let name = id.to_string();
    let seen = report.map_or(&Value::Null, |report| &report.stock["groups"][&name]);
    let growth = report.and_then(|report| report.growth.as_ref());
    let unhealthy = "too many of the group's nodes are not ready";
    let can_grow = match (growth.and_then(|growth| growth.groups.get(&name)), seen["backoff"].as_str()) {
        _ if replicas >= max => Condition::blocked("AtMaximum", "the group is at maxReplicas"),
        _ if report.is_none() => Condition::unknown("no running autoscaler has reported"),
        (Some(obstacle), _) => Condition::blocked(&obstacle.reason, &obstacle.message),
        (_, Some(why)) => Condition::blocked("BackedOff", why),
        _ if seen["health"] == "Unhealthy" => Condition::blocked("Unhealthy", unhealthy),
        _ if seen.is_null() => Condition::blocked(
            "NotAutoscaled",
            "the autoscaler does not list the group: it is new, paused, or outside the autoscaler's discovery",
        ),
        _ => Condition::allowed("the group grows when a pod needs it to"),
    };
    match text(&seen["health"]) {
        "Unhealthy" => [Condition::unready("Unhealthy", unhealthy), can_grow],
        _ => [Condition::healthy(format!("{id} has these bounds")), can_grow],
    }
}
