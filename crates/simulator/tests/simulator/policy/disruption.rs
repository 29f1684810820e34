use super::*;

/// Four nodes with one small pod each, which all fit on one.
fn sparse(rules: &str) -> Case {
    case([group("g", 1, 5, 4), deployment("web", 4, "400m"), policy(rules)])
}

#[test]
fn so_many_nodes_drain_at_once() {
    let most_tainted = |rules| {
        let played = sparse(rules).flags("--max-drain-parallelism=5").play("2h");
        assert_eq!(played.final_sizes(), [1]);
        let begun: Vec<_> = played.actions().filter(|(_, action)| matches!(action, Action::Taint { .. })).collect();
        assert!(ends_untainted(&played));
        begun.iter().filter(|(at, _)| *at < begun[0].0 + 5.0).count()
    };
    assert_eq!((most_tainted(""), most_tainted("disruption: {maxNodes: 1}")), (3, 1));
}

#[test]
fn so_many_pods_are_evicted_in_an_hour() {
    let played = sparse("disruption: {evictionsPerHour: 1}").play("4h");
    let evictions = eviction_times(&played);
    assert!(evictions.len() >= 2, "{evictions:?}");
    assert!(evictions.windows(2).all(|pair| pair[1] - pair[0] >= seconds("59m")), "{evictions:?}");
}

#[test]
fn drains_wait_for_the_window_in_its_time_zone_and_empty_nodes_do_not() {
    // A run starts on a Monday at 00:00 UTC, which is 09:00 in Tokyo.
    let rules = "timeZone: Asia/Tokyo\ndisruption: {windows: [{days: [Mon], from: '12:00', to: '13:00'}]}";
    let played = case([group("g", 1, 5, 3), deployment("web", 2, "400m"), policy(rules)]).play("5h");
    assert!(played.resized_at("g", 2) < seconds("15m"));
    assert!((seconds("3h")..seconds("3h1m")).contains(&eviction_times(&played)[0]));
    assert_eq!(played.final_sizes(), [1]);
}

#[test]
fn a_pause_stops_every_action_until_it_is_lifted() {
    let played = sparse("pause: true")
        .apply_at("30m", [deployment("large", 1, "4")])
        .apply_at("1h", [policy("pause: false")])
        .play("2h");
    assert!(played.actions().all(|(at, _)| at >= seconds("1h")));
    assert_eq!((played.final_sizes(), played.pending()), (vec![2], 0));
}
