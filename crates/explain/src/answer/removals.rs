//! The removals that are under way, and the replacements that were given up.

use bellows_core::report::DisruptionReport;

use super::write_rest;
use crate::Case;
use crate::page::Page;
use crate::words::{Worded, moment, sentence, some};

pub fn removals(case: &Case) -> Vec<Worded<DisruptionReport>> {
    let worded = |removal: &DisruptionReport| Some(Worded { text: word(removal, case)?, reason: removal.clone() });
    case.report().disruptions.iter().filter_map(worded).collect()
}

/// `None` where other lines cover it: a proposal shows as the next saving, and a rolled-back node has a blocker.
fn word(removal: &DisruptionReport, case: &Case) -> Option<String> {
    let deadline = removal.deadline.map(|at| moment(at, case.now));
    if let Some(failure) = removal.replacement_failure() {
        return Some(format!("{failure}; it may be tried again {}", deadline?));
    }
    let subject = format!("the removal of {} ({})", some(&removal.nodes, 3), removal.reason);
    let state = match (removal.phase, &removal.why) {
        ("proposed" | "done", _) => return None,
        (_, Some(why)) => return Some(format!("{subject} is being rolled back: {why}")),
        ("deleting", _) => return Some(format!("{subject} waits for the machine to be deleted")),
        ("awaitingReplacements", _) => "waits for its replacements",
        ("tainted", _) => "waits for the scheduler to see the taint",
        _ => "is evicting pods",
    };
    Some(format!("{subject} {state}; without progress it is rolled back {}", deadline?))
}

pub fn write(page: &mut Page, removals: &[Worded<DisruptionReport>], most: usize) {
    if removals.is_empty() {
        return;
    }
    page.heading("Removals");
    for removal in removals.iter().take(most) {
        page.say(2, sentence(&removal.text));
    }
    write_rest(page, 2, removals.len(), most);
}
