//! What differs between the machine APIs: flags, paths, and the fields that show a machine's life.

use bellows_platform::cloud::{self, Cloud};
use bellows_platform::manifest::{extend, name};
use bellows_platform::{Failure, annotate_machine_set, cluster_api, keys, provider_id};
use serde_json::{Value, json};

use crate::store::{Kind, stamp};

pub const GROUP_LABEL: &str = "example.com/group";
pub const MACHINE_API: &str = "machine.openshift.io";
pub const CLUSTER_API: &str = "cluster.x-k8s.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Machine,
    /// Cluster API `v1beta1` as OpenShift has it: MachineSets, whose scale subresource the role cannot write.
    ClusterSets,
    /// Cluster API `v1beta2`: MachineDeployments, each of which passes its replicas on to a MachineSet.
    ClusterDeployments,
}

impl Api {
    pub fn group(self) -> &'static str {
        if self == Api::Machine { MACHINE_API } else { CLUSTER_API }
    }

    fn version(self) -> &'static str {
        if self == Api::ClusterDeployments { "v1beta2" } else { "v1beta1" }
    }

    pub fn flags(self) -> &'static str {
        if self == Api::ClusterDeployments { "--cloud-provider=clusterapi" } else { "--cloud-provider=openshift" }
    }

    pub fn mark(self) -> String {
        format!("{}/delete-machine", self.group())
    }

    pub fn bound_key(self, end: &str) -> String {
        format!("{}/cluster-api-autoscaler-node-group-{end}-size", self.group())
    }

    /// What the store keeps under a plural of this API.
    pub fn kind(self, plural: &str) -> Option<Kind> {
        match (plural, self) {
            ("machines", _) => Some(Kind::Machine),
            ("machinesets", Api::ClusterDeployments) => Some(Kind::OwnedSet),
            ("machinesets", _) | ("machinedeployments", Api::ClusterDeployments) => Some(Kind::Group),
            _ => None,
        }
    }

    /// It answers both questions of discovery: that for the versions, and that for the kinds.
    pub fn discovery(self) -> Value {
        let kinds = ["Machine", "MachineSet", "MachineDeployment", "MachinePool"];
        let resources = kinds.map(|kind| json!({ "kind": kind, "name": kind.to_lowercase() + "s" }));
        json!({ "preferredVersion": { "version": self.version() }, "resources": resources })
    }

    /// A group of machines with 4 cores and 16 GiB. Only the Machine API shows the cloud.
    pub fn new_group(self, cloud: &dyn Cloud, name: char, zone: char, [min, max, replicas]: [u32; 3]) -> Value {
        let (kind, namespace) = match self {
            Api::Machine => ("MachineSet", "openshift-machine-api"),
            Api::ClusterSets => ("MachineSet", "openshift-cluster-api"),
            Api::ClusterDeployments => ("MachineDeployment", "clusters"),
        };
        let (labels, zone) = (json!({ GROUP_LABEL: name }), format!("us-east-1{zone}"));
        let bounds = json!({ self.bound_key("min"): min.to_string(), self.bound_key("max"): max.to_string() });
        let template = json!({ "metadata": { "labels": labels } });
        let mut group = json!({
            "apiVersion": format!("{}/{}", self.group(), self.version()), "kind": kind,
            "metadata": { "name": name, "namespace": namespace, "annotations": bounds },
            "spec": { "replicas": replicas, "selector": { "matchLabels": labels }, "template": template },
        });
        if self == Api::Machine {
            let placement = json!({ "region": "us-east-1", "availabilityZone": zone });
            group["spec"]["template"]["spec"]["providerSpec"]["value"] =
                json!({ "kind": "AWSMachineProviderConfig", "instanceType": "m6i.xlarge", "placement": placement });
            cloud::move_to(cloud, &mut group);
            annotate_machine_set(&mut group).unwrap();
        } else {
            group["spec"]["template"]["spec"]["failureDomain"] = json!(zone);
            let size = json!({ keys::CAPACITY_CPU: "4", keys::CAPACITY_MEMORY: "16Gi" });
            extend(&mut group["metadata"]["annotations"], &size);
        }
        group
    }

    pub fn record_instance(self, machine: &mut Value, serial: u64, now: i64) {
        if self == Api::Machine {
            return bellows_platform::record_instance(machine, serial, &stamp(now));
        }
        machine["spec"]["providerID"] = json!(provider_id(machine, serial));
        machine["status"] = json!({ "phase": "Provisioned", "lastUpdated": stamp(now) });
    }

    pub fn record_failure(self, machine: &mut Value, failure: Failure, now: i64) {
        if self == Api::Machine {
            return bellows_platform::record_failure(machine, failure, &stamp(now));
        }
        let message = failure.cloud_message(machine);
        let status = &mut machine["status"];
        status["lastUpdated"] = json!(stamp(now));
        status["conditions"] = json!([{
            "type": "InfrastructureReady", "status": "False", "reason": "InstanceProvisionFailed",
            "message": message, "lastTransitionTime": stamp(now),
        }]);
        match (failure, self) {
            (Failure::OutOfStock | Failure::Throttled, _) => status["phase"] = json!("Provisioning"),
            (_, Api::ClusterSets) => extend(status, &json!({ "phase": "Failed", "failureMessage": message })),
            _ => status["deprecated"]["v1beta1"]["failureMessage"] = json!(message),
        }
    }

    pub fn new_node(self, machine: &Value, serial: u64) -> Value {
        if self == Api::Machine {
            return bellows_platform::joined_node(machine, serial).unwrap();
        }
        let mut node = cluster_api::registered_node(machine, &Value::Null, serial).unwrap();
        cluster_api::link_node(&mut node, machine);
        node
    }
}

/// A MachineDeployment's only set.
pub fn owned_set(deployment: &Value) -> Value {
    let (mut set, owner) = (deployment.clone(), name(deployment));
    set["kind"] = json!("MachineSet");
    set["metadata"]["name"] = json!(format!("{owner}-1"));
    set["metadata"]["ownerReferences"] = json!([{ "kind": "MachineDeployment", "name": owner, "controller": true }]);
    set
}
