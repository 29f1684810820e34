//! One HTML page for a simulation, for several side by side, for a cost report or for a verdict. It has no script and loads nothing.

mod chart;
mod cost;
mod moments;
mod panels;
mod verdict;

use bellows_simulator::Run;
use bellows_simulator::compare::frontier;
use bellows_simulator::outcome::{Clock, Table, TimelineEvent, span};
pub use cost::cost_page;
use maud::{DOCTYPE, Markup, PreEscaped, html};
pub use verdict::verdict_page;

/// More runs are listed in the table, and not drawn.
const MOST_DRAWN: usize = 4;

/// The page for `runs`, of which the first is the scenario as it stands. Play them with `Options::moments` set.
pub fn page(title: &str, description: &str, runs: &[Run]) -> String {
    let drawn = chosen(runs);
    let body = html! {
        @if runs.len() > 1 {
            section.card { h2 { "Comparison" } (table(&Table::of_totals(runs))) }
        }
        @if let Some(replacements) = Table::of_replacements(drawn.iter().copied()) {
            section.card { h2 { "Replacements" } (table(&replacements)) }
        }
        div.runs.compared[drawn.len() > 1] {
            @for (index, run) in drawn.iter().enumerate() { (article(index, run, &drawn)) }
        }
    };
    document("simulation", title, description, body)
}

fn document(kind: &str, title: &str, description: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) " · bellows" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    p.brand { "bellows " (kind) }
                    h1 { (title) }
                    p.lede { (description) }
                }
                main { (body) }
            }
        }
    };
    page.into_string()
}

/// All runs if they are few, else the first and the best.
fn chosen(runs: &[Run]) -> Vec<&Run> {
    if runs.len() <= MOST_DRAWN {
        return runs.iter().collect();
    }
    let best = frontier(runs).into_iter().filter(|run| !std::ptr::eq(*run, &runs[0]));
    runs.iter().take(1).chain(best).take(MOST_DRAWN).collect()
}

fn article(index: usize, run: &Run, all: &[&Run]) -> Markup {
    html! {
        article {
            div.verdict {
                @if all.len() > 1 { h2.name { (run.name) } }
                @for line in run.failures() { p.notice.failed { "Not as expected, " (line) } }
                @for line in &run.warnings { p.notice { (line) } }
            }
            @if all.len() == 1 { (figures(run)) }
            div.charts {
                @for (at, chart) in panels::charts(run, all).iter().enumerate() {
                    (chart.draw(run, (at == 0 && all.len() == 1).then(|| chart::step_names(run))))
                }
            }
            section.card { h2 { "Decisions" } (moments::chooser(index, run)) }
            section.card {
                h2 { "Steps" } (table(&Table::of_steps(run)))
                @if let Some(scaled) = Table::of_scaled(run) { h2 { "Scaled workloads" } (table(&scaled)) }
                (timeline(run))
            }
        }
    }
}

fn figures(run: &Run) -> Markup {
    let summary = &run.summary;
    let figures = [
        (
            if summary.cost_is_estimate { "Cost (estimate)" } else { "Cost" },
            format!("{:.2}", summary.cost),
            format!("over {}", Clock(run.duration)),
        ),
        ("Node-hours", format!("{:.1}", summary.node_hours), "in autoscaled groups".into()),
        ("Pod wait, 95%", span(summary.wait.p95), format!("worst {}", span(summary.wait.worst))),
        ("Evictions", summary.evictions.to_string(), format!("of {} pod starts", summary.pod_starts)),
        (
            "CPU use",
            format!("{:.0}%", summary.cpu_utilization * 100.0),
            format!("memory {:.0}%", summary.memory_utilization * 100.0),
        ),
    ];
    html! {
        dl.figures {
            @for (name, value, note) in figures { div.card { dt { (name) } dd { strong { (value) } span { (note) } } } }
        }
    }
}

fn table(Table(rows): &Table) -> Markup {
    html! {
        div.scroll tabindex="0" {
            table {
                thead { tr { @for cell in rows.iter().take(1).flatten() { th scope="col" { (cell) } } } }
                tbody { @for row in rows.iter().skip(1) { tr { @for cell in row { td { (cell) } } } } }
            }
        }
    }
}

fn timeline(run: &Run) -> Markup {
    html! {
        details {
            summary { "Timeline" }
            ol.timeline {
                @for entry in &run.timeline {
                    li.step[matches!(entry.what, TimelineEvent::Step { .. })] {
                        time { (Clock(entry.at)) }
                        div {
                            (entry.what)
                            @if let TimelineEvent::Stuck { reasons, .. } = &entry.what { @for reason in reasons { small { (reason) } } }
                        }
                    }
                }
            }
            @if run.omitted > 0 { p.quiet { (run.omitted) " later entries were not kept." } }
        }
    }
}
