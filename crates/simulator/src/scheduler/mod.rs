//! A model of kube-scheduler: a queue by priority and age, the planner's own filters, scores and preemption.
//!
//! It keeps its own table of free room, updated in place. A simulated cluster costs a walk over every node, so one
//! is built only in rounds with a pod whose fit depends on more than requests, taints and selectors.

mod node_infos;
mod preempt;
mod queue;
mod score;

use std::collections::BinaryHeap;
use std::sync::Arc;

use bellows_core::Snapshot;
use bellows_core::model::{AffinityTerm, Identity, ObjectKey, Pod, Resources};
use bellows_core::policy::Profile;
pub(crate) use node_infos::NodeId;
use node_infos::NodeInfos;
use queue::{Class, Queue};
pub(crate) use queue::{ClassKey, QueueEntry};
use rustc_hash::FxHashSet;
use score::Scores;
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
    scores: Scores,
    feasible: Vec<NodeId>,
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
            scores: Scores::default(),
            feasible: Vec::new(),
        }
    }

    /// Records a new pod's priority and anti-affinity terms, which affect how other pods are scheduled.
    pub fn observe(&mut self, pod: &Pod) {
        self.lowest_priority = self.lowest_priority.min(pod.shape.priority);
        self.anti_affinity_terms.extend(pod.shape.anti_affinity.iter().cloned());
    }

    /// Whether the pod's fit depends only on requests, taints and selectors.
    fn is_plain(&self, snapshot: &Snapshot, class: &Class) -> bool {
        !class.needs.has_rules
            && !self.anti_affinity_terms.iter().any(|term| snapshot.selects(&term.pods, &class.like.identity))
    }

    /// Tries every pod that is new, or that a change since the last round may have helped.
    pub fn round(&mut self, snapshot: &Snapshot) -> Round {
        let mut round = Round { gained_room: self.node_infos.take_gained_room(), ..Round::default() };
        let (placed_any, gained_room) = (std::mem::take(&mut self.placed_any), !round.gained_room.is_empty());
        if !(self.queue.take_arrivals() || placed_any || gained_room) {
            return round;
        }
        let (mut heads, mut least) = (Vec::new(), None::<[i64; 2]>);
        for (key, class) in self.queue.classes() {
            let plain = self.is_plain(snapshot, class);
            if class.has_fresh() || gained_room || (placed_any && !plain) {
                let awaits_room = plain && class.stuck && !class.has_fresh() && !self.may_preempt(class);
                let asked = class.needs.asked;
                heads.push((class.rank(), *key, plain, awaits_room.then_some(asked)));
                if !plain {
                    least = Some(least.map_or(asked, |least| [0, 1].map(|at| least[at].min(asked[at]))));
                }
            }
        }
        // In a full cluster these are few, and most classes are refused without a look at their spread or affinity.
        let with_room = least.map_or(Vec::new(), |[cpu, memory]| {
            let asked = Resources::new(cpu, memory, 0, 0);
            (0..self.node_infos.len()).filter(|&id| self.node_infos.has_room(id, &asked)).collect()
        });
        let mut heads = BinaryHeap::from(heads);
        let mut sim = (!with_room.is_empty()).then(|| self.node_infos.simulate(snapshot));
        let mut feasible = std::mem::take(&mut self.feasible);
        let mut most_gained = [i64::MAX; 2];
        while let Some((_, key, plain, awaited)) = heads.pop() {
            let class = self.queue.class(key);
            let (pod, preferences) = (class.head(snapshot).expect("a class has pods"), class.preferences.clone());
            let has_room = |&id: &NodeId| self.node_infos.has_room(id, &pod.shape.requests);
            if plain {
                // One that fitted nowhere can only fit where room was gained.
                let only = class.stuck.then_some(&round.gained_room[..]);
                self.node_infos.search(snapshot, pod, only, &mut self.cursor, |_, _| true, &mut feasible);
            } else if let Some(sim) = sim.as_mut().filter(|_| with_room.iter().any(has_room)) {
                let demand = sim.demand(pod);
                let fits = sim.filter(demand);
                let allows = |node_infos: &NodeInfos, id| node_infos.simulated_id(sim, id).is_some_and(&fits);
                self.node_infos.search(snapshot, pod, None, &mut self.cursor, allows, &mut feasible);
            } else {
                feasible.clear();
            }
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
            if let Some(sim) = &mut sim {
                let (demand, id) = (sim.demand(pod), self.node_infos.simulated_id(sim, node_id));
                sim.place(pod, demand, id.expect("a feasible node is in the simulated cluster"), 1);
            }
            self.node_infos.take(node_id, pod, Some(key.workload));
            round.placed.push((pod.key.clone(), node_id));
            self.placed_any = true;
            heads.extend(self.queue.pop(key).map(|class| (class.rank(), key, plain, awaited)));
        }
        self.feasible = feasible;
        round
    }
}
