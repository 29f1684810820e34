//! The autoscaler's journal, and what an answer about the present takes from it.

use std::time::Duration;

use bellows_core::memory::journal::{Decision, Entry};
use bellows_core::model::{Machine, Node, ObjectId, Str};
use bellows_core::report::Choice;
use bellows_core::{Action, Time};
use serde::Serialize;

use crate::Case;
use crate::history::wording::{headline, purpose};
use crate::words::{Worded, moment, span};

/// A scale-up is journalled once the API server has answered, so its machines may be older than the entry. Their
/// timestamps are also cut to seconds.
const ANSWER_LAG: Duration = Duration::from_secs(15);
/// The longest that a MachineSet's controller is assumed to take to create a machine.
const CREATION_LAG: Duration = Duration::from_secs(120);

/// `history` tells of those before.
const MOST_ENTRIES: usize = 200;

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

/// Oldest first.
pub fn all(case: &Case) -> impl DoubleEndedIterator<Item = &Entry> {
    older(case).0.iter().chain(latest(case))
}

/// The entries that need no unpacking.
pub fn latest(case: &Case) -> impl DoubleEndedIterator<Item = &Entry> {
    case.memory.iter().flat_map(|memory| memory.journal.entries())
}

pub fn older(case: &Case) -> &(Vec<Entry>, Vec<String>) {
    case.older_entries.get_or_init(|| case.dump.context.history(&case.namespace))
}

/// The latest resizes, newest first, of one group or of all.
pub fn entries(case: &Case, group: Option<&ObjectId>, most: usize) -> Vec<Worded<Entry>> {
    let is_wanted = |entry: &&Entry| {
        let is_resize = entry.decision.growth().is_some() || matches!(entry.decision, Decision::Removed { .. });
        is_resize && group.is_none_or(|id| Some(id) == entry.group.as_ref())
    };
    let word = |entry: &Entry| Worded { reason: entry.clone(), text: word(entry, case) };
    all(case).rev().filter(is_wanted).take(most.min(MOST_ENTRIES)).map(word).collect()
}

pub fn word(entry: &Entry, case: &Case) -> String {
    format!("{}, {}", moment(entry.at, case.now), headline(entry))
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
    let last = || all(case).rfind(|entry| entry.group.as_ref() == Some(group) && entry.decision.growth().is_some());
    planned.or_else(|| last().map(choice_in)).flatten().map(|choice| choice.clone().into())
}

/// Whether a machine that was created then may have come of a scale-up that was journalled `at`.
pub fn may_have_ordered(at: Time, created: Time) -> bool {
    at <= created + ANSWER_LAG && created <= at + CREATION_LAG
}

fn order_of<'a>(case: &'a Case, machine: &Machine) -> Option<&'a Entry> {
    let group = case.snapshot().group_of(machine)?;
    let is_its = |entry: &&Entry| entry.group.as_ref() == Some(&group.id) && entry.decision.growth().is_some();
    let orders = all(case).filter(is_its).filter(|entry| may_have_ordered(entry.at, machine.created));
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
