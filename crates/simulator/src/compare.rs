//! Several runs of one scenario, each with a step of its own.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bellows_core::time::Span;
use bellows_ingest::settings::flags;
use serde_json::Value;

use crate::scenario::{Change, Period, Step};
use crate::{Options, Run, Scenario};

/// The most runs in one comparison or sweep.
pub const MAX_RUNS: usize = 1_000;

/// Plays the scenario as it is and then once with each variant, on all cores. `progress` hears how many are done.
pub fn play_all(
    scenario: &Scenario,
    variants: &[Step],
    moments: bool,
    progress: impl Fn(usize) + Sync,
) -> Result<Vec<Run>> {
    ensure!(variants.len() <= MAX_RUNS, "{} runs are past the limit of {MAX_RUNS}; try fewer values", variants.len());
    let play = |index: usize| {
        let mut scenario = scenario.clone();
        if let Some(variant) = index.checked_sub(1).map(|index| &variants[index]) {
            scenario.name.clone_from(&variant.name);
            scenario.add(variant.clone());
            scenario.expect.clone_from(&variant.expect);
        }
        scenario.play(Options { moments, watch: None })
    };
    let (next, done, total) = (AtomicUsize::new(0), AtomicUsize::new(0), variants.len() + 1);
    let work = || {
        let indices =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|index| *index < total);
        let runs = indices.map(|index| {
            let run = play(index).inspect_err(|_| next.store(total, Ordering::Relaxed));
            progress(done.fetch_add(1, Ordering::Relaxed) + 1);
            (index, run)
        });
        runs.collect::<Vec<_>>()
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut runs: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..cores.min(total)).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    runs.sort_by_key(|(index, _)| *index);
    runs.into_iter().map(|(_, run)| run).collect()
}

/// The runs that no other beats on both cost and the 95th percentile of the wait, cheapest first. Of equals, the first.
pub fn frontier(runs: &[Run]) -> Vec<&Run> {
    let mut best: Vec<_> = runs.iter().collect();
    best.sort_by(|a, b| {
        a.summary.cost.total_cmp(&b.summary.cost).then(a.summary.wait.p95.total_cmp(&b.summary.wait.p95))
    });
    best.dedup_by(|dearer, kept| dearer.summary.wait.p95 >= kept.summary.wait.p95);
    best
}

/// Reads `PATH=VALUE`, whose value is YAML, or a flag of the autoscaler with or without its leading dashes.
pub fn setting(text: &str) -> Result<Change> {
    // No field has a dash in its first name.
    if text.split(['=', '.']).next().is_some_and(|first| first.contains('-') || flags::exists(first)) {
        return Ok(Change::Flags(vec![format!("--{}", text.trim_start_matches('-'))]));
    }
    let (path, value) = text.split_once('=').with_context(|| format!("{text:?} has no value; write PATH=VALUE"))?;
    Ok(Change::Set(
        path.trim().into(),
        serde_saphyr::from_str::<Value>(value).with_context(|| format!("the value of {path}"))?,
    ))
}

/// A variant for every combination. Each axis is `PATH=A,B,C` or `PATH=FIRST..LAST:STEP`.
pub fn sweep(axes: &[String], at: Duration) -> Result<Vec<Step>> {
    let mut combinations = vec![Vec::new()];
    for axis in axes {
        let (path, list) = axis.split_once('=').with_context(|| format!("{axis:?} has no values; write PATH=A,B,C"))?;
        let values = values(list).with_context(|| axis.clone())?;
        let runs = combinations.len() * values.len();
        ensure!(runs <= MAX_RUNS, "{runs} runs are past the limit of {MAX_RUNS}; try fewer values");
        let extended = |earlier: &Vec<String>, value| [&earlier[..], &[format!("{path}={value}")]].concat();
        combinations =
            combinations.iter().flat_map(|earlier| values.iter().map(|value| extended(earlier, value))).collect();
    }
    let step = |settings: Vec<String>| {
        Ok(Step::new(at, settings.join(" "), settings.iter().map(|one| setting(one)).collect::<Result<_>>()?))
    };
    combinations.into_iter().filter(|settings| !settings.is_empty()).map(step).collect()
}

fn values(list: &str) -> Result<Vec<String>> {
    let Some((first, rest)) = list.split_once("..") else {
        return Ok(list.split(',').map(|value| value.trim().into()).collect());
    };
    let (last, step) = rest.split_once(':').context("a range needs a step; write FIRST..LAST:STEP")?;
    let ends = [first, last, step];
    let (numbers, word): (_, fn(f64) -> String) = match (ends.map(str::parse::<f64>), ends.map(str::parse::<Period>)) {
        ([Ok(first), Ok(last), Ok(step)], _) => {
            ([first, last, step], |number| ((number * 1e6).round() / 1e6).to_string())
        }
        (_, [Ok(first), Ok(last), Ok(step)]) => ([first, last, step].map(|end| end.0.as_secs_f64()), |seconds| {
            Span(Duration::from_secs_f64(seconds)).to_string()
        }),
        _ => bail!("a range takes three numbers or three durations, as in 0.3..0.7:0.1 or 2m..10m:2m"),
    };
    let [first, last, step] = numbers;
    let steps = (last - first) / step + 1e-9;
    ensure!(step > 0.0 && steps >= 0.0, "a range goes upward, in steps above zero");
    ensure!(steps < MAX_RUNS as f64, "the range is past the limit of {MAX_RUNS} runs; take larger steps");
    Ok((0..=steps as u32).map(|index| word(first + f64::from(index) * step)).collect())
}
