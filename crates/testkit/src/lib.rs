//! Builders and fixtures for the tests and benchmarks of every crate.

pub mod day;
pub mod dump;
pub mod expiry;
#[cfg(feature = "lab")]
pub mod lab;
pub mod large;
pub mod machine_types;
pub mod manifests;
pub mod model;
pub mod price_lists;
mod rng;
pub mod rush;
mod shared;
pub mod usage;

pub use rng::Rng;
pub use shared::shared;
