//! What the simulation writes down as it goes: the timeline, the bills, samples and moments.

use std::collections::BTreeMap;

use bellows_core::Plan;
use bellows_core::action::{Action, Outcome, RemovalReason};
use bellows_core::model::*;
use bellows_core::report::{NodeReport, NodeVerdict, PendingPods, PodVerdict, Report, RotationStatus, StoppedRotation};

use super::World;
use super::machines::{Instance, Phase};
use crate::outcome::{Moment, NodeView, Sample, TimelineEvent, Usage, count};

const MOST_MOMENTS: usize = 48;
const NODES_IN_A_MOMENT: usize = 36;
const MOST_REASONS: usize = 12;

#[derive(Default)]
pub(super) struct Recording {
    /// `None` unless they are wanted.
    pub moments: Option<Vec<Moment>>,
    /// The least time between two moments, in seconds.
    spacing: f64,
    /// The verdicts on stuck pods that the timeline last reported.
    stuck: Vec<PodVerdict>,
    /// How many they were then.
    stuck_pods: usize,
    stopped: Vec<StoppedRotation>,
    /// Requested and allocatable CPU and memory of the autoscaled nodes, summed over the samples.
    pub usage: [[f64; 2]; 2],
}

/// Why pods are stuck, with the groups that give the same reason on one line.
pub(super) fn stuck_reasons(report: &Report) -> Vec<String> {
    let (mut groups, mut disputes) = (BTreeMap::<String, Vec<&str>>::new(), Vec::new());
    for batch in report.pending.iter().filter(is_stuck) {
        disputes.extend(batch.disagreement.is_some().then(|| describe_pending(batch)));
        let PodVerdict::Stuck { refusals } = &batch.verdict else { continue };
        if refusals.is_empty() {
            return vec![batch.verdict.to_string()];
        }
        for refusal in refusals {
            let (names, name) = (groups.entry(refusal.refusal.to_string()).or_default(), &*refusal.group.key.name);
            names.extend(Some(name).filter(|name| !names.contains(name)));
        }
    }
    let refusals = groups.iter().map(|(reason, names)| format!("{}: {reason}", names.join(", ")));
    refusals.chain(disputes).take(MOST_REASONS).collect()
}

fn is_stuck(batch: &&PendingPods) -> bool {
    matches!(batch.verdict, PodVerdict::Stuck { .. } | PodVerdict::Disputed { tried: Some(_) })
}

impl World {
    pub(super) fn elapsed(&self) -> f64 {
        self.now.since(self.origin).as_secs_f64()
    }

    pub(super) fn note(&mut self, what: TimelineEvent) {
        if !self.settling {
            self.totals.note(self.elapsed(), what);
        }
    }

    fn autoscaled(&self, group: Option<&ObjectId>) -> Option<&Group> {
        self.snapshot.group(group?).filter(|group| matches!(group.scaling, Scaling::Auto(_)))
    }

    pub(super) fn start_billing(&mut self, instance: &Instance, node: &Node) {
        if let Some(group) = self.autoscaled(instance.group.as_ref()) {
            let price = self.settings.config.policy.prices.of(node, Some(group));
            self.totals.bill_at(&instance.machine.id, price, self.now);
            self.totals.added += u64::from(!self.settling);
        }
    }

    /// Follows a change of prices, or of which groups are autoscaled.
    pub(super) fn review_bills(&mut self) {
        for (id, Instance { machine, group, phase, .. }) in &self.instances {
            let node = match phase {
                _ if machine.problem.as_ref().is_some_and(|problem| problem.kind == ProblemKind::Failed) => None,
                Phase::Booting { node, .. } => Some(&**node),
                _ => machine.node.as_ref().and_then(|name| self.snapshot.node(name)),
            };
            let prices = &self.settings.config.policy.prices;
            match self.autoscaled(group.as_ref()).zip(node).map(|(group, node)| prices.of(node, Some(group))) {
                Some(price) => self.totals.bill_at(id, price, self.now),
                None => self.totals.stop_billing(id, self.now),
            }
        }
    }

    pub(super) fn record_plan(&mut self, plan: &Plan) {
        self.totals.passes += 1;
        for failure in &plan.failed_scale_ups {
            let (seconds, why) =
                (failure.backoff.until.since(self.now).as_secs_f64(), failure.backoff.failure.to_string());
            self.note(TimelineEvent::BackedOff { group: failure.group.key.name.to_string(), seconds, why });
        }
        let known = std::mem::replace(&mut self.recording.stopped, plan.report.stopped_rotations.clone());
        for stopped in plan.report.stopped_rotations.iter().filter(|stopped| !known.contains(stopped)) {
            let (group, text) = (stopped.group.key.name.to_string(), stopped.to_string());
            self.note(TimelineEvent::ReplacementStopped { group, text });
        }
        let decides = |action: &&Action| {
            matches!(
                action,
                Action::Grow { .. } | Action::Taint { .. } | Action::Shrink { .. } | Action::Release { .. }
            )
        };
        if plan.actions.iter().any(|action| decides(&action)) {
            return self.keep_moment(&plan.report, plan.actions.iter().filter(decides));
        }
        // Reported only by a pass that changes no node or group, so that the limits in the reasons are settled.
        let stuck = || plan.report.pending.iter().filter(is_stuck);
        let pods = stuck().map(|batch| batch.pods.len()).sum();
        if !stuck().map(|batch| &batch.verdict).eq(&self.recording.stuck) || pods > 2 * self.recording.stuck_pods {
            self.recording.stuck = stuck().map(|batch| batch.verdict.clone()).collect();
            self.recording.stuck_pods = pods;
            if pods > 0 {
                self.note(TimelineEvent::Stuck { pods, reasons: stuck_reasons(&plan.report) });
            }
        }
    }

    pub(super) fn record_action(&mut self, action: &Action, outcome: &Outcome) {
        let text = || action.to_string();
        let what = match (action, outcome) {
            (_, Outcome::Failed(why)) => TimelineEvent::WriteFailed { text: format!("could not {action}: {why}") },
            (_, Outcome::Stale(_) | Outcome::Refused(_) | Outcome::Unknown(_)) => return,
            (Action::Grow { resize, .. }, _) => TimelineEvent::Grew {
                group: resize.group.key.name.to_string(),
                from: resize.from,
                to: resize.to,
                text: text(),
            },
            (Action::Shrink { resize, .. }, _) if action.is_cancellation() => {
                self.totals.removed += u64::from(resize.from - resize.to);
                TimelineEvent::Cancelled { group: resize.group.key.name.to_string(), machines: resize.from - resize.to }
            }
            (Action::Shrink { resize, machines }, _) => {
                let count = |cause| machines.iter().filter(|gone| gone.cause == cause).count() as u64;
                self.totals.drifted += count(RemovalReason::Drifted);
                self.totals.expired += count(RemovalReason::Expired);
                self.totals.removed += u64::from(resize.from - resize.to);
                TimelineEvent::Shrank {
                    group: resize.group.key.name.to_string(),
                    from: resize.from,
                    to: resize.to,
                    text: text(),
                }
            }
            (Action::Taint { node, cause, .. }, _) if *cause != RemovalReason::Empty => {
                TimelineEvent::Removing { node: node.key.to_string(), text: text() }
            }
            (Action::UpdateGroup { group, .. }, _) => {
                TimelineEvent::GroupUpdated { group: group.key.name.to_string(), text: text() }
            }
            (Action::DeleteGroup { group, .. }, _) => {
                TimelineEvent::GroupDeleted { group: group.key.name.to_string(), text: text() }
            }
            (Action::Release { node, .. }, _) => TimelineEvent::Kept { node: node.key.to_string(), text: text() },
            (Action::SteeringTaint { node, .. }, _) => {
                TimelineEvent::Steered { node: node.key.to_string(), text: text() }
            }
            (Action::Evict { node, daemon: false, .. }, _) => {
                TimelineEvent::Evicted { node: node.to_string(), pods: 1 }
            }
            (Action::Detach { node, .. }, _) => TimelineEvent::StartedFirst { node: node.to_string(), pods: 1 },
            _ => return,
        };
        self.note(what);
    }

    /// The nodes of each autoscaled group.
    pub(super) fn group_sizes(&self) -> BTreeMap<String, u32> {
        let autoscaled = self.node_groups.keys().filter(|id| self.autoscaled(Some(id)).is_some());
        let mut sizes: BTreeMap<_, _> = autoscaled.map(|id| (id.key.name.to_string(), 0)).collect();
        for (group, _) in self.autoscaled_nodes().filter(|(_, machine)| !machine.deleting) {
            sizes.get_mut(&*group.key.name).into_iter().for_each(|size| *size += 1);
        }
        sizes
    }

    /// The machines of autoscaled groups that have a node.
    fn autoscaled_nodes(&self) -> impl Iterator<Item = (&ObjectId, &Machine)> {
        // A group's machines are named alike, so they follow one another.
        let mut last = None;
        self.instances.values().filter(|instance| instance.machine.node.is_some()).filter_map(move |instance| {
            let group = instance.group.as_ref()?;
            last.take_if(|(known, _)| *known != group);
            let (_, is_autoscaled) = last.get_or_insert_with(|| (group, self.autoscaled(Some(group)).is_some()));
            is_autoscaled.then_some((group, &instance.machine))
        })
    }

    pub(super) fn pending(&self) -> u32 {
        self.snapshot.unbound_pods().count() as u32
    }

    pub(super) fn sample(&mut self) -> Sample {
        let amounts = |list: &Resources| [list.milli_cpu as f64 / 1000.0, list.memory as f64 / GIB as f64];
        let limits = &self.settings.config.limits;
        let mut all = [limits.cores.max as f64, limits.memory.max as f64 / GIB as f64]
            .map(|limit| Usage { limit, ..Usage::default() });
        for (node, load) in self.snapshot.nodes_with_loads() {
            let (requested, capacity) = (amounts(&load.requested), amounts(&node.capacity));
            for (resource, usage) in all.iter_mut().enumerate() {
                (usage.requested, usage.capacity) =
                    (usage.requested + requested[resource], usage.capacity + capacity[resource]);
            }
        }
        let mut usage = self.recording.usage;
        let names = self.autoscaled_nodes().filter_map(|(_, machine)| machine.node.as_ref());
        for (node, load) in names.filter_map(|name| self.snapshot.node_with_load(name)) {
            let (requested, size) = (amounts(&load.requested), amounts(&node.allocatable));
            usage =
                [0, 1].map(|resource| [usage[resource][0] + requested[resource], usage[resource][1] + size[resource]]);
        }
        self.recording.usage = usage;
        let ([cpu, memory], cost_per_hour) = (all, self.totals.bill(self.now).per_hour);
        let groups = self.group_sizes();
        let others = (self.snapshot.nodes().count() as u32).saturating_sub(groups.values().sum());
        let node_limit = self.settings.config.limits.max_nodes.map(|max| max.saturating_sub(others));
        let (pending, workloads) = (self.pending(), self.sample_hpas());
        Sample { at: self.elapsed(), groups, node_limit, pending, cpu, memory, cost_per_hour, workloads }
    }

    /// Keeps a bounded number of moments, spread over the run.
    pub(super) fn keep_moment<'a>(&mut self, report: &Report, actions: impl Iterator<Item = &'a Action>) {
        let (at, spacing) = (self.elapsed(), self.recording.spacing);
        if self.recording.moments.as_ref().is_none_or(|kept| kept.last().is_some_and(|last| at < last.at + spacing)) {
            return;
        }
        let mut nodes: Vec<_> = report.nodes.iter().collect();
        let stays = |node: &NodeReport| matches!(node.verdict, NodeVerdict::Stays { .. });
        nodes.sort_by_key(|node| (stays(node), self.autoscaled(node.group.as_ref()).is_none(), node.group.as_ref()));
        let moment = Moment {
            at,
            decisions: actions
                .filter(|action| !matches!(action, Action::SetDeletionCost { .. }))
                .map(word_decision)
                .collect(),
            pending: report
                .pending
                .iter()
                .take(MOST_REASONS)
                .map(describe_pending)
                .chain(stuck_reasons(report))
                .collect(),
            more_nodes: nodes.len().saturating_sub(NODES_IN_A_MOMENT),
            nodes: nodes.into_iter().take(NODES_IN_A_MOMENT).map(|node| self.view(node, report)).collect(),
        };
        let Recording { moments: Some(kept), spacing, .. } = &mut self.recording else { return };
        kept.push(moment);
        while kept.len() > MOST_MOMENTS {
            *spacing = (*spacing * 1.5).max(1.0);
            kept.dedup_by(|next, last| next.at < last.at + *spacing);
        }
    }

    fn view(&self, node: &NodeReport, report: &Report) -> NodeView {
        let (mut pods, mut daemons) = (BTreeMap::<String, u32>::new(), 0);
        for pod in &self.snapshot.load(&node.name).pods {
            match self.workload_pods.get(&pod.key) {
                Some(workload_pod) => {
                    *pods.entry(self.workloads[workload_pod.workload].name.name.clone()).or_default() += 1
                }
                None => daemons += 1,
            }
        }
        let outdated = report.outdated.iter().find(|it| it.name == node.name && it.status != RotationStatus::Off);
        let verdict = match &node.verdict {
            _ if let Some(outdated) = outdated => format!("To be replaced, {}: {}", outdated.reason, outdated.status),
            NodeVerdict::Stays { blockers } => {
                format!("Stays: {}", blockers.iter().map(|b| b.to_string()).collect::<Vec<_>>().join("; "))
            }
            NodeVerdict::Unneeded { wait, .. } => format!("Unneeded: {wait}"),
            NodeVerdict::Removing { step } => format!("Leaving: {step}"),
        };
        let seen = self.snapshot.node(&node.name).map(|found| found.allocatable.clone()).unwrap_or_default();
        let requested = &self.snapshot.load(&node.name).requested;
        NodeView {
            name: node.name.to_string(),
            group: node.group.as_ref().map(|group| group.key.name.to_string()),
            cpu: requested.milli_cpu as f64 / seen.milli_cpu.max(1) as f64,
            memory: requested.memory as f64 / seen.memory.max(1) as f64,
            pods: pods.into_iter().collect(),
            daemons,
            leaving: !matches!(node.verdict, NodeVerdict::Stays { .. }),
            verdict,
        }
    }
}

fn describe_pending(PendingPods { pods, verdict, disagreement }: &PendingPods) -> String {
    let first = pods.first().map(|pod| pod.key.to_string()).unwrap_or_default();
    let disagreement = disagreement.as_ref().map(|found| format!("; {found}")).unwrap_or_default();
    format!("{} like {first}: {verdict}{disagreement}", count(pods.len() as u64, "pod"))
}

fn word_decision(action: &Action) -> String {
    match action {
        Action::Grow { purpose, .. } if let Some(choice) = purpose.choice() => format!("{action}; {choice}"),
        _ => action.to_string(),
    }
}
