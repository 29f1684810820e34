//! Situations that have hurt autoscaler users, each with the outcome that bellows owes them.

mod balancing;
mod failures;
mod from_zero;
mod overbuying;
mod restarts;
mod staying;
