//! What `policy.yaml` changes.

mod buying;
mod consolidation;
mod disruption;
mod reserves;

use bellows_core::Action;

use crate::rig::*;

fn eviction_times(played: &Played) -> Vec<f64> {
    played.actions().filter(|(_, action)| matches!(action, Action::Evict { .. })).map(|(at, _)| at).collect()
}
