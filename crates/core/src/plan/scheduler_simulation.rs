//! A rough, fast model of where kube-scheduler puts pods. It only ranks choices; the simulated cluster decides what
//! fits.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use crate::fit::score::{self, Shares};
use crate::model::{Pod, Resources};
use crate::policy::Profile;

/// CPU, memory, pods and GPUs.
pub(super) type Amounts = [i64; 4];

/// Controllers are told apart by a hash of this many values.
const OWNERS: usize = 64;
/// What the scheduler's default spreading takes off a node's score for each pod of the same controller.
const SIBLING_POINTS: f64 = 35.0;
/// The points of the plugins that are not modelled.
const NOISE_POINTS: f64 = 12.0;

fn amounts(resources: &Resources) -> Amounts {
    [resources.milli_cpu, resources.memory, resources.pods, resources.gpus()]
}

#[derive(Clone, Copy)]
pub(super) struct QueuedPod {
    asks: Amounts,
    /// Its row in [`Scheduler::suits`].
    pub class: usize,
    owner: usize,
    pub weight: f64,
}

impl QueuedPod {
    pub fn new(pod: &Pod, class: usize) -> Self {
        let weight = crate::policy::weight(&pod.shape.requests);
        QueuedPod { asks: amounts(&pod.shape.requests), class, owner: owner(pod), weight }
    }
}

fn owner(pod: &Pod) -> usize {
    let mut hasher = FxHasher::default();
    pod.attributes.controller.hash(&mut hasher);
    (hasher.finish() >> 32) as usize % OWNERS
}

#[derive(Clone, Copy)]
pub(super) struct ScoredNode {
    free: Amounts,
    /// The reciprocals of allocatable CPU and memory.
    scale: [f64; 2],
    /// Its column in [`Scheduler::suits`].
    column: usize,
    siblings: [u8; OWNERS],
}

impl ScoredNode {
    pub fn new(allocatable: &Resources, free: &Resources, column: usize) -> Self {
        let scale = [allocatable.milli_cpu, allocatable.memory].map(|amount| 1.0 / amount.max(1) as f64);
        ScoredNode { free: amounts(free).map(|amount| amount.max(0)), scale, column, siblings: [0; OWNERS] }
    }

    pub fn note_bound_pod(&mut self, pod: &Pod) {
        self.siblings[owner(pod)] = self.siblings[owner(pod)].saturating_add(1);
    }

    pub fn take(&mut self, pod: &QueuedPod) {
        self.free.iter_mut().zip(pod.asks).for_each(|(free, asked)| *free -= asked);
        self.siblings[pod.owner] = self.siblings[pod.owner].saturating_add(1);
    }
}

/// SplitMix64. Every search starts from a fixed seed, so plans stay deterministic.
pub(super) struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((mixed >> 32) * bound as u64) >> 32) as usize
    }

    pub fn unit(&mut self) -> f32 {
        self.below(1 << 24) as f32 / (1 << 24) as f32
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).rev().for_each(|last| items.swap(last, self.below(last + 1)));
    }
}

pub(super) struct Scheduler {
    pub profile: Profile,
    /// Per class and column: whether every filter but that of resources passes.
    pub suits: Vec<Vec<bool>>,
}

impl Scheduler {
    #[inline]
    pub fn fits(&self, pod: &QueuedPod, node: &ScoredNode) -> bool {
        node.free.iter().zip(pod.asks).all(|(free, asked)| asked <= *free) && self.suits[pod.class][node.column]
    }

    /// Puts the pod on the node that scores best. Returns whether one had room.
    pub fn place(&self, pod: &QueuedPod, nodes: &mut [ScoredNode], rng: &mut Rng) -> bool {
        let mut best = (f64::MIN, None);
        for (id, node) in nodes.iter().enumerate().filter(|(_, node)| self.fits(pod, node)) {
            let used = [0, 1].map(|at| 1.0 - (node.free[at] - pod.asks[at]) as f64 * node.scale[at]);
            let siblings = if self.profile == Profile::NoScoring { 0 } else { node.siblings[pod.owner] };
            let score = score::resources(self.profile, Shares { scored: used, requested: Some(used) }, |exact| exact)
                - SIBLING_POINTS * f64::from(siblings)
                + NOISE_POINTS * f64::from(rng.unit());
            if score > best.0 {
                best = (score, Some(id));
            }
        }
        best.1.map(|id| nodes[id].take(pod)).is_some()
    }
}
