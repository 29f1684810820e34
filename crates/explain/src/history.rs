//! What the autoscaler's journal and the Machines tell of the past.

use std::time::Duration;

use bellows_core::memory::{Decision, Entry};
use bellows_core::model::{Machine, Node, ObjectId, Str};
use bellows_core::report::Choice;
use bellows_core::{Action, Time};
use serde::Serialize;

use crate::Case;
use crate::words::{Worded, count, list, moment, some, span};

/// A scale-up is journalled once the API server has answered, so its machines may be older than the entry. Their
/// timestamps are also cut to seconds.
const ANSWER_LAG: Duration = Duration::from_secs(15);
/// The longest that a MachineSet's controller is assumed to take to create a machine.
const CREATION_LAG: Duration = Duration::from_secs(120);

/// How a node came to be.
#[derive(Serialize)]
pub struct Arrival {
    pub machine: Str,
    pub made: Time,
    pub joined: Time,
    /// The journal's entry, if it has one.
    pub order: Option<Entry>,
    /// Why its type was taken over a cheaper one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<Worded<Choice>>,
    pub text: String,
}

fn journal(case: &Case) -> impl DoubleEndedIterator<Item = &Entry> {
    case.memory.iter().flat_map(|memory| memory.journal())
}

/// The newest first, of one group or of all.
pub fn entries(case: &Case, group: Option<&ObjectId>, most: usize) -> Vec<Worded<Entry>> {
    let wanted = journal(case).rev().filter(|entry| group.is_none_or(|id| *id == entry.group)).take(most);
    wanted.map(|entry| Worded { reason: entry.clone(), text: word(entry, case) }).collect()
}

pub fn removal_of(case: &Case, name: &str) -> Option<String> {
    let is_its =
        |entry: &&Entry| matches!(&entry.decision, Decision::Removed { node: Some(node), .. } if &**node == name);
    journal(case).rev().find(is_its).map(|entry| word(entry, case))
}

fn word(entry: &Entry, case: &Case) -> String {
    let (group, when) = (&entry.group.key.name, moment(entry.at, case.now));
    match &entry.decision {
        Decision::Removed { node: Some(node), cause, .. } => {
            format!("{when}, the {cause} node {node} was removed from {group}")
        }
        Decision::Removed { machine, cause, .. } => {
            format!("{when}, the {cause} machine {machine} was removed from {group}")
        }
        Decision::GrewForPods { from, to, .. }
        | Decision::GrewToMinimum { from, to }
        | Decision::GrewForRequest { from, to, .. }
        | Decision::GrewForHeadroom { from, to }
        | Decision::GrewToReplace { from, to, .. } => {
            format!("{when}, {group} grew from {from} to {to} {}", purpose(&entry.decision).unwrap_or_default())
        }
    }
}

fn purpose(decision: &Decision) -> Option<String> {
    Some(match decision {
        Decision::GrewForPods { pods: 1, sample, .. } => format!("for the pending pod {}", list(sample)),
        Decision::GrewForPods { pods, sample, .. } => {
            format!("for {}, such as {}", count(*pods, "pending pod"), list(sample.iter().take(1)))
        }
        Decision::GrewToMinimum { .. } => "to reach its minimum".into(),
        Decision::GrewForRequest { request, .. } => format!("for the ProvisioningRequest {request}"),
        Decision::GrewForHeadroom { .. } => "for headroom".into(),
        Decision::GrewToReplace { sample, cause: Some(cause), .. } => {
            format!("to replace the {cause} {}", some(sample, 3))
        }
        Decision::GrewToReplace { sample, .. } => format!("to replace the costlier {}", some(sample, 3)),
        Decision::Removed { .. } => return None,
    })
}

fn choice_in(entry: &Entry) -> Option<&Choice> {
    if let Decision::GrewForPods { choice, .. } = &entry.decision { choice.as_deref() } else { None }
}

/// Why the group is scaled up over a cheaper one: by this pass, or else by its last scale-up.
pub fn choice_of(case: &Case, group: &ObjectId) -> Option<Worded<Choice>> {
    let planned = case.plan.actions.iter().find_map(|action| match action {
        Action::Grow { resize, purpose, .. } if resize.group == *group => Some(purpose.choice()),
        _ => None,
    });
    let last = || journal(case).rfind(|entry| entry.group == *group && purpose(&entry.decision).is_some());
    planned.or_else(|| last().map(choice_in)).flatten().map(|choice| choice.clone().into())
}

fn order_of<'a>(case: &'a Case, machine: &Machine) -> Option<&'a Entry> {
    let group = case.snapshot().group_of(machine)?;
    let is_near = |at: Time| at <= machine.created + ANSWER_LAG && machine.created <= at + CREATION_LAG;
    let orders = journal(case).filter(|e| e.group == group.id && is_near(e.at) && purpose(&e.decision).is_some());
    orders.min_by_key(|entry| entry.at.0.abs_diff(machine.created.0))
}

pub fn arrival(case: &Case, node: &Node) -> Option<Arrival> {
    let machine = case.machine_of(&node.name).filter(|machine| machine.created.0 > 0)?;
    let order = order_of(case, machine);
    let asked = order.map_or(machine.created, |entry| entry.at);
    let why = order.and_then(|entry| purpose(&entry.decision)).map(|why| format!(" {why},")).unwrap_or_default();
    let mut text = format!("was ordered {}{why}", moment(asked, case.now));
    // The first machines of a cluster are recorded after their nodes.
    text += &match node.created >= machine.created {
        true => format!(
            " and took {} to boot: it joined {}.",
            span(node.created.since(asked)),
            moment(node.created, case.now)
        ),
        false => format!(" and joined {}.", moment(node.created, case.now)),
    };
    if let Some(Decision::GrewForPods { pods, sample, .. }) = order.map(|entry| &entry.decision)
        && !case.is_partial()
        && sample.iter().all(|pod| case.snapshot().pod(pod).is_none())
    {
        text += match (*pods, sample.len()) {
            (1, _) => " That pod is gone by now.",
            (all, named) if all == named => " Those pods are gone by now.",
            _ => " The pods that the journal names are gone by now.",
        };
    }
    let choice = order.and_then(choice_in).map(|choice| choice.clone().into());
    Some(Arrival {
        choice,
        machine: machine.id.key.name.clone(),
        made: machine.created,
        joined: node.created,
        order: order.cloned(),
        text,
    })
}
