//! The events of a run's timeline, and their wording.

use std::fmt;

use bellows_core::proportional::{Count, Rescale};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub at: f64,
    #[serde(flatten)]
    pub what: TimelineEvent,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "camelCase")]
pub enum TimelineEvent {
    Step { name: String },
    Grew { group: String, from: u32, to: u32, text: String },
    Joined { group: String, nodes: u32 },
    Cancelled { group: String, machines: u32 },
    Stuck { pods: usize, reasons: Vec<String> },
    BackedOff { group: String, seconds: f64, why: String },
    Removing { node: String, text: String },
    Evicted { node: String, pods: u32 },
    StartedFirst { node: String, pods: u32 },
    ReplacementStopped { group: String, text: String },
    Shrank { group: String, from: u32, to: u32, text: String },
    Kept { node: String, text: String },
    Steered { node: String, text: String },
    GroupUpdated { group: String, text: String },
    GroupDeleted { group: String, text: String },
    Preempted { workload: String, pods: u32 },
    WriteFailed { text: String },
    Scaled { workload: String, from: u32, to: u32, count: Count },
    NotScaled { autoscaler: String, text: String },
    Rescaled { workload: String, from: u32, to: u32 },
}

impl TimelineEvent {
    /// Counts `next` into this one if it is more of the same.
    pub(super) fn absorb(&mut self, next: &TimelineEvent) -> bool {
        use TimelineEvent::*;
        let goes_on = |(from, to): (u32, u32), via: u32, end: u32| to == via && (from < to) == (via < end);
        match (self, next) {
            (Joined { group: mine, nodes: count }, Joined { group: theirs, nodes: more })
            | (Cancelled { group: mine, machines: count }, Cancelled { group: theirs, machines: more })
            | (Evicted { node: mine, pods: count }, Evicted { node: theirs, pods: more })
            | (StartedFirst { node: mine, pods: count }, StartedFirst { node: theirs, pods: more })
            | (Preempted { workload: mine, pods: count }, Preempted { workload: theirs, pods: more })
                if mine == theirs =>
            {
                *count += more;
                true
            }
            (
                Scaled { workload: mine, from, to, count },
                Scaled { workload: theirs, from: via, to: end, count: latest },
            ) if mine == theirs && goes_on((*from, *to), *via, *end) => {
                (*to, *count) = (*end, *latest);
                true
            }
            (Rescaled { workload: mine, from, to }, Rescaled { workload: theirs, from: via, to: end })
                if mine == theirs && goes_on((*from, *to), *via, *end) =>
            {
                *to = *end;
                true
            }
            _ => false,
        }
    }
}

/// A number with its noun, such as `1 pod` or `2 pods`.
pub(crate) fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl fmt::Display for TimelineEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use TimelineEvent::*;
        match self {
            Step { name } => write!(f, "{name}"),
            Grew { text, .. }
            | Removing { text, .. }
            | Shrank { text, .. }
            | Kept { text, .. }
            | Steered { text, .. }
            | ReplacementStopped { text, .. }
            | GroupUpdated { text, .. }
            | GroupDeleted { text, .. }
            | NotScaled { text, .. }
            | WriteFailed { text } => {
                write!(f, "{text}")
            }
            Scaled { workload, from, to, count } => {
                write!(f, "scale {workload} {}", Rescale { from: *from, to: *to, count: *count })
            }
            Rescaled { workload, from, to } => write!(f, "an HPA scales {workload} {from} -> {to}"),
            Joined { group, nodes } => write!(f, "{} of {group} ready", count(*nodes, "node")),
            Cancelled { group, machines } => {
                write!(f, "cancel {} of {group} that no pod needs", count(*machines, "booting machine"))
            }
            Stuck { pods, .. } => write!(f, "no group can help {}", count(*pods as u64, "pod")),
            BackedOff { group, seconds, why } => {
                write!(f, "back off {group} for {}: {why}", super::text::span(*seconds))
            }
            Evicted { node, pods } => write!(f, "evict {} from {node}", count(*pods, "pod")),
            StartedFirst { node, pods } => write!(f, "start {} in place of those on {node}", count(*pods, "new pod")),
            Preempted { workload, pods } => write!(f, "the scheduler preempts {} for {workload}", count(*pods, "pod")),
        }
    }
}
