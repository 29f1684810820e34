//! ProvisioningRequests: capacity asked for ahead of its pods, all or nothing.

use std::sync::Arc;
use std::time::Duration;

use super::classes::Errand;
use super::shop::Shop;
use crate::action::{Action, Answer, Ref};
use crate::memory::Subject;
use crate::model::*;
use crate::plan::desk::Desk;
use crate::plan::survey::Survey;

const BOOKING: Duration = Duration::from_secs(10 * 60);
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Each may cost a plan of its own. An answer leads to another pass, which takes the next ones.
const PER_PASS: usize = 10;

type Request<'a> = (&'a ObjectKey, &'a ProvisioningRequest);

fn ours<'a>(survey: &Survey<'a>) -> impl Iterator<Item = Request<'a>> {
    let rules = &survey.config.provisioning;
    survey.snapshot.provisioning_requests.iter().filter(|(_, request)| {
        rules.enabled
            && match request.class {
                Some(ProvisioningClass::CheckCapacity) => request.processor == rules.processor,
                Some(ProvisioningClass::AtomicScaleUp) => rules.processor.is_empty(),
                None => false,
            }
    })
}

fn answer((key, request): Request<'_>, answer: Answer, desk: &mut Desk) {
    desk.issue(Action::Answer { request: Ref { key: key.clone(), uid: request.uid.clone() }, answer });
}

/// Fails with the name of a missing template.
fn pods<'a>((key, request): Request<'a>, survey: &Survey<'a>) -> Result<Vec<&'a Arc<Pod>>, Str> {
    let mut pods = Vec::new();
    for (name, count) in &request.pod_sets {
        let template = survey.snapshot.pod_templates.get(&key.sibling(name));
        let template = template.filter(|pod| pod.conduct.unreadable.is_none()).ok_or_else(|| name.clone())?;
        pods.extend(std::iter::repeat_n(template, *count as usize));
    }
    Ok(pods)
}

/// Retires what has run out, and returns the pods for which room is still booked.
pub(super) fn bookings<'a>(survey: &Survey<'a>, desk: &mut Desk) -> Vec<&'a Arc<Pod>> {
    let mut booked = Vec::new();
    for entry @ (key, request) in ours(survey) {
        match request.stage {
            ProvisioningStage::Open if desk.reached(request.created + LIFETIME) => answer(entry, Answer::Expired, desk),
            ProvisioningStage::Closed(at) if desk.reached(at + LIFETIME) => answer(entry, Answer::Delete, desk),
            ProvisioningStage::Booked(at) if desk.reached(at + BOOKING) => answer(entry, Answer::BookingExpired, desk),
            ProvisioningStage::Booked(_) => {
                let consumes = |pod: &&Arc<Pod>| {
                    pod.conduct.provisioning_request.as_ref() == Some(&key.name) && pod.key.namespace == key.namespace
                };
                let arrived = survey.snapshot.pods().filter(consumes).filter(|pod| pod.node().is_some()).count();
                booked.extend(pods(entry, survey).unwrap_or_default().into_iter().skip(arrived));
            }
            ProvisioningStage::Open | ProvisioningStage::Closed(_) => {}
        }
    }
    booked
}

impl<'a> Shop<'_, 'a> {
    pub fn serve_requests(&mut self, desk: &mut Desk) {
        let survey = self.survey;
        let mut open: Vec<_> = ours(survey).filter(|(_, request)| request.stage == ProvisioningStage::Open).collect();
        desk.memory.request_retries.retain(|uid, _| open.iter().any(|(_, request)| request.uid == *uid));
        open.retain(|(_, request)| {
            let retry = desk.memory.request_retries.get(&request.uid).copied();
            survey.growth_hold().is_none() && retry.is_none_or(|(at, _)| desk.reached(at))
        });
        open.sort_by_key(|(_, request)| request.created);
        for entry in open.into_iter().take(PER_PASS) {
            let verdict = match pods(entry, survey) {
                Ok(pods) => self.serve(entry, pods, desk),
                Err(template) => Some(Answer::MissingTemplate { template }),
            };
            let Some(verdict) = verdict.filter(|_| !desk.is_busy(&Subject::Request(entry.0.clone()))) else { continue };
            if verdict == (Answer::CapacityNotFound { retry: true }) {
                let (rules, last) = (&survey.config.provisioning, desk.memory.request_retries.get(&entry.1.uid));
                let pause =
                    last.map_or(rules.initial_backoff, |(_, last)| last.saturating_mul(2).min(rules.max_backoff));
                desk.memory.request_retries.insert(entry.1.uid.clone(), (desk.now + pause, pause));
                desk.reached(desk.now + pause);
            }
            answer(entry, verdict, desk);
        }
    }

    /// `None` until the resize that it needs is confirmed.
    fn serve(&mut self, (key, request): Request<'a>, pods: Vec<&'a Arc<Pod>>, desk: &mut Desk) -> Option<Answer> {
        let buys = request.class == Some(ProvisioningClass::AtomicScaleUp);
        let errand = if buys { Errand::Request(key) } else { Errand::Check };
        let (first, basket) = (self.classes.len(), self.basket.clone());
        if !self.admit(errand, pods) && buys {
            self.settle(desk);
        }
        if !self.all_seated_from(first) {
            self.classes.truncate(first);
            self.seatings.truncate(first);
            self.basket = basket;
            self.reseat();
            return Some(Answer::CapacityNotFound { retry: buys || !request.no_retry });
        }
        let survey = self.survey;
        let seats = self.seatings[first..].iter().flat_map(|seating| &seating.seats);
        let coming: Vec<_> = seats.map(|(slot, _)| *slot).filter(|slot| *slot >= survey.nodes.len()).collect();
        let unconfirmed = survey.fleets.iter().enumerate().any(|(id, fleet)| {
            (fleet.ordering || self.basket.counts[id] > 0) && self.shelves[id].iter().any(|slot| coming.contains(slot))
        });
        (!unconfirmed).then_some(if coming.is_empty() { Answer::CapacityFound } else { Answer::CapacityProvisioned })
    }
}
