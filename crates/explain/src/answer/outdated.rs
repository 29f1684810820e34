//! The nodes that have drifted or expired: in what, how far their replacement has come, and what is stuck.

use bellows_core::action::RemovalReason;
use bellows_core::model::{ObjectId, Str};
use bellows_core::report::{OutdatedNode, RotationStatus, StoppedRotation};
use serde::Serialize;

use super::write_rest;
use crate::Case;
use crate::page::{Page, Tone};
use crate::words::{Worded, agree, count, gather, moment, sentence, some};

#[derive(Serialize)]
pub struct Outdated {
    /// How many of a group's nodes are up to date, where its nodes are being replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<String>,
    /// Each with the wording of its status.
    nodes: Vec<Worded<OutdatedNode>>,
    stopped: Vec<Worded<StoppedRotation>>,
}

impl Outdated {
    /// In one group, or in all.
    pub fn of(case: &Case, group: Option<&ObjectId>) -> Outdated {
        let (report, is_wanted) = (case.report(), |id: &ObjectId| group.is_none_or(|wanted| wanted == id));
        let nodes: Vec<_> = report.outdated.iter().filter(|node| is_wanted(&node.group)).collect();
        let word_stop = |stopped: &StoppedRotation| {
            let when = moment(stopped.until, case.now);
            let text = format!("{stopped}. It is tried again {when}, or as soon as the template is edited");
            Worded { reason: stopped.clone(), text }
        };
        let progress = group.filter(|_| nodes.iter().any(|node| node.status != RotationStatus::Off)).map(|group| {
            let all = report.nodes.iter().filter(|node| node.group.as_ref() == Some(group)).count();
            let states = gather(nodes.iter().map(|node| (node.status.state(), ())));
            let states = states.iter().map(|(state, nodes)| match *state {
                "replacing" => format!("{} being replaced", nodes.len()),
                _ => format!("{} {state}", nodes.len()),
            });
            let (current, states) = (all - nodes.len(), states.collect::<Vec<_>>().join(", "));
            format!("{current} of {} {} up to date; {states}.", count(all, "node"), agree(current, "is", "are"))
        });
        Outdated {
            progress,
            nodes: nodes.into_iter().map(|node| Worded { reason: node.clone(), text: status(case, node) }).collect(),
            stopped: report.stopped_rotations.iter().filter(|stop| is_wanted(&stop.group)).map(word_stop).collect(),
        }
    }

    pub fn write(&self, page: &mut Page, most: usize) {
        if self.nodes.is_empty() {
            return;
        }
        page.heading("Drifted and expired nodes");
        self.progress.iter().for_each(|progress| page.say(2, progress));
        self.stopped.iter().for_each(|stopped| page.marked(2, Tone::Bad, "Stopped:", sentence(&stopped.text)));
        let causes = gather(self.nodes.iter().map(|node| ((node.reason.reason, node.reason.cause()), node)));
        for ((reason, cause), nodes) in causes.iter().take(most) {
            let has = agree(nodes.len(), "has", "have");
            match reason {
                RemovalReason::Drifted => {
                    page.say(2, format_args!("{} {has} drifted: {cause}.", count(nodes.len(), "node")))
                }
                _ => page.say(2, format_args!("{} {has} expired.", count(nodes.len(), "node"))),
            }
            let mut nodes = nodes.clone();
            nodes.sort_by_key(|node| ["replacing", "stuck"].map(|state| node.reason.status.state() != state));
            let by_status =
                gather(nodes.iter().map(|node| ((node.reason.status.is_stuck(), &node.text), &node.reason.name)));
            for ((is_stuck, text), names) in by_status.iter().take(most) {
                let (tone, mark) = if *is_stuck { (Tone::Wary, "Stuck:") } else { (Tone::Faint, "-") };
                let names: Vec<Str> = names.iter().copied().cloned().collect();
                page.marked(4, tone, mark, format_args!("{}: {text}", some(&names, 2)));
            }
            write_rest(page, 4, by_status.len(), most);
        }
        write_rest(page, 2, causes.len(), most);
    }
}

fn status(case: &Case, node: &OutdatedNode) -> String {
    match &node.status {
        RotationStatus::Off if !case.config.policy.drift.enabled => {
            "drift is off; `bellows config policy set drift.enabled=true` has such nodes replaced".into()
        }
        RotationStatus::Stopped { .. } => "its group's replacements are stopped".into(),
        RotationStatus::Blocked { blocker } => super::staying::word_blocker(blocker, case),
        status @ RotationStatus::Postponed { until, .. } => {
            format!("{status}; it is tried again {}", moment(*until, case.now))
        }
        status => status.to_string(),
    }
}

/// For the answer about one node: that it has drifted or expired, or else when it will expire.
pub fn of_node(case: &Case, name: &Str) -> Option<String> {
    if let Some(node) = case.report().outdated.iter().find(|node| node.name == *name) {
        let lead = if node.status.state() == "replacing" { "It is being replaced" } else { "It is not replaced yet" };
        return Some(format!("It has {}: {}. {lead}: {}.", node.reason, node.cause(), status(case, node)));
    }
    let (expiry, machine) = (case.config.policy.expiry.as_ref()?, case.machine_of(name)?);
    let group = case.snapshot().group_of(machine).filter(|group| expiry.groups.contains(group))?;
    let at = expiry.time_of(machine).filter(|_| case.autoscaled().any(|scaled| scaled.id == group.id))?;
    Some(format!("It expires {}.", moment(at, case.now)))
}
