//! `bellows history`: what happened, from the autoscaler's journal, and else from its events and the Machines.

mod events;
mod records;
mod subject;
pub(crate) mod wording;

use bellows_core::Time;
use bellows_core::memory::journal::Decision;
use records::Record;
use serde::Serialize;
pub use subject::Subject;

use crate::answer::basis::Basis;
use crate::page::{Page, Tone};
use crate::words::{count, date, list, moment, span};
use crate::{Case, Error, Extent, Style, journal};

/// The version of the JSON output. Fields and codes may be added within a version.
const VERSION: u32 = 1;
const RECORDS_ON_A_SCREEN: usize = 20;
const NODES_ON_A_SCREEN: usize = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    version: u32,
    basis: Basis,
    subject: Subject,
    since: Option<Time>,
    summary: String,
    /// The time of the journal's oldest entry. `None` where bellows has saved none.
    reaches_back_to: Option<Time>,
    notes: Vec<String>,
    /// Oldest first.
    records: Vec<Record>,
    #[serde(skip)]
    extent: Extent,
}

/// `oldest` is the time of the journal's oldest entry.
fn all_records(case: &Case, oldest: Option<Time>, full: bool) -> Vec<Record> {
    let mut records = records::of(case, full);
    records.extend(events::of(case, oldest.zip(case.saved_at)));
    records.sort_by_key(|record| record.at);
    records
}

pub(crate) fn event_headlines(case: &Case) -> Vec<(Time, String)> {
    events::of(case, None).into_iter().map(|record| (record.at, record.text)).collect()
}

/// The full name of a node that is on record and no longer there, and its last entry. With `exactly`, part of a name
/// does not do.
pub(crate) fn gone_node(case: &Case, name: &str, exactly: bool) -> Option<(String, String)> {
    let records = records::of(case, false);
    let node = subject::find_node(case, name, &records).ok().filter(|node| case.snapshot().node(node).is_none())?;
    let last =
        records.iter().rfind(|record| record.nodes.iter().any(|member| member.node.as_deref() == Some(&node)))?;
    let is_meant = !exactly || node == name || node.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'));
    let what = match last.entry.as_ref().filter(|_| last.growth().is_none()) {
        Some(entry) => journal::word(entry, case),
        None => format!("it was ordered {}, and nothing on record removed it", moment(last.at, case.now)),
    };
    is_meant.then_some((node, what))
}

impl Case {
    pub fn history(&self, subject: &Subject, since: Option<Time>, extent: Extent) -> Result<History, Error> {
        let reaches_back_to = journal::all(self).map(|entry| entry.at).min();
        let full = extent == Extent::Everything || !matches!(subject, Subject::Cluster);
        let mut records = all_records(self, reaches_back_to, full);
        let (subject, choice) = subject::select(self, subject, &mut records)?;
        let last_of = |record: &Record| {
            let is_open = record.code == "stuck" && record.ended.is_none();
            let ends = record
                .nodes
                .iter()
                .filter_map(|member| member.ready)
                .chain(record.ended)
                .chain(is_open.then_some(self.now));
            ends.fold(record.at, Time::max)
        };
        records.retain(|record| since.is_none_or(|since| last_of(record) >= since));
        if let (Subject::Cluster, None, Extent::Screen, Some(begins)) = (&subject, since, extent, reaches_back_to) {
            records.retain(|record| record.code != "machine" || record.at >= begins);
        }
        let mut notes = Vec::from_iter(choice);
        notes.push(reach(self, reaches_back_to, since));
        notes.extend(journal::older(self).1.iter().map(|what| format!("Passed over: {what}.")));
        let summary = summary(self, &subject, since, &records);
        Ok(History {
            version: VERSION,
            basis: Basis::of(self),
            subject,
            since,
            summary,
            reaches_back_to,
            notes,
            records,
            extent,
        })
    }
}

fn reach(case: &Case, oldest: Option<Time>, since: Option<Time>) -> String {
    let from_events = "the Machines that still exist and the autoscaler's events, which expire within hours";
    let has_events = !case.dump.context.events.is_empty();
    match oldest {
        Some(oldest) => {
            let mut text = format!("The history reaches back {}, to {}.", span(case.now.since(oldest)), date(oldest));
            if since.is_some_and(|since| since < oldest) {
                text += &format!(" Before that, all there is are {from_events}.");
            }
            if let Some(at) = case.saved_at.filter(|at| case.now.since(*at).as_secs() > 5 * 60) {
                text += &format!(" bellows last saved it {}.", moment(at, case.now));
            }
            text
        }
        None if has_events || case.source.live => {
            format!(
                "bellows has saved no journal here, as under the stock autoscaler. This is all that is left: {from_events}."
            )
        }
        None => "bellows has saved no journal here, and the dump has no event of the autoscaler, so only the Machines \
                 that still exist tell anything. Add the output of `oc get events -A -o json`."
            .into(),
    }
}

fn summary(case: &Case, subject: &Subject, since: Option<Time>, records: &[Record]) -> String {
    let (mut added, mut removed, mut evicted, mut failed, mut waits) = (0usize, 0, 0usize, 0, 0);
    for record in records {
        let is_one_node = matches!(subject, Subject::Node(_));
        added = added.saturating_add(
            record.growth().map_or(0, |nodes| if is_one_node { record.nodes.len() } else { nodes as usize }),
        );
        match record.entry.as_ref().map(|entry| &entry.decision) {
            Some(Decision::Removed { drain, .. }) => {
                removed += 1;
                evicted = evicted.saturating_add(drain.as_ref().map_or(0, |drain| drain.evictions));
            }
            Some(Decision::Failed { .. }) => failed += 1,
            Some(Decision::Kept { .. } | Decision::Stuck { .. }) => waits += 1,
            _ => {}
        }
    }
    let counts = [
        (added, "node", " added"),
        (removed, "node", " removed"),
        (evicted, "pod", " evicted"),
        (failed, "failed scale-up", ""),
        (waits, "wait", " without action"),
    ];
    let counts =
        list(counts.iter().filter(|(number, ..)| *number > 0).map(|(number, noun, verb)| count(*number, noun) + verb));
    let counts = match records.len() {
        0 => "nothing".into(),
        all if counts.is_empty() => count(all, "record"),
        _ => counts,
    };
    let period = since.map_or("On record".into(), |since| format!("In the last {}", span(case.now.since(since))));
    match subject {
        Subject::Cluster => format!("{period}: {counts}."),
        Subject::Node(name) if case.snapshot().node(name).is_some() => format!("Node {name} is still there."),
        Subject::Node(name) if case.snapshot().machines().any(|it| *it.id.key.name == **name) => {
            format!("Machine {name} has no node.")
        }
        Subject::Node(name) => format!("Node {name} is gone."),
        Subject::Group(name) | Subject::Pod(name) | Subject::Workload(name) => {
            format!("{period}, for {name}: {counts}.")
        }
    }
}

impl History {
    pub fn text(&self, style: &Style) -> String {
        let mut page = Page::new(style);
        self.basis.write_unread(&mut page, self.extent);
        page.toned(0, Tone::Strong, &self.summary);
        let most = if self.since.is_some() { usize::MAX } else { self.extent.most(RECORDS_ON_A_SCREEN) };
        let (earlier, shown) = self.records.split_at(self.records.len().saturating_sub(most));
        if !earlier.is_empty() {
            page.toned(
                0,
                Tone::Faint,
                format_args!("{} left out: --since or --all shows them", count(earlier.len(), "earlier record")),
            );
        }
        let mut day = String::new();
        for record in shown {
            let date = date(record.at);
            let (its_day, time) = date.trim_end_matches(" UTC").split_once(' ').unwrap_or((&date, ""));
            if std::mem::replace(&mut day, its_day.into()) != its_day {
                page.heading(format_args!("{its_day}, in UTC"));
            }
            page.marked(2, tone(record), &format!("{time} "), &record.text);
            let nodes: Vec<_> = record.nodes.iter().filter_map(|member| member.text.clone()).collect();
            let most = self.extent.most(NODES_ON_A_SCREEN);
            let rest = (nodes.len() > most).then(|| ("", format!("and {} more: --all shows them", nodes.len() - most)));
            let details = record.details.iter().map(|detail| (detail.label, detail.text.clone()));
            for (label, text) in details.chain(nodes.into_iter().take(most).map(|text| ("Node", text))).chain(rest) {
                page.marked(12, Tone::Faint, &format!("{label:8}"), text);
            }
        }
        page.gap();
        page.toned(0, Tone::Faint, self.notes.join(" "));
        self.basis.write_sources(&mut page);
        page.finish()
    }
}

fn tone(record: &Record) -> Tone {
    match &*record.code {
        _ if record.growth().is_some() => Tone::Good,
        "failed" | "stuck" => Tone::Bad,
        "kept" | "deleted" => Tone::Wary,
        "removed" => Tone::Command,
        _ => Tone::Faint,
    }
}
