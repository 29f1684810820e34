//! Replacing drifted nodes, and starting pods before evicting them, against the real controllers of Deployments,
//! disruption budgets and EndpointSlices.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bellows_core::model::keys::{DETACHED_FROM, START_FIRST};
use bellows_platform::keys::START_TIME;
use futures::{StreamExt, TryStreamExt};
use kube::api::{WatchEvent, WatchParams};
use tokio::task::JoinSet;

use crate::harness::*;

const GRANT: &str = concat!("oc apply -f '", env!("CARGO_MANIFEST_DIR"), "/deploy/start-before-evicting.yaml'");
const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
const RULES: &str = "drift: {enabled: true}\ndisruption: {startBeforeEvicting: true}";
const FLAGS: &str = "--node-delete-delay-after-taint=1s --max-bulk-soft-taint-count=0";
const WRITES: &str = "PUT /machine|PUT /nodes/|PATCH /pods/|POST /eviction";

/// Every version of every object of a collection, from now on.
struct Versions(Arc<Mutex<Vec<Value>>>, JoinSet<()>);

impl Versions {
    async fn of(cluster: &TestCluster, url: &str) -> Versions {
        let (client, collection) = (cluster.client(), kube::core::Request::new(url));
        let listed: Value = client.request(collection.list(&Default::default()).unwrap()).await.unwrap();
        let (seen, mut task) = (Arc::new(Mutex::new(items(&listed["items"]).to_vec())), JoinSet::new());
        let (versions, mut version) = (seen.clone(), text(&listed["metadata"]["resourceVersion"]).to_owned());
        task.spawn(async move {
            loop {
                let request = collection.watch(&WatchParams::default().disable_bookmarks(), &version).unwrap();
                let mut events = client.request_events::<Value>(request).await.unwrap().boxed();
                while let Some(event) = events.try_next().await.unwrap() {
                    let (WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object)) =
                        event
                    else {
                        panic!("{event:?}")
                    };
                    version = text(&object["metadata"]["resourceVersion"]).to_owned();
                    versions.lock().unwrap().push(object);
                }
            }
        });
        Versions(seen, task)
    }

    /// By name, the least that a measure has been.
    fn least(mut self, measure: impl Fn(&Value) -> usize) -> BTreeMap<String, usize> {
        assert!(self.1.try_join_next().is_none(), "the watch ended early");
        let mut least = BTreeMap::new();
        for object in self.0.lock().unwrap().iter() {
            let known = least.entry(name(object).to_owned()).or_insert(usize::MAX);
            *known = measure(object).min(*known);
        }
        least
    }
}

fn ready_endpoints(slice: &Value) -> usize {
    items(&slice["endpoints"]).iter().filter(|endpoint| endpoint["conditions"]["ready"] == true).count()
}

/// Adds a Deployment with a Service, and a disruption budget that allows nothing.
async fn serve(cluster: &TestCluster, deployment: Value) {
    let (app, replicas) = (name(&deployment).to_owned(), deployment["spec"]["replicas"].as_u64().unwrap() as usize);
    let spec = json!({ "selector": { "app": app }, "ports": [{ "port": 80 }] });
    let service = json!({ "apiVersion": "v1", "kind": "Service", "metadata": deployment["metadata"], "spec": spec });
    cluster.add([deployment, service, budget(&app, json!({ "maxUnavailable": 0 }))]).await;
    let label = format!("kubernetes.io/service-name={app}");
    eventually("endpoints", [replicas], async || {
        Vec::from_iter(list(cluster, SLICES, &label).await.iter().map(ready_endpoints))
    })
    .await;
}

async fn types(cluster: &TestCluster) -> Vec<String> {
    let nodes = list(cluster, NODES, "").await;
    nodes.iter().map(|node| text(&node["metadata"]["labels"]["node.kubernetes.io/instance-type"]).into()).collect()
}

/// Changes the type of a set of two nodes, lets `replace` run the autoscaler, and checks what came of it.
async fn change_the_type(replace: impl AsyncFnOnce(&TestCluster, &Terminal)) {
    let cluster = TestCluster::with([group("g", (2, 4), 2)]).await;
    serve(&cluster, deployment("single", 1, "1").pods_annotated(START_TIME, "1s")).await;
    serve(&cluster, deployment("web", 3, "1").pods_annotated(START_TIME, "1s")).await;
    let terminal = Terminal::new(&cluster);
    terminal.run(GRANT);
    let (slices, machines) = (Versions::of(&cluster, SLICES).await, Versions::of(&cluster, MACHINES).await);
    patch(&cluster, SETS, "g", json!({}).provider(json!({ "instanceType": "m6a.xlarge" }))).await;
    cluster.add([policy(RULES)]).await;

    replace(&cluster, &terminal).await;

    assert_eq!((cluster.sizes().await, machines.least(|_| 0).len()), (vec![2], 4));
    assert_eq!(Vec::from_iter(slices.least(ready_endpoints).into_values()), [1, 3]);
    cluster.await_pods(4, 0).await;
    assert!(list(&cluster, PODS, "").await.iter().all(|pod| annotation(pod, DETACHED_FROM).is_none()));
    assert!(list(&cluster, DEPLOYMENTS, "").await.iter().all(|deployment| deployment["metadata"]["generation"] == 1));
    assert_eq!(cluster.removal_marks().await, [""; 0]);
}

#[tokio::test]
async fn a_new_instance_type_replaces_each_node_once_and_no_service_loses_an_endpoint() {
    change_the_type(async |cluster, terminal| {
        let autoscaler = Autoscaler::start(cluster, FLAGS).await;
        cluster.await_event("Drifted", "instanceType is m6i.xlarge, and m6a.xlarge in the template").await;
        assert!(terminal.run("bellows explain group g").0.contains("up to date; "));
        cluster.await_event("StartBeforeEvicting", "starting a new pod").await;
        eventually("types", ["m6a.xlarge"; 2], async || types(cluster).await).await;
        autoscaler.settle().await;
        let removed = "cluster_autoscaler_scaled_down_nodes_total{dra_drivers=\"\",gpu_name=\"\",gpu_resource_name=\"\",reason=\"drifted\"}";
        assert_eq!([autoscaler.metric(removed).await, autoscaler.metric("bellows_outdated_nodes").await], [2.0, 0.0]);
    })
    .await;
}

#[tokio::test]
async fn the_same_holds_when_bellows_is_killed_before_and_after_each_write() {
    change_the_type(async |cluster, _| {
        let is_done = async || {
            while types(cluster).await != ["m6a.xlarge"; 2] {
                tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            }
        };
        let mut kills = BTreeMap::<_, u32>::new();
        for life in 0..200 {
            // Every third process finds no saved state.
            let flags = format!("{FLAGS} --write-status-configmap={}", life % 3 > 0);
            let autoscaler = Proxied::start(cluster, &flags).await;
            let mut next = autoscaler.trap(WRITES);
            loop {
                let write = tokio::select! {
                    write = next => write,
                    () = is_done() => return assert!(kills.len() >= 12, "{kills:#?}"),
                };
                let times = kills.entry((write.line.clone(), names(cluster, MACHINES, "").await)).or_default();
                *times += 1;
                next = autoscaler.trap(WRITES);
                match times {
                    1 => break,
                    2 => {
                        write.release(Delivery::GoSilent);
                        break tokio::time::sleep(std::time::Duration::from_millis(200)).await;
                    }
                    // A deletion takes two writes, and a new process takes the first one back.
                    _ => write.release(Delivery::Pass),
                }
            }
        }
        panic!("it does not end: {kills:#?}");
    })
    .await;
}

#[tokio::test]
async fn a_pod_keeps_serving_while_no_new_one_is_ready_and_none_is_left_without_an_owner() {
    let cluster = TestCluster::with([group("g", (0, 2), 1)]).await;
    let single = deployment("single", 1, "500m").annotated(START_FIRST, "true");
    cluster.add([single.pods_annotated(START_TIME, "1h")]).await;
    eventually("pods", 1, async || names(&cluster, PODS, "").await.len()).await;
    let (pod, node) = (names(&cluster, PODS, "").await.remove(0), names(&cluster, NODES, "").await.remove(0));
    annotate(&cluster, PODS, &pod, START_TIME, None).await;
    cluster.await_pods(1, 0).await;
    cluster.add([group("other", (1, 1), 1)]).await;
    let flags = format!("{QUICK_SCALE_DOWN} --unremovable-node-recheck-timeout=0s --write-status-configmap=false");
    let owners = async || items(&get(&cluster, PODS, &pod).await["metadata"]["ownerReferences"]).len();
    let state = async || (names(&cluster, PODS, "").await.len(), owners().await);

    let limited = Autoscaler::start(&cluster, &flags).await;
    cluster.await_event("ScaleDownBlocked", "the role does not allow getting Deployments").await;
    assert_eq!((limited.child.log().matches("Grant the verb patch on pods").count(), state().await), (1, (1, 1)));
    drop(limited);

    Terminal::new(&cluster).run(GRANT);
    let autoscaler = Autoscaler::start(&cluster, &flags).await;
    eventually("pods, and owners of the old one", (2, 0), state).await;
    eventually("detached pods", 1.0, async || autoscaler.metric("bellows_detached_pods").await).await;
    drop(autoscaler);

    // The next process gives it back, and its ReplicaSet deletes the pod that never became Ready.
    let keep = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    annotate(&cluster, NODES, &node, keep, Some("true")).await;
    let autoscaler = Autoscaler::start(&cluster, &flags).await;
    eventually("pods, and owners of the old one", (1, 1), state).await;
    eventually("marked nodes", 0, async || cluster.removal_marks().await.len()).await;

    annotate(&cluster, NODES, &node, keep, None).await;
    eventually("pods, and owners of the old one", (2, 0), state).await;
    autoscaler.settle().await;
    autoscaler.stop().await;
    eventually("pods, and owners of the old one", (1, 1), state).await;

    let autoscaler = Autoscaler::start(&cluster, &flags).await;
    eventually("pods, and owners of the old one", (2, 0), state).await;
    drop(autoscaler);
    delete(&cluster, DEPLOYMENTS, "single").await;
    eventually("pods", [&*pod], async || names(&cluster, PODS, "").await).await;
    let _autoscaler = Autoscaler::start(&cluster, &flags).await;
    eventually("pods", 0, async || names(&cluster, PODS, "").await.len()).await;
}

#[tokio::test]
async fn a_deployment_that_has_turned_to_recreate_never_runs_twice() {
    let cluster = TestCluster::with([group("g", (0, 2), 1)]).await;
    cluster.add([deployment("single", 1, "500m"), policy(RULES)]).await;
    cluster.await_pods(1, 0).await;
    let strategy = json!({ "type": "Recreate", "rollingUpdate": null });
    patch(&cluster, DEPLOYMENTS, "single", json!({ "spec": { "strategy": strategy } })).await;
    cluster.add([group("other", (1, 1), 1)]).await;
    Terminal::new(&cluster).run(GRANT);
    let pods = Versions::of(&cluster, PODS).await;
    let _autoscaler = Autoscaler::start(&cluster, QUICK_SCALE_DOWN).await;
    cluster.await_sizes(&[0, 1]).await;
    let is_attached = |pod: &Value| usize::from(annotation(pod, DETACHED_FROM).is_none());
    assert_eq!(Vec::from_iter(pods.least(is_attached).into_values()), [1, 1]);
}
