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

/// A point at which deletion waits for others.
#[derive(Clone, Copy)]
pub enum Hook {
    PreDrain,
    PreTerminate,
}

pub trait Dialect {
    fn machine_kind(&self) -> Kind;
    fn finalizer(&self) -> &'static str;
    fn is_paused(&self, object: &Value) -> bool;
    fn has_hook(&self, machine: &Value, hook: Hook) -> bool;
    fn skips_drain(&self, machine: &Value) -> bool;

    /// The node as it first registers, apart from its readiness.
    fn registered_node(&self, world: &World, machine: &Value, serial: u64) -> Result<Value>;
    fn link_node(&self, node: &mut Value, machine: &Value);

    fn stage(&self, machine: &Value) -> Stage {
        match machine["status"]["phase"].as_str() {
            None => Stage::New,
            Some("Provisioning") => Stage::AwaitingInstance,
            Some("Provisioned") => Stage::AwaitingNode,
            Some("Failed") => Stage::Failed,
            Some(_) => Stage::Running,
        }
    }

    fn record_failure(&self, machine: &mut Value, failure: Failure);
    fn record_instance(&self, machine: &mut Value, serial: u64);
    fn record_node(&self, machine: &mut Value, node: &Value);
    fn record_drained(&self, machine: &mut Value);
    /// Brings what merely follows from the rest of the Machine up to date. Called before every write.
    fn record_conditions(&self, machine: &mut Value);
}
