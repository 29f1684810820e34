//! Runs the planner against a live cluster. `docs/running.md` is the manual.
//!
//! ```text
//! API server ─ mirror ─ Snapshot ─ plan() ─┬─ executor ─ API server
//!                 └──── pace ───────┘      └─ observer ─ events, status, metrics, log
//! ```
//!
//! [`run`] is the command, and [`Controller`] the same without a process around it. [`read_cluster`] serves
//! commands that only look.

mod command;
mod config_maps;
mod controller;
mod execute;
mod listing;
mod mirror;
mod observe;
mod pace;
mod pilot;
mod scope;
mod shadow;

pub use command::run;
pub use controller::Controller;
pub use listing::{Gap, read_cluster};
pub use observe::Health;
pub use scope::{Scope, Servers};
