//! The four clouds, each with its own providerSpec, labels and way to refuse a machine.

use std::process::Command;

use bellows_platform::cloud::{self, PLATFORMS};

use crate::harness::*;

const BELLOWS: &str = env!("CARGO_BIN_EXE_bellows");

#[tokio::test]
async fn on_each_cloud_an_empty_group_grows_and_another_takes_over_from_a_stock_out() {
    let cluster = TestCluster::start(stock()).await;
    for cloud in PLATFORMS {
        let label = cloud.name().to_lowercase();
        let refused = annotated(group(&format!("{label}-a"), (0, 2), 0), FAILURE, "out-of-stock");
        for mut set in [refused, in_zone(group(&format!("{label}-b"), (0, 2), 0), "us-east-1b")] {
            set["spec"]["template"]["spec"]["metadata"]["labels"]["cloud"] = label.as_str().into();
            cloud::move_to(cloud, &mut set);
            cluster.add([set]).await;
        }
        cluster.add([selecting(deployment(&label, 1, "3"), json!({ "cloud": label }))]).await;
    }
    cluster.await_pods(0, 4).await;
    let _autoscaler = Autoscaler::start(&cluster, "").await;
    cluster.await_pods(4, 0).await;
    cluster.await_sizes(&[0, 1].repeat(4)).await;
    for words in ["InsufficientInstanceCapacity", "on Azure", "on GCP", "Insufficient disk space"] {
        cluster.await_event("ScaleUpFailed", words).await;
    }

    let version = cluster.client().apiserver_version().await.unwrap().git_version;
    for node in list(&cluster, NODES, "").await {
        let info = node["status"]["nodeInfo"].as_object().unwrap();
        assert!(info.len() >= 10 && info.values().all(|value| value != ""), "{info:?}");
        assert_eq!(info["kubeletVersion"], version);
    }
}

#[tokio::test]
async fn the_playground_starts_and_grows_on_another_platform() {
    let folder = tempfile::tempdir().unwrap();
    let lab = |arguments: &str| {
        let mut command = Command::new(BELLOWS);
        command.arg("lab").args(arguments.split(' ')).args(["-o", "json", "--dir"]).arg(folder.path());
        command.output().unwrap()
    };
    assert!(String::from_utf8_lossy(&lab("up --platform metal").stderr).contains("aws, azure, gcp, vsphere"));
    let up = lab("up --platform Azure --example playground --boot-time 1s --no-daemon-sets");
    assert!(up.status.success(), "{}", String::from_utf8_lossy(&up.stderr));
    let oc = |arguments: &str| {
        let mut command = Command::new(bellows_lab::programs::locate(bellows_lab::programs::OC, None).unwrap());
        command.env_clear().env("HOME", folder.path()).env("KUBECONFIG", folder.path().join("admin.kubeconfig"));
        String::from_utf8(command.current_dir(folder.path()).args(arguments.split(' ')).output().unwrap().stdout)
            .unwrap()
    };
    assert_eq!(oc("get infrastructure cluster -o jsonpath={.status.platformStatus.type}"), "Azure");
    oc("apply -k lab-examples/playground/steps/1-one-replica");
    let added = "get nodes -l type=karpenter,node.kubernetes.io/instance-type=Standard_D4s_v5 -o name";
    eventually("nodes for the first step", 1, async || oc(added).lines().count()).await;
    assert!(lab("down").status.success());
}
