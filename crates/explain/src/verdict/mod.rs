//! `bellows verdict`: where a dry run and the autoscaler beside it agreed and differed, and what that would have cost.

mod removals;
mod scale_ups;
mod text;

use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::Str;
use bellows_ingest::dry_run::{Line, Observation};
use serde::Serialize;

use crate::words::{agree, count, date, span};

/// The version of the JSON output. Fields and codes may be added within a version.
const VERSION: u32 = 1;
/// A dry run writes more often than this while it sees the cluster.
const LONGEST_SILENCE: Duration = Duration::from_secs(11 * 60);
/// A shorter run has not seen a day's rise and fall.
const DAY: Duration = Duration::from_hours(24);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    version: u32,
    pub summary: String,
    pub from: Time,
    pub to: Time,
    pub watched_seconds: u64,
    /// The nodes that bellows would have removed and the other autoscaler kept.
    pub kept: Vec<Difference>,
    /// All other differences, in order of time.
    pub differences: Vec<Difference>,
    pub agreed_scale_ups: usize,
    pub agreed_removals: usize,
    /// `None` if the other autoscaler ordered no node for a pod that bellows would have ordered one for.
    pub sooner: Option<Sooner>,
    pub cost: CostEstimate,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub at: Time,
    pub code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<Str>,
    pub text: String,
    pub why: String,
    /// What bellows' choice would have added to the bill. Negative for a saving.
    pub estimated_cost: f64,
}

/// How much earlier bellows would have ordered the pods' nodes. Each pod counts with the mean of its scale-up.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sooner {
    pub pods: usize,
    pub median_seconds: f64,
    pub most_seconds: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CostEstimate {
    pub currency: Str,
    /// Of all nodes, while the dry run watched.
    pub bill: f64,
    /// What bellows would have added to that. Negative for a saving.
    pub difference: f64,
    pub is_estimate: bool,
}

/// The lines of a dry run, and what the comparisons share.
struct Run<'a> {
    lines: &'a [Line],
    /// At each line, how long the cluster had been watched.
    watched: Vec<(Time, Duration)>,
    unneeded_time: Duration,
}

/// What the comparisons add up to.
#[derive(Default)]
struct Findings {
    kept: Vec<Difference>,
    differences: Vec<Difference>,
    agreed_scale_ups: usize,
    agreed_removals: usize,
    /// Pods, and the seconds by which they would have had an order sooner.
    sooner: Vec<(usize, f64)>,
    /// Of doing the same thing at another time.
    cost_of_timing: f64,
}

impl Run<'_> {
    fn end(&self) -> Time {
        self.lines.last().map_or(Time::default(), |line| line.at)
    }

    /// The hours between two times in which the cluster was watched.
    fn hours(&self, from: Time, to: Time) -> f64 {
        let until = |time: Time| {
            let at = self.watched.partition_point(|(at, _)| *at <= time);
            let Some(&(last, watched)) = at.checked_sub(1).map(|at| &self.watched[at]) else { return Duration::ZERO };
            self.watched.get(at).map_or(watched, |(_, next)| (watched + time.since(last)).min(*next))
        };
        until(to).saturating_sub(until(from)).as_secs_f64() / 3600.0
    }
}

impl Verdict {
    /// `lines` are in order of time, and `unreadable` more were passed over.
    pub fn of(lines: &[Line], unreadable: usize) -> Verdict {
        let mut run = Run { lines, watched: Vec::new(), unneeded_time: Duration::ZERO };
        let (mut watched, mut bill, mut per_hour, mut starts) = (Duration::ZERO, 0.0, 0.0, Vec::new());
        let mut currency = Str::from(bellows_core::price::DEFAULT_CURRENCY);
        for Line { at, observation, .. } in lines {
            let silence = run.watched.last().map_or(Duration::ZERO, |(last, _)| at.since(*last));
            match observation {
                Observation::Started { arguments, currency: its, unneeded_seconds } => {
                    (currency, run.unneeded_time) = (its.clone(), Duration::from_secs(*unneeded_seconds));
                    starts.push(arguments);
                }
                _ if silence > LONGEST_SILENCE => {}
                _ => (watched, bill) = (watched + silence, bill + per_hour * silence.as_secs_f64() / 3600.0),
            }
            if let Observation::Watching { cost } = observation {
                per_hour = *cost;
            }
            run.watched.push((*at, watched));
        }
        let mut found = Findings::default();
        removals::compare(&run, &mut found);
        scale_ups::compare(&run, &mut found);
        found.differences.sort_by_key(|difference| difference.at);
        let difference =
            found.kept.iter().chain(&found.differences).map(|it| it.estimated_cost).sum::<f64>() + found.cost_of_timing;
        let (from, to) = (lines.first().map_or(Time::default(), |line| line.at), run.end());
        Verdict {
            version: VERSION,
            summary: summary(&found, watched),
            from,
            to,
            watched_seconds: watched.as_secs(),
            sooner: sooner(found.sooner),
            kept: found.kept,
            differences: found.differences,
            agreed_scale_ups: found.agreed_scale_ups,
            agreed_removals: found.agreed_removals,
            cost: CostEstimate { currency, bill, difference, is_estimate: true },
            notes: notes((from, to), watched, &starts, unreadable),
        }
    }
}

fn summary(found: &Findings, watched: Duration) -> String {
    let (agreed, differed) =
        (found.agreed_scale_ups + found.agreed_removals, found.kept.len() + found.differences.len());
    let (period, all) = (span(watched), count(agreed + differed, "decision"));
    let kept = std::collections::BTreeSet::from_iter(found.kept.iter().map(|it| &it.node)).len();
    match (agreed + differed, kept) {
        (0, _) => format!("In {period}, neither autoscaler decided anything, so there is nothing to go by yet."),
        (_, 0) => format!(
            "In {period}, bellows would have removed no node that the other autoscaler kept. They agreed on {agreed} of {all}."
        ),
        _ => format!(
            "In {period}, bellows would have removed {} that the other autoscaler kept: look at {} before you switch. They \
             agreed on {agreed} of {all}.",
            count(kept, "node"),
            agree(kept, "it", "them"),
        ),
    }
}

fn sooner(mut all: Vec<(usize, f64)>) -> Option<Sooner> {
    all.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (pods, mut seen) = (all.iter().map(|(pods, _)| *pods).fold(0, usize::saturating_add), 0usize);
    let (_, median_seconds) = *all.iter().find(|(count, _)| {
        seen = seen.saturating_add(*count);
        seen >= pods.div_ceil(2)
    })?;
    Some(Sooner { pods, median_seconds, most_seconds: all.last()?.1 })
}

fn notes((from, to): (Time, Time), watched: Duration, starts: &[&Vec<String>], unreadable: usize) -> Vec<String> {
    let mut notes = vec![format!("The record runs from {} to {}.", date(from), date(to))];
    if starts.len() > 1 {
        let restarts = count(starts.len() - 1, "restart");
        notes.push(format!("After {restarts}, bellows' timers began again."));
    }
    let unwatched = to.since(from).saturating_sub(watched);
    notes.extend(
        (unwatched.as_secs() > 0).then(|| format!("Nothing was watched for {} of that time.", span(unwatched))),
    );
    notes.extend(starts.iter().any(|it| *it != starts[0]).then(|| "bellows' settings changed between starts.".into()));
    notes.extend((watched < DAY).then(|| "That is less than a day, so it has not seen the load rise and fall.".into()));
    notes
        .extend((unreadable > 0).then(|| format!("Passed over {} that could not be read.", count(unreadable, "line"))));
    notes
}
