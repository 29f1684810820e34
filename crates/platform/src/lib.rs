//! A model of OpenShift on a cloud: what a MachineSet's machines look like, which nodes they become, and how they fail.
//!
//! Everything here is a pure function over JSON manifests, with no clock and no I/O, so that the lab (real time) and
//! the simulator (virtual time) agree on the same cluster.

mod behaviour;
mod daemon_sets;
mod deletion;
mod error;
mod failure;
mod kubelet;
mod late;
mod machine;
mod node;
mod size;
mod units;

pub mod cloud;
pub mod cluster_api;
pub mod keys;
pub mod manifest;

pub use behaviour::Behaviour;
pub use cloud::provider_id;
pub use daemon_sets::daemon_sets;
pub use deletion::deletion_order;
pub use error::Error;
pub use failure::{Failure, record_failure};
pub use late::Late;
pub use machine::{new_machine, record_instance};
pub use node::{joined_node, link_node, registered_node};
pub use size::annotate_machine_set;
