//! The operator under each release's stock Deployment and role, on one control plane that is upgraded in turn.

use std::fs;
use std::process::Command;

use crate::harness::*;
use crate::https::Https;
use crate::operator_cluster::*;

const OPERATOR: &str = "cluster-autoscaler-operator";
const POLICIES: &str = "/apis/networking.k8s.io/v1/namespaces/openshift-machine-api/networkpolicies";
/// The release that first grants each of the rights that some lack.
const GRANTED: [(&str, u32); 6] = [
    ("featuregates", 21),
    ("networkpolicies", 21),
    ("apiservers", 22),
    ("clusterversions", 22),
    ("machinedeployments", u32::MAX),
    ("machinepools", u32::MAX),
];

#[tokio::test]
async fn it_replaces_the_operator_of_each_release() {
    // Cluster API is served, as where another product has installed it, and no release's role may read it.
    let options = operated(&[("WEBHOOKS_ENABLED", "false"), ("LEADER_ELECTION", "false")]);
    let mut cluster =
        OperatorCluster::start(Options { cluster_api: Some(bellows_lab::ClusterApiVersion::V1Beta2), ..options }).await;
    cluster.inner.lab.operator().unwrap().stop().await;
    let modern = setting("APIServer", json!({ "tlsSecurityProfile": { "type": "Modern", "modern": {} } }));
    cluster.add([modern, master(), fixed("g", 0), cluster_autoscaler(json!({}))]).await;
    for minor in [14, 16, 18, 20, 21, 22, 23] {
        replaces(&cluster, minor).await;
    }
}

async fn replaces(cluster: &OperatorCluster, minor: u32) {
    let version = format!("4.{minor}.1");
    let stock = install_release(cluster, minor).await;
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    fs::write(cluster.dir().join("tls.crt"), made.cert.pem()).unwrap();
    fs::write(cluster.dir().join("tls.key"), made.signing_key.serialize_pem()).unwrap();

    let [webhooks, metrics] = [(); 2].map(|()| bellows_lab::free_port().unwrap().to_string());
    let mut command = Command::new("/usr/bin/env");
    // Only a field reference has no value, and each is to the namespace.
    let variable = |set: &Value| format!("{}={}", text(&set["name"]), set["value"].as_str().unwrap_or(NAMESPACE));
    command.args(items(&stock["env"]).iter().map(variable));
    command.args([format!("RELEASE_VERSION={version}"), format!("WEBHOOKS_CERT_DIR={}", cluster.dir().display())]);
    command.args([format!("WEBHOOKS_PORT={webhooks}"), format!("METRICS_PORT={metrics}")]);
    command.args([
        "BIND_ADDRESS=127.0.0.1",
        &format!("KUBECONFIG={}", cluster.kubeconfig_of(NAMESPACE, OPERATOR).display()),
    ]);
    command.arg(cluster.program(text(&stock["command"][0]))).args(items(&stock["args"]).iter().map(text));
    let mut operator = Child::spawn(cluster, &mut command);

    cluster.add([machine_autoscaler("g", "g", (0, minor as i32))]).await;
    cluster.await_bounds("g", &format!("0..{minor}")).await;
    let reported = async || {
        let status = get(cluster, "/apis/config.openshift.io/v1/clusteroperators", "cluster-autoscaler").await;
        condition(&status, "Available")["message"].clone()
    };
    eventually("the ClusterOperator", format!("at version {version}"), reported).await;

    let deployment = get(cluster, OWN_DEPLOYMENTS, AUTOSCALER).await;
    let provider = if minor < 23 { "--cloud-provider=clusterapi " } else { "--cloud-provider=openshift " };
    assert!(cluster.arguments().await.contains(provider));
    assert_eq!(container(&deployment)["env"][0]["value"] == "machine.openshift.io", minor < 23);
    assert_eq!(list(cluster, POLICIES, "").await.is_empty(), minor < 21);

    let https = |port| Https::new(port, made.cert.pem().into());
    match minor < 23 {
        true => assert!(fetch(&format!("127.0.0.1:{metrics}"), "/metrics").await.contains("controller_runtime_")),
        false => assert_eq!(https(&metrics).ask("GET /metrics", None, "").unwrap().0, 401),
    }
    assert!(https(&webhooks).connects());
    assert_eq!(https(&webhooks).only_tls_1_2().connects(), minor != 22, "only 4.22 applies the profile unasked");

    operator.signal("TERM");
    assert!(operator.ended().await.success());
    let log = operator.log();
    assert!(!log.contains("may not") && !log.contains("forbidden"), "{version}: {log}");
}

/// Applies the release's role, and returns its operator's container. Where OpenShift's own files are absent, the role is
/// the lab's without the rights that came later.
async fn install_release(cluster: &OperatorCluster, minor: u32) -> Value {
    let folder = third_party().map(|data| data.join(format!("releases/4.{minor}"))).filter(|folder| folder.exists());
    let read = |file| bellows_ingest::manifests::read(file).unwrap().into_iter().map(|manifest| manifest.object);
    let lab_role = crate::terminal::in_checkout("crates/lab/manifests/operator-rbac.yaml");
    let role = folder.as_ref().map_or(lab_role, |folder| folder.join("rbac.yaml"));
    let is_granted = |resource: &Value| GRANTED.iter().all(|(name, since)| resource != name || minor >= *since);
    for mut object in read(&role).filter(|object| name(object) == OPERATOR) {
        if let Some(rules) = object.get_mut("rules").and_then(Value::as_array_mut).filter(|_| folder.is_none()) {
            rules.iter_mut().for_each(|rule| rule["resources"].as_array_mut().unwrap().retain(is_granted));
            rules.retain(|rule| !items(&rule["resources"]).is_empty() && rule["apiGroups"][0] != "cluster.x-k8s.io");
        }
        cluster.add([object]).await;
    }
    let may = |resource| format!("oc auth can-i list {resource} --as=system:serviceaccount:{NAMESPACE}:{OPERATOR}");
    let rights =
        async || ["featuregates", "apiservers"].map(|resource| cluster.user.feed(&may(resource), "").succeeded);
    eventually("the role's rights", [minor >= 21, minor >= 22], rights).await;

    let Some(file) = folder.map(|folder| folder.join("deployment.yaml")) else {
        return json!({ "command": [OPERATOR], "args": ["-alsologtostderr"] });
    };
    let deployment = read(&file).next().unwrap();
    items(&deployment["spec"]["template"]["spec"]["containers"]).iter().find(|c| c["name"] == OPERATOR).unwrap().clone()
}
