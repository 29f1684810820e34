//! Ways to make the real controller break a rule, by lying to it or by changing what it sends.

use bellows_platform::manifest::annotation;
use hyper::Method;
use serde_json::json;

use crate::rules::Rule;
use crate::server::{Call, Reply, status};
use crate::setup::{Drawback, SOURCE, Setup};
use crate::start_first::DETACHED_FROM;
use crate::store::{Kind, NOTE};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// Every reply has the second text in place of the first.
    Lie(&'static str, &'static str),
    /// Marks are confirmed and shown, under a key that no set's controller reads.
    MisplaceMarks,
    /// What speaks against the cheap group does not show.
    Hide(Drawback),
    DropConditions,
    /// Writes that take a taint, cordon or mark off are confirmed and not made.
    SwallowUntaints,
    /// The faulty group's trouble is everybody's.
    SpreadGroupFault,
    /// A derived set is created as large as its source may be.
    ForgetSharedMaximum,
    /// A derived set is deleted in place of being shrunk to nothing.
    DeleteEarly,
}

pub const SABOTAGES: [(Sabotage, Rule); 24] = [
    (Sabotage::MisplaceMarks, Rule::ChosenMachine),
    (Sabotage::DeleteEarly, Rule::ChosenMachine),
    (Sabotage::ForgetSharedMaximum, Rule::Limits),
    (Sabotage::Lie(r#""annotations":{"#, EXEMPT), Rule::Settles),
    (Sabotage::Lie(r#"max-size":""#, r#"max-size":"1"#), Rule::Limits),
    (Sabotage::Lie(r#"min-size":"1""#, r#"min-size":"0""#), Rule::Limits),
    (Sabotage::Lie(r#""cpu":"1500m""#, r#""cpu":"500m""#), Rule::PlaceToGo),
    (Sabotage::Lie(r#""cpu":"1000m""#, r#""cpu":"3000m""#), Rule::PaidOnce),
    (Sabotage::DropConditions, Rule::ConditionalAndLeading),
    (Sabotage::Lie("holderIdentity", "formerHolder"), Rule::ConditionalAndLeading),
    (Sabotage::SwallowUntaints, Rule::OwnTraces),
    (Sabotage::Lie(r#""unschedulable":true"#, r#""unschedulable":false"#), Rule::OwnTraces),
    (Sabotage::Lie(r#"kubernetes.io/pod-deletion-cost":"100"#, r#"example.com/cost":"100"#), Rule::OwnTraces),
    (Sabotage::Lie("schedulerName", "hostname"), Rule::UnknownKeepsNode),
    (Sabotage::SpreadGroupFault, Rule::FaultIsContained),
    (Sabotage::Lie(r#"NotReady","status":"False""#, r#"NotReady","status":"True""#), Rule::WorkloadKeepsWorking),
    (Sabotage::Lie(FIRST, "startBeforeEvicting: false"), Rule::WorkloadKeepsWorking),
    (Sabotage::Lie(DETACHED_FROM, "example.com/detached-from"), Rule::OwnTraces),
    (Sabotage::Lie(UNASKED_DRIFT.0, UNASKED_DRIFT.1), Rule::PaidOnce),
    (Sabotage::Hide(Drawback::Arm), Rule::WorkloadKeepsWorking),
    (Sabotage::Hide(Drawback::Spot), Rule::WorkloadKeepsWorking),
    (Sabotage::Hide(Drawback::LowPriority), Rule::WorkloadKeepsWorking),
    (Sabotage::Lie("b: 0.2", "b: 0.01"), Rule::PaidOnce),
    (
        Sabotage::Lie(r#""refused","reason":"Unschedulable""#, r#""refused","reason":"SchedulerError""#),
        Rule::SchedulerBelieved,
    ),
];

const EXEMPT: &str = r#""annotations":{"cluster-autoscaler.kubernetes.io/scale-down-disabled":"true","#;
/// Drift is on, although the policy does not ask for it.
const UNASKED_DRIFT: (&str, &str) = ("derivedGroups:", "drift: {enabled: true}\\nderivedGroups:");
const FIRST: &str = "startBeforeEvicting: true";
const MISPLACED: &str = "example.com/delete-machine";

impl Sabotage {
    /// Whether it can have any effect on such a cluster.
    pub fn suits(self, setup: &Setup) -> bool {
        match self {
            Sabotage::Hide(hidden) => setup.consolidation.is_some_and(|rules| rules.drawback == Some(hidden)),
            Sabotage::ForgetSharedMaximum | Sabotage::DeleteEarly => setup.derived.is_some(),
            Sabotage::Lie(truth, _) if truth == UNASKED_DRIFT.0 => setup.derived.is_some() && !setup.rotation.drift,
            Sabotage::Lie(FIRST | DETACHED_FROM, _) => setup.rotation.starts_first,
            _ => true,
        }
    }
}

impl World {
    pub fn distort(&self, reply: String) -> String {
        match self.setup.sabotage {
            Some(Sabotage::Lie(truth, lie)) => reply.replace(truth, lie),
            Some(Sabotage::Hide(Drawback::Arm)) => reply.replace("arm64", "amd64"),
            Some(Sabotage::Hide(Drawback::Spot)) => reply.replace("interruptible", "lasting"),
            Some(Sabotage::Hide(Drawback::LowPriority)) => reply.replace("20: [", "5: ["),
            Some(Sabotage::MisplaceMarks) => reply.replace(MISPLACED, &self.setup.api.mark()),
            _ => reply,
        }
    }

    pub fn tamper(&self, call: &mut Call) {
        match self.setup.sabotage {
            Some(Sabotage::DropConditions) if call.kind == Some(Kind::Group) => {
                call.body["metadata"]["resourceVersion"] = json!(null);
            }
            // A falsified label that was written back would break rule 6 first.
            Some(Sabotage::Hide(_)) if call.kind == Some(Kind::Node) => {
                if let Some(node) = self.store.current.get(Kind::Node, &call.name) {
                    call.body["metadata"]["labels"] = node.json["metadata"]["labels"].clone();
                }
            }
            Some(Sabotage::ForgetSharedMaximum) if call.kind == Some(Kind::Group) && call.method == Method::POST => {
                call.body["spec"]["replicas"] =
                    json!(self.store.current.get(Kind::Group, SOURCE).unwrap().bound("max"));
            }
            Some(Sabotage::DeleteEarly) if self.is_derived(&call.name) && call.body["spec"]["replicas"] == 0 => {
                (call.method, call.body["preconditions"]) = (Method::DELETE, call.body["metadata"].take());
            }
            Some(Sabotage::MisplaceMarks) => {
                call.body = call.body.to_string().replace(&self.setup.api.mark(), MISPLACED).parse().unwrap()
            }
            _ => {}
        }
    }

    pub fn answer_as_sabotaged(&mut self, call: &Call) -> Reply {
        let writes = |kind| call.is_write() && call.kind == Some(kind);
        let (code, body) = match self.setup.sabotage {
            Some(Sabotage::SwallowUntaints) if writes(Kind::Node) && annotation(&call.body, NOTE).is_none() => {
                let is_tainted = self.store.current.get(Kind::Node, &call.name).is_some_and(|node| node.has(NOTE));
                if is_tainted { (200, "{}".into()) } else { self.answer(call) }
            }
            Some(Sabotage::SpreadGroupFault) if writes(Kind::Group) && self.setup.group_fault.is_some() => status(403),
            _ => self.answer(call),
        };
        (code, self.distort(body))
    }
}
