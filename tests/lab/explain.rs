//! `explain`, `snapshot` and `simulate --live` on a real cluster, for a user who may only read.

use crate::harness::*;

/// The kinds that docs/dumps.md tells people to save.
const KINDS: &str = "nodes,pods,daemonsets,replicasets,replicationcontrollers,statefulsets,jobs,pdb,pvc,pv,\
    storageclasses,csinodes,csidrivers,csistoragecapacities,namespaces,machinesets.machine.openshift.io,\
    machines.machine.openshift.io,machineautoscalers,clusterautoscalers";

/// `small` has grown to its maximum of 2 for `web`, whose third pod is pending. `other` lacks the label that it selects.
async fn crowded() -> (TestCluster, Terminal) {
    let cluster = TestCluster::start(Options { daemon_sets: true, ..stock() }).await;
    cluster.add([group("other", (1, 3), 1), group("small", (0, 2), 0)]).await;
    cluster.await_nodes(1).await;
    let autoscaler = Autoscaler::start(&cluster, "").await;
    cluster.add([selecting(deployment("web", 3, "3"), json!({ "set": "small" }))]).await;
    cluster.await_nodes(3).await;
    cluster.await_pods(2, 1).await;
    let saved =
        async || get(&cluster, CONFIG_MAPS, "cluster-autoscaler-status").await["data"]["memory.json"].to_string();
    eventually("the saved journal", true, async || saved().await.contains("web-")).await;
    autoscaler.stop().await;
    let terminal = Terminal::new(&cluster);
    terminal.add_reader("reader", "*.*");
    (cluster, terminal)
}

/// Without where the answer came from, and without the words that count from the present.
fn timeless(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(name, _)| name != "basis")
            .map(|(name, field)| (name, timeless(field)))
            .collect(),
        Value::Array(items) => items.into_iter().map(timeless).collect(),
        Value::String(text) if [" ago)", "(in ", "pending for"].iter().any(|words| text.contains(words)) => Value::Null,
        other => other,
    }
}

#[tokio::test]
async fn live_and_dumped_answers_agree_and_the_remedy_works() {
    let (cluster, terminal) = crowded().await;
    terminal.run(&format!(
        "bellows snapshot saved.json --kubeconfig reader
        oc get {KINDS} -A -o json > all.json
        oc get {KINDS} -A -o yaml > all.yaml
        oc get configmaps -n {NAMESPACE} -o yaml > state.yaml
        oc get pdb -A -o json > pdb.json"
    ));
    let node = cluster.nodes_of("web").await.pop().unwrap();
    for question in ["", "pod web", &format!("node {node}"), "group small"] {
        let live = terminal.json(&format!("bellows explain {question} --kubeconfig reader"));
        assert_eq!((&live["basis"]["partial"], &live["basis"]["savedState"]), (&json!(false), &json!(true)));
        for dump in [
            "saved.json",
            "all.json --from state.yaml --from pdb.json",
            "- --from state.yaml --from pdb.json < all.yaml",
        ] {
            let dumped = terminal.json(&format!("bellows explain {question} --from {dump}"));
            assert_eq!(timeless(dumped), timeless(live.clone()), "explain {question} --from {dump}");
        }
    }
    let (story, _) = terminal.run(&format!("oc bellows explain node {node}"));
    assert!(story.contains("was ordered at") && story.contains("default/web-"), "{story}");

    let answer = terminal.json("bellows explain pod web");
    let remedy = &answer["pod"]["remedies"][0];
    assert_eq!(remedy["effect"]["text"], "then the pod gets a node: small grows from 2 to 3");
    items(&remedy["commands"]).iter().for_each(|command| drop(terminal.run(text(command))));
    let _autoscaler = Autoscaler::start(&cluster, "").await;
    cluster.await_pods(3, 0).await;
    assert_eq!(cluster.sizes().await, [1, 3]);
}

#[tokio::test]
async fn a_simulation_starts_from_the_live_cluster_and_says_what_it_could_not_read() {
    let (cluster, terminal) = crowded().await;
    let what_if = "--bounds small=0:9 --scale deployment/web=5";
    let end =
        |start: &str| terminal.json(&format!("bellows simulate {start} {what_if}"))["runs"][0]["steps"][0].clone();
    let live = end("--live --kubeconfig reader");
    assert_eq!((&live["groups"], &live["pending"]), (&json!({ "other": 1, "small": 5 }), &json!(0)));
    terminal.run("bellows snapshot saved.json");
    assert_eq!(end("--from saved.json"), live);
    assert_eq!(cluster.sizes().await, [1, 2]);

    terminal.run(
        "oc autoscale deployment web --min=3 --max=4
        oc create cronjob report --image=report --schedule='*/10 * * * *'
        oc get hpa,cronjobs,priorityclasses,limitranges --all-namespaces -o json > more.json",
    );
    let bounded = end("--live --kubeconfig reader");
    assert_eq!(bounded["groups"]["small"], 4);
    assert_eq!(end("--from saved.json --from more.json")["groups"], bounded["groups"]);
    let (text, warnings) = terminal.run("bellows simulate --live --kubeconfig reader");
    assert!(text.contains("CronJobs 1") && warnings.contains("CronJob/default/report"), "{text}{warnings}");

    terminal.add_reader("limited", "nodes,pods,machines.machine.openshift.io,machinesets.machine.openshift.io");
    let (_, warnings) = terminal.run("bellows simulate --live --kubeconfig limited");
    assert!(warnings.contains("PodDisruptionBudget.policy, ") && !warnings.contains("files"), "{warnings}");
    let (answer, _) = terminal.run("bellows explain --kubeconfig limited");
    assert!(answer.starts_with("Part of the cluster could not be read, so no node is called removable"), "{answer}");
}
