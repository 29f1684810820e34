//! Pods that the scheduler refuses although a node has the CPU and memory for them.

use bellows_explain::Question;
use serde_json::{Value, json};

use crate::cluster::*;

const STORAGE: &str = "storage.k8s.io/v1";

fn with_room() -> Cluster {
    let mut cluster = Cluster::new();
    cluster.group("g", (1, 5), 1);
    cluster
}

fn refuse(pod: &mut Value, seconds_ago: i64) {
    pod["metadata"]["creationTimestamp"] = json!(stamp(-seconds_ago));
    pod["status"]["conditions"][0]["message"] = json!("0/1 nodes are available: 1 node(s) failed \"Mystery\".");
}

#[test]
fn one_node_is_tried_for_pods_that_stay_refused_and_the_answer_quotes_the_scheduler() {
    let waiting = |seconds| {
        let mut cluster = with_room();
        (0..3).for_each(|_| refuse(cluster.pod("web", "1", None), seconds));
        cluster
    };
    assert_eq!(waiting(60).orders(), "");
    waiting(60).says(pod("web-5d9c-0"), &["g-0"]);

    let cluster = waiting(600);
    assert_eq!(cluster.orders(), "g+1");
    for question in [Question::Cluster, pod("web-5d9c-0"), pod("web-5d9c-2")] {
        cluster.says(question, &["bellows and the scheduler disagree", "room on node g-0", "Mystery"]);
    }
    cluster.says(pod("web-5d9c-0"), &["there seems to be room, but the scheduler refuses the pod"]);
    let pending = &cluster.json(Question::Cluster)["cluster"]["pending"];
    assert_eq!(pending[0]["disagreement"]["node"], "g-0", "{pending}");
}

#[test]
fn no_second_node_is_tried_and_another_workload_is_not_held_up() {
    let mut cluster = Cluster::new();
    cluster.group("g", (1, 5), 2);
    cluster.patch("Node", "g-1", json!({"metadata": {"creationTimestamp": stamp(-400)}}));
    refuse(cluster.pod("web", "3", None), 900);
    assert_eq!(cluster.orders(), "");
    cluster.says(pod("web-5d9c-0"), &["refused the new node g-1 too", "Mystery"]);

    (0..3).for_each(|_| refuse(cluster.pod("api", "3", None), 20));
    assert_eq!(cluster.orders(), "g+1");
}

#[test]
fn a_new_node_of_a_group_that_is_not_autoscaled_is_no_trial() {
    let mut cluster = with_room();
    cluster.group("manual", (0, 0), 1);
    cluster.patch("Node", "manual-0", json!({"metadata": {"creationTimestamp": stamp(-400)}}));
    refuse(cluster.pod("web", "3", None), 900);
    assert_eq!(cluster.orders(), "g+1");
}

#[test]
fn a_pod_that_never_preempts_gets_a_node_where_another_would_take_an_expendable_pods_place() {
    for (policy, orders) in [("Never", "g+1"), ("PreemptLowerPriority", "")] {
        let mut cluster = with_room();
        cluster.pod("filler", "3", Some("g-0"))["spec"]["priority"] = json!(-100);
        let pod = cluster.pod("web", "3", None);
        refuse(pod, 20);
        pod["spec"]["preemptionPolicy"] = json!(policy);
        assert_eq!(cluster.orders(), orders, "{policy}");
    }
}

/// A pod with a claim of 50Gi, beside storage of this size within reach of the nodes with this label.
fn with_storage(label: &str, capacity: &str) -> Cluster {
    let mut cluster = with_room();
    let labels = json!({"topology.topolvm.io/node": "g-0", "example.com/array": "one"});
    cluster.patch("Node", "g-0", json!({"metadata": {"labels": labels}}));
    cluster.add(STORAGE, "CSIDriver", "", "topolvm.io")["spec"] = json!({"storageCapacity": true});
    cluster.add(STORAGE, "StorageClass", "", "lvm");
    cluster.patch(
        "StorageClass",
        "lvm",
        json!({"provisioner": "topolvm.io", "volumeBindingMode": "WaitForFirstConsumer"}),
    );
    cluster.add(STORAGE, "CSIStorageCapacity", "lvm", "free");
    let topology = json!({"matchLabels": {label: labels[label]}});
    cluster.patch(
        "CSIStorageCapacity",
        "free",
        json!({"storageClassName": "lvm", "capacity": capacity, "nodeTopology": topology}),
    );
    cluster.add("v1", "PersistentVolumeClaim", "shop", "data")["spec"] =
        json!({"storageClassName": "lvm", "resources": {"requests": {"storage": "50Gi"}}});
    let pod = cluster.pod("db", "1", None);
    refuse(pod, 20);
    pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    cluster
}

#[test]
fn a_new_node_brings_its_own_disks_and_no_more_of_shared_ones() {
    assert_eq!(with_storage("topology.topolvm.io/node", "100Gi").orders(), "");
    assert_eq!(with_storage("topology.topolvm.io/node", "5Gi").orders(), "g+1");
    // From zero: beside a group that is at its maximum, and where no node has the driver yet.
    for has_reports in [true, false] {
        let mut cluster = with_storage("topology.topolvm.io/node", "5Gi");
        let max = "machine.openshift.io/cluster-api-autoscaler-node-group-max-size";
        cluster.patch("MachineSet", "g", json!({"metadata": {"annotations": {max: "1"}}}));
        cluster.group("empty", (0, 3), 0)["metadata"]["annotations"][format!("{CAPACITY}/cpu")] = json!("8");
        if !has_reports {
            cluster.patch("CSIStorageCapacity", "free", json!({"storageClassName": "another"}));
        }
        assert_eq!(cluster.orders(), "empty+1");
    }
    let shared = with_storage("example.com/array", "5Gi");
    assert_eq!(shared.orders(), "");
    shared.says(pod("db-5d9c-0"), &["the storage class lvm has no room there for a claim of 50Gi"]);
}

#[test]
fn no_fix_tolerates_a_taint_for_maintenance_or_an_interruption() {
    let offers_it = |key: &str, value: &str| {
        let mut cluster = Cluster::new();
        let taints = json!([{"key": key, "value": value, "effect": "NoSchedule"}]);
        cluster.group("g", (1, 5), 1)["spec"]["template"]["spec"]["taints"] = taints.clone();
        cluster.patch("Node", "g-0", json!({"spec": {"taints": taints}}));
        cluster.pod("web", "1", None);
        cluster.json(pod("web"))["pod"]["remedies"].to_string().contains("tolerations")
    };
    assert!(offers_it("dedicated", "batch") && offers_it("nvidia.com/gpu", ""));
    for (key, value) in [
        ("maintenance", "true"),
        ("example.com/state", "Draining"),
        ("aws-node-termination-handler/spot-itn", "1"),
        ("cloud.google.com/impending-node-termination", ""),
        ("node-role.kubernetes.io/control-plane", ""),
    ] {
        assert!(!offers_it(key, value), "{key}={value}");
    }
}

#[test]
fn the_overview_leads_with_the_cause_of_the_most_pods_and_folds_like_workloads() {
    let mut cluster = Cluster::new();
    cluster.group("g", (1, 1), 1);
    cluster.pod("full", "4", Some("g-0"));
    cluster.pod("huge", "64", None);
    for app in 0..40 {
        cluster.pod(&format!("app{app}"), &format!("{}m", 1000 + app), None);
    }
    let text = cluster.text(bellows_explain::Question::Cluster);
    assert!(
        text.find("40 pods of Deployment shop/app0, ").unwrap() < text.find("shop/huge").unwrap()
            && text.lines().count() < 40,
        "{text}"
    );
}
