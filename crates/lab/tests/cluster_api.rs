//! Cluster API's groups, in each version and under both kinds of CRD.

use bellows_lab::{ClusterApiVersion, Lab, Options};
use bellows_platform::keys::{CAPACITY_CPU, CAPACITY_MEMORY, FAILURE};
use bellows_platform::manifest::{annotation, name};
use bellows_testkit::lab::*;
use serde_json::{Value, json};

#[tokio::test]
async fn groups_scale_and_roll_under_our_crds() {
    let version = ClusterApiVersion::V1Beta1;
    check_groups(Options { cluster_api: Some(version), ..quick() }, version).await;
}

#[tokio::test]
async fn groups_scale_and_roll_under_the_real_crds() {
    let Some(crds) = bellows_testkit::shared("data/crds/cluster-api") else { return };
    for version in [ClusterApiVersion::V1Beta1, ClusterApiVersion::V1Beta2] {
        check_groups(Options { cluster_api: Some(version), crds: vec![crds.clone()], ..quick() }, version).await;
    }
}

fn group(version: ClusterApiVersion, kind: &str, name: &str, annotations: Value) -> Value {
    let mut reference = json!({ "kind": "DevMachineTemplate", "name": "small" });
    match version {
        ClusterApiVersion::V1Beta1 => reference["apiVersion"] = json!("infrastructure.cluster.x-k8s.io/v1beta1"),
        ClusterApiVersion::V1Beta2 => reference["apiGroup"] = json!("infrastructure.cluster.x-k8s.io"),
    }
    json!({
        "apiVersion": format!("cluster.x-k8s.io/{}", version.name()), "kind": kind,
        "metadata": { "name": name, "annotations": annotations },
        "spec": { "clusterName": "lab", "replicas": 2, "template": {
            "metadata": { "labels": { "node.cluster.x-k8s.io/group": name, "machine-only": "yes" } },
            "spec": { "clusterName": "lab", "bootstrap": { "dataSecretName": "none" }, "infrastructureRef": reference },
        } },
    })
}

async fn check_groups(options: Options, version: ClusterApiVersion) {
    let template_version = if options.crds.is_empty() { version.name() } else { "v1beta2" };
    let lab = Lab::start(options).await.unwrap();
    let [machines, sets, deployments, pools] = ["machines", "machinesets", "machinedeployments", "machinepools"]
        .map(|plural| format!("/apis/cluster.x-k8s.io/{}/namespaces/default/{plural}", version.name()));
    let template = json!({
        "apiVersion": format!("infrastructure.cluster.x-k8s.io/{template_version}"), "kind": "DevMachineTemplate",
        "metadata": { "name": "small" }, "spec": { "template": { "spec": { "backend": { "inMemory": {} } } } },
        "status": { "capacity": { "cpu": "2", "memory": "8Gi" } },
    });
    lab.apply(template).await.unwrap();
    let mut workers = group(version, "MachineDeployment", "workers", json!({}));
    workers["spec"]["selector"] = json!({});
    lab.apply(workers).await.unwrap();
    let worker_nodes = "node.cluster.x-k8s.io/group=workers";
    eventually("nodes", ["True"; 2], async || readiness(&lab, worker_nodes).await).await;
    let [node, marked] = <[Value; 2]>::try_from(list(&lab, NODES, "!machine-only").await).unwrap();
    assert_eq!(node["status"]["capacity"]["cpu"], "2");
    assert_eq!(annotation(&node, "cluster.x-k8s.io/machine"), Some(name(&node)));

    // Without the mark, the first by name would go.
    annotate(&lab, &machines, name(&marked), "cluster.x-k8s.io/delete-machine", Some("")).await;
    scale(&lab, &deployments, "workers", 1).await;
    eventually("nodes", [name(&node)], async || names(&lab, NODES, "").await).await;

    // A rollout keeps the old machine for as long as the new one is not there.
    annotate(&lab, &deployments, "workers", FAILURE, Some("out-of-stock")).await;
    patch(&lab, &deployments, "workers", json!({ "spec": { "template": { "spec": { "version": "v1.34.0" } } } })).await;
    eventually("phases", ["Provisioning", "Running"], async || phases(&lab, &machines, "").await).await;
    let sizes_by_revision = async || {
        let sets = list(&lab, &sets, "cluster.x-k8s.io/deployment-name=workers").await;
        let revision = |set| annotation(set, "machinedeployment.clusters.x-k8s.io/revision").unwrap();
        let mut sizes: Vec<_> =
            sets.iter().map(|set| format!("{}: {}", revision(set), set["spec"]["replicas"])).collect();
        sizes.sort();
        sizes
    };
    assert_eq!(sizes_by_revision().await, ["1: 1", "2: 1"]);
    annotate(&lab, &deployments, "workers", FAILURE, None).await;
    eventually("sets", ["1: 0", "2: 1"], sizes_by_revision).await;
    eventually("the old node", Value::Null, async || get(&lab, NODES, name(&node)).await).await;

    annotate(&lab, &deployments, "workers", "cluster.x-k8s.io/paused", Some("")).await;
    scale(&lab, &deployments, "workers", 3).await;
    lab.apply(group(version, "MachinePool", "pool", json!({ CAPACITY_CPU: "8", CAPACITY_MEMORY: "32Gi" })))
        .await
        .unwrap();
    eventually("the pool", 2, async || get(&lab, &pools, "pool").await["status"]["readyReplicas"].clone()).await;
    let nodes = list(&lab, NODES, "node.cluster.x-k8s.io/group=pool").await;
    let ids: Value = nodes.iter().map(|node| node["spec"]["providerID"].clone()).collect();
    assert_eq!(get(&lab, &pools, "pool").await["spec"]["providerIDList"], ids);
    assert_eq!(nodes[0]["status"]["capacity"]["cpu"], "8");
    assert_eq!(sizes_by_revision().await, ["1: 0", "2: 1"], "a paused deployment is not scaled");

    annotate(&lab, &pools, "pool", FAILURE, Some("quota")).await;
    scale(&lab, &pools, "pool", 3).await;
    let reason = match version {
        ClusterApiVersion::V1Beta1 => "/status/failureReason",
        ClusterApiVersion::V1Beta2 => "/status/deprecated/v1beta1/failureReason",
    };
    let failures =
        async || list(&lab, &machines, "").await.iter().filter_map(|m| m.pointer(reason).cloned()).collect::<Vec<_>>();
    eventually("failures", ["InvalidConfiguration"], failures).await;
    let log = std::fs::read_to_string(lab.dir().join("simulation.log")).unwrap();
    assert!(!log.contains("a write failed"), "{log}");
}
