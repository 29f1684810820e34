//! The checker and the planner, on clusters built in memory.

mod checker;
mod cluster_api;
mod counting;
mod drift;
mod idle;
mod properties;
mod regressions;
mod scale;
mod snapshot;
mod withdrawals;
