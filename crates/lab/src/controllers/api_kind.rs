//! What differs between machine APIs. The life of a machine is the same in each; the fields that show it are not.

use anyhow::Result;
use bellows_platform::Failure;
use serde_json::Value;

use super::engine::{Kind, World};

/// How far a Machine that is not being deleted has come.
pub enum Stage {
    New,
    AwaitingInstance,
    AwaitingNode,
    Running,
    Failed,
}

impl Stage {
    pub fn by_phase(machine: &Value) -> Self {
        match machine["status"]["phase"].as_str() {
            None => Self::New,
            Some("Provisioning") => Self::AwaitingInstance,
            Some("Provisioned") => Self::AwaitingNode,
            Some("Failed") => Self::Failed,
            Some(_) => Self::Running,
        }
    }
}

/// A point at which deletion waits for others.
#[derive(Clone, Copy)]
pub enum Hook {
    PreDrain,
    PreTerminate,
}

pub trait MachineApiKind {
    fn machine_kind(&self) -> Kind;
    fn finalizer(&self) -> &'static str;
    fn is_paused(&self, object: &Value) -> bool;
    fn has_hook(&self, machine: &Value, hook: Hook) -> bool;
    fn skips_drain(&self, machine: &Value) -> bool;

    /// The node as it first registers, apart from its readiness.
    fn registered_node(&self, world: &World, machine: &Value, serial: u64) -> Result<Value>;
    fn link_node(&self, node: &mut Value, machine: &Value);

    fn stage(&self, machine: &Value) -> Stage {
        Stage::by_phase(machine)
    }

    fn record_failure(&self, machine: &mut Value, failure: Failure);
    fn record_instance(&self, machine: &mut Value, serial: u64);
    fn record_node(&self, machine: &mut Value, node: &Value);
    fn record_drained(&self, machine: &mut Value);
    /// Brings what merely follows from the rest of the Machine up to date. Called before every write.
    fn record_conditions(&self, machine: &mut Value);
}
