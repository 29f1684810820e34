//! A cluster that has no ClusterAutoscaler at first, and is upgraded while bellows is installed.

use bellows_client::Api;
use bellows_client::handover::Leftovers;
use bellows_core::model::Derivation;
use bellows_ingest::objects::derive;
use bellows_ingest::settings::resources::bound_keys;

use super::kubelet::Kubelet;
use super::{INSTALL, MARK, OURS, installed, stock_operator_deployment};
use crate::harness::*;
use crate::operator_cluster::*;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const POLICIES: &str = "/apis/networking.k8s.io/v1/namespaces/openshift-machine-api/networkpolicies";

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn it_starts_without_settings_and_follows_an_upgrade() {
    let cluster = OperatorCluster::start(operated(&[("CLUSTER_AUTOSCALER_EXTRA_ARGS", "--dry-run")])).await;
    let (_kubelet, user) = (Kubelet::start(&cluster), &cluster.user);
    cluster.add([master(), fixed("g", 2), stock_operator_deployment(1)]).await;
    cluster.await_nodes(3).await;
    let available = async || {
        get(&cluster, OWN_DEPLOYMENTS, "cluster-autoscaler-operator").await["status"]["availableReplicas"].clone()
    };
    eventually("the stock operator's pods", 1, available).await;
    refuses_a_cluster_that_it_cannot_serve(&cluster).await;

    assert!(user.run(INSTALL).contains("bellows config create"));
    user.refused("bellows config describe", "the cluster has no BellowsAutoscaler");
    assert!(user.run("bellows config create --max-nodes-total 9").contains("BellowsAutoscaler default created"));
    cluster.await_reason(OURS, "default", "Ready", "Healthy").await;
    let misnamed =
        json!({ "apiVersion": "bellows.dev/v1", "kind": "BellowsAutoscaler", "metadata": { "name": "mine" } });
    assert!(user.oc_apply(&misnamed).err.contains("metadata.name"));

    assert_eq!(names(&cluster, POLICIES, "").await, ["bellows-operator"]);
    cluster.add([cluster_version("4.21.0", json!([]))]).await;
    eventually("network policies", 5, async || names(&cluster, POLICIES, "").await.len()).await;

    user.run("bellows install --image example/bellows:2");
    let deployment = get(&cluster, OWN_DEPLOYMENTS, "bellows-autoscaler").await;
    assert_eq!(container(&deployment)["image"], "example/bellows:2");
    assert!(items(&container(&deployment)["args"]).contains(&"--scan-interval=500ms".into()));

    user.run("bellows config delete --yes");
    eventually("the autoscaler", Value::Null, async || get(&cluster, OWN_DEPLOYMENTS, "bellows-autoscaler").await)
        .await;
    let derivation =
        Derivation { source: "g".into(), instance_type: "c6i.xlarge".into(), spot: false, revision: "".into() };
    cluster.add([derive::create(&get(&cluster, SETS, "g").await, &derivation, 1)]).await;
    cluster.await_nodes(4).await;
    assert!(user.run("bellows uninstall").contains("no autoscaler runs"));
    let derived = get(&cluster, SETS, "g-c6i-xlarge").await;
    assert_eq!(bound_keys(&derived).map(|key| annotation(&derived, &key)), [Some("0"), Some("1")]);
    user.run("oc delete machineset.machine.openshift.io g-c6i-xlarge -n openshift-machine-api");
    assert_eq!((installed(&cluster), user.run("oc get ca -o name")), Default::default());

    marks_that_still_have_a_purpose_stay(&cluster).await;
}

fn cluster_version(version: &str, overrides: Value) -> Value {
    json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": { "name": "version" },
        "spec": { "overrides": overrides }, "status": { "desired": { "version": version } },
    })
}

pub async fn add_cluster_version(cluster: &OperatorCluster, version: &str) {
    // The lab's kinds accept any field, so one serves as the model of another.
    let mut crd = json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition" });
    crd["metadata"]["name"] = "clusterversions.config.openshift.io".into();
    crd["spec"] = get(cluster, CRDS, "featuregates.config.openshift.io").await["spec"].clone();
    crd["spec"]["names"] = json!({ "kind": "ClusterVersion", "plural": "clusterversions" });
    cluster.add([crd]).await;
    eventually("the CRD", true, async || cluster.apply(cluster_version(version, json!([]))).await.is_ok()).await;
}

async fn refuses_a_cluster_that_it_cannot_serve(cluster: &OperatorCluster) {
    add_cluster_version(cluster, "4.13.9").await;
    cluster.user.refused(INSTALL, "needs 4.14 or later");
    cluster
        .add([cluster_version("4.20.1", json!([{ "name": "cluster-autoscaler-operator", "unmanaged": true }]))])
        .await;
    cluster.user.refused(INSTALL, "spec.overrides");
    cluster.add([cluster_version("4.20.1", json!([]))]).await;

    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/later";
    let add_field = json!([{ "op": "add", "path": path, "value": { "type": "integer" } }]);
    cluster.user.run(&format!("oc patch crd clusterautoscalers.autoscaling.openshift.io --type=json -p '{add_field}'"));
    eventually("the new field", true, async || cluster.apply(cluster_autoscaler(json!({ "later": 1 }))).await.is_ok())
        .await;
    cluster.user.refused(INSTALL, "sets spec.later, which this bellows does not know");
    cluster.user.run("oc delete ca default");
    assert_eq!(installed(cluster), "");
}

async fn marks_that_still_have_a_purpose_stay(cluster: &OperatorCluster) {
    let machine = list(cluster, MACHINES, "set=g").await.remove(0);
    let node = text(&machine["status"]["nodeRef"]["name"]);
    let taint = json!({ "key": DELETION_TAINT, "value": "1767225700", "effect": "NoSchedule" });
    let noted = json!({ "annotations": { "bellows.dev/removal": "tainted" } });
    patch(cluster, NODES, node, json!({ "metadata": noted, "spec": { "taints": [taint] } })).await;
    annotate(cluster, MACHINES, name(&machine), MARK, Some("bellows 2026-01-01T00:01:40Z")).await;
    let found = async |stock_took_over_at: &str| {
        let lease = json!({ "spec": { "holderIdentity": AUTOSCALER, "acquireTime": stock_took_over_at } });
        let leftovers = Leftovers::find(&Api::new(cluster.client()), &lease).await.unwrap();
        let kinds: Vec<_> = leftovers.cleaned.iter().map(|(_, object)| text(&object["kind"])).collect();
        (kinds.join(" "), leftovers.is_partial)
    };
    let (before_the_taint, after_the_taint) = ("2026-01-01T00:00:00.000000Z", "2026-01-01T00:05:00.000000Z");
    assert_eq!(found(after_the_taint).await, ("Machine Node".into(), false));
    assert_eq!(found(before_the_taint).await, ("Machine".into(), true));

    // The set is scaled down, and its controller has yet to act: here it is paused.
    patch(cluster, SETS, "g", json!({ "spec": { "authoritativeAPI": "ClusterAPI", "replicas": 1 } })).await;
    assert_eq!(found(after_the_taint).await, (String::new(), true));
}
