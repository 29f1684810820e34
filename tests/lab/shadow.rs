//! A dry run beside a second autoscaler, whose other settings make for known differences.

use std::process::Command;

use crate::harness::*;

async fn start_shadow(cluster: &TestCluster, terminal: &Terminal, starts: usize) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bellows"));
    command.current_dir(&terminal.folder).args(["shadow", "week.jsonl", "--kubeconfig", "reader"]);
    let own = "--scale-down-utilization-threshold=0.7 --scan-interval=300ms";
    for flag in QUICK_SCALE_DOWN.split_whitespace().chain(own.split(' ')) {
        command.args(["--set", &flag[2..]]);
    }
    let child = Child::spawn(cluster, &mut command);
    await_lines(terminal, "started", starts).await;
    child
}

async fn await_lines(terminal: &Terminal, code: &str, count: usize) {
    let record = || std::fs::read_to_string(terminal.folder.join("week.jsonl")).unwrap_or_default();
    eventually(code, true, async || record().matches(&format!("\"code\":\"{code}\"")).count() >= count).await;
}

/// A line about a scale-up may be replaced within two seconds, so counting lines would not do.
async fn await_agreed(terminal: &Terminal, scale_ups: u64) {
    let agreed = async || terminal.json("bellows verdict week.jsonl")["agreedScaleUps"].clone();
    eventually("the agreed scale-ups", scale_ups, agreed).await;
}

#[tokio::test]
async fn the_verdict_has_the_known_differences_and_outlasts_a_crash() {
    let cluster = TestCluster::with([
        group("apps", (0, 3), 0),
        group("small", (0, 3), 0).of_type("m6i.large"),
        group("shared", (0, 3), 2),
    ])
    .await;
    let terminal = Terminal::new(&cluster);
    // Any write would be refused.
    terminal.add_account("reader", "get,list,watch", "*.*");
    // The other waits 6 s for each pod and for each unneeded node, stops at 18 cores, and takes only empty ones.
    let other = format!(
        "{QUICK_SCALE_DOWN} --new-pod-scale-up-delay=6s --scale-down-unneeded-time=6s --cores-total=0:18 \
         --scale-down-utilization-threshold=0.1"
    );
    // One node of `shared` is 57% full, and its pod fits beside the other's.
    let on = |name: &str, cpu: &str, set: &str, pods| selecting(deployment(name, pods, cpu), json!({ "set": set }));
    let pinned = on("pinned", "1400m", "shared", 1);
    cluster.add([pinned.pods_annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")]).await;
    cluster.await_pods(1, 0).await;
    cluster.add([on("movable", "2", "shared", 1)]).await;
    cluster.await_pods(2, 0).await;
    let kept = cluster.nodes_of("movable").await.remove(0);
    let _other = Autoscaler::start(&cluster, &other).await;
    let shadow = start_shadow(&cluster, &terminal, 1).await;
    await_lines(&terminal, "wouldRemove", 1).await;

    cluster.add([on("web", "3", "apps", 1)]).await;
    cluster.await_pods(3, 0).await;
    await_lines(&terminal, "scaleUp", 1).await;
    drop(shadow);
    let mut shadow = start_shadow(&cluster, &terminal, 2).await;
    scale(&cluster, DEPLOYMENTS, "web", 0).await;
    cluster.await_nodes(2).await;
    await_lines(&terminal, "removed", 1).await;
    scale(&cluster, DEPLOYMENTS, "web", 3).await;
    cluster.await_pods(4, 1).await;
    await_agreed(&terminal, 2).await;
    // The pod that the other leaves pending is no part of its next decision.
    cluster.add([on("db", "1200m", "small", 1)]).await;
    cluster.await_pods(5, 1).await;
    await_agreed(&terminal, 3).await;
    shadow.signal("TERM");
    assert!(shadow.ended().await.success() && !shadow.log().contains("forbidden"), "{}", shadow.log());

    let (verdict, (shown, _)) =
        (terminal.json("bellows verdict week.jsonl"), terminal.run("bellows verdict week.jsonl"));
    let [only] = items(&verdict["kept"]) else { panic!("{verdict:#}") };
    assert_eq!((&only["node"], &only["code"]), (&json!(kept), &json!("stillThere")));
    assert!(text(&only["why"]).contains("57% of its cpu was requested, and 1 pod of Deployment default/movable"));
    assert_eq!([&verdict["agreedScaleUps"], &verdict["agreedRemovals"]], [3, 1], "{verdict:#}");
    let [only] = items(&verdict["differences"]) else { panic!("{verdict:#}") };
    assert!(
        text(&only["text"]).ends_with("web, bellows would have added 1 node of apps; the other autoscaler added none"),
        "{only}"
    );
    assert_eq!(only["code"], "notAdded");
    assert!(verdict["sooner"]["pods"] == 4 && verdict["sooner"]["medianSeconds"].as_f64() > Some(1.0), "{verdict:#}");
    assert!(shown.find(&kept) < shown.find("Agreed") && shown.contains("1 restart"), "{shown}");
}
