//! What a ClusterAutoscaler becomes, under the stock role and with the stock CRDs.

use std::process::Command;

use crate::harness::*;
use crate::operator_cluster::*;
use crate::terminal::BELLOWS;

const CLUSTER_OPERATORS: &str = "/apis/config.openshift.io/v1/clusteroperators";
const SERVICES: &str = "/api/v1/namespaces/openshift-machine-api/services";
const MONITORS: &str = "/apis/monitoring.coreos.com/v1/namespaces/openshift-machine-api/servicemonitors";
const RULES: &str = "/apis/monitoring.coreos.com/v1/namespaces/openshift-machine-api/prometheusrules";
const POLICIES: &str = "/apis/networking.k8s.io/v1/namespaces/openshift-machine-api/networkpolicies";
const OWNED: [&str; 5] = [OWN_DEPLOYMENTS, SERVICES, MONITORS, RULES, POLICIES];

#[tokio::test]
async fn it_stands_in_for_the_stock_operator() {
    let environment = [
        ("RELEASE_VERSION", "4.23.0"),
        ("CLUSTER_AUTOSCALER_IMAGE", "example/autoscaler:1"),
        ("CLUSTER_AUTOSCALER_EXTRA_ARGS", "--scan-interval=1s --max-inactivity=1h"),
    ];
    let mut cluster = OperatorCluster::start(all_stock(&environment)).await;
    deploys_the_autoscaler(&cluster).await;
    repairs_drift(&cluster).await;
    stops_writing(&cluster).await;
    follows_the_feature_gates(&cluster).await;
    if third_party().is_some() {
        cluster
            .user
            .refused("bellows config edit --scan-interval 5s", "the cluster's CRD has no field spec.scanInterval");
    }
    assert!(!cluster.log("operator").contains("forbidden"), "the stock role was not enough");
    hands_over_to_a_workstation(&mut cluster).await;
}

async fn deploys_the_autoscaler(cluster: &OperatorCluster) {
    let spec =
        json!({ "resourceLimits": { "maxNodesTotal": 7 }, "scaleDown": { "enabled": false, "unneededTime": "1m" } });
    cluster.add([cluster_autoscaler(spec), fixed("g", 0), machine_autoscaler("g", "g", (0, 2))]).await;
    // Its pod has no node yet.
    cluster.await_reason(CLUSTER_OPERATORS, "cluster-autoscaler", "Progressing", "SyncingResources").await;
    cluster.add([master()]).await;
    let message = cluster.await_reason(CLUSTER_OPERATORS, "cluster-autoscaler", "Available", "AsExpected").await;
    assert_eq!(message, "at version 4.23.0");

    let expected = "--logtostderr --record-duplicated-events --cloud-provider=openshift \
        --namespace=openshift-machine-api --leader-elect-lease-duration=137s --leader-elect-renew-deadline=107s \
        --leader-elect-retry-period=26s --max-bulk-soft-taint-count=0 --kube-api-content-type=application/json \
        --max-nodes-total=7 --scale-down-enabled=false --v=1 --enforce-node-group-min-size=false \
        --scan-interval=1s --max-inactivity=1h ";
    assert_eq!(cluster.arguments().await, expected);
    let objects = owned(cluster).await;
    assert_eq!(container(&objects[0])["image"], "example/autoscaler:1");
    assert_eq!(objects.len(), 8);
    assert!(objects.iter().all(|object| object["metadata"]["ownerReferences"][0]["kind"] == "ClusterAutoscaler"));
    cluster.await_operator_event("SuccessfulCreate", AUTOSCALER).await;

    cluster.add([deployment("web", 1, "3")]).await;
    cluster.await_pods(1, 0).await;
}

async fn owned(cluster: &OperatorCluster) -> Vec<Value> {
    futures::future::join_all(OWNED.map(|url| list(cluster, url, ""))).await.concat()
}

async fn repairs_drift(cluster: &OperatorCluster) {
    let specs = async || owned(cluster).await.iter().map(|object| object["spec"].clone()).collect::<Vec<_>>();
    let before = specs().await;
    let pod = json!({ "hostNetwork": true, "containers": [{ "name": "cluster-autoscaler", "image": "other", "args": ["--help"] }] });
    let labelled = json!({ "labels": { "team": "ours" } });
    patch(
        cluster,
        OWN_DEPLOYMENTS,
        AUTOSCALER,
        json!({ "metadata": labelled, "spec": { "template": { "spec": pod } } }),
    )
    .await;
    patch(cluster, SERVICES, AUTOSCALER, json!({ "spec": { "selector": { "other": "pods" } } })).await;
    patch(cluster, MONITORS, AUTOSCALER, json!({ "spec": { "jobLabel": "other" } })).await;
    delete(cluster, RULES, AUTOSCALER).await;
    delete(cluster, POLICIES, &format!("{AUTOSCALER}-default-deny")).await;
    patch(cluster, WEBHOOKS, "autoscaling.openshift.io", json!({ "webhooks": null })).await;
    eventually("every spec", before, specs).await;
    let webhooks = async || items(&get(cluster, WEBHOOKS, "autoscaling.openshift.io").await["webhooks"]).len();
    eventually("webhooks", 2, webhooks).await;
    assert_eq!(get(cluster, OWN_DEPLOYMENTS, AUTOSCALER).await["metadata"]["labels"]["team"], "ours");
}

/// The server fills in and prunes fields, which must not look like drift.
async fn stops_writing(cluster: &OperatorCluster) {
    let writes = async || {
        let request = hyper::Request::get("/metrics").body(Vec::new()).unwrap();
        let page = cluster.client().request_text(request).await.unwrap();
        let kinds =
            ["clusterautoscalers", "clusteroperators", "networkpolicies", "services", "monitoring.", "webhookconf"];
        let is_write = |line: &&str| line.starts_with("apiserver_request_total") && line.contains(r#"verb="PUT""#);
        let lines = page.lines().filter(is_write).filter(|line| kinds.iter().any(|kind| line.contains(kind)));
        lines.map(str::to_owned).collect::<Vec<_>>()
    };
    let passes_without_a_write = async || {
        let before = writes().await;
        assert!(!before.is_empty());
        for max in [3, 4, 2] {
            cluster.add([machine_autoscaler("g", "g", (0, max))]).await;
            cluster.await_bounds("g", &format!("0..{max}")).await;
        }
        writes().await == before
    };
    eventually("passes without a write", true, passes_without_a_write).await;
}

async fn follows_the_feature_gates(cluster: &OperatorCluster) {
    let of = |version, gate| json!({ "version": version, "enabled": [{ "name": gate }] });
    let mut gates = setting("FeatureGate", json!({}));
    gates["status"]["featureGates"] =
        json!([of("4.20.0", "ProvisioningRequestAvailable"), of("4.23.0", "ClusterAPIMachineManagementAWS")]);
    cluster.add([gates]).await;
    cluster.await_argument("--node-group-auto-discovery=clusterapi:namespace=openshift-cluster-api").await;
    assert!(!cluster.arguments().await.contains("provisioning"));
}

/// The second operator is told neither the image nor the release, and has no certificate.
async fn hands_over_to_a_workstation(cluster: &mut OperatorCluster) {
    let mut command = Command::new("/usr/bin/env");
    command.args(["WEBHOOKS_ENABLED=false", "METRICS_PORT=0", BELLOWS, "operator", "-alsologtostderr"]);
    let second = Child::spawn(cluster, command.arg("-kubeconfig").arg(cluster.admin_kubeconfig()));
    second.await_log("attempting to acquire leader lease").await;
    scale(cluster, OWN_DEPLOYMENTS, AUTOSCALER, 0).await;
    cluster.add([cluster_autoscaler(json!({ "logVerbosity": 2 }))]).await;
    cluster.await_argument("--v=2").await;
    assert!(cluster.arguments().await.contains("--max-inactivity") && !second.log().contains("Updated"));

    assert!(cluster.inner.lab.operator().unwrap().stop().await);
    eventually("the first operator's arguments", false, async || {
        cluster.arguments().await.contains("--max-inactivity")
    })
    .await;
    let deployment = get(cluster, OWN_DEPLOYMENTS, AUTOSCALER).await;
    assert_eq!(container(&deployment)["image"], "example/autoscaler:1");
    assert_eq!(annotation(&deployment, "release.openshift.io/version"), Some("4.23.0"));
    assert_eq!(deployment["spec"]["replicas"], 0);

    cluster.user.run("oc delete ca default");
    eventually("what it owned", 0, async || owned(cluster).await.len()).await;
    assert_eq!(cluster.bounds_of("g").await, "0..2");
}
