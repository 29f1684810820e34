//! What a ClusterAutoscaler becomes, under the stock role and with the stock CRDs.

use std::process::Command;

use crate::harness::*;
use crate::site::*;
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
    let mut site = OperatorCluster::start(all_stock(&environment)).await;
    deploys_the_autoscaler(&site).await;
    repairs_drift(&site).await;
    comes_to_rest(&site).await;
    follows_the_feature_gates(&site).await;
    if third_party().is_some() {
        site.user.refused("bellows config edit --scan-interval 5s", "the cluster's CRD has no field spec.scanInterval");
    }
    assert!(!site.log("operator").contains("forbidden"), "the stock role was not enough");
    hands_over_to_a_workstation(&mut site).await;
}

async fn deploys_the_autoscaler(site: &OperatorCluster) {
    let spec =
        json!({ "resourceLimits": { "maxNodesTotal": 7 }, "scaleDown": { "enabled": false, "unneededTime": "1m" } });
    site.add([cluster_autoscaler(spec), fixed("g", 0), machine_autoscaler("g", "g", (0, 2))]).await;
    // Its pod has no node yet.
    site.await_reason(CLUSTER_OPERATORS, "cluster-autoscaler", "Progressing", "SyncingResources").await;
    site.add([master()]).await;
    let message = site.await_reason(CLUSTER_OPERATORS, "cluster-autoscaler", "Available", "AsExpected").await;
    assert_eq!(message, "at version 4.23.0");

    let expected = "--logtostderr --record-duplicated-events --cloud-provider=openshift \
        --namespace=openshift-machine-api --leader-elect-lease-duration=137s --leader-elect-renew-deadline=107s \
        --leader-elect-retry-period=26s --max-bulk-soft-taint-count=0 --kube-api-content-type=application/json \
        --max-nodes-total=7 --scale-down-enabled=false --v=1 --enforce-node-group-min-size=false \
        --scan-interval=1s --max-inactivity=1h ";
    assert_eq!(site.arguments().await, expected);
    let objects = owned(site).await;
    assert_eq!(container(&objects[0])["image"], "example/autoscaler:1");
    assert_eq!(objects.len(), 8);
    assert!(objects.iter().all(|object| object["metadata"]["ownerReferences"][0]["kind"] == "ClusterAutoscaler"));
    site.await_operator_event("SuccessfulCreate", AUTOSCALER).await;

    site.add([deployment("web", 1, "3")]).await;
    site.await_pods(1, 0).await;
}

async fn owned(site: &OperatorCluster) -> Vec<Value> {
    futures::future::join_all(OWNED.map(|url| list(site, url, ""))).await.concat()
}

async fn repairs_drift(site: &OperatorCluster) {
    let specs = async || owned(site).await.iter().map(|object| object["spec"].clone()).collect::<Vec<_>>();
    let before = specs().await;
    let pod = json!({ "hostNetwork": true, "containers": [{ "name": "cluster-autoscaler", "image": "other", "args": ["--help"] }] });
    let labelled = json!({ "labels": { "team": "ours" } });
    patch(site, OWN_DEPLOYMENTS, AUTOSCALER, json!({ "metadata": labelled, "spec": { "template": { "spec": pod } } }))
        .await;
    patch(site, SERVICES, AUTOSCALER, json!({ "spec": { "selector": { "other": "pods" } } })).await;
    patch(site, MONITORS, AUTOSCALER, json!({ "spec": { "jobLabel": "other" } })).await;
    delete(site, RULES, AUTOSCALER).await;
    delete(site, POLICIES, &format!("{AUTOSCALER}-default-deny")).await;
    patch(site, WEBHOOKS, "autoscaling.openshift.io", json!({ "webhooks": null })).await;
    eventually("every spec", before, specs).await;
    let webhooks = async || items(&get(site, WEBHOOKS, "autoscaling.openshift.io").await["webhooks"]).len();
    eventually("webhooks", 2, webhooks).await;
    assert_eq!(get(site, OWN_DEPLOYMENTS, AUTOSCALER).await["metadata"]["labels"]["team"], "ours");
}

/// The server fills in and prunes fields, which must not look like drift.
async fn comes_to_rest(site: &OperatorCluster) {
    let writes = async || {
        let request = hyper::Request::get("/metrics").body(Vec::new()).unwrap();
        let page = site.client().request_text(request).await.unwrap();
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
            site.add([machine_autoscaler("g", "g", (0, max))]).await;
            site.await_bounds("g", &format!("0..{max}")).await;
        }
        writes().await == before
    };
    eventually("rest", true, passes_without_a_write).await;
}

async fn follows_the_feature_gates(site: &OperatorCluster) {
    let of = |version, gate| json!({ "version": version, "enabled": [{ "name": gate }] });
    let mut gates = setting("FeatureGate", json!({}));
    gates["status"]["featureGates"] =
        json!([of("4.20.0", "ProvisioningRequestAvailable"), of("4.23.0", "ClusterAPIMachineManagementAWS")]);
    site.add([gates]).await;
    site.await_argument("--node-group-auto-discovery=clusterapi:namespace=openshift-cluster-api").await;
    assert!(!site.arguments().await.contains("provisioning"));
}

/// The second operator is told neither the image nor the release, and has no certificate.
async fn hands_over_to_a_workstation(site: &mut OperatorCluster) {
    let mut command = Command::new("/usr/bin/env");
    command.args(["WEBHOOKS_ENABLED=false", "METRICS_PORT=0", BELLOWS, "operator", "-alsologtostderr"]);
    let second = Child::spawn(site, command.arg("-kubeconfig").arg(site.admin_kubeconfig()));
    second.await_log("attempting to acquire leader lease").await;
    scale(site, OWN_DEPLOYMENTS, AUTOSCALER, 0).await;
    site.add([cluster_autoscaler(json!({ "logVerbosity": 2 }))]).await;
    site.await_argument("--v=2").await;
    assert!(site.arguments().await.contains("--max-inactivity") && !second.log().contains("Updated"));

    assert!(site.cluster.lab.operator().unwrap().stop().await);
    eventually("the first operator's arguments", false, async || site.arguments().await.contains("--max-inactivity"))
        .await;
    let deployment = get(site, OWN_DEPLOYMENTS, AUTOSCALER).await;
    assert_eq!(container(&deployment)["image"], "example/autoscaler:1");
    assert_eq!(annotation(&deployment, "release.openshift.io/version"), Some("4.23.0"));
    assert_eq!(deployment["spec"]["replicas"], 0);

    site.user.run("oc delete ca default");
    eventually("what it owned", 0, async || owned(site).await.len()).await;
    assert_eq!(site.bounds_of("g").await, "0..2");
}
