//! The largest scenario that is played. Whatever can be told beforehand is refused before the run begins.

use std::time::Duration;

use anyhow::{Result, ensure};
use bellows_core::time::Span;

use super::{Change, Scenario, Wave};

/// At one time.
pub(crate) const MAX_PODS: usize = 500_000;
pub(crate) const MAX_NODES: usize = 10_000;
pub(super) const MAX_STEPS: usize = 10_000;
/// Changes of replicas and arrivals of pods, over all loads.
pub(super) const MAX_LOAD_EVENTS: u64 = 10_000_000;
const MAX_DURATION: Duration = Duration::from_hours(366 * 24);

impl Scenario {
    pub(crate) fn check_limits(&self) -> Result<()> {
        let (name, duration) = (&self.name, self.duration());
        ensure!(
            duration <= MAX_DURATION,
            "{name}: the duration {} is past the limit of 366d; shorten it",
            Span(duration)
        );
        ensure!(!duration.is_zero(), "{name}: the duration is zero; give one such as 1h");
        for step in self.steps.iter().chain([&self.start]) {
            let origin = &step.origin;
            ensure!(
                step.at <= duration,
                "{origin}: the step comes after the end at {}; raise the duration",
                Span(duration)
            );
            for change in &step.changes {
                match change {
                    Change::Scale(_, replicas) => check_pods(origin, u64::from(*replicas))?,
                    Change::Apply(manifests) => {
                        let replicas =
                            manifests.iter().filter_map(|manifest| manifest.object["spec"]["replicas"].as_u64());
                        let file = manifests.first().map(|first| first.file.display().to_string()).unwrap_or_default();
                        check_pods(&file, replicas.fold(0, u64::saturating_add))?;
                    }
                    _ => {}
                }
            }
        }
        let mut events = 0u64;
        for load in &self.load {
            let times =
                |every| load.until.min(duration).saturating_sub(load.start).div_duration_f64(every).ceil() as u64;
            let (more, at_once) = match &load.wave {
                Wave::Ramp { from, to, every } => (times(*every), u64::from(*from.max(to))),
                Wave::Cycle { max, every, .. } => (times(*every), u64::from(*max)),
                Wave::Jobs { pods, every, run_time: [shortest, _] } => {
                    let overlapping = times(*every).min(shortest.div_duration_f64(*every).max(1.0) as u64);
                    (
                        times(*every).saturating_mul(u64::from(*pods.max(&1))),
                        overlapping.saturating_mul(u64::from(*pods)),
                    )
                }
                Wave::Demand(_) => (0, 0),
                Wave::Trace(tasks) => {
                    let counts = || tasks.iter().map(|task| u64::from(task.count));
                    (counts().sum(), counts().max().unwrap_or(0))
                }
            };
            check_pods(&load.origin, at_once)?;
            events = events.saturating_add(more);
            let origin = &load.origin;
            ensure!(
                events <= MAX_LOAD_EVENTS,
                "{origin}: the load is past the limit of {MAX_LOAD_EVENTS} changes and arrivals; thin it out"
            );
        }
        Ok(())
    }
}

fn check_pods(origin: &str, pods: u64) -> Result<()> {
    ensure!(pods <= MAX_PODS as u64, "{origin}: {pods} replicas are past the limit of {MAX_PODS} pods; use fewer");
    Ok(())
}
