//! Finds other places for the pods of a node that goes.

use std::sync::Arc;

use super::pins::must_move;
use crate::fit::{FirstFit, NodeId, SimulatedCluster};
use crate::model::Pod;
use crate::plan::cluster_state::ClusterState;
use crate::policy::weight;

#[derive(Default)]
pub(super) struct Mover {
    /// Ready nodes only: a pod is not evicted on the promise of a node to come.
    pub destinations: FirstFit,
}

impl Mover {
    /// Nodes that stay anyway are filled first, then the candidates that are least likely to go.
    pub fn new(cluster: &ClusterState<'_>, sim: &SimulatedCluster<'_>, candidates: &[NodeId]) -> Self {
        let mut is_candidate = vec![false; cluster.nodes.len()];
        candidates.iter().for_each(|&node_id| is_candidate[node_id] = true);
        let staying = (0..cluster.nodes.len()).filter(|&node_id| !is_candidate[node_id]);
        let destinations = staying.chain(candidates.iter().rev().copied()).filter(|&node_id| sim.nodes()[node_id].open);
        Mover { destinations: FirstFit::new(destinations.collect(), sim) }
    }

    /// Empties the node and places its pods, largest first. Returns those that find no place, or just the
    /// first of them unless `thorough`. The caller rolls back if it does not want the result.
    pub fn vacate<'a>(
        &mut self,
        sim: &mut SimulatedCluster<'a>,
        node_id: NodeId,
        pods: &[&'a Arc<Pod>],
        thorough: bool,
    ) -> Vec<&'a Arc<Pod>> {
        sim.vacate(node_id);
        let mut moving = Vec::with_capacity(pods.len());
        moving.extend(pods.iter().filter(|pod| needs_room(pod)).map(|pod| (weight(&pod.shape.requests), *pod)));
        moving.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let mut homeless = Vec::new();
        for (_, pod) in moving {
            let demand = sim.demand(pod);
            match self.destinations.find(sim, demand) {
                Some(to) => sim.place(pod, demand, to, 1),
                None if must_move(pod) => homeless.push(pod),
                None => {}
            }
            if !homeless.is_empty() && !thorough {
                break;
            }
        }
        homeless
    }

    pub fn roll_back(&mut self, sim: &mut SimulatedCluster<'_>, checkpoint: usize) {
        self.destinations.roll_back(sim, checkpoint);
    }
}

/// A StatefulSet makes the successor only once the pod is gone, so its room has to be kept until then.
pub(super) fn needs_room(pod: &Pod) -> bool {
    must_move(pod)
        || (pod.deletion.is_some() && pod.attributes.controller.as_ref().is_some_and(|c| &*c.kind == "StatefulSet"))
}
