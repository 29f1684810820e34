//! The real scheduler refuses a pod for a cause that bellows does not model.

use std::process::Command;
use std::time::Duration;

use crate::harness::*;

#[tokio::test]
async fn one_node_is_tried_and_then_the_scheduler_is_quoted() {
    let cluster = TestCluster::with([group("g", (1, 5), 1)]).await;
    // The only volume has an access mode that the claim does not accept.
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": { "name": "manual" },
        "provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer",
    });
    let volume = json!({ "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": "disk" }, "spec": {
        "storageClassName": "manual", "accessModes": ["ReadWriteOnce"], "capacity": { "storage": "1Gi" },
        "hostPath": { "path": "/data" },
    } });
    let claim = json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": "data" }, "spec": {
        "storageClassName": "manual", "accessModes": ["ReadWriteMany"], "resources": { "requests": { "storage": "1Gi" } },
    } });
    let mut web = deployment("web", 1, "1");
    web["spec"]["template"]["spec"]["volumes"] =
        json!([{ "name": "data", "persistentVolumeClaim": { "claimName": "data" } }]);
    cluster.add([class, volume, claim, web]).await;
    cluster.await_pods(0, 1).await;

    let autoscaler = Autoscaler::start(&cluster, "--scale-down-enabled=false").await;
    tokio::time::sleep(Duration::from_secs(100)).await;
    assert_eq!(cluster.sizes().await, [1]);
    cluster.await_nodes(2).await;
    let words = "didn't find available persistent volumes to bind";
    cluster.await_event("SchedulerDisagrees", words).await;
    cluster.await_event("NotTriggerScaleUp", "so no other is added").await;
    assert_eq!((cluster.sizes().await, autoscaler.metric("bellows_disputed_pods").await), (vec![2], 1.0));

    let mut explain = Command::new(env!("CARGO_BIN_EXE_bellows"));
    let output =
        explain.args(["explain", "-o", "json", "--kubeconfig"]).arg(cluster.admin_kubeconfig()).output().unwrap();
    let pending = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["cluster"]["pending"][0];
    assert!(pending["code"] == "disputed" && text(&pending["disagreement"]["message"]).contains(words), "{pending}");
}
