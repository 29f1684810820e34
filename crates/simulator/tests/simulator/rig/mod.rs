//! Short builders for scenarios, and questions to ask of a played one.
//!
//! A node has 4 CPU, 16Gi and 110 pods to give, runs no DaemonSet, and is ready three minutes after it is ordered.

mod case;
mod played;

pub use bellows_testkit::manifests::*;
pub use case::*;
pub use played::*;
