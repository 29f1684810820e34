//! The autoscaler's Deployment. On OpenShift it is the stock one, so that swapping the operator restarts nothing.

use bellows_ingest::settings::resources::ClusterAutoscaler;
use serde_json::{Value, json};

use super::{METRICS_PORT, object, pod_labels};
use crate::cache::{Cache, Source};
use crate::environment::Environment;

pub const VERSION_ANNOTATION: &str = "release.openshift.io/version";
const MASTER: &str = "node-role.kubernetes.io/master";

pub fn deployment(environment: &Environment, cache: &Cache, resource: &ClusterAutoscaler) -> Value {
    let (live, installation) = (cache.one(Source::Deployment), cache.installation(environment));
    // An operator on a workstation knows neither the image nor the release, and must not change them.
    let running = live["spec"]["template"]["spec"]["containers"][0]["image"].as_str();
    let image = environment.image.as_deref().or(running).unwrap_or(concat!("bellows:", env!("CARGO_PKG_VERSION")));
    let running = live["metadata"]["annotations"][VERSION_ANNOTATION].as_str();
    let release = running.filter(|_| environment.release.is_empty()).unwrap_or(&environment.release);

    let mut variables: Vec<_> =
        installation.variables().into_iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
    if environment.beside {
        // The holder of the Lease tells which autoscaler is in charge.
        variables.push(json!({ "name": "POD_NAME", "valueFrom": { "fieldRef": { "fieldPath": "metadata.name" } } }));
    }
    let mut container = json!({
        "name": "cluster-autoscaler",
        "image": image,
        "command": ["cluster-autoscaler"],
        "args": resource.arguments(&installation),
        "env": variables,
        "ports": [{ "name": "metrics", "containerPort": METRICS_PORT }],
        "resources": { "requests": { "cpu": "10m", "memory": "20Mi" } },
    });
    if environment.probes {
        container["livenessProbe"] = json!({ "httpGet": { "path": "/health-check", "port": "metrics" } });
    }
    let mut pod = json!({
        "serviceAccountName": environment.service_account,
        "priorityClassName": "system-cluster-critical",
        "nodeSelector": { MASTER: "", "beta.kubernetes.io/os": "linux" },
        "tolerations": [{ "key": "CriticalAddonsOnly", "operator": "Exists" }, tolerate(MASTER)],
    });
    if !cache.is_openshift() {
        // The control plane may have no nodes, and nothing fills in a security context.
        pod["nodeSelector"] = json!({ "kubernetes.io/os": "linux" });
        pod["tolerations"][1] = tolerate("node-role.kubernetes.io/control-plane");
        container["securityContext"] = json!({
            "runAsNonRoot": true, "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"] }, "seccompProfile": { "type": "RuntimeDefault" },
        });
    }
    pod["containers"] = json!([container]);

    let annotations = json!({
        "scheduler.alpha.kubernetes.io/critical-pod": "",
        VERSION_ANNOTATION: release,
        "target.workload.openshift.io/management": r#"{"effect": "PreferredDuringScheduling"}"#,
    });
    let labels = pod_labels(environment);
    let template = json!({ "metadata": { "labels": labels, "annotations": annotations }, "spec": pod });
    let spec = json!({ "selector": { "matchLabels": labels }, "template": template });
    let mut deployment = object(environment, "Deployment", "", json!({}), spec);
    deployment["metadata"]["annotations"] = annotations;
    deployment
}

fn tolerate(role: &str) -> Value {
    json!({ "key": role, "operator": "Exists", "effect": "NoSchedule" })
}
