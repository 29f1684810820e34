//! Builders and waits for tests on a real control plane.
#![allow(dead_code, reason = "each test program uses its own part")]

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bellows_lab::{Lab, NAMESPACE, Options};
use bellows_platform::manifest::{items, name, text};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::core::Request;
use serde_json::{Value, json};

pub const NODES: &str = "/api/v1/nodes";
pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const MACHINES: &str = "/apis/machine.openshift.io/v1beta1/namespaces/openshift-machine-api/machines";
pub const SETS: &str = "/apis/machine.openshift.io/v1beta1/namespaces/openshift-machine-api/machinesets";

pub fn quick() -> Options {
    Options { boot_time: Duration::ZERO, daemon_sets: false, ..Options::default() }
}

/// A path in the third-party data beside the workspace, or `None`, with a notice, where that is absent.
pub fn shared_data(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data").join(path);
    if !path.exists() {
        // Straight to the stream, because the test harness hides `eprintln!`.
        let notice = format!("SKIPPED: {} is absent\n", path.display());
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    }
    path.exists().then_some(path)
}

/// Waits until `observe` gives `expected`.
pub async fn eventually<T: Debug + PartialEq<E>, E: Debug>(what: &str, expected: E, observe: impl AsyncFn() -> T) {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        let observed = observe().await;
        if observed == expected {
            return;
        }
        assert!(Instant::now() < deadline, "{what}: expected {expected:?}, last saw {observed:?}");
        tokio::time::sleep(Duration::from_millis(150)).await;
    }
}

pub async fn list(lab: &Lab, url: &str, labels: &str) -> Vec<Value> {
    let request = Request::new(url).list(&ListParams::default().labels(labels)).unwrap();
    items(&lab.client().request::<Value>(request).await.unwrap()["items"]).to_vec()
}

/// The object, or null.
pub async fn get(lab: &Lab, url: &str, name: &str) -> Value {
    match lab.client().request(Request::new(url).get(name, &Default::default()).unwrap()).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Value::Null,
        other => other.unwrap(),
    }
}

pub async fn patch(lab: &Lab, url: &str, name: &str, patch: Value) {
    let request = Request::new(url).patch(name, &PatchParams::default(), &Patch::Merge(patch)).unwrap();
    lab.client().request_text(request).await.unwrap();
}

pub async fn delete(lab: &Lab, url: &str, name: &str) {
    lab.client().request_text(Request::new(url).delete(name, &DeleteParams::default()).unwrap()).await.unwrap();
}

pub async fn annotate(lab: &Lab, url: &str, name: &str, key: &str, value: Option<&str>) {
    patch(lab, url, name, json!({ "metadata": { "annotations": { key: value } } })).await;
}

pub async fn scale(lab: &Lab, url: &str, name: &str, replicas: usize) {
    patch(lab, &format!("{url}/{name}"), "scale", json!({ "spec": { "replicas": replicas } })).await;
}

pub async fn names(lab: &Lab, url: &str, labels: &str) -> Vec<String> {
    list(lab, url, labels).await.iter().map(|object| name(object).to_owned()).collect()
}

/// The sorted phases of the selected pods or Machines.
pub async fn phases(lab: &Lab, url: &str, labels: &str) -> Vec<String> {
    let mut phases: Vec<_> = list(lab, url, labels).await.iter().map(|o| text(&o["status"]["phase"]).into()).collect();
    phases.sort();
    phases
}

/// The Ready conditions of the selected nodes.
pub async fn readiness(lab: &Lab, labels: &str) -> Vec<String> {
    list(lab, NODES, labels).await.iter().map(|node| text(&condition(node, "Ready")["status"]).into()).collect()
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// A set of m6i.xlarge whose Machines and nodes are labelled `set=<name>`.
pub fn machine_set(name: &str, replicas: usize, annotations: Value) -> Value {
    json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet",
        "metadata": { "name": name, "namespace": NAMESPACE, "annotations": annotations },
        "spec": {
            "replicas": replicas,
            "selector": { "matchLabels": { "set": name } },
            "template": {
                "metadata": { "labels": { "set": name } },
                "spec": {
                    "metadata": { "labels": { "set": name } },
                    "providerSpec": { "value": {
                        "kind": "AWSMachineProviderConfig", "instanceType": "m6i.xlarge",
                        "placement": { "region": "us-east-1", "availabilityZone": "us-east-1a" },
                    } },
                },
            },
        },
    })
}

pub fn pod_spec(cpu: &str) -> Value {
    json!({ "containers": [{ "name": "main", "image": "none", "resources": { "requests": { "cpu": cpu } } }] })
}

pub fn pod(name: &str, annotations: Value) -> Value {
    let metadata = json!({ "name": name, "labels": { "app": name }, "annotations": annotations });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec("100m") })
}

pub fn deployment(name: &str, replicas: usize, cpu: &str) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name },
        "spec": {
            "replicas": replicas,
            "selector": { "matchLabels": { "app": name } },
            "template": { "metadata": { "labels": { "app": name } }, "spec": pod_spec(cpu) },
        },
    })
}
