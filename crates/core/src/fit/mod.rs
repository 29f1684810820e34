//! The scheduler's filters, on a board where placements can be tried and undone.
//!
//! Pods that schedule alike share a [`DemandId`] and are judged once. Spread and inter-pod affinity read counters per
//! topology domain, built only for the rules that a pass meets.

mod board;
mod demand;
mod device_selector;
mod devices;
mod filters;
mod looks;
mod misfit;
mod needs;
mod rooms;
mod scopes;
mod search;
mod topology;

pub use board::{Board, Move, Slot, SlotId};
pub use demand::DemandId;
pub(crate) use devices::{allocated_devices, unmodelled_claim};
pub use misfit::{Misfit, Shortage};
pub(crate) use rooms::Rooms;
pub(crate) use search::Search;
