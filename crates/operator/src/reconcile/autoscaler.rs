//! The ClusterAutoscaler: its Deployment, what goes with that, and its status.
//!
//! An invalid resource leaves the running autoscaler as it is. Once the resource is gone, the garbage collector takes
//! everything that it owned.

use anyhow::Result;
use bellows_ingest::settings::resources::{ClusterAutoscaler, Release};
use serde_json::{Value, json};

use super::status::{AutoscalerReport, ClusterStatus, Condition, stored};
use super::writer::Applied;
use super::{Pass, beside, is_stale, worse};
use crate::cache::{Source, is_deleting, key_of, text};
use crate::objects;

pub async fn reconcile(pass: &mut Pass<'_>) -> Result<()> {
    let (mut resource, live) = (pass.cache.one(Source::ClusterAutoscaler).clone(), pass.cache.one(Source::Deployment));
    if is_deleting(&resource) && !live.is_null() && !is_deleting(live) {
        return pass.writer.delete(Source::Deployment, live).await;
    }
    if resource.is_null() || is_deleting(&resource) {
        return Ok(());
    }
    let read = ClusterAutoscaler::from_value(&resource);
    let (ready, outcome) = match read.and_then(|read| read.validate(&pass.environment.name).map(|()| read)) {
        Err(invalid) => {
            pass.writer.event(&resource, "FailedValidation", &invalid.to_string()).await;
            (Condition::unready("Invalid", invalid), Ok(()))
        }
        Ok(valid) => {
            let warnings = valid.warnings();
            for warning in &warnings {
                pass.writer.event(&resource, "IneffectiveSetting", warning).await;
            }
            // Monitoring that cannot be set up is no reason to do without an autoscaler.
            let supporting = apply_supporting_objects(pass, &resource).await;
            let deployed = match beside::standby(pass.cache) {
                Some(why) => {
                    pass.writer.event(&resource, "Standby", &why).await;
                    Ok(Condition::unready("Standby", why))
                }
                None => {
                    apply_deployment(pass, &resource, &valid).await.map(|applied| readiness(pass, applied, &warnings))
                }
            };
            match deployed {
                Err(error) if is_stale(&error) => return worse(supporting, Err(error)),
                Err(error) => (Condition::unready("WriteFailed", format!("{error:#}")), Err(error)),
                Ok(ready) => (ready, supporting),
            }
        }
    };
    let report = AutoscalerReport::of(pass.cache);
    let growth = report.as_ref().and_then(|report| report.growth.as_ref());
    let can_grow = match (&report, growth.map(|growth| &growth.cluster)) {
        (_, Some(Some(obstacle))) => Condition::blocked(&obstacle.reason, &obstacle.message),
        (_, Some(None)) => Condition::allowed("nothing keeps a waiting pod from its node"),
        (Some(_), None) => Condition::unknown("the autoscaler that runs does not say"),
        (None, None) => Condition::unknown("no running autoscaler has reported"),
    };
    let status = ClusterStatus {
        observed_generation: resource["metadata"]["generation"].as_i64(),
        nodes: report.as_ref().and_then(|report| report.stock["nodes"].as_i64()),
        pending_pods: growth.map(|growth| growth.pending.into()),
        conditions: vec![ready, can_grow],
    };
    worse(outcome, pass.writer.status(Source::ClusterAutoscaler, &mut resource, stored(status)).await)
}

async fn apply_supporting_objects(pass: &mut Pass<'_>, resource: &Value) -> Result<()> {
    let environment = pass.environment;
    let mut wanted = vec![
        (Source::Service, objects::service(environment)),
        (Source::ServiceMonitor, objects::service_monitor(environment)),
        (Source::PrometheusRule, objects::alerts(environment)),
    ];
    if pass.cache.is_openshift() && pass.cache.release(environment) >= Release::v4(21) {
        wanted.extend(objects::policies(environment).map(|policy| (Source::NetworkPolicies, policy)));
    }
    let mut outcome = Ok(());
    for (source, object) in wanted {
        outcome = worse(outcome, apply_owned(pass, resource, source, object).await.map(drop));
    }
    outcome
}

async fn apply_deployment(pass: &mut Pass<'_>, resource: &Value, valid: &ClusterAutoscaler) -> Result<Applied> {
    pass.cache.endpoint(Source::Deployment).map_err(|why| anyhow::anyhow!("{why}"))?;
    let wanted = objects::deployment(pass.environment, pass.cache, valid);
    let applied = apply_owned(pass, resource, Source::Deployment, wanted).await?;
    let (reason, verb) = match applied {
        Applied::Created => ("SuccessfulCreate", "Created"),
        Applied::Updated => ("SuccessfulUpdate", "Updated"),
        Applied::Unchanged => return Ok(applied),
    };
    pass.writer.event(resource, reason, &format!("{verb} the Deployment {}", pass.environment.deployment())).await;
    Ok(applied)
}

async fn apply_owned(pass: &mut Pass<'_>, resource: &Value, source: Source, mut object: Value) -> Result<Applied> {
    object["metadata"]["ownerReferences"] = json!([{
        "apiVersion": resource["apiVersion"], "kind": resource["kind"], "name": resource["metadata"]["name"],
        "uid": resource["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true,
    }]);
    let is_new = pass.cache.get(source, &key_of(&object)).is_none();
    let applied = pass.writer.apply(source, object).await;
    if let Some(error) = applied.as_ref().err().filter(|error| !is_stale(error)) {
        let reason = if is_new { "FailedCreate" } else { "FailedUpdate" };
        pass.writer.event(resource, reason, &format!("{error:#}")).await;
    }
    applied
}

fn readiness(pass: &Pass, applied: Applied, warnings: &[String]) -> Condition {
    let (deployment, name) = (pass.cache.one(Source::Deployment), pass.environment.deployment());
    if deployment["spec"]["replicas"] == 0 {
        return Condition::unready("Stopped", format!("the Deployment {name} is scaled to 0"));
    }
    if applied != Applied::Unchanged || !is_rolled_out(deployment) {
        return Condition::unready(
            "Starting",
            format!("the Deployment {name} has no available pod with this spec yet"),
        );
    }
    match AutoscalerReport::of(pass.cache).map(|report| text(&report.stock["health"])) {
        Some("Unhealthy") => Condition::unready("Unhealthy", "too many nodes are not ready, so nothing is scaled"),
        _ if warnings.is_empty() => Condition::healthy("the autoscaler runs with this spec"),
        _ => Condition::new("Ready", true, "Warning", warnings.join("; ")),
    }
}

pub fn is_rolled_out(deployment: &Value) -> bool {
    let status = &deployment["status"];
    status["observedGeneration"] == deployment["metadata"]["generation"]
        && status["updatedReplicas"] == status["replicas"]
        && status["availableReplicas"].as_i64() > Some(0)
}
