//! `bellows proportional`: a drop-in for cluster-proportional-autoscaler. `docs/proportional.md` describes it, and
//! `bellows_core::proportional` makes its decisions.
//!
//! Only the nodes are cached. The watches on the ConfigMap and the targets, where the role allows them, say when to
//! look. Each sync then reads both afresh, so it works the same under a role that only lets it poll.

mod command;
mod config_map;
mod endpoints;
mod events;
mod nodes;
mod scaler;
mod series;
mod target;
mod watches;

pub use command::run;
pub use endpoints::LastPoll;
pub use scaler::Scaler;
