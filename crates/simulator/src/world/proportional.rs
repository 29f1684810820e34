//! Plays each Deployment that runs cluster-proportional-autoscaler or `bellows proportional`, as the latter behaves
//! with every watch allowed. It is at work while it has a Ready pod.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use bellows_core::Time;
use bellows_core::proportional::{CountedNode, Desired, Params, Rescale, SizeHistory, WriteHistory};
use bellows_ingest::settings::proportional::{self, Settings, Target};
use bellows_platform::manifest::{name, namespace};
use serde_json::json;

use super::World;
use super::event_queue::Event;
use crate::outcome::{Replicas, ScaledWorkload, TimelineEvent};
use crate::scenario::{MAX_PODS, Name, closest};

#[derive(Default)]
pub(super) struct Proportional {
    /// By Deployment.
    autoscalers: BTreeMap<Name, Autoscaler>,
    /// By Deployment and target. They outlast both.
    targets: BTreeMap<(Name, Name), ScaledTarget>,
    /// The times for which an event is queued.
    wakes: BTreeSet<Time>,
}

struct Autoscaler {
    settings: Settings,
    /// `None` while no pod is Ready.
    process: Option<Process>,
}

/// What a restart loses.
struct Process {
    /// The last good ones.
    params: Option<Params>,
    sizes: SizeHistory,
    nodes_changed: bool,
    manifests_changed: bool,
    /// What the timeline has been told is wrong.
    problems: Vec<String>,
}

#[derive(Default)]
struct ScaledTarget {
    writes: WriteHistory,
    replicas: Option<Replicas>,
    changes: u64,
}

impl Proportional {
    pub fn nodes_changed(&mut self) {
        for process in self.autoscalers.values_mut().flat_map(|autoscaler| &mut autoscaler.process) {
            process.nodes_changed = true;
        }
    }

    pub fn results(&self) -> Vec<ScaledWorkload> {
        let result = |((autoscaler, workload), scaled): (&(Name, Name), &ScaledTarget)| ScaledWorkload {
            workload: workload.to_string(),
            autoscaler: autoscaler.to_string(),
            replicas: scaled.replicas,
            changes: scaled.changes,
        };
        self.targets.iter().map(result).collect()
    }
}

fn name_of(target: &Target, settings: &Settings) -> Name {
    Name { kind: target.kind.into(), namespace: settings.namespace.clone(), name: target.name.clone() }
}

impl World {
    /// Follows a step, which may have changed any manifest.
    pub(super) fn find_proportional_autoscalers(&mut self) {
        let deployments = self.declared("Deployment");
        let found: Vec<_> = deployments.filter_map(|d| Some((Name::of(d), proportional::of_deployment(d)?))).collect();
        let mut before = std::mem::take(&mut self.proportional.autoscalers);
        for (deployment, settings) in found {
            let settings = match settings {
                Ok(settings) => settings,
                Err(why) => {
                    self.warnings.insert(format!("{deployment} scales nothing: {why}"));
                    continue;
                }
            };
            self.warnings.extend(settings.warnings.iter().map(|warning| format!("{deployment}: {warning}")));
            for target in &settings.targets {
                self.proportional.targets.entry((deployment.clone(), name_of(target, &settings))).or_default();
            }
            // Other arguments mean another pod.
            let process = before.remove(&deployment).filter(|old| old.settings == settings).and_then(|old| old.process);
            let process = process.map(|process| Process { manifests_changed: true, ..process });
            self.proportional.autoscalers.insert(deployment, Autoscaler { settings, process });
        }
    }

    /// Returns whether any workload was scaled.
    pub(super) fn scale_proportionally(&mut self) -> Result<bool> {
        let (mut autoscalers, mut scaled) = (std::mem::take(&mut self.proportional.autoscalers), false);
        for (deployment, Autoscaler { settings, process }) in &mut autoscalers {
            if self.workload_ids.get(deployment).is_none_or(|id| self.workloads[*id].ready == 0) {
                *process = None;
                continue;
            }
            let process = process.get_or_insert_with(|| Process {
                params: None,
                sizes: SizeHistory::new(settings.poll_period),
                nodes_changed: true,
                manifests_changed: true,
                problems: Vec::new(),
            });
            if std::mem::take(&mut process.manifests_changed) {
                self.read_manifests(deployment, settings, process);
            }
            if std::mem::take(&mut process.nodes_changed) {
                let nodes = self.snapshot.nodes().map(|node| CountedNode {
                    selected: settings.node_labels.matches(&node.labels),
                    ready: node.conditions_ready,
                    cordoned: node.cordoned,
                    milli_cpu: node.allocatable.milli_cpu,
                });
                if self.settling {
                    process.sizes = SizeHistory::new(settings.poll_period);
                }
                process.sizes.record(nodes.collect(), true, self.now);
            }
            let Some(desired) = process.params.as_ref().and_then(|params| process.sizes.desired(params, self.now))
            else {
                continue;
            };
            if desired.at_most > desired.replicas {
                self.wake_proportional(process.sizes.next_change(self.now));
            }
            for target in &settings.targets {
                scaled |= self.scale_target(deployment, settings, target, desired)?;
            }
        }
        self.proportional.autoscalers = autoscalers;
        Ok(scaled)
    }

    /// Takes the parameters from the ConfigMap, and says what is wrong with them or with the targets.
    fn read_manifests(&mut self, deployment: &Name, settings: &Settings, process: &mut Process) {
        let map =
            Name { kind: "ConfigMap".into(), namespace: settings.namespace.clone(), name: settings.config_map.clone() };
        if let Some(data) = &settings.default_params {
            let metadata = json!({ "name": map.name, "namespace": map.namespace });
            let created = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data });
            self.manifests.entry(map.clone()).or_insert(created);
        }
        let mut problems = Vec::new();
        match self.manifests.get(&map).map(|found| proportional::parse(&found["data"])) {
            Some(Ok(parsed)) => {
                self.warnings.extend(parsed.warnings.iter().map(|warning| format!("{map}: {warning}")));
                process.params = Some(parsed.params);
            }
            Some(Err(error)) if process.params.is_some() => {
                problems.push(format!("{deployment} keeps its last good parameters, as {map} is not valid: {error}"));
            }
            Some(Err(error)) => problems.push(format!("{deployment} scales nothing, as {map} is not valid: {error}")),
            None => {
                process.params = None;
                problems.push(format!(
                    "{deployment} scales nothing, as there is no {map}; add it, or give --default-params"
                ));
            }
        }
        for target in &settings.targets {
            let workload = name_of(target, settings);
            if !self.workload_ids.contains_key(&workload) {
                let hint = closest(&workload.to_string(), self.workload_ids.keys().map(ToString::to_string));
                problems.push(format!("{deployment} cannot scale {workload}, which does not exist{hint}"));
            }
            let others =
                self.declared("HorizontalPodAutoscaler").filter(|other| namespace(other) == settings.namespace);
            let other = others.filter(|other| target.is(&other["spec"]["scaleTargetRef"])).map(name).next();
            self.warnings.extend(other.map(|other| format!("{deployment}: {}", target.conflict_with(other))));
        }
        for text in problems.iter().filter(|problem| !process.problems.contains(problem)) {
            self.note(TimelineEvent::NotScaled { autoscaler: deployment.to_string(), text: text.clone() });
            self.warnings.insert(text.clone());
        }
        process.problems = problems;
    }

    fn scale_target(
        &mut self,
        deployment: &Name,
        settings: &Settings,
        target: &Target,
        desired: Desired,
    ) -> Result<bool> {
        let workload = name_of(target, settings);
        let Some(&id) = self.workload_ids.get(&workload) else { return Ok(false) };
        let scaled = self.proportional.targets.entry((deployment.clone(), workload.clone())).or_default();
        let (now, before) = (self.now, self.workloads[id].replicas);
        let rescale = desired.rescale(before);
        let wait = rescale.and_then(|rescale| scaled.writes.wait(rescale.to, settings.poll_period, now));
        let rescale = rescale.filter(|_| wait.is_none());

        let last = rescale.map_or(before, |rescale| rescale.to);
        let first = if self.settling { last } else { before };
        scaled.replicas = Some(Replicas::after(scaled.replicas.filter(|_| !self.settling), first, last));

        let Some(rescale) = rescale else {
            self.wake_proportional(wait);
            return Ok(false);
        };
        ensure!(
            rescale.to as usize <= MAX_PODS,
            "{deployment} would scale {workload} {rescale}, past the limit of {MAX_PODS} pods; give its parameters a max"
        );
        scaled.writes.record(rescale.to, now);
        scaled.changes += u64::from(!self.settling);
        if scaled.writes.is_disputed(now) {
            self.warnings.insert(format!("{deployment} keeps undoing another change of the replicas of {workload}"));
        }
        self.set_replicas(id, rescale.to);
        let Rescale { from, to, count } = rescale;
        self.note(TimelineEvent::Scaled { workload: workload.to_string(), from, to, count });
        Ok(true)
    }

    fn wake_proportional(&mut self, at: Option<Time>) {
        let wakes = &mut self.proportional.wakes;
        wakes.retain(|queued| *queued > self.now);
        if let Some(at) = at.filter(|at| wakes.insert(*at)) {
            self.event_queue.add(at, Event::Proportional);
        }
    }
}
