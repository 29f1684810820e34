//! `bellows config`.

use std::fs;

use crate::harness::*;
use crate::operator_cluster::*;

#[tokio::test]
async fn it_changes_the_resource_and_the_policy() {
    let cluster = OperatorCluster::start(operated(&[])).await;
    creates_and_edits(&cluster).await;
    edits_the_policy(&cluster).await;

    cluster.user.refused("bellows config delete", "give --yes");
    assert!(
        cluster.user.run("bellows config delete --dry-run").starts_with("ClusterAutoscaler default would be deleted")
    );
    assert_eq!(names(&cluster, CLUSTER_AUTOSCALERS, "").await, ["default"]);
    cluster.user.run("bellows config delete --yes");
    assert_eq!(names(&cluster, CLUSTER_AUTOSCALERS, "").await, [""; 0]);
}

async fn creates_and_edits(cluster: &OperatorCluster) {
    let (user, spec) = (&cluster.user, async || get(cluster, CLUSTER_AUTOSCALERS, "default").await["spec"].clone());
    user.refused("bellows config describe", "bellows config create");
    user.refused("bellows config create --min-cores 9 --max-cores 8", "spec.resourceLimits.cores");
    user.refused("bellows config create --cluster mine", "--cluster is for managed clusters");
    assert!(user.run("bellows config create --dry-run").contains("+ spec.resourceLimits.cores.max: 11520"));
    assert_eq!(spec().await, Value::Null);

    user.run("bellows config create --max-nodes-total 10 --gpu-limit t4,0,2 --scale-down-enabled");
    let mut expected = json!({
        "balanceSimilarNodeGroups": false, "skipNodesWithLocalStorage": false, "logVerbosity": 1,
        "ignoreDaemonsetsUtilization": false, "maxNodeProvisionTime": "15m", "maxPodGracePeriod": 600,
        "podPriorityThreshold": -10, "enforceNodeGroupMinSize": "Disabled",
        "resourceLimits": {
            "maxNodesTotal": 10, "cores": { "min": 0, "max": 11520 }, "memory": { "min": 0, "max": 230400 },
            "gpus": [{ "type": "t4", "min": 0, "max": 2 }],
        },
        "scaleDown": { "enabled": true, "utilizationThreshold": "0.500000" },
    });
    assert_eq!(spec().await, expected);
    user.refused("bellows config create", "bellows config edit");
    user.refused("bellows config edit", "give a setting");
    user.refused("bellows config edit --log-verbosity 2 --scale-down-utilization-threshold 1", "utilizationThreshold");
    user.refused("bellows config edit --expanders random,random", "nothing was changed");

    let edit =
        "bellows config edit --max-memory 256 --scan-interval 5s --expanders least-waste --max-pod-grace-period=";
    let difference = r#"ClusterAutoscaler default would be updated
+ spec.expanders: ["LeastWaste"]
- spec.maxPodGracePeriod: 600
- spec.resourceLimits.memory.max: 230400
+ spec.resourceLimits.memory.max: 256
+ spec.scanInterval: "5s"
"#;
    assert_eq!(user.run(&format!("{edit} --dry-run")), difference);
    assert_eq!(spec().await, expected);
    assert_eq!(items(&user.json(edit)["changes"][0]["fields"]).len(), 4);
    (expected["expanders"], expected["scanInterval"]) = (json!(["LeastWaste"]), json!("5s"));
    expected["resourceLimits"]["memory"]["max"] = 256.into();
    expected.as_object_mut().unwrap().remove("maxPodGracePeriod");
    assert_eq!(spec().await, expected);
    assert_eq!(user.run(edit), "Nothing to change.\n");
    cluster.await_argument("--scan-interval=5s").await;

    let described = user.run("bellows config describe");
    for row in
        ["\nScan Interval:                             5s\n", "\n - Maximum Memory (GiB):                   256\n"]
    {
        assert!(described.contains(row), "{described}");
    }
    assert_eq!(user.json("bellows config describe")["spec"], expected);
}

async fn edits_the_policy(cluster: &OperatorCluster) {
    let user = &cluster.user;
    assert!(user.run("bellows config policy describe").contains("No policy is set"));
    fs::write(user.home.join("bad.yaml"), "consolidation:\n  enabeld: true\n").unwrap();
    for verb in ["check", "apply"] {
        user.refused(&format!("bellows config policy {verb} ~/bad.yaml"), "bad.yaml");
    }
    user.refused("bellows config policy set consolidation.minSaving=200%", "consolidation.minSaving");
    assert_eq!(get(cluster, CONFIG_MAPS, "bellows").await, Value::Null);

    fs::write(user.home.join("good.yaml"), "\u{feff}# Ours\r\nconsolidation:\r\n  enabled: true\r\n").unwrap();
    assert_eq!(user.run("bellows config policy check ~/good.yaml"), "The policy is valid.\n");
    user.run("bellows config policy apply ~/good.yaml");
    assert_eq!(user.run("bellows config policy describe"), "# Ours\nconsolidation:\n  enabled: true\n");
    assert!(user.run("bellows config policy set pause=true --dry-run").contains("+ pause: true"));
    assert_eq!(user.json("bellows config policy describe"), json!({ "consolidation": { "enabled": true } }));

    cluster.add([master()]).await;
    user.run("bellows config policy set pause=true");
    assert_eq!(
        user.json("bellows config policy describe"),
        json!({ "consolidation": { "enabled": true }, "pause": true })
    );
    cluster.await_reason(CLUSTER_AUTOSCALERS, "default", "CanGrow", "Paused").await;

    cluster.add([config_map("bellows", "policy.yaml", "pause: maybe\n")]).await;
    assert_eq!(user.refused("bellows config policy describe", "keeps its last good one"), "pause: maybe\n");
    user.run("bellows config policy set pause=false");
    cluster.await_reason(CLUSTER_AUTOSCALERS, "default", "CanGrow", "Allowed").await;
}
