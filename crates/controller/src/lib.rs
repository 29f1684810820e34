//! Runs the planner against a live cluster. `docs/running.md` is the manual.
//!
//! ```text
//! API server ─ cache ─ Snapshot ─ plan() ─┬─ executor ─ API server
//!                └─── debounce ─────┘     └─ observer ─ events, status, metrics, log
//! ```
//!
//! [`run`] is the command, and [`Controller`] the same without a process around it. [`read_cluster`] and
//! [`Watcher`] serve commands that only read.

mod cache;
mod command;
mod config_maps;
mod control_loop;
mod controller;
mod debounce;
mod dry_run;
mod execute;
mod listing;
mod observe;
mod scope;
mod watcher;

pub use command::{run, run_with};
pub use controller::Controller;
pub use listing::{Gap, read_cluster};
pub use observe::Health;
pub use scope::{Scope, Servers};
pub use watcher::Watcher;
