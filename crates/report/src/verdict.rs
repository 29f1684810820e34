//! The page of `bellows verdict`.

use bellows_explain::verdict::{Difference, Verdict};
use maud::{Markup, html};

use crate::document;

pub fn verdict_page(verdict: &Verdict) -> String {
    let sooner = verdict.sooner.as_ref().map_or("-".into(), |sooner| format!("{:.1} s", sooner.median_seconds));
    let figures = [
        ("Kept by the other", verdict.kept.len().to_string(), "nodes that bellows would have removed".into()),
        ("Agreed", (verdict.agreed_scale_ups + verdict.agreed_removals).to_string(), verdict.word_agreed()),
        ("Sooner", sooner, verdict.word_sooner()),
        ("Cost (estimate)", format!("{:+.2}", verdict.cost.difference), verdict.word_cost()),
    ];
    let body = html! {
        (differences("kept", Verdict::KEPT, &verdict.kept, &verdict.cost.currency))
        dl.figures {
            @for (name, value, note) in figures { div.card { dt { (name) } dd { strong { (value) } span { (note) } } } }
        }
        (differences("others", "Other differences", &verdict.differences, &verdict.cost.currency))
        p.quiet { (Verdict::METHOD) }
    };
    document("verdict", &verdict.summary, &verdict.notes.join(" "), body)
}

fn differences(id: &str, heading: &str, all: &[Difference], currency: &str) -> Markup {
    html! {
        @if !all.is_empty() {
            section.card id=(id) {
                h2 { (heading) }
                ol.timeline.dated {
                    @for difference in all {
                        li {
                            time { (difference.time()) }
                            div {
                                (difference.text)
                                small { "Why: " (difference.why) "." }
                                small { (format!("An estimated {:+.2} {currency} with bellows.", difference.estimated_cost)) }
                            }
                        }
                    }
                }
            }
        }
    }
}
