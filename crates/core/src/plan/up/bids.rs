//! Chooses among families: each bids with a trial purchase, the best bid is taken, and the rest of the pods go round.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::classes::ClassId;
use super::offers::{Family, Turn, obstacle, turn};
use super::shop::{Basket, Shop};
use crate::Time;
use crate::config::Expander;
use crate::fit::{Search, SlotId};
use crate::plan::desk::Desk;
use crate::plan::survey::FleetId;

/// Past this many looks at a class, expanders that compare whole purchases give way to bids of one node.
const STEPS: u64 = 5_000_000;

/// A purchase in the making. The board holds its nodes and pods.
#[derive(Clone)]
struct Cart {
    basket: Basket,
    placed: Vec<usize>,
    /// The nodes that do not exist yet and may have room for a pod that spreads.
    coming: Vec<SlotId>,
}

#[derive(Default)]
struct Haul {
    nodes: u32,
    pods: usize,
    priority: i32,
    price: f64,
    worth: f64,
    /// Requested and offered, of CPU and of memory.
    used: [(f64, f64); 2],
}

/// Lower is better. A zone that is down outranks every expander.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Bid(bool, Vec<i64>, Turn);

impl Haul {
    fn scores(&self, family: &Family, expanders: &[Expander], now: Time) -> Vec<i64> {
        // Coarse, so that a few KiB of memory do not part equal groups.
        let cost = (self.price / self.worth * 1000.0).round() as i64;
        let score = |expander: &Expander| match expander {
            Expander::LeastWaste => {
                (self.used.iter().map(|(asked, all)| 1.0 - asked / all).sum::<f64>() * 1000.0) as i64
            }
            Expander::MostPods => -(self.pods as i64),
            Expander::LeastNodes => self.nodes.into(),
            Expander::Priority => family.priority.map_or(i64::MAX, i64::saturating_neg),
            Expander::Price => cost,
            Expander::Random => {
                let mut hasher = FxHasher::default();
                (now, family.members[0], now).hash(&mut hasher);
                hasher.finish() as i64
            }
        };
        expanders.iter().map(score).chain([-i64::from(self.priority), cost]).collect()
    }
}

impl Shop<'_, '_> {
    /// Adds nodes to the basket for the pods that have no seat. Returns whether it did; the seats are then void.
    pub fn buy(&mut self, desk: &mut Desk) -> bool {
        let wanted: Vec<_> = self.unserved().filter(|&id| !self.awaits_room(id)).collect();
        if wanted.is_empty() {
            return false;
        }
        let families = self.families(&wanted, desk);
        let basket = self.auction(&families, &self.survey.config.scale_up.expanders, desk.now);
        let before = std::mem::replace(&mut self.basket, basket);
        self.basket.total > before.total
    }

    /// The basket that the expanders lead to. The board is left as it was.
    pub fn auction(&mut self, families: &[Family], expanders: &[Expander], now: Time) -> Basket {
        let checkpoint = self.board.checkpoint();
        let mut cart = Cart {
            basket: self.basket.clone(),
            placed: self.seatings.iter().map(|seating| seating.placed).collect(),
            coming: self.shelves.concat(),
        };
        let compares_whole = expanders.iter().any(|expander| !matches!(expander, Expander::Priority | Expander::Price));
        let has_topology = self.classes.iter().any(|class| self.board.is_topological(class.demand));
        let mut steps = 0;
        // With the basket's size at the time of the bid. A bid rarely improves, so only the best is checked again.
        let mut bids: Vec<Option<(Bid, u32)>> = Vec::new();
        let mut all_asked_at = None;
        let spreading: Vec<_> = (0..self.classes.len()).filter(|&id| self.classes[id].spreads()).collect();
        self.forget_full(&spreading, &mut cart, 0);
        loop {
            let (total, whole) = (cart.basket.total, compares_whole && steps < STEPS);
            let most = if whole || families.len() == 1 { u32::MAX } else { 1 };
            let mut ask =
                |shop: &mut Self, family| Some((shop.bid(family, &cart, most, expanders, now, &mut steps)?, total));
            let exhausted = bids.iter().all(Option::is_none);
            if all_asked_at != Some(total) && (whole || bids.is_empty() || (exhausted && has_topology)) {
                bids = families.iter().map(|family| ask(self, family)).collect();
                all_asked_at = Some(total);
            }
            let Some(((_, at), best)) = bids.iter().zip(0..).filter_map(|(bid, id)| Some((bid.as_ref()?, id))).min()
            else {
                break;
            };
            if *at == total {
                let known = cart.coming.len();
                self.haul(&families[best], &mut cart, most, &mut steps);
                self.forget_full(&spreading, &mut cart, known);
            } else {
                bids[best] = ask(self, &families[best]);
            }
        }
        self.board.roll_back(checkpoint);
        cart.basket
    }

    fn forget_full(&self, spreading: &[ClassId], cart: &mut Cart, from: usize) {
        let wants = |id: ClassId, slot| {
            cart.placed[id] < self.classes[id].pods.len() && self.board.has_room(self.classes[id].demand, slot)
        };
        cart.coming.extract_if(from.., |slot| !spreading.iter().any(|&id| wants(id, *slot))).for_each(drop);
    }

    fn bid(
        &mut self,
        family: &Family,
        cart: &Cart,
        most: u32,
        expanders: &[Expander],
        now: Time,
        steps: &mut u64,
    ) -> Option<Bid> {
        let checkpoint = self.board.checkpoint();
        let haul = self.haul(family, &mut cart.clone(), most, steps);
        self.board.roll_back(checkpoint);
        let turn = family.members.iter().map(|&id| turn(self.survey, id, &cart.basket)).min()?;
        (haul.nodes > 0).then(|| Bid(turn.0, haul.scores(family, expanders, now), turn))
    }

    /// Buys up to `most` nodes of a family, each from the first member in turn whose node takes a pod.
    fn haul(&mut self, family: &Family, cart: &mut Cart, most: u32, steps: &mut u64) -> Haul {
        let mut haul = Haul { priority: i32::MIN, ..Haul::default() };
        let (mut members, mut classes) = (family.members.clone(), family.classes.clone());
        while haul.nodes < most {
            classes.retain(|&class| cart.placed[class] < self.classes[class].pods.len());
            members.retain(|&id| obstacle(self.survey, id, &cart.basket).is_none());
            members.sort_by_key(|&id| turn(self.survey, id, &cart.basket));
            *steps += classes.len() as u64;
            if classes.is_empty() || !members.iter().any(|&id| self.fill_one(id, &classes, cart, &mut haul)) {
                break;
            }
        }
        haul
    }

    fn fill_one(&mut self, fleet: FleetId, classes: &[ClassId], cart: &mut Cart, haul: &mut Haul) -> bool {
        let Some(template) = &self.survey.fleets[fleet].template else { return false };
        let checkpoint = self.board.checkpoint();
        let slot = self.board.add(template);
        let mut seated = Vec::new();
        for &id in classes {
            let (class, before) = (&self.classes[id], cart.placed[id]);
            while cart.placed[id] < class.pods.len() && self.board.fits(class.demand, slot) {
                cart.placed[id] += class.place(cart.placed[id], slot, self.board);
            }
            seated.extend((cart.placed[id] > before).then_some((id, before)));
        }
        if seated.is_empty() {
            self.board.roll_back(checkpoint);
            return false;
        }
        cart.basket.add(fleet, template, 1);
        cart.coming.push(slot);
        haul.nodes += 1;
        haul.price += template.price;
        haul.used[0].1 += template.node.capacity.milli_cpu as f64;
        haul.used[1].1 += template.node.capacity.memory as f64;
        for (id, before) in seated {
            self.even_out(id, cart);
            let (class, count) = (&self.classes[id], cart.placed[id] - before);
            let requests = self.board.requests(class.demand);
            haul.pods += count;
            haul.priority = haul.priority.max(class.pods[0].shape.priority);
            haul.worth += class.worth * count as f64;
            haul.used[0].0 += requests.milli_cpu as f64 * count as f64;
            haul.used[1].0 += requests.memory as f64 * count as f64;
        }
        true
    }

    /// Pods in one domain can lift the skew that kept their like off nodes with room in another.
    fn even_out(&mut self, id: ClassId, cart: &mut Cart) {
        let class = &self.classes[id];
        if !class.spreads() || cart.placed[id] == class.pods.len() {
            return;
        }
        let (order, mut search) = ([&self.seatings[id].passed_over[..], &cart.coming].concat(), Search::default());
        while cart.placed[id] < class.pods.len()
            && let Some(position) = search.find(self.board, class.demand, &order)
        {
            cart.placed[id] += class.place(cart.placed[id], order[position], self.board);
        }
    }
}
