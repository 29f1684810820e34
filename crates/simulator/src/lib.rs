//! Plays autoscaling scenarios in virtual time: the real planner, among models of machines, controllers and the
//! scheduler.
//!
//! [`Scenario::read`] loads a folder, [`Scenario::play`] runs it, and the [`Run`] holds everything that came of it.

pub mod compare;
pub mod outcome;
mod rng;
pub mod scenario;
mod scheduler;
mod world;

pub use outcome::Run;
pub use scenario::Scenario;
pub use world::{Frame, Options, Pass};
