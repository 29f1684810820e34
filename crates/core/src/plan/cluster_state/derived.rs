//! The bounds of derived groups, which have none of their own.

use std::time::Duration;

use super::{ClusterState, NodeGroupId};
use crate::derived::Offers;
use crate::model::{Bounds, Scaling};
use crate::plan::builder::PlanBuilder;
use crate::report::DerivedState;

/// How long no group is created after the role has refused one.
const FORBIDDEN_TIME: Duration = Duration::from_mins(2);

/// A source and its derived groups.
pub(in crate::plan) struct SharedMaximum {
    pub source: NodeGroupId,
    pub max: u32,
    /// Of them all. A decrease counts only once the watch shows it.
    pub replicas: u32,
}

impl ClusterState<'_> {
    pub(super) fn bound_derived_groups(&mut self, offers: &Offers, builder: &mut PlanBuilder) {
        let existing = self.node_groups.partition_point(|group| self.snapshot.group(&group.object.id).is_some());
        let forbidden_at = builder.memory.derivation_forbidden_at.filter(|at| *at <= builder.now);
        for id in 0..self.node_groups.len() {
            let object = self.node_groups[id].object;
            let Some(source) = object.source() else { continue };
            let source = self.node_groups[..existing].binary_search_by(|group| group.object.id.cmp(&source)).ok();
            let bounds = source.map(|source| self.node_groups[source].bounds());
            let offer = offers.find(&object.id);
            let state = match offer {
                _ if id >= existing => DerivedState::Offered,
                Some(_) => DerivedState::Created,
                None => DerivedState::Retired,
            };
            let node_group = &mut self.node_groups[id];
            node_group.derived = Some(state);
            node_group.is_outdated = offer.is_some_and(|offer| offer.group.derivation != object.derivation);
            node_group.is_forbidden =
                id >= existing && forbidden_at.is_some_and(|at| !builder.reached(at + FORBIDDEN_TIME));
            node_group.scaling = match bounds {
                _ if node_group.bounds().is_none() => node_group.scaling.clone(),
                // Whoever stops the autoscaling of a source means its derived groups too.
                Some(None) => Scaling::Manual,
                Some(Some(Bounds { max, .. })) => Scaling::Auto(Bounds { min: 0, max }),
                None => Scaling::Auto(Bounds { min: 0, max: 0 }),
            };
            if let Some((source, bounds)) = source.zip(bounds.flatten()) {
                self.share(source, source, bounds.max);
                self.share(id, source, bounds.max);
            }
        }
    }

    fn share(&mut self, id: NodeGroupId, source: NodeGroupId, max: u32) {
        if self.node_groups[id].shared_maximum.is_some() {
            return;
        }
        let at = self.node_groups[source].shared_maximum.unwrap_or_else(|| {
            self.shared_maximums.push(SharedMaximum { source, max, replicas: 0 });
            self.shared_maximums.len() - 1
        });
        let (node_group, shared) = (&mut self.node_groups[id], &mut self.shared_maximums[at]);
        node_group.shared_maximum = Some(at);
        shared.replicas = shared.replicas.saturating_add(node_group.replicas.max(node_group.object.replicas));
    }
}
