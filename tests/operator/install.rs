//! The kustomize manifests and the Helm chart, installed in a lab and put to work.

use bellows_lab::ClusterApiVersion;
use bellows_platform::keys::{CAPACITY_CPU, CAPACITY_MEMORY};

use crate::harness::*;
use crate::https::Https;
use crate::operator_cluster::*;
use crate::pod::{Pod, decoded};
use crate::terminal::in_checkout;

const IMAGE: &str = concat!("bellows:", env!("CARGO_PKG_VERSION"));

pub fn cluster_api_group(kind: &str, namespace: &str, name: &str, replicas: usize) -> Value {
    let labels = json!({ "node.cluster.x-k8s.io/group": name });
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind,
        "metadata": { "name": name, "namespace": namespace, "annotations": { CAPACITY_CPU: "4", CAPACITY_MEMORY: "16Gi" } },
        "spec": {
            "clusterName": "lab", "replicas": replicas, "selector": { "matchLabels": labels },
            "template": { "metadata": { "labels": labels }, "spec": { "clusterName": "lab" } },
        },
    })
}

/// Cluster API with one node, and no kind of OpenShift's or of ours.
async fn plain_kubernetes() -> OperatorCluster {
    // A lab that is given no CRDs installs OpenShift's.
    let crds = vec![in_checkout("deploy/chart/crds")];
    let cluster =
        OperatorCluster::start(Options { crds, rbac: None, cluster_api: Some(ClusterApiVersion::V1Beta2), ..stock() })
            .await;
    cluster.user.run("oc delete -f deploy/chart/crds");
    cluster.user.run("oc create namespace fleet");
    cluster.add([cluster_api_group("MachineDeployment", "fleet", "workers", 1)]).await;
    cluster
}

fn workers() -> Value {
    let mut resource = machine_autoscaler("workers", "workers", (1, 3));
    resource["metadata"]["namespace"] = "fleet".into();
    resource["spec"]["scaleTargetRef"] =
        json!({ "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineDeployment", "name": "workers" });
    resource
}

#[tokio::test]
async fn kustomize_installs_it_on_plain_kubernetes() {
    let cluster = plain_kubernetes().await;
    let metadata = json!({ "name": "bellows", "labels": { "pod-security.kubernetes.io/enforce": "restricted" } });
    cluster.add([json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata })]).await;
    cluster.user.run("oc apply -k deploy/kubernetes");
    let operator = Pod::operator(&cluster, "bellows").await;
    let autoscaler = scales(&cluster, "bellows", workers()).await;
    assert!(!operator.child.log().contains("may not"));
    assert_eq!(operator.variables["CLUSTER_AUTOSCALER_IMAGE"], IMAGE);

    let dashboard = get(&cluster, "/api/v1/namespaces/bellows/configmaps", "bellows-dashboard").await;
    let dashboard: Value = serde_json::from_str(text(&dashboard["data"]["bellows.json"])).unwrap();
    let page = fetch(&autoscaler.address("metrics"), "/metrics").await;
    let queries = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let words = queries.flat_map(|query| text(&query["expr"]).split(|c: char| !c.is_ascii_lowercase() && c != '_'));
    let series = words.filter(|word| word.starts_with("cluster_autoscaler_") || word.starts_with("bellows_"));
    let (served, missing): (Vec<_>, Vec<_>) = series.partition(|series| page.contains(&format!("\n{series}")));
    assert!(served.len() > 10 && missing.is_empty(), "the dashboard shows {missing:?}, which are not served");
}

#[tokio::test]
async fn helm_installs_it_on_plain_kubernetes() {
    let cluster = plain_kubernetes().await;
    cluster.user.refused("helm template bellows deploy/chart --set cloudProvider=aws", "openshift or clusterapi");
    cluster.user.refused("helm template bellows deploy/chart --set cloudProvider=openshift", "openshift-machine-api");
    let openshift =
        cluster.user.run(&format!("helm template bellows deploy/chart --set cloudProvider=openshift -n {NAMESPACE}"));
    assert!(
        openshift.contains("serving-cert-secret-name")
            && !openshift.contains("kind: Secret")
            && openshift.contains(IMAGE)
    );
    let release = r#"bellows deploy/chart -n scaling --set image=example/bellows:1 --set-json 'extraArgs=["--cluster-name=a b"]'"#;
    cluster.user.run(&format!("helm install {release} --create-namespace"));
    let certificate =
        async || get(&cluster, "/api/v1/namespaces/scaling/secrets", "bellows-operator-certificate").await;
    let first = certificate().await;
    cluster.user.run(&format!("helm upgrade {release}"));
    assert_eq!(certificate().await["data"], first["data"]);

    let operator = Pod::operator(&cluster, "scaling").await;
    let autoscaler = scales(&cluster, "scaling", workers()).await;
    let deployment = get(&cluster, "/apis/apps/v1/namespaces/scaling/deployments", AUTOSCALER).await;
    assert_eq!(container(&deployment)["image"], "example/bellows:1");
    assert_eq!(items(&container(&deployment)["args"]).last().unwrap(), "--cluster-name=a b");

    let misplaced = cluster.user.feed("bellows config policy describe", "");
    assert!(misplaced.err.contains("add -n scaling"), "{misplaced:?}");
    let names = "pause=true minimums='[{group: wokers, min: 2}]'";
    assert_eq!(cluster.user.feed(&format!("bellows config policy set {names} -n scaling"), "").err, "");
    assert!(cluster.user.run("bellows explain").contains("the policy pauses all scaling"));
    let warns = async || autoscaler.child.log().contains(r#"names the group "wokers", which does not exist"#);
    eventually("a warning of the misspelt group", true, warns).await;

    // The API server would reach the webhook by its Service's name, and trust what the operator registered.
    let registered = get(&cluster, WEBHOOKS, "autoscaling.openshift.io").await;
    let webhook =
        Https::new(&operator.ports["webhooks"], decoded(&registered["webhooks"][0]["clientConfig"]["caBundle"]));
    assert!(Https { name: "bellows-operator.scaling.svc".into(), ..webhook }.connects());
}

#[tokio::test]
async fn kustomize_installs_it_on_openshift() {
    let mut cluster =
        OperatorCluster::start(all_stock(&[("WEBHOOKS_ENABLED", "false"), ("LEADER_ELECTION", "false")])).await;
    cluster.inner.lab.operator().unwrap().stop().await;
    // The lab's own autoscaler is held off, so that the one with the installed role has to do the work.
    cluster.user.run("oc delete rolebinding cluster-autoscaler -n openshift-machine-api");
    cluster.user.run("oc delete clusterrolebinding cluster-autoscaler");
    cluster.add([master(), fixed("workers", 1)]).await;
    cluster.user.run("oc apply -k deploy/openshift");

    // OpenShift's part.
    let service = get(&cluster, "/api/v1/namespaces/openshift-machine-api/services", "bellows-operator").await;
    let secret = annotation(&service, "service.beta.openshift.io/serving-cert-secret-name").unwrap();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let files = json!({ "tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem() });
    let metadata = json!({ "name": secret, "namespace": NAMESPACE });
    cluster.add([json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": files })]).await;

    let operator = Pod::operator(&cluster, NAMESPACE).await;
    let _autoscaler = scales(&cluster, NAMESPACE, machine_autoscaler("workers", "workers", (1, 3))).await;
    cluster
        .await_reason("/apis/config.openshift.io/v1/clusteroperators", "cluster-autoscaler", "Available", "AsExpected")
        .await;
    let registered = get(&cluster, WEBHOOKS, "autoscaling.openshift.io").await;
    assert_eq!(annotation(&registered, "service.beta.openshift.io/inject-cabundle"), Some("true"));
    assert!(!operator.child.log().contains("may not") && !operator.child.log().contains("forbidden"));
    // Otherwise whoever may write a MachineAutoscaler in any namespace could size the cluster's MachineSets.
    assert_eq!(operator.variables["WATCH_NAMESPACE"], NAMESPACE);
}

/// Grows a group of one node for a pod and shrinks it again, with no more than the installed roles.
async fn scales(cluster: &OperatorCluster, namespace: &str, bounds: Value) -> Pod {
    let down = json!({ "enabled": true, "unneededTime": "1s", "delayAfterAdd": "1s" });
    let is_applied =
        async || cluster.apply(cluster_autoscaler(json!({ "scaleDown": down, "scanInterval": "1s" }))).await.is_ok();
    eventually("the CRD", true, is_applied).await;
    cluster.add([bounds]).await;
    let autoscaler = Pod::autoscaler(cluster, namespace).await;
    cluster.await_reason(CLUSTER_AUTOSCALERS, "default", "CanGrow", "Allowed").await;
    let nodes = names(cluster, NODES, "").await.len();
    cluster.add([deployment("web", 2, "3")]).await;
    cluster.await_pods(2, 0).await;
    assert_eq!(names(cluster, NODES, "").await.len(), nodes + 1);
    // Two small pods, so that a node has to be drained.
    cluster.user.run("oc set resources deployment web --requests=cpu=100m");
    cluster.await_nodes(nodes).await;
    assert!(!autoscaler.child.log().contains("forbidden"), "the installed role was not enough");
    autoscaler
}
