//! Looks for the move that saves most, by annealing over plays of the scheduler.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::super::Sweep;
use super::super::pins::{Budgets, must_move};
use super::Swap;
use crate::fit::SlotId;
use crate::model::{Str, keys};
use crate::plan::rehearsal::{Dice, Guest, Host, Scheduler};
use crate::plan::survey::FleetId;
use crate::plan::up::may_order;
use crate::policy::weight;
use crate::report::{Blocker, NodeState, NodeVerdict};

/// Looks at a pod and a node, over the whole search.
const STEPS: usize = 40_000_000;
const TRIES_PER_NODE: usize = 300;
/// The worst-used nodes that a move may retire, and the roomiest others that are pictured as taking their pods.
const RETIRABLE: usize = 40;
const RECEIVING: usize = 60;
/// A move must find every pod a place in each play.
const PLAYS: u64 = 4;
/// What an eviction counts for, as a share of a node's price. It settles ties for the move with the fewest.
const EVICTION: f64 = 0.001;
const MOST_EVICTIONS_OF_A_POD: u8 = 2;

struct Table {
    scheduler: Scheduler,
    /// Real nodes, the retirable ones first.
    hosts: Vec<(SlotId, Host)>,
    /// The pods of the retirable nodes, largest first, with the index of their host.
    guests: Vec<(usize, Guest)>,
    retirable: usize,
    offers: Vec<(FleetId, Host)>,
}

/// Indexes into the table.
#[derive(Clone, Default)]
struct Guess {
    retire: Vec<usize>,
    buy: Vec<usize>,
}

impl Table {
    fn swap(&self, guess: &Guess) -> Swap {
        let retire = guess.retire.iter().map(|&host| self.hosts[host].0).collect();
        Swap { retire, buy: guess.buy.iter().map(|&offer| self.offers[offer].0).collect() }
    }

    /// The pods to evict, and the mean worth of those left without a place.
    fn play(&self, guess: &Guess, steps: &mut usize) -> (usize, f64) {
        let staying =
            self.hosts.iter().enumerate().filter(|(id, _)| !guess.retire.contains(id)).map(|(_, (_, host))| *host);
        let hosts: Vec<_> = staying.chain(guess.buy.iter().map(|&offer| self.offers[offer].1)).collect();
        let moving: Vec<_> =
            self.guests.iter().filter(|(host, _)| guess.retire.contains(host)).map(|(_, guest)| guest).collect();
        *steps += moving.len() * hosts.len() * PLAYS as usize + self.guests.len();
        let stranded = |seed| {
            let (mut hosts, mut dice) = (hosts.clone(), Dice(seed));
            moving
                .iter()
                .filter(|guest| !self.scheduler.place(guest, &mut hosts, &mut dice))
                .fold(0.0, |sum, guest| sum + guest.worth + 1e-6)
        };
        (moving.len(), (0..PLAYS).map(stranded).sum::<f64>() / PLAYS as f64)
    }

    fn neighbour(&self, guess: &Guess, dice: &mut Dice) -> Guess {
        let mut guess = guess.clone();
        let edit = |list: &mut Vec<usize>, choices: usize, dice: &mut Dice| {
            let (drops, adds) = [(0, 0), (0, 0), (0, 1), (0, 1), (1, 0), (1, 1), (1, 1), (1, 2), (2, 1)][dice.below(9)];
            for _ in 0..drops.min(list.len()) {
                list.swap_remove(dice.below(list.len()));
            }
            list.extend((0..adds).filter(|_| choices > 0).map(|_| dice.below(choices)));
            list.sort_unstable();
        };
        edit(&mut guess.retire, self.retirable, dice);
        edit(&mut guess.buy, self.offers.len(), dice);
        guess.retire.dedup();
        guess
    }
}

impl<'a> Sweep<'_, 'a> {
    /// What keeps a node from any move. Its group's size and its pods' places depend on the move.
    pub(super) fn may_retire(&mut self, slot: SlotId) -> bool {
        let is_open = match &self.verdicts[slot] {
            Some(NodeVerdict::Stays { blockers }) => {
                matches!(blockers[0], Blocker::Utilized { .. } | Blocker::NoPlace { .. } | Blocker::AtMinimum { .. })
            }
            verdict => verdict.is_none(),
        };
        let (view, on_board) = (&self.survey.nodes[slot], &self.board.slots()[slot]);
        is_open && view.state == NodeState::Ready && on_board.promised == 0 && view.load.workloads > 0
    }

    fn is_retirable(&mut self, slot: SlotId) -> bool {
        if !self.may_retire(slot) {
            return false;
        }
        let holders = self.holders(slot);
        let moves = &self.desk.memory.consolidation;
        holders.iter().all(|pod| must_move(pod) && moves.evictions_of(pod) < MOST_EVICTIONS_OF_A_POD)
            && self.first_pin(slot, Budgets::Heed).is_none()
            && self.survey.fleet_of(slot).is_some_and(|fleet| fleet.rivals.is_empty())
    }

    pub(super) fn find_swap(&mut self) -> Option<Swap> {
        let (table, survey) = (self.lay_table()?, self.survey);
        let (policy, rules) = (&survey.config.policy, &survey.config.scale_down);
        let most_nodes = policy.disruption.max_nodes.unwrap_or(u32::MAX).min(rules.max_parallel_removals) as usize;
        let most_pods = policy.disruption.evictions_per_hour.unwrap_or(u32::MAX) as usize;
        let unit = table.hosts[..table.retirable].iter().map(|(slot, _)| survey.nodes[*slot].price).sum::<f64>()
            / table.retirable as f64;
        let worth = table.guests.iter().map(|(_, guest)| guest.worth).sum::<f64>().max(1e-9);
        // Worth is at the default prices, and the nodes may have others.
        let stranding = (unit * table.retirable as f64 / worth).clamp(1.0, 100.0);
        let zones = self.zones();

        let (tries, mut steps, mut dice) = (TRIES_PER_NODE * table.retirable, 0, Dice(0));
        let (mut current, mut best) = ((0.0, Guess::default()), (0.0, None));
        for attempt in 0..tries {
            let progress = (attempt as f64 / tries as f64).max(steps as f64 / STEPS as f64);
            if progress >= 1.0 {
                break;
            }
            let guess = table.neighbour(&current.1, &mut dice);
            let swap = table.swap(&guess);
            let bar = current.0 + 0.08 * unit * (1.0 - progress) * f64::from(dice.unit()).ln();
            let gain = self.saving(&swap) - self.price_retired(&swap) * policy.consolidation.min_saving;
            if gain < bar || swap.retire.len() > most_nodes || !self.is_allowed(&swap, &zones) {
                continue;
            }
            let (pods, stranded) = table.play(&guess, &mut steps);
            let value = gain
                - EVICTION * unit * pods as f64
                - stranding * stranded
                - if stranded > 0.0 { 0.03 * unit } else { 0.0 };
            if pods <= most_pods && value >= bar {
                if stranded == 0.0 && value > best.0 {
                    best = (value, Some(swap));
                }
                current = (value, guess);
            }
        }
        self.verify(best.1?)
    }

    fn lay_table(&mut self) -> Option<Table> {
        let survey = self.survey;
        let use_for_money = |slot: &SlotId| weight(&survey.nodes[*slot].load.requested) / survey.nodes[*slot].price;
        let mut slots: Vec<_> = (0..survey.nodes.len()).collect();
        slots.sort_by_cached_key(|slot| (use_for_money(slot) * 1e6) as i64);
        let mut chosen: Vec<_> =
            slots.iter().copied().filter(|&slot| self.is_retirable(slot)).take(RETIRABLE).collect();
        let retirable = Some(chosen.len()).filter(|count| *count > 0)?;
        slots.retain(|slot| self.board.slots()[*slot].open && !chosen.contains(slot));
        slots.sort_by_cached_key(|slot| {
            (survey.nodes[*slot].node.is_control_plane(), (-1e6 * weight(&self.board.slots()[*slot].free)) as i64)
        });
        chosen.extend(slots.into_iter().take(RECEIVING));

        let (mut demands, mut classes, mut guests) = (Vec::new(), FxHashMap::default(), Vec::new());
        for (host, &slot) in chosen[..retirable].iter().enumerate() {
            for pod in self.holders(slot) {
                let demand = self.board.demand(pod);
                let class = *classes.entry(demand).or_insert_with(|| {
                    demands.push(demand);
                    demands.len() - 1
                });
                guests.push((host, Guest::new(pod, class)));
            }
        }
        guests.sort_by(|(_, a), (_, b)| b.worth.total_cmp(&a.worth));

        let checkpoint = self.board.checkpoint();
        let for_sale = (0..survey.fleets.len()).filter(|&id| may_order(survey, &self.bought.basket, &[id]));
        let for_sale: Vec<_> =
            for_sale.filter_map(|id| Some((id, self.board.add(survey.fleets[id].template.as_ref()?)))).collect();
        let columns: Vec<_> = chosen.iter().copied().chain(for_sale.iter().map(|(_, slot)| *slot)).collect();
        // A pod's own spread cannot be judged while it still sits on its node, so that is left to the board.
        let suits = |demand| {
            columns
                .iter()
                .map(|&slot| self.board.has_room(demand, slot) && self.board.tolerates_neighbours(demand, slot))
                .collect()
        };
        let scheduler = Scheduler {
            profile: survey.config.policy.scheduler_profile,
            suits: demands.into_iter().map(suits).collect(),
        };
        let host = |(column, &slot): (usize, &SlotId)| {
            let on_board = &self.board.slots()[slot];
            let mut host = Host::new(&on_board.node.allocatable, &on_board.free, column);
            survey.nodes.get(slot).into_iter().flat_map(|view| &view.load.pods).for_each(|pod| host.note_resident(pod));
            host
        };
        let mut hosts: Vec<_> = columns.iter().enumerate().map(host).collect();
        let offers = for_sale.iter().map(|(id, _)| *id).zip(hosts.split_off(chosen.len())).collect();
        self.board.roll_back(checkpoint);
        Some(Table { scheduler, hosts: chosen.into_iter().zip(hosts).collect(), guests, retirable, offers })
    }

    /// The worth of the autoscaled nodes that stay in each zone, and that of the largest.
    fn zones(&self) -> Zones<'a> {
        let mut zones = Zones::default();
        let is_staying = |slot: &&SlotId| matches!(self.verdicts[**slot], None | Some(NodeVerdict::Stays { .. }));
        for fleet in self.survey.fleets.iter().filter(|fleet| fleet.bounds().is_some()) {
            zones.add(fleet.template.as_ref().and_then(|template| template.node.label(keys::ZONE)), 0.0);
            for node in fleet.nodes.iter().filter(is_staying).map(|&slot| self.survey.nodes[slot].node) {
                zones.add(node.label(keys::ZONE), weight(&node.capacity));
            }
        }
        zones
    }

    fn is_allowed(&self, swap: &Swap, zones: &Zones<'a>) -> bool {
        let (survey, mut after) = (self.survey, zones.clone());
        for node in swap.retire.iter().map(|&slot| survey.nodes[slot].node) {
            after.add(node.label(keys::ZONE), -weight(&node.capacity));
        }
        for node in swap.buy.iter().filter_map(|&id| Some(&survey.fleets[id].template.as_ref()?.node)) {
            after.add(node.label(keys::ZONE), weight(&node.capacity));
        }
        let keeps_minimum = |id: FleetId| {
            let retired = swap.retire.iter().filter(|&&slot| survey.nodes[slot].fleet == Some(id)).count();
            self.remaining[id] as usize + swap.buy.iter().filter(|&&bought| bought == id).count()
                >= survey.fleets[id].min as usize + retired
        };
        after.skew() <= zones.skew().max(zones.largest * 1.05)
            && swap.retire.iter().filter_map(|&slot| survey.nodes[slot].fleet).all(keeps_minimum)
            && may_order(survey, &self.bought.basket, &swap.buy)
    }
}

#[derive(Clone, Default)]
struct Zones<'a> {
    worth: BTreeMap<&'a Str, f64>,
    largest: f64,
}

impl<'a> Zones<'a> {
    fn add(&mut self, zone: Option<&'a Str>, worth: f64) {
        zone.into_iter().for_each(|zone| *self.worth.entry(zone).or_default() += worth);
        self.largest = self.largest.max(worth);
    }

    fn skew(&self) -> f64 {
        let (least, most) =
            self.worth.values().fold((f64::MAX, 0.0), |(least, most), worth| (worth.min(least), worth.max(most)));
        (most - least).max(0.0)
    }
}
