//! A model of kube-scheduler: a queue by priority and age, the planner's own filters, scores and preemption.
//!
//! It keeps its own table of free room, updated in place. A [`SimulatedCluster`] costs a walk over every node, so one
//! is built only in rounds with a pod whose fit depends on more than requests, taints and selectors.

mod node_infos;
mod preempt;
mod queue;
mod score;

use std::cell::OnceCell;
use std::collections::BinaryHeap;
use std::sync::Arc;

use bellows_core::Snapshot;
use bellows_core::fit::SimulatedCluster;
use bellows_core::model::{AffinityTerm, Identity, ObjectKey, Pod};
use bellows_core::policy::Profile;
pub(crate) use node_infos::NodeId;
use node_infos::NodeInfos;
use queue::Queue;
pub(crate) use queue::{ClassKey, QueueEntry};
use rustc_hash::FxHashSet;
pub(crate) use score::{Preference, Preferences, SoftConstraint};

use crate::rng::SeededRng;

/// An index into the world's workloads.
pub(crate) type WorkloadId = usize;

pub(crate) struct Scheduler {
    pub profile: Profile,
    pub node_infos: NodeInfos,
    pub queue: Queue,
    /// What selectors see of each workload's pods.
    pub identities: Vec<Arc<Identity>>,
    anti_affinity_terms: FxHashSet<Arc<AffinityTerm>>,
    lowest_priority: i32,
    /// A pod was placed in the last round, which may satisfy another's affinity or spread.
    placed_any: bool,
    /// Where the next search begins.
    cursor: usize,
    rng: SeededRng,
}

#[derive(Default)]
pub(crate) struct Round {
    /// These have left the queue, and their requests are counted on their nodes.
    pub placed: Vec<(ObjectKey, NodeId)>,
    /// Classes whose first pod fits nowhere, most important first.
    pub refused: Vec<ClassKey>,
    /// The nodes that had gained room since the round before.
    gained_room: Vec<NodeId>,
}

impl Scheduler {
    pub fn new(seed: u64) -> Self {
        Scheduler {
            profile: Profile::default(),
            node_infos: NodeInfos::default(),
            queue: Queue::default(),
            identities: Vec::new(),
            anti_affinity_terms: FxHashSet::default(),
            lowest_priority: i32::MAX,
            placed_any: false,
            cursor: 0,
            rng: SeededRng::new(seed, "scheduler"),
        }
    }

    /// Records a new pod's priority and anti-affinity terms, which affect how other pods are scheduled.
    pub fn observe(&mut self, pod: &Pod) {
        self.lowest_priority = self.lowest_priority.min(pod.shape.priority);
        self.anti_affinity_terms.extend(pod.shape.anti_affinity.iter().cloned());
    }

    /// Whether the pod's fit depends only on requests, taints and selectors.
    fn is_plain(&self, snapshot: &Snapshot, pod: &Pod) -> bool {
        let shape = &pod.shape;
        shape.ports.is_empty()
            && shape.spread.is_empty()
            && shape.affinity.is_empty()
            && shape.anti_affinity.is_empty()
            && pod.claims.is_empty()
            && pod.device_claims.is_empty()
            && !self.anti_affinity_terms.iter().any(|term| snapshot.selects(&term.pods, &pod.identity))
    }

    /// Tries every pod that is new, or that a change since the last round may have helped.
    pub fn round(&mut self, snapshot: &Snapshot) -> Round {
        let mut round = Round { gained_room: self.node_infos.take_gained_room(), ..Round::default() };
        let (placed_any, gained_room) = (std::mem::take(&mut self.placed_any), !round.gained_room.is_empty());
        if !(self.queue.take_arrivals() || placed_any || gained_room) {
            return round;
        }
        let mut heads = Vec::new();
        let mut needs_filters = false;
        for (key, class) in self.queue.classes() {
            let plain = self.is_plain(snapshot, &class.like);
            if class.has_fresh() || gained_room || (placed_any && !plain) {
                needs_filters = needs_filters || (!plain && self.node_infos.has_room(&class.like.shape.requests));
                let awaits_room = plain && class.stuck && !class.has_fresh() && !self.may_preempt(&class.like);
                let requests = &class.like.shape.requests;
                heads.push((class.rank(), *key, plain, awaits_room.then_some([requests.milli_cpu, requests.memory])));
            }
        }
        let mut heads = BinaryHeap::from(heads);
        let mut sim = needs_filters.then(|| SimulatedCluster::new(snapshot, i32::MIN));
        let sim_nodes = sim.iter().flat_map(|_| 0..self.node_infos.len()).map(|_| OnceCell::new()).collect::<Vec<_>>();
        let mut feasible = Vec::with_capacity(if heads.is_empty() { 0 } else { self.node_infos.len() });
        let mut most_gained = [i64::MAX; 2];
        while let Some((_, key, plain, awaited)) = heads.pop() {
            let class = self.queue.class(key);
            let (pod, preferences) = (class.head(snapshot).expect("a class has pods"), class.preferences.clone());
            let demand = sim.as_mut().map(|sim| sim.demand(pod));
            let sim_node = |sim: &SimulatedCluster, node_infos: &NodeInfos, node_id: NodeId| {
                *sim_nodes[node_id].get_or_init(|| sim.id_of(&node_infos[node_id].name))
            };
            let exact = sim.as_ref().zip(demand).filter(|_| !plain);
            let allows = |node_infos: &NodeInfos, node_id| {
                exact.is_none_or(|(sim, demand)| {
                    sim_node(sim, node_infos, node_id).is_some_and(|id| sim.fits(demand, id))
                })
            };
            // A plain pod that fitted nowhere can only fit where room was gained.
            let hint = (plain && class.stuck).then_some(&round.gained_room[..]);
            self.node_infos.search(snapshot, pod, hint, &mut self.cursor, allows, &mut feasible);
            let Some(node_id) = self.best(snapshot, pod, key.workload, &preferences, &feasible) else {
                round.refused.push(key);
                // Once the room is used up, thousands of classes need not be refused again one by one.
                let most = if awaited.is_some() { self.node_infos.most_room(&round.gained_room) } else { most_gained };
                if std::mem::replace(&mut most_gained, most) != most {
                    heads
                        .retain(|(.., awaited)| awaited.is_none_or(|asked| asked[0] <= most[0] && asked[1] <= most[1]));
                }
                continue;
            };
            if let Some((sim, demand)) = sim.as_mut().zip(demand) {
                sim.place(
                    pod,
                    demand,
                    sim_node(sim, &self.node_infos, node_id).expect("a feasible node is in the simulated cluster"),
                    1,
                );
            }
            self.node_infos.take(node_id, pod, Some(key.workload));
            round.placed.push((pod.key.clone(), node_id));
            self.placed_any = true;
            heads.extend(self.queue.pop(key).map(|class| (class.rank(), key, plain, awaited)));
        }
        round
    }
}
