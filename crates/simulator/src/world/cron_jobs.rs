//! CronJobs, which start Jobs on a schedule.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bellows_core::Time;
use bellows_ingest::units::{parse_duration, parse_time, parse_time_zone};
use bellows_platform::keys::RUN_TIME;
use bellows_platform::manifest::{annotation, text};
use croner::parser::{CronParser, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Value, json};

use super::World;
use super::event_queue::Event;
use super::workloads::OwnerKind;
use crate::scenario::{Name, merge};
use crate::scheduler::WorkloadId;

/// Of a pod that is not annotated with one.
const USUAL_RUN_TIME: &str = "1m";

pub(super) type CronJobs = BTreeMap<Name, CronJob>;

pub(super) struct CronJob {
    schedule: Schedule,
    concurrency: Concurrency,
    deadline: Duration,
    /// The manifest of its Jobs, without a name.
    job: Value,
    next: Option<Time>,
    /// When the latest Job was due that has not started.
    due: Option<Time>,
    /// A finished Job's workload is used again, so that their number does not grow with the run.
    jobs: Vec<WorkloadId>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
enum Concurrency {
    #[default]
    Allow,
    Forbid,
    Replace,
}

enum Schedule {
    Every(Duration),
    Cron(Box<croner::Cron>, TimeZone),
}

impl Schedule {
    fn read(spec: &Value) -> Result<Schedule> {
        let written = text(&spec["schedule"]).trim();
        if let Some(period) = written.strip_prefix("@every ") {
            return Ok(Schedule::Every(parse_duration(period).context("spec.schedule")?.max(Duration::from_secs(1))));
        }
        let zone = spec["timeZone"].as_str().map_or(Ok(TimeZone::UTC), parse_time_zone);
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
        let cron = parser.build().parse(&written.replace("@midnight", "@daily")).map_err(|why| {
            anyhow!(
                "spec.schedule: {written:?} is not a schedule such as \"30 2 * * *\" ({})",
                why.to_string().escape_debug()
            )
        })?;
        Ok(Schedule::Cron(Box::new(cron), zone.map_err(|why| anyhow!("spec.{why}"))?))
    }

    /// As in Kubernetes, a time that a change of clocks skips does not run, and one that it repeats runs twice.
    fn after(&self, Time(now): Time) -> Option<Time> {
        let (cron, zone) = match self {
            Schedule::Every(period) => return Some(Time(now) + *period),
            Schedule::Cron(cron, zone) => (cron, zone),
        };
        let mut from = Timestamp::from_second(now.div_euclid(1000) + 1).ok()?;
        loop {
            let offset = i64::from(zone.to_offset(from).seconds());
            let local = chrono::DateTime::from_timestamp(from.as_second() + offset, 0)?;
            let next = cron.find_next_occurrence(&local, true).ok()?.timestamp() - offset;
            match zone.following(from).next().filter(|change| change.timestamp().as_second() <= next) {
                Some(change) => from = change.timestamp(),
                None => return Some(Time(next * 1000)),
            }
        }
    }
}

/// Has a real CronJob's pods run for as long as its last Job took, if that has succeeded and they name no time.
pub(super) fn time_by_last_job(cron_job: &mut Value) {
    let time = |field: &str| parse_time(text(&cron_job["status"][field])).ok();
    let took = time("lastSuccessfulTime").zip(time("lastScheduleTime")).map(|(end, start)| end.since(start).as_secs());
    if let Some(seconds @ 1..) = took
        && let Some(template) = cron_job.pointer_mut("/spec/jobTemplate/spec/template")
        && annotation(template, RUN_TIME).is_none()
    {
        merge(template, &json!({ "metadata": { "annotations": { RUN_TIME: format!("{seconds}s") } } }));
    }
}

impl World {
    pub(super) fn apply_cron_job(&mut self, name: Name, object: &Value) -> Result<()> {
        let spec = &object["spec"];
        let schedule = Schedule::read(spec)?;
        let concurrency = Option::deserialize(&spec["concurrencyPolicy"]).context("spec.concurrencyPolicy")?;
        let metadata = json!({ "name": name.name, "namespace": name.namespace });
        let mut job = json!({ "kind": "Job", "metadata": metadata, "spec": spec["jobTemplate"]["spec"] });
        ensure!(job["spec"]["template"].is_object(), "spec.jobTemplate.spec.template is missing; add it");
        if annotation(&job["spec"]["template"], RUN_TIME).is_none() {
            merge(
                &mut job["spec"]["template"],
                &json!({ "metadata": { "annotations": { RUN_TIME: USUAL_RUN_TIME } } }),
            );
            self.warnings.insert(format!(
                "the pods of {name} are taken to run for {USUAL_RUN_TIME}; annotate them with {RUN_TIME} to change that"
            ));
        }
        // A mistake shows now, with its file, and not at the first run.
        self.pod_template(&job, 0)?;
        OwnerKind::of_job(&job)?;
        let known = self.cron_jobs.remove(&name);
        let next = schedule.after(self.now).filter(|_| spec["suspend"] != true);
        if let Some(next) = next.filter(|next| known.as_ref().is_none_or(|known| known.next != Some(*next))) {
            self.event_queue.add(next, Event::CronJob(name.clone()));
        }
        let (due, jobs) = known.map(|known| (known.due.filter(|_| next.is_some()), known.jobs)).unwrap_or_default();
        let deadline = spec["startingDeadlineSeconds"].as_u64().map_or(Duration::MAX, Duration::from_secs);
        let concurrency = concurrency.unwrap_or_default();
        self.cron_jobs.insert(name, CronJob { schedule, concurrency, deadline, job, next, due, jobs });
        Ok(())
    }

    pub(super) fn delete_cron_job(&mut self, name: &Name) {
        self.cron_jobs.remove(name).into_iter().flat_map(|gone| gone.jobs).for_each(|id| self.delete_workload(id));
    }

    pub(super) fn make_due(&mut self, name: &Name) {
        let now = self.now;
        if let Some(cron_job) = self.cron_jobs.get_mut(name).filter(|cron_job| cron_job.next == Some(now)) {
            (cron_job.due, cron_job.next) = (Some(now), cron_job.schedule.after(now));
            self.has_due_jobs = true;
            cron_job.next.into_iter().for_each(|next| self.event_queue.add(next, Event::CronJob(name.clone())));
        }
    }

    /// A Job that is forbidden to run beside the one before it starts when that has ended, unless it is too late.
    pub(super) fn start_due_jobs(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.has_due_jobs) {
            return Ok(());
        }
        let mut cron_jobs = std::mem::take(&mut self.cron_jobs);
        for (name, cron_job) in &mut cron_jobs {
            let Some(due) = cron_job.due else { continue };
            // A step may have deleted one.
            cron_job.jobs.retain(|id| matches!(self.workloads[*id].owner_kind, OwnerKind::Job { .. }));
            let is_active = |id: &WorkloadId| matches!(self.workloads[*id].owner_kind, OwnerKind::Job { left: 1.. });
            let (active, finished): (Vec<_>, Vec<_>) = cron_job.jobs.iter().copied().partition(is_active);
            if self.now.since(due) > cron_job.deadline {
                cron_job.due = None;
                continue;
            } else if cron_job.concurrency == Concurrency::Forbid && !active.is_empty() {
                self.has_due_jobs = true;
                continue;
            }
            for id in active.into_iter().filter(|_| cron_job.concurrency == Concurrency::Replace) {
                self.workloads[id].owner_kind = OwnerKind::Job { left: 0 };
                self.touch(id);
            }
            let unused = || {
                let names = (cron_job.jobs.len()..).map(|number| format!("{}-{number}", name.name));
                let mut names = names.map(|job| Name { kind: "Job".into(), name: job, ..name.clone() });
                names.find(|job| !self.workload_ids.contains_key(job)).expect("names do not run out")
            };
            let idle = finished.into_iter().find(|id| self.workloads[*id].pods.is_empty());
            let job_name = idle.map_or_else(unused, |id| self.workloads[id].name.clone());
            cron_job.job["metadata"]["name"] = job_name.name.clone().into();
            self.apply_workload(job_name.clone(), &cron_job.job, &Value::Null).with_context(|| name.to_string())?;
            let id = self.workload_ids[&job_name];
            self.workloads[id].owner_kind = OwnerKind::of_job(&cron_job.job)?;
            cron_job.jobs.extend(Some(id).filter(|id| !cron_job.jobs.contains(id)));
            cron_job.due = None;
        }
        self.cron_jobs = cron_jobs;
        Ok(())
    }
}
