//! The checker and the planner, on clusters built in memory.

mod build;
mod checker;
mod cluster_api;
mod counting;
mod dice;
mod large;
mod properties;
mod regressions;
mod scale;
mod snapshot;
mod withdrawals;
