//! Holds the nodes that bellows would have ordered against those that the other autoscaler did.

use std::collections::BTreeMap;

use bellows_core::Time;
use bellows_core::model::Str;
use bellows_ingest::dry_run::{Line, Observation, Order, ScaleUp};

use super::{Difference, Findings, Run};
use crate::history::wording::all_pods_in;
use crate::words::{count, list, span};

/// Each as it was last written, with that time.
fn all<'a>(run: &Run<'a>) -> impl Iterator<Item = (Time, &'a ScaleUp)> {
    let scale_ups = run.lines.iter().filter_map(|Line { at, observation, .. }| match observation {
        Observation::ScaleUp(scale_up) => Some((scale_up.since, (*at, scale_up))),
        _ => None,
    });
    BTreeMap::from_iter(scale_ups).into_values()
}

/// By group, when it grew.
pub(super) fn real_growth<'a>(run: &Run<'a>) -> BTreeMap<&'a Str, Vec<Time>> {
    let mut times = BTreeMap::<_, Vec<_>>::new();
    for (at, scale_up) in all(run) {
        scale_up.real.iter().for_each(|order| times.entry(&order.group).or_default().push(at));
    }
    times.values_mut().for_each(|times| times.sort());
    times
}

/// Which of several equal groups grows is a matter of chance.
fn by_type(orders: &[Order]) -> BTreeMap<(&Str, u64), u32> {
    let mut nodes = BTreeMap::<_, u32>::new();
    for order in orders {
        let count = nodes.entry((&order.node_type.name, order.node_type.price.to_bits())).or_default();
        *count = count.saturating_add(order.nodes);
    }
    nodes
}

fn per_hour(orders: &[Order]) -> f64 {
    orders.iter().map(|order| order.node_type.price * f64::from(order.nodes)).sum()
}

fn word(orders: &[Order]) -> String {
    let word = |Order { group, nodes, .. }: &Order| format!("{} of {group}", count(*nodes as usize, "node"));
    if orders.is_empty() { "none".into() } else { list(orders.iter().map(word)) }
}

pub(super) fn compare(run: &Run<'_>, found: &mut Findings) {
    let mut removals = BTreeMap::<&Str, Vec<Time>>::new();
    for line in run.lines {
        if let Observation::Removed(removed) = &line.observation {
            removals.entry(&removed.group).or_default().push(line.at);
        }
    }
    // A wait that a restart cut short is noted again, and counts once.
    let mut scale_ups = all(run).peekable();
    while let Some((at, scale_up)) = scale_ups.next() {
        let ScaleUp { since, planned, real, workloads, served, later_seconds, is_open, why } = scale_up;
        if *is_open && real.is_empty() && scale_ups.peek().is_some_and(|(_, next)| next.workloads == *workloads) {
            continue;
        }
        let (ours, theirs) = (per_hour(planned), per_hour(real));
        if *served > 0 {
            found.sooner.push((*served, *later_seconds));
            found.cost_of_timing += ours * later_seconds / 3600.0;
        }
        if by_type(planned) == by_type(real) {
            found.agreed_scale_ups += 1;
            continue;
        }
        // The nodes are taken to last until their group next loses one. Without any, until they would be unneeded.
        let next_removal = |order: &Order| {
            let times = removals.get(&order.group)?;
            times.get(times.partition_point(|time| *time <= at)).copied()
        };
        let until = match (&real[..], is_open) {
            ([], false) => at + run.unneeded_time,
            _ => real.iter().filter_map(next_removal).min().unwrap_or(run.end()),
        };
        let prices = format!("bellows' nodes cost {ours:.3} an hour, and the other's {theirs:.3}");
        let waited = span(if *is_open { run.end() } else { at }.since(*since));
        let (code, why) = match (planned.is_empty(), real.is_empty(), why) {
            (_, true, _) if *is_open => ("notAdded", format!("the other had ordered nothing after {waited}")),
            (_, true, _) => ("notNeeded", format!("within {waited} the pods found other room or were deleted")),
            (true, _, why) => ("addedByOther", why.as_deref().unwrap_or_default().to_owned()),
            (.., Some(why)) => ("otherNodes", format!("{why}; {prices}")),
            (.., None) => ("otherNodes", prices),
        };
        let pods = all_pods_in(workloads, 2);
        let pods = if pods.is_empty() { pods } else { format!("for {pods}, ") };
        let text =
            format!("{pods}bellows would have added {}; the other autoscaler added {}", word(planned), word(real));
        let estimated_cost = (ours - theirs) * run.hours(*since, until);
        found.differences.push(Difference { at: *since, code, node: None, text, why, estimated_cost });
    }
}
