//! Machines as each cloud's provider leaves them, and both machine APIs side by side.

use bellows_explain::Question;
use serde_json::{Value, json};

use crate::cluster::*;

fn failed_creation(kind: &str, reason: &str, message: &str, seconds: i64) -> Value {
    let since = stamp(-seconds);
    let condition =
        json!({"type": kind, "status": "False", "reason": reason, "message": message, "lastTransitionTime": since});
    json!({"phase": "Provisioning", "providerStatus": {"conditions": [condition]}})
}

/// The scale-ups for a pod whose Machine, in the group `first`, is `seconds` old and has this status.
fn orders_beside(provider: &str, seconds: i64, mut status: Value) -> String {
    let mut cluster = Cluster::new();
    cluster.group("second", (0, 3), 0);
    cluster.group("first", (0, 1), 0)["spec"]["replicas"] = json!(1);
    let machine = cluster.machine("first", "first-0");
    machine["metadata"]["creationTimestamp"] = json!(stamp(-seconds));
    machine["spec"]["providerSpec"]["value"]["kind"] = json!(provider);
    status["lastUpdated"] = json!(stamp(-seconds));
    machine["status"] = status;
    cluster.pod("web", "3", None);
    cluster.orders()
}

#[test]
fn another_group_takes_over_after_a_stock_out_soon_after_an_error_later_and_after_throttling_last() {
    const AWS: [&str; 3] = ["AWSMachineProviderConfig", "MachineCreation", "MachineCreationFailed"];
    const AZURE: [&str; 3] = ["AzureMachineProviderSpec", "MachineCreated", "MachineCreationFailed"];
    const GCP: [&str; 3] = ["GCPMachineProviderSpec", "MachineCreated", "MachineCreationFailed"];
    const VSPHERE: [&str; 3] = ["VSphereMachineProviderSpec", "MachineCreation", "MachineCreationSucceeded"];
    let (stock_out, error, throttling) = (30, 5 * 60, 15 * 60);
    for ([provider, kind, reason], message, timeout) in [
        (AWS, "error creating EC2 instance: InsufficientInstanceCapacity: none in us-east-1a", stock_out),
        (AWS, "error creating EC2 instance: InternalError: An internal error has occurred", error),
        (AWS, "RequestError: send request failed, caused by: dial tcp: i/o timeout", error),
        (AWS, "error creating EC2 instance: RequestLimitExceeded: Request limit exceeded.", throttling),
        (AZURE, "failed to create vm: ZonalAllocationFailed", stock_out),
        (AZURE, "failed to create nic: RESPONSE 503: 503 Service Unavailable", error),
        (AZURE, "failed to create nic: RESPONSE 429: 429 Too Many Requests", throttling),
        (GCP, "googleapi: Error 503: ZONE_RESOURCE_POOL_EXHAUSTED", stock_out),
        (GCP, "googleapi: Error 500: Internal error, backendError", error),
        (GCP, "googleapi: Error 429: rateLimitExceeded", throttling),
        (VSPHERE, "Insufficient disk space on datastore 'one'.", stock_out),
        (VSPHERE, "ServerFaultCode: NotAuthenticated", error),
    ] {
        let after = |seconds| orders_beside(provider, seconds, failed_creation(kind, reason, message, seconds));
        assert_eq!([after(timeout - 5), after(timeout + 5)], ["", "second+1"], "{message}");
    }
    let addressless = "1 IPAddressClaims are unbound: no IPAddress is bound to claim";
    assert_eq!(orders_beside(VSPHERE[0], 600, failed_creation(VSPHERE[1], VSPHERE[2], addressless, 600)), "");
}

#[test]
fn an_instance_that_stops_before_it_joins_is_a_refusal() {
    for (provider, field, stopped, running) in [
        ("AWSMachineProviderConfig", "instanceState", "terminated", "pending"),
        ("AzureMachineProviderSpec", "vmState", "Failed", "Creating"),
        ("AzureMachineProviderSpec", "vmState", "Deallocated", "Running"),
        ("GCPMachineProviderSpec", "instanceState", "TERMINATED", "STAGING"),
    ] {
        let in_state =
            |state| orders_beside(provider, 90, json!({"phase": "Provisioned", "providerStatus": {field: state}}));
        assert_eq!([in_state(running), in_state(stopped)], ["", "second+1"], "{provider}");
    }
}

/// The group `g` of two idle nodes and its mirror copies in Cluster API. `authority` names the authoritative API.
fn migrating(authority: &str) -> Cluster {
    let mut cluster = Cluster::with(json!({"scaleDown": {"enabled": true}, "resourceLimits": {"maxNodesTotal": 3}}));
    cluster.group("g", (1, 5), 2);
    for (kind, name) in [("MachineSet", "g"), ("Machine", "g-0"), ("Machine", "g-1")] {
        let mut copy: Value =
            cluster.get(kind, name).to_string().replace("machine.openshift.io", "cluster.x-k8s.io").parse().unwrap();
        copy["metadata"]["namespace"] = json!("openshift-cluster-api");
        copy["metadata"]["uid"] = json!(format!("copy-{name}"));
        if authority == "MachineAPI" {
            copy["metadata"]["annotations"]["cluster.x-k8s.io/paused"] = json!("");
        }
        cluster.patch(kind, name, json!({"spec": {"authoritativeAPI": authority}}));
        cluster.push(copy);
    }
    cluster.overrides.push("node-group-auto-discovery=clusterapi:namespace=openshift-cluster-api".into());
    cluster
}

#[test]
fn a_paused_mirror_copy_is_neither_counted_nor_written() {
    for (authority, namespace) in [("MachineAPI", NAMESPACE), ("ClusterAPI", "openshift-cluster-api")] {
        let mut cluster = migrating(authority);
        let nodes = &cluster.json(Question::Cluster)["cluster"]["nodes"];
        assert!(nodes.as_array().unwrap().iter().any(|nodes| nodes["verdict"] == "unneeded"), "{authority}: {nodes}");

        (0..2).for_each(|at| _ = cluster.pod("old", "3", Some(&format!("g-{at}"))));
        (0..2).for_each(|_| _ = cluster.pod("web", "3", None));
        assert_eq!(cluster.orders(), "g+1", "{authority}");
        assert_eq!(cluster.json(Question::Cluster)["cluster"]["orders"][0]["group"]["namespace"], namespace);
    }
}
