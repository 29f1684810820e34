//! Derived groups, and the commands that price a live cluster.

use bellows_testkit::price_lists::{aws_offers, aws_spot};

use crate::harness::*;

const DERIVED: &str = "w-c6i-2xlarge";
const GRANT: &str = concat!("oc apply -f '", env!("CARGO_MANIFEST_DIR"), "/deploy/derived-groups.yaml'");

fn deriving() -> Value {
    policy("derivedGroups: [{like: w, instanceTypes: [c6i.2xlarge], deleteAfter: 2s}]")
}

/// Kills one process just before the request with these words, and the next just after it.
async fn crash_around(cluster: &TestCluster, words: &'static str, has_landed: impl AsyncFn() -> bool) {
    let crashing = Proxied::start(cluster, QUICK_SCALE_DOWN).await;
    let request = crashing.trap(words).await;
    drop((crashing, request));
    assert!(!has_landed().await, "{words}");

    let crashing = Proxied::start(cluster, QUICK_SCALE_DOWN).await;
    crashing.trap(words).await.release(Delivery::GoSilent);
    eventually(words, true, has_landed).await;
}

#[tokio::test]
async fn a_derived_set_is_created_grown_updated_and_deleted_through_a_crash_at_each_step() {
    let cluster = TestCluster::with([group("w", (0, 2), 0)]).await;
    Terminal::new(&cluster).run(GRANT);
    let source = get(&cluster, SETS, "w").await;
    let has_sizes = async |sizes: &[usize]| cluster.sizes().await == sizes;

    cluster.add([deriving(), deployment("web", 1, "6")]).await;
    crash_around(&cluster, "POST /machinesets", async || has_sizes(&[0, 1]).await).await;
    cluster.await_pods(1, 0).await;

    cluster.add([deployment("web", 3, "6")]).await;
    crash_around(&cluster, "PUT /scale", async || has_sizes(&[0, 2]).await).await;
    cluster.await_pods(2, 1).await;
    assert_eq!(get(&cluster, SETS, "w").await["spec"], source["spec"]);

    patch(&cluster, SETS, "w", json!({}).provider(json!({ "keyName": "edited" }))).await;
    let has_edit = async || get(&cluster, SETS, DERIVED).await["spec"].to_string().contains("edited");
    crash_around(&cluster, "PUT /machinesets/w-c6i", has_edit).await;
    let autoscaler = Autoscaler::start(&cluster, "").await;
    autoscaler.settle().await;
    assert_eq!((autoscaler.nodes_ordered().await, names(&cluster, MACHINES, "").await.len()), (0.0, 2));
    assert_eq!(autoscaler.metric("bellows_derived_groups{state=\"created\"").await, 1.0);
    drop(autoscaler);

    cluster.add([deployment("web", 0, "6")]).await;
    crash_around(&cluster, "DELETE /machinesets/w-c6i", async || has_sizes(&[0]).await).await;
    let autoscaler = Autoscaler::start(&cluster, QUICK_SCALE_DOWN).await;
    autoscaler.settle().await;
    assert_eq!((cluster.sizes().await, names(&cluster, MACHINES, "").await), (vec![0], vec![]));
}

#[tokio::test]
async fn without_the_right_the_source_grows_and_an_event_says_why() {
    let cluster = TestCluster::with([group("w", (0, 9), 0)]).await;
    cluster.add([deriving(), deployment("web", 2, "3")]).await;
    cluster.await_pods(0, 2).await;
    let _autoscaler = Autoscaler::start(&cluster, "").await;
    cluster.await_event("DerivedGroupsLimited", "Grant the verbs create and delete").await;
    cluster.await_pods(2, 0).await;
    assert_eq!(cluster.sizes().await, [2]);
}

#[tokio::test]
async fn a_reader_gets_the_bill_and_the_commands_of_a_saving_bring_it_down() {
    let cluster = TestCluster::with([group("w", (0, 9), 2)]).await;
    let settings = json!({
        "apiVersion": "autoscaling.openshift.io/v1", "kind": "ClusterAutoscaler", "metadata": { "name": "default" },
        "spec": { "scaleDown": { "enabled": true } },
    });
    cluster.add([settings, deployment("web", 2, "3"), policy("# Ours.\nprices: {discount: 50%}\n")]).await;
    cluster.await_pods(2, 0).await;
    let terminal = Terminal::new(&cluster);
    terminal.add_reader("reader", "*.*");
    let bill = || terminal.json("bellows cost --kubeconfig reader");
    let saving = bill()["savings"]["each"][0].clone();
    assert_eq!(saving["code"], "machineType", "{saving:#}");
    let expected = 0.192 - saving["saves"]["perHour"].as_f64().unwrap();

    items(&saving["commands"]).iter().for_each(|command| drop(terminal.run(text(command))));
    let autoscaler = Autoscaler::start(&cluster, QUICK_SCALE_DOWN).await;
    cluster.await_event("CreatedNodeGroup", "w").await;
    let has_fallen = async || (autoscaler.metric("bellows_cluster_cost_per_hour").await - expected).abs() < 0.001;
    eventually("the promised cost", true, has_fallen).await;
    cluster.await_pods(2, 0).await;
    assert!(terminal.run("bellows derive").0.contains("kind: MachineAutoscaler"));

    for (name, list) in
        [("index.json", aws_offers("us-east-1")), ("spot.json", aws_spot()), ("ireland.json", aws_offers("eu-west-1"))]
    {
        std::fs::write(terminal.folder.join(name), list.to_string()).unwrap();
    }
    let (_, refusal) = terminal.run("! bellows prices import ireland.json");
    assert!(refusal.contains("no prices for the region us-east-1"), "{refusal}");
    terminal.run("bellows prices import index.json spot.json");
    let written = get(&cluster, CONFIG_MAPS, "bellows").await["data"]["policy.yaml"].to_string();
    assert!(written.contains("50%") && written.contains("m6i.xlarge: 0.07"), "{written}");
}
