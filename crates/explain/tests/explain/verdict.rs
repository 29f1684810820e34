//! Verdicts on records whose differences are known.

use bellows_explain::verdict::Verdict;
use bellows_explain::{Extent, Style};
use bellows_ingest::dry_run::Line;
use bellows_testkit::Rng;
use serde_json::{Value, json};

const MINUTE: i64 = 60_000;

/// Ten hours at 6 an hour, with these lines at their minutes.
fn record(lines: Vec<(i64, Value)>) -> Vec<Value> {
    let started = json!({ "code": "started", "arguments": [], "currency": "USD", "unneededSeconds": 600 });
    let watching = (0..=120).map(|at| (at * 5, json!({ "code": "watching", "cost": 6.0 })));
    let mut all: Vec<_> = [(0, started)].into_iter().chain(watching).chain(lines).collect();
    all.sort_by_key(|(at, _)| *at);
    let dated = |(at, mut line): (i64, Value)| {
        (line["dryRun"], line["at"]) = (1.into(), (at * MINUTE).into());
        line
    };
    all.into_iter().map(dated).collect()
}

fn verdict_of(record: &[Value]) -> Verdict {
    Verdict::of(&Vec::<Line>::from_iter(record.iter().map(|line| serde_json::from_value(line.clone()).unwrap())), 0)
}

fn would_remove(node: &str) -> Value {
    json!({
        "code": "wouldRemove", "node": node, "group": "g", "price": 1.0, "cause": "empty",
        "resource": "cpu", "share": 0.0, "workloads": [], "isReplaced": false,
    })
}

fn removed(minute: i64, node: &str, blocker: Value) -> (i64, Value) {
    let line = json!({
        "code": "removed", "node": node, "group": "g", "price": 1.0, "tainted": minute * MINUTE,
        "blocker": blocker, "leftSeconds": 0,
    });
    (minute, line)
}

/// Each side orders so many nodes of a group at a price.
fn scale_up(minute: i64, sides: [(&str, u32, f64); 2], later_seconds: f64) -> (i64, Value) {
    let [planned, real] = sides.map(|(group, nodes, price)| {
        let node_type = json!({ "name": format!("at-{price}"), "price": price, "priceIsEstimate": true });
        Value::from_iter((nodes > 0).then(|| json!({ "group": group, "nodes": nodes, "nodeType": node_type })))
    });
    let line = json!({
        "code": "scaleUp", "since": minute * MINUTE, "planned": planned, "real": real, "workloads": [],
        "served": u32::from(later_seconds > 0.0), "laterSeconds": later_seconds, "isOpen": false, "why": null,
    });
    (minute, line)
}

fn busy_record() -> Vec<Value> {
    record(vec![
        (60, would_remove("agreed")),
        removed(66, "agreed", Value::Null),
        (120, would_remove("late")),
        removed(240, "late", Value::Null),
        (180, would_remove("needed")),
        (210, json!({ "code": "needed", "node": "needed", "why": "a pod came" })),
        (300, would_remove("kept")),
        scale_up(330, [("a", 1, 1.0), ("b", 1, 1.0)], 36.0),
        scale_up(360, [("a", 2, 1.0), ("large", 1, 3.0)], 0.0),
        scale_up(420, [("a", 6, 1.0), ("a", 0, 1.0)], 0.0),
        removed(540, "pinned", json!(["pod", "a pod may not be evicted"])),
    ])
}

#[test]
fn each_difference_has_its_kind_and_its_price() {
    let verdict = verdict_of(&busy_record());
    let found = Vec::from_iter(verdict.kept.iter().chain(&verdict.differences).map(|it| (it.code, it.estimated_cost)));
    let expected = [
        ("removedLater", -2.0),
        ("neededAgain", -0.5),
        ("stillThere", -5.0),
        ("otherNodes", -4.0),
        ("notNeeded", 1.0),
        ("removedByOther", 1.0),
    ];
    assert_eq!((found, verdict.agreed_scale_ups, verdict.agreed_removals), (expected.to_vec(), 1, 1));
    assert_eq!(verdict.word_cost(), "an estimated 9.59 USD (16.0%) less than the bill of 60.00");
    assert!(verdict.summary.contains("would have removed 3 nodes") && verdict.word_sooner().contains("36s sooner"));
}

#[test]
fn time_that_was_not_watched_is_not_priced() {
    let mut lines = record(vec![(60, would_remove("kept"))]);
    lines.retain(|line| !(120 * MINUTE + 1..360 * MINUTE).contains(&line["at"].as_i64().unwrap()));
    let verdict = verdict_of(&lines);
    assert_eq!((verdict.cost.bill, verdict.cost.difference), (36.0, -5.0));
    assert!(verdict.notes.concat().contains("Nothing was watched for 4h"));
    assert!(verdict_of(&record(Vec::new())).summary.contains("nothing to go by yet"));
}

#[test]
fn no_extreme_number_or_text_breaks_it() {
    let extremes =
        [json!(0), json!(-1), json!(i64::MAX), json!(i64::MIN), json!(u32::MAX), json!(1e308), json!("\u{1b}[2J")];
    let (mut rng, mut intact, mut read) = (Rng::new(1), busy_record(), 0);
    intact.retain(|line| line["code"] != "watching" || line["at"] == 0);
    for _ in 0..2000 {
        let (mut record, at) = (intact.clone(), rng.below(intact.len()));
        let mut field = &mut record[at];
        while let Some(count @ 1..) = field.as_object().map(|it| it.len()).or(field.as_array().map(Vec::len)) {
            field = match field {
                Value::Object(fields) => fields.values_mut().nth(rng.below(count)).unwrap(),
                list => &mut list[rng.below(count)],
            };
        }
        *field = rng.pick(&extremes);
        let Ok(mut lines) = serde_json::from_value::<Vec<Line>>(record.into()) else { continue };
        lines.sort_by_key(|line| line.at);
        assert!(!Verdict::of(&lines, 0).text(&Style::default(), Extent::Everything).contains('\u{1b}'));
        read += 1;
    }
    assert!(read > 500, "{read}");
}
