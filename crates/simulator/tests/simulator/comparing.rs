//! Comparisons and sweeps.

use std::time::Duration;

use bellows_simulator::compare::{frontier, play_all, sweep};
use serde_json::json;

use crate::rig::*;

fn names(axes: &[&str]) -> anyhow::Result<Vec<String>> {
    let axes: Vec<_> = axes.iter().map(|axis| axis.to_string()).collect();
    Ok(sweep(&axes, Duration::ZERO)?.into_iter().map(|step| step.name).collect())
}

#[test]
fn a_sweep_takes_every_combination_of_lists_and_ranges() {
    assert_eq!(names(&["a=0.1..0.3:0.1"]).unwrap(), ["a=0.1", "a=0.2", "a=0.3"]);
    assert_eq!(names(&["a=30s..2m:90s", "b=x,y"]).unwrap(), ["a=30s b=x", "a=30s b=y", "a=2m0s b=x", "a=2m0s b=y"]);
    for (axes, part) in [
        (&["a=1..2"][..], "needs a step"),
        (&["a=2..1:1"], "upward"),
        (&["a=1..2:0"], "above zero"),
        (&["a=1..40:1", "b=1..40:1"], "1600 runs"),
    ] {
        assert_says(format!("{:#}", names(axes).unwrap_err()), &[part]);
    }
}

#[test]
fn a_sweep_finds_the_settings_that_trade_cost_against_wait_and_gives_them_as_manifests() {
    let bursts = json!({ "workload": "task", "start": "1m", "jobs": { "every": "30m", "runTime": "5m" } });
    let scenario =
        case([group("g", 0, 5, 0), deployment("task", 0, "3")]).with(json!({ "load": [bursts] })).read("12h").unwrap();
    let axes = ["scaleDown.unneededTime=2m,15m,1h".to_owned(), "scaleDown.utilizationThreshold=0.5".to_owned()];
    let runs = play_all(&scenario, &sweep(&axes, Duration::ZERO).unwrap(), false, |_| {}).unwrap();
    let best = frontier(&runs);
    assert_eq!(best.iter().map(|run| run.summary.wait.p95).collect::<Vec<_>>(), [180.0, 0.0]);
    assert_eq!((best[0], best[1]), (&runs[1], &runs[3]));
    let scale_down = json!({ "enabled": true, "unneededTime": "2m", "utilizationThreshold": "0.5" });
    assert_eq!(best[0].settings[0]["spec"], json!({ "scaleDown": scale_down }));

    let applied = case([group("g", 0, 5, 0), deployment("task", 0, "3"), best[0].settings[0].clone()]);
    assert_eq!(applied.with(json!({ "load": [bursts] })).play("12h").run.summary.cost, best[0].summary.cost);
}

#[test]
fn a_variant_is_in_force_before_the_autoscaler_answers_a_step_of_the_same_instant() {
    let steps = json!({ "steps": [{ "at": "0s", "scale": { "web": 4 } }] });
    let scenario = case([group("g", 0, 5, 0), deployment("web", 0, "3")]).with(steps).read("10m").unwrap();
    let axes = ["max-nodes-total=2".to_owned(), "expander=least-waste".to_owned()];
    let runs = play_all(&scenario, &sweep(&axes, Duration::ZERO).unwrap(), false, |_| {}).unwrap();
    let added = runs.iter().map(|run| run.steps.iter().map(|step| step.added).sum::<u64>());
    assert_eq!(added.collect::<Vec<_>>(), [4, 2]);
}
