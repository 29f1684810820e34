//! A real Kubernetes control plane on loopback, with simulated machines and kubelets.
//!
//! [`Lab`] is for tests; [`Command`] and [`run`] are `bellows lab`. `docs/lab.md` is the manual.

mod cli;
mod control_plane;
mod controllers;
mod folder;
mod lab;
mod operator;
mod options;
mod platform;
mod release;
mod setup;

pub mod programs;

pub use cli::{Command, run};
pub use control_plane::free_port;
pub use lab::Lab;
pub use operator::{Operator, RunningOperator};
pub use options::{ClusterApiVersion, Options};
pub use platform::Platform;
pub use release::Release;
pub use setup::{autoscaler_roles, read_manifests};

/// The namespace of Machines, MachineSets and the autoscaler's service account.
pub const NAMESPACE: &str = "openshift-machine-api";
