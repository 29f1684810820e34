//! The model against the figures of a real OpenShift cluster.

use bellows_platform::*;
use serde_json::{Value, json};

const NOW: &str = "2026-01-01T00:00:00Z";

fn set(provider: Value, annotations: Value) -> Value {
    json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet",
        "metadata": { "name": "workers", "namespace": "ns", "annotations": annotations },
        "spec": { "template": {
            "metadata": { "labels": { "machine-only": "yes" } },
            "spec": {
                "metadata": { "labels": { "type": "batch" } },
                "taints": [{ "key": "batch", "effect": "NoSchedule" }],
                "providerSpec": { "value": provider },
            },
        } },
    })
}

fn aws(instance_type: &str) -> Value {
    json!({
        "kind": "AWSMachineProviderConfig", "instanceType": instance_type,
        "placement": { "region": "us-east-1", "availabilityZone": "us-east-1c" },
    })
}

fn node_of(set: &Value) -> Value {
    joined_node(&new_machine(set, "workers-1"), 258).unwrap()
}

#[test]
fn an_m6i_xlarge_matches_a_real_worker() {
    let node = node_of(&set(aws("m6i.xlarge"), json!({})));
    let resources =
        |field: &str| ["cpu", "memory", "pods", "ephemeral-storage"].map(|r| node["status"][field][r].clone());
    assert_eq!(resources("capacity"), ["4", "16092956Ki", "250", "125829120Ki"]);
    assert_eq!(resources("allocatable"), ["3500m", "14941980Ki", "250", "112197632Ki"]);
    assert_eq!(node["metadata"]["name"], "ip-10-0-1-2.ec2.internal");
    assert_eq!(node["metadata"]["annotations"][keys::MACHINE], "ns/workers-1");
    assert_eq!(node["spec"]["providerID"], "aws:///us-east-1c/i-00000000000000102");
    assert_eq!(node["spec"]["taints"][0]["key"], "batch");
    let labels = &node["metadata"]["labels"];
    assert_eq!(labels["topology.ebs.csi.aws.com/zone"], "us-east-1c");
    assert_eq!(labels["topology.k8s.aws/zone-id"], "use1-az3");
    assert_eq!(labels["node-role.kubernetes.io/worker"], "");
    assert_eq!(labels["type"], "batch");
    assert!(labels["machine-only"].is_null());
}

#[test]
fn instance_types_are_sized_by_name() {
    for (instance_type, expected) in [
        ("c6i.large", ["2", "4096", "0", "kubernetes.io/arch=amd64"]),
        ("r7gd.24xlarge", ["96", "786432", "0", "kubernetes.io/arch=arm64"]),
        ("g4dn.12xlarge", ["48", "196608", "4", "kubernetes.io/arch=amd64"]),
        ("p3.2xlarge", ["8", "62464", "1", "kubernetes.io/arch=amd64"]),
    ] {
        let mut set = set(aws(instance_type), json!({ keys::VCPU: "1" }));
        assert_eq!(annotate_machine_set(&mut set), Ok(true));
        assert_eq!(annotate_machine_set(&mut set), Ok(false));
        let published = [keys::VCPU, keys::MEMORY_MB, keys::GPU_COUNT, keys::CAPACITY_LABELS];
        assert_eq!(published.map(|key| manifest::annotation(&set, key).unwrap()), expected);
    }
    let unknown = annotate_machine_set(&mut set(aws("z9.huge"), json!({})));
    assert!(matches!(unknown, Err(Error::UnknownInstanceType { .. })));
}

#[test]
fn other_providers_are_sized_by_their_fields_or_by_hand() {
    let vsphere = json!({ "kind": "VSphereMachineProviderSpec", "numCPUs": 8, "memoryMiB": 16384, "diskGiB": 60 });
    let capacity = &node_of(&set(vsphere, json!({})))["status"]["capacity"];
    assert_eq!([&capacity["cpu"], &capacity["ephemeral-storage"]], ["8", "62914560Ki"]);

    let azure = json!({ "kind": "AzureMachineProviderSpec", "location": "eastus", "zone": "2" });
    assert!(matches!(annotate_machine_set(&mut set(azure.clone(), json!({}))), Err(Error::UnknownSize { .. })));
    let node = node_of(&set(azure, json!({ keys::VCPU: "2", keys::MEMORY_MB: "8192" })));
    assert_eq!(node["status"]["capacity"]["cpu"], "2");
    assert_eq!(node["metadata"]["labels"]["topology.kubernetes.io/zone"], "eastus-2");
}

#[test]
fn sizes_are_copied_to_machines_and_faults_are_not() {
    let annotations = json!({
        keys::MEMORY_CAPACITY: "16092948Ki", keys::RESERVED_CPU: "1", keys::MAX_PODS: "30", keys::FAILURE: "quota",
    });
    let set = set(aws("m6i.xlarge"), annotations);
    let allocatable = &node_of(&set)["status"]["allocatable"];
    assert_eq!([&allocatable["memory"], &allocatable["cpu"], &allocatable["pods"]], ["14941972Ki", "3", "30"]);
    assert_eq!(Behaviour::of(&set).unwrap().failure, Some(Failure::Quota));
    assert_eq!(Behaviour::of(&new_machine(&set, "m")).unwrap().failure, None);
}

#[test]
fn a_bad_annotation_names_the_object_and_the_fix() {
    let error = Behaviour::of(&set(aws("m6i.xlarge"), json!({ keys::BOOT_TIME: "soon" }))).unwrap_err();
    assert_eq!(
        error.to_string(),
        "MachineSet workers: annotation lab.bellows.dev/boot-time is \"soon\"; set it to a duration such as 90s or 3m30s"
    );
}

#[test]
fn a_master_is_a_tainted_control_plane_node() {
    let master = json!({
        "metadata": { "name": "master-0", "labels": { "machine.openshift.io/cluster-api-machine-role": "master" } },
        "spec": { "providerSpec": { "value": aws("m6i.xlarge") } },
    });
    let node = joined_node(&master, 1).unwrap();
    assert_eq!(node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"], "");
    assert!(node["metadata"]["labels"]["node-role.kubernetes.io/worker"].is_null());
    assert_eq!(node["spec"]["taints"][0]["key"], "node-role.kubernetes.io/master");
}

#[test]
fn quota_fails_a_machine_and_a_stock_out_only_delays_it() {
    let mut machine = new_machine(&set(aws("m6i.xlarge"), json!({})), "m");
    let mut refused = machine.clone();
    record_failure(&mut refused, Failure::Quota, NOW);
    assert_eq!([&refused["status"]["phase"], &refused["status"]["errorReason"]], ["Failed", "InvalidConfiguration"]);

    record_failure(&mut machine, Failure::OutOfStock, NOW);
    assert_eq!(machine["status"]["phase"], "Provisioning");
    assert_eq!(machine["status"]["providerStatus"]["conditions"][0]["reason"], "MachineCreationFailed");
    assert!(machine["status"]["errorMessage"].is_null());
    record_instance(&mut machine, 1, NOW);
    assert_eq!(machine["status"]["providerStatus"]["conditions"][0]["status"], "True");
}

#[test]
fn marked_and_errored_machines_tie_and_go_first() {
    let machine = |name: &str, day: u8, mark: &str, status: Value| {
        let annotations = json!({ "machine.openshift.io/delete-machine": mark });
        let created = format!("2026-01-0{day}T00:00:00Z");
        json!({ "metadata": { "name": name, "creationTimestamp": created, "annotations": annotations }, "status": status })
    };
    let machines = [
        machine("a-running", 2, "", json!({ "nodeRef": {} })),
        machine("e-marked", 1, "yes", json!({ "nodeRef": {} })),
        machine("c-booting", 3, "", json!({})),
        machine("d-failed", 4, "", json!({ "errorMessage": "quota" })),
        machine("b-running", 1, "", json!({ "nodeRef": {} })),
    ];
    let machines: Vec<&Value> = machines.iter().collect();
    assert_eq!(deletion_order(&machines, ""), [3, 1, 2, 0, 4]);
    assert_eq!(deletion_order(&machines, "Oldest"), [3, 1, 4, 0, 2]);
    assert_eq!(deletion_order(&machines, "Newest"), [3, 1, 2, 0, 4]);
}

#[test]
fn daemon_sets_take_354m_and_2413mi() {
    let total = |resource: &str, unit: &str| -> u32 {
        let path = format!("/spec/template/spec/containers/0/resources/requests/{resource}");
        let request = |set: &Value| manifest::text(set.pointer(&path).unwrap()).replace(unit, "").parse::<u32>();
        daemon_sets(bellows_platform::cloud::DEFAULT).iter().map(|set| request(set).unwrap()).sum()
    };
    assert_eq!(
        (daemon_sets(bellows_platform::cloud::DEFAULT).len(), total("cpu", "m"), total("memory", "Mi")),
        (14, 354, 2413)
    );
}
