//! The DaemonSets of an AWS worker with OVN, which take 354m and 2413Mi of every node.

use serde_json::{Value, json};

use crate::keys;

/// Namespace without `openshift-`, name, millicores, MiB, and the `enable-ds-eviction` annotation.
type Daemon = (&'static str, &'static str, u32, u32, Option<bool>);

const DAEMONS: [Daemon; 14] = [
    ("ovn-kubernetes", "ovnkube-node", 120, 1630, Some(false)),
    ("multus", "multus", 10, 65, Some(false)),
    ("multus", "multus-additional-cni-plugins", 10, 10, Some(false)),
    ("multus", "network-metrics-daemon", 20, 120, None),
    ("network-diagnostics", "network-check-target", 10, 15, None),
    ("network-operator", "iptables-alerter", 10, 65, Some(false)),
    ("dns", "dns-default", 60, 110, Some(true)),
    ("dns", "node-resolver", 5, 21, None),
    ("machine-config-operator", "machine-config-daemon", 40, 100, None),
    ("monitoring", "node-exporter", 9, 47, Some(false)),
    ("image-registry", "node-ca", 10, 10, None),
    ("cluster-node-tuning-operator", "tuned", 10, 50, None),
    ("ingress-canary", "ingress-canary", 10, 20, None),
    ("cluster-csi-drivers", "aws-ebs-csi-driver-node", 30, 150, Some(false)),
];

/// The platform's DaemonSets as manifests. Their pods tolerate every taint and are `system-node-critical`.
pub fn daemon_sets() -> Vec<Value> {
    DAEMONS.into_iter().map(daemon_set).collect()
}

fn daemon_set((namespace, name, milli_cpu, memory_mib, evict): Daemon) -> Value {
    let labels = json!({ keys::PLATFORM_DAEMON: name });
    let mut pod_metadata = json!({ "labels": labels });
    if let Some(evict) = evict {
        pod_metadata["annotations"]["cluster-autoscaler.kubernetes.io/enable-ds-eviction"] = json!(evict.to_string());
    }
    json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": { "name": name, "namespace": format!("openshift-{namespace}"), "labels": labels },
        "spec": {
            "selector": { "matchLabels": labels },
            "template": {
                "metadata": pod_metadata,
                "spec": {
                    "priorityClassName": "system-node-critical",
                    "automountServiceAccountToken": false,
                    "tolerations": [{ "operator": "Exists" }],
                    "containers": [{
                        "name": name,
                        "image": "simulated",
                        "resources": {
                            "requests": { "cpu": format!("{milli_cpu}m"), "memory": format!("{memory_mib}Mi") },
                        },
                    }],
                },
            },
        },
    })
}
