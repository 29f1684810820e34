//! How many nodes are added, and which ones are removed.

use bellows_platform::keys::MEMORY_CAPACITY;

use crate::harness::*;

#[tokio::test]
async fn similar_groups_share_a_burst_and_each_limit_holds_exactly() {
    // The second is 8Ki smaller than the first, and the third 1%.
    let groups = [("a", "16092956Ki"), ("b", "16092948Ki"), ("c", "15932026Ki")].map(|(name, memory)| {
        annotated(in_zone(group(name, (1, 30), 1), &format!("us-east-1{name}")), MEMORY_CAPACITY, memory)
    });
    let cluster = TestCluster::with(groups).await;
    cluster.add([deployment("web", 60, "3")]).await;
    cluster.await_pods(3, 57).await;

    let balance = "--balance-similar-node-groups --balancing-ignore-label=set \
        --balancing-ignore-label=topology.ebs.csi.aws.com/zone --balancing-ignore-label=topology.k8s.aws/zone-id";
    // A node has 4 cores and at most 15.35 GiB, so 55 of them have 841.4 GiB and 56 would have over 856.
    for (limit, sizes, words) in [
        ("--max-nodes-total=52", [17, 17, 18], "max total nodes in cluster reached"),
        ("--cores-total=0:216", [18, 18, 18], "resources: cpu"),
        ("--memory-total=0:856", [18, 18, 19], "resources: memory"),
    ] {
        let autoscaler = Autoscaler::start(&cluster, &format!("{balance} {limit}")).await;
        let total = sizes.iter().sum();
        cluster.await_pods(total, 60 - total).await;
        autoscaler.settle().await;
        let mut found = cluster.sizes().await;
        found.sort();
        assert_eq!(found, sizes, "{limit}");
        cluster.await_event("NotTriggerScaleUp", words).await;
    }
}

#[tokio::test]
async fn a_nearly_idle_node_stays_until_its_pod_fits_elsewhere() {
    let cluster = TestCluster::with([group("g", (1, 3), 2)]).await;
    cluster.add([deployment("big", 1, "2800m")]).await;
    cluster.await_pods(1, 0).await;
    // The scheduler takes the emptier node for it, also once it is smaller.
    cluster.add([deployment("ledger", 1, "800m")]).await;
    cluster.await_pods(2, 0).await;
    let (busy, idle) = (cluster.nodes_of("big").await, cluster.nodes_of("ledger").await);

    let autoscaler = Autoscaler::start(&cluster, &format!("{QUICK_SCALE_DOWN} --v=2")).await;
    autoscaler.child.await_log(&format!("Node {} is not suitable for removal: pod default/ledger", idle[0])).await;
    autoscaler.settle().await;
    assert_eq!((cluster.sizes().await, cluster.removal_marks().await), (vec![2], vec![]));

    cluster.add([deployment("ledger", 1, "700m")]).await;
    eventually("nodes", busy.clone(), async || names(&cluster, NODES, "").await).await;
    cluster.await_pods(2, 0).await;
    assert_eq!((cluster.sizes().await, cluster.nodes_of("ledger").await), (vec![1], busy));
    cluster.await_event("ScaleDown", "deleting pod for node scale down").await;
    cluster.await_event("ScaleDown", &format!("Scale-down: node {} removed with drain", idle[0])).await;
}

#[tokio::test]
async fn provisioning_requests_of_both_classes_are_answered() {
    let cluster = TestCluster::with([group("g", (1, 4), 1)]).await;
    let url = "/apis/autoscaling.x-k8s.io/v1/namespaces/default/provisioningrequests";
    let template = json!({ "spec": pod_spec("3") });
    cluster
        .add([
            json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "task" }, "template": template }),
        ])
        .await;
    let autoscaler = Autoscaler::start(&cluster, "--enable-provisioning-requests").await;

    // The first request books the one node that there is.
    for (name, class, count, answer, size) in [
        ("fits", "check-capacity", 1, ["True", "CapacityIsFound"], 1),
        ("booked", "check-capacity", 1, ["False", "CapacityIsNotFound"], 1),
        ("too-many", "best-effort-atomic-scale-up", 4, ["False", "CapacityIsNotFound"], 1),
        ("all", "best-effort-atomic-scale-up", 3, ["True", "CapacityIsProvisioned"], 4),
    ] {
        let request = json!({
            "apiVersion": "autoscaling.x-k8s.io/v1", "kind": "ProvisioningRequest", "metadata": { "name": name },
            "spec": {
                "provisioningClassName": format!("{class}.autoscaling.x-k8s.io"),
                "podSets": [{ "count": count, "podTemplateRef": { "name": "task" } }],
            },
        });
        cluster.add([request]).await;
        eventually(name, answer, async || {
            let request = get(&cluster, url, name).await;
            ["status", "reason"].map(|field| text(&condition(&request, "Provisioned")[field]).to_owned())
        })
        .await;
        assert_eq!(condition(&get(&cluster, url, name).await, "Accepted")["status"], "True");
        assert_eq!(cluster.sizes().await, [size], "{name}");
    }
    autoscaler.settle().await;
    assert_eq!(autoscaler.nodes_ordered().await, 3.0);
}
