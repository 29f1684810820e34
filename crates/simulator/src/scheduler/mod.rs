//! A model of kube-scheduler: a queue by priority and age, the planner's own filters, scores and preemption.
//!
//! It keeps its own table of free room, updated in place. A [`Board`] costs a walk over every node, so one is laid out
//! only in rounds with a pod whose fit depends on more than requests, taints and selectors.

mod preempt;
mod queue;
mod score;
mod seats;

use std::cell::OnceCell;
use std::collections::BinaryHeap;
use std::sync::Arc;

use bellows_core::Snapshot;
use bellows_core::fit::Board;
use bellows_core::model::{AffinityTerm, Identity, ObjectKey, Pod};
use bellows_core::policy::Profile;
use queue::{Class, Queue};
pub(crate) use queue::{ClassKey, Ticket};
use rustc_hash::FxHashSet;
pub(crate) use score::{Leaning, Preferences, Pull};
pub(crate) use seats::SeatId;
use seats::Seats;

use crate::chance::Chance;

/// An index into the world's workloads.
pub(crate) type WorkloadId = usize;

pub(crate) struct Scheduler {
    pub profile: Profile,
    pub seats: Seats,
    pub queue: Queue,
    /// What selectors see of each workload's pods.
    pub identities: Vec<Arc<Identity>>,
    repellers: FxHashSet<Arc<AffinityTerm>>,
    lowest_priority: i32,
    /// A pod was placed in the last round, which may satisfy another's affinity or spread.
    shifted: bool,
    /// Where the next search begins.
    cursor: usize,
    chance: Chance,
}

#[derive(Default)]
pub(crate) struct Round {
    /// These have left the queue, and their seats are taken.
    pub placed: Vec<(ObjectKey, SeatId)>,
    /// Classes whose first pod fits nowhere, most important first.
    pub refused: Vec<ClassKey>,
    /// The seats that had gained room since the round before.
    loosened: Vec<SeatId>,
}

impl Scheduler {
    pub fn new(seed: u64) -> Self {
        Scheduler {
            profile: Profile::default(),
            seats: Seats::default(),
            queue: Queue::default(),
            identities: Vec::new(),
            repellers: FxHashSet::default(),
            lowest_priority: i32::MAX,
            shifted: false,
            cursor: 0,
            chance: Chance::new(seed, "scheduler"),
        }
    }

    /// Learns what a new pod means for the others.
    pub fn meet(&mut self, pod: &Pod) {
        self.lowest_priority = self.lowest_priority.min(pod.shape.priority);
        self.repellers.extend(pod.shape.anti_affinity.iter().cloned());
    }

    fn is_plain(&self, snapshot: &Snapshot, pod: &Pod) -> bool {
        let shape = &pod.shape;
        shape.ports.is_empty()
            && shape.spread.is_empty()
            && shape.affinity.is_empty()
            && shape.anti_affinity.is_empty()
            && pod.claims.is_empty()
            && pod.device_claims.is_empty()
            && !self.repellers.iter().any(|term| snapshot.selects(&term.pods, &pod.identity))
    }

    /// Tries every pod that is new, or that a change since the last round may have helped.
    pub fn round(&mut self, snapshot: &Snapshot) -> Round {
        let mut round = Round { loosened: self.seats.take_loosened(), ..Round::default() };
        let (shifted, loosened) = (std::mem::take(&mut self.shifted), !round.loosened.is_empty());
        if !(self.queue.take_arrivals() || shifted || loosened) {
            return round;
        }
        let mut heads = BinaryHeap::new();
        let mut needs_board = false;
        for (key, class) in self.queue.classes() {
            let Some((rank, pod)) = class.head(snapshot) else { continue };
            let plain = self.is_plain(snapshot, pod);
            if class.has_fresh() || loosened || (shifted && !plain) {
                needs_board |= !plain && self.seats.has_room(&pod.shape.requests);
                heads.push((rank, *key, plain));
            }
        }
        let mut board = needs_board.then(|| Board::new(snapshot, i32::MIN));
        let slots = board.iter().flat_map(|_| 0..self.seats.len()).map(|_| OnceCell::new()).collect::<Vec<_>>();
        let mut feasible = Vec::with_capacity(if heads.is_empty() { 0 } else { self.seats.len() });
        while let Some((_, key, plain)) = heads.pop() {
            let class = self.queue.class(key);
            let (pod, preferences) = (class.head(snapshot).expect("a class has pods").1, class.preferences.clone());
            let demand = board.as_mut().map(|board| board.demand(pod));
            let slot = |board: &Board, seats: &Seats, seat: SeatId| {
                *slots[seat].get_or_init(|| board.slot_of(&seats[seat].name))
            };
            let exact = board.as_ref().zip(demand).filter(|_| !plain);
            let allows = |seats: &Seats, seat| {
                exact.is_none_or(|(board, demand)| slot(board, seats, seat).is_some_and(|id| board.fits(demand, id)))
            };
            // A plain pod that fitted nowhere can only fit where room was gained.
            let hint = (plain && class.stuck).then_some(&round.loosened[..]);
            self.seats.search(snapshot, pod, hint, &mut self.cursor, allows, &mut feasible);
            let Some(seat) = self.best(snapshot, pod, key.workload, &preferences, &feasible) else {
                round.refused.push(key);
                continue;
            };
            if let Some((board, demand)) = board.as_mut().zip(demand) {
                board.place(pod, demand, slot(board, &self.seats, seat).expect("a seat has a node"), 1);
            }
            self.seats.take(seat, pod, Some(key.workload));
            round.placed.push((pod.key.clone(), seat));
            self.shifted = true;
            let next = self.queue.pop(key).and_then(|class: &Class| class.head(snapshot));
            heads.extend(next.map(|(rank, _)| (rank, key, plain)));
        }
        round
    }
}
