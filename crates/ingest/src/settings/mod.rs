//! What a user sets: the stock autoscaler's flags, the operator's resources, the policy and proportional scaling.

mod describe;
pub mod flags;
pub mod policy;
pub mod proportional;
pub mod resources;

pub use describe::describe;
