//! What a user sets: the stock autoscaler's flags, the operator's resources and the policy.

pub mod flags;
pub mod policy;
pub mod resources;
