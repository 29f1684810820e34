//! Every command that the docs show, run as it stands. The `console` blocks are in `tests/explain.rs`.

mod shell;

use std::collections::BTreeSet;

use bellows_lab::ClusterApiVersion;
use bellows_testkit::price_lists::{aws_offers, aws_spot};

use self::shell::{Shell, blocks};
use crate::beside::kubelet::Kubelet;
use crate::beside::lifecycle::add_cluster_version;
use crate::beside::stock_operator_deployment;
use crate::harness::*;
use crate::install::cluster_api_group;
use crate::operator_cluster::*;
use crate::terminal::in_checkout;

const INSTALL: &str = "docs/install.md";
const LAB: &str = "docs/lab.md";
const FIRST: [&str; 2] = ["README.md", "docs/getting-started.md"];
/// The process that the lab starts for the stock Deployment must leave the Lease to the stand-in.
const STOCK_OPERATOR: [(&str, &str); 2] =
    [("RELEASE_VERSION", "4.20.1"), ("CLUSTER_AUTOSCALER_EXTRA_ARGS", "--dry-run")];

/// A cluster with the groups and workloads that the docs name, and a folder with the files.
async fn openshift() -> (OperatorCluster, Shell) {
    let cluster = OperatorCluster::start(operated(&STOCK_OPERATOR)).await;
    add_cluster_version(&cluster, "4.20.1").await;
    let mut pool = fixed("demo-worker-1a", 2);
    pool["spec"]["template"]["metadata"]["labels"]["machine.openshift.io/cluster-api-machine-role"] = "worker".into();
    let mut dns = deployment("dns-autoscaler", 0, "10m").patched(json!({ "metadata": { "namespace": "kube-system" } }));
    dns["spec"]["template"]["spec"]["containers"][0]["name"] = "autoscaler".into();
    let workloads = [deployment("web", 2, "1"), deployment("ledger", 1, "1"), dns, stock_operator_deployment(1)];
    cluster
        .add(
            [
                master(),
                pool.clone(),
                fixed("ci-1a", 0),
                fixed("worker", 0),
                group("worker-1c", (0, 3), 0),
                fixed("slow", 0),
            ]
            .into_iter()
            .chain(workloads),
        )
        .await;
    cluster.await_nodes(3).await;
    let bounds = machine_autoscaler("demo-worker-1a", "demo-worker-1a", (1, 20));
    cluster.add([bounds.clone(), cluster_autoscaler(json!({ "scaleDown": { "enabled": true } }))]).await;
    cluster.await_bounds("demo-worker-1a", "1..20").await;
    cluster.await_argument("--scale-down-enabled=true").await;
    cluster.await_pods(3, 0).await;

    let shell = Shell::new(cluster.admin_kubeconfig());
    shell.write("index.json", aws_offers("us-east-1"));
    shell.write("spot.json", aws_spot());
    shell.write("policy.yaml", "derivedGroups: [{like: '*-worker-*', instanceTypes: [c6i.xlarge]}]\n");
    shell.write("machinesets/all.json", json!([pool, bounds]));
    shell.write("shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    shell.write("shop/templates/web.yaml", deployment("web", 2, "1"));
    shell
        .run(
            "the files",
            "cp -r examples/idle-node/ my-scenario; bellows snapshot saved.json; tar czf must-gather.tar.gz saved.json",
        )
        .await;
    (cluster, shell)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn from_nothing_to_the_switch_and_every_other_page() {
    let (cluster, shell) = openshift().await;
    let _kubelet = Kubelet::start(&cluster);
    let pages = in_checkout("docs").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let pages = BTreeSet::from_iter(pages.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}")));
    let others = pages.iter().map(String::as_str).filter(|page| ![INSTALL, LAB, FIRST[1]].contains(page));
    for page in FIRST.into_iter().chain(others) {
        if page == "docs/settings.md" {
            shell.run("starting without settings", "bellows config delete --yes").await;
        }
        shell.run_page(page).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn each_way_to_install() {
    let is_for_kubernetes = |block: &String| block.contains("helm ") || block.contains("kubectl ");
    let (for_kubernetes, for_openshift): (Vec<_>, Vec<_>) = blocks(INSTALL).into_iter().partition(is_for_kubernetes);
    {
        let (cluster, shell) = openshift().await;
        let _kubelet = Kubelet::start(&cluster);
        shell.run(INSTALL, &for_openshift.concat()).await;
    }
    let crds = vec![in_checkout("deploy/chart/crds")];
    let options = Options { crds, rbac: None, cluster_api: Some(ClusterApiVersion::V1Beta2), ..stock() };
    let cluster = OperatorCluster::start(options).await;
    cluster.user.run("oc delete -f deploy/chart/crds");
    cluster.user.run("oc create namespace prod");
    cluster.add([cluster_api_group("MachineDeployment", "prod", "workers", 1)]).await;
    Shell::new(cluster.admin_kubeconfig()).run(INSTALL, &for_kubernetes.concat()).await;
}

/// If a command fails, the folder is deleted, which ends the lab too.
#[tokio::test]
async fn the_lab() {
    Shell::new("none".as_ref()).run(LAB, &(blocks(LAB).concat() + "bellows lab down")).await;
}
