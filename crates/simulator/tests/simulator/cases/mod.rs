//! Situations that have hurt autoscaler users, each with the outcome that bellows owes them.

mod balancing;
mod clouds;
mod disputes;
mod failures;
mod from_zero;
mod lived_in;
mod overscaling;
mod restarts;
mod rushes;
mod staying;
