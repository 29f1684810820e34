//! bellows itself: when it plans, and how the cluster takes its writes.

use std::sync::Arc;
use std::time::Duration;

use bellows_core::action::{Action, Outcome};
use bellows_core::model::*;
use bellows_core::report::Report;
use bellows_core::{Config, Memory, Plan, Snapshot, Time};

use super::World;
use super::nodes::{set_cordon, set_taint};
use crate::scenario::{Control, Fault};

const QUIET_PERIOD: Duration = Duration::from_millis(100);
const LONGEST_QUIET_PERIOD: Duration = Duration::from_secs(1);
pub(super) const FIELD_MANAGER: &str = "bellows";

/// One pass of the planner, before its actions are run.
pub struct Pass<'a> {
    pub snapshot: &'a Snapshot,
    pub config: &'a Config,
    pub plan: &'a Plan,
    pub now: Time,
    /// Since the start of the run.
    pub elapsed: Duration,
}

pub(super) type Watch<'a> = Option<&'a mut dyn FnMut(Pass<'_>)>;

/// How soon a change makes the autoscaler plan again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Requeue {
    /// Pods came, ran or finished: by the next scan.
    Routine,
    /// A terminating pod has gone: after a quiet period.
    PodStopped,
    /// After a quiet period too, and with a whole pass, since the settings may have changed.
    Urgent,
}

#[derive(Default)]
pub(super) struct Autoscaler {
    pub memory: Memory,
    pub last_plan: Plan,
    stopped: bool,
    last_pass: Time,
    is_queued: bool,
    /// The first and the latest urgent change since the last pass.
    urgent: Option<(Time, Time)>,
}

impl World {
    pub(super) fn requeue(&mut self, how: Requeue) {
        self.autoscaler.is_queued = true;
        if how == Requeue::Urgent {
            self.autoscaler.last_plan.idle = None;
        }
        if how != Requeue::Routine {
            self.autoscaler.urgent.get_or_insert((self.now, self.now)).1 = self.now;
        }
    }

    /// A scan of an unchanged cluster decides nothing before the plan's wake time, so it is left out.
    pub(super) fn next_pass(&self) -> Option<Time> {
        let Autoscaler { last_plan, stopped, last_pass, is_queued, urgent, .. } = &self.autoscaler;
        let quiet = urgent.map(|(first, latest)| (latest + QUIET_PERIOD).min(first + LONGEST_QUIET_PERIOD));
        let scan = is_queued.then(|| *last_pass + self.settings.scan_interval);
        let due = [quiet, scan, last_plan.wake_at].into_iter().flatten().min().filter(|_| !stopped)?;
        Some(due.max(*last_pass + QUIET_PERIOD).max(self.now))
    }

    pub(super) fn control(&mut self, control: Control) {
        let autoscaler = &mut self.autoscaler;
        if control != Control::Start {
            autoscaler.memory = Memory::resume(autoscaler.memory.save(self.now), self.now);
        }
        autoscaler.stopped = control == Control::Stop;
        self.requeue(Requeue::Urgent);
    }

    /// Most scans of a large cluster find only that a few pods have come and gone.
    fn renew_plan(&mut self, watch: &mut Watch<'_>) -> bool {
        let (Autoscaler { memory, last_plan, .. }, now) = (&mut self.autoscaler, self.now);
        let (snapshot, config) = (&self.snapshot, &self.settings.config);
        if !last_plan.renew(snapshot, config, memory, now) {
            return false;
        }
        if let Some(watch) = watch {
            let (plan, _) = bellows_core::plan(snapshot, config, memory.clone(), now);
            assert!(plan.idle.is_some(), "a pass with something to do was left out: {plan:?}");
            watch(Pass { snapshot, config, plan: &plan, now, elapsed: now.since(self.origin) });
        }
        (self.autoscaler.last_pass, self.autoscaler.is_queued, self.autoscaler.urgent) = (now, false, None);
        self.totals.passes += 1;
        true
    }

    /// The report of the last pass, with the nodes as full as they are now.
    pub(super) fn latest_report(&self) -> Report {
        let Autoscaler { memory, last_plan, last_pass, .. } = &self.autoscaler;
        match last_plan.idle.is_some() {
            true => bellows_core::plan(&self.snapshot, &self.settings.config, memory.clone(), *last_pass).0.report,
            false => last_plan.report.clone(),
        }
    }

    pub(super) fn pass(&mut self, watch: &mut Watch<'_>) {
        if self.renew_plan(watch) {
            return;
        }
        let (now, mut memory) = (self.now, std::mem::take(&mut self.autoscaler.memory));
        memory.journal.note_settings(&self.settings.described, now);
        let needs_node_reports = watch.is_some() || self.recording.moments.is_some();
        let planner = if needs_node_reports { bellows_core::plan } else { bellows_core::plan_in_brief };
        let (plan, memory) = planner(&self.snapshot, &self.settings.config, memory, now);
        if let Some(watch) = watch {
            let (snapshot, config, elapsed) = (&self.snapshot, &self.settings.config, now.since(self.origin));
            watch(Pass { snapshot, config, plan: &plan, now, elapsed });
        }
        self.autoscaler = Autoscaler { memory, last_pass: now, ..Autoscaler::default() };
        self.record_plan(&plan);
        for action in &plan.actions {
            let outcome = match action.verify(&self.snapshot, &self.settings.config, now) {
                Ok(()) => self.write(action),
                Err(stale) => Outcome::Stale(stale.to_string()),
            };
            self.autoscaler.memory.record(action, &outcome, &self.settings.config, now);
            self.record_action(action, &outcome);
            self.requeue(Requeue::Urgent);
        }
        self.adopt_templates(&plan.report);
        self.autoscaler.last_plan = plan;
    }

    fn write(&mut self, action: &Action) -> Outcome {
        let stamp = self.now.unix_seconds().to_string();
        match action {
            Action::Grow { resize, template, .. } if let Some(derivation) = resize.creation() => {
                return self.create_derived(resize, derivation, template);
            }
            Action::UpdateGroup { group, derivation, .. } => return self.update_derived(group, derivation),
            Action::DeleteGroup { group, .. } => self.delete_derived(group),
            Action::Grow { resize, .. } | Action::Shrink { resize, .. }
                if self.node_groups[&resize.group].fault == Some(Fault::RejectsWrites) =>
            {
                return Outcome::Failed("an admission webhook denied the request".into());
            }
            Action::Grow { resize, .. } => self.resize(&resize.group, resize.to, FIELD_MANAGER),
            Action::Shrink { resize, machines } => {
                machines.iter().for_each(|gone| self.mark(&gone.machine, Some(Mark::Ours)));
                self.resize(&resize.group, resize.to, FIELD_MANAGER);
            }
            Action::Unmark { machine, .. } => self.mark(machine, None),
            Action::Taint { node, cordon, .. } => self.edit_node(&node.key.name, |node| {
                let cordons = *cordon && !node.cordoned;
                node.removal_note.get_or_insert(if cordons { RemovalNote::Cordoned } else { RemovalNote::Tainted });
                set_taint(node, keys::DELETION_TAINT, Some((stamp, Effect::NoSchedule)));
                set_cordon(node, node.cordoned || cordons);
            }),
            Action::Release { node, uncordon, .. } => {
                self.edit_node(&node.key.name, |node| {
                    let is_ours = node.removal_note.take().map_or(*uncordon, |note| note == RemovalNote::Cordoned);
                    set_taint(node, keys::DELETION_TAINT, None);
                    set_cordon(node, node.cordoned && !is_ours);
                });
                self.start_daemons(&node.key.name);
            }
            Action::SoftTaint { node, on } => self.edit_node(&node.key.name, |node| {
                set_taint(node, keys::CANDIDATE_TAINT, on.then_some((stamp, Effect::PreferNoSchedule)));
            }),
            Action::SteeringTaint { node, cost } => self.edit_node(&node.key.name, |node| {
                let taint = cost.map(|cost| (cost.unsigned_abs().to_string(), Effect::PreferNoSchedule));
                set_taint(node, keys::STEERING_TAINT, taint);
            }),
            Action::SetDeletionCost { pod, cost } => {
                self.edit_pod(&pod.key, |pod| Arc::make_mut(&mut pod.attributes).set_own_deletion_cost(*cost));
            }
            Action::Detach { pod, .. } => self.set_detached(&pod.key, true),
            Action::Reattach { pod, .. } => self.set_detached(&pod.key, false),
            Action::Evict { pod, grace_seconds, .. } | Action::EvictOrphan { pod, grace_seconds, .. } => {
                return self.evict(&pod.key, Some(*grace_seconds));
            }
            Action::Answer { .. } => return Outcome::Failed("ProvisioningRequests are not simulated".into()),
        }
        Outcome::Done
    }

    fn mark(&mut self, id: &ObjectId, mark: Option<Mark>) {
        if let Some(instance) = self.instances.get_mut(id) {
            instance.machine.mark = mark;
            self.snapshot.put(id.clone(), Object::Machine(Box::new(instance.machine.clone())));
        }
    }
}
