//! Turns the basket into orders, and the seats into a verdict for each pod.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::classes::{Class, ClassId, Errand};
use super::offers::obstacle;
use super::shop::Shop;
use crate::action::{Action, Purpose};
use crate::fit::SlotId;
use crate::model::{Pod, Scaling};
use crate::plan::desk::Desk;
use crate::plan::survey::FleetId;
use crate::report::*;

impl<'a> Shop<'_, 'a> {
    /// Each run of a class's pods, with its seat.
    fn runs(&self) -> impl Iterator<Item = (&Class<'a>, SlotId, &[&'a Arc<Pod>])> {
        self.classes.iter().zip(&self.seatings).flat_map(|(class, seating)| {
            seating.seats.iter().scan(0, move |from, &(slot, count)| {
                *from += count;
                Some((class, slot, &class.pods[*from - count..*from]))
            })
        })
    }

    /// For each node that does not exist yet: its group, and whether it is in the basket.
    fn origins(&self) -> Vec<Option<(FleetId, bool)>> {
        let mut origins = vec![None; self.board.slots().len()];
        for (fleet, shelf) in self.shelves.iter().enumerate() {
            shelf.iter().for_each(|&slot| origins[slot] = Some((fleet, false)));
            self.in_basket(fleet).iter().for_each(|&slot| origins[slot] = Some((fleet, true)));
        }
        origins
    }

    pub fn order(&mut self, desk: &mut Desk) {
        if !desk.memory.misses.is_empty() {
            let unbound: BTreeSet<_> = self.survey.snapshot.unbound_pods().map(|pod| &pod.uid).collect();
            desk.memory.misses.retain(|uid, misses| !misses.is_empty() && unbound.contains(uid));
        }
        self.put_back_unorderable(desk);
        if self.basket.total == 0 {
            return;
        }
        let origins = self.origins();
        let mut purposes = vec![Purpose::Minimum; self.survey.fleets.len()];
        for (class, slot, run) in self.runs() {
            let Some((fleet, true)) = origins[slot] else { continue };
            let refs = run.iter().map(|pod| (&***pod).into());
            match (class.errand, &mut purposes[fleet]) {
                (Errand::Pods, Purpose::Pods { pods }) => pods.extend(refs),
                (Errand::Pods, purpose) => *purpose = Purpose::Pods { pods: refs.collect() },
                (Errand::Request(key), purpose @ Purpose::Minimum) => {
                    *purpose = Purpose::Request { request: key.clone() }
                }
                (Errand::Headroom, purpose @ Purpose::Minimum) => *purpose = Purpose::Headroom,
                _ => {}
            }
        }
        for ((fleet, count), purpose) in self.survey.fleets.iter().zip(&self.basket.counts).zip(purposes) {
            let resize = fleet.resize(fleet.replicas + count).filter(|_| *count > 0);
            if let Some((resize, template)) = resize.zip(fleet.template.clone()) {
                desk.issue(Action::Grow { resize, purpose, template });
            }
        }
    }

    pub fn verdicts(&mut self) -> Vec<PendingPods> {
        let owned = |pods: &[&Arc<Pod>]| pods.iter().map(|pod| Arc::clone(pod)).collect::<Vec<_>>();
        let mut batches = Vec::<PendingPods>::new();
        let (origins, mut last) = (self.origins(), None);
        for (class, slot, run) in self.runs().filter(|(class, ..)| class.errand == Errand::Pods) {
            let place = Some((class.demand, origins[slot].ok_or(slot)));
            if let Some(batch) = batches.last_mut().filter(|_| std::mem::replace(&mut last, place) == place) {
                batch.pods.extend(owned(run));
                continue;
            }
            let group = |fleet: FleetId| self.survey.fleets[fleet].group.id.clone();
            let verdict = match origins[slot] {
                Some((fleet, true)) => PodVerdict::Ordered { group: group(fleet) },
                Some((fleet, false)) => PodVerdict::Awaiting { group: group(fleet) },
                None => PodVerdict::Fits { node: self.board.slots()[slot].node.name.clone() },
            };
            last = place;
            batches.push(PendingPods { pods: owned(run), verdict, disagreement: class.disagreement.clone() });
        }
        let stuck: Vec<_> = self.unserved().filter(|&class| self.classes[class].errand == Errand::Pods).collect();
        for (class, refusals) in stuck.iter().zip(self.refusals(&stuck)) {
            let verdict = match self.survey.growth_hold().cloned() {
                Some(hold) => PodVerdict::Held { hold },
                None if self.awaits_wave && refusals.iter().any(|group| group.refusal == Refusal::NextPass) => {
                    PodVerdict::TopUp
                }
                None => PodVerdict::Stuck { refusals },
            };
            let pods = owned(&self.classes[*class].pods[self.seatings[*class].placed..]);
            batches.push(PendingPods { pods, verdict, disagreement: self.classes[*class].disagreement.clone() });
        }
        batches
    }

    /// What parts the pod from the group's node comes first, since a higher limit would not mend that.
    fn refusals(&mut self, stuck: &[ClassId]) -> Vec<Vec<GroupRefusal>> {
        let mut refusals = vec![Vec::new(); stuck.len()];
        let survey = self.survey;
        for (id, fleet) in
            survey.fleets.iter().enumerate().filter(|_| !stuck.is_empty() && survey.growth_hold().is_none())
        {
            let obstacle = match &fleet.scaling {
                Scaling::Auto(_) => obstacle(survey, id, &self.basket),
                Scaling::Invalid(why) => Some(Refusal::Invalid { why: why.clone() }),
                Scaling::Manual | Scaling::Paused => continue,
            };
            let checkpoint = self.board.checkpoint();
            let slot =
                fleet.template.as_ref().filter(|_| fleet.bounds().is_some()).map(|template| self.board.add(template));
            for (class, refusals) in stuck.iter().map(|&class| &self.classes[class]).zip(&mut refusals) {
                let misfit = slot.and_then(|slot| self.board.misfit(class.demand, slot));
                let bar = class.barred.iter().find(|(barred, _)| *barred == id);
                let bar =
                    bar.map(|(_, node)| node.clone().map_or(Refusal::Special, |node| Refusal::DidNotLand { node }));
                let refusal = misfit.map(|misfit| Refusal::Misfit { misfit }).or(bar).or_else(|| obstacle.clone());
                refusals.push(GroupRefusal {
                    group: fleet.group.id.clone(),
                    refusal: refusal.unwrap_or(Refusal::NextPass),
                });
            }
            self.board.roll_back(checkpoint);
        }
        refusals
    }
}
