//! How a `cluster.x-k8s.io` Machine shows its state.

use anyhow::Result;
use bellows_platform::manifest::{annotation, entries, name, namespace, text};
use bellows_platform::{Failure, cluster_api, provider_id};
use serde_json::{Value, json};

use super::is_v1beta1;
use crate::controllers::api_kind::{Hook, MachineApiKind, Stage};
use crate::controllers::conditions;
use crate::controllers::engine::{Kind, World, uid};

pub struct ClusterApi;

impl MachineApiKind for ClusterApi {
    fn machine_kind(&self) -> Kind {
        Kind::CapiMachine
    }

    fn finalizer(&self) -> &'static str {
        "machine.cluster.x-k8s.io"
    }

    fn is_paused(&self, object: &Value) -> bool {
        annotation(object, "cluster.x-k8s.io/paused").is_some()
    }

    fn has_hook(&self, machine: &Value, hook: Hook) -> bool {
        let prefix = match hook {
            Hook::PreDrain => "pre-drain.delete.hook.machine.cluster.x-k8s.io",
            Hook::PreTerminate => "pre-terminate.delete.hook.machine.cluster.x-k8s.io",
        };
        entries(&machine["metadata"]["annotations"]).any(|(key, _)| key.starts_with(prefix))
    }

    fn skips_drain(&self, machine: &Value) -> bool {
        annotation(machine, "machine.cluster.x-k8s.io/exclude-node-draining").is_some()
    }

    fn registered_node(&self, world: &World, machine: &Value, serial: u64) -> Result<Value> {
        // No infrastructure machines are made, so a Machine goes on naming the template.
        let template = text(&machine["spec"]["infrastructureRef"]["name"]);
        let template = world.get(Kind::MachineTemplate, namespace(machine), template).unwrap_or(&Value::Null);
        Ok(cluster_api::registered_node(machine, template, serial)?)
    }

    fn link_node(&self, node: &mut Value, machine: &Value) {
        cluster_api::link_node(node, machine);
    }

    /// v1beta2 has no phase for a failure, and keeps the message only among its deprecated fields.
    fn stage(&self, machine: &Value) -> Stage {
        let has_failed = machine["status"]["deprecated"]["v1beta1"]["failureMessage"].is_string();
        if has_failed { Stage::Failed } else { Stage::by_phase(machine) }
    }

    fn record_failure(&self, machine: &mut Value, failure: Failure) {
        let message = failure.cloud_message(machine).unwrap_or_default();
        let (condition_reason, failure_reason) = match failure {
            Failure::InstanceLost => ("InstanceNotFound", Some("UpdateError")),
            Failure::Quota => ("InstanceProvisionFailed", Some("InvalidConfiguration")),
            _ => ("InstanceProvisionFailed", None),
        };
        conditions::set(machine, "InfrastructureReady", "False", condition_reason, &message);
        let Some(reason) = failure_reason else { return };
        let fields = if is_v1beta1(machine) {
            machine["status"]["phase"] = json!("Failed");
            &mut machine["status"]
        } else {
            &mut machine["status"]["deprecated"]["v1beta1"]
        };
        fields["failureReason"] = json!(reason);
        fields["failureMessage"] = json!(message);
    }

    fn record_instance(&self, machine: &mut Value, serial: u64) {
        machine["spec"]["providerID"] = json!(provider_id(machine, serial));
        machine["status"]["phase"] = json!("Provisioned");
        if is_v1beta1(machine) {
            machine["status"]["infrastructureReady"] = json!(true);
        } else {
            machine["status"]["initialization"]["infrastructureProvisioned"] = json!(true);
        }
        conditions::set(machine, "InfrastructureReady", "True", "Ready", "The instance is running");
    }

    fn record_node(&self, machine: &mut Value, node: &Value) {
        machine["status"]["nodeRef"] = match is_v1beta1(machine) {
            true => json!({ "apiVersion": "v1", "kind": "Node", "name": name(node), "uid": uid(node) }),
            false => json!({ "name": name(node) }),
        };
        machine["status"]["phase"] = json!("Running");
    }

    fn record_drained(&self, machine: &mut Value) {
        match is_v1beta1(machine) {
            true => conditions::set(machine, "DrainingSucceeded", "True", "", ""),
            false => {
                conditions::set(machine, "Deleting", "True", "WaitingForInfrastructureDeletion", "The node is drained")
            }
        }
    }

    fn record_conditions(&self, machine: &mut Value) {
        machine["status"]["observedGeneration"] = machine["metadata"]["generation"].clone();
    }
}
