//! HorizontalPodAutoscalers, driven by the scenario's demand.

mod algorithm;
mod spec;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use algorithm::{History, Reading};
use anyhow::Result;
use bellows_platform::manifest::items;
use serde::Deserialize;
use serde_json::Value;
use spec::{Metric, Spec, Target};

use super::World;
use super::event_queue::Event;
use crate::outcome::{Replicas, ScaledSample, ScaledWorkload, TimelineEvent};
use crate::scenario::{Amount, Demand, Name};
use crate::scheduler::WorkloadId;

const SYNC_PERIOD: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct Hpas {
    autoscalers: BTreeMap<Name, Hpa>,
    /// With the start and the end of their loads.
    demands: BTreeMap<Name, Vec<(Arc<Demand>, Duration, Duration)>>,
    /// The workloads whose replicas the scenario sets itself. Without demand, these are only kept within bounds.
    pub scaled_directly: BTreeSet<WorkloadId>,
    /// Those of a real cluster, whose demand is what its replicas serve now unless the scenario gives another.
    held: BTreeSet<Name>,
    is_queued: bool,
    /// By autoscaler. They outlast it.
    results: BTreeMap<Name, ScaledWorkload>,
}

struct Hpa {
    spec: Spec,
    history: History,
    /// What one pod requests and is limited to, for each metric. `None` after a step, which may have changed that.
    sizes: Option<Vec<[f64; 2]>>,
    /// At the last sync.
    needed: Option<f64>,
}

impl Hpas {
    pub fn remove(&mut self, name: &Name) {
        self.autoscalers.remove(name);
    }

    pub fn hold(&mut self, name: &Name) {
        self.held.extend(self.autoscalers.contains_key(name).then(|| name.clone()));
    }

    pub fn add_demand(&mut self, workload: Name, demand: Arc<Demand>, start: Duration, until: Duration) {
        self.demands.entry(workload).or_default().push((demand, start, until));
    }

    pub fn manifests_changed(&mut self) {
        self.autoscalers.values_mut().for_each(|hpa| hpa.sizes = None);
    }

    /// A real cluster may have hundreds that do nothing.
    pub fn results(&self) -> Vec<ScaledWorkload> {
        let has_demand = |name: &Name| self.autoscalers.get(name).is_some_and(|hpa| hpa.needed.is_some());
        let tells = |(name, result): &(&Name, &ScaledWorkload)| {
            result.changes > 0 || !self.held.contains(name) || has_demand(name)
        };
        self.results.iter().filter(tells).map(|(_, result)| result.clone()).collect()
    }

    /// `None` if the scenario gives none for this metric.
    fn demand(&self, workload: &Name, metric: &str, elapsed: Duration) -> Option<f64> {
        let loads = self.demands.get(workload)?.iter().filter(|(demand, ..)| demand.metric == metric);
        let amount = |(demand, start, until): &(Arc<Demand>, Duration, Duration)| {
            if (*start..*until).contains(&elapsed) { demand.at(elapsed, *start) } else { 0.0 }
        };
        loads.map(amount).reduce(|sum, more| sum + more)
    }
}

impl World {
    pub(super) fn apply_hpa(&mut self, name: Name, object: &Value) -> Result<()> {
        let spec = Spec::read(object)?;
        let history = self.hpas.autoscalers.remove(&name).map(|known| known.history).unwrap_or_default();
        self.hpas.autoscalers.insert(name, Hpa { spec, history, sizes: None, needed: None });
        if !std::mem::replace(&mut self.hpas.is_queued, true) {
            self.event_queue.add(self.now, Event::HpaSync);
        }
        Ok(())
    }

    pub(super) fn sync_hpas(&mut self) {
        let mut autoscalers = std::mem::take(&mut self.hpas.autoscalers);
        autoscalers.iter_mut().for_each(|(name, hpa)| self.sync_hpa(name, hpa));
        self.hpas.is_queued = !autoscalers.is_empty();
        self.hpas.autoscalers = autoscalers;
        if self.hpas.is_queued {
            self.event_queue.add(self.now + SYNC_PERIOD, Event::HpaSync);
        }
    }

    fn sync_hpa(&mut self, name: &Name, Hpa { spec, history, sizes, needed }: &mut Hpa) {
        let Some(&id) = self.workload_ids.get(&spec.target) else { return };
        let (current, ready) = (self.workloads[id].replicas, self.workloads[id].ready);
        let sizes = sizes.get_or_insert_with(|| spec.metrics.iter().map(|metric| self.pod_size(id, metric)).collect());
        let (mut readings, mut is_blind) = (Vec::new(), false);
        for (metric, &[request, limit]) in spec.metrics.iter().zip(&*sizes) {
            let demand = self.hpas.demand(&spec.target, &metric.name, self.now.since(self.origin));
            if matches!(metric.target, Target::Utilization(_)) && request == 0.0 {
                is_blind = true;
                let why = format!("a container of {} does not request it", spec.target);
                self.warnings.insert(format!("{name} cannot scale on {}, as {why}", metric.name));
            } else {
                readings.extend(demand.map(|demand| Reading { target: metric.target, demand, request, limit }));
            }
        }
        *needed = readings.iter().filter_map(Reading::needed).reduce(f64::max);
        // With a metric that cannot be read, the controller does not scale down.
        let keeps_replicas = self.hpas.scaled_directly.contains(&id) || self.hpas.held.contains(name);
        let is_held = is_blind || (readings.is_empty() && keeps_replicas);
        let least = if is_held { current } else { 0 };
        let replicas = if current == 0 && spec.min > 0 {
            // Scaling a workload to zero turns its autoscaler off.
            0
        } else if self.settling {
            let at_rest = needed.map_or(if readings.is_empty() { 0 } else { current }, |needed| needed.ceil() as u32);
            at_rest.max(least).clamp(spec.min, spec.max)
        } else {
            let proposal = readings.iter().map(|reading| reading.proposal(spec, current, ready)).fold(least, u32::max);
            history.decide(spec, current, proposal, self.now)
        };
        let first = if self.settling { replicas } else { current };
        let (workload, changed) = (&spec.target, replicas != current);
        let result = self.hpas.results.entry(name.clone()).or_insert_with(|| ScaledWorkload {
            workload: workload.to_string(),
            autoscaler: name.to_string(),
            replicas: None,
            changes: 0,
        });
        result.replicas = Some(Replicas::after(result.replicas, first, replicas));
        result.changes += u64::from(first != replicas);
        if changed {
            self.set_replicas(id, replicas);
            self.note(TimelineEvent::Rescaled { workload: workload.to_string(), from: current, to: replicas });
        }
    }

    /// The request of one pod, which is 0 unless each container has one, and its limit.
    fn pod_size(&self, id: WorkloadId, metric: &Metric) -> [f64; 2] {
        let workload = &self.workloads[id];
        let Some(manifest) = self.manifests.get(&workload.name) else {
            let request = workload.pod_template.pod.shape.requests.get(&metric.name) as f64;
            return [if metric.name == "cpu" { request / 1000.0 } else { request }, f64::INFINITY];
        };
        let mut spec = manifest["spec"]["template"]["spec"].clone();
        // It was admitted when it was applied.
        let _ = self.admit(&mut spec, &workload.name.namespace);
        let sidecars = items(&spec["initContainers"]).iter().filter(|container| container["restartPolicy"] == "Always");
        let containers = items(&spec["containers"]).iter().chain(sidecars);
        let counted = containers.filter(|one| metric.container.as_ref().is_none_or(|name| one["name"] == **name));
        let sum = |list: &str| -> Option<f64> {
            counted.clone().map(|one| Some(Amount::deserialize(&one["resources"][list][&metric.name]).ok()?.0)).sum()
        };
        [sum("requests").unwrap_or(0.0), sum("limits").unwrap_or(f64::INFINITY)]
    }

    /// The workloads that have demand.
    pub(super) fn sample_hpas(&self) -> BTreeMap<String, ScaledSample> {
        let sample = |hpa: &Hpa| {
            let workload = &self.workloads[*self.workload_ids.get(&hpa.spec.target)?];
            let sample = ScaledSample { demand: hpa.needed?, replicas: workload.replicas, ready: workload.ready };
            Some((workload.name.to_string(), sample))
        };
        self.hpas.autoscalers.values().filter_map(sample).collect()
    }

    pub(super) fn hpa_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let specs = || self.hpas.autoscalers.iter().map(|(name, hpa)| (name, &hpa.spec));
        for (name, Spec { target, .. }) in specs().filter(|(name, _)| !self.hpas.results.contains_key(name)) {
            let hint = crate::scenario::closest(&target.to_string(), self.workload_ids.keys().map(ToString::to_string));
            warnings.push(format!("{name} scales nothing, as {target} is not simulated or does not exist{hint}"));
        }
        let measured: BTreeSet<_> =
            specs().flat_map(|(_, spec)| spec.metrics.iter().map(|metric| (&spec.target, &metric.name))).collect();
        for (workload, loads) in &self.hpas.demands {
            for (demand, ..) in loads.iter().filter(|(demand, ..)| !measured.contains(&(workload, &demand.metric))) {
                let metric = &demand.metric;
                warnings.push(format!(
                    "the demand for {metric:?} is ignored, as no HorizontalPodAutoscaler scales {workload} on it"
                ));
            }
        }
        warnings
    }
}
