//! A lab to act in, and autoscalers to run against it.
#![allow(dead_code, unused_imports, reason = "the tests and the benchmark each use their own part")]

pub mod playground;
mod process;
mod proxy;
mod screen;
mod shell;

use std::ops::Deref;
use std::path::PathBuf;

pub use bellows_lab::{Lab, NAMESPACE, Options, Release};
pub use bellows_platform::keys::{BOOT_TIME, FAILURE};
pub use bellows_platform::manifest::{annotation, items, name, text};
pub use bellows_testkit::lab::*;
pub use bellows_testkit::manifests::{Edit, bounds, budget, config_map, policy};
pub use process::{Autoscaler, Child, cpu_time, fetch, mebibytes};
pub use proxy::{Call, Delivery, Proxied};
pub use screen::Screen;
pub use serde_json::{Value, json};
pub use shell::Terminal;
use tokio::sync::{Semaphore, SemaphorePermit};

pub const CONFIG_MAPS: &str = "/api/v1/namespaces/openshift-machine-api/configmaps";
pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
pub const DELETION_TAINT: &str = "ToBeDeletedByClusterAutoscaler";
/// Flags that make scale-down happen within seconds.
pub const QUICK_SCALE_DOWN: &str = "--scale-down-unneeded-time=1s --scale-down-delay-after-add=1s \
    --scale-down-delay-after-delete=0s --node-delete-delay-after-taint=1s";

/// Each lab takes about 600 MB.
static LABS: Semaphore = Semaphore::const_new(4);

pub struct TestCluster {
    pub lab: Lab,
    _permit: SemaphorePermit<'static>,
}

impl Deref for TestCluster {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

/// OpenShift's own CRDs and roles where they lie beside the workspace, else the lab's, which stay within them.
pub fn stock() -> Options {
    let mut options = quick();
    if let Some(data) = third_party() {
        let kinds = [
            "machines",
            "machinesets",
            "clusterautoscalers",
            "machineautoscalers",
            "schedulers",
            "provisioningrequests",
        ];
        options.crds = kinds.map(|kind| data.join(format!("crds/openshift/{kind}.yaml"))).into();
        options.rbac = Some(data.join("stock-rbac.yaml"));
    }
    options
}

pub fn third_party() -> Option<PathBuf> {
    bellows_testkit::shared("data")
}

/// An autoscaled MachineSet whose nodes are labelled `set=<name>` and hold one pod of 3 CPU each.
pub fn group(name: &str, (min, max): (u32, u32), replicas: usize) -> Value {
    machine_set(name, replicas, bounds("machine.openshift.io", min, max))
}

pub fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

pub fn in_zone(mut group: Value, zone: &str) -> Value {
    group["spec"]["template"]["spec"]["providerSpec"]["value"]["placement"]["availabilityZone"] = zone.into();
    group
}

pub fn selecting(mut deployment: Value, labels: Value) -> Value {
    deployment["spec"]["template"]["spec"]["nodeSelector"] = labels;
    deployment
}

impl TestCluster {
    pub async fn start(options: Options) -> Self {
        let permit = LABS.acquire().await.unwrap();
        TestCluster { lab: Lab::start(options).await.unwrap(), _permit: permit }
    }

    /// A lab under the stock role, with these groups and their nodes.
    pub async fn with(groups: impl IntoIterator<Item = Value>) -> Self {
        let cluster = TestCluster::start(stock()).await;
        cluster.add(groups).await;
        cluster.await_nodes(cluster.sizes().await.iter().sum()).await;
        cluster
    }

    pub async fn add(&self, manifests: impl IntoIterator<Item = Value>) {
        for manifest in manifests {
            self.apply(manifest).await.unwrap();
        }
    }

    /// Waits for exactly so many nodes, all ready for pods.
    pub async fn await_nodes(&self, count: usize) {
        let is_starting = |node: &Value| {
            condition(node, "Ready")["status"] != "True" || has_taint(node, "node.kubernetes.io/not-ready")
        };
        let nodes = async || list(self, NODES, "").await.iter().map(is_starting).collect::<Vec<_>>();
        eventually("whether each node is starting", vec![false; count], nodes).await;
    }

    /// Waits until so many pods of the namespace `default` run, and so many are unschedulable.
    pub async fn await_pods(&self, running: usize, unschedulable: usize) {
        eventually("running and unschedulable pods", (running, unschedulable), async || self.pods_at(PODS).await).await;
    }

    pub async fn pods_at(&self, url: &str) -> (usize, usize) {
        let pods = list(self, url, "").await;
        let unschedulable =
            pods.iter().filter(|pod| condition(pod, "PodScheduled")["reason"] == "Unschedulable").count();
        (pods.iter().filter(|pod| pod["status"]["phase"] == "Running").count(), unschedulable)
    }

    /// The replicas of each MachineSet, in order of name.
    pub async fn sizes(&self) -> Vec<usize> {
        self.sizes_at(SETS).await
    }

    pub async fn sizes_at(&self, url: &str) -> Vec<usize> {
        list(self, url, "").await.iter().map(|set| set["spec"]["replicas"].as_u64().unwrap() as usize).collect()
    }

    pub async fn await_sizes(&self, sizes: &[usize]) {
        eventually("replicas", sizes, async || self.sizes().await).await;
    }

    /// Waits for an event of ours whose message has these words, and returns it.
    pub async fn await_event(&self, reason: &str, words: &str) -> Value {
        let find = async || self.events(reason).await.into_iter().find(|event| text(&event["message"]).contains(words));
        eventually(&format!("a {reason} event with {words:?}"), true, async || find().await.is_some()).await;
        find().await.unwrap()
    }

    pub async fn events(&self, reason: &str) -> Vec<Value> {
        let mut events = list(self, "/api/v1/events", "").await;
        events.retain(|event| event["reason"] == reason && event["source"]["component"] == "cluster-autoscaler");
        events
    }

    /// The nodes that are tainted, cordoned or annotated for removal, and the machines that have the delete annotation
    /// but are not yet terminating.
    pub async fn removal_marks(&self) -> Vec<String> {
        let mut objects = list(self, NODES, "").await;
        objects.extend(list(self, MACHINES, "").await);
        objects.retain(|object| {
            let is_marked = annotation(object, "machine.openshift.io/delete-machine").is_some();
            has_taint(object, DELETION_TAINT)
                || object["spec"]["unschedulable"] == true
                || annotation(object, "bellows.dev/removal").is_some()
                || (is_marked && object["metadata"]["deletionTimestamp"].is_null())
        });
        objects.iter().map(|object| name(object).to_owned()).collect()
    }

    /// The nodes of a Deployment's pods, sorted.
    pub async fn nodes_of(&self, deployment: &str) -> Vec<String> {
        let pods = list(self, PODS, &format!("app={deployment}")).await;
        let mut nodes: Vec<String> = pods.iter().map(|pod| text(&pod["spec"]["nodeName"]).into()).collect();
        nodes.sort();
        nodes
    }

    /// The requests of a service account that the API server has answered with this code. The lab needs a release.
    pub fn answered_with(&self, code: u16, account: &str) -> Vec<String> {
        let mut events = self.audit_events(account).unwrap();
        events.retain(|event| event["responseStatus"]["code"] == code);
        events.iter().map(|event| format!("{} {}", text(&event["verb"]), text(&event["requestURI"]))).collect()
    }

    /// The stock status document.
    pub async fn status(&self) -> Value {
        let map = get(self, CONFIG_MAPS, "cluster-autoscaler-status").await;
        serde_saphyr::from_str(map["data"]["status"].as_str().unwrap_or("null")).unwrap()
    }
}

pub fn has_taint(node: &Value, key: &str) -> bool {
    items(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == key)
}
