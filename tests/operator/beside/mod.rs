//! `bellows install` and `bellows uninstall` beside a stock operator, while pods wait for machines that never boot.
//!
//! The stock operator is played by ours as 4.20, under the stock role, and its autoscaler by [`stock`].

mod history;
pub mod kubelet;
pub mod lifecycle;
mod refusals;
mod stock;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use bellows_core::model::keys::{DELETION_COST, OWN_DELETION_COST, STEERING_TAINT};

use self::history::History;
use self::kubelet::Kubelet;
use crate::harness::*;
use crate::operator_cluster::*;

const OURS: &str = "/apis/bellows.dev/v1/bellowsautoscalers";
const MARK: &str = "machine.openshift.io/delete-machine";
/// A short Lease, and removals that stop once the node is tainted.
const INSTALL: &str = "bellows install --image example/bellows:1 --timeout 90s --extra-arg=--scan-interval=500ms \
    --extra-arg=--leader-elect-lease-duration=15s --extra-arg=--leader-elect-renew-deadline=8s \
    --extra-arg=--leader-elect-retry-period=1s --extra-arg=--node-delete-delay-after-taint=1h";

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn it_is_installed_beside_the_stock_operator_and_goes_back() {
    // The process that the lab starts for the stock Deployment must leave the work to the stand-in.
    let stock_operator = [("RELEASE_VERSION", "4.20.1"), ("CLUSTER_AUTOSCALER_EXTRA_ARGS", "--dry-run")];
    let cluster = OperatorCluster::start(all_stock(&stock_operator)).await;
    let kubelet = Kubelet::start(&cluster);
    let original = set_up(&cluster).await;
    let history = History::record(&cluster).await;
    add_pod(&cluster).await;
    await_machines(&cluster).await;
    refusals::nothing_changes_until_all_is_in_order(&cluster).await;

    // An image that does not start costs nothing.
    kubelet.break_bellows(true);
    cluster.user.refused(&INSTALL.replace("90s", "4s"), "the stock autoscaler is still in charge");
    kubelet.break_bellows(false);
    assert_eq!(get(&cluster, CLUSTER_AUTOSCALERS, "default").await["metadata"]["uid"], original["metadata"]["uid"]);
    interrupt_at_each_step(&cluster, "bellows uninstall").await;
    assert_eq!(installed(&cluster), "");

    interrupt_at_each_step(&cluster, INSTALL).await;
    works_beside(&cluster, &original).await;
    yields_to_a_cluster_autoscaler(&cluster, &original).await;
    goes_back_after_a_crash(&cluster, &kubelet, &original).await;

    let resizes = history.resizes();
    for resize in &resizes {
        let pod = if resize.writer == stock::FIELD_MANAGER { AUTOSCALER } else { "bellows-autoscaler" };
        assert!(resize.holder.starts_with(pod), "a write without the Lease: {resizes:#?}");
    }
    let mut writers: Vec<_> = resizes.iter().map(|resize| &*resize.writer).collect();
    writers.dedup();
    assert_eq!(writers, ["stock", "bellows", "stock", "bellows", "stock"]);
    // The stand-in would remove a surplus machine, and that would show here.
    assert!(resizes.is_sorted_by_key(|resize| resize.replicas), "a pod triggered two scale-ups: {resizes:#?}");
    let pods = cluster.nodes_of("web").await.len();
    assert_eq!(resizes.last().unwrap().replicas, pods as u64);
    assert_eq!(cluster.pods_at(PODS).await, (1, pods - 1));
    let logs = cluster.log("bellows-operator") + &cluster.log("bellows-autoscaler");
    assert!(!logs.contains("forbidden") && !logs.contains("may not"), "the installed roles were not enough: {logs}");
}

/// Returns the ClusterAutoscaler. Each pod of `web` needs a node of `slow`, and `idle` has two empty nodes.
async fn set_up(cluster: &OperatorCluster) -> Value {
    let mut resource =
        cluster_autoscaler(json!({ "resourceLimits": { "maxNodesTotal": 40 }, "scaleDown": { "enabled": false } }));
    resource["metadata"]["labels"]["team"] = "platform".into();
    let resource = annotated(resource, "argocd.argoproj.io/tracking-id", "cluster:autoscaler");
    let web = selecting(deployment("web", 1, "3"), json!({ "set": "slow" }));
    cluster.add([master(), fixed("slow", 1), fixed("idle", 2), web]).await;
    cluster.await_nodes(4).await;
    cluster.await_pods(1, 0).await;
    annotate(cluster, SETS, "slow", BOOT_TIME, Some("1h")).await;
    cluster.add([machine_autoscaler("slow", "slow", (1, 30)), machine_autoscaler("idle", "idle", (1, 2))]).await;
    cluster.await_bounds("slow", "1..30").await;
    cluster.apply(resource).await.unwrap()
}

/// Its pods do nothing, since the lab runs the operator as a process.
pub fn stock_operator_deployment(replicas: usize) -> Value {
    let mut operator = deployment("cluster-autoscaler-operator", replicas, "10m");
    operator["metadata"]["namespace"] = NAMESPACE.into();
    operator["spec"]["template"]["spec"]["nodeSelector"] = json!({ "set": "master" });
    operator["spec"]["template"]["spec"]["tolerations"] = json!([{ "operator": "Exists" }]);
    operator
}

async fn add_pod(cluster: &OperatorCluster) {
    let replicas = get(cluster, DEPLOYMENTS, "web").await["spec"]["replicas"].as_u64().unwrap() as usize;
    scale(cluster, DEPLOYMENTS, "web", replicas + 1).await;
    cluster.await_pods(1, replicas).await;
}

async fn await_machines(cluster: &OperatorCluster) {
    let pods = cluster.nodes_of("web").await.len();
    eventually("a machine for each pod", pods, async || names(cluster, MACHINES, "set=slow").await.len()).await;
}

/// Kills a command after each write that it reports, and runs it again until it ends by itself. A pod arrives just
/// before the settings change hands, and another just after.
async fn interrupt_at_each_step(cluster: &OperatorCluster, line: &str) {
    add_pod(cluster).await;
    for _ in 0..60 {
        let mut command = cluster.user.command(line).stdout(Stdio::piped()).spawn().unwrap();
        let is_write = |line: &String| [" created", " updated", " deleted"].iter().any(|verb| line.ends_with(verb));
        let Some(step) = BufReader::new(command.stdout.take().unwrap()).lines().map(Result::unwrap).find(is_write)
        else {
            assert!(command.wait().unwrap().success(), "{line}");
            add_pod(cluster).await;
            return await_machines(cluster).await;
        };
        command.kill().unwrap();
        command.wait().unwrap();
        let has_settings =
            async |url| get(cluster, url, "default").await["spec"]["resourceLimits"]["maxNodesTotal"].is_number();
        assert!(has_settings(CLUSTER_AUTOSCALERS).await || has_settings(OURS).await, "settings are lost after {step}");
        if step.starts_with("ClusterAutoscaler") {
            add_pod(cluster).await;
        }
    }
    panic!("{line} never ends");
}

/// Everything in the cluster that has our name.
fn installed(cluster: &OperatorCluster) -> String {
    let kinds = "crd,clusterroles,clusterrolebindings,roles,rolebindings,sa,deployments,pods,services,leases,\
        networkpolicies,servicemonitors,prometheusrules";
    let all = cluster.user.run(&format!("oc get {kinds} -n {NAMESPACE} -o name"));
    all.lines().filter(|name| name.contains("bellows")).collect::<Vec<_>>().join(" ")
}

async fn works_beside(cluster: &OperatorCluster, original: &Value) {
    assert_eq!(get(cluster, OURS, "default").await["spec"], original["spec"]);
    assert!(get(cluster, OWN_DEPLOYMENTS, AUTOSCALER).await.is_null());
    let again = cluster.user.run("bellows install");
    assert!(!again.contains("updated") && again.contains("bellows is the cluster's autoscaler"), "{again}");

    // Upgrades wait for this, and the bounds are still the stock operator's.
    let operators = "/apis/config.openshift.io/v1/clusteroperators";
    cluster.await_reason(operators, "cluster-autoscaler", "Available", "AsExpected").await;
    cluster.add([machine_autoscaler("slow", "slow", (1, 31))]).await;
    cluster.await_bounds("slow", "1..31").await;

    let read = |kind| cluster.user.json(&format!("oc get {kind} bellows-autoscaler -n {NAMESPACE}"));
    let (service, pod) = (read("service"), read("deployment")["spec"]["template"]["metadata"].clone());
    assert_eq!(service["spec"]["selector"]["k8s-app"], pod["labels"]["k8s-app"]);
    assert_eq!(read("servicemonitor")["spec"]["selector"]["matchLabels"], service["metadata"]["labels"]);
    let alerts = read("prometheusrule")["spec"]["groups"][0]["rules"].clone();
    assert!(items(&alerts).len() == 5 && text(&alerts[0]["expr"]).contains(r#"service="bellows-autoscaler""#));

    // The command that explain suggests has to work as it stands.
    cluster.user.run("bellows config edit --max-nodes-total 5");
    await_argument(cluster, "--max-nodes-total=5").await;
    add_pod(cluster).await;
    let advice = cluster.user.run("bellows explain");
    assert!(advice.contains("Settings from the BellowsAutoscaler"), "{advice}");
    cluster.user.run(advice.lines().find(|line| line.contains("oc patch bellowsautoscaler")).expect(&advice));
    await_machines(cluster).await;

    cluster.user.run(
        "bellows config edit --max-nodes-total 50 --scale-down-enabled --scale-down-unneeded-time 1s \
         --scale-down-delay-after-add 0s --cordon-node-before-terminating --scan-interval 2s",
    );
    assert!(cluster.user.table("bellows config describe").contains(&"- Maximum Nodes: 50".into()));
    await_removal(cluster).await;
}

/// Waits until no pod without this argument is left.
async fn await_argument(cluster: &OperatorCluster, argument: &str) {
    let pods =
        async || list(cluster, &format!("/api/v1/namespaces/{NAMESPACE}/pods"), "k8s-app=bellows-autoscaler").await;
    let has_it = |pod: &Value| items(&pod["spec"]["containers"][0]["args"]).contains(&argument.into());
    eventually(argument, vec![true], async || pods().await.iter().map(has_it).collect::<Vec<_>>()).await;
    cluster.user.run("bellows install");
}

async fn await_removal(cluster: &OperatorCluster) {
    eventually("nodes that are being removed", 1, async || cluster.removal_marks().await.len()).await;
}

/// As when a GitOps tool applies its old copy.
async fn yields_to_a_cluster_autoscaler(cluster: &OperatorCluster, original: &Value) {
    let mut again = cluster_autoscaler(original["spec"].clone());
    for part in ["labels", "annotations"] {
        again["metadata"][part] = original["metadata"][part].clone();
    }
    cluster.add([again]).await;
    cluster.await_reason(OURS, "default", "Ready", "Standby").await;
    eventually("our marks", [""; 0], async || cluster.removal_marks().await).await;
    add_pod(cluster).await;
    await_machines(cluster).await;
    assert!(cluster.user.feed("bellows config describe", "").err.contains("stands by"));

    for command in ["bellows install", "bellows uninstall"] {
        cluster.user.refused(command, "spec.resourceLimits.maxNodesTotal: 40 (stock), 50 (bellows)");
    }
    cluster.user.run("bellows install --settings-from bellows");
    add_pod(cluster).await;
    await_machines(cluster).await;
    await_removal(cluster).await;
}

/// Both pods of ours are dead, the Lease is not released, and a machine has the delete annotation but its set is not
/// yet scaled down.
async fn goes_back_after_a_crash(cluster: &OperatorCluster, kubelet: &Kubelet, original: &Value) {
    let edited = get(cluster, OURS, "default").await["spec"].clone();
    let before = installed(cluster);
    assert!(cluster.user.run("bellows uninstall --dry-run").contains("ClusterAutoscaler default would be created"));
    assert_eq!((installed(cluster), cluster.removal_marks().await.len()), (before, 1));

    kubelet.break_bellows(true);
    add_pod(cluster).await;
    let ours = cluster.removal_marks().await.remove(0);
    let machines = list(cluster, MACHINES, "set=idle").await;
    let (going, staying): (Vec<_>, Vec<_>) = machines.iter().partition(|m| m["status"]["nodeRef"]["name"] == ours);
    annotate(cluster, MACHINES, name(going[0]), MARK, Some("bellows 2026-01-01T00:00:00Z")).await;
    annotate(cluster, MACHINES, name(staying[0]), MARK, Some("an administrator's")).await;
    let cordoned = text(&staying[0]["status"]["nodeRef"]["name"]);
    cluster.user.run(&format!("oc adm cordon {cordoned}"));

    cluster.user.run(&format!("oc adm taint node {cordoned} {STEERING_TAINT}=5:PreferNoSchedule"));
    let steered = names(cluster, PODS, "").await.remove(0);
    cluster.user.run(&format!("oc annotate pod {steered} -n default {DELETION_COST}=-5 {OWN_DELETION_COST}=-5"));

    interrupt_at_each_step(cluster, "bellows uninstall").await;
    assert!(!get(cluster, NODES, cordoned).await["spec"].to_string().contains(STEERING_TAINT));
    assert!(!get(cluster, PODS, &steered).await["metadata"]["annotations"].to_string().contains("deletion-cost"));
    assert_eq!(cluster.removal_marks().await, [cordoned, name(staying[0])], "only what is not ours stays");
    assert_eq!(installed(cluster), "");
    assert!(get(cluster, CONFIG_MAPS, "cluster-autoscaler-status").await["data"]["memory.json"].is_null());

    let mut restored = get(cluster, CLUSTER_AUTOSCALERS, "default").await;
    if third_party().is_some() {
        assert_eq!(annotation(&restored, "bellows.dev/unsupported-settings"), Some(r#"{"spec.scanInterval":"2s"}"#));
        restored["spec"]["scanInterval"] = "2s".into();
    }
    assert_eq!(restored["spec"], edited);
    assert_eq!(restored["metadata"]["labels"], original["metadata"]["labels"]);
    assert_eq!(annotation(&restored, "argocd.argoproj.io/tracking-id"), Some("cluster:autoscaler"));
}
