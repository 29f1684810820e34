//! A run as a terminal shows it.

use std::fmt;
use std::time::Duration;

use bellows_core::time::Span;

use super::{Run, Summary, TimelineEvent, count};

/// A longer timeline shows only in JSON and in the report.
const TIMELINE_LINES: usize = 120;

/// Words seconds as `1h2m3s`, without the zeros at the end.
pub fn span(seconds: f64) -> String {
    Span(Duration::from_secs_f64(seconds.round())).to_string().replace("h0m0s", "h").replace("m0s", "m")
}

/// Words seconds from the start as `h:mm:ss`.
pub struct Clock(pub f64);

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.0 as u64;
        f.pad(&format!("{}:{:02}:{:02}", total / 3600, total / 60 % 60, total % 60))
    }
}

/// Rows of text under a heading, which is the first row.
pub struct Table(pub Vec<Vec<String>>);

/// Keeps users' text from moving the cursor or starting a line of its own.
pub fn printable(text: &str) -> String {
    bellows_core::report::printable(text)
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows: Vec<Vec<_>> = self.0.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
        rows.iter().try_for_each(|row| {
            let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
            writeln!(f, "{}", cells.collect::<String>().trim_end())
        })
    }
}

impl Table {
    /// One row for each step of a run.
    pub fn of_steps(run: &Run) -> Table {
        let heading = ["At", "Step", "Nodes", "Pending", "Groups", "Expected"].map(String::from).to_vec();
        let rows = run.steps.iter().map(|step| {
            let groups = step.groups.iter().filter(|(_, size)| **size > 0).map(|(name, size)| format!("{name}={size}"));
            let verdict = match (step.checked, step.mismatches.is_empty()) {
                (false, _) => "",
                (true, true) => "ok",
                (true, false) => "FAILED",
            };
            let (nodes, pending) = (step.nodes().to_string(), step.pending.to_string());
            let groups = groups.collect::<Vec<_>>().join(" ");
            vec![Clock(step.at).to_string(), step.name.clone(), nodes, pending, groups, verdict.into()]
        });
        Table([heading].into_iter().chain(rows).collect())
    }

    /// One row for each target of a proportional or horizontal autoscaler, if the run has any.
    pub fn of_scaled(run: &Run) -> Option<Table> {
        let heading = ["Workload", "Scaled by", "First replicas", "Lowest", "Highest", "Last", "Changes"];
        let rows = run.proportional.iter().chain(&run.horizontal).map(|scaled| {
            let replicas = scaled.replicas.map(|seen| [seen.first, seen.lowest, seen.highest, seen.last]);
            let replicas =
                replicas.map_or(["never scaled", "", "", ""].map(String::from), |all| all.map(|n| n.to_string()));
            [&[scaled.workload.clone(), scaled.autoscaler.clone()], &replicas[..], &[scaled.changes.to_string()]]
                .concat()
        });
        (rows.clone().count() > 0)
            .then(|| Table([heading.map(String::from).to_vec()].into_iter().chain(rows).collect()))
    }

    /// One row of totals for each run.
    pub fn of_totals<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Table {
        let runs: Vec<_> = runs.into_iter().collect();
        let heading = [
            "Run",
            if runs.iter().any(|run| run.summary.cost_is_estimate) { "Cost (estimate)" } else { "Cost" },
            "Node-hours",
            "Median wait",
            "95% wait",
            "Worst wait",
            "Evictions",
            "CPU use",
            "Memory use",
        ];
        let rows = runs.into_iter().map(|Run { name, summary, .. }| {
            vec![
                name.clone(),
                format!("{:.2}", summary.cost),
                format!("{:.1}", summary.node_hours),
                span(summary.wait.median),
                span(summary.wait.p95),
                span(summary.wait.worst),
                summary.evictions.to_string(),
                format!("{:.0}%", summary.cpu_utilization * 100.0),
                format!("{:.0}%", summary.memory_utilization * 100.0),
            ]
        });
        Table([heading.map(String::from).to_vec()].into_iter().chain(rows).collect())
    }

    /// One row for each kind of replacement that any of the runs made. `None` if they made none.
    pub fn of_replacements<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Option<Table> {
        let runs: Vec<_> = runs.into_iter().collect();
        let row = |what: &str, count: fn(&Summary) -> u64| {
            let counts = runs.iter().map(|run| count(&run.summary).to_string());
            runs.iter()
                .any(|run| count(&run.summary) > 0)
                .then(|| [what.to_owned()].into_iter().chain(counts).collect())
        };
        let rows = [
            row("Drifted nodes", |summary| summary.drifted_nodes),
            row("Expired nodes", |summary| summary.expired_nodes),
            row("Pods, before their eviction", |summary| summary.started_before_evicting),
        ];
        let heading = ["Replaced".to_owned()].into_iter().chain(runs.iter().map(|run| run.name.clone())).collect();
        rows.iter()
            .any(Option::is_some)
            .then(|| Table([heading].into_iter().chain(rows.into_iter().flatten()).collect()))
    }
}

impl Run {
    /// A line for each expectation that was not met.
    pub fn failures(&self) -> Vec<String> {
        let of_steps = self
            .steps
            .iter()
            .flat_map(|step| step.mismatches.iter().map(move |m| format!("step {:?}: {m}", step.name)));
        of_steps
            .chain(self.mismatches.iter().map(|m| format!("at the end: {m}")))
            .map(|line| printable(&line))
            .collect()
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for entry in self.timeline.iter().take(TIMELINE_LINES) {
            let lead = if matches!(entry.what, TimelineEvent::Step { .. }) { "== " } else { "   " };
            writeln!(f, "{:>8} {lead}{}", Clock(entry.at), printable(&entry.what.to_string()))?;
            if let TimelineEvent::Stuck { reasons, .. } = &entry.what {
                reasons.iter().try_for_each(|reason| writeln!(f, "{:14}{}", "", printable(reason)))?;
            }
        }
        let hidden = self.timeline.len().saturating_sub(TIMELINE_LINES) as u64 + self.omitted;
        if hidden > 0 {
            writeln!(f, "{:12}and {}; see -o json or --report", "", count(hidden, "more line"))?;
        }
        write!(f, "\n{}\n{}", Table::of_steps(self), Table::of_totals([self]))?;
        let further = [Table::of_replacements([self]), Table::of_scaled(self)];
        further.iter().flatten().try_for_each(|table| write!(f, "\n{table}"))?;
        writeln!(f, "\n{}", printable(&self.settings_source))
    }
}
