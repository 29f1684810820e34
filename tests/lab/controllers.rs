//! The simulator's HPAs and rollouts, held against those of the real kube-controller-manager.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use bellows_platform::keys::START_TIME;
use bellows_simulator::Scenario;
use bellows_testkit::manifests;

use crate::harness::*;

const METRICS: &str = "/apis/metrics.k8s.io/v1beta1/namespaces/default/pods";
const NODE_COUNT: u32 = 5;

fn scenario(manifests: &[Value], more: Value) -> Scenario {
    let folder = tempfile::tempdir().unwrap();
    let nodes = manifests::group("g", NODE_COUNT, NODE_COUNT, NODE_COUNT);
    std::fs::write(folder.path().join("start.json"), json!([manifests, &[nodes]].concat()).to_string()).unwrap();
    let scenario = json!({ "version": 1, "start": ["start.json"], "duration": "20m", "platformDaemonSets": false });
    std::fs::write(folder.path().join("scenario.yaml"), scenario.patched(more).to_string()).unwrap();
    Scenario::read(folder.path()).unwrap()
}

async fn cluster_with(manifests: &[Value], pods: usize) -> TestCluster {
    let cluster = TestCluster::with([group("g", (0, 9), NODE_COUNT as usize)]).await;
    cluster.add(manifests.iter().cloned()).await;
    cluster.await_pods(pods, 0).await;
    cluster
}

fn hpa(name: &str, behavior: &Value) -> Value {
    let metric = json!({ "name": "cpu", "target": { "type": "Utilization", "averageUtilization": 50 } });
    let spec = json!({
        "scaleTargetRef": { "apiVersion": "apps/v1", "kind": "Deployment", "name": name },
        "minReplicas": 2, "maxReplicas": 30, "metrics": [{ "type": "Resource", "resource": metric }],
    });
    let metadata = json!({ "name": name, "namespace": "default" });
    let spec = spec.patched(json!({ "behavior": behavior }));
    json!({ "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec })
}

/// Serves the metrics API from custom resources, which the test writes.
fn metrics_api() -> Value {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": { "name": "pods.metrics.k8s.io", "annotations": { "api-approved.kubernetes.io": "unapproved" } },
        "spec": {
            "group": "metrics.k8s.io", "scope": "Namespaced", "names": { "plural": "pods", "kind": "PodMetrics" },
            "versions": [{ "name": "v1beta1", "served": true, "storage": true, "schema": schema }],
        },
    })
}

/// Shares the demand, in millicores, among the pods.
async fn report_usage(cluster: &TestCluster, app: &str, pods: &[String], demand: usize) {
    for (at, pod) in pods.iter().enumerate() {
        let usage = json!({ "cpu": format!("{}m", (demand + at) / pods.len()) });
        let metrics = json!({
            "apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics",
            "metadata": { "name": pod, "namespace": "default", "labels": { "app": app } },
            "timestamp": "2099-01-01T00:00:00Z", "window": "1s", "containers": [{ "name": "main", "usage": usage }],
        });
        cluster.apply(metrics).await.unwrap();
    }
    for gone in names(cluster, METRICS, &format!("app={app}")).await.iter().filter(|pod| !pods.contains(pod)) {
        delete(cluster, METRICS, gone).await;
    }
}

#[tokio::test]
async fn hpas_take_the_same_steps() {
    let policy = |kind, value| json!({ "type": kind, "value": value, "periodSeconds": 5 });
    let down = |select| {
        let policies = [policy("Pods", 3), policy("Percent", 50)];
        json!({ "scaleDown": { "stabilizationWindowSeconds": 0, "selectPolicy": select, "policies": policies } })
    };
    // The replicas at first, the demand then, and the behavior. A pod meets its target at 50m.
    let cases = [
        ("doubling", 2, 700, Value::Null),
        ("behavior", 2, 700, json!({})),
        ("tolerated", 10, 540, Value::Null),
        ("untolerated", 10, 570, Value::Null),
        ("most", 16, 300, down("Max")),
        ("least", 14, 300, down("Min")),
        ("window", 8, 200, json!({ "scaleDown": { "stabilizationWindowSeconds": 20 } })),
    ];
    let workloads = cases.each_ref().map(|(name, replicas, ..)| deployment(name, *replicas, "100m"));
    let hpas = cases.each_ref().map(|(name, _, _, behavior)| hpa(name, behavior));
    let load = cases.each_ref().map(|(name, replicas, demand, _)| {
        let points = json!({ "50s": format!("{}m", replicas * 50), "51s": format!("{demand}m") });
        json!({ "workload": name, "demand": { "points": points } })
    });
    let run = scenario(&[workloads.clone(), hpas.clone()].concat(), json!({ "load": load }));
    let run = run.play(Default::default()).unwrap();
    let simulated = Vec::from_iter(cases.iter().map(|(name, ..)| {
        let replicas = run.samples.iter().map(|it| it.workloads[&format!("Deployment/default/{name}")].replicas);
        let mut replicas = Vec::from_iter(replicas.map(u64::from));
        replicas.dedup();
        replicas
    }));
    assert_eq!(simulated[0], [2, 4, 8, 14]);

    let cluster = cluster_with(&workloads, cases.iter().map(|case| case.1).sum()).await;
    cluster.add([metrics_api()]).await;
    let is_served = async || cluster.client().list_api_group_resources("metrics.k8s.io/v1beta1").await.is_ok();
    eventually("the metrics API", true, is_served).await;
    let seen = RefCell::new(vec![(Vec::new(), Vec::new()); cases.len()]);
    let follow = async || {
        let mut now = seen.take();
        for ((name, _, demand, _), (course, known)) in cases.iter().zip(&mut now) {
            course.extend(get(&cluster, DEPLOYMENTS, name).await["spec"]["replicas"].as_u64());
            course.dedup();
            let pods = names(&cluster, PODS, &format!("app={name}")).await;
            if pods != *known {
                report_usage(&cluster, name, &pods, *demand).await;
                *known = pods;
            }
        }
        let courses = Vec::from_iter(now.iter().map(|(course, _)| course.clone()));
        seen.replace(now);
        tokio::time::sleep(Duration::from_millis(500)).await;
        courses
    };
    follow().await;
    cluster.add(hpas).await;
    eventually("the replicas in turn", simulated, follow).await;
}

#[tokio::test]
async fn rollouts_stop_at_the_same_pods_and_end_alike() {
    let rolling = |name, replicas, surge: Value, unavailable: Value| {
        let strategy = json!({ "rollingUpdate": { "maxSurge": surge, "maxUnavailable": unavailable } });
        deployment(name, replicas, "100m").patched(json!({ "spec": { "strategy": strategy } }))
    };
    let stateful = |name, strategy: Value| {
        let spec = json!({ "serviceName": name, "updateStrategy": strategy });
        deployment(name, 4, "100m").patched(json!({ "kind": "StatefulSet", "spec": spec }))
    };
    let workloads = [
        deployment("usual", 10, "100m"),
        deployment("recreated", 3, "100m").patched(json!({ "spec": { "strategy": { "type": "Recreate" } } })),
        rolling("surging", 3, json!(1), json!(0)),
        rolling("shrinking", 7, json!(0), json!("30%")),
        rolling("doubling", 5, json!("100%"), json!(1)),
        stateful("ordered", json!({})),
        stateful("partitioned", json!({ "type": "RollingUpdate", "rollingUpdate": { "partition": 2 } })),
        stateful("manual", json!({ "type": "OnDelete" })),
    ];
    // The request tells a pod's revision. Those of the second never become ready.
    let revision = |cpu: &str, start: &str| json!({}).asking(json!({ "cpu": cpu })).pods_annotated(START_TIME, start);
    let updates = [
        (revision("110m", "10h"), ["usual", "recreated", "surging", "shrinking", "doubling", "ordered"].to_vec()),
        (
            revision("120m", "1s"),
            ["usual", "recreated", "surging", "shrinking", "doubling", "partitioned", "manual"].to_vec(),
        ),
    ];
    let step = |(at, (patch, names)): (usize, &(Value, Vec<&str>))| json!({ "at": format!("{}m", 1 + 5 * at), "patch": BTreeMap::from_iter(names.iter().map(|name| (name, patch))) });
    let scenario = scenario(&workloads, json!({ "steps": Vec::from_iter(updates.iter().enumerate().map(step)) }));
    let counted = |pods: &mut dyn Iterator<Item = (String, String)>| {
        let mut counts = BTreeMap::<_, u32>::new();
        pods.for_each(|pod| *counts.entry(pod).or_default() += 1);
        counts
    };

    let cluster = cluster_with(&workloads, 40).await;
    for (at, (update, names)) in (1..).zip(&updates) {
        let mut simulated = BTreeMap::new();
        let shown = scenario.show(Duration::from_mins(5 * at), &mut |frame| {
            let describe = |pod: &bellows_core::model::Pod| {
                (pod.top_owner().unwrap().1.to_owned(), format!("{}m", pod.shape.requests.milli_cpu))
            };
            simulated = counted(&mut frame.snapshot.pods().map(|pod| describe(pod)));
            None
        });
        shown.unwrap();
        for workload in workloads.iter().filter(|workload| names.contains(&name(workload))) {
            let url = format!("/apis/apps/v1/namespaces/default/{}s", text(&workload["kind"]).to_lowercase());
            patch(&cluster, &url, name(workload), update.clone()).await;
        }
        let describe = |pod: &Value| {
            let cpu = &pod["spec"]["containers"][0]["resources"]["requests"]["cpu"];
            (text(&pod["metadata"]["labels"]["app"]).to_owned(), text(cpu).to_owned())
        };
        let real = async || counted(&mut list(&cluster, PODS, "").await.iter().map(describe));
        eventually("the pods of each revision", simulated.clone(), &real).await;
        tokio::time::sleep(Duration::from_secs(3)).await;
        assert_eq!(real().await, simulated, "the real rollout went on");
    }
}
