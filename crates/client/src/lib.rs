//! What the autoscaler, the operator and the settings commands share when they talk to a cluster: requests and
//! conditional writes, watches, the Lease, logs and metrics.

mod api;
pub mod clock;
mod connect;
pub mod handover;
pub mod http;
mod lease;
pub mod log;
mod metrics;
pub mod reflector;
pub mod status;

pub use api::{Api, ApiError, Change, Collection, DEADLINE, Endpoint, Listed, Right, WRITE_TIMEOUT};
pub use clock::Clock;
pub use connect::{Connection, client};
pub use lease::{Lease, LeaseConfig, Permit};
pub use metrics::{Labels, Metric, Registry};
