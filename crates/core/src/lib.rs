//! The decisions of bellows, free of I/O, clocks and hash order.
//!
//! [`plan()`] turns a [`Snapshot`], a [`Config`], a [`Memory`] and the time into a [`Plan`]. Whoever runs the plan's
//! actions reports each result to [`Memory::record`].

pub mod action;
mod check;
pub mod config;
pub mod derived;
pub mod fit;
pub mod memory;
pub mod model;
mod plan;
pub mod policy;
pub mod price;
pub mod proportional;
pub mod report;
mod snapshot;
pub mod start_first;
pub mod time;
pub mod units;

pub use bellows_catalog as catalog;

pub use action::{Action, Outcome};
pub use check::{Violation, check};
pub use config::Config;
pub use memory::Memory;
pub use plan::{
    Difference, Place, Plan, Step, blockers, difference, is_event_taint, plan, plan_in_brief, plan_in_detail,
};
pub use snapshot::{Load, Snapshot};
pub use time::Time;
