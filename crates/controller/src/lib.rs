//! Runs the planner against a live cluster. `docs/running.md` is the manual.
//!
//! ```text
//! API server ─ mirror ─ Snapshot ─ plan() ─┬─ executor ─ API server
//!                 └──── pace ───────┘      └─ observer ─ events, status, metrics, log
//! ```
//!
//! [`run`] is the command, and [`Controller`] the same without a process around it. [`Connection`] and
//! [`read_cluster`] serve commands that only look.

mod api;
mod clock;
mod command;
mod config_maps;
mod connect;
mod controller;
mod execute;
pub mod handover;
mod lease;
mod listing;
pub mod log;
mod mirror;
mod observe;
mod pace;
mod pilot;
mod scope;
mod shadow;

pub use api::{Api, ApiError, Change, Collection, Endpoint};
pub use clock::Clock;
pub use command::run;
pub use connect::Connection;
pub use controller::Controller;
pub use lease::{Lease, Permit, Terms};
pub use listing::{Gap, Listed, read_cluster};
pub use observe::{Growth, Health, MEMORY_KEY, Metric, OWN_STATUS_KEYS, Obstacle, Registry, http};
pub use scope::{Scope, Servers};
