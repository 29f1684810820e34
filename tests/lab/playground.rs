//! The example scenarios, applied with the real `oc` and judged by their own expectations.

use std::path::Path;
use std::process::Command;

use bellows_ingest::resources::{ClusterAutoscaler, Installation, MachineAutoscaler};
use bellows_lab::programs;

use crate::harness::*;

const AUTOSCALERS: &str = "/apis/autoscaling.openshift.io/v1/clusterautoscalers";
const MACHINE_AUTOSCALERS: &str = "/apis/autoscaling.openshift.io/v1beta1/machineautoscalers";
/// Three masters and two default workers.
const FIXED_NODES: usize = 5;

#[tokio::test]
async fn the_playground_gives_its_outcomes() {
    play("playground").await;
}

#[tokio::test]
async fn the_one_zone_variant_gives_its_outcomes() {
    play("playground-one-zone").await;
}

async fn play(example: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(example);
    let scenario: Value =
        serde_saphyr::from_str(&std::fs::read_to_string(folder.join("scenario.yaml")).unwrap()).unwrap();
    let stage =
        Stage::start(Options { daemon_sets: true, boot_time: std::time::Duration::from_secs(1), ..stock() }).await;
    items(&scenario["start"]).iter().for_each(|part| oc_apply(&stage, &folder.join(text(part))));
    stage.await_nodes(FIXED_NODES).await;
    annotate_groups(&stage).await;

    let mut running: Option<(Vec<String>, Autoscaler)> = None;
    for step in items(&scenario["steps"]) {
        let before = names(&stage, MACHINES, "").await;
        oc_apply(&stage, &folder.join(text(&step["apply"])));
        // As the operator does, start it again whenever its arguments change.
        let resource = ClusterAutoscaler::from_value(&get(&stage, AUTOSCALERS, "default").await).unwrap();
        let arguments = resource.arguments(&Installation::on("AWS"));
        if let Some((_, outdated)) = running.take_if(|(old, _)| *old != arguments) {
            outdated.stop().await;
        }
        if running.is_none() {
            let flags =
                arguments.iter().map(String::as_str).chain(HASTY.split_whitespace()).chain(["--scan-interval=400ms"]);
            let autoscaler = Autoscaler::start_with(&stage, stage.autoscaler_kubeconfig(), flags).await;
            running = Some((arguments, autoscaler));
        }
        let (expected, autoscaler) = (&step["expect"], &running.as_ref().unwrap().1);
        let outcome = async || outcome(&stage, expected, &before).await;
        eventually(text(&step["name"]), Some(expected.clone()), &outcome).await;
        autoscaler.settle().await;
        assert_eq!(outcome().await.as_ref(), Some(expected), "{} did not last", step["name"]);
        assert!(!autoscaler.child.log().contains("forbidden"), "the stock role was not enough");
    }
    assert_eq!(stage.traces().await, [""; 0]);
    stage.await_event("TriggeredScaleUp", "pod triggered scale-up: [{MachineSet/openshift-machine-api/worker-1").await;
    stage.await_event("NotTriggerScaleUp", r#"exceeded quota: "cluster-wide", resources: memory"#).await;
    stage.await_event("ScaleDown", "marked the node as toBeDeleted/unschedulable").await;
    stage.await_event("LeaderElection", "became leader").await;
}

fn oc_apply(lab: &Lab, folder: &Path) {
    let mut oc = Command::new(programs::locate(programs::OC, None).unwrap());
    oc.env_clear().env("HOME", lab.dir()).env("KUBECONFIG", lab.admin_kubeconfig());
    let output = oc.args(["apply", "-k"]).arg(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The operator's other job.
async fn annotate_groups(lab: &Lab) {
    for resource in list(lab, MACHINE_AUTOSCALERS, "").await {
        let autoscaler = MachineAutoscaler::from_value(&resource).unwrap();
        let mut set = get(lab, SETS, &autoscaler.spec.scale_target_ref.name).await;
        autoscaler.apply_to(&mut set).unwrap();
        patch(lab, SETS, name(&set), json!({ "metadata": { "annotations": set["metadata"]["annotations"] } })).await;
    }
}

/// The facts that `expected` names, or `None` while pods or machines are coming or going.
async fn outcome(stage: &Stage, expected: &Value, machines_before: &[String]) -> Option<Value> {
    let inflate = get(stage, "/apis/apps/v1/namespaces/lab-scaling/deployments", "inflate").await;
    let (running, pending) = stage.pods_at("/api/v1/namespaces/lab-scaling/pods").await;
    let (sizes, machines) = (stage.sizes().await, names(stage, MACHINES, "").await);
    let nodes: usize = sizes[2..].iter().sum();
    let is_still = inflate["spec"]["replicas"] == running + pending
        && machines.len() == FIXED_NODES + nodes
        && readiness(stage, "").await == vec!["True"; machines.len()];
    let mut facts = json!({
        "nodes": nodes,
        "pending": pending,
        "groups": { "worker-1c": sizes[2], "worker-1d": sizes[3], "worker-1f": sizes[4] },
        "added": machines.iter().filter(|machine| !machines_before.contains(machine)).count(),
    });
    facts.as_object_mut()?.retain(|fact, _| expected.get(fact).is_some());
    is_still.then_some(facts)
}
