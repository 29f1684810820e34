//! How a removal ends when something gets in its way.

use super::*;

#[test]
fn a_restart_at_any_moment_orders_no_replacement_twice() {
    let slow = deployment("web", 3, "3").pods_annotated("lab.bellows.dev/start-time", "1m");
    for restart in (570..1080).step_by(17) {
        let played =
            case(oversized(ON).into_iter().map(|old| if old["kind"] == "Deployment" { slow.clone() } else { old }))
                .at(&format!("{restart}s"), json!({ "autoscaler": "restart" }))
                .play("1h");
        assert_eq!((played.sizes("small"), played.sizes("large")), (vec![3], vec![0]), "at {restart} s");
        assert_eq!(played.passes.iter().map(|seen| seen.ready_pods).min(), Some(2), "at {restart} s");
    }
}

#[test]
fn a_failed_replacement_is_tried_again_after_an_hour() {
    let played = case(oversized(ON))
        .at("0s", json!({ "fail": { "small": "out-of-stock" } }))
        .at("40m", json!({ "fail": { "small": "none" } }))
        .play("4h");
    let failures: Vec<_> =
        played.seen("50m").report().disruptions.iter().filter_map(|removal| removal.replacement_failure()).collect();
    assert_eq!(failures, ["the move to new nodes of small was given up: its replacement did not become ready"]);
    assert_eq!(played.final_sizes(), [0, 3]);
    assert!(eviction_times(&played)[0] > seconds("70m"));
}

fn with_window(from: &str, to: &str) -> Case {
    case(oversized(&format!("{ON}\ndisruption: {{windows: [{{from: '{from}', to: '{to}'}}]}}")))
}

#[test]
fn no_replacement_is_ordered_when_the_window_is_about_to_close() {
    // A run starts at midnight, and the proposal has stood long enough ten minutes later.
    let played = with_window("22:00", "00:12").play("23h");
    assert!(played.resized_at("small", 3) >= seconds("22h"));
    assert_eq!((played.sizes("small"), played.final_sizes()), (vec![3], vec![0, 3]));
}

#[test]
fn replacements_that_come_after_the_window_has_closed_are_not_kept() {
    let played = with_window("00:10", "00:12").play("3h");
    assert!(played.sizes("small").contains(&3));
    assert_eq!((played.final_sizes(), eviction_times(&played)), (vec![1, 0], vec![]));
}

#[test]
fn pods_that_turn_pending_get_the_node_that_was_being_removed() {
    let played = case([group("g", 1, 4, 2), deployment("web", 2, "1")])
        .flags("--node-delete-delay-after-taint=2m")
        .apply_at("11m", [deployment("large", 2, "3")])
        .play("1h");
    assert_says(&rollbacks(&played)[0], &["pod default/"]);
    assert_eq!((played.sizes("g"), played.pending(), eviction_times(&played)), (vec![], 0, vec![]));
    assert!(ends_untainted(&played));
}

#[test]
fn a_pod_that_takes_hours_to_terminate_holds_up_no_other_removal() {
    let stuck = deployment("stuck", 1, "100m")
        .spec(json!({ "terminationGracePeriodSeconds": 36000 }))
        .pods_annotated("lab.bellows.dev/stop-time", "10h")
        .selecting("pool", "a");
    let web = deployment("web", 2, "100m").selecting("pool", "b");
    let groups = [group("a", 0, 4, 1).labelled("pool", "a"), group("b", 1, 4, 2).labelled("pool", "b")];
    let played = case(groups.into_iter().chain([stuck, web])).at("1s", json!({ "scale": { "stuck": 0 } })).play("11h");
    assert!(played.resized_at("b", 1) < seconds("15m"));
    assert!(played.resized_at("a", 0) >= seconds("10h"));
}
