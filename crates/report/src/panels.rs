//! Which charts a run gets. Compared runs share their scales and colours.

use std::collections::BTreeMap;

use bellows_simulator::Run;
use bellows_simulator::outcome::{Sample, Usage};

use crate::chart::{Chart, Series};

/// As many as the style sheet has colours for, less one for the rest.
const NAMED_GROUPS: usize = 7;
const MOST_DEMANDS: usize = 4;
/// A limit further above the peak would flatten the chart, and tell nothing.
const LIMIT_IN_VIEW: f64 = 3.0;

fn peak(all: &[&Run], value: impl Fn(&Sample) -> f64) -> f64 {
    all.iter().flat_map(|run| &run.samples).map(value).fold(0.0, f64::max)
}

fn line(run: &Run, name: &str, css_class: &str, value: impl Fn(&Sample) -> f64) -> Series {
    Series {
        name: name.into(),
        css_class: css_class.into(),
        values: run.samples.iter().map(value).collect(),
        floor: None,
    }
}

fn area(run: &Run, name: &str, css_class: &str, value: impl Fn(&Sample) -> f64) -> Series {
    Series { floor: Some(vec![0.0; run.samples.len()]), ..line(run, name, css_class, value) }
}

fn with_limit(mut chart: Chart, run: &Run, all: &[&Run], limit: impl Fn(&Sample) -> f64) -> Chart {
    let in_view = |sample: &Sample| Some(limit(sample)).filter(|limit| *limit <= chart.peak * LIMIT_IN_VIEW);
    let is_drawn = run.samples.iter().any(|sample| in_view(sample).is_some());
    chart.peak = chart.peak.max(peak(all, |sample| in_view(sample).unwrap_or(0.0)));
    chart.series.extend(is_drawn.then(|| line(run, "limit", "limit", &limit)));
    chart
}

fn nodes(run: &Run, all: &[&Run]) -> Chart {
    let mut totals = BTreeMap::<&str, u64>::new();
    for (group, size) in all.iter().flat_map(|run| &run.samples).flat_map(|sample| &sample.groups) {
        *totals.entry(group).or_default() += u64::from(*size);
    }
    let mut groups: Vec<_> = totals.keys().copied().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(totals[group]));
    groups.truncate(NAMED_GROUPS);
    groups.sort_unstable();
    let total = |sample: &Sample| f64::from(sample.groups.values().sum::<u32>());
    let (mut series, mut floor) = (Vec::new(), vec![0.0; run.samples.len()]);
    for (index, group) in groups.iter().enumerate() {
        let sizes = run.samples.iter().map(|sample| sample.groups.get(*group).copied().map_or(0.0, f64::from));
        let values: Vec<_> = sizes.zip(&floor).map(|(size, floor)| size + floor).collect();
        let floor = Some(std::mem::replace(&mut floor, values.clone()));
        series.push(Series { name: group.to_string(), css_class: format!("c{index}"), values, floor });
    }
    series.extend(
        (totals.len() > groups.len())
            .then(|| Series { floor: Some(floor), ..line(run, "other groups", "rest", total) }),
    );
    let chart = Chart { title: "Nodes by group".into(), series, peak: peak(all, total), is_count: true };
    with_limit(chart, run, all, |sample| sample.node_limit.map_or(f64::INFINITY, f64::from))
}

fn usage(title: &'static str, run: &Run, all: &[&Run], of: fn(&Sample) -> Usage) -> Chart {
    let series =
        vec![area(run, "capacity", "capacity", |s| of(s).capacity), area(run, "requested", "c0", |s| of(s).requested)];
    let chart = Chart { title: title.into(), series, peak: peak(all, |sample| of(sample).capacity), is_count: true };
    with_limit(chart, run, all, |sample| of(sample).limit)
}

/// One for each of the workloads with the highest demand.
fn demands(run: &Run, all: &[&Run]) -> Vec<Chart> {
    let mut peaks = BTreeMap::<&str, f64>::new();
    for (name, seen) in all.iter().flat_map(|run| &run.samples).flat_map(|sample| &sample.workloads) {
        let peak = peaks.entry(name).or_default();
        *peak = peak.max(seen.demand).max(seen.replicas.into());
    }
    let mut peaks = Vec::from_iter(peaks);
    peaks.sort_by(|one, other| other.1.total_cmp(&one.1));
    let chart = |(name, peak): (&str, f64)| {
        let of = |sample: &Sample| sample.workloads.get(name).copied().unwrap_or_default();
        let series = vec![
            area(run, "replicas", "capacity", |sample| of(sample).replicas.into()),
            area(run, "Ready", "c1", |sample| of(sample).ready.into()),
            line(run, "demand, in replicas", "limit", |sample| of(sample).demand),
        ];
        Chart { title: format!("Demand on {name}"), series, peak, is_count: true }
    };
    peaks.into_iter().take(MOST_DEMANDS).map(chart).collect()
}

pub(crate) fn charts(run: &Run, all: &[&Run]) -> Vec<Chart> {
    let single = |title: &str, name, css_class, is_count, value: fn(&Sample) -> f64| Chart {
        title: title.into(),
        series: vec![area(run, name, css_class, value)],
        peak: peak(all, value),
        is_count,
    };
    let others = [
        single("Pending pods", "without a node", "c2", true, |sample| sample.pending.into()),
        single("Cost per hour", "autoscaled groups", "c1", false, |sample| sample.cost_per_hour),
        usage("CPU of the cluster, in cores", run, all, |sample| sample.cpu),
        usage("Memory of the cluster, in GiB", run, all, |sample| sample.memory),
    ];
    [nodes(run, all)].into_iter().chain(demands(run, all)).chain(others).collect()
}
