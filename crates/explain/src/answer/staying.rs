//! Nodes, gathered by what keeps them or how far their removal has come.

use std::time::Duration;

use bellows_core::blockers::node::{BlockingPod, EvictedInVain, RecentlyRolledBack, Utilized};
use bellows_core::blockers::pod::SystemPod;
use bellows_core::model::{ObjectId, Str};
use bellows_core::report::*;
use serde::Serialize;

use super::write_rest;
use crate::Case;
use crate::case::is_lack_of_evidence;
use crate::page::Page;
use crate::words::{code, gather, moment, percent, resource, some};

const YEAR: Duration = Duration::from_hours(365 * 24);

const NO_GROUP_KNOWN: &str = "no group is known without the MachineSets and Machines";

#[derive(Serialize)]
pub struct NodeCause {
    /// `stays`, `unneeded` or `removing`.
    pub verdict: String,
    /// The code of the blocker, the wait or the step.
    code: String,
    text: String,
    pub nodes: Vec<Str>,
}

/// The blocker to show first. One found in the cluster beats one that only says that objects are missing.
pub fn lead(blockers: &[Blocker]) -> &Blocker {
    blockers.iter().find(|blocker| !is_lack_of_evidence(blocker)).unwrap_or(&blockers[0])
}

pub fn word_blocker(blocker: &Blocker, case: &Case) -> String {
    let now = case.now;
    match blocker {
        Blocker::NotAutoscaled(_) if case.lacks_groups() => NO_GROUP_KNOWN.into(),
        _ if is_lack_of_evidence(blocker) => "objects are missing, so it cannot be judged".into(),
        Blocker::BlockingPod(BlockingPod { reason: PodBlocker::SystemPod(SystemPod { until }), .. })
            if until.since(now) < YEAR =>
        {
            format!("{blocker}; that lapses {}", moment(*until, now))
        }
        Blocker::RecentlyRolledBack(RecentlyRolledBack { until, .. })
        | Blocker::EvictedInVain(EvictedInVain { until, .. }) => {
            format!("{blocker}; it is tried again {}", moment(*until, now))
        }
        _ => blocker.to_string(),
    }
}

/// Words a blocker without one node's details, so that nodes can be grouped by the text.
fn in_general(blocker: &Blocker, case: &Case) -> String {
    match blocker {
        _ if is_lack_of_evidence(blocker) => "cannot be judged, as objects are missing".into(),
        Blocker::Utilized(Utilized { resource: name, threshold, .. }) => {
            format!("over {} of {} is requested", percent(*threshold), resource(name))
        }
        Blocker::NotAutoscaled(_) if case.lacks_groups() => NO_GROUP_KNOWN.into(),
        _ => blocker.summary(),
    }
}

/// Unneeded nodes and removals first, then by number of nodes. Nodes outside the autoscaled groups come last.
pub fn causes(case: &Case, group: Option<&ObjectId>) -> Vec<NodeCause> {
    let text = |node: &NodeReport| match &node.verdict {
        NodeVerdict::Stays { blockers } => in_general(lead(blockers), case),
        NodeVerdict::Unneeded { wait: Wait::Completion { .. }, .. } => "unneeded: a pod has to finish first".into(),
        NodeVerdict::Unneeded { wait: Wait::Timer { .. }, .. } => "unneeded: the timer is running".into(),
        NodeVerdict::Unneeded { wait, .. } => format!("unneeded: {wait}"),
        NodeVerdict::Removing { .. } => "being removed".into(),
    };
    let cause = |(text, nodes): (String, Vec<&NodeReport>)| NodeCause {
        verdict: code(&nodes[0].verdict),
        code: match &nodes[0].verdict {
            NodeVerdict::Stays { blockers } => lead(blockers).reason_code().into(),
            NodeVerdict::Unneeded { wait, .. } => code(wait),
            NodeVerdict::Removing { step } => code(step),
        },
        text,
        nodes: nodes.iter().map(|node| node.name.clone()).collect(),
    };
    let nodes = case.report().nodes.iter().filter(|node| group.is_none() || node.group.as_ref() == group);
    let mut causes: Vec<_> = gather(nodes.map(|node| (text(node), node))).into_iter().map(cause).collect();
    causes.sort_by_key(|cause| {
        (cause.verdict == "stays", cause.code == "notAutoscaled", std::cmp::Reverse(cause.nodes.len()))
    });
    causes
}

pub fn write(page: &mut Page, causes: &[NodeCause], most: usize) {
    if causes.is_empty() {
        return;
    }
    page.heading("Nodes");
    let digits = causes.iter().map(|cause| cause.nodes.len().to_string().len()).max().unwrap_or(1);
    let examples = if most == usize::MAX { most } else { 1 };
    let row = |cause: &NodeCause| {
        vec![format!("{:>digits$}", cause.nodes.len()), cause.text.clone(), some(&cause.nodes, examples)]
    };
    page.table(2, &[], causes.iter().take(most).map(row));
    write_rest(page, 2, causes.len(), most);
}

impl NodeCause {
    pub fn is_worth_a_look(&self) -> bool {
        self.code != "notAutoscaled"
    }
}
