//! The DaemonSets of a Linux worker with OVN, which take 354m and 2413Mi of every node.

use serde_json::{Value, json};

use crate::cloud::Cloud;
use crate::keys;

/// Namespace without `openshift-`, name, millicores, MiB, and the `enable-ds-eviction` annotation.
type Daemon = (&'static str, &'static str, u32, u32, Option<bool>);

const DAEMONS: [Daemon; 13] = [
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
];

/// The platform's DaemonSets as manifests. Their pods tolerate every taint and are `system-node-critical`.
pub fn daemon_sets(cloud: &dyn Cloud) -> Vec<Value> {
    let disk_driver = ("cluster-csi-drivers", cloud.csi_daemon_set(), 30, 150, Some(false));
    DAEMONS.into_iter().chain([disk_driver]).map(daemon_set).collect()
}

fn daemon_set((namespace, name, milli_cpu, memory_mib, evict): Daemon) -> Value {
    let labels = json!({ keys::PLATFORM_DAEMON: name });
    let mut pod_metadata = json!({ "labels": labels });
    if let Some(evict) = evict {
        pod_metadata["annotations"]["cluster-autoscaler.kubernetes.io/enable-ds-eviction"] = json!(evict.to_string());
    }
    // A node that a manifest makes may have no such label, and runs them too.
    let not_windows = json!({ "key": "kubernetes.io/os", "operator": "NotIn", "values": ["windows"] });
    let nodes = json!({ "nodeSelectorTerms": [{ "matchExpressions": [not_windows] }] });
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
                    "affinity": { "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": nodes } },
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
