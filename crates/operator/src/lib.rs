//! `bellows operator`: keeps the cluster as its ClusterAutoscaler and MachineAutoscalers say.
//!
//! ```text
//! watches ─ Cache ─┬─ reconcile ─ objects, annotations, statuses, events
//!                  └─ serve ───── webhooks, metrics, probes
//! ```
//! Any change wakes one pass over everything. A pass works from the present state alone and each write is conditional,
//! so a pass may be cut short or repeated at any point. `docs/operator.md` is the manual.

mod cache;
mod cluster;
mod command;
mod crds;
mod environment;
mod metrics;
mod objects;
mod process;
mod reconcile;
mod serve;
mod watch;

pub use command::{Command, run, stock_arguments};

/// The name under which the binary is the operator.
pub const PROGRAM: &str = "cluster-autoscaler-operator";
