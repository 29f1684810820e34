//! An autoscaler that keeps being killed, as for lack of memory.

use bellows_core::Action;
use serde_json::json;

use crate::rig::*;

#[test]
fn restarts_that_come_faster_than_the_unneeded_time_do_not_put_removals_off() {
    let crowded = case([group("g", 3, 40, 34), deployment("web", 24, "3")]).flags("--max-bulk-soft-taint-count=0");
    let restarted =
        ["5m", "10m", "15m"].iter().fold(crowded, |case, at| case.at(at, json!({ "autoscaler": "restart" })));
    let played = restarted.play("19m");
    let (began, _) = played.actions().find(|(_, action)| matches!(action, Action::Taint { .. })).unwrap();
    assert!((seconds("10m")..=seconds("15m")).contains(&began), "{began}");
    assert_eq!(played.final_sizes(), [24]);
}
