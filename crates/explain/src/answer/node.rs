//! Why a node is there, and why it stays or when it goes.

use std::sync::Arc;

use bellows_core::blockers::node::Utilized;
use bellows_core::model::*;
use bellows_core::report::*;
use bellows_core::start_first::{self, Exclusion};
use serde::Serialize;

use super::staying::{earliest_start, lead, word_blocker};
use super::{Extent, outdated, write_rest};
use crate::Case;
use crate::journal::{self, Arrival};
use crate::page::{Page, Tone};
use crate::remedy::{Remedy, for_node};
use crate::words::{Worded, count, gather, moment, percent, resource, sentence, span};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeAnswer {
    summary: String,
    #[serde(flatten)]
    report: NodeReport,
    /// The verdict's blockers, with their wording.
    blockers: Vec<Worded<Blocker>>,
    timers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steering: Option<String>,
    /// That it has drifted or expired, or when it will expire.
    #[serde(skip_serializing_if = "Option::is_none")]
    outdated: Option<String>,
    /// The pods that were to be replaced before their eviction, and must not run twice.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    evicted_first: Vec<String>,
    arrival: Option<Arrival>,
    allocatable: Resources,
    requested: Resources,
    requested_by_daemons: Resources,
    usage: Option<Resources>,
    /// All but DaemonSet and static pods, the largest first.
    pods: Vec<BoundPod>,
    remedies: Vec<Remedy>,
}

#[derive(Serialize)]
struct BoundPod {
    #[serde(flatten)]
    key: ObjectKey,
    requests: Resources,
    usage: Option<Resources>,
}

fn share(part: i64, whole: i64) -> String {
    if whole > 0 { percent(part as f64 / whole as f64) } else { "-".into() }
}

impl NodeAnswer {
    pub fn of(case: &Case, report: &NodeReport) -> NodeAnswer {
        let (node, load, context) =
            (case.snapshot().node(&report.name), case.snapshot().load(&report.name), &case.dump.context);
        let (workloads, daemons): (Vec<_>, Vec<_>) =
            load.pods.iter().partition(|pod| pod.attributes.role == Role::Workload);
        let mut requested_by_daemons = Resources::default();
        daemons.iter().for_each(|pod| requested_by_daemons.add(&pod.shape.requests, 1));
        let bound_pod = |pod: &Arc<Pod>| BoundPod {
            key: pod.key.clone(),
            requests: pod.shape.requests.clone(),
            usage: context.pod_usage.get(&pod.key.to_string()).cloned(),
        };
        let mut pods: Vec<_> = workloads.into_iter().map(bound_pod).collect();
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.requests.get(report.utilization.decisive().0)));
        let blockers = if let NodeVerdict::Stays { blockers } = &report.verdict { &blockers[..] } else { &[] };
        let mut answer = NodeAnswer {
            summary: String::new(),
            report: report.clone(),
            blockers: blockers.iter().map(|b| Worded { reason: b.clone(), text: word_blocker(b, case) }).collect(),
            timers: if is_replaced(case, &report.name) { Vec::new() } else { timers(case, &report.verdict) },
            steering: steering(case, report),
            outdated: outdated::of_node(case, &report.name),
            evicted_first: load.pods.iter().filter_map(|pod| evicted_first(case, pod)).collect(),
            arrival: node.and_then(|node| journal::arrival(case, node)),
            allocatable: node.map(|node| node.allocatable.clone()).unwrap_or_default(),
            requested: load.requested.clone(),
            requested_by_daemons,
            usage: context.node_usage.get(&report.name).cloned(),
            pods,
            remedies: for_node(case, report),
        };
        answer.summary = answer.summarize(case);
        answer
    }

    fn summarize(&self, case: &Case) -> String {
        let name = &self.report.name;
        match &self.report.verdict {
            NodeVerdict::Stays { blockers } => match lead(blockers) {
                blocker if crate::case::is_lack_of_evidence(blocker) => {
                    format!("Whether node {name} can go cannot be told: objects are missing.")
                }
                Blocker::NotAutoscaled(_) if case.lacks_groups() => {
                    format!("Whether node {name} can go cannot be told: its group is missing.")
                }
                blocker => format!("Node {name} stays: {}.", word_blocker(blocker, case)),
            },
            NodeVerdict::Unneeded { wait, .. } if is_replaced(case, name) => {
                format!("Node {name} is being replaced: {wait}.")
            }
            NodeVerdict::Unneeded { wait, .. } => match earliest_start(wait, case.report().cluster.cooldown) {
                Some(at) => format!("Node {name} is unneeded. Its removal can begin {}.", moment(at, case.now)),
                None => format!("Node {name} is unneeded, but {wait}."),
            },
            NodeVerdict::Removing { step } => format!("Node {name} is going: {step}."),
        }
    }

    pub fn write(&self, page: &mut Page, extent: Extent) {
        page.toned(0, Tone::Strong, &self.summary);
        self.write_usage_gap(page);
        self.timers.iter().for_each(|timer| page.say(0, timer));
        for line in self.outdated.iter().chain(&self.steering).chain(self.evicted_first.iter().take(extent.most(2))) {
            page.say(0, line);
        }
        if let Some(arrival) = &self.arrival {
            page.say(0, format_args!("It {}", arrival.text));
            arrival.choice.iter().for_each(|choice| page.say(0, format_args!("The type {}.", choice.text)));
        }
        if self.blockers.len() > 1 {
            page.heading("Everything that keeps it");
            let lines = self.blocker_lines(extent);
            lines.iter().take(extent.most(8)).for_each(|line| page.marked(2, Tone::Faint, "-", line));
            write_rest(page, 2, lines.len(), extent.most(8));
        }
        for (at, remedy) in self.remedies.iter().enumerate() {
            page.gap();
            remedy.write(page, 0, at == 0);
        }
        self.write_load(page, extent);
        page.gap();
        let state = match self.report.state {
            NodeState::Ready => "ready",
            NodeState::Starting => "starting",
            NodeState::Unready => "not ready",
            NodeState::Suspended => "suspended",
            NodeState::Deleting => "being deleted",
        };
        let group = self.report.group.as_ref().map_or("no group".into(), |id| format!("group {}", id.key.name));
        let (about, price) = (bellows_core::price::estimated(self.report.is_estimate), self.report.price);
        page.say(0, format_args!("It is {state}, is in {group}, and costs {about}{price:.2} an hour."));
    }

    /// On a screen, pods that block removal for the same reason share a line.
    fn blocker_lines(&self, extent: Extent) -> Vec<String> {
        let reason = |Worded { reason, text }: &Worded<Blocker>| match reason.pod() {
            Some(pod) if extent == Extent::Screen => text.replace(&pod.to_string(), ""),
            _ => text.clone(),
        };
        let line = |(_, alike): (String, Vec<&String>)| match alike.len() - 1 {
            0 => alike[0].clone(),
            more => format!("{} (the same for {})", alike[0], count(more, "more pod")),
        };
        gather(self.blockers.iter().map(|blocker| (reason(blocker), &blocker.text))).into_iter().map(line).collect()
    }

    /// People judge a node by its usage, and the autoscaler by its requests.
    fn write_usage_gap(&self, page: &mut Page) {
        let Some((name, requested)) = self.blockers.iter().find_map(|blocker| match blocker.reason {
            Blocker::Utilized(Utilized { resource: name @ (CPU | MEMORY), share, .. }) => Some((name, share)),
            _ => None,
        }) else {
            return;
        };
        let Some(usage) = &self.usage else {
            return page.say(0, "The autoscaler counts what pods request, however little of it they use.");
        };
        let used = share(usage.get(name), self.allocatable.get(name));
        page.say(
            0,
            format_args!(
                "It uses {used} of its {}, but the autoscaler counts what pods request: {}.",
                resource(name),
                percent(requested)
            ),
        );
    }

    fn write_load(&self, page: &mut Page, extent: Extent) {
        let (gpu, measured) = (
            self.allocatable.gpu().map(|(name, _)| name),
            self.usage.is_some() || self.pods.iter().any(|pod| pod.usage.is_some()),
        );
        // Each column is a resource, and whether it shows the usage.
        let columns = [(CPU, false), (CPU, true), (MEMORY, false), (MEMORY, true)]
            .into_iter()
            .filter(|(_, used)| measured || !used);
        let columns: Vec<_> = columns.chain(gpu.map(|name| (name, false))).collect();
        let row = |label: String, requests: &Resources, usage: Option<&Resources>, with_share: bool| {
            let cell =
                |&(name, used): &(&str, bool)| match if used { usage } else { Some(requests) }.map(|of| of.get(name)) {
                    Some(amount) if with_share => {
                        format!("{} ({})", Amount(name, amount), share(amount, self.allocatable.get(name)))
                    }
                    Some(amount) => Amount(name, amount).to_string(),
                    None => String::new(),
                };
            [label].into_iter().chain(columns.iter().map(cell)).collect::<Vec<_>>()
        };
        let most = extent.most(5);
        let mut rows: Vec<_> = self
            .pods
            .iter()
            .take(most)
            .map(|pod| row(pod.key.to_string(), &pod.requests, pod.usage.as_ref(), false))
            .collect();
        if let Some(rest) = self.pods.get(most..).filter(|rest| !rest.is_empty()) {
            let mut sum = Resources::default();
            rest.iter().for_each(|pod| sum.add(&pod.requests, 1));
            rows.push(row(count(rest.len(), "other pod"), &sum, None, false));
        }
        if self.requested_by_daemons.pods > 0 {
            rows.push(row(
                count(self.requested_by_daemons.pods as usize, "DaemonSet or static pod"),
                &self.requested_by_daemons,
                None,
                false,
            ));
        }
        rows.push(row("in all".into(), &self.requested, self.usage.as_ref(), true));
        rows.push(row("allocatable".into(), &self.allocatable, None, false));
        let title = |&(name, used): &(&str, bool)| if used { "USED".into() } else { name.to_uppercase() };
        let titles: Vec<_> = ["POD".to_owned()].into_iter().chain(columns.iter().map(title)).collect();
        page.heading("Requests");
        page.table(2, &titles.iter().map(String::as_str).collect::<Vec<_>>(), rows);
    }
}

fn is_replaced(case: &Case, name: &Str) -> bool {
    let mut outdated = case.report().outdated.iter();
    outdated.any(|node| node.name == *name && matches!(node.status, RotationStatus::Replacing { .. }))
}

fn evicted_first(case: &Case, pod: &Pod) -> Option<String> {
    let workload = pod.workload().and_then(|id| case.snapshot().workload(&id));
    let why = start_first::exclusion(pod, workload, case.snapshot())?;
    // The policy speaks only of Deployments, whereas an annotation elsewhere is a mistake.
    let is_meant = why != Exclusion::NotDeployment || pod.attributes.annotations.has(keys::START_FIRST);
    (is_meant && start_first::is_asked_for(pod, workload, &case.config))
        .then(|| format!("Pod {} is evicted before a new one starts, since {why}.", pod.key))
}

fn steering(case: &Case, report: &NodeReport) -> Option<String> {
    let cost = report.deletion_cost?;
    let in_line = || case.report().nodes.iter().filter_map(|node| node.deletion_cost);
    let (place, all) = (in_line().filter(|other| *other < cost).count() + 1, in_line().count());
    let pods = case.snapshot().load(&report.name).pods.iter().filter(|pod| pod.attributes.is_steered()).count();
    let costs = match pods {
        0 => "none of its pods has a deletion cost".into(),
        _ => format!("shrinking ReplicaSets delete {pods} of its pods first"),
    };
    Some(format!("It is number {place} of {all} in line to empty by itself: new pods avoid it, and {costs}."))
}

fn timers(case: &Case, verdict: &NodeVerdict) -> Vec<String> {
    let (now, mut lines) = (case.now, Vec::new());
    match verdict {
        NodeVerdict::Unneeded { since, wait } => {
            lines.push(match wait {
                Wait::Timer { until } if case.memory.is_none() => format!(
                    "It must be unneeded for {}. No saved timers were found, so that is counted from now; the \
                     running autoscaler may be further along.",
                    span(until.since(*since))
                ),
                Wait::Timer { until } => {
                    format!(
                        "It has been unneeded for {} of the {} required.",
                        span(now.since(*since)),
                        span(until.since(*since))
                    )
                }
                _ => format!("It has been unneeded for {}, but {wait}.", span(now.since(*since))),
            });
            let cooldown = case.report().cluster.cooldown;
            lines.extend(
                cooldown.map(|delay| sentence(format_args!("{} ends {}", delay.after, moment(delay.until, now)))),
            );
        }
        NodeVerdict::Removing { step: RemovalStep::Delayed { until } } => {
            lines.push(format!("That ends {}.", moment(*until, now)))
        }
        NodeVerdict::Removing { .. } | NodeVerdict::Stays { .. } => {}
    }
    lines
}
