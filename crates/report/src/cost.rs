//! The page of `bellows cost`.

use bellows_explain::cost::{Cost, Money};
use maud::{Markup, html};

use crate::chart::percent;
use crate::document;

/// The rest of a chart's rows are summed up in one, and listed under it.
const MOST_BARS: usize = 10;
const USE_COLOURS: [&str; 4] = ["c0", "c1", "rest", "c2"];

struct Row {
    name: String,
    detail: String,
    cost: Money,
}

pub fn cost_page(cost: &Cost) -> String {
    let (bill, row) = (&cost.bill, |name: String, detail: String, cost| Row { name, detail, cost });
    let unit = format!("{} a month{}", cost.currency, if bill.is_estimate { ", estimated" } else { "" });
    let groups = bill.groups.iter().map(|group| {
        let types = Vec::from_iter(group.instance_types.iter().map(String::as_str)).join(", ");
        row(
            group.name.to_string(),
            format!("{} × {}", group.nodes, if types.is_empty() { "unknown type" } else { &types }),
            group.cost,
        )
    });
    let namespaces = bill.namespaces.iter().map(|found| row(found.name.to_string(), String::new(), found.cost));
    let workloads = bill.all_workloads().into_iter();
    let workloads =
        workloads.map(|(namespace, found)| row(format!("{namespace}/{}", found.name), found.kind.clone(), found.cost));
    let body = html! {
        figure.card {
            figcaption { "Where it goes" }
            div.stack role="img" aria-label="The bill by use" {
                @for ((name, part), colour) in bill.uses().into_iter().zip(USE_COLOURS) {
                    b class=(colour) title=(name) style={ "width:" (percent(part.share_of(bill.total))) } {}
                }
            }
            ul.legend {
                @for ((name, part), colour) in bill.uses().into_iter().zip(USE_COLOURS) {
                    li class=(colour) { (name) " " (part) (format!(" ({:.0}%)", part.share_of(bill.total) * 100.0)) }
                }
            }
        }
        (savings(cost))
        div.breakdowns {
            (bars("By group", &unit, "c3", groups.collect()))
            (bars("By namespace, from requests", &unit, "c0", namespaces.collect()))
            (bars("By workload", &unit, "c0", workloads.collect()))
        }
        @for line in cost.notes.iter().cloned().chain(cost.basis()) { p.quiet { (line) } }
    };
    document("cost", &cost.summary, &cost.notes[0], body)
}

fn bar(row: &Row, largest: Money) -> Markup {
    html! {
        li {
            span { (row.name) " " small { (row.detail) } }
            data value=(row.cost.per_month()) { (row.cost) }
            b style={ "width:" (percent(row.cost.share_of(largest))) } {}
        }
    }
}

fn bars(title: &str, unit: &str, colour: &str, rows: Vec<Row>) -> Markup {
    let (shown, rest) = rows.split_at(rows.len().min(MOST_BARS));
    let largest = shown.first().map_or(Money::default(), |row| row.cost);
    html! {
        @if !rows.is_empty() {
            figure class={ "card " (colour) } {
                figcaption { (title) " " small { (unit) } }
                ol.bars { @for row in shown { (bar(row, largest)) } }
                @if !rest.is_empty() {
                    details {
                        summary { (rest.len()) " more, for " (rest.iter().map(|row| row.cost).sum::<Money>()) }
                        ol.bars { @for row in rest { (bar(row, largest)) } }
                    }
                }
            }
        }
    }
}

fn savings(cost: &Cost) -> Markup {
    html! {
        section.card.c1 {
            h2 { "Savings " small { (cost.currency) " a month" } }
            ol.bars.savings {
                @for saving in &cost.savings.each {
                    li {
                        span { (saving.text) " " small { (saving.effect) @if saving.is_estimate { " An estimate." } } }
                        data value=(saving.saves.per_month()) { (saving.saves) }
                        b style={ "width:" (percent(saving.saves.share_of(cost.bill.total))) } {}
                        pre.scroll tabindex="0" { (saving.commands.join("\n")) }
                        @for note in &saving.notes { p.quiet { (note) } }
                    }
                }
            }
            p.quiet { (cost.savings.remarks().join(" ")) }
        }
    }
}
