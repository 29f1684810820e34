//! MachineAutoscalers and their groups.

use bellows_platform::keys::CAPACITY_CPU;

use crate::harness::*;
use crate::operator_cluster::*;

const OWNER: &str = "autoscaling.openshift.io/machineautoscaler";

#[tokio::test]
async fn a_machine_autoscaler_follows_its_target_and_can_always_be_deleted() {
    let cluster = OperatorCluster::start(all_stock(&[])).await;
    cluster.add([fixed("m", 1), fixed("n", 0), fixed("o", 0), machine_autoscaler("a", "m", (1, 4))]).await;
    cluster.await_bounds("m", "1..4").await;
    assert_eq!(annotation(&get(&cluster, SETS, "m").await, OWNER), Some("openshift-machine-api/a"));
    let cpu = async |set| get(&cluster, SETS, set).await["metadata"]["annotations"][CAPACITY_CPU].clone();
    eventually("the copied capacity", "4", async || cpu("m").await).await;

    cluster.add([machine_autoscaler("a", "n", (1, 4))]).await;
    cluster.await_bounds("n", "1..4").await;
    assert_eq!((cluster.bounds_of("m").await, cpu("m").await), ("..".into(), Value::Null));
    assert_eq!(cluster.sizes().await, [1, 0, 0]);

    delete(&cluster, SETS, "n").await;
    cluster.add([machine_autoscaler("a", "o", (1, 4))]).await;
    cluster.await_bounds("o", "1..4").await;
    annotate(&cluster, SETS, "o", "machine.openshift.io/cluster-api-autoscaler-node-group-max-size", Some("99")).await;
    cluster.await_bounds("o", "1..4").await;

    // The stock operator lets a second MachineAutoscaler strip the owner's bounds when it is deleted.
    cluster.add([machine_autoscaler("second", "o", (2, 9))]).await;
    cluster.await_operator_event("FailedSetOwner", "openshift-machine-api/a").await;
    let version = async || get(&cluster, SETS, "o").await["metadata"]["resourceVersion"].clone();
    let before = version().await;
    remove(&cluster, "second").await;
    assert_eq!((cluster.bounds_of("o").await, version().await), ("1..4".into(), before));

    // It also never finalizes one whose target has become unsupported.
    patch(&cluster, MACHINE_AUTOSCALERS, "a", json!({ "spec": { "scaleTargetRef": { "kind": "Machine" } } })).await;
    cluster.await_bounds("o", "..").await;
    remove(&cluster, "a").await;

    cluster.add([machine_autoscaler("b", "m", (1, 4)), machine_autoscaler("c", "o", (0, 2))]).await;
    cluster.await_bounds("m", "1..4").await;
    cluster.await_bounds("o", "0..2").await;
    delete(&cluster, SETS, "m").await;
    eventually("MachineSets", ["o"], async || names(&cluster, SETS, "").await).await;
    remove(&cluster, "b").await;

    // A copy of a MachineSet names the owner of the original.
    let annotations = get(&cluster, SETS, "o").await["metadata"]["annotations"].clone();
    cluster.add([machine_set("copy", 0, annotations), machine_autoscaler("d", "copy", (0, 7))]).await;
    cluster.await_bounds("copy", "0..7").await;
    remove(&cluster, "c").await;
    assert_eq!([cluster.bounds_of("o").await, cluster.bounds_of("copy").await], ["..", "0..7"]);
}

async fn remove(cluster: &OperatorCluster, name: &str) {
    delete(cluster, MACHINE_AUTOSCALERS, name).await;
    eventually(name, Value::Null, async || get(cluster, MACHINE_AUTOSCALERS, name).await).await;
}

#[tokio::test]
async fn a_gpu_limit_that_matches_nothing_is_warned_of() {
    let cluster = OperatorCluster::start(operated(&[])).await;
    let limited =
        |kind| cluster_autoscaler(json!({ "resourceLimits": { "gpus": [{ "type": kind, "min": 0, "max": 2 }] } }));
    let mut gpus = fixed("gpu", 0);
    gpus["spec"]["template"]["spec"]["providerSpec"]["value"]["instanceType"] = "g4dn.xlarge".into();
    cluster.add([master(), gpus, machine_autoscaler("gpu", "gpu", (0, 8))]).await;

    let warning = "applies to no group";
    let is_warned = async || {
        cluster
            .user
            .feed("oc apply --dry-run=server -f -", &limited("nvidia.com/gpu").to_string())
            .err
            .contains(warning)
    };
    eventually("the webhook's warning", true, is_warned).await;
    assert!(cluster.user.oc_apply(&limited("nvidia.com/gpu")).succeeded);
    assert!(cluster.await_reason(CLUSTER_AUTOSCALERS, "default", "Ready", "Warning").await.contains(warning));
    cluster.await_operator_event("InvalidOrMissingGPUAcceleratorLabel", "cluster-api/accelerator").await;

    let await_starts = async |count: usize| {
        eventually("starts of the autoscaler", count, async || {
            cluster.log("autoscaler").matches("acquired lease").count()
        })
        .await;
    };
    await_starts(1).await;
    let labels = json!({ "metadata": { "labels": { "cluster-api/accelerator": "t4" } } });
    patch(&cluster, SETS, "gpu", json!({ "spec": { "template": { "spec": labels } } })).await;
    assert_eq!(cluster.user.oc_apply(&limited("t4")).err, "");
    cluster.await_reason(CLUSTER_AUTOSCALERS, "default", "Ready", "Healthy").await;
    await_starts(2).await;
    let mut work = deployment("train", 5, "1");
    work["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = json!({ "nvidia.com/gpu": "1" });
    cluster.add([work]).await;
    cluster.await_pods(2, 3).await;
    cluster.await_reason(CLUSTER_AUTOSCALERS, "default", "CanGrow", "GPULimit").await;
    assert_eq!(cluster.sizes().await, [2, 1]);
    let pods = list(&cluster, PODS, "").await;
    let waiting = pods.iter().find(|pod| pod["spec"]["nodeName"].is_null()).unwrap();
    let answer = cluster.user.run(&format!("bellows explain pod {} -n default", name(waiting)));
    assert!(answer.contains("t4") && answer.contains("resourceLimits"), "{answer}");

    // A resource that has no effect says why.
    cluster.add([machine_autoscaler("lost", "absent", (0, 1)), machine_autoscaler("second", "gpu", (0, 1))]).await;
    cluster.await_reason(MACHINE_AUTOSCALERS, "lost", "Ready", "TargetNotFound").await;
    cluster.await_reason(MACHINE_AUTOSCALERS, "second", "Ready", "TargetClaimed").await;
    scale(&cluster, OWN_DEPLOYMENTS, AUTOSCALER, 0).await;
    cluster.await_reason(CLUSTER_AUTOSCALERS, "default", "Ready", "Stopped").await;
    cluster.await_reason(MACHINE_AUTOSCALERS, "gpu", "CanGrow", "Unknown").await;
}
