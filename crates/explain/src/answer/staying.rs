//! Nodes, gathered by what keeps them or how far their removal has come.

use std::time::Duration;

use bellows_core::Time;
use bellows_core::blockers::node::{BlockingPod, EvictedInVain, RecentlyRolledBack, Utilized};
use bellows_core::blockers::pod::SystemPod;
use bellows_core::model::{ObjectId, Str};
use bellows_core::report::*;
use serde::Serialize;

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
    #[serde(rename = "costPerHour")]
    cost: f64,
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

/// When an unneeded node's removal can begin, if it waits for a time.
pub fn earliest_start(wait: &Wait, cooldown: Option<Cooldown>) -> Option<Time> {
    let own = match wait {
        Wait::Timer { until } => Some(*until),
        Wait::Cooldown { cooldown } => Some(cooldown.until),
        Wait::Window { opens } => *opens,
        _ => None,
    };
    Some(own?.max(cooldown.map(|cooldown| cooldown.until).unwrap_or_default()))
}

/// Words a blocker without one node's details, so that nodes can be grouped by the text.
pub fn in_general(blocker: &Blocker, case: &Case) -> String {
    match blocker {
        _ if is_lack_of_evidence(blocker) => "cannot be judged, as objects are missing".into(),
        Blocker::Utilized(Utilized { resource: name, threshold, .. }) => {
            format!("over {} of {} is requested", percent(*threshold), resource(name))
        }
        Blocker::NotAutoscaled(_) if case.lacks_groups() => NO_GROUP_KNOWN.into(),
        _ => blocker.summary(),
    }
}

/// Unneeded nodes and removals first, then what keeps nodes that could go otherwise, the costliest first. Nodes in use
/// and those outside the autoscaled groups come last.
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
        cost: nodes.iter().map(|node| node.price).sum(),
    };
    let nodes = case.report().nodes.iter().filter(|node| group.is_none() || node.group.as_ref() == group);
    let mut causes: Vec<_> = gather(nodes.map(|node| (text(node), node))).into_iter().map(cause).collect();
    let rank = |cause: &NodeCause| (cause.verdict == "stays", cause.code == "notAutoscaled", cause.code == "utilized");
    causes
        .sort_by(|a, b| rank(a).cmp(&rank(b)).then(b.cost.total_cmp(&a.cost)).then(b.nodes.len().cmp(&a.nodes.len())));
    causes
}

pub fn write(page: &mut Page, causes: &[NodeCause], most: usize) {
    if causes.is_empty() {
        return;
    }
    page.heading("Nodes");
    let digits = causes.iter().map(|cause| cause.nodes.len()).sum::<usize>().to_string().len();
    let examples = if most == usize::MAX { most } else { 1 };
    let places = format!("{:.2}", causes.iter().map(|cause| cause.cost).sum::<f64>()).len();
    let row = |nodes: usize, cost: f64, text, names| {
        vec![format!("{nodes:>digits$}"), format!("{cost:>places$.2} an hour"), text, names]
    };
    let (shown, rest) = causes.split_at(if causes.len() - 1 > most { most } else { causes.len() });
    // The rest are summed up, so that the columns still add up.
    let rest = (!rest.is_empty()).then(|| {
        let (nodes, cost) = (rest.iter().map(|it| it.nodes.len()).sum(), rest.iter().map(|it| it.cost).sum());
        row(nodes, cost, format!("{} more causes: --all shows them", rest.len()), String::new())
    });
    let shown = shown.iter().map(|it| row(it.nodes.len(), it.cost, it.text.clone(), some(&it.nodes, examples)));
    page.table(2, &[], shown.chain(rest));
}

impl NodeCause {
    pub fn is_worth_a_look(&self) -> bool {
        self.code != "notAutoscaled"
    }
}
