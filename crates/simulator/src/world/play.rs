//! The main loop: steps, events, passes and samples, in order of time.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::autoscaler::Watch;
use super::frames::{Frame, Frames, Stopped};
use super::record::stuck_reasons;
use super::{Pass, Requeue, World};
use crate::outcome::{self, Run, StepResult, Summary, TimelineEvent};
use crate::scenario::{Change, MAX_NODES, Scenario, Step};

const SAMPLES: u32 = 400;

#[derive(Default)]
pub struct Options<'a> {
    /// Whether to keep the moments that a report shows.
    pub moments: bool,
    /// Called with every pass of the planner.
    pub watch: Option<&'a mut dyn FnMut(Pass<'_>)>,
}

impl Scenario {
    /// Plays the scenario to its end. The same scenario always gives the same run.
    pub fn play(&self, options: Options<'_>) -> Result<Run> {
        self.check_limits()?;
        let mut world = World::new(self);
        world.recording.moments = options.moments.then(Vec::new);
        world.prepare(self)?;
        world.play(self, &mut { options.watch }, None)
    }

    /// Plays the scenario, and hands `show` the cluster at `first`, and then at each time since the start that it asks
    /// for. A time past the end gives the end, which is the last frame. `None` ends the run there.
    pub fn show(&self, first: Duration, show: &mut dyn FnMut(Frame) -> Option<Duration>) -> Result<()> {
        self.check_limits()?;
        let mut world = World::new(self);
        world.prepare(self)?;
        match world.play(self, &mut None, Some(Frames { next: first, show })) {
            Err(error) if !error.is::<Stopped>() => Err(error),
            _ => Ok(()),
        }
    }
}

impl World {
    fn prepare(&mut self, scenario: &Scenario) -> Result<()> {
        if let Some(cluster) = &scenario.cluster {
            (self.snapshot, self.autoscaler.memory) = (cluster.snapshot.clone(), cluster.memory.clone());
            self.warnings.extend(cluster.warnings.iter().cloned());
            if let Some(group) = self.snapshot.groups().find(|group| group.replicas as usize > MAX_NODES) {
                bail!("{}: {} replicas are past the limit of {MAX_NODES} nodes", group.id, group.replicas);
            }
            self.adopt_settings(cluster)?;
            self.adopt();
            self.adopt_manifests(&cluster.manifests);
            self.resume_machines();
        }
        self.settling = true;
        for daemon_set in bellows_platform::daemon_sets(bellows_platform::cloud::DEFAULT)
            .into_iter()
            .filter(|_| scenario.platform_daemon_sets)
        {
            self.apply(daemon_set)?;
        }
        self.take(&scenario.start)?;
        scenario.load.iter().try_for_each(|load| self.add_load(load))?;
        self.settle()?;
        self.settling = false;
        self.requeue(Requeue::Urgent);
        Ok(())
    }

    fn take(&mut self, step: &Step) -> Result<()> {
        for change in &step.changes {
            match change {
                // A manifest's error names its own file and line.
                Change::Apply(_) => self.change(change)?,
                _ => self.change(change).with_context(|| step.origin.clone())?,
            }
        }
        self.hpas.manifests_changed();
        self.find_proportional_autoscalers();
        self.review_bills();
        Ok(())
    }

    fn play(mut self, scenario: &Scenario, watch: &mut Watch<'_>, mut frames: Option<Frames<'_>>) -> Result<Run> {
        let (duration, unnamed) = (scenario.duration(), Step { name: "start".into(), ..Step::default() });
        let opening = scenario.steps.first().is_none_or(|first| !first.at.is_zero()).then_some(&unnamed);
        let steps: Vec<_> = opening.into_iter().chain(&scenario.steps).collect();
        let (mut results, mut samples) = (Vec::new(), Vec::new());
        for (index, step) in steps.iter().enumerate() {
            let before = self.totals();
            self.totals.longest_in_step = Duration::ZERO;
            self.note(TimelineEvent::Step { name: step.name.clone() });
            self.take(step)?;
            self.settle()?;
            let end = steps.get(index + 1).map_or(duration, |next| next.at);
            loop {
                let due = duration * samples.len() as u32 / SAMPLES;
                if due > end || (due == end && index + 1 < steps.len()) {
                    break;
                }
                self.show_until(due, &step.name, &mut frames)?;
                self.run_until(due, watch)?;
                samples.push(self.sample());
            }
            // Steps of one instant reach the autoscaler together, unless its answer to the first is expected.
            if step.at < end || index + 1 == steps.len() || step.expect.is_some() {
                self.show_until(end, &step.name, &mut frames)?;
                self.run_until(end, watch)?;
            }
            let result = self.result_since(&before);
            let mismatches =
                step.expect.iter().flat_map(|expect| expect.mismatches(&result, self.longest_wait())).collect();
            let (at, name, checked) = (step.at.as_secs_f64(), step.name.clone(), step.expect.is_some());
            results.push(StepResult { at, name, checked, mismatches, ..result });
            if self.recording.moments.is_some() {
                self.keep_moment(&self.latest_report(), [].iter());
            }
        }
        if let Some(frames) = frames {
            (frames.show)(self.frame(steps.last().map_or("", |step| &step.name)));
        }
        let (summary, whole) = (self.summary(), self.result_since(&StepResult::default()));
        Ok(Run {
            version: outcome::VERSION,
            name: scenario.name.clone(),
            duration: duration.as_secs_f64(),
            mismatches: scenario
                .expect
                .iter()
                .flat_map(|expect| expect.mismatches(&whole, summary.wait.worst))
                .collect(),
            summary,
            steps: results,
            proportional: self.proportional.results(),
            horizontal: self.hpas.results(),
            settings: self.changed_settings(),
            settings_source: match &scenario.cluster {
                Some(cluster) => format!("{}. {}", self.settings_source(), cluster.what_moves_it()),
                None => format!("{}.", self.settings_source()),
            },
            warnings: self.all_warnings(),
            timeline: self.totals.timeline,
            omitted: self.totals.omitted,
            samples,
            moments: self.recording.moments.unwrap_or_default(),
        })
    }

    /// Shows the frames that are due before `elapsed`.
    fn show_until(&mut self, elapsed: Duration, step: &str, frames: &mut Option<Frames<'_>>) -> Result<()> {
        while let Some(frames) = frames.as_mut().filter(|frames| frames.next < elapsed) {
            self.run_until(frames.next.max(self.now.since(self.origin)), &mut None)?;
            frames.next = (frames.show)(self.frame(step)).ok_or_else(|| anyhow!(Stopped))?;
        }
        Ok(())
    }

    fn run_until(&mut self, elapsed: Duration, watch: &mut Watch<'_>) -> Result<()> {
        let end = self.origin + elapsed;
        while let Some(next) =
            [self.event_queue.next_time(), self.next_pass()].into_iter().flatten().min().filter(|next| *next <= end)
        {
            self.now = next;
            self.settle()?;
            if self.next_pass() == Some(next) {
                self.pass(watch);
                self.settle()?;
            }
        }
        self.now = end;
        Ok(())
    }

    fn totals(&self) -> StepResult {
        let totals = &self.totals;
        let (added, removed, evictions, cost) =
            (totals.added, totals.removed, totals.evictions, totals.bill(self.now).cost);
        StepResult { added, removed, evictions, cost, ..StepResult::default() }
    }

    fn result_since(&self, before: &StepResult) -> StepResult {
        let now = self.totals();
        StepResult {
            groups: self.group_sizes(),
            pending: self.pending(),
            reasons: stuck_reasons(&self.autoscaler.last_plan.report),
            added: now.added - before.added,
            removed: now.removed - before.removed,
            evictions: now.evictions - before.evictions,
            cost: now.cost - before.cost,
            ..now
        }
    }

    /// How long each pod that has no node yet has waited.
    fn open_waits(&self) -> impl Iterator<Item = Duration> {
        let waiting = self.snapshot.unbound_pods().filter_map(|pod| self.workload_pods.get(&pod.key)?.waiting_since);
        waiting.map(|since| self.now.since(since))
    }

    /// The longest wait that ended in this step or is still running, in seconds.
    fn longest_wait(&self) -> f64 {
        self.open_waits().fold(self.totals.longest_in_step, Duration::max).as_secs_f64()
    }

    fn summary(&mut self) -> Summary {
        self.open_waits().collect::<Vec<_>>().into_iter().for_each(|waited| self.totals.pod_waited(waited));
        let (totals, bill) = (&self.totals, self.totals.bill(self.now));
        let [cpu_utilization, memory_utilization] =
            self.recording.usage.map(|[requested, size]| if size > 0.0 { requested / size } else { 0.0 });
        Summary {
            cost: bill.cost,
            cost_is_estimate: totals.has_estimates,
            node_hours: bill.hours,
            pod_starts: totals.starts,
            wait: totals.waits(),
            evictions: totals.evictions,
            preemptions: totals.preemptions,
            drifted_nodes: totals.drifted,
            expired_nodes: totals.expired,
            started_before_evicting: totals.started_first,
            cpu_utilization,
            memory_utilization,
            passes: totals.passes,
        }
    }
}
