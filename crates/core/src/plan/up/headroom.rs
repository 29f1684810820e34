//! Headroom, as pods that exist only in the simulated cluster.

use std::sync::Arc;

use crate::model::*;
use crate::plan::cluster_state::ClusterState;
use crate::policy::Headroom;

/// More spare pods than a cluster may have real ones would only slow the pass.
const MOST_PODS: f64 = 150_000.0;

/// One pod for each entry of the policy, and how many like it to find room for.
pub(in crate::plan) fn spare_pods(cluster: &ClusterState<'_>) -> Vec<(Arc<Pod>, usize)> {
    let spare = |(index, headroom): (usize, &Headroom)| {
        let mut requests = headroom.requests.clone();
        requests.pods = 1;
        let placement = Arc::new(headroom.placement.clone());
        let pod = Pod {
            key: ObjectKey::global(format!("headroom-{index}")),
            shape: Arc::new(Shape { requests, placement, ..Shape::default() }),
            ..Pod::default()
        };
        (Arc::new(pod), count(headroom, cluster).min(MOST_PODS) as usize)
    };
    cluster.config.policy.headroom.iter().enumerate().map(spare).collect()
}

/// A share of requests, not of capacity, or headroom would feed on itself.
fn count(headroom: &Headroom, cluster: &ClusterState<'_>) -> f64 {
    let mut requested = Resources::default();
    for view in cluster.nodes.iter().filter(|view| headroom.share > 0.0 && headroom.placement.selects(view.node)) {
        if headroom
            .placement
            .untolerated(view.node)
            .is_none_or(|taint| cluster.config.templates.is_passing_taint(&taint.key))
        {
            requested.add(&view.load.requested, 1);
            requested.add(&view.load.by_daemons, -1);
            requested.add(&view.load.by_mirrors, -1);
        }
    }
    let asked = headroom.requests.iter().filter(|(name, amount)| *amount > 0 && *name != PODS);
    let in_proportion =
        asked.map(|(name, amount)| (requested.get(name) as f64 * headroom.share / amount as f64).ceil());
    in_proportion.fold(headroom.pods.into(), f64::max)
}
