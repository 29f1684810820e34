//! Seats classes of pods on the nodes that exist, those on their way and those in the basket.

use std::sync::Arc;

use super::classes::{Class, ClassId, Errand};
use crate::fit::{Board, Rooms, Search, SlotId};
use crate::memory::{Removal, Subject};
use crate::model::*;
use crate::plan::desk::Desk;
use crate::plan::ledger::{Footprint, Ledger};
use crate::plan::survey::{FleetId, Survey};
use crate::report::{NodeState, Template};

/// Buying and seating again nearly always agree at once. What is left after this many rounds waits for the next pass.
const ROUNDS: usize = 4;

/// The nodes that this pass would order.
#[derive(Clone)]
pub(in crate::plan) struct Basket {
    pub counts: Vec<u32>,
    pub total: u32,
    pub ledger: Ledger,
}

impl Basket {
    pub fn add(&mut self, fleet: FleetId, template: &Template, count: i32) {
        self.counts[fleet] = self.counts[fleet].saturating_add_signed(count);
        self.total = self.total.saturating_add_signed(count);
        self.ledger.add(Footprint::of(&template.node), count.into());
    }
}

/// Where a class's pods sit, in the order of its pods.
#[derive(Clone, Default)]
pub(super) struct Seating {
    pub placed: usize,
    pub seats: Vec<(SlotId, usize)>,
    /// While pods are left, the real nodes that have room for one but fail its spread or affinity.
    pub passed_over: Vec<SlotId>,
}

pub(super) struct Shop<'s, 'a> {
    pub survey: &'a Survey<'a>,
    pub board: &'s mut Board<'a>,
    pub classes: Vec<Class<'a>>,
    pub seatings: Vec<Seating>,
    pub basket: Basket,
    /// Nothing more is bought for pending pods until the nodes on their way have landed.
    pub awaits_wave: bool,
    /// The closed nodes whose removal is being undone. Nothing is bought for pods that they may take.
    reopening: Vec<SlotId>,
    /// Per group, the nodes that do not exist yet: starting, then booting, then in the basket.
    pub shelves: Vec<Vec<SlotId>>,
    /// The real nodes that take pods, those least likely to be removed first. Sorted when first needed.
    rooms: Option<Rooms>,
    unneeded: Vec<Str>,
    /// The board before any node that is only booting.
    bare: usize,
}

impl<'s, 'a> Shop<'s, 'a> {
    pub fn open(
        survey: &'a Survey<'a>,
        board: &'s mut Board<'a>,
        desk: &mut Desk,
        nominated: &[(&'a Arc<Pod>, SlotId)],
    ) -> Self {
        let mut shelves = vec![Vec::new(); survey.fleets.len()];
        let (mut stand_ins, mut reopening) = (Vec::new(), Vec::new());
        for (slot, view) in survey.nodes.iter().enumerate() {
            let node = view.node;
            // A taint that was seen and is gone has been lifted, and the scheduler uses the node again.
            let is_closing = |removal: &Removal| view.has_removal_note || removal.unseen;
            let removal = desk.memory.removals.get(&node.uid);
            let leaving = view.has_deletion_taint || removal.is_some_and(is_closing);
            let awaited = removal.and_then(|removal| removal.awaited);
            if leaving && view.state == NodeState::Ready && awaited.is_some_and(|until| !desk.reached(until)) {
                reopening.push(slot);
            }
            if leaving || view.state != NodeState::Ready {
                board.close(slot);
            }
            let starting = view.fleet.filter(|_| view.state == NodeState::Starting && !leaving && !node.cordoned);
            if let Some((fleet, template)) = starting.and_then(|id| Some((id, survey.fleets[id].template.as_ref()?))) {
                board.remove(slot);
                let stand_in = board.add(template);
                let (cutoff, now) = (survey.config.pods.priority_cutoff, desk.now);
                view.load
                    .pods
                    .iter()
                    .filter(|pod| pod.holds_node(cutoff, now))
                    .for_each(|pod| board.force(pod, stand_in));
                shelves[fleet].push(stand_in);
                stand_ins.push((slot, stand_in));
            }
        }
        for &(pod, slot) in nominated {
            board.force(pod, stand_ins.iter().find(|(real, _)| *real == slot).map_or(slot, |(_, stand_in)| *stand_in));
        }
        let basket = Basket { counts: vec![0; survey.fleets.len()], total: 0, ledger: survey.ledger.clone() };
        let unneeded = desk.memory.unneeded.keys().cloned().collect();
        let (classes, seatings, bare) = (Vec::new(), Vec::new(), board.checkpoint());
        let mut shop = Shop {
            survey,
            board,
            classes,
            seatings,
            basket,
            awaits_wave: false,
            reopening,
            shelves,
            rooms: None,
            unneeded,
            bare,
        };
        shop.reseat();
        shop
    }

    /// Seats more pods behind all earlier ones. Returns whether each found room.
    pub fn admit(&mut self, errand: Errand<'a>, pods: Vec<&'a Arc<Pod>>) -> bool {
        let first = self.classes.len();
        for class in Class::sort(errand, pods, self.board) {
            self.classes.push(class);
            self.seatings.push(Seating::default());
        }
        self.seat_from(first);
        self.all_seated_from(first)
    }

    pub fn all_seated_from(&self, first: ClassId) -> bool {
        (first..self.classes.len()).all(|class| self.left(class) == 0)
    }

    pub fn left(&self, class: ClassId) -> usize {
        self.classes[class].pods.len() - self.seatings[class].placed
    }

    pub fn unserved(&self) -> impl Iterator<Item = ClassId> {
        (0..self.classes.len()).filter(|&class| self.classes[class].errand.buys() && self.left(class) > 0)
    }

    /// Whether room that needs no purchase is about to show for the class.
    pub fn awaits_room(&self, class: ClassId) -> bool {
        let Class { errand, demand, .. } = self.classes[class];
        let may_take = |&slot: &SlotId| self.board.has_room_once_released(demand, slot);
        match errand {
            Errand::Pods if self.awaits_wave => true,
            // It would be told that there is no capacity.
            Errand::Request(_) => false,
            _ => self.reopening.iter().any(may_take),
        }
    }

    pub fn pods_unserved(&self) -> usize {
        self.unserved().map(|class| self.left(class)).sum()
    }

    pub fn seats_of(&self, errand: Errand<'a>) -> impl Iterator<Item = SlotId> {
        let seatings = self.classes.iter().zip(&self.seatings).filter(move |(class, _)| class.errand == errand);
        seatings.flat_map(|(_, seating)| seating.seats.iter().map(|(slot, _)| *slot))
    }

    pub fn in_basket(&self, fleet: FleetId) -> &[SlotId] {
        let shelf = &self.shelves[fleet];
        &shelf[shelf.len() - self.basket.counts[fleet] as usize..]
    }

    /// Fills the basket until every pod has room or no group can give more.
    pub fn settle(&mut self, desk: &mut Desk) {
        if self.survey.growth_hold().is_some() {
            return;
        }
        let before = self.basket.clone();
        for _ in 0..ROUNDS {
            if !self.buy(desk) {
                break;
            }
            self.reseat();
        }
        if self.basket.total > before.total {
            self.put_back_empty(&before);
            self.economise(&before, desk);
        }
    }

    fn put_back_empty(&mut self, kept: &Basket) {
        let (full, unserved) = (self.basket.clone(), self.pods_unserved());
        for (id, fleet) in self.survey.fleets.iter().enumerate() {
            let empty = self.shelves[id].iter().filter(|&&slot| self.board.slots()[slot].promised == 0).count() as u32;
            let surplus = empty.min(self.basket.counts[id] - kept.counts[id]);
            fleet.template.iter().for_each(|template| self.basket.add(id, template, -(surplus as i32)));
        }
        if self.basket.total < full.total {
            self.reseat();
            // An empty node can be what gives a spread constraint its domain.
            if self.pods_unserved() > unserved {
                self.basket = full;
                self.reseat();
            }
        }
    }

    /// A group whose last resize is unconfirmed keeps its pods from a worse group, but cannot be resized yet.
    pub fn put_back_unorderable(&mut self, desk: &mut Desk) {
        let total = self.basket.total;
        for (id, fleet) in self.survey.fleets.iter().enumerate() {
            let count = self.basket.counts[id] as i32;
            if count > 0 && (fleet.ordering || desk.is_busy(&Subject::Group(fleet.group.id.clone()))) {
                fleet.template.iter().for_each(|template| self.basket.add(id, template, -count));
            }
        }
        if self.basket.total < total {
            self.reseat();
        }
    }

    pub fn reseat(&mut self) {
        self.board.roll_back(self.bare);
        self.rooms.iter_mut().for_each(Rooms::forget);
        let standing = self.board.slots().len();
        for (id, fleet) in self.survey.fleets.iter().enumerate() {
            self.shelves[id].retain(|slot| *slot < standing);
            if let Some(template) = &fleet.template {
                self.shelves[id].extend((0..fleet.booting + self.basket.counts[id]).map(|_| self.board.add(template)));
            }
        }
        self.seatings.fill(Seating::default());
        self.seat_from(0);
    }

    fn seat_from(&mut self, first: ClassId) {
        (first..self.classes.len()).for_each(|class| self.seat(class));
        // A pod may have been waiting for one that it must run beside, or for its spread to even out.
        for class in first..self.classes.len() {
            let shape = &self.classes[class].pods[0].shape;
            if self.left(class) > 0 && !(shape.affinity.is_empty() && shape.spread.is_empty()) {
                self.seat(class);
            }
        }
    }

    /// Real nodes first, then those of the groups on which the pod takes up the least money.
    fn seat(&mut self, id: ClassId) {
        let (class, seating) = (&self.classes[id], &mut self.seatings[id]);
        let rooms = self.rooms.get_or_insert_with(|| rooms(self.survey, self.board, &self.unneeded));
        let (mut coming, mut search) = (None, Search::default());
        while seating.placed < class.pods.len() {
            let real = if class.disagreement.is_some() { None } else { rooms.find(self.board, class.demand) };
            let found = real.or_else(|| {
                let order = coming.get_or_insert_with(|| cheapest_first(self.survey, &self.shelves, self.board, class));
                search.find(self.board, class.demand, order).map(|position| order[position])
            });
            let Some(slot) = found else {
                if class.disagreement.is_none() {
                    seating.passed_over = rooms.passed_over(self.board, class.demand);
                }
                break;
            };
            let count = class.place(seating.placed, slot, self.board);
            seating.placed += count;
            seating.seats.push((slot, count));
        }
    }
}

/// The nodes to come that the class may use.
fn cheapest_first(survey: &Survey<'_>, shelves: &[Vec<SlotId>], board: &Board<'_>, class: &Class<'_>) -> Vec<SlotId> {
    let admits = |shelf: &[SlotId]| shelf.first().is_some_and(|&slot| board.admits(class.demand, slot));
    let offered = survey.fleets.iter().zip(shelves).filter(|(_, shelf)| class.errand != Errand::Check && admits(shelf));
    let requests = board.requests(class.demand);
    let mut shelves: Vec<_> =
        offered.filter_map(|(fleet, shelf)| Some((rent(fleet.template.as_ref()?, requests)?, shelf))).collect();
    shelves.sort_by_key(|(rent, _)| *rent);
    shelves.into_iter().flat_map(|(_, shelf)| shelf).copied().collect()
}

/// The price of the share of a node that a pod uses up, in steps so coarse that twins tie. `None` if it is too large.
fn rent(template: &Template, requests: &Resources) -> Option<i32> {
    let share = |asked: i64, free: i64| asked as f64 / free.max(1) as f64;
    let free = &template.free;
    let share = share(requests.milli_cpu, free.milli_cpu).max(share(requests.memory, free.memory));
    free.covers(requests).then(|| ((template.price * share).ln() * 10.0).round() as i32)
}

fn rooms(survey: &Survey<'_>, board: &Board<'_>, unneeded: &[Str]) -> Rooms {
    let mut rooms: Vec<SlotId> = (0..survey.nodes.len()).filter(|&slot| board.slots()[slot].open).collect();
    rooms.sort_by_cached_key(|&slot| {
        let view = &survey.nodes[slot];
        let autoscaled = survey.fleet_of(slot).is_some_and(|fleet| fleet.bounds().is_some());
        (unneeded.binary_search(&view.node.uid).is_ok(), autoscaled, (-1000.0 * view.utilization.decisive().1) as i32)
    });
    Rooms::new(rooms, board)
}
