//! The simulated kubelets and the real scheduler, on nodes that have no Machine.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bellows_lab::Lab;
use bellows_platform::manifest::text;
use bellows_testkit::lab::*;
use serde_json::{Value, json};

async fn add_node(lab: &Lab, name: &str) {
    let size = json!({ "cpu": "4", "memory": "16Gi", "pods": "110" });
    let status = json!({ "capacity": size, "allocatable": size });
    lab.apply(json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name }, "status": status }))
        .await
        .unwrap();
    eventually("taints", Value::Null, async || get(lab, NODES, name).await["spec"]["taints"].clone()).await;
}

#[tokio::test]
async fn pods_run_finish_and_stop_and_the_scheduler_follows_its_profile() {
    let lab = Lab::start(quick()).await.unwrap();
    add_node(&lab, "first").await;
    lab.apply(pod("job", json!({ "lab.bellows.dev/run-time": "200ms" }))).await.unwrap();
    lab.apply(pod("slow", json!({ "lab.bellows.dev/stop-time": "1500ms" }))).await.unwrap();
    eventually("phases", ["Running", "Succeeded"], async || phases(&lab, PODS, "").await).await;
    let logs = kube::core::Request::new(PODS).logs("slow", &Default::default()).unwrap();
    let refusal = lab.client().request_text(logs).await.unwrap_err().to_string();
    assert!(refusal.contains("no preferred addresses"), "the API server must dial no node: {refusal}");
    let deleted = Instant::now();
    delete(&lab, PODS, "slow").await;
    eventually("pods", ["job"], async || names(&lab, PODS, "").await).await;
    assert!(deleted.elapsed() >= Duration::from_millis(1500));
    delete(&lab, NODES, "first").await;
    eventually("pods of a deleted node", 0, async || names(&lab, PODS, "").await.len()).await;

    add_node(&lab, "a").await;
    add_node(&lab, "b").await;
    let nodes_used_by = async |app: &str| {
        // These have no owner, so the scheduler's default spreading does not apply.
        for index in 0..2 {
            let mut pod = pod(app, json!({}));
            pod["metadata"]["name"] = json!(format!("{app}-{index}"));
            pod["spec"] = pod_spec("500m");
            lab.apply(pod).await.unwrap();
        }
        let label = format!("app={app}");
        eventually("phases", ["Running"; 2], async || phases(&lab, PODS, &label).await).await;
        list(&lab, PODS, &label).await.iter().map(|p| text(&p["spec"]["nodeName"])).collect::<BTreeSet<_>>().len()
    };
    assert_eq!(nodes_used_by("spread").await, 2);
    for (profile, trace) in [("NoScoring", "preScore"), ("HighNodeUtilization", "MostAllocated")] {
        let scheduler = json!({
            "apiVersion": "config.openshift.io/v1", "kind": "Scheduler",
            "metadata": { "name": "cluster" }, "spec": { "profile": profile },
        });
        lab.apply(scheduler).await.unwrap();
        let config = async || std::fs::read_to_string(lab.dir().join("kube-scheduler.json")).unwrap().contains(trace);
        eventually("the scheduler's configuration", true, config).await;
        let nodes = nodes_used_by(&profile.to_lowercase()).await;
        assert!(profile == "NoScoring" || nodes == 1, "{profile} packs pods");
    }
}
