//! `bellows proportional`, under the original's role and under the chart's.

mod process;

use bellows_lab::programs;
use bellows_testkit::manifests::of_kind;
use process::*;

use crate::harness::*;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const CONTROLLERS: &str = "/api/v1/namespaces/default/replicationcontrollers";
const STATEFUL_SETS: &str = "/apis/apps/v1/namespaces/default/statefulsets";

/// A node with 3.5 allocatable cores of 4, which is under disk pressure and counts all the same.
fn node(name: &str, pool: &str, ready: &str) -> Value {
    let size = |cpu| json!({ "cpu": cpu, "memory": "16Gi", "pods": "110" });
    let conditions = json!([{ "type": "Ready", "status": ready }, { "type": "DiskPressure", "status": "True" }]);
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": { "name": name, "labels": { "pool": pool } },
        "status": { "capacity": size("4"), "allocatable": size("3500m"), "conditions": conditions },
    })
}

#[tokio::test]
async fn it_takes_the_place_of_the_original_under_its_role() {
    let cluster = under_the_original_role().await;
    let controller = deployment("old", 0, "1m").patched(json!({
        "apiVersion": "v1", "kind": "ReplicationController", "spec": { "selector": { "matchLabels": null, "app": "old" } },
    }));
    cluster.add([deployment("dns", 1, "1m"), controller, node("other", "b", "True"), node("down", "a", "False")]).await;
    cluster.add(["a1", "a2", "a3"].map(|name| node(name, "a", "True"))).await;
    let words = [
        "/cluster-proportional-autoscaler",
        "--configmap=dns",
        "--target=Deployment/late,Deployment/dns, ReplicationController/old",
        r#"--default-params={"linear":{"coresPerReplica":2,"nodesPerReplica":16}}"#,
        "--nodelabels=pool=a",
        "--poll-period-seconds=1",
        "--logtostderr=true",
        "-v=1",
    ];
    let scaler = start(&cluster, cluster.autoscaler_kubeconfig(), &words).await;
    let last_poll_has = async |words: &str| fetch(&scaler.address, "/last-poll").await.contains(words);

    // 10.5 cores count as 11. The target that is missing stops neither of the others.
    await_replicas(&cluster, DEPLOYMENTS, "dns", 6).await;
    await_replicas(&cluster, CONTROLLERS, "old", 6).await;
    assert_eq!(get(&cluster, MAPS, "dns").await["data"]["linear"], r#"{"coresPerReplica":2,"nodesPerReplica":16}"#);
    eventually("the missing target", true, async || last_poll_has("Cannot scale deployment/late").await).await;
    cluster.add([deployment("late", 1, "1m")]).await;
    eventually("/last-poll", "", async || fetch(&scaler.address, "/last-poll").await).await;

    patch(&cluster, MAPS, "dns", json!({ "data": { "linear": r#"{"coresPerReplica":"2"}"# } })).await;
    eventually("the bad field", true, async || last_poll_has("linear.coresPerReplica").await).await;
    patch(&cluster, NODES, "a3", json!({ "spec": { "unschedulable": true } })).await;
    await_replicas(&cluster, DEPLOYMENTS, "dns", 4).await;

    let ladder = r#"{"nodesToReplicas":[[0,0],[4,1]],"includeUnschedulableNodes":true}"#;
    patch(&cluster, MAPS, "dns", json!({ "data": { "linear": null, "ladder": ladder } })).await;
    await_replicas(&cluster, DEPLOYMENTS, "dns", 1).await;
    delete(&cluster, NODES, "down").await;
    await_replicas(&cluster, DEPLOYMENTS, "dns", 0).await;

    // This role shows no HorizontalPodAutoscaler, but its writes show.
    for _ in 0..2 {
        scale(&cluster, DEPLOYMENTS, "dns", 3).await;
        await_replicas(&cluster, DEPLOYMENTS, "dns", 0).await;
    }
    scaler.child.await_log("something else keeps changing the replicas of deployment/dns").await;

    let log = scaler.child.log();
    for right in ["watch on configmap/dns", "watch on deployment/dns", "on horizontalpodautoscalers", "on events"] {
        assert_eq!(log.matches(right).count(), 1, "{right}");
    }
    assert_eq!(log.matches("Keeping the last good parameters").count(), 1);
    assert_eq!(cluster.answered_with(403, "cluster-autoscaler"), [""; 0]);
    assert_eq!(scaler.metric("bellows_proportional_cores{state=\"all\"}").await, 11.0);
    assert_eq!(
        scaler.metric("bellows_proportional_scales_total{direction=\"down\",target=\"deployment/dns\"}").await,
        5.0
    );
    scaler.stop().await;

    // As the original's chart starts it: with arguments and no command.
    let words = ["bellows", "--configmap=none", "--target=deployment/dns", "--max-sync-failures=2", words[5]];
    let mut failing = start(&cluster, cluster.autoscaler_kubeconfig(), &words).await;
    assert_eq!(failing.child.ended().await.code(), Some(1));
    assert!(
        failing.child.log().contains("--max-sync-failures=2 is reached: Scaling nothing, as there is no ConfigMap")
    );
}

#[tokio::test]
async fn the_chart_installs_it_with_a_role_under_which_it_never_polls() {
    let cluster = TestCluster::start(quick()).await;
    let terminal = Terminal::new(&cluster);
    std::os::unix::fs::symlink(programs::locate(programs::HELM, None).unwrap(), terminal.folder.join("helm")).unwrap();
    let helm = |mode: &str, params: Value| {
        let entry = json!({
            "namespace": "default", "target": ["Deployment/dns", "statefulset/cache"], mode: params,
            "extraArgs": ["--poll-period-seconds=3600"],
        });
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");
        terminal.run(&format!(
            "helm upgrade --install b '{chart}' -n scaling --create-namespace --skip-crds --set operator=false \
             --set-json 'proportional.dns={entry}'"
        ));
    };
    cluster.add([deployment("dns", 1, "1m"), of_kind("StatefulSet", deployment("cache", 1, "1m"))]).await;
    cluster.add(["a1", "a2"].map(|name| node(name, "a", "True"))).await;
    helm("linear", json!({ "nodesPerReplica": 0.5 }));

    let deployments = list(&cluster, "/apis/apps/v1/namespaces/scaling/deployments", "").await;
    let [installed] = &deployments[..] else { panic!("not one Deployment: {deployments:?}") };
    let pod = &installed["spec"]["template"]["spec"];
    let (token, _) = terminal.run(&format!("oc create token -n scaling {}", text(&pod["serviceAccountName"])));
    let mut kubeconfig = terminal.json("oc config view --raw");
    kubeconfig["users"][0]["user"] = json!({ "token": token.trim() });
    let file = terminal.folder.join("pod.kubeconfig");
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    let words: Vec<_> =
        ["command", "args"].iter().flat_map(|list| items(&pod["containers"][0][list])).map(text).collect();
    let scaler = start(&cluster, &file, &words).await;

    await_replicas(&cluster, STATEFUL_SETS, "cache", 4).await;
    cluster.add([node("a3", "a", "True")]).await;
    await_replicas(&cluster, DEPLOYMENTS, "dns", 6).await;
    helm("ladder", json!({ "coresToReplicas": [[1, 1], [11, 2]] }));
    await_replicas(&cluster, STATEFUL_SETS, "cache", 2).await;

    let target = json!({ "apiVersion": "apps/v1", "kind": "Deployment", "name": "dns" });
    let autoscaler = json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
        "metadata": { "name": "by-load", "namespace": "default" }, "spec": { "scaleTargetRef": target, "maxReplicas": 9 },
    });
    cluster.add([autoscaler]).await;
    patch(&cluster, MAPS, name(installed), json!({ "data": { "ladder": r#"{"coresToReplicas":[[1]]}"# } })).await;
    let describes = async |object: &str, words: &str| {
        eventually(words, true, async || terminal.run(&format!("oc describe {object}")).0.contains(words)).await;
    };
    describes("deployment/dns", "Scaled deployment/dns from 4 to 6 replicas for 3 nodes and 11 cores").await;
    describes("deployment/dns", "HorizontalPodAutoscaler by-load also scales deployment/dns").await;
    describes(&format!("configmap/{}", name(installed)), "ladder.coresToReplicas[0]: is [1]").await;
    assert_eq!(scaler.metric("bellows_proportional_conflict").await, 1.0);
    assert_eq!(scaler.metric("bellows_proportional_watching").await, 5.0);
    assert!(!scaler.child.log().contains("does not allow"));
}
