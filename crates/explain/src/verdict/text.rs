//! The verdict in words, and for a terminal.

use std::time::Duration;

use super::{CostEstimate, Difference, Sooner, Verdict};
use crate::answer::write_rest;
use crate::page::{Page, Tone};
use crate::words::{count, date, span};
use crate::{Extent, Style};

const ROWS: usize = 10;

impl Difference {
    pub fn time(&self) -> String {
        date(self.at).trim_end_matches(" UTC").into()
    }
}

impl Verdict {
    pub const KEPT: &str = "Nodes that bellows would have removed, and the other autoscaler kept";
    pub const METHOD: &str = "The cost is an estimate: it prices each difference by itself, and a cluster that bellows \
        had run would have had other nodes for the next decision.";

    pub fn word_agreed(&self) -> String {
        format!("{} and {}", count(self.agreed_scale_ups, "scale-up"), count(self.agreed_removals, "removal"))
    }

    pub fn word_sooner(&self) -> String {
        let Some(Sooner { pods, median_seconds, most_seconds }) = self.sooner else {
            return "no pod was seen waiting for both".into();
        };
        let [median, most] = [median_seconds, most_seconds].map(|seconds| match seconds < 10.0 {
            true => format!("{seconds:.1}s"),
            false => span(Duration::try_from_secs_f64(seconds).unwrap_or_default()),
        });
        format!("{} would have had a node {median} sooner at the median, and up to {most}", count(pods, "pod"))
    }

    pub fn word_cost(&self) -> String {
        let CostEstimate { currency, bill, difference, .. } = &self.cost;
        let share = if *bill > 0.0 { format!(" ({:.1}%)", difference.abs() / bill * 100.0) } else { String::new() };
        let direction = if *difference > 0.0 { "more" } else { "less" };
        format!("an estimated {:.2} {currency}{share} {direction} than the bill of {bill:.2}", difference.abs())
    }

    pub fn text(&self, style: &Style, extent: Extent) -> String {
        let mut page = Page::new(style);
        page.toned(0, Tone::Strong, &self.summary);
        write_differences(&mut page, Verdict::KEPT, Tone::Bad, &self.kept, usize::MAX);
        page.gap();
        for (label, text) in
            [("Agreed", self.word_agreed()), ("Sooner", self.word_sooner()), ("Cost  ", self.word_cost())]
        {
            page.marked(0, Tone::Strong, label, text);
        }
        write_differences(&mut page, "Other differences", Tone::Wary, &self.differences, extent.most(ROWS));
        page.gap();
        page.toned(0, Tone::Faint, format_args!("{} {}", self.notes.join(" "), Verdict::METHOD));
        page.finish()
    }
}

fn write_differences(page: &mut Page, heading: &str, tone: Tone, all: &[Difference], most: usize) {
    if all.is_empty() {
        return;
    }
    page.heading(heading);
    let mut shown = Vec::from_iter(all);
    shown.sort_by(|a, b| b.estimated_cost.abs().total_cmp(&a.estimated_cost.abs()));
    shown.truncate(most);
    shown.sort_by_key(|difference| difference.at);
    for difference in shown {
        let time = difference.time() + " ";
        page.marked(2, tone, &time, &difference.text);
        page.say(3 + time.len(), format_args!("Why: {}.", difference.why));
    }
    write_rest(page, 2, all.len(), most);
}
