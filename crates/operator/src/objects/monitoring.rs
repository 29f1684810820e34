//! The Service, ServiceMonitor and PrometheusRule, with the stock names and expressions.

use serde_json::{Value, json};

use super::{METRICS_PORT, object};
use crate::environment::Environment;

fn app(environment: &Environment) -> Value {
    json!({ "k8s-app": environment.app() })
}

pub fn service(environment: &Environment) -> Value {
    let port = json!({ "name": "metrics", "port": METRICS_PORT, "protocol": "TCP", "targetPort": "metrics" });
    object(
        environment,
        "Service",
        "",
        app(environment),
        json!({ "type": "ClusterIP", "ports": [port], "selector": app(environment) }),
    )
}

pub fn service_monitor(environment: &Environment) -> Value {
    // Every version of the CRD takes the scheme in lower case.
    let endpoint = json!({
        "port": "metrics", "scheme": "http", "interval": "30s",
        "bearerTokenFile": "/var/run/secrets/kubernetes.io/serviceaccount/token",
    });
    let spec = json!({
        "endpoints": [endpoint],
        "selector": { "matchLabels": app(environment) },
        "namespaceSelector": { "matchNames": [environment.namespace] },
    });
    object(environment, "ServiceMonitor", "", app(environment), spec)
}

pub fn alerts(environment: &Environment) -> Value {
    let alert = |name: &str, expression: String, span, severity, summary: &str, description: &str| {
        json!({
            "alert": format!("ClusterAutoscaler{name}"), "expr": expression, "for": span,
            "labels": { "severity": severity }, "annotations": { "summary": summary, "description": description },
        })
    };
    let ours = |metric| format!("cluster_autoscaler_{metric}{{service=\"{}\"}}", environment.deployment());
    let limit = |name, reason, field| {
        let skipped = format!("cluster_autoscaler_skipped_scale_events_count{{direction=\"up\",reason=\"{reason}\"}}");
        alert(
            name,
            format!("increase({skipped}[15m]) > 0"),
            "15m",
            "info",
            &format!("The cluster's limit on {field} keeps it from growing"),
            &format!(
                "Pods wait for a node that would pass spec.resourceLimits.{field}.max of the ClusterAutoscaler. \
                 Every node counts toward it, also those of the control plane. Raise it, or run fewer pods."
            ),
        )
    };
    let mut rules = vec![
        alert(
            "UnschedulablePods",
            format!("{} > 0", ours("unschedulable_pods_count")),
            "20m",
            "info",
            "{{ $value }} pods wait for a node",
            "Pods have been without a node for 20 minutes. `oc bellows explain` tells why no group grows for them.",
        ),
        alert(
            "NotSafeToScale",
            format!("{} != 1", ours("cluster_safe_to_autoscale")),
            "15m",
            "warning",
            "The autoscaler has stopped scaling",
            "Too many nodes are not ready, or the autoscaler cannot see the whole cluster. \
             `oc bellows explain` and the autoscaler's log tell which.",
        ),
        limit("UnableToScaleCPULimitReached", "CpuResourceLimit", "cores"),
        limit("UnableToScaleMemoryLimitReached", "MemoryResourceLimit", "memory"),
    ];
    // No ClusterOperator reports on this autoscaler.
    if environment.beside {
        rules.push(alert(
            "BellowsNotRunning",
            format!("absent(up{{service=\"{}\"}} == 1)", environment.deployment()),
            "15m",
            "warning",
            "bellows is installed but does not run",
            "Its pod is down, or a ClusterAutoscaler exists and has put the stock autoscaler in charge. \
             `oc describe bellowsautoscaler default` tells which.",
        ));
    }
    let labels = json!({ "prometheus": "k8s", "role": "alert-rules" });
    object(
        environment,
        "PrometheusRule",
        "",
        labels,
        json!({ "groups": [{ "name": "general.rules", "rules": rules }] }),
    )
}
