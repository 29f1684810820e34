//! The ClusterAutoscaler: its Deployment, what goes with that, and its status.
//!
//! An invalid resource leaves the running autoscaler as it is. Once the resource is gone, the garbage collector takes
//! everything that it owned.

use anyhow::Result;
use bellows_ingest::settings::resources::{ClusterAutoscaler, Release};
use serde_json::{Value, json};

use super::status::{ClusterStatus, Condition, Findings, stored};
use super::writer::Kept;
use super::{Pass, beside, is_stale, worse};
use crate::objects;
use crate::world::{Source, is_deleting, key_of, text};

pub async fn reconcile(pass: &mut Pass<'_>) -> Result<()> {
    let (mut resource, live) = (pass.world.one(Source::ClusterAutoscaler).clone(), pass.world.one(Source::Deployment));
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
            let companions = keep_companions(pass, &resource).await;
            let deployed = match beside::standby(pass.world) {
                Some(why) => {
                    pass.writer.event(&resource, "Standby", &why).await;
                    Ok(Condition::unready("Standby", why))
                }
                None => keep_deployment(pass, &resource, &valid).await.map(|kept| readiness(pass, kept, &warnings)),
            };
            match deployed {
                Err(error) if is_stale(&error) => return worse(companions, Err(error)),
                Err(error) => (Condition::unready("WriteFailed", format!("{error:#}")), Err(error)),
                Ok(ready) => (ready, companions),
            }
        }
    };
    let findings = Findings::of(pass.world);
    let growth = findings.as_ref().and_then(|findings| findings.growth.as_ref());
    let can_grow = match (&findings, growth.map(|growth| &growth.cluster)) {
        (_, Some(Some(obstacle))) => Condition::blocked(&obstacle.reason, &obstacle.message),
        (_, Some(None)) => Condition::free("nothing keeps a waiting pod from its node"),
        (Some(_), None) => Condition::untold("the autoscaler that runs does not say"),
        (None, None) => Condition::untold("no running autoscaler has reported"),
    };
    let status = ClusterStatus {
        observed_generation: resource["metadata"]["generation"].as_i64(),
        nodes: findings.as_ref().and_then(|findings| findings.stock["nodes"].as_i64()),
        pending_pods: growth.map(|growth| growth.pending.into()),
        conditions: vec![ready, can_grow],
    };
    worse(outcome, pass.writer.status(Source::ClusterAutoscaler, &mut resource, stored(status)).await)
}

async fn keep_companions(pass: &mut Pass<'_>, resource: &Value) -> Result<()> {
    let environment = pass.environment;
    let mut wanted = vec![
        (Source::Service, objects::service(environment)),
        (Source::ServiceMonitor, objects::service_monitor(environment)),
        (Source::PrometheusRule, objects::alerts(environment)),
    ];
    if pass.world.is_openshift() && pass.world.release(environment) >= Release::v4(21) {
        wanted.extend(objects::policies(environment).map(|policy| (Source::NetworkPolicies, policy)));
    }
    let mut outcome = Ok(());
    for (source, object) in wanted {
        outcome = worse(outcome, keep_owned(pass, resource, source, object).await.map(drop));
    }
    outcome
}

async fn keep_deployment(pass: &mut Pass<'_>, resource: &Value, valid: &ClusterAutoscaler) -> Result<Kept> {
    pass.world.endpoint(Source::Deployment).map_err(|why| anyhow::anyhow!("{why}"))?;
    let wanted = objects::deployment(pass.environment, pass.world, valid);
    let kept = keep_owned(pass, resource, Source::Deployment, wanted).await?;
    let (reason, verb) = match kept {
        Kept::Created => ("SuccessfulCreate", "Created"),
        Kept::Updated => ("SuccessfulUpdate", "Updated"),
        Kept::Unchanged => return Ok(kept),
    };
    pass.writer.event(resource, reason, &format!("{verb} the Deployment {}", pass.environment.deployment())).await;
    Ok(kept)
}

async fn keep_owned(pass: &mut Pass<'_>, resource: &Value, source: Source, mut object: Value) -> Result<Kept> {
    object["metadata"]["ownerReferences"] = json!([{
        "apiVersion": resource["apiVersion"], "kind": resource["kind"], "name": resource["metadata"]["name"],
        "uid": resource["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true,
    }]);
    let is_new = pass.world.get(source, &key_of(&object)).is_none();
    let kept = pass.writer.keep(source, object).await;
    if let Some(error) = kept.as_ref().err().filter(|error| !is_stale(error)) {
        let reason = if is_new { "FailedCreate" } else { "FailedUpdate" };
        pass.writer.event(resource, reason, &format!("{error:#}")).await;
    }
    kept
}

fn readiness(pass: &Pass, kept: Kept, warnings: &[String]) -> Condition {
    let (deployment, name) = (pass.world.one(Source::Deployment), pass.environment.deployment());
    if deployment["spec"]["replicas"] == 0 {
        return Condition::unready("Stopped", format!("the Deployment {name} is scaled to 0"));
    }
    if kept != Kept::Unchanged || !is_rolled_out(deployment) {
        return Condition::unready(
            "Starting",
            format!("the Deployment {name} has no available pod with this spec yet"),
        );
    }
    match Findings::of(pass.world).map(|findings| text(&findings.stock["health"])) {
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
