//! A cluster's objects as `oc get -o json` prints them, with the fields of real ones that bellows has to skip.

use serde_json::{Value, json};

const CREATED: &str = "2026-01-02T15:04:05Z";
const REPLICAS: usize = 15;
const DAEMON_SETS: usize = 5;

/// `variables` is the number of environment variables in each pod.
pub fn objects(nodes: usize, pods: usize, variables: usize) -> impl Iterator<Item = Value> {
    let workloads = (pods - nodes * DAEMON_SETS).div_ceil(REPLICAS);
    let pods = (0..pods).map(move |number| match number.checked_sub(nodes * DAEMON_SETS) {
        Some(rest) => pod(number, number % nodes, "ReplicaSet", rest / REPLICAS, variables),
        None => pod(number, number % nodes, "DaemonSet", number / nodes, variables),
    });
    ((0..nodes).map(node).chain(pods))
        .chain((0..workloads).map(move |app| controller("ReplicaSet", app, variables)))
        .chain((0..DAEMON_SETS).map(move |app| controller("DaemonSet", app, variables)))
}

fn metadata(name: String, number: usize) -> Value {
    json!({
        "name": name, "creationTimestamp": CREATED, "resourceVersion": (1_000_000 + number).to_string(),
        "uid": format!("6f1c2a9e-41b7-4c55-9d0e-{number:012x}"),
    })
}

fn image(number: usize) -> String {
    format!("registry.example/team/service@sha256:{number:064x}")
}

fn conditions(names: &[&str], status: &str) -> Vec<Value> {
    let condition =
        |name| json!({ "type": name, "status": status, "lastProbeTime": null, "lastTransitionTime": CREATED });
    names.iter().map(condition).collect()
}

fn node(number: usize) -> Value {
    let (name, zone) = (format!("node-{number}"), format!("us-east-1{}", ["a", "b", "c"][number % 3]));
    let size = json!({ "cpu": "15500m", "memory": "63470132Ki", "ephemeral-storage": "114345831029", "pods": "250" });
    let mut metadata = metadata(name.clone(), number);
    metadata["labels"] = json!({
        "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
        "node-role.kubernetes.io/worker": "", "node.kubernetes.io/instance-type": "m6i.4xlarge",
        "topology.kubernetes.io/region": "us-east-1", "topology.kubernetes.io/zone": zone,
    });
    metadata["annotations"] = json!({
        "machine.openshift.io/machine": format!("openshift-machine-api/worker-{number}"),
        "machineconfiguration.openshift.io/state": "Done",
    });
    let pressures = conditions(&["MemoryPressure", "DiskPressure", "PIDPressure"], "False");
    let images: Vec<_> = (0..40).map(|at| json!({ "names": [image(at)], "sizeBytes": 400_000_000 + at })).collect();
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": metadata,
        "spec": { "providerID": format!("aws:///{zone}/i-{number:017x}") },
        "status": {
            "capacity": size, "allocatable": size, "images": images,
            "conditions": ([pressures, conditions(&["Ready"], "True")].concat()),
        },
    })
}

fn template(app: usize, variables: usize) -> Value {
    let variable =
        |at| json!({ "name": format!("SETTING_{at}"), "value": format!("https://service-{at}.example:8443") });
    let probe = json!({
        "httpGet": { "path": "/healthz", "port": 8080, "scheme": "HTTP" },
        "failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1,
    });
    let toleration = |key| json!({ "key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300 });
    json!({
        "metadata": { "labels": { "app": format!("app-{app}"), "pod-template-hash": format!("{app:010x}") } },
        "spec": {
            "containers": [{
                "name": "main", "image": image(app), "imagePullPolicy": "IfNotPresent",
                "env": (0..variables).map(variable).collect::<Vec<_>>(),
                "ports": [{ "containerPort": 8080, "name": "http", "protocol": "TCP" }],
                "livenessProbe": probe, "readinessProbe": probe,
                "resources": { "requests": { "cpu": format!("{}m", 50 + app % 40 * 10), "memory": "512Mi" } },
                "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
                "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
                "volumeMounts": [{ "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": "access" }],
            }],
            "dnsPolicy": "ClusterFirst", "priority": 0, "restartPolicy": "Always", "schedulerName": "default-scheduler",
            "serviceAccountName": "default", "terminationGracePeriodSeconds": 30,
            "tolerations": (["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].map(toleration)),
            "volumes": [{ "name": "access", "projected": { "defaultMode": 420, "sources": [
                { "serviceAccountToken": { "expirationSeconds": 3607, "path": "token" } },
                { "configMap": { "name": "kube-root-ca.crt", "items": [{ "key": "ca.crt", "path": "ca.crt" }] } },
                { "downwardAPI": { "items": [{ "path": "namespace", "fieldRef": { "fieldPath": "metadata.namespace" } }] } },
            ] } }],
        },
    })
}

fn controller(kind: &str, app: usize, variables: usize) -> Value {
    let mut metadata = metadata(format!("app-{app}"), app);
    metadata["namespace"] = json!(format!("team-{}", app % 100));
    let spec = json!({ "replicas": REPLICAS, "template": template(app, variables) });
    json!({ "apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec })
}

fn pod(number: usize, node: usize, kind: &str, app: usize, variables: usize) -> Value {
    let (mut pod, address) = (template(app, variables), format!("10.128.{}.{}", number / 250 % 250, number % 250));
    let mut metadata = metadata(format!("app-{app}-{number:05x}"), number);
    metadata["namespace"] = json!(format!("team-{}", app % 100));
    metadata["labels"] = pod["metadata"]["labels"].take();
    let network = json!({ "default": { "ip_addresses": [address], "mac_address": "0a:58:0a:80:00:01" } });
    metadata["annotations"] =
        json!({ "k8s.ovn.org/pod-networks": network.to_string(), "openshift.io/scc": "restricted-v2" });
    metadata["ownerReferences"] = json!([{
        "apiVersion": "apps/v1", "kind": kind, "name": format!("app-{app}"), "uid": metadata["uid"],
        "controller": true, "blockOwnerDeletion": true,
    }]);
    (pod["apiVersion"], pod["kind"], pod["metadata"]) = (json!("v1"), json!("Pod"), metadata);
    pod["spec"]["nodeName"] = json!(format!("node-{node}"));
    pod["status"] = json!({
        "phase": "Running", "podIP": address, "podIPs": [{ "ip": address }], "qosClass": "Burstable", "startTime": CREATED,
        "conditions": conditions(&["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"], "True"),
        "containerStatuses": [{
            "name": "main", "containerID": format!("cri-o://{number:064x}"), "image": image(app), "imageID": image(app),
            "ready": true, "restartCount": 0, "lastState": {}, "state": { "running": { "startedAt": CREATED } },
            "resources": pod["spec"]["containers"][0]["resources"],
        }],
    });
    pod
}
