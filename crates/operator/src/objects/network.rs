//! Who may talk to whom: the autoscaler's NetworkPolicies, and the registration of the webhooks.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{METRICS_PORT, object, pod_labels};
use crate::PROGRAM;
use crate::cache::{GROUP, items};
use crate::environment::Environment;

/// They name OpenShift's DNS pods and API port, so they would cut the autoscaler off anywhere else.
pub fn policies(environment: &Environment) -> [Value; 4] {
    let policy = |suffix, mut spec: Value| {
        spec["podSelector"] = json!({ "matchLabels": pod_labels(environment) });
        object(environment, "NetworkPolicy", suffix, json!({}), spec)
    };
    let egress = |rule| json!({ "policyTypes": ["Egress"], "egress": [rule] });
    let port = |protocol, number: u16| json!({ "protocol": protocol, "port": number });
    let dns = json!({
        "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": "openshift-dns" } },
        "podSelector": { "matchLabels": { "dns.operator.openshift.io/daemonset-dns": "default" } },
    });
    [
        policy("-allow-egress-to-dns", egress(json!({ "to": [dns], "ports": [port("TCP", 5353), port("UDP", 5353)] }))),
        policy("-allow-egress-to-api-server", egress(json!({ "ports": [port("TCP", 6443)] }))),
        policy(
            "-allow-ingress-to-metrics",
            json!({ "policyTypes": ["Ingress"], "ingress": [{ "ports": [port("TCP", METRICS_PORT)] }] }),
        ),
        policy("-default-deny", json!({ "policyTypes": ["Egress", "Ingress"] })),
    ]
}

/// Without an `authority` of our own, OpenShift is asked to inject one, and what `live` has is kept.
pub fn webhooks(environment: &Environment, authority: Option<Vec<u8>>, live: &Value) -> Value {
    let is_injected = authority.is_none();
    let authority = authority.map(|pem| json!(ByteString(pem)));
    let webhook = |resource, version| {
        let (name, path) = (format!("{resource}.{GROUP}"), format!("/validate-{resource}"));
        let mut client = match &environment.webhooks_url {
            Some(url) => json!({ "url": format!("{}{path}", url.trim_end_matches('/')) }),
            None => {
                let namespace = environment.own_namespace();
                json!({ "service": { "name": environment.webhooks_service, "namespace": namespace, "path": path } })
            }
        };
        let present = items(&live["webhooks"]).iter().find(|webhook| webhook["name"] == name);
        client["caBundle"] = json!(authority.as_ref().or(present.map(|webhook| &webhook["clientConfig"]["caBundle"])));
        json!({
            "name": name,
            "clientConfig": client,
            "rules": [{
                "apiGroups": [GROUP], "apiVersions": [version], "resources": [resource],
                "operations": ["CREATE", "UPDATE"],
            }],
            "failurePolicy": "Ignore", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        })
    };
    json!({
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {
            "name": GROUP,
            "labels": { "k8s-app": PROGRAM },
            "annotations": { "service.beta.openshift.io/inject-cabundle": is_injected.to_string() },
        },
        "webhooks": [webhook("clusterautoscalers", "v1"), webhook("machineautoscalers", "v1beta1")],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A lab has no network behind its Services, so its API server is given a URL instead.
    #[test]
    fn in_a_cluster_the_webhooks_are_behind_the_stock_service_and_keep_an_injected_authority() {
        let environment = Environment::read(|_| None).unwrap();
        let injected =
            json!({ "name": "clusterautoscalers.autoscaling.openshift.io", "clientConfig": { "caBundle": "cGVt" } });
        let service = json!({
            "name": "cluster-autoscaler-operator", "namespace": "openshift-machine-api", "path": "/validate-clusterautoscalers",
        });
        let wanted = webhooks(&environment, None, &json!({ "webhooks": [injected] }));
        assert_eq!(wanted["webhooks"][0]["clientConfig"], json!({ "service": service, "caBundle": "cGVt" }));
    }
}
