//! A pod on the node has twice been evicted by a drain that was then rolled back for lack of room.
//!
//! The scheduler does not arrange these pods as a trial does, so with a steady load the drains would never end. The
//! node may go again once its pods fit wherever the scheduler puts them, or after a day.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::{Candidate, NodeRule, When};
use crate::Time;
use crate::model::ObjectKey;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EvictedInVain {
    pub pod: ObjectKey,
    pub until: Time,
}

const MOST_TRIES: u8 = 2;
const PAUSE: Duration = Duration::from_secs(24 * 60 * 60);

impl NodeRule for EvictedInVain {
    const WHEN: When = When::InTrial;
    const STOCK_REASON: Option<&str> = Some("14");

    fn summary(&self) -> String {
        "a pod was twice evicted in vain".into()
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        if node.scope.is_draining || !node.planner.builder.memory.evictions.has_any_in_vain() {
            return None;
        }
        let pods = node.planner.pods_to_evict(node.id);
        let evictions = &node.planner.builder.memory.evictions;
        let pod =
            pods.iter().filter(|pod| evictions.counts_of(pod).in_vain >= MOST_TRIES).max_by_key(|pod| pod.created)?;
        let until = pod.created + PAUSE;
        let sim = &mut *node.planner.sim;
        let depends_on_other_pods = pods.iter().any(|pod| {
            let demand = sim.demand(pod);
            sim.is_topological(demand)
        });
        let is_sure = !depends_on_other_pods && node.planner.fit_in_any_order(&pods, Some(node.id));
        (!is_sure && !node.reached(until)).then(|| EvictedInVain { pod: pod.key.clone(), until })
    }
}

impl fmt::Display for EvictedInVain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let EvictedInVain { pod, .. } = self;
        write!(f, "pod {pod} was twice evicted in vain, since the scheduler then had no room left for the node's pods")
    }
}
