//! Records from the autoscaler's events, for the time of which there is no journal.

use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::{ObjectId, Str};
use bellows_ingest::dump::Event;

use super::records::{Detail, Member, Record};
use crate::Case;
use crate::words::{count, gather, some};

/// Events of the same wording within this time are one record.
const SAME_DECISION: Duration = Duration::from_secs(60);

/// `journalled` is the time that the journal covers.
pub fn of(case: &Case, journalled: Option<(Time, Time)>) -> Vec<Record> {
    let is_told = |event: &Event| {
        journalled.is_some_and(|(from, to)| (from - SAME_DECISION..to + SAME_DECISION).contains(&event.at))
    };
    // A scale-up has one event before the resize and one after.
    let is_news = |event: &&Event| {
        event.reason != "LeaderElection" && !event.message.starts_with("Scale-up: setting") && !is_told(event)
    };
    let mut events: Vec<_> = case.dump.context.events.iter().filter(is_news).collect();
    events.sort();
    events.dedup();
    let alike = gather(events.into_iter().map(|event| ((&event.reason, &event.message, &event.kind), event)));
    let runs = alike.iter().flat_map(|(_, all)| all.chunk_by(|one, next| next.at.since(one.at) < SAME_DECISION));
    runs.map(|run| record(case, run)).collect()
}

fn record(case: &Case, events: &[&Event]) -> Record {
    let Event { at, reason, message, kind, .. } = events[0];
    let mut record = Record::new(*at, "event", group_in(case, message), format!("{reason}: {message}"));
    let objects = || events.iter().map(|event| &event.object);
    let member = |node: Str| Member { node: Some(node), ..Member::default() };
    match kind.as_str() {
        "Pod" => {
            record.pods = objects().cloned().collect();
            let text = format!("{}: {}", count(events.len(), "pod"), some(objects(), 2));
            record.details.push(Detail { label: "On", text });
        }
        "Node" => {
            record.nodes = objects().map(|key| member(key.name.clone())).collect();
            record.details.push(Detail { label: "On", text: some(objects().map(|key| &key.name), 3) });
        }
        _ => record.nodes.extend(node_in(message).map(|name| member(name.into()))),
    }
    record
}

fn words(message: &str) -> impl Iterator<Item = &str> {
    message.split([' ', ',', '"', '{', '}']).filter(|word| !word.is_empty())
}

fn group_in(case: &Case, message: &str) -> Option<ObjectId> {
    let name = words(message).find(|word| word.starts_with("Machine") && word.contains('/'))?;
    case.snapshot().groups().map(|group| &group.id).find(|id| id.to_string() == name).cloned()
}

fn node_in(message: &str) -> Option<&str> {
    words(message.strip_prefix("Scale-down: ")?).skip_while(|word| *word != "node").nth(1)
}
