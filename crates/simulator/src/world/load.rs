//! Load over time: replicas that follow a curve, and pods that arrive one by one.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bellows_core::model::*;
use serde_json::json;

use super::World;
use super::event_queue::Event;
use super::workloads::OwnerKind;
use crate::rng::SeededRng;
use crate::scenario::{Load, Name, Task, Wave, sine};
use crate::scheduler::WorkloadId;

pub(super) struct Driver {
    load: Load,
    workload: WorkloadId,
    rng: SeededRng,
    /// The next row of a trace.
    row: usize,
}

impl World {
    pub(super) fn add_load(&mut self, load: &Load) -> Result<()> {
        let index = self.drivers.len();
        let named = load.workload.as_ref().map(|target| self.find_workload(target)).transpose();
        let workload = match (&load.wave, named.with_context(|| load.origin.clone())?) {
            (Wave::Ramp { .. } | Wave::Cycle { .. }, Some(workload)) => {
                self.hpas.scaled_directly.insert(workload);
                workload
            }
            (Wave::Demand(demand), Some(workload)) => {
                self.hpas.add_demand(self.workloads[workload].name.clone(), demand.clone(), load.start, load.until);
                return Ok(());
            }
            (_, like) => self.add_tasks(index, like)?,
        };
        let rng = SeededRng::new(self.seed, &format!("load of {}", self.workloads[workload].name));
        self.drivers.push(Driver { load: load.clone(), workload, rng, row: 0 });
        self.event_queue.add(self.origin + load.start, Event::Load(index));
        Ok(())
    }

    /// A workload for pods that arrive one by one, made like another's or from a bare template.
    fn add_tasks(&mut self, index: usize, like: Option<WorkloadId>) -> Result<WorkloadId> {
        let bare = json!({
            "kind": "Job", "metadata": { "name": "trace", "namespace": "default" },
            "spec": { "template": { "spec": { "containers": [{ "name": "task" }] } } },
        });
        let (name, pod_template) = match like.map(|id| &self.workloads[id]) {
            Some(like) => (like.name.clone(), like.pod_template.clone()),
            None => (Name::of(&bare), self.pod_template(&bare, 0)?),
        };
        let name =
            if self.workload_ids.contains_key(&name) { Name { kind: format!("Load{index}"), ..name } } else { name };
        let id = self.add_workload(name, OwnerKind::Tasks, pod_template);
        if like.is_none() {
            self.set_replicas(id, 0);
        }
        Ok(id)
    }

    pub(super) fn drive(&mut self, index: usize) {
        let Driver { load, workload, rng, row } = &mut self.drivers[index];
        let (id, elapsed, until) = (*workload, self.now.since(self.origin), load.until);
        let since_start = elapsed.saturating_sub(load.start);
        let between = |low: u32, high: u32, share: f64| {
            (f64::from(low) + (f64::from(high) - f64::from(low)) * share).round() as u32
        };
        let next = match load.wave {
            Wave::Ramp { from, to, every } => {
                let share = since_start.div_duration_f64(until.saturating_sub(load.start).max(every)).min(1.0);
                self.set_replicas(id, between(from, to, share));
                (share < 1.0).then(|| (elapsed + every).min(until))
            }
            Wave::Cycle { min, max, period, peak, every } => {
                self.set_replicas(id, between(min, max, sine(elapsed, period, peak)));
                Some(elapsed + every)
            }
            Wave::Jobs { pods, every, run_time: [shortest, longest] } => {
                for run_time in (0..pods).map(|_| rng.between(shortest, longest)).collect::<Vec<_>>() {
                    self.start_pod(id, self.workloads[id].pod_template.pod.clone(), Some(run_time));
                }
                Some(elapsed + every).filter(|next| *next < until)
            }
            Wave::Demand(_) => None,
            Wave::Trace(ref tasks) => {
                let (tasks, start) = (Arc::clone(tasks), load.start);
                let due = *row..*row + tasks[*row..].partition_point(|task| task.at <= since_start);
                *row = due.end;
                tasks[due.clone()].iter().for_each(|task| self.start_task(id, task));
                tasks.get(due.end).map(|task| start + task.at)
            }
        };
        if let Some(next) = next.filter(|next| *next <= until && *next > elapsed) {
            self.event_queue.add(self.origin + next, Event::Load(index));
        }
    }

    fn start_task(&mut self, id: WorkloadId, task: &Task) {
        let mut pod = self.workloads[id].pod_template.pod.clone();
        let requests = &mut Arc::make_mut(&mut pod.shape).requests;
        (requests.milli_cpu, requests.memory) = (task.milli_cpu, task.memory);
        requests.set(bellows_platform::keys::GPU_RESOURCE, task.gpus);
        let run_time: Option<Duration> = task.run_time;
        for _ in 0..task.count {
            self.start_pod(id, Pod::clone(&pod), run_time);
        }
    }
}
