//! What a group's next node will be, in a cluster that people and agents have worked on.

use serde_json::{Value, json};

use crate::cluster::*;

/// The group `g`, whose nodes are full.
fn full(nodes: u32) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.group("g", (0, 9), nodes);
    (0..nodes).for_each(|at| _ = cluster.pod("old", "3500m", Some(&format!("g-{at}"))));
    cluster
}

fn taint(key: &str, effect: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": effect}]}})
}

fn labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn size(capacity: Value, allocatable: Value) -> Value {
    json!({"status": {"capacity": capacity, "allocatable": allocatable}})
}

fn asking(cluster: &mut Cluster, requests: Value) -> &mut Value {
    let pod = cluster.pod("new", "1", None);
    pod["spec"]["containers"][0]["resources"]["requests"] = requests;
    pod
}

fn selecting(mut cluster: Cluster, selector: Value) -> Cluster {
    cluster.pod("new", "3", None)["spec"]["nodeSelector"] = selector;
    cluster
}

#[test]
fn what_happened_to_a_node_does_not_keep_its_group_from_growing() {
    let mut drained = taint("medik8s.io/drain", "NoSchedule");
    drained["spec"]["unschedulable"] = json!(true);
    let pressed = [json!({"type": "Ready", "status": "True"}), json!({"type": "DiskPressure", "status": "True"})];
    let happenings = [
        taint("aws-node-termination-handler/spot-itn", "NoSchedule"),
        taint("cloud.google.com/impending-node-termination", "NoSchedule"),
        taint("node.ocs.openshift.io/storage", "NoSchedule"),
        taint("node.kubernetes.io/out-of-service", "NoExecute"),
        taint("node.kubernetes.io/memory-pressure", "NoSchedule"),
        taint("UpdateInProgress", "PreferNoSchedule"),
        taint("debugging-do-not-use", "NoSchedule"),
        drained,
        json!({"status": {"conditions": pressed}}),
        json!({"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}}}),
    ];
    for (happening, nodes) in happenings.iter().flat_map(|happening| [(happening, 1), (happening, 3)]) {
        let mut cluster = full(nodes);
        cluster.patch("Node", "g-0", happening.clone());
        cluster.pod("new", "3", None);
        assert_eq!(cluster.orders(), "g+1", "{happening} on one of {nodes}");
    }
}

#[test]
fn what_happened_to_a_machine_does_not_keep_its_group_from_growing() {
    let hook = json!({"lifecycleHooks": {"preDrain": [{"name": "backup", "owner": "admin"}]}});
    let happenings = [
        json!({"metadata": {"annotations": {"machine.openshift.io/delete-machine": "true"}}}),
        json!({"metadata": {"annotations": {"machine.openshift.io/cluster-api-delete-machine": "yes"}}}),
        json!({"metadata": {"annotations": {"machine.openshift.io/exclude-node-draining": ""}}}),
        json!({"metadata": {"annotations": {"host.metal3.io/external-remediation": ""}}}),
        json!({"spec": hook}),
        json!({"spec": {"taints": [{"key": "only-this-one", "effect": "NoSchedule"}]}}),
        json!({"status": {"providerStatus": {"instanceState": "stopped"}}}),
    ];
    for happening in happenings {
        let mut cluster = full(2);
        cluster.patch("Machine", "g-1", happening.clone());
        cluster.patch("Node", "g-1", json!({"spec": {"taints": happening["spec"]["taints"]}}));
        cluster.pod("new", "3", None);
        assert_eq!(cluster.orders(), "g+1", "{happening}");
    }
}

#[test]
fn no_node_is_added_for_a_label_that_only_this_node_can_have() {
    let own = [
        ("topology.topolvm.io/node", "g-0"),
        ("openebs.io/nodename", "g-0"),
        ("example.com/g-0", "true"),
        ("remediation.medik8s.io/exclude-from-remediation", "true"),
        ("topology.k8s.aws/network-node-layer-3", "nn-0a1b"),
    ];
    for (key, value) in own {
        let mut cluster = full(1);
        cluster.patch("Node", "g-0", labels(json!({key: value})));
        assert_eq!(selecting(cluster, json!({key: value})).orders(), "", "{key}");
    }
}

#[test]
fn a_label_counts_if_an_agent_or_most_nodes_vouch_for_it() {
    let egress = json!({"k8s.ovn.org/egress-assignable": ""});
    let fields = json!({"f:metadata": {"f:labels": {"f:k8s.ovn.org/egress-assignable": {}}}});
    for (nodes, labelled, manager, orders) in [
        (1, 1, "nfd-master", "g+1"),
        (1, 1, "kubectl-label", ""),
        (3, 1, "nfd-master", ""),
        (3, 2, "kubectl-label", ""),
        (3, 3, "kubectl-label", "g+1"),
    ] {
        let mut cluster = full(nodes);
        let metadata = json!({"labels": egress, "managedFields": [{"manager": manager, "fieldsV1": fields}]});
        (0..labelled).for_each(|at| cluster.patch("Node", &format!("g-{at}"), json!({"metadata": metadata})));
        assert_eq!(selecting(cluster, egress.clone()).orders(), orders, "{labelled} of {nodes} by {manager}");
    }
}

#[test]
fn an_edit_of_the_template_beats_the_nodes_that_were_made_before_it() {
    let mut cluster = full(1);
    cluster.patch("Node", "g-0", labels(json!({"team": "old"})));
    cluster.patch("Machine", "g-0", json!({"spec": labels(json!({"team": "old"}))}));
    cluster.patch("MachineSet", "g", json!({"spec": {"template": {"spec": labels(json!({"team": "new"}))}}}));
    assert_eq!(selecting(cluster.clone(), json!({"team": "old"})).orders(), "");
    assert_eq!(selecting(cluster, json!({"team": "new"})).orders(), "g+1");
}

#[test]
fn one_odd_node_does_not_size_the_next() {
    let mut cluster = full(3);
    cluster.patch("Node", "g-0", size(json!({}), json!({"cpu": "3600m", "memory": "4Gi", "pods": "10"})));
    asking(&mut cluster, json!({"cpu": "3900m", "memory": "15Gi"}));
    assert_eq!(cluster.orders(), "g+1");
}

#[test]
fn a_device_that_is_unhealthy_here_is_whole_on_the_next_node() {
    let mut cluster = full(1);
    cluster.patch("Node", "g-0", size(json!({"nvidia.com/gpu": "4"}), json!({"nvidia.com/gpu": "3"})));
    asking(&mut cluster, json!({"cpu": "1", "nvidia.com/gpu": "4"}));
    assert_eq!(cluster.orders(), "g+1");
}

#[test]
fn huge_pages_belong_to_their_own_group() {
    let with = |requests: Value, most: u32| {
        let mut cluster = full(1);
        let pages = json!({"hugepages-1Gi": "10Gi"});
        cluster.patch("Node", "g-0", size(pages, json!({"hugepages-1Gi": "10Gi", "memory": "5Gi"})));
        let max = "machine.openshift.io/cluster-api-autoscaler-node-group-max-size";
        cluster.get("MachineSet", "g")["metadata"]["annotations"][max] = json!(most.to_string());
        cluster.group("plain", (0, 3), 0);
        asking(&mut cluster, requests);
        cluster.orders()
    };
    assert_eq!(with(json!({"cpu": "1", "memory": "12Gi"}), 9), "plain+1");
    assert_eq!(with(json!({"cpu": "1", "hugepages-1Gi": "8Gi"}), 9), "g+1");
    assert_eq!(with(json!({"cpu": "1", "hugepages-1Gi": "8Gi"}), 1), "");
}

#[test]
fn a_sized_reservation_follows_the_size_of_the_machine_and_a_fixed_one_does_not() {
    // What a node of 64 cores and 256 GiB reserves under `autoSizingReserved` before and from 4.21, and under a
    // KubeletConfig.
    for (kept_mib, memory, orders) in [
        (12 * 1024 + 100, "12Gi", "small+1"),
        (12 * 1024 + 100, "14500Mi", ""),
        (10 * 1024 + 100, "14500Mi", "small+1"),
        (3 * 1024 + 100, "12Gi", "small+1"),
        (3 * 1024 + 100, "13Gi", ""),
    ] {
        let mut cluster = Cluster::new();
        let annotations = &mut cluster.group("large", (1, 1), 1)["metadata"]["annotations"];
        (annotations[format!("{CAPACITY}/cpu")], annotations[format!("{CAPACITY}/memory")]) =
            (json!("64"), json!("256Gi"));
        let allocatable = json!({"cpu": "63180m", "memory": format!("{}Mi", 256 * 1024 - kept_mib)});
        cluster.patch("Node", "large-0", size(json!({"cpu": "64", "memory": "256Gi"}), allocatable));
        cluster.pod("old", "63", Some("large-0"));
        cluster.group("small", (0, 3), 0);
        asking(&mut cluster, json!({"cpu": "3400m", "memory": memory}));
        assert_eq!(cluster.orders(), orders, "{memory} beside a node that keeps {kept_mib}Mi");
    }
}

#[test]
fn windows_and_linux_groups_lend_each_other_nothing() {
    let windows = |replicas| {
        let mut cluster = Cluster::new();
        let set = cluster.group("windows", (0, 3), replicas);
        set["spec"]["template"]["metadata"]["labels"] = json!({"machine.openshift.io/os-id": "Windows"});
        cluster
    };
    let with_pod = |mut cluster: Cluster, os: &str| {
        let spec = &mut cluster.pod("new", "3", None)["spec"];
        spec["nodeSelector"] = json!({"kubernetes.io/os": os});
        if os == "windows" {
            spec["tolerations"] = json!([{"key": "os", "value": "Windows", "effect": "NoSchedule"}]);
        }
        cluster.orders()
    };
    assert_eq!([with_pod(windows(0), "windows"), with_pod(windows(0), "linux")], ["windows+1", ""]);
    assert_eq!(selecting(windows(0), json!({})).orders(), "");

    let mut beside = windows(1);
    beside.patch("Node", "windows-0", labels(json!({"kubernetes.io/os": "windows"})));
    beside.patch("Node", "windows-0", size(json!({}), json!({"cpu": "2"})));
    beside.group("linux", (0, 3), 0);
    assert_eq!(with_pod(beside, "linux"), "linux+1");
}

#[test]
fn a_projects_node_selector_confines_its_daemon_sets() {
    for (selector, orders) in [("tier=infra", "g+1"), ("tier=web,zone=a", "g+1"), ("tier=web", ""), ("", "")] {
        let mut cluster = Cluster::new();
        cluster.group("g", (0, 3), 0)["spec"]["template"]["spec"] = labels(json!({"tier": "web"}));
        cluster.add("v1", "Namespace", "", "agents")["metadata"]["annotations"] =
            json!({"openshift.io/node-selector": selector});
        cluster.add("apps/v1", "DaemonSet", "agents", "scanner")["spec"]["template"]["spec"] =
            json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}]});
        cluster.pod("new", "3", None);
        assert_eq!(cluster.orders(), orders, "{selector:?}");
    }
}

#[test]
fn a_new_node_is_waited_for_until_its_agents_have_had_their_time() {
    let virt = json!({"kubevirt.io/schedulable": "true"});
    let kvm = json!({"devices.kubevirt.io/kvm": "1k"});
    for (age, lacks_devices, orders) in [(60, true, ""), (60, false, ""), (3600, true, "g+1")] {
        let mut cluster = full(2);
        cluster.group("spare", (0, 0), 0);
        for name in ["g-0", "g-1"] {
            cluster.patch("Node", name, labels(virt.clone()));
            cluster.patch("Node", name, size(kvm.clone(), kvm.clone()));
        }
        let mut joined = Cluster::new();
        joined.group("g", (0, 9), 3);
        joined.patch("Node", "g-2", json!({"metadata": {"creationTimestamp": stamp(-age)}}));
        if !lacks_devices {
            joined.patch("Node", "g-2", size(kvm.clone(), kvm.clone()));
        }
        cluster.objects.extend(["Node", "Machine"].map(|kind| joined.get(kind, "g-2").clone()));
        cluster.get("MachineSet", "g")["spec"]["replicas"] = json!(3);
        asking(&mut cluster, json!({"cpu": "3", "devices.kubevirt.io/kvm": "1"}));
        // An hour on, the node has shown that the label does not come by itself.
        cluster.get("Pod", "new-5d9c-0")["spec"]["nodeSelector"] = if age < 3600 { virt.clone() } else { json!({}) };
        assert_eq!(cluster.orders(), orders, "at {age} s");
    }
}

#[test]
fn a_young_node_without_the_worker_role_is_not_waited_for_as_if_it_were_a_worker() {
    for most in [0, 1] {
        let mut cluster = full(1);
        cluster.patch("Node", "g-0", labels(json!({"node-role.kubernetes.io/worker": ""})));
        cluster.group("infra", (0, most), 1);
        cluster.patch("Node", "infra-0", taint("node-role.kubernetes.io/infra", "NoSchedule"));
        cluster.patch("Node", "infra-0", json!({"metadata": {"creationTimestamp": stamp(-90)}}));
        cluster.pod("new", "3", None);
        assert_eq!(cluster.orders(), "g+1", "with a maximum of {most}");
    }
}
