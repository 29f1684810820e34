//! Machines from creation to deletion, and every fault on the way.

use bellows_lab::{Lab, Options};
use bellows_platform::keys::{FAILURE, GPU_DELAY, GPU_RESOURCE, VCPU};
use bellows_platform::manifest::{name, text};
use bellows_testkit::lab::*;
use serde_json::{Value, json};

#[tokio::test]
async fn machines_join_and_the_marked_one_is_drained_and_deleted() {
    let lab = Lab::start(Options { daemon_sets: true, ..quick() }).await.unwrap();
    // Seven of these would fit on an empty node, but only six beside the DaemonSets.
    lab.apply(deployment("web", 13, "500m")).await.unwrap();
    lab.apply(machine_set("a", 2, json!({}))).await.unwrap();
    let running = async || phases(&lab, PODS, "app=web").await.iter().filter(|phase| *phase == "Running").count();
    eventually("running pods", 12, running).await;
    assert_eq!(phases(&lab, "/api/v1/pods", "lab.bellows.dev/platform-daemon").await, ["Running"; 28]);
    let events = list(&lab, "/api/v1/namespaces/default/events", "").await;
    assert!(events.iter().all(|event| event["reason"] != "Preempted"), "a DaemonSet's pod came late");
    let set = get(&lab, SETS, "a").await;
    assert_eq!((&set["metadata"]["annotations"][VCPU], &set["status"]["readyReplicas"]), (&json!("4"), &json!(2)));

    let budget = json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": { "name": "web" },
        "spec": { "maxUnavailable": 0, "selector": { "matchLabels": { "app": "web" } } },
    });
    lab.apply(budget).await.unwrap();
    // Without the mark, the first by name would go.
    let [kept, marked] = <[Value; 2]>::try_from(list(&lab, MACHINES, "").await).unwrap();
    let node = text(&marked["status"]["nodeRef"]["name"]);
    let hooks = |hooks: Value| json!({ "spec": { "lifecycleHooks": { "preTerminate": hooks } } });
    patch(&lab, MACHINES, name(&marked), hooks(json!([{ "name": "backup", "owner": "test" }]))).await;
    annotate(&lab, MACHINES, name(&marked), "machine.openshift.io/delete-machine", Some("yes")).await;
    scale(&lab, SETS, "a", 1).await;
    eventually("cordon", true, async || get(&lab, NODES, node).await["spec"]["unschedulable"].clone()).await;
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_eq!(running().await, 12, "the budget holds the drain");

    delete(&lab, "/apis/policy/v1/namespaces/default/poddisruptionbudgets", "web").await;
    let drained = async || condition(&get(&lab, MACHINES, name(&marked)).await, "Drained")["status"].clone();
    eventually("drain", "True", drained).await;
    assert_eq!((running().await, names(&lab, NODES, "").await.len()), (6, 2), "the hook holds the node");

    patch(&lab, MACHINES, name(&marked), hooks(Value::Null)).await;
    eventually("machines", [name(&kept)], async || names(&lab, MACHINES, "").await).await;
    assert_eq!(names(&lab, NODES, "").await, [text(&kept["status"]["nodeRef"]["name"])]);
    eventually("platform pods", 14, async || names(&lab, "/api/v1/pods", "!app").await.len()).await;
}

#[tokio::test]
async fn faults_are_injected_and_lifted() {
    check_faults(Lab::start(quick()).await.unwrap()).await;
}

#[tokio::test]
async fn faults_show_alike_under_the_real_crds_and_roles() {
    let (Some(crds), Some(rbac)) =
        (bellows_testkit::shared("data/crds/openshift"), bellows_testkit::shared("data/stock-rbac.yaml"))
    else {
        return;
    };
    check_faults(Lab::start(Options { crds: vec![crds], rbac: Some(rbac), ..quick() }).await.unwrap()).await;
}

async fn check_faults(lab: Lab) {
    let faults = ["out-of-stock", "quota", "never-joins", "never-ready"];
    for fault in faults {
        lab.apply(machine_set(fault, 1, json!({ FAILURE: fault }))).await.unwrap();
    }
    let phases = async || phases(&lab, MACHINES, "").await;
    let machine = async |set: &str| list(&lab, MACHINES, &format!("set={set}")).await.remove(0);
    eventually("phases", ["Failed", "Provisioned", "Provisioning", "Running"], phases).await;
    assert_eq!(readiness(&lab, "").await, ["False"]);
    assert_eq!(machine("quota").await["status"]["errorReason"], "InvalidConfiguration");
    let refusal = async || machine("out-of-stock").await["status"]["providerStatus"]["conditions"][0]["reason"].clone();
    eventually("the provider's condition", "MachineCreationFailed", refusal).await;

    for fault in faults {
        annotate(&lab, SETS, fault, FAILURE, None).await;
    }
    eventually("nodes", ["True"; 3], async || readiness(&lab, "").await).await;
    assert_eq!(phases().await, ["Failed", "Running", "Running", "Running"], "Failed is final");

    let victim = machine("never-joins").await;
    let node = text(&victim["status"]["nodeRef"]["name"]);
    for (fault, expected) in [(Some("not-ready"), "False"), (None, "True")] {
        annotate(&lab, NODES, node, FAILURE, fault).await;
        eventually("readiness", [expected], async || readiness(&lab, "set=never-joins").await).await;
    }
    annotate(&lab, MACHINES, name(&victim), FAILURE, Some("instance-lost")).await;
    eventually("readiness", ["Unknown"], async || readiness(&lab, "set=never-joins").await).await;
    eventually("phases", ["Failed", "Failed", "Running", "Running"], phases).await;
    delete(&lab, MACHINES, name(&victim)).await;
    eventually("the replacement", ["True"], async || readiness(&lab, "set=never-joins").await).await;

    let mut gpus = machine_set("gpus", 1, json!({ GPU_DELAY: "1h" }));
    gpus["spec"]["template"]["spec"]["providerSpec"]["value"]["instanceType"] = json!("g5.xlarge");
    lab.apply(gpus).await.unwrap();
    eventually("readiness", ["True"], async || readiness(&lab, "set=gpus").await).await;
    let advertised = async || list(&lab, NODES, "set=gpus").await[0]["status"]["allocatable"][GPU_RESOURCE].clone();
    assert_eq!(advertised().await, Value::Null);
    annotate(&lab, SETS, "gpus", GPU_DELAY, Some("100ms")).await;
    eventually("GPUs", "1", advertised).await;
    let log = std::fs::read_to_string(lab.dir().join("simulation.log")).unwrap();
    assert!(!log.contains("a write failed"), "{log}");
}
