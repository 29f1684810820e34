//! Keeps derived groups like their sources, and deletes those that have long been empty.

use std::cell::LazyCell;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::builder::PlanBuilder;
use super::cluster_state::ClusterState;
use crate::Action;
use crate::derived::Offers;
use crate::memory::Subject;
use crate::report::DerivedState;

/// Runs last, so that a group which this pass resizes is left alone.
pub(super) fn update_and_delete(cluster: &ClusterState<'_>, offers: &Offers, builder: &mut PlanBuilder) {
    let snapshot = cluster.snapshot;
    let owners = LazyCell::new(|| snapshot.machines().filter_map(|m| m.owner.as_ref()).collect::<FxHashSet<_>>());
    for node_group in cluster.node_groups.iter().filter(|group| group.derived.is_some() && !cluster.is_unsynced()) {
        let (object, now) = (node_group.object, builder.now);
        let is_empty = node_group.derived != Some(DerivedState::Offered)
            && node_group.replicas.max(object.replicas) == 0
            && !owners.contains(&object.id);
        let since = &mut builder.group(&object.id).empty_since;
        *since = is_empty.then(|| since.unwrap_or(now).min(now));
        let since = *since;
        if node_group.derived == Some(DerivedState::Offered)
            || node_group.ordering
            || object.paused
            || snapshot.unreadable.contains_key(&object.id)
            || builder.is_busy(&Subject::Upkeep(object.id.clone()))
        {
            continue;
        }
        let (offer, group, uid) = (offers.find(&object.id), object.id.clone(), object.uid.clone());
        let wait = offer.map_or(Duration::ZERO, |offer| offer.delete_after);
        if since.is_some_and(|since| builder.reached(since + wait)) {
            builder.issue(Action::DeleteGroup { group, uid });
        } else if let Some(derivation) = offer.and_then(|offer| offer.group.derivation.clone())
            && node_group.is_outdated
        {
            builder.issue(Action::UpdateGroup { group, uid, derivation });
        }
    }
}
