//! Pairs the nodes that bellows would have removed with those that the other autoscaler did.

use std::collections::BTreeMap;
use std::time::Duration;

use bellows_core::Time;
use bellows_core::action::RemovalReason;
use bellows_core::model::Str;
use bellows_ingest::dry_run::{Line, Observation, Removed, WouldRemove};

use super::{Difference, Findings, Run};
use crate::history::wording::all_pods_in;
use crate::words::{percent, span};

/// Two removals of one node that begin within this time are the same decision.
const SAME_DECISION: Duration = Duration::from_secs(15 * 60);

pub(super) fn compare(run: &Run<'_>, found: &mut Findings) {
    let mut open = BTreeMap::<&Str, (Time, &WouldRemove)>::new();
    // With when each ended, for the other's choice of a node like it.
    let mut needed = Vec::<(Time, &WouldRemove, usize)>::new();
    let mut objected = Vec::<(Time, &Removed)>::new();
    for Line { at, observation, .. } in run.lines {
        match observation {
            // After a restart it is noted again.
            Observation::WouldRemove(planned) => drop(open.entry(&planned.node).or_insert((*at, planned))),
            Observation::Needed { node, why } if let Some((since, planned)) = open.remove(node) => {
                let outcome = format!("After {} bellows would have kept it too: {why}", span(at.since(since)));
                needed.push((*at, planned, found.kept.len()));
                found.kept.push(kept(run, "neededAgain", since, *at, planned, outcome));
            }
            Observation::Removed(removed) => match (open.remove(&removed.node), removed.tainted) {
                (Some((since, planned)), Some(tainted)) if tainted.since(since) < SAME_DECISION => {
                    found.agreed_removals += 1;
                    found.cost_of_timing -= saving(run, planned, since, tainted);
                }
                (Some((since, planned)), tainted) => {
                    let who =
                        if tainted.is_some() { "The other autoscaler removed it" } else { "Somebody else deleted it" };
                    let (code, end) = ("removedLater", tainted.unwrap_or(*at));
                    found.kept.push(kept(
                        run,
                        code,
                        since,
                        end,
                        planned,
                        format!("{who} {} later", span(end.since(since))),
                    ));
                }
                (None, Some(tainted)) if removed.blocker.is_some() => objected.push((tainted, removed)),
                (None, Some(tainted)) => note_unplanned(tainted, removed, found),
                (None, None) => {}
            },
            _ => {}
        }
    }
    for (since, planned) in open.into_values() {
        let outcome = format!("It was still there when the record ended, {} later", span(run.end().since(since)));
        found.kept.push(kept(run, "stillThere", since, run.end(), planned, outcome));
    }
    let growth = super::scale_ups::real_growth(run);
    for (at, removed) in objected {
        let (code, why) = removed.blocker.clone().unwrap_or_default();
        let until = growth.get(&removed.group).and_then(|times| times.get(times.partition_point(|time| *time <= at)));
        let estimated_cost = removed.price * run.hours(at, until.copied().unwrap_or(run.end()));
        let text = format!(
            "the other autoscaler removed node {} of {}, which bellows would have kept",
            removed.node, removed.group
        );
        let mut difference = Difference {
            at,
            code: "removedByOther",
            node: Some(removed.node.clone()),
            text,
            why: why.to_string(),
            estimated_cost,
        };
        // Of two nodes that cannot both go, each may choose another.
        let is_twin = |(ended, planned, _): &(Time, &WouldRemove, _)| {
            planned.group == removed.group && *ended >= at && ended.since(at) < SAME_DECISION
        };
        if ["atMinimum", "limit", "noPlace", "rival", "promised"].contains(&&*code)
            && let Some(twin) = needed.iter().position(is_twin)
        {
            let (_, planned, index) = needed.remove(twin);
            found.kept[index].why += &format!(". The other autoscaler removed {} in its place", removed.node);
            difference.why = format!("it would have removed {} in its place", planned.node);
            difference.estimated_cost = 0.0;
        }
        found.differences.push(difference);
    }
    found.kept.sort_by_key(|difference| difference.at);
}

/// For a node that bellows also took for unneeded.
fn note_unplanned(at: Time, removed: &Removed, found: &mut Findings) {
    let left = Duration::from_secs(removed.left_seconds);
    let estimated_cost = removed.price * left.as_secs_f64() / 3600.0;
    if left < SAME_DECISION {
        found.agreed_removals += 1;
        return found.cost_of_timing += estimated_cost;
    }
    let text = format!(
        "the other autoscaler removed node {} of {} sooner than bellows would have",
        removed.node, removed.group
    );
    let why = format!("bellows' timers had {} left to run", span(left));
    found.differences.push(Difference {
        at,
        code: "removedSooner",
        node: Some(removed.node.clone()),
        text,
        why,
        estimated_cost,
    });
}

/// A replacement that never came has no price to set against the node's.
fn saving(run: &Run<'_>, planned: &WouldRemove, from: Time, to: Time) -> f64 {
    if planned.is_replaced { 0.0 } else { planned.price * run.hours(from, to) }
}

fn kept(
    run: &Run<'_>,
    code: &'static str,
    since: Time,
    until: Time,
    planned: &WouldRemove,
    outcome: String,
) -> Difference {
    let WouldRemove { node, group, cause, resource, share, workloads, is_replaced, .. } = planned;
    let text = format!(
        "bellows would have {} the {cause} node {node} of {group}",
        if *is_replaced { "replaced" } else { "removed" }
    );
    let evicted = all_pods_in(workloads, 3);
    let facts = match *cause == RemovalReason::Empty || workloads.is_empty() {
        true => "it had no pod to evict".into(),
        false => format!("{} of its {resource} was requested, and {evicted} would have been evicted", percent(*share)),
    };
    let (why, estimated_cost) = (format!("{facts}. {outcome}"), -saving(run, planned, since, until));
    Difference { at: since, code, node: Some(node.clone()), text, why, estimated_cost }
}
