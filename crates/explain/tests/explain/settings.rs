//! Where settings are found, and where a remedy says to change them.

use bellows_explain::Question;
use serde_json::{Value, json};

use crate::cluster::*;

fn with_a_waiting_pod(mut cluster: Cluster) -> Cluster {
    cluster.group("g", (1, 5), 1);
    cluster.pod("full", "4", Some("g-0"));
    cluster.pod("waiting", "3", None);
    cluster
}

fn limited() -> Cluster {
    with_a_waiting_pod(Cluster::with(json!({"resourceLimits": {"maxNodesTotal": 1}})))
}

fn manage(cluster: &mut Cluster, service: &str, topology: &str) {
    let tags = json!([{"key": "red-hat-clustertype", "value": service}]);
    cluster.add("config.openshift.io/v1", "Infrastructure", "", "cluster")["status"] =
        json!({"controlPlaneTopology": topology, "platformStatus": {"type": "AWS", "aws": {"resourceTags": tags}}});
}

fn commands(cluster: &Cluster) -> Value {
    cluster.json(pod("waiting"))["pod"]["remedies"][0]["commands"].clone()
}

#[test]
fn the_resource_beats_the_deployment_and_an_override_beats_both() {
    let mut cluster = with_a_waiting_pod(Cluster::default());
    cluster.says(pod("waiting"), &["a node is being ordered", "the autoscaler's defaults are used"]);

    let containers = json!([{"name": "proxy"}, {"name": "cluster-autoscaler", "args": ["--cores-total=0:4"]}]);
    cluster.add("apps/v1", "Deployment", "kube-system", "scaler")["spec"]["template"]["spec"]["containers"] =
        containers;
    cluster.says(pod("waiting"), &["limit on cores is 4", "Settings from the autoscaler's Deployment"]);
    let step = r#"[{"op":"add","path":"/spec/template/spec/containers/1/args/-","value":"--cores-total=0:8"}]"#;
    assert_eq!(
        commands(&cluster),
        json!([format!("oc patch deployment/scaler -n kube-system --type=json -p '{step}'")])
    );

    cluster.objects.push(limited().objects.remove(0));
    cluster.says(pod("waiting"), &["limit on nodes is 1", "Settings from the ClusterAutoscaler"]);
    cluster.overrides = vec!["max-nodes-total=2".into()];
    cluster.says(pod("waiting"), &["a node is being ordered", "with --max-nodes-total=2"]);
    cluster.overrides = vec!["max-nodes=2".into()];
    assert!(cluster.case().err().unwrap().to_string().contains("did you mean --max-nodes-total?"));
    cluster.overrides = vec!["resourceLimits.maxNodesTotal=2".into()];
    assert!(cluster.case().err().unwrap().to_string().contains("is a field of the ClusterAutoscaler; give its flag"));
}

#[test]
fn what_cannot_be_used_is_said_and_the_rest_counts() {
    let mut cluster = with_a_waiting_pod(Cluster::default());
    let containers = json!([{"name": "cluster-autoscaler", "args": ["--expander=grpc", "--cores-total=many", "--max-nodes-total=1"]}]);
    cluster.add("apps/v1", "Deployment", "kube-system", "scaler")["spec"]["template"]["spec"]["containers"] =
        containers;
    cluster.config_map("bellows", json!({"policy.yaml": "pause: perhaps"}));
    cluster.config_map("cluster-autoscaler-status", json!({"memory.json": "{"}));
    let passed_over = [
        "no grpc expander",
        "argument --cores-total",
        "Passed over: the policy",
        "the autoscaler's saved state",
        "limit on nodes is 1",
    ];
    cluster.says(Question::Cluster, &passed_over);
}

#[test]
fn rosa_gets_rosa_commands() {
    let mut cluster = limited();
    cluster.get("ClusterAutoscaler", "default")["spec"]["resourceLimits"]["gpus"] =
        json!([{"type": "t4", "min": 0, "max": 2}]);
    manage(&mut cluster, "rosa", "HighlyAvailable");
    assert_eq!(
        commands(&cluster),
        json!([r#"rosa edit autoscaler --cluster="$CLUSTER" --max-nodes-total=2 --gpu-limit=t4,0,2"#])
    );

    let mut cluster = Cluster::new();
    manage(&mut cluster, "rosa", "HighlyAvailable");
    for name in ["a", "b", "c"] {
        cluster.group(name, (1, 1), 1)["metadata"]["labels"] = json!({"hive.openshift.io/machine-pool": "worker"});
        cluster.pod("full", "4", Some(&format!("{name}-0")));
    }
    cluster.pod("waiting", "3", None);
    assert_eq!(commands(&cluster), json!([r#"rosa edit machinepool --cluster="$CLUSTER" --max-replicas=6 worker"#]));
}

#[test]
fn what_a_managed_service_does_not_allow_is_said() {
    let mut hosted = with_a_waiting_pod(Cluster::with(json!({"resourceLimits": {"cores": {"min": 0, "max": 4}}})));
    manage(&mut hosted, "rosa", "External");
    hosted.says(pod("waiting"), &["On ROSA with a hosted control plane, the setting --cores-total cannot be changed."]);
    let mut dedicated = limited();
    manage(&mut dedicated, "osd", "HighlyAvailable");
    dedicated.says(pod("waiting"), &["On OpenShift Dedicated, the autoscaler's settings cannot be changed with oc"]);
    assert_eq!([commands(&hosted), commands(&dedicated)], [json!([]), json!([])]);
}

#[test]
fn a_machine_autoscaler_is_held_against_its_target() {
    let mut cluster = Cluster::new();
    cluster.group("g", (0, 5), 0);
    for target in ["g", "gone"] {
        let reference = json!({"apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet", "name": target});
        cluster.add("autoscaling.openshift.io/v1beta1", "MachineAutoscaler", NAMESPACE, target)["spec"] =
            json!({"maxReplicas": 9, "scaleTargetRef": reference});
    }
    let findings = &cluster.json(Question::Cluster)["cluster"]["findings"];
    assert_eq!(
        [&findings[0]["code"], &findings[1]["code"], &findings[2]],
        [&json!("notApplied"), &json!("noTarget"), &json!(null)]
    );
}

#[test]
fn a_cluster_api_target_is_found_in_openshifts_namespace_for_it() {
    let mut cluster = Cluster::new();
    cluster.group("g", (0, 5), 0);
    let api = "cluster.x-k8s.io/v1beta1";
    cluster.add(api, "MachineSet", "openshift-cluster-api", "next")["spec"] = json!({"replicas": 0});
    cluster.add("autoscaling.openshift.io/v1beta1", "MachineAutoscaler", NAMESPACE, "next")["spec"] =
        json!({"maxReplicas": 9, "scaleTargetRef": {"apiVersion": api, "kind": "MachineSet", "name": "next"}});
    let findings = cluster.json(Question::Cluster)["cluster"]["findings"].to_string();
    assert!(!findings.contains("noTarget"), "{findings}");
}

#[test]
fn the_settings_of_a_scale_down_that_is_off_count_for_the_remedy() {
    let cluster = Cluster::with(json!({"scaleDown": {"enabled": false, "utilizationThreshold": "0.3"}}));
    let mut cluster = with_a_waiting_pod(cluster);
    cluster.group("h", (0, 5), 2);
    cluster.pod("web", "1600m", Some("h-0"));
    cluster.says(node("h-0"), &["threshold of 30%"]);
}

#[test]
fn a_pool_that_is_labelled_with_rosa_keeps_its_own_labels() {
    let mut cluster = Cluster::new();
    let group = cluster.group("g", (0, 5), 0);
    group["metadata"]["labels"] = json!({"hive.openshift.io/machine-pool": "worker"});
    group["spec"]["template"]["spec"]["metadata"]["labels"] = json!({"app.kubernetes.io/part-of": "shop"});
    cluster.pod("waiting", "1", None)["spec"]["nodeSelector"] = json!({"team": "a"});
    let tags = json!([{"key": "red-hat-managed", "value": "true"}]);
    cluster.add("config.openshift.io/v1", "Infrastructure", "", "cluster")["status"] =
        json!({"platformStatus": {"type": "AWS", "aws": {"resourceTags": tags}}});
    cluster.says(pod("waiting"), &["rosa edit machinepool", "--labels=app.kubernetes.io/part-of=shop,team=a"]);
}

#[test]
fn a_flag_that_the_deployment_adds_counts_beside_the_resource() {
    let mut cluster = limited();
    let arguments = ["--max-nodes-total=7", "--cores-total=0:4", "--max-nodes-total=2", "--max-nodes-per-scaleup=3"];
    cluster.add("apps/v1", "Deployment", NAMESPACE, "cluster-autoscaler-default")["spec"]["template"]["spec"]["containers"] =
        json!([{"name": "cluster-autoscaler", "args": arguments}]);
    assert_eq!(cluster.dump().context.added_arguments(), arguments[2..]);
    cluster.says(pod("waiting"), &["a node is being ordered", "Settings from the ClusterAutoscaler"]);
}

#[test]
fn a_pod_without_a_deployment_has_the_settings_unless_it_is_a_dry_run() {
    for (more, says) in [("--v=2", "limit on cores is 4"), ("--dry-run", "the autoscaler's defaults are used")] {
        let mut cluster = with_a_waiting_pod(Cluster::default());
        let container = json!({
            "name": "cluster-autoscaler", "command": ["/cluster-autoscaler", "--cores-total=0:$(CORES)", more],
            "env": [{"name": "CORES", "value": "4"}],
        });
        let scaler = cluster.add("v1", "Pod", "kube-system", "cluster-autoscaler-master-0");
        (scaler["spec"], scaler["status"]) =
            (json!({"nodeName": "g-0", "containers": [container]}), json!({"phase": "Running"}));
        assert_eq!(cluster.says(pod("waiting"), &[says]).contains("from the autoscaler's pod"), more == "--v=2");
    }
}
