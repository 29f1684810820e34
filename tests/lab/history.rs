//! `history` and `top` on a live cluster, for a user who may only read.

use crate::harness::*;

#[tokio::test]
async fn a_node_that_appears_just_after_scaling_down_is_explained_after_a_restart() {
    let cluster = TestCluster::with([annotated(group("g", (1, 3), 1), BOOT_TIME, "15s")]).await;
    let terminal = Terminal::new(&cluster);
    terminal.add_reader("reader", "*.*");
    let autoscaler = Autoscaler::start(&cluster, "").await;
    cluster.add([deployment("web", 2, "3")]).await;
    cluster.await_sizes(&[2]).await;
    scale(&cluster, DEPLOYMENTS, "web", 1).await;
    cluster.await_nodes(2).await;
    autoscaler.settle().await;
    let (mut nodes, used) = (names(&cluster, NODES, "").await, cluster.nodes_of("web").await);
    nodes.retain(|node| !used.contains(node));
    autoscaler.stop().await;

    let autoscaler = Autoscaler::start(&cluster, QUICK_SCALE_DOWN).await;
    cluster.await_nodes(1).await;
    let logged: Value = serde_json::from_str(&autoscaler.child.await_log("History: ").await).unwrap();
    assert_eq!(logged["decision"]["code"], "settingsChanged");
    autoscaler.stop().await;
    terminal.run("bellows snapshot saved.json");
    for source in ["--kubeconfig reader", "--from saved.json"] {
        let (told, _) = terminal.run(&format!("bellows history node {} {source}", nodes[0]));
        let told = told.split_whitespace().collect::<Vec<_>>().join(" ");
        for part in [
            "is gone",
            "g grew from 1 to 2 for the pending pod default/web-",
            "No pod waited by then",
            "no pod to evict",
        ] {
            assert!(told.contains(part), "{told}");
        }
    }
}

#[tokio::test]
async fn top_follows_a_cluster_without_bellows_and_shows_when_it_is_stale() {
    let mut cluster = TestCluster::with([annotated(group("g", (1, 2), 1), BOOT_TIME, "0s")]).await;
    let terminal = Terminal::new(&cluster);
    terminal.add_account("reader", "list,watch", "*.*");
    let screen = Screen::start(&format!("top --kubeconfig {}", terminal.folder.join("reader").display()), &[]);
    screen.shows(&["1 node, 0 pods", "!STALE"]).await;

    cluster.add([deployment("web", 1, "3"), deployment("huge", 2, "9")]).await;
    screen.shows(&["2 pending", "default/huge", "86%"]).await;
    annotate(&cluster, SETS, "g", BOOT_TIME, Some("1h")).await;
    scale(&cluster, SETS, "g", 2).await;
    screen.shows(&["booting"]).await;
    screen.press("\t\r");
    screen.shows(&["Pod default/huge-", "Esc back"]).await;
    screen.press("\r");

    let (restarted, _) = tokio::join!(cluster.lab.restart_api_server(), screen.shows(&["STALE for", "2 pending"]));
    restarted.unwrap();
    scale(&cluster, DEPLOYMENTS, "huge", 3).await;
    screen.shows(&["3 pending", "!STALE"]).await;
    screen.press("q");
    screen.ends_with(0).await;
}
