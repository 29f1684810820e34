//! The choice of a moment: radio buttons along the time axis, each of which shows the panel that follows it.

use bellows_simulator::Run;
use bellows_simulator::outcome::{Clock, Moment, NodeView};
use maud::{Markup, html};

use crate::chart::{percent, time_axis};

/// More moments get narrow marks, which do not hide each other.
const MOST_DOTS: usize = 16;

pub(crate) fn chooser(run_index: usize, run: &Run) -> Markup {
    let id = |index: usize| format!("run{run_index}-moment{index}");
    let first = (0..run.moments.len()).rev().max_by_key(|index| run.moments[*index].decisions.len()).unwrap_or(0);
    html! {
        p.quiet { "Choose a moment to see the nodes, and what was decided about them. Hollow marks are the ends of steps." }
        div.moments.crowded[run.moments.len() > MOST_DOTS] role="radiogroup" aria-label="Moment" {
            (time_axis(run.duration))
            @for (index, moment) in run.moments.iter().enumerate() {
                input.calm[moment.decisions.is_empty()] type="radio" name={ "run" (run_index) } id=(id(index))
                    checked[index == first] title=(Clock(moment.at)) aria-label=(Clock(moment.at))
                    style={ "left:" (percent(moment.at / run.duration)) };
                div.moment {
                    nav {
                        h3 { "At " (Clock(moment.at)) }
                        @if index > 0 { label for=(id(index - 1)) { "Earlier" } }
                        @if index + 1 < run.moments.len() { label for=(id(index + 1)) { "Later" } }
                    }
                    (panel(moment))
                }
            }
        }
    }
}

fn panel(moment: &Moment) -> Markup {
    html! {
        ul.decisions {
            @for decision in &moment.decisions { li { (decision.replace(" -> ", " → ")) } }
            @if moment.decisions.is_empty() { li { "nothing to do" } }
        }
        ul.reasons { @for line in &moment.pending { li { (line) } } }
        div.nodes { @for node in &moment.nodes { (card(node)) } }
        @if moment.more_nodes > 0 { p.quiet { "And " (moment.more_nodes) " more nodes." } }
    }
}

fn card(node: &NodeView) -> Markup {
    html! {
        div.node.leaving[node.leaving] {
            h4 { (node.name) }
            p.quiet { (node.group.as_deref().unwrap_or("no group")) }
            @for (resource, share) in [("CPU", node.cpu), ("Memory", node.memory)] {
                p.gauge { (resource) span { b style={ "width:" (percent(share)) } {} } (format!("{:.0}%", share * 100.0)) }
            }
            ul.pods {
                @for (workload, pods) in &node.pods { li { (workload) " × " (pods) } }
                @if node.daemons > 0 { li.daemons { "daemons × " (node.daemons) } }
            }
            p.why { (node.verdict) }
        }
    }
}
