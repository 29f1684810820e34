//! Which groups can grow, which of them suit a class, and which grow together.

use super::classes::{ClassId, Errand};
use super::shop::{Basket, Shop};
use crate::config::Expander;
use crate::fit::SlotId;
use crate::memory::Miss;
use crate::model::keys;
use crate::plan::desk::Desk;
use crate::plan::difference;
use crate::plan::ledger::Footprint;
use crate::plan::survey::{FleetId, Survey};
use crate::plan::template::is_event_taint;
use crate::report::{NodeState, Refusal, Template};

/// Twins that suit the same pods. Nodes go to them in turn.
pub(super) struct Family {
    pub members: Vec<FleetId>,
    pub classes: Vec<ClassId>,
    pub priority: Option<i64>,
}

/// Why a group cannot take one more node, whatever the pod.
pub(super) fn obstacle(survey: &Survey<'_>, id: FleetId, basket: &Basket) -> Option<Refusal> {
    let fleet = &survey.fleets[id];
    let Some((bounds, template)) = fleet.bounds().zip(fleet.template.as_ref()) else {
        return Some(Refusal::NoTemplate);
    };
    if let Some(backoff) = &fleet.backoff {
        return Some(Refusal::BackedOff { backoff: backoff.clone() });
    }
    if !fleet.is_healthy(survey.config) {
        return Some(Refusal::Unhealthy { unready: fleet.counts.unready });
    }
    if fleet.replicas + basket.counts[id] >= bounds.max {
        return Some(Refusal::AtMaximum { max: bounds.max });
    }
    let breaches: Vec<_> = basket.ledger.breaches(Footprint::of(&template.node), 1).collect();
    if !breaches.is_empty() {
        return Some(Refusal::Limits { breaches });
    }
    (fleet.withdrawing || basket.total >= survey.config.scale_up.max_nodes_at_once).then_some(Refusal::NextPass)
}

pub(super) type Turn = (bool, bool, u32, FleetId);

/// Groups under their minimum come first, then the smallest, and last those whose zone is down.
pub(super) fn turn(survey: &Survey<'_>, id: FleetId, basket: &Basket) -> Turn {
    let size = survey.fleets[id].replicas + basket.counts[id];
    (survey.fleets[id].zone_is_down, size >= survey.fleets[id].min, size, id)
}

/// Whether one more node from each of these groups could be ordered, on top of the basket.
pub(in crate::plan) fn may_order(survey: &Survey<'_>, basket: &Basket, fleets: &[FleetId]) -> bool {
    let mut basket = basket.clone();
    fleets.iter().all(|&id| {
        let template = survey.fleets[id].template.as_ref().filter(|_| obstacle(survey, id, &basket).is_none());
        template.map(|template| basket.add(id, template, 1)).is_some()
    })
}

fn is_special(template: &Template) -> bool {
    template.free.has_accelerator() || template.free.extended().any(|(name, _)| name.starts_with(keys::DEVICE_PREFIX))
}

impl Shop<'_, '_> {
    pub fn raise_to_minimums(&mut self) {
        let survey = self.survey;
        let next = |basket: &Basket| {
            let is_short =
                |&id: &FleetId| survey.fleets[id].replicas + basket.counts[id] < survey.fleets[id].enforced_min;
            let short = (0..survey.fleets.len()).filter(is_short).filter(|&id| obstacle(survey, id, basket).is_none());
            let id = short.min_by_key(|&id| turn(survey, id, basket)).filter(|_| survey.growth_hold().is_none())?;
            Some((id, survey.fleets[id].template.as_ref()?))
        };
        while let Some((id, template)) = next(&self.basket) {
            self.basket.add(id, template, 1);
        }
        if self.basket.total > 0 {
            self.reseat();
        }
    }

    pub fn families(&mut self, wanted: &[ClassId], desk: &mut Desk) -> Vec<Family> {
        self.match_groups(wanted, desk);
        let (survey, config) = (self.survey, self.survey.config);
        let priorities =
            survey.snapshot.priorities().filter(|_| config.scale_up.expanders.contains(&Expander::Priority));
        let mut families = Vec::<Family>::new();
        for (id, fleet) in
            survey.fleets.iter().enumerate().filter(|(id, _)| obstacle(survey, *id, &self.basket).is_none())
        {
            let classes: Vec<_> =
                wanted.iter().copied().filter(|&class| self.classes[class].may_buy_from(id)).collect();
            let Some(template) = fleet.template.as_ref().filter(|_| !classes.is_empty()) else { continue };
            let priority = priorities.and_then(|table| table.of(&fleet.group.id.to_string()));
            let is_twin = |first: &Template| {
                (config.balancing.enabled || first.price == template.price)
                    && difference(first, template, &config.balancing).is_none()
            };
            let is_kin = |family: &&mut Family| {
                (family.priority, &family.classes) == (priority, &classes)
                    && survey.fleets[family.members[0]].template.as_deref().is_some_and(is_twin)
            };
            match families.iter_mut().find(is_kin) {
                Some(family) => family.members.push(id),
                None => families.push(Family { members: vec![id], classes, priority }),
            }
        }
        families
    }

    fn match_groups(&mut self, wanted: &[ClassId], desk: &mut Desk) {
        let survey = self.survey;
        let unmatched: Vec<_> = wanted.iter().copied().filter(|&class| self.classes[class].suits.is_none()).collect();
        let mut suits = vec![Vec::new(); unmatched.len()];
        for (id, fleet) in
            survey.fleets.iter().enumerate().filter(|(_, f)| f.bounds().is_some() && !unmatched.is_empty())
        {
            let Some(template) = &fleet.template else { continue };
            let checkpoint = self.board.checkpoint();
            let slot = self.board.add(template);
            for (class, suits) in unmatched.iter().zip(&mut suits) {
                suits.extend(self.board.has_room(self.classes[*class].demand, slot).then_some(id));
            }
            self.board.roll_back(checkpoint);
        }
        let witnesses: Vec<_> = (0..survey.nodes.len()).filter(|&slot| self.is_witness(slot)).collect();
        for (id, suits) in unmatched.into_iter().zip(suits) {
            let is_special = |fleet: &FleetId| survey.fleets[*fleet].template.as_deref().is_some_and(is_special);
            if survey.config.scale_up.expanders.is_empty() && !suits.iter().all(is_special) {
                self.classes[id].barred.extend(suits.iter().copied().filter(is_special).map(|fleet| (fleet, None)));
            }
            self.classes[id].suits = Some(suits);
            if self.classes[id].errand == Errand::Pods {
                self.bar_misses(id, &witnesses, desk);
            }
        }
    }

    /// An empty, sound node shows what its group really offers.
    fn is_witness(&self, slot: SlotId) -> bool {
        let view = &self.survey.nodes[slot];
        let is_passing =
            |key: &str| key == keys::DELETION_TAINT || keys::CONDITION_TAINTS.contains(&key) || is_event_taint(key);
        view.load.workloads == 0
            && view.fleet.is_some()
            && matches!(view.state, NodeState::Ready | NodeState::Unready)
            && view.node.is_ready()
            && !view.node.cordoned
            && !view.node.taints.iter().any(|taint| is_passing(&taint.key))
            && self.board.slots()[slot].promised == 0
    }

    /// A pod that does not fit a node made after it, whatever the template says, must not buy another like it.
    fn bar_misses(&mut self, id: ClassId, witnesses: &[SlotId], desk: &mut Desk) {
        let (survey, board, class) = (self.survey, &*self.board, &mut self.classes[id]);
        let misfits = |slot| board.local_misfit(class.demand, slot).is_some();
        let oldest = class.pods.iter().min_by_key(|pod| pod.created).unwrap_or(&class.pods[0]);
        for &slot in witnesses {
            let view = &survey.nodes[slot];
            let Some(fleet) = view.fleet.filter(|&fleet| class.may_buy_from(fleet)) else { continue };
            if view.node.created >= oldest.created && misfits(slot) {
                let group = survey.fleets[fleet].group.id.clone();
                let misses = desk.memory.misses.entry(oldest.uid.clone()).or_default();
                misses.retain(|miss| miss.group != group);
                misses.push(Miss {
                    group,
                    node: view.node.name.clone(),
                    until: desk.now + survey.config.backoff.reset,
                });
            }
        }
        if desk.memory.misses.is_empty() {
            return;
        }
        for pod in &class.pods {
            let Some(mut misses) = desk.memory.misses.remove(&pod.uid) else { continue };
            let is_cured = |miss: &Miss| {
                board.slot_of(&miss.node).is_some_and(|slot| survey.nodes[slot].load.workloads > 0 || !misfits(slot))
            };
            misses.retain(|miss| !is_cured(miss) && !desk.reached(miss.until));
            for miss in &misses {
                let fleet = survey.fleets.iter().position(|fleet| fleet.group.id == miss.group);
                class.barred.extend(fleet.map(|fleet| (fleet, Some(miss.node.clone()))));
            }
            desk.memory.misses.insert(pod.uid.clone(), misses);
        }
    }
}
