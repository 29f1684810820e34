//! The checker and the planner, on clusters built in memory.

mod build;
mod checker;
