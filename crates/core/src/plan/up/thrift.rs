//! The default choice among groups: the fleet that costs least once the real scheduler has filled it.
//!
//! The tightest packing on paper is a poor buy, since the scheduler takes pods in queue order onto whichever node is
//! ready and strands the large ones. So each fleet is played through several arrivals, and pays for its top-up too.

use std::collections::BTreeMap;

use super::classes::{Class, Errand};
use super::offers::{Family, obstacle, turn};
use super::shop::{Basket, Shop};
use crate::config::Expander;
use crate::plan::desk::Desk;
use crate::plan::rehearsal::{Dice, Guest, Host, Scheduler};

/// Looks at a pod and a node, over the search. The final takes up to twice as many again.
const STEPS: usize = 40_000_000;
const TRIES_PER_NODE: usize = 60;
/// A search that could play fewer fleets than this is not begun.
const FEWEST_FLEETS: usize = 8;
/// The shares of the fleet that turn ready together, one for each play. Zero is one node at a time.
const WAVES: [f64; 8] = [0.0, 1.0, 0.3, 1.0, 0.0, 0.5, 1.0, 0.15];
/// So many of the best fleets are played again, so many times at most.
const FINALISTS: usize = 16;
const FINAL_PLAYS: usize = 72;
/// How many controllers make their pods at the same time.
const RUNS_MIXED: [f32; 2] = [1.0, 4.0];
/// What a top-up counts for, against its price. Its pods wait through a second boot, or a third.
const SECOND_ROUND: f64 = 1.4;
const THIRD_ROUND: f64 = 6.0;

/// The number of nodes from each family.
type Mix = Vec<u32>;

struct Stage {
    scheduler: Scheduler,
    /// The pods in the order of the queue, for each play.
    queues: Vec<Vec<Guest>>,
    /// The nodes that are on their way already.
    booting: Vec<Host>,
    /// A node of each family, and its price.
    offers: Vec<(Host, f64)>,
    top_up_factor: f64,
}

impl Stage {
    fn expected_cost(&self, mix: &Mix, plays: usize) -> f64 {
        let bought =
            || self.offers.iter().zip(mix).flat_map(|(offer, count)| std::iter::repeat_n(offer, *count as usize));
        let fleet: Vec<Host> = self.booting.iter().copied().chain(bought().map(|(host, _)| *host)).collect();
        let top_ups = (0..plays).map(|play| {
            let (mut hosts, mut queue, mut dice) = (fleet.clone(), self.queues[play].clone(), Dice(play as u64));
            let wave = WAVES[play % WAVES.len()];
            dice.shuffle(&mut hosts);
            for ready in hosts.chunks_mut(((fleet.len() as f64 * wave).ceil() as usize).max(1)) {
                queue.retain(|guest| !self.scheduler.place(guest, ready, &mut dice));
            }
            self.top_up(queue)
        });
        bought().map(|(_, price)| price).sum::<f64>() + self.top_up_factor * top_ups.sum::<f64>() / plays as f64
    }

    /// The price of nodes for what is left, each the best value when filled largest first.
    fn top_up(&self, mut left: Vec<Guest>) -> f64 {
        left.sort_by(|a, b| b.worth.total_cmp(&a.worth));
        let seats =
            |host: &mut Host, guest: &Guest| self.scheduler.fits(guest, host).then(|| host.take(guest)).is_some();
        let mut total = 0.0;
        loop {
            let value = |&(mut host, price): &(Host, f64)| {
                left.iter().filter(|guest| seats(&mut host, guest)).map(|guest| guest.worth).sum::<f64>() / price
            };
            let best = self.offers.iter().map(|offer| (value(offer), offer)).max_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, &(mut host, price))) = best.filter(|(value, _)| *value > 0.0) else { return total };
            left.retain(|guest| !seats(&mut host, guest));
            total += price;
        }
    }

    /// Trades a few nodes for others of about the same price.
    fn neighbour(&self, mix: &Mix, dice: &mut Dice) -> Mix {
        let mut mix = mix.clone();
        let mut credit = 0.0;
        for _ in 0..dice.below(4) {
            let held: Vec<_> = (0..mix.len()).filter(|&family| mix[family] > 0).collect();
            if let Some(&family) = held.get(dice.below(held.len())) {
                mix[family] -= 1;
                credit += self.offers[family].1;
            }
        }
        credit += f64::from(dice.unit() - 0.6) * self.offers[dice.below(mix.len())].1;
        for _ in 0..8 {
            let family = dice.below(mix.len());
            if self.offers[family].1 < credit * 1.5 {
                mix[family] += 1;
                credit -= self.offers[family].1;
            }
        }
        mix
    }
}

impl Shop<'_, '_> {
    /// Swaps what was added to `before` for a cheaper mix, if one seats every pod too.
    pub fn economise(&mut self, before: &Basket, desk: &mut Desk) {
        let by_cost =
            self.survey.config.scale_up.expanders.iter().all(|e| matches!(e, Expander::Priority | Expander::Price));
        let pods: usize = self.classes.iter().map(|class| class.pods.len()).sum();
        let fleet = self.shelves.iter().map(Vec::len).sum::<usize>();
        let fleets = STEPS / (pods * fleet * WAVES.len()).max(1);
        let is_plain = |id: usize| {
            self.classes[id].errand == Errand::Pods
                && !self.board.is_topological(self.classes[id].demand)
                && !self.board.claims_devices(self.classes[id].demand)
        };
        if !by_cost || pods < 2 || fleets < FEWEST_FLEETS || !(0..self.classes.len()).all(is_plain) {
            return;
        }
        let (greedy, unserved) = (std::mem::replace(&mut self.basket, before.clone()), self.pods_unserved());
        let mut families = self.families(&(0..self.classes.len()).collect::<Vec<_>>(), desk);
        let mix_of = |basket: &Basket, families: &[Family]| -> Mix {
            let added = |family: &Family| family.members.iter().map(|&id| basket.counts[id] - before.counts[id]).sum();
            families.iter().map(added).collect()
        };
        // The priority expander outranks cost, so only the best tier is mixed.
        let tier = families.iter().map(|family| family.priority).max();
        families.retain(|family| Some(family.priority) == tier);
        let (start, bought) = (mix_of(&greedy, &families), greedy.total - before.total);
        let has_missed = self.classes.iter().flat_map(|class| &class.barred).any(|(_, witness)| witness.is_some());
        if has_missed
            || self.survey.fleets.iter().any(|fleet| fleet.zone_is_down)
            || families.len() < 2
            || start.iter().sum::<u32>() < bought
        {
            self.basket = greedy;
            return;
        }

        self.reseat();
        let plays = (fleets / FINALISTS * WAVES.len()).clamp(WAVES.len(), FINAL_PLAYS);
        let stage = self.stage(&families, plays);
        let mut openings = vec![mix_of(&self.auction(&families, &[Expander::LeastWaste], desk.now), &families)];
        for family in families.iter().take(fleets / 2) {
            openings.insert(0, mix_of(&self.auction(std::slice::from_ref(family), &[], desk.now), &families));
        }
        let mut least = stage.expected_cost(&start, WAVES.len());
        let mut played = vec![(least, start.clone(), greedy)];
        let (mut current, mut costs, mut dice) = ((least, start), BTreeMap::new(), Dice(0));
        let tries = (TRIES_PER_NODE * bought as usize).min(fleets * 4) + openings.len();
        for attempt in 0..tries {
            if played.len() > fleets {
                break;
            }
            let mix = openings.pop().unwrap_or_else(|| stage.neighbour(&current.1, &mut dice));
            let cost = *costs.entry(mix.clone()).or_insert_with(|| {
                let basket = self.basket_of(&mix, &families, before, unserved)?;
                let cost = stage.expected_cost(&mix, WAVES.len());
                least = least.min(cost);
                played.push((cost, mix.clone(), basket));
                Some(cost)
            });
            // A slightly worse fleet is followed too, less and less, since the plays are noisy.
            let slack = 1.0 + 0.01 * (1.0 - attempt as f64 / tries as f64);
            if let Some(cost) = cost.filter(|cost| *cost < current.0.min(least) * slack) {
                current = (cost, mix);
            }
        }
        // The winner of so many was partly lucky, so the best meet again in more plays. The greedy fleet and that of least
        // waste, if it seats every pod, came first and are always among them.
        let seeded = played.len().min(2);
        played[seeded..].sort_by_key(|(cost, ..)| (cost * 1e9) as i64);
        played.truncate(FINALISTS);
        played.sort_by_cached_key(|(_, mix, _)| (stage.expected_cost(mix, plays) * 1e9) as i64);
        self.basket = played.swap_remove(0).2;
        self.reseat();
    }

    /// `None` if the mix passes a limit, has a node that no pod needs, or would leave the next pass with pods to buy for.
    fn basket_of(&mut self, mix: &Mix, families: &[Family], before: &Basket, unserved: usize) -> Option<Basket> {
        let (survey, mut basket) = (self.survey, before.clone());
        for family in families.iter().zip(mix).flat_map(|(family, count)| std::iter::repeat_n(family, *count as usize))
        {
            let open = family.members.iter().copied().filter(|&id| obstacle(survey, id, &basket).is_none());
            let id = open.min_by_key(|&id| turn(survey, id, &basket))?;
            basket.add(id, survey.fleets[id].template.as_ref()?, 1);
        }
        self.basket = basket;
        self.reseat();
        let mut bought =
            (0..survey.fleets.len()).flat_map(|id| self.in_basket(id).iter().skip(before.counts[id] as usize));
        let all_used = bought.all(|&slot| self.board.slots()[slot].promised > 0);
        (all_used && self.pods_unserved() <= unserved).then(|| self.basket.clone())
    }

    /// The board must hold the seats from before this purchase.
    fn stage(&self, families: &[Family], plays: usize) -> Stage {
        let survey = self.survey;
        let host = |id: usize| {
            survey.fleets[id].template.as_ref().map(|t| (Host::new(&t.node.allocatable, &t.free, id), t.price))
        };
        let mut queue = Vec::new();
        for (id, (class, seating)) in self.classes.iter().zip(&self.seatings).enumerate() {
            let housed: usize =
                seating.seats.iter().filter(|(slot, _)| *slot < survey.nodes.len()).map(|(_, n)| n).sum();
            queue.extend(
                class.pods[housed..]
                    .iter()
                    .map(|pod| ((-i64::from(pod.shape.priority), pod.created), Guest::new(pod, id))),
            );
        }
        let oldest = queue.iter().map(|((_, created), _)| *created).min();
        let has_waited = survey
            .nodes
            .iter()
            .any(|view| view.fleet.is_some() && view.load.workloads > 0 && Some(view.node.created) > oldest);
        // Creation times are whole seconds. Within one, a controller's pods come in a run, or mixed with a few others'.
        let order = |play: usize| {
            let (mut queue, mut dice) = (queue.clone(), Dice(play as u64));
            let starts: Vec<_> = self.classes.iter().map(|_| dice.unit() * self.classes.len() as f32).collect();
            let overlap = RUNS_MIXED[play / 2 % 2];
            queue.sort_by_cached_key(|(rank, guest)| (*rank, (starts[guest.class] + dice.unit() * overlap).to_bits()));
            queue.into_iter().map(|(_, guest)| guest).collect()
        };
        let suits = |class: &Class<'_>| {
            (0..survey.fleets.len()).map(|id| class.suits.as_ref().is_some_and(|suits| suits.contains(&id))).collect()
        };
        let booting =
            self.shelves.iter().enumerate().flat_map(|(id, shelf)| shelf.iter().filter_map(move |_| host(id)));
        Stage {
            scheduler: Scheduler {
                profile: survey.config.policy.scheduler_profile,
                suits: self.classes.iter().map(suits).collect(),
            },
            queues: (0..plays).map(order).collect(),
            booting: booting.map(|(host, _)| host).collect(),
            offers: families.iter().filter_map(|family| host(family.members[0])).collect(),
            top_up_factor: if has_waited { THIRD_ROUND } else { SECOND_ROUND },
        }
    }
}
