//! The scheduler's filters, on a simulated cluster where placements can be tried and undone.
//!
//! Pods that schedule alike share a [`DemandId`] and are judged once. Spread and inter-pod affinity read counters per
//! topology domain, built only for the rules that a pass meets.

mod classes;
mod demand;
mod device_selector;
mod devices;
mod filters;
mod first_fit;
mod misfit;
mod needs;
mod node_list;
mod scopes;
pub mod score;
mod search;
mod simulated_cluster;
mod topology;

pub use demand::DemandId;
pub(crate) use devices::{allocated_devices, unmodelled_claim};
pub(crate) use first_fit::FirstFit;
pub use misfit::{Misfit, Shortage};
pub(crate) use node_list::NodeList;
pub(crate) use search::Search;
pub use simulated_cluster::{Move, NodeId, NodeInfo, SimulatedCluster};
