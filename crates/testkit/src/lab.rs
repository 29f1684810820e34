//! Builders and waits for tests on a real control plane.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use bellows_lab::{Lab, Options};
use bellows_platform::manifest::{items, name, text};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::core::Request;
use serde_json::{Value, json};

use crate::manifests::{self, Edit};
pub use crate::manifests::{deployment, pod_spec};

pub const NODES: &str = "/api/v1/nodes";
pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const MACHINES: &str = "/apis/machine.openshift.io/v1beta1/namespaces/openshift-machine-api/machines";
pub const SETS: &str = "/apis/machine.openshift.io/v1beta1/namespaces/openshift-machine-api/machinesets";

pub fn quick() -> Options {
    Options { boot_time: Duration::ZERO, daemon_sets: false, ..Options::default() }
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

/// Unlike `eventually`, waits for as long as a large cluster takes.
pub async fn until(pause: Duration, is_done: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30 * 60);
    while !is_done().await {
        assert!(Instant::now() < deadline, "no progress in half an hour");
        tokio::time::sleep(pause).await;
    }
}

/// Grants the autoscaler the right that steering needs beyond the stock role.
pub async fn allow_patching_pods(lab: &Lab) {
    let (api_group, name) = ("rbac.authorization.k8s.io", "bellows-steering");
    let head = |kind| json!({ "apiVersion": format!("{api_group}/v1"), "kind": kind, "metadata": { "name": name } });
    let rules = json!({ "rules": [{ "apiGroups": [""], "resources": ["pods"], "verbs": ["patch"] }] });
    let binding = json!({
        "roleRef": { "apiGroup": api_group, "kind": "ClusterRole", "name": name },
        "subjects": [{ "kind": "ServiceAccount", "name": "cluster-autoscaler", "namespace": bellows_lab::NAMESPACE }],
    });
    lab.apply(head("ClusterRole").patched(rules)).await.unwrap();
    lab.apply(head("ClusterRoleBinding").patched(binding)).await.unwrap();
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
    let labels = json!({ "set": name });
    let spec = json!({ "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels } } });
    let set = manifests::machine_set(name, replicas).labelled("set", name);
    set.patched(json!({ "metadata": { "annotations": annotations }, "spec": spec }))
}

pub fn pod(name: &str, annotations: Value) -> Value {
    let metadata = json!({ "name": name, "labels": { "app": name }, "annotations": annotations });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec("100m") })
}
