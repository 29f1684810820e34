//! Which pods without a node may cause a scale-up, sorted into classes that schedule alike.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::fit::{Board, DemandId, SlotId};
use crate::model::*;
use crate::plan::desk::Desk;
use crate::plan::survey::{FleetId, Survey};
use crate::policy::weight;
use crate::report::{Disagreement, NodeState, PendingPods, PodVerdict};

pub(super) type ClassId = usize;

/// Why room is sought.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Errand<'a> {
    /// A ProvisioningRequest has been promised it.
    Booked,
    Pods,
    /// A ProvisioningRequest asks for nodes.
    Request(&'a ObjectKey),
    /// A ProvisioningRequest asks whether the nodes that exist will do.
    Check,
    /// The pods are too young to buy, not judged yet, or on a node that is being deleted.
    Waiting,
    Headroom,
}

impl Errand<'_> {
    pub fn buys(self) -> bool {
        matches!(self, Errand::Pods | Errand::Request(_) | Errand::Headroom)
    }
}

pub(super) struct Class<'a> {
    pub errand: Errand<'a>,
    pub demand: DemandId,
    pub pods: Vec<&'a Arc<Pod>>,
    /// What one pod is worth, at the default prices.
    pub worth: f64,
    /// The groups whose fresh node would take one. Found when first needed.
    pub suits: Option<Vec<FleetId>>,
    /// Groups that suit and are not to be bought from, with the node that showed why, if any.
    pub barred: Vec<(FleetId, Option<Str>)>,
    /// Set if the scheduler refuses it on the nodes that exist, whatever room they seem to have.
    pub disagreement: Option<Disagreement>,
}

/// Gives a pod that requests nothing some worth.
const WORTH_OF_A_SEAT: f64 = 1e-5;

impl<'a> Class<'a> {
    /// In the order in which they get room: by priority, then the choosy ones, then the large ones.
    pub fn sort(errand: Errand<'a>, pods: Vec<&'a Arc<Pod>>, board: &mut Board<'a>) -> Vec<Class<'a>> {
        let mut classes = Vec::<Class<'a>>::new();
        let mut by_demand = FxHashMap::<DemandId, ClassId>::default();
        for pod in pods {
            let demand = board.demand(pod);
            let id = *by_demand.entry(demand).or_insert_with(|| {
                let worth = weight(board.requests(demand)) + WORTH_OF_A_SEAT;
                let (pods, barred) = (Vec::new(), Vec::new());
                classes.push(Class { errand, demand, pods, worth, suits: None, barred, disagreement: None });
                classes.len() - 1
            });
            classes[id].pods.push(pod);
        }
        let rank = |class: &Class<'_>| {
            let (pod, placement) = (class.pods[0], &class.pods[0].shape.placement);
            let choosy =
                !placement.node_selector.0.is_empty() || placement.node_affinity.is_some() || !pod.claims.is_empty();
            (pod.shape.priority, choosy)
        };
        classes.sort_by(|a, b| rank(b).cmp(&rank(a)).then(b.worth.total_cmp(&a.worth)));
        classes
    }

    /// Places as many of the pods from `placed` on as one move can, given that one fits. Returns how many.
    pub fn place(&self, placed: usize, slot: SlotId, board: &mut Board<'a>) -> usize {
        let rest = &self.pods[placed..];
        let most = usize::try_from(board.batch(self.demand, slot)).unwrap_or(usize::MAX);
        let count = rest.iter().take(most).take_while(|pod| Arc::ptr_eq(&pod.identity, &rest[0].identity)).count();
        board.place(rest[0], self.demand, slot, count as i64);
        count
    }

    pub fn spreads(&self) -> bool {
        !self.pods[0].shape.spread.is_empty()
    }

    pub fn may_buy_from(&self, fleet: FleetId) -> bool {
        self.suits.as_ref().is_some_and(|suits| suits.binary_search(&fleet).is_ok())
            && !self.barred.iter().any(|(barred, _)| *barred == fleet)
    }
}

#[derive(Default)]
pub(super) struct Triage<'a> {
    /// The pods whose verdict does not depend on room.
    pub settled: Vec<PendingPods>,
    pub nominated: Vec<(&'a Arc<Pod>, SlotId)>,
    pub pending: Vec<&'a Arc<Pod>>,
    pub waiting: Vec<&'a Arc<Pod>>,
}

impl<'a> Triage<'a> {
    pub fn of(survey: &'a Survey<'a>, desk: &mut Desk) -> Self {
        let mut triage = Triage::default();
        let cutoff = survey.config.pods.priority_cutoff;
        for pod in survey.snapshot.unbound_pods() {
            let Some(verdict) = triage.judge(pod, survey, desk) else {
                triage.pending.push(pod);
                continue;
            };
            if matches!(verdict, PodVerdict::Queued | PodVerdict::Young { .. }) {
                triage.waiting.push(pod);
            }
            match triage.settled.last_mut().filter(|last| last.verdict == verdict) {
                Some(last) => last.pods.push(pod.clone()),
                None => triage.settled.push(PendingPods { pods: vec![pod.clone()], verdict, disagreement: None }),
            }
        }
        let deleting = survey.nodes.iter().filter(|view| view.state == NodeState::Deleting);
        let displaced = deleting.flat_map(|view| &view.load.pods);
        triage.waiting.extend(displaced.filter(|pod| pod.deletion.is_none() && pod.holds_node(cutoff, desk.now)));
        triage
    }

    /// `None` for a pod that may cause a scale-up.
    fn judge(&mut self, pod: &'a Arc<Pod>, survey: &Survey<'_>, desk: &mut Desk) -> Option<PodVerdict> {
        let (rules, conduct) = (&survey.config.pods, &pod.conduct);
        let scheduler = conduct.scheduler.as_deref().unwrap_or(keys::DEFAULT_SCHEDULER);
        let is_among = |names: &[Str]| names.iter().any(|name| &**name == scheduler);
        if let Some(why) = &conduct.unreadable {
            return Some(PodVerdict::Unreadable { why: why.clone() });
        }
        if pod.deletion.is_some() {
            return Some(PodVerdict::Terminating);
        }
        if pod.is_expendable(rules.priority_cutoff) {
            return Some(PodVerdict::Expendable { priority: pod.shape.priority, cutoff: rules.priority_cutoff });
        }
        if let PodState::Nominated(node) = &pod.state
            && let Ok(slot) = survey.nodes.binary_search_by(|view| view.node.name.cmp(node))
            && survey.nodes[slot].state != NodeState::Deleting
        {
            self.nominated.push((pod, slot));
            return Some(PodVerdict::Nominated { node: node.clone() });
        }
        let request = conduct.provisioning_request.as_ref().filter(|_| survey.config.provisioning.enabled);
        let delay = rules.new_pod_delay.max(conduct.scale_up_delay.unwrap_or_default());
        Some(match (&pod.state, request) {
            (PodState::Gated(gate), _) => PodVerdict::Gated { gate: gate.clone() },
            _ if !rules.allowed_schedulers.is_empty() && !is_among(&rules.allowed_schedulers) => {
                PodVerdict::OtherScheduler { scheduler: scheduler.into() }
            }
            _ if conduct.role != Role::Workload => PodVerdict::Daemon,
            (_, Some(request)) => PodVerdict::ConsumesRequest { request: request.clone() },
            (PodState::Queued, _) if !is_among(&rules.bypassed_schedulers) => PodVerdict::Queued,
            _ if !delay.is_zero() && !desk.reached(pod.created + delay) => {
                PodVerdict::Young { until: pod.created + delay }
            }
            _ => return None,
        })
    }
}
