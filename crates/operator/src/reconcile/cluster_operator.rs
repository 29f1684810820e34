//! The ClusterOperator, by which OpenShift's upgrades know that this component is at its version.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Pass;
use super::autoscaler::is_rolled_out;
use super::status::Condition;
use crate::PROGRAM;
use crate::cache::{CLUSTER_OPERATOR, Cache, GROUP, Source, condition, text};
use crate::environment::Environment;
use crate::objects::VERSION_ANNOTATION;

/// The stock operator reports the third failed check, and checks every 15 s.
const TOLERANCE: Duration = Duration::from_secs(30);

pub async fn reconcile(pass: &mut Pass<'_>, degraded_since: &mut Option<Instant>) -> Result<()> {
    let mut live = pass.cache.one(Source::ClusterOperator).clone();
    if live.is_null() {
        let empty = json!({ "kind": "ClusterOperator", "metadata": { "name": CLUSTER_OPERATOR }, "spec": {} });
        return pass.writer.apply(Source::ClusterOperator, empty).await.map(drop);
    }
    let problem = problem(pass.cache);
    *degraded_since = problem.as_ref().map(|_| degraded_since.unwrap_or_else(Instant::now));
    let is_lasting = degraded_since.is_some_and(|since| since.elapsed() >= TOLERANCE);
    // A blip changes nothing. Nor does a restart of ours clear a problem that was reported before.
    if problem.is_some() && !is_lasting && live["status"]["conditions"].is_array() {
        return Ok(());
    }
    let mut status = status(pass.environment, pass.cache, problem.map(|problem| (problem, is_lasting)));
    status["relatedObjects"] = related(pass.environment);
    if let Some(extension) = live["status"].get("extension") {
        status["extension"] = extension.clone();
    }
    pass.writer.status(Source::ClusterOperator, &mut live, status).await
}

fn problem(cache: &Cache) -> Option<Condition> {
    let machine_api = |kind| text(&condition(cache.one(Source::MachineApiOperator), kind)["status"]);
    if (machine_api("Available"), machine_api("Degraded")) != ("True", "False") {
        return Some(Condition::new("Degraded", true, "MissingDependency", "machine-api not ready"));
    }
    let why =
        [Source::ClusterAutoscaler, Source::Deployment].into_iter().find_map(|kind| cache.endpoint(kind).err())?;
    Some(Condition::new("Degraded", true, "UnableToCheckAutoscalers", why))
}

/// The version moves only once the autoscaler runs at it. `problem` comes with whether it has lasted.
fn status(environment: &Environment, cache: &Cache, problem: Option<(Condition, bool)>) -> Value {
    let reported = cache.reported_version();
    let release = if environment.release.is_empty() { reported } else { &environment.release };
    let deployment = cache.one(Source::Deployment);
    let is_current =
        environment.release.is_empty() || deployment["metadata"]["annotations"][VERSION_ANNOTATION] == release;
    let is_settled = cache.one(Source::ClusterAutoscaler).is_null() || (is_current && is_rolled_out(deployment));
    let progressing = |message| Condition::new("Progressing", true, "SyncingResources", message);
    let minor = |version: &str| version.trim_start_matches('v').split('.').take(2).collect::<Vec<_>>().join(".");
    let (active, version) = match problem {
        Some((degraded, true)) => (degraded, reported),
        Some((degraded, false)) => (progressing(degraded.message), reported),
        None if !is_settled => (progressing(format!("updating to {release}")), reported),
        // An upgrade has to be seen to progress. This write wakes the pass that ends it.
        None if !reported.is_empty() && minor(reported) != minor(release) => {
            (progressing(format!("upgrading operator version to {release}")), release)
        }
        None => (Condition::new("Available", true, "AsExpected", format!("at version {release}")), release),
    };
    let usual = [("Available", "True"), ("Progressing", "False"), ("Degraded", "False"), ("Upgradeable", "True")];
    let conditions = usual.map(|(kind, status)| match active.r#type == kind {
        true => json!(active),
        false => json!({ "type": kind, "status": status }),
    });
    let versions: Vec<_> =
        (!version.is_empty()).then(|| json!({ "name": "operator", "version": version })).into_iter().collect();
    json!({ "conditions": conditions, "versions": versions })
}

/// What must-gather collects. An empty name stands for all of a kind, which spares a watch on every Machine.
fn related(environment: &Environment) -> Value {
    let all = |group, resource, namespace: &str| json!({ "group": group, "resource": resource, "name": "", "namespace": namespace });
    let named = |group, resource, name: &str| json!({ "group": group, "resource": resource, "name": name });
    let (rbac, own_namespace, namespace) =
        ("rbac.authorization.k8s.io", environment.own_namespace(), &*environment.namespace);
    let mut objects =
        vec![all(GROUP, "machineautoscalers", own_namespace), all(GROUP, "clusterautoscalers", own_namespace)];
    objects.extend(
        [PROGRAM, CLUSTER_OPERATOR, &format!("{PROGRAM}:cluster-reader")].map(|name| named(rbac, "clusterroles", name)),
    );
    objects.extend([PROGRAM, CLUSTER_OPERATOR].map(|name| named(rbac, "clusterrolebindings", name)));
    objects.extend(["machinesets", "machines"].map(|resource| all("machine.openshift.io", resource, namespace)));
    objects.extend([own_namespace, namespace].map(|name| named("", "namespaces", name)));
    objects.dedup();
    objects.into()
}

#[cfg(test)]
mod tests {
    use bellows_client::Endpoint;

    use super::*;
    use crate::cache::{Store, items};

    /// The condition that has a reason, and the version, for an operator of 4.21.0.
    fn report(reported: &str, deployed: Option<&str>, problem: Option<bool>) -> (String, String) {
        let mut objects = vec![(
            Source::ClusterOperator,
            json!({ "status": { "versions": [{ "name": "operator", "version": reported }] } }),
        )];
        if let Some(version) = deployed {
            let metadata = json!({ "annotations": { VERSION_ANNOTATION: version } });
            objects.push((Source::Deployment, json!({ "metadata": metadata, "status": { "availableReplicas": 1 } })));
            objects.push((Source::ClusterAutoscaler, json!({})));
        }
        let store = |object: Value| Store::Listed(Endpoint::core(""), [(Default::default(), object.into())].into());
        let cache = Cache(objects.into_iter().map(|(source, object)| (source, store(object))).collect());
        let environment = Environment::read(|name| (name == "RELEASE_VERSION").then(|| "4.21.0".into())).unwrap();
        let problem = problem.map(|is_lasting| (super::problem(&cache).unwrap(), is_lasting));
        let status = status(&environment, &cache, problem);
        let active = items(&status["conditions"]).iter().find(|condition| condition["reason"].is_string()).unwrap();
        (text(&active["type"]).into(), text(&status["versions"][0]["version"]).into())
    }

    #[test]
    fn the_version_moves_only_when_all_is_well_and_rolled_out() {
        let is = |condition: &str, version: &str| (condition.to_owned(), version.to_owned());
        assert_eq!(report("4.20.3", Some("4.20.3"), None), is("Progressing", "4.20.3"));
        assert_eq!(report("4.20.3", Some("4.21.0"), Some(false)), is("Progressing", "4.20.3"));
        assert_eq!(report("4.20.3", Some("4.21.0"), Some(true)), is("Degraded", "4.20.3"));
        assert_eq!(report("4.20.3", Some("4.21.0"), None), is("Progressing", "4.21.0"));
        assert_eq!(report("4.21.0", Some("4.21.0"), None), is("Available", "4.21.0"));
        assert_eq!(report("", None, None), is("Available", "4.21.0"));
    }
}
