//! From files to a checked scenario.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bellows_core::model::Bounds;
use bellows_ingest::manifests::{self, Manifest};
use bellows_ingest::units::parse_time;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::format::{File, LoadEntry, StepEntry};
use super::limits::MAX_STEPS;
use super::render::{STANDARD_INPUT, is_rendered, left_out};
use super::{Boot, Change, Cluster, Demand, FILE_NAME, Load, Period, Scenario, Step, Wave, build, closest, trace};

const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

impl Scenario {
    /// Manifests that are played as they are.
    fn of_manifests(path: &Path) -> Result<Scenario> {
        let (manifests, shown) = (build(path)?, path.display());
        ensure!(!manifests.is_empty(), "{shown} has neither a {FILE_NAME} nor manifests; name a folder that has");
        let start =
            Step { changes: vec![Change::Apply(manifests.into())], origin: shown.to_string(), ..Step::default() };
        let name = if path.is_dir() { folder_name(path)? } else { "standard input".into() };
        Ok(Scenario { start, warnings: left_out(path), ..Scenario::empty(name) })
    }

    /// Reads a scenario's file or the folder that holds it, or else a folder of manifests or standard input.
    pub fn read(path: &Path) -> Result<Scenario> {
        if path == Path::new(STANDARD_INPUT) || (path.is_dir() && !path.join(FILE_NAME).exists()) {
            return Scenario::of_manifests(path);
        }
        let file = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
        let (folder, shown) = (file.parent().unwrap_or(path), file.display());
        match document::<Versioned>(&file)?.version {
            Some(VERSION) => {}
            Some(other) => bail!("{shown}: this bellows reads version {VERSION}, not version {other}; upgrade it"),
            None => bail!("{shown}: the version is missing; add the line \"version: {VERSION}\""),
        }
        let written: File = document(&file)?;
        ensure!(written.steps.len() <= MAX_STEPS, "{shown}: past the limit of {MAX_STEPS} steps; use load instead");
        let name = folder_name(&file.with_file_name("."))?;
        let dumps: Vec<_> = written.from.iter().map(|dump| folder.join(dump)).collect();
        let plain =
            if dumps.is_empty() { Scenario::empty(name) } else { Scenario::of_cluster(name, Cluster::read(&dumps)?) };
        let start = match &written.start {
            Some(paths) => paths.iter().map(|path| build(&folder.join(path))).collect::<Result<Vec<_>>>()?.concat(),
            None if dumps.is_empty() => beside(&file)?,
            None => Vec::new(),
        };
        let applied = written.steps.iter().chain(&written.compare).filter_map(|step| step.value.apply.as_ref());
        // The scenario's own folder may hold those of its steps.
        let named = written.start.iter().flatten().chain(applied).filter(|path| *path != Path::new("."));
        let warnings = named.flat_map(|path| left_out(&folder.join(path))).collect();
        let changes = vec![Change::Flags(written.flags), Change::Apply(start.into())];
        let steps = |entries: Vec<Spanned<StepEntry>>| {
            entries.into_iter().map(|entry| step(&file, entry)).collect::<Result<Vec<_>>>()
        };
        let boot_time = or(written.boot_time, plain.boot.time);
        let start_time = written.start_time.as_deref().map(parse_time).transpose();
        let mut scenario = Scenario {
            description: written.description.unwrap_or_default(),
            seed: written.seed,
            variants: steps(written.compare)?,
            duration: written.duration.map(|period| period.0),
            start: Step { changes, origin: shown.to_string(), ..Step::default() },
            start_time: start_time.with_context(|| format!("{shown}: startTime"))?.unwrap_or(plain.start_time),
            boot: Boot { time: boot_time, jitter: or(written.boot_jitter, boot_time / 10) },
            platform_daemon_sets: written.platform_daemon_sets.unwrap_or(plain.platform_daemon_sets),
            steps: steps(written.steps)?,
            expect: written.expect,
            warnings,
            ..plain
        };
        if let Some([_, late]) = scenario.steps.array_windows().find(|[first, second]| first.at > second.at) {
            bail!("{}: this step is earlier than the one before; put the steps in order of time", late.origin);
        }
        for entry in written.load {
            let origin = format!("{shown}:{}", entry.referenced.line());
            scenario.load.push(load(folder, entry.value, &origin, scenario.duration()).context(origin)?);
        }
        scenario.check_limits()?;
        Ok(scenario)
    }
}

fn folder_name(folder: &Path) -> Result<String> {
    Ok(std::path::absolute(folder)?.file_name().unwrap_or_default().display().to_string())
}

fn or(period: Option<Period>, usual: Duration) -> Duration {
    period.map_or(usual, |period| period.0)
}

/// Reads a document, and answers an unknown field or value with the nearest known one.
pub(super) fn document<T: serde::de::DeserializeOwned>(file: &Path) -> Result<T> {
    manifests::read_document(file).map_err(|error| {
        let (head, known) = error.problem.split_once(", expected ").unwrap_or_default();
        let given = head.split_once("unknown ").and_then(|(_, rest)| rest.split('`').nth(1));
        let known = known.split(|c: char| !c.is_alphanumeric() && c != '-');
        anyhow!("{error}{}", given.map(|given| closest(given, known)).unwrap_or_default())
    })
}

/// The manifests in a scenario's own folder.
fn beside(file: &Path) -> Result<Vec<Manifest>> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if is_rendered(folder) {
        return build(folder);
    }
    let others: Vec<PathBuf> =
        manifests::files(folder)?.into_iter().filter(|other| other.file_name() != file.file_name()).collect();
    Ok(others.iter().map(|other| build(other)).collect::<Result<Vec<_>>>()?.concat())
}

fn step(file: &Path, entry: Spanned<StepEntry>) -> Result<Step> {
    let origin = format!("{}:{}", file.display(), entry.referenced.line());
    let StepEntry {
        at,
        name,
        apply,
        patch,
        set,
        flags,
        add_group,
        bounds,
        fail,
        lose_zone,
        interrupt,
        taint,
        delete,
        scale,
        autoscaler,
        expect,
    } = entry.value;
    let applied = apply.map(|path| build(&file.with_file_name("").join(path))).transpose().context(origin.clone())?;
    let mut changes = Vec::from_iter(applied.map(|manifests| Change::Apply(manifests.into())));
    changes.extend(patch.into_iter().map(|(target, patch)| Change::Patch(target, patch)));
    changes.extend(set.into_iter().map(|(path, value)| Change::Set(path, value)));
    changes.extend((!flags.is_empty()).then_some(Change::Flags(flags)));
    changes.extend(add_group.map(Change::AddGroup));
    changes.extend(bounds.into_iter().map(|(group, [min, max])| Change::Bounds(group, Bounds { min, max })));
    changes.extend(fail.into_iter().map(|(target, fault)| Change::Fail(target, fault)));
    changes.extend(lose_zone.map(Change::LoseZone));
    changes.extend(interrupt.into_iter().map(|(group, machines)| Change::Interrupt(group, machines)));
    changes.extend(taint.into_iter().map(|(target, taint)| Change::Taint(target, taint)));
    changes.extend(delete.into_iter().map(Change::Delete));
    changes.extend(scale.into_iter().map(|(target, replicas)| Change::Scale(target, replicas)));
    changes.extend(autoscaler.map(Change::Autoscaler));
    let name = name.unwrap_or_else(|| format!("line {}", entry.referenced.line()));
    Ok(Step { at: or(at, Duration::ZERO), name, changes, origin, expect })
}

fn load(folder: &Path, entry: LoadEntry, origin: &str, duration: Duration) -> Result<Load> {
    let LoadEntry { workload, start, until, ramp, cycle, jobs, trace, demand } = entry;
    let (start, mut until) = (or(start, Duration::ZERO), until.map(|period| period.0));
    let pause = |period: Option<Period>, usual: u64| {
        let pause = or(period, Duration::from_mins(usual));
        ensure!(pause >= Duration::from_millis(1), "every and period cannot be zero; give one such as 1m");
        Ok(pause)
    };
    ensure!(workload.is_some() || trace.is_some(), "the workload is missing; name one such as Deployment/web");
    ensure!(until.is_none_or(|until| until > start), "until is not after start; raise it");
    let wave = match (ramp, cycle, jobs, trace, demand) {
        (Some(ramp), None, None, None, None) => {
            until.get_or_insert(duration);
            Wave::Ramp { from: ramp.from, to: ramp.to, every: pause(ramp.every, 1)? }
        }
        (None, Some(cycle), None, None, None) => {
            ensure!(cycle.min <= cycle.max, "min is above max; swap them");
            let (period, every) = (pause(cycle.period, 24 * 60)?, pause(cycle.every, 5)?);
            Wave::Cycle { min: cycle.min, max: cycle.max, period, peak: or(cycle.peak, period / 2), every }
        }
        (None, None, Some(jobs), None, None) => {
            let run_time = [jobs.run_time.0, or(jobs.max_run_time, jobs.run_time.0)];
            ensure!(run_time.is_sorted(), "maxRunTime is under runTime; swap them");
            Wave::Jobs { pods: jobs.pods.unwrap_or(1), every: pause(Some(jobs.every), 0)?, run_time }
        }
        (None, None, None, Some(csv), None) => {
            Wave::Trace(Arc::from(trace::read(&folder.join(csv.file), or(csv.skip, Duration::ZERO))?))
        }
        (None, None, None, None, Some(demand)) => Wave::Demand(Arc::new(Demand::read(folder, demand)?)),
        _ => bail!("a load takes exactly one of ramp, cycle, jobs, trace and demand"),
    };
    Ok(Load { origin: origin.into(), workload, start, until: until.unwrap_or(Duration::MAX), wave })
}
