//! How a `machine.openshift.io` Machine shows its state.

use anyhow::{Result, ensure};
use bellows_platform::manifest::{annotation, items, name, text};
use bellows_platform::{self as platform, Failure};
use serde_json::{Value, json};

use crate::controllers::api_kind::{Hook, MachineApiKind};
use crate::controllers::conditions::{self, now};
use crate::controllers::engine::{Kind, World, uid};

pub struct MachineApi;

impl MachineApiKind for MachineApi {
    fn machine_kind(&self) -> Kind {
        Kind::Machine
    }

    fn finalizer(&self) -> &'static str {
        "machine.machine.openshift.io"
    }

    fn is_paused(&self, object: &Value) -> bool {
        object["spec"]["authoritativeAPI"] == "ClusterAPI"
    }

    fn has_hook(&self, machine: &Value, hook: Hook) -> bool {
        let list = match hook {
            Hook::PreDrain => "preDrain",
            Hook::PreTerminate => "preTerminate",
        };
        !items(&machine["spec"]["lifecycleHooks"][list]).is_empty()
    }

    fn skips_drain(&self, machine: &Value) -> bool {
        annotation(machine, "machine.openshift.io/exclude-node-draining").is_some()
    }

    fn registered_node(&self, _: &World, machine: &Value, serial: u64) -> Result<Value> {
        ensure!(machine["spec"]["providerSpec"]["value"].is_object(), "spec.providerSpec.value is missing");
        Ok(platform::registered_node(machine, serial)?)
    }

    fn link_node(&self, node: &mut Value, machine: &Value) {
        platform::link_node(node, machine);
    }

    fn record_failure(&self, machine: &mut Value, failure: Failure) {
        platform::record_failure(machine, failure, &now());
        if machine["status"]["phase"] == "Failed" && machine["status"]["errorReason"].is_null() {
            conditions::set(machine, "InstanceExists", "False", "InstanceMissing", "Instance not found on provider");
        }
    }

    fn record_instance(&self, machine: &mut Value, serial: u64) {
        platform::record_instance(machine, serial, &now());
        conditions::set(machine, "InstanceExists", "True", "", "");
    }

    fn record_node(&self, machine: &mut Value, node: &Value) {
        machine["status"]["nodeRef"] = json!({ "kind": "Node", "name": name(node), "uid": uid(node) });
        machine["status"]["phase"] = json!("Running");
    }

    fn record_drained(&self, machine: &mut Value) {
        conditions::set(machine, "Drained", "True", "", "");
    }

    fn record_conditions(&self, machine: &mut Value) {
        for (kind, hook) in [("Drainable", Hook::PreDrain), ("Terminable", Hook::PreTerminate)] {
            match self.has_hook(machine, hook) {
                true => conditions::set(machine, kind, "False", "HookPresent", "A lifecycle hook is present"),
                false => conditions::set(machine, kind, "True", "", ""),
            }
        }
        match text(&machine["status"]["phase"]) {
            "Provisioning" => {
                conditions::set(
                    machine,
                    "InstanceExists",
                    "False",
                    "InstanceNotCreated",
                    "Instance has not been created",
                );
            }
            "Deleting" => {
                if let Some(status) = machine["status"].as_object_mut() {
                    status.retain(|field, _| field != "errorReason" && field != "errorMessage");
                }
            }
            _ => {}
        }
    }
}
