//! `bellows pool`, and both settings commands on managed clusters.

use bellows_lab::ClusterApiVersion;

use crate::harness::*;
use crate::install::cluster_api_group;
use crate::operator_cluster::*;

const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];

#[tokio::test]
async fn pools_span_zones_and_a_managed_cluster_is_left_to_rosa() {
    let cluster =
        OperatorCluster::start(Options { cluster_api: Some(ClusterApiVersion::V1Beta2), ..operated(&[]) }).await;
    assert_eq!(cluster.user.run("bellows pool list"), "There are no pools in openshift-machine-api.\n");
    for zone in ZONES {
        let mut set = in_zone(fixed(&format!("demo-worker-{zone}"), 0), zone);
        set["metadata"]["labels"] = json!({ "machine.openshift.io/cluster-api-cluster": "demo" });
        set["spec"]["template"]["spec"]["metadata"]["labels"] = json!({ "tier": "web" });
        cluster.add([set]).await;
    }
    cluster.add([group("solo", (1, 2), 0)]).await;
    divides_a_pool_among_its_zones(&cluster).await;
    reaches_openshifts_cluster_api_groups(&cluster).await;
    refers_to_rosa(&cluster).await;
}

async fn await_pool(cluster: &OperatorCluster, bounds: [&str; 3]) {
    for (zone, bounds) in ZONES.into_iter().zip(bounds) {
        cluster.await_bounds(&format!("demo-worker-{zone}"), bounds).await;
    }
}

async fn divides_a_pool_among_its_zones(cluster: &OperatorCluster) {
    let user = &cluster.user;
    for (flags, words) in [
        ("nothing --replicas 1", "there is no pool"),
        ("worker --min-replicas 1", "give --enable-autoscaling"),
        ("worker --enable-autoscaling --max-replicas 6", "give --min-replicas"),
        ("worker --enable-autoscaling --min-replicas 0 --max-replicas 2", "must be 3 or more"),
        ("worker --enable-autoscaling --min-replicas 7 --max-replicas 6", "bounds 3 to 2"),
        ("solo --replicas 1", "give --enable-autoscaling=false"),
    ] {
        user.refused(&format!("bellows pool edit {flags}"), words);
    }
    let enable = "bellows pool edit worker --enable-autoscaling --min-replicas 1 --max-replicas 8";
    assert_eq!(user.run(&format!("{enable} --dry-run")).matches("would be created").count(), 3);
    assert_eq!(names(cluster, MACHINE_AUTOSCALERS, "").await, [""; 0]);
    user.run(enable);
    await_pool(cluster, ["1..3", "0..3", "0..2"]).await;
    let listed = "\
ID      AUTOSCALING  REPLICAS  INSTANCE TYPE  LABELS    AVAILABILITY ZONES                  SPOT INSTANCES
solo    Yes          1-2       m6i.xlarge     set=solo  us-east-1a                          No
worker  Yes          1-8       m6i.xlarge     tier=web  us-east-1a, us-east-1b, us-east-1c  No
";
    assert_eq!(user.run("bellows pool list"), listed);

    user.run("bellows pool edit demo-worker-us-east-1c --min-replicas 2");
    user.run("bellows pool edit worker --max-replicas 12");
    await_pool(cluster, ["1..4", "0..4", "2..4"]).await;
    user.run("bellows pool edit worker --enable-autoscaling=false --replicas 2");
    eventually("MachineAutoscalers", 0, async || names(cluster, MACHINE_AUTOSCALERS, "").await.len()).await;
    await_pool(cluster, [".."; 3]).await;
    assert_eq!(cluster.sizes().await, [1, 1, 0, 0]);
    let worker = &user.json("bellows pool list")[1];
    assert_eq!((&worker["autoscaling"], &worker["replicas"]), (&json!(false), &json!(2)));
}

/// Their MachineAutoscalers are in another namespace, the only one that the operator watches.
async fn reaches_openshifts_cluster_api_groups(cluster: &OperatorCluster) {
    cluster.user.run("oc create namespace openshift-cluster-api");
    cluster.add([cluster_api_group("MachineSet", "openshift-cluster-api", "next", 0)]).await;
    let pool = "bellows pool -n openshift-cluster-api";
    cluster.user.run(&format!("{pool} edit next --enable-autoscaling --min-replicas 0 --max-replicas 3"));
    cluster.user.run(&format!("{pool} edit next --max-replicas 5"));
    let sets = "/apis/cluster.x-k8s.io/v1beta2/namespaces/openshift-cluster-api/machinesets";
    let key = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
    eventually("the maximum", "5", async || get(cluster, sets, "next").await["metadata"]["annotations"][key].clone())
        .await;
}

async fn refers_to_rosa(cluster: &OperatorCluster) {
    let user = &cluster.user;
    let manage = async |topology: &str| {
        let aws = json!({ "resourceTags": [{ "key": "red-hat-managed", "value": "true" }] });
        let mut infrastructure = setting("Infrastructure", json!({}));
        infrastructure["status"] =
            json!({ "controlPlaneTopology": topology, "platformStatus": { "type": "AWS", "aws": aws } });
        cluster.add([infrastructure]).await;
    };
    let referred = |line: &str| user.refused(&format!("bellows {line} -c mine"), "nothing was changed");
    let specs = async || {
        (
            list(cluster, CLUSTER_AUTOSCALERS, "").await,
            names(cluster, MACHINE_AUTOSCALERS, "").await,
            cluster.sizes().await,
        )
    };
    let before = specs().await;

    let metadata = json!({ "name": "sre-regular-user-validation" });
    let sre_webhook = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": metadata,
    });
    cluster.add([sre_webhook]).await;
    assert_eq!(referred("config create"), "rosa create autoscaler --cluster=mine\n");
    delete(cluster, WEBHOOKS, "sre-regular-user-validation").await;

    manage("HighlyAvailable").await;
    assert_eq!(
        referred("config create --max-nodes-total 9"),
        "rosa create autoscaler --cluster=mine --max-nodes-total=9\n"
    );
    assert_eq!(
        referred("config edit --gpu-limit 'a b,0,1'"),
        "rosa edit autoscaler --cluster=mine --gpu-limit='a b,0,1'\n"
    );
    assert_eq!(referred("config delete -y"), "rosa delete autoscaler --cluster=mine --yes\n");
    assert_eq!(referred("pool edit worker --replicas 6"), "rosa edit machinepool worker --cluster=mine --replicas=6\n");
    assert_eq!(user.refused("bellows pool edit worker --replicas 4", "a multiple of 3"), "");
    user.refused("bellows config edit --max-cores 5", "--min-cores and --max-cores");
    user.refused("bellows config edit --scan-interval 5s", "rosa has no --scan-interval");
    user.refused("bellows config policy set pause=true", "managed cluster");
    assert!(user.run("bellows pool list").contains("worker"));

    manage("External").await;
    assert_eq!(referred("config describe"), "rosa describe autoscaler --cluster=mine\n");
    assert_eq!(referred("pool list"), "rosa list machinepools --cluster=mine\n");
    assert_eq!(
        referred("config edit --max-nodes-total 9"),
        "rosa edit autoscaler --cluster=mine --max-nodes-total=9\n"
    );
    user.refused("bellows config edit --log-verbosity 2", "takes no --log-verbosity");
    user.refused("bellows config create", "neither created nor deleted");
    assert_eq!(specs().await, before);
}
