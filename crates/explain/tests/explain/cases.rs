//! Situations that have puzzled users of other autoscalers, and what must be said of each.

use bellows_core::report::{BackedOff, Failure};
use bellows_explain::Question;
use serde_json::{Value, json};

use crate::cluster::*;

fn annotate(object: &mut Value, name: &str, value: &str) {
    object["metadata"]["annotations"][format!("{CAPACITY}/{name}")] = json!(value);
}

/// `g-0` is the node in question, and `g-1` is at 60%.
pub fn two_nodes() -> Cluster {
    let mut cluster = Cluster::new();
    cluster.group("g", (1, 3), 2);
    cluster.pod("busy", "2400m", Some("g-1"));
    cluster
}

#[test]
fn each_group_has_its_own_refusal() {
    let mut cluster = Cluster::new();
    cluster.group("batch", (0, 5), 0)["spec"]["template"]["spec"]["taints"] =
        json!([{"key": "batch", "value": "true", "effect": "NoSchedule"}]);
    cluster.group("general", (1, 1), 1);
    cluster.pod("full", "4", Some("general-0"));
    cluster.pod("q", "3500m", None);
    let refusals =
        ["batch the pod does not tolerate the taint batch=true:NoSchedule", "general the group is at its maximum of 1"];
    cluster.says(pod("q"), &refusals);
    cluster.says(
        pod("q"),
        &["Fix: raise the maximum of general to 2.", "group-max-size=2", "Or: let q tolerate batch=true:NoSchedule."],
    );
}

#[test]
fn daemon_sets_are_taken_off_what_is_usable() {
    let mut cluster = Cluster::new();
    cluster.group("small", (0, 5), 1);
    cluster.pod("full", "3", Some("small-0"));
    let containers = json!([{"name": "agent", "resources": {"limits": {"cpu": "600m"}}}]);
    cluster.add("apps/v1", "DaemonSet", "ops", "agent")["spec"]["template"]["spec"]["containers"] = containers;
    cluster.pod("big", "3600m", None);
    let command = "oc set resources deployment/big -n shop --requests=cpu=3400m";
    cluster.says(pod("big"), &["small 3400m cpu usable against 3600m asked", command]);
    // With a group that can help, the other's refusal is still told.
    annotate(cluster.group("large", (0, 5), 0), "cpu", "8");
    cluster.says(pod("big"), &["large chosen", "small 3400m cpu usable against 3600m asked"]);
}

#[test]
fn an_unknown_disk_is_not_called_zero() {
    let mut cluster = Cluster::new();
    cluster.group("g", (0, 3), 0);
    cluster.pod("scratch", "500m", None)["spec"]["containers"][0]["resources"]["requests"]["ephemeral-storage"] =
        json!("1Gi");
    cluster.says(pod("scratch"), &["its ephemeral storage is unknown", &format!("{CAPACITY}/ephemeral-disk")]);
    cluster.says(group("g"), &["disk unknown"]);
}

#[test]
fn a_default_architecture_is_marked_as_assumed() {
    let mut cluster = Cluster::new();
    cluster.group("plain", (0, 3), 0);
    annotate(cluster.group("arm", (0, 3), 0), "labels", "kubernetes.io/arch=arm64");
    cluster.says(group("plain"), &["kubernetes.io/arch=amd64 assumed"]);
    cluster.says(group("arm"), &["kubernetes.io/arch=arm64 declared"]);
}

#[test]
fn a_writer_that_reverts_the_replicas_is_named() {
    let mut cluster = Cluster::new();
    let fields = json!([{"manager": "topology", "fieldsV1": {"f:spec": {"f:replicas": {}}}}]);
    cluster.group("g", (1, 5), 1)["metadata"]["managedFields"] = fields;
    cluster.pod("full", "4", Some("g-0"));
    cluster.pod("waiting", "3", None);
    for round in 1..=4 {
        cluster.get("MachineSet", "g")["metadata"]["generation"] = json!(round * 2);
        cluster.now += 5;
        cluster.autoscale();
    }
    let failure = Failure::Reverted { manager: Some("topology".into()) };
    let answer = cluster.json(group("g"));
    assert_eq!(serde_json::from_value::<BackedOff>(answer["group"]["backoff"].clone()).unwrap().failure, failure);
    cluster.says(pod("waiting"), &["the field manager topology keeps setting the replicas back", "(in 5m)"]);
}

#[test]
fn the_difference_between_two_groups_is_named() {
    let mut cluster = Cluster::with(json!({"balanceSimilarNodeGroups": true}));
    for name in ["a", "b", "c"] {
        cluster.group(name, (1, 30), 1);
        cluster.get("Node", &format!("{name}-0"))["metadata"]["labels"]["topology.kubernetes.io/zone"] = json!(name);
    }
    cluster.get("Node", "b-0")["status"]["capacity"]["memory"] = json!("16777208Ki");
    assert_eq!(cluster.json(Question::Cluster)["cluster"]["findings"], json!([]));
    cluster.get("Node", "c-0")["metadata"]["labels"]["rack"] = json!("7");
    let finding = r#"a and c look alike but will not be balanced: the label rack is absent against "7"."#;
    cluster
        .says(Question::Cluster, &[finding, "Then they count as similar.", r#"{"balancingIgnoredLabels":["rack"]}"#]);
    cluster.get("Node", "c-0")["status"]["capacity"]["memory"] = json!("15Gi");
    cluster.says(group("a"), &["b the same node", "c capacity memory is 16Gi against 15Gi"]);
}

#[test]
fn a_gate_is_named() {
    let mut cluster = two_nodes();
    cluster.pod("gated", "3", None)["spec"]["schedulingGates"] = json!([{"name": "example.com/quota"}]);
    cluster.says(pod("gated"), &["held by the scheduling gate example.com/quota"]);
    cluster.says(Question::Cluster, &["1 pod is pending, without causing a scale-up.", "example.com/quota"]);
}

#[test]
fn a_budget_is_named() {
    let mut cluster = two_nodes();
    cluster.pod("slow", "100m", Some("g-0"));
    let budget = cluster.add("policy/v1", "PodDisruptionBudget", "shop", "careful");
    budget["spec"] = json!({"maxUnavailable": 0, "selector": {"matchLabels": {"app": "slow"}}});
    budget["status"] = json!({"disruptionsAllowed": 0});
    cluster.says(
        node("g-0"),
        &["the disruption budget shop/careful", "Then this node goes.", "oc patch pdb/careful -n shop"],
    );
}

#[test]
fn a_scratch_volume_comes_with_the_annotation_that_frees_it() {
    let mut cluster = two_nodes();
    cluster.pod("cache", "100m", Some("g-0"))["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
    let annotation = r#""cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes":"scratch""#;
    cluster.says(
        node("g-0"),
        &["pod shop/cache-5d9c-0 keeps data in the local volume scratch", annotation, "Then this node goes."],
    );
}

#[test]
fn a_system_pod_has_three_ways_out_and_daemons_never_block() {
    let mut cluster = two_nodes();
    cluster.pod_in("kube-system", "dns", "100m", Some("g-0"));
    cluster.pod_in("kube-system", "proxy", "100m", Some("g-0"))["metadata"]["ownerReferences"][0]["kind"] =
        json!("DaemonSet");
    let ways = [
        "that lapses at 10:58:00 (in 58m)",
        "oc create pdb -n kube-system --selector=app=dns",
        r#"safe-to-evict":"true""#,
    ];
    assert!(!cluster.says(node("g-0"), &ways).contains("proxy"));
}

#[test]
fn nothing_is_known_to_recreate_a_catalog_pod() {
    let mut cluster = two_nodes();
    cluster.pod_in("openshift-marketplace", "catalog", "10m", Some("g-0"))["metadata"]["ownerReferences"] = json!([]);
    cluster.says(
        node("g-0"),
        &["nothing is known to recreate it", "oc annotate pod/catalog-5d9c-0 -n openshift-marketplace"],
    );
}

#[test]
fn a_rollout_is_named() {
    let mut cluster = Cluster::default();
    cluster.group("old", (0, 0), 1);
    cluster.group("new", (0, 0), 3);
    for object in cluster.objects.iter_mut().filter(|object| object["kind"] != "Node") {
        object["apiVersion"] = json!("cluster.x-k8s.io/v1beta1");
        if object["kind"] == "MachineSet" {
            let revision = if object["metadata"]["name"] == "old" { "1" } else { "2" };
            object["metadata"]["annotations"] = json!({"machinedeployment.clusters.x-k8s.io/revision": revision});
            object["metadata"]["ownerReferences"] =
                json!([{"kind": "MachineDeployment", "name": "md", "controller": true}]);
        }
    }
    let deployment = cluster.add("cluster.x-k8s.io/v1beta1", "MachineDeployment", NAMESPACE, "md");
    deployment["spec"]["replicas"] = json!(3);
    deployment["metadata"]["annotations"] = json!({"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "5"});
    cluster.says(node("old-0"), &["Node old-0 stays: its group is in a rollout."]);
}

#[test]
fn a_backoff_is_told_in_the_clouds_words() {
    let mut cluster = Cluster::new();
    cluster.group("spot", (0, 5), 0)["spec"]["replicas"] = json!(1);
    let refusal = json!({
        "type": "MachineCreation", "status": "False", "reason": "MachineCreationFailed",
        "message": "InsufficientInstanceCapacity", "lastTransitionTime": stamp(-60),
    });
    cluster.machine("spot", "spot-x")["status"] =
        json!({"phase": "Provisioning", "providerStatus": {"conditions": [refusal]}});
    cluster.pod("waiting", "3", None);
    cluster.says(pod("waiting"), &["the cloud gave no instance: InsufficientInstanceCapacity"]);
    cluster.says(
        group("spot"),
        &["the provider says: InsufficientInstanceCapacity", "It would wait out the provision time of spot"],
    );
}

#[test]
fn a_gpu_limit_is_either_idle_or_named() {
    let cluster = |accelerator: &str, labels: &str| {
        let mut cluster =
            Cluster::with(json!({"resourceLimits": {"gpus": [{"type": accelerator, "min": 0, "max": 2}]}}));
        let set = cluster.group("gpu", (0, 8), 0);
        annotate(set, "gpu-count", "1");
        annotate(set, "labels", labels);
        for _ in 0..5 {
            cluster.pod("train", "1", None)["spec"]["containers"][0]["resources"]["limits"] =
                json!({"nvidia.com/gpu": "1"});
        }
        cluster
    };
    cluster("nvidia.com/gpu", "")
        .says(Question::Cluster, &["The GPU limit of type nvidia.com/gpu applies to no group."]);
    let limit = [
        "2 will get a node and 3 cannot get one",
        "the cluster's limit on t4 GPUs is 2",
        r#"{"max":5,"min":0,"type":"t4"}"#,
    ];
    assert!(
        !cluster("t4", "cluster-api/accelerator=t4").says(Question::Cluster, &limit).contains("applies to no group")
    );
}

#[test]
fn stock_would_not_know_the_worker_role_of_an_empty_group() {
    let mut cluster = Cluster::new();
    cluster.group("g", (0, 3), 0);
    cluster.pod("web", "1", None)["spec"]["nodeSelector"] = json!({"node-role.kubernetes.io/worker": ""});
    cluster.says(pod("web"), &["It would not grow g:", "does not know the label node-role.kubernetes.io/worker"]);
}
