//! The course of a metric over time.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bellows_ingest::manifests::read_text;
use bellows_platform::manifest::{items, text};
use serde_json::Value;

use super::format;

pub(crate) struct Demand {
    pub metric: String,
    curve: Curve,
}

enum Curve {
    Cycle {
        min: f64,
        max: f64,
        period: Duration,
        peak: Duration,
    },
    /// In order of time since the load's start, and not empty.
    Points(Vec<(Duration, f64)>),
}

/// From 0 to 1 and back, once in a period.
pub(crate) fn sine(elapsed: Duration, period: Duration, peak: Duration) -> f64 {
    (1.0 + ((elapsed.as_secs_f64() - peak.as_secs_f64()) / period.as_secs_f64() * TAU).cos()) / 2.0
}

impl Demand {
    pub(super) fn read(folder: &Path, written: format::Demand) -> Result<Demand> {
        let curve = match (written.cycle, written.points, written.prometheus) {
            (Some(cycle), None, None) => {
                let period = cycle.period.map_or(Duration::from_hours(24), |period| period.0);
                ensure!(!period.is_zero(), "demand.cycle.period cannot be zero; give one such as 24h");
                ensure!(cycle.min.0 <= cycle.max.0, "demand.cycle: min is above max; swap them");
                let peak = cycle.peak.map_or(period / 2, |peak| peak.0);
                Curve::Cycle { min: cycle.min.0, max: cycle.max.0, period, peak }
            }
            (None, Some(points), None) => {
                ensure!(!points.is_empty(), "demand.points is empty; give some, such as {{0s: 2, 1h: 20}}");
                Curve::Points(points.into_iter().map(|(at, amount)| (at.0, amount.0)).collect())
            }
            (None, None, Some(file)) => {
                let file = folder.join(file);
                Curve::Points(range_query(&read_text(&file)?).with_context(|| file.display().to_string())?)
            }
            _ => bail!("a demand takes exactly one of cycle, points and prometheus"),
        };
        Ok(Demand { metric: written.metric.unwrap_or("cpu".into()), curve })
    }

    /// Before the first point and after the last, the demand is that point's.
    pub fn at(&self, elapsed: Duration, start: Duration) -> f64 {
        match &self.curve {
            Curve::Cycle { min, max, period, peak } => min + (max - min) * sine(elapsed, *period, *peak),
            Curve::Points(points) => {
                let now = elapsed.saturating_sub(start);
                let next = points.partition_point(|(at, _)| *at <= now);
                let ((from, low), (to, high)) = (points[next.saturating_sub(1)], points[next.min(points.len() - 1)]);
                if from == to { low } else { low + (high - low) * (now - from).div_duration_f64(to - from) }
            }
        }
    }
}

/// The sum of the series that Prometheus' `query_range` or `promtool query range -o json` gave.
fn range_query(json: &str) -> Result<Vec<(Duration, f64)>> {
    const EXPECTED: &str = "save the JSON answer of /api/v1/query_range";
    let answer: Value = serde_json::from_str(json).context(EXPECTED)?;
    ensure!(answer["status"] != "error", "it holds the error {:?}; {EXPECTED}", text(&answer["error"]));
    let mut sums = BTreeMap::<Duration, f64>::new();
    for sample in items(answer.pointer("/data/result").unwrap_or(&answer)).iter().flat_map(|one| items(&one["values"]))
    {
        let at = sample[0].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let value = text(&sample[1]).parse::<f64>().ok().filter(|value| value.is_nan() || (0.0..1e18).contains(value));
        let (at, value) =
            at.zip(value).with_context(|| format!("{sample} is not a time and an amount of 0 or more"))?;
        // NaN marks a gap.
        if !value.is_nan() {
            *sums.entry(at).or_default() += value;
        }
    }
    let first = *sums.keys().next().with_context(|| format!("it has no samples; {EXPECTED}"))?;
    Ok(sums.into_iter().map(|(at, sum)| (at - first, sum)).collect())
}
