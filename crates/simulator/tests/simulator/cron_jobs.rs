//! CronJobs.

use serde_json::{Value, json};

use crate::rig::*;

fn cron_job(run_time: &str, spec: Value) -> Value {
    let template =
        deployment("report", 0, "100m").pods_annotated("lab.bellows.dev/run-time", run_time)["spec"]["template"].take();
    let spec = json!({ "jobTemplate": { "spec": { "template": template } } }).patched(spec);
    json!({ "apiVersion": "batch/v1", "kind": "CronJob", "metadata": { "name": "report" }, "spec": spec })
}

fn cluster(cron_job: Value) -> Case {
    case([group("g", 1, 1, 1), cron_job])
}

/// The minute in which each pod was first seen.
fn starts(played: &Played) -> Vec<u32> {
    let mut seen = std::collections::BTreeSet::new();
    let pods = played.passes.iter().flat_map(|pass| pass.pods.keys().map(move |name| (pass.at as u32 / 60, name)));
    pods.filter(|(_, name)| seen.insert(*name)).map(|(minute, _)| minute).collect()
}

#[test]
fn the_concurrency_policy_decides_what_an_overrun_does() {
    for (spec, minutes, at_the_end) in [
        (json!({}), &[10, 20, 30, 40, 50][..], 2),
        (json!({ "concurrencyPolicy": "Replace" }), &[10, 20, 30, 40, 50], 1),
        (json!({ "concurrencyPolicy": "Forbid" }), &[10, 35], 1),
        (json!({ "concurrencyPolicy": "Forbid", "startingDeadlineSeconds": 60 }), &[10, 40], 1),
        (json!({ "suspend": true }), &[], 0),
    ] {
        let played = cluster(cron_job("25m", spec.clone().patched(json!({ "schedule": "*/10 * * * *" })))).play("58m");
        assert_eq!((&starts(&played)[..], played.last().pods.len()), (minutes, at_the_end), "{spec}");
    }
}

#[test]
fn a_schedule_follows_its_time_zone_through_a_change_of_clocks() {
    let hours = |start: &str, schedule: &str| {
        let nightly = cron_job("5m", json!({ "schedule": schedule, "timeZone": "Europe/Berlin" }));
        let played = cluster(nightly).with(json!({ "startTime": start })).play("60h");
        starts(&played).iter().map(|minute| f64::from(*minute) / 60.0).collect::<Vec<_>>()
    };
    assert_eq!(hours("2026-03-28T00:00:00Z", "30 2 * * *"), [1.5, 48.5]);
    assert_eq!(hours("2026-10-24T00:00:00Z", "30 2 * * *"), [0.5, 24.5, 25.5, 49.5]);
    assert_eq!(hours("2026-01-05T00:00:00Z", "0 9 7 * mon"), [8.0, 56.0]);
    assert_eq!(hours("2026-01-05T00:00:00Z", "@midnight"), [23.0, 47.0]);
    assert_eq!(hours("2026-01-05T00:00:00Z", "@every 25h"), [25.0, 50.0]);
}

#[test]
fn each_job_runs_to_its_completions_and_steps_change_or_end_the_schedule() {
    let spec = json!({ "schedule": "@hourly", "jobTemplate": { "spec": { "parallelism": 2, "completions": 3 } } });
    let played = cluster(cron_job("10m", spec))
        .at("125m", json!({ "patch": { "cj/report": { "spec": { "schedule": "30 * * * *" } } } }))
        .at("155m", json!({ "delete": ["cronjob/report"] }))
        .play("5h");
    assert_eq!((starts(&played), played.last().pods.len()), (vec![60, 60, 70, 120, 120, 130, 150, 150], 0));
}

#[test]
fn a_mistake_is_named_before_the_first_run() {
    for (spec, part) in [
        (json!({ "schedule": "0 0 0 * * *" }), "spec.schedule"),
        (json!({ "schedule": "@yearly", "timeZone": "CEST" }), "spec.timeZone"),
        (json!({ "schedule": "@yearly", "concurrencyPolicy": "forbid" }), "spec.concurrencyPolicy"),
        (json!({ "schedule": "@yearly", "jobTemplate": { "spec": { "completions": "x" } } }), "spec.completions"),
    ] {
        assert_says(cluster(cron_job("1m", spec)).error(), &["start.json:1: CronJob report", part]);
    }
}
