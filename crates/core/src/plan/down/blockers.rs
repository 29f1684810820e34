//! What keeps a node, its pods aside.

use super::Sweep;
use crate::fit::SlotId;
use crate::model::*;
use crate::plan::survey::{Fleet, Survey};
use crate::report::{Blocker, Hold, NodeState};

pub(super) fn of_group(fleet: &Fleet<'_>, survey: &Survey<'_>) -> Vec<Blocker> {
    if fleet.bounds().is_none() {
        return vec![Blocker::NotAutoscaled];
    }
    let (snapshot, group) = (survey.snapshot, &fleet.group.id);
    let hold = snapshot.unsynced().next().map(|kind| Hold::Unsynced { kind }).or(survey.hold.clone());
    let unreadable = snapshot.unreadable().find(|(id, _)| crate::action::might_be_member(id, group));
    let blockers = [
        (!survey.config.scale_down.enabled).then_some(Blocker::ScaleDownOff),
        hold.map(|hold| Blocker::Held { hold }),
        fleet.rollout.then_some(Blocker::Rollout),
        unreadable.map(|(object, why)| Blocker::Unreadable { object: object.clone(), why: why.clone() }),
    ];
    blockers.into_iter().flatten().collect()
}

impl Sweep<'_, '_> {
    /// What keeps a node even once its removal has begun.
    pub fn standing_blockers(&self, slot: SlotId) -> impl Iterator<Item = Blocker> + use<> {
        let (survey, view) = (self.survey, &self.survey.nodes[slot]);
        let mut blockers =
            view.fleet.map_or_else(|| vec![Blocker::NotAutoscaled], |id| self.group_blockers[id].clone());
        if matches!(blockers[..], [Blocker::NotAutoscaled]) {
            return blockers.into_iter();
        }
        let is_its = |(id, _): &(&ObjectId, &Str)| match id.kind {
            Kind::Node => id.key.name == view.node.name,
            Kind::Pod => survey.snapshot.pod(&id.key).is_some_and(|pod| pod.node() == Some(&view.node.name)),
            _ => false,
        };
        let unreadable = survey.snapshot.unreadable().find(is_its);
        if view.node.scale_down_disabled {
            blockers.push(Blocker::Annotated);
        }
        if view.state == NodeState::Suspended {
            blockers.push(Blocker::Suspended);
        }
        if view.machine.is_none() {
            blockers.push(Blocker::NoMachine);
        }
        if view.machine.is_some_and(|machine| machine.paused) {
            blockers.push(Blocker::MachinePaused);
        }
        if let Some((object, why)) = unreadable {
            blockers.push(Blocker::Unreadable { object: object.clone(), why: why.clone() });
        }
        blockers.into_iter()
    }

    /// What keeps a removal from beginning.
    pub fn passing_blockers(&mut self, slot: SlotId) -> impl Iterator<Item = Blocker> + use<> {
        let (view, rules) = (&self.survey.nodes[slot], &self.survey.config.scale_down);
        let group = self.survey.fleet_of(slot).map(|fleet| &fleet.group.id);
        let is_replacement = self.desk.memory.consolidation.proposal.as_ref().is_some_and(|proposal| {
            proposal.ordered.is_some()
                && group.is_some_and(|id| proposal.buy.contains(id))
                && !proposal.retire.contains(&view.node.uid)
                && view.load.workloads == 0
        });
        let mut blockers = Vec::new();
        if view.state == NodeState::Starting {
            blockers.push(Blocker::Starting);
        }
        if is_replacement {
            blockers.push(Blocker::Replacement);
        }
        if view.state == NodeState::Unready && !rules.unready_enabled {
            blockers.push(Blocker::UnreadyRemovalOff);
        }
        if let Some((until, why)) = self.desk.memory.abandoned.get(&view.node.uid).cloned()
            && !self.desk.reached(until)
        {
            blockers.push(Blocker::RecentlyAbandoned { until, why: Box::new(why) });
        }
        blockers.into_iter()
    }

    pub fn over_threshold(&self, slot: SlotId) -> Option<Blocker> {
        let (rules, options) = (&self.survey.config.scale_down, &self.survey.fleet_of(slot)?.group.options);
        let utilization = self.survey.nodes[slot].utilization;
        let threshold = match utilization.gpu {
            Some(_) => options.gpu_utilization_threshold.unwrap_or(rules.gpu_utilization_threshold),
            None => options.utilization_threshold.unwrap_or(rules.utilization_threshold),
        };
        let (resource, share) = utilization.decisive();
        (share > threshold).then_some(Blocker::Utilized { resource, share, threshold })
    }

    /// What keeps a node given the nodes that are chosen to go before it.
    pub fn size_blockers(&self, slot: SlotId) -> impl Iterator<Item = Blocker> + use<> {
        let (survey, view) = (self.survey, &self.survey.nodes[slot]);
        let mut blockers = Vec::new();
        let Some((id, fleet)) = view.fleet.map(|id| (id, &survey.fleets[id])) else { return blockers.into_iter() };
        blockers.extend((self.remaining[id] <= fleet.min).then_some(Blocker::AtMinimum { min: fleet.min }));
        blockers.extend(self.floor.breaches(survey.footprint(slot), -1).map(|breach| Blocker::Limit { breach }));
        let rival = fleet.rivals.iter().find(|rival| view.machine.is_none_or(|own| own.uid != rival.uid));
        blockers.extend(rival.map(|rival| Blocker::Rival { machine: rival.id.key.name.clone() }));
        let pods = self.board.slots()[slot].promised;
        if pods > 0 {
            blockers.push(if self.bought.headroom.contains(&slot) {
                Blocker::Headroom
            } else {
                Blocker::Promised { pods }
            });
        }
        blockers.into_iter()
    }
}
